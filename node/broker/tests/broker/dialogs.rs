//! Timers, lifetimes, moves, retention, poison messages, and DDL under running dialogs.

use duologue_broker::catalog::{QueueOptions, SentBy};
use duologue_broker::*;
use tokio::time::sleep;

use crate::support::*;

#[test]
fn a_timer_replaces_the_last_and_fires_once_over_a_restart() {
    simulate(async {
        let mut node = Node::alone().await;
        let handle = node.begin_dialog(dialog()).await;
        for minutes in [1, 5] {
            let mut transaction = node.begin();
            transaction.set_timer(DB, handle, minutes * MINUTE).await.unwrap();
            transaction.commit().await.unwrap();
        }
        for expected in [&[][..], &["timer"], &[]] {
            node.sync();
            node.crash().await;
            sleep(3 * MINUTE).await;
            assert_eq!(node.read("client").await, expected);
        }
        node.end(handle, Ending::Plain).await;
        node.assert_no_dialog_records("timer");
    });
}

#[test]
fn a_lifetime_fails_both_sides() {
    simulate(async {
        let [client, server] = Node::pair(&Wires::new(0, 0.0)).await;
        let (initiator, target) =
            client.converse(&server, NewDialog { lifetime: Some(MINUTE), wants_encryption: false, ..dialog() }).await;
        sleep(MINUTE).await;
        for (node, queue, handle) in [(&client, "client", initiator), (&server, "server", target)] {
            assert_eq!((node.read(queue).await.concat(), node.state(handle)), ("-8489".to_owned(), "ER"));
            node.end(handle, Ending::Plain).await;
            sleep(31 * MINUTE).await;
            node.assert_no_dialog_records(queue);
        }
    });
}

#[test]
fn a_move_takes_along_its_messages_and_its_waiting_reader() {
    simulate(async {
        let mut node = Node::alone().await;
        let [(moving, far), (staying, _)] =
            [node.converse(&node, dialog()).await, node.converse(&node, dialog()).await];
        let [from, to] = [moving, staying].map(|handle| node.endpoint(handle).unwrap().group());
        node.converse(&node, NewDialog { related: Some(Related::Group(from)), ..dialog() }).await;
        let (received, ()) =
            tokio::join!(node.receive("client", Filter::Conversation(moving), Patience::ForEver), async {
                sleep(MINUTE).await;
                let mut transaction = node.begin();
                transaction.move_conversation(DB, moving, to).await.unwrap();
                transaction.commit().await.unwrap();
                node.send(far, b"after").await;
            });
        assert_eq!(received.unwrap()[0].group, to);
        let mut transaction = node.begin();
        transaction.move_conversation(DB, moving, from).await.unwrap();
        node.send(far, b"during").await;
        transaction.commit().await.unwrap();
        node.sync();
        node.crash().await;
        let received = node.receive("client", Filter::Any, Patience::None).await.unwrap();
        assert_eq!((texts(&received).concat(), received[0].group), ("during".to_owned(), from));
    });
}

#[test]
fn retained_messages_stay_until_the_end_even_for_a_reader_that_was_already_waiting() {
    simulate(async {
        let node = Node::alone().await;
        let (initiator, target) = node.converse(&node, dialog()).await;
        let (received, ()) = tokio::join!(node.receive("server", Filter::Any, Patience::ForEver), async {
            node.alter_queue("server", QueueOptions { retains: true, ..QueueOptions::default() }).await;
            node.send(initiator, b"request").await;
        });
        node.send(target, b"reply").await;
        let rows = node.begin().inspect(DB).queued(vec![received.unwrap()[0].endpoint.service], None).unwrap();
        assert_eq!(rows.map(|row| row.unwrap().status as u8).collect::<Vec<_>>(), [0, 3]);
        assert!(node.read("server").await.is_empty());
        node.end(target, Ending::Plain).await;
        node.end(initiator, Ending::Plain).await;
        sleep(31 * MINUTE).await;
        node.assert_no_dialog_records("retention");
    });
}

#[test]
fn the_fifth_rollback_switches_the_queue_off_and_keeps_the_message() {
    simulate(async {
        let node = Node::alone().await;
        node.send(node.begin_dialog(dialog()).await, b"poison").await;
        for _ in 0..5 {
            let mut transaction = node.begin();
            let received = receive(&mut transaction, node.queue("server"), Filter::Any, 1, Patience::None).await;
            assert_eq!(texts(&received.unwrap()), ["poison"]);
            transaction.rollback().await;
        }
        assert!(matches!(node.receive("server", Filter::Any, Patience::None).await, Err(Error::QueueDisabled(_))));
        node.alter_queue("server", QueueOptions::default()).await;
        assert_eq!(node.read("server").await, ["poison"]);
    });
}

#[test]
fn a_services_waiting_messages_are_in_its_new_queue_when_the_commit_returns() {
    simulate(async {
        let node = Node::alone().await;
        node.send(node.begin_dialog(dialog()).await, b"waiting").await;
        let mut transaction = node.begin();
        transaction.alter_service(DB, "server", Some(node.queue("client")), &[]).await.unwrap();
        transaction.commit().await.unwrap();
        assert_eq!(node.read("client").await, ["waiting"]);
    });
}

#[test]
fn dropping_a_service_deletes_its_messages_and_fails_the_far_sides() {
    simulate(async {
        let node = Node::alone().await;
        let (initiator, _) = node.converse(&node, dialog()).await;
        node.send(initiator, b"unread").await;
        let mut transaction = node.begin();
        transaction.drop_service(DB, "server").await.unwrap();
        transaction.commit().await.unwrap();
        assert_eq!([node.read("server").await, node.read("client").await].concat(), ["-8470"]);
        node.end(initiator, Ending::Plain).await;
        sleep(31 * MINUTE).await;
        node.assert_no_dialog_records("service");
    });
}

#[test]
fn dropping_a_contract_fails_both_sides() {
    simulate(async {
        let nodes = Node::pair(&Wires::new(0, 0.0)).await;
        for (node, service) in nodes.iter().zip(["client", "server"]) {
            let mut transaction = node.begin();
            transaction.create_contract(DB, "trade", &[("DEFAULT", SentBy::Any)]).await.unwrap();
            transaction.alter_service(DB, service, None, &[ContractChange::Add("trade")]).await.unwrap();
            transaction.commit().await.unwrap();
        }
        let (initiator, target) = nodes[0].converse(&nodes[1], NewDialog { contract: "trade", ..dialog() }).await;
        let mut transaction = nodes[1].begin();
        transaction.alter_service(DB, "server", None, &[ContractChange::Drop("trade")]).await.unwrap();
        transaction.drop_contract(DB, "trade").await.unwrap();
        transaction.commit().await.unwrap();
        sleep(MINUTE).await;
        for (node, queue, handle) in [(&nodes[0], "client", initiator), (&nodes[1], "server", target)] {
            assert_eq!(node.read(queue).await, ["-8487"]);
            node.end(handle, Ending::Plain).await;
            sleep(31 * MINUTE).await;
            node.assert_no_dialog_records(queue);
        }
    });
}
