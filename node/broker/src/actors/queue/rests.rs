//! The groups that rest after a rollback. The line has them as parked until their time is up.

use std::collections::{BTreeMap, BTreeSet};

use actix::{AsyncContext, Context, SpawnHandle};
use duologue_governor::pause;
use duologue_store::Batch;
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::{Timestamp, record};

use super::{Queue, Request};
use crate::ids::{GroupId, ServiceId};
use crate::records::{Rest, keys};

#[derive(Default)]
pub(super) struct Rests {
    until: BTreeMap<GroupId, (Timestamp, ServiceId)>,
    in_order: BTreeSet<(Timestamp, GroupId)>,
    alarm: Option<(Timestamp, SpawnHandle)>,
    /// Otherwise no commit has a record to remove.
    has_had_any: bool,
}

impl Rests {
    pub fn len(&self) -> usize {
        self.until.len()
    }

    /// False if it was not resting.
    pub fn remove(&mut self, group: GroupId) -> bool {
        self.until.remove(&group).is_some_and(|(until, _)| self.in_order.remove(&(until, group)))
    }

    pub fn remove_service(&mut self, service: ServiceId) {
        self.until.retain(|_, (_, of)| *of != service);
        self.in_order.retain(|(_, group)| self.until.contains_key(group));
    }
}

impl Queue {
    pub(super) fn rest(&mut self, group: GroupId, service: ServiceId, until: Timestamp) {
        self.rests.remove(group);
        self.rests.until.insert(group, (until, service));
        self.rests.in_order.insert((until, group));
        self.rests.has_had_any = true;
        self.line.park(group, service);
    }

    pub(super) fn load_rests(&mut self, service: ServiceId) -> Result<()> {
        for row in self.node.store.snapshot().prefix(&keys::service_resting(self.database, service)) {
            let (key, stored) = row?;
            let mut fields = Fields::of(&key);
            self.rest(GroupId(fields.int().and(fields.guid())?), service, record::decode::<Rest>(&stored)?.until);
            pause();
        }
        Ok(())
    }

    /// A commit clears the counts of the groups that it has received from.
    pub(super) fn forget_rests(&mut self, groups: &[(GroupId, ServiceId)]) -> Result<()> {
        for &(group, service) in groups.iter().take(if self.rests.has_had_any { groups.len() } else { 0 }) {
            let (key, mut batch) = (keys::resting(self.database, service, group), Batch::new());
            if self.node.store.get(&key)?.is_some() {
                batch.delete(key);
                self.node.kernel.commit(batch)?;
                self.end_rest(group);
            }
        }
        Ok(())
    }

    pub(super) fn end_due_rests(&mut self) {
        self.rests.alarm = None;
        while let Some(&(_, group)) = self.rests.in_order.first().filter(|(until, _)| *until <= self.node.now()) {
            self.end_rest(group);
            pause();
        }
    }

    fn end_rest(&mut self, group: GroupId) {
        if self.rests.remove(group) {
            let decision = self.line.resume(group);
            self.carry_out(decision, None);
        }
    }

    pub(super) fn set_rest_alarm(&mut self, context: &mut Context<Self>) {
        if let Some(&(due, _)) =
            self.rests.in_order.first().filter(|(due, _)| self.rests.alarm.is_none_or(|(set_for, _)| *due < set_for))
        {
            let handle = context.notify_later(Request::RestsOver, due.since(self.node.now()));
            self.rests.alarm.replace((due, handle)).map(|(_, old)| context.cancel_future(old));
        }
    }
}
