//! Two topics at the middle node, their publishers, and subscribers on every node that are early, late and slow. Their
//! queues retry with back-off.
//!
//! Each topic has a witness that is as old as it is. It must read all that was committed, in each publisher's order, and
//! every other subscriber must read the same in the same order, as far as its pattern and its start go.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix_rt::spawn;
use bytes::Bytes;
use duologue_broker::catalog::{Backoff, Definition, Pattern, PoisonAction, QueueOptions, Start, TopicOptions};
use duologue_broker::{Body, Filter, Labels, MessageTypeId, NewSubscription, Opener, Patience, Result, Transaction};
use duologue_cluster_tests::Fate;
use duologue_txn::SchemaId;
use duologue_txn::catalog::{Namespace, ObjectName};
use futures_util::future::join_all;

use crate::node::{NodeId, Process};
use crate::site::{Site, Table, route};
use crate::trace::Event;
use crate::world::{Phase, World};

const HOME: NodeId = NodeId::Middle;
/// With their retention. The second outlasts a run.
const TOPICS: [(&str, Duration); 2] = [("fleeting", Duration::ZERO), ("kept", Duration::from_hours(24))];
const SUBJECTS: [&str; 3] = ["eu.new", "eu.paid", "us.new"];
/// With the subjects that each matches, by their places.
const PATTERNS: [(&str, &[u8]); 3] = [(">", &[0, 1, 2]), ("eu.*", &[0, 1]), ("*.new", &[0, 2])];
const PUBLISHERS: u8 = 2;
/// The first of each topic is its witness.
const SUBSCRIBERS: [(&str, NodeId, usize, Start); 6] = [
    ("fleeting-witness", HOME, 0, Start::New),
    ("fleeting-west", NodeId::West, 0, Start::New),
    ("fleeting-east", NodeId::East, 0, Start::New),
    ("kept-witness", HOME, 1, Start::New),
    ("kept-west", NodeId::West, 1, Start::Oldest),
    ("kept-east", NodeId::East, 1, Start::New),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Article {
    /// Rises over the whole run.
    number: u64,
    topic: u8,
    subject: u8,
    publisher: u8,
}

impl Article {
    /// Long enough that a few fill a subscriber's first window.
    fn body(self) -> Vec<u8> {
        [&self.number.to_be_bytes()[..], &[self.topic, self.subject, self.publisher]]
            .concat()
            .repeat(1 + self.number as usize % 40)
    }

    /// `None` unless every byte is as it was published.
    fn from_body(body: &[u8]) -> Option<Self> {
        let (number, rest) = body.split_first_chunk()?;
        let &[topic, subject, publisher] = rest.first_chunk()?;
        Some(Self { number: u64::from_be_bytes(*number), topic, subject, publisher })
            .filter(|article| article.body() == body)
    }
}

#[derive(Clone)]
struct Subscriber {
    site: Site,
    topic: usize,
    start: Start,
    pattern: (&'static str, &'static [u8]),
    is_slow: bool,
    /// It is owed every article with a greater number.
    owed_after: Rc<Cell<u64>>,
}

#[derive(Clone)]
pub struct Press {
    home: Site,
    subscribers: Vec<Subscriber>,
}

impl Press {
    pub async fn create(world: &World) -> Self {
        let home = create_site(world, HOME, "press").await;
        let mut subscribers = Vec::new();
        for (service, node, topic, start) in SUBSCRIBERS {
            let (pattern, is_slow) =
                if node == HOME { (PATTERNS[0], false) } else { (world.dice.pick(&PATTERNS), world.dice.chance(0.5)) };
            subscribers.push(Subscriber {
                site: create_site(world, node, service).await,
                topic,
                start,
                pattern,
                is_slow,
                owed_after: Rc::default(),
            });
        }
        let create_topics = async |transaction: &mut Transaction| {
            for (name, retention) in TOPICS {
                transaction
                    .create_topic(home.database, name, "DEFAULT", TopicOptions { retention, keeps_last: false })
                    .await?;
            }
            Ok(true)
        };
        assert_eq!(home.transact(world, create_topics).await, Fate::Acknowledged);
        for witness in subscribers.iter().filter(|its| its.site.node == HOME) {
            witness.subscribe(world).await;
        }
        Self { home, subscribers }
    }

    /// Ends when the faults are over and every subscriber has read all that it is owed.
    pub async fn run(self, world: Arc<World>) {
        for subscriber in self.subscribers.iter().chain(&self.subscribers) {
            let (world, subscriber) = (world.clone(), subscriber.clone());
            spawn(async move { subscriber.read(&world).await });
        }
        let latecomers = self.subscribers.iter().filter(|its| its.site.node != HOME).map(async |subscriber| {
            world.pause(0..4000).await;
            subscriber.subscribe(&world).await;
            subscriber.owed_after.set(if subscriber.start == Start::New { world.next_number() } else { 0 });
        });
        tokio::join!(biased; join_all(latecomers), join_all((0..PUBLISHERS).map(|publisher| self.publish(&world, publisher))));
        for subscriber in &self.subscribers {
            while !self.missed_by(&world, subscriber).await.is_empty() {
                world.pause(300..500).await;
            }
        }
    }

    async fn publish(&self, world: &World, publisher: u8) {
        while world.phase() == Phase::Faults {
            world.pause(0..700).await;
            let publish = async |transaction: &mut Transaction| {
                for _ in 0..world.dice.pick(&[1, 1, 2, 7]) {
                    let article = Article {
                        number: world.next_number(),
                        topic: world.dice.pick(&[0, 1]),
                        subject: world.dice.pick(&[0, 1, 2]),
                        publisher,
                    };
                    let (bytes, labels) =
                        (article.body(), Labels::new(None, Some(SUBJECTS[usize::from(article.subject)])));
                    let body = Body { bytes: &bytes, encoding: None, labels: &labels };
                    transaction
                        .publish(self.home.database, TOPICS[usize::from(article.topic)].0, "DEFAULT", body)
                        .await?;
                    transaction.insert(self.home.row(Table::Sent, article.number), bytes.into())?;
                }
                if world.dice.chance(0.2) {
                    world.pause(0..50).await;
                }
                Ok(!world.strikes(0.1))
            };
            if self.home.transact(world, publish).await == Fate::Acknowledged {
                world.record(Event::Published, publisher);
            }
        }
    }

    async fn missed_by(&self, world: &World, subscriber: &Subscriber) -> Vec<Article> {
        let read: BTreeSet<_> = articles(world, subscriber.site, Table::Read).await.into_iter().collect();
        let mut published = articles(world, self.home, Table::Sent).await;
        published.retain(|article| {
            subscriber.wants(article) && article.number > subscriber.owed_after.get() && !read.contains(article)
        });
        published
    }

    pub async fn audit(&self, world: &World) -> Result<()> {
        let (published, mut witnessed) = (articles(world, self.home, Table::Sent).await, Vec::new());
        for subscriber @ Subscriber { site, .. } in &self.subscribers {
            let read = articles(world, *site, Table::Read).await;
            let is_right = if site.node == HOME {
                witnessed.clone_from(&read);
                (0..PUBLISHERS).all(|publisher| {
                    let is_its = |article: &&Article| article.publisher == publisher;
                    read.iter()
                        .filter(is_its)
                        .eq(published.iter().filter(is_its).filter(|article| subscriber.wants(article)))
                })
            } else {
                witnessed
                    .iter()
                    .copied()
                    .filter(|article| subscriber.wants(article))
                    .collect::<Vec<_>>()
                    .ends_with(&read)
            };
            let missed = self.missed_by(world, subscriber).await;
            if !is_right || !missed.is_empty() {
                world.complain(format!(
                    "{} has not read each article once and in order. It lacks {missed:?}",
                    site.service
                ));
            }
        }
        let broker = world.node(HOME).connect().await.broker;
        for (topic, (name, retention)) in TOPICS.into_iter().enumerate() {
            let id = broker.catalog().database(self.home.database)?.services.find(name)?.id;
            let report = broker.topic_report(self.home.database, id, false).await.unwrap_or_default();
            let count = published.iter().filter(|article| usize::from(article.topic) == topic).count() as u64;
            let found = (report.published_messages, report.kept_messages, report.kept_bytes > 0, report.subscriptions);
            let kept = if retention.is_zero() { 0 } else { count };
            if found != (count, kept, kept > 0, SUBSCRIBERS.len() / TOPICS.len()) {
                world.complain(format!("{name} has had {count} articles, and reports {found:?}"));
            }
        }
        Ok(())
    }
}

impl Subscriber {
    fn wants(&self, article: &Article) -> bool {
        usize::from(article.topic) == self.topic && self.pattern.1.contains(&article.subject)
    }

    /// Ends once the topic has its request.
    async fn subscribe(&self, world: &World) {
        let (Site { database, service, .. }, mut is_answered) = (self.site, false);
        loop {
            let subscribe = async |transaction: &mut Transaction| {
                let inspector = transaction.inspect(database);
                if let Some(subscription) = transaction.database(database)?.subscriptions.named(service) {
                    let endpoint = inspector.endpoint_of_subscription(subscription.id)?;
                    is_answered = endpoint.map(|its| inspector.has_heard_from_far_end(&its)).transpose()? == Some(true);
                    return Ok(true);
                }
                let pattern = Pattern::parse(self.pattern.0).expect("it is a pattern");
                let new = NewSubscription {
                    name: service,
                    topic: TOPICS[self.topic].0,
                    broker: None,
                    service,
                    contract: "DEFAULT",
                    pattern,
                    start: self.start,
                    opener: Opener::SA,
                };
                transaction.create_subscription(database, new).await.map(|()| true)
            };
            if self.site.transact(world, subscribe).await == Fate::Acknowledged && is_answered {
                return world.record(Event::Subscribed, service);
            }
            world.pause(10..100).await;
        }
    }

    /// Never ends.
    async fn read(&self, world: &World) {
        let site = self.site;
        loop {
            let read = async |transaction: &mut Transaction| {
                let peeked = transaction
                    .peek(site.database, site.queue, Filter::Any, world.dice.pick(&[1, 3, 100]), Patience::ForEver)
                    .await?;
                let messages = peeked.messages.clone();
                transaction.take(peeked)?;
                for message in messages {
                    match Article::from_body(&message.body) {
                        Some(article)
                            if message.message_type == MessageTypeId::DEFAULT
                                && message.labels.subject() == Some(SUBJECTS[usize::from(article.subject)]) =>
                        {
                            // The group is locked, so the rows' numbers give the order of reading.
                            transaction.insert(site.row(Table::Read, world.next_number()), message.body)?;
                            world.record(
                                if message.delivery_count > 1 { Event::ArticleRetried } else { Event::ArticleRead },
                                article,
                            );
                        }
                        _ => world
                            .complain(format!("{} received what nobody published: {:?}", site.service, message.body)),
                    }
                }
                Ok(!world.strikes(0.2))
            };
            site.transact(world, read).await;
            if self.is_slow && world.phase() == Phase::Faults {
                world.pause(0..3000).await;
            }
        }
    }
}

/// In the order of their rows. It waits until they are durable.
async fn articles(world: &World, site: Site, table: Table) -> Vec<Article> {
    loop {
        let Process { broker, life } = world.node(site.node).connect().await;
        let read =
            broker.store().snapshot().prefix(&site.table(table)).map(|row| Ok(row?.1)).collect::<Result<Vec<Bytes>>>();
        if let Ok(rows) = read
            && life.pass_gate().await.is_some()
        {
            return rows.iter().map(|row| Article::from_body(row).expect("a row is as it was written")).collect();
        }
        world.pause(10..100).await;
    }
}

/// Its queue is small, so that a slow reader's messages stay at the topic.
async fn create_site(world: &World, node: NodeId, service: &'static str) -> Site {
    let mut site = None;
    let create = async |transaction: &mut Transaction| {
        let backoff = Backoff { first: Duration::from_millis(20), longest: Duration::from_millis(300) };
        let options = QueueOptions {
            on_poison: PoisonAction::Retry(backoff),
            max_attempts: 1000,
            max_messages: Some(8),
            ..QueueOptions::default()
        };
        let (database, name) =
            (transaction.create_database(service).await?, ObjectName::new(Namespace::OBJECTS, SchemaId::DBO, "Inbox"));
        let queue = transaction.create_object(database, name, Definition::Queue(options)).await?;
        transaction.create_service(database, service, queue, &[]).await?;
        let services = SUBSCRIBERS
            .map(|(service, node, ..)| (service, node))
            .into_iter()
            .chain(TOPICS.map(|(name, _)| (name, HOME)));
        for (far_service, far_node) in
            services.filter(|(_, far_node)| *far_node != node && !world.weather.members.are_joined())
        {
            transaction.create_route(database, far_service, route(far_service, far_node)).await?;
        }
        site = Some(Site { node, service, database, queue });
        Ok(true)
    };
    assert_eq!(world.node(node).transact(world, create).await, Fate::Acknowledged);
    site.expect("it has been made")
}
