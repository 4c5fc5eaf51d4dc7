//! XML Schema 1.0, for message types with `VALIDATION = VALID_XML`.
//!
//! `compile` turns schema documents into the `model`, and `validate` holds a document against it. Content models and
//! patterns are both regular expressions, which `matcher` runs. Nothing here opens a file or a socket, and all work is
//! paid from a [`Budget`], so that no schema or document takes time out of proportion to its size.
//!
//! As in SQL Server, there is no `include`, `redefine`, `notation`, `key`, `keyref` or `unique`.

mod builtin;
mod calendar;
mod compile;
mod matcher;
mod model;
mod pattern;
mod simple;
mod syntax;
#[cfg(test)]
mod tests;
mod validate;

use duologue_governor::Stride;
use duologue_values::xml::{Source, Tree};
use duologue_values::{ErrorKind, Result, sized};

const COMPILE_STEPS: usize = 8_000_000;
const STEPS_PER_DOCUMENT: usize = 1_000_000;
const STEPS_PER_BYTE: usize = 256;
const MAX_STEPS_PER_DOCUMENT: usize = 500_000_000;

/// The schemas of a collection, ready to validate with.
pub struct Schemas(model::Model);

impl Schemas {
    /// Takes the text of an `xml` value that holds one or more `xs:schema` elements.
    pub fn compile(normalised: &str) -> Result<Self> {
        let model =
            sized(normalised.len(), 1, || Ok(compile::compile(&Tree::parse(normalised)?, Budget::new(COMPILE_STEPS))))?;
        model
            .map(Self)
            .map_err(|problem| ErrorKind::XmlSchemaInvalid.with(format!("The schema is refused: {problem}.")))
    }

    /// Takes a document in any encoding that [`Source::bytes`] reads.
    pub fn validate(&self, document: &[u8]) -> Result<()> {
        sized(document.len(), 2, || self.check(document))
    }

    fn check(&self, document: &[u8]) -> Result<()> {
        let tree = Tree::parse(Source::bytes(document)?.text())?;
        let steps = document.len().saturating_mul(STEPS_PER_BYTE).min(MAX_STEPS_PER_DOCUMENT) + STEPS_PER_DOCUMENT;
        validate::document(&self.0, &tree, Budget::new(steps))
            .map_err(|problem| ErrorKind::XmlNotValid.with(format!("{problem}.")))
    }
}

/// The error is a clause that says what is wrong, for a person to read.
type Checked<T = ()> = std::result::Result<T, String>;

/// How many more steps may be taken. Once it has run out, it refuses everything.
struct Budget {
    steps: usize,
    stride: Stride,
}

impl Budget {
    fn new(steps: usize) -> Self {
        Self { steps, stride: Stride::default() }
    }

    fn spend(&mut self, steps: usize) -> Checked {
        self.stride.advance(steps.saturating_mul(8)).map_err(|interrupt| interrupt.to_string())?;
        self.steps = self.steps.saturating_sub(steps);
        if self.steps == 0 { Err("it takes too many steps to check".to_owned()) } else { Ok(()) }
    }
}

/// The start of a user's text, in quotes.
fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 100;
    let shown: String = text.chars().take(MAX_CHARS).collect();
    format!("'{shown}{}'", if shown.len() < text.len() { "..." } else { "" })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(duologue_values::xml::is_space).filter(|word| !word.is_empty())
}
