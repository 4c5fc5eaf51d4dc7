//! Values: operators, literals and CASE.

use super::{Parser, Result};
use crate::ParseErrorKind;
use crate::ast::{BinaryOp, Case, ColumnName, Expr, Literal, UnaryOp};
use crate::error::{NoDraws, excerpt};
use crate::lexer::Kind;

const MAX_DIGITS: usize = 38;

const ADDITIVE: &[(&str, BinaryOp)] = &[
    ("+", BinaryOp::Add),
    ("-", BinaryOp::Subtract),
    ("&", BinaryOp::BitAnd),
    ("|", BinaryOp::BitOr),
    ("^", BinaryOp::BitXor),
];

const MULTIPLICATIVE: &[(&str, BinaryOp)] =
    &[("*", BinaryOp::Multiply), ("/", BinaryOp::Divide), ("%", BinaryOp::Modulo)];

const ASSIGNMENT: &[(&str, Option<BinaryOp>)] = &[
    ("=", None),
    ("+=", Some(BinaryOp::Add)),
    ("-=", Some(BinaryOp::Subtract)),
    ("*=", Some(BinaryOp::Multiply)),
    ("/=", Some(BinaryOp::Divide)),
    ("%=", Some(BinaryOp::Modulo)),
    ("&=", Some(BinaryOp::BitAnd)),
    ("|=", Some(BinaryOp::BitOr)),
    ("^=", Some(BinaryOp::BitXor)),
];

