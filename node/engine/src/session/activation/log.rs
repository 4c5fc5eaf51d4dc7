//! Where an activated procedure's output goes: PRINT and errors to the node's log, within a budget, and rows nowhere.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use duologue_broker::ActivationTask;
use duologue_governor::Mutex;
use duologue_txn::{DatabaseId, ObjectId};
use duologue_values::{SqlError, Value};
use foldhash::HashMap;

use crate::output::{Column, Done, Output};
use crate::session::engine::Engine;

/// For each queue, and for errors and other messages apart, so that chatter cannot crowd out a failure.
const LINES_PER_PERIOD: u32 = 20;
const PERIOD: Duration = Duration::from_secs(60);
const MAX_LINE_CHARS: usize = 2000;

#[derive(Default)]
pub(super) struct Budgets(Mutex<HashMap<(DatabaseId, ObjectId, bool), Budget>>);

#[derive(Default)]
struct Budget {
    period_ends: Duration,
    lines: u32,
    left_out: u64,
}

impl Budget {
    /// If a line may be written, how many have been left out since the last.
    fn spend(&mut self, now: Duration) -> Option<u64> {
        if now >= self.period_ends {
            (self.period_ends, self.lines) = (now + PERIOD, 0);
        }
        if self.lines == LINES_PER_PERIOD {
            self.left_out += 1;
            return None;
        }
        self.lines += 1;
        Some(std::mem::take(&mut self.left_out))
    }
}

pub(super) struct TaskLog<'a> {
    engine: &'a Engine,
    budgets: &'a Budgets,
    pub task: ActivationTask,
}

impl<'a> TaskLog<'a> {
    pub fn new(engine: &'a Engine, budgets: &'a Budgets, task: ActivationTask) -> Self {
        Self { engine, budgets, task }
    }

    fn write(&self, report: &SqlError, is_error: bool) {
        let now = self.engine.broker().store().clock().monotonic();
        let mut budgets = self.budgets.0.lock();
        let Some(left_out) = budgets.entry((self.task.database, self.task.queue, is_error)).or_default().spend(now)
        else {
            return;
        };
        drop(budgets);

        let catalog = self.engine.catalog();
        let database = catalog.database(self.task.database).ok();
        let queue = database.and_then(|database| database.object(self.task.queue)).map_or("", |queue| &queue.name.name);
        let (database, left_out) =
            (database.map_or("", |database| &database.name), Some(left_out).filter(|count| *count > 0));
        let text: String = report.message.chars().take(MAX_LINE_CHARS).collect();
        if is_error {
            let (number, procedure, line) = (report.number, report.procedure.as_deref(), report.line);
            tracing::warn!(database, queue, number, procedure, line, text, left_out, "an activated procedure failed");
        } else {
            tracing::info!(database, queue, text, left_out, "an activated procedure printed");
        }
    }
}

impl Output for TaskLog<'_> {
    fn columns(&mut self, _: &[Column]) {}

    fn row(&mut self, _: &[Value]) {}

    fn done(&mut self, _: Done) {}

    fn message(&mut self, message: &SqlError) {
        self.write(message, false);
    }

    fn error(&mut self, error: &SqlError) {
        self.engine.node().totals.activation_errors.fetch_add(1, Relaxed);
        self.task.report_failure(&numbered_text(error));
        self.write(error, true);
    }

    fn caught(&mut self, error: &SqlError) {
        self.task.report_caught(&numbered_text(error));
    }
}

fn numbered_text(error: &SqlError) -> String {
    format!("{}: {:.MAX_LINE_CHARS$}", error.number, error.message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_past_the_budget_are_counted_and_reported_with_the_next() {
        let mut budget = Budget::default();
        let written = (0..1000).filter_map(|_| budget.spend(Duration::from_secs(1))).count();
        assert_eq!(written, 20);
        assert_eq!(budget.spend(Duration::from_secs(60)), None);
        assert_eq!(budget.spend(Duration::from_secs(61)), Some(981));
        assert_eq!(budget.spend(Duration::from_secs(61)), Some(0));
    }
}
