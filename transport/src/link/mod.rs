//! The Link actor, one for each peer. It carries out what [`state::LinkState`] decides.

mod lanes;
mod state;

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Instant;

use actix::{Actor, ActorContext, Addr, AsyncContext, Context, Handler, Message, SpawnHandle, WrapFuture};
use bytes::Bytes;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

pub use self::lanes::Lane;
use self::state::{Effect, LinkState};
pub use self::state::{WINDOW, cost};
use crate::dial::Dialer;
use crate::frame::{Frame, Header, RequestId};
use crate::stream::{FrameReader, FrameWriter, Side, greet};
use crate::transport::Shared;
use crate::{BoxFuture, Gate, LinkError, PeerAddress, TrustLevel, accept};

type Caller = oneshot::Sender<Result<Bytes, LinkError>>;

/// A connection reports through the same mailbox as callers, and `Failed` is its last word. So no event of an old
/// connection can be taken for one of the next.
pub enum Event {
    Request(Lane, Bytes, Caller),
    Connected,
    Written {
        next_batch_bytes: usize,
    },
    Responses(Vec<(RequestId, Bytes)>),
    /// The peer has made a request on this link's connection.
    Asked,
    Failed(LinkError),
    /// Fails every request with this reason, and stops the link.
    Close(LinkError),
}

impl Message for Event {
    type Result = ();
}

/// A peer, and the widest trust level that it may have.
pub type LinkKey = (PeerAddress, TrustLevel);

pub struct Link {
    key: LinkKey,
    dialer: Dialer,
    gate: Arc<dyn Gate>,
    transport: Weak<Shared>,
    state: LinkState<Caller>,
    /// Feeds the current connection, which ends when this is dropped.
    batches: Option<UnboundedSender<Vec<Frame>>>,
    requests_seen: u64,
    poll_pending: bool,
    alarm: Option<(Instant, SpawnHandle)>,
}

impl Actor for Link {
    type Context = Context<Self>;
}

impl Handler<Event> for Link {
    type Result = ();

    fn handle(&mut self, event: Event, ctx: &mut Context<Self>) {
        match event {
            Event::Request(lane, payload, caller) => {
                self.requests_seen += 1;
                self.state.request(lane, payload, caller);
            }
            Event::Connected => {
                tracing::debug!(peer = %self.key.0, "link is up");
                self.state.connected(Instant::now());
            }
            Event::Written { next_batch_bytes } => self.state.written(next_batch_bytes),
            Event::Responses(responses) => {
                let now = Instant::now();
                if responses.into_iter().try_for_each(|(id, payload)| self.state.response(now, id, payload)).is_err() {
                    self.batches = None;
                }
            }
            Event::Asked => self.state.asked(Instant::now()),
            Event::Failed(reason) => {
                tracing::debug!(peer = %self.key.0, %reason, "link is down");
                self.state.failed(Instant::now(), &reason);
            }
            Event::Close(reason) => {
                self.state.failed(Instant::now(), &reason);
                self.apply_effects(ctx);
                return ctx.stop();
            }
        }
        // A notification runs after the mailbox is empty, so a burst of requests becomes one batch.
        if !std::mem::replace(&mut self.poll_pending, true) {
            ctx.notify(Poll);
        }
    }
}

struct Poll;

impl Message for Poll {
    type Result = ();
}

impl Handler<Poll> for Link {
    type Result = ();

    fn handle(&mut self, _: Poll, ctx: &mut Context<Self>) {
        self.poll_pending = false;
        self.apply_effects(ctx);
    }
}

impl Link {
    pub fn new(key: LinkKey, dialer: Dialer, gate: Arc<dyn Gate>, transport: Weak<Shared>) -> Self {
        let state = LinkState::new(Instant::now());
        Self { key, dialer, gate, transport, state, batches: None, requests_seen: 0, poll_pending: false, alarm: None }
    }

