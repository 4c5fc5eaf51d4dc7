//! How a dialog between two nodes ends: by a statement, by its lifetime, by DDL, and by the broker options.

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{Cluster, Node, SqlError};

use crate::side::{Dialog, Side};

const QUEUE_OFF: &str = "ALTER QUEUE Inbox WITH STATUS = OFF";
const QUEUE_ON: &str = "ALTER QUEUE Inbox WITH STATUS = ON";
const END: &str = "END CONVERSATION @h";
const END_WITH_ERROR: &str = "END CONVERSATION @h WITH ERROR = 42 DESCRIPTION = 'no'";

/// A running dialog. A case acts at `near`, and is run with that as the initiator and as the target.
struct Talk {
    near: Side,
    far: Side,
    dialog: Dialog,
    is_near_initiator: bool,
}

impl Talk {
    async fn both_ways(nodes: &[Node; 2], name: &str, case: impl AsyncFn(Self) -> Result<()>) -> Result<()> {
        let one_way = async |is_near_initiator| {
            let name = format!("{name}By{}", if is_near_initiator { "Initiator" } else { "Target" });
            let [mut client, mut server] = Side::pair(nodes, &name).await?;
            let dialog = client.converse(&mut server).await?;
            let (near, far) = if is_near_initiator { (client, server) } else { (server, client) };
            case(Self { near, far, dialog, is_near_initiator }).await.context(name)
        };
        tokio::try_join!(one_way(true), one_way(false)).map(drop)
    }

    /// Ends the far side, which has been told, and waits until both are closed with nothing left to send.
    async fn close(&mut self) -> Result<()> {
        self.far.on(&self.dialog, END).await?;
        for (side, is_initiator) in [(&mut self.near, self.is_near_initiator), (&mut self.far, !self.is_near_initiator)]
        {
            side.expect_state(&self.dialog, if is_initiator { "gone" } else { "CD" }).await?;
            side.sql.wait_for_count("sys.transmission_queue", 0).await?;
        }
        Ok(())
    }

    async fn both_fail(&mut self, near_code: &str, far_code: &str) -> Result<()> {
        self.near.expect(&self.dialog, &[near_code]).await?;
        self.far.expect(&self.dialog, &[far_code]).await?;
        self.near.on(&self.dialog, END).await?;
        self.close().await
    }
}

async fn hold_one(sender: &mut Side, receiver: &mut Side, dialog: &Dialog) -> Result<()> {
    receiver.run(QUEUE_OFF).await?;
    sender.send(dialog, "held").await?;
    sender.expect_held(dialog, 1, &["'Inbox'"]).await
}

async fn an_end_follows_unsent_messages(mut talk: Talk) -> Result<()> {
    let Talk { near, far, dialog, .. } = &mut talk;
    hold_one(near, far, dialog).await?;
    near.on(dialog, END).await?;
    near.expect_held(dialog, 2, &["'Inbox'"]).await?;
    near.expect_state(dialog, "DO").await?;
    far.run(QUEUE_ON).await?;
    far.expect(dialog, &["held", "end"]).await?;
    far.expect_state(dialog, "DI").await?;
    talk.close().await
}

async fn an_end_makes_the_peer_drop_its_unsent_messages(mut talk: Talk) -> Result<()> {
    let Talk { near, far, dialog, .. } = &mut talk;
    far.run("DROP ROUTE Far").await?;
    far.send(dialog, "dropped").await?;
    near.on(dialog, END).await?;
    far.expect(dialog, &["end"]).await?;
    far.expect_unsent(dialog, 0).await?;
    talk.close().await
}

async fn an_error_replaces_unsent_messages(mut talk: Talk) -> Result<()> {
    let Talk { near, far, dialog, .. } = &mut talk;
    near.run("DROP ROUTE Far").await?;
    near.send(dialog, "void").await?;
    near.on(dialog, END_WITH_ERROR).await?;
    near.expect_held(dialog, 1, &["route"]).await?;
    ensure!(near.sql.count("sys.transmission_queue WHERE is_conversation_error = 1").await? == 1);
    near.route_to(far).await?;
    far.expect(dialog, &["42"]).await?;
    talk.close().await
}

async fn an_error_freezes_the_peers_unsent_messages(mut talk: Talk) -> Result<()> {
    let Talk { near, far, dialog, .. } = &mut talk;
    far.run("DROP ROUTE Far").await?;
    far.send(dialog, "frozen").await?;
    near.on(dialog, END_WITH_ERROR).await?;
    far.expect_state(dialog, "ER").await?;
    far.route_to(near).await?;
    far.expect_held(dialog, 1, &["failed"]).await?;
    let refusal =
        far.send(dialog, "refused").await.err().and_then(|error| error.downcast_ref().and_then(SqlError::code));
    ensure!(refusal == Some(8429), "SEND gave {refusal:?}");
    talk.close().await
}

async fn a_cleanup_tells_nobody(Talk { mut near, mut far, dialog, .. }: Talk) -> Result<()> {
    near.run("DROP ROUTE Far").await?;
    near.send(&dialog, "void").await?;
    near.on(&dialog, "END CONVERSATION @h WITH CLEANUP").await?;
    ensure!(near.sql.count("sys.transmission_queue").await? + near.sql.count(&dialog.endpoint()).await? == 0);
    far.send(&dialog, "anyone?").await?;
    far.expect(&dialog, &["-8462"]).await
}

