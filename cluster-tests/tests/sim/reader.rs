//! A client that receives, writes a row for each message and echoes it, all in one transaction.

use duologue_broker::{Error, Filter, MessageTypeId, Patience, QueuedMessage, Result, Role, Transaction};
use duologue_cluster_tests::Fate;

use crate::note::Note;
use crate::site::{Site, Table};
use crate::trace::Event;
use crate::world::{Phase, World};

/// Never ends.
pub async fn read(world: &World, site: Site) {
    loop {
        let mut notes = Vec::new();
        let fate = site.transact(world, async |transaction| receive(world, site, transaction, &mut notes).await).await;
        for (note, role) in notes {
            world.ledger.lock().read(&note.stream(role), note.number, fate);
            match fate {
                Fate::Acknowledged => world.record(Event::MessageRead, (note, role)),
                Fate::RolledBack => world.record(Event::ReceiveRolledBack, (note, role)),
                Fate::InDoubt => {}
            }
            if fate == Fate::Acknowledged && note.is_echoed_by(role) {
                world.record(Event::MessageSent, note);
            }
        }
        if world.dice.chance(0.2) {
            world.pause(0..300).await;
        }
    }
}

/// The operator, who resumes whatever has been parked.
pub async fn resume_parked(world: &World, site: Site) {
    while world.phase() != Phase::Idle {
        world.pause(100..900).await;
        let resume = async |transaction: &mut Transaction| {
            let Some(parked) = transaction.inspect(site.database).parked_groups().next().transpose()? else {
                return Ok(false);
            };
            match transaction.resume_group(site.database, parked.group).await {
                Err(Error::UnknownGroup(_)) => Ok(false),
                outcome => outcome.map(|()| true),
            }
        };
        if site.transact(world, resume).await == Fate::Acknowledged {
            world.record(Event::GroupResumed, site.service);
        }
    }
}

async fn receive(
    world: &World,
    site: Site,
    transaction: &mut Transaction,
    notes: &mut Vec<(Note, Role)>,
) -> Result<bool> {
    let top = world.dice.pick(&[1, 3, 100]);
    let peeked = transaction.peek(site.database, site.queue, Filter::Any, top, Patience::ForEver).await?;
    let messages = peeked.messages.clone();
    transaction.take(peeked)?;

    let mut finished = Vec::new();
    for QueuedMessage { endpoint, message_type, body, .. } in messages {
        let (handle, role) = (endpoint.handle, endpoint.role);
        if message_type == MessageTypeId::END_DIALOG {
            finished.push(handle);
        } else if message_type == MessageTypeId::DIALOG_TIMER {
            world.record(Event::TimerRead, handle);
        } else if let Some(note) = Note::from_body(&body) {
            notes.push((note, role));
            // The group is locked, so the rows' numbers give the order in which a dialog was read.
            transaction.insert(site.row(Table::Read, world.next_number()), note.row(role))?;
            if note.is_echoed_by(role) {
                transaction.send(site.database, &[handle], "DEFAULT", &body).await?;
            }
            finished.extend(note.is_ended_by(role).then_some(handle));
        } else {
            let text: String = String::from_utf8_lossy(&body).chars().filter(|c| *c != '\0').take(300).collect();
            world.complain(format!("{} received what nobody sent: {text:?}", site.service));
            finished.push(handle);
        }
    }
    finished.sort();
    finished.dedup();
    for handle in finished {
        transaction.end_conversation(site.database, handle, None).await?;
    }
    // Messages go on arriving while the lock is held.
    if world.dice.chance(0.1) {
        world.pause(0..50).await;
    }
    Ok(!world.strikes(0.1))
}
