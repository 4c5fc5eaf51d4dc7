//! Holds a document against a [`Model`], and stops at the first thing that is wrong.

use std::collections::HashSet;

use duologue_values::xml::{NodeId, NodeKind, Tree, is_space};

use super::builtin::boolean;
use super::matcher::Particle;
use super::model::{ANY_TYPE, Attributes, Content, Element, Leaf, Method, Model, Preset, Processing, QName, Type};
use super::model::{TypeId, Usage, Wildcard};
use super::simple::Simple;
use super::{Budget, Checked, quoted};

const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";
const MAX_EXPECTED_SHOWN: usize = 8;

struct Validator<'a> {
    model: &'a Model,
    tree: &'a Tree,
    budget: Budget,
}

/// An element that is still to be checked, and its declaration if it has one.
type Declared<'a> = (NodeId, Option<&'a Element>);

pub fn document(model: &Model, tree: &Tree, budget: Budget) -> Checked {
    let mut validator = Validator { model, tree, budget };
    let mut pending = Vec::new();
    let is_text = |node| tree.kind(node) == NodeKind::Text && !tree.value(node).chars().all(is_space);
    let roots = validator.elements_in(Tree::ROOT);
    if roots.is_empty() || tree.children(Tree::ROOT).any(is_text) {
        return Err("the body must hold elements, and no text beside them".to_owned());
    }
    for root in roots {
        let name = QName::of(tree, root, &mut validator.budget)?;
        let undeclared = || format!("the schema collection declares no element {name}");
        pending.push((root, Some(model.elements.get(&name).ok_or_else(undeclared)?)));
    }
    while let Some((node, declaration)) = pending.pop() {
        let children =
            validator.element(node, declaration).map_err(|problem| format!("at {}, {problem}", path(tree, node)))?;
        pending.extend(children.into_iter().rev());
    }
    Ok(())
}

/// Such as `/order/line[2]/qty`.
fn path(tree: &Tree, node: NodeId) -> String {
    let (Some(name), Some(parent)) = (tree.name(node), tree.parent(node)) else { return String::new() };
    let is_namesake = |&sibling: &NodeId| tree.name(sibling).is_some_and(|other| std::ptr::eq(other, name));
    let earlier = tree.children(parent).take_while(|&sibling| sibling != node).filter(is_namesake).count();
    let index = if earlier == 0 { String::new() } else { format!("[{}]", earlier + 1) };
    format!("{}/{:.100}{index}", path(tree, parent), name.qualified())
}

impl<'a> Validator<'a> {
    fn elements_in(&self, node: NodeId) -> Vec<NodeId> {
        self.tree.children(node).filter(|&child| self.tree.kind(child) == NodeKind::Element).collect()
    }

