//! openraft's own tests of a log, a state machine and a runtime, and what a restart must keep.

use std::sync::Arc;

use bytes::Bytes;
use duologue_store::sim::{ManualClock, SimDisk};
use duologue_store::{Folder, Member, Options};
use futures_util::FutureExt;
use openraft::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::storage::{IOFlushed, RaftLogStorage, RaftLogStorageExt};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::type_config::TypeConfigExt;
use openraft::{AsyncRuntime, RaftLogReader, StorageError};

use super::runtime::Runtime;
use super::types::Types;
use super::{Log, Machine};
use crate::format::{Command, Entry, EntryId, Payload, Piece, Vote};
use crate::settings::Settings;

/// With `cached_log_bytes` at 0, whatever is durable is read from the disk.
async fn open(disk: &SimDisk, cached_log_bytes: usize) -> (Member, Log) {
    let options = Options {
        segment_bytes: 512,
        reserve_bytes: 0,
        background: false,
        inline_sync_limit: std::time::Duration::MAX,
        ..Options::default()
    };
    let member = match disk.open_folder(Arc::new(ManualClock::default()), options).unwrap() {
        Folder::Lone(store) => store.enlist(Bytes::new(), None).unwrap(),
        Folder::Member(member) => member,
    };
    let settings = Settings { cached_log_bytes, ..Settings::new(String::new(), Default::default(), String::new(), 1) };
    let (log, _) = Log::open(member.clone(), 0.into(), &settings).await.unwrap();
    let syncing = log.clone();
    tokio::task::spawn_local(async move { syncing.run_syncer(Default::default()).await });
    (member, log)
}

struct Builder {
    cached_log_bytes: usize,
}

impl StoreBuilder<Types, Log, Machine> for Builder {
    async fn build(&self) -> Result<((), Log, Machine), StorageError<Types>> {
        let (member, log) = open(&SimDisk::new(1), self.cached_log_bytes).await;
        Ok(((), log.clone(), Machine::open(member, log).unwrap()))
    }
}

#[test]
fn the_storage_suite_passes_from_memory_and_from_the_disk() {
    for cached_log_bytes in [usize::MAX, 0] {
        Runtime::run(Suite::test_all(Builder { cached_log_bytes })).unwrap();
    }
}

#[test]
fn the_runtime_suite_passes() {
    openraft_rt::testing::Suite::<Runtime>::test_all();
}

fn id(term: u64, index: u64) -> EntryId {
    EntryId { term, leader: 1.into(), index }
}

fn entry(term: u64, index: u64) -> EntryOf<Types> {
    let piece = Piece { after: index, offset: 0, last: None, bytes: vec![7; 100].into() };
    Entry { id: id(term, index), payload: Payload::Command(Command::Piece(piece)) }.into()
}

async fn ids(log: &mut Log) -> Vec<EntryId> {
    log.try_get_log_entries(..).await.unwrap().into_iter().map(|entry| entry.log_id.into()).collect()
}

#[test]
fn append_returns_before_the_fsync_and_calls_back_after_it() {
    Runtime::run(async {
        let disk = SimDisk::new(2);
        let ((_member, mut log), (synced, mut callback)) = (open(&disk, 0).await, Types::oneshot());
        let steps = disk.steps();
        log.append([entry(1, 0)], IOFlushed::signal(synced)).await.unwrap();
        assert_eq!((disk.steps(), ids(&mut log).await), (steps, vec![id(1, 0)]));
        assert!((&mut callback).now_or_never().is_none());
        callback.await.unwrap().unwrap();
        assert_eq!(disk.steps(), steps + 2, "one write and one fsync");
    });
}

#[test]
fn votes_truncations_and_purges_outlast_power_cuts_and_the_reuse_of_segments() {
    Runtime::run(async {
        let disk = SimDisk::new(3);
        let vote = VoteOf::<Types>::from(Vote { term: 2, candidate: 1.into(), is_elected: true });
        let (member, mut log) = open(&disk, 0).await;
        log.save_vote(&vote).await.unwrap();
        for index in 0..40 {
            log.blocking_append([entry(1, index)]).await.unwrap();
            member.maintain().unwrap();
        }
        log.truncate_after(Some(id(1, 36).into())).await.unwrap();
        log.blocking_append([entry(2, 37)]).await.unwrap();
        let used = disk.used_bytes();
        log.purge(id(1, 34).into()).await.unwrap();
        member.maintain().unwrap();
        assert!(disk.disk().open("000000000001.log").is_err() && disk.used_bytes() <= used + 512);
        disk.crash();

        let (_member, mut log) = open(&disk, 0).await;
        assert_eq!(log.read_vote().await.unwrap(), Some(vote));
        assert_eq!(log.get_log_state().await.unwrap().last_purged_log_id, Some(LogIdOf::<Types>::from(id(1, 34))));
        assert_eq!(ids(&mut log).await, [id(1, 35), id(1, 36), id(2, 37)]);
    });
}
