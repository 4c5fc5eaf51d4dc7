//! The elements of a schema document, and what each may hold.

use duologue_values::xml::{NodeId, NodeKind, Tree, is_space};

use super::builtin::boolean;
use super::matcher::UNBOUNDED;
use super::model::{Method, Preset, QName, XS};
use super::{Budget, Checked, quoted, words};

/// Every attribute is found by a scan.
const MAX_ATTRIBUTES: usize = 256;

const FACETS: &str = "length minLength maxLength pattern enumeration whiteSpace minInclusive maxInclusive \
    minExclusive maxExclusive totalDigits fractionDigits";
const ATTRIBUTE_PARTS: &str = "attribute attributeGroup anyAttribute";
const PARTICLES: &str = "group all choice sequence";

/// The attributes and the children that an element may have, besides `id` and `annotation`.
fn grammar(kind: &str, parent: &str) -> (&'static str, &'static [&'static str]) {
    match (kind, parent) {
        ("schema", _) => (
            "targetNamespace version elementFormDefault attributeFormDefault blockDefault finalDefault",
            &["import element attribute simpleType complexType group attributeGroup"],
        ),
        ("import", _) => ("namespace schemaLocation", &[]),
        ("element", "schema") => {
            ("name type default fixed nillable abstract substitutionGroup block final", &["simpleType complexType"])
        }
        ("element", _) => {
            ("name ref type default fixed nillable form block minOccurs maxOccurs", &["simpleType complexType"])
        }
        ("attribute", "schema") => ("name type default fixed", &["simpleType"]),
        ("attribute", _) => ("name ref type default fixed form use", &["simpleType"]),
        ("simpleType", _) => ("name final", &["restriction list union"]),
        ("complexType", _) => {
            ("name mixed abstract block final", &["simpleContent complexContent", PARTICLES, ATTRIBUTE_PARTS])
        }
        ("simpleContent" | "complexContent", _) => ("mixed", &["restriction extension"]),
        ("restriction", "simpleType") => ("base", &["simpleType", FACETS]),
        ("restriction", "simpleContent") => ("base", &["simpleType", FACETS, ATTRIBUTE_PARTS]),
        ("extension", "simpleContent") => ("base", &[ATTRIBUTE_PARTS]),
        ("restriction" | "extension", _) => ("base", &[PARTICLES, ATTRIBUTE_PARTS]),
        ("list", _) => ("itemType", &["simpleType"]),
        ("union", _) => ("memberTypes", &["simpleType"]),
        ("group", "schema") => ("name", &["all choice sequence"]),
        ("group", _) => ("ref minOccurs maxOccurs", &[]),
        ("attributeGroup", "schema") => ("name", &[ATTRIBUTE_PARTS]),
        ("attributeGroup", _) => ("ref", &[]),
        ("all", _) => ("minOccurs maxOccurs", &["element"]),
        ("choice" | "sequence", _) => ("minOccurs maxOccurs", &["element group choice sequence any"]),
        ("any", _) => ("namespace processContents minOccurs maxOccurs", &[]),
        ("anyAttribute", _) => ("namespace processContents", &[]),
        _ => ("value fixed", &[]),
    }
}

/// An element of a schema document.
#[derive(Clone, Copy)]
pub struct Tag<'t> {
    pub tree: &'t Tree,
    pub id: NodeId,
}

impl<'t> Tag<'t> {
    /// The `xs:schema` elements, once all that they hold is known to be in its place.
    pub fn schemas(tree: &'t Tree) -> Checked<Vec<Self>> {
        let root = Self { tree, id: Tree::ROOT };
        root.check_children(&["schema"])?;
        let schemas: Vec<_> = root.children().collect();
        if schemas.is_empty() { Err("there is no xs:schema element".to_owned()) } else { Ok(schemas) }
    }

    fn check_children(self, allowed: &[&str]) -> Checked {
        for id in self.tree.children(self.id) {
            let (child, name) = (Self { id, ..self }, self.tree.name(id));
            match (self.tree.kind(id), child.kind()) {
                (NodeKind::Text, _) if !self.tree.value(id).chars().all(is_space) => {
                    return Err(format!("the text {} is out of place", quoted(self.tree.value(id))));
                }
                (NodeKind::Element, kind) if name.and_then(|name| name.namespace()) != Some(XS) => {
                    return Err(format!("the element {} is not in the namespace {XS}", quoted(kind)));
                }
                (NodeKind::Element, "annotation") => {}
                (NodeKind::Element, kind @ ("include" | "redefine" | "notation" | "key" | "keyref" | "unique")) => {
                    return Err(format!("xs:{kind} is not supported"));
                }
                (NodeKind::Element, kind) if allowed.iter().flat_map(|list| words(list)).any(|each| each == kind) => {
                    let (attributes, children) = grammar(kind, self.kind());
                    child.check_attributes(attributes)?;
                    child.check_children(children)?;
                }
                (NodeKind::Element, kind) => return Err(format!("the element {} is out of place", quoted(kind))),
                _ => {}
            }
        }
        Ok(())
    }

