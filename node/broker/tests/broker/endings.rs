//! Dialogs that fail or are cut short while their messages are on the way.

use std::time::Duration;

use duologue_broker::catalog::{Mismatch, SentBy, Validation};
use duologue_broker::*;
use duologue_transport::Caller;
use tokio::time::sleep;

use crate::support::*;

#[test]
fn a_target_that_is_failed_in_its_first_run_leaves_nothing() {
    // The client's type is EMPTY. With the same at the server the body is invalid, and otherwise the types differ.
    for (seed, validation) in (0..8).zip([Validation::Empty, Validation::None].into_iter().cycle()) {
        simulate(async {
            let [client, server] = Node::pair(&Wires::new(seed, if seed < 2 { 0.0 } else { 0.3 })).await;
            for (node, service, validation) in
                [(&client, "client", Validation::Empty), (&server, "server", validation.clone())]
            {
                let mut setup = node.begin();
                setup.alter_database(DB, DatabaseChange::OnMismatch(Mismatch::Error)).await.unwrap();
                setup.create_message_type(DB, "ping", validation).await.unwrap();
                setup.create_contract(DB, "trade", &[("ping", SentBy::Any), ("DEFAULT", SentBy::Any)]).await.unwrap();
                setup.alter_service(DB, service, None, &[ContractChange::Add("trade")]).await.unwrap();
                setup.commit().await.unwrap();
            }
            let mut sending = client.begin();
            let initiator = sending.begin_dialog(DB, NewDialog { contract: "trade", ..dialog() }).await.unwrap();
            sending.send(DB, &[initiator], "DEFAULT", b"good").await.unwrap();
            sending.send(DB, &[initiator], "ping", b"bad").await.unwrap();
            sending.commit().await.unwrap();
            sleep(MINUTE).await;

            let received = server.receive("server", Filter::Any, Patience::None).await.unwrap();
            assert_eq!(texts(&received), [if validation == Validation::Empty { "-8499" } else { "-8430" }, "good"]);
            for (node, handle) in [(&client, initiator), (&server, received[0].endpoint.handle)] {
                assert_eq!(node.state(handle), "ER");
                node.end(handle, Ending::Plain).await;
                sleep(31 * MINUTE).await;
                node.assert_no_dialog_records(&format!("seed {seed}"));
            }
        });
    }
}

#[test]
fn an_error_closes_a_target_whose_first_message_was_never_acknowledged() {
    let mut opened = 0;
    for seed in 0..24 {
        simulate(async {
            let [client, server] = Node::pair(&Wires::new(seed, 0.4)).await;
            let initiator = client.begin_dialog(dialog()).await;
            client.send(initiator, b"first").await;
            sleep(Duration::from_millis(seed)).await;
            client.end(initiator, Ending::Error).await;
            sleep(2 * MINUTE).await;
            let received = server.receive("server", Filter::Any, Patience::None).await.unwrap();
            if let Some(first) = received.first() {
                assert_eq!(texts(&received), ["42", "first"], "seed {seed}");
                server.end(first.endpoint.handle, Ending::Plain).await;
                opened += 1;
            }
            sleep(31 * MINUTE).await;
            [client, server].iter().for_each(|node| node.assert_no_dialog_records(&format!("seed {seed}")));
        });
    }
    assert!((1..24).contains(&opened), "the seeds must cover both outcomes");
}

#[test]
fn a_first_message_that_its_error_has_overtaken_opens_nothing() {
    simulate(async {
        let wires = Wires::new(0, 1.0);
        let [client, mut server] = Node::pair(&wires).await;
        let initiator = client.begin_dialog(dialog()).await;
        client.send(initiator, b"late").await;
        sleep(MINUTE).await;
        let late = wires.last_request.lock().clone();
        client.end(initiator, Ending::Error).await;
        sleep(MINUTE).await;
        *wires.loss.lock() = 0.0;
        sleep(MINUTE).await;
        assert_eq!(client.state(initiator), "gone");

        server.crash().await;
        assert!(
            !server
                .broker
                .peer_handler()
                .handle(&Caller::unnamed(duologue_transport::TrustLevel::Cluster), late)
                .await
                .is_empty()
        );
        assert_eq!(server.begin().inspect(DB).endpoints().count(), 0);
        sleep(30 * MINUTE).await;
        server.assert_no_dialog_records("overtaken");
    });
}

