//! TYPE_INFO: the description that comes before a parameter or a column.

use bytes::BufMut;
use duologue_values::{Decimal, Length, SqlType, Variant};

use super::reader::Reader;
use super::{DecodeError, Result, Writer};

/// SQL_Latin1_General_CP1_CI_AS, whose code page is 1252.
pub(super) const COLLATION: [u8; 5] = [0x09, 0x04, 0xD0, 0x00, 0x34];
/// The declared length that stands for `(max)`.
const UNLIMITED: u16 = 0xFFFF;
const MAX_DECLARED_BYTES: u16 = 8000;
const MAX_VARIANT_BYTES: u32 = 8009;

pub(super) mod id {
    pub const NULL: u8 = 0x1F;
    pub const IMAGE: u8 = 0x22;
    pub const TEXT: u8 = 0x23;
    pub const GUID: u8 = 0x24;
    pub const INT_N: u8 = 0x26;
    pub const DATE: u8 = 0x28;
    pub const TIME: u8 = 0x29;
    pub const DATETIME2: u8 = 0x2A;
    pub const DATETIMEOFFSET: u8 = 0x2B;
    pub const BIT: u8 = 0x32;
    pub const VARIANT: u8 = 0x62;
    pub const NTEXT: u8 = 0x63;
    pub const BIT_N: u8 = 0x68;
    pub const DECIMAL_N: u8 = 0x6A;
    pub const NUMERIC_N: u8 = 0x6C;
    pub const FLOAT_N: u8 = 0x6D;
    pub const MONEY_N: u8 = 0x6E;
    pub const DATETIME_N: u8 = 0x6F;
    pub const VARBINARY: u8 = 0xA5;
    pub const VARCHAR: u8 = 0xA7;
    pub const BINARY: u8 = 0xAD;
    pub const CHAR: u8 = 0xAF;
    pub const NVARCHAR: u8 = 0xE7;
    pub const NCHAR: u8 = 0xEF;
    pub const UDT: u8 = 0xF0;
    pub const XML: u8 = 0xF1;
    pub const TABLE: u8 = 0xF3;
    pub const JSON: u8 = 0xF4;
    pub const VECTOR: u8 = 0xF5;
}

/// The types of a fixed size, each with the id of its nullable form, in which the size tells them apart. The form that
/// cannot be NULL has its [`bare_id`].
const FIXED_SIZE: [(SqlType, u8); 12] = [
    (SqlType::Int, id::INT_N),
    (SqlType::BigInt, id::INT_N),
    (SqlType::UniqueIdentifier, id::GUID),
    (SqlType::SmallInt, id::INT_N),
    (SqlType::TinyInt, id::INT_N),
    (SqlType::Bit, id::BIT_N),
    (SqlType::Real, id::FLOAT_N),
    (SqlType::Float, id::FLOAT_N),
    (SqlType::SmallMoney, id::MONEY_N),
    (SqlType::Money, id::MONEY_N),
    (SqlType::SmallDateTime, id::DATETIME_N),
    (SqlType::DateTime, id::DATETIME_N),
];

/// The id of a type in a `sql_variant`, or where it cannot be NULL.
fn bare_id(ty: SqlType) -> u8 {
    if ty == SqlType::Bit { id::BIT } else { ty.system_type_id() }
}

/// Whether a collation is one of Latin1's in code page 1252, or is left to the server.
fn has_own_code_page([low, high, _, flags, sort_order]: [u8; 5]) -> bool {
    const UTF8: u8 = 0x04;
    let locale = u16::from_le_bytes([low, high]);
    flags & UTF8 == 0 && matches!((sort_order, locale), (51..=54, _) | (0, 0 | 0x0409))
}

/// How the length of a value is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Fixed(u8),
    Byte,
    Short,
    /// `sql_variant`, and `text`, `ntext` and `image` as parameters.
    Long,
    /// PLP: in chunks.
    Chunked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WireType {
    pub ty: SqlType,
    pub framing: Framing,
    /// Whether it is a `varchar` or `char` whose collation may have another code page than 1252.
    pub is_foreign: bool,
}

