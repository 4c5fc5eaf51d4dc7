//! Internal to Duologue: T-SQL text to syntax trees.

pub mod ast;
mod error;
pub mod script;

pub use error::{ParseError, ParseErrorKind};

/// How many levels of syntax may be nested.
pub const MAX_DEPTH: usize = 128;

/// The longest name, in UTF-16 units.
pub const MAX_NAME_LENGTH: usize = 128;
