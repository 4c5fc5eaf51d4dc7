//! How a process finds its set before Raft runs: it founds one, joins one, or shows that its folder is a member's.

mod rules;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use duologue_store::{Folder, Member, Position, Store};
use duologue_transport::Network;
use tokio::time::{Instant, sleep};

use crate::error::Error;
use crate::format::{self, Card, EntryId, Label, Members};
use crate::link::survey;
use crate::raft::{Log, label_in, random};
use crate::roster::{MemberId, Seat, SetId};
use crate::settings::{HEARTBEAT, LEASE, ROUND, Settings};
use crate::wire::{Affiliation, Applicant, Survey};
use rules::Step;
pub use rules::check_set;

/// A list may be out of date, and name only members that have been emptied. The rest of their set calls within this time,
/// so an empty founder waits for it.
const LISTENING: Duration = Duration::from_millis(1500);

/// A lone node's folder, while it waits to become a member's.
#[derive(Clone)]
pub struct Application {
    has_data: bool,
    /// It is what is left of a set, and need not wait for members that may never come.
    is_survivor: bool,
    since: Instant,
    /// A member of some set that has called, and is not on the list.
    claimant: Arc<OnceLock<String>>,
}

impl Application {
    pub fn of(store: &Store) -> Self {
        let has_data = store.tail() > Position(0);
        Self { has_data, is_survivor: has_data && store.has_label(), since: Instant::now(), claimant: Arc::default() }
    }

    pub fn applicant(&self, settings: &Settings) -> Applicant {
        Applicant { listed: settings.roster.clone(), has_data: self.has_data, waited: self.since.elapsed() }
    }

    pub fn note_call_of_member(&self, name: &str, settings: &Settings) {
        if settings.roster.seat(name).is_none() {
            self.claimant.get_or_init(|| name.to_owned());
        }
    }

    /// Waits until it can found a set or join one. Until then the folder is not changed.
    pub async fn enlist(&self, store: Store, settings: &Settings, network: &dyn Network) -> Result<Member, Error> {
        let mut said = String::new();
        let (set, founds) = loop {
            let answers = survey(network, others(settings), false, LEASE).await;
            match rules::next_step(&settings.name, &self.applicant(settings), self.is_survivor, &answers)? {
                Step::Found
                    if !self.has_data
                        && let Some(other) = self.claimant.get() =>
                {
                    return Err(Error::Claimed { other: other.clone(), listed: settings.roster.clone() });
                }
                Step::Found if !self.has_data && self.since.elapsed() < LISTENING => {}
                Step::Found => break (SetId(random()), true),
                Step::Join(set) => break (set, false),
                Step::Wait(reason) if reason != said => {
                    tracing::info!("waiting for {reason}");
                    said = reason;
                }
                Step::Wait(_) => {}
            }
            sleep(HEARTBEAT).await;
        };
        let id = MemberId::for_new_folder(random());
        let card = Card { set, id, name: settings.name.clone(), listed: settings.roster.clone(), is_recovering: false };
        let label = founds.then(|| format::encode(&founding_label(id, settings)));
        tracing::info!(%id, "{}", if founds { "founding the set" } else { "joining the set" });
        Ok(store.enlist(format::encode(&card), label)?)
    }
}

/// The set's first entry is in the founder's checkpoint, and in no log. So nobody can be filled from a log that lacks
/// the founder's data: each new member is sent a snapshot.
fn founding_label(founder: MemberId, settings: &Settings) -> Label {
    let id_of = |seat: &Seat| if seat.name == settings.name { founder } else { MemberId::vacancy(random()) };
    let seats = settings.roster.seats().map(|seat| (id_of(seat), seat.clone())).collect();
    let first = Some(EntryId { term: 0, leader: founder, index: 0 });
    let members = Members { voters: vec![BTreeSet::from([founder])], seats };
    Label { applied: first, members_since: first, members, format: settings.format }
}

pub fn card_of(member: &Member) -> Result<Card, Error> {
    Ok(format::decode(&member.card()?)
        .ok_or_else(|| member.report_damage("its member's name cannot be read".into()))?)
}

/// Opens the log of a member's folder, unless the folder or the list is not this member's.
pub async fn resume(member: Member, settings: &Settings, network: &dyn Network) -> Result<(Member, Card, Log), Error> {
    let mut card = card_of(&member)?;
    check(&card, settings)?;
    let answers =
        survey(network, others(settings), true, if card.listed == settings.roster { ROUND } else { LEASE }).await;
    check_set(&card, &answers)?;
    let (log, logged) = Log::open(member.clone(), card.id, settings).await?;
    let stored = logged.unwrap_or(label_in(&member, &member.last_checkpoint())?.members).roster();
    let actual = if stored.seats().len() == 0 { card.listed.clone() } else { stored };
    // Members are added and removed while flags stay as they are. So the last list is always good, and a new one must
    // be the set's.
    if card.listed != settings.roster {
        let confirms = |survey: &Survey| match &survey.affiliation {
            Affiliation::Member(other) => other.set == card.set && other.members.roster() == settings.roster,
            Affiliation::None(_) => false,
        };
        if actual != settings.roster && !answers.iter().flat_map(|(_, survey)| survey).any(confirms) {
            return Err(Error::WrongList { listed: settings.roster.clone(), actual });
        }
        card.listed = settings.roster.clone();
        member.replace_card(format::encode(&card))?;
    } else if actual != settings.roster {
        tracing::warn!(
            "--members is out of date, and would not do for an empty folder: the set's members are {actual}"
        );
    }
    Ok((member, card, log))
}

fn check(card: &Card, settings: &Settings) -> Result<(), Error> {
    if card.is_recovering {
        Err(Error::HalfRecovered)
    } else if card.name != settings.name {
        Err(Error::OthersFolder { owner: card.name.clone(), name: settings.name.clone() })
    } else {
        Ok(())
    }
}

/// Refuses another member's folder before it is opened, and so leaves it just as it was.
pub fn check_folder(data: &Path, settings: &Settings) -> Result<(), Error> {
    Folder::card_in(data).and_then(|card| format::decode(&card)).map_or(Ok(()), |card| check(&card, settings))
}

fn others(settings: &Settings) -> impl Iterator<Item = &Seat> {
    settings.roster.seats().filter(|seat| seat.name != settings.name)
}
