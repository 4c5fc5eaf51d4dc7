//! The scene in which Depot is killed while orders flow.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result};
use duologue_values::Value;

use super::dialogs::begin_dialog;
use super::narrator::Narrator;
use super::tally::{Progress, Tally};
use crate::site::{GLANCE, Session, Site};

const ORDERS: i64 = 3000;
const KILL_AT_BOOKED: i64 = 900;
const RESTART_AT_HELD: i64 = 900;

/// The orders come slowly enough to be watched.
const ORDERS_IN_A_BURST: i64 = 10;
const BURST_INTERVAL: Duration = Duration::from_millis(20);

const BOOK_ORDERS: &str = "
    SET NOCOUNT ON;
    DECLARE @order int, @turns int = 0, @booked int = (SELECT COUNT(*) FROM Booked);
    WHILE @turns < 200
    BEGIN
        BEGIN TRANSACTION;
        WAITFOR (RECEIVE TOP (1) @order = CAST(message_body AS int) FROM Inbox);
        SET @turns += 1;
        INSERT Booked (arrival, number) VALUES (@booked + @turns, @order);
        COMMIT;
    END";

pub async fn kill_under_traffic(narrator: &Narrator, shop: &Site, depot: &mut Site) -> Result<Tally> {
    let plot = format!("Shop sends {ORDERS} orders. Depot books each: RECEIVE and INSERT in one transaction.");
    narrator.scene("A crash under traffic", &plot).await?;
    depot.connect().await?.run("CREATE TABLE Booked (arrival int NOT NULL, number int NOT NULL)").await?;

    let sent = Cell::new(0);
    let mut watch = Watch { narrator, shop: shop.connect().await?, sent: &sent, progress: Progress::of(ORDERS) };
    tokio::try_join!(send_orders(shop, &sent), crash_and_recover(&mut watch, shop, depot))?;

    let booked = depot.connect().await?.column("SELECT number FROM Booked ORDER BY arrival").await?;
    Ok(Tally::count(sent.get(), booked.iter().filter_map(Value::as_int)))
}

async fn send_orders(shop: &Site, sent: &Cell<i64>) -> Result<()> {
    let mut session = shop.connect().await?;
    let begin =
        format!("DECLARE @dialog uniqueidentifier; {} SELECT CAST(@dialog AS char(36));", begin_dialog("Ordering"));
    let dialog = session.text(&begin).await?;
    let mut bursts = tokio::time::interval(BURST_INTERVAL);
    while sent.get() < ORDERS {
        bursts.tick().await;
        let (first, last) = (sent.get() + 1, ORDERS.min(sent.get() + ORDERS_IN_A_BURST));
        let burst = format!(
            "DECLARE @dialog uniqueidentifier = '{dialog}', @order int = {first};
            WHILE @order <= {last}
            BEGIN
                SEND ON CONVERSATION @dialog MESSAGE TYPE Request (CAST(@order AS binary(4)));
                SET @order += 1;
            END"
        );
        session.run(&burst).await?;
        sent.set(last);
    }
    Ok(())
}

async fn crash_and_recover(watch: &mut Watch<'_>, shop: &Site, depot: &mut Site) -> Result<()> {
    let narrator = watch.narrator;
    let (reader, mut at_depot) = (depot.connect().await?, depot.connect().await?);
    let process = depot.describe();
    while_booking(reader, async {
        watch.until(Some(&mut at_depot), |now| now.booked >= KILL_AT_BOOKED || now.is_drained()).await?;
        Ok(depot.kill()?)
    })
    .await?;
    depot.stop().await?;
    narrator.keep_progress(&watch.progress)?;
    narrator.alarm(depot, &format!("is killed: SIGKILL to {process}")).await?;

    watch.until(None, |now| now.held >= RESTART_AT_HELD || now.sent == ORDERS).await?;
    narrator.keep_progress(&watch.progress)?;
    narrator.event(shop, &format!("went on committing, and holds {} orders for Depot", watch.progress.held)).await?;

    depot.start().await?;
    let (reader, mut at_depot) = (depot.connect().await?, depot.connect().await?);
    let recovered = at_depot.count("Booked").await?;
    narrator.event(depot, &format!("is back as {}, with {recovered} orders booked", depot.describe())).await?;
    while_booking(reader, watch.until(Some(&mut at_depot), Progress::is_drained)).await?;
    narrator.keep_progress(&watch.progress)
}

/// Runs `work` while Depot's reader books orders.
async fn while_booking(mut reader: Session, work: impl Future<Output = Result<()>>) -> Result<()> {
    let book = async {
        loop {
            reader.run(BOOK_ORDERS).await.context("Depot's reader failed")?;
        }
    };
    tokio::select! {
        failed = book => failed,
        done = work => done,
    }
}

struct Watch<'a> {
    narrator: &'a Narrator,
    shop: Session,
    sent: &'a Cell<i64>,
    progress: Progress,
}

impl Watch<'_> {
    /// Shows the nodes' counts until `is_reached`. They are read in the order in which a message passes them, so one
    /// that is on its way is never missed.
    async fn until(&mut self, mut depot: Option<&mut Session>, is_reached: impl Fn(&Progress) -> bool) -> Result<()> {
        loop {
            self.progress.sent = self.sent.get();
            self.progress.held = self.shop.count("sys.transmission_queue").await?;
            if let Some(depot) = &mut depot {
                self.progress.queued = depot.count("Inbox").await?;
                self.progress.booked = depot.count("Booked").await?;
            }
            if is_reached(&self.progress) {
                return Ok(());
            }
            self.narrator.show_progress(&self.progress)?;
            tokio::time::sleep(2 * GLANCE).await;
        }
    }
}
