//! Conversions to `binary` and `varbinary`. These are the bytes that SEND puts in a message.

use bytes::Bytes;

use super::to_temporal::DAYS_BEFORE_BASE;
use super::{impossible, unknown_style};
use crate::decimal::power_of_ten;
use crate::temporal::{Moment, NANOS_PER_DAY, NANOS_PER_MINUTE};
use crate::text::excerpt;
use crate::{Decimal, ErrorKind, Result, SqlType, Text, Value, check_size};

pub(super) fn convert(value: Value, from: SqlType, to: SqlType, style: Option<i32>) -> Result<Bytes> {
    let mut bytes = match value {
        Value::Binary(bytes) => bytes,
        Value::Text(text) => from_text(&text, from, to, style)?.into(),
        Value::Xml(xml) => from_xml(&xml, to)?.into(),
        Value::Guid(guid) => guid.to_bytes_le().to_vec().into(),
        Value::Bit(bit) => vec![u8::from(bit)].into(),
        Value::Int(number) | Value::Money(number) => {
            number.to_be_bytes()[8 - from.max_length().clamp(1, 8) as usize..].to_vec().into()
        }
        Value::Decimal(number) => from_decimal(number, from).into(),
        Value::Float(number) if from == SqlType::Real => (number as f32).to_be_bytes().to_vec().into(),
        Value::Float(number) => number.to_be_bytes().to_vec().into(),
        _ => Moment::of(&value).map(|moment| from_moment(moment, from)).ok_or_else(|| impossible(from, to))?.into(),
    };
    let Some(limit) = to.limit() else { return Ok(bytes) };
    let padding = if let SqlType::Binary(_) = to { limit.saturating_sub(bytes.len()) } else { 0 };
    // Numbers keep their low end; everything else keeps its start.
    let from_left = from.is_numeric() || from.is_legacy_datetime();
    if padding > 0 {
        let zeros = vec![0; padding];
        bytes = if from_left { [&zeros[..], &bytes].concat() } else { [&bytes[..], &zeros].concat() }.into();
    } else if let Some(excess @ 1..) = bytes.len().checked_sub(limit) {
        // A copy, so that a few bytes do not keep a large body alive.
        bytes = Bytes::copy_from_slice(if from_left { &bytes[excess..] } else { &bytes[..limit] });
    }
    Ok(bytes)
}

fn from_text(text: &Text, from: SqlType, to: SqlType, style: Option<i32>) -> Result<Vec<u8>> {
    let digits = match style.unwrap_or(0) {
        0 if from.is_unicode() => return check_size(2 * text.unit_count()).map(|()| text.to_utf16le()),
        0 => return Ok(text.to_cp1252().into_owned()),
        1 => text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")),
        2 => Some(text.as_str()),
        style => return Err(unknown_style(style, from, to)),
    };
    digits.and_then(|digits| hex::decode(digits.trim_end_matches(' ')).ok()).ok_or_else(|| {
        ErrorKind::NumberConversionFailed.with(format!("Cannot read {} as hexadecimal bytes.", excerpt(text)))
    })
}

fn from_xml(xml: &Text, to: SqlType) -> Result<Vec<u8>> {
    if xml.is_empty() {
        return Ok(Vec::new());
    }
    let size = 2 + 2 * xml.unit_count();
    check_size(size)?;
    if to.limit().is_some_and(|limit| size > limit) {
        return Err(ErrorKind::XmlDoesNotFit.with(format!("The XML is too long for {to}.")));
    }
    let mut bytes = Vec::with_capacity(size);
    std::iter::once(0xFEFF).chain(xml.units()).for_each(|unit| bytes.extend_from_slice(&unit.to_le_bytes()));
    Ok(bytes)
}

fn from_decimal(number: Decimal, from: SqlType) -> Vec<u8> {
    let magnitude = number.mantissa().unsigned_abs();
    let words = (128 - magnitude.leading_zeros()).div_ceil(32).max(1) as usize;
    let header = [from.precision(), number.scale(), 0, u8::from(number.mantissa() >= 0)];
    [&header, &magnitude.to_le_bytes()[..4 * words]].concat()
}

fn from_moment(moment: Moment, from: SqlType) -> Vec<u8> {
    let (days, nanos) = (moment.utc_nanos().div_euclid(NANOS_PER_DAY), moment.utc_nanos().rem_euclid(NANOS_PER_DAY));
    let date = &(days + DAYS_BEFORE_BASE).to_le_bytes()[..3];
    let digits = from.scale().min(7);
    let time = &(nanos / power_of_ten(9 - digits)).to_le_bytes()[..SqlType::Time(digits).max_length() as usize];
    match from {
        SqlType::DateTime => [(days as i32).to_be_bytes(), (moment.ticks_of_day() as i32).to_be_bytes()].concat(),
        SqlType::SmallDateTime => {
            [(days as u16).to_be_bytes(), ((nanos / NANOS_PER_MINUTE) as u16).to_be_bytes()].concat()
        }
        SqlType::Date => date.to_vec(),
        SqlType::Time(_) => [&[digits], time].concat(),
        SqlType::DateTime2(_) => [&[digits], time, date].concat(),
        _ => [&[digits], time, date, &(moment.offset_minutes as i16).to_le_bytes()].concat(),
    }
}
