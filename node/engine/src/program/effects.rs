//! What a statement changes, as far as its text tells.

use duologue_tsql::ast::{CursorStatement, Execute, InsertSource, Output, QueryBody, SelectItem, StatementKind};
use duologue_tsql::ast::{TableName, TableSource};
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result};

use super::Parameter;

/// Whether it writes in the transaction. Table variables are outside any.
pub(super) fn writes(statement: &StatementKind) -> bool {
    use StatementKind as S;
    match statement {
        S::Select(query) => selects_into(&query.body),
        S::Insert(insert) => changes_table(&insert.target.name, &[], &insert.output),
        S::Update(update) => changes_table(&update.target.name, &update.from, &update.output),
        S::Delete(delete) => changes_table(&delete.target.name, &delete.from, &delete.output),
        S::Declare(_) | S::DeclareTable { .. } | S::Assign(_) | S::SetOption(_) | S::Use(_) => false,
        S::Block(_) | S::If { .. } | S::While(_) | S::Break | S::Continue | S::Label(_) | S::Goto(_) => false,
        S::Return(_) | S::TryCatch { .. } | S::Throw(_) | S::RaiseError(_) | S::Print(_) | S::Execute(_) => false,
        S::WaitForDelay(_) | S::WaitForTime(_) | S::Impersonation(_) | S::Cursor(_) => false,
        S::BeginTransaction(_) | S::Commit | S::Rollback(_) | S::SaveTransaction(_) => false,
        _ => true,
    }
}

pub(crate) fn selects_into(body: &QueryBody) -> bool {
    match body {
        QueryBody::Select(select) => select.into.is_some(),
        QueryBody::Chain { first, .. } => selects_into(first),
        QueryBody::Nested(query) => selects_into(&query.body),
    }
}

fn changes_table(target: &TableName, from: &[TableSource], output: &[Output]) -> bool {
    let is_stored = |name: &TableName| matches!(name, TableName::Object(_));
    let names_variable = match target {
        TableName::Variable(_) => true,
        TableName::Object(name) => from.iter().any(|source| is_alias_of_variable(&name.name, source)),
    };
    !names_variable || output.iter().filter_map(|output| output.into.as_ref()).any(|into| is_stored(&into.table))
}

fn is_alias_of_variable(name: &str, source: &TableSource) -> bool {
    match source {
        TableSource::Table { name: TableName::Variable(_), alias: Some(alias), .. } => same_name(alias, name),
        TableSource::Joined { first, joins } => {
            is_alias_of_variable(name, first) || joins.iter().any(|join| is_alias_of_variable(name, &join.source))
        }
        _ => false,
    }
}

/// Refuses a change to a table-valued parameter.
pub(super) fn check_read_only(statement: &StatementKind, parameters: &[Parameter]) -> Result<()> {
    let target = match statement {
        StatementKind::Insert(insert) => &insert.target.name,
        StatementKind::Update(update) => &update.target.name,
        StatementKind::Delete(delete) => &delete.target.name,
        _ => return Ok(()),
    };
    match target {
        TableName::Variable(name) if parameters.iter().any(|p| p.table.is_some() && same_name(&p.name, name)) => {
            Err(ErrorKind::TableParameterWritten.with(format!("The parameter {name} is READONLY.")))
        }
        _ => Ok(()),
    }
}

/// Refuses what a function may not do: change anything but its own variables, or send rows to the client.
pub(super) fn check_in_function(statement: &StatementKind) -> Result<()> {
    use StatementKind as S;
    let sends = |output: &[Output]| output.iter().any(|output| output.into.is_none());
    let what = match statement {
        _ if writes(statement) => "change tables, dialogs or definitions",
        S::Select(query) if !assigns(&query.body) => {
            return Err(ErrorKind::SelectInFunction.with("A SELECT in a function must assign to variables."));
        }
        S::Insert(insert) if sends(&insert.output) => "use OUTPUT without INTO",
        S::Update(update) if sends(&update.output) => "use OUTPUT without INTO",
        S::Delete(delete) if sends(&delete.output) => "use OUTPUT without INTO",
        S::Cursor(cursor) if matches!(&**cursor, CursorStatement::Fetch { into, .. } if into.is_empty()) => {
            return Err(ErrorKind::SelectInFunction.with("A FETCH in a function must assign to variables."));
        }
        S::Insert(insert) if matches!(insert.source, InsertSource::Execute(_)) => "use INSERT ... EXEC",
        S::Execute(execute) if matches!(**execute, Execute::Text(_)) => "run dynamic SQL",
        S::TryCatch { .. } => "use TRY ... CATCH",
        S::Throw(_) | S::RaiseError(_) | S::Print(_) => "use THROW, RAISERROR or PRINT",
        S::WaitForDelay(_) | S::WaitForTime(_) => "use WAITFOR",
        S::SetOption(_) => "set options",
        S::BeginTransaction(_) | S::Commit | S::Rollback(_) | S::SaveTransaction(_) => "control transactions",
        _ => return Ok(()),
    };
    Err(ErrorKind::SideEffectInFunction.with(format!("A function cannot {what}.")))
}

fn assigns(body: &QueryBody) -> bool {
    matches!(body, QueryBody::Select(select) if matches!(select.items.first(), Some(SelectItem::Assign(_))))
}
