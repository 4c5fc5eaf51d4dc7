//! COMPRESS and DECOMPRESS, which use GZIP.

use std::io::Read;

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};

use super::Parameter::{Of, TextOrBinary};
use super::Returns::Type;
use super::{Call, Function};
use crate::{ErrorKind, MAX_VALUE_BYTES, Result, SqlType, Value, check_size, convert};

const BYTES: SqlType = SqlType::VARBINARY_MAX;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("COMPRESS", &[TextOrBinary], Type(BYTES), |call| {
        let plain = convert(call.value(0).clone(), call.type_of(0), BYTES)?;
        read_all(call, GzEncoder::new(bytes_of(&plain), Compression::fast()))
    }),
    Function::new("DECOMPRESS", &[Of(BYTES)], Type(BYTES), |call| match bytes_of(call.value(0)) {
        [] => Ok(call.value(0).clone()),
        packed => read_all(call, GzDecoder::new(packed)),
    }),
];

fn bytes_of(value: &Value) -> &[u8] {
    value.as_binary().map_or(&[], |bytes| bytes)
}

fn read_all(call: &Call<'_>, source: impl Read) -> Result<Value> {
    let mut bytes = Vec::new();
    let read = source.take(MAX_VALUE_BYTES as u64 + 1).read_to_end(&mut bytes);
    check_size(read.map_err(|_| call.error(ErrorKind::BadCompressedData, "was given data that is not valid GZIP"))?)?;
    Ok(bytes.into())
}
