//! T-SQL's type system: types, values, conversions, operators, pure functions and the table of error numbers.
//!
//! It knows no catalog, session, clock or syntax tree, and leaves the lazy forms (CASE, COALESCE and their kin) to the
//! engine.
//!
//! Read [`SqlType`] and [`Value`] first. A value does not carry its type, so work happens in two steps: the engine's
//! binder settles the types once ([`check_implicit`], [`BinaryOp::bind`], [`Function::bind`]), and its executor then
//! passes values ([`convert()`], [`BinaryOperation::apply`], [`BoundFunction::call`]).
//!
//! This crate is internal to Duologue.

mod aggregate;
mod collation;
mod convert;
mod decimal;
mod dotted;
mod error;
mod functions;
mod like;
pub mod literal;
mod operators;
mod order;
mod row;
mod temporal;
pub mod text;
mod types;
mod value;
mod variant;
mod wording;
pub mod xml;

pub use aggregate::{Accumulator, Aggregate};
pub use collation::Collation;
pub use convert::{
    Convertibility, check_explicit, check_implicit, common_type, comparison_type, convert, convert_for_column,
    convert_with_style, convertibility, display, parse_guid, try_convert,
};
pub use decimal::{Decimal, power_of_ten};
pub use dotted::name_parts;
pub use error::{Effect, ErrorDetails, ErrorKind, Result, SqlError};
pub use functions::{BoundFunction, Call, CallOptions, DatePart, Function, Parameter, Returns, format_message};
pub use like::LikePattern;
pub use operators::{BinaryOp, BinaryOperation, UnaryOp};
pub use order::{Direction, compare, encode_key};
pub use row::{decode_row, encode_row};
pub use temporal::{Calendar, DateOrder};
pub use text::Text;
pub use types::{Length, SqlType, TypeArgument, TypeContext};
pub use value::{MAX_VALUE_BYTES, Value, check_size, sized};
pub use variant::Variant;
pub use wording::{counted, is_control};
