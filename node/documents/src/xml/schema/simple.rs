//! Simple types and their facets.

use std::cmp::Ordering;
use std::sync::Arc;

use duologue_values::xml::is_space;

use super::builtin::{Atom, Value};
use super::pattern::Pattern;
use super::{Budget, Checked, quoted, words};

/// Bounds the memory of a list's value.
const MAX_ITEMS: usize = 1_000_000;

#[derive(Clone)]
pub struct Simple {
    pub variety: Variety,
    pub spaces: Spaces,
    /// Those of its bases too.
    pub facets: Vec<Arc<Facet>>,
}

#[derive(Clone)]
pub enum Variety {
    /// With the name of the built-in type.
    Atomic(&'static str, Atom),
    List(Arc<Simple>),
    Union(Arc<[Arc<Simple>]>),
}

#[derive(Clone, Copy)]
pub enum Spaces {
    Preserve,
    Replace,
    Collapse,
}

pub enum Facet {
    /// The value must match one of them.
    Patterns(Vec<Pattern>),
    Enumeration(Vec<Value>),
    /// With the facet as it is written, and the outcomes of the comparison that pass.
    Limit(String, Limit, fn(Ordering) -> bool),
}

pub enum Limit {
    Value(Value),
    Length(u64),
    TotalDigits(u64),
    FractionDigits(u64),
}

impl Simple {
    pub fn new(variety: Variety) -> Self {
        let spaces = match variety {
            Variety::Atomic("anySimpleType" | "string", _) | Variety::Union(_) => Spaces::Preserve,
            Variety::Atomic("normalizedString", _) => Spaces::Replace,
            _ => Spaces::Collapse,
        };
        Self { variety, spaces, facets: Vec::new() }
    }

    pub fn read(&self, text: &str, budget: &mut Budget) -> Checked<Value> {
        budget.spend(1 + text.len())?;
        let text = match self.spaces {
            Spaces::Preserve => text.to_owned(),
            Spaces::Replace => text.replace(is_space, " "),
            Spaces::Collapse => words(text).flat_map(|word| [" ", word]).skip(1).collect(),
        };
        let value = match &self.variety {
            Variety::Atomic(name, atom) => {
                atom.read(&text).ok_or_else(|| format!("{} is not a valid xs:{name}", quoted(&text)))?
            }
            Variety::List(_) if words(&text).count() > MAX_ITEMS => {
                return Err(format!("a list has at most {MAX_ITEMS} items"));
            }
            Variety::List(item) => {
                Value::List(words(&text).map(|word| item.read(word, budget)).collect::<Checked<_>>()?)
            }
            Variety::Union(members) => {
                let value = members.iter().find_map(|member| member.read(&text, budget).ok());
                budget.spend(1)?;
                value.ok_or_else(|| format!("{} fits no member of its union type", quoted(&text)))?
            }
        };
        self.facets.iter().try_for_each(|facet| facet.check(&text, &value, budget))?;
        Ok(value)
    }
}

impl Facet {
    fn check(&self, text: &str, value: &Value, budget: &mut Budget) -> Checked {
        budget.spend(1 + text.len() / 16)?;
        let problem = match self {
            Self::Patterns(patterns) => {
                for pattern in patterns {
                    if pattern.matches(text, budget)? {
                        return Ok(());
                    }
                }
                let shown: Vec<_> = patterns.iter().take(5).map(|pattern| quoted(&pattern.written)).collect();
                format!("does not match the pattern {}", shown.join(" or "))
            }
            Self::Enumeration(values) => {
                budget.spend(values.len() / 8)?;
                if values.contains(value) {
                    return Ok(());
                }
                "is not in the enumeration".to_owned()
            }
            Self::Limit(written, limit, passes) => {
                let order = match limit {
                    Limit::Value(limit) => value.compare(limit),
                    Limit::Length(limit) => Some((value.length() as u64).cmp(limit)),
                    Limit::TotalDigits(limit) => Some(value.digits().0.cmp(limit)),
                    Limit::FractionDigits(limit) => Some(value.digits().1.cmp(limit)),
                };
                if order.is_some_and(passes) {
                    return Ok(());
                }
                format!("breaks the facet {written}")
            }
        };
        Err(format!("{} {problem}", quoted(text)))
    }
}
