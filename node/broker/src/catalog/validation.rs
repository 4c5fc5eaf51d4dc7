//! What a message type asks of a body.

use std::sync::{Arc, OnceLock};

use duologue_governor::once;
use duologue_txn::ObjectId;
use duologue_txn::record::Nested;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Validation {
    None,
    Empty,
    WellFormedXml,
    /// Names the XML schema collection.
    ValidXml(ObjectId),
    WellFormedJson,
    ValidJson(Nested<Arc<Schema>>),
}

impl Validation {
    pub fn class(&self) -> ValidationClass {
        match self {
            Self::None => ValidationClass::None,
            Self::Empty => ValidationClass::Empty,
            Self::WellFormedXml | Self::ValidXml(_) => ValidationClass::Xml,
            Self::WellFormedJson | Self::ValidJson(_) => ValidationClass::Json,
        }
    }
}

/// What a queue's `validation` column shows, and what the two sides of a dialog must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ValidationClass {
    None,
    Empty,
    Xml,
    Json,
}

impl ValidationClass {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "NONE",
            Self::Empty => "EMPTY",
            Self::Xml => "XML",
            Self::Json => "JSON",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyFormat {
    Xml,
    Json,
}

/// Says what is wrong with a body that does not fit a schema.
pub type CompiledSchema = Box<dyn Fn(&[u8]) -> Result<(), String> + Send + Sync>;

/// Reads XML and JSON for the broker, which knows neither.
pub trait Validator: Send + Sync {
    fn check_well_formed(&self, format: BodyFormat, body: &[u8]) -> Result<(), String>;

    fn compile(&self, format: BodyFormat, schema: &str) -> Result<CompiledSchema, String>;
}

/// For a broker that runs without the engine, as in a simulation.
pub struct AcceptAll;

impl Validator for AcceptAll {
    fn check_well_formed(&self, _: BodyFormat, _: &[u8]) -> Result<(), String> {
        Ok(())
    }

    fn compile(&self, _: BodyFormat, _: &str) -> Result<CompiledSchema, String> {
        Ok(Box::new(|_| Ok(())))
    }
}

/// A JSON Schema, or the `xs:schema` elements of a collection one after another. It is compiled on first use.
#[derive(Serialize, Deserialize)]
pub struct Schema {
    pub text: String,
    #[serde(skip)]
    compiled: OnceLock<Result<CompiledSchema, String>>,
}

impl Schema {
    pub fn new(text: String) -> Self {
        Self { text, compiled: OnceLock::new() }
    }

    pub(crate) fn check(&self, validator: &dyn Validator, format: BodyFormat, body: &[u8]) -> Result<(), String> {
        let compiled = once(&self.compiled, || validator.compile(format, &self.text));
        compiled.map_err(|interrupt| interrupt.to_string())?.as_ref().map_err(Clone::clone)?(body)
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl std::fmt::Debug for Schema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.text.fmt(f)
    }
}
