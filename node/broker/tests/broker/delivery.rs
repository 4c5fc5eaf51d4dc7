//! Exactly once and in order, and closing without leftovers, whatever the network and the power do.

use std::collections::HashMap;
use std::time::Duration;

use duologue_broker::catalog::QueueOptions;
use duologue_broker::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;

use crate::support::*;

/// Numbered requests that the server echoes. Everything is synced before it is counted, as for a real client.
#[derive(Default)]
struct Traffic {
    sent: Vec<(Handle, usize)>,
    /// By role and dialog.
    received: HashMap<(Role, ConversationId), usize>,
}

impl Traffic {
    async fn send(&mut self, client: &Node, index: usize, count: usize) {
        let ((handle, sent), mut transaction) = (&mut self.sent[index], client.begin());
        for number in *sent..*sent + count {
            transaction.send(DB, &[*handle], "DEFAULT", number.to_string().as_bytes()).await.unwrap();
        }
        transaction.commit().await.unwrap();
        client.sync();
        *sent += count;
    }

    async fn read(&mut self, node: &Node, queue: &str, top: usize) -> bool {
        let mut transaction = node.begin();
        let messages = receive(&mut transaction, node.queue(queue), Filter::Any, top, Patience::None).await.unwrap();
        for QueuedMessage { endpoint, body, sequence, .. } in &messages {
            let count = self.received.entry((endpoint.role, endpoint.conversation)).or_default();
            assert_eq!((&body[..], *sequence), (count.to_string().as_bytes(), *count as i64));
            *count += 1;
            if endpoint.role == Role::Target {
                transaction.send(DB, &[endpoint.handle], "DEFAULT", body).await.unwrap();
            }
        }
        transaction.commit().await.unwrap();
        node.sync();
        !messages.is_empty()
    }
}

#[test]
fn every_message_arrives_once_and_in_order_over_losses_and_crashes() {
    (0..6).for_each(|seed| simulate(exchange(seed)));
}

async fn exchange(seed: u64) {
    let (wires, mut random, mut traffic) = (Wires::new(seed, 0.15), StdRng::seed_from_u64(seed), Traffic::default());
    let mut nodes = Node::pair(&wires).await;
    for index in 0..4 {
        traffic.sent.push((nodes[0].begin_dialog(dialog()).await, 0));
        traffic.send(&nodes[0], index, if (seed, index) == (0, 0) { 600 } else { 1 }).await;
    }
    for _ in 0..200 {
        let side = random.random_range(..2usize);
        match random.random_range(0..30) {
            0 => nodes[side].crash().await,
            1 => nodes[side].broker.store().checkpoint().unwrap(),
            2..10 => traffic.send(&nodes[0], random.random_range(..4), random.random_range(1..4)).await,
            10..20 => drop(traffic.read(&nodes[side], ["client", "server"][side], 3).await),
            _ => sleep(Duration::from_millis(random.random_range(0..60))).await,
        }
    }
    *wires.loss.lock() = 0.0;
    for (node, queue) in [(&nodes[1], "server"), (&nodes[0], "client")] {
        sleep(Duration::from_secs(5)).await;
        while traffic.read(node, queue, usize::MAX).await {}
    }
    for (handle, sent) in traffic.sent {
        let conversation = nodes[0].endpoint(handle).unwrap().identity.conversation;
        assert_eq!([Role::Initiator, Role::Target].map(|role| traffic.received[&(role, conversation)]), [sent; 2]);
    }
    for node in &nodes {
        assert_eq!(node.begin().inspect(DB).outgoing(None).unwrap().count(), 0);
    }
}

#[test]
fn both_ends_close_and_leave_nothing_however_they_are_ended() {
    const ENDINGS: [Ending; 3] = [Ending::Plain, Ending::Error, Ending::Cleanup];
    for seed in 0..72 {
        let (first, endings) = (seed % 2, [ENDINGS[seed / 2 % 3], ENDINGS[seed / 6 % 3]]);
        let (is_remote, do_they_cross) = (seed >= 18, seed >= 36);
        simulate(async {
            let case = format!("seed {seed}: {endings:?}, side {first} first");
            let mut nodes = if is_remote {
                Node::pair(&Wires::new(seed as u64, 0.2)).await
            } else {
                let node = Node::alone().await;
                [node.clone(), node]
            };
            let handles: [Handle; 2] = nodes[0].converse(&nodes[1], dialog()).await.into();
            let second = 1 - first;
            nodes[second].send(handles[second], b"never read").await;
            nodes[first].end(handles[first], endings[0]).await;
            if !do_they_cross {
                sleep(MINUTE).await;
                let (state, told): (_, &[&str]) = match endings[0] {
                    Ending::Plain => ("DI", &["end"]),
                    Ending::Error => ("ER", &["42"]),
                    Ending::Cleanup if is_remote => ("ER", &["-8462"]),
                    Ending::Cleanup => ("CO", &[]),
                };
                // After a cleanup, what the far side hears depends on how far its own message had got.
                if !(is_remote && endings[0] == Ending::Cleanup && first == 1) {
                    assert_eq!(nodes[second].state(handles[second]), state, "{case}");
                    assert_eq!(nodes[second].read(["client", "server"][second]).await, told, "{case}");
                }
            }
            nodes[second].end(handles[second], endings[1]).await;
            if seed >= 54 {
                nodes[first].sync();
                sleep(Duration::from_millis(6)).await;
                nodes[first].crash().await;
            }
            sleep(MINUTE).await;
            assert_eq!(nodes[0].state(handles[0]), "gone", "{case}");
            let is_target_cleaned = endings[second] == Ending::Cleanup;
            if is_target_cleaned {
                // A retry of the first message may have revived it.
                nodes[1].end(handles[1], Ending::Cleanup).await;
            }
            assert_eq!(nodes[1].state(handles[1]), if is_target_cleaned { "gone" } else { "CD" }, "{case}");
            sleep(30 * MINUTE).await;
            nodes.iter().for_each(|node| node.assert_no_dialog_records(&case));
        });
    }
}

