//! The thread on which quinn moves packets.
//!
//! A dead peer is known by a few seconds of silence. If keep-alives were answered on an arbiter, a slow fsync there
//! would look the same. This also takes encryption off the arbiters.

use std::io;
use std::net::UdpSocket;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use quinn::{AsyncTimer, AsyncUdpSocket, Runtime, TokioRuntime};
use socket2::SockRef;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// Linux's usual 208 KiB overflow in a burst from one busy link, which QUIC takes for congestion.
const SOCKET_BUFFER_BYTES: usize = 7 << 20;

/// The thread ends when the last endpoint and connection that use it are gone.
#[derive(Debug)]
pub struct IoThread {
    handle: Handle,
    _running: oneshot::Sender<()>,
}

impl IoThread {
    pub fn start() -> io::Result<Arc<Self>> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let (running, dropped) = oneshot::channel();
        std::thread::Builder::new().name("quic".into()).spawn(move || runtime.block_on(dropped))?;
        Ok(Arc::new(Self { handle, _running: running }))
    }
}

impl Runtime for IoThread {
    fn new_timer(&self, at: Instant) -> Pin<Box<dyn AsyncTimer>> {
        let _context = self.handle.enter();
        TokioRuntime.new_timer(at)
    }

    fn spawn(&self, future: Pin<Box<dyn Future<Output = ()> + Send>>) {
        self.handle.spawn(future);
    }

    fn wrap_udp_socket(&self, socket: UdpSocket) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        // All of an endpoint's connections share them. A system that allows less gives its most, or keeps its default.
        let options = SockRef::from(&socket);
        options.set_recv_buffer_size(SOCKET_BUFFER_BYTES).and(options.set_send_buffer_size(SOCKET_BUFFER_BYTES)).ok();
        let _context = self.handle.enter();
        TokioRuntime.wrap_udp_socket(socket)
    }
}
