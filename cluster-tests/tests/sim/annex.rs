//! A further database on each node, for dialogs that are not meant to end well.
//!
//! Its clients fail, clean up, expire and orphan dialogs, and poison queues, all at random. What does not arrive must be
//! a dead letter, what does must be in order and without gaps, no node may stop, and nothing else may be left.

use std::sync::Arc;
use std::time::Duration;

use duologue_broker::catalog::{Definition, QueueEvent, QueueOptions, RouteOptions, Subscription};
use duologue_broker::subscriptions::{QuerySubscription, RowFilter, RowLayout, Subscribed, Subscriber, Watch};
use duologue_broker::{
    DatabaseChange, Endpoint, Error, Fault, Filter, Handle, Identity, LetterId, MessageTypeId, NewDialog, Opener,
    Patience, Result, ServiceId, State, Transaction,
};
use duologue_cluster_tests::Fate;
use duologue_store::Key;
use duologue_txn::catalog::{Namespace, ObjectName, Sid};
use duologue_txn::keys::rows_prefix;
use duologue_txn::{DatabaseId, Error as TxnError, ObjectId, SchemaId};

use crate::accounts::{Entry, Token, WHOLE_DIALOG};
use crate::node::NodeId;
use crate::site::route;
use crate::trace::Event;
use crate::world::{Phase, World};

/// By node.
const SERVICES: [&str; 3] = ["west-annex", "middle-annex", "east-annex"];
const WATCHER: &str = "watcher";
const CACHE: &str = "cache";
/// No route leads to it, so its dialogs are held, and the configuration service is asked.
const NOWHERE: &str = "nowhere";
const CONFIGURATION_SERVICE: &str = "SQL/ServiceBroker/BrokerConfiguration";
const NOTIFICATION: &str = "Watch";
const BUILT_IN_QUEUES: [ObjectId; 2] = [ObjectId(ServiceId::EVENT_NOTIFICATIONS.0), ObjectId(ServiceId::BROKER.0)];

/// What a client can do. The more often one is listed, the more often it is tried.
const ACTS: &[Event] = {
    use Event::*;
    &[
        AnnexDialogBegun,
        AnnexDialogBegun,
        LifetimeSet,
        AnnexMessageSent,
        AnnexMessageSent,
        AnnexMessageSent,
        AnnexMessageRead,
        AnnexMessageRead,
        AnnexMessageRead,
        AnnexMessageRead,
        AnnexDialogEnded,
        EndedWithError,
        LetterResent,
        QuerySubscribed,
        CleanedUp,
        DialogMoved,
        TimerSet,
        ServiceDropped,
        HeldMessagesLimited,
        QueuePoisoned,
        BuiltInQueuePoisoned,
    ]
};

#[derive(Clone, Copy)]
pub struct Annex {
    pub node: NodeId,
    pub database: DatabaseId,
    /// It has the notification.
    queue: ObjectId,
    /// Of the services that get notifications and questions.
    watch_queue: ObjectId,
}

impl Annex {
    pub async fn create_all(world: &World) -> Vec<Self> {
        let mut annexes = Vec::new();
        for node in NodeId::ALL {
            let create = async |transaction: &mut Transaction| {
                annexes.push(Self::create(world, transaction, node).await?);
                Ok(true)
            };
            assert_eq!(world.node(node).transact(world, create).await, Fate::Acknowledged);
        }
        annexes
    }

    async fn create(world: &World, transaction: &mut Transaction, node: NodeId) -> Result<Self> {
        let database = transaction.create_database(SERVICES[node as usize]).await?;
        let mut queues = Vec::new();
        for name in ["Inbox", "Events"] {
            let name = ObjectName::new(Namespace::OBJECTS, SchemaId::DBO, name);
            let options = QueueOptions { max_attempts: 2, ..QueueOptions::default() };
            queues.push(transaction.create_object(database, name, Definition::Queue(options)).await?);
        }
        let annex = Self { node, database, queue: queues[0], watch_queue: queues[1] };
        transaction.create_service(database, annex.service(), annex.queue, &["DEFAULT"]).await?;
        for (service, contract) in [
            (WATCHER, "Notifications/PostEventNotification"),
            (CACHE, "Notifications/PostQueryNotification"),
            (CONFIGURATION_SERVICE, "ServiceBroker/BrokerConfigurationNotice"),
        ] {
            let contract = format!("http://schemas.microsoft.com/SQL/{contract}");
            transaction.create_service(database, service, annex.watch_queue, &[&contract]).await?;
        }
        for far in NodeId::ALL.into_iter().filter(|far| *far != node && !world.weather.members.are_joined()) {
            transaction.create_route(database, far.host(), route(SERVICES[far as usize], far)).await?;
        }
        // The configuration service would be asked before the cluster's register, and the annex's never answers.
        let asked = Some(CONFIGURATION_SERVICE).filter(|_| !world.weather.members.are_joined());
        for service in [annex.service(), WATCHER, CACHE].into_iter().chain(asked) {
            let local = RouteOptions { address: "LOCAL".to_owned(), ..route(service, node) };
            transaction.create_route(database, service, local).await?;
        }
        let subscription = Subscription {
            name: NOTIFICATION.into(),
            events: vec![QueueEvent::Activation, QueueEvent::Disabled],
            service: WATCHER.into(),
            broker: None,
            fans_in: false,
            server_name: node.host().into(),
            schema_name: "dbo".into(),
            login_name: "sa".into(),
            user_name: "dbo".into(),
        };
        transaction.create_notification(database, annex.queue, subscription).await?;
        Ok(annex)
    }

