//! COMPRESS and DECOMPRESS, which use GZIP.

use std::io::Read;

use duologue_governor::check;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};

use super::Parameter::{Of, TextOrBinary};
use super::Returns::Type;
use super::{Call, Function};
use crate::{ErrorKind, Result, SqlType, Value, check_size, convert};

const BYTES: SqlType = SqlType::VARBINARY_MAX;
const BYTES_PER_CHECK: u64 = 32 << 10;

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

fn read_all(call: &Call<'_>, mut source: impl Read) -> Result<Value> {
    let mut bytes = Vec::new();
    let invalid = |_| call.error(ErrorKind::BadCompressedData, "was given data that is not valid GZIP");
    while source.by_ref().take(BYTES_PER_CHECK).read_to_end(&mut bytes).map_err(invalid)? > 0 {
        check_size(bytes.len())?;
        check()?;
    }
    Ok(bytes.into())
}
