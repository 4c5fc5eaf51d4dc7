use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::catalog::{Pattern, Start};
use crate::ids::{GroupId, Handle};

const SUBJECTS: [Option<&str>; 6] = [None, Some("a"), Some("a.b"), Some("a.b.c"), Some("b.b"), Some("a.c")];

/// Positions count from 1, and are also the serials.
#[derive(Default)]
struct Memory {
    messages: Vec<Publication>,
    trimmed: usize,
}

impl Memory {
    fn publish(&mut self, subject: Option<&str>) {
        let (position, labels) = (self.last_position() + 1, Labels::new(None, subject));
        self.messages.push(Publication {
            position,
            message_type: MessageTypeId::DEFAULT,
            encoding: None,
            labels,
            body: vec![0; 500].into(),
        });
    }
}

impl Log for Memory {
    fn last_position(&self) -> Position {
        self.messages.len() as u64
    }

    fn trimmed_through(&self) -> Position {
        self.trimmed as u64
    }

    fn messages_from(&self, position: Position) -> impl Iterator<Item = Result<Publication>> {
        self.messages[self.trimmed..].iter().filter(move |message| message.position >= position).cloned().map(Ok)
    }

    fn last_before(&self, serial: Serial) -> Result<Position> {
        Ok(serial.0 - 1)
    }
}

fn pattern(text: &str) -> Pattern {
    Pattern::parse(text).unwrap_or_default()
}

fn id(number: usize) -> SubscriberId {
    SubscriberId(Uuid::from_u128(number as u128))
}

fn enrol(
    log: &Memory,
    number: usize,
    (words, start): (&str, Start),
    former: Option<&Enrolment>,
    place: Option<Place>,
) -> (Enrolment, bool) {
    let request =
        Request { group: GroupId(id(number).0), name: "".into(), pattern: pattern(words), start, renews: None, place };
    Enrolment::of(request, (Handle(id(number).0), "".into()), former, Serial(log.last_position() + 1), log).unwrap()
}

#[test]
fn a_star_is_one_word_and_a_last_bracket_one_or_more() {
    for (words, matching) in [
        ("", "012345"),
        (">", "12345"),
        ("a", "1"),
        ("a.*", "25"),
        ("a.>", "235"),
        ("*.b", "24"),
        ("*.b.>", "3"),
        ("A", ""),
    ] {
        let (mut matcher, mut found) = (matcher::Matcher::default(), Vec::new());
        matcher.add(&pattern(words), id(0));
        for (digit, subject) in ('0'..).zip(SUBJECTS) {
            matcher.find(subject, &mut found);
            assert_eq!(
                [pattern(words).matches(subject), found == [id(0)]],
                [matching.contains(digit); 2],
                "{words} {subject:?}"
            );
        }
        matcher.remove(&pattern(words), id(0));
        assert!(matcher.is_empty());
    }
    assert_eq!(["a..b", ".a", ">.a", "a*", "a.b>", &"a".repeat(257)].map(Pattern::parse), [const { None }; 6]);
}

#[test]
fn each_gets_what_matches_once_and_in_order_however_slowly_it_acknowledges() {
    let kinds = ["", "a.*", "b.>", "z"];
    for seed in 0..30 {
        let (mut dice, mut log, mut roster) =
            (Xoshiro256PlusPlus::seed_from_u64(seed), Memory::default(), Roster::default());
        let mut got = vec![Vec::new(); kinds.len()];
        for (number, words) in kinds.into_iter().enumerate() {
            roster.add(id(number), Subscriber::new(enrol(&log, number, (words, Start::New), None, None).0, Some(0)));
        }
        for round in 0..200 {
            (0..if round < 100 { dice.random_range(0..20) } else { 0 })
                .for_each(|_| log.publish(SUBJECTS[dice.random_range(0..SUBJECTS.len())]));
            for (id, messages) in roster.plan(&log).unwrap() {
                got[id.0.as_u128() as usize]
                    .extend(messages.iter().map(|message| message.labels.place().unwrap().position));
            }
            for number in (0..kinds.len()).filter(|_| round >= 100 || dice.random_bool(0.2)) {
                roster.acknowledge(Handle(id(number).0), got[number].len() as u64);
            }
            log.trimmed = roster.needed_from() as usize - 1;
        }
        for (words, got) in kinds.into_iter().zip(got) {
            let matching = log.messages.iter().filter(|message| pattern(words).matches(message.labels.subject()));
            assert_eq!(got, matching.map(|message| message.position).collect::<Vec<_>>());
        }
        assert_eq!(log.trimmed, log.messages.len());
    }
}

#[test]
fn a_new_dialog_hears_of_a_gap_only_if_it_may_lack_what_is_gone() {
    let (mut log, mut roster, kind) = (Memory::default(), Roster::default(), ("a", Start::New));
    roster.add(id(0), Subscriber::new(enrol(&log, 0, kind, None, None).0, Some(0)));
    ["a", "a", "b", "b"].into_iter().for_each(|subject| log.publish(Some(subject)));
    roster.plan(&log).unwrap();
    roster.acknowledge(Handle(id(0).0), 2);
    let known = &roster.get(id(0)).unwrap().enrolment;
    let has_gap = |log: &Memory, former, position, is_past_gap| {
        enrol(log, 0, kind, former, Some(Place { position, is_past_gap })).1
    };
    assert!(!has_gap(&log, Some(known), 1, false));
    log.trimmed = 4;
    assert_eq!([1, 2].map(|position| has_gap(&log, Some(known), position, false)), [true, false]);
    assert_eq!([2, 4].map(|position| has_gap(&log, None, position, false)), [true, false]);
    assert!(!has_gap(&log, Some(known), 1, true));
}
