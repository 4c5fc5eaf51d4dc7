//! Waiting, cancelling, deadlocks, and sessions that race on several threads.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use duologue_broker::catalog::QueueOptions;
use duologue_broker::*;
use duologue_governor::Mutex;
use duologue_txn::LockMode;
use duologue_txn::keys::rows_prefix;
use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use crate::support::*;

#[test]
fn waiting_readers_wake_last_in_first_out_and_the_rest_fail_when_the_queue_goes_off() {
    simulate(async {
        let node = Node::alone().await;
        let readers = join_all((0..3).map(|_| node.receive("server", Filter::Any, Patience::ForEver)));
        let (received, ()) = tokio::join!(readers, async {
            sleep(MINUTE).await;
            node.send(node.begin_dialog(dialog()).await, b"first").await;
            node.send(node.begin_dialog(dialog()).await, b"second").await;
            sleep(MINUTE).await;
            node.alter_queue("server", QueueOptions { is_enabled: false, ..QueueOptions::default() }).await;
        });
        assert!(matches!(received[0], Err(Error::QueueDisabled(_))));
        assert_eq!([1, 2].map(|reader| texts(received[reader].as_ref().unwrap()).concat()), ["second", "first"]);
    });
}

#[test]
fn a_savepoint_gives_back_messages_and_sequence_numbers() {
    simulate(async {
        let node = Node::alone().await;
        let (initiator, target) = node.converse(&node, dialog()).await;
        node.send(initiator, b"request").await;
        let mut transaction = node.begin();
        let savepoint = transaction.savepoint();
        for reply in [b"undone", b"stands"] {
            transaction.rollback_to(&savepoint);
            for expected in [&["request"][..], &[]] {
                let received = receive(&mut transaction, node.queue("server"), Filter::Any, 1, Patience::None).await;
                assert_eq!(texts(&received.unwrap()), expected);
            }
            transaction.send(DB, &[target], "DEFAULT", reply).await.unwrap();
        }
        transaction.commit().await.unwrap();
        let replies = node.receive("client", Filter::Any, Patience::None).await.unwrap();
        assert_eq!((texts(&replies).concat(), replies[0].sequence), ("stands".to_owned(), 0));
    });
}

#[test]
fn a_cancelled_wait_keeps_no_lock_and_takes_no_message() {
    simulate(async {
        let node = Node::alone().await;
        let (initiator, target) = node.converse(&node, dialog()).await;
        let (mut holder, mut cancelled) = (node.begin(), node.begin());
        holder.send(DB, &[target], "DEFAULT", b"").await.unwrap();
        assert!(timeout(MINUTE, cancelled.send(DB, &[target], "DEFAULT", b"")).await.is_err());
        let waiting = cancelled.peek(DB, node.queue("server"), Filter::Any, 1, Patience::ForEver);
        assert!(timeout(MINUTE, waiting).await.is_err());
        node.send(initiator, b"request").await;
        assert!(node.read("server").await.is_empty());
        holder.rollback().await;
        assert_eq!(node.read("server").await, ["request"]);
    });
}

#[test]
fn a_deadlock_over_a_group_and_a_key_has_one_victim() {
    simulate(async {
        let node = Node::alone().await;
        let (handle, key) = (node.begin_dialog(dialog()).await, rows_prefix(DB));
        let (mut sender, mut writer) = (node.begin(), node.begin());
        sender.send(DB, &[handle], "DEFAULT", b"").await.unwrap();
        writer.lock(key.clone(), LockMode::Exclusive).await.unwrap();
        let outcomes = tokio::join!(async move { sender.lock(key, LockMode::Shared).await }, async move {
            writer.send(DB, &[handle], "DEFAULT", b"").await
        });
        assert!(matches!(outcomes, (Ok(()), Err(Error::Txn(duologue_txn::Error::Deadlock)))), "{outcomes:?}");
    });
}

