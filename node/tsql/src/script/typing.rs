//! A script that arrives line by line, from someone at a prompt.

use std::path::Path;
use std::{io, mem};

use super::line::Context;
use super::splitter::Progress;
use super::{Batch, Included, Location, ScriptError, Splitter};
use crate::ast::{Statement, StatementKind};
use crate::{ParseErrorKind, parse_batch};

/// Splits what is typed. Each batch counts its lines from 1.
pub struct Typing<L> {
    splitter: Splitter<L>,
    progress: Progress,
    location: Location,
}

impl<L: FnMut(&str, &Path) -> io::Result<Included>> Typing<L> {
    /// `name` stands for the file in locations.
    pub fn new(splitter: Splitter<L>, name: &Path) -> Self {
        Self { splitter, progress: Progress::default(), location: Location { file: name.into(), line: 0 } }
    }

    /// Takes one line, or several that were pasted, and gives the batches that are now to run.
    ///
    /// A fault drops the unfinished batch too, which would mean something else without the faulty line.
    pub fn enter(&mut self, lines: &str) -> Result<Vec<Batch>, ScriptError> {
        for line in lines.split('\n') {
            self.location.line = if self.is_empty() { 1 } else { self.location.line.saturating_add(1) };
            self.splitter.take_line(line, &self.location, &mut self.progress).inspect_err(|_| self.clear())?;
        }
        let has_ended = |batch: &Batch| is_blank(&batch.text) || is_finished(&batch.text);
        if self.progress.current.as_ref().is_some_and(has_ended) {
            self.progress.end_batch(1, self.splitter.on_error);
        }
        self.progress.expansion = 0;
        Ok(mem::take(&mut self.progress.batches))
    }

    /// Whether no batch has been begun.
    pub fn is_empty(&self) -> bool {
        self.progress.current.is_none()
    }

    /// Drops the unfinished batch.
    pub fn clear(&mut self) {
        self.progress = Progress::default();
    }
}

fn is_blank(text: &str) -> bool {
    let mut context = Context::Code;
    !context.scan(text) && context == Context::Code
}

/// Whether a batch is to run without waiting for `GO`.
fn is_finished(text: &str) -> bool {
    if !ends_with_semicolon(text) {
        return false;
    }
    match parse_batch(text) {
        Ok(statements) => !statements.is_empty() && !needs_go(&statements),
        Err(error) if matches!(error.kind, ParseErrorKind::UnknownLabel(_)) => false,
        // A single line is wrong, and not just unfinished, if the parser stops before what is put after it. A longer
        // batch waits, or else the rest of a block would run without its beginning.
        Err(_) => text.lines().count() == 1 && parse_batch(&format!("{text})")).is_err_and(|error| error.line == 1),
    }
}

/// A module's body runs to the end of its batch. So do variables, and a line that ends by declaring one has yet to use it.
fn needs_go(statements: &[Statement]) -> bool {
    statements.iter().enumerate().any(|(place, statement)| match statement.kind {
        StatementKind::DefineModule(_) => true,
        StatementKind::Declare(_) | StatementKind::DeclareTable { .. } => {
            statements.get(place + 1).is_none_or(|next| next.line > statement.line)
        }
        _ => false,
    })
}

/// Comments aside.
fn ends_with_semicolon(text: &str) -> bool {
    let (mut context, mut ends) = (Context::Code, false);
    for piece in text.split_inclusive(';') {
        if context.scan(piece) {
            ends = piece.ends_with(';') && context == Context::Code;
        }
    }
    ends && context == Context::Code
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::script::load_from_disk;

    /// After each entry: the text that runs, or `fault`.
    fn typed(entries: &[&str]) -> Vec<String> {
        let mut typing = Typing::new(Splitter::new(load_from_disk), Path::new("typed"));
        let texts = |batches: Vec<Batch>| batches.into_iter().map(|batch| batch.text).collect();
        entries.iter().map(|entry| typing.enter(entry).map_or("fault".into(), texts)).collect()
    }

    #[test]
    fn a_batch_runs_at_its_last_line_and_no_sooner() {
        let batches: &[&[&str]] = &[
            &["SELECT 1; -- done"],
            &["SELECT 1,;"],
            &["DECLARE @n int = 1; SELECT @n;"],
            &["DELETE T -- careful;", "WHERE n = 1;"],
            &["PRINT 'a;", "b';"],
            &["SELECT 1; /* a;", "*/"],
            &["IF 1 = 1 BEGIN PRINT 1;", "PRINT 2;", "END;"],
            &["BEGIN TRY PRINT 1;", "END TRY BEGIN CATCH END CATCH;"],
            &["DECLARE @n int;\nSELECT @n", "SELECT 2;", "GO"],
            &["CREATE PROCEDURE P AS PRINT 1;", "PRINT 2;", "GO"],
            &["DECLARE @n int;", "SET @n = 1;", "SELECT @n;", "GO"],
            &["BEGIN", "SELECT 1,;", "DELETE T;", "GO"],
        ];
        for lines in batches {
            let mut expected = vec![String::new(); lines.len() - 1];
            expected.push(lines.iter().filter(|line| **line != "GO").flat_map(|line| [line, "\n"]).collect());
            assert_eq!(typed(lines), expected);
        }
    }

    #[test]
    fn a_fault_drops_the_batch_and_keeps_the_variables() {
        let entries = [":setvar n 7", "DELETE T", "WHERE n = $(typo)", "GO", "SELECT $(n);"];
        assert_eq!(typed(&entries), ["", "", "fault", "", "SELECT 7;\n"]);
    }
}
