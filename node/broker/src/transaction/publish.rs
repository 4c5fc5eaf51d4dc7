//! PUBLISH. Messages gather in bundles, which get their positions at the commit, so that no publisher waits for another's end.

use std::collections::BTreeMap;
use std::sync::Arc;

use duologue_governor::pause;
use duologue_txn::LockMode::Shared;
use duologue_txn::record::{self, Source};
use duologue_txn::{DatabaseId, Timestamp};

use super::dialogs::ENDPOINT_BYTES;
use super::journal::Step;
use super::{Body, Transaction};
use crate::catalog::{Catalog, MessageType, Service, is_subject};
use crate::dialog::{Bundler, OutboxHeader};
use crate::error::{Error, Result};
use crate::limits::MAX_BODY_BYTES;
use crate::records::topics::{Mark, TopicKey};

#[derive(Clone, Default)]
pub(super) struct Publishing {
    /// The bundle that the next message may join. The earlier ones are in the journal.
    open: Option<Arc<Gathering>>,
    bytes: usize,
}

impl Publishing {
    pub fn is_any(&self) -> bool {
        self.bytes > 0
    }
}

#[derive(Clone)]
struct Gathering {
    database: DatabaseId,
    topic: Arc<Service>,
    /// The one in which its first message was found to be allowed.
    catalog: Arc<Catalog>,
    message_type: Arc<MessageType>,
    header: OutboxHeader,
    bodies: Bundler<{ OutboxHeader::BYTES }>,
}

impl Transaction {
    /// The body is validated here, since one that no subscriber could take would stop them all.
    pub async fn publish(
        &mut self,
        database: DatabaseId,
        topic: &str,
        message_type: &str,
        body: Body<'_>,
    ) -> Result<()> {
        if body.bytes.len() > MAX_BODY_BYTES {
            return Err(Error::BodyTooLarge);
        }
        if !body.labels.subject().is_none_or(is_subject) {
            return Err(Error::BadSubject);
        }
        let is_alike = |open: &&Arc<Gathering>| {
            (open.database, &*open.topic.name, &*open.message_type.name, open.header.encoding)
                == (database, topic, message_type, body.encoding)
                && Arc::ptr_eq(&open.catalog, &self.catalog())
        };
        let alike = self
            .work
            .publishing
            .open
            .as_ref()
            .filter(is_alike)
            .map(|open| (open.topic.clone(), open.message_type.clone()));
        let (may_join, (topic, message_type)) = match alike {
            Some(terms) => (true, terms),
            None => (false, Box::pin(self.lock_terms(database, topic, message_type)).await?),
        };
        let catalog = self.catalog();
        let home = catalog.database(database)?;
        if let Some(limit) = home.options.max_held_messages {
            Box::pin(self.check_backlog(home, limit, 1)).await?;
        }
        home.check_body(&*self.node.validator, &message_type, body.bytes)
            .map_err(|problem| Error::InvalidBody { message_type: message_type.name.to_string(), problem })?;
        self.check_disk()?;
        let bytes = self.work.publishing.bytes + body.bytes.len() + size_of::<Gathering>();
        self.check_room(1, bytes + ENDPOINT_BYTES)?;

        self.work.publishing.bytes = bytes;
        if home.options.max_held_messages.is_some() {
            *self.work.limited_sends.entry(database).or_default() += 1;
        }
        // One that a savepoint shares stays as it is.
        match self
            .work
            .publishing
            .open
            .as_mut()
            .and_then(Arc::get_mut)
            .filter(|open| may_join && open.bodies.has_room_for(body.labels, body.bytes))
        {
            Some(open) => open.bodies.push(body.labels, body.bytes),
            None => {
                self.close_bundle();
                let header = OutboxHeader {
                    message_type: message_type.id,
                    encoding: body.encoding,
                    enqueued: self.node.now(),
                    due: Timestamp::default(),
                };
                let (catalog, bodies) = (catalog.clone(), Bundler::new(body.labels, body.bytes));
                self.work.publishing.open =
                    Some(Arc::new(Gathering { database, topic, catalog, message_type, header, bodies }));
            }
        }
        Ok(())
    }

    async fn lock_terms(
        &mut self,
        database: DatabaseId,
        topic: &str,
        message_type: &str,
    ) -> Result<(Arc<Service>, Arc<MessageType>)> {
        let (topic, home) = (self.lock_topic(database, topic, Shared).await?, self.database(database)?);
        let message_type = home.message_types.find(message_type)?.clone();
        let contract = topic
            .contracts
            .iter()
            .find_map(|id| home.contracts.get(*id))
            .expect("a topic's contract cannot be dropped");
        match contract.sent_by(message_type.id) {
            None => Err(Error::TypeNotInContract {
                message_type: message_type.name.to_string(),
                contract: contract.name.to_string(),
            }),
            Some(_) if message_type.id.is_system() => Err(Error::SystemMessageType(message_type.name.to_string())),
            Some(_) => Ok((topic, message_type)),
        }
    }

    fn close_bundle(&mut self) {
        if let Some(Gathering { database, topic, header, bodies, .. }) =
            self.work.publishing.open.take().map(Arc::unwrap_or_clone)
        {
            self.journal.note(Step::Published(
                TopicKey { database, id: topic.id },
                bodies.finish(|shape| header.encode(shape)),
            ));
        }
    }

    /// The caller has the node's turn at publishing. Gives the topics.
    pub(super) fn write_publications(&mut self) -> Result<Vec<TopicKey>> {
        if !self.work.publishing.is_any() {
            return Ok(Vec::new());
        }
        self.close_bundle();
        let (catalog, now, serial, mut heads) =
            (self.catalog(), self.node.now(), self.node.next_serial()?, BTreeMap::new());
        // The transaction may have dropped the topic since.
        let exists =
            |topic: &TopicKey| catalog.database(topic.database).is_ok_and(|its| its.services.get(topic.id).is_some());
        for (topic, bundle) in self.journal.publications().filter(|(topic, _)| exists(topic)) {
            let (head, bytes): (Mark, i64) = match heads.get(&topic) {
                Some(known) => *known,
                None => (self.node.store.record(&topic.head())?.unwrap_or_default(), 0),
            };
            let head = head.advanced(OutboxHeader::split(bundle.clone())?.1.count(), now);
            self.base.writes_mut().insert(topic.entry(head, serial), bundle.clone());
            heads.insert(topic, (head, bytes + bundle.len() as i64));
            pause();
        }
        for (topic, (head, bytes)) in &heads {
            self.base.writes_mut().put(topic.head(), record::encode(head));
            self.base.add(topic.bytes(), *bytes);
        }
        Ok(heads.into_keys().collect())
    }
}
