//! One database: its options, and the broker's entries beside the kernel's.

use std::ops::Deref;
use std::sync::Arc;

use duologue_txn::catalog::{ArcMap, Database as Base, Namespace, Registry, SecurityOptions, Sid};
use duologue_txn::record::{self, Nested};
use duologue_txn::{DatabaseId, Error, Kind, ObjectId, Result, Serial, Timestamp, fatal};
use serde::{Deserialize, Serialize};

use super::topic::QUEUE_OF_TOPICS;
use super::{
    Binding, BodyFormat, Certificate, Contract, Criteria, Definition, Heading, Listener, MessageType, Object, Priority,
    QueueOptions, Route, Schema, Service, Settings, TOPICS_QUEUE, TopicSubscription, Validation, Validator, builtin,
};
use crate::ids::{BrokerGuid, ContractId, ServiceId};

#[derive(Clone)]
pub struct Database {
    pub(super) base: Base<Definition>,
    pub options: DatabaseOptions,
    pub settings: Settings,
    pub message_types: Registry<MessageType>,
    pub contracts: Registry<Contract>,
    pub services: Registry<Service>,
    pub routes: Registry<Route>,
    pub priorities: Registry<Priority>,
    pub certificates: Registry<Certificate>,
    pub bindings: Registry<Binding>,
    pub listeners: Registry<Listener>,
    pub subscriptions: Registry<TopicSubscription>,
    /// What its XML schema collections hold.
    xml_schemas: ArcMap<ObjectId, Schema>,
}

impl Deref for Database {
    type Target = Base<Definition>;

