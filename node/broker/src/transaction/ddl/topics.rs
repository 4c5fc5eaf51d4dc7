//! CREATE and DROP for topics and subscriptions.

use std::sync::Arc;

use duologue_txn::LockMode::{self, Exclusive, Shared};
use duologue_txn::record::Source;
use duologue_txn::{DatabaseId, Error as TxnError, Kind};

use crate::catalog::{Contract, Pattern, Service, Start, TOPICS_QUEUE, TopicOptions, TopicSubscription};
use crate::dialog::{Fault, Opener};
use crate::error::{Error, Result};
use crate::ids::{BrokerGuid, GroupId};
use crate::records::topics::TopicKey;
use crate::records::{SubscriptionDialog, keys};
use crate::transaction::Transaction;

pub struct NewSubscription<'a> {
    pub name: &'a str,
    pub topic: &'a str,
    pub broker: Option<BrokerGuid>,
    pub service: &'a str,
    pub contract: &'a str,
    pub pattern: Pattern,
    pub start: Start,
    pub opener: Opener,
}

impl Transaction {
    pub async fn create_topic(
        &mut self,
        database: DatabaseId,
        name: &str,
        contract: &str,
        options: TopicOptions,
    ) -> Result<()> {
        let id = self.claim::<Service>(database, name).await?;
        let contracts = vec![self.lock_named::<Contract>(database, contract, Shared).await?.id];
        let topic = Service {
            id,
            name: name.into(),
            queue: TOPICS_QUEUE,
            contracts,
            idle_timeout: None,
            nodes: Default::default(),
            topic: Some(options),
        };
        Ok(self.save(database, &topic)?)
    }

    /// What it keeps goes with it. Its subscribers get an Error, and wait for another topic of its name.
    pub async fn drop_topic(&mut self, database: DatabaseId, name: &str) -> Result<()> {
        let topic = self.lock_topic(database, name, Exclusive).await?;
        self.drop_prefix(TopicKey { database, id: topic.id }.prefix());
        self.remove_service(database, &topic)
    }

    pub(in crate::transaction) async fn lock_topic(
        &mut self,
        database: DatabaseId,
        name: &str,
        mode: LockMode,
    ) -> Result<Arc<Service>> {
        let missing = |similar| Err(TxnError::NotFound { kind: Kind::Topic, name: name.to_owned(), similar }.into());
        if self.database(database)?.services.named(name).is_some_and(|service| service.topic.is_none()) {
            return missing(None);
        }
        match self.lock_named::<Service>(database, name, mode).await {
            Ok(service) if service.topic.is_none() => missing(None),
            Err(TxnError::NotFound { similar, .. }) => missing(similar),
            locked => Ok(locked?),
        }
    }

    pub async fn create_subscription(&mut self, database: DatabaseId, new: NewSubscription<'_>) -> Result<()> {
        let subscription = TopicSubscription {
            id: self.claim::<TopicSubscription>(database, new.name).await?,
            name: new.name.into(),
            topic: new.topic.into(),
            broker: new.broker,
            service: self.lock_named::<Service>(database, new.service, Shared).await?.id,
            contract: self.lock_named::<Contract>(database, new.contract, Shared).await?.id,
            pattern: new.pattern,
            start: new.start,
            group: GroupId::random(),
            created: self.node.now(),
        };
        self.subscribe(database, &subscription, new.opener, None).await?;
        Ok(self.save(database, &subscription)?)
    }

    /// It ends its dialog, so what that has unread becomes dead letters.
    pub async fn drop_subscription(&mut self, database: DatabaseId, name: &str) -> Result<()> {
        let subscription = self.lock_to_change::<TopicSubscription>(database, name).await?;
        self.lock_group((database, subscription.group)).await?;
        let dialog: Option<SubscriptionDialog> =
            self.base.record(&keys::subscription_dialog(database, subscription.id))?;
        if let Some(endpoint) =
            dialog.map(|its| self.endpoint(database, its.handle)).transpose()?.flatten().filter(|its| !its.is_ended())
        {
            let handle = endpoint.identity.handle;
            // An Error for a topic that does not answer might wait for ever. It finds out with its first message.
            if self.inspect(database).has_heard_from_far_end(&endpoint)? {
                self.end_conversation(database, handle, Some(&Fault::unsubscribed())).await?;
            } else {
                self.clean_up_conversation(database, handle).await?;
            }
        }
        [keys::subscription_dialog, keys::subscription_place]
            .into_iter()
            .try_for_each(|key| self.delete(key(database, subscription.id)))?;
        Ok(self.erase(database, &*subscription)?)
    }
}

pub(in crate::transaction) fn refuse_topic(service: &Service) -> Result<()> {
    service.topic.map_or(Ok(()), |_| Err(Error::IsTopic(service.name.to_string())))
}
