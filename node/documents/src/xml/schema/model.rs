//! What schema documents declare, with every reference resolved.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use duologue_values::xml::{NodeId, Tree};

use super::matcher::{Particle, Term, UNBOUNDED};
use super::simple::Simple;
use super::{Budget, Checked, quoted};

pub const XS: &str = "http://www.w3.org/2001/XMLSchema";

#[derive(Default)]
pub struct Model {
    pub types: HashMap<TypeId, Arc<Type>>,
    pub type_names: HashMap<QName, TypeId>,
    pub elements: HashMap<QName, Element>,
    pub attributes: HashMap<QName, Arc<Attribute>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QName {
    /// Empty for none.
    pub namespace: String,
    pub local: String,
}

impl QName {
    pub fn new(namespace: &str, local: &str) -> Self {
        Self { namespace: namespace.to_owned(), local: local.to_owned() }
    }

    pub fn of(tree: &Tree, node: NodeId, budget: &mut Budget) -> Checked<Self> {
        let (namespace, local) =
            tree.name(node).map_or(("", ""), |name| (name.namespace().unwrap_or(""), name.local()));
        budget.spend(1 + namespace.len() / 8)?;
        Ok(Self::new(namespace, local))
    }

    /// Reads a name that is written in an attribute of `element`.
    pub fn resolve(tree: &Tree, element: NodeId, written: &str, budget: &mut Budget) -> Checked<Self> {
        let (declaration, local) = match written.split_once(':') {
            Some(("xml", local)) => return Ok(Self::new("http://www.w3.org/XML/1998/namespace", local)),
            Some((prefix, local)) => (format!("xmlns:{prefix}"), local),
            None => ("xmlns".to_owned(), written),
        };
        for attribute in tree.start_tags_outward(element) {
            budget.spend(1)?;
            if tree.name(attribute).is_some_and(|name| name.qualified() == declaration) {
                budget.spend(tree.value(attribute).len() / 8)?;
                return Ok(Self::new(tree.value(attribute), local));
            }
        }
        if local == written {
            Ok(Self::new("", local))
        } else {
            Err(format!("the prefix of {} is not declared", quoted(written)))
        }
    }
}

impl fmt::Display for QName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quoted(&self.local))?;
        if self.namespace.is_empty() { Ok(()) } else { write!(f, " (namespace {})", quoted(&self.namespace)) }
    }
}

/// Elements name their types by id, because a type may contain itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TypeId {
    BuiltIn(&'static str),
    Defined(NodeId),
}

pub const ANY_TYPE: TypeId = TypeId::BuiltIn("anyType");
pub const ANY_SIMPLE_TYPE: TypeId = TypeId::BuiltIn("anySimpleType");

pub struct Type {
    pub base: Option<(TypeId, Method)>,
    /// The length of the longest chain of types that it is built from.
    pub depth: usize,
    pub is_complex: bool,
    pub is_abstract: bool,
    pub blocks: Vec<Method>,
    pub attributes: Attributes,
    pub content: Content,
}

impl Type {
    pub fn simple(base: TypeId, depth: usize, simple: Simple) -> Self {
        Self {
            base: Some((base, Method::Restriction)),
            depth,
            is_complex: false,
            is_abstract: false,
            blocks: Vec::new(),
            attributes: Attributes::default(),
            content: Content::Text(Arc::new(simple)),
        }
    }

    pub fn any() -> Self {
        let anything = || Wildcard { listed: BTreeSet::new(), excludes: true, processing: Processing::Lax };
        let particle = Arc::new(Particle { term: Term::Leaf(Leaf::Any(anything())), min: 0, max: UNBOUNDED });
        Self {
            base: None,
            depth: 0,
            is_complex: true,
            is_abstract: false,
            blocks: Vec::new(),
            attributes: Attributes { uses: BTreeMap::new(), wildcard: Some(anything()) },
            content: Content::Elements { particle, mixed: true },
        }
    }
}

/// A way for one type or element to stand in for another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Extension,
    Restriction,
    Substitution,
}

#[derive(Clone)]
pub enum Content {
    Text(Arc<Simple>),
    Elements { particle: Arc<Particle<Leaf>>, mixed: bool },
}

pub enum Leaf {
    Element(Element),
    /// A global element, or a member of its substitution group.
    Reference(QName),
    Any(Wildcard),
}

pub struct Element {
    pub name: QName,
    pub ty: TypeId,
    pub is_nillable: bool,
    pub is_abstract: bool,
    pub blocks: Vec<Method>,
    pub preset: Option<Preset>,
    /// The global elements that it may stand in for.
    pub heads: Vec<QName>,
}

/// A `default` or `fixed` value.
#[derive(Clone)]
pub struct Preset {
    pub text: Arc<str>,
    pub is_fixed: bool,
}

#[derive(Clone, Default)]
pub struct Attributes {
    pub uses: BTreeMap<Arc<QName>, Arc<Attribute>>,
    pub wildcard: Option<Wildcard>,
}

#[derive(Clone)]
pub struct Attribute {
    pub ty: Arc<Simple>,
    pub usage: Usage,
    pub preset: Option<Preset>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Optional,
    Required,
    Prohibited,
}

#[derive(Clone)]
pub struct Wildcard {
    pub listed: BTreeSet<Arc<str>>,
    /// Whether it allows the namespaces that are not listed, rather than those that are.
    pub excludes: bool,
    pub processing: Processing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Processing {
    Strict,
    Lax,
    Skip,
}

impl Wildcard {
    pub fn allows(&self, namespace: &str) -> bool {
        self.listed.contains(namespace) != self.excludes
    }

    /// The union or the intersection, as `operator` is "or" or "and". The processing is that of `first`.
    pub fn combine(first: Option<Self>, second: Option<Self>, operator: fn(bool, bool) -> bool) -> Option<Self> {
        let (Some(left), Some(right)) = (&first, &second) else { return first.or(second) };
        let excludes = operator(left.excludes, right.excludes);
        let is_listed = |namespace: &&Arc<str>| operator(left.allows(namespace), right.allows(namespace)) != excludes;
        let listed = left.listed.union(&right.listed).filter(is_listed).cloned().collect();
        Some(Self { listed, excludes, processing: left.processing })
    }
}
