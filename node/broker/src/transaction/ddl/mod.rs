//! The rules of CREATE, ALTER and DROP for the broker's entries. The kernel has those that hold for any entry.

mod databases;
mod endpoint;
mod notifications;
mod priorities;
mod routes;
mod services;
mod topics;

pub use databases::DatabaseChange;
use duologue_store::Need;
use duologue_txn::{DatabaseId, Kind, LockMode, ObjectId, record, refuse_built_in, refuse_if_used};
pub use priorities::PriorityChange;
pub use services::ContractChange;
pub use topics::NewSubscription;
pub(super) use topics::refuse_topic;

use crate::actors::SweepScope;
use crate::error::Result;
use crate::records::keys;
use crate::transaction::Transaction;

impl Transaction {
    /// A queue takes its notifications with it.
    pub async fn drop_object(&mut self, database: DatabaseId, id: ObjectId) -> Result<()> {
        let object = self.lock_object(database, id, LockMode::Exclusive).await?;
        refuse_built_in(&*object)?;
        if let Some(options) = object.definition.as_queue() {
            refuse_if_used(Kind::Queue, &object.name.name, self.database(database)?.services_of(id).next())?;
            for notification in &options.notifications {
                self.end_event_dialog(database, notification.group).await?;
            }
            self.delete(keys::activation_error(database, id))?;
        }
        Ok(self.erase(database, &*object)?)
    }

    /// Records, with the change itself, that it leaves dialogs to be ended: see [`Chore::Sweep`].
    pub(super) fn order_sweep(&mut self, scope @ (database, service): SweepScope) -> Result<()> {
        let order = self.node.next_serial()?;
        self.work.sweeps.insert(scope);
        Ok(self.put_for(Need::Relief, keys::sweep(database, service), record::encode(&order))?)
    }
}