impl Parser<'_> {
    pub(crate) fn expr(&mut self) -> Result<Expr> {
        self.chain(ADDITIVE, Self::product)
    }

    pub(super) fn boxed_expr(&mut self) -> Result<Box<Expr>> {
        self.expr().map(Box::new)
    }

    pub(super) fn expr_or_default(&mut self) -> Result<Expr> {
        if self.eat("DEFAULT") { Ok(Expr::Default) } else { self.expr() }
    }

    /// Whether a value starts here, where one is optional and a statement could follow instead.
    pub(super) fn at_optional_expr(&self) -> bool {
        match self.kind() {
            Kind::Word => self.at_optional_name(),
            _ => self.is_expr_at(self.position),
        }
    }

    pub(super) fn is_expr_at(&self, index: usize) -> bool {
        match self.kind_at(index) {
            Kind::End => false,
            Kind::Symbol => matches!(self.text_at(index), "(" | "+" | "-" | "~"),
            Kind::Reserved => self.is_at(index, "NULL") || self.is_at(index, "CASE") || self.is_reserved_call_at(index),
            _ => true,
        }
    }

    pub(super) fn is_assignment_at(&self, index: usize) -> bool {
        ASSIGNMENT.iter().any(|(symbol, _)| self.is_at(index, symbol))
    }

    /// `=`, or `+=` and its kin, which give their operator.
    pub(super) fn assignment_operator(&mut self) -> Result<Option<BinaryOp>> {
        self.eat_one(ASSIGNMENT).ok_or_else(|| self.expected("'='"))
    }

    fn product(&mut self) -> Result<Expr> {
        self.chain(MULTIPLICATIVE, Self::factor)
    }

    fn chain(&mut self, operators: &[(&str, BinaryOp)], operand: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let siblings = self.open_node();
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Some(op) = self.eat_one(operators) {
            rest.push((op, operand(self)?));
        }
        self.close_node(siblings, !rest.is_empty())?;
        Ok(if rest.is_empty() { first } else { Expr::Chain { first: Box::new(first), rest } })
    }

    fn factor(&mut self) -> Result<Expr> {
        if let Some(op) = self.eat_one(&[("-", UnaryOp::Minus), ("+", UnaryOp::Plus), ("~", UnaryOp::BitNot)]) {
            // In T-SQL a sign binds as loosely as addition does: `8 / -2 * 2` is `8 / -(2 * 2)`.
            let operand = if op == UnaryOp::BitNot { Self::factor } else { Self::product };
            return self.nested(operand).map(|operand| Expr::Unary(op, Box::new(operand)));
        }
        let siblings = self.open_node();
        let value = self.primary().and_then(|value| self.suffixes(value));
        self.close_node(siblings, false).and(value)
    }

    fn suffixes(&mut self, mut value: Expr) -> Result<Expr> {
        loop {
            if self.at(".") && !self.next_is("NODES") {
                value = self.method_call(value)?;
            } else if self.eat("COLLATE") {
                value = Expr::Collate { operand: Box::new(value), collation: self.name()? };
            } else {
                self.refuse("", &["AT TIME ZONE"])?;
                self.refuse("the operator ", &["||", "<<", ">>", "::"])?;
                return Ok(value);
            }
            self.add_level()?;
        }
    }

    fn primary(&mut self) -> Result<Expr> {
        match self.kind() {
            Kind::Symbol if self.at("(") => self.parenthesized_expr(),
            Kind::Symbol if self.at("{") => Err(self.unsupported("ODBC escapes in braces")),
            Kind::Reserved if self.at("CASE") => self.nested(|p| p.without_draws(NoDraws::Case, Self::case)),
            Kind::Reserved if !self.at("NULL") => self.reserved_call(),
            Kind::Word | Kind::Bracketed | Kind::DoubleQuoted => self.column_or_call(),
            _ if self.eat("$ ACTION") => Ok(Expr::Column(Box::new(ColumnName { table: None, name: "$action".into() }))),
            _ => self.constant_or_variable(),
        }
    }

    /// A value or a subquery in parentheses.
    pub(super) fn parenthesized_expr(&mut self) -> Result<Expr> {
        if self.at_subquery() {
            self.nested(Self::subquery).map(Expr::Subquery)
        } else {
            self.descend(|p| p.parenthesized(Self::expr))
        }
    }

    /// What EXEC, RAISERROR and THROW take in place of an expression: a variable, or a literal with its sign.
    pub(super) fn simple_value(&mut self) -> Result<Expr> {
        let Some(op) = self.eat_one(&[("-", UnaryOp::Minus), ("+", UnaryOp::Plus)]) else {
            return self.constant_or_variable();
        };
        if !matches!(self.kind(), Kind::Integer | Kind::Decimal | Kind::Float | Kind::Money) {
            return Err(self.expected("a number"));
        }
        let number = self.constant_or_variable()?;
        Ok(if op == UnaryOp::Minus { Expr::Unary(op, Box::new(number)) } else { number })
    }

    /// A simple value, or a name that stands for its own text.
    pub(super) fn simple_value_or_word(&mut self) -> Result<Expr> {
        if self.is_name_at(self.position) {
            return self.name().map(|word| Expr::Literal(Literal::NString(word)));
        }
        self.simple_value()
    }

    fn constant_or_variable(&mut self) -> Result<Expr> {
        match self.kind() {
            Kind::Variable => self.variable().map(Expr::Variable),
            Kind::SystemVariable => {
                let name = self.advance().to_ascii_uppercase();
                self.mention_built_in(&name);
                Ok(Expr::SystemVariable(name))
            }
            Kind::String => self.string().map(Literal::String).map(Expr::Literal),
            Kind::NString => self.string().map(Literal::NString).map(Expr::Literal),
            _ => {
                let literal = self.unquoted_literal()?;
                self.advance();
                Ok(Expr::Literal(literal))
            }
        }
    }

    fn unquoted_literal(&self) -> Result<Literal> {
        let text = self.text_at(self.position);
        match self.kind() {
            Kind::Integer | Kind::Decimal => match text.parse() {
                Ok(number) => Ok(Literal::Int(number)),
                Err(_) if text.trim_start_matches('0').bytes().filter(u8::is_ascii_digit).count() > MAX_DIGITS => {
                    Err(self.error(ParseErrorKind::NumberTooLong(excerpt(text))))
                }
                Err(_) => Ok(Literal::Decimal(text.into())),
            },
            Kind::Float => match text.parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(Literal::Float(number)),
                _ => Err(self.error(ParseErrorKind::FloatOutOfRange(excerpt(text)))),
            },
            Kind::Money if text != "$." => Ok(Literal::Money(text[1..].into())),
            Kind::Binary => {
                let digits = &text[2..];
                let bytes = if digits.len() % 2 == 1 { hex::decode(format!("0{digits}")) } else { hex::decode(digits) };
                bytes.map(Literal::Binary).map_err(|_| self.expected("hexadecimal digits"))
            }
            _ if self.at("NULL") => Ok(Literal::Null),
            _ if self.at_any(&["$ IDENTITY", "$ ROWGUID", "$ PARTITION"]) => {
                Err(self.unsupported(format!("${}", self.text_at(self.position + 1).to_ascii_uppercase())))
            }
            _ => Err(self.expected("a value")),
        }
    }

    fn case(&mut self) -> Result<Expr> {
        self.expect("CASE")?;
        let case = if self.at("WHEN") {
            Case::Searched { branches: self.case_branches(Self::condition)?, otherwise: self.case_end()? }
        } else {
            Case::Simple {
                operand: self.expr()?,
                branches: self.case_branches(Self::expr)?,
                otherwise: self.case_end()?,
            }
        };
        Ok(Expr::Case(Box::new(case)))
    }

    fn case_branches<T>(&mut self, test: fn(&mut Self) -> Result<T>) -> Result<Vec<(T, Expr)>> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.at("WHEN") {
            self.expect("WHEN")?;
            let test = test(self)?;
            self.expect("THEN")?;
            branches.push((test, self.expr()?));
        }
        Ok(branches)
    }

    fn case_end(&mut self) -> Result<Option<Expr>> {
        let otherwise = self.after("ELSE", Self::expr)?;
        self.expect("END")?;
        Ok(otherwise)
    }
}
