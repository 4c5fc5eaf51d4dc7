//! Variables, SET options, USE and transactions.

use super::{Parser, Result};
use crate::ast::{
    Assignment, CheckIdentity, Declaration, Expr, IsolationLevel, Literal, NameOrVariable, ObjectName, SetOption,
    StatementKind, TypeName,
};
use crate::lexer::Kind;
use crate::{DoubleQuotes, ParseErrorKind};

const TRANSACTION: &[&str] = &["TRAN", "TRANSACTION"];

const SWITCHES: &[&str] = &[
    "ANSI_DEFAULTS",
    "ANSI_NULLS",
    "ANSI_NULL_DFLT_OFF",
    "ANSI_NULL_DFLT_ON",
    "ANSI_PADDING",
    "ANSI_WARNINGS",
    "ARITHABORT",
    "ARITHIGNORE",
    "CONCAT_NULL_YIELDS_NULL",
    "CURSOR_CLOSE_ON_COMMIT",
    "FMTONLY",
    "FORCEPLAN",
    "IMPLICIT_TRANSACTIONS",
    "NOCOUNT",
    "NOEXEC",
    "NO_BROWSETABLE",
    "NUMERIC_ROUNDABORT",
    "PARSEONLY",
    "QUOTED_IDENTIFIER",
    "REMOTE_PROC_TRANSACTIONS",
    "SHOWPLAN_ALL",
    "SHOWPLAN_TEXT",
    "SHOWPLAN_XML",
    "XACT_ABORT",
];

const OPTIONS_WITH_VALUES: &[&str] = &[
    "CONTEXT_INFO",
    "DATEFIRST",
    "DATEFORMAT",
    "DEADLOCK_PRIORITY",
    "LANGUAGE",
    "LOCK_TIMEOUT",
    "QUERY_GOVERNOR_COST_LIMIT",
    "ROWCOUNT",
    "TEXTSIZE",
];

const STATISTICS: &[(&str, &str)] = &[
    ("IO", "STATISTICS IO"),
    ("TIME", "STATISTICS TIME"),
    ("PROFILE", "STATISTICS PROFILE"),
    ("XML", "STATISTICS XML"),
];

const ISOLATION_LEVELS: &[(&str, IsolationLevel)] = &[
    ("READ UNCOMMITTED", IsolationLevel::ReadUncommitted),
    ("READ COMMITTED", IsolationLevel::ReadCommitted),
    ("REPEATABLE READ", IsolationLevel::RepeatableRead),
    ("SNAPSHOT", IsolationLevel::Snapshot),
    ("SERIALIZABLE", IsolationLevel::Serializable),
];

