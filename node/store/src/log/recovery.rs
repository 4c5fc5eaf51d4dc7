//! Opening the log: replaying it, telling a torn tail from damage, and making what was read durable.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::commit::decode_commit;
use super::manifest::{MANIFEST, Manifest, segment_name, segment_number};
use super::place::Place;
use super::record::{Ending, HEADER_BYTES, Record, end_mark, read_segment};
use super::segments::Segments;
use super::writer::{Segment, Writer};
use crate::checkpoint::Engine;
use crate::disk::Disk;
use crate::error::{CommitError, StoreError};
use crate::key::Position;
use crate::memory::layers::Layers;
use crate::options::Options;

pub(crate) struct Recovered {
    pub writer: Writer,
    pub segments: Segments,
    /// A member's log is not replayed, so its tail is the checkpoint's.
    pub tail: Position,
    /// Of a member's records.
    pub places: Option<Vec<Place>>,
    /// The size of the commits after the checkpoint.
    pub replayed_bytes: u64,
    /// The segment from which a torn record was cut.
    pub cut: Option<PathBuf>,
}

/// Opens or creates the log, and applies the commits after the engine's checkpoint to `layers`.
///
/// Nothing in an existing log is changed until all of it has been read and found sound.
pub(crate) fn recover(
    disk: Arc<dyn Disk>,
    engine: &dyn Engine,
    layers: &mut Layers,
    options: &Options,
) -> Result<Recovered, StoreError> {
    let stored = engine.position()?;
    let mut segments = open_segments(disk, stored, options)?;
    let (disk, manifest) = (&*segments.disk, &segments.manifest);
    let places = manifest.enlistment.as_ref().map(|_| Vec::new());

    let checkpoint = manifest.enlistment.as_ref().map_or(stored, |enlisted| enlisted.since.max(manifest.start));
    if checkpoint < manifest.start {
        let detail = format!("it ends at commit {checkpoint}, but the log resumes after commit {}", manifest.start);
        return Err(StoreError::damaged(engine.path(), detail));
    }

    let mut replay = Replay {
        layers,
        places,
        checkpoint,
        tail: manifest.start,
        bytes: 0,
        read: Vec::new(),
        current: 0,
        last_record: None,
    };
    for (number, &length) in (manifest.first_segment..).zip(&manifest.lengths) {
        replay.read_segment(disk, number, manifest.salt(number), length)?;
    }
    let known_durable = manifest.durable.max(checkpoint);
    if replay.tail < known_durable {
        return Err(replay.lost(known_durable));
    }

    if let Some(enlistment) = &mut segments.manifest.enlistment
        && replay.read.iter().any(|read| read.is_broken)
    {
        // Before the repair, after which a further start would find nothing wrong.
        enlistment.is_in_doubt = true;
        segments.save(Position(0))?;
    }
    // After a clean stop there is nothing to repair, and a start that is then refused has changed no byte.
    let is_settled = segments.manifest.durable == replay.tail && replay.read.iter().all(|read| !read.is_broken);
    let cut = if is_settled { None } else { replay.repair()? };
    segments.save(replay.tail)?;
    segments.remove_unlisted()?;
    let (places, replayed_bytes) = (replay.places.take(), replay.bytes);
    let tail = if places.is_some() { stored } else { replay.tail };
    Ok(Recovered { writer: replay.into_writer(&segments), segments, tail, places, replayed_bytes, cut })
}

fn open_segments(disk: Arc<dyn Disk>, checkpoint: Position, options: &Options) -> Result<Segments, StoreError> {
    // A killed process may have left a rename that a power cut would still undo.
    disk.sync_directory()?;
    let is_new = checkpoint == Position(0)
        && !disk.list()?.iter().any(|name| name == MANIFEST || segment_number(name).is_some());
    if is_new {
        // Before any segment, so that segments without a manifest always mean damage.
        Manifest::new(options.seed.unwrap_or_else(rand::random)).save(&*disk)?;
    }
    let manifest = Manifest::load(&*disk)?;
    let mut segments = Segments::new(disk, manifest, options);
    if segments.manifest.lengths.is_empty() {
        if checkpoint.max(segments.manifest.start).max(segments.manifest.durable) > Position(0) {
            return Err(StoreError::damaged(segments.disk.path().join(MANIFEST), "it lists no segment"));
        }
        segments.create_first()?;
    }
    Ok(segments)
}

/// Takes one commit off the front of `input`, which is from `path`, and applies it.
pub(crate) fn replay_commit(
    input: &mut &[u8],
    layers: &mut Layers,
    path: &Path,
    position: Position,
) -> Result<(), StoreError> {
    let operations = decode_commit(input).ok_or_else(|| unusable(path, position))?;
    layers.apply(operations, &Default::default()).map_err(|error| match error {
        CommitError::Store(error) if !matches!(error, StoreError::InvalidTransfer { .. }) => error,
        _ => unusable(path, position),
    })
}

fn unusable(path: &Path, position: Position) -> StoreError {
    StoreError::damaged(path, format!("commit {position} cannot be replayed"))
}

