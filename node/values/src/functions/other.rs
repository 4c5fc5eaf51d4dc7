//! Hashes, GUIDs, and the functions that fit no other family.

use std::cmp::Ordering;

use sha2::Digest;
use uuid::Uuid;

use super::Parameter::{Any, Common, Text as TEXT, TextOrBinary};
use super::Returns::Type;
use super::{Call, Function, LIKE_FIRST, format_message};
use crate::{Collation, Direction, Result, SqlError, SqlType, Value, compare, convert, encode_key};

pub(super) const FUNCTIONS: &[Function] = &[
    Function {
        deterministic: false,
        ..Function::new("NEWID", &[], Type(SqlType::UniqueIdentifier), |_| Ok(Uuid::new_v4().into()))
    },
    Function::new("HASHBYTES", &[TEXT, TextOrBinary], Type(SqlType::varbinary(8000)), hash_bytes),
    Function::new("CHECKSUM", &[Any], Type(SqlType::Int), |call| Ok(checksum(call, call.collation())))
        .arity(1..=1024)
        .seeing_nulls(),
    Function::new("BINARY_CHECKSUM", &[Any], Type(SqlType::Int), |call| Ok(checksum(call, Collation::Binary)))
        .arity(1..=1024)
        .seeing_nulls(),
    Function::new("GREATEST", &[Common], LIKE_FIRST, |call| Ok(extreme(call, Ordering::Greater)))
        .arity(1..=254)
        .seeing_nulls(),
    Function::new("LEAST", &[Common], LIKE_FIRST, |call| Ok(extreme(call, Ordering::Less)))
        .arity(1..=254)
        .seeing_nulls(),
    Function::new("ISNUMERIC", &[Any], Type(SqlType::Int), |call| Ok(Value::Int(is_numeric(call).into())))
        .seeing_nulls(),
    Function::new("FORMATMESSAGE", &[Any], Type(SqlType::nvarchar(2047)), |call| match call.arguments {
        [Value::Text(format), arguments @ ..] => {
            let typed: Vec<_> = arguments.iter().cloned().zip((1..).map(|index| call.type_of(index))).collect();
            format_message(format, &typed).map(Value::from)
        }
        [Value::Null, ..] => Ok(Value::Null),
        _ => Err(SqlError::unsupported("FORMATMESSAGE with a message number")),
    })
    .arity(1..=21)
    .seeing_nulls(),
];

fn hash_bytes(call: &Call<'_>) -> Result<Value> {
    let bytes = convert(call.value(1).clone(), call.type_of(1), SqlType::VARBINARY_MAX)?;
    let bytes = bytes.as_binary().map_or(&[][..], |bytes| bytes);
    Ok(match call.str(0).to_ascii_uppercase().as_str() {
        "MD5" => md5::Md5::digest(bytes).to_vec().into(),
        "SHA" | "SHA1" => sha1::Sha1::digest(bytes).to_vec().into(),
        "SHA2_256" => sha2::Sha256::digest(bytes).to_vec().into(),
        "SHA2_512" => sha2::Sha512::digest(bytes).to_vec().into(),
        old @ ("MD2" | "MD4") => return Err(SqlError::unsupported(format_args!("the hash {old}"))),
        _ => Value::Null,
    })
}

/// Equal values give equal checksums, which is all that SQL Server promises. The numbers are not the same as its own.
fn checksum(call: &Call<'_>, collation: Collation) -> Value {
    let mut key = Vec::new();
    let mut hasher = crc32fast::Hasher::new();
    for value in call.arguments {
        key.clear();
        encode_key(value, collation, Direction::Ascending, &mut key);
        hasher.update(&key);
    }
    (hasher.finalize() as i32).into()
}

fn extreme(call: &Call<'_>, wanted: Ordering) -> Value {
    let present = call.arguments.iter().filter(|value| !value.is_null());
    let best = present.reduce(|best, next| if compare(next, best, call.collation()) == wanted { next } else { best });
    best.cloned().unwrap_or_default()
}

fn is_numeric(call: &Call<'_>) -> bool {
    let reads_as = |ty| convert(call.value(0).clone(), call.type_of(0), ty).is_ok();
    match call.value(0) {
        Value::Text(text) => {
            !text.trim_matches(' ').is_empty() && (reads_as(SqlType::Float) || reads_as(SqlType::Money))
        }
        other => other.as_float().is_some(),
    }
}
