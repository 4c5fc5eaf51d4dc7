//! A document in the form that the validator takes.

use serde_json::{Map, Value as Json};

use crate::json::reader::{Key, Kind, Reader};
use duologue_values::text::excerpt;
use duologue_values::{ErrorKind, Result};

/// A value in a tree takes many times the bytes of its text.
const MAX_VALUES: usize = 1_000_000;

pub(super) struct Tree {
    pub root: Json,
    pub depth: usize,
}

impl Tree {
    pub fn parse(text: &str) -> Result<Self> {
        let mut builder = Builder { reader: Reader::new(text), values: 0, deepest: 0 };
        let root = builder.value(0)?;
        builder.reader.end().map(|()| Self { root, depth: builder.deepest })
    }
}

struct Builder<'a> {
    reader: Reader<'a>,
    values: usize,
    deepest: usize,
}

impl Builder<'_> {
    fn value(&mut self, depth: usize) -> Result<Json> {
        self.deepest = self.deepest.max(depth);
        self.values += 1;
        if self.values > MAX_VALUES {
            let message = format!("The JSON has more than {MAX_VALUES} values, which is too many to validate.");
            return Err(ErrorKind::JsonBreaksSchema.with(message));
        }
        match self.reader.kind()? {
            kind if kind.is_container() => self.container(kind, depth),
            Kind::String => Ok(self.reader.value()?.text().into()),
            _ => {
                let written = self.reader.value()?.written;
                written.parse().map_err(|_| {
                    ErrorKind::JsonBreaksSchema
                        .with(format!("The number {} is too large to validate.", excerpt(written)))
                })
            }
        }
    }

    fn container(&mut self, kind: Kind, depth: usize) -> Result<Json> {
        let (mut elements, mut members) = (Vec::new(), Map::new());
        let mut container = self.reader.enter()?;
        while let Some(key) = self.reader.next_key(&mut container)? {
            match key {
                Key::Index(_) => elements.push(self.value(depth + 1)?),
                // Readers differ on which of the two counts, so either might be one that was never validated.
                Key::Name(name) if members.contains_key(&*name) => {
                    let message = format!("An object has the key {} twice.", excerpt(&name));
                    return Err(ErrorKind::JsonBreaksSchema.with(message));
                }
                Key::Name(name) => drop(members.insert(name.into_owned(), self.value(depth + 1)?)),
            }
        }
        Ok(if kind == Kind::Array { elements.into() } else { members.into() })
    }
}