impl WireType {
    /// The form in which a type is sent where it may be NULL.
    pub fn of(ty: SqlType) -> Self {
        let framing = match ty.length() {
            Some(Length::Limit(_)) => Framing::Short,
            Some(Length::Max) => Framing::Chunked,
            None if ty == SqlType::Xml => Framing::Chunked,
            None if ty == SqlType::Variant => Framing::Long,
            None => Framing::Byte,
        };
        Self { ty: if ty == SqlType::Null { SqlType::Int } else { ty }, framing, is_foreign: false }
    }

    /// The form for a column that cannot be NULL. SqlClient expects no length there if the type can do without.
    pub fn never_null(ty: SqlType) -> Self {
        let wire = Self::of(ty);
        let has_bare_form = FIXED_SIZE.iter().any(|&(fixed, id)| fixed == wire.ty && id != id::GUID);
        if has_bare_form { Self { framing: Framing::Fixed(wire.ty.max_length() as u8), ..wire } } else { wire }
    }
}

impl Reader<'_> {
    pub fn type_info(&mut self) -> Result<WireType> {
        let id = self.u8()?;
        let ty = match id {
            id::VARBINARY | id::NVARCHAR | id::VARCHAR | id::BINARY | id::CHAR | id::NCHAR => {
                return self.string_type(id);
            }
            id::GUID | id::INT_N | id::BIT_N | id::FLOAT_N | id::MONEY_N | id::DATETIME_N => {
                let size = i16::from(self.u8()?);
                let found = FIXED_SIZE.iter().find(|(ty, nullable)| *nullable == id && ty.max_length() == size);
                found.ok_or(DecodeError::Malformed("the size of a type"))?.0
            }
            id::DECIMAL_N | id::NUMERIC_N => match self.array()? {
                [_size, precision @ 1..=Decimal::MAX_DIGITS, scale] if scale <= precision => {
                    SqlType::decimal(precision, scale)
                }
                _ => return Err(DecodeError::Malformed("the precision or scale of a decimal")),
            },
            id::DATE => SqlType::Date,
            id::TIME => SqlType::Time(self.second_digits()?),
            id::DATETIME2 => SqlType::DateTime2(self.second_digits()?),
            id::DATETIMEOFFSET => SqlType::DateTimeOffset(self.second_digits()?),
            id::XML => self.xml_type()?,
            id::IMAGE => return self.legacy_large_type(SqlType::VARBINARY_MAX),
            id::TEXT => return self.legacy_large_type(SqlType::VARCHAR_MAX),
            id::NTEXT => return self.legacy_large_type(SqlType::NVARCHAR_MAX),
            id::NULL => return Ok(WireType { ty: SqlType::Null, framing: Framing::Fixed(0), is_foreign: false }),
            id::VARIANT => self.u32().map(|_greatest_length| SqlType::Variant)?,
            id::UDT => return Err(DecodeError::Unsupported("CLR types")),
            id::TABLE => return Err(DecodeError::Malformed("a table in place of a value")),
            id::JSON => return Err(DecodeError::Unsupported("the type json")),
            id::VECTOR => return Err(DecodeError::Unsupported("the type vector")),
            _ => {
                let found = FIXED_SIZE.iter().find(|(ty, _)| bare_id(*ty) == id);
                let ty = found.ok_or(DecodeError::UnknownType(id))?.0;
                return Ok(WireType { framing: Framing::Fixed(ty.max_length() as u8), ..WireType::of(ty) });
            }
        };
        Ok(WireType::of(ty))
    }

    /// What comes before the data in a `sql_variant`.
    pub(super) fn base_type(&mut self) -> Result<WireType> {
        let [id, count] = self.array()?;
        let properties = self.take(count.into())?;
        let described = match (id, properties) {
            (id::DECIMAL_N | id::NUMERIC_N, &[precision, scale]) => vec![id, 0, precision, scale],
            // Here the collation comes before the length.
            (_, [collation @ .., low, high]) => [&[id, *low, *high], collation].concat(),
            _ => [&[id], properties].concat(),
        };
        let base = if id == id::GUID {
            WireType::of(SqlType::UniqueIdentifier)
        } else {
            Reader::new(&described).type_info()?
        };
        if base.ty.fits_variant() { Ok(base) } else { Err(DecodeError::Malformed("the base type of a sql_variant")) }
    }

    fn string_type(&mut self, id: u8) -> Result<WireType> {
        let family = match id {
            id::VARBINARY => SqlType::VARBINARY_MAX,
            id::NVARCHAR => SqlType::NVARCHAR_MAX,
            id::VARCHAR => SqlType::VARCHAR_MAX,
            id::BINARY => SqlType::Binary(1),
            id::CHAR => SqlType::Char(1),
            _ => SqlType::NChar(1),
        };
        let length = match self.u16()? {
            UNLIMITED => Length::Max,
            bytes @ ..=MAX_DECLARED_BYTES => Length::Limit(if family.is_unicode() { bytes / 2 } else { bytes }),
            _ => return Err(DecodeError::Malformed("a declared length of more than 8000 bytes")),
        };
        self.collated(family.with_length(length))
    }

    fn legacy_large_type(&mut self, ty: SqlType) -> Result<WireType> {
        let _greatest_length = self.u32()?;
        Ok(WireType { framing: Framing::Long, ..self.collated(ty)? })
    }

    fn collated(&mut self, ty: SqlType) -> Result<WireType> {
        let is_foreign = ty.is_text() && !has_own_code_page(self.array()?) && !ty.is_unicode();
        Ok(WireType { is_foreign, ..WireType::of(ty) })
    }

    fn xml_type(&mut self) -> Result<SqlType> {
        match self.u8()? {
            0 => Ok(SqlType::Xml),
            _ => Err(DecodeError::Unsupported("xml that names a schema collection")),
        }
    }

    fn second_digits(&mut self) -> Result<u8> {
        Some(self.u8()?).filter(|&digits| digits <= 7).ok_or(DecodeError::Malformed("the scale of a time"))
    }
}

