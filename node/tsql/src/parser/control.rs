//! Control flow and errors, and the checks on where such statements may stand.

use std::collections::HashMap;
use std::ops::Range;

use super::{Parser, Result};
use crate::ParseErrorKind;
use crate::ast::{Branch, Expr, RaiseError, Statement, StatementKind, Throw};
use crate::lexer::Kind;

/// What surrounds the statement being parsed. Positions are indexes of tokens.
#[derive(Default)]
pub(super) struct Flow {
    pub first_statement: usize,
    pub in_module: bool,
    pub may_return_value: bool,
    loops: usize,
    catch_blocks: usize,
    /// The extent of each TRY and CATCH block so far.
    guarded_blocks: Vec<Range<usize>>,
    /// The innermost of those around the present statement.
    guarded_block: Option<usize>,
    /// Each label in lower case, with its innermost TRY or CATCH block.
    labels: HashMap<String, Option<usize>>,
    gotos: Vec<(String, usize)>,
}

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Result<StatementKind> {
        self.block_body().map(StatementKind::Block)
    }

    /// `BEGIN ... END`
    pub(super) fn block_body(&mut self) -> Result<Vec<Statement>> {
        self.refuse("", &["BEGIN DISTRIBUTED", "BEGIN ATOMIC"])?;
        self.expect("BEGIN")?;
        let body = self.one_or_more_statements()?;
        if self.at("END TRY") || self.at("END CATCH") {
            return Err(self.expected("the END of the inner block first"));
        }
        self.expect("END")?;
        Ok(body)
    }

    pub(super) fn if_else(&mut self) -> Result<StatementKind> {
        let mut branches = Vec::new();
        loop {
            branches.push(self.branch()?);
            if !self.eat_else() {
                return Ok(StatementKind::If { branches, otherwise: None });
            }
            if !self.at("IF") {
                return Ok(StatementKind::If { branches, otherwise: Some(Box::new(self.statement()?)) });
            }
        }
    }

    /// Takes ELSE and the semicolons before it, or nothing.
    fn eat_else(&mut self) -> bool {
        let start = self.position;
        self.skip_semicolons();
        let found = self.eat("ELSE");
        if !found {
            self.position = start;
        }
        found
    }

    /// IF or WHILE, a condition and a statement.
    fn branch(&mut self) -> Result<Branch> {
        let line = self.line();
        self.advance();
        Ok(Branch { line, condition: self.condition()?, body: self.statement()? })
    }

    pub(super) fn while_loop(&mut self) -> Result<StatementKind> {
        self.flow.loops += 1;
        let branch = self.branch()?;
        self.flow.loops -= 1;
        Ok(StatementKind::While(Box::new(branch)))
    }

    pub(super) fn break_or_continue(&mut self) -> Result<StatementKind> {
        let (statement, misplaced) = if self.at("BREAK") {
            (StatementKind::Break, ParseErrorKind::BreakOutsideLoop)
        } else {
            (StatementKind::Continue, ParseErrorKind::ContinueOutsideLoop)
        };
        if self.flow.loops == 0 {
            return Err(self.error(misplaced));
        }
        self.advance();
        Ok(statement)
    }

    pub(super) fn try_catch(&mut self) -> Result<StatementKind> {
        self.expect("BEGIN TRY")?;
        let body = self.guarded(Self::one_or_more_statements)?;
        self.expect("END TRY")?;
        self.skip_semicolons();
        self.expect("BEGIN CATCH")?;
        self.flow.catch_blocks += 1;
        let handler = self.guarded(Self::statements)?;
        self.flow.catch_blocks -= 1;
        self.expect("END CATCH")?;
        Ok(StatementKind::TryCatch { body, handler })
    }

    /// The content of a block that GOTO cannot enter.
    fn guarded(&mut self, content: fn(&mut Self) -> Result<Vec<Statement>>) -> Result<Vec<Statement>> {
        let block = self.flow.guarded_blocks.len();
        self.flow.guarded_blocks.push(self.position..self.position);
        let outer = self.flow.guarded_block.replace(block);
        let statements = content(self);
        self.flow.guarded_block = outer;
        self.flow.guarded_blocks[block].end = self.position;
        statements
    }

    pub(super) fn label(&mut self) -> Result<StatementKind> {
        let start = self.position;
        let name = self.name()?;
        self.expect(":")?;
        match self.flow.labels.insert(name.to_lowercase(), self.flow.guarded_block) {
            Some(_) => Err(self.error_at(start, ParseErrorKind::DuplicateLabel(name))),
            None => Ok(StatementKind::Label(name)),
        }
    }

    pub(super) fn goto(&mut self) -> Result<StatementKind> {
        let start = self.position;
        self.expect("GOTO")?;
        let name = self.name()?;
        self.flow.gotos.push((name.clone(), start));
        Ok(StatementKind::Goto(name))
    }

    pub(super) fn check_gotos(&self) -> Result<()> {
        for (name, position) in &self.flow.gotos {
            match self.flow.labels.get(&name.to_lowercase()) {
                None => return Err(self.error_at(*position, ParseErrorKind::UnknownLabel(name.clone()))),
                Some(Some(block)) if !self.flow.guarded_blocks[*block].contains(position) => {
                    return Err(self.error_at(*position, ParseErrorKind::GotoIntoTryCatch));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    pub(super) fn return_statement(&mut self) -> Result<StatementKind> {
        self.expect("RETURN")?;
        if !self.at_optional_expr() {
            return Ok(StatementKind::Return(None));
        }
        if !self.flow.may_return_value {
            return Err(self.error(ParseErrorKind::ReturnValueNotAllowed));
        }
        Ok(StatementKind::Return(Some(self.boxed_expr()?)))
    }

    pub(super) fn print(&mut self) -> Result<StatementKind> {
        self.expect("PRINT")?;
        self.boxed_expr().map(StatementKind::Print)
    }

    pub(super) fn throw(&mut self) -> Result<StatementKind> {
        let start = self.position;
        self.expect("THROW")?;
        if matches!(self.kind(), Kind::Integer | Kind::Variable) || self.at("-") {
            let number = self.simple_value()?;
            let [message, state] = self.two_more_values()?;
            return Ok(StatementKind::Throw(Some(Box::new(Throw { number, message, state }))));
        }
        if self.at_string() {
            return Err(self.expected("an error number"));
        }
        if self.flow.catch_blocks == 0 {
            return Err(self.error_at(start, ParseErrorKind::RethrowOutsideCatch));
        }
        Ok(StatementKind::Throw(None))
    }

    pub(super) fn raise_error(&mut self) -> Result<StatementKind> {
        self.expect("RAISERROR (")?;
        let message = self.simple_value()?;
        let [severity, state] = self.two_more_values()?;
        let arguments = self.after(",", |p| p.list(Self::simple_value))?.unwrap_or_default();
        self.expect(")")?;
        let (mut log, mut no_wait, mut set_error) = (false, false, false);
        if self.eat_with_options() {
            self.list(|p| {
                match p.upper().as_str() {
                    "LOG" => log = true,
                    "NOWAIT" => no_wait = true,
                    "SETERROR" => set_error = true,
                    _ => return Err(p.expected("LOG, NOWAIT or SETERROR")),
                }
                Ok(p.advance())
            })?;
        }
        let raise = RaiseError { message, severity, state, arguments, log, no_wait, set_error };
        Ok(StatementKind::RaiseError(Box::new(raise)))
    }

    fn two_more_values(&mut self) -> Result<[Expr; 2]> {
        let mut next = || self.expect(",").and_then(|()| self.simple_value());
        Ok([next()?, next()?])
    }
}
