//! The tasks that live no longer than their kernel, and what else is to be done when it closes.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;

use duologue_governor::{Fiber, Mutex};
use tokio::task::{AbortHandle, Id};

use super::Kernel;

/// `None` once the kernel is closed.
pub(super) struct Tasks(Mutex<Option<Running>>);

#[derive(Default)]
struct Running {
    tasks: BTreeMap<Id, AbortHandle>,
    on_close: Vec<Box<dyn FnOnce() + Send>>,
}

impl Default for Tasks {
    fn default() -> Self {
        Self(Mutex::new(Some(Running::default())))
    }
}

impl Tasks {
    pub fn end(&self) {
        let Running { tasks, on_close } = self.0.lock().take().unwrap_or_default();
        tasks.values().for_each(AbortHandle::abort);
        on_close.into_iter().rev().for_each(|action| action());
    }
}

impl Kernel {
    /// Runs `work` on a fiber of this thread, until it ends or the kernel closes.
    pub fn spawn(self: &Arc<Self>, work: impl Future<Output = ()> + 'static) {
        self.spawn_boxed(Box::pin(work));
    }

    fn spawn_boxed(self: &Arc<Self>, work: Pin<Box<dyn Future<Output = ()>>>) {
        let kernel = self.clone();
        let task = tokio::task::spawn_local(async move {
            Fiber::new(work).await;
            kernel.tasks.0.lock().as_mut().and_then(|running| running.tasks.remove(&tokio::task::id()));
        });
        match &mut *self.tasks.0.lock() {
            Some(running) => drop(running.tasks.insert(task.id(), task.abort_handle())),
            None => task.abort(),
        }
    }

    /// Actions run in the reverse of the order in which they were given, so a layer is ended before those under it. One
    /// that is given too late runs at once.
    pub fn on_close(&self, action: impl FnOnce() + Send + 'static) {
        let mut running = self.tasks.0.lock();
        if let Some(running) = &mut *running {
            return running.on_close.push(Box::new(action));
        }
        drop(running);
        action();
    }
}
