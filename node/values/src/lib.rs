//! T-SQL's type system: types, values, conversions, operators, pure functions and the table of error numbers.
//!
//! It knows no catalog, session, clock or syntax tree. Read [`SqlType`] and [`Value`] first.
//!
//! This crate is internal to Duologue.

mod decimal;
mod error;
mod text;
mod types;
mod value;

pub use decimal::Decimal;
pub use error::{Effect, ErrorDetails, ErrorKind, Result, SqlError};
pub use text::Text;
pub use types::{Length, SqlType, TypeArgument, TypeContext};
pub use value::{MAX_VALUE_BYTES, Value};
