//! The clients: a sender for each dialog, and readers on each node. They reconnect when their node is killed.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use duologue_cluster_tests::{Fate, Ledger, Node, PASSWORD, Sql, SqlError, wait_for};

use super::setup::Dialog;

const ROLL_BACK_EVERY: u64 = 7;
const LARGE_EVERY: u64 = 200;
/// The first large note on each dialog comes early, so that a short run has some.
const FIRST_LARGE: u64 = 20;
/// 1 MiB, which follows the 50 bytes of a large note's text.
const BULK: &str = "CAST(REPLICATE(CAST(REPLICATE('0123456789abcdef', 256) AS varchar(max)), 256) AS varbinary(max))";

/// A sender waits while this many of its notes have no echo, so that a long run does not end in a longer drain.
const MAX_BACKLOG: u64 = 30;
const THROTTLE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Traffic {
    pub ledger: RefCell<Ledger>,
    pub large_notes: Cell<usize>,
    /// The members of a replica set. A client of any of them connects to whichever lets it in.
    pub set: RefCell<Vec<SocketAddr>>,
    /// How many receives have returned. A reader takes its turn under the group's lock, so turns give a dialog's order.
    turns: Cell<usize>,
    arrivals: RefCell<HashMap<SocketAddr, usize>>,
    /// The number of each dialog's latest echo.
    echoes: RefCell<HashMap<String, u64>>,
    commits: Cell<usize>,
    commits_wanted: Cell<usize>,
    is_over: Cell<bool>,
}

impl Traffic {
    pub async fn send(&self, dialog: &Dialog) -> Result<()> {
        let Dialog { name, node, handle } = dialog;
        let mut sql = self.reconnect(*node).await?;
        for number in (1..).take_while(|_| !self.is_over.get()) {
            let commits = number % ROLL_BACK_EVERY != 0;
            let batch = format!(
                "DECLARE @dialog uniqueidentifier = '{handle}';
                DECLARE @body varbinary(max) = CAST(CAST('{name} {number}' AS char(50)) AS varbinary(max)) + {};
                BEGIN TRANSACTION;
                SEND ON CONVERSATION @dialog MESSAGE TYPE Note (@body);
                INSERT Departures VALUES ('{name}', {number});
                {};",
                if is_large(number) { BULK } else { "0x" },
                if commits { "COMMIT" } else { "ROLLBACK" }
            );
            let answered = was_answered(sql.run(&batch).await)?;
            let fate = match (commits, answered) {
                (false, _) => Fate::RolledBack,
                (true, true) => Fate::Acknowledged,
                (true, false) => Fate::InDoubt,
            };
            self.ledger.borrow_mut().sent_with_row(&format!("Note {name}"), number, fate);
            self.commits.update(|commits| commits + usize::from(fate == Fate::Acknowledged));
            if !answered {
                sql = self.reconnect(*node).await?;
            }
            while number > self.latest_echo(dialog) + MAX_BACKLOG && self.senders_may_wait() {
                tokio::time::sleep(THROTTLE).await;
            }
        }
        Ok(())
    }

    /// Ends only with an error.
    pub async fn read(&self, node: SocketAddr) -> Result<()> {
        loop {
            let mut sql = self.reconnect(node).await?;
            while was_answered(self.read_one(node, &mut sql).await)? {}
        }
    }

