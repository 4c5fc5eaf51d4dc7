//! `sp_datatype_info`: the types, as ODBC's SQLGetTypeInfo describes them.

use duologue_values::{Result, SqlType, Value};

use super::work::Work;
use crate::output::{Column, Done, DoneKind};
use crate::query::context::Context;

pub(super) const DATATYPE_INFO: Work = Work::Native {
    parameters: "@data_type int = 0, @ODBCVer tinyint = 2",
    body: |cx, arguments| Box::pin(async move { list(cx, &arguments) }),
};

const SYSNAME: SqlType = SqlType::nvarchar(128);
const SYNTAX: SqlType = SqlType::varchar(32);
const SMALL: SqlType = SqlType::SmallInt;

const COLUMNS: [(&str, SqlType); 20] = [
    ("TYPE_NAME", SYSNAME),
    ("DATA_TYPE", SMALL),
    ("PRECISION", SqlType::Int),
    ("LITERAL_PREFIX", SYNTAX),
    ("LITERAL_SUFFIX", SYNTAX),
    ("CREATE_PARAMS", SYNTAX),
    ("NULLABLE", SMALL),
    ("CASE_SENSITIVE", SMALL),
    ("SEARCHABLE", SMALL),
    ("UNSIGNED_ATTRIBUTE", SMALL),
    ("MONEY", SMALL),
    ("AUTO_INCREMENT", SMALL),
    ("LOCAL_TYPE_NAME", SYSNAME),
    ("MINIMUM_SCALE", SMALL),
    ("MAXIMUM_SCALE", SMALL),
    ("SQL_DATA_TYPE", SMALL),
    ("SQL_DATETIME_SUB", SMALL),
    ("NUM_PREC_RADIX", SqlType::Int),
    ("INTERVAL_PRECISION", SMALL),
    ("USERTYPE", SMALL),
];

const ODBC_DATE: i16 = 91;
const ODBC_TIMESTAMP: i16 = 93;
/// What ODBC 3 calls all of its standard dates and times, which a subcode then tells apart.
const ODBC_DATETIME: i16 = 9;

