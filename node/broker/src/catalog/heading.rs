//! What entries are found by, besides their ids and names.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::{Fingerprint, Namespace, fold};
use crate::{BrokerGuid, ContractId, Kind, MessageTypeId, ObjectId, SchemaId, ServiceId};

/// Something that an entry refers to or applies to. A [`Registry`](super::Registry) files each entry under all of its
/// headings, so finding those of one costs the same however many others there are.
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
    Namespace(Namespace),
    Schema(SchemaId),
    Parent(ObjectId),
    /// Every queue.
    Queues,
    /// What a list of permissions is about.
    Securable(Kind, i32),
    /// See [`Self::like`]. Every entry has one.
    Like(String),
}

impl Heading<'_> {
    /// That of the names which differ from this one only in letter case, or in `https://` for `http://`.
    pub(super) fn like(name: &str) -> Self {
        Self::Like(fold(name).replacen("https://", "http://", 1))
    }

    /// Two headings may share one.
    pub(super) fn digest(&self) -> u64 {
        FixedState::default().hash_one(self)
    }
}
