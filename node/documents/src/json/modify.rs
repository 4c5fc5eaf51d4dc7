//! JSON_MODIFY: one change, spliced into text that otherwise stays as it is.

use std::ops::Range;

use duologue_values::{ErrorKind, Result};

use super::path::{Path, after_word, follow};
use super::reader::Key;
use super::writer::write_string;
use super::{Kind, Reader};

struct Splice {
    replaced: Range<usize>,
    text: String,
}

/// `value` is JSON already, or `None` for NULL.
pub(crate) fn modify(document: &str, path: &str, value: Option<&str>) -> Result<String> {
    let appending = after_word(path, "append");
    let path = Path::parse(appending.unwrap_or(path))?;
    if path.steps.is_empty() && appending.is_none() {
        return Err(ErrorKind::JsonRootModified.with("JSON_MODIFY cannot replace the whole document."));
    }
    let start = Reader::at_container(document)?;
    start.clone().document()?;
    let written = value.unwrap_or("null");
    let deletes = value.is_none() && !path.is_strict() && matches!(path.steps.last(), Some(Key::Name(_)));
    let splice = match (path.seek(start.clone())?, appending) {
        (Some(mut found), Some(_)) => match found.kind()? {
            Kind::Array => Some(add_entry(found, written)?),
            _ => path.miss(ErrorKind::JsonArrayMissing, "something other than an array")?,
        },
        (None, Some(_)) => add_member(start, &path, &format!("[{written}]"))?,
        (Some(_), None) if deletes => delete_member(start, &path)?,
        (Some(mut found), None) => {
            let length = found.value()?.written.len();
            Some(Splice { replaced: found.offset() - length..found.offset(), text: written.to_owned() })
        }
        (None, None) if deletes => None,
        (None, None) => add_member(start, &path, written)?,
    };
    Ok(match splice {
        Some(Splice { replaced, text }) => [&document[..replaced.start], &text, &document[replaced.end..]].concat(),
        None => document.to_owned(),
    })
}

/// The object that the path's last step looks in, and the name that it looks for.
fn parent<'a, 'p>(start: Reader<'a>, path: &'p Path) -> Result<Option<(Reader<'a>, &'p str)>> {
    let Some((Key::Name(name), steps)) = path.steps.split_last() else { return Ok(None) };
    let Some(mut parent) = follow(start, steps)? else { return Ok(None) };
    Ok((parent.kind()? == Kind::Object).then_some((parent, name)))
}

fn add_member(start: Reader<'_>, path: &Path, value: &str) -> Result<Option<Splice>> {
    let Some((object, name)) = parent(start, path)? else { return Ok(None) };
    let mut member = String::new();
    write_string(&mut member, name)?;
    add_entry(object, &format!("{member}:{value}")).map(Some)
}

fn add_entry(mut container: Reader<'_>, entry: &str) -> Result<Splice> {
    let written = container.value()?.written;
    let comma = if written[1..written.len() - 1].trim().is_empty() { "" } else { "," };
    let closer = container.offset() - 1;
    Ok(Splice { replaced: closer..closer, text: format!("{comma}{entry}") })
}

/// A member goes with the comma before it, or if it is the first, with the one after.
fn delete_member(start: Reader<'_>, path: &Path) -> Result<Option<Splice>> {
    let Some((mut reader, name)) = parent(start, path)? else { return Ok(None) };
    let mut object = reader.enter()?;
    let first = reader.offset();
    loop {
        let from = reader.offset();
        let Some(key) = reader.next_key(&mut object)? else { return Ok(None) };
        reader.value()?;
        if key == Key::Name(name.into()) {
            if from == first {
                reader.skip_comma();
            }
            return Ok(Some(Splice { replaced: from..reader.offset(), text: String::new() }));
        }
    }
}
