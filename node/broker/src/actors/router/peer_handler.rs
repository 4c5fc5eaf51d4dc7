//! Where the requests of other nodes enter.

use std::sync::Weak;

use bytes::Bytes;
use duologue_transport::{Caller, NodeName, TrustLevel};
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::Request;
use crate::actors::Node;
use crate::cluster::Heard;
use crate::dialog::wire::{self, Parcel, Response};
use crate::dialog::{Receipt, Verdict};

/// A question from a node of the cluster.
pub struct Inquiry {
    pub from: Option<NodeName>,
    pub question: Bytes,
    pub answer: oneshot::Sender<Bytes>,
}

/// Takes other nodes' requests from the transport. The transport may outlive the node, and does not keep it.
pub(crate) struct PeerHandler(pub Weak<Node>);

impl duologue_transport::Handler for PeerHandler {
    /// A request that cannot be read gets an empty response.
    fn handle(&self, caller: &Caller, payload: Bytes) -> BoxFuture<'static, Bytes> {
        let Some(node) = self.0.upgrade().filter(|node| !node.kernel.is_closed()) else {
            return Box::pin(async { Bytes::new() });
        };
        let (caller, payload) = match node.cluster.hear(caller, payload) {
            Heard::Answer(answer) => return answer,
            Heard::Other(caller, payload) => (caller, payload),
        };
        let from = caller.level;
        if let Some(question) = wire::decode_inquiry(&payload) {
            let (answer, answered) = oneshot::channel();
            if let Some(inquiries) = node.inquiries.get().filter(|_| from == TrustLevel::Cluster) {
                drop(inquiries.send(Inquiry { from: caller.name, question, answer }));
            }
            return Box::pin(async { answered.await.unwrap_or_default() });
        }
        let ((reply, response), (greeted, mut greeting)) = (oneshot::channel(), oneshot::channel());
        if let Some(mut parcel) = Parcel::decode(payload) {
            let envelope = &mut parcel.run.envelope;
            envelope.has_left_cluster |= from == TrustLevel::Guests;
            // A member of a joined cluster could otherwise pass for any other, by acting as a forwarder.
            let is_believed =
                || caller.member().is_none_or(|name| node.cluster.register().is_some_and(|its| its.own.first == *name));
            let claimed = envelope.preface.from_node.take().filter(|_| !envelope.has_left_cluster && is_believed());
            envelope.preface.from_node = if parcel.hops_left == wire::MAX_HOPS { caller.name } else { claimed };
            // A guest could fail the dialogs of any database by speaking in its name.
            envelope.preface.greeting.take_if(|its| envelope.has_left_cluster || its.broker != envelope.from_broker);
            node.router().do_send(Request::Incoming(parcel, reply, greeted));
        }
        let store = node.store.clone();
        Box::pin(async move {
            let mut response = response.await;
            if let Ok(Response::Receipt(Receipt { verdict: Verdict::Held(cause), .. })) = &mut response
                && from == TrustLevel::Guests
            {
                cause.hide_names();
            }
            // A deposed leader lacks the newest endpoints, and would have their dialogs fail.
            if let Ok(Response::Receipt(Receipt { verdict: Verdict::Failed(_), .. })) = &response {
                store.require_confirmation();
            }
            if let (Ok(Response::Receipt(receipt)), Ok(mut greeting)) = (&mut response, greeting.try_recv()) {
                greeting.mark.position = store.tail().0;
                receipt.postscript.greeting = Some(Box::new(greeting));
            }
            // A peer has only so much unanswered, so answering late slows it to what this store can take.
            store.room().await;
            response.map(|response| response.encode()).unwrap_or_default()
        })
    }

    fn handle_join(&self, request: Bytes) -> BoxFuture<'static, Bytes> {
        match self.0.upgrade() {
            Some(node) => Box::pin(node.cluster.clone().hear_join(request)),
            None => Box::pin(async { Bytes::new() }),
        }
    }
}