#[test]
fn an_ending_that_waited_for_the_lock_spares_what_the_holder_sent_within_the_node() {
    const MESSAGES: usize = 5000;
    for (ending, errors) in [(Ending::Error, 1), (Ending::Cleanup, 0)] {
        simulate(async {
            let node = Node::alone().await;
            let (initiator, _) = node.converse(&node, dialog()).await;
            let mut holder = node.begin();
            for _ in 0..MESSAGES {
                holder.send(DB, &[initiator], "DEFAULT", b"work").await.unwrap();
            }
            tokio::join!(node.end(initiator, ending), async {
                sleep(MINUTE).await;
                holder.commit().await.unwrap();
            });
            assert_eq!(node.read("server").await.len(), MESSAGES + errors, "{ending:?}");
        });
    }
}

#[test]
fn a_service_that_drops_a_contract_fails_the_dialogs_that_it_accepted_on_it() {
    simulate(async {
        let node = Node::alone().await;
        let (initiator, target) = node.converse(&node, dialog()).await;
        let begun_by_it = NewDialog { from_service: "server", to_service: "client", ..dialog() };
        let begun_by_it = node.begin_dialog(begun_by_it).await;
        let mut transaction = node.begin();
        transaction.alter_service(DB, "server", None, &[ContractChange::Drop("DEFAULT")]).await.unwrap();
        transaction.commit().await.unwrap();
        assert_eq!([node.read("client").await, node.read("server").await].concat(), ["-8469"; 2]);
        assert_eq!(node.state(begun_by_it), "SO");
        for handle in [initiator, target, begun_by_it] {
            node.end(handle, Ending::Plain).await;
        }
        sleep(31 * MINUTE).await;
        node.assert_no_dialog_records("altered");
    });
}

#[test]
fn a_group_that_is_ended_unread_after_a_restart_goes_off_offer() {
    simulate(async {
        let mut node = Node::alone().await;
        let (initiator, target) = node.converse(&node, dialog()).await;
        node.send(initiator, b"unread").await;
        node.sync();
        node.crash().await;
        let is_on_offer = async || {
            let health =
                node.broker.queue_health(node.broker.catalog().database(DB).unwrap(), node.queue("server")).await;
            health.unwrap().activity.has_free_group
        };
        assert!(is_on_offer().await);
        node.end(target, Ending::Cleanup).await;
        assert!(!is_on_offer().await);
    });
}

#[test]
fn an_idle_timeout_waits_for_a_far_side_that_has_a_delay_or_cannot_be_reached() {
    simulate(async {
        let [mut client, server] = Node::pair(&Wires::new(0, 0.0)).await;
        let mut setup = server.begin();
        setup.set_idle_timeout(DB, "server", Some(MINUTE)).await.unwrap();
        setup.commit().await.unwrap();
        let (initiator, target) = client.converse(&server, dialog()).await;
        let mut sending = client.begin();
        sending.send_after(10 * MINUTE, DB, &[initiator], "DEFAULT", Body::binary(b"later")).await.unwrap();
        sending.commit().await.unwrap();
        tokio::time::sleep(10 * MINUTE + MINUTE / 2).await;
        assert_eq!(server.read("server").await, ["later"]);

        client.unplug();
        tokio::time::sleep(10 * MINUTE).await;
        assert_eq!(server.state(target), "CO");
        client.crash().await;
        tokio::time::sleep(10 * MINUTE).await;
        assert_eq!(client.read("client").await, ["end"]);
    });
}

#[test]
fn what_an_ended_side_only_acknowledges_is_a_dead_letter_of_its_sender() {
    simulate(async {
        let [client, server] = Node::pair(&Wires::new(0, 0.0)).await;
        let (initiator, target) = client.converse(&server, dialog()).await;
        client.unplug();
        server.end(target, Ending::Plain).await;
        client.send(initiator, b"crossed").await;
        tokio::time::sleep(MINUTE).await;
        assert_eq!((client.dead_letters(), server.dead_letters()), (vec!["far_side_ended crossed".to_owned()], vec![]));
    });
}
