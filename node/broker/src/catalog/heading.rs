//! What entries are found by, besides their ids and names.

use duologue_txn::ObjectId;

use super::Fingerprint;
use crate::ids::{BrokerGuid, ContractId, MessageTypeId, ServiceId};

/// Something that an entry refers to or applies to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Heading<'a> {
    MessageType(MessageTypeId),
    Contract(ContractId),
    Service(ServiceId),
    Queue(ObjectId),
    /// The service that a route or a binding names.
    FarService(&'a str),
    /// That name, folded.
    FoldedFarService(String),
    /// A route's service and broker.
    Destination(Option<&'a str>, Option<BrokerGuid>),
    /// A priority's contract, local service and remote service.
    Criteria(Option<ContractId>, Option<ServiceId>, Option<&'a str>),
    Fingerprint(Fingerprint),
}
