//! The built-in atomic types: how their values are written, and what they mean.

use std::cmp::Ordering;

use base64::Engine;
use bigdecimal::BigDecimal;

use super::calendar;
use duologue_values::xml::reader::{continues_name, is_name};

/// Reading a number takes time in the square of its length.
const MAX_NUMBER_BYTES: usize = 1000;

#[derive(PartialEq)]
pub enum Value {
    Text(String),
    Boolean(bool),
    Decimal(BigDecimal),
    Float(f64),
    NotANumber,
    Seconds(BigDecimal),
    Bytes(Vec<u8>),
    List(Vec<Value>),
}

impl Value {
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Decimal(left), Self::Decimal(right)) | (Self::Seconds(left), Self::Seconds(right)) => {
                Some(left.cmp(right))
            }
            (Self::Float(left), Self::Float(right)) => left.partial_cmp(right),
            _ => None,
        }
    }

    pub fn length(&self) -> usize {
        match self {
            Self::Text(text) => text.chars().count(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(items) => items.len(),
            _ => 1,
        }
    }

    /// How many digits a decimal needs in all, and after the point.
    pub fn digits(&self) -> (u64, u64) {
        let Self::Decimal(number) = self else { return (0, 0) };
        let number = number.normalized();
        let scale = number.fractional_digit_count();
        match u64::try_from(scale) {
            Ok(fraction) => (number.digits().max(fraction), fraction),
            Err(_) => (number.digits() + scale.unsigned_abs(), 0),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Atom {
    Text(fn(&str) -> bool),
    Boolean,
    Decimal,
    /// With its least and greatest values.
    Integer(Option<i128>, Option<i128>),
    Float,
    Instant(&'static str),
    Duration,
    Hex,
    Base64,
}

const fn signed(bits: u32) -> Atom {
    Atom::Integer(Some(-(1 << (bits - 1))), Some((1 << (bits - 1)) - 1))
}

const fn unsigned(bits: u32) -> Atom {
    Atom::Integer(Some(0), Some((1 << bits) - 1))
}

const ANY_TEXT: Atom = Atom::Text(|_| true);

/// Each with its base, which comes before it.
pub const ATOMS: &[(&str, &str, Atom)] = &[
    ("anySimpleType", "anyType", ANY_TEXT),
    ("string", "anySimpleType", ANY_TEXT),
    ("normalizedString", "string", ANY_TEXT),
    ("token", "normalizedString", ANY_TEXT),
    ("language", "token", Atom::Text(is_language)),
    ("NMTOKEN", "token", Atom::Text(|text| !text.is_empty() && text.chars().all(|c| c == ':' || continues_name(c)))),
    ("Name", "token", Atom::Text(|text| is_name(&text.replace(':', "_")))),
    ("NCName", "Name", Atom::Text(is_local_name)),
    ("ID", "NCName", Atom::Text(is_local_name)),
    ("IDREF", "NCName", Atom::Text(is_local_name)),
    ("ENTITY", "NCName", Atom::Text(is_local_name)),
    ("QName", "anySimpleType", Atom::Text(|text| text.splitn(2, ':').all(is_local_name))),
    ("anyURI", "anySimpleType", ANY_TEXT),
    ("boolean", "anySimpleType", Atom::Boolean),
    ("float", "anySimpleType", Atom::Float),
    ("double", "anySimpleType", Atom::Float),
    ("decimal", "anySimpleType", Atom::Decimal),
    ("integer", "decimal", Atom::Integer(None, None)),
    ("long", "integer", signed(64)),
    ("int", "long", signed(32)),
    ("short", "int", signed(16)),
    ("byte", "short", signed(8)),
    ("nonPositiveInteger", "integer", Atom::Integer(None, Some(0))),
    ("negativeInteger", "nonPositiveInteger", Atom::Integer(None, Some(-1))),
    ("nonNegativeInteger", "integer", Atom::Integer(Some(0), None)),
    ("positiveInteger", "nonNegativeInteger", Atom::Integer(Some(1), None)),
    ("unsignedLong", "nonNegativeInteger", unsigned(64)),
    ("unsignedInt", "unsignedLong", unsigned(32)),
    ("unsignedShort", "unsignedInt", unsigned(16)),
    ("unsignedByte", "unsignedShort", unsigned(8)),
    ("dateTime", "anySimpleType", Atom::Instant("Y-M-DTh:m:s")),
    ("date", "anySimpleType", Atom::Instant("Y-M-D")),
    ("time", "anySimpleType", Atom::Instant("h:m:s")),
    ("gYearMonth", "anySimpleType", Atom::Instant("Y-M")),
    ("gYear", "anySimpleType", Atom::Instant("Y")),
    ("gMonthDay", "anySimpleType", Atom::Instant("--M-D")),
    ("gMonth", "anySimpleType", Atom::Instant("--M")),
    ("gDay", "anySimpleType", Atom::Instant("---D")),
    ("duration", "anySimpleType", Atom::Duration),
    ("hexBinary", "anySimpleType", Atom::Hex),
    ("base64Binary", "anySimpleType", Atom::Base64),
];

/// Each with the type of its items.
pub const LISTS: [(&str, &str); 3] = [("NMTOKENS", "NMTOKEN"), ("IDREFS", "IDREF"), ("ENTITIES", "ENTITY")];

impl Atom {
    pub fn read(self, text: &str) -> Option<Value> {
        match self {
            Self::Text(is_valid) => is_valid(text).then(|| Value::Text(text.to_owned())),
            Self::Hex => hex::decode(text).ok().map(Value::Bytes),
            Self::Base64 => {
                base64::engine::general_purpose::STANDARD.decode(text.replace(' ', "")).ok().map(Value::Bytes)
            }
            _ if text.len() > MAX_NUMBER_BYTES => None,
            Self::Boolean => boolean(text).map(Value::Boolean),
            Self::Decimal => decimal(text).map(Value::Decimal),
            Self::Integer(min, max) => decimal(text)
                .filter(|_| !text.contains('.'))
                .filter(|number| min.is_none_or(|min| number.cmp(&min.into()).is_ge()))
                .filter(|number| max.is_none_or(|max| number.cmp(&max.into()).is_le()))
                .map(Value::Decimal),
            Self::Float if text == "NaN" => Some(Value::NotANumber),
            Self::Float => {
                let is_numeral = text.chars().all(|c| c.is_ascii_digit() || "+-.eE".contains(c));
                text.parse().ok().filter(|_| is_numeral || matches!(text, "INF" | "-INF")).map(Value::Float)
            }
            Self::Instant(layout) => calendar::instant(text, layout).map(Value::Seconds),
            Self::Duration => calendar::duration(text).map(Value::Seconds),
        }
    }
}

pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

fn decimal(text: &str) -> Option<BigDecimal> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole, fraction].concat();
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    format!("{}0{whole}.{fraction}0", if text.starts_with('-') { "-" } else { "" }).parse().ok()
}

pub fn is_local_name(text: &str) -> bool {
    is_name(text) && !text.contains(':')
}

fn is_language(text: &str) -> bool {
    text.split('-').enumerate().all(|(index, part)| {
        (1..=8).contains(&part.len())
            && part.bytes().all(|c| c.is_ascii_alphabetic() || (index > 0 && c.is_ascii_digit()))
    })
}