impl Parser<'_> {
    pub(super) fn declare(&mut self) -> Result<StatementKind> {
        self.expect("DECLARE")?;
        if self.is_name_at(self.position) {
            return self.declare_cursor();
        }
        if self.kind() == Kind::SystemVariable {
            return Err(self.unsupported("variables whose names begin with @@"));
        }
        if self.next_is("TABLE") || self.next_is("AS TABLE") {
            let variable = self.declared_variable()?;
            self.eat("AS");
            self.expect("TABLE")?;
            return Ok(StatementKind::DeclareTable { variable, definition: Box::new(self.table_definition()?) });
        }
        self.list(Self::declaration).map(StatementKind::Declare)
    }

    fn declaration(&mut self) -> Result<Declaration> {
        let variable = self.declared_variable()?;
        self.eat("AS");
        if self.eat("CURSOR") {
            let data_type = TypeName { schema: None, name: "cursor".into(), arguments: Vec::new() };
            return Ok(Declaration { variable, data_type, value: None });
        }
        Ok(Declaration { variable, data_type: self.type_name()?, value: self.after("=", Self::expr)? })
    }

    pub(super) fn set(&mut self) -> Result<StatementKind> {
        self.expect("SET")?;
        if self.kind() != Kind::Variable {
            return Ok(StatementKind::SetOption(Box::new(self.set_option()?)));
        }
        if self.next_is("= CURSOR") {
            return self.assign_cursor();
        }
        if self.next_is(".") {
            let variable = self.variable()?;
            let value = self.modification(Expr::Variable(variable.clone()))?;
            return Ok(StatementKind::Assign(Box::new(Assignment { variable, op: None, value })));
        }
        Ok(StatementKind::Assign(Box::new(self.assignment()?)))
    }

    fn set_option(&mut self) -> Result<SetOption> {
        self.refuse("SET ", &["OFFSETS", "FIPS_FLAGGER", "ERRLVL"])?;
        if self.eat_any(TRANSACTION) {
            self.expect("ISOLATION LEVEL")?;
            return self.expect_one(ISOLATION_LEVELS).map(SetOption::IsolationLevel);
        }
        if self.eat("IDENTITY_INSERT") {
            return Ok(SetOption::IdentityInsert { table: self.object_name()?, on: self.on_or_off()? });
        }
        if self.at_any(OPTIONS_WITH_VALUES) {
            return Ok(SetOption::Value { name: self.option_name()?, value: self.simple_value_or_word()? });
        }
        let names = if self.eat("STATISTICS") {
            self.list(|p| p.expect_one(STATISTICS).map(str::to_owned))?
        } else {
            self.list(Self::switch_name)?
        };
        let on = self.on_or_off()?;
        // This one setting takes effect as it is parsed, though not inside a module.
        if !self.flow.in_module && names.iter().any(|name| name == "QUOTED_IDENTIFIER" || name == "ANSI_DEFAULTS") {
            self.double_quotes = if on { DoubleQuotes::Name } else { DoubleQuotes::String };
        }
        Ok(SetOption::Switches { names, on })
    }

    fn switch_name(&mut self) -> Result<String> {
        match self.kind() {
            Kind::Word if self.at_any(SWITCHES) => self.option_name(),
            Kind::Word if !self.next_is("=") => Err(self.error(ParseErrorKind::UnknownSetOption(self.near()))),
            _ => Err(self.expected("a variable or an option")),
        }
    }

    pub(super) fn use_database(&mut self) -> Result<StatementKind> {
        if self.flow.in_module {
            return Err(self.error(ParseErrorKind::UseInModule));
        }
        self.expect("USE")?;
        self.name().map(StatementKind::Use)
    }

    pub(super) fn kill(&mut self) -> Result<StatementKind> {
        self.expect("KILL")?;
        if self.eat("QUERY NOTIFICATION SUBSCRIPTION") {
            return Ok(StatementKind::KillSubscription(if self.eat("ALL") { None } else { Some(self.integer()?) }));
        }
        self.refuse("KILL ", &["STATS JOB"])?;
        let session = self.integer()?;
        self.refuse("KILL ", &["WITH STATUSONLY"])?;
        Ok(StatementKind::Kill(session))
    }

    pub(super) fn dbcc(&mut self) -> Result<StatementKind> {
        self.expect("DBCC")?;
        if !self.eat("CHECKIDENT (") {
            return Err(self.unsupported(format!("DBCC {}", self.near().to_ascii_uppercase())));
        }
        let table = if self.is_name_at(self.position) {
            let ObjectName { database, schema, name } = self.object_name()?;
            let quoted =
                |part: Option<String>| part.map_or_else(String::new, |part| format!("[{}]", part.replace(']', "]]")));
            Expr::Literal(Literal::NString([database, schema, Some(name)].map(quoted).join(".")))
        } else {
            self.simple_value()?
        };
        let modes = [("RESEED", true), ("NORESEED", false), ("'RESEED'", true), ("'NORESEED'", false)];
        let reseeds = self.after(",", |p| p.expect_one(&modes))?.unwrap_or(true);
        let value = if reseeds { self.after(",", Self::simple_value)? } else { None };
        self.expect(")")?;
        let is_quiet = self.eat("WITH NO_INFOMSGS");
        Ok(StatementKind::CheckIdentity(Box::new(CheckIdentity { table, reseeds, value, is_quiet })))
    }

    pub(super) fn reconfigure(&mut self) -> Result<StatementKind> {
        self.expect("RECONFIGURE")?;
        self.eat("WITH OVERRIDE");
        Ok(StatementKind::Reconfigure)
    }

    pub(super) fn begin_transaction(&mut self) -> Result<StatementKind> {
        self.expect("BEGIN")?;
        let name = self.transaction_name()?;
        self.refuse("BEGIN TRANSACTION ", &["WITH MARK"])?;
        Ok(StatementKind::BeginTransaction(name))
    }

    pub(super) fn commit(&mut self) -> Result<StatementKind> {
        self.expect("COMMIT")?;
        self.transaction_name()?;
        // It only permits a commit to be less durable, so a fully durable one honours it.
        if self.eat("WITH (") {
            self.expect("DELAYED_DURABILITY =")?;
            self.on_or_off()?;
            self.expect(")")?;
        }
        Ok(StatementKind::Commit)
    }

    pub(super) fn rollback(&mut self) -> Result<StatementKind> {
        self.expect("ROLLBACK")?;
        self.transaction_name().map(StatementKind::Rollback)
    }

    pub(super) fn save_transaction(&mut self) -> Result<StatementKind> {
        self.expect("SAVE")?;
        if !self.eat_any(TRANSACTION) {
            return Err(self.expected("TRANSACTION"));
        }
        self.name_or_variable().map(StatementKind::SaveTransaction)
    }

    /// `[WORK | TRAN[SACTION] [name]]`
    fn transaction_name(&mut self) -> Result<Option<NameOrVariable>> {
        let named = !self.eat("WORK")
            && self.eat_any(TRANSACTION)
            && (self.kind() == Kind::Variable || self.at_optional_name());
        named.then(|| self.name_or_variable()).transpose()
    }
}
