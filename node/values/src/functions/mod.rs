//! The built-in functions whose result depends on their arguments alone, and NEWID.
//!
//! Each family has a table of [`Function`]s. The binder finds one by name and binds it to its arguments' types; the
//! executor calls the [`BoundFunction`].

mod compression;
mod date_part;
mod dates;
mod format;
mod math;
mod message;
mod other;
mod properties;
mod search;
mod strings;
mod utf8;

use std::ops::RangeInclusive;

pub use date_part::DatePart;
pub use message::format_message;

use crate::temporal::Moment;
use crate::{
    Collation, ErrorKind, Length, Result, SqlError, SqlType, Text, Value, check_implicit, common_type, convert, sized,
};

const FAMILIES: [&[Function]; 9] = [
    strings::FUNCTIONS,
    search::FUNCTIONS,
    dates::FUNCTIONS,
    math::FUNCTIONS,
    format::FUNCTIONS,
    compression::FUNCTIONS,
    utf8::FUNCTIONS,
    other::FUNCTIONS,
    properties::FUNCTIONS,
];

#[derive(Debug)]
pub struct Function {
    name: &'static str,
    /// Arguments past the end of the list are like the last.
    parameters: &'static [Parameter],
    arity: RangeInclusive<usize>,
    returns: Returns,
    evaluate: fn(&Call<'_>) -> Result<Value>,
    /// Otherwise any NULL argument makes the result NULL.
    sees_nulls: bool,
    takes_date_part: bool,
    deterministic: bool,
    gives_json: bool,
    /// It reads only a part of a long argument, and sees to its own pauses.
    skims: bool,
}

/// What a parameter accepts, and what its argument is converted to.
#[derive(Clone, Copy, Debug)]
pub enum Parameter {
    Any,
    /// Whatever converts implicitly to this type.
    Of(SqlType),
    /// Whatever converts implicitly to a string.
    Text,
    /// A string, as it is.
    OnlyText,
    /// A string, a bit, or a number other than money.
    JsonValue,
    /// A string or binary value, as it is.
    TextOrBinary,
    /// A number keeps its type, but is at least an `int`; a string becomes a `float`.
    Number,
    /// A date or time keeps its type; a string becomes this type, and a number a `datetime`.
    Date(SqlType),
    /// The common type of all the arguments.
    Common,
}

#[derive(Clone, Copy, Debug)]
pub enum Returns {
    Type(SqlType),
    /// Worked out from the arguments' types after conversion.
    Derived(fn(&[SqlType]) -> SqlType),
    /// A time type whose scale is the last argument, which must be a constant.
    Scaled(fn(u8) -> SqlType),
}

/// How many times the size of its arguments a function may allocate, unless it reserves more itself.
const GROWTH: usize = 3;

const INT: Parameter = Parameter::Of(SqlType::Int);
const BIGINT: Parameter = Parameter::Of(SqlType::BigInt);
const LIKE_FIRST: Returns = Returns::Derived(|types| types[0].varying());

/// What the binder knows of a call besides its arguments' types.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallOptions {
    /// The first thing between the brackets, for a function that [takes one](Function::takes_date_part). It does not
    /// count as an argument.
    pub date_part: Option<DatePart>,
    /// The last argument, if it is an integer literal: TIMEFROMPARTS and its kin take their scale from it.
    pub last_literal: Option<i64>,
    /// Whether the last argument is JSON already, which JSON_MODIFY then does not quote.
    pub last_is_json: bool,
    pub collation: Collation,
}

impl Function {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        FAMILIES.into_iter().flatten()
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether a keyword such as `day` comes before the arguments.
    pub fn takes_date_part(&self) -> bool {
        self.takes_date_part
    }

    /// Whether the same arguments always give the same result.
    pub fn is_deterministic(&self) -> bool {
        self.deterministic
    }

    /// Whether its result is JSON, which FOR JSON and JSON_MODIFY do not quote.
    pub fn gives_json(&self) -> bool {
        self.gives_json
    }

