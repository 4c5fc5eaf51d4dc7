//! The node's endpoint, through which it talks to other nodes. It has nothing to do with the endpoints of a dialog.

use std::net::IpAddr;
use std::sync::Arc;

use duologue_store::Key;
use duologue_transport::Listening;
use duologue_txn::keys::catalog_entry;
use duologue_txn::{CertificateId, DatabaseId, Kind};
use serde::{Deserialize, Serialize};

use crate::ids::EndpointId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeEndpoint {
    pub id: EndpointId,
    pub name: Arc<str>,
    pub options: EndpointOptions,
}

impl NodeEndpoint {
    /// A node has at most one, so its record has a fixed place.
    pub(crate) fn key() -> Key {
        catalog_entry(DatabaseId::MASTER, Kind::Endpoint, 0)
    }

    /// What the network is to do on a node that has this endpoint, or none.
    pub(crate) fn listening(endpoint: Option<&Self>) -> Listening {
        match endpoint.map(|endpoint| endpoint.options) {
            None => Listening::Default,
            Some(EndpointOptions { state: EndpointState::Started, ip, port, .. }) => Listening::At { ip, port },
            Some(_) => Listening::Stopped,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct EndpointOptions {
    pub state: EndpointState,
    pub port: u16,
    /// `None` keeps the host that the node was started with.
    pub ip: Option<IpAddr>,
    pub forwards: bool,
    pub forward_megabytes: u32,
    /// In `master`. It is shown to peers outside the cluster.
    pub certificate: Option<CertificateId>,
}

impl Default for EndpointOptions {
    fn default() -> Self {
        Self {
            state: EndpointState::Stopped,
            port: 4022,
            ip: None,
            forwards: false,
            forward_megabytes: 10,
            certificate: None,
        }
    }
}

impl EndpointOptions {
    pub(super) fn forwarding_bytes(&self) -> Option<usize> {
        let is_forwarding = self.forwards && self.state == EndpointState::Started;
        is_forwarding.then(|| (self.forward_megabytes as usize).saturating_mul(1 << 20))
    }
}

/// The numbers are those of `sys.endpoints`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EndpointState {
    Started = 0,
    Stopped = 1,
    Disabled = 2,
}

impl EndpointState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Started => "STARTED",
            Self::Stopped => "STOPPED",
            Self::Disabled => "DISABLED",
        }
    }
}
