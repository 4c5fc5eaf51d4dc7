//! A session on a node in this process.

use std::io;
use std::pin::pin;

use anyhow::{Result, bail};
use duologue_engine::{ClientGone, Column, Done, Engine, Output, Session};
use duologue_txn::names::bracketed;
use duologue_values::{SqlError, Value};
use futures_util::future::LocalBoxFuture;

use super::{Connection, Event, Listener};

/// How many events may wait for one sync of the log.
const MAX_WAITING_EVENTS: usize = 1024;

pub struct Embedded {
    engine: Engine,
    session: Session,
}

impl Embedded {
    pub async fn open(engine: &Engine, database: Option<&str>) -> Result<Self> {
        let mut connection = Self { engine: engine.clone(), session: engine.trusted_session()? };
        connection.session.name_dynamic_sql();
        if let Some(database) = database {
            let mut refusal = None;
            let mut listener = |event| {
                if let Event::Error(error) = event {
                    refusal = Some(error);
                }
                Ok(())
            };
            connection.execute(&format!("USE {}", bracketed(database)), &mut listener).await?;
            if let Some(error) = refusal {
                bail!("cannot open the database: {}", error.message);
            }
        }
        Ok(connection)
    }
}

impl Connection for Embedded {
    fn database(&self) -> &str {
        self.session.database()
    }

    fn in_transaction(&self) -> bool {
        self.session.transaction_id().is_some()
    }

    async fn execute_until(
        &mut self,
        batch: &str,
        listener: Listener<'_>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let canceller = self.session.canceller();
        let mut out = DurableOutput { engine: &self.engine, waiting: Vec::new(), listener, passed_on: Ok(()) };
        {
            let mut run = pin!(self.session.run_batch(batch, &mut out));
            tokio::select! {
                biased;
                _ = &mut run => {}
                () = stop => {
                    canceller.cancel();
                    run.await;
                }
            }
        }
        out.release().await;
        Ok(out.passed_on?)
    }
}

/// Holds events back until the log is durable.
struct DurableOutput<'a> {
    engine: &'a Engine,
    waiting: Vec<Event>,
    listener: Listener<'a>,
    passed_on: io::Result<()>,
}

impl DurableOutput<'_> {
    async fn release(&mut self) {
        self.engine.settled().await;
        if self.passed_on.is_ok() {
            self.passed_on = self.waiting.drain(..).try_for_each(&mut *self.listener);
        }
    }
}

impl Output for DurableOutput<'_> {
    fn columns(&mut self, columns: &[Column]) {
        self.waiting.push(Event::Columns(columns.to_vec()));
    }

    fn row(&mut self, values: &[Value]) {
        self.waiting.push(Event::Row(values.to_vec()));
    }

    fn done(&mut self, done: Done) {
        self.waiting.push(Event::Done { rows: done.rows });
    }

    fn message(&mut self, message: &SqlError) {
        self.waiting.push(Event::Message(message.clone()));
    }

    fn error(&mut self, error: &SqlError) {
        self.waiting.push(Event::Error(error.clone()));
    }

    fn database_changed(&mut self, _old: &str, new: &str) {
        self.waiting.push(Event::DatabaseChanged(new.to_owned()));
    }

    fn is_full(&self) -> bool {
        self.waiting.len() >= MAX_WAITING_EVENTS
    }

    fn flush(&mut self) -> LocalBoxFuture<'_, Result<(), ClientGone>> {
        Box::pin(async {
            self.release().await;
            if self.passed_on.is_ok() { Ok(()) } else { Err(ClientGone) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::LocalNode;

    #[test]
    fn nothing_is_reported_before_it_is_durable() {
        actix_rt::System::new().block_on(async {
            let data = tempfile::tempdir().unwrap();
            let node = LocalNode::open_offline(data.path()).await.unwrap();
            let store = node.engine().broker().store();
            let mut heard = 0;
            let mut listener = |_| {
                assert_eq!(store.durable_position(), store.tail());
                heard += 1;
                Ok(())
            };
            let mut connection = Embedded::open(node.engine(), None).await.unwrap();
            connection.execute("CREATE TABLE T (n int)", &mut listener).await.unwrap();
            let inserts = "DECLARE @n int = 0; WHILE @n < 1500 BEGIN INSERT T VALUES (@n); SET @n += 1; END";
            connection.execute(inserts, &mut listener).await.unwrap();
            assert!(heard > MAX_WAITING_EVENTS);
            node.close().unwrap();
        });
    }
}
