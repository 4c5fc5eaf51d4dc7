//! What becomes of the dialogs with other nodes, when a node goes on from data that may be out of date.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::Result;
use duologue_broker::Broker;
use duologue_broker::backup::{Caution, Doubts};
use duologue_engine::DocumentValidator;
use duologue_transport::Offline;
use duologue_txn::{Kernel, Timestamp};
use duologue_values::counted;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Dialogs {
    /// Keep those for which a lost or repeated message would be noticed, and fail the others
    Check,
    /// Keep all: the node has not run since this data was current
    Keep,
    /// Give all an Error at both ends
    Fail,
}

impl Dialogs {
    /// Closes the kernel afterwards. The data is from no earlier than `taken`.
    pub async fn settle(self, kernel: Arc<Kernel>, taken: Timestamp) -> Result<Doubts> {
        // With no engine and no network, no procedure runs and no message leaves.
        let broker =
            Broker::open_on(vec![actix_rt::Arbiter::current()], kernel, Arc::new(Offline), Arc::new(DocumentValidator))
                .await?;
        let caution = match self {
            Self::Check => Caution::Check,
            Self::Keep => Caution::Keep,
            Self::Fail => Caution::Fail,
        };
        let doubts = broker.settle_doubts(None, taken, caution).await?;
        broker.kernel().close();
        Ok(doubts)
    }
}

pub fn report(Doubts { failed, left_open }: Doubts) -> io::Result<()> {
    let mut out = io::stdout();
    if failed > 0 {
        writeln!(
            out,
            "Failed, and logged above: {} with other nodes. What they had not delivered is in duologue.dead_letters, or goes there when they are ended.",
            counted(failed, "dialog")
        )?;
    }
    if left_open > 0 {
        let open = counted(left_open, "dialog");
        writeln!(out, "Open with other nodes: {open}. One that has gone on since gets Error -8462.")?;
    }
    Ok(())
}
