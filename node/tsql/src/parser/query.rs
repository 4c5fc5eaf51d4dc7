//! SELECT, set operations, and the clauses around them.

use super::{Parser, Result};
use crate::ast::{
    Assignment, CommonTable, ForJson, ForXml, ForXmlMode, Offset, OrderItem, Query, QueryBody, Select, SelectItem,
    SetOp, Top, With, XmlNamespace,
};
use crate::error::NoDraws;
use crate::lexer::Kind;
use crate::{MAX_DEPTH, ParseErrorKind};

const UNIONS: &[(&str, SetOp)] = &[("UNION ALL", SetOp::UnionAll), ("UNION", SetOp::Union), ("EXCEPT", SetOp::Except)];

/// Where a query stands, which decides what it may contain.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A statement: it may assign to variables or have INTO.
    Statement,
    /// The rows of an INSERT or a cursor.
    Rows,
    /// Inside something else, where ORDER BY must serve TOP, OFFSET, FOR XML or FOR JSON.
    Subquery,
}

fn query_of(body: QueryBody) -> Box<Query> {
    Box::new(Query {
        with: With::default(),
        body,
        order_by: Vec::new(),
        offset: None,
        for_xml: None,
        for_json: None,
        for_browse: false,
    })
}

fn assigns(body: &QueryBody) -> bool {
    matches!(body, QueryBody::Select(select) if matches!(select.items.first(), Some(SelectItem::Assign(_))))
}

fn place_without_draws(query: &Query, role: Role) -> Option<NoDraws> {
    match &query.body {
        _ if role == Role::Subquery => Some(NoDraws::Subquery),
        QueryBody::Select(select) if !select.distinct => {
            let top = select.top.as_ref().map(|_| NoDraws::Top);
            (!query.order_by.is_empty()).then_some(NoDraws::Order).or(top)
        }
        _ => Some(NoDraws::Set),
    }
}

