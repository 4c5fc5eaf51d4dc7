//! What becomes of a restored node's dialogs, and of a restore that is not finished.

use duologue_broker::backup::{Caution, Label};
use duologue_broker::catalog::{Definition, QueueOptions};
use duologue_store::{Archive, ArchiveFile};
use duologue_txn::SchemaId;
use duologue_txn::catalog::{Namespace, ObjectName};

use crate::support::*;

#[test]
fn an_old_backups_unanswered_openings_go_only_to_a_peer_that_could_find_it_out() {
    for (age, is_of_version_1) in [(21, false), (19, true), (21, true)] {
        simulate(async {
            let wires = Wires::new(0, 0.0);
            *wires.takes_prefaces_off.lock() = is_of_version_1;
            let [client, mut server] = Node::pair(&wires).await;
            let (answered, _) = client.converse(&server, dialog()).await;
            tokio::time::sleep(MINUTE).await;
            server.unplug();
            let (unanswered, forgotten) = (client.begin_dialog(dialog()).await, client.begin_dialog(dialog()).await);
            for handle in [answered, unanswered, forgotten] {
                client.send(handle, b"held").await;
            }
            client.end(forgotten, Ending::Plain).await;

            let taken = client.broker.now();
            tokio::time::sleep(age * MINUTE).await;
            assert_eq!(client.broker.settle_doubts(None, taken, Caution::Check).await.unwrap().left_open, 3);
            server.crash().await;
            tokio::time::sleep(MINUTE).await;
            let is_risky = age > 20 && is_of_version_1;
            let arrived = [server.read("server").await, server.read("server").await, server.read("server").await];
            assert_eq!(arrived.iter().filter(|messages| !messages.is_empty()).count(), if is_risky { 1 } else { 3 });
            assert_eq!(
                [answered, unanswered].map(|handle| client.state(handle)),
                ["CO", if is_risky { "ER" } else { "CO" }]
            );
            client.end(unanswered, Ending::Plain).await;
            assert_eq!(client.dead_letters(), vec!["restore held?"; if is_risky { 2 } else { 0 }]);
        });
    }
}

#[test]
fn a_crash_in_the_middle_of_a_restore_leaves_none_of_it() {
    simulate(async {
        let (mut node, folder) = (Node::alone().await, tempfile::tempdir().unwrap());
        let (store, path) = (node.broker.store().clone(), folder.path().join("shop.bak"));
        actix_rt::spawn(async move {
            tokio::time::sleep(MINUTE).await;
            store.sync().unwrap();
        });
        let (mut backup, mut file) =
            (node.broker.back_up(Some(DB)).await.unwrap(), ArchiveFile::create(&path, false).unwrap());
        while let Some(piece) = backup.archiver.next_piece().unwrap() {
            file.write(&piece).unwrap();
        }
        file.finish().unwrap();

        let mut archive = Archive::open(&path).unwrap();
        let restore = node.broker.begin_restore(Label::of(&archive).unwrap(), "copy").await.unwrap().unwrap();
        restore.load(archive.next_entries().unwrap().unwrap()).await.unwrap();
        node.sync();
        let keys_of_copy = |node: &Node| node.broker.store().snapshot().prefix(&(DB.0 + 1).to_be_bytes()).count();
        assert!(keys_of_copy(&node) > 0);
        node.crash().await;
        while node.broker.store().maintain().unwrap() {}
        assert_eq!((keys_of_copy(&node), node.broker.catalog().database_named("copy").is_some()), (0, false));
    });
}

#[test]
fn a_database_that_is_restored_alone_opens_no_old_dialog_with_its_neighbours_again() {
    simulate(async {
        let node = Node::create(&Wires::new(0, 0.0), "alone", &["client"], None).await;
        let handle = node.begin_dialog(dialog()).await;
        node.send(handle, b"pay").await;
        node.end(handle, Ending::Plain).await;
        node.broker.settle_doubts(Some(DB), node.broker.now(), Caution::Check).await.unwrap();
        tokio::time::sleep(31 * MINUTE).await;

        let mut setup = node.begin();
        let neighbour = setup.create_database("depot").await.unwrap();
        let name = ObjectName::new(Namespace::OBJECTS, SchemaId::DBO, "server");
        let queue = setup.create_object(neighbour, name, Definition::Queue(QueueOptions::default())).await.unwrap();
        setup.create_service(neighbour, "server", queue, &["DEFAULT"]).await.unwrap();
        setup.commit().await.unwrap();
        tokio::time::sleep(MINUTE).await;
        assert_eq!(node.begin().inspect(neighbour).endpoints().count(), 0);
        assert_eq!(node.dead_letters(), ["restore pay?"]);
    });
}
