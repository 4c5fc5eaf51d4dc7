//! One thing that is wrong.

use std::fmt::Display;

use duologue_values::Value;
use serde::{Deserialize, Serialize};

use super::fix::Fix;
use crate::catalog::Database;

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
        self.with_fix(database, problem, None)
    }

    /// The problem ends with what the fix loses, in words that the console looks for.
    pub fn with_fix<'a>(self, database: &Database, problem: impl Display, fix: impl Into<Option<Fix<'a>>>) -> Finding {
        let fix = fix.into();
        let loss = fix.as_ref().and_then(Fix::loss).map(|loss| format!(" The fix loses {loss}."));
        Finding {
            level: self,
            node: None,
            database: database.name.to_string(),
            problem: format!("{problem}{}", loss.unwrap_or_default()),
            fix: fix.map(|fix| fix.batch(database)),
        }
    }
}

impl Finding {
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
