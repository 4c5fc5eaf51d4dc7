//! Names, type names and places in the text.

use std::fmt;

/// A range of bytes in the parsed text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// What the span covers in `source`, which must be the text that was parsed.
    pub fn text(self, source: &str) -> &str {
        source.get(self.start..self.end).unwrap_or_default()
    }
}

/// A tree with the text that it came from, for definitions that are stored as text and parsed again.
#[derive(Debug, Clone, PartialEq)]
pub struct WithText<T> {
    pub tree: T,
    pub text: String,
}

/// `[[database.][schema].]name`. A temporary object's name keeps its `#`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ObjectName {
    pub database: Option<String>,
    pub schema: Option<String>,
    pub name: String,
}

impl ObjectName {
    /// A name of one part.
    pub fn bare(name: impl Into<String>) -> Self {
        Self { database: None, schema: None, name: name.into() }
    }
}

/// The parts without quotes, as error messages show them.
impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.database, &self.schema) {
            (Some(database), schema) => write!(f, "{database}.{}.", schema.as_deref().unwrap_or_default())?,
            (None, Some(schema)) => write!(f, "{schema}.")?,
            (None, None) => {}
        }
        f.write_str(&self.name)
    }
}

/// `[table.]column`
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnName {
    pub table: Option<ObjectName>,
    pub name: String,
}

impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.table {
            Some(table) => write!(f, "{table}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// A name that may also be given at run time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NameOrVariable {
    Name(String),
    Variable(String),
}

/// A type as written. Spellings of several words, such as `DOUBLE PRECISION` or `CHAR VARYING`, become the usual
/// one-word name; one-word synonyms such as `INTEGER` stay as they are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TypeName {
    pub schema: Option<String>,
    pub name: String,
    pub arguments: Vec<TypeArgument>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TypeArgument {
    Number(u32),
    Max,
}

/// The names that a text uses, in order and with repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mentions {
    /// Of tables, views, queues, functions and sequences, unless they are among `own_names`.
    pub objects: Vec<ObjectName>,
    pub procedures: Vec<ObjectName>,
    /// Of built-in functions and `@@` variables.
    pub built_ins: Vec<String>,
    /// Aliases, and the names of common table expressions.
    pub own_names: Vec<String>,
    /// Of variables of any kind, and not of the parameters that a call names.
    pub variables: Vec<String>,
    /// Those of them that DECLARE gives.
    pub declared: Vec<String>,
}