/// The next sequence number that each endpoint is to receive. It changes only under the group's lock.
type Counts = Arc<Mutex<HashMap<Handle, i64>>>;

/// Sends, moves and receives at random, and cancels some of it. Gives the number of messages that it sent.
async fn race(node: Node, seed: u64, dialogs: Vec<(Handle, Handle)>, counts: Counts) -> i64 {
    let (mut random, mut sent) = (StdRng::seed_from_u64(seed), 0);
    for _ in 0..150 {
        let [(first, target), (second, other)] = [(); 2].map(|()| dialogs[random.random_range(..dialogs.len())]);
        let (mut transaction, action) = (node.begin(), random.random_range(0..8));
        let work = async {
            if action < 4 {
                transaction.send(DB, &[first], "DEFAULT", b"").await?;
                transaction.send(DB, &[second], "DEFAULT", b"").await.map(|()| Vec::new())
            } else if action == 4 {
                let group = node.endpoint(other).unwrap().group();
                transaction.move_conversation(DB, target, group).await.map(|()| Vec::new())
            } else {
                let filter = if action == 5 { Filter::Conversation(target) } else { Filter::Any };
                receive(&mut transaction, node.queue("server"), filter, 3, Patience::For(Duration::from_millis(2)))
                    .await
            }
        };
        let turns = if random.random_bool(0.2) { random.random_range(0..4) } else { usize::MAX };
        let cancel = async {
            if turns == usize::MAX {
                std::future::pending().await
            }
            for _ in 0..turns {
                yield_now().await;
            }
        };
        let outcome = tokio::select! { outcome = work => outcome, () = cancel => continue };
        match outcome {
            Ok(_) if random.random_bool(0.2) => transaction.rollback().await,
            Ok(messages) => {
                count(&counts, &messages);
                transaction.commit().await.unwrap();
                sent += if action < 4 { 2 } else { 0 };
            }
            Err(Error::Txn(duologue_txn::Error::Deadlock) | Error::UnknownGroup(_)) => {}
            Err(error) => panic!("{error}"),
        }
    }
    sent
}

fn count(counts: &Counts, messages: &[QueuedMessage]) {
    for message in messages {
        let mut counts = counts.lock();
        let next = counts.entry(message.endpoint.handle).or_default();
        assert_eq!(message.sequence, *next + 1);
        *next += 1;
    }
}

#[test]
fn sessions_racing_on_several_arbiters_lose_and_repeat_nothing() {
    actix_rt::System::new().block_on(async {
        let (node, counts, mut dialogs) = (Node::alone().await, Counts::default(), Vec::new());
        node.alter_queue("server", QueueOptions { handles_poison: false, ..QueueOptions::default() }).await;
        for _ in 0..8 {
            dialogs.push(node.converse(&node, dialog()).await);
        }
        let arbiters =
            [actix_rt::Arbiter::new().handle(), actix_rt::Arbiter::new().handle(), actix_rt::Arbiter::current()];
        let sessions = (0..6).map(|seed| {
            let (done, sent) = tokio::sync::oneshot::channel();
            let session = race(node.clone(), seed, dialogs.clone(), counts.clone());
            arbiters[seed as usize % 3].spawn(async move { done.send(session.await).unwrap() });
            sent
        });
        let sent: i64 = timeout(MINUTE, join_all(sessions)).await.unwrap().into_iter().map(Result::unwrap).sum();
        while counts.lock().values().sum::<i64>() < sent {
            let messages = node.receive("server", Filter::Any, Patience::For(MINUTE)).await.unwrap();
            assert!(!messages.is_empty(), "a message is lost");
            count(&counts, &messages);
        }
        assert_eq!(counts.lock().values().sum::<i64>(), sent);
        assert!(node.read("server").await.is_empty());
        for (initiator, target) in dialogs {
            node.end(target, Ending::Cleanup).await;
            node.end(initiator, Ending::Cleanup).await;
        }
        node.assert_no_dialog_records("race");
    });
}
