//! Why a change to the cluster is refused.

use duologue_transport::join::message::Refusal;
use duologue_transport::{LinkError, NodeName, PeerAddress};
use duologue_txn::Fatal;

use super::authority::MOST_MEMBERS;

#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("this node is in no joined cluster")]
    Alone,
    #[error("only the first node of the cluster does that, and it is {0}")]
    NotFirst(NodeName),
    #[error("{0} is a member already. If it has lost its data or its key, remove it and invite it again")]
    NameTaken(NodeName),
    #[error("this node has joined as {0}, and keeps that name. Its token must be for it")]
    OtherName(NodeName),
    #[error("{0} is the name of the first node")]
    NameOfFirst(NodeName),
    #[error("the cluster has no member named {0}")]
    NoSuchMember(NodeName),
    #[error("the first node cannot be removed")]
    RemovesFirst,
    #[error("a cluster has at most {MOST_MEMBERS} members, counting open invitations")]
    Full,
    #[error("this node does not listen for other nodes")]
    NotListening,
    #[error(
        "this node listens for others only on loopback. Start it with `--quic 0.0.0.0:4022`, or give the address for the token"
    )]
    OnLoopback,
    #[error("this node is the first of a cluster that has other members")]
    HasMembers,
    #[error(transparent)]
    Address(#[from] duologue_transport::AddressError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the node at {0} is not the first node that made the token")]
    WrongNode(PeerAddress),
    #[error("the first node cannot be reached at {0}: {1}")]
    Unreachable(PeerAddress, LinkError),
    #[error(transparent)]
    Fatal(#[from] Fatal),
}
