//! From a script's text to its batches.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::line::{Command, Context, split_name};
use super::{
    Batch, Encoding, Included, Location, MAX_EXPANSION, MAX_INCLUDE_DEPTH, OnError, ScriptError, ScriptErrorKind, Step,
    decode,
};

/// What including a file counts as at least, so that files that include each other many times over soon hit the limit.
const MIN_INCLUDE_COST: usize = 16 << 10;

/// Splits scripts into batches. Variables and `:on error` carry over from one script to the next.
pub struct Splitter<L> {
    loader: L,
    /// By name in lower case.
    variables: HashMap<String, String>,
    pub(super) on_error: Option<OnError>,
    encoding: Option<&'static Encoding>,
    orders: &'static [&'static str],
}
impl<L: FnMut(&str, &Path) -> io::Result<Included>> Splitter<L> {
    /// For each `:r`, `loader` gets the name as written and the path of the file that it is written in.
    pub fn new(loader: L) -> Self {
        Self { loader, variables: HashMap::new(), on_error: None, encoding: None, orders: &[] }
    }

    /// Names the encoding of included files, as for [`decode`].
    pub fn set_encoding(&mut self, encoding: Option<&'static Encoding>) {
        self.encoding = encoding;
    }

    /// Gives `$(name)` a value, as `-v` does. As in sqlcmd, a later `:setvar` replaces it.
    pub fn set_variable(&mut self, name: &str, value: impl Into<String>) {
        self.variables.insert(name.to_lowercase(), value.into());
    }

    /// The batches of a decoded script, leaving out those that hold only comments. `file` serves as its name.
    pub fn split(&mut self, file: &Path, text: &str) -> Result<Vec<Batch>, ScriptError> {
        let mut progress = Progress::default();
        self.read_file(file.into(), text, &mut progress)?;
        progress.end_batch(1, self.on_error);
        Ok(progress.batches)
    }

    /// As [`Self::split`], for a script that may have these of [`Order::ALL`]. Each ends the batch before it.
    pub fn steps(
        &mut self,
        file: &Path,
        text: &str,
        orders: &'static [&'static str],
    ) -> Result<Vec<Step>, ScriptError> {
        let mut progress = Progress::default();
        self.orders = orders;
        let read = self.read_file(file.into(), text, &mut progress);
        self.orders = &[];
        progress.end_step(self.on_error);
        read.map(|()| progress.steps)
    }

    fn read_file(&mut self, file: Arc<Path>, text: &str, progress: &mut Progress) -> Result<(), ScriptError> {
        progress.open_files.push(file.clone());
        let mut location = Location { file, line: 0 };
        for line in text.lines() {
            location.line = location.line.saturating_add(1);
            self.take_line(line, &location, progress)?;
        }
        progress.open_files.pop();
        Ok(())
    }

    pub(super) fn take_line(
        &mut self,
        line: &str,
        location: &Location,
        progress: &mut Progress,
    ) -> Result<(), ScriptError> {
        let included = self.read_line(line, location, progress);
        match included.map_err(|kind| ScriptError { location: location.clone(), kind })? {
            Some((file, text)) => self.read_file(file, &text, progress),
            None => Ok(()),
        }
    }

    /// Returns the file that the line includes, if any, with its text.
    fn read_line(
        &mut self,
        line: &str,
        location: &Location,
        progress: &mut Progress,
    ) -> Result<Option<(Arc<Path>, String)>, ScriptErrorKind> {
        let line = self.substitute(line, progress)?;
        match if progress.context == Context::Code { Command::read(&line, self.orders)? } else { None } {
            None => progress.append(&line, location),
            Some(Command::Go { repeat, comment }) => {
                progress.end_batch(repeat, self.on_error);
                let mut after = Context::Code;
                after.scan(comment);
                if let Context::BlockComment(_) = after {
                    progress.append(comment, location);
                }
            }
            Some(Command::SetVariable { name, value: Some(value) }) => self.set_variable(name, value),
            Some(Command::SetVariable { name, value: None }) => drop(self.variables.remove(&name.to_lowercase())),
            Some(Command::OnError(action)) => self.on_error = Some(action),
            Some(Command::Order(order)) => {
                progress.end_step(self.on_error);
                progress.steps.push(Step::Order(order, location.clone()));
            }
            Some(Command::Include(name)) => return self.load(name, &location.file, progress).map(Some),
        }
        Ok(None)
    }

    /// Replaces each `$(name)` outside comments. Values are not searched for further variables.
    fn substitute(&self, line: &str, progress: &mut Progress) -> Result<String, ScriptErrorKind> {
        let mut context = progress.context;
        let mut result = String::with_capacity(line.len());
        let mut rest = line;
        while let Some((before, after)) = rest.split_once("$(") {
            context.scan(before);
            result.push_str(before);
            match split_name(after) {
                (name, tail) if !name.is_empty() && tail.starts_with(')') && !context.is_comment() => {
                    let value = self.variables.get(&name.to_lowercase());
                    let value = value.ok_or_else(|| ScriptErrorKind::UndefinedVariable(name.into()))?;
                    progress.expand_by(value.len())?;
                    result.push_str(value);
                    rest = &tail[1..];
                }
                _ => {
                    result.push_str("$(");
                    rest = after;
                }
            }
        }
        result.push_str(rest);
        Ok(result)
    }

    fn load(
        &mut self,
        name: String,
        including: &Path,
        progress: &mut Progress,
    ) -> Result<(Arc<Path>, String), ScriptErrorKind> {
        if progress.open_files.len() > MAX_INCLUDE_DEPTH {
            return Err(ScriptErrorKind::IncludedTooDeeply);
        }
        let Included { path, bytes } = match (self.loader)(&name, including) {
            Ok(included) => included,
            Err(error) => return Err(ScriptErrorKind::Unreadable { name, error }),
        };
        if progress.open_files.iter().any(|open| **open == *path) {
            return Err(ScriptErrorKind::IncludeCycle(name));
        }
        progress.expand_by(bytes.len().max(MIN_INCLUDE_COST))?;
        let text = decode(&bytes, self.encoding).map_err(|error| ScriptErrorKind::Undecodable { name, error })?;
        Ok((path.into(), text))
    }
}

