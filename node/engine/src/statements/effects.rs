//! What a statement changes and where it may stand, as far as its text tells.

use duologue_values::{Effect, ErrorKind, Result, SqlError};

#[derive(Clone, Copy)]
pub(crate) struct Effects {
    pub changes: Changes,
    pub in_function: InFunction,
    pub opens_transaction: Opens,
    /// Whether a name may mean something else after it. What follows is then not checked before the batch runs.
    pub renames: bool,
    /// How far one of its own errors reaches, where the table of errors does not tell.
    pub on_error: fn(&SqlError, Setting) -> Option<Effect>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Changes {
    /// At most its session and its scalar variables.
    Session,
    /// Only table variables, which are outside any transaction.
    VariableRows,
    Rows,
    Dialogs,
    /// It looks its names up as it runs, so its rights are judged again once it has its locks.
    Definitions,
    /// Databases, the endpoint or other sessions.
    Node,
}

#[derive(Clone, Copy)]
pub(crate) enum InFunction {
    Allowed,
    /// With the end of a sentence that begins "A function cannot".
    Refused(&'static str),
    /// It would send rows to the client. With its keyword.
    SendsRows(&'static str),
}

/// Whether it opens a transaction under `SET IMPLICIT_TRANSACTIONS ON`.
#[derive(Clone, Copy)]
pub(crate) enum Opens {
    Always,
    Never,
    /// If a FROM in it names an object. A call of a function is not enough.
    IfItReadsRows,
    /// If it names any object.
    IfItUsesCatalog,
}

/// Where a statement has failed.
#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub in_transaction: bool,
    pub in_dynamic_sql: bool,
}

/// A statement starts from one of these, and says where it differs.
impl Effects {
    pub const SESSION: Self = Self {
        changes: Changes::Session,
        in_function: InFunction::Allowed,
        opens_transaction: Opens::Never,
        renames: false,
        on_error: |_, _| None,
    };
    pub const VARIABLE_ROWS: Self =
        Self { changes: Changes::VariableRows, opens_transaction: Opens::Always, ..Self::SESSION };
    pub const ROWS: Self = Self::writing(Changes::Rows, Opens::Always);
    pub const DIALOGS: Self = Self::writing(Changes::Dialogs, Opens::Always);
    pub const DEFINITIONS: Self = Self::writing(Changes::Definitions, Opens::Always);
    pub const NODE: Self = Self::writing(Changes::Node, Opens::Never);

    const fn writing(changes: Changes, opens_transaction: Opens) -> Self {
        let in_function = InFunction::Refused("change tables, dialogs or definitions");
        Self { changes, in_function, opens_transaction, ..Self::SESSION }
    }

    /// Whether it writes in the transaction, which a doomed one refuses.
    pub fn writes(&self) -> bool {
        !matches!(self.changes, Changes::Session | Changes::VariableRows)
    }

    pub fn changes_rows(&self) -> bool {
        matches!(self.changes, Changes::Rows | Changes::VariableRows)
    }
}

impl InFunction {
    pub fn check(self) -> Result<()> {
        match self {
            Self::Allowed => Ok(()),
            Self::Refused(what) => Err(ErrorKind::SideEffectInFunction.with(format!("A function cannot {what}."))),
            Self::SendsRows(keyword) => {
                Err(ErrorKind::SelectInFunction.with(format!("A {keyword} in a function must assign to variables.")))
            }
        }
    }
}
