use std::time::Duration;

use duologue_transport::LinkError;

use super::*;
use crate::format::Members;
use crate::roster::Roster;

fn applicant(list: &str, has_data: bool, waited: u64) -> Applicant {
    Applicant { listed: list.parse().unwrap(), has_data, waited: Duration::from_secs(waited) }
}

fn empty() -> Option<Affiliation> {
    Some(Affiliation::None(applicant("a,b,c", false, 5)))
}

fn member(set: u64, list: &str, leads: bool) -> Option<Affiliation> {
    let seats = (0..).map(Into::into).zip(list.parse::<Roster>().unwrap().seats().cloned()).collect();
    let members = Members { voters: Vec::new(), seats };
    Some(Affiliation::Member(Membership { set: SetId(set), id: 0.into(), leads, members, members_since: None }))
}

/// `None` stands for one that does not answer.
fn with<T>(name: &str, others: [Option<Affiliation>; 2], rule: impl FnOnce(&Answers) -> T) -> T {
    let roster: Roster = "a,b,c".parse().unwrap();
    let answers = roster.seats().filter(|seat| seat.name != name).zip(others).map(|(seat, affiliation)| {
        let survey = affiliation.map(|affiliation| Survey { name: seat.name.clone(), affiliation });
        (seat, survey.ok_or(LinkError::NoAnswer.into()))
    });
    rule(&answers.collect::<Vec<_>>())
}

fn step(name: &str, has_data: bool, others: [Option<Affiliation>; 2]) -> Result<Step, Error> {
    with(name, others, |answers| next_step(name, &applicant("a,b,c", has_data, 3), false, answers))
}

fn waits(step: Result<Step, Error>, words: &str) -> bool {
    matches!(step, Ok(Step::Wait(reason)) if reason.contains(words))
}

#[test]
fn the_one_with_data_founds_the_set_or_else_the_first() {
    let full = || Some(Affiliation::None(applicant("a,b,c", true, 5)));
    assert_eq!(step("a", false, [empty(), empty()]).unwrap(), Step::Found);
    assert!(waits(step("b", false, [empty(), empty()]), "a to found"));
    assert!(waits(step("a", false, [empty(), full()]), "c to found"));
    assert_eq!(step("c", true, [empty(), empty()]).unwrap(), Step::Found);
    assert!(matches!(step("a", true, [empty(), full()]), Err(Error::TwoHaveData { .. })));
}

#[test]
fn two_empty_folders_found_nothing_without_the_third_but_a_survivor_does() {
    assert!(waits(step("a", false, [empty(), None]), "c: the peer does not answer"));
    assert!(waits(step("a", false, [empty(), member(1, "a,b,c", false)]), "a leader"));
    let survivor = with("b", [None, None], |answers| next_step("b", &applicant("a,b,c", true, 0), true, answers));
    assert_eq!(survivor.unwrap(), Step::Found);
}

#[test]
fn of_two_lists_that_differ_the_later_gives_way() {
    let other = |waited| Some(Affiliation::None(applicant("a,b,x", false, waited)));
    assert!(matches!(step("a", false, [other(9), empty()]), Err(Error::ListsDiffer { .. })));
    assert!(waits(step("a", false, [other(1), empty()]), "the same list"));
}

#[test]
fn only_an_empty_folder_on_the_leaders_list_joins() {
    assert_eq!(step("c", false, [member(7, "a,b,c", true), None]).unwrap(), Step::Join(SetId(7)));
    assert!(matches!(step("c", true, [member(7, "a,b,c", true), None]), Err(Error::OwnData { .. })));
    assert!(matches!(step("c", false, [member(7, "a,b,x", true), None]), Err(Error::WrongList { .. })));
    assert!(waits(step("c", false, [member(7, "a,b", true), None]), "replicas add c"));
}

#[test]
fn a_folder_is_foreign_only_against_a_majority() {
    let card = Card { set: SetId(1), id: 0.into(), name: "a".into(), listed: Roster::default(), is_recovering: false };
    let check = |others| with("a", others, |answers| check_set(&card, answers));
    assert!(check([member(2, "a,b,c", true), None]).is_ok());
    assert!(check([member(2, "a,b,c", true), member(3, "a,b,c", false)]).is_ok());
    assert!(matches!(check([member(2, "a,b,c", true), member(2, "a,b,c", false)]), Err(Error::ForeignSet { .. })));
}
