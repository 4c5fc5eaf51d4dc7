//! A user's JSON, carried as its text. A tree of it would round numbers, sort keys and take many times the memory.

use std::io;

use serde::de::IgnoredAny;
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

/// The elements of a well-formed array, or an object's keys and values in turn.
pub fn items(container: &str) -> impl Iterator<Item = &str> {
    let mut rest = container.trim_start().get(1..).unwrap_or_default();
    std::iter::from_fn(move || {
        let start = rest.trim_start_matches([',', ':', ' ', '\t', '\r', '\n']);
        let mut values = serde_json::Deserializer::from_str(start).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let (item, after) = start.split_at_checked(values.byte_offset())?;
        rest = after;
        Some(item)
    })
}

/// Of a well-formed object. The keys are as written, with their quotes.
pub fn members(object: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut items = items(object);
    std::iter::from_fn(move || items.next().zip(items.next()))
}

pub fn member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    let is_named = |key| serde_json::from_str::<String>(key).is_ok_and(|key| key == name);
    members(object).find(|(key, _)| is_named(key)).map(|(_, value)| value)
}

/// Well-formed JSON, which [`to_json`] writes as it is.
///
/// serde_json's own `RawValue` needs a feature that gives one key a special meaning in every `Value` of the binary.
pub struct Verbatim(String);

impl Verbatim {
    pub fn checked(text: &str) -> Option<Self> {
        serde_json::from_str::<IgnoredAny>(text).is_ok().then(|| Self(text.to_owned()))
    }
}

impl Serialize for Verbatim {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_bytes())
    }
}

struct BytesAsTheyAre;

impl Formatter for BytesAsTheyAre {
    fn write_byte_array<W: ?Sized + io::Write>(&mut self, writer: &mut W, bytes: &[u8]) -> io::Result<()> {
        writer.write_all(bytes)
    }
}

pub fn to_json(answer: &impl Serialize) -> Vec<u8> {
    let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), BytesAsTheyAre);
    answer.serialize(&mut serializer).expect("plain data always encodes into memory");
    serializer.into_inner()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_found_as_they_were_written() {
        let object = r#" {"a": "json", "b" : {"json": 1}, "\u006ason":[1.50,"],é" , {}, null,-1e999] }"#;
        let found = member(object, "json").unwrap();
        assert_eq!(items(found).collect::<Vec<_>>(), ["1.50", r#""],é""#, "{}", "null", "-1e999"]);
        assert_eq!([member(object, "c"), member("{}", "json"), member("", "json")], [None; 3]);
    }
}
