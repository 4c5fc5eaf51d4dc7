//! EXEC.

use super::{Parser, Result};
use crate::ParseErrorKind;
use crate::ast::{Argument, Execute, Expr, ProcedureCall, ProcedureName, StatementKind};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn execute_statement(&mut self) -> Result<StatementKind> {
        self.advance();
        self.execute().map(StatementKind::Execute)
    }

    /// After EXEC.
    pub(super) fn execute(&mut self) -> Result<Box<Execute>> {
        let execute = if self.eat("(") { self.execute_text()? } else { Execute::Procedure(self.procedure_call()?) };
        if self.eat_with_options() {
            self.list(|p| p.refuse("EXEC WITH ", &["RESULT SETS"]).and_then(|()| p.expect("RECOMPILE")))?;
        }
        Ok(Box::new(execute))
    }

    fn execute_text(&mut self) -> Result<Execute> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.eat("+") {
            if !self.at_string() && self.kind() != Kind::Variable {
                return Err(self.expected("a string or a variable"));
            }
            parts.push(self.simple_value()?);
        }
        if self.at(",") || self.at(") AT") {
            return Err(self.unsupported("linked servers"));
        }
        self.expect(")")?;
        Ok(Execute::Text(parts, self.after("AS", Self::impersonated)?))
    }

    fn procedure_call(&mut self) -> Result<ProcedureCall> {
        let status_variable = self.variable_and_equals()?;
        let procedure = match self.kind() {
            Kind::Variable => ProcedureName::Variable(self.variable()?),
            _ => ProcedureName::Object(self.object_name()?),
        };
        if let (ProcedureName::Object(name), Some(mentions)) = (&procedure, &mut self.mentions) {
            mentions.procedures.push(name.clone());
        }
        self.refuse_procedure_number()?;
        let mut arguments: Vec<Argument> = Vec::new();
        let mut more = self.at("DEFAULT") || (self.at_optional_expr() && !self.at("("));
        while more {
            let start = self.position;
            let argument = self.argument()?;
            if argument.name.is_none() && arguments.last().is_some_and(|earlier| earlier.name.is_some()) {
                return Err(self.error_at(start, ParseErrorKind::PositionalAfterNamed(arguments.len() + 1)));
            }
            arguments.push(argument);
            more = self.eat(",");
        }
        Ok(ProcedureCall { status_variable, procedure, arguments })
    }

    /// The `;2` of `procedure;2`.
    pub(super) fn refuse_procedure_number(&self) -> Result<()> {
        if self.at(";") && self.kind_at(self.position + 1) == Kind::Integer {
            return Err(self.unsupported("numbered procedures"));
        }
        Ok(())
    }

    /// `[@name =]`
    fn variable_and_equals(&mut self) -> Result<Option<String>> {
        if self.kind() != Kind::Variable || !self.next_is("=") {
            return Ok(None);
        }
        let name = self.variable()?;
        self.expect("=").map(|()| Some(name))
    }

    fn argument(&mut self) -> Result<Argument> {
        let name = self.variable_and_equals()?;
        if let (Some(_), Some(mentions)) = (&name, &mut self.mentions) {
            mentions.variables.pop();
        }
        let value = if self.eat("DEFAULT") { Expr::Default } else { self.simple_value_or_word()? };
        if self.at_any(&["OUTPUT", "OUT"]) && !matches!(value, Expr::Variable(_)) {
            return Err(self.error(ParseErrorKind::OutputOfConstant));
        }
        Ok(Argument { name, value, output: self.eat_any(&["OUTPUT", "OUT"]) })
    }
}
