//! The directives that act between batches: changing the node, and the faults of a test.

use super::{Batch, Location, ScriptErrorKind};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Batch(Batch),
    Order(Order, Location),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Order {
    Connect(String),
    Kill(String),
    Start(String),
    Cut(String, String),
    Heal(String, String),
    /// The next batch is repeated until it succeeds, for up to so many seconds.
    Eventually(Option<u32>),
}

impl Order {
    pub const ALL: &[&str] = &["connect", "kill", "start", "cut", "heal", "eventually"];

    pub(super) fn read(directive: &str, rest: &str) -> Result<Self, ScriptErrorKind> {
        let words: Vec<_> = rest
            .split_whitespace()
            .take_while(|word| !word.starts_with("--"))
            .map(|word| word.trim_matches('"'))
            .collect();
        let usage = match (directive, &words[..]) {
            ("connect", &[node]) => return Ok(Self::Connect(node.into())),
            ("kill", &[node]) => return Ok(Self::Kill(node.into())),
            ("start", &[node]) => return Ok(Self::Start(node.into())),
            ("cut", &[one, other]) if !one.eq_ignore_ascii_case(other) => {
                return Ok(Self::Cut(one.into(), other.into()));
            }
            ("heal", &[one, other]) if !one.eq_ignore_ascii_case(other) => {
                return Ok(Self::Heal(one.into(), other.into()));
            }
            ("eventually", []) => return Ok(Self::Eventually(None)),
            ("eventually", [seconds]) if let Ok(seconds) = seconds.parse() => {
                return Ok(Self::Eventually(Some(seconds)));
            }
            ("connect", _) => ":connect NAME, with no options",
            ("kill", _) => ":kill NAME",
            ("start", _) => ":start NAME",
            ("cut", _) => ":cut NAME OTHER",
            ("heal", _) => ":heal NAME OTHER",
            _ => ":eventually, or :eventually SECONDS",
        };
        Err(ScriptErrorKind::Malformed(usage))
    }
}