/// How far the splitting of one script has come.
#[derive(Default)]
pub(super) struct Progress {
    /// Up to the last order.
    steps: Vec<Step>,
    pub batches: Vec<Batch>,
    pub current: Option<Batch>,
    /// How many lines `current` has.
    lines: u32,
    /// Whether `current` has more than comments.
    has_code: bool,
    context: Context,
    open_files: Vec<Arc<Path>>,
    pub expansion: usize,
}

impl Progress {
    /// Adds a line of the script, which a variable's value may have turned into several.
    fn append(&mut self, text: &str, location: &Location) {
        let batch = self.current.get_or_insert_with(|| Batch {
            text: String::new(),
            repeat: 1,
            on_error: None,
            start: location.clone(),
            jumps: Vec::new(),
        });
        for line in text.split('\n') {
            self.lines = self.lines.saturating_add(1);
            if batch.locate(self.lines) != *location {
                batch.jumps.push((self.lines, location.clone()));
            }
            batch.text.extend([line, "\n"]);
            self.has_code |= self.context.scan(line);
            self.context.scan("\n");
        }
    }

    pub fn end_batch(&mut self, repeat: u32, on_error: Option<OnError>) {
        // An unclosed comment may have swallowed statements, so the parser must get to report it.
        let worth_running = self.has_code || self.context != Context::Code;
        if let Some(batch) = self.current.take().filter(|_| worth_running) {
            self.batches.push(Batch { repeat, on_error, ..batch });
        }
        self.lines = 0;
        self.has_code = false;
    }

    fn end_step(&mut self, on_error: Option<OnError>) {
        self.end_batch(1, on_error);
        self.steps.extend(self.batches.drain(..).map(Step::Batch));
    }

    fn expand_by(&mut self, bytes: usize) -> Result<(), ScriptErrorKind> {
        self.expansion = self.expansion.saturating_add(bytes);
        if self.expansion > MAX_EXPANSION { Err(ScriptErrorKind::TooLarge) } else { Ok(()) }
    }
}
