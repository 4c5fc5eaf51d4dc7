//! The functions that describe the catalog, the node and the session. The views that do so are in `views`.

mod columns;
mod entry;
mod environment;
mod functions;
pub(crate) mod host;
pub(crate) mod missing;
mod properties;
mod settings;
mod types;

use duologue_tsql::ast::{self, Literal};
use duologue_txn::names::same_name;
use duologue_values::{Collation, Result, SqlError, SqlType, Value};

use crate::expr::{SessionFunction, Shape, Typed};

pub(crate) use entry::{BrokerRows, Entry};
pub(crate) use environment::SERVER_NAME;
pub(crate) use settings::PRODUCT_VERSION;
pub(crate) use types::{TypeEntry, collation_of, user_type_id};

pub(crate) const FUNCTIONS: [&[SessionFunction]; 5] = [
    crate::security::FUNCTIONS,
    environment::FUNCTIONS,
    functions::FUNCTIONS,
    properties::FUNCTIONS,
    settings::FUNCTIONS,
];

/// Where SQL Server gives `sql_variant`, the function gives text.
const VARIANT: SqlType = SqlType::SYSNAME;

/// One answer of a function that is asked for a property by name.
struct Property<T: 'static> {
    name: &'static str,
    is_number: bool,
    value: fn(&T) -> Value,
}

impl<T> Property<T> {
    const fn number(name: &'static str, value: fn(&T) -> Value) -> Self {
        Self { name, is_number: true, value }
    }

    const fn text(name: &'static str, value: fn(&T) -> Value) -> Self {
        Self { name, is_number: false, value }
    }

    fn find(all: &'static [Self], name: &str) -> Option<&'static Self> {
        all.iter().find(|property| same_name(property.name, name))
    }

    /// NULL if there is no such subject. A flag is 0 or 1.
    fn read(all: &'static [Self], function: &str, name: &Value, subject: Option<&T>) -> Result<Value> {
        let Some(name) = name.as_str() else { return Ok(Value::Null) };
        let property = Self::find(all, name)
            .ok_or_else(|| SqlError::unsupported(format_args!("the property '{name}' of {function}")))?;
        Ok(match subject.map_or(Value::Null, property.value) {
            Value::Bit(flag) => i32::from(flag).into(),
            other => other,
        })
    }
}

pub(crate) fn collation_name(collation: Collation) -> &'static str {
    match collation {
        Collation::Default => "SQL_Latin1_General_CP1_CI_AS",
        Collation::CaseSensitive => "SQL_Latin1_General_CP1_CS_AS",
        Collation::Binary => "Latin1_General_BIN2",
    }
}

fn as_variant(value: Value) -> Value {
    value.as_int().map_or(value, |number| number.to_string().into())
}

/// Makes an `int` of a variant whose property is written as a constant, and is a number.
pub(crate) fn type_variant(function: &str, arguments: &[ast::Expr], call: Typed) -> Result<Typed> {
    match arguments.last() {
        Some(ast::Expr::Literal(Literal::String(name) | Literal::NString(name)))
            if settings::is_number(function, name) =>
        {
            Ok(Typed { expr: call.implicitly(SqlType::Int)?, shape: Shape::new(SqlType::Int) })
        }
        _ => Ok(call),
    }
}