    fn deref(&self) -> &Self::Target {
        &self.base
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DatabaseRecord {
    pub name: Arc<str>,
    pub created: Timestamp,
    pub options: DatabaseOptions,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DatabaseOptions {
    pub broker: BrokerGuid,
    /// The login that is `dbo`.
    pub owner: Sid,
    pub is_broker_enabled: bool,
    pub honors_priority: bool,
    pub on_mismatch: Mismatch,
    /// SEND is refused while the transmission queue has this many messages.
    pub max_held_messages: Option<u64>,
    /// Endpoints with a lower serial were there at the last NEW_BROKER, and vanish.
    pub(crate) cleaned_below: Serial,
    /// Endpoints with a lower serial were there at the last ERROR_BROKER_CONVERSATIONS, and fail.
    pub(crate) failed_below: Serial,
    pub(crate) dropped: Option<Timestamp>,
    /// `None` while they have their defaults.
    pub(crate) security: Option<Nested<SecurityOptions>>,
}

impl DatabaseOptions {
    pub(crate) fn with_new_broker() -> Self {
        Self {
            broker: BrokerGuid::random(),
            owner: Sid::SA,
            is_broker_enabled: true,
            honors_priority: false,
            on_mismatch: Mismatch::Hold,
            max_held_messages: None,
            cleaned_below: Serial(0),
            failed_below: Serial(0),
            dropped: None,
            security: None,
        }
    }

    pub fn security(&self) -> SecurityOptions {
        self.security.unwrap_or_default().0
    }

    pub fn set_security(&mut self, security: SecurityOptions) {
        self.security = Some(Nested(security));
    }
}

/// What becomes of a message that the far side's service, contract or message type does not match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mismatch {
    /// It waits, and flows once the far side is mended.
    Hold,
    /// Its dialog fails, as in SQL Server.
    Error,
}

impl Database {
    pub(super) fn new(id: DatabaseId, record: DatabaseRecord) -> Self {
        let mut database = Self {
            base: Base::new(id, record.name.clone(), record.created),
            options: record.options.clone(),
            settings: Settings::default(),
            message_types: Registry::default(),
            contracts: Registry::default(),
            services: Registry::default(),
            routes: Registry::default(),
            priorities: Registry::default(),
            certificates: Registry::default(),
            bindings: Registry::default(),
            listeners: Registry::default(),
            subscriptions: Registry::default(),
            xml_schemas: ArcMap::default(),
        };
        builtin::add_to(&mut database);
        database.set_record(record);
        database
    }

    pub(super) fn set_record(&mut self, DatabaseRecord { name, options, .. }: DatabaseRecord) {
        (self.base.name, self.base.owner, self.base.security) = (name, options.owner.clone(), options.security());
        if options.dropped.is_some() {
            (self.services, self.base.objects, self.xml_schemas) = Default::default();
        }
        self.options = options;
    }

    pub fn xml_schemas(&self, collection: ObjectId) -> Option<&Arc<Schema>> {
        self.xml_schemas.get(collection)
    }

    pub fn queue(&self, id: ObjectId) -> Result<(&Object, &QueueOptions)> {
        let object = self.object(id).map(Arc::as_ref).or_else(|| (id == TOPICS_QUEUE).then(|| &*QUEUE_OF_TOPICS));
        let object = object.ok_or(Error::Dropped(Kind::Queue))?;
        Ok((object, object.definition.as_queue().ok_or(Error::Dropped(Kind::Queue))?))
    }

    pub fn services_of(&self, queue: ObjectId) -> impl Iterator<Item = &Arc<Service>> {
        self.services.filed_under(Heading::Queue(queue))
    }

    pub fn topics(&self) -> impl Iterator<Item = &Arc<Service>> {
        self.services_of(TOPICS_QUEUE)
    }

    /// Why a body is not one of its type.
    pub(crate) fn check_body(
        &self,
        validator: &dyn Validator,
        message_type: &MessageType,
        body: &[u8],
    ) -> Result<(), String> {
        match &message_type.validation {
            _ if body.is_empty() => Ok(()),
            Validation::None => Ok(()),
            Validation::Empty => Err("it must be empty".to_owned()),
            Validation::WellFormedXml => validator.check_well_formed(BodyFormat::Xml, body),
            Validation::ValidXml(id) => match self.xml_schemas(*id) {
                Some(schemas) => schemas.check(validator, BodyFormat::Xml, body),
                None => validator.check_well_formed(BodyFormat::Xml, body),
            },
            Validation::WellFormedJson => validator.check_well_formed(BodyFormat::Json, body),
            Validation::ValidJson(Nested(schema)) => schema.check(validator, BodyFormat::Json, body),
        }
    }

    /// The level that a new endpoint gets.
    pub(crate) fn priority_level(&self, contract: ContractId, local_service: ServiceId, remote_service: &str) -> u8 {
        if self.priorities.is_empty() {
            return Priority::DEFAULT_LEVEL;
        }
        Criteria::met_by(contract, local_service, remote_service)
            .find_map(|criteria| self.priorities.filed_under(criteria).next())
            .map_or(Priority::DEFAULT_LEVEL, |rule| rule.level)
    }

    pub(super) fn apply(&mut self, kind: Kind, id: i32, record: Option<&[u8]>) -> fatal::Result<()> {
        match kind {
            Kind::Service | Kind::Object if self.options.dropped.is_some() => Ok(()),
            Kind::MessageType => self.message_types.apply(id, record),
            Kind::Contract => self.contracts.apply(id, record),
            Kind::Service => self.services.apply(id, record),
            Kind::Route => self.routes.apply(id, record),
            Kind::Priority => self.priorities.apply(id, record),
            Kind::Certificate => self.certificates.apply(id, record),
            Kind::Binding => self.bindings.apply(id, record),
            Kind::Notification => self.listeners.apply(id, record),
            Kind::Subscription => self.subscriptions.apply(id, record),
            Kind::Settings => {
                self.settings = record.map(record::decode).transpose()?.unwrap_or_default();
                Ok(())
            }
            Kind::Object => self.base.apply(kind, id, record).and_then(|()| self.follow_xml_schemas(ObjectId(id))),
            _ => self.base.apply(kind, id, record),
        }
    }

    fn follow_xml_schemas(&mut self, id: ObjectId) -> fatal::Result<()> {
        let collection = self.base.object(id).filter(|its| its.name.namespace == Namespace::XML_SCHEMA_COLLECTIONS);
        match collection.map(|its| &its.definition) {
            Some(Definition::Encoded(schemas)) => self.xml_schemas.insert(id, record::decode(schemas)?),
            _ => self.xml_schemas.remove(id),
        };
        Ok(())
    }
}
