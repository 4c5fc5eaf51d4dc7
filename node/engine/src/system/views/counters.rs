//! `sys.dm_os_performance_counters`. It lists only the counters that are measured.

use std::sync::atomic::Ordering::Relaxed;

use duologue_broker::Broker;
use duologue_txn::FIRST_USER_ID;
use duologue_values::SqlType::{BigInt, Int};
use duologue_values::{Result, SqlType, Text};

use super::sessions::padded;
use super::{SystemView, ViewRequest, paced, view};
use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::query::context::Context;
use crate::state::node::{NodeState, Totals};

const PADDED_NAME: SqlType = SqlType::NChar(128);

pub(super) const VIEWS: &[SystemView] = &[view! { "sys"."dm_os_performance_counters", for counter in await counters;
    object_name: PADDED_NAME => padded(&format!("SQLServer:{}", counter.object), 128);
    counter_name: PADDED_NAME => padded(counter.name, 128);
    instance_name: PADDED_NAME, nullable => padded(&counter.instance, 128);
    cntr_value: BigInt => counter.value.cast_signed();
    // A counter of a rate holds a running total, and a monitor divides its growth by the time.
    cntr_type: Int => if counter.name.ends_with("/sec") { 272_696_576 } else { 65_792 };
}];

struct Counter {
    object: &'static str,
    instance: Text,
    name: &'static str,
    value: u64,
}

fn group<const N: usize>(object: &'static str, instance: &str, values: [(&'static str, u64); N]) -> [Counter; N] {
    values.map(|(name, value)| Counter { object, instance: instance.into(), name, value })
}

fn counters(cx: &Context<'_>, _: &ViewRequest) -> Result<impl Future<Output = Result<Vec<Counter>>> + use<>> {
    let (node, catalog) = (cx.session.node.clone(), cx.session.catalog());
    Ok(async move {
        let (mut counters, mut total) = (Vec::new(), Figures::default());
        for database in catalog.databases() {
            let own = Figures::of(&node, database).await.numbered()?;
            counters.extend(own.of_activation(&database.name));
            total.add(&own);
        }
        // What has been dropped still counts, since a monitor takes these for running totals.
        (total.tasks_started, total.tasks_failed) = (node.tasks.started(), node.totals.activation_errors.load(Relaxed));
        counters.extend(total.of_activation("_Total"));
        counters.extend(total.of_messages(&node.totals));
        counters.extend(of_transport(node.broker()));
        counters.extend(of_sessions(&node));
        Ok(counters)
    })
}

/// Of one database, or of all.
#[derive(Default)]
struct Figures {
    in_transmission: u64,
    tasks_running: u64,
    tasks_started: u64,
    tasks_failed: u64,
    queues_at_limit: u64,
}

impl Figures {
    async fn of(node: &NodeState, database: &Database) -> duologue_broker::Result<Self> {
        let transmission = node.broker().transmission_health(database.id).await?;
        let mut figures = Self {
            in_transmission: transmission.messages,
            tasks_started: node.tasks.started_in(database.id),
            ..Self::default()
        };
        for object in paced(database.queues()).filter(|object| object.id.0 >= FIRST_USER_ID) {
            let activity = node.broker().queue_health(database, object.id).await?.activity;
            let limit = object.definition.as_queue().map(|options| options.activation.max_readers);

            figures.tasks_running += u64::from(activity.active_readers);
            figures.tasks_failed += activity.activation_failures;
            figures.queues_at_limit += u64::from(activity.active_readers > 0 && Some(activity.active_readers) >= limit);
        }
        Ok(figures)
    }

    fn add(&mut self, other: &Self) {
        self.in_transmission += other.in_transmission;
        self.tasks_running += other.tasks_running;

        self.queues_at_limit += other.queues_at_limit;
    }

    fn of_activation(&self, instance: &str) -> [Counter; 5] {
        let values = [
            ("Tasks Running", self.tasks_running),
            ("Tasks Started/sec", self.tasks_started),
            ("Stored Procedures Invoked/sec", self.tasks_started),
            ("Tasks Aborted/sec", self.tasks_failed),
            ("Task Limit Reached", self.queues_at_limit),
        ];
        group("Broker Activation", instance, values)
    }

    fn of_messages(&self, totals: &Totals) -> [Counter; 6] {
        let (sends, receives) = (totals.send_statements.load(Relaxed), totals.receive_statements.load(Relaxed));
        let values = [
            ("SQL SEND Total", sends),
            ("SQL SENDs/sec", sends),
            ("SQL RECEIVE Total", receives),
            ("SQL RECEIVEs/sec", receives),
            ("Activation Errors Total", self.tasks_failed),
            ("Transmission Queue Messages", self.in_transmission),
        ];
        group("Broker Statistics", "", values)
    }
}

fn of_transport(broker: &Broker) -> [Counter; 3] {
    let peers = broker.peers();
    let values = [
        ("Open Connection Count", peers.iter().map(|peer| peer.open_connections as u64).sum()),
        ("Send I/O bytes/sec", peers.iter().map(|peer| peer.sent_bytes).sum()),
        ("Receive I/O bytes/sec", peers.iter().map(|peer| peer.received_bytes).sum()),
    ];
    group("Broker/DBM Transport", "", values)
}

fn of_sessions(node: &NodeState) -> [Counter; 2] {
    let connections = node.roster.all().iter().filter(|(_, presence)| presence.client().is_some()).count();
    let values = [("User Connections", connections), ("Processes blocked", node.kernel().lock_waits().len())];
    group("General Statistics", "", values.map(|(name, count)| (name, count as u64)))
}
