//! Paths such as `strict $.lines[2]."unit price"`, and finding what they point at.

use duologue_values::text::{excerpt, unit_count};
use duologue_values::{ErrorKind, Result, SqlError};

use super::reader::{Fragment, Key};
use super::{Kind, Reader};

#[derive(Clone, Debug, Default)]
pub struct Path {
    strict: bool,
    pub(super) steps: Vec<Key<'static>>,
}

impl Path {
    pub fn parse(written: &str) -> Result<Self> {
        let malformed = |rest: &str| {
            let position = unit_count(written) - unit_count(rest);
            ErrorKind::BadJsonPath
                .with(format!("The JSON path {} goes wrong at position {position}.", excerpt(written)))
        };
        let strict = after_word(written, "strict");
        let start = strict.or_else(|| after_word(written, "lax")).unwrap_or(written).trim_start();
        let mut rest = start.strip_prefix('$').ok_or_else(|| malformed(start))?.trim_start();
        let mut steps = Vec::new();
        while !rest.is_empty() {
            if rest.starts_with("[*]") {
                return Err(SqlError::unsupported("wildcards in a JSON path"));
            }
            let (key, after) = step(rest).ok_or_else(|| malformed(rest))?;
            steps.push(key);
            rest = after.trim_start();
        }
        Ok(Self { strict: strict.is_some(), steps })
    }

    /// The lax path to one member of the outermost object.
    pub fn member(name: &str) -> Self {
        Self { strict: false, steps: vec![Key::Name(name.to_owned().into())] }
    }

    pub(super) fn is_strict(&self) -> bool {
        self.strict
    }

    /// A strict path fails where a lax one gives nothing.
    pub(crate) fn miss<T>(&self, kind: ErrorKind, found: &str) -> Result<Option<T>> {
        if self.strict { Err(kind.with(format!("The strict JSON path leads to {found}."))) } else { Ok(None) }
    }

    /// A reader that stands before the value. What follows the value is not checked, unless there is no such value.
    pub(crate) fn seek<'a>(&self, start: Reader<'a>) -> Result<Option<Reader<'a>>> {
        let found = follow(start.clone(), &self.steps)?;
        if found.is_some() {
            return Ok(found);
        }
        start.document()?;
        self.miss(ErrorKind::JsonPropertyMissing, "nothing")
    }

    /// A string, number or truth value.
    pub(crate) fn scalar<'a>(&self, start: Reader<'a>) -> Result<Option<Fragment<'a>>> {
        match self.find(start)? {
            Some(found) if found.kind.is_container() => self.miss(ErrorKind::JsonScalarMissing, "an object or array"),
            found => Ok(found),
        }
    }

    /// An object or array.
    pub(crate) fn container<'a>(&self, start: Reader<'a>) -> Result<Option<Fragment<'a>>> {
        match self.find(start)? {
            Some(found) if !found.kind.is_container() => self.miss(ErrorKind::JsonFragmentMissing, "a scalar"),
            found => Ok(found),
        }
    }

    fn find<'a>(&self, start: Reader<'a>) -> Result<Option<Fragment<'a>>> {
        let read = |mut reader: Reader<'a>| if self.steps.is_empty() { reader.document() } else { reader.value() };
        Ok(self.seek(start)?.map(read).transpose()?.filter(|found| found.kind != Kind::Null))
    }
}

/// Of members that share a name, it takes the first.
pub(super) fn follow<'a>(mut reader: Reader<'a>, steps: &[Key<'_>]) -> Result<Option<Reader<'a>>> {
    for step in steps {
        if !reader.kind()?.is_container() {
            return Ok(None);
        }
        let mut container = reader.enter()?;
        loop {
            match reader.next_key(&mut container)? {
                Some(key) if key == *step => break,
                Some(_) => reader.value()?,
                None => return Ok(None),
            };
        }
    }
    Ok(Some(reader))
}

pub(super) fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (head, rest) = text.trim_start().split_at_checked(word.len())?;
    head.eq_ignore_ascii_case(word).then_some(rest)
}

fn step(text: &str) -> Option<(Key<'static>, &str)> {
    if let Some(bracketed) = text.strip_prefix('[') {
        let (digits, rest) = bracketed.split_once(']').filter(|(digits, _)| !digits.contains('+'))?;
        return Some((Key::Index(digits.trim().parse().ok()?), rest));
    }
    let text = text.strip_prefix('.')?.trim_start();
    if text.starts_with('"') {
        let quoted = Reader::new(text).value().ok()?;
        return Some((Key::Name(quoted.text().into_owned().into()), &text[quoted.written.len()..]));
    }
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    name.starts_with(|c: char| !c.is_ascii_digit()).then(|| (Key::Name(name.to_owned().into()), rest))
}
