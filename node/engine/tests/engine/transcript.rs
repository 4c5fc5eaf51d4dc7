//! A session's output as lines of text, and how they are compared with a script's.

use duologue_engine::{ClientGone, Column, Done, DoneKind, Output, TransactionChange};
use duologue_values::{SqlError, Value, display};
use futures_util::future::LocalBoxFuture;

#[derive(Default)]
pub struct Transcript {
    pub lines: Vec<String>,
    /// The optional kinds of line that are wanted.
    shown: Vec<String>,
    columns: Vec<Column>,
}

impl Transcript {
    pub fn showing(shown: &[String]) -> Self {
        Self { shown: shown.to_vec(), ..Self::default() }
    }

    fn optional(&mut self, kind: &str, line: String) {
        if self.shown.iter().any(|shown| shown == kind) {
            self.lines.push(line);
        }
    }
}

impl Output for Transcript {
    fn columns(&mut self, columns: &[Column]) {
        self.columns = columns.to_vec();
        let described = columns.iter().map(|column| {
            format!("{} {}{}", column.name, column.ty, if column.nullable { "" } else { " not null" }).trim().to_owned()
        });
        self.optional("columns", format!("columns {}", described.collect::<Vec<_>>().join(" | ")));
    }

    fn row(&mut self, values: &[Value]) {
        assert_eq!(values.len(), self.columns.len());
        let cells = values.iter().zip(&self.columns).map(|(value, column)| {
            assert!(column.nullable || !value.is_null(), "NULL in the column '{}'", column.name);
            display(value, column.ty)
        });
        self.lines.push(cells.collect::<Vec<_>>().join(" | "));
    }

    fn done(&mut self, done: Done) {
        let kind = match done.kind {
            DoneKind::Call(Some(status)) => format!("call {status}"),
            DoneKind::Call(None) => "call".to_owned(),
            other => format!("{other:?}").to_lowercase(),
        };
        let rows = done.rows.map(|rows| format!(" {rows}")).unwrap_or_default();
        let failed = if done.failed { " failed" } else { "" };
        let inside = if done.in_procedure { " inside" } else { "" };
        self.optional("done", format!("done {kind}{rows}{failed}{inside}"));
    }

    fn message(&mut self, message: &SqlError) {
        self.lines.push(format!("print {}", message.message));
    }

    fn error(&mut self, error: &SqlError) {
        self.lines.push(format!("error {} at line {} | {}", error.number, error.line, error.message));
    }

    fn flush(&mut self) -> LocalBoxFuture<'_, Result<(), ClientGone>> {
        self.optional("flush", "flush".to_owned());
        Box::pin(async { Ok(()) })
    }

    fn database_changed(&mut self, _: &str, new: &str) {
        self.optional("session", format!("database {new}"));
    }

    fn transaction_changed(&mut self, change: TransactionChange) {
        let line = match change {
            TransactionChange::Began(_) => "began",
            TransactionChange::Committed(_) => "committed",
            TransactionChange::RolledBack(_) => "rolled back",
        };
        self.optional("session", line.to_owned());
    }
}

pub fn check(expected: &[String], actual: &[String]) -> Result<(), String> {
    let same = expected.iter().zip(actual).take_while(|(expected, actual)| line_fits(expected, actual)).count();
    if same == expected.len() && same == actual.len() {
        return Ok(());
    }
    let list = |lines: &[String]| lines.iter().map(|line| format!("\n    {line}")).collect::<String>();
    Err(format!("line {} of the output differs\n  expected:{}\n  actual:{}", same + 1, list(expected), list(actual)))
}

/// An expected error may leave out its line and its message.
fn line_fits(expected: &str, actual: &str) -> bool {
    let (expected, actual): (Vec<_>, Vec<_>) =
        (expected.split('|').map(str::trim).collect(), actual.split('|').map(str::trim).collect());
    if expected[0].starts_with("error ") {
        let head_fits = actual[0] == expected[0] || actual[0].starts_with(&format!("{} at ", expected[0]));
        return head_fits && expected.get(1).is_none_or(|message| cell_fits(message, &actual[1..].join("|")));
    }
    expected.len() == actual.len() && expected.iter().zip(actual).all(|(expected, actual)| cell_fits(expected, actual))
}

fn cell_fits(expected: &str, actual: &str) -> bool {
    let part = expected.strip_prefix("...").and_then(|rest| rest.strip_suffix("..."));
    expected == "?" || expected == actual || part.is_some_and(|part| actual.contains(part))
}
