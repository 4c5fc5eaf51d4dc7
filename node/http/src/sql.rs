//! `POST /v1/sql`

use actix_web::{HttpResponse, web};
use duologue_engine::Session;
use duologue_values::{SqlType, Value, display};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;
use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};

use crate::call::{Call, Within};
use crate::error::{Result, bad_request};
use crate::results::{Parameter, ResultSet, query};
use crate::verbatim;

const MOST_PARAMETERS: usize = 2100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Batch {
    /// The default is the login's own, or the one that the leased transaction was last in.
    database: Option<String>,
    sql: String,
    #[schema(schema_with = parameters_schema)]
    parameters: Option<IgnoredAny>,
}

fn parameters_schema() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(SchemaType::from_iter([Type::Object, Type::Array, Type::Null])).description(Some(
        "By name, or as `@P1`, `@P2` and so on. An object or an array among them is passed as its JSON text.",
    ))
}

#[derive(Serialize, ToSchema)]
pub struct Answer {
    results: Vec<Table>,
    /// PRINT, and other reports of severity 10 or less.
    messages: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Table {
    columns: Vec<String>,
    types: Vec<String>,
    rows: Vec<Vec<Json>>,
}

/// Run one batch of T-SQL
#[utoipa::path(post, path = "/v1/sql", params(Within), request_body = Batch, responses((status = 200, body = Answer)))]
pub async fn run(call: Call, within: web::Query<Within>) -> Result<HttpResponse> {
    let Batch { database, sql, parameters } = call.json()?;
    if call.idempotency_key().is_some() {
        return Err(bad_request("a batch takes no Idempotency-Key, since it may commit many times"));
    }
    let named = parameters.and(call.verbatim("parameters")).map(named_values).transpose()?.unwrap_or_default();
    let (names, values): (Vec<_>, Vec<_>) = named.into_iter().unzip();
    let parameters = names.iter().zip(values).map(|(name, value)| parameter(name, value)).collect::<Result<_>>()?;
    let work = async |session: &mut Session| {
        let leased = session.transaction_id();
        let results = query(session, &sql, parameters).await?;
        if session.transaction_id().is_some_and(|open| Some(open) != leased) {
            return Err(bad_request("its batch has left a transaction open, which is rolled back"));
        }
        Ok(results)
    };
    let results = call.run(&within, database.as_deref(), work).await?;
    Ok(HttpResponse::Ok()
        .json(Answer { results: results.sets.into_iter().map(table).collect(), messages: results.messages }))
}

fn named_values(parameters: &str) -> Result<Vec<(String, &str)>> {
    let named: Vec<_> = if parameters.starts_with('[') {
        (1..=MOST_PARAMETERS + 1).map(|place| format!("P{place}")).zip(verbatim::items(parameters)).collect()
    } else if parameters.starts_with('{') {
        let members = verbatim::members(parameters).take(MOST_PARAMETERS + 1);
        members
            .map(|(key, value)| Ok((serde_json::from_str(key).map_err(bad_request)?, value)))
            .collect::<Result<_>>()?
    } else {
        return Err(bad_request("parameters is neither an object nor an array"));
    };
    if named.len() > MOST_PARAMETERS {
        return Err(bad_request(format_args!("it has more than {MOST_PARAMETERS} parameters")));
    }
    Ok(named)
}

fn parameter<'a>(name: &'a str, written: &str) -> Result<Parameter<'a>> {
    let name = name.strip_prefix('@').unwrap_or(name);
    if name.is_empty() || !name.chars().all(|each| each.is_alphanumeric() || each == '_') {
        return Err(bad_request("a parameter's name is letters, digits and '_'"));
    }
    if written.starts_with(['[', '{']) {
        return Ok((name, SqlType::NVARCHAR_MAX, written.into()));
    }
    let value: Json = serde_json::from_str(written).map_err(bad_request)?;
    let (ty, value) = match (&value, value.as_i64(), value.as_f64()) {
        (_, Some(whole), _) if i32::try_from(whole).is_ok() => (SqlType::Int, whole.into()),
        (_, Some(whole), _) => (SqlType::BigInt, whole.into()),
        (_, _, Some(fraction)) => (SqlType::Float, Value::Float(fraction)),
        (Json::Bool(bit), ..) => (SqlType::Bit, Value::Bit(*bit)),
        (Json::String(text), ..) => (SqlType::NVARCHAR_MAX, text.as_str().into()),
        _ => (SqlType::NVARCHAR_MAX, Value::Null),
    };
    Ok((name, ty, value))
}

fn table(ResultSet { columns, rows }: ResultSet) -> Table {
    let row = |row: Vec<Value>| row.iter().zip(&columns).map(|(value, column)| cell(value, column.ty)).collect();
    Table {
        rows: rows.into_iter().map(row).collect(),
        types: columns.iter().map(|column| column.ty.to_string()).collect(),
        columns: columns.iter().map(|column| column.name.to_string()).collect(),
    }
}

/// A decimal is a string, since most readers of JSON would round it.
fn cell(value: &Value, ty: SqlType) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bit(bit) => (*bit).into(),
        Value::Int(whole) => (*whole).into(),
        Value::Float(fraction) => (*fraction).into(),
        _ => display(value, ty).into(),
    }
}
