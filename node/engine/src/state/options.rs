//! The options that SET changes. A value that Duologue would not honour is refused.

use std::time::Duration;

use duologue_tsql::ast::IsolationLevel;
use duologue_values::{Calendar, DateOrder, ErrorKind, Result, SqlError, SqlType, Value};

use super::table_id::TableId;
use crate::catalog::variables::assign;
use crate::state::language::Language;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Options {
    pub no_count: bool,
    pub xact_abort: bool,
    pub implicit_transactions: bool,
    pub cursor_close_on_commit: bool,
    pub quoted_identifier: bool,
    /// Statements are skipped until `SET NOEXEC OFF`.
    pub no_exec: bool,
    /// FMTONLY: queries give their columns, and nothing is read or changed.
    pub is_format_only: bool,
    /// NO_BROWSETABLE: results name their tables and keys.
    pub is_browsing: bool,
    pub language: Language,
    pub calendar: Calendar,
    /// ROWCOUNT; 0 is no limit.
    pub row_limit: u32,
    /// In milliseconds; -1 is for ever.
    pub lock_timeout: i32,
    /// The most bytes of a `(max)` value that a client is sent; -1 is all.
    pub text_size: i32,
    pub isolation: IsolationLevel,
    /// The table for which IDENTITY_INSERT is ON.
    pub identity_insert: Option<TableId>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            no_count: false,
            xact_abort: false,
            implicit_transactions: false,
            cursor_close_on_commit: false,
            quoted_identifier: true,
            no_exec: false,
            is_format_only: false,
            is_browsing: false,
            language: Language::default(),
            calendar: Calendar::default(),
            row_limit: 0,
            lock_timeout: -1,
            text_size: -1,
            isolation: IsolationLevel::ReadCommitted,
            identity_insert: None,
        }
    }
}

/// The switches whose behaviour is always that of ON. All others that have no field are always OFF.
const ALWAYS_ON: [&str; 5] =
    ["ANSI_NULLS", "ANSI_NULL_DFLT_ON", "ANSI_PADDING", "ANSI_WARNINGS", "CONCAT_NULL_YIELDS_NULL"];

/// The switches that make no difference: ANSI_WARNINGS overrules the first two, and the other concerns remote servers.
const WITHOUT_EFFECT: [&str; 3] = ["ARITHABORT", "ARITHIGNORE", "REMOTE_PROC_TRANSACTIONS"];

/// What `SET TEXTSIZE 0` stands for.
const DEFAULT_TEXT_SIZE: i32 = 4096;

impl Options {
    pub fn speaking(language: Language) -> Self {
        Self { language, calendar: language.calendar(), ..Self::default() }
    }

    /// That a statement may give or change.
    pub fn most_rows(&self) -> u64 {
        if self.row_limit == 0 { u64::MAX } else { self.row_limit.into() }
    }

    pub fn lock_timeout(&self) -> Option<Duration> {
        u64::try_from(self.lock_timeout).ok().map(Duration::from_millis)
    }

    /// The value of `SESSIONPROPERTY`, which knows only these switches.
    pub fn property(&self, name: &str) -> Option<bool> {
        match name.to_ascii_uppercase().as_str() {
            "ANSI_NULLS" | "ANSI_PADDING" | "ANSI_WARNINGS" | "ARITHABORT" | "CONCAT_NULL_YIELDS_NULL" => Some(true),
            "NUMERIC_ROUNDABORT" => Some(false),
            "QUOTED_IDENTIFIER" => Some(self.quoted_identifier),
            _ => None,
        }
    }

    /// The value of `@@OPTIONS`.
    pub fn bits(&self) -> i32 {
        // Those of `ALWAYS_ON`, and ARITHABORT, which ANSI_WARNINGS implies.
        const FIXED: i32 = 32 | 1024 | 16 | 8 | 4096 | 64;
        let switches = [
            (self.implicit_transactions, 2),
            (self.cursor_close_on_commit, 4),
            (self.quoted_identifier, 256),
            (self.no_count, 512),
            (self.xact_abort, 16384),
        ];
        switches.into_iter().filter(|(on, _)| *on).fold(FIXED, |bits, (_, bit)| bits | bit)
    }

