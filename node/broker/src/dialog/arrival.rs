//! Sequence numbers at the receiving end: the rule that makes each message arrive once and in order.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::{
    Cause, Encoding, Endpoint, Envelope, Failure, Far, Fault, HoldCause, Labels, Lane, Postscript, Receipt, Stamps,
    Taken, Verdict,
};
use crate::catalog::ValidationClass;
use crate::ids::{MessageTypeId, Role};

/// The part of a run that its service has let through.
#[derive(Debug)]
pub(crate) struct Admitted {
    /// The sequence number of `messages[0]`. Known duplicates before it have been left out.
    pub first: u64,
    pub messages: Vec<AdmittedMessage>,
    /// Why the message after the last of `messages` was not let through.
    pub refusal: Option<Refusal>,
    /// The sequence number after the whole run.
    pub run_end: u64,
    /// What the run's last message says of its sender, if it is an EndDialog or an Error.
    pub farewell: Option<Far>,
    /// If that is an Error.
    pub failure: Option<Failure>,
    pub stamps: Stamps,
}

#[derive(Clone, Debug)]
pub(crate) struct AdmittedMessage {
    pub message_type: MessageTypeId,
    pub validation: ValidationClass,
    pub encoding: Option<Encoding>,
    pub labels: Labels,
    pub body: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Hold(HoldCause),
    /// The dialog is over. The receiver hears of it only if it has an endpoint.
    Fail {
        sender: Fault,
        receiver: Fault,
    },
    /// What would be held, from a database with BROKER_MISMATCH ERROR. Both sides get this Error.
    Mismatch(Fault),
}

/// What a queue that has MAX_MESSAGES can still take.
pub(crate) struct Room {
    pub queue: Arc<str>,
    pub messages: u64,
}

/// What an endpoint makes of a run.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Arrival {
    /// The sequence numbers to enqueue.
    pub accepted: Range<u64>,
    /// For an Error message to this endpoint's own application.
    pub fault: Option<Fault>,
    pub next: u64,
    pub verdict: Verdict,
}

impl Admitted {
    pub fn message(&self, sequence: u64) -> &AdmittedMessage {
        &self.messages[(sequence - self.first) as usize]
    }

    fn end(&self) -> u64 {
        self.first + self.messages.len() as u64
    }

    /// Holds the application messages that the queue has no room for.
    pub fn fit_into(&mut self, room: Option<Room>) {
        let Some(Room { queue, messages }) = room else { return };
        let fitting = usize::try_from(messages).unwrap_or(usize::MAX);
        if self.messages.get(fitting).is_some_and(|next| !next.message_type.is_system()) {
            self.messages.truncate(fitting);
            self.refusal = Some(Refusal::Hold(HoldCause::QueueFull { queue }));
        }
    }

    /// Whether the run can open a target endpoint.
    pub fn opens_dialog(&self) -> bool {
        self.first == 0 && self.messages.first().is_some_and(|first| !first.message_type.is_system())
    }

    /// Whether the run is an Error alone, which has voided whatever is missing before it.
    pub fn is_lone_error(&self) -> bool {
        self.farewell == Some(Far::Failed) && self.first + 1 == self.run_end
    }

    /// The answer when there is no endpoint, and the run opens none.
    pub fn receipt_without_endpoint(&self, envelope: &Envelope) -> Receipt {
        let may_still_open = envelope.sender == Role::Initiator && envelope.acknowledged == 0;
        let mut taken = None;
        let verdict = match &self.refusal {
            Some(Refusal::Hold(cause)) if may_still_open => Verdict::Held(cause.clone()),
            Some(Refusal::Fail { sender, .. } | Refusal::Mismatch(sender)) if may_still_open && self.first == 0 => {
                // No earlier copy of a bad body can have opened the dialog.
                taken = (Failure::of(sender).cause == Cause::Validation).then(Taken::default);
                Verdict::Failed(sender.clone())
            }
            _ if may_still_open && self.first > 0 => Verdict::Resend,
            _ => Verdict::Failed(Fault::far_endpoint_gone()),
        };
        Receipt { postscript: Postscript { taken, ..Postscript::default() }, ..Receipt::refusing(verdict) }
    }
}