    /// Checks the arguments' number and types, and works out their conversions and the result's type.
    pub fn bind(&'static self, arguments: &[SqlType], options: CallOptions) -> Result<BoundFunction> {
        self.check_arity(arguments.len())?;
        if self.takes_date_part && options.date_part.is_none() {
            return Err(ErrorKind::BadDatePartArgument.with(format!("{} takes a date part first.", self.name)));
        }
        let converted = (0..arguments.len()).map(|index| self.converted_type(arguments, index));
        let converted = converted.collect::<Result<Vec<_>>>()?;
        let result = match (self.returns, options.last_literal) {
            (Returns::Type(ty), _) => ty,
            (Returns::Derived(derive), _) => derive(&converted),
            (Returns::Scaled(with_scale), Some(scale @ 0..=7)) => with_scale(scale as u8),
            (Returns::Scaled(_), _) => {
                let message = format!("The last argument of {} must be a constant from 0 to 7.", self.name);
                return Err(ErrorKind::BadScaleArgument.with(message));
            }
        };
        Ok(BoundFunction { function: self, given: arguments.to_vec(), converted, result, options })
    }

    pub const fn new(
        name: &'static str,
        parameters: &'static [Parameter],
        returns: Returns,
        evaluate: fn(&Call<'_>) -> Result<Value>,
    ) -> Self {
        let arity = parameters.len()..=parameters.len();
        Self {
            name,
            parameters,
            arity,
            returns,
            evaluate,
            sees_nulls: false,
            takes_date_part: false,
            deterministic: true,
            gives_json: false,
            skims: false,
        }
    }

    pub const fn arity(self, arity: RangeInclusive<usize>) -> Self {
        Self { arity, ..self }
    }

    pub const fn seeing_nulls(self) -> Self {
        Self { sees_nulls: true, ..self }
    }

    pub const fn giving_json(self) -> Self {
        Self { gives_json: true, ..self }
    }

    const fn skimming(self) -> Self {
        Self { skims: true, ..self }
    }

    const fn with_date_part(self) -> Self {
        Self { takes_date_part: true, ..self }
    }

    fn check_arity(&self, count: usize) -> Result<()> {
        if self.arity.contains(&count) {
            return Ok(());
        }
        let (name, keyword) = (self.name, usize::from(self.takes_date_part));
        Err(match (self.arity.start() + keyword, self.arity.end() + keyword) {
            (least, most) if least == most => {
                ErrorKind::WrongArgumentCount.with(format!("{name} takes {}.", crate::counted(most, "argument")))
            }
            (least, most) => {
                ErrorKind::ArgumentCountOutOfRange.with(format!("{name} takes {least} to {most} arguments."))
            }
        })
    }

    fn converted_type(&self, arguments: &[SqlType], index: usize) -> Result<SqlType> {
        let given = arguments[index];
        let refused = || {
            let position = index + 1 + usize::from(self.takes_date_part);
            ErrorKind::BadArgumentType.with(format!("Argument {position} of {} cannot be {}.", self.name, given.name()))
        };
        let converted = match self.parameters[index.min(self.parameters.len() - 1)] {
            Parameter::Any => given,
            Parameter::Of(ty) => ty,
            Parameter::Text if given == SqlType::Variant => return Err(refused()),
            Parameter::Text | Parameter::TextOrBinary if given.is_text() => given,
            Parameter::TextOrBinary if given.is_binary() => given,
            Parameter::TextOrBinary if given != SqlType::Null => return Err(refused()),
            Parameter::Text | Parameter::TextOrBinary => text_form(given),
            Parameter::OnlyText | Parameter::JsonValue if given.is_text() || given == SqlType::Null => text_form(given),
            Parameter::JsonValue if given == SqlType::Bit || (given.is_numeric() && !given.is_money()) => given,
            Parameter::OnlyText | Parameter::JsonValue => return Err(refused()),
            Parameter::Number => match given {
                SqlType::Null | SqlType::TinyInt | SqlType::SmallInt => SqlType::Int,
                SqlType::SmallMoney => SqlType::Money,
                SqlType::Bit | SqlType::Real => SqlType::Float,
                _ if given.is_numeric() => given,
                _ => SqlType::Float,
            },
            Parameter::Date(_) if given.is_temporal() => given,
            Parameter::Date(from_text) if given.is_text() => from_text,
            Parameter::Date(_) => SqlType::DateTime,
            Parameter::Common if given == SqlType::Xml => return Err(refused()),
            Parameter::Common => arguments.iter().copied().try_fold(SqlType::Null, common_type)?,
        };
        check_implicit(given, converted).map(|()| converted)
    }
}

/// The string type that holds any value of a type.
pub(crate) fn text_form(ty: SqlType) -> SqlType {
    match ty.length() {
        _ if ty.is_text() => ty.varying(),
        Some(length) => SqlType::VarChar(length),
        None if ty == SqlType::Xml => SqlType::NVARCHAR_MAX,
        None if ty == SqlType::Null => SqlType::varchar(1),
        None if ty == SqlType::Int => SqlType::varchar(12),
        None => SqlType::varchar(41),
    }
}

/// A string type for a result that may be longer than the arguments: `(max)` if `source` is, else the longest other.
fn longest_text(source: SqlType, types: &[SqlType]) -> SqlType {
    let ty = if types.iter().any(|ty| ty.is_unicode()) { SqlType::NVARCHAR_MAX } else { SqlType::VARCHAR_MAX };
    if source.length() == Some(Length::Max) { ty } else { ty.with_length(Length::Limit(8000)) }
}

/// A length or position in a value of this type.
fn count_type(ty: SqlType) -> SqlType {
    if ty.length() == Some(Length::Max) { SqlType::BigInt } else { SqlType::Int }
}

/// A function bound to its arguments' types.
#[derive(Clone, Debug)]
pub struct BoundFunction {
    function: &'static Function,
    given: Vec<SqlType>,
    converted: Vec<SqlType>,
    result: SqlType,
    options: CallOptions,
}

impl BoundFunction {
    pub fn function(&self) -> &'static Function {
        self.function
    }