    fn apply_effects(&mut self, ctx: &mut Context<Self>) {
        let now = Instant::now();
        while let Some(effect) = self.state.poll(now) {
            match effect {
                Effect::Connect => self.connect(ctx),
                Effect::Write(batch) => {
                    // With no connection to take it, `Failed` is on its way.
                    let _ = self.batches.as_ref().map(|batches| batches.send(batch));
                }
                Effect::Reply(caller, result) => {
                    let _ = caller.send(result);
                }
            }
        }
        if self.state.is_idle(now) {
            if self.transport.upgrade().is_none_or(|transport| transport.retire(&self.key, self.requests_seen)) {
                ctx.stop();
            }
        } else if let Some(at) = self.state.wake_at() {
            self.wake_by(at, now, ctx);
        }
    }

    /// Waking early is harmless, so a busy link keeps its timer rather than setting one for each request.
    fn wake_by(&mut self, at: Instant, now: Instant, ctx: &mut Context<Self>) {
        if self.alarm.is_some_and(|(set_for, _)| set_for <= at) {
            return;
        }
        let alarm = ctx.run_later(at.saturating_duration_since(now), |link, ctx| {
            link.alarm = None;
            link.apply_effects(ctx);
        });
        if let Some((_, later)) = self.alarm.replace((at, alarm)) {
            ctx.cancel_future(later);
        }
    }

    fn connect(&mut self, ctx: &mut Context<Self>) {
        let (sender, batches) = unbounded_channel();
        self.batches = Some(sender);
        let ((peer, widest), dialer, gate, link) =
            (self.key.clone(), self.dialer.clone(), self.gate.clone(), ctx.address());
        let connection = async move {
            let Err(reason) = async {
                let (writer, reader) = dialer.dial(&peer, widest).await?;
                link.do_send(Event::Connected);
                let (address, quic) = (reader.peer_address(), reader.quic().clone());
                let takes_requests = reader.peer().member().is_some() && quic.side().is_client();
                tokio::select! {
                                    () = dialer.names.moved_from(&peer, address) => Err(LinkError::Moved),
                failed = answer_member(quic, &dialer, &*gate, &link), if takes_requests => failed,
                                    failed = write_requests(writer, &*gate, batches, &link) => failed,
                                    failed = read_responses(reader, &link) => failed,
                                }
            }
            .await;
            link.do_send(Event::Failed(reason));
        };
        ctx.spawn(connection.into_actor(self));
    }
}

async fn write_requests(
    mut writer: FrameWriter,
    gate: &dyn Gate,
    mut batches: UnboundedReceiver<Vec<Frame>>,
    link: &Addr<Link>,
) -> Result<Infallible, LinkError> {
    while let Some(batch) = batches.recv().await {
        writer.write(batch, gate).await?;
        link.do_send(Event::Written { next_batch_bytes: writer.pace().batch_bytes });
    }
    Err(LinkError::Protocol)
}

async fn read_responses(mut reader: FrameReader, link: &Addr<Link>) -> Result<Infallible, LinkError> {
    loop {
        let mut responses = Vec::new();
        let mut next = Some(reader.next().await?);
        while let Some(frame) = next {
            let Header::Response(id) = frame.header else { return Err(LinkError::Protocol) };
            responses.push((id, frame.payload));
            next = reader.buffered()?;
        }
        link.send(Event::Responses(responses)).await.map_err(|_| LinkError::Closed)?;
    }
}

/// Answers what a member asks on a connection that this node has made.
async fn answer_member(
    quic: quinn::Connection,
    dialer: &Dialer,
    gate: &dyn Gate,
    link: &Addr<Link>,
) -> Result<Infallible, LinkError> {
    loop {
        let halves = greet(quic.clone(), &dialer.connections, Side::Answering).await?;
        let handler = dialer.handler.clone().wait_for(Option::is_some).await.ok().and_then(|handler| handler.clone());
        let handler = KeepingOpen(handler.ok_or(LinkError::Closed)?, link.clone());
        // The member closes its stream once that is idle, and opens another later.
        let Err(_) = accept::serve(halves, &handler, gate).await;
    }
}

struct KeepingOpen(Arc<dyn crate::Handler>, Addr<Link>);

impl crate::Handler for KeepingOpen {
    fn handle(&self, from: &crate::Caller, payload: Bytes) -> BoxFuture<'static, Bytes> {
        self.1.do_send(Event::Asked);
        self.0.handle(from, payload)
    }
}
