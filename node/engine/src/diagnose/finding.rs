//! One thing that is wrong, and the quoting that its fix needs.

use std::fmt::Display;

use duologue_broker::catalog::{Database, Object};
use duologue_values::Value;
use serde::{Deserialize, Serialize};

use crate::schemas;

/// The node that was asked. Others go by the address that they were reached at.
pub(super) const LOCAL: &str = "local";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Level {
    /// Messages will not get through until somebody acts.
    Error,
    Warning,
    Info,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Finding {
    pub level: Level,
    /// `None` while it is on the node that it is about.
    node: Option<String>,
    database: String,
    problem: String,
    fix: Option<String>,
}

impl Level {
    pub fn in_database(self, database: &Database, problem: impl Display) -> Finding {
        Finding {
            level: self,
            node: None,
            database: database.name.to_string(),
            problem: problem.to_string(),
            fix: None,
        }
    }
}

impl Finding {
    pub fn mended_by(self, statements: impl Into<Option<String>>) -> Self {
        Self { fix: statements.into().map(|fix| format!("USE {}; {fix};", bracketed(&self.database))), ..self }
    }

    pub fn place_at(&mut self, node: impl Display) {
        self.node.get_or_insert_with(|| node.to_string());
    }

    pub fn row(&self) -> [Value; 5] {
        let level = match self.level {
            Level::Error => "ERROR",
            Level::Warning => "WARNING",
            Level::Info => "INFO",
        };
        let Self { node, database, problem, fix, .. } = self;
        [level.into(), node.as_deref().into(), (**database).into(), (**problem).into(), fix.as_deref().into()]
    }
}

pub(super) fn bracketed(name: &str) -> String {
    format!("[{}]", name.replace(']', "]]"))
}

pub(super) fn literal(text: impl Display) -> String {
    format!("N'{}'", text.to_string().replace('\'', "''"))
}

pub(super) fn full_name(database: &Database, object: &Object) -> String {
    let schema = schemas::name_of(database, object.name.schema).unwrap_or("dbo");
    format!("{}.{}", bracketed(schema), bracketed(&object.name.name))
}