    pub fn result_type(&self) -> SqlType {
        self.result
    }

    /// A type that can hold whatever makes sense as an argument, where that is not text.
    pub fn type_for(&self, index: usize) -> Option<SqlType> {
        let parameters = self.function.parameters;
        match parameters[index.min(parameters.len() - 1)] {
            Parameter::Of(ty) => Some(ty),
            Parameter::Number => Some(SqlType::Float),
            Parameter::Date(_) => Some(SqlType::DateTime2(7)),
            Parameter::Common => Some(self.converted[index]),
            _ => None,
        }
    }

    /// Takes one value for each argument that was bound, in the type that was bound, and converts them in place.
    pub fn call(&self, arguments: &mut [Value]) -> Result<Value> {
        self.function.check_arity(arguments.len())?;
        for (value, (&from, &to)) in arguments.iter_mut().zip(self.given.iter().zip(&self.converted)) {
            *value = convert(std::mem::take(value), from, to)?;
        }
        if !self.function.sees_nulls && arguments.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        let bytes = if self.function.skims { 0 } else { Value::size_of_all(arguments) };
        match sized(bytes, GROWTH, || (self.function.evaluate)(&Call { bound: self, arguments }))? {
            // Functions leave it to this one place to cut their text to the result's length and code page.
            text @ Value::Text(_) => convert(text, SqlType::NVARCHAR_MAX, self.result),
            other => Ok(other),
        }
    }
}

/// The converted arguments of one call. An argument that is NULL or left out reads as empty or zero.
pub struct Call<'a> {
    bound: &'a BoundFunction,
    arguments: &'a [Value],
}

impl Call<'_> {
    pub fn has(&self, index: usize) -> bool {
        index < self.arguments.len()
    }

    pub fn value(&self, index: usize) -> &Value {
        self.arguments.get(index).unwrap_or(&Value::Null)
    }

    pub fn type_of(&self, index: usize) -> SqlType {
        self.bound.converted.get(index).copied().unwrap_or(SqlType::Null)
    }

    pub fn str(&self, index: usize) -> &str {
        self.value(index).as_str().unwrap_or_default()
    }

    fn text(&self, index: usize) -> Text {
        self.value(index).as_text().cloned().unwrap_or_default()
    }

    fn int(&self, index: usize) -> i64 {
        self.value(index).as_int().unwrap_or_default()
    }

    fn float(&self, index: usize) -> f64 {
        self.value(index).as_float().unwrap_or_default()
    }

    fn moment(&self, index: usize) -> Moment {
        Moment::of(self.value(index)).unwrap_or(Moment::naive(Default::default()))
    }

    fn result(&self) -> SqlType {
        self.bound.result
    }

    pub fn options(&self) -> CallOptions {
        self.bound.options
    }

    fn collation(&self) -> Collation {
        self.bound.options.collation
    }

    /// An error whose message starts with the function's name.
    pub fn error(&self, kind: ErrorKind, complaint: impl std::fmt::Display) -> SqlError {
        kind.with(format!("{} {complaint}.", self.bound.function.name))
    }
}
