//! Any bytes, as a log's manifest and segments on a fake disk. Most are given their checksums, to get past them.
//!
//! Recovery must refuse the log, naming a file and changing none, or give a store that keeps its next commit.

#![no_main]

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use duologue_store::sim::{ManualClock, SimDisk};
use duologue_store::{Batch, Key, Options, Position, Store, StoreError};
use libfuzzer_sys::arbitrary::{self, Arbitrary};

#[derive(Arbitrary, Debug)]
struct Log<'a> {
    secret: u8,
    start: Number,
    durable: Number,
    first_segment: Number,
    checkpoint: u8,
    /// Replaces the manifest's fields, and says whether the checksum is added.
    other_manifest: Option<(&'a [u8], bool)>,
    segments: Vec<Segment<'a>>,
}

#[derive(Arbitrary, Debug)]
struct Segment<'a> {
    listed_length: Number,
    parts: Vec<Part<'a>>,
}

#[derive(Arbitrary, Debug)]
enum Part<'a> {
    /// A record that follows on from the one before, and says that it holds this many commits.
    Record(u8, &'a [u8]),
    EndMark,
    Header {
        durable: Number,
        last: Number,
        length: Number,
        payload: &'a [u8],
    },
    Junk(&'a [u8]),
}

/// Small numbers agree with one another by chance, and the largest overflow.
#[derive(Arbitrary, Clone, Copy, Debug)]
enum Number {
    Zero,
    Small(u8),
    BelowLargest(u8),
    Any(u64),
}

impl Number {
    fn get(self) -> u64 {
        match self {
            Self::Zero => 0,
            Self::Small(number) => number.into(),
            Self::BelowLargest(distance) => u64::MAX - u64::from(distance),
            Self::Any(number) => number,
        }
    }
}

libfuzzer_sys::fuzz_target!(|log: Log<'_>| {
    let disk = log.write();
    let written = files(&disk);
    match open(&disk) {
        Ok(store) => check_next_commit(&disk, store),
        Err(StoreError::Damaged { .. } | StoreError::Missing { .. }) => {
            assert!(files(&disk) == written, "a refused log was changed");
        }
        Err(error) => panic!("the error names no file: {error}"),
    }
});

fn check_next_commit(disk: &SimDisk, store: Store) {
    let mut batch = Batch::new();
    batch.put(Key::from_slice(b"next"), Bytes::from_static(b"commit"));
    #[expect(clippy::disallowed_methods, reason = "the store is tried without a kernel")]
    let position = store.commit(batch).expect("a recovered store takes commits");
    store.sync().expect("a recovered store syncs");
    let expected = contents(&store);
    disk.crash();
    let store = open(disk).expect("a recovered log can be recovered again");
    assert_eq!((store.tail(), store.torn_segment()), (position, None));
    assert_eq!(contents(&store), expected);
}

fn open(disk: &SimDisk) -> Result<Store, StoreError> {
    let options = Options { segment_bytes: 512, background: false, ..Options::default() };
    disk.open_store(Arc::new(ManualClock::default()), options)
}

fn contents(store: &Store) -> Vec<(Key, Bytes)> {
    store.snapshot().prefix(b"").map(Result::unwrap).collect()
}

fn files(disk: &SimDisk) -> BTreeMap<String, Vec<u8>> {
    let folder = disk.disk();
    let read = |name: String| (name.clone(), folder.open(&name).unwrap().read_all().unwrap());
    folder.list().unwrap().into_iter().map(read).collect()
}

impl Log<'_> {
    /// Follows docs/storage.md, and shares no code with the store's own writer.
    fn write(&self) -> SimDisk {
        let disk = SimDisk::new(0);
        let create = |name: &str, bytes: &[u8]| {
            let file = disk.disk().create(name).unwrap();
            file.write_at(0, bytes).and_then(|()| file.sync()).unwrap();
        };
        let mut tail = self.start.get();
        let mut fields = vec![self.secret.into(), tail, self.durable.get(), self.first_segment.get()];
        for (index, segment) in (0..).zip(&self.segments) {
            let number = self.first_segment.get().wrapping_add(index);
            create(&format!("{number:012}.log"), &segment.encode(number.wrapping_add(self.secret.into()), &mut tail));
            fields.push(segment.listed_length.get());
        }
        let manifest = match self.other_manifest {
            None => sealed(fields.into_iter().flat_map(u64::to_le_bytes).collect()),
            Some((bytes, true)) => sealed(bytes.to_vec()),
            Some((bytes, false)) => bytes.to_vec(),
        };
        create("MANIFEST", &manifest);
        disk.engine().checkpoint(&mut std::iter::empty(), Position(self.checkpoint.into())).unwrap();
        disk
    }
}

impl Segment<'_> {
    fn encode(&self, salt: u64, tail: &mut u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        for part in &self.parts {
            bytes.resize(bytes.len().next_multiple_of(8), 0);
            bytes.extend(match *part {
                Part::Record(commits, payload) => {
                    let durable = std::mem::replace(tail, tail.wrapping_add(commits.into()));
                    record([salt, durable, *tail, payload.len() as u64], payload)
                }
                Part::EndMark => record([salt, *tail, *tail, 0], &[]),
                Part::Header { durable, last, length, payload } => {
                    record([salt, durable.get(), last.get(), length.get()], payload)
                }
                Part::Junk(junk) => junk.to_vec(),
            });
        }
        bytes
    }
}

fn record(fields: [u64; 4], payload: &[u8]) -> Vec<u8> {
    let header = fields.into_iter().flat_map(u64::to_le_bytes).chain(crc32fast::hash(payload).to_le_bytes());
    [&sealed(header.collect())[..], payload].concat()
}

fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}
