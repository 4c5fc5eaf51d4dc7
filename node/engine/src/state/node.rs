//! What all sessions of a node share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use bytes::Bytes;
use duologue_broker::Broker;
use duologue_replica::Replica;
use duologue_store::Key;
use duologue_txn::{Kernel, Timestamp};
use duologue_values::{ErrorKind, Result};
use tokio::sync::Notify;

use super::logins::Logins;
use super::roster::Roster;
use super::tasks::Tasks;
use super::temporaries::Abandoned;
use crate::catalog::errors::Numbered;
use crate::catalog::{Catalog, CatalogCache};

/// The product and its own version.
pub const VERSION: &str = concat!("Duologue ", env!("CARGO_PKG_VERSION"));

pub(crate) struct NodeState {
    broker: Broker,
    catalogs: CatalogCache,
    pub logins: Logins,
    pub abandoned_tables: Abandoned,
    pub roster: Arc<Roster>,
    pub tasks: Tasks,
    pub totals: Totals,
    pub start_time: Timestamp,
    /// Rung by RECONFIGURE.
    pub reconfigured: Notify,
    /// `None` unless the node is a replica set.
    pub replica: Option<Replica>,
}

/// Since the node began to serve, whatever has been dropped or rolled back.
#[derive(Default)]
pub(crate) struct Totals {
    pub send_statements: AtomicU64,
    pub receive_statements: AtomicU64,
    pub activation_errors: AtomicU64,
}

impl NodeState {
    /// Its sessions end when the broker's kernel closes.
    pub fn new(broker: Broker, replica: Option<Replica>) -> Self {
        let roster = Arc::<Roster>::default();
        let members = Arc::clone(&roster);
        broker.kernel().on_close(move || members.close());
        Self {
            abandoned_tables: Abandoned::at_start(broker.clone()),
            start_time: broker.now(),
            broker,
            catalogs: CatalogCache::default(),
            logins: Logins::new(),
            roster,
            tasks: Tasks::default(),
            totals: Totals::default(),
            reconfigured: Notify::new(),
            replica,
        }
    }

    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    pub fn kernel(&self) -> &Arc<Kernel> {
        self.broker.kernel()
    }

    /// The last value of an IDENTITY column, a sequence or the like.
    pub fn counter(&self, key: &Key) -> Result<Option<i128>> {
        counter_in(self.broker.store().get(key).numbered()?.as_ref())
    }

    /// Sets it to what `step` makes of it, atomically and outside any transaction, so a rollback spares it. Whatever uses
    /// the value is later in the log, so a crash cannot make it come up twice.
    pub fn move_counter(&self, key: &Key, step: impl Fn(Option<i128>) -> Result<Option<i128>>) -> Result<Option<i128>> {
        let advanced = self.kernel().advance(key, |stored| {
            let last = counter_in(stored)?;
            let next = step(last)?.filter(|next| Some(*next) != last);
            Ok((next.map(|next| Bytes::copy_from_slice(&next.to_be_bytes())), next.or(last)))
        });
        advanced.numbered()?
    }

    /// The latest committed one.
    pub fn catalog(&self) -> Arc<Catalog> {
        let Self { broker, catalogs, .. } = self;
        catalogs.get(broker.catalog_version()).unwrap_or_else(|| catalogs.update(broker.catalog(), Arc::default))
    }
}

fn counter_in(stored: Option<&Bytes>) -> Result<Option<i128>> {
    let damaged = |_| ErrorKind::DamagedData.with("A stored counter is damaged.");
    stored.map(|bytes| bytes[..].try_into().map(i128::from_be_bytes).map_err(damaged)).transpose()
}
