//! Values, as parameters and in rows.

use bytes::BufMut;
use duologue_governor::{Stride, sized};
use duologue_values::text::units;
use duologue_values::{Decimal, MAX_VALUE_BYTES, SqlType, Text, Value, Variant};
use uuid::Uuid;

use super::reader::{Reader, utf16};
use super::types::{Framing, WireType};
use super::writer::Encoding;
use super::{DecodeError, Result, Writer, temporal};

const CHUNKED_NULL: u64 = u64::MAX;
const CHUNKED_UNKNOWN_LENGTH: u64 = u64::MAX - 1;
const BYTE_ORDER_MARK: &[u8] = &[0xFF, 0xFE];

/// A value did not have the type that was announced for it. NULL or zero was written in its place, to keep the stream whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unfit(pub SqlType);

impl<'a> Reader<'a> {
    pub fn value(&mut self, wire: WireType) -> Result<Value> {
        in_own_code_page(self.framed_value(wire)?, wire)
    }

    fn framed_value(&mut self, WireType { ty, framing, .. }: WireType) -> Result<Value> {
        let len = match framing {
            Framing::Fixed(len) => Some(len).filter(|&len| len != 0).map(usize::from),
            Framing::Byte => Some(self.u8()?).filter(|&len| len != 0).map(usize::from),
            Framing::Short => Some(self.u16()?).filter(|&len| len != u16::MAX).map(usize::from),
            Framing::Long => Some(self.u32()?).filter(|&len| len != u32::MAX).map(|len| len as usize),
            Framing::Chunked => return self.chunked_value(ty),
        };
        let Some(len) = len else { return Ok(Value::Null) };
        let bytes = self.take(len)?;
        self.contiguous_value(ty, bytes)
    }

    fn contiguous_value(&self, ty: SqlType, bytes: &'a [u8]) -> Result<Value> {
        match ty {
            SqlType::VarBinary(_) if bytes.len() <= capacity(ty) => Ok(Value::Binary(self.keep(bytes))),
            SqlType::Variant if bytes.is_empty() => Ok(Value::Null),
            SqlType::Variant => {
                let mut variant = Reader::new(bytes);
                let base = variant.base_type()?;
                let value = decode(base.ty, variant.rest()).ok_or(DecodeError::BadValue(base.ty))?;
                Ok(in_own_code_page(value, base)?.into_variant(base.ty))
            }
            _ => sized(bytes.len(), bytes.len(), || decode(ty, bytes))?.ok_or(DecodeError::BadValue(ty)),
        }
    }

    /// The chunks are measured first: then one allocation is enough, and a lone chunk needs none.
    fn chunked_value(&mut self, ty: SqlType) -> Result<Value> {
        let announced = self.u64()?;
        if announced == CHUNKED_NULL {
            return Ok(Value::Null);
        }
        let mut chunks = self.clone();
        let (mut len, mut stride) = (0, Stride::default());
        while let chunk @ [_, ..] = self.chunk()? {
            len += chunk.len();
            stride.advance(1)?;
        }
        if announced != CHUNKED_UNKNOWN_LENGTH && announced != len as u64 {
            return Err(DecodeError::Malformed("the total length of a value"));
        }
        let first = chunks.chunk()?;
        if first.len() == len {
            return self.contiguous_value(ty, first);
        }
        sized(len, if ty.is_binary() { len } else { 2 * len }, || {
            let mut joined = Vec::with_capacity(len);
            joined.extend_from_slice(first);
            while joined.len() < len {
                joined.extend_from_slice(chunks.chunk()?);
            }
            match ty {
                SqlType::VarBinary(_) => Ok(Value::Binary(joined.into())),
                _ => decode(ty, &joined).ok_or(DecodeError::BadValue(ty)),
            }
        })?
    }

    fn chunk(&mut self) -> Result<&'a [u8]> {
        let len = self.u32()?;
        self.take(len as usize)
    }
}

fn in_own_code_page(value: Value, wire: WireType) -> Result<Value> {
    match value {
        // All code pages agree on ASCII.
        Value::Text(text) if wire.is_foreign && !text.is_ascii() => {
            Err(DecodeError::Unsupported("varchar in a collation other than Latin1 with code page 1252"))
        }
        value => Ok(value),
    }
}

