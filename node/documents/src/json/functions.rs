//! The functions that test, read and change JSON text.

use std::borrow::Cow;

use duologue_values::Parameter::{self, JsonValue, OnlyText, TextOrBinary};
use duologue_values::text::unit_count;
use duologue_values::{Call, ErrorKind, Function, Result, Returns, SqlType, Value, check_size};

use super::write_escaped;
use crate::json::{Kind, Path, Reader, decode, modify, null_path, write_value};

const MAX_SCALAR_UNITS: u16 = 4000;

const DOCUMENT_AND_PATH: &[Parameter] = &[TextOrBinary, OnlyText];
const INT: Returns = Returns::Type(SqlType::Int);
const FRAGMENT: Returns = Returns::Type(SqlType::NVARCHAR_MAX);

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::new("ISJSON", DOCUMENT_AND_PATH, INT, is_json).arity(1..=2),
    Function::new("JSON_PATH_EXISTS", DOCUMENT_AND_PATH, INT, path_exists),
    Function::new("JSON_VALUE", DOCUMENT_AND_PATH, Returns::Type(SqlType::nvarchar(MAX_SCALAR_UNITS)), value)
        .seeing_nulls(),
    Function::new("JSON_QUERY", DOCUMENT_AND_PATH, FRAGMENT, query).arity(1..=2).seeing_nulls().giving_json(),
    Function::new("JSON_MODIFY", &[TextOrBinary, OnlyText, JsonValue], FRAGMENT, modified).seeing_nulls().giving_json(),
    Function::new("STRING_ESCAPE", &[Parameter::Text, Parameter::Text], FRAGMENT, string_escape),
];

fn document<'a>(call: &'a Call<'_>) -> Result<Cow<'a, str>> {
    call.value(0).as_binary().map_or(Ok(call.str(0).into()), |bytes| decode(bytes))
}

fn path<'a>(call: &'a Call<'_>) -> Result<&'a str> {
    call.value(1).as_str().ok_or_else(null_path)
}

fn is_json(call: &Call<'_>) -> Result<Value> {
    let kind = document(call).and_then(|text| Ok(Reader::new(&text).document()?.kind));
    let passes = kind.is_ok_and(|kind| match call.str(1) {
        "VALUE" => true,
        "ARRAY" => kind == Kind::Array,
        "OBJECT" => kind == Kind::Object,
        "SCALAR" => matches!(kind, Kind::String | Kind::Number),
        _ => kind.is_container(),
    });
    Ok(i32::from(passes).into())
}

fn path_exists(call: &Call<'_>) -> Result<Value> {
    let (path, text) = (Path::parse(call.str(1))?, document(call).unwrap_or_default());
    let found = Reader::at_container(&text).and_then(|start| path.seek(start)?.map(|mut at| at.value()).transpose());
    Ok(i32::from(matches!(found, Ok(Some(_)))).into())
}

fn value(call: &Call<'_>) -> Result<Value> {
    if call.value(0).is_null() {
        return Ok(Value::Null);
    }
    let (path, document) = (Path::parse(path(call)?)?, document(call)?);
    let mut text = path.scalar(Reader::at_container(&document)?)?.map(|found| found.text());
    if text.as_deref().is_some_and(|text| unit_count(text) > usize::from(MAX_SCALAR_UNITS)) {
        text = path.miss(ErrorKind::JsonValueTooLong, "a value too long for JSON_VALUE; OPENJSON can read it")?;
    }
    Ok(text.as_deref().into())
}

fn query(call: &Call<'_>) -> Result<Value> {
    if call.value(0).is_null() {
        return Ok(Value::Null);
    }
    let path = if call.has(1) { Path::parse(path(call)?)? } else { Path::default() };
    Ok(path.container(Reader::at_container(&document(call)?)?)?.map(|found| found.written).into())
}

fn modified(call: &Call<'_>) -> Result<Value> {
    if call.value(0).is_null() {
        return Ok(Value::Null);
    }
    let (path, mut written) = (path(call)?, String::new());
    write_value(&mut written, call.value(2), call.type_of(2), call.options().last_is_json)?;
    modify(&document(call)?, path, (!call.value(2).is_null()).then_some(&written)).map(Value::from)
}

fn string_escape(call: &Call<'_>) -> Result<Value> {
    if !call.str(1).eq_ignore_ascii_case("json") {
        return Err(call.error(ErrorKind::BadArgumentType, "knows only the rules of 'json'"));
    }
    let mut escaped = String::new();
    write_escaped(&mut escaped, call.str(0))?;
    check_size(2 * unit_count(&escaped))?;
    Ok(escaped.into())
}
