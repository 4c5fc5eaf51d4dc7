//! What can happen to an endpoint besides an arrival.

use std::ops::RangeInclusive;

use duologue_txn::Timestamp;
use duologue_txn::fatal::Result;

use super::Edit;
use crate::catalog::ValidationClass;
use crate::dialog::history::Mark;
use crate::dialog::seal::SessionKey;
use crate::dialog::{Alarm, Failure, Far, Fault, Lane, Taken};
use crate::ids::{BrokerGuid, MessageTypeId};
use crate::records::keys;

#[derive(Clone)]
pub(crate) enum Event {
    /// Something may have changed in the store.
    Refresh,
    /// A transaction has changed it, and unlocked its group.
    Released,
    Acknowledged {
        by: BrokerGuid,
        covers_farewell: bool,
        mark: Option<Mark>,
    },
    /// By this broker.
    Failed(Far, Fault),
    /// A receipt has failed the dialog.
    Refused {
        fault: Fault,
        failure: Failure,
        taken: Option<Taken>,
    },
    /// It is idle, and its far side has said that nothing is on its way.
    FarSideQuiet,
    Due(Alarm, Timestamp),
    /// A binding now applies to it.
    Bound,
    /// The cluster has one database for its dialog, which is to go nowhere else from now on.
    Chosen(BrokerGuid),
    IdleTimeoutChanged,
    /// A transaction has received the messages with these queuing orders, and rolled back.
    PutBack(RangeInclusive<u64>),
}

impl Edit<'_> {
    /// Ending an idle endpoint is a step of its own: see [`Self::is_idle`].
    pub fn apply(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Refresh | Event::Released | Event::FarSideQuiet => {}
            Event::Acknowledged { by, covers_farewell, mark } => {
                if let Some(mark) = mark.filter(|_| self.endpoint.far_broker().is_none_or(|far| far == *by)) {
                    if self.hear(*by, mark)? {
                        self.endpoint.inbound.far_mark = self.endpoint.inbound.far_mark.max(Some(mark));
                    } else {
                        self.fail(Far::Abandoned, &Fault::restored(), Failure::of(&Fault::restored()))?;
                    }
                }
                self.endpoint.acknowledged(*by, *covers_farewell);
                if *covers_farewell {
                    self.delete_farewell();
                }
            }
            Event::Failed(far, fault) => self.fail(*far, fault, Failure::of(fault))?,
            Event::Refused { fault, failure, taken } => {
                self.fail(Far::Failed, fault, failure.clone())?;
                self.endpoint.inbound.aftermath.far_taken = self.endpoint.inbound.aftermath.far_taken.or(*taken);
            }
            Event::Bound => _ = self.endpoint.inbound.key.get_or_insert_with(SessionKey::random),
            Event::Chosen(broker) => _ = self.endpoint.inbound.far_broker.get_or_insert(*broker),
            Event::PutBack(orders) => self.endpoint.inbound.put_back.note(orders.clone()),
            Event::Due(alarm, due) => self.ring(*alarm, *due)?,
            Event::IdleTimeoutChanged => self.cancel_idle_check(),
        }
        Ok(())
    }

    /// Does nothing if the entry has left the index since it was read, because the timer was set again.
    fn ring(&mut self, alarm: Alarm, due: Timestamp) -> Result<()> {
        let key = keys::due(self.database, due, self.endpoint.identity.handle, alarm);
        if self.state.store.get(&key)?.is_none() {
            return Ok(());
        }
        self.batch.delete(key);
        self.now = self.now.max(due);
        match alarm {
            Alarm::Timer if self.endpoint.outbound.timer == Some(due) && !self.endpoint.is_ended() => {
                self.endpoint.inbound.fired_timer = Some(due);
                self.enqueue_own(Lane::Timer, MessageTypeId::DIALOG_TIMER, ValidationClass::Empty, &[])
            }
            Alarm::Lifetime if self.endpoint.expire() => self.enqueue_error(&Fault::lifetime_expired()),
            Alarm::Delay => {
                self.is_delay_over = true;
                Ok(())
            }
            Alarm::Idle => {
                self.endpoint.inbound.idle_check.take_if(|check| *check == due);
                Ok(())
            }
            // Reaping is part of every commit.
            _ => Ok(()),
        }
    }

    fn fail(&mut self, far: Far, fault: &Fault, failure: Failure) -> Result<()> {
        if self.endpoint.fail(far, failure) { self.enqueue_error(fault) } else { Ok(()) }
    }
}
