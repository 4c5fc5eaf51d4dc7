//! The writing side of a connection under MARS.
//!
//! A session runs one request at a time, and that streams as the client's window allows. If the client asks for another
//! while it leaves the first unread, the first runs to its end and its answer waits in memory.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use duologue_governor::usage;
use tokio::net::TcpStream;

use crate::codec::Multiplexer;
use crate::tls::Tunnel;

const WRITE_AT_ONCE: usize = 64 << 10;

/// Both halves of the socket use it, and neither across a wait or a pause.
#[derive(Clone, Default)]
pub struct Mars(Rc<RefCell<Shared>>);

#[derive(Default)]
struct Shared {
    multiplexer: Multiplexer,
    /// Frames, or their TLS records.
    unwritten: Vec<u8>,
    /// Of a request that waits for its client to read.
    flusher: Option<Waker>,
}

impl Shared {
    /// Past the memory budget a request has already been refused, and is not to add errors for ever.
    fn may_go_on(&self) -> bool {
        !self.multiplexer.is_backed_up() || (self.multiplexer.others_wait() && usage().used < usage().budget)
    }
}

impl Mars {
    pub fn with<T>(&self, work: impl FnOnce(&mut Multiplexer) -> T) -> T {
        work(&mut self.0.borrow_mut().multiplexer)
    }

    /// What the packets say of the node's state must be on disk. They leave as the socket's other half is polled.
    pub async fn send(&self, packets: Bytes, waits: bool) {
        self.with(|multiplexer| multiplexer.send(packets));
        poll_fn(|task| {
            let mut shared = self.0.borrow_mut();
            if !waits || shared.may_go_on() {
                return Poll::Ready(());
            }
            shared.flusher = Some(task.waker().clone());
            Poll::Pending
        })
        .await;
    }

    /// Writes all the frames that the windows allow.
    pub fn poll_write(
        &self,
        task: &mut Context<'_>,
        socket: &TcpStream,
        tunnel: Option<&RefCell<Tunnel>>,
    ) -> Poll<io::Result<()>> {
        let shared = &mut *self.0.borrow_mut();
        loop {
            while shared.unwritten.len() < WRITE_AT_ONCE
                && let Some(mut frame) = shared.multiplexer.next_frame()
            {
                tunnel.map(|tunnel| tunnel.borrow_mut().encrypt(&mut frame, u16::MAX)).transpose()?;
                shared.unwritten.append(&mut frame);
            }
            if shared.flusher.is_some() && shared.may_go_on() {
                shared.flusher.take().into_iter().for_each(Waker::wake);
            }
            if shared.unwritten.is_empty() {
                shared.unwritten = Vec::new();
                return Poll::Ready(Ok(()));
            }
            ready!(socket.poll_write_ready(task))?;
            match socket.try_write(&shared.unwritten) {
                Ok(count) => drop(shared.unwritten.drain(..count)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Poll::Ready(Err(error)),
            }
        }
    }
}
