//! Clients that send and receive as fast as they are answered.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use duologue_tds::client::Client;
use duologue_values::{SqlType, Value};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, TryStreamExt};
use hdrhistogram::Histogram;

use super::check::{Check, Violation, body};
use super::stage::Stage;

/// What has not come after so long a silence is taken for lost.
pub const PATIENCE: Duration = Duration::from_secs(30);
pub const BEGIN_DIALOG: &str =
    "DECLARE @h uniqueidentifier; BEGIN DIALOG @h FROM SERVICE Sender TO SERVICE 'Receiver';";

/// A batch with the parameters `@dialog`, `@body1`, `@body2` and so on.
pub struct Statement {
    parameters: Vec<(SqlType, Value)>,
    body_type: SqlType,
}

impl Statement {
    pub fn new(text: &str, dialog: Value, bodies: u64, body_bytes: u32) -> Self {
        let body_type = if body_bytes <= 8000 { SqlType::varbinary(8000) } else { SqlType::VARBINARY_MAX };
        let declarations: String = (1..=bodies).map(|place| format!(", @body{place} {body_type}")).collect();
        let texts = [text.to_owned(), format!("@dialog uniqueidentifier{declarations}")];
        let texts = texts.map(|text| (SqlType::NVARCHAR_MAX, text.into()));
        Self { parameters: texts.into_iter().chain([(SqlType::UniqueIdentifier, dialog)]).collect(), body_type }
    }

    pub async fn run(&mut self, client: &mut Client, bodies: impl Iterator<Item = Value>) -> Result<Vec<Vec<Value>>> {
        self.parameters.truncate(3);
        self.parameters.extend(bodies.map(|body| (self.body_type, body)));
        Ok(client.call("sp_executesql", &self.parameters).await?)
    }
}

pub struct Latencies(Histogram<u64>);

impl Latencies {
    pub fn new() -> Self {
        Self(Histogram::new(3).expect("three digits are within its range"))
    }

    pub fn record(&mut self, started: Instant) {
        self.0.record(started.elapsed().as_micros() as u64).ok();
    }
}

impl fmt::Display for Latencies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, high, most] = [0.5, 0.99, 1.0].map(|share| self.0.value_at_quantile(share) as f64 / 1000.0);
        write!(f, "p50 {median:.2} ms, p99 {high:.2} ms, max {most:.1} ms")
    }
}

pub struct Figures {
    pub sent_per_second: f64,
    pub received_per_second: f64,
    pub commits: Latencies,
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>7.0} messages/s; a send takes {}", self.received_per_second, self.commits)
    }
}

pub struct Traffic {
    pub senders: u16,
    pub receivers: u16,
    /// The messages in each commit.
    pub batch: u64,
    pub body_bytes: u32,
    pub send: String,
    /// Gives what [`Check::receive`] takes.
    pub receive: String,
    /// Whether the receivers go on until nothing is outstanding, or stop with the senders.
    pub drains: bool,
}

impl Traffic {
    /// Each sender has one dialog.
    pub fn new(clients: u16, batch: u64, body_bytes: u32) -> Self {
        let sends: String = (1..=batch).map(|place| format!("SEND ON CONVERSATION @dialog (@body{place}); ")).collect();
        Self {
            senders: clients,
            receivers: clients,
            batch,
            body_bytes,
            send: if batch == 1 { sends } else { format!("BEGIN TRAN; {sends}COMMIT") },
            receive: format!(
                "WAITFOR (RECEIVE TOP ({batch}) message_body, message_sequence_number FROM Jobs), TIMEOUT 100"
            ),
            drains: true,
        }
    }

    /// The senders work until `enough` is ready.
    pub async fn run(
        &self,
        stage: &Stage<'_>,
        check: &mut Check,
        enough: impl Future<Output = Result<()>>,
    ) -> Result<Figures> {
        let (mut senders, mut receivers) = (Vec::new(), Vec::new());
        for _ in 0..self.senders {
            let mut client = stage.near().await?;
            let dialog = client.query(&format!("{BEGIN_DIALOG} SELECT @h")).await?.remove(0).remove(0);
            senders.push((client, Statement::new(&self.send, dialog, self.batch, self.body_bytes), check.new_stream()));
        }
        for _ in 0..self.receivers {
            receivers.push(stage.far().await?);
        }
        let (before, started) = ((check.sent, check.received), Instant::now());
        let (check, commits) = (RefCell::new(check), RefCell::new(Latencies::new()));
        let (is_enough, last_sent, last_received) = (Cell::new(false), Cell::new(started), Cell::new(started));

        let send = async |(mut client, mut statement, stream): (Client, Statement, u32)| {
            while !is_enough.get() {
                let (numbers, began) = (check.borrow_mut().send(stream, self.batch), Instant::now());
                statement.run(&mut client, numbers.map(|number| body(stream, number, self.body_bytes))).await?;
                commits.borrow_mut().record(began);
                last_sent.set(Instant::now());
            }
            anyhow::Ok(())
        };
        let receive = async |(receiver, mut client): (usize, Client)| {
            while !is_enough.get() || (self.drains && check.borrow().outstanding() > 0) {
                check.borrow_mut().ask(receiver);
                let rows = client.query(&self.receive).await?;
                rows.iter().try_for_each(|row| check.borrow_mut().receive(receiver, row))?;
                stage.progress.inc(rows.len() as u64);
                if !rows.is_empty() {
                    last_received.set(Instant::now());
                } else if last_received.get().max(last_sent.get()).elapsed() > PATIENCE {
                    return Err(Violation::Missing(check.borrow().outstanding()).into());
                }
            }
            anyhow::Ok(())
        };
        let sending: FuturesUnordered<_> = senders.into_iter().map(send).collect();
        let receiving: FuturesUnordered<_> = receivers.into_iter().enumerate().map(receive).collect();
        tokio::try_join!(
            enough.inspect(|_| is_enough.set(true)),
            sending.try_collect::<()>(),
            receiving.try_collect::<()>()
        )?;

        if self.drains && self.receivers > 0 {
            let repeated = stage.far().await?.query(&self.receive).await?;
            repeated.iter().try_for_each(|row| check.borrow_mut().receive(0, row))?;
        }

        let (check, rate) = (check.borrow(), |count: u64, end: Instant| count as f64 / (end - started).as_secs_f64());
        Ok(Figures {
            sent_per_second: rate(check.sent - before.0, last_sent.get()),
            received_per_second: rate(check.received - before.1, last_received.get()),
            commits: commits.into_inner(),
        })
    }
}

pub async fn after(duration: Duration) -> Result<()> {
    tokio::time::sleep(duration).await;
    Ok(())
}