/// The most bytes that a string type can carry on the wire.
fn capacity(ty: SqlType) -> usize {
    usize::try_from(ty.max_length()).unwrap_or(u32::MAX as usize)
}

/// `None` if the bytes are no value of the type.
fn decode(ty: SqlType, bytes: &[u8]) -> Option<Value> {
    if ty.length().is_some() || ty == SqlType::Xml {
        return decode_string(ty, bytes);
    }
    let int32 = |bytes: &[u8]| Some(i64::from(i32::from_le_bytes(bytes.try_into().ok()?)));
    let finite = |number: f64| number.is_finite().then_some(Value::Float(number));
    match ty {
        SqlType::Bit => Some(Value::Bit(u8::from_le_bytes(bytes.try_into().ok()?) != 0)),
        SqlType::TinyInt => Some(u8::from_le_bytes(bytes.try_into().ok()?).into()),
        SqlType::SmallInt => Some(i16::from_le_bytes(bytes.try_into().ok()?).into()),
        SqlType::Int => int32(bytes).map(Value::Int),
        SqlType::BigInt => Some(i64::from_le_bytes(bytes.try_into().ok()?).into()),
        SqlType::Real => finite(f32::from_le_bytes(bytes.try_into().ok()?).into()),
        SqlType::Float => finite(f64::from_le_bytes(bytes.try_into().ok()?)),
        SqlType::SmallMoney => int32(bytes).map(Value::Money),
        // The high half comes first.
        SqlType::Money => Some(Value::Money(i64::from_le_bytes(bytes.try_into().ok()?).rotate_left(32))),
        SqlType::UniqueIdentifier => Uuid::from_slice_le(bytes).ok().map(Value::Guid),
        SqlType::Decimal { precision, scale } => {
            let (&sign, digits) = bytes.split_first()?;
            let mut wide = [0; 16];
            wide.get_mut(..digits.len())?.copy_from_slice(digits);
            let magnitude = Some(u128::from_le_bytes(wide)).filter(|&n| n < 10u128.pow(precision.into()))? as i128;
            Decimal::new(if sign == 0 { -magnitude } else { magnitude }, scale).map(Value::Decimal)
        }
        _ => temporal::decode(ty, bytes),
    }
}

/// A client may send less than a fixed-length type holds. The value is then padded.
fn decode_string(ty: SqlType, bytes: &[u8]) -> Option<Value> {
    let missing = capacity(ty).checked_sub(bytes.len())?;
    if (ty.is_unicode() || ty == SqlType::Xml) && !bytes.len().is_multiple_of(2) {
        return None;
    }
    Some(match ty {
        SqlType::NVarChar(_) => utf16(bytes).into(),
        SqlType::NChar(_) => (utf16(bytes) + &" ".repeat(missing / 2)).into(),
        SqlType::VarChar(_) => Text::from_cp1252(bytes).into(),
        SqlType::Char(_) => Text::from_cp1252(&[bytes, &vec![b' '; missing]].concat()).into(),
        SqlType::Binary(_) => [bytes, &vec![0; missing]].concat().into(),
        SqlType::Xml => Value::Xml(utf16(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes)).into()),
        _ => bytes.to_vec().into(),
    })
}

impl Writer {
    pub(super) fn value(&mut self, wire: WireType, value: &Value) -> Result<(), Unfit> {
        if !value.is_null() && self.present_value(wire, value).is_some() {
            return Ok(());
        }
        match wire.framing {
            Framing::Chunked => self.tail.put_u64_le(CHUNKED_NULL),
            Framing::Short => self.tail.put_u16_le(u16::MAX),
            Framing::Long => self.tail.put_u32_le(0),
            Framing::Byte => self.tail.put_u8(0),
            Framing::Fixed(len) => {
                self.tail.put_bytes(0, len.into());
                return Err(Unfit(wire.ty));
            }
        }
        if value.is_null() { Ok(()) } else { Err(Unfit(wire.ty)) }
    }

