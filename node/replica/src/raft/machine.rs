//! The member's store, as openraft's state machine. A snapshot is its last checkpoint, so making one is free.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use duologue_store::{Group, Image, Landmark, Lease, Loader, Member, Store, StoreError};
use futures_util::{Stream, TryStreamExt};
use openraft::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{RaftSnapshotBuilder, Snapshot};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::assembly::Assembly;
use super::log::Log;
use super::types::{Term, Types};
use crate::format::{self, Command, Entry, Label, Payload};
use crate::settings::ROUND;

const REPLAYED_AT_ONCE: u64 = 4 << 20;

pub struct Machine {
    member: Member,
    log: Log,
    label: Label,
    assembly: Assembly,
    /// The term of a reign whose commits are in memory. It may have ended.
    reign: Option<Term>,
    /// A copy of the label's, for other tasks.
    pub format: Arc<AtomicU32>,
}

pub enum SnapshotData {
    Stored(Image),
    Received(Loader, Landmark),
}

/// That of a store which has applied nothing is the default.
pub fn label_in(member: &Member, landmark: &Landmark) -> Result<Label, StoreError> {
    let label = landmark.label.as_deref().map_or(Some(Label::default()), format::decode);
    label.ok_or_else(|| member.report_damage("the checkpoint's place in the log cannot be read".into()))
}

impl Machine {
    /// Of a store that is at its checkpoint.
    pub fn open(member: Member, log: Log) -> Result<Self, StoreError> {
        let checkpoint = member.last_checkpoint();
        let (label, assembly) = (label_in(&member, &checkpoint)?, Assembly::after(checkpoint.position));
        Ok(Self { member, log, format: Arc::new(label.format.into()), label, assembly, reign: None })
    }

    /// `None` unless the last entry applied is of this term, which shows that all earlier ones have been. Also `None` if
    /// the reign has come to its `end` while the machine was busy.
    pub async fn begin_reign(
        &mut self,
        term: Term,
        lease: Box<dyn Lease>,
        end: CancellationToken,
    ) -> Result<Option<(Store, UnboundedReceiver<Group>)>, StoreError> {
        self.follow().await?;
        let applied = self.label.applied.map(LogIdOf::<Types>::from);
        self.reign = applied.map(|applied| applied.leader_id).filter(|applied| *applied == term && !end.is_cancelled());
        Ok(self.reign.map(|_| self.member.begin_reign(lease)))
    }

    /// Applies the log's entries that follow, up to and with `last`.
    pub async fn replay(&mut self, last: Option<u64>) -> Result<(), StoreError> {
        let end = last.map_or(0, |last| last + 1);
        while let Some(next) =
            Some(self.label.applied.map_or(0, |applied| applied.index + 1)).filter(|next| *next < end)
        {
            let entries = self.log.read(next..end, REPLAYED_AT_ONCE).await?;
            if entries.first().is_none_or(|first| first.id.index != next) {
                return Err(self.member.report_damage(format!("it lacks entry {next}, which follows the checkpoint")));
            }
            for entry in entries {
                self.step(entry).await?;
            }
        }
        Ok(())
    }

    pub fn label(&self) -> &Label {
        &self.label
    }

    /// Ends any reign, and takes back its commits that no majority has.
    async fn follow(&mut self) -> Result<(), StoreError> {
        if self.reign.take().is_none() {
            return Ok(());
        }
        self.member.end_reign();
        let Some(checkpoint) = self.member.rewind().await? else { return Ok(()) };
        let applied = self.label.applied;
        self.resume_at(&checkpoint)?;
        self.replay(applied.map(|applied| applied.index)).await
    }

    fn resume_at(&mut self, landmark: &Landmark) -> Result<(), StoreError> {
        (self.label, self.assembly) = (label_in(&self.member, landmark)?, Assembly::after(landmark.position));
        self.format.fetch_max(self.label.format, Relaxed);
        Ok(())
    }

    async fn step(&mut self, Entry { id, payload }: Entry) -> Result<(), StoreError> {
        let mut whole = None;
        self.label.applied = Some(id);
        match payload {
            Payload::Blank => self.assembly.discard(),
            Payload::Members(members) => (self.label.members, self.label.members_since) = (members, Some(id)),
            Payload::Command(Command::Piece(piece)) => whole = self.assembly.add(piece),
            Payload::Command(Command::RaiseFormat(format)) => {
                self.label.format = self.label.format.max(format);
                self.format.fetch_max(format, Relaxed);
            }
        }
        // A checkpoint has no place for half a group.
        if self.assembly.is_between_groups() {
            let label = format::encode(&self.label);
            match whole.filter(|_| self.reign.is_none()) {
                Some(whole) => self.member.apply(whole, label).await?,
                None => self.member.confirm(self.assembly.position, label),
            }
        }
        Ok(())
    }

    async fn install(&mut self, data: SnapshotData) -> Result<(), StoreError> {
        self.reign = None;
        self.member.end_reign();
        let (loader, landmark) = match data {
            SnapshotData::Received(loader, landmark) => (loader, landmark),
            SnapshotData::Stored(mut image) => {
                let mut loader = self.member.loader().await?;
                while !loader.is_whole() {
                    let block;
                    (image, block) = image.read().await?;
                    loader = loader.write(&block).await?;
                }
                (loader, image.landmark)
            }
        };
        loop {
            match loader.install(landmark.clone()).await {
                Err(StoreError::Full { .. }) => sleep(ROUND).await,
                outcome => return outcome.and_then(|()| self.resume_at(&landmark)),
            }
        }
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = SnapshotData;
    type SnapshotBuilder = LastCheckpoint;

    async fn applied_state(&mut self) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        let meta = SnapshotMetaOf::<Types>::from(self.label.clone());
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            if self.reign != Some(entry.log_id.leader_id) {
                self.follow().await.map_err(io::Error::other)?;
            }
            self.step(entry.into()).await.map_err(io::Error::other)?;
            responder.into_iter().for_each(|responder| responder.send(()));
            // Catching up must not keep a member from its heartbeats.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    /// openraft forces one only at a start, when it needs one of all that is applied.
    async fn try_create_snapshot_builder(&mut self, force: bool) -> Option<LastCheckpoint> {
        Some(LastCheckpoint { member: self.member.clone(), is_made_anew: force })
    }

    async fn get_snapshot_builder(&mut self) -> LastCheckpoint {
        LastCheckpoint { member: self.member.clone(), is_made_anew: true }
    }

    async fn install_snapshot(&mut self, _: &SnapshotMetaOf<Types>, data: SnapshotData) -> io::Result<()> {
        self.install(data).await.map_err(io::Error::other)
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, SnapshotData>>> {
        snapshot_of(&self.member).map(|snapshot| Some(snapshot).filter(|it| it.meta.last_log_id.is_some()))
    }
}

pub struct LastCheckpoint {
    member: Member,
    is_made_anew: bool,
}

impl RaftSnapshotBuilder<Types> for LastCheckpoint {
    type SnapshotData = SnapshotData;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, SnapshotData>> {
        if self.is_made_anew {
            self.member.checkpoint().await.map_err(io::Error::other)?;
        }
        snapshot_of(&self.member)
    }
}

fn snapshot_of(member: &Member) -> io::Result<SnapshotOf<Types, SnapshotData>> {
    let image = member.image();
    let meta = label_in(member, &image.landmark).map_err(io::Error::other)?.into();
    Ok(Snapshot { meta, snapshot: SnapshotData::Stored(image) })
}
