//! `xs:simpleType`, and the facets of a restriction.

use std::cmp::Ordering;
use std::sync::Arc;

use super::Compiler;
use crate::xml::schema::builtin::Atom;
use crate::xml::schema::model::{ANY_SIMPLE_TYPE, Content, Type, TypeId};
use crate::xml::schema::pattern::Pattern;
use crate::xml::schema::simple::{Facet, Limit, Simple, Spaces, Variety};
use crate::xml::schema::syntax::Tag;
use crate::xml::schema::{Checked, quoted, words};

impl<'t> Compiler<'t> {
    /// A type that must be simple, with its depth.
    pub(super) fn simple(&mut self, id: TypeId) -> Checked<(Arc<Simple>, usize)> {
        match &*self.ty(id)? {
            Type { is_complex: false, content: Content::Text(simple), depth, .. } => Ok((Arc::clone(simple), *depth)),
            _ => Err("a complex type is used where a simple one is needed".to_owned()),
        }
    }

    pub(super) fn simple_type(&mut self, tag: Tag<'t>) -> Checked<Type> {
        let tag = tag.child(&["restriction", "list", "union"])?.ok_or("xs:simpleType is empty")?;
        let untyped = || format!("xs:{} names no type", tag.kind());
        match tag.kind() {
            "restriction" => {
                let id = self.type_of(tag, "base")?.ok_or_else(untyped)?;
                let (base, depth) = self.simple(id)?;
                Ok(Type::simple(id, depth + 1, self.restrict(&base, tag)?))
            }
            "list" => {
                let id = self.type_of(tag, "itemType")?.ok_or_else(untyped)?;
                let (item, depth) = self.simple(id)?;
                Ok(Type::simple(ANY_SIMPLE_TYPE, depth + 1, Simple::new(Variety::List(item))))
            }
            _ => {
                let named = words(tag.get("memberTypes").unwrap_or("")).map(|written| self.type_named(tag, written));
                let ids: Vec<_> = named.chain(tag.children().map(|own| Ok(TypeId::Defined(own.id)))).collect();
                let (members, depths): (Vec<_>, Vec<_>) =
                    ids.into_iter().map(|id| self.simple(id?)).collect::<Checked<_>>()?;
                let depth = depths.into_iter().max().ok_or_else(untyped)?;
                Ok(Type::simple(ANY_SIMPLE_TYPE, depth + 1, Simple::new(Variety::Union(members.into()))))
            }
        }
    }

    pub(super) fn restrict(&mut self, base: &Simple, restriction: Tag<'t>) -> Checked<Simple> {
        self.budget.spend(base.facets.len())?;
        let (mut simple, mut patterns, mut values) = (base.clone(), Vec::new(), Vec::new());
        for tag in restriction.children() {
            let value = || tag.require("value").map(|trimmed| tag.verbatim("value").unwrap_or(trimmed));
            match tag.kind() {
                "simpleType" | "attribute" | "attributeGroup" | "anyAttribute" => {}
                "pattern" => patterns.push(Pattern::compile(value()?, &mut self.budget)?),
                "enumeration" => values.push(base.read(value()?, &mut self.budget)?),
                "whiteSpace" => {
                    let ways =
                        [("preserve", Spaces::Preserve), ("replace", Spaces::Replace), ("collapse", Spaces::Collapse)];
                    simple.spaces = tag.keyword("value", &ways)?.unwrap_or(base.spaces);
                }
                _ => simple.facets.push(Arc::new(limit(&base.variety, tag)?)),
            }
        }
        simple.facets.extend((!patterns.is_empty()).then(|| Arc::new(Facet::Patterns(patterns))));
        simple.facets.extend((!values.is_empty()).then(|| Arc::new(Facet::Enumeration(values))));
        Ok(simple)
    }
}

fn limit(variety: &Variety, tag: Tag<'_>) -> Checked<Facet> {
    use Atom::{Base64, Decimal, Duration, Float, Hex, Instant, Integer, Text};
    let (kind, value) = (tag.kind(), tag.require("value")?);
    let count = value.parse().ok();
    let limit = match (kind, variety) {
        ("length" | "minLength" | "maxLength", Variety::List(_) | Variety::Atomic(_, Text(_) | Hex | Base64)) => {
            count.map(Limit::Length)
        }
        ("totalDigits", Variety::Atomic(_, Decimal | Integer(..))) => count.map(Limit::TotalDigits),
        ("fractionDigits", Variety::Atomic(_, Decimal | Integer(..))) => count.map(Limit::FractionDigits),
        (
            "minInclusive" | "maxInclusive" | "minExclusive" | "maxExclusive",
            Variety::Atomic(_, atom @ (Decimal | Integer(..) | Float | Instant(_) | Duration)),
        ) => atom.read(value).map(Limit::Value),
        _ => return Err(format!("the facet {kind} does not apply to its base type")),
    };
    let passes = match kind {
        "length" => Ordering::is_eq,
        "minLength" | "minInclusive" => Ordering::is_ge,
        "minExclusive" => Ordering::is_gt,
        "maxExclusive" => Ordering::is_lt,
        _ => Ordering::is_le,
    };
    let limit = limit.ok_or_else(|| format!("the facet {kind} cannot be {}", quoted(value)))?;
    Ok(Facet::Limit(format!("{kind} {}", quoted(value)), limit, passes))
}
