//! Limits how many lines each place in the code may log, and says how many it left out.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::callsite::Identifier;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;

const LINES_PER_PERIOD: u32 = 100;
const PERIOD: Duration = Duration::from_secs(60);
const REPORT_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct Limit(Arc<Mutex<HashMap<Identifier, Source>>>);

#[derive(Default)]
struct Source {
    period_ends: Option<Instant>,
    lines: u32,
    left_out: Option<LeftOut>,
}

struct LeftOut {
    count: u64,
    level: Level,
    /// The message of the first.
    like: String,
}

impl Source {
    fn admits(&mut self, now: Instant) -> bool {
        if self.period_ends.is_none_or(|end| now >= end) {
            (self.period_ends, self.lines) = (Some(now + PERIOD), 0);
        }
        self.lines = self.lines.saturating_add(1);
        self.lines <= LINES_PER_PERIOD
    }
}

impl<S: Subscriber> Layer<S> for Limit {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let (metadata, mut sources) = (event.metadata(), self.0.lock());
        let source = sources.entry(metadata.callsite()).or_default();
        if metadata.target() == module_path!() || source.admits(Instant::now()) {
            return true;
        }
        let first = || LeftOut { count: 0, level: *metadata.level(), like: message_of(event) };
        source.left_out.get_or_insert_with(first).count += 1;
        false
    }
}

fn message_of(event: &Event<'_>) -> String {
    let mut message = String::new();
    event.record(&mut |field: &Field, value: &dyn Debug| {
        if field.name() == "message" {
            message = format!("{value:?}");
        }
    });
    message
}

impl Limit {
    fn report(&self) {
        let all: Vec<_> = self.0.lock().values_mut().filter_map(|source| source.left_out.take()).collect();
        for LeftOut { count: left_out, level, like } in all {
            // At the level of the lines, so that it shows whenever they would have.
            if level == Level::ERROR {
                tracing::error!(left_out, like, "too many lines of one kind");
            } else {
                tracing::warn!(left_out, like, "too many lines of one kind");
            }
        }
    }
}

/// Reports at intervals, and once more when it is dropped.
pub struct Reporter(Limit);

impl Reporter {
    pub fn start(limit: Limit) -> Self {
        let own = limit.clone();
        thread::spawn(move || {
            loop {
                thread::sleep(REPORT_EVERY);
                own.report();
            }
        });
        Self(limit)
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.0.report();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_has_its_lines_again_in_the_next_period() {
        let (mut source, start) = (Source::default(), Instant::now());
        assert_eq!((0..1000).filter(|_| source.admits(start)).count(), 100);
        assert!(!source.admits(start + PERIOD / 2));
        assert!(source.admits(start + PERIOD));
    }
}
