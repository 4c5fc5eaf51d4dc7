//! Calls of functions and of xml methods, and the functions that have a syntax of their own.

use super::{Parser, Result};
use crate::ParseErrorKind;
use crate::ast::{Call, Case, Cast, Expr, Literal, MethodCall, ObjectName, Window, XmlMethod};
use crate::error::{NoDraws, excerpt};
use crate::keyword::Upper;
use crate::lexer::Kind;

const WITHOUT_PARENTHESES: &[&str] =
    &["CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_USER", "SESSION_USER", "SYSTEM_USER", "USER"];

const RESERVED_FUNCTIONS: &[&str] = &["COALESCE (", "NULLIF (", "LEFT (", "RIGHT (", "CONVERT (", "TRY_CONVERT ("];

const DATE_PARTS: &str = "year yy yyyy quarter qq q month mm m dayofyear dy y day dd d week wk ww weekday dw w \
    hour hh minute mi n second ss s millisecond ms microsecond mcs nanosecond ns tzoffset tz iso_week isowk isoww";

fn plain_call(name: ObjectName, arguments: Vec<Expr>) -> Box<Call> {
    Box::new(Call { name, arguments, star: false, distinct: false, within_group: Vec::new(), over: None })
}

impl Parser<'_> {
    pub(super) fn is_reserved_call_at(&self, index: usize) -> bool {
        RESERVED_FUNCTIONS.iter().chain(WITHOUT_PARENTHESES).any(|phrase| self.is_at(index, phrase))
    }

    /// A function whose name is a reserved word.
    pub(super) fn reserved_call(&mut self) -> Result<Expr> {
        if self.at_any(WITHOUT_PARENTHESES) {
            let name = self.advance();
            self.mention_built_in(name);
            return Ok(Expr::Call(plain_call(ObjectName::bare(name), Vec::new())));
        }
        if self.at_any(RESERVED_FUNCTIONS) {
            return self.nested(Self::built_in_call);
        }
        self.refuse("the function ", &["IDENTITY ("])?;
        self.refuse("", &["IDENTITYCOL", "ROWGUIDCOL"])?;
        Err(self.expected("a value"))
    }

    pub(super) fn column_or_call(&mut self) -> Result<Expr> {
        if self.kind() == Kind::Word && self.next_is("(") {
            return self.nested(Self::built_in_call);
        }
        match self.column_or_function_name()? {
            Expr::Call(call) => self.nested(|p| p.call(call, Self::expr_or_default)),
            column => Ok(column),
        }
    }

    /// A column, or a call that still lacks its arguments.
    fn column_or_function_name(&mut self) -> Result<Expr> {
        if self.at("NEXT VALUE FOR") {
            return self.next_value();
        }
        let path = self.path(true)?;
        if self.at("(") {
            let name = self.path_to_object(path)?;
            self.mention(&name);
            Ok(Expr::Call(plain_call(name, Vec::new())))
        } else {
            Ok(Expr::Column(Box::new(self.path_to_column(path)?)))
        }
    }

    fn built_in_call(&mut self) -> Result<Expr> {
        self.refuse("", &["PARSE", "TRY_PARSE", "JSON_OBJECT", "JSON_ARRAY", "JSON_OBJECTAGG", "JSON_ARRAYAGG"])?;
        let name = self.advance();
        self.mention_built_in(name);
        match Upper::new(name).as_str() {
            "CAST" => self.parenthesized(|p| p.cast(false)),
            "TRY_CAST" => self.parenthesized(|p| p.cast(true)),
            "CONVERT" => self.parenthesized(|p| p.convert(false)),
            "TRY_CONVERT" => self.parenthesized(|p| p.convert(true)),
            "IIF" => self.without_draws(NoDraws::Case, |p| p.parenthesized(Self::iif)),
            "CHOOSE" | "COALESCE" | "ISNULL" | "NULLIF" => {
                self.without_draws(NoDraws::Case, |p| p.plain_arguments(name))
            }
            "AVG" | "COUNT" | "COUNT_BIG" | "MAX" | "MIN" | "STDEV" | "STDEVP" | "STRING_AGG" | "SUM" | "VAR"
            | "VARP" => self.without_draws(NoDraws::Aggregate, |p| p.plain_arguments(name)),
            "ISJSON" => self.parenthesized(|p| p.is_json(name)),
            "TRIM" => self.parenthesized(|p| p.trim(name)),
            "DATEADD" | "DATEDIFF" | "DATEDIFF_BIG" | "DATENAME" | "DATEPART" | "DATETRUNC" | "DATE_BUCKET" => {
                self.parenthesized(|p| p.date_call(name))
            }
            _ => self.plain_arguments(name),
        }
    }

    fn plain_arguments(&mut self, name: &str) -> Result<Expr> {
        self.call(plain_call(ObjectName::bare(name), Vec::new()), Self::expr)
    }

    /// After the name.
    fn call(&mut self, mut call: Box<Call>, argument: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        self.expect("(")?;
        call.star = self.eat("*");
        if !call.star && !self.at(")") {
            call.distinct = self.eat_one(&[("DISTINCT", true), ("ALL", false)]).unwrap_or(false);
            call.arguments = self.list(argument)?;
        }
        self.expect(")")?;
        self.call_clauses(&mut call)?;
        Ok(Expr::Call(call))
    }

    fn call_clauses(&mut self, call: &mut Call) -> Result<()> {
        if self.eat("WITHIN GROUP") {
            call.within_group = self.parenthesized(|p| p.expect("ORDER BY").and_then(|()| p.order_items()))?;
        }
        self.refuse("", &["IGNORE NULLS", "RESPECT NULLS"])?;
        call.over = self.after("OVER", |p| p.without_draws(NoDraws::Clause, Self::window))?;
        Ok(())
    }

    fn window(&mut self) -> Result<Window> {
        if self.is_name_at(self.position) {
            return Err(self.unsupported("named windows"));
        }
        self.expect("(")?;
        let partition_by = self.after("PARTITION BY", |p| p.list(Self::expr))?.unwrap_or_default();
        let order_by = self.after("ORDER BY", Self::order_items)?.unwrap_or_default();
        self.refuse("a window frame with ", &["ROWS", "RANGE"])?;
        self.expect(")")?;
        Ok(Window { partition_by, order_by })
    }

    fn cast(&mut self, null_on_failure: bool) -> Result<Expr> {
        let operand = self.expr()?;
        self.expect("AS")?;
        Ok(Expr::Cast(Box::new(Cast { operand, to: self.type_name()?, style: None, null_on_failure })))
    }

    fn convert(&mut self, null_on_failure: bool) -> Result<Expr> {
        let to = self.type_name()?;
        self.expect(",")?;
        let operand = self.expr()?;
        Ok(Expr::Cast(Box::new(Cast { operand, to, style: self.after(",", Self::expr)?, null_on_failure })))
    }

    fn iif(&mut self) -> Result<Expr> {
        let condition = self.condition()?;
        self.expect(",")?;
        let branches = vec![(condition, self.expr()?)];
        self.expect(",")?;
        Ok(Expr::Case(Box::new(Case::Searched { branches, otherwise: Some(self.expr()?) })))
    }

    fn trim(&mut self, mut name: &str) -> Result<Expr> {
        // The side is not a reserved word, so `TRIM(leading)` trims a column.
        if self.next_is("FROM") || self.is_expr_at(self.position + 1) {
            name = self.eat_one(&[("LEADING", "LTRIM"), ("TRAILING", "RTRIM"), ("BOTH", name)]).unwrap_or(name);
        }
        let mut arguments = if self.at("FROM") { Vec::new() } else { vec![self.expr()?] };
        if self.eat("FROM") {
            arguments.insert(0, self.expr()?);
        }
        Ok(Expr::Call(plain_call(ObjectName::bare(name), arguments)))
    }

    /// The word for a type of JSON becomes a string, in upper case.
    fn is_json(&mut self, name: &str) -> Result<Expr> {
        let mut arguments = vec![self.expr()?];
        if self.eat(",") {
            let wanted = self.expect_one(&["VALUE", "ARRAY", "OBJECT", "SCALAR"].map(|word| (word, word)))?;
            arguments.push(Expr::Literal(Literal::String(wanted.into())));
        }
        Ok(Expr::Call(plain_call(ObjectName::bare(name), arguments)))
    }

    fn date_call(&mut self, name: &str) -> Result<Expr> {
        let start = self.position;
        let part = self.name()?;
        if !DATE_PARTS.split(' ').any(|known| known.eq_ignore_ascii_case(&part)) {
            return Err(self.error_at(start, ParseErrorKind::UnknownOption { name: part, what: "date part" }));
        }
        let mut arguments = vec![Expr::Literal(Literal::String(part))];
        while self.eat(",") {
            arguments.push(self.expr()?);
        }
        Ok(Expr::Call(plain_call(ObjectName::bare(name), arguments)))
    }

    /// Whether `.method(` is next. Method names are in lower case, which leaves `dbo.Value(...)` to be a function.
    pub(super) fn at_xml_method(&self) -> bool {
        matches!(self.text_at(self.position + 1), "value" | "query" | "exist" | "nodes" | "modify")
            && self.is_at(self.position + 2, "(")
    }

    /// After the target.
    pub(super) fn method_call(&mut self, target: Expr) -> Result<Expr> {
        self.expect(".")?;
        let method = if self.eat("VALUE (") {
            let xquery = self.xml_argument("value", 1)?;
            self.expect(",")?;
            let type_position = self.position;
            let to = crate::parse_type_name(&self.xml_argument("value", 2)?);
            XmlMethod::Value { xquery, to: to.map_err(|error| self.error_at(type_position, error.kind))? }
        } else if self.eat("QUERY (") {
            XmlMethod::Query { xquery: self.xml_argument("query", 1)? }
        } else if self.eat("EXIST (") {
            XmlMethod::Exist { xquery: self.xml_argument("exist", 1)? }
        } else if self.at("MODIFY (") {
            return Err(self.error(ParseErrorKind::ModifyInExpression));
        } else {
            return Err(self.unknown_method());
        };
        self.expect(")")?;
        Ok(Expr::Method(Box::new(MethodCall { target, method })))
    }

    /// `.modify(...)`, after the target.
    pub(super) fn modification(&mut self, target: Expr) -> Result<Expr> {
        if self.at_xml_method() && !self.next_is("MODIFY") {
            return Err(self.error(ParseErrorKind::MethodChangesNothing));
        }
        self.expect(".")?;
        if !self.eat("MODIFY") {
            return Err(self.unknown_method());
        }
        let method = XmlMethod::Modify { xquery: self.parenthesized(|p| p.xml_argument("modify", 1))? };
        Ok(Expr::Method(Box::new(MethodCall { target, method })))
    }

    /// After the dot.
    fn unknown_method(&self) -> Box<crate::ParseError> {
        if self.is_name_at(self.position) {
            self.unsupported(format!("the method .{}()", excerpt(self.text_at(self.position))))
        } else {
            self.expected("a method")
        }
    }

    pub(super) fn xml_argument(&mut self, method: &'static str, position: u8) -> Result<String> {
        if self.at_string() && !self.next_is("+") {
            self.string()
        } else {
            Err(self.error(ParseErrorKind::XmlArgumentNotLiteral { method, position }))
        }
    }
}