impl Parser<'_> {
    /// Whether parentheses open here that hold a query and nothing else, unlike `((SELECT 1) + 1)`.
    pub(super) fn at_subquery(&self) -> bool {
        let mut index = self.position;
        while self.is_at(index, "(") && index - self.position <= MAX_DEPTH {
            index += 1;
            if !self.is_at(index, "(") {
                return self.is_at(index, "SELECT");
            }
            let next = self.after_parentheses(index);
            if !self.is_at(next, ")") {
                return ["UNION", "EXCEPT", "INTERSECT", "ORDER", "FOR"].iter().any(|word| self.is_at(next, word));
            }
        }
        false
    }

    /// A query with its parentheses.
    pub(super) fn subquery(&mut self) -> Result<Box<Query>> {
        self.parenthesized(|p| p.query(Role::Subquery))
    }

    /// A query that may begin with WITH and end with OPTION.
    pub(super) fn whole_query(&mut self, role: Role) -> Result<Box<Query>> {
        let with = self.with()?;
        self.query_under(with, role)
    }

    /// After its WITH.
    pub(super) fn query_under(&mut self, with: With, role: Role) -> Result<Box<Query>> {
        let mut query = self.query(role)?;
        query.with = self.query_hints(with)?;
        Ok(query)
    }

    pub(super) fn query(&mut self, role: Role) -> Result<Box<Query>> {
        self.nested(|p| {
            let (start, body) = (p.position, p.set_chain(role, UNIONS, Self::intersection)?);
            let query = p.query_clauses(body, role)?;
            place_without_draws(&query, role).map_or(Ok(()), |place| p.refuse_draws_since(start, place)).map(|()| query)
        })
    }

    fn query_clauses(&mut self, body: QueryBody, role: Role) -> Result<Box<Query>> {
        let mut query = match body {
            QueryBody::Nested(inner) if !inner.is_serialised() && !self.at("ORDER BY") => inner,
            body => query_of(body),
        };
        let order_position = self.position;
        let ordered = self.eat("ORDER BY");
        if ordered {
            query.order_by = self.order_items()?;
            query.offset = self.after("OFFSET", Self::offset)?;
        }
        self.refuse("", &["FOR XML EXPLICIT"])?;
        query.for_browse = self.eat("FOR BROWSE");
        query.for_xml = self.after("FOR XML", Self::for_xml)?;
        if query.for_xml.is_none() {
            query.for_json = self.after("FOR JSON", Self::for_json)?;
        }
        if ordered && role == Role::Subquery && query.offset.is_none() && !query.is_serialised() {
            return Err(self.error_at(order_position, ParseErrorKind::OrderByInSubquery));
        }
        Ok(query)
    }

    fn intersection(&mut self, role: Role) -> Result<QueryBody> {
        self.set_chain(role, &[("INTERSECT", SetOp::Intersect)], Self::set_operand)
    }

    fn set_chain(
        &mut self,
        role: Role,
        operators: &[(&str, SetOp)],
        operand: fn(&mut Self, Role) -> Result<QueryBody>,
    ) -> Result<QueryBody> {
        let siblings = self.open_node();
        let first = operand(self, role)?;
        let later_role = if role == Role::Statement { Role::Rows } else { role };
        let mut rest = Vec::new();
        while let Some(op) = self.eat_one(operators) {
            if assigns(&first) {
                return Err(self.error(ParseErrorKind::SelectMixesAssignment));
            }
            rest.push((op, operand(self, later_role)?));
        }
        self.close_node(siblings, !rest.is_empty())?;
        Ok(if rest.is_empty() { first } else { QueryBody::Chain { first: Box::new(first), rest } })
    }

    fn set_operand(&mut self, role: Role) -> Result<QueryBody> {
        if self.at("(") {
            let query = self.subquery()?;
            let plain = query.order_by.is_empty() && !query.is_serialised();
            return Ok(if plain { query.body } else { QueryBody::Nested(query) });
        }
        let select = self.select(role)?;
        // In a subquery, ORDER BY belongs to the SELECT TOP before it, even among set operations.
        if role == Role::Subquery && select.top.is_some() && self.eat("ORDER BY") {
            let mut query = query_of(QueryBody::Select(select));
            query.order_by = self.order_items()?;
            return Ok(QueryBody::Nested(query));
        }
        Ok(QueryBody::Select(select))
    }

    fn select(&mut self, role: Role) -> Result<Box<Select>> {
        let mut select = self.select_head()?;
        let start = self.position;
        select.items = self.list(|p| p.select_item(role == Role::Statement))?;
        let assigns = self.items_assign(&select.items, start, ParseErrorKind::SelectMixesAssignment)?;
        self.select_tail(&mut select, role == Role::Statement && !assigns)?;
        Ok(select)
    }

    fn select_head(&mut self) -> Result<Box<Select>> {
        self.expect("SELECT")?;
        Ok(Box::new(Select {
            distinct: self.eat_one(&[("DISTINCT", true), ("ALL", false)]).unwrap_or(false),
            top: self.top()?,
            items: Vec::new(),
            into: None,
            from: Vec::new(),
            filter: None,
            group_by: Vec::new(),
            having: None,
        }))
    }

    fn select_tail(&mut self, select: &mut Select, may_have_into: bool) -> Result<()> {
        if may_have_into && self.eat("INTO") {
            select.into = Some(self.object_name()?);
            self.filegroup("ON")?;
        }
        select.from = self.sources()?;
        select.filter = self.filter()?;
        if self.eat("GROUP BY") {
            select.group_by = self.list(|p| {
                p.refuse("GROUP BY ", &["ALL", "ROLLUP (", "CUBE (", "GROUPING SETS", "( )"])?;
                p.without_draws(NoDraws::Clause, Self::expr)
            })?;
            self.refuse("GROUP BY ", &["WITH ROLLUP", "WITH CUBE"])?;
        }
        select.having = self.after("HAVING", Self::condition)?;
        if self.at_window_clause() { Err(self.unsupported("named windows")) } else { Ok(()) }
    }

    pub(super) fn at_window_clause(&self) -> bool {
        self.at("WINDOW") && self.is_at(self.position + 2, "AS (")
    }

    /// Whether all of `items`, which begin at `start`, assign to variables. If only some do, the error is `mixed`.
    pub(super) fn items_assign(&self, items: &[SelectItem], start: usize, mixed: ParseErrorKind) -> Result<bool> {
        match items.iter().filter(|item| matches!(item, SelectItem::Assign(_))).count() {
            0 => Ok(false),
            count if count == items.len() => Ok(true),
            _ => Err(self.error_at(start, mixed)),
        }
    }

    pub(super) fn top(&mut self) -> Result<Option<Top>> {
        self.after("TOP", |p| {
            let count = match p.kind() {
                Kind::Integer | Kind::Decimal | Kind::Float => p.simple_value()?,
                _ => p.without_draws(NoDraws::Clause, Self::parenthesized_expr)?,
            };
            Ok(Top { count, percent: p.eat("PERCENT"), with_ties: p.eat("WITH TIES") })
        })
    }

    pub(super) fn select_item(&mut self, may_assign: bool) -> Result<SelectItem> {
        if may_assign && self.kind() == Kind::Variable && self.is_assignment_at(self.position + 1) {
            return self.assignment().map(SelectItem::Assign);
        }
        if self.at_wildcard() {
            return self.wildcard();
        }
        let alias = self.alias_before_value()?;
        let value = self.expr()?;
        Ok(SelectItem::Value { value, alias: if alias.is_some() { alias } else { self.alias_after_value()? } })
    }

    pub(super) fn assignment(&mut self) -> Result<Assignment> {
        Ok(Assignment { variable: self.variable()?, op: self.assignment_operator()?, value: self.expr()? })
    }

    fn at_wildcard(&self) -> bool {
        let mut index = self.position;
        while self.is_name_at(index) && self.is_at(index + 1, ".") {
            index += if self.is_at(index + 2, ".") { 3 } else { 2 };
        }
        self.is_at(index, "*")
    }

    fn wildcard(&mut self) -> Result<SelectItem> {
        if self.eat("*") {
            return Ok(SelectItem::Wildcard(None));
        }
        let table = self.object_name()?;
        self.expect(". *")?;
        Ok(SelectItem::Wildcard(Some(table)))
    }

    fn alias_before_value(&mut self) -> Result<Option<String>> {
        if !(self.next_is("=") && (self.is_name_at(self.position) || self.at_string())) {
            return Ok(None);
        }
        let alias = self.name_or_string()?;
        self.expect("=")?;
        Ok(Some(alias))
    }

    fn alias_after_value(&mut self) -> Result<Option<String>> {
        let present = self.eat("AS") || self.at_string() || self.at_optional_name();
        present.then(|| self.name_or_string()).transpose()
    }

    pub(super) fn order_items(&mut self) -> Result<Vec<OrderItem>> {
        self.list(|p| {
            Ok(OrderItem { value: p.without_draws(NoDraws::Clause, Self::expr)?, descending: p.descending() })
        })
    }

    /// `[ASC | DESC]`
    pub(super) fn descending(&mut self) -> bool {
        self.eat_one(&[("DESC", true), ("ASC", false)]).unwrap_or(false)
    }

    /// After OFFSET.
    fn offset(&mut self) -> Result<Offset> {
        let rows = |p: &mut Self| {
            let count = p.expr()?;
            p.expect_one(&[("ROWS", ()), ("ROW", ())]).map(|()| count)
        };
        let skip = rows(self)?;
        // `FETCH NEXT FROM` is a statement for a cursor.
        if self.is_at(self.position + 2, "FROM") || !self.eat_any(&["FETCH NEXT", "FETCH FIRST"]) {
            return Ok(Offset { skip, fetch: None });
        }
        let fetch = Some(rows(self)?);
        self.expect("ONLY")?;
        Ok(Offset { skip, fetch })
    }

    /// After FOR XML.
    fn for_xml(&mut self) -> Result<ForXml> {
        let name = Self::name_in_parentheses;
        let mode =
            self.expect_one(&[("PATH", ForXmlMode::Path), ("RAW", ForXmlMode::Raw), ("AUTO", ForXmlMode::Auto)])?;
        let row_name = if mode == ForXmlMode::Auto { None } else { name(self)? };
        let (mut root, mut typed, mut xsi_nil, mut base64) = (None, None, None, None);
        while self.eat(",") {
            self.refuse("FOR XML with ", &["XMLDATA", "XMLSCHEMA"])?;
            match self.upper().as_str() {
                "ROOT" => self.option_without_sign(&mut root, |p| Ok(name(p)?.unwrap_or_else(|| "root".into())))?,
                "TYPE" => self.option_without_sign(&mut typed, |_| Ok(()))?,
                "ELEMENTS" => self.option_without_sign(&mut xsi_nil, |p| Ok(!p.eat("ABSENT") && p.eat("XSINIL")))?,
                "BINARY" => self.option_without_sign(&mut base64, |p| p.expect("BASE64"))?,
                _ => return Err(self.expected("ROOT, TYPE, ELEMENTS or BINARY BASE64")),
            }
        }
        Ok(ForXml {
            mode,
            row_name,
            root,
            typed: typed.is_some(),
            elements: xsi_nil.is_some(),
            xsi_nil: xsi_nil == Some(true),
            binary_base64: base64.is_some(),
        })
    }

    /// After FOR JSON.
    fn for_json(&mut self) -> Result<Box<ForJson>> {
        let is_auto = self.expect_one(&[("PATH", false), ("AUTO", true)])?;
        let (mut root, mut nulls, mut unwrapped) = (None, None, None);
        while self.eat(",") {
            match self.upper().as_str() {
                "ROOT" => self.option_without_sign(&mut root, |p| {
                    Ok(p.name_in_parentheses()?.unwrap_or_else(|| "root".into()))
                })?,
                "INCLUDE_NULL_VALUES" => self.option_without_sign(&mut nulls, |_| Ok(()))?,
                "WITHOUT_ARRAY_WRAPPER" => self.option_without_sign(&mut unwrapped, |_| Ok(()))?,
                _ => return Err(self.expected("ROOT, INCLUDE_NULL_VALUES or WITHOUT_ARRAY_WRAPPER")),
            }
        }
        Ok(Box::new(ForJson {
            is_auto,
            root,
            include_null_values: nulls.is_some(),
            without_array_wrapper: unwrapped.is_some(),
        }))
    }

    /// `[('name')]`
    fn name_in_parentheses(&mut self) -> Result<Option<String>> {
        (self.at("(") && !self.at_subquery()).then(|| self.parenthesized(Self::string)).transpose()
    }

    /// Takes a WITH that introduces options, but not one that begins the next statement.
    pub(super) fn eat_with_options(&mut self) -> bool {
        let after_name = self.position + 2;
        let after_columns = if self.is_at(after_name, "(") { self.after_parentheses(after_name) } else { after_name };
        let begins_statement =
            self.next_is("XMLNAMESPACES") || (self.is_name_at(self.position + 1) && self.is_at(after_columns, "AS ("));
        !begins_statement && self.eat("WITH")
    }

    /// `[WITH [XMLNAMESPACES (...)] [, common table expression ...]]`
    pub(super) fn with(&mut self) -> Result<With> {
        let mut with = With::default();
        if !self.eat("WITH") {
            return Ok(with);
        }
        self.refuse("", &["CHANGE_TRACKING_CONTEXT ("])?;
        if self.eat("XMLNAMESPACES") {
            with.namespaces = self.parenthesized_list(Self::xml_namespace)?;
            if !self.eat(",") {
                return Ok(with);
            }
        }
        with.tables = self.list(|p| {
            let (name, columns) = (p.own_name()?, p.optional_names()?);
            p.expect("AS")?;
            Ok(CommonTable { name, columns, query: *p.subquery()? })
        })?;
        Ok(with)
    }

    fn xml_namespace(&mut self) -> Result<XmlNamespace> {
        if self.eat("DEFAULT") {
            return Ok(XmlNamespace { prefix: None, uri: self.string()? });
        }
        let uri = self.string()?;
        self.expect("AS")?;
        Ok(XmlNamespace { prefix: Some(self.name()?), uri })
    }

    /// Adds `[OPTION (...)]` to the statement's `with`.
    pub(super) fn query_hints(&mut self, mut with: With) -> Result<With> {
        if self.eat("OPTION") {
            self.parenthesized_list(|p| {
                if p.at("MAXRECURSION") {
                    p.option_without_sign(&mut with.max_recursion, |p| p.small_count("MAXRECURSION"))
                } else {
                    p.option_name().and_then(|_| p.skip_list_item())
                }
            })?;
        }
        Ok(with)
    }

    /// Passes over the rest of an item in a list in parentheses.
    pub(super) fn skip_list_item(&mut self) -> Result<()> {
        while !self.at_any(&[",", ")", ";"]) && self.kind() != Kind::End {
            if self.at("(") {
                self.skip_parentheses()?;
            } else {
                self.advance();
            }
        }
        Ok(())
    }
}
