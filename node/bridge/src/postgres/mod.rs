//! The bridge's main connection to PostgreSQL.

mod login;
mod outbox;
mod settle;

use std::time::Duration;

use tokio_postgres::{Client, Statement};
use uuid::Uuid;

pub(crate) use self::login::Connection;
pub use self::login::PostgresLogin;
pub(crate) use self::outbox::Bookmark;
use self::outbox::Outbox;
pub(crate) use self::settle::Arrivals;
use self::settle::Settler;
use crate::error::{Error, Result};
use crate::round::{OutboxRow, Receipt, Taken};

pub const SCHEMA: &str = concat!(
    include_str!("../../sql/schema/tables.sql"),
    "\n",
    include_str!("../../sql/schema/internals.sql"),
    "\n",
    include_str!("../../sql/schema/interface.sql"),
);
/// The one that [`SCHEMA`] stores.
const SCHEMA_VERSION: i32 = 1;

/// The first half of the keys of all advisory locks, also in the schema. The second is 0 for the lead, or a [`Bell`].
const LOCK_SPACE: i32 = i32::from_be_bytes(*b"duol");
/// A statement that waited for the lead would keep its snapshot, and so the queues from being vacuumed.
const STANDBY_INTERVAL: Duration = Duration::from_millis(250);

/// As in the schema's functions. Parameters are arrays of any length, so one plan serves all rounds.
const PLANNING: &str = "SET search_path = pg_catalog, pg_temp; SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_mergejoin = off; SET jit = off";

/// What the bridge can ask to be notified of. The numbers are the arguments of the schema's triggers.
#[derive(Clone, Copy)]
pub(crate) enum Bell {
    Sent = 1,
    Received = 2,
}

pub(crate) struct Database {
    connection: Connection,
    outbox: Outbox,
    settler: Settler,
    ask_to_be_rung: Statement,
    count_inbox: Statement,
    /// By [`Bell`].
    is_rung: [bool; 3],
}

impl Database {
    /// Waits until no other bridge is at work there, and brings the schema up to date.
    pub async fn lead(login: &PostgresLogin) -> Result<Self> {
        let mut connection = login.connect().await?;
        let (client, mut has_said) = (&mut connection.client, false);
        client.batch_execute(PLANNING).await?;
        while !client.query_one("SELECT pg_try_advisory_lock($1, 0)", &[&LOCK_SPACE]).await?.get::<_, bool>(0) {
            if !std::mem::replace(&mut has_said, true) {
                tracing::info!("another bridge is at work on this database, and this one waits to take over");
            }
            tokio::time::sleep(STANDBY_INTERVAL).await;
        }
        install(client).await?;
        client.batch_execute("LISTEN duologue_bridge").await?;

        Ok(Self {
            outbox: Outbox::prepare(client).await?,
            settler: Settler::prepare(client).await?,
            ask_to_be_rung: client.prepare("SELECT duologue.ask_to_be_rung($1)").await?,
            count_inbox: client.prepare(include_str!("../../sql/postgres/count_inbox.sql")).await?,
            is_rung: [false; _],
            connection,
        })
    }

    /// The bridge's id, and the last round that is settled.
    pub async fn position(&self) -> Result<(Uuid, i64)> {
        let row = self.connection.client.query_one("SELECT id, round FROM duologue.bridge", &[]).await?;
        Ok((row.get(0), row.get(1)))
    }

    pub async fn list_services(&self, services: &[String]) -> Result<()> {
        let list = "WITH gone AS (DELETE FROM duologue.services WHERE name <> ALL ($1))
            INSERT INTO duologue.services SELECT unnest($1::text[]) ON CONFLICT DO NOTHING";
        Ok(self.connection.client.execute(list, &[&services]).await.map(drop)?)
    }

    /// Whether the outbox has just these rows under their ids.
    pub async fn has(&self, taken: &Taken) -> Result<bool> {
        let find = "SELECT id, written FROM duologue.outbox WHERE id = ANY ($1) ORDER BY id";
        let rows = self.connection.client.query(find, &[&taken.ids]).await?;
        Ok(Taken::of(rows.iter().map(|row| (row.get(0), row.get(1)))) == *taken)
    }

    pub async fn read_outbox(&self, most_rows: u32) -> Result<(Vec<OutboxRow>, Bookmark)> {
        self.outbox.read(&self.connection.client, most_rows).await
    }

    pub fn go_on_from(&mut self, bookmark: Bookmark) {
        self.outbox.bookmark = bookmark;
    }

    pub async fn settle(&mut self, round: i64, taken: &Taken, receipt: Receipt) -> Result<Arrivals> {
        self.settler.settle(&mut self.connection.client, round, &taken.ids, receipt).await
    }

    pub async fn start_over(&mut self) -> Result<()> {
        self.settler.start_over(&mut self.connection.client).await
    }

    /// With `reminds`, the workers of each service that has messages are notified again.
    pub async fn count_inbox(&self, reminds: bool) -> Result<Arrivals> {
        let rows = self.connection.client.query(&self.count_inbox, &[&reminds]).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    /// True if that was so already. Otherwise the caller must look again before it sleeps.
    pub async fn ask_for(&mut self, bell: Bell) -> Result<bool> {
        let was_rung = self.is_rung[bell as usize];
        if !was_rung {
            self.is_rung[bell as usize] =
                self.connection.client.query_one(&self.ask_to_be_rung, &[&(bell as i32)]).await?.get(0);
        }
        Ok(was_rung)
    }

    pub async fn do_without(&mut self, bell: Bell) -> Result<()> {
        if std::mem::take(&mut self.is_rung[bell as usize]) {
            self.connection
                .client
                .batch_execute(&format!("SELECT pg_advisory_unlock({LOCK_SPACE}, {})", bell as i32))
                .await?;
        }
        Ok(())
    }

    pub async fn news(&self) {
        self.connection.news.notified().await;
    }
}

async fn install(client: &mut Client) -> Result<()> {
    let transaction = client.transaction().await?;
    let exists = transaction.query_one("SELECT to_regclass('duologue.bridge') IS NOT NULL", &[]).await?.get(0);
    let version =
        if exists { transaction.query_one("SELECT schema_version FROM duologue.bridge", &[]).await?.get(0) } else { 0 };
    if version > SCHEMA_VERSION {
        return Err(Error::NewerSchema(version));
    } else if version < SCHEMA_VERSION {
        transaction.batch_execute(SCHEMA).await?;
        tracing::info!(version = SCHEMA_VERSION, "the schema duologue is installed");
    }
    Ok(transaction.commit().await?)
}