    pub fn switch(&mut self, name: &str, on: bool) -> Result<()> {
        match name {
            "NOCOUNT" => self.no_count = on,
            "XACT_ABORT" => self.xact_abort = on,
            "IMPLICIT_TRANSACTIONS" => self.implicit_transactions = on,
            "NOEXEC" => self.no_exec = on,
            "FMTONLY" => self.is_format_only = on,
            "NO_BROWSETABLE" => self.is_browsing = on,
            "QUOTED_IDENTIFIER" => self.quoted_identifier = on,
            "CURSOR_CLOSE_ON_COMMIT" => self.cursor_close_on_commit = on,
            "ANSI_DEFAULTS" if on => {
                (self.implicit_transactions, self.quoted_identifier, self.cursor_close_on_commit) = (true, true, true)
            }
            _ if WITHOUT_EFFECT.contains(&name) => {}
            _ if name != "ANSI_DEFAULTS" && on == ALWAYS_ON.contains(&name) => {}
            _ => return Err(SqlError::unsupported(format_args!("SET {name} {}", if on { "ON" } else { "OFF" }))),
        }
        Ok(())
    }

    pub fn set(&mut self, name: &str, value: Value, ty: SqlType) -> Result<()> {
        let text = assign(value, ty, SqlType::SYSNAME)?;
        let text = text.as_str().unwrap_or("NULL");

        let at_least_minus_one = || {
            let number = text.parse().ok().filter(|number| *number >= -1);
            number.ok_or_else(|| {
                ErrorKind::NumberOutOfRange.with(format!("{name} must be an int from -1 up, not {text}."))
            })
        };
        match name {
            "LOCK_TIMEOUT" => self.lock_timeout = at_least_minus_one()?,
            "TEXTSIZE" => {
                self.text_size = Some(at_least_minus_one()?).filter(|size| *size != 0).unwrap_or(DEFAULT_TEXT_SIZE)
            }
            "QUERY_GOVERNOR_COST_LIMIT" if text == "0" => {}
            "ROWCOUNT" => {
                let refusal =
                    || ErrorKind::BadRowCount.with(format!("ROWCOUNT must be a number from 0 up, not {text}."));
                self.row_limit = text.parse().map_err(|_| refusal())?;
            }
            "DATEFIRST" => {
                let day = text.parse::<u8>().ok().and_then(|day| day.checked_sub(1)?.try_into().ok());
                self.calendar.first_day = day.ok_or_else(|| {
                    ErrorKind::BadDateFirst.with(format!("DATEFIRST must be from 1 to 7, not {text}."))
                })?;
            }
            "DATEFORMAT" => {
                let refusal =
                    || ErrorKind::BadDateFormat.with(format!("DATEFORMAT takes an order such as dmy, not {text}."));
                self.calendar.order = DateOrder::named(text).ok_or_else(refusal)?;
            }
            "LANGUAGE" if let Some(language) = Language::named(text) => {
                (self.language, self.calendar) = (language, language.calendar())
            }
            _ => return Err(SqlError::unsupported(format_args!("SET {name} {text}"))),
        }
        Ok(())
    }

    /// READ UNCOMMITTED is given as READ COMMITTED, under which no reader waits either.
    pub fn set_isolation(&mut self, level: IsolationLevel) -> Result<()> {
        if level == IsolationLevel::Snapshot {
            return Err(SqlError::unsupported("the isolation level SNAPSHOT"));
        }
        self.isolation = level;
        Ok(())
    }

    /// Cuts a value of a `(max)` type to TEXTSIZE.
    pub fn fit_text_size(&self, value: &mut Value, ty: SqlType) {
        let Ok(bytes) = usize::try_from(self.text_size) else { return };
        match (ty, &mut *value) {
            (SqlType::VARBINARY_MAX, Value::Binary(binary)) => binary.truncate(bytes),
            (SqlType::VARCHAR_MAX, Value::Text(text)) => *text = text.slice(0..bytes),
            (SqlType::NVARCHAR_MAX, Value::Text(text)) => *text = text.slice(0..bytes / 2),
            _ => {}
        }
    }
}
