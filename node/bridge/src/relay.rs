//! Bringing the two sides into step, and then deciding when a round is due and what it takes.

use std::convert::Infallible;
use std::time::Duration;

use duologue_tds::client::ClientError;
use duologue_values::{ErrorKind, SqlError};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use crate::Options;
use crate::error::{Divergence, Error, Result};
use crate::intake::{Intake, MOST_MESSAGES};
use crate::metrics::Metrics;
use crate::node::{Node, Watcher};
use crate::postgres::{Bell, Bookmark, Database};
use crate::round::{MOST_BYTES, OutboxRow, Receipt, Shipment, Taken};

/// Of the outbox, in one round.
const MOST_ROWS: u32 = 4000;
/// A row that the node cannot take for now, or a queue from which it cannot give, is tried again after this.
const RETRY: Duration = Duration::from_millis(500);
/// An empty round follows the last by this much, so that no receipt with bodies stays at the node.
const TIDYING: Duration = Duration::from_secs(1);
/// A rollback cannot notify, so workers are reminded this often of messages that wait.
const REMINDING: Duration = Duration::from_secs(1);
/// How often it checks that the services still have the same queues.
const CHECKING: Duration = Duration::from_secs(5);

pub(crate) struct Relay<'a> {
    options: &'a Options,
    metrics: &'a Metrics,
    database: Database,
    node: Node,
    /// The last that is settled.
    round: i64,
    /// It halves when the node cannot take a round, and doubles when it can.
    most_rows: u32,
    intake: Intake,
    watching: JoinSet<Result<Watcher>>,
    /// Those whose queues have messages.
    alerted: Vec<Watcher>,
    /// Sending is paused until then.
    retry: Option<Instant>,
    /// The error for which sending was last paused, until a row has gone.
    hindrance: Option<i32>,
    tidying: Option<Instant>,
    reminder: Instant,
    check: Instant,
}

impl<'a> Relay<'a> {
    /// Once the bridge has worked, a service that cannot be read is no reason to stop the others.
    pub async fn join(options: &'a Options, metrics: &'a Metrics, has_worked: bool) -> Result<Self> {
        // The node first, so that a spare shows its mistakes now, and none takes a lead that it cannot use.
        let mut node = Node::open(&options.node, &options.services).await?;
        if !has_worked && let Some(mistake) = node.find_queues().await?.into_iter().next() {
            return Err(mistake);
        }
        node.install().await?;
        let database = Database::lead(&options.postgres).await?;
        for mistake in node.find_queues().await? {
            tracing::warn!(error = ?mistake.to_string(), "the bridge does not receive for all of its services");
        }
        let (watching, alerted, retry, hindrance) = Default::default();
        let mut relay = Self {
            options,
            metrics,
            database,
            node,
            round: 0,
            most_rows: MOST_ROWS,
            intake: Intake::new(options.inbox_limit),
            watching,
            alerted,
            retry,
            hindrance,
            tidying: None,
            reminder: Instant::now(),
            check: Instant::now() + CHECKING,
        };
        match relay.get_into_step().await {
            Err(Error::OutOfStep(cause)) if options.starts_over => {
                tracing::warn!("{cause}; all dialogs of the bridged services are failed");
                // The sides stay out of step until the last of these.
                relay.node.fail_conversations().await?;
                relay.database.start_over().await?;
                relay.node.free_services().await?;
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
        let (node, taken) = self.node.enter(id).await?;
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
                self.alert(watcher.expect("a watcher does not panic")?);
            }
            let now = Instant::now();
            self.retry.take_if(|retry| *retry <= now);
            let is_reminding = self.reminder <= now && self.intake.has_unread();
            if is_reminding || self.alerted.iter().any(|watcher| self.intake.room_for(&watcher.queue) < MOST_MESSAGES) {
                self.count_inboxes(is_reminding).await?;
            }
            if self.check <= now {
                self.node.check_queues().await?;
                self.check = now + CHECKING;
            }
            let (rows, bookmark) =
                self.database.read_outbox(if self.retry.is_some() { 0 } else { self.most_rows }).await?;
            let (has_rows, had_rows) = (!rows.is_empty(), std::mem::replace(&mut has_just_sent, !rows.is_empty()));
            // While it has work anyway, the bridge spares commits their NOTIFY.
            if (has_rows && had_rows) || self.retry.is_some() {
                self.database.do_without(Bell::Sent).await?;
            }
            if has_rows || self.may_receive() || self.tidying.is_some_and(|due| due <= now) {
                self.exchange(rows, bookmark).await?;
            } else {
                self.pass(bookmark);
                self.sleep().await?;
            }
        }
    }