    fn check_attributes(self, allowed: &str) -> Checked {
        if self.tree.start_tag(self.id).count() > MAX_ATTRIBUTES {
            return Err(format!("xs:{} has more than {MAX_ATTRIBUTES} attributes", self.kind()));
        }
        let names = self.tree.attributes(self.id).filter_map(|id| self.tree.name(id));
        let mut own = names.filter(|name| name.namespace().is_none()).map(|name| name.local());
        match own.find(|&name| name != "id" && !words(allowed).any(|each| each == name)) {
            Some(name) => Err(format!("xs:{} cannot have the attribute {} here", self.kind(), quoted(name))),
            None => Ok(()),
        }
    }

    pub fn kind(self) -> &'t str {
        self.tree.name(self.id).map_or("", |name| name.local())
    }

    /// What it costs to read once. A group is read again wherever it is used.
    pub fn cost(self) -> usize {
        let attributes: usize = self.tree.start_tag(self.id).map(|id| 1 + self.tree.value(id).len() / 8).sum();
        8 + attributes + self.tree.children(self.id).count()
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let elements = self.tree.children(self.id).filter(move |&id| self.tree.kind(id) == NodeKind::Element);
        elements.map(move |id| Self { id, ..self }).filter(|child| child.kind() != "annotation")
    }

    /// The one child of any of these kinds.
    pub fn child(self, kinds: &[&str]) -> Checked<Option<Self>> {
        let mut found = self.children().filter(|child| kinds.contains(&child.kind()));
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => Err(format!("xs:{} cannot follow xs:{}", second.kind(), first.kind())),
            (first, _) => Ok(first),
        }
    }

    pub fn outward(self) -> impl Iterator<Item = Self> {
        let ids = std::iter::successors(Some(self.id), move |&id| self.tree.parent(id));
        ids.take_while(|&id| id != Tree::ROOT).map(move |id| Self { id, ..self })
    }

    pub fn schema(self) -> Self {
        self.outward().last().unwrap_or(self)
    }

    pub fn is_global(self) -> bool {
        self.outward().count() == 2
    }

    pub fn target_namespace(self) -> &'t str {
        self.schema().get("targetNamespace").unwrap_or("")
    }

    pub fn verbatim(self, attribute: &str) -> Option<&'t str> {
        let is_wanted = |&id: &NodeId| self.tree.name(id).is_some_and(|name| name.qualified() == attribute);
        self.tree.attributes(self.id).find(is_wanted).map(|id| self.tree.value(id))
    }

    pub fn get(self, attribute: &str) -> Option<&'t str> {
        self.verbatim(attribute).map(|value| value.trim_matches(is_space))
    }

    pub fn require(self, attribute: &str) -> Checked<&'t str> {
        self.get(attribute).ok_or_else(|| format!("xs:{} needs the attribute '{attribute}'", self.kind()))
    }

    pub fn parsed<T>(self, attribute: &str, parse: impl FnOnce(&str) -> Option<T>) -> Checked<Option<T>> {
        let Some(value) = self.get(attribute) else { return Ok(None) };
        parse(value)
            .map(Some)
            .ok_or_else(|| format!("the '{attribute}' of xs:{} cannot be {}", self.kind(), quoted(value)))
    }

    pub fn keyword<T: Copy>(self, attribute: &str, meanings: &[(&str, T)]) -> Checked<Option<T>> {
        self.parsed(attribute, |value| meanings.iter().find(|(word, _)| *word == value).map(|&(_, meaning)| meaning))
    }

    pub fn flag(self, attribute: &str) -> Checked<bool> {
        Ok(self.parsed(attribute, boolean)?.unwrap_or(false))
    }

    pub fn occurs(self) -> Checked<(u64, u64)> {
        let min = self.parsed("minOccurs", |count| count.parse().ok())?.unwrap_or(1);
        let max =
            self.parsed("maxOccurs", |count| count.parse().ok().or((count == "unbounded").then_some(UNBOUNDED)))?;
        let max = max.unwrap_or(1);
        if min <= max { Ok((min, max)) } else { Err(format!("minOccurs is {min}, but maxOccurs only {max}")) }
    }

    /// The name that it declares.
    pub fn name(self, budget: &mut Budget) -> Checked<QName> {
        const FORMS: &[(&str, bool)] = &[("qualified", true), ("unqualified", false)];
        let local = self.require("name")?;
        if !super::builtin::is_local_name(local) {
            return Err(format!("{} is not a valid name", quoted(local)));
        }
        let usual = self.schema().keyword(&format!("{}FormDefault", self.kind()), FORMS)?;
        let is_qualified = self.is_global() || self.keyword("form", FORMS)?.or(usual).unwrap_or(false);
        budget.spend(self.target_namespace().len() / 8)?;
        Ok(QName::new(if is_qualified { self.target_namespace() } else { "" }, local))
    }

    pub fn preset(self) -> Checked<Option<Preset>> {
        match (self.verbatim("default"), self.verbatim("fixed")) {
            (Some(_), Some(_)) => Err("'default' and 'fixed' cannot both be given".to_owned()),
            (default, fixed) => {
                Ok(default.or(fixed).map(|text| Preset { text: text.into(), is_fixed: fixed.is_some() }))
            }
        }
    }

    pub fn blocks(self) -> Vec<Method> {
        let written = self.get("block").or(self.schema().get("blockDefault")).unwrap_or("");
        [("extension", Method::Extension), ("restriction", Method::Restriction), ("substitution", Method::Substitution)]
            .into_iter()
            .filter(|(name, _)| words(written).take(3).any(|word| word == *name || word == "#all"))
            .map(|(_, method)| method)
            .collect()
    }
}
