//! `POST /v1/sql`

use std::collections::BTreeMap;

use actix_web::{HttpResponse, web};
use duologue_engine::Session;
use duologue_values::{SqlType, Value, display};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

use crate::call::{Call, Within};
use crate::error::{Result, bad_request};
use crate::results::{Parameter, ResultSet, query};

const MOST_PARAMETERS: usize = 2100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Batch {
    /// The default is the login's own, or the one that the leased transaction was last in.
    database: Option<String>,
    sql: String,
    parameters: Option<Parameters>,
}

/// By name, or as `@P1`, `@P2` and so on. An object or an array among them is passed as its JSON text.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
enum Parameters {
    Named(BTreeMap<String, Json>),
    Numbered(Vec<Json>),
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
    let named: Vec<_> = match parameters {
        None => Vec::new(),
        Some(Parameters::Named(named)) => named.into_iter().collect(),
        Some(Parameters::Numbered(values)) => (1..).map(|place| format!("P{place}")).zip(values).collect(),
    };
    if named.len() > MOST_PARAMETERS {
        return Err(bad_request(format_args!("it has more than {MOST_PARAMETERS} parameters")));
    }
    let parameters = named.iter().map(|(name, value)| parameter(name, value)).collect::<Result<_>>()?;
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

fn parameter<'a>(name: &'a str, value: &Json) -> Result<Parameter<'a>> {
    let name = name.strip_prefix('@').unwrap_or(name);
    if name.is_empty() || !name.chars().all(|each| each.is_alphanumeric() || each == '_') {
        return Err(bad_request("a parameter's name is letters, digits and '_'"));
    }
    let (ty, value) = match (value, value.as_i64(), value.as_f64()) {
        (_, Some(whole), _) if i32::try_from(whole).is_ok() => (SqlType::Int, whole.into()),
        (_, Some(whole), _) => (SqlType::BigInt, whole.into()),
        (_, _, Some(fraction)) => (SqlType::Float, Value::Float(fraction)),
        (Json::Null, ..) => (SqlType::NVARCHAR_MAX, Value::Null),
        (Json::Bool(bit), ..) => (SqlType::Bit, Value::Bit(*bit)),
        (Json::String(text), ..) => (SqlType::NVARCHAR_MAX, text.as_str().into()),
        (other, ..) => (SqlType::NVARCHAR_MAX, other.to_string().into()),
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
