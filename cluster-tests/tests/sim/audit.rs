//! Reading what the nodes hold at the end, for the ledger.

use duologue_broker::{Broker, Cause, LetterId, Result, State};
use duologue_txn::DatabaseId;
use duologue_txn::keys::rows_prefix;

use crate::note::Note;
use crate::site::{Site, Table};
use crate::world::World;

const DIALOG_SPACES: std::ops::RangeInclusive<u8> = 3..=18;
/// Its identity, its two halves, its alarm and its place on its service's roll.
const RECORDS_OF_A_TOMBSTONE: usize = 5;

/// Whether the site has nothing left to send, and every endpoint has closed.
pub fn is_drained(world: &World, site: Site) -> Result<bool> {
    let Some(process) = world.node(site.node).process() else { return Ok(false) };
    let mut endpoints = process.broker.begin().inspect(site.database).endpoints();
    let are_closed = endpoints.try_fold(true, |all, each| each.map(|each| all && each.state() == State::Closed))?;
    Ok(are_closed && outgoing(&process.broker, site.database)? == 0)
}

pub async fn enter_site(world: &World, site: Site) -> Result<()> {
    let broker = world.node(site.node).connect().await.broker;
    enter_rows(world, &broker, site)?;
    // Nothing is dropped here. But a sender whose last receipt is lost may find its far side gone, and then cannot know.
    for letter in broker.begin().inspect(site.database).dead_letters(LetterId(0)) {
        let letter = letter?;
        if !letter.may_have_arrived && !world.accounts.lock().has_doubled(letter.origin.conversation) {
            world.complain(format!("{} has a dead letter: {:?}", site.service, letter.failure));
        }
    }
    enter_leftovers(world, &broker, site.database, site.service)
}

pub fn enter_leftovers(world: &World, broker: &Broker, database: DatabaseId, name: &str) -> Result<()> {
    let left_over = [
        ("transmission queue", outgoing(broker, database)?),
        ("endpoints", broker.begin().inspect(database).endpoints().count()),
        ("stored records of dialogs", dialog_records(broker, database)? - records_of_guards(broker, database)?),
        ("subscriptions", broker.subscriptions().len()),
    ];
    for (place, count) in left_over {
        world.ledger.lock().left_over(&format!("{place} of {name}"), count as u64);
    }
    Ok(())
}

fn enter_rows(world: &World, broker: &Broker, site: Site) -> Result<()> {
    let mut ledger = world.ledger.lock();
    for table in [Table::Sent, Table::Read] {
        for row in broker.store().snapshot().prefix(&site.table(table)) {
            let (note, reader) = Note::from_row(&row?.1).expect("a row is as it was written");
            let stream = note.stream(reader);
            match table {
                Table::Sent => ledger.sender_row(&stream, note.number),
                Table::Read if note.is_echoed_by(reader) => {
                    ledger.received_and_replied(&stream, note.number, &note.stream(reader.other()))
                }
                Table::Read | Table::Count => ledger.received(&stream, note.number),
            }
        }
    }
    Ok(())
}

fn outgoing(broker: &Broker, database: DatabaseId) -> Result<usize> {
    Ok(broker.begin().inspect(database).outgoing(None)?.count())
}

/// Queued messages, and what no view shows, such as tombstones. The byte after a key's database is its space. The
/// catalog and its counters come before those of dialogs, and dead letters and histories after them.
fn dialog_records(broker: &Broker, database: DatabaseId) -> Result<usize> {
    let (database, tables) = (database.0.to_be_bytes(), rows_prefix(database));
    let mut count = 0;
    for row in broker.store().snapshot().prefix(&database) {
        let (key, _) = row?;
        if key >= tables {
            break;
        }
        count += usize::from(DIALOG_SPACES.contains(&key[database.len()]));
    }
    Ok(count)
}

/// A sender that has gone back may never prove that it has let go of its first message, and its target must then stay.
fn records_of_guards(broker: &Broker, database: DatabaseId) -> Result<usize> {
    let mut count = 0;
    for endpoint in broker.begin().inspect(database).hidden_endpoints() {
        count += usize::from(endpoint?.failure().cause == Cause::Restore);
    }
    Ok(count * RECORDS_OF_A_TOMBSTONE)
}