    pub fn service(self) -> &'static str {
        SERVICES[self.node as usize]
    }

    /// Ends when the faults do.
    pub async fn meddle(self, world: &World) {
        while world.phase() == Phase::Faults {
            world.pause(0..300).await;
            match world.dice.pick(ACTS) {
                event @ Event::QueuePoisoned => self.poison(world, self.queue, event).await,
                event @ Event::BuiltInQueuePoisoned => {
                    self.poison(world, world.dice.pick(&BUILT_IN_QUEUES), event).await
                }
                Event::QuerySubscribed => self.subscribe(world).await,
                Event::ServiceDropped if world.dice.chance(0.7) => {}
                event => {
                    if self.attempt(world, async |transaction| self.act(world, transaction, event).await).await {
                        world.record(event, self.node);
                    }
                }
            }
            if world.dice.chance(0.2) {
                self.attempt(world, async |transaction| self.mend(transaction).await).await;
            }
        }
    }

    /// Any refusal is fine here. True if it committed.
    async fn attempt(self, world: &World, work: impl AsyncFnOnce(&mut Transaction) -> Result<bool>) -> bool {
        let unless_refused = async |transaction: &mut Transaction| match work(transaction).await {
            Err(
                error @ (Error::Txn(TxnError::Fatal(_) | TxnError::DiskFull) | Error::TransmissionQueueFull { .. }),
            ) => Err(error),
            outcome => Ok(outcome.unwrap_or(false)),
        };
        world.node(self.node).transact(world, unless_refused).await == Fate::Acknowledged
    }

    async fn act(self, world: &World, transaction: &mut Transaction, event: Event) -> Result<bool> {
        let (database, dice) = (self.database, &world.dice);
        match event {
            Event::AnnexDialogBegun => self.begin(world, transaction, None).await?,
            Event::LifetimeSet => self.begin(world, transaction, Some(dice.duration(1..3000))).await?,
            Event::AnnexMessageRead => {
                return self.receive(world, transaction, dice.pick(&[self.queue, self.watch_queue])).await;
            }
            Event::LetterResent => return self.resend(world, transaction).await,
            Event::ServiceDropped => transaction.drop_service(database, self.service()).await?,
            Event::HeldMessagesLimited => {
                let limit = DatabaseChange::MaxHeldMessages(Some(dice.number(1..6)));
                transaction.alter_database(database, limit).await?;
            }
            _ => {
                let endpoints = self.open_endpoints(transaction)?;
                if endpoints.is_empty() {
                    return Ok(false);
                }
                let any = || &endpoints[dice.number(0..endpoints.len() as u64) as usize];
                let identity = &any().identity;
                let handle = identity.handle;
                match event {
                    Event::AnnexDialogEnded => self.end(transaction, identity).await?,
                    Event::EndedWithError => self.give_up(transaction, handle).await?,
                    Event::CleanedUp => self.clean_up(world, transaction, identity, Entry::CleanedUp).await?,
                    Event::DialogMoved => transaction.move_conversation(database, handle, any().group()).await?,
                    Event::TimerSet => transaction.set_timer(database, handle, dice.duration(1..1000)).await?,
                    _ => self.send(world, transaction, identity).await?,
                }
            }
        }
        if dice.chance(0.3) && self.receive(world, transaction, self.queue).await? {
            return Ok(!world.strikes(0.3));
        }
        Ok(!world.strikes(0.1))
    }

    /// It watches the rows that count messages, and its message is a number of its own.
    async fn subscribe(self, world: &World) {
        let broker = world.node(self.node).connect().await.broker;
        let (message, service, target) = (world.next_number().to_string().into(), CACHE.into(), None);
        let subscriber =
            Subscriber { message, service, broker: target, had_service: false, opener: Opener::SA, login: Sid::SA };
        let watch =
            Watch { table: self.queue, rows: self.counts(), layout: Arc::new(Counts), filter: RowFilter::default() };
        let (database, timeout) = (self.database, world.dice.number(1..3) as u32);
        let subscription =
            QuerySubscription { database, subscriber, timeout, query: 0, watches: vec![watch], catalog_version: 0 };
        if let Ok(Subscribed::New(_) | Subscribed::Renewed) = broker.subscribe(Arc::new(subscription)).await {
            world.record(Event::QuerySubscribed, self.node);
        }
    }

    async fn begin(self, world: &World, transaction: &mut Transaction, lifetime: Option<Duration>) -> Result<()> {
        let dialog = NewDialog {
            from_service: self.service(),
            to_service: if world.dice.chance(0.15) { NOWHERE } else { world.dice.pick(&SERVICES) },
            to_broker: None,
            contract: "DEFAULT",
            related: None,
            lifetime,
            wants_encryption: false,
            opener: Some(Opener::SA),
        };
        let handle = transaction.begin_dialog(self.database, dialog).await?;
        let identity = transaction.lock_endpoint(self.database, handle).await?.identity;
        self.send(world, transaction, &identity).await?;
        if world.dice.chance(0.3) { self.end(transaction, &identity).await } else { Ok(()) }
    }

    async fn send(self, world: &World, transaction: &mut Transaction, on: &Identity) -> Result<()> {
        let token = Token(world.next_number());
        transaction.send(self.database, &[on.handle], "DEFAULT", &token.body()).await?;
        Entry::Sent.write(world, transaction, (self.database, on.conversation), token)
    }

    async fn resend(self, world: &World, transaction: &mut Transaction) -> Result<bool> {
        transaction.lock_letters(self.database).await?;
        let letters = transaction.inspect(self.database).dead_letters(LetterId(0)).collect::<Result<Vec<_>, _>>()?;
        let mut tokens = letters.iter().filter_map(|letter| Some((letter, Token::of(&letter.body)?)));
        let Some((letter, token)) = tokens.rfind(|(letter, _)| letter.is_outgoing) else { return Ok(false) };
        let handle = transaction.begin_dialog(self.database, NewDialog::succeeding(&letter.origin, Opener::SA)).await?;
        transaction.resend_letter(self.database, letter, handle).await?;
        let dialog = transaction.lock_endpoint(self.database, handle).await?.identity.conversation;
        Entry::of_letter(letter).write(world, transaction, (self.database, letter.origin.conversation), token)?;
        Entry::Sent.write(world, transaction, (self.database, dialog), token).map(|()| true)
    }

    /// A plain END would leave what is held for nowhere waiting for ever.
    async fn end(self, transaction: &mut Transaction, identity: &Identity) -> Result<()> {
        match &*identity.far_service {
            NOWHERE => self.give_up(transaction, identity.handle).await,
            _ => transaction.end_conversation(self.database, identity.handle, None).await,
        }
    }

    async fn give_up(self, transaction: &mut Transaction, handle: Handle) -> Result<()> {
        let fault = Fault { code: 50, description: "It is given up.".to_owned() };
        transaction.end_conversation(self.database, handle, Some(&fault)).await
    }

    /// A row for each endpoint counts the messages that it has had.
    async fn receive(self, world: &World, transaction: &mut Transaction, queue: ObjectId) -> Result<bool> {
        let peeked = transaction.peek(self.database, queue, Filter::Any, 3, Patience::None).await?;
        let messages = peeked.messages.clone();
        if messages.iter().any(|message| transaction.has_sent(self.database, message)) {
            world.record(Event::OwnSendRead, self.node);
        }
        transaction.take(peeked)?;
        for message in &messages {
            let row = self.row(message.endpoint.handle);
            match message.message_type {
                MessageTypeId::ERROR | MessageTypeId::END_DIALOG | MessageTypeId::DIALOG_TIMER => continue,
                MessageTypeId::EVENT_NOTIFICATION => world.record(Event::NotificationRead, self.node),
                MessageTypeId::QUERY_NOTIFICATION => self.hear_once(world, transaction, &message.body)?,
                MessageTypeId::MISSING_ROUTE => world.record(Event::RouteQuestionRead, self.node),
                _ => {}
            }
            if let Some(token) = Token::of(&message.body) {
                Entry::Found.write(world, transaction, (self.database, message.endpoint.conversation), token)?;
            }
            let expected = transaction.get(&row)?.map_or(0, |count| i64::from_be_bytes(count[..].try_into().unwrap()));
            if message.sequence != expected {
                world.complain(format!("{} read message {} in place of {expected}", self.service(), message.sequence));
            }
            transaction.put(row, (message.sequence + 1).to_be_bytes().to_vec().into())?;
        }
        if let Some(last) = messages.last().filter(|_| queue == self.queue && world.dice.chance(0.4)) {
            self.end(transaction, &last.endpoint).await?;
        }
        Ok(!messages.is_empty())
    }

    fn hear_once(self, world: &World, transaction: &mut Transaction, body: &[u8]) -> Result<()> {
        let text: String = body.iter().step_by(2).map(|unit| char::from(*unit)).collect();
        let number = text.split("qn:Message").nth(1).expect("a notification has a message");
        let mut row = rows_prefix(self.database);
        row.extend_from_slice(format!("heard{number}").as_bytes());
        if transaction.get(&row)?.is_some() {
            world.complain(format!("{} has heard twice of the subscription {number}", self.service()));
        }
        world.record(Event::QueryNotificationRead, self.node);
        Ok(transaction.put(row, Default::default())?)
    }

    /// A late copy of its first message may open the dialog anew, so its count goes too.
    async fn clean_up(self, world: &World, transaction: &mut Transaction, it: &Identity, entry: Entry) -> Result<()> {
        transaction.clean_up_conversation(self.database, it.handle).await?;
        entry.write(world, transaction, (self.database, it.conversation), WHOLE_DIALOG)?;
        Ok(transaction.delete(self.row(it.handle))?)
    }

    /// Receives and rolls back, more often than any queue allows.
    async fn poison(self, world: &World, queue: ObjectId, event: Event) {
        let mut rollbacks = 0;
        for _ in 0..=QueueOptions::default().max_attempts {
            let fail = async |transaction: &mut Transaction| {
                let peeked = transaction.peek(self.database, queue, Filter::Any, 1, Patience::None).await?;
                rollbacks += peeked.messages.len();
                transaction.take(peeked).map(|()| false)
            };
            self.attempt(world, fail).await;
        }
        if rollbacks > 1 {
            world.record(event, self.node);
        }
    }

    /// Undoes what would keep dialogs from flowing.
    async fn mend(self, transaction: &mut Transaction) -> Result<bool> {
        transaction.alter_database(self.database, DatabaseChange::MaxHeldMessages(None)).await?;
        for queue in [self.queue, self.watch_queue] {
            let options = transaction.lock_queue(self.database, queue).await?;
            if !options.is_enabled {
                let options = QueueOptions { is_enabled: true, disabled_reason: None, ..options };
                transaction.alter_object(self.database, queue, Definition::Queue(options)).await?;
            }
        }
        if transaction.catalog().database(self.database)?.services.named(self.service()).is_none() {
            transaction.create_service(self.database, self.service(), self.queue, &["DEFAULT"]).await?;
        }
        Ok(true)
    }

    /// Mends it, and stops the notification.
    pub async fn calm(self, world: &World) {
        let silence = async |transaction: &mut Transaction| {
            if !transaction.lock_queue(self.database, self.queue).await?.notifications.is_empty() {
                transaction.drop_notification(self.database, self.queue, NOTIFICATION).await?;
            }
            self.mend(transaction).await
        };
        while !self.attempt(world, silence).await {
            world.pause(50..100).await;
        }
    }

    /// Ends every endpoint, and cleans up those that then have only a farewell left, until none is open.
    pub async fn tidy(self, world: &World) {
        let mut is_tidy = false;
        while !is_tidy {
            let clean = async |transaction: &mut Transaction| {
                let Some(endpoint) = self.open_endpoints(transaction)?.pop() else {
                    is_tidy = true;
                    return Ok(false);
                };
                let handle = endpoint.identity.handle;
                if !endpoint.is_ended() {
                    return self.give_up(transaction, handle).await.map(|()| true);
                }
                if transaction.inspect(self.database).has_undelivered(&endpoint)? {
                    return Ok(false);
                }
                self.clean_up(world, transaction, &endpoint.identity, Entry::Forgotten).await.map(|()| true)
            };
            if !self.attempt(world, clean).await {
                world.pause(50..100).await;
            }
        }
    }

    fn open_endpoints(self, transaction: &mut Transaction) -> Result<Vec<Endpoint>> {
        let all = transaction.inspect(self.database).endpoints();
        Ok(all
            .filter(|each| !each.as_ref().is_ok_and(|each| each.state() == State::Closed))
            .collect::<Result<_, _>>()?)
    }

    fn counts(self) -> Key {
        let mut key = rows_prefix(self.database);
        key.push(0);
        key
    }

    fn row(self, handle: Handle) -> Key {
        let mut key = self.counts();
        key.extend_from_slice(handle.0.as_bytes());
        key
    }
}

/// Rows that no subscription filters.
struct Counts;

impl RowLayout for Counts {
    fn keys_of(&self, _: &bytes::Bytes, _: &[usize]) -> Option<Vec<Vec<u8>>> {
        Some(Vec::new())
    }

    fn is_emptied_by(&self, _: &Definition) -> bool {
        false
    }
}
