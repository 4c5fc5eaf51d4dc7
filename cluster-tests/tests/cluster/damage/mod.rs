//! One file of a real data directory is damaged. The node must name it, or lose nothing.
//!
//! `DUOLOGUE_SEED` and `DUOLOGUE_DIRECTORIES` give another or a longer run. Each seed harms one copy of the directory.

mod harm;
mod specimen;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{Fate, Finished, Ledger, Process, duologue, setting};
use futures_util::{StreamExt, TryStreamExt, stream};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use harm::Harm;
use specimen::{DELIVER_HELD, READ_ALL, Specimen, TRANSACTIONS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Named,
    Harmless,
    /// The end of the log was taken for a torn record, and the node said so.
    Cut,
}

#[tokio::test]
async fn damage_is_named_or_harmless() -> Result<()> {
    let (first, count) = (setting("DUOLOGUE_SEED", 1)?, setting("DUOLOGUE_DIRECTORIES", 40)?);
    let specimen = Specimen::make().await?;
    let trials = stream::iter(first..first + count).map(|seed| trial(&specimen, seed));
    let mut outcomes = BTreeMap::new();
    for outcome in trials.buffer_unordered(2).try_collect::<Vec<_>>().await? {
        *outcomes.entry(outcome).or_insert(0) += 1;
    }
    println!("{count} directories: {outcomes:?}");
    assert!(count < 40 || outcomes.len() == 3, "the run did not meet every case");
    Ok(())
}

async fn trial(specimen: &Specimen, seed: u64) -> Result<Outcome> {
    let mut rng = StdRng::seed_from_u64(seed);
    let (folder, was_killed) = (tempfile::tempdir()?, rng.random_ratio(2, 3));
    specimen.copy_to(folder.path(), was_killed)?;
    let harm = Harm::choose(folder.path(), &mut rng)?;
    harm.apply(folder.path())?;
    let verdict = judge(specimen, folder.path(), &harm, was_killed).await;
    verdict.with_context(|| format!("DUOLOGUE_SEED={seed}: {harm:?}, was killed: {was_killed}"))
}

/// The node commits, checkpoints and restarts before it is read, since some damage would only show in what comes after.
async fn judge(specimen: &Specimen, data: &Path, harm: &Harm, was_killed: bool) -> Result<Outcome> {
    let name = harm.path.to_string_lossy();
    let is_named_in = |report: &str| report.replace(&*data.to_string_lossy(), "").contains(&*name);
    let refusal = |finished: Finished| {
        let is_clear = finished.code == Some(2) && finished.stderr.lines().last().is_some_and(is_named_in);
        is_clear.then_some(Outcome::Named).with_context(|| format!("the file is not named: {finished:?}"))
    };

    let resumed = run(data, &format!("{}\n{DELIVER_HELD}", specimen.transaction(TRANSACTIONS + 1))).await?;
    if resumed.code != Some(0) {
        return refusal(resumed);
    }
    if let Err(error) = specimen::checkpoint(data) {
        ensure!(is_named_in(&error.to_string()), "the file is not named: {error}");
        return Ok(Outcome::Named);
    }
    let read = run(data, READ_ALL).await?;
    if read.code != Some(0) {
        return refusal(read);
    }

    let cut_is_logged = resumed.stderr.lines().any(|line| line.contains("cut a torn record") && is_named_in(line));
    let may_be_cut = if was_killed && cut_is_logged { harm.last_transactions_touched() } else { 0 };
    let mut ledger = Ledger::default();
    for number in 1..=TRANSACTIONS + 1 {
        let is_cut = (TRANSACTIONS + 1 - may_be_cut..=TRANSACTIONS).contains(&number);
        specimen::enter_sent(&mut ledger, number, if is_cut { Fate::InDoubt } else { Fate::Acknowledged });
    }
    specimen::enter_found(&mut ledger, &read.stdout)?;
    ensure!(ledger.violations().is_empty(), "{:?}\n{}", ledger.violations(), resumed.stderr);
    Ok(if may_be_cut > 0 { Outcome::Cut } else { Outcome::Harmless })
}

async fn run(data: &Path, script: &str) -> Result<Finished> {
    Process::run(duologue().args(["run", "--format=csv", "-", "--data"]).arg(data), script).await
}
