//! The functions that test, read and change JSON text.

use super::{Call, Function, Parameter, Returns};
use crate::json::{Kind, Path, Reader, modify, write_value};
use crate::text::unit_count;
use crate::{ErrorKind, Result, SqlType, Value};

const MAX_SCALAR_UNITS: u16 = 4000;

const TEXTS: &[Parameter] = &[Parameter::OnlyText, Parameter::OnlyText];
const INT: Returns = Returns::Type(SqlType::Int);
const FRAGMENT: Returns = Returns::Type(SqlType::NVARCHAR_MAX);

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("ISJSON", TEXTS, INT, is_json).arity(1..=2),
    Function::new("JSON_PATH_EXISTS", TEXTS, INT, path_exists),
    Function::new("JSON_VALUE", TEXTS, Returns::Type(SqlType::nvarchar(MAX_SCALAR_UNITS)), value),
    Function::new("JSON_QUERY", TEXTS, FRAGMENT, query).arity(1..=2).giving_json(),
    Function::new("JSON_MODIFY", &[Parameter::OnlyText, Parameter::OnlyText, Parameter::JsonValue], FRAGMENT, modified)
        .seeing_nulls()
        .giving_json(),
];

fn is_json(call: &Call<'_>) -> Result<Value> {
    let passes = Reader::new(call.str(0)).document().is_ok_and(|document| match call.str(1) {
        "VALUE" => true,
        "ARRAY" => document.kind == Kind::Array,
        "OBJECT" => document.kind == Kind::Object,
        "SCALAR" => matches!(document.kind, Kind::String | Kind::Number),
        _ => document.kind.is_container(),
    });
    Ok(i32::from(passes).into())
}

fn path_exists(call: &Call<'_>) -> Result<Value> {
    let path = Path::parse(call.str(1))?;
    let found =
        Reader::at_container(call.str(0)).and_then(|start| path.seek(start)?.map(|mut at| at.value()).transpose());
    Ok(i32::from(matches!(found, Ok(Some(_)))).into())
}

fn value(call: &Call<'_>) -> Result<Value> {
    let path = Path::parse(call.str(1))?;
    let mut text = path.scalar(Reader::at_container(call.str(0))?)?.map(|found| found.text());
    if text.as_deref().is_some_and(|text| unit_count(text) > usize::from(MAX_SCALAR_UNITS)) {
        text = path.miss(ErrorKind::JsonValueTooLong, "a value too long for JSON_VALUE; OPENJSON can read it")?;
    }
    Ok(text.as_deref().into())
}

fn query(call: &Call<'_>) -> Result<Value> {
    let path = if call.has(1) { Path::parse(call.str(1))? } else { Path::default() };
    Ok(path.container(Reader::at_container(call.str(0))?)?.map(|found| found.written).into())
}

fn modified(call: &Call<'_>) -> Result<Value> {
    if call.value(0).is_null() {
        return Ok(Value::Null);
    }
    if call.value(1).is_null() {
        return Err(call.error(ErrorKind::BadArgumentType, "needs a path that is not NULL"));
    }
    let mut written = String::new();
    write_value(&mut written, call.value(2), call.type_of(2), call.bound.options.last_is_json)?;
    modify(call.str(0), call.str(1), (!call.value(2).is_null()).then_some(&written)).map(Value::from)
}
