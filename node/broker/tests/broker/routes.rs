//! What happens between nodes: forwarding, mirrors, bodies in pieces, and a sender that goes back in time.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use duologue_broker::catalog::{EndpointOptions, EndpointState, QueueOptions, RouteOptions};
use duologue_broker::*;
use duologue_store::Batch;
use duologue_transport::Caller;
use duologue_txn::DatabaseId;
use tokio::time::sleep;

use crate::support::*;

fn route(service: &str, node: &str) -> RouteOptions {
    RouteOptions { service: Some(service.to_owned()), address: format!("QUIC://{node}"), ..RouteOptions::default() }
}

async fn reroute(node: &Node, database: DatabaseId, name: &str, options: RouteOptions) {
    let mut transaction = node.begin();
    transaction.alter_route(database, name, |route| *route = options).await.unwrap();
    transaction.commit().await.unwrap();
    node.sync();
}

/// Passes on what is for `server` to the node `next`.
async fn forwarder(wires: &Arc<Wires>, name: &'static str, next: &str, forward_megabytes: u32) -> Node {
    let node = Node::create(wires, name, &[], None).await;
    let mut setup = node.begin();
    let options =
        EndpointOptions { state: EndpointState::Started, forwards: true, forward_megabytes, ..Default::default() };
    setup.create_endpoint("hub", options).await.unwrap();
    setup.create_route(DatabaseId::MSDB, "onward", route("server", next)).await.unwrap();
    setup.commit().await.unwrap();
    node.sync();
    node
}

async fn status(node: &Node, handle: Handle) -> String {
    let cause = node.begin().inspect(DB).transmission_status(handle).await.unwrap();
    cause.map(|cause| cause.to_string()).unwrap_or_default()
}

async fn next_body(server: &Node) -> bytes::Bytes {
    let mut transaction = server.begin();
    let messages = receive(&mut transaction, server.queue("server"), Filter::Any, 1, Patience::ForEver).await;
    transaction.commit().await.unwrap();
    messages.unwrap().remove(0).body
}

fn large_body(bytes: usize) -> Vec<u8> {
    (0..251).collect::<Vec<u8>>().repeat(bytes / 251)
}

#[test]
fn a_routing_loop_dies_out_and_says_so_and_the_message_flows_once_it_is_opened() {
    simulate(async {
        let wires = Wires::new(1, 0.0);
        let [client, server] = Node::pair(&wires).await;
        let hubs = [forwarder(&wires, "one", "two", 1).await, forwarder(&wires, "two", "one", 1).await];
        reroute(&client, DB, "server", route("server", "one")).await;
        let handle = client.begin_dialog(dialog()).await;
        client.send(handle, b"round").await;
        sleep(Duration::from_millis(50)).await;
        let passing = hubs[0].broker.forwarded_messages().await.unwrap();
        assert_eq!(
            (&*passing[0].to_service, passing[0].hops_left, &*passing[0].next_hop.to_string()),
            ("server", 15, "two:4022")
        );
        sleep(MINUTE).await;
        assert!(status(&client, handle).await.contains("'server' form a loop"));

        reroute(&hubs[1], DatabaseId::MSDB, "onward", route("server", "server")).await;
        assert_eq!(next_body(&server).await, "round");
        sleep(MINUTE).await;
        for hub in hubs {
            assert!(hub.broker.forwarded_messages().await.unwrap().is_empty());
            hub.assert_no_dialog_records("a forwarder");
        }
    });
}

#[test]
fn a_forwarder_tells_the_sender_which_node_it_cannot_reach() {
    simulate(async {
        let wires = Wires::new(1, 0.0);
        let [client, _] = Node::pair(&wires).await;
        let _hub = forwarder(&wires, "hub", "gone", 1).await;
        reroute(&client, DB, "server", route("server", "hub")).await;
        let handle = client.begin_dialog(dialog()).await;
        client.send(handle, b"one").await;
        sleep(MINUTE).await;
        assert!(status(&client, handle).await.contains("gone:4022 cannot be reached from a forwarder"));
    });
}

#[test]
fn a_large_body_crosses_a_small_lossy_forwarder_without_starting_again() {
    simulate(async {
        let wires = Wires::new(2, 0.01);
        let [client, server] = Node::pair(&wires).await;
        let _hub = forwarder(&wires, "hub", "server", 1).await;
        reroute(&client, DB, "server", route("server", "hub")).await;
        let (handle, body) = (client.begin_dialog(dialog()).await, large_body(4 << 20));
        client.send(handle, &body).await;
        client.send(handle, b"after").await;
        assert!(next_body(&server).await == body);
        assert_eq!(next_body(&server).await, "after");
        // Each piece makes two hops, and each interruption wastes at most a window of them.
        assert!(wires.bytes_sent.load(Ordering::Relaxed) < 6 * body.len());
    });
}

#[test]
fn another_dialog_passes_a_large_body() {
    simulate(async {
        let [client, server] = Node::pair(&Wires::new(3, 0.0)).await;
        let (slow, quick) = (client.converse(&server, dialog()).await.0, client.converse(&server, dialog()).await.0);
        client.send(slow, &large_body(8 << 20)).await;
        sleep(Duration::from_millis(30)).await;
        client.send(quick, b"quick").await;
        assert!(next_body(&server).await == "quick");
    });
}

