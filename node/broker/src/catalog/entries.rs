//! Message types, contracts, services and priorities.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::iter::once;
use std::sync::Arc;
use std::time::Duration;

use duologue_transport::NodeName;
use duologue_txn::catalog::{Entry, ListedIn, Registry};
use duologue_txn::names::fold;
use duologue_txn::{CertificateId, Kind, ObjectId, PlainEntry};
use serde::{Deserialize, Serialize};

use super::{
    Binding, Catalog, Certificate, Database, Heading, Route, TopicOptions, TopicSubscription as Subscription,
    Validation,
};
use crate::ids::{BindingId, ContractId, MessageTypeId, PriorityId, Role, RouteId, ServiceId, SubscriptionId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageType {
    pub id: MessageTypeId,
    pub name: Arc<str>,
    pub validation: Validation,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contract {
    pub id: ContractId,
    pub name: Arc<str>,
    pub usages: Vec<(MessageTypeId, SentBy)>,
}

impl Contract {
    pub fn sent_by(&self, message_type: MessageTypeId) -> Option<SentBy> {
        self.usages.iter().find(|(id, _)| *id == message_type).map(|(_, sent_by)| *sent_by)
    }

    /// Lets these send the type, besides whoever may already.
    pub(crate) fn allow(&mut self, message_type: MessageTypeId, senders: SentBy) {
        match self.usages.iter_mut().find(|(id, _)| *id == message_type) {
            Some((_, sent_by)) if *sent_by != senders => *sent_by = SentBy::Any,
            Some(_) => {}
            None => self.usages.push((message_type, senders)),
        }
    }

    fn message_types(&self) -> impl Iterator<Item = Heading<'_>> {
        self.usages.iter().map(|(id, _)| Heading::MessageType(*id))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SentBy {
    Initiator,
    Target,
    Any,
}

impl SentBy {
    pub fn allows(self, sender: Role) -> bool {
        matches!((self, sender), (Self::Any, _) | (Self::Initiator, Role::Initiator) | (Self::Target, Role::Target))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Service {
    pub id: ServiceId,
    pub name: Arc<str>,
    pub queue: ObjectId,
    /// The contracts that it accepts as a target. It may initiate on any.
    pub contracts: Vec<ContractId>,
    pub idle_timeout: Option<Duration>,
    /// Each node that has been granted SEND, or else denied it.
    #[serde(deserialize_with = "duologue_txn::record::added")]
    pub nodes: BTreeMap<NodeName, bool>,
    /// With it the broker itself serves it, on its one contract.
    #[serde(deserialize_with = "duologue_txn::record::added")]
    pub topic: Option<TopicOptions>,
}

impl Service {
    fn queue_and_contracts(&self) -> impl Iterator<Item = Heading<'_>> {
        once(Heading::Queue(self.queue)).chain(self.contracts.iter().copied().map(Heading::Contract))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Priority {
    pub id: PriorityId,
    pub name: Arc<str>,
    pub criteria: Criteria,
    pub level: u8,
}

impl Priority {
    pub const DEFAULT_LEVEL: u8 = 5;

    fn subjects(&self) -> impl Iterator<Item = Heading<'_>> {
        let Criteria { contract, local_service, .. } = self.criteria;
        once(self.criteria.heading()).chain(contract.map(Heading::Contract)).chain(local_service.map(Heading::Service))
    }
}

/// Which endpoints a priority applies to. `None` is ANY.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Criteria {
    pub contract: Option<ContractId>,
    pub local_service: Option<ServiceId>,
    pub remote_service: Option<String>,
}

impl Criteria {
    pub(crate) fn heading(&self) -> Heading<'_> {
        Heading::Criteria(self.contract, self.local_service, self.remote_service.as_deref())
    }

    /// The criteria that an endpoint meets, from those of the rule that would win down.
    pub(super) fn met_by(contract: ContractId, local: ServiceId, remote: &str) -> impl Iterator<Item = Heading<'_>> {
        [Some(contract), None].into_iter().flat_map(move |contract| {
            [Some(local), None]
                .into_iter()
                .flat_map(move |local| [Some(remote), None].map(|remote| Heading::Criteria(contract, local, remote)))
        })
    }
}

macro_rules! entries {
    ($($entry:ident($id:ty) in $registry:ident $(compared by $comparable:ident)? $(, filed under $headings:ident)?;)*) => {$(
        impl Entry for $entry {
            type Id = $id;
            type Heading<'a> = Heading<'a>;
            const KIND: Kind = Kind::$entry;

            fn id(&self) -> $id {
                self.id
            }

            fn name(&self) -> &str {
                &self.name
            }

            $(fn comparable(name: &str) -> Cow<'_, str> {
                $comparable(name).into()
            })?

            $(fn headings(&self) -> impl Iterator<Item = Heading<'_>> {
                self.$headings()
            })?
        }

        impl ListedIn<Catalog> for $entry {
            fn registry(database: &Database) -> &Registry<Self> {
                &database.$registry
            }
        }
    )*};
}

entries! {
    MessageType(MessageTypeId) in message_types;
    Contract(ContractId) in contracts, filed under message_types;
    Service(ServiceId) in services, filed under queue_and_contracts;
    Route(RouteId) in routes compared by fold, filed under destinations;
    Priority(PriorityId) in priorities compared by fold, filed under subjects;
    Certificate(CertificateId) in certificates compared by fold, filed under fingerprint;
    Binding(BindingId) in bindings compared by fold, filed under far_service;
    Subscription(SubscriptionId) in subscriptions compared by fold, filed under service_and_contract;
}

impl PlainEntry for Certificate {}
impl PlainEntry for Binding {}