/// A name, its widest form, its code in ODBC 3 and its `usertype`. Of those that share a code, the closest is first.
type TypeRow = (&'static str, SqlType, i16, i16);

const TYPES: [TypeRow; 27] = [
    ("datetimeoffset", SqlType::DateTimeOffset(7), -155, 0),
    ("time", SqlType::Time(7), -154, 0),
    ("xml", SqlType::Xml, -152, 0),
    ("sql_variant", SqlType::Variant, -150, 0),
    ("uniqueidentifier", SqlType::UniqueIdentifier, -11, 0),
    ("nvarchar", SqlType::nvarchar(4000), -9, 0),
    ("sysname", SYSNAME, -9, 18),
    ("nchar", SqlType::NChar(4000), -8, 0),
    ("bit", SqlType::Bit, -7, 16),
    ("tinyint", SqlType::TinyInt, -6, 5),
    ("bigint", SqlType::BigInt, -5, 0),
    ("varbinary", SqlType::varbinary(8000), -3, 4),
    ("binary", SqlType::Binary(8000), -2, 3),
    ("char", SqlType::Char(8000), 1, 1),
    ("numeric", SqlType::decimal(38, 38), 2, 10),
    ("decimal", SqlType::decimal(38, 38), 3, 24),
    ("money", SqlType::Money, 3, 11),
    ("smallmoney", SqlType::SmallMoney, 3, 21),
    ("int", SqlType::Int, 4, 7),
    ("smallint", SqlType::SmallInt, 5, 6),
    ("float", SqlType::Float, 6, 8),
    ("real", SqlType::Real, 7, 23),
    ("varchar", SqlType::varchar(8000), 12, 2),
    ("date", SqlType::Date, ODBC_DATE, 0),
    ("datetime2", SqlType::DateTime2(7), ODBC_TIMESTAMP, 0),
    ("datetime", SqlType::DateTime, ODBC_TIMESTAMP, 12),
    ("smalldatetime", SqlType::SmallDateTime, ODBC_TIMESTAMP, 22),
];

fn list(cx: &mut Context<'_>, arguments: &[Value]) -> Result<i32> {
    let is_odbc_2 = arguments[1].as_int().is_none_or(|version| version < 3);
    let code_of = |&(_, _, code, _): &TypeRow| match code {
        ODBC_DATE if is_odbc_2 => 9,
        ODBC_TIMESTAMP if is_odbc_2 => 11,
        code => code,
    };
    let is_wanted =
        |entry: &TypeRow| arguments[0].as_int().is_some_and(|code| code == 0 || code == i64::from(code_of(entry)));
    let mut entries: Vec<_> = TYPES.into_iter().filter(is_wanted).collect();
    entries.sort_by_key(code_of);
    cx.out.columns(&COLUMNS.map(|(name, ty)| Column::new(name, ty, true)));
    entries.iter().for_each(|entry| cx.out.row(&row(*entry, code_of(entry))));
    let rows = (!cx.session.options.no_count).then_some(entries.len() as u64);
    cx.out.done(Done { kind: DoneKind::Select, rows, failed: false, in_procedure: true });
    Ok(0)
}

fn row((name, ty, code, user_type): TypeRow, shown_code: i16) -> [Value; COLUMNS.len()] {
    use SqlType::*;
    let is_money = matches!(ty, Money | SmallMoney);
    let radix: Option<i32> = match ty {
        Float | Real => Some(2),
        TinyInt | SmallInt | Int | BigInt | Decimal { .. } | Money | SmallMoney => Some(10),
        _ => None,
    };
    let precision: i32 = match ty {
        Xml => 0,
        Variant => 8000,
        UniqueIdentifier => 36,
        _ if ty.length().is_some() => i32::from(ty.max_length()) / if ty.is_unicode() { 2 } else { 1 },
        _ => ty.precision().into(),
    };
    let (prefix, suffix) = match ty {
        _ if ty.is_unicode() || ty == Xml => (Some("N'"), Some("'")),
        _ if ty.is_text() || ty.is_temporal() || ty == UniqueIdentifier => (Some("'"), Some("'")),
        _ if ty.is_binary() => (Some("0x"), None),
        _ => (is_money.then_some("$"), None),
    };
    let (parameters, scales): (_, Option<(u8, u8)>) = match ty {
        Decimal { scale, .. } => (Some("precision,scale"), Some((0, scale))),
        Time(digits) | DateTime2(digits) | DateTimeOffset(digits) => (Some("scale"), Some((0, digits))),
        Char(_) | NChar(_) | Binary(_) => (Some("length"), None),
        VarChar(_) | NVarChar(_) | VarBinary(_) => ((ty != SYSNAME).then_some("max length"), None),
        Bit | TinyInt | SmallInt | Int | BigInt | SmallDateTime => (None, Some((0, 0))),
        Money | SmallMoney => (None, Some((4, 4))),
        DateTime => (None, Some((3, 3))),
        _ => (None, None),
    };
    // ODBC's grades: no comparison at all, any but LIKE, and any.
    let searchable: i16 = match ty {
        Xml => 0,
        _ if ty.is_text() || ty.is_temporal() => 3,
        _ => 2,
    };
    let (general_code, subcode): (_, Option<i16>) = match code {
        ODBC_DATE => (ODBC_DATETIME, Some(1)),
        ODBC_TIMESTAMP => (ODBC_DATETIME, Some(3)),
        _ => (code, ty.is_temporal().then_some(0)),
    };
    [
        name.into(),
        shown_code.into(),
        precision.into(),
        or_null(prefix),
        or_null(suffix),
        or_null(parameters),
        i16::from(ty != SYSNAME).into(),
        i16::from(ty == Xml).into(),
        searchable.into(),
        or_null(radix.map(|_| i16::from(ty == TinyInt))),
        i16::from(is_money).into(),
        or_null(radix.map(|_| 0_i16)),
        name.into(),
        or_null(scales.map(|(least, _)| least)),
        or_null(scales.map(|(_, most)| most)),
        general_code.into(),
        or_null(subcode),
        or_null(radix),
        Value::Null,
        user_type.into(),
    ]
}

fn or_null(value: Option<impl Into<Value>>) -> Value {
    value.map_or(Value::Null, Into::into)
}
