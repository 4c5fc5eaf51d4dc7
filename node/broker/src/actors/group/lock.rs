//! The guard of a group's lock.

use duologue_txn::{Timestamp, TransactionId};

use super::{Handles, Request};
use crate::actors::{GroupRef, Pending};
use crate::ids::GroupId;

/// Dropping it unlocks the group, so a lock granted to a session that has gone passes on.
pub(crate) struct GroupLock {
    pub group: GroupRef,
    transaction: TransactionId,
    /// The endpoints that the transaction has committed a RECEIVE, END or MOVE on.
    changed: Handles,
    pending: Pending,
}

impl GroupLock {
    pub(super) fn new(group: GroupRef, transaction: TransactionId) -> Self {
        Self { group, transaction, changed: Handles::new(), pending: Pending::default() }
    }

    pub fn release(mut self, changed: Handles, pending: &Pending) {
        (self.changed, self.pending) = (changed, pending.clone());
    }
}

impl Drop for GroupLock {
    fn drop(&mut self) {
        let (changed, pending) = (std::mem::take(&mut self.changed), std::mem::take(&mut self.pending));
        self.group.tell(Request::Release { transaction: self.transaction, changed, pending });
    }
}

pub(crate) struct Grant {
    pub id: GroupId,
    pub lock: GroupLock,
    /// The first of the conversations that have messages to read, in the order to read them in.
    pub conversations: Handles,
}

#[derive(Clone, Copy)]
pub struct GroupLockReport {
    pub group: GroupId,
    pub holder: TransactionId,
    pub since: Timestamp,
}
