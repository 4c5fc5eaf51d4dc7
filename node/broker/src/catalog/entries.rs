//! Message types, contracts, services and priorities.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Binding, Certificate, Database, Document, Entry, Login, Principal, Registry, Route, fold};
use crate::{
    BindingId, CertificateId, ContractId, Kind, MessageTypeId, ObjectId, PrincipalId, PriorityId, Role, RouteId,
    ServiceId,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageType {
    pub id: MessageTypeId,
    pub name: Arc<str>,
    pub validation: Validation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Validation {
    None,
    Empty,
    WellFormedXml,
    /// Names the XML schema collection.
    ValidXml(ObjectId),
    WellFormedJson,
    /// Holds the schema.
    ValidJson(Document),
}

impl Validation {
    pub fn class(&self) -> ValidationClass {
        match self {
            Self::None => ValidationClass::None,
            Self::Empty => ValidationClass::Empty,
            Self::WellFormedXml | Self::ValidXml(_) => ValidationClass::Xml,
            Self::WellFormedJson | Self::ValidJson(_) => ValidationClass::Json,
        }
    }
}

/// What a queue's `validation` column shows, and what the two sides of a dialog must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ValidationClass {
    None,
    Empty,
    Xml,
    Json,
}

impl ValidationClass {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "NONE",
            Self::Empty => "EMPTY",
            Self::Xml => "XML",
            Self::Json => "JSON",
        }
    }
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
}

/// Which endpoints a priority applies to. `None` is ANY.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Criteria {
    pub contract: Option<ContractId>,
    pub local_service: Option<ServiceId>,
    pub remote_service: Option<String>,
}

impl Criteria {
    pub(super) fn matches(&self, contract: ContractId, local_service: ServiceId, remote_service: &str) -> bool {
        self.contract.is_none_or(|named| named == contract)
            && self.local_service.is_none_or(|named| named == local_service)
            && self.remote_service.as_deref().is_none_or(|named| named == remote_service)
    }

    /// Of the rules that match, the greatest wins.
    pub(super) fn exactness(&self) -> impl Ord + use<> {
        (self.contract.is_some(), self.local_service.is_some(), self.remote_service.is_some())
    }
}

macro_rules! entries {
    ($($entry:ident($id:ty) in $registry:ident $(compared by $comparable:ident)?;)*) => {$(
        impl Entry for $entry {
            type Id = $id;
            const KIND: Kind = Kind::$entry;

            fn id(&self) -> $id {
                self.id
            }

            fn name(&self) -> &str {
                &self.name
            }

            fn registry(database: &Database) -> &Registry<Self> {
                &database.$registry
            }

            $(fn comparable(name: &str) -> Cow<'_, str> {
                $comparable(name).into()
            })?
        }
    )*};
}

entries! {
    MessageType(MessageTypeId) in message_types;
    Contract(ContractId) in contracts;
    Service(ServiceId) in services;
    Route(RouteId) in routes compared by fold;
    Priority(PriorityId) in priorities compared by fold;
    Principal(PrincipalId) in principals compared by fold;
    Login(PrincipalId) in logins compared by fold;
    Certificate(CertificateId) in certificates compared by fold;
    Binding(BindingId) in bindings compared by fold;
}
