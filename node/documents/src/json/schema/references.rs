//! Follows a schema's references before it is compiled, to bound the work that one value can cause.
//!
//! Only JSON pointers into the schema itself are allowed, so that what is measured here is what the validator follows.

use std::collections::HashMap;
use std::ptr;

use serde_json::Value as Json;

use super::unusable;
use duologue_values::Result;
use duologue_values::text::excerpt;

const MAX_CHAIN: usize = 32;
const MAX_APPLIED: usize = 10_000;

const FOR_THE_VALUE: &str = "allOf anyOf oneOf not if then else dependentSchemas dependencies";
const FOR_ITS_PARTS: &str = "properties patternProperties additionalProperties unevaluatedProperties propertyNames \
    items prefixItems additionalItems unevaluatedItems contains contentSchema $defs definitions";
const HOLDING_NAMES: &[&str] =
    &["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];

pub(super) struct Outline<'a> {
    /// The root and all its subschemas.
    pub schemas: Vec<&'a Json>,
    /// The most subschemas that apply, one through another, to a single value.
    pub longest_chain: usize,
    pub most_applied: usize,
}

pub(super) fn outline(root: &Json) -> Result<Outline<'_>> {
    let mut survey = Survey { root, costs: HashMap::new(), waiting: vec![root], seen: Vec::new() };
    let (mut longest_chain, mut most_applied) = (0, 0);
    while let Some(schema) = survey.waiting.pop() {
        let cost = survey.cost(schema, 1)?;
        (longest_chain, most_applied) = (longest_chain.max(cost.chain), most_applied.max(cost.applied));
    }
    Ok(Outline { schemas: survey.seen, longest_chain, most_applied })
}

#[derive(Clone, Copy)]
struct Cost {
    chain: usize,
    applied: usize,
}

struct Survey<'a> {
    root: &'a Json,
    costs: HashMap<*const Json, Cost>,
    waiting: Vec<&'a Json>,
    seen: Vec<&'a Json>,
}

impl<'a> Survey<'a> {
    fn cost(&mut self, schema: &'a Json, links: usize) -> Result<Cost> {
        let known = self.costs.get(&ptr::from_ref(schema)).copied();
        if links + known.map_or(0, |cost| cost.chain - 1) > MAX_CHAIN {
            return Err(unusable(format_args!(
                "It refers to itself in a circle, or applies more than {MAX_CHAIN} subschemas in a row to one value."
            )));
        }
        if let Some(cost) = known {
            return Ok(cost);
        }
        let mut cost = Cost { chain: 1, applied: 1 };
        for next in subschemas(schema, FOR_THE_VALUE).into_iter().chain(self.target(schema)?) {
            let next = self.cost(next, links + 1)?;
            cost = Cost { chain: cost.chain.max(next.chain + 1), applied: cost.applied + next.applied };
            if cost.applied > MAX_APPLIED {
                return Err(unusable(format_args!("It applies more than {MAX_APPLIED} subschemas to one value.")));
            }
        }
        self.waiting.extend(subschemas(schema, FOR_ITS_PARTS));
        self.seen.push(schema);
        self.costs.insert(schema, cost);
        Ok(cost)
    }

    fn target(&self, schema: &Json) -> Result<Option<&'a Json>> {
        if let Some(keyword) = ["$dynamicRef", "$recursiveRef"].into_iter().find(|key| schema.get(key).is_some()) {
            return Err(unusable(format_args!("Duologue does not support {keyword}.")));
        }
        let moves_base = |key| schema[key].as_str().is_some_and(|id| !id.starts_with('#'));
        if !ptr::eq(schema, self.root) && ["$id", "id"].into_iter().any(moves_base) {
            return Err(unusable("Only the outermost schema can have a URI as its $id."));
        }
        let Some(reference) = schema["$ref"].as_str() else { return Ok(None) };
        pointer_of(reference).and_then(|pointer| self.root.pointer(&pointer)).map(Some).ok_or_else(|| {
            let reference = excerpt(reference);
            unusable(format_args!("The $ref {reference} must point into the schema itself, as '#/$defs/name' does."))
        })
    }
}

pub(super) fn subschemas<'a>(schema: &'a Json, keywords: &str) -> Vec<&'a Json> {
    let mut found = Vec::new();
    for keyword in keywords.split_ascii_whitespace() {
        match schema.get(keyword) {
            Some(Json::Array(list)) => found.extend(list),
            Some(Json::Object(named)) if HOLDING_NAMES.contains(&keyword) => found.extend(named.values()),
            single => found.extend(single),
        }
    }
    found
}

/// The JSON pointer in a reference that is only a fragment.
pub(super) fn pointer_of(reference: &str) -> Option<String> {
    let mut pieces = reference.strip_prefix('#')?.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.extend(hex::decode(digits).ok()?.into_iter().chain(rest.bytes()));
    }
    String::from_utf8(bytes).ok()
}