async fn a_dropped_service_tells_the_peer(mut talk: Talk) -> Result<()> {
    talk.near.run(&format!("DROP SERVICE {}", talk.near.service)).await?;
    talk.far.expect(&talk.dialog, &["-8470"]).await?;
    talk.close().await
}

async fn a_dropped_contract_fails_both(mut talk: Talk) -> Result<()> {
    let unlist = format!("ALTER SERVICE {} (DROP CONTRACT Chat);", talk.near.service);
    talk.near.run(&format!("BEGIN TRAN; {unlist} DROP CONTRACT Chat; COMMIT")).await?;
    talk.both_fail("-8487", "-8487").await
}

async fn an_altered_service_fails_what_it_accepted(mut talk: Talk) -> Result<()> {
    talk.near.run(&format!("ALTER SERVICE {} (DROP CONTRACT Chat)", talk.near.service)).await?;
    if talk.is_near_initiator {
        talk.far.deliver(&talk.dialog, &mut talk.near, "still here").await
    } else {
        talk.both_fail("-8469", "-8469").await
    }
}

async fn errored_conversations_fail_both_and_new_ones_work(mut talk: Talk) -> Result<()> {
    let guid = talk.near.guid().await?;
    talk.near.run("ALTER DATABASE CURRENT SET DISABLE_BROKER").await?;
    talk.near.send(&talk.dialog, "void").await?;
    talk.near.run("ALTER DATABASE CURRENT SET ERROR_BROKER_CONVERSATIONS").await?;
    talk.both_fail("-9719", "-9720").await?;
    ensure!(talk.near.guid().await? == guid);
    talk.far.converse(&mut talk.near).await.map(drop)
}

async fn a_new_broker_forgets_its_dialogs(Talk { mut near, mut far, dialog, .. }: Talk) -> Result<()> {
    let old = near.guid().await?;
    far.run(&format!("ALTER ROUTE Far WITH BROKER_INSTANCE = '{old}'")).await?;
    near.run("ALTER DATABASE CURRENT SET DISABLE_BROKER").await?;
    near.send(&dialog, "void").await?;
    near.run("ALTER DATABASE CURRENT SET NEW_BROKER").await?;
    ensure!(near.sql.count("sys.transmission_queue").await? + near.sql.count(&dialog.endpoint()).await? == 0);

    let fresh = far.begin(&format!("'{}'", near.service)).await?;
    for each in [&dialog, &fresh] {
        far.send(each, "anyone?").await?;
        far.expect_held(each, 1, &[&old]).await?;
    }
    far.run(&format!("ALTER ROUTE Far WITH BROKER_INSTANCE = '{}'", near.guid().await?)).await?;
    near.expect(&fresh, &["anyone?"]).await?;
    far.expect_state(&dialog, "CO").await
}

async fn a_lifetime_ends_each_side_while_messages_are_held(nodes: &[Node; 2]) -> Result<()> {
    let [mut client, mut server] = Side::pair(nodes, "Lifetime").await?;
    server.run("DROP ROUTE Far").await?;
    // A busy machine can let a short lifetime pass before the reply is sent.
    for seconds in [2, 8, 32] {
        let dialog = client.begin(&format!("'{}' WITH LIFETIME = {seconds}", server.service)).await?;
        let receive_and_reply = format!(
            "DECLARE @h uniqueidentifier; WAITFOR (RECEIVE @h = conversation_handle FROM Inbox), TIMEOUT {seconds}000;
            SEND ON CONVERSATION @h ('held')"
        );
        if client.send(&dialog, "hello").await.is_ok() && server.run(&receive_and_reply).await.is_ok() {
            client.expect(&dialog, &["-8489"]).await?;
            server.expect(&dialog, &["-8489"]).await?;
            return server.expect_held(&dialog, 1, &["failed"]).await;
        }
        server.run("ALTER DATABASE CURRENT SET NEW_BROKER").await?;
    }
    anyhow::bail!("no dialog lived until its reply")
}

#[tokio::test]
async fn each_ending_reaches_the_other_node_as_documented() -> Result<()> {
    let cluster = Cluster::start(["shop", "depot"]).await?;
    let nodes = &cluster.nodes;
    tokio::try_join!(
        Talk::both_ways(nodes, "End", an_end_follows_unsent_messages),
        Talk::both_ways(nodes, "Dropping", an_end_makes_the_peer_drop_its_unsent_messages),
        Talk::both_ways(nodes, "Error", an_error_replaces_unsent_messages),
        Talk::both_ways(nodes, "Freezing", an_error_freezes_the_peers_unsent_messages),
        Talk::both_ways(nodes, "Cleanup", a_cleanup_tells_nobody),
        Talk::both_ways(nodes, "NoService", a_dropped_service_tells_the_peer),
        Talk::both_ways(nodes, "NoContract", a_dropped_contract_fails_both),
        Talk::both_ways(nodes, "Altered", an_altered_service_fails_what_it_accepted),
        Talk::both_ways(nodes, "Errored", errored_conversations_fail_both_and_new_ones_work),
        Talk::both_ways(nodes, "NewBroker", a_new_broker_forgets_its_dialogs),
        a_lifetime_ends_each_side_while_messages_are_held(nodes),
    )
    .map(drop)
}
