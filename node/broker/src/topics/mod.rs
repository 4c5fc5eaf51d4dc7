//! How a topic serves its subscribers. docs/architecture.md has the reasons. Nothing here does any I/O.
//!
//! A subscriber that is up to date is *live*: [`matcher`] finds it for each new message, so it costs nothing while nothing
//! matches. One that cannot take more falls *behind*, and later reads the log by itself until it is live again. [`roster`] has
//! them all, and [`subscriber`] is one.

mod matcher;
mod roster;
mod subscriber;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytes::Bytes;
use duologue_txn::fatal::Result;
use duologue_txn::{Serial, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub(crate) use self::roster::Roster;
pub(crate) use self::subscriber::{Enrolment, Phase, Request, Subscriber};
use crate::dialog::{Encoding, Labels, Place, Position};
use crate::ids::MessageTypeId;

/// The low bits of a position count the messages of one millisecond.
const COUNT_BITS: u32 = 20;

/// Below the position of every message that is published then or later.
pub(crate) fn position_at(time: Timestamp) -> Position {
    time.0.min(u64::MAX >> (COUNT_BITS + 1)) << COUNT_BITS
}

pub(crate) fn time_of(position: Position) -> Timestamp {
    Timestamp(position >> COUNT_BITS)
}

/// The same for all dialogs of one subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct SubscriberId(pub Uuid);

#[derive(Clone, Debug)]
pub(crate) struct Publication {
    pub position: Position,
    pub message_type: MessageTypeId,
    pub encoding: Option<Encoding>,
    pub labels: Labels,
    pub body: Bytes,
}

/// A topic's messages at one moment. No message has the position 0.
pub(crate) trait Log {
    fn last_position(&self) -> Position;

    /// Up to it, messages are gone, but for those that KEEP_LAST keeps.
    fn trimmed_through(&self) -> Position;

    fn messages_from(&self, position: Position) -> impl Iterator<Item = Result<Publication>>;

    /// The last that was committed before the node gave out the serial.
    fn last_before(&self, serial: Serial) -> Result<Position>;
}

impl Publication {
    /// As a subscriber gets it, which thus knows where to go on.
    fn placed(&self) -> Arc<Self> {
        let labels = self.labels.at(Place { position: self.position, is_past_gap: false });
        Arc::new(Self { labels, body: self.body.clone(), ..*self })
    }
}