    fn ty(&self, id: TypeId) -> Checked<&'a Type> {
        Ok(self.model.types.get(&id).ok_or("its type is missing")?)
    }

    fn instance_attribute(&self, node: NodeId, local: &str) -> Option<&'a str> {
        let is_wanted = |&id: &NodeId| {
            self.tree.name(id).is_some_and(|name| name.local() == local && name.namespace() == Some(XSI))
        };
        self.tree.attributes(node).find(is_wanted).map(|id| self.tree.value(id).trim_matches(is_space))
    }

    /// Checks all but what is inside its children.
    fn element(&mut self, node: NodeId, declaration: Option<&'a Element>) -> Checked<Vec<Declared<'a>>> {
        let ty = self.actual_type(node, declaration)?;
        if ty.is_abstract || declaration.is_some_and(|element| element.is_abstract) {
            return Err("the element or its type is abstract".to_owned());
        }
        self.attributes(node, &ty.attributes)?;
        let (tree, children) = (self.tree, self.elements_in(node));
        let text: String =
            tree.children(node).filter(|&id| tree.kind(id) == NodeKind::Text).map(|id| tree.value(id)).collect();
        let preset = declaration.and_then(|element| element.preset.as_ref());
        let fixed = preset.filter(|preset| preset.is_fixed);
        let is_empty = text.is_empty() && children.is_empty();
        if let Some(nil) = self.instance_attribute(node, "nil") {
            match boolean(nil).ok_or("xsi:nil must be true or false")? {
                _ if declaration.is_some_and(|element| !element.is_nillable) => {
                    return Err("the element is not nillable".to_owned());
                }
                true if is_empty && fixed.is_none() => return Ok(Vec::new()),
                true => return Err("a nil element cannot have content or a fixed value".to_owned()),
                false => {}
            }
        }
        match &ty.content {
            Content::Text(_) if !children.is_empty() => Err("only text is allowed, not elements".to_owned()),
            Content::Text(simple) => {
                let text = preset.filter(|_| is_empty).map_or(text.as_str(), |preset| &preset.text);
                self.value(simple, text, preset).map(|()| Vec::new())
            }
            Content::Elements { mixed: false, .. } if !text.chars().all(is_space) => {
                Err(format!("the text {} is not allowed", quoted(text.trim_matches(is_space))))
            }
            Content::Elements { particle, .. } => match fixed {
                Some(fixed) if !is_empty && (*fixed.text != text || !children.is_empty()) => {
                    Err(format!("the content is fixed as {}", quoted(&fixed.text)))
                }
                _ => self.children(particle, &children),
            },
        }
    }

    fn actual_type(&mut self, node: NodeId, declaration: Option<&Element>) -> Checked<&'a Type> {
        let declared = declaration.map_or(ANY_TYPE, |element| element.ty);
        let Some(written) = self.instance_attribute(node, "type") else { return self.ty(declared) };
        let name = QName::resolve(self.tree, node, written, &mut self.budget)?;
        let actual = *self.model.type_names.get(&name).ok_or_else(|| format!("the xsi:type {name} is not declared"))?;
        if !self.model.may_replace(actual, declared, declaration.map_or(&[], |element| &element.blocks)) {
            return Err(format!("the xsi:type {name} cannot stand in for the declared type"));
        }
        self.ty(actual)
    }

    fn value(&mut self, simple: &Simple, text: &str, preset: Option<&Preset>) -> Checked {
        let value = simple.read(text, &mut self.budget)?;
        match preset {
            Some(Preset { text: fixed, is_fixed: true }) if simple.read(fixed, &mut self.budget)? != value => {
                Err(format!("{} is not the fixed value {}", quoted(text), quoted(fixed)))
            }
            _ => Ok(()),
        }
    }

    fn attributes(&mut self, node: NodeId, allowed: &Attributes) -> Checked {
        self.budget.spend(allowed.uses.len())?;
        let (tree, model, mut present) = (self.tree, self.model, HashSet::new());
        for id in tree.attributes(node) {
            let name = QName::of(tree, id, &mut self.budget)?;
            if name.namespace == XSI
                && matches!(&*name.local, "type" | "nil" | "schemaLocation" | "noNamespaceSchemaLocation")
            {
                continue;
            }
            let wildcard = allowed.wildcard.as_ref().filter(|wildcard| wildcard.allows(&name.namespace));
            let declaration = match (allowed.uses.get(&name), wildcard.map(|wildcard| wildcard.processing)) {
                (Some(declared), _) => Some(declared),
                (None, Some(Processing::Skip)) => None,
                (None, Some(Processing::Lax)) => model.attributes.get(&name),
                (None, Some(Processing::Strict)) if model.attributes.contains_key(&name) => model.attributes.get(&name),
                (None, _) => return Err(format!("the attribute {name} is not allowed")),
            };
            if let Some(attribute) = declaration {
                self.value(&attribute.ty, tree.value(id), attribute.preset.as_ref())
                    .map_err(|problem| format!("in the attribute {name}, {problem}"))?;
            }
            present.insert(name);
        }
        let mut required = allowed.uses.iter().filter(|(_, attribute)| attribute.usage == Usage::Required);
        match required.find(|(name, _)| !present.contains(&***name)) {
            Some((name, _)) => Err(format!("the attribute {name} is missing")),
            None => Ok(()),
        }
    }

    /// XML Schema requires that only one leaf can take each child, so the first that does is the one.
    fn children(&mut self, particle: &'a Particle<Leaf>, children: &[NodeId]) -> Checked<Vec<Declared<'a>>> {
        let (tree, model) = (self.tree, self.model);
        let mut globals = Vec::with_capacity(children.len());
        for &child in children {
            globals.push(model.elements.get(&QName::of(tree, child, &mut self.budget)?));
        }
        let (mut taken, mut expected) = (Vec::new(), Vec::new());
        let fits = particle.matches(children.len(), &mut self.budget, |leaf, at| {
            let child = children.get(at).and_then(|&child| tree.name(child));
            let accepts = child.is_some_and(|name| {
                let namespace = name.namespace().unwrap_or("");
                match leaf {
                    Leaf::Element(element) => element.name.local == name.local() && element.name.namespace == namespace,
                    Leaf::Reference(head) => globals[at].is_some_and(|global| model.may_substitute(global, head)),
                    Leaf::Any(wildcard) => wildcard.allows(namespace),
                }
            });
            if at == taken.len() && accepts {
                taken.push(leaf);
                expected.clear();
            } else if at == taken.len() && expected.len() < MAX_EXPECTED_SHOWN {
                expected.push(leaf);
            }
            accepts
        })?;
        if !fits {
            return Err(self.misfit(children.get(taken.len()).copied(), &expected)?);
        }
        let mut declared = Vec::with_capacity(children.len());
        for ((&child, leaf), global) in children.iter().zip(taken).zip(globals) {
            match leaf {
                Leaf::Element(element) => declared.push((child, Some(element))),
                Leaf::Any(Wildcard { processing: Processing::Skip, .. }) => {}
                Leaf::Any(Wildcard { processing: Processing::Strict, .. })
                    if global.is_none() && self.instance_attribute(child, "type").is_none() =>
                {
                    return Err(format!("the element {} is not declared", QName::of(tree, child, &mut self.budget)?));
                }
                Leaf::Any(_) | Leaf::Reference(_) => declared.push((child, global)),
            }
        }
        Ok(declared)
    }

    fn misfit(&mut self, found: Option<NodeId>, expected: &[&Leaf]) -> Checked<String> {
        let describe = |leaf: &&Leaf| match leaf {
            Leaf::Element(Element { name, .. }) | Leaf::Reference(name) => name.to_string(),
            Leaf::Any(_) => "an element that the wildcard allows".to_owned(),
        };
        let mut expected: Vec<_> = expected.iter().map(describe).collect();
        expected.dedup();
        let expected = if expected.is_empty() { "no more".to_owned() } else { expected.join(" or ") };
        Ok(match found {
            Some(child) => format!("expected {expected}, but found {}", QName::of(self.tree, child, &mut self.budget)?),
            None => format!("expected {expected}, but the element ends"),
        })
    }
}

impl Model {
    /// Whether `actual` is `declared`, or derives from it in ways that neither it nor `blocks` forbids.
    fn may_replace(&self, mut actual: TypeId, declared: TypeId, blocks: &[Method]) -> bool {
        let is_blocked = |method| {
            blocks.contains(&method) || self.types.get(&declared).is_some_and(|ty| ty.blocks.contains(&method))
        };
        while actual != declared {
            match self.types.get(&actual).and_then(|ty| ty.base) {
                Some((base, method)) if !is_blocked(method) => actual = base,
                _ => return false,
            }
        }
        true
    }

    fn may_substitute(&self, element: &Element, head: &QName) -> bool {
        let allows = |head: &Element| {
            !head.blocks.contains(&Method::Substitution) && self.may_replace(element.ty, head.ty, &head.blocks)
        };
        element.name == *head || (element.heads.contains(head) && self.elements.get(head).is_some_and(allows))
    }
}
