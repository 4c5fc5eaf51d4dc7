//! JSON Schema, for the bodies of messages.

mod references;
mod sealing;
mod tree;

use std::fmt::Display;

use duologue_governor::{off_arbiter, reserve};
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value as Json;

use duologue_values::{ErrorKind, Result, SqlError, sized};
use references::Outline;
use tree::Tree;

/// The validator recurses, so it runs on a stack that has room for the deepest walk that schema and body allow.
const STACK_PER_SUBSCHEMA: usize = 16 << 10;
const STACK_FOR_A_PATTERN: usize = 256 << 10;
const STACK_TO_COMPILE: usize = 64 << 20;

const GROWTH_TO_COMPILE: usize = 64;
const MOST_STEPS_IN_PLACE: usize = 1 << 20;

const MAX_SHOWN_CHARACTERS: usize = 200;

/// A compiled schema. It never reads a file or the network.
#[derive(Debug)]
pub struct Schema {
    judge: Validator,
    /// Says what is wrong with a body that the judge has refused.
    explainer: Validator,
    /// The most subschemas that apply, one through another, to a single value.
    longest_chain: usize,
    /// The most that apply to a single value in all.
    most_applied: usize,
}

impl Schema {
    pub fn compile(text: &str) -> Result<Self> {
        let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
        reserve(text.len().saturating_mul(GROWTH_TO_COMPILE))?;
        let compile = || {
            let Tree { root, .. } = Tree::parse(text).map_err(|error| unusable(&error.message))?;
            let Outline { schemas, longest_chain, most_applied } = references::outline(&root)?;
            let (judge, explainer) = (build(&root)?, build(&sealing::seal_alternatives(&root, &schemas))?);
            Ok(Self { judge, explainer, longest_chain, most_applied })
        };
        off_arbiter(|| stacker::grow(STACK_TO_COMPILE, compile))
    }

    /// Takes a body in any encoding that [`check_document`](super::check_document) does.
    pub fn validate(&self, body: &[u8]) -> Result<()> {
        sized(body.len(), 1, || {
            let Tree { root, depth } = Tree::parse(&super::decode(body)?)?;
            // The validator cannot pause, and each level of the body may multiply its work.
            let most_steps = (2 * self.most_applied).saturating_pow(depth as u32 + 1).saturating_mul(body.len());
            if most_steps <= MOST_STEPS_IN_PLACE {
                return self.judge(&root);
            }
            let stack = STACK_FOR_A_PATTERN + (depth + 1) * self.longest_chain * STACK_PER_SUBSCHEMA;
            off_arbiter(|| stacker::grow(stack, || self.judge(&root)))
        })
    }

    fn judge(&self, root: &Json) -> Result<()> {
        if self.judge.is_valid(root) {
            return Ok(());
        }
        self.explainer.validate(root).map_err(|error| violation(&error, root))?;
        Err(ErrorKind::JsonBreaksSchema.with("The JSON at $ does not fit the schema."))
    }
}

fn build(schema: &Json) -> Result<Validator> {
    // This engine of patterns takes linear time, and so lacks lookaround and backreferences.
    let options = jsonschema::options().offline().with_pattern_options(PatternOptions::regex());
    options
        .build(schema)
        .map_err(|error| unusable(format_args!("At {}: {}.", path_of(&error, schema), shortened(&error.to_string()))))
}

fn unusable(reason: impl Display) -> SqlError {
    ErrorKind::BadJsonSchema.with(format!("The JSON schema cannot be used. {reason}"))
}

fn violation(error: &ValidationError<'_>, root: &Json) -> SqlError {
    let (path, rule) = (path_of(error, root), error.kind().keyword());
    let complaint = shortened(&error.masked_with("it").to_string());
    let value = shortened(&error.instance().to_string());
    ErrorKind::JsonBreaksSchema
        .with(format!("The JSON at {path} breaks the rule '{rule}': {complaint}. The value is {value}."))
}

/// A JSON pointer does not tell an index from a name made of digits, so this follows it through the document.
fn path_of(error: &ValidationError<'_>, root: &Json) -> String {
    let (mut path, mut value) = ("$".to_owned(), root);
    for step in error.instance_path().as_str().split('/').skip(1) {
        let name = step.replace("~1", "/").replace("~0", "~");
        if let (true, Ok(index)) = (value.is_array(), name.parse::<usize>()) {
            path += &format!("[{index}]");
            value = &value[index];
            continue;
        }
        value = &value[&name];
        let is_plain =
            name.starts_with(|c: char| !c.is_numeric()) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        path += &format!(".{}", if is_plain { name } else { Json::String(name).to_string() });
    }
    shortened(&path)
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