impl Writer {
    pub(super) fn base_type(&mut self, variant: &Variant) {
        let ty = variant.ty;
        self.raw(&[bare_id(ty), variant.property_bytes()]);
        match ty {
            SqlType::Decimal { precision, scale } => self.raw(&[precision, scale]),
            SqlType::Time(digits) | SqlType::DateTime2(digits) | SqlType::DateTimeOffset(digits) => self.raw(&[digits]),
            _ if ty.is_text() => self.raw(&[&COLLATION[..], &ty.max_length().to_le_bytes()].concat()),
            _ if ty.is_binary() => self.raw(&ty.max_length().to_le_bytes()),
            _ => {}
        }
    }

    pub(super) fn type_info(&mut self, WireType { ty, framing, .. }: WireType) {
        let (id, size) = (bare_id(ty), ty.max_length());
        match ty {
            _ if matches!(framing, Framing::Fixed(_)) => self.raw(&[id]),
            SqlType::Decimal { precision, scale } => self.raw(&[id::DECIMAL_N, size as u8, precision, scale]),
            SqlType::Date => self.raw(&[id::DATE]),
            SqlType::Time(digits) | SqlType::DateTime2(digits) | SqlType::DateTimeOffset(digits) => {
                self.raw(&[id, digits]);
            }
            SqlType::Xml => self.raw(&[id::XML, 0]),
            SqlType::Variant => {
                self.tail.put_u8(id::VARIANT);
                self.tail.put_u32_le(MAX_VARIANT_BYTES);
            }
            _ => match FIXED_SIZE.iter().find(|(fixed, _)| *fixed == ty) {
                Some(&(_, nullable)) => self.raw(&[nullable, size as u8]),
                None => {
                    // The size of `(max)` is -1, which is `UNLIMITED`.
                    self.tail.put_u8(id);
                    self.tail.put_i16_le(size);
                    if ty.is_text() {
                        self.raw(&COLLATION);
                    }
                }
            },
        }
    }
}
