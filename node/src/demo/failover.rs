//! The last act, in which a replica set loses its leader, together with its disk, while orders flow.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result};
use duologue_tds::client::{Client, ClientError};
use duologue_values::Value;
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::narrator::Narrator;
use super::tally::Tally;
use crate::connection::Server;
use crate::site::{GLANCE, Site};

const ORDERS: i64 = 2000;
const KILL_AT_SENT: i64 = 700;
const ORDERS_IN_A_BURST: i64 = 10;
const BURST_INTERVAL: Duration = Duration::from_millis(10);
const DATABASE: &str = "Mill";

const OBJECTS: &str = "
    CREATE QUEUE Inbox;
    CREATE SERVICE Orders ON QUEUE Inbox ([DEFAULT]);
    CREATE TABLE Bursts (first int PRIMARY KEY);
    CREATE TABLE Booked (arrival int IDENTITY PRIMARY KEY, number int NOT NULL);
    DECLARE @dialog uniqueidentifier;
    BEGIN DIALOG @dialog FROM SERVICE Orders TO SERVICE 'Orders' WITH ENCRYPTION = OFF;
    SELECT @dialog AS handle INTO Dialog;";

/// It is safe to repeat, since the rows commit with the RECEIVE.
const BOOK_ORDERS: &str = "
    DECLARE @orders TABLE (turn bigint, number int);
    BEGIN TRANSACTION;
    WAITFOR (RECEIVE message_sequence_number, CAST(message_body AS int) FROM Inbox INTO @orders), TIMEOUT 100;
    INSERT Booked (number) SELECT number FROM @orders ORDER BY turn;
    COMMIT;
    SELECT COUNT(*) FROM @orders;";

pub async fn lose_leader_under_traffic(narrator: &Narrator, set: &mut [Site; 3]) -> Result<Tally> {
    narrator
        .scene("A machine is lost", "Three processes act as one node. Each commit is synced on two of them.")
        .await?;
    Site::enlist(set)?;
    try_join_all(set.iter_mut().map(Site::start)).await?;
    let mut at_leader = set[0].session("master").await?;
    at_leader.run(&format!("CREATE DATABASE {DATABASE}")).await?;
    at_leader.run(&format!("USE {DATABASE}; {OBJECTS}")).await?;
    let leader = at_leader.text("SELECT name FROM duologue.replicas WHERE role = 'leader'").await?;
    set.sort_by_key(|site| site.name != leader);
    for (site, role) in set.iter().zip(["the leader", "a follower", "a follower"]) {
        narrator.event(site, &format!("is up as {role}, {}", site.describe())).await?;
    }

    let (door, sent) = (set[1].server(), Cell::new(0));
    tokio::try_join!(send_orders(&door, &sent), book_orders(&door, &sent), fail_over(narrator, set, &sent))?;
    let booked = set[0].session(DATABASE).await?.column("SELECT number FROM Booked ORDER BY arrival").await?;
    try_join_all(set.iter_mut().map(Site::stop)).await?;
    Ok(Tally::count(sent.get(), booked.iter().filter_map(Value::as_int)))
}

async fn fail_over(narrator: &Narrator, set: &mut [Site; 3], sent: &Cell<i64>) -> Result<()> {
    while sent.get() < KILL_AT_SENT {
        sleep(GLANCE).await;
    }
    set[0].stop().await?;
    let (killed, sent_then) = (Instant::now(), sent.get());
    std::fs::remove_dir_all(set[0].data())?;
    narrator.alarm(&set[0], &format!("is killed after {sent_then} orders, and its data is deleted")).await?;
    let mut at_leader = set[1].session(DATABASE).await?;
    let outage = killed.elapsed().as_secs_f64();
    let name = at_leader.text("SELECT name FROM duologue.replicas WHERE role = 'leader'").await?;
    let leader = set.iter().find(|site| site.name == name).context("the leader is none of the members")?;
    narrator.event(leader, &format!("leads {outage:.1} s later, and the clients go on")).await?;
    set[0].start().await?;
    at_leader.text("SELECT name FROM duologue.replicas WHERE tolerated_failures > 0").await?;
    narrator.event(&set[0], "is back with an empty folder, and has been filled from the others").await
}

/// A burst whose answer is lost may have committed. Its row says so when it is tried again.
async fn send_orders(door: &Server, sent: &Cell<i64>) -> Result<()> {
    let mut client = Steadfast { door, client: None };
    while sent.get() < ORDERS {
        let (first, last) = (sent.get() + 1, sent.get() + ORDERS_IN_A_BURST);
        let burst = format!(
            "IF EXISTS (SELECT * FROM Bursts WHERE first = {first}) RETURN;
             DECLARE @dialog uniqueidentifier = (SELECT handle FROM Dialog), @order int = {first};
             BEGIN TRANSACTION;
             INSERT Bursts VALUES ({first});
             WHILE @order <= {last}
             BEGIN
                 SEND ON CONVERSATION @dialog (CAST(@order AS binary(4)));
                 SET @order += 1;
             END
             COMMIT;"
        );
        client.query(&burst).await?;
        sent.set(last);
        sleep(BURST_INTERVAL).await;
    }
    Ok(())
}

async fn book_orders(door: &Server, sent: &Cell<i64>) -> Result<()> {
    let mut client = Steadfast { door, client: None };
    loop {
        let was_all_sent = sent.get() == ORDERS;
        if client.query(BOOK_ORDERS).await?[0][0].as_int() == Some(0) && was_all_sent {
            return Ok(());
        }
    }
}

/// Logs in again and repeats its batch when the connection is lost.
struct Steadfast<'a> {
    door: &'a Server,
    client: Option<Client>,
}

impl Steadfast<'_> {
    async fn query(&mut self, batch: &str) -> Result<Vec<Vec<Value>>> {
        loop {
            let client = match &mut self.client {
                Some(client) => client,
                none => none.insert(self.door.connect(Some(DATABASE)).await?),
            };
            match client.query(batch).await {
                Err(ClientError::Closed | ClientError::Io(_)) => self.client = None,
                answer => return Ok(answer?),
            }
        }
    }
}
