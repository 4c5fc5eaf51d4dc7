//! Turns schema documents into a [`Model`]. They share one set of names, which is all that an `import` needs.

mod complex_type;
mod simple_type;

use std::collections::HashMap;
use std::sync::Arc;

use duologue_values::xml::Tree;

use super::builtin::{ATOMS, LISTS};
use super::model::XS;
use super::model::{ANY_SIMPLE_TYPE, ANY_TYPE, Attribute, Content, Element, Model, Preset, QName, Type, TypeId, Usage};
use super::simple::{Simple, Variety};
use super::syntax::Tag;
use super::{Budget, Checked, quoted};

/// How deeply definitions may build on one another. It bounds every recursion over the model, and ends cycles.
const MAX_NESTING: usize = 64;

struct Compiler<'t> {
    tree: &'t Tree,
    model: Model,
    /// All but types, by the kind of the tag.
    globals: HashMap<(&'t str, QName), Tag<'t>>,
    /// The types of elements are compiled last, with any value that must fit them.
    pending: Vec<(Tag<'t>, TypeId, Option<Preset>)>,
    nesting: usize,
    budget: Budget,
}

pub fn compile(tree: &Tree, budget: Budget) -> Checked<Model> {
    let mut compiler =
        Compiler { tree, model: Model::default(), globals: HashMap::new(), pending: Vec::new(), nesting: 0, budget };
    compiler.add_built_in_types()?;
    let tags: Vec<_> =
        Tag::schemas(tree)?.into_iter().flat_map(Tag::children).filter(|tag| tag.kind() != "import").collect();
    let names = tags.iter().map(|&tag| compiler.declare(tag)).collect::<Checked<Vec<_>>>()?;
    for (tag, name) in tags.into_iter().zip(names) {
        compiler.define(tag, name).map_err(|problem| located(tag, &problem))?;
    }
    while let Some((tag, ty, preset)) = compiler.pending.pop() {
        compiler.finish_element(ty, preset).map_err(|problem| located(tag, &problem))?;
    }
    Ok(compiler.model)
}

fn located(tag: Tag<'_>, problem: &str) -> String {
    format!("in the {} {}, {problem}", tag.kind(), quoted(tag.get("name").unwrap_or("")))
}

fn too_deep() -> String {
    format!("a definition depends on itself, or definitions nest more than {MAX_NESTING} deep")
}

impl<'t> Compiler<'t> {
    fn add_built_in_types(&mut self) -> Checked {
        self.add_built_in("anyType", Type::any());
        for &(name, base, atom) in ATOMS {
            self.add_built_in(name, Type::simple(TypeId::BuiltIn(base), 0, Simple::new(Variety::Atomic(name, atom))));
        }
        for (name, item) in LISTS {
            let (item, _) = self.simple(TypeId::BuiltIn(item))?;
            self.add_built_in(name, Type::simple(ANY_SIMPLE_TYPE, 0, Simple::new(Variety::List(item))));
        }
        Ok(())
    }

    fn add_built_in(&mut self, name: &'static str, ty: Type) {
        self.model.types.insert(TypeId::BuiltIn(name), Arc::new(ty));
        self.model.type_names.insert(QName::new(XS, name), TypeId::BuiltIn(name));
    }

    fn declare(&mut self, tag: Tag<'t>) -> Checked<QName> {
        let name = tag.name(&mut self.budget)?;
        let is_repeated = match tag.kind() {
            "simpleType" | "complexType" => {
                self.model.type_names.insert(name.clone(), TypeId::Defined(tag.id)).is_some()
            }
            kind => self.globals.insert((kind, name.clone()), tag).is_some(),
        };
        if is_repeated { Err(format!("the {} {name} is declared twice", tag.kind())) } else { Ok(name) }
    }

    fn define(&mut self, tag: Tag<'t>, name: QName) -> Checked {
        match tag.kind() {
            "element" => self.element(tag).map(|element| drop(self.model.elements.insert(name, element))),
            "attribute" => self.attribute(tag).map(|(_, found)| drop(self.model.attributes.insert(name, found.into()))),
            "group" => self.particle(tag).map(drop),
            "attributeGroup" => self.attributes(tag).map(drop),
            _ => self.ty(TypeId::Defined(tag.id)).map(drop),
        }
    }

    fn finish_element(&mut self, ty: TypeId, preset: Option<Preset>) -> Checked {
        match (&self.ty(ty)?.content, preset) {
            (Content::Text(simple), Some(preset)) => simple.read(&preset.text, &mut self.budget).map(drop),
            (Content::Elements { mixed: false, .. }, Some(_)) => {
                Err("there is no text to be default or fixed".to_owned())
            }
            _ => Ok(()),
        }
    }

    /// Every recursion goes through here.
    fn nested<T>(&mut self, tag: Tag<'t>, compile: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.nesting == MAX_NESTING {
            return Err(too_deep());
        }
        self.budget.spend(tag.cost())?;
        self.nesting += 1;
        let compiled = compile(self);
        self.nesting -= 1;
        compiled
    }

    /// The global of the same kind as `tag` that one of its attributes names.
    fn referenced(&mut self, tag: Tag<'t>, attribute: &str) -> Checked<(QName, Tag<'t>)> {
        let key = (tag.kind(), QName::resolve(self.tree, tag.id, tag.require(attribute)?, &mut self.budget)?);
        match self.globals.get(&key) {
            Some(&global) => Ok((key.1, global)),
            None => Err(format!("the {} {} is not declared in the collection", key.0, key.1)),
        }
    }

    fn type_named(&mut self, tag: Tag<'t>, written: &str) -> Checked<TypeId> {
        let name = QName::resolve(self.tree, tag.id, written, &mut self.budget)?;
        self.model
            .type_names
            .get(&name)
            .copied()
            .ok_or_else(|| format!("the type {name} is not declared in the collection"))
    }

    /// The type that a tag names in an attribute, or defines in a child.
    fn type_of(&mut self, tag: Tag<'t>, attribute: &str) -> Checked<Option<TypeId>> {
        match (tag.get(attribute), tag.child(&["simpleType", "complexType"])?) {
            (Some(_), Some(_)) => Err(format!("xs:{} has both '{attribute}' and a type of its own", tag.kind())),
            (Some(written), None) => self.type_named(tag, written).map(Some),
            (None, own) => Ok(own.map(|own| TypeId::Defined(own.id))),
        }
    }

    fn ty(&mut self, id: TypeId) -> Checked<Arc<Type>> {
        let tag = match (self.model.types.get(&id), id) {
            (Some(known), _) => return Ok(Arc::clone(known)),
            (None, TypeId::BuiltIn(name)) => return Err(format!("there is no type xs:{name}")),
            (None, TypeId::Defined(id)) => Tag { tree: self.tree, id },
        };
        let compile = if tag.kind() == "simpleType" { Self::simple_type } else { Self::complex_type };
        let ty = Arc::new(self.nested(tag, |this| compile(this, tag))?);
        if ty.depth > MAX_NESTING {
            return Err(too_deep());
        }
        self.model.types.insert(id, Arc::clone(&ty));
        Ok(ty)
    }

    fn element(&mut self, tag: Tag<'t>) -> Checked<Element> {
        self.nested(tag, |this| {
            let (mut heads, mut inherited) = (Vec::new(), ANY_TYPE);
            if tag.get("substitutionGroup").is_some() {
                let (_, head) = this.referenced(tag, "substitutionGroup")?;
                let head = this.element(head)?;
                (heads, inherited) = (head.heads, head.ty);
                heads.push(head.name);
            }
            let (ty, preset) = (this.type_of(tag, "type")?.unwrap_or(inherited), tag.preset()?);
            this.pending.push((tag, ty, preset.clone()));
            let (name, blocks) = (tag.name(&mut this.budget)?, tag.blocks());
            let (is_nillable, is_abstract) = (tag.flag("nillable")?, tag.flag("abstract")?);
            Ok(Element { name, ty, is_nillable, is_abstract, blocks, preset, heads })
        })
    }

    fn attribute(&mut self, tag: Tag<'t>) -> Checked<(QName, Attribute)> {
        self.nested(tag, |this| {
            let (name, ty, inherited) = match tag.get("ref") {
                Some(written @ ("xml:lang" | "xml:space" | "xml:base" | "xml:id")) => (
                    QName::resolve(this.tree, tag.id, written, &mut this.budget)?,
                    this.simple(ANY_SIMPLE_TYPE)?.0,
                    None,
                ),
                Some(_) => {
                    let (_, global) = this.referenced(tag, "ref")?;
                    this.attribute(global).map(|(name, global)| (name, global.ty, global.preset))?
                }
                None => {
                    let ty = this.type_of(tag, "type")?.unwrap_or(ANY_SIMPLE_TYPE);
                    (tag.name(&mut this.budget)?, this.simple(ty)?.0, None)
                }
            };
            let preset = tag.preset()?.or(inherited);
            if let Some(preset) = &preset {
                ty.read(&preset.text, &mut this.budget)?;
            }
            let usages =
                [("optional", Usage::Optional), ("required", Usage::Required), ("prohibited", Usage::Prohibited)];
            Ok((name, Attribute { ty, usage: tag.keyword("use", &usages)?.unwrap_or(Usage::Optional), preset }))
        })
    }
}
