//! Script files as people save them: [`decode`] turns their bytes into text, and a [`Splitter`] turns text into batches.
//!
//! `GO`, `:setvar`, `$(name)`, `:r` and `:on error` belong to the client, so they are handled here and never reach the
//! parser. A whole file is split before any of it runs: a misspelt variable cannot leave a script half applied.

mod decode;
mod line;
mod order;
mod splitter;
#[cfg(test)]
mod tests;
mod typing;
mod uses;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

pub use decode::{DecodeError, decode};
pub use encoding_rs::Encoding;
pub use order::{Order, Step};
pub use splitter::Splitter;
use thiserror::Error;
pub use typing::Typing;

/// How deeply `:r` may nest.
const MAX_INCLUDE_DEPTH: usize = 32;

/// How many bytes variables and included files may add to one script.
const MAX_EXPANSION: usize = 1 << 30;

/// The text between two `GO` lines, with variables replaced and files included.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Batch {
    pub text: String,
    /// The `n` of `GO n`; at least 1.
    pub repeat: u32,
    /// The last `:on error` before the batch's end, if there was one.
    pub on_error: Option<OnError>,
    /// Where line 1 comes from.
    pub start: Location,
    /// The later lines that do not follow on from the line before, in order.
    jumps: Vec<(u32, Location)>,
}

impl Batch {
    /// Where a line of the batch, counted from 1, comes from.
    pub fn locate(&self, line: u32) -> Location {
        let jump = self.jumps.iter().rev().find(|(first, _)| *first <= line);
        let (first, from) = jump.map_or((1, &self.start), |(first, from)| (*first, from));
        Location { file: from.file.clone(), line: from.line.saturating_add(line.saturating_sub(first)) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnError {
    Exit,
    Ignore,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    pub file: Arc<Path>,
    /// From 1.
    pub line: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

/// A file that a loader found for `:r`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Included {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// A loader for [`Splitter::new`] that reads real files. It looks in the working directory, as sqlcmd does, and then
/// beside the including file. Scripts are often written on Windows, so a backslash separates folders everywhere.
pub fn load_from_disk(name: &str, including: &Path) -> io::Result<Included> {
    let mut path = PathBuf::from(name.replace('\\', "/"));
    if let Some(folder) = including.parent().filter(|_| !path.exists()) {
        path = folder.join(path);
    }
    fs::read(&path).map(|bytes| Included { path, bytes })
}

#[derive(Debug, Error)]
#[error("{location}: {kind}")]
pub struct ScriptError {
    pub location: Location,
    pub kind: ScriptErrorKind,
}

#[derive(Debug, Error)]
pub enum ScriptErrorKind {
    #[error("the variable $({0}) has no value; give it one with :setvar or -v")]
    UndefinedVariable(String),
    #[error("this line should read {0}")]
    Malformed(&'static str),
    #[error("the sqlcmd directive {0} is not supported")]
    UnsupportedDirective(String),
    #[error("cannot read {name}: {error}")]
    Unreadable { name: String, error: io::Error },
    #[error("cannot read {name}: {error}")]
    Undecodable { name: String, error: DecodeError },
    #[error("{0} includes itself")]
    IncludeCycle(String),
    #[error(":r is nested more than {MAX_INCLUDE_DEPTH} files deep")]
    IncludedTooDeeply,
    #[error("variables and included files add more than {} MiB to the script", MAX_EXPANSION >> 20)]
    TooLarge,
}
