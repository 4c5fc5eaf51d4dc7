//! A session on a server, over TDS.

use std::io;
use std::time::Duration;

use anyhow::{Result, anyhow};
use duologue_tds::client::{Client, ClientError};

use super::{Connection, Listener};

const CANCEL_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Remote(pub Client);

impl Connection for Remote {
    fn database(&self) -> &str {
        self.0.database()
    }

    fn in_transaction(&self) -> bool {
        self.0.in_transaction()
    }

    async fn execute_until(
        &mut self,
        batch: &str,
        listener: Listener<'_>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let mut events = self.0.run(batch).await.map_err(lost)?;
        let listen = async {
            while let Some(event) = events.next().await.map_err(lost)? {
                listener(event)?;
            }
            Ok(())
        };
        tokio::select! {
            biased;
            () = stop => {}
            ended = listen => return ended,
        }
        match tokio::time::timeout(CANCEL_TIMEOUT, self.0.cancel()).await {
            Ok(cancelled) => cancelled.map_err(lost),
            Err(_) => Err(lost(io::Error::from(io::ErrorKind::TimedOut).into())),
        }
    }
}

fn lost(error: ClientError) -> anyhow::Error {
    anyhow!("the connection was lost, and the running batch may or may not have committed: {error}")
}
