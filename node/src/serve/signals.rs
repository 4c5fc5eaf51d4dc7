//! What signals do to a node, besides asking it to stop.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use duologue_tds::ServerTls;
use duologue_transport::Transport;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::process::{Exit, StopSignals};

const GRACE: Duration = Duration::from_secs(8);
const TIME_TO_SAY_SO: Duration = Duration::from_secs(1);

/// Ends the process if a stop takes too long, whatever its arbiters are doing. The log makes that safe.
pub fn enforce_stops() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut signals = {
        let _entered = runtime.enter();
        StopSignals::catch()?
    };
    thread::Builder::new().name("signals".into()).spawn(move || {
        runtime.block_on(signals.received());
        thread::sleep(GRACE);
        // Standard error may be what is stuck.
        thread::Builder::new().spawn(|| tracing::error!("the node has not stopped in {GRACE:?}, and is ended")).ok();
        thread::sleep(TIME_TO_SAY_SO);
        std::process::exit(Exit::Trouble as i32);
    })?;
    Ok(())
}

/// While this exists, SIGHUP does not end the process.
pub struct Hangups(Signal);

impl Hangups {
    pub fn catch() -> Result<Self> {
        signal(SignalKind::hangup()).map(Self).context("cannot catch signals")
    }

    pub async fn reload_certificates(mut self, tls: &ServerTls, transport: &Transport) {
        while self.0.recv().await.is_some() {
            transport.reload_certificates();
            match tls.reload() {
                Ok(()) => tracing::info!("the certificates are read again"),
                Err(error) => tracing::error!("{error}; SQL clients are shown the former certificate"),
            }
        }
    }
}
