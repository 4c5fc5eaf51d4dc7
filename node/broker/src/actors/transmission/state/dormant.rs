//! Dialogs that wait behind very many others for the same thing. Each takes eight bytes, until its turn is near.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use duologue_txn::Serial;

use super::Destination;
use crate::dialog::HoldCause;

/// The serials that share a list.
const SPAN: u64 = 4096;

/// Sequence numbers, as a dialog has them. One that has sent more than fit stays awake, and there are few of those.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Numbers {
    pub acknowledged: u16,
    pub doubted_below: u16,
    pub end: u16,
}

impl Numbers {
    fn messages(self) -> u64 {
        (self.end - self.acknowledged).into()
    }
}

/// The dormant dialogs of one destination and status.
pub(super) struct Ward {
    pub destination: Destination,
    /// `None` if they wait only for their turns.
    pub status: Option<Arc<HoldCause>>,
    pub dialogs: usize,
    pub messages: u64,
    /// No list is empty, and each is in order.
    spans: BTreeMap<u64, VecDeque<(u16, Numbers)>>,
    /// They wake in turn from here, so that those who come back cannot keep the others asleep.
    next: Serial,
}

fn split(serial: Serial) -> (u64, u16) {
    (serial.0 / SPAN, (serial.0 % SPAN) as u16)
}

impl Ward {
    pub fn new(destination: Destination, status: Option<Arc<HoldCause>>) -> Self {
        Self { destination, status, dialogs: 0, messages: 0, spans: BTreeMap::new(), next: Serial(0) }
    }

    pub fn get(&self, serial: Serial) -> Option<Numbers> {
        let (span, offset) = split(serial);
        let list = self.spans.get(&span)?;
        list.binary_search_by_key(&offset, |(offset, _)| *offset).ok().map(|place| list[place].1)
    }

    pub fn set(&mut self, serial: Serial, numbers: Numbers) {
        let (span, offset) = split(serial);
        let list = self.spans.entry(span).or_default();
        match list.binary_search_by_key(&offset, |(offset, _)| *offset) {
            Ok(place) => self.messages -= std::mem::replace(&mut list[place].1, numbers).messages(),
            Err(place) => {
                list.insert(place, (offset, numbers));
                self.dialogs += 1;
            }
        }
        self.messages += numbers.messages();
    }

    pub fn remove(&mut self, serial: Serial) -> Option<Numbers> {
        let (span, offset) = split(serial);
        let list = self.spans.get_mut(&span)?;
        let (_, numbers) = list.remove(list.binary_search_by_key(&offset, |(offset, _)| *offset).ok()?)?;
        if list.is_empty() {
            self.spans.remove(&span);
        }
        (self.dialogs, self.messages) = (self.dialogs - 1, self.messages - numbers.messages());
        Some(numbers)
    }

    pub fn first_from(&self, start: Serial) -> Option<Serial> {
        let (first_span, first_offset) = split(start);
        self.spans.range(first_span..).find_map(|(&span, list)| {
            let passed = list.partition_point(|(offset, _)| span == first_span && *offset < first_offset);
            list.get(passed).map(|(offset, _)| Serial(span * SPAN + u64::from(*offset)))
        })
    }

    pub fn next_to_wake(&mut self) -> Option<Serial> {
        let serial = self.first_from(self.next).or_else(|| self.first_from(Serial(0)))?;
        self.next = Serial(serial.0 + 1);
        Some(serial)
    }
}
