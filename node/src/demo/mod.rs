//! `duologue demo`: a shop and a depot, each on a real node. All that is narrated is read from them over TDS.
//!
//! `dialogs` has the first scenes, and `outage` the kill and the count.

mod dialogs;
mod narrator;
mod outage;
mod tally;

use std::time::Duration;

use anyhow::{Context, Result};

use crate::password;
use crate::process::{Exit, StopSignals};
use crate::site::Site;
use narrator::Narrator;

/// Far more than the demo needs. It only keeps a fault from hanging it.
const PATIENCE: Duration = Duration::from_secs(120);

pub async fn demo() -> Result<Exit> {
    let mut signals = StopSignals::catch()?;
    let folder = tempfile::Builder::new().prefix("duologue-demo-").tempdir().context("cannot make a folder")?;
    let password = password::generate();
    let mut shop = Site::prepare("Shop", folder.path(), &password)?;
    let mut depot = Site::prepare("Depot", folder.path(), &password)?;
    let narrator = Narrator::new();
    let ending = tokio::select! {
        ending = tell(&narrator, &mut shop, &mut depot) => ending,
        exit = signals.received() => Ok(exit),
        () = tokio::time::sleep(PATIENCE) => Err(anyhow::anyhow!("the demo is stuck, and gives up")),
    };
    for site in [&mut shop, &mut depot] {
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

async fn tell(narrator: &Narrator, shop: &mut Site, depot: &mut Site) -> Result<Exit> {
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
    Ok(if tally.is_right() { Exit::Success } else { Exit::Failed })
}