#[test]
fn a_held_large_body_is_not_sent_again_for_each_retry() {
    simulate(async {
        let wires = Wires::new(4, 0.0);
        let [client, server] = Node::pair(&wires).await;
        server.alter_queue("server", QueueOptions { is_enabled: false, ..QueueOptions::default() }).await;
        let (mut handles, body) = (Vec::new(), large_body(300 << 10));
        for _ in 0..40 {
            handles.push(client.begin_dialog(dialog()).await);
            client.send(handles[handles.len() - 1], &body).await;
        }
        sleep(MINUTE).await;
        let sent_at_first = wires.bytes_sent.load(Ordering::Relaxed);
        sleep(10 * MINUTE).await;
        assert!(wires.bytes_sent.load(Ordering::Relaxed) - sent_at_first < body.len());
        assert!(status(&client, handles[0]).await.contains("switched off"));
        server.alter_queue("server", QueueOptions::default()).await;
        for _ in handles {
            assert!(next_body(&server).await == body);
        }
    });
}

#[test]
fn senders_slow_down_to_what_a_small_forwarder_holds() {
    for (count, bytes) in [(1, 6 << 20), (40, 200 << 10)] {
        simulate(async {
            let wires = Wires::new(7, 0.0);
            let [client, server] = Node::pair(&wires).await;
            let _hub = forwarder(&wires, "hub", "server", 1).await;
            reroute(&client, DB, "server", route("server", "hub")).await;
            let (handle, body) = (client.begin_dialog(dialog()).await, large_body(bytes));
            for _ in 0..count {
                client.send(handle, &body).await;
            }
            for _ in 0..count {
                assert!(next_body(&server).await == body);
            }
            // There are two hops, so this is twice what a path with room takes.
            let sent = wires.bytes_sent.load(Ordering::Relaxed);
            assert!(sent < 4 * count * bytes, "{sent} bytes were sent for {count} of {bytes}");
        });
    }
}

#[test]
fn a_route_with_a_mirror_finds_the_node_that_has_the_guid() {
    for (address, mirror) in [("server", "other"), ("other", "server"), ("gone", "server")] {
        simulate(async {
            let wires = Wires::new(5, 0.0);
            let [client, mut server] = Node::pair(&wires).await;
            let other = Node::create(&wires, "other", &["server"], None).await;
            let broker = Some(server.broker.catalog().database(DB).unwrap().options.broker);
            let mirror = Some(format!("QUIC://{mirror}"));
            reroute(&client, DB, "server", RouteOptions { broker, mirror, ..route("server", address) }).await;
            let (handle, _) = client.converse(&server, dialog()).await;

            server.unplug();
            client.send(handle, b"waits").await;
            sleep(MINUTE).await;
            assert!(status(&client, handle).await.contains("cannot be reached"));
            server.crash().await;
            assert_eq!(next_body(&server).await, "waits");
            other.assert_no_dialog_records("the wrong partner");
        });
    }
}

#[test]
fn a_sender_that_goes_back_in_time_gets_an_error_however_much_it_then_sends() {
    for sent_again in [1, 3, 4, 600] {
        simulate(async {
            let [mut client, server] = Node::pair(&Wires::new(6, 0.0)).await;
            let (handle, _) = client.converse(&server, dialog()).await;
            sleep(MINUTE).await;
            let copy: Vec<_> = client.broker.store().snapshot().prefix(&[]).map(Result::unwrap).collect();
            for _ in 0..3 {
                client.send(handle, b"old").await;
            }
            sleep(MINUTE).await;
            let mut restore = Batch::new();
            copy.into_iter().for_each(|(key, value)| restore.put(key[..].into(), value));
            assert!(client.broker.kernel().commit(restore).unwrap());
            client.sync();
            client.crash().await;

            let mut transaction = client.begin();
            for _ in 0..sent_again {
                transaction.send(DB, &[handle], "DEFAULT", b"new").await.unwrap();
            }
            transaction.commit().await.unwrap();
            sleep(MINUTE).await;
            assert_eq!(client.read("client").await, ["-8462"], "{sent_again}");
            assert!(!server.read("server").await.contains(&"new".to_owned()));
        });
    }
}

#[test]
fn only_a_node_of_the_cluster_has_its_inquiry_heard() {
    simulate(async {
        let [node, _] = Node::pair(&Wires::new(1, 0.0)).await;
        let mut inquiries = node.broker.inquiries().unwrap();
        let ask = |level| node.broker.peer_handler().handle(&Caller::unnamed(level), b"\x01what have you?"[..].into());
        assert!(ask(duologue_transport::TrustLevel::Guests).await.is_empty() && inquiries.is_empty());
        let answer = ask(duologue_transport::TrustLevel::Cluster);
        inquiries.recv().await.unwrap().answer.send("all".into()).unwrap();
        assert_eq!(answer.await, "all");
    });
}
