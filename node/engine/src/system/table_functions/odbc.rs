//! `sys.fn_odbc_type`: a type in ODBC's terms, for the catalog procedures.

use duologue_values::SqlType::{Int, SmallInt, TinyInt};
use duologue_values::{Result, Value};

use crate::query::context::Context;
use crate::system::views::{TableFunction, ViewRequest, view};

/// It takes a `system_type_id`, a `max_length`, a precision, a scale and ODBC's version.
pub(super) const FUNCTION: TableFunction = TableFunction {
    parameters: &[Int; 5],
    view: view! { "sys"."fn_odbc_type", for (ty, is_odbc_3) in described;
        DATA_TYPE: SmallInt, nullable => ty.code.map(|code| match code {
            DATE if !is_odbc_3 => 9,
            TIMESTAMP if !is_odbc_3 => 11,
            code => code,
        });
        COLUMN_SIZE: Int => ty.size;
        BUFFER_LENGTH: Int => ty.buffer;
        DECIMAL_DIGITS: SmallInt, nullable => ty.digits;
        NUM_PREC_RADIX: SmallInt, nullable => ty.radix;
        SQL_DATA_TYPE: SmallInt, nullable => ty.code.map(|code| if matches!(code, DATE | TIMESTAMP) { 9 } else { code });
        SQL_DATETIME_SUB: SmallInt, nullable => match ty.code {
            Some(DATE) => Some(1),
            Some(TIMESTAMP) => Some(3),
            Some(TIME | TIMESTAMP_OFFSET) => Some(0),
            _ => None,
        };
        CHAR_OCTET_LENGTH: Int, nullable => ty.is_string.then_some(ty.buffer);
        SS_DATA_TYPE: TinyInt => ty.storage_code;
    },
};

const DATE: i16 = 91;
const TIMESTAMP: i16 = 93;
const TIME: i16 = -154;
const TIMESTAMP_OFFSET: i16 = -155;

#[derive(Default)]
struct OdbcType {
    code: Option<i16>,
    size: i64,
    buffer: i64,
    digits: Option<i64>,
    radix: Option<i16>,
    is_string: bool,
    /// That of DB-Library, for a column that cannot be NULL.
    storage_code: u8,
}

fn described(_: &Context<'_>, request: &ViewRequest) -> Result<[(OdbcType, bool); 1]> {
    let number = |place: usize, most| request.arguments.get(place).and_then(Value::as_int).unwrap_or(0).clamp(0, most);
    let (bytes, precision, scale, is_odbc_3) = (number(1, 8000), number(2, 255), number(3, 255), number(4, 3) == 3);
    let plain = |code, size, buffer, storage_code| OdbcType {
        code: Some(code),
        size,
        buffer,
        storage_code,
        ..OdbcType::default()
    };
    let string = |code, size, own| OdbcType { is_string: true, ..plain(code, size, bytes, own) };
    let time = |code, size, buffer, digits, own| OdbcType { digits: Some(digits), ..plain(code, size, buffer, own) };
    let exact = |code, size, buffer, digits, own| OdbcType { radix: Some(10), ..time(code, size, buffer, digits, own) };
    let float = |code, bits, digits, buffer, own| {
        let (size, radix) = if is_odbc_3 { (bits, 2) } else { (digits, 10) };
        OdbcType { radix: Some(radix), ..plain(code, size, buffer, own) }
    };
    let ty = match number(0, 256) {
        104 => plain(-7, 1, 1, 50),                                                // bit
        48 => exact(-6, 3, 1, 0, 48),                                              // tinyint
        52 => exact(5, 5, 2, 0, 52),                                               // smallint
        56 => exact(4, 10, 4, 0, 56),                                              // int
        127 => exact(-5, 19, 8, 0, 63),                                            // bigint
        106 => exact(3, precision, precision + 2, scale, 55),                      // decimal
        108 => exact(2, precision, precision + 2, scale, 63),                      // numeric
        60 => exact(3, 19, 21, 4, 60),                                             // money
        122 => exact(3, 10, 12, 4, 122),                                           // smallmoney
        62 => float(6, 53, 15, 8, 62),                                             // float
        59 => float(7, 24, 7, 4, 59),                                              // real
        40 => time(DATE, 10, 6, 0, 0),                                             // date
        41 => time(TIME, precision, 12, scale, 0),                                 // time
        42 => time(TIMESTAMP, precision, 16, scale, 0),                            // datetime2
        43 => time(TIMESTAMP_OFFSET, precision, 20, scale, 0),                     // datetimeoffset
        58 => time(TIMESTAMP, 16, 16, 0, 58),                                      // smalldatetime
        61 => time(TIMESTAMP, 23, 16, 3, 61),                                      // datetime
        175 => string(1, bytes, 47),                                               // char
        167 => string(12, bytes, 39),                                              // varchar
        239 => string(-8, bytes / 2, 47),                                          // nchar
        231 => string(-9, bytes / 2, 39),                                          // nvarchar
        173 | 189 => string(-2, bytes, 45),                                        // binary, rowversion
        165 => string(-3, bytes, 37),                                              // varbinary
        241 => string(-152, 0, 0),                                                 // xml
        36 => plain(-11, 36, 16, 37),                                              // uniqueidentifier
        98 => OdbcType { radix: Some(10), ..plain(-150, 8000, 8000, 98) },         // sql_variant
        243 => OdbcType { is_string: true, ..plain(-153, 0, i32::MAX.into(), 0) }, // a table type
        _ => OdbcType { digits: Some(0), radix: Some(0), ..OdbcType::default() },
    };
    Ok([(ty, is_odbc_3)])
}
