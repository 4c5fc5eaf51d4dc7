//! Copying a checkpoint from one member to another, whose own is too old for the log to bring it up to date.

use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};

use super::Member;
use super::member::Landmark;
use crate::blocks::{self, Chain, FIELD_BYTES};
use crate::checkpoint::{EngineScan, EngineView};
use crate::error::StoreError;
use crate::key::{Direction, Key, KeyRange};

/// The bytes of a checkpoint, with all of its keys. It keeps the checkpoint's tables from being deleted.
pub struct Image {
    pub landmark: Landmark,
    member: Member,
    view: Arc<dyn EngineView>,
    /// Opened by the first read.
    scan: Option<EngineScan>,
    chain: Chain,
    is_finished: bool,
}

/// Takes the bytes of an [`Image`], in pieces of any size. The member is as it was until they are installed.
pub struct Loader {
    member: Member,
    unread: BytesMut,
    chain: Chain,
    /// Less than a table's worth.
    entries: Vec<(Key, Bytes)>,
    bytes: u64,
    is_whole: bool,
}

impl Member {
    /// Of the last checkpoint.
    pub fn image(&self) -> Image {
        let state = self.shared.state.lock();
        let (landmark, view) = (self.last_checkpoint(), state.layers.lower.engine.clone());
        Image { landmark, member: self.clone(), view, scan: None, chain: Chain::default(), is_finished: false }
    }

    /// Throws away what an earlier loader has left. That one must not be used again.
    pub async fn loader(&self) -> Result<Loader, StoreError> {
        let discard = |shared: &super::Shared| {
            shared.with_maintenance(|maintenance| {
                maintenance.engine.discard_staged();
                Ok(())
            })
        };
        self.shared.on_thread(discard).await?;
        let (unread, chain, entries) = Default::default();
        Ok(Loader { member: self.clone(), unread, chain, entries, bytes: 0, is_whole: false })
    }
}

impl Image {
    /// Gives the next block, which is empty after the last.
    pub async fn read(mut self) -> Result<(Self, Bytes), StoreError> {
        if self.is_finished {
            return Ok((self, Bytes::new()));
        }
        self.member
            .shared
            .clone()
            .on_thread(move |shared| {
                let scan =
                    self.scan.get_or_insert_with(|| self.view.scan(&KeyRange::of_prefix(&[]), Direction::Forward));
                let entries = scan.filter_map(|entry| entry.map(|(key, value)| Some((key, value?))).transpose());
                let payload = shared.health.watch(blocks::fill(entries))?;
                self.is_finished = payload.is_empty();
                let block = self.chain.seal(&payload).into();
                Ok((self, block))
            })
            .await
    }
}

impl Loader {
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Bytes that are not an image's, and a lack of room, fail only the loader.
    pub async fn write(mut self, bytes: &[u8]) -> Result<Self, StoreError> {
        self.unread.extend_from_slice(bytes);
        self.member
            .shared
            .clone()
            .on_thread(move |shared| {
                while let Some(payload) = self.next_block()? {
                    (self.is_whole, self.bytes) = (payload.is_empty(), self.bytes + payload.len() as u64);
                    self.entries.extend(blocks::entries_in(payload).ok_or_else(|| self.garbled())?);
                }
                if self.is_whole || self.bytes >= shared.options.table_bytes {
                    let needed = std::mem::take(&mut self.bytes) + shared.options.reserve_bytes / 2;
                    shared.with_maintenance(|maintenance| {
                        if maintenance.segments.free_space()? < needed {
                            return Err(StoreError::Full { path: maintenance.engine.path().into() });
                        }
                        maintenance.engine.stage(std::mem::take(&mut self.entries))
                    })?;
                }
                Ok(self)
            })
            .await
    }

    /// Replaces all that the member has, in one step. After [`StoreError::Full`] it can be tried again.
    pub async fn install(&self, landmark: Landmark) -> Result<(), StoreError> {
        assert!(self.is_whole, "only a whole image is installed");
        let install = move |shared: &super::Shared| {
            // The log must have lost the entries that the image contradicts.
            shared.sync()?;
            shared.with_maintenance(|maintenance| {
                maintenance.engine.adopt_staged(landmark.position)?;
                shared.reset(maintenance, landmark);
                Ok(())
            })
        };
        self.member.shared.on_thread(install).await
    }

    fn next_block(&mut self) -> Result<Option<Bytes>, StoreError> {
        let Some(length) = self.unread.first_chunk().map(|length| u64::from_le_bytes(*length)) else { return Ok(None) };
        if (self.unread.len() as u64) < length.saturating_add(2 * FIELD_BYTES as u64) {
            return Ok(None);
        }
        self.unread.advance(FIELD_BYTES);
        let payload = self.unread.split_to(length as usize).freeze();
        let is_sound = self.chain.verify(&payload, self.unread.get_u64_le());
        if is_sound && !self.is_whole { Ok(Some(payload)) } else { Err(self.garbled()) }
    }

    fn garbled(&self) -> StoreError {
        StoreError::damaged("the snapshot that is being received", "a block does not match its checksum")
    }
}
