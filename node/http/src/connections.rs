//! Closes the connections that do nothing but take a place.
//!
//! actix would wait for ever for the head of a second request, or for the rest of a body that nobody wants any more.

use std::any::Any;
use std::net::Shutdown;
use std::time::Duration;

use actix_tls::accept::rustls_0_23::TlsStream;
use actix_web::dev::{Extensions, ServiceRequest};
use actix_web::rt::net::TcpStream;
use socket2::SockRef;
use tokio::sync::watch;
use tokio::time::timeout;

/// Longer than actix keeps an idle connection, which it closes more politely.
const PATIENCE: Duration = Duration::from_secs(10);

/// How long a client may pause in a request's body.
pub const BODY_PATIENCE: Duration = Duration::from_secs(20);
/// The socket, and the copy by which it is closed.
pub const FILES_PER_CONNECTION: usize = 2;

/// How many of a connection's requests are being answered.
struct Answering(watch::Sender<usize>);

/// Added to that count, closes the connection.
const HUNG_UP: usize = 1 << (usize::BITS - 1);

pub fn watch(stream: &dyn Any, data: &mut Extensions) {
    let encrypted = || stream.downcast_ref::<TlsStream<TcpStream>>().map(|stream| stream.get_ref().0);
    let Some(socket) = stream.downcast_ref::<TcpStream>().or_else(encrypted).map(SockRef::from) else { return };
    let Ok(socket) = socket.try_clone() else { return drop(socket.shutdown(Shutdown::Both)) };
    let (answering, mut changes) = watch::channel(0);
    data.insert(Answering(answering));
    actix_web::rt::spawn(async move {
        loop {
            let patience = match *changes.borrow_and_update() {
                0 => PATIENCE,
                1..HUNG_UP => Duration::MAX,
                _ => Duration::ZERO,
            };
            match timeout(patience, changes.changed()).await {
                Ok(Ok(())) => {}
                Ok(Err(_closed)) => return,
                Err(_elapsed) => return drop(socket.shutdown(Shutdown::Both)),
            }
        }
    });
}

/// Keeps a connection open.
pub struct Busy(watch::Sender<usize>);

impl Busy {
    pub fn with(request: &ServiceRequest) -> Option<Self> {
        let Answering(answering) = request.conn_data()?;
        answering.send_modify(|count| *count += 1);
        Some(Self(answering.clone()))
    }

    /// Closes the connection without an answer. The server then drops the request.
    pub async fn hang_up<T>(busy: Option<Self>) -> T {
        busy.iter().for_each(|busy| busy.0.send_modify(|count| *count |= HUNG_UP));
        std::future::pending().await
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
