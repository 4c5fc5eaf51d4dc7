//! The last hour of a node's traffic, for the console's charts. It is only in memory.

use std::collections::VecDeque;
use std::time::Duration;

use duologue_broker::Traffic;
use duologue_governor::Mutex;
use duologue_txn::Fatal;
use duologue_values::Result;
use serde::Serialize;
use utoipa::ToSchema;

use super::Session;
use super::engine::Engine;

const INTERVAL: Duration = Duration::from_secs(10);
const SAMPLES_KEPT: usize = 361;

/// The totals count from the start of the node.
#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Sample {
    /// In milliseconds since 1970.
    pub time: u64,
    pub messages_sent: u64,
    pub messages_received: u64,
    pub ready_messages: u64,
    pub held_messages: u64,
    pub sent_bytes: u64,
    pub received_bytes: u64,
}

#[derive(Default)]
pub(crate) struct History(Mutex<VecDeque<Sample>>);

impl Engine {
    /// Takes samples until the kernel closes.
    pub fn keep_history(&self) {
        let engine = self.clone();
        self.kernel().spawn(async move { engine.kernel().stop_if(engine.take_samples().await) });
    }

    async fn take_samples(&self) -> Result<(), Fatal> {
        let broker = self.broker();
        loop {
            let (Traffic { sent, received, ready, held }, peers) = (broker.traffic().await?, broker.peers());
            let sample = Sample {
                time: broker.now().0,
                messages_sent: sent,
                messages_received: received,
                ready_messages: ready,
                held_messages: held,
                sent_bytes: peers.iter().map(|peer| peer.sent_bytes).sum(),
                received_bytes: peers.iter().map(|peer| peer.received_bytes).sum(),
            };
            self.samples().add(sample);
            tokio::time::sleep(INTERVAL).await;
        }
    }

    /// The oldest first. The session needs VIEW SERVER STATE.
    pub fn history(&self, session: &Session) -> Result<Vec<Sample>> {
        session.check_may_see_node().map(|()| self.samples().0.lock().iter().copied().collect())
    }
}

impl History {
    fn add(&self, sample: Sample) {
        let mut samples = self.0.lock();
        if samples.len() == SAMPLES_KEPT {
            samples.pop_front();
        }
        samples.push_back(sample);
    }
}
