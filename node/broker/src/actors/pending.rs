//! Waiting for work that passes from actor to actor.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use tokio::sync::oneshot;

/// Travels with work that someone awaits. The wait ends when the last copy has been dropped. The default is for work
/// that nobody awaits.
#[derive(Clone, Default)]
pub(crate) struct Pending(SmallVec<[Arc<oneshot::Sender<()>>; 1]>);

impl Pending {
    pub fn is_awaited(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn awaited() -> (Self, impl Future<Output = ()> + Send) {
        let (sender, receiver) = oneshot::channel();
        (Self(smallvec![Arc::new(sender)]), async { receiver.await.unwrap_or(()) })
    }
}

impl FromIterator<Self> for Pending {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        Self(all.into_iter().flat_map(|each| each.0).collect())
    }
}
