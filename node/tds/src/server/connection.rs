//! One client's connection.
//!
//! A request other than a bulk load is read whole, decoded, and run by the session, which reports into the [`Response`]. While it waits, the
//! socket is still read: an attention cancels the request, and a closed socket drops the session, which rolls back.

use std::cell::Cell;
use std::convert::Infallible;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use duologue_engine::{Canceller, Host, Outcome, Output, Session, TransactionRequest};
use duologue_governor::{Fiber, Interrupt, pause};
use duologue_values::{ErrorKind, SqlError, sized};
use futures_util::future::maybe_done;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::bulk::{self, Ending};
use super::procedures::{Procedures, Reset};
use super::response::Response;
use super::socket::{Inbound, Outbound};
use super::{Hangup, Limits, handshake, too_large};
use crate::codec::{
    Begin, Calls, DoneStatus, Message, MessageLimits, PacketKind, Status, TransactionManagerRequest, decode_batch,
    decode_notification,
};
use crate::tls::ServerTls;

/// How long a client gets to read the error that ends its connection.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn run(
    stream: TcpStream,
    client: SocketAddr,
    host: &Host,
    limits: Limits,
    tls: &ServerTls,
    admitted: bool,
) -> Hangup {
    let (read, write) = stream.into_split();
    let mut inbound = Inbound::new(read, MessageLimits::BeforeLogin(handshake::MAX_MESSAGE));
    let mut response = Response::new(Outbound::new(write));

    let login = handshake::log_in(&mut inbound, &mut response, host, &limits, tls, client, admitted);
    let login = timeout(limits.login_timeout, login).await.unwrap_or_else(|_| {
        let message = format!("The login took longer than the limit of {:?}.", limits.login_timeout);
        Err(ErrorKind::LoginTimedOut.with(message).into())
    });
    let Err(hangup) = match login {
        Ok(session) => {
            inbound.limits = MessageLimits::Session { rpc: limits.call_bytes, other: limits.batch_bytes };
            let procedures = Procedures::new(limits.batch_bytes);
            let (killed, canceller) = (session.killed(), session.canceller());
            // The session also ends on this fiber, since it may have much to undo and to free.
            let serving = async {
                let mut connection = Connection { session, procedures, response: &mut response, limits: &limits };
                tokio::select! {
                    biased;
                    () = killed => Err(Hangup::Closed),
                    hangup = connection.serve(&mut inbound) => hangup,
                }
            };
            canceller.account().run(pin!(serving)).await
        }
        Err(hangup) => Err(hangup),
    };
    // The session is gone by now, so a client that is slow to leave holds no locks.
    let _ = timeout(FAREWELL_TIMEOUT, farewell(&hangup, &mut inbound, &mut response)).await;
    hangup
}

async fn farewell(hangup: &Hangup, inbound: &mut Inbound, response: &mut Response) -> std::io::Result<()> {
    match hangup {
        Hangup::Closed | Hangup::Io(_) => return Ok(()),
        Hangup::Routed => {}
        Hangup::Packet(error) => {
            let kind = match inbound.limits {
                MessageLimits::BeforeLogin(_) => ErrorKind::MalformedLogin,
                MessageLimits::Session { .. } => ErrorKind::BrokenStream,
            };
            response.error(&kind.with(format!("The connection is closed: {error}.")));
            response.finish(DoneStatus::default()).await?;
        }
        Hangup::Refused(error) => {
            response.error(error);
            // Drivers take 4060 by itself for a passing fault, and try again until they time out.
            if error.is(ErrorKind::CannotOpenDatabase) {
                response
                    .error(&ErrorKind::LoginFailed.with("The login is refused, since its database cannot be opened."));
            }
            response.finish(DoneStatus::default()).await?;
        }
        Hangup::TooOld(error) => {
            response.tokens().refuse_old_client(error);
            response.outbound.send(true).await?;
        }
    }
    inbound.write_frames().await?;
    response.outbound.shut_down().await?;
    inbound.drain().await
}

struct Connection<'a> {
    session: Session,
    procedures: Procedures,
    response: &'a mut Response,
    limits: &'a Limits,
}

