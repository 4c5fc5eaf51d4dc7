//! What a message carries besides its body: a trace context, a subject, and its place in its topic.

use std::fmt;
use std::str::FromStr;

use bytes::{BufMut, Bytes};
use serde::{Deserialize, Serialize};

use crate::catalog::MAX_SUBJECT_CHARS;

const HAS_TRACE: u8 = 1;
const HAS_PLACE: u8 = 2;
const IS_PAST_GAP: u8 = 4;

/// W3C Trace Context's `traceparent`: the trace's id, the parent's, and flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceParent([u8; 25]);

/// Where a message is in its topic. It rises with each, and begins with the time, so that a topic which has been restored or
/// made anew does not use one again.
pub(crate) type Position = u64;

/// How far a subscription has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub position: Position,
    /// It has been told that some of what follows is gone.
    pub is_past_gap: bool,
}

/// As they are stored and sent: a byte of flags, the trace, the position, and the subject. Most messages have none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Labels(pub(super) Bytes);

pub(crate) static NO_LABELS: Labels = Labels(Bytes::new());

impl Labels {
    pub(super) const MOST_BYTES: usize = 1 + size_of::<TraceParent>() + size_of::<Position>() + 4 * MAX_SUBJECT_CHARS;

    pub fn new(trace: Option<TraceParent>, subject: Option<&str>) -> Self {
        if trace.is_none() && subject.is_none() {
            Self::default()
        } else {
            Self::of(trace, None, subject.unwrap_or_default().as_bytes())
        }
    }

    pub(crate) fn at(&self, place: Place) -> Self {
        let (trace, _, subject) = self.parts();
        Self::of(trace, Some(place), subject)
    }

    fn of(trace: Option<TraceParent>, place: Option<Place>, subject: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(
            1 + trace.map_or(0, |trace| trace.0.len()) + place.map_or(0, |_| size_of::<Position>()) + subject.len(),
        );
        bytes.push(
            trace.map_or(0, |_| HAS_TRACE)
                | place.map_or(0, |place| HAS_PLACE | if place.is_past_gap { IS_PAST_GAP } else { 0 }),
        );
        trace.inspect(|trace| bytes.put_slice(&trace.0));
        place.inspect(|place| bytes.put_u64(place.position));
        bytes.put_slice(subject);
        Self(bytes.into())
    }

    /// A peer may have sent any bytes.
    fn parts(&self) -> (Option<TraceParent>, Option<Place>, &[u8]) {
        let (&flags, rest) = self.0.split_first().unwrap_or((&0, &[]));
        let trace = rest.split_first_chunk().filter(|_| flags & HAS_TRACE != 0);
        let rest = trace.map_or(rest, |(_, rest)| rest);
        let position = rest.split_first_chunk().filter(|_| flags & HAS_PLACE != 0);
        let place = position
            .map(|(bytes, _)| Place { position: u64::from_be_bytes(*bytes), is_past_gap: flags & IS_PAST_GAP != 0 });
        (trace.map(|(bytes, _)| TraceParent(*bytes)), place, position.map_or(rest, |(_, rest)| rest))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn trace(&self) -> Option<TraceParent> {
        self.parts().0
    }

    pub(crate) fn place(&self) -> Option<Place> {
        self.parts().1
    }

    pub fn subject(&self) -> Option<&str> {
        str::from_utf8(self.parts().2).ok().filter(|subject| !subject.is_empty())
    }
}

/// A later version is read as far as version 0 goes, as the standard asks.
impl FromStr for TraceParent {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let mut fields = text.trim().splitn(5, '-');
        let mut field = |digits: usize| {
            let is_hex = |text: &&str| {
                text.len() == digits && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
            };
            fields.next().filter(is_hex).and_then(|text| u128::from_str_radix(text, 16).ok()).ok_or(())
        };
        let (version, trace, parent, flags) = (field(2)?, field(32)?, field(16)?, field(2)?);
        if version == 0xff || trace == 0 || parent == 0 || (version == 0 && fields.next().is_some()) {
            return Err(());
        }
        let mut bytes = [flags as u8; _];
        bytes[..16].copy_from_slice(&trace.to_be_bytes());
        bytes[16..24].copy_from_slice(&(parent as u64).to_be_bytes());
        Ok(Self(bytes))
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("00")?;
        self.0.iter().enumerate().try_for_each(|(place, byte)| {
            write!(f, "{}{byte:02x}", if matches!(place, 0 | 16 | 24) { "-" } else { "" })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "00-000102030405060708090a0b0c0d0e0f-f0f1f2f3f4f5f6f7-01";

    #[test]
    fn each_label_comes_back_beside_any_of_the_others() {
        let place = Place { position: 7, is_past_gap: true };
        for (trace, subject) in
            [(None, None), (TRACE.parse().ok(), None), (None, Some("é.b")), (TRACE.parse().ok(), Some("a"))]
        {
            let labels = Labels::new(trace, subject);
            assert_eq!((labels.trace(), labels.place(), labels.subject()), (trace, None, subject));
            let labels = labels.at(place);
            assert_eq!((labels.trace(), labels.place(), labels.subject()), (trace, Some(place), subject));
        }
    }

    #[test]
    fn only_a_valid_traceparent_is_read() {
        let read = |text: &str| text.parse::<TraceParent>().ok().map(|trace| trace.to_string());
        for valid in [TRACE.to_owned(), format!("cc{}-more", &TRACE[2..])] {
            assert_eq!(read(&valid).as_deref(), Some(TRACE));
        }
        let zero_parent = TRACE.replace("f0f1f2f3f4f5f6f7", &"0".repeat(16));
        for invalid in [
            TRACE.to_uppercase(),
            format!("ff{}", &TRACE[2..]),
            format!("{TRACE}-more"),
            TRACE[1..].to_owned(),
            zero_parent,
        ] {
            assert_eq!(read(&invalid), None, "{invalid}");
        }
    }
}
