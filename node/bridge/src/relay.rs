//! Bringing the two sides into step, and then deciding when a round is due and what it takes.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use duologue_tds::client::ClientError;
use duologue_values::{ErrorKind, SqlError};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::Options;
use crate::error::{Divergence, Error, Result};
use crate::metrics::Metrics;
use crate::node::{Node, Queue, Watcher};
use crate::postgres::{Bell, Bookmark, Database};
use crate::round::{MOST_BYTES, OutboxRow, Receipt, Shipment, Taken};

/// Of the outbox, and of each queue.
const MOST_ROWS: u32 = 4000;
const MOST_MESSAGES: i64 = 1000;
/// A row that the node cannot take for now is tried again after this.
const RETRY: Duration = Duration::from_millis(500);
/// An empty round follows the last by this much, so that no receipt with bodies stays at the node.
const TIDYING: Duration = Duration::from_secs(1);
/// A rollback cannot notify, so workers are reminded this often of messages that wait.
const REMINDING: Duration = Duration::from_secs(1);

pub(crate) struct Relay<'a> {
    options: &'a Options,
    metrics: &'a Metrics,
    database: Database,
    node: Node,
    /// The last that is settled.
    round: i64,
    /// It halves when the node cannot take a round, and doubles when it can.
    most_rows: u32,
    /// For each service, at least as many as its inbox has.
    inboxes: HashMap<String, i64>,
    watching: JoinSet<Result<Watcher>>,
    /// Those whose queues have messages.
    alerted: Vec<Watcher>,
    /// Sending is paused until then.
    retry: Option<Instant>,
    /// The error for which it was last paused, until a row has gone.
    hindrance: Option<i32>,
    tidying: Option<Instant>,
    reminder: Instant,
}

impl<'a> Relay<'a> {
    pub async fn join(options: &'a Options, metrics: &'a Metrics) -> Result<Self> {
        // The node first, so that a spare shows its mistakes now, and none takes a lead that it cannot use.
        let node = Node::open(&options.node, &options.services).await?;
        let database = Database::lead(&options.postgres).await?;
        let (inboxes, watching, alerted, retry, hindrance) = Default::default();
        let mut relay = Self {
            options,
            metrics,
            database,
            node,
            round: 0,
            most_rows: MOST_ROWS,
            inboxes,
            watching,
            alerted,
            retry,
            hindrance,
            tidying: None,
            reminder: Instant::now(),
        };
        match relay.get_into_step().await {
            Err(Error::OutOfStep(cause)) if options.starts_over => {
                tracing::warn!("{cause}; all dialogs of the bridged services are failed");
                // The sides stay out of step until the last of these.
                relay.node.fail_conversations(&options.services).await?;
                relay.database.start_over().await?;
                relay.node.free_services(&options.services).await?;
                relay.get_into_step().await?;
            }
            outcome => outcome?,
        }
        relay.database.list_services(&options.services).await?;
        relay.node.show_presence().await?;
        for queue in relay.node.queues.clone() {
            relay.watching.spawn_local(Watcher::open(&options.node, queue).await?.wait());
        }
        relay.count_inboxes(true).await?;
        Ok(relay)
    }

    async fn get_into_step(&mut self) -> Result<()> {
        let (id, postgres) = self.database.position().await?;
        let (node, taken) = self.node.enter(id, &self.options.services).await?;
        self.round = postgres;
        match node - postgres {
            0 => Ok(()),
            1 if self.database.has(&taken).await? => {
                let receipt = self.node.receipt().await?;
                self.settle(&taken, receipt).await
            }
            1.. => Err(Error::OutOfStep(Divergence::PostgresIsBehind { postgres, node })),
            _ => Err(Error::OutOfStep(Divergence::NodeIsBehind { postgres, node })),
        }
    }

    pub async fn run(mut self) -> Result<Infallible> {
        let mut has_just_sent = false;
        loop {
            while let Some(watcher) = self.watching.try_join_next() {
                self.alerted.push(watcher.expect("a watcher does not panic")?);
            }
            let now = Instant::now();
            self.retry.take_if(|retry| *retry <= now);
            let is_reminding = self.reminder <= now && self.has_unread();
            if is_reminding || self.alerted.iter().any(|watcher| self.room_for(&watcher.queue) < MOST_MESSAGES) {
                self.count_inboxes(is_reminding).await?;
            }
            // Only a watcher would notice that the node has gone.
            if is_reminding && self.watching.is_empty() {
                self.node.ping().await?;
            }
            let (rows, bookmark) =
                self.database.read_outbox(if self.retry.is_some() { 0 } else { self.most_rows }).await?;
            let (has_rows, had_rows) = (!rows.is_empty(), std::mem::replace(&mut has_just_sent, !rows.is_empty()));
            // While it has work anyway, the bridge spares commits their NOTIFY.
            if (has_rows && had_rows) || self.retry.is_some() {
                self.database.do_without(Bell::Sent).await?;
            }
            let may_receive = self.alerted.iter().any(|watcher| self.room_for(&watcher.queue) > 0);
            if has_rows || may_receive || self.tidying.is_some_and(|due| due <= now) {
                self.exchange(rows, bookmark).await?;
            } else {
                self.pass(bookmark);
                self.sleep().await?;
            }
        }
    }

