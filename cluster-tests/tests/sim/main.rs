//! Three nodes' real brokers and stores in one thread, on a fake clock, network and disk. A seed fixes all that happens.
//!
//! Each seed tells four stories: read `story.rs` first, then `relapse.rs`, `failover.rs` and `joined.rs`.
//! `SIM_SEEDS=0..10000` picks the seeds, `SIM_STORY=failover` one of the stories, `SIM_FAILURES` how many may fail
//! before the run stops, and `SIM_TRACE=1` prints every event.

mod accounts;
mod annex;
mod audit;
mod failover;
mod faults;
mod joined;
mod member;
mod membership;
mod mishaps;
mod network;
mod node;
mod note;
mod press;
mod reader;
mod relapse;
mod sender;
mod set;
mod site;
mod story;
mod trace;
mod world;

use std::env;
use std::ops::Range;

use duologue_cluster_tests::setting;
use trace::{Event, Tally};

/// Enough to meet every kind of event.
const USUAL_SEEDS: Range<u64> = 24..34;

type Story = fn(u64) -> story::Report;

const STORIES: [(&str, Story); 4] = [
    ("story", |seed| story::run(seed, story::tell)),
    ("relapse", |seed| story::run(seed, relapse::tell)),
    ("failover", |seed| story::run(seed, failover::tell)),
    ("joined", |seed| story::run(seed, joined::tell)),
];

fn chosen_seeds() -> Option<Range<u64>> {
    let text = env::var("SIM_SEEDS").ok()?;
    let range = text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    Some(range.filter(|range| !range.is_empty()).expect("SIM_SEEDS is a range such as 0..100"))
}

#[test]
fn every_seed_keeps_the_promises() {
    let (mut total, mut failures) = (Tally::default(), Vec::new());
    let (seeds, most_failures) = (chosen_seeds().unwrap_or(USUAL_SEEDS), setting("SIM_FAILURES", 10).expect("a count"));
    let stories: Vec<_> =
        STORIES.iter().filter(|(name, _)| env::var("SIM_STORY").ok().is_none_or(|it| it == *name)).collect();
    assert!(!stories.is_empty(), "SIM_STORY is one of {:?}", STORIES.map(|(name, _)| name));
    for seed in seeds.clone() {
        for report in stories.iter().map(|(_, run)| run(seed)) {
            total.add(&report.tally);
            if !report.problems.is_empty() {
                let problems = report.problems.join("\n  ");
                failures
                    .push(format!("seed {seed} failed. Replay it with SIM_SEEDS={seed}..{}\n  {problems}", seed + 1));
            }
        }
        if failures.len() as u64 >= most_failures {
            break;
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    println!("Seeds {seeds:?} passed, with {} messages and {} faults.\n{total}", total.messages(), total.faults());
    if seeds.start <= USUAL_SEEDS.start && seeds.end >= USUAL_SEEDS.end && stories.len() == STORIES.len() {
        let unmet: Vec<_> = Event::ALL.iter().filter(|event| total.of(**event) == 0).collect();
        assert!(unmet.is_empty(), "no seed met {unmet:?}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    for (_, run) in [STORIES[0], STORIES[2], STORIES[3]] {
        let digests = || (0..3).map(|seed| run(seed).digest).collect::<Vec<_>>();
        let first = digests();
        assert_eq!(first, digests());
        assert_ne!(first[0], first[1]);
    }
}
