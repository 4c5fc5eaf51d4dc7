//! The listener, and the limits on what its clients may use.

mod bulk;
mod connection;
mod encryption;
mod handshake;
mod mars;
mod procedures;
mod response;
mod socket;

use std::sync::Arc;
use std::time::Duration;

use actix_rt::ArbiterHandle;
use duologue_engine::Host;
use duologue_values::{ErrorKind, MAX_VALUE_BYTES, SqlError};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use crate::tls::ServerTls;

/// Gives the process time to close a file, when it has run out of them.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// With Linux's nine probes, a client that vanished is given up, and its transaction rolled back, within a minute.
/// If it vanished in the middle of a response, the system's limit on retransmissions decides.
const KEEP_ALIVE_AFTER: Duration = Duration::from_secs(30);
const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub connections: usize,
    /// Connections beyond the limit that are kept just long enough to be told so. Any more are closed without a word.
    pub refusals: usize,
    /// From the accept to the end of the login.
    pub login_timeout: Duration,
    /// How long a client may pause in the middle of a request.
    pub request_pause: Duration,
    /// The SQL of a batch or a parameterised call, at two bytes for each character.
    pub batch_bytes: usize,
    /// A remote call with all its parameters.
    pub call_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        let batch_bytes = 64 << 20;
        Self {
            connections: 10_000,
            refusals: 256,
            login_timeout: Duration::from_secs(10),
            request_pause: Duration::from_secs(60),
            batch_bytes,
            call_bytes: batch_bytes + MAX_VALUE_BYTES,
        }
    }
}

/// Accepts connections until it is dropped. The arbiters take them in turn, and each outlives this future.
pub async fn serve(listener: TcpListener, host: Host, arbiters: &[ArbiterHandle], limits: Limits, tls: ServerTls) {
    let places = Arc::new(Semaphore::new(limits.connections.min(Semaphore::MAX_PERMITS)));
    let refusals = Arc::new(Semaphore::new(limits.refusals));
    let (mut failing, mut arbiters) = (false, arbiters.iter().cycle());
    loop {
        let (stream, client) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                if !std::mem::replace(&mut failing, true) {
                    tracing::warn!(%error, "cannot accept SQL connections");
                }
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        failing = false;
        let place = places.clone().try_acquire_owned();
        let admitted = place.is_ok();
        let Ok(permit) = place.or_else(|_| refusals.clone().try_acquire_owned()) else { continue };
        let (host, tls, stream) = (host.clone(), tls.clone(), tune(&stream).and_then(|()| stream.into_std()));
        let serve = async move || {
            let reason = match stream.and_then(TcpStream::from_std) {
                Ok(stream) => connection::run(stream, client, &host, limits, &tls, admitted).await,
                Err(error) => error.into(),
            };
            // Quoted, since it can hold a name that the client chose.
            tracing::debug!(%client, reason = ?reason.to_string(), "a SQL connection ended");
            drop(permit);
        };
        arbiters.next().map(|arbiter| arbiter.spawn_fn(|| drop(actix_rt::spawn(serve()))));
    }
}

fn tune(stream: &TcpStream) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(stream)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEP_ALIVE_AFTER).with_interval(KEEP_ALIVE_EVERY))
}

fn too_large(what: &str, limit: usize) -> SqlError {
    ErrorKind::ValueTooLarge.with(format!("The {what} is larger than the limit of {limit} bytes."))
}

/// Why a connection is over.
#[derive(Debug, thiserror::Error)]
enum Hangup {
    #[error("the client closed it")]
    Closed,
    #[error("the client is sent to the leader")]
    Routed,
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Packet(#[from] crate::codec::PacketError),
    /// The client is still there, and is told this.
    #[error(transparent)]
    Refused(#[from] SqlError),
    /// The same, for a client that reads errors in the layout before TDS 7.2.
    #[error(transparent)]
    TooOld(SqlError),
}
