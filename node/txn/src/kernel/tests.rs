use std::sync::Arc;

use bytes::Bytes;
use duologue_store::{Batch, Key, Store};
use tokio::sync::oneshot;
use tokio::task::LocalSet;

use super::Kernel;
use crate::error::Error;
use crate::fatal::Fatal;

fn put(value: &'static [u8]) -> Batch {
    let mut batch = Batch::new();
    batch.put(Key::from_slice(b"key"), Bytes::from_static(value));
    batch
}

#[test]
fn a_closed_kernel_commits_nothing_and_the_next_goes_on_from_it() {
    let store = Store::in_memory();
    let old = Kernel::open(store.clone());
    let serial = old.serials().take_one().unwrap();
    assert!(old.commit(put(b"old")).unwrap());
    old.close();

    let tail = store.tail();
    assert!(matches!(old.commit(put(b"late")), Err(Fatal::Stopped)));
    assert!(matches!(old.commit_work(put(b"late")), Err(Error::Fatal(Fatal::Stopped))));
    assert!(matches!(old.take_numbers(&Key::from_slice(b"counter"), 1), Err(Fatal::Stopped)));
    assert_eq!((store.tail(), store.get(b"key").unwrap().unwrap()), (tail, Bytes::from_static(b"old")));
    assert!(Kernel::open(store).serials().take_one().unwrap() > serial);
}

#[test]
fn a_step_that_changes_nothing_or_fails_commits_nothing() {
    let (kernel, key) = (Kernel::open(Store::in_memory()), Key::from_slice(b"key"));
    assert_eq!(kernel.advance(&key, |_| Ok::<_, ()>((Some(Bytes::from_static(b"1")), "set"))).unwrap(), Ok("set"));
    let tail = kernel.store().tail();
    assert_eq!(kernel.advance(&key, |old| Ok::<_, ()>((None, old.cloned()))).unwrap(), Ok(Some("1".into())));
    assert_eq!(kernel.advance(&key, |_| Err::<(_, ()), _>("overflow")).unwrap(), Err("overflow"));
    assert_eq!(kernel.store().tail(), tail);
}

#[tokio::test]
async fn closing_drops_every_task_and_with_them_all_that_refers_to_the_kernel() {
    let kernel = Kernel::open(Store::in_memory());
    let wait_for_ever = || {
        let (alive, dropped) = oneshot::channel::<()>();
        kernel.spawn(async move {
            std::future::pending::<()>().await;
            drop(alive);
        });
        dropped
    };
    let tasks = LocalSet::new();
    let work = async {
        let early = wait_for_ever();
        tokio::task::yield_now().await;
        kernel.close();
        let late = wait_for_ever();
        assert!(early.await.is_err() && late.await.is_err());
    };
    tasks.run_until(work).await;
    tasks.await;
    assert_eq!(Arc::strong_count(&kernel), 1);
}
