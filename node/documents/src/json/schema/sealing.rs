//! A copy of a schema in which the alternatives of `anyOf` and `oneOf` only pass or fail.
//!
//! To explain a failed choice, the validator gathers every error of every alternative. In a recursive schema their
//! number doubles with each level of the body, so a short message could take for ever to refuse.

use std::collections::HashSet;
use std::ptr;

use serde_json::{Value as Json, json};

use super::references::{pointer_of, subschemas};

/// `schemas` are `root` and all its subschemas.
pub(super) fn seal_alternatives(root: &Json, schemas: &[&Json]) -> Json {
    let alternatives = schemas.iter().flat_map(|schema| subschemas(schema, "anyOf oneOf"));
    let asks_what_was_evaluated =
        |schema: &&Json| !subschemas(schema, "unevaluatedItems unevaluatedProperties").is_empty();
    let sealer = Sealer {
        root,
        schemas: schemas.iter().copied().map(ptr::from_ref).collect(),
        alternatives: alternatives.map(ptr::from_ref).collect(),
        uses_if: schemas.iter().any(asks_what_was_evaluated),
    };
    sealer.copy(root)
}

struct Sealer<'a> {
    root: &'a Json,
    schemas: HashSet<*const Json>,
    alternatives: HashSet<*const Json>,
    /// Every draft has `not`, but only `if` passes on which parts were evaluated.
    uses_if: bool,
}

impl Sealer<'_> {
    fn copy(&self, value: &Json) -> Json {
        let mut copy = match value {
            Json::Array(elements) => elements.iter().map(|element| self.copy(element)).collect(),
            Json::Object(members) => members.iter().map(|(key, member)| (key.clone(), self.copy(member))).collect(),
            scalar => scalar.clone(),
        };
        if self.schemas.contains(&ptr::from_ref(value))
            && let Some(reference) = value["$ref"].as_str().and_then(|reference| self.redirected(reference))
        {
            copy["$ref"] = reference.into();
        }
        match (self.alternatives.contains(&ptr::from_ref(value)), self.uses_if) {
            (false, _) => copy,
            (true, false) => json!({ "not": { "not": copy } }),
            (true, true) => json!({ "if": copy, "else": false }),
        }
    }

    /// A reference into an alternative must pass through its seal.
    fn redirected(&self, reference: &str) -> Option<String> {
        let (mut redirected, mut value) = ("#".to_owned(), self.root);
        for step in pointer_of(reference)?.split('/').skip(1) {
            value = value.pointer(&format!("/{step}"))?;
            redirected.push('/');
            redirected.extend(step.bytes().map(|byte| format!("%{byte:02X}")));
            if self.alternatives.contains(&ptr::from_ref(value)) {
                redirected += if self.uses_if { "/if" } else { "/not/not" };
            }
        }
        Some(redirected)
    }
}
