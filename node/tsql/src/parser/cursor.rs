//! Cursors.

use super::query::Role;
use super::{Parser, Result};
use crate::ast::{
    CursorDefinition, CursorName, CursorOption, CursorStatement, Expr, FetchDirection, NameOrVariable, StatementKind,
};

const OPTIONS: &[(&str, CursorOption)] = &[
    ("LOCAL", CursorOption::Local),
    ("GLOBAL", CursorOption::Global),
    ("FORWARD_ONLY", CursorOption::ForwardOnly),
    ("SCROLL", CursorOption::Scroll),
    ("STATIC", CursorOption::Static),
    ("INSENSITIVE", CursorOption::Static),
    ("KEYSET", CursorOption::Keyset),
    ("DYNAMIC", CursorOption::Dynamic),
    ("FAST_FORWARD", CursorOption::FastForward),
    ("READ_ONLY", CursorOption::ReadOnly),
    ("SCROLL_LOCKS", CursorOption::ScrollLocks),
    ("OPTIMISTIC", CursorOption::Optimistic),
    ("TYPE_WARNING", CursorOption::TypeWarning),
];

impl Parser<'_> {
    /// After DECLARE.
    pub(super) fn declare_cursor(&mut self) -> Result<StatementKind> {
        let cursor = NameOrVariable::Name(self.name()?);
        self.cursor_definition(cursor)
    }

    /// After SET.
    pub(super) fn assign_cursor(&mut self) -> Result<StatementKind> {
        let cursor = NameOrVariable::Variable(self.variable()?);
        self.expect("=")?;
        self.cursor_definition(cursor)
    }

    fn cursor_definition(&mut self, cursor: NameOrVariable) -> Result<StatementKind> {
        let mut options: Vec<_> = std::iter::from_fn(|| self.eat_one(OPTIONS)).collect();
        self.expect("CURSOR")?;
        options.extend(std::iter::from_fn(|| self.eat_one(OPTIONS)));
        self.expect("FOR")?;
        let mut query = self.whole_query(Role::Rows)?;
        if self.eat("FOR READ ONLY") {
            options.push(CursorOption::ReadOnly);
        } else if self.eat("FOR UPDATE") {
            options.push(CursorOption::ForUpdate);
            self.after("OF", |p| p.list(|p| p.path(false)))?;
        }
        query.with = self.query_hints(query.with)?;
        let definition = CursorDefinition { options, query };
        Ok(StatementKind::Cursor(Box::new(CursorStatement::Declare { cursor, definition })))
    }

    pub(super) fn cursor_statement(&mut self) -> Result<StatementKind> {
        self.refuse("", &["OPEN SYMMETRIC KEY"])?;
        self.refuse("", &["CLOSE SYMMETRIC KEY", "CLOSE ALL SYMMETRIC KEYS"])?;
        let statement = if self.eat("OPEN") {
            CursorStatement::Open(self.cursor_name()?)
        } else if self.eat("CLOSE") {
            CursorStatement::Close(self.cursor_name()?)
        } else if self.eat("DEALLOCATE") {
            CursorStatement::Deallocate(self.cursor_name()?)
        } else {
            self.expect("FETCH")?;
            let (direction, cursor) = (self.fetch_direction()?, self.cursor_name()?);
            let into = self.after("INTO", |p| p.list(Self::variable))?.unwrap_or_default();
            CursorStatement::Fetch { cursor, direction, into }
        };
        Ok(StatementKind::Cursor(Box::new(statement)))
    }

    /// `[[direction] FROM]`
    fn fetch_direction(&mut self) -> Result<FetchDirection> {
        let direction = match self.upper().as_str() {
            "NEXT" if self.next_is("FROM") => FetchDirection::Next,
            "PRIOR" if self.next_is("FROM") => FetchDirection::Prior,
            "FIRST" if self.next_is("FROM") => FetchDirection::First,
            "LAST" if self.next_is("FROM") => FetchDirection::Last,
            _ if self.eat("ABSOLUTE") => return self.fetch_distance().map(FetchDirection::Absolute),
            _ if self.eat("RELATIVE") => return self.fetch_distance().map(FetchDirection::Relative),
            _ => {
                self.eat("FROM");
                return Ok(FetchDirection::Next);
            }
        };
        self.advance();
        self.expect("FROM").map(|()| direction)
    }

    fn fetch_distance(&mut self) -> Result<Expr> {
        let distance = self.simple_value()?;
        self.expect("FROM").map(|()| distance)
    }

    fn cursor_name(&mut self) -> Result<CursorName> {
        let global = self.is_name_at(self.position + 1) && self.eat("GLOBAL");
        Ok(CursorName { name: self.name_or_variable()?, global })
    }
}
