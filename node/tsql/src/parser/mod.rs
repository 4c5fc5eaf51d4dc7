//! Recursive descent over the tokens, without backtracking. This file has the state and the bounds on nesting.
//!
//! A method named after a construct starts at the construct's first token, unless its comment says "after".

mod backup;
mod broker_ddl;
mod call;
mod certificate;
mod condition;
mod control;
mod conversation;
mod cursor;
mod database;
mod ddl;
mod dml;
mod endpoint;
mod execute;
mod expr;
mod from;
mod index;
mod merge;
mod module;
mod name;
mod notification;
mod principal;
mod query;
mod sequence;
mod session;
mod statement;
mod table;
mod tokens;

use std::mem;

use duologue_governor::{Stride, sized};

use crate::ast::{Mentions, ObjectName};
use crate::lexer::{Kind, Token, tokenize};
use crate::{DoubleQuotes, MAX_DEPTH, ParseError, ParseErrorKind};

const STEPS_PER_NODE: usize = 32;

/// The error is boxed to keep the frames of the recursion small.
type Result<T> = std::result::Result<T, Box<ParseError>>;

pub(crate) struct Parser<'a> {
    source: &'a str,
    /// Ends with [`Kind::End`].
    tokens: Vec<Token>,
    position: usize,
    double_quotes: DoubleQuotes,
    /// How deep the parser's own recursion is.
    depth: usize,
    /// The height of the tallest finished child of the node being parsed. `depth` alone would not bound the tree,
    /// since an operator puts a node above an operand that is already parsed.
    height: usize,
    flow: control::Flow,
    /// Where each NEXT VALUE FOR so far begins.
    draws: Vec<usize>,
    mentions: Option<Mentions>,
    stride: Stride,
}

/// The height of a node's earlier siblings, set aside while the node is parsed.
#[must_use]
struct Siblings(usize);

impl<'a> Parser<'a> {
    /// Applies `rule` to the whole of `source`.
    pub(crate) fn run<T: Send>(
        source: &'a str,
        double_quotes: DoubleQuotes,
        rule: fn(&mut Self) -> Result<T>,
    ) -> std::result::Result<T, ParseError> {
        sized(source.len(), source.len(), || Self::read_all(source, double_quotes, rule))
            .map_err(|interrupt| ParseError::at(source, 0, 1, interrupt.into()))?
    }

    fn read_all<T>(
        source: &'a str,
        double_quotes: DoubleQuotes,
        rule: fn(&mut Self) -> Result<T>,
    ) -> std::result::Result<T, ParseError> {
        let tokens = tokenize(source)?;
        let flow = control::Flow::default();
        let mut parser = Self {
            source,
            tokens,
            position: 0,
            double_quotes,
            depth: 0,
            height: 0,
            flow,
            draws: Vec::new(),
            mentions: None,
            stride: Stride::default(),
        };
        let tree = rule(&mut parser).map_err(|error| *error)?;
        if parser.kind() == Kind::End { Ok(tree) } else { Err(*parser.expected("nothing more")) }
    }

    pub(crate) fn mentions_in_batch(&mut self) -> Result<Mentions> {
        self.mentions = Some(Mentions::default());
        self.batch().map(|_| self.mentions.take().unwrap_or_default())
    }

    /// The name of an object that a statement uses.
    fn mentioned_name(&mut self) -> Result<ObjectName> {
        self.object_name().inspect(|name| self.mention(name))
    }

    fn mention(&mut self, name: &ObjectName) {
        self.mentions.iter_mut().for_each(|mentions| mentions.objects.push(name.clone()));
    }

    fn mention_built_in(&mut self, name: &str) {
        self.mentions.iter_mut().for_each(|mentions| mentions.built_ins.push(name.to_owned()));
    }

    /// An alias, or the name of a common table expression.
    fn own_name(&mut self) -> Result<String> {
        self.name().inspect(|name| self.mentions.iter_mut().for_each(|mentions| mentions.own_names.push(name.clone())))
    }

    /// Recurses for something that leaves no node, such as parentheses.
    fn descend<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            return Err(self.error(ParseErrorKind::NestedTooDeeply));
        }
        self.stride.advance(STEPS_PER_NODE).map_err(|interrupt| self.error(interrupt.into()))?;
        self.depth += 1;
        let tree = rule(self);
        self.depth -= 1;
        tree
    }

    /// Recurses for something that becomes a node.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let siblings = self.open_node();
        let tree = self.descend(rule);
        if tree.is_ok() {
            self.close_node(siblings, true)?;
        }
        tree
    }

    fn open_node(&mut self) -> Siblings {
        Siblings(mem::take(&mut self.height))
    }

    /// `wrapped` tells whether a node was put above what has been parsed since [`Self::open_node`].
    fn close_node(&mut self, siblings: Siblings, wrapped: bool) -> Result<()> {
        if wrapped {
            self.add_level()?;
        }
        self.height = self.height.max(siblings.0);
        Ok(())
    }

    fn add_level(&mut self) -> Result<()> {
        self.height += 1;
        if self.height > MAX_DEPTH { Err(self.error(ParseErrorKind::NestedTooDeeply)) } else { Ok(()) }
    }
}