#[test]
fn a_held_message_names_its_cause_and_flows_once_that_is_mended() {
    simulate(async {
        let mut node = Node::alone().await;
        let handle = node.begin_dialog(NewDialog { to_service: "late", ..dialog() }).await;
        node.send(handle, b"one").await;
        node.send(handle, b"two").await;
        node.end(handle, Ending::Plain).await;
        node.sync();
        node.crash().await;
        sleep(MINUTE).await;
        let inspector = node.begin().inspect(DB);
        let held = inspector.clone().outgoing(None).unwrap().map(|row| row.unwrap().endpoint.identity.serial).collect();
        let statuses = inspector.transmission_statuses(held).await.unwrap();
        assert_eq!(statuses.iter().filter(|status| status.as_ref().unwrap().to_string().contains("'late'")).count(), 3);
        let mut mending = node.begin();
        mending.create_service(DB, "late", node.queue("server"), &["DEFAULT"]).await.unwrap();
        mending.commit().await.unwrap();
        sleep(Duration::from_millis(1)).await;
        assert_eq!((node.read("server").await.join(" "), node.state(handle)), ("one two end".to_owned(), "gone"));
    });
}

#[test]
fn a_restart_takes_the_entries_before_a_gap_as_delivered() {
    simulate(async {
        const OUTBOX_SPACE: u8 = 9;
        let mut node = Node::alone().await;
        let handle = node.begin_dialog(NewDialog { to_service: "late", ..dialog() }).await;
        for body in [b"duplicate", b"delivered", b"unsettled"] {
            node.send(handle, body).await;
        }
        let mut moving = node.begin();
        let outbox = [&DB.0.to_be_bytes()[..], &[OUTBOX_SPACE]].concat();
        let second = moving.view().prefix(&outbox).nth(1).unwrap().unwrap().0;
        moving.delete(second).unwrap();
        moving.commit().await.unwrap();
        node.sync();
        node.crash().await;
        sleep(MINUTE).await;
        let left = node.begin().inspect(DB).outgoing(None).unwrap();
        assert_eq!(left.map(|row| row.unwrap().sequence).collect::<Vec<_>>(), [2]);
    });
}

#[test]
fn an_error_voids_what_is_held_and_waits_for_a_queue_that_is_off() {
    simulate(async {
        let [client, server] = Node::pair(&Wires::new(0, 0.0)).await;
        let (initiator, _) = client.converse(&server, dialog()).await;
        server.alter_queue("server", QueueOptions { is_enabled: false, ..QueueOptions::default() }).await;
        client.send(initiator, b"void").await;
        client.end(initiator, Ending::Error).await;
        sleep(MINUTE).await;
        let status = client.begin().inspect(DB).transmission_status(initiator).await.unwrap();
        assert!(matches!(status.as_deref(), Some(HoldCause::QueueDisabled { .. })), "{status:?}");
        server.alter_queue("server", QueueOptions::default()).await;
        sleep(Duration::from_secs(5)).await;
        assert_eq!(server.read("server").await, ["42"]);
    });
}

/// In data format 1 no group is shelved. Here each queue has too few to shelve any before the start.
#[test]
fn a_start_that_is_cut_short_while_it_shelves_groups_loses_none() {
    simulate(async {
        let names: Vec<_> = (0..150).map(|number| format!("server{number}")).collect();
        let services: Vec<_> = names.iter().map(String::as_str).chain(["client"]).collect();
        let mut node = Node::create(&Wires::new(0, 0.0), "alone", &services, None).await;
        for body in ["a", "b", "c", "d"] {
            for name in &names {
                node.send(node.begin_dialog(NewDialog { to_service: name, ..dialog() }).await, body.as_bytes()).await;
            }
        }
        let copy = node.copy();
        for turns in 1..=2 {
            node.go_back_in_two_starts(&copy, turns).await;
            for name in &names {
                for expected in [&["a"][..], &["b"], &["c"], &["d"], &[]] {
                    assert_eq!(texts(&node.receive(name, Filter::Any, Patience::None).await.unwrap()), expected);
                }
            }
        }
    });
}
