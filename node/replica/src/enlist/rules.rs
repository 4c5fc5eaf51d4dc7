//! What a process makes of the answers of the others on its list.

use crate::error::Error;
use crate::format::Card;
use crate::link::Failure;
use crate::roster::{Seat, SetId};
use crate::wire::{Affiliation, Applicant, Membership, Survey};

/// One from each of the others.
pub type Answers<'a> = [(&'a Seat, Result<Survey, Failure>)];

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Found,
    Join(SetId),
    /// For this, in words.
    Wait(String),
}

/// For a process whose folder is in no set. One is founded only if *every* other says the same of its own, so that two
/// emptied members can never outvote a third that is out of reach.
pub fn next_step(name: &str, own: &Applicant, is_survivor: bool, answers: &Answers) -> Result<Step, Error> {
    let (mut applicants, mut members) = (Vec::new(), Vec::new());
    for (seat, survey) in answers {
        let Ok(Survey { name: other, affiliation }) = survey else { continue };
        if *other != seat.name {
            let address = seat.address().to_string();
            return Err(Error::WrongAddress { expected: seat.name.clone(), address, found: other.clone() });
        }
        match affiliation {
            Affiliation::None(applicant) => applicants.push((other.as_str(), applicant)),
            Affiliation::Member(membership) => members.push((other.as_str(), membership)),
        }
    }
    if let Some((other, _)) = members.first() {
        return if own.has_data { Err(Error::OwnData { other: (*other).into() }) } else { join(own, &members) };
    }
    for &(other, theirs) in &applicants {
        let conflict = if theirs.listed != own.listed {
            Error::ListsDiffer { listed: own.listed.clone(), other: other.into(), theirs: theirs.listed.clone() }
        } else if theirs.has_data && own.has_data {
            Error::TwoHaveData { other: other.into() }
        } else {
            continue;
        };
        return if own.waited <= theirs.waited {
            Err(conflict)
        } else {
            Ok(Step::Wait(format!("{other}: {conflict}")))
        };
    }
    if !is_survivor && let Some((seat, Err(failure))) = answers.iter().find(|(_, survey)| survey.is_err()) {
        return Ok(Step::Wait(format!("{seat}: {failure}")));
    }
    let everyone = applicants.iter().map(|(other, theirs)| (!theirs.has_data, *other)).chain([(!own.has_data, name)]);
    Ok(match everyone.min() {
        Some((_, founder)) if founder != name => Step::Wait(format!("{founder} to found the set")),
        _ => Step::Found,
    })
}

/// Only a leader's list is sure to be up to date.
fn join(own: &Applicant, members: &[(&str, &Membership)]) -> Result<Step, Error> {
    let leaders = members.iter().map(|(_, membership)| membership).filter(|membership| membership.leads);
    let Some(leader) = leaders.max_by_key(|leader| (leader.members.roster() == own.listed, leader.members_since))
    else {
        return Ok(Step::Wait("the set to have a leader".into()));
    };
    let actual = leader.members.roster();
    if !own.listed.includes(&actual) {
        return Err(Error::WrongList { listed: own.listed.clone(), actual });
    }
    Ok(match own.listed.seats().find(|seat| actual.seat(&seat.name).is_none()) {
        Some(seat) => Step::Wait(format!("`duologue replicas add {seat}`, since the set's members are {actual}")),
        None => Step::Join(leader.set),
    })
}

/// A member's folder is the foreign one if most of its list is in one other set.
pub fn check_set(card: &Card, answers: &Answers) -> Result<(), Error> {
    let set_of = |survey: &Result<Survey, Failure>| match survey {
        Ok(Survey { affiliation: Affiliation::Member(membership), .. }) => Some(membership.set),
        _ => None,
    };
    for foreign in answers.iter().filter_map(|(_, survey)| set_of(survey)).filter(|set| *set != card.set) {
        let theirs = answers.iter().filter(|(_, survey)| set_of(survey) == Some(foreign));
        let names: Vec<_> = theirs.map(|(seat, _)| &seat.name[..]).collect();
        if 2 * names.len() > answers.len() + 1 {
            return Err(Error::ForeignSet { others: names.join(" and ") });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