    /// If the round fails, each of its parts gets one of its own, so that none holds up or is blamed for another.
    async fn exchange(&mut self, rows: Vec<OutboxRow>, bookmark: Bookmark) -> Result<()> {
        let (has_rows, rooms) = (!rows.is_empty(), self.intake.rooms(&self.node.queues));
        if let Err(error) = self.attempt(rows, Some(bookmark), &rooms).await? {
            if !has_rows && !self.may_receive() {
                return Err(ClientError::Server(error).into());
            }
            self.receive_apart().await?;
            if has_rows {
                self.send_apart().await?;
            }
        }
        for watcher in std::mem::take(&mut self.alerted) {
            if self.intake.room_for(&watcher.queue) > 0 {
                self.watching.spawn_local(watcher.wait());
            } else {
                self.alerted.push(watcher);
            }
        }
        Ok(())
    }

    /// The inner error is one with which the node has rolled the round back.
    async fn attempt(
        &mut self,
        rows: Vec<OutboxRow>,
        bookmark: Option<Bookmark>,
        rooms: &[i32],
    ) -> Result<Result<(), SqlError>> {
        let shipment = Shipment::pack(rows, &self.options.services);
        let taken = shipment.taken.clone();
        let receipt = match self.node.exchange(self.round + 1, shipment, rooms).await {
            Ok(receipt) => receipt,
            Err(Error::Node(ClientError::Server(error))) if !error.is(ErrorKind::Raised) => {
                return self.node.roll_back().await.map(|()| Err(error));
            }
            Err(error) => return Err(error),
        };
        if !taken.ids.is_empty() {
            (self.most_rows, self.hindrance) = ((2 * self.most_rows).min(MOST_ROWS), None);
        }
        if let Some(bookmark) = bookmark {
            self.pass(bookmark);
        }
        self.intake.pass_turn(&self.node.queues, &receipt.messages);
        self.settle(&taken, receipt).await.map(Ok)
    }

    async fn receive_apart(&mut self) -> Result<()> {
        for watcher in std::mem::take(&mut self.alerted) {
            let (queue, room) = (&watcher.queue, self.intake.room_for(&watcher.queue));
            let rooms: Vec<_> = self.node.queues.iter().map(|each| if each == queue { room } else { 0 }).collect();
            if room > 0
                && let Err(error) = self.attempt(Vec::new(), None, &rooms).await?
            {
                tracing::warn!(queue = ?queue.name, error = ?error.message, "the node gives no messages from a queue for now");
                self.intake.resting.insert(queue.clone());
                self.watching.spawn_local(async {
                    sleep(RETRY).await;
                    watcher.wait().await
                });
            } else {
                self.alerted.push(watcher);
            }
        }
        Ok(())
    }

    async fn send_apart(&mut self) -> Result<()> {
        let is_large = |row: &OutboxRow| row.body.len() > MOST_BYTES / 4;
        let (rows, bookmark) = self.database.read_outbox(self.most_rows).await?;
        let (count, is_one_large, rooms) =
            (rows.len(), matches!(&rows[..], [row] if is_large(row)), vec![0; self.node.queues.len()]);
        let Err(error) = self.attempt(rows, Some(bookmark), &rooms).await? else { return Ok(()) };
        self.most_rows = (count as u32 / 2).max(1);
        if is_one_large && error.is(ErrorKind::OutOfMemory) {
            // It would stand in the way of all others for good.
            let (mut rows, _) = self.database.read_outbox(1).await?;
            rows.retain(is_large);
            rows.iter_mut().for_each(|row| row.order.refuse(error.number, &*error.message));
            return Ok(self.attempt(rows, None, &rooms).await?.map_err(ClientError::Server)?);
        }
        if count == 1 {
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
        self.intake.add(self.database.settle(self.round + 1, taken, receipt).await?);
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
        let alarms = [self.retry, self.tidying, self.intake.has_unread().then_some(self.reminder)];
        tokio::select! {
            () = self.database.news() => {}
            () = sleep_until(alarms.into_iter().flatten().fold(self.check, Instant::min)) => {}
            Some(watcher) = self.watching.join_next() => self.alert(watcher.expect("a watcher does not panic")?),
        }
        Ok(())
    }

    async fn count_inboxes(&mut self, reminds: bool) -> Result<()> {
        self.intake.recount(self.database.count_inbox(reminds).await?);
        if reminds {
            self.reminder = Instant::now() + REMINDING;
        }
        Ok(())
    }

    fn alert(&mut self, watcher: Watcher) {
        self.intake.resting.remove(&watcher.queue);
        self.alerted.push(watcher);
    }

    fn may_receive(&self) -> bool {
        self.alerted.iter().any(|watcher| self.intake.room_for(&watcher.queue) > 0)
    }
}