    async fn exchange(&mut self, rows: Vec<OutboxRow>, bookmark: Bookmark) -> Result<()> {
        let rooms: Vec<_> =
            self.node.queues.iter().map(|queue| self.room_for(queue).min(MOST_MESSAGES) as i32).collect();
        let (large, shipment) = (
            matches!(&rows[..], [row] if row.body.len() > MOST_BYTES / 4),
            Shipment::pack(rows, &self.options.services),
        );
        let taken = shipment.taken.clone();
        let receipt = match self.node.exchange(self.round + 1, shipment, &rooms).await {
            Ok(receipt) => receipt,
            Err(Error::Node(ClientError::Server(error))) if !taken.ids.is_empty() && !error.is(ErrorKind::Raised) => {
                return self.ease_off(taken.ids.len(), large, error).await;
            }
            Err(error) => return Err(error),
        };
        if !taken.ids.is_empty() {
            (self.most_rows, self.hindrance) = ((2 * self.most_rows).min(MOST_ROWS), None);
        }
        self.pass(bookmark);
        self.settle(&taken, receipt).await?;
        for watcher in std::mem::take(&mut self.alerted) {
            if self.room_for(&watcher.queue) > 0 {
                self.watching.spawn_local(watcher.wait());
            } else {
                self.alerted.push(watcher);
            }
        }
        Ok(())
    }

    /// After a round that has failed at the node.
    async fn ease_off(&mut self, rows: usize, is_large: bool, error: SqlError) -> Result<()> {
        self.node.roll_back().await?;
        self.most_rows = (rows as u32 / 2).max(1);
        if is_large && error.is(ErrorKind::OutOfMemory) {
            // It would stand in the way of all others for good.
            let (mut rows, _) = self.database.read_outbox(1).await?;
            rows.retain(|row| row.body.len() > MOST_BYTES / 4);
            rows.iter_mut().for_each(|row| row.order.refuse(error.number, &*error.message));
            let (shipment, rooms) = (Shipment::pack(rows, &self.options.services), vec![0; self.node.queues.len()]);
            let (taken, receipt) =
                (shipment.taken.clone(), self.node.exchange(self.round + 1, shipment, &rooms).await?);
            return self.settle(&taken, receipt).await;
        }
        if rows == 1 {
            self.retry = Some(Instant::now() + RETRY);
            if self.hindrance.replace(error.number) != Some(error.number) {
                tracing::warn!(error = ?error.message, "the node takes no messages for now, and they wait in the outbox");
            }
        }
        Ok(())
    }

    async fn settle(&mut self, taken: &Taken, receipt: Receipt) -> Result<()> {
        let (refusals, received): (Vec<_>, _) =
            (receipt.outcomes.iter().filter_map(|it| it.reason.as_ref()).collect(), receipt.messages.len());
        if let Some(first) = refusals.first() {
            tracing::warn!(rows = refusals.len(), first_error = ?first, "the node has refused rows of the outbox; duologue.dead_letters has their bodies");
        }
        let counts = [taken.ids.len() - refusals.len(), refusals.len(), received];
        for (service, count) in self.database.settle(self.round + 1, taken, receipt).await? {
            self.inboxes.entry(service).and_modify(|known| *known += count);
        }
        self.metrics.count_round(counts);
        (self.round, self.tidying) = (self.round + 1, (counts != [0; 3]).then(|| Instant::now() + TIDYING));
        Ok(())
    }

    /// While sending is paused, a look at the outbox has not covered it.
    fn pass(&mut self, bookmark: Bookmark) {
        if self.retry.is_none() {
            self.database.go_on_from(bookmark);
        }
    }

    async fn sleep(&mut self) -> Result<()> {
        if self.alerted.is_empty() {
            self.database.do_without(Bell::Received).await?;
        } else if !self.database.ask_for(Bell::Received).await? {
            return Ok(());
        }
        if self.retry.is_none() && !self.database.ask_for(Bell::Sent).await? {
            return Ok(());
        }
        let alarm = [self.retry, self.tidying, self.has_unread().then_some(self.reminder)].into_iter().flatten().min();
        tokio::select! {
            () = self.database.news() => {}
            () = sleep_until(alarm.unwrap_or(self.reminder)), if alarm.is_some() => {}
            Some(watcher) = self.watching.join_next() => self.alerted.push(watcher.expect("a watcher does not panic")?),
        }
        Ok(())
    }

    async fn count_inboxes(&mut self, reminds: bool) -> Result<()> {
        self.inboxes = self.database.count_inbox(reminds).await?.into_iter().collect();
        if reminds {
            self.reminder = Instant::now() + REMINDING;
        }
        Ok(())
    }

    fn has_unread(&self) -> bool {
        self.inboxes.values().any(|count| *count > 0)
    }

    fn room_for(&self, queue: &Queue) -> i64 {
        let fullest = queue.services.iter().filter_map(|service| self.inboxes.get(service)).max();
        (i64::from(self.options.inbox_limit) - fullest.unwrap_or(&0)).max(0)
    }
}