impl Endpoint {
    pub(crate) fn arrive(&mut self, envelope: &Envelope, admitted: &Admitted) -> Arrival {
        let expected = self.inbound.arrived[Lane::Sequenced];
        let nothing = |next, verdict| Arrival { accepted: 0..0, fault: None, next, verdict };

        if *self.inbound.far_broker.get_or_insert(envelope.from_broker) != envelope.from_broker {
            return nothing(0, Verdict::Failed(Fault::another_broker_answered()));
        }
        self.inbound.is_replay_impossible |= envelope.acknowledged > 0;
        if self.is_contradicted_by(envelope, admitted) {
            let fault = self.fail(Far::Abandoned, Failure::of(&Fault::out_of_step())).then(Fault::out_of_step);
            return Arrival { fault, ..nothing(0, Verdict::Failed(Fault::out_of_step())) };
        }
        // A farewell is acknowledged together with all before it, so the receipt must say what was taken of that.
        let can_acknowledge =
            if self.has_early_error() { admitted.is_lone_error() } else { admitted.farewell.is_some() };
        match self.inbound.far {
            // Its far side has ended or been told, and ignores this answer, unless a restore has made it forget that.
            Far::Open | Far::Ended | Far::Failed if self.is_closed() && !can_acknowledge => {
                return nothing(0, Verdict::Failed(Fault::far_endpoint_gone()));
            }
            Far::Ended if !self.is_ended() => return nothing(expected, Verdict::Accepted),
            Far::Ended | Far::Failed => return nothing(admitted.run_end, Verdict::Accepted),
            Far::Abandoned if self.failure().cause == Cause::Restore => {
                return nothing(0, Verdict::Failed(Fault::out_of_step()));
            }
            Far::Abandoned => return nothing(expected, Verdict::Failed(Fault::far_endpoint_failed())),
            Far::Open if self.is_ended() => {
                self.hear_farewell(admitted.farewell, envelope, admitted);
                return nothing(admitted.run_end, Verdict::Accepted);
            }
            Far::Open => {}
        }

        let is_lone_error = admitted.is_lone_error();
        if admitted.first > expected && !is_lone_error {
            return nothing(expected, Verdict::Resend);
        }

        let accepted = admitted.first.max(expected)..admitted.end().max(expected);
        let farewell = admitted.farewell.filter(|_| !accepted.is_empty() && accepted.end == admitted.run_end);
        self.hear_farewell(farewell, envelope, admitted);
        if !accepted.is_empty() {
            let is_error = farewell == Some(Far::Failed);
            self.inbound.arrived[Lane::Error] += u64::from(is_error);
            if !(is_error && is_lone_error) {
                let end = accepted.end - u64::from(is_error);
                self.inbound.arrived[Lane::Sequenced] = end;
                self.inbound.last_stamp = admitted.stamps.of(end - 1).unwrap_or_default();
            }
        }

        let next = if accepted.is_empty() { expected } else { accepted.end };
        let (verdict, fault) = match &admitted.refusal {
            None => (Verdict::Accepted, None),
            // An earlier copy of the refused message was let through.
            Some(_) if admitted.end() < next => (Verdict::Resend, None),
            Some(Refusal::Hold(cause)) => (Verdict::Held(cause.clone()), None),
            // A failed initiator sends no more, so it must first show that it has let go of its first message.
            Some(_) if envelope.sender == Role::Initiator && !self.inbound.is_replay_impossible => {
                (Verdict::Resend, None)
            }
            Some(Refusal::Mismatch(fault)) => {
                self.fail(Far::Abandoned, Failure::of(fault));
                (Verdict::Failed(fault.clone()), Some(fault.clone()))
            }
            Some(Refusal::Fail { receiver, .. }) => {
                self.fail(Far::Abandoned, Failure::of(receiver));
                (Verdict::Failed(Fault::far_endpoint_failed()), Some(receiver.clone()))
            }
        };
        Arrival { accepted, fault, next, verdict }
    }

    /// For a run from a far side that has forgotten some of the dialog.
    pub(crate) fn meet_older_copy(&mut self) -> Arrival {
        let fault = self.fail(Far::Abandoned, Failure::of(&Fault::restored())).then(Fault::restored);
        Arrival { accepted: 0..0, fault, next: 0, verdict: Verdict::Failed(Fault::restored()) }
    }

    fn hear_farewell(&mut self, farewell: Option<Far>, envelope: &Envelope, admitted: &Admitted) {
        if let Some(far) = farewell {
            self.inbound.far = far;
            self.inbound.aftermath.failure.clone_from(&admitted.failure);
            self.inbound.aftermath.far_taken = envelope.preface.taken;
        }
    }

    /// Whether one side has lost what it had committed, as after a restore: the sender has let go of a message that
    /// is not here, or has given a number to two messages.
    fn is_contradicted_by(&self, envelope: &Envelope, admitted: &Admitted) -> bool {
        let expected = self.inbound.arrived[Lane::Sequenced];
        let last_stamp = expected.checked_sub(1).and_then(|last| admitted.stamps.of(last));
        let is_reused = last_stamp.is_some_and(|stamp| stamp != self.inbound.last_stamp);
        match self.inbound.far {
            _ if self.is_ended() => is_reused,
            Far::Open => is_reused || (envelope.acknowledged > expected && !admitted.is_lone_error()),
            Far::Ended => is_reused || admitted.run_end > expected,
            Far::Failed | Far::Abandoned => false,
        }
    }
}

#[cfg(test)]
mod tests;
