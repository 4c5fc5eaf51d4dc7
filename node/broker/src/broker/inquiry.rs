//! What the layer above needs to follow a dialog's way without sending a message: where the next step leads, and a way to
//! put a question to that node.

use std::sync::Arc;

use bytes::Bytes;
use duologue_governor::pause;
use duologue_transport::{Lane, LinkError, ListenerStatus, NodeName, PeerAddress, TrustLevel};
use duologue_txn::{DatabaseId, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::Broker;
use crate::actors::router::{Destination, Inquiry, trace};
use crate::catalog::{Database, Priority};
use crate::dialog::security::{AccessCheck, Neighbour};
use crate::dialog::{DialogPath, Endpoint, HoldCause, Opener, State, Verdict, wire};
use crate::error::Result;
use crate::ids::{ConversationId, ServiceId};

/// What the target of a dialog that has yet to open will learn of who began it.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenerRights {
    /// It means nothing on another node.
    #[serde(skip)]
    opener: Option<Opener>,
    needs_grant: bool,
    /// If it leaves the node, dialog security decides.
    has_binding: bool,
    /// Once it has left its node.
    pub from_node: Option<NodeName>,
}

/// Why a service does not let a dialog open.
pub enum Denial {
    Denied,
    /// With the user that the opener has in the service's database.
    NotGranted(Option<Arc<str>>),
    /// With the node that it comes from, if that is known.
    NodeNotGranted(Option<NodeName>),
}

impl Broker {
    /// Where the router would pass a message from `sender`, or from another node if that is `None`.
    pub fn next_step(&self, path: &DialogPath, sender: Option<DatabaseId>) -> Result<Destination, HoldCause> {
        trace(&self.0, &path.knock(), sender)
    }

    /// The endpoint at which the path ends, if the database has it.
    pub fn receiver_of(&self, path: &DialogPath, database: DatabaseId) -> Result<Option<Endpoint>> {
        let broker = self.catalog().database(database)?.options.broker;
        self.begin().endpoint(database, path.conversation.handle(path.sender.other(), broker))
    }

    /// For a path that begins in `database`.
    pub fn opener_rights(&self, path: &DialogPath, database: &Database, opener: Option<Opener>) -> OpenerRights {
        let needs_grant = opener.as_ref().is_some_and(|opener| opener.needs_grant(&self.catalog(), database));
        OpenerRights {
            opener,
            needs_grant,
            from_node: None,
            has_binding: database.binding_to(&path.to_service).is_some(),
        }
    }

    /// What the service would say to the path's first message.
    pub fn denial(
        &self,
        path: &DialogPath,
        opener_rights: &OpenerRights,
        database: &Database,
        service: ServiceId,
    ) -> Option<Denial> {
        let (catalog, mut envelope) = (self.catalog(), path.knock());
        envelope.preface.needs_grant = opener_rights.needs_grant;
        envelope.preface.from_node.clone_from(&opener_rights.from_node);
        let neighbour = opener_rights.opener.as_ref().map(|opener| Neighbour { opener, master: catalog.master() });
        let is_from_peer = neighbour.is_none();
        let access = AccessCheck { database, service, is_from_peer, neighbour, now: self.now() };
        let is_sealed = is_from_peer && opener_rights.has_binding;
        match if is_sealed { access.vet_node(&envelope).err()? } else { access.vet_within_cluster(&envelope).err()? } {
            Verdict::Held(HoldCause::NodeNotGranted { node, .. }) => Some(Denial::NodeNotGranted(node)),
            Verdict::Held(HoldCause::SendNotGranted { user, .. }) => Some(Denial::NotGranted(user)),
            _ => Some(Denial::Denied),
        }
    }

    /// Those of the conversations, which all go the path's way, that have no open end in the database.
    pub fn forgotten(
        &self,
        path: &DialogPath,
        conversations: &[ConversationId],
        database: DatabaseId,
    ) -> Result<Vec<ConversationId>> {
        let (broker, inspector) = (self.catalog().database(database)?.options.broker, self.begin().inspect(database));
        let mut forgotten = Vec::new();
        for &conversation in conversations {
            pause();
            let endpoint = inspector.endpoint(conversation.handle(path.sender.other(), broker))?;
            forgotten.extend(endpoint.is_none_or(|its| its.state() == State::Closed).then_some(conversation));
        }
        Ok(forgotten)
    }

    /// Asks only a node of the cluster. One that has no answer gives an empty one.
    pub async fn inquire(&self, peer: &PeerAddress, question: &[u8]) -> Result<Bytes, LinkError> {
        let lane = Lane { id: 0, weight: Priority::DEFAULT_LEVEL };
        self.0.cluster.request(lane, peer, TrustLevel::Cluster, wire::encode_inquiry(question)).await
    }

    /// Only the first caller gets them. Until there is one, they get an empty answer.
    pub fn inquiries(&self) -> Option<mpsc::UnboundedReceiver<Inquiry>> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.0.inquiries.set(sender).ok().map(|()| receiver)
    }

    pub fn listener(&self) -> ListenerStatus {
        self.0.network.listener()
    }

    /// When the cluster will stop trusting this node.
    pub fn certificate_expiry(&self) -> Option<Timestamp> {
        self.0.network.certificate_expiry().map(Into::into)
    }
}
