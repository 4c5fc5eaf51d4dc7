//! Tests of the parser. Each table's rows are T-SQL; trees are compared as text that `show` draws.

mod errors;
mod limits;
mod show;
mod statements;
mod values;

use crate::ast::{Statement, StatementKind};
use crate::{ParseError, parse_batch};

fn parse(sql: &str) -> Vec<Statement> {
    parse_batch(sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
}

fn only(sql: &str) -> StatementKind {
    let [statement] = <[_; 1]>::try_from(parse(sql)).unwrap_or_else(|all| panic!("{sql}: {} statements", all.len()));
    statement.kind
}

fn error(sql: &str) -> ParseError {
    parse_batch(sql).err().unwrap_or_else(|| panic!("{sql}: parsed"))
}