struct ReadSegment {
    segment: Segment,
    path: PathBuf,
    /// The offset past its last whole record, and the log's position there.
    end: u64,
    last: Position,
    is_broken: bool,
}

struct Replay<'a> {
    layers: &'a mut Layers,
    places: Option<Vec<Place>>,
    /// The records up to here are passed over.
    checkpoint: Position,
    tail: Position,
    bytes: u64,
    read: Vec<ReadSegment>,
    /// The index in `read` of the last segment that has records.
    current: usize,
    /// The offset and the bytes of that segment's last record.
    last_record: Option<(u64, Vec<u8>)>,
}

impl Replay<'_> {
    fn read_segment(&mut self, disk: &dyn Disk, number: u64, salt: u64, length: u64) -> Result<(), StoreError> {
        let name = segment_name(number);
        let (path, file) = (disk.path().join(&name), disk.open(&name)?);
        let bytes = file.read_all()?;
        if (bytes.len() as u64) < length {
            return Err(StoreError::damaged(path, format!("it has {} of its {length} bytes", bytes.len())));
        }
        let contents = read_segment(&bytes, salt);
        self.read.push(ReadSegment {
            segment: Segment { file, number, salt, length },
            path,
            end: contents.end as u64,
            last: contents.records.last().map_or(self.tail, |record| record.last),
            is_broken: contents.ending != Ending::Marked,
        });
        for record in &contents.records {
            self.apply(record)?;
        }
        if let Some(record) = contents.records.last() {
            self.current = self.read.len() - 1;
            self.last_record =
                Some((record.offset as u64, bytes[record.offset..contents.end.min(bytes.len())].to_vec()));
        }
        match contents.ending {
            Ending::Broken { proven_durable } if proven_durable > self.tail => Err(self.lost(proven_durable)),
            _ => Ok(()),
        }
    }

    fn apply(&mut self, record: &Record) -> Result<(), StoreError> {
        if record.durable != self.tail {
            return Err(self.lost(record.durable));
        }
        if (self.tail.next()..=self.checkpoint).contains(&record.last) {
            self.tail = record.last;
            return Ok(());
        }
        let ReadSegment { path, segment, .. } = &self.read[self.read.len() - 1];
        if let Some(places) = &mut self.places {
            let (offset, length) = (record.offset as u64, HEADER_BYTES + record.payload.len());
            // One that jumps ahead has no entries. It was written for the member to leave its set.
            if record.last == self.tail.next() {
                places.push(Place { record: record.last, segment: segment.number, offset, length });
            }
            self.tail = record.last;
            return Ok(());
        }
        let mut input = record.payload;
        while self.tail < record.last {
            self.tail = self.tail.next();
            if self.tail > self.checkpoint {
                replay_commit(&mut input, self.layers, path, self.tail)?;
            } else {
                decode_commit(&mut input).ok_or_else(|| unusable(path, self.tail))?;
            }
        }
        if !input.is_empty() {
            return Err(StoreError::damaged(
                path,
                format!("the record at byte {} miscounts its commits", record.offset),
            ));
        }
        self.bytes += record.payload.len() as u64;
        Ok(())
    }

    /// The error for a log that stops short of `durable`. It names the segment where the records break off.
    fn lost(&self, durable: Position) -> StoreError {
        let candidates = &self.read[self.current..];
        let culprit = candidates.iter().find(|read| read.is_broken).unwrap_or(&candidates[0]);
        let detail = format!(
            "the log breaks off at byte {}, after commit {}, but commit {durable} was durable",
            culprit.end, self.tail
        );
        StoreError::damaged(&culprit.path, detail)
    }

    /// Cuts what is torn and syncs what is whole. Returns the segment that was cut.
    fn repair(&mut self) -> Result<Option<PathBuf>, StoreError> {
        // After a failed fsync, the last record can sit in the page cache marked clean, yet not be on the disk.
        if let Some((offset, bytes)) = self.last_record.take() {
            let file = &self.read[self.current].segment.file;
            file.write_at(offset, &bytes)?;
            // Before the end mark below calls it durable.
            file.sync()?;
        }
        let mut cut = None;
        for (index, read) in self.read.iter().enumerate() {
            if read.is_broken {
                tracing::warn!(
                    file = %read.path.display(),
                    offset = read.end,
                    last_commit = read.last.0,
                    "cut a torn record from the end of the log"
                );
                cut = Some(read.path.clone());
            }
            if read.is_broken || index == self.current {
                read.segment.file.write_at(read.end, &end_mark(read.segment.salt, read.last, read.last))?;
                read.segment.file.sync()?;
            }
        }
        Ok(cut)
    }

    fn into_writer(mut self, segments: &Segments) -> Writer {
        let mut exchange = segments.exchange.lock();
        exchange.spares.extend(self.read.drain(self.current + 1..).map(|read| read.segment));
        let current = self.read.remove(self.current);
        exchange.full.extend(self.read.iter().map(|read| read.last));
        Writer {
            segment: current.segment,
            offset: current.end,
            durable: self.tail,
            exchange: segments.exchange.clone(),
        }
    }
}