    /// Writes nothing unless the value fits the type.
    fn present_value(&mut self, wire: WireType, value: &Value) -> Option<()> {
        match (wire.ty, value) {
            (ty, Value::Binary(bytes)) if ty.is_binary() => self.string(wire, bytes.len(), |out| out.shared(bytes))?,
            (SqlType::NChar(_) | SqlType::NVarChar(_), Value::Text(text)) | (SqlType::Xml, Value::Xml(text)) => {
                self.string(wire, 2 * text.unit_count(), |out| out.shared_text(text, Encoding::Utf16))?;
            }
            (SqlType::Char(_) | SqlType::VarChar(_), Value::Text(text)) => {
                self.string(wire, text.unit_count(), |out| out.shared_text(text, Encoding::Cp1252))?;
            }
            (SqlType::Variant, Value::Variant(variant)) => self.variant(variant)?,
            (SqlType::UniqueIdentifier, Value::Guid(guid)) => self.sized(wire, &guid.to_bytes_le()),
            (SqlType::Bit, &Value::Bit(bit)) => self.sized(wire, &[bit.into()]),
            (SqlType::TinyInt, &Value::Int(n)) => self.sized(wire, &[u8::try_from(n).ok()?]),
            (SqlType::SmallInt, &Value::Int(n)) => self.sized(wire, &i16::try_from(n).ok()?.to_le_bytes()),
            (SqlType::Int, &Value::Int(n)) | (SqlType::SmallMoney, &Value::Money(n)) => {
                self.sized(wire, &i32::try_from(n).ok()?.to_le_bytes());
            }
            (SqlType::BigInt, &Value::Int(n)) => self.sized(wire, &n.to_le_bytes()),
            (SqlType::Money, &Value::Money(n)) => self.sized(wire, &n.rotate_left(32).to_le_bytes()),
            (SqlType::Real, &Value::Float(n)) => self.sized(wire, &(n as f32).to_le_bytes()),
            (SqlType::Float, &Value::Float(n)) => self.sized(wire, &n.to_le_bytes()),
            (SqlType::Decimal { precision, scale }, Value::Decimal(n)) => {
                let magnitude = n.mantissa().unsigned_abs();
                if n.scale() != scale || magnitude >= 10u128.checked_pow(precision.into())? {
                    return None;
                }
                let size = capacity(wire.ty);
                self.raw(&[size as u8, (n.mantissa() >= 0).into()]);
                self.raw(&magnitude.to_le_bytes()[..size - 1]);
            }
            (ty, _) if ty.is_temporal() => {
                self.sized(wire, &temporal::encode(ty, value)?.to_le_bytes()[..capacity(ty)])
            }
            _ => return None,
        }
        Some(())
    }

    fn variant(&mut self, variant: &Variant) -> Option<()> {
        let data = match &variant.value {
            Value::Text(text) if variant.ty.is_unicode() => units(text).flat_map(u16::to_le_bytes).collect(),
            Value::Text(text) => text.to_cp1252().to_vec(),
            Value::Binary(bytes) => bytes.to_vec(),
            value => {
                // As in a column, but without the byte for its length.
                let mut column = Self::default();
                column.present_value(WireType::of(variant.ty), value)?;
                column.tail[1..].to_vec()
            }
        };
        self.tail.put_u32_le(2 + u32::from(variant.property_bytes()) + data.len() as u32);
        self.base_type(variant);
        self.raw(&data);
        Some(())
    }

    fn sized(&mut self, wire: WireType, bytes: &[u8]) {
        if wire.framing == Framing::Byte {
            self.tail.put_u8(bytes.len() as u8);
        }
        self.raw(bytes);
    }

    fn string(&mut self, wire: WireType, len: usize, write: impl FnOnce(&mut Self)) -> Option<()> {
        const _: () = assert!(2 * MAX_VALUE_BYTES <= u32::MAX as usize, "any value fits one chunk");
        if len > capacity(wire.ty) {
            return None;
        }
        if wire.framing == Framing::Short {
            self.tail.put_u16_le(len as u16);
            write(self);
            return Some(());
        }
        self.tail.put_u64_le(len as u64);
        if len > 0 {
            self.tail.put_u32_le(len as u32);
            write(self);
        }
        self.tail.put_u32_le(0);
        Some(())
    }
}