    async fn read_one(&self, node: SocketAddr, sql: &mut Sql) -> Result<(), SqlError> {
        let receive = format!(
            "DECLARE @dialog uniqueidentifier, @kind nvarchar(128), @body varbinary(max);
            BEGIN TRANSACTION;
            WAITFOR (
                RECEIVE TOP (1) @dialog = conversation_handle, @kind = message_type_name, @body = message_body FROM Inbox
            );
            IF DATALENGTH(@body) > 50
                IF SUBSTRING(@body, 51, DATALENGTH(@body)) <> {BULK} THROW 50000, 'a large note has changed', 1;
            SELECT CONCAT(@dialog, ' ', @kind, ' ', DATALENGTH(@body), ' ', CAST(SUBSTRING(@body, 1, 50) AS varchar(50)));"
        );
        let received = sql.column::<String>(&receive).await?.concat();
        let [handle, kind, length, name, number] = received.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("received {received:?}")
        };
        let (length, number): (usize, u64) = (length.parse().expect("a length"), number.parse().expect("a number"));
        assert_eq!(length > 50, kind == "Note" && is_large(number), "received {received:?}");
        let turn = self.turns.replace(self.turns.get() + 1);
        let commit = format!(
            "DECLARE @dialog uniqueidentifier = '{handle}';
            INSERT Arrivals VALUES ({turn}, '{kind}', '{name} {number}');
            IF '{kind}' = 'Note' SEND ON CONVERSATION @dialog MESSAGE TYPE Echo ('{name} {number}');
            COMMIT;"
        );
        // The test may drop this reader before the answer comes, so the ledger is told when the try ends either way.
        let mut attempt =
            Attempt { ledger: &self.ledger, stream: format!("{kind} {name}"), number, fate: Fate::InDoubt };
        sql.run(&commit).await?;
        attempt.fate = Fate::Acknowledged;

        self.large_notes.update(|count| count + usize::from(length > 50));
        *self.arrivals.borrow_mut().entry(node).or_default() += 1;
        if kind == "Echo" {
            self.echoes.borrow_mut().insert(name.to_owned(), number);
        }
        Ok(())
    }

    /// Ends the senders.
    pub fn end(&self) {
        self.is_over.set(true);
    }

    pub async fn wait_for_commits(&self, more: usize) -> Result<()> {
        self.commits_wanted.set(self.commits.get() + more);
        wait_to_reach("commits on the surviving nodes", self.commits_wanted.get(), || self.commits.get()).await
    }

    fn senders_may_wait(&self) -> bool {
        self.commits.get() >= self.commits_wanted.get() && !self.is_over.get()
    }

    /// Makes sure that a fault meets messages on their way, and not links that are still down.
    pub async fn wait_for_arrivals_at(&self, nodes: &[Node], more: usize) -> Result<()> {
        let arrivals = |node: &Node| self.arrivals.borrow().get(&node.ports.sql).copied().unwrap_or(0);
        let goals: Vec<_> = nodes.iter().map(|node| (node, arrivals(node) + more)).collect();
        for (node, goal) in goals {
            wait_to_reach(&format!("arrivals at {}", node.name), goal, || arrivals(node)).await?;
        }
        Ok(())
    }

    pub async fn wait_for_echoes_on(&self, dialogs: &[Dialog]) -> Result<()> {
        for dialog in dialogs {
            wait_to_reach(&format!("an echo on {}", dialog.name), 1, || self.latest_echo(dialog) as usize).await?;
        }
        Ok(())
    }

    async fn reconnect(&self, node: SocketAddr) -> Result<Sql> {
        let addresses = Some(self.set.borrow().clone()).filter(|set| set.contains(&node)).unwrap_or(vec![node]);
        wait_for("a node to come back", async || Ok(Sql::connect_to_any(&addresses, PASSWORD).await?)).await
    }

    fn latest_echo(&self, dialog: &Dialog) -> u64 {
        self.echoes.borrow().get(&dialog.name).copied().unwrap_or(0)
    }
}

/// A reader's transaction, which is entered in the ledger when it is dropped.
struct Attempt<'a> {
    ledger: &'a RefCell<Ledger>,
    stream: String,
    number: u64,
    fate: Fate,
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.ledger.borrow_mut().read(&self.stream, self.number, self.fate);
    }
}

fn is_large(number: u64) -> bool {
    number % LARGE_EVERY == FIRST_LARGE
}

async fn wait_to_reach(what: &str, goal: usize, count: impl Fn() -> usize) -> Result<()> {
    wait_for(what, async || {
        ensure!(count() >= goal, "there are {} of {goal}", count());
        Ok(())
    })
    .await
}

/// A kill breaks connections, but never makes a statement fail.
fn was_answered(outcome: Result<(), SqlError>) -> Result<bool> {
    match outcome {
        Ok(()) => Ok(true),
        Err(error @ SqlError::Server(_)) => Err(error.into()),
        Err(_) => Ok(false),
    }
}
