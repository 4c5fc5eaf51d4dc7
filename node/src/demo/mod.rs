//! `duologue demo`: a shop and a depot, each on a real node. All that is narrated is read from them over TDS.
//!
//! `dialogs` has the first scenes, `outage` the kill and the count, `failover` a replica set that loses its leader,
//! and `stay` the traffic for the console.

mod dialogs;
mod failover;
mod narrator;
mod outage;
mod stay;
mod tally;

use std::time::Duration;

use anyhow::{Context, Result};

use crate::password;
use crate::process::{Exit, StopSignals};
use crate::site::Site;
use narrator::Narrator;

/// Far more than the demo needs. It only keeps a fault from hanging it.
const PATIENCE: Duration = Duration::from_secs(120);

/// Watch two nodes hold a dialog and lose nothing to a kill, and a replica set lose nothing with a disk
#[derive(clap::Args)]
pub struct Args {
    /// Then keep the nodes running under light traffic, to be looked at in the console, until Ctrl-C
    #[arg(long)]
    stay: bool,
}

pub async fn demo(Args { stay }: Args) -> Result<Exit> {
    let mut signals = StopSignals::catch()?;
    let folder = tempfile::Builder::new().prefix("duologue-demo-").tempdir().context("cannot make a folder")?;
    let password = password::generate();
    let mut shop = Site::prepare("Shop", folder.path(), &password)?;
    let mut depot = Site::prepare("Depot", folder.path(), &password)?;
    let member = |name| Site::prepare(name, folder.path(), &password);
    let mut set = [member("Ash")?, member("Birch")?, member("Cedar")?];
    let narrator = Narrator::new();
    let mut ending = tokio::select! {
        ending = tell(&narrator, &mut shop, &mut depot, &mut set) => ending,
        exit = signals.received() => Ok(exit),
        () = tokio::time::sleep(PATIENCE) => Err(anyhow::anyhow!("the demo is stuck, and gives up")),
    };
    if stay && matches!(ending, Ok(Exit::Success)) {
        ending = tokio::select! {
            failed = stay::keep_trading(&narrator, &shop, &depot, &password, folder.path()) => failed,
            _ = signals.received() => Ok(Exit::Success),
        };
    }
    for site in [&mut shop, &mut depot].into_iter().chain(&mut set) {
        site.stop().await?;
        if ending.is_err() {
            site.show_log();
        }
    }
    folder.close().context("cannot remove the demo's folder")?;
    let exit = ending?;
    narrator.farewell()?;
    Ok(exit)
}

async fn tell(narrator: &Narrator, shop: &mut Site, depot: &mut Site, set: &mut [Site; 3]) -> Result<Exit> {
    narrator.scene("Two nodes", "Each is a process with its own data. They talk over QUIC with mutual TLS.").await?;
    tokio::try_join!(shop.start(), depot.start())?;
    for site in [&*shop, &*depot] {
        narrator.event(site, &format!("is up as {}", site.describe())).await?;
    }
    dialogs::install(narrator, shop, depot).await?;
    dialogs::request_and_reply(narrator, shop, depot).await?;
    dialogs::held_then_delivered(narrator, shop, depot).await?;
    let tally = outage::kill_under_traffic(narrator, shop, depot).await?;
    narrator.scene("The count", "What Shop committed, against the rows in Depot's table.").await?;
    narrator.tally(&tally)?;
    let last_tally = failover::lose_leader_under_traffic(narrator, set).await?;
    narrator.scene("The count again", "What was sent, against the rows that the set has booked.").await?;
    narrator.tally(&last_tally)?;
    Ok(if tally.is_right() && last_tally.is_right() { Exit::Success } else { Exit::Failed })
}
