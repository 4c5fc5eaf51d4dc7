//! Batches, and telling one statement from the next.

use super::{Parser, Result};
use crate::ast::{Span, Statement, StatementKind};
use crate::lexer::Kind;

const UNSUPPORTED_STATEMENTS: &[&str] = &[
    "ADD SENSITIVITY CLASSIFICATION",
    "BACKUP",
    "BULK INSERT",
    "CHECKPOINT",
    "LINENO",
    "READTEXT",
    "RESTORE",
    "SETUSER",
    "SHUTDOWN",
    "UPDATETEXT",
    "WRITETEXT",
];

/// Parses a statement from its first token.
type Rule<'a> = fn(&mut Parser<'a>) -> Result<StatementKind>;

impl<'a> Parser<'a> {
    pub(crate) fn batch(&mut self) -> Result<Vec<Statement>> {
        self.skip_semicolons();
        self.flow.first_statement = self.position;
        let statements = self.statements()?;
        if self.kind() != Kind::End {
            return Err(self.expected("a statement"));
        }
        self.check_gotos()?;
        Ok(statements)
    }

    /// Statements up to the end of the text or the END of a block. There may be none.
    pub(super) fn statements(&mut self) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            self.skip_semicolons();
            if self.kind() == Kind::End
                || (self.at("END") && !self.next_is("CONVERSATION") && !self.next_is("CONVERSATIONS WHERE"))
            {
                return Ok(statements);
            }
            statements.push(self.statement()?);
        }
    }

    pub(super) fn one_or_more_statements(&mut self) -> Result<Vec<Statement>> {
        let statements = self.statements()?;
        if statements.is_empty() { Err(self.expected("a statement")) } else { Ok(statements) }
    }

    pub(super) fn statement(&mut self) -> Result<Statement> {
        self.skip_semicolons();
        let (start, line) = (self.position, self.line());
        let kind = self.nested(self.statement_rule())?;
        let command = self.is_definition(start, &kind).then(|| self.command_from(start));
        Ok(Statement { kind, line, span: self.span_from(start), command })
    }

    fn is_definition(&self, start: usize, kind: &StatementKind) -> bool {
        match kind {
            StatementKind::Select(query) => query.new_table().is_some(),
            _ => {
                ["CREATE", "ALTER", "DROP", "GRANT", "DENY", "REVOKE", "ADD"].iter().any(|verb| self.is_at(start, verb))
            }
        }
    }

    fn command_from(&self, start: usize) -> Box<str> {
        let Span { start: mut copied_to, end } = self.span_from(start);
        let mut text = String::new();
        for index in start + 2..self.position {
            let token = self.token_at(index);
            if matches!(token.kind, Kind::String | Kind::NString | Kind::DoubleQuoted | Kind::Binary)
                && (self.is_at(index - 2, "PASSWORD =") || self.is_at(index - 2, "OLD_PASSWORD ="))
            {
                text.extend([&self.source[copied_to..token.start as usize], "'******'"]);
                copied_to = token.end as usize;
            }
        }
        (text + &self.source[copied_to..end]).into()
    }

    /// Choosing the rule apart from applying it keeps this long `match` off the stack of nested statements.
    fn statement_rule(&self) -> Rule<'a> {
        if self.kind() == Kind::Word && self.next_is(":") {
            return Self::label;
        }
        match self.upper().as_str() {
            "INSERT" if self.next_is("BULK") => Self::insert_bulk,
            "SELECT" | "INSERT" | "UPDATE" | "DELETE" | "MERGE" | "WITH" | "(" => Self::data_statement,
            "TRUNCATE" => Self::truncate,
            "BEGIN" if self.next_is("DIALOG") || self.next_is("CONVERSATION TIMER") => Self::conversation,
            "BEGIN" if self.next_is("TRAN") || self.next_is("TRANSACTION") => Self::begin_transaction,
            "BEGIN" if self.next_is("TRY") => Self::try_catch,
            "BEGIN" => Self::block,
            "SEND" | "RECEIVE" => Self::conversation,
            "PUBLISH" if self.next_is("TO") => Self::conversation,
            "END" | "GET" | "MOVE" | "RESUME" if self.next_is("CONVERSATION") => Self::conversation,
            "END" if self.next_is("CONVERSATIONS") => Self::conversation,
            "RESEND" | "DISCARD" if self.next_is("DEAD LETTERS") => Self::conversation,
            "WAITFOR" => Self::wait_for,
            "DECLARE" => Self::declare,
            "SET" => Self::set,
            "USE" => Self::use_database,
            "KILL" => Self::kill,
            "DBCC" => Self::dbcc,
            "RECONFIGURE" => Self::reconfigure,
            "IF" => Self::if_else,
            "WHILE" => Self::while_loop,
            "BREAK" | "CONTINUE" => Self::break_or_continue,
            "GOTO" => Self::goto,
            "RETURN" => Self::return_statement,
            "THROW" => Self::throw,
            "RAISERROR" => Self::raise_error,
            "PRINT" => Self::print,
            "EXEC" | "EXECUTE" if self.next_is("AS") => Self::impersonation,
            "REVERT" => Self::impersonation,
            "GRANT" | "DENY" | "REVOKE" => Self::permit,
            "OPEN" | "CLOSE" if self.next_is("MASTER KEY") => Self::key_statement,
            "BACKUP" if self.next_is("CERTIFICATE") => Self::key_statement,
            "BACKUP" if self.next_is("DATABASE") => Self::backup,
            "RESTORE" if self.next_is("DATABASE") => Self::restore,
            "EXEC" | "EXECUTE" => Self::execute_statement,
            "COMMIT" => Self::commit,
            "ROLLBACK" => Self::rollback,
            "SAVE" => Self::save_transaction,
            "OPEN" | "FETCH" | "CLOSE" | "DEALLOCATE" => Self::cursor_statement,
            "CREATE" => |p| p.if_needed("IF NOT EXISTS", Self::create),
            "ALTER" => Self::alter,
            "ADD" | "DROP" if self.next_is("SIGNATURE") || self.next_is("COUNTER SIGNATURE") => Self::signing,
            "DROP" => |p| p.if_needed("IF EXISTS", Self::drop_object),
            "ENABLE" | "DISABLE" if self.next_is("TRIGGER") => Self::enable_triggers,
            _ => Self::other_statement,
        }
    }

    fn other_statement(&mut self) -> Result<StatementKind> {
        self.refuse(
            "",
            &["BACKUP LOG", "RESTORE FILELISTONLY", "RESTORE HEADERONLY", "RESTORE LOG", "RESTORE VERIFYONLY"],
        )?;
        self.refuse("", UNSUPPORTED_STATEMENTS)?;
        if self.at("{") {
            return Err(self.unsupported("ODBC escapes in braces"));
        }
        if self.position == self.flow.first_statement && self.is_name_at(self.position) {
            return self.execute().map(StatementKind::Execute);
        }
        Err(self.expected("a statement"))
    }

    /// Whether a statement starts here with a word that is not reserved, and so could be taken for an alias or
    /// another optional name. A bare THROW is truly ambiguous, and is a name, as in SQL Server.
    pub(super) fn at_unreserved_statement(&self) -> bool {
        let next = self.position + 1;
        self.kind() == Kind::Word
            && match self.upper().as_str() {
                _ if self.next_is(":") => true,
                "SEND" => self.next_is("ON CONVERSATION"),
                "PUBLISH" => self.next_is("TO TOPIC"),
                "RECEIVE" => self.next_is("TOP") || self.next_is("*") || (self.is_expr_at(next) && !self.next_is("(")),
                "THROW" => matches!(self.kind_at(next), Kind::Integer | Kind::Variable),
                "GET" | "MOVE" | "RESUME" => self.next_is("CONVERSATION"),
                "RESEND" | "DISCARD" => self.next_is("DEAD LETTERS"),
                "ENABLE" | "DISABLE" => self.next_is("TRIGGER"),
                _ => false,
            }
    }
}
