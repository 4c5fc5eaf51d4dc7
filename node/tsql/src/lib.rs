//! Internal to Duologue: T-SQL text to syntax trees, and script files to batches.
//!
//! This crate knows no catalog. It does not resolve names, types or functions, nor check that variables are declared.
//! Syntax that SQL Server accepts and that has no tree here is reported as [`ParseErrorKind::Unsupported`].
//!
//! Read [`ast::Statement`] and [`parse_batch`] first; [`script`] stands apart. Inside, `lexer` makes tokens, and
//! `parser` descends over them with one file for each family of statements.

pub mod ast;
mod error;
mod keyword;
mod lexer;
mod parser;
pub mod script;
#[cfg(test)]
mod tests;

use ast::{Condition, Expr, Mentions, Parameter, Statement, TypeName};
pub use error::{NoDraws, ParseError, ParseErrorKind};
use parser::Parser;

/// How many levels of syntax may be nested.
pub const MAX_DEPTH: usize = 128;

/// The longest name, in UTF-16 units.
pub const MAX_NAME_LENGTH: usize = 128;

/// What `"text"` is: the setting `QUOTED_IDENTIFIER`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DoubleQuotes {
    /// `ON`
    Name,
    /// `OFF`
    String,
}

/// Parses a batch, with `QUOTED_IDENTIFIER` on until the batch itself sets it.
pub fn parse_batch(text: &str) -> Result<Vec<Statement>, ParseError> {
    parse_batch_with(text, DoubleQuotes::Name)
}

/// Parses a batch for a session that may have turned `QUOTED_IDENTIFIER` off.
pub fn parse_batch_with(text: &str, double_quotes: DoubleQuotes) -> Result<Vec<Statement>, ParseError> {
    Parser::run(text, double_quotes, Parser::batch)
}

/// The names of the objects that a batch uses.
pub fn mentions(text: &str, double_quotes: DoubleQuotes) -> Result<Mentions, ParseError> {
    Parser::run(text, double_quotes, Parser::mentions_in_batch)
}

/// Parses the declarations that `sp_executesql` takes, such as `@id int, @name sysname OUTPUT`. There may be none.
pub fn parse_parameters(text: &str) -> Result<Vec<Parameter>, ParseError> {
    Parser::run(text, DoubleQuotes::Name, Parser::parameters)
}

/// Parses the stored text of a default or a computed column.
pub fn parse_expression(text: &str) -> Result<Expr, ParseError> {
    Parser::run(text, DoubleQuotes::Name, Parser::expr)
}

/// Parses the stored text of a check or an index filter.
pub fn parse_condition(text: &str) -> Result<Condition, ParseError> {
    Parser::run(text, DoubleQuotes::Name, Parser::condition)
}

/// Whether a name is that of the only language that can be a default. Others order day and month differently.
pub fn is_english(language: &str) -> bool {
    ["us_english", "English"].iter().any(|name| name.eq_ignore_ascii_case(language.trim_end()))
}

/// Parses a type given as a string, such as `nvarchar(max)`.
pub fn parse_type_name(text: &str) -> Result<TypeName, ParseError> {
    Parser::run(text, DoubleQuotes::Name, Parser::type_name)
}
