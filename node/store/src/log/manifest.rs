//! The list of segments, without which a missing one could pass for the end of the log.

use std::collections::VecDeque;

use bytes::{Buf, BufMut, Bytes};

use crate::disk::{Disk, load_checked, save_checked};
use crate::error::StoreError;
use crate::key::Position;

pub(crate) const MANIFEST: &str = "MANIFEST";
const SEGMENT_SUFFIX: &str = ".log";
/// No log gets this far, and counting on from below it cannot overflow.
const UNREACHABLE: u64 = 1 << 63;

/// Stands after the last length, in a member's manifest.
const ENLISTED: u64 = u64::MAX;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Manifest {
    /// Random, and never shown to a client: no value can be made to look like a header.
    pub secret: u64,
    /// The position just before the first segment's first commit.
    pub start: Position,
    /// A position that the log is known to have reached.
    pub durable: Position,
    pub first_segment: u64,
    /// The prepared length of each segment, from the first on. The last few may be unused.
    pub lengths: VecDeque<u64>,
    pub enlistment: Option<Enlistment>,
}

/// What makes the log a member's. Its records then have the set's entries, and count themselves instead of commits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Enlistment {
    /// The records up to here are from before, and the checkpoint has their commits.
    pub since: Position,
    /// A torn record has been cut, and the member has not yet made up for what that may have held.
    pub is_in_doubt: bool,
    /// Who the member is, in its owner's encoding.
    pub card: Bytes,
}

impl Manifest {
    pub fn new(secret: u64) -> Self {
        Self {
            secret,
            start: Position(0),
            durable: Position(0),
            first_segment: 1,
            lengths: VecDeque::new(),
            enlistment: None,
        }
    }

    pub fn next_segment(&self) -> u64 {
        self.first_segment + self.lengths.len() as u64
    }

    /// Differs for each segment number, so a reused file's old records mean nothing.
    pub fn salt(&self, segment: u64) -> u64 {
        Self::salt_of(self.secret, segment)
    }

    pub fn salt_of(secret: u64, segment: u64) -> u64 {
        secret.wrapping_add(segment)
    }

    pub fn load(disk: &dyn Disk) -> Result<Self, StoreError> {
        load_checked(disk, MANIFEST, Self::decode)
    }

    pub fn save(&self, disk: &dyn Disk) -> Result<(), StoreError> {
        let mut bytes = Vec::new();
        for field in [self.secret, self.start.0, self.durable.0, self.first_segment].iter().chain(&self.lengths) {
            bytes.put_u64_le(*field);
        }
        if let Some(Enlistment { since, is_in_doubt, card }) = &self.enlistment {
            [ENLISTED, since.0, u64::from(*is_in_doubt)].into_iter().for_each(|field| bytes.put_u64_le(field));
            bytes.put_slice(card);
        }
        save_checked(disk, MANIFEST, bytes)
    }

    fn decode(mut input: &[u8]) -> Option<Self> {
        let mut fields = std::iter::from_fn(|| input.try_get_u64_le().ok());
        let mut manifest = Self {
            secret: fields.next()?,
            start: Position(fields.next().filter(|start| *start < UNREACHABLE)?),
            durable: Position(fields.next()?),
            first_segment: fields.next().filter(|first| *first < UNREACHABLE)?,
            lengths: fields.by_ref().take_while(|length| *length != ENLISTED).collect(),
            enlistment: None,
        };
        if let Some((since, doubt)) = fields.next().zip(fields.next()) {
            let card = Bytes::copy_from_slice(input);
            manifest.enlistment = Some(Enlistment { since: Position(since), is_in_doubt: doubt != 0, card });
        }
        Some(manifest)
    }
}

pub(crate) fn enlistment_in(disk: &dyn Disk) -> Option<Enlistment> {
    Manifest::load(disk).ok()?.enlistment
}

pub(super) fn segment_name(number: u64) -> String {
    format!("{number:012}{SEGMENT_SUFFIX}")
}

pub(super) fn segment_number(name: &str) -> Option<u64> {
    name.strip_suffix(SEGMENT_SUFFIX)?.parse().ok()
}