impl Connection<'_> {
    async fn serve(&mut self, inbound: &mut Inbound) -> Result<Infallible, Hangup> {
        let canceller = self.session.canceller();
        let mut owed_reset = None;
        loop {
            canceller.account().reset();
            let message = inbound.next_request(self.limits.request_pause).await?;
            self.response.outbound.expect_response();
            // A reset still counts if the request that carried it is abandoned.
            owed_reset = owed_reset.max(Reset::asked_by(message.status));
            let (attention, kind) = (Cell::new(message.kind == PacketKind::Attention), message.kind);
            let is_cut_short = match kind {
                // It crossed the end of its request on the way.
                PacketKind::Attention => false,
                PacketKind::BulkLoad => Box::pin(self.load(message, inbound, &attention)).await?,
                _ if message.status.has(Status::IGNORE) => true,
                _ => {
                    let started = {
                        let request = pin!(self.request(message, owed_reset.take(), &attention));
                        watch(Fiber::new(request), inbound, &canceller, &attention).await?
                    };
                    self.response.unprepared.drain().for_each(|handle| self.procedures.release(handle));
                    if let Err(error) = started
                        && !attention.get()
                    {
                        self.response.error(&error);
                    }
                    attention.get()
                }
            };
            if kind != PacketKind::Attention {
                self.finish(DoneStatus::ERROR.when(is_cut_short), inbound).await?;
            }
            // Drivers read the acknowledgement as a message of its own, after the end of the response.
            if attention.get() {
                self.finish(DoneStatus::ATTENTION, inbound).await?;
            }
        }
    }

    async fn finish(&mut self, status: DoneStatus, inbound: &mut Inbound) -> Result<(), Hangup> {
        let mut finishing = pin!(self.response.finish(status));
        poll_fn(|task| match finishing.as_mut().poll(task)? {
            Poll::Ready(()) => Poll::Ready(Ok(())),
            Poll::Pending => inbound.poll_frames(task).map_ok(drop),
        })
        .await
    }

    /// Tells whether the client has given it up.
    async fn load(&mut self, first: Message, inbound: &mut Inbound, attention: &Cell<bool>) -> Result<bool, Hangup> {
        let (canceller, (packets, rows)) = (self.session.canceller(), bulk::channel(self.limits.call_bytes));
        let request = pin!(self.session.load(rows, self.response));
        let mut request = maybe_done(Fiber::new(request));
        let ending = {
            let mut feeding = pin!(bulk::feed(first, inbound, self.limits.request_pause, &packets));
            poll_fn(|task| {
                let _running = Pin::new(&mut request).poll(task);
                feeding.as_mut().poll(task)
            })
            .await?
        };
        if ending != Ending::Complete {
            canceller.cancel();
        }
        drop(packets);
        attention.set(ending == Ending::Attention);
        watch(request, inbound, &canceller, attention).await?;
        Ok(ending != Ending::Complete || attention.get())
    }

    /// Fails if the request cannot be given to the session, which reports its own errors.
    async fn request(
        &mut self,
        message: Message,
        reset: Option<Reset>,
        attention: &Cell<bool>,
    ) -> Result<(), SqlError> {
        let was_refused = self.session.canceller().account().take_refusal();
        if let Some(reset) = reset {
            let outcome = self.procedures.reset(reset, &mut self.session, self.response).await;
            if outcome != Outcome::Succeeded || attention.get() {
                return Ok(());
            }
        }
        let asks = message.body.as_deref().filter(|_| matches!(message.kind, PacketKind::Batch | PacketKind::Rpc));
        self.session.request_notification(asks.map_or(Ok(None), decode_notification)?);
        match (message.kind, message.body) {
            (PacketKind::Batch, Some(body)) => {
                let text = sized(body.len(), 1, || decode_batch(&body))?;
                drop(body);
                self.session.run_batch(&text, self.response).await;
            }
            (PacketKind::Rpc, Some(body)) => self.calls(body, attention).await,
            (PacketKind::TransactionManager, Some(body)) => {
                self.transact(TransactionManagerRequest::decode(&body)?).await;
            }

            (_, None) if was_refused => return Err(Interrupt::OutOfMemory.into()),
            (PacketKind::Rpc, None) => return Err(too_large("remote call", self.limits.call_bytes)),
            (_, None) => return Err(too_large("batch", self.limits.batch_bytes)),
            (kind, _) => return Err(ErrorKind::MalformedRequest.with(format!("A {kind:?} packet is not a request."))),
        }
        Ok(())
    }

    async fn calls(&mut self, body: Bytes, attention: &Cell<bool>) {
        let (mut calls, mut lost_transaction) = (Calls::new(&body), false);
        while !attention.get()
            && let Some(call) = calls.next()
        {
            // The client sent them all for one transaction. Without it, each would commit by itself.
            let call = if lost_transaction { Err(skipped()) } else { call };
            let transaction = self.session.transaction_id();
            let returned = self.procedures.call(call, &mut self.session, self.response).await;
            lost_transaction |= returned.outcome != Outcome::Succeeded
                && transaction.is_some_and(|id| self.session.transaction_id() != Some(id));
            self.response.end_call(&returned, calls.has_more());
            if calls.has_more() {
                if self.response.is_full() && self.response.flush().await.is_err() {
                    return;
                }
                pause();
            }
        }
    }

    async fn transact(&mut self, request: TransactionManagerRequest) {
        use TransactionManagerRequest as Request;
        let step = match &request {
            Request::Begin(first) => begin(first),
            Request::Commit { .. } => TransactionRequest::Commit,
            Request::Rollback { name, .. } => TransactionRequest::Rollback { name: name.as_deref() },
            Request::Save { name } => TransactionRequest::Save { name },
        };
        if self.session.transact(step, self.response).await != Outcome::Succeeded {
            return;
        }
        let next = match &request {
            Request::Commit { then: Some(next) } => next,
            // A rollback to a savepoint has ended nothing.
            Request::Rollback { then: Some(next), .. } if self.session.transaction_id().is_none() => next,
            _ => return,
        };
        self.session.transact(begin(next), self.response).await;
    }
}

fn skipped() -> SqlError {
    ErrorKind::TransactionGone.with("This call was skipped: an earlier one in its request has ended the transaction.")
}

fn begin(begin: &Begin) -> TransactionRequest<'_> {
    TransactionRequest::Begin { name: begin.name.as_deref(), isolation: begin.isolation }
}

/// Runs a request, and reads the socket whenever it waits or pauses. A request that never waits pays nothing for this.
async fn watch<T>(
    mut request: impl Future<Output = T> + Unpin,
    inbound: &mut Inbound,
    canceller: &Canceller,
    attention: &Cell<bool>,
) -> Result<T, Hangup> {
    poll_fn(|task| {
        loop {
            if let Poll::Ready(result) = Pin::new(&mut request).poll(task) {
                return Poll::Ready(Ok(result));
            }
            // What follows an attention is the next request, and can wait for this one to stop.
            if attention.get() {
                ready!(inbound.poll_frames(task))?;
            }
            if ready!(inbound.poll_next(task))?.kind != PacketKind::Attention {
                let message = "The connection is closed: a request arrived while another was running.";
                return Poll::Ready(Err(ErrorKind::BrokenStream.with(message).into()));
            }
            attention.set(true);
            canceller.cancel();
        }
    })
    .await
}
