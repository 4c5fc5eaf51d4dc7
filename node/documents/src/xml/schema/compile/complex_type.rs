//! `xs:complexType`: its content model, its attributes, and what it inherits.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Compiler;
use crate::xml::schema::matcher::{Particle, Term};
use crate::xml::schema::model::{
    ANY_TYPE, Attributes, Content, Leaf, Method, Processing, Type, TypeId, Usage, Wildcard,
};
use crate::xml::schema::syntax::Tag;
use crate::xml::schema::{Checked, words};

const PARTICLES: &[&str] = &["group", "all", "choice", "sequence"];

impl<'t> Compiler<'t> {
    pub(super) fn complex_type(&mut self, tag: Tag<'t>) -> Checked<Type> {
        let wrapper = tag.child(&["simpleContent", "complexContent"])?;
        let (body, base_id) = match wrapper {
            None => (tag, ANY_TYPE),
            Some(wrapper) if tag.children().count() > 1 => {
                return Err(format!("xs:{} must stand alone", wrapper.kind()));
            }
            Some(wrapper) => {
                let body = wrapper.child(&["restriction", "extension"])?;
                let body = body.ok_or_else(|| format!("xs:{} is empty", wrapper.kind()))?;
                (body, self.type_named(body, body.require("base")?)?)
            }
        };
        let method = if body.kind() == "extension" { Method::Extension } else { Method::Restriction };
        let base = self.ty(base_id)?;
        let mut depth = base.depth;
        let content = if wrapper.is_some_and(|wrapper| wrapper.kind() == "simpleContent") {
            let text = match (body.child(&["simpleType"])?, &base.content) {
                (Some(own), _) => {
                    let (text, own_depth) = self.simple(TypeId::Defined(own.id))?;
                    depth = depth.max(own_depth);
                    text
                }
                (None, Content::Text(text)) => Arc::clone(text),
                (None, Content::Elements { .. }) => {
                    return Err("the base of xs:simpleContent holds elements".to_owned());
                }
            };
            Content::Text(Arc::new(self.restrict(&text, body)?))
        } else {
            let mixed = wrapper.filter(|wrapper| wrapper.get("mixed").is_some()).unwrap_or(tag).flag("mixed")?;
            self.complex_content(body, mixed, (method == Method::Extension).then_some(&base.content))?
        };
        Ok(Type {
            base: Some((base_id, method)),
            depth: depth + 1,
            is_complex: true,
            is_abstract: tag.flag("abstract")?,
            blocks: tag.blocks(),
            attributes: self.derived_attributes(body, &base.attributes, method)?,
            content,
        })
    }

    fn complex_content(&mut self, body: Tag<'t>, mixed: bool, extended: Option<&Content>) -> Checked<Content> {
        let own = body.child(PARTICLES)?.map(|tag| self.particle(tag)).transpose()?;
        let parts = match (extended, own) {
            (Some(inherited), None) => return Ok(inherited.clone()),
            (Some(Content::Text(_)), Some(_)) => return Err("elements cannot be added to simple content".to_owned()),
            (Some(Content::Elements { particle, .. }), Some(own)) => vec![Arc::clone(particle), own],
            (None, own) => Vec::from_iter(own),
        };
        Ok(Content::Elements { particle: Particle::once(Term::Sequence(parts)), mixed })
    }

    pub(super) fn particle(&mut self, tag: Tag<'t>) -> Checked<Arc<Particle<Leaf>>> {
        self.nested(tag, |this| {
            let (min, max) = tag.occurs()?;
            let term = match tag.kind() {
                "element" if tag.get("ref").is_some() => Term::Leaf(Leaf::Reference(this.referenced(tag, "ref")?.0)),
                "element" => Term::Leaf(Leaf::Element(this.element(tag)?)),
                "any" => Term::Leaf(Leaf::Any(this.wildcard(tag)?)),
                "group" => {
                    let group = if tag.is_global() { tag } else { this.referenced(tag, "ref")?.1 };
                    this.budget.spend(group.cost())?;
                    Term::Sequence(vec![this.particle(group.child(PARTICLES)?.ok_or("xs:group is empty")?)?])
                }
                kind => {
                    let mut parts = tag.children().map(|part| this.particle(part)).collect::<Checked<Vec<_>>>()?;
                    parts.retain(|part| part.max > 0);
                    match kind {
                        "sequence" => Term::Sequence(parts),
                        "choice" => Term::Choice(parts),
                        _ if max <= 1 && parts.iter().all(|part| part.max == 1) => Term::All(parts),
                        _ => return Err("nothing in xs:all can occur more than once".to_owned()),
                    }
                }
            };
            Ok(Arc::new(Particle { term, min, max }))
        })
    }

    fn derived_attributes(&mut self, body: Tag<'t>, base: &Attributes, method: Method) -> Checked<Attributes> {
        self.budget.spend(base.uses.len() + base.wildcard.as_ref().map_or(0, |wildcard| wildcard.listed.len()))?;
        let Attributes { uses: own, mut wildcard } = self.attributes(body)?;
        if method == Method::Extension {
            if let Some(name) = own.keys().find(|&name| base.uses.contains_key(name)) {
                return Err(format!("the base type already has the attribute {name}"));
            }
            wildcard = Wildcard::combine(wildcard, base.wildcard.clone(), |left, right| left || right);
        }
        let mut uses = base.uses.clone();
        uses.extend(own);
        uses.retain(|_, attribute| attribute.usage != Usage::Prohibited);
        Ok(Attributes { uses, wildcard })
    }

    /// Those that a type or an attribute group lists.
    pub(super) fn attributes(&mut self, owner: Tag<'t>) -> Checked<Attributes> {
        self.nested(owner, |this| {
            let (mut all, mut groups) = (Attributes::default(), Vec::new());
            all.wildcard = owner.child(&["anyAttribute"])?.map(|tag| this.wildcard(tag)).transpose()?;
            for tag in owner.children() {
                if tag.kind() == "attributeGroup" {
                    let (_, group) = this.referenced(tag, "ref")?;
                    groups.push(this.attributes(group)?);
                } else if tag.kind() == "attribute" {
                    let (name, attribute) = this.attribute(tag)?;
                    if all.uses.insert(Arc::new(name.clone()), Arc::new(attribute)).is_some() {
                        return Err(format!("the attribute {name} is declared twice"));
                    }
                }
            }
            for group in groups {
                all.uses.extend(group.uses);
                all.wildcard = Wildcard::combine(all.wildcard, group.wildcard, |left, right| left && right);
            }
            Ok(all)
        })
    }

    fn wildcard(&mut self, tag: Tag<'t>) -> Checked<Wildcard> {
        let (target, written) = (tag.target_namespace(), tag.get("namespace").unwrap_or("##any"));
        self.budget.spend(written.len() + target.len() / 8)?;
        let listed: BTreeSet<_> = words(written)
            .flat_map(|word| match word {
                "##any" => vec![],
                "##other" => vec![target, ""],
                "##targetNamespace" => vec![target],
                "##local" => vec![""],
                namespace => vec![namespace],
            })
            .collect();
        let ways = [("strict", Processing::Strict), ("lax", Processing::Lax), ("skip", Processing::Skip)];
        Ok(Wildcard {
            listed: listed.into_iter().map(Arc::from).collect(),
            excludes: matches!(written, "##any" | "##other"),
            processing: tag.keyword("processContents", &ways)?.unwrap_or(Processing::Strict),
        })
    }
}
