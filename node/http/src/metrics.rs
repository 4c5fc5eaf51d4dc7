//! The node's status, as JSON and for Prometheus.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use actix_web::{HttpResponse, web};
use duologue_engine::status::{Database, Peer, Queue, Status, Topic};
use duologue_engine::{Engine, Overview, Sample};
use duologue_governor::{Usage, pause, usage};
use duologue_replica::{MemberStatus, Replica, Role};
use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, TextEncoder, exponential_buckets};

use crate::call::Call;
use crate::error::Result;

const FIXED: &str = "the histogram's name and buckets are valid";

#[derive(Clone)]
pub struct Metrics {
    commit_seconds: Histogram,
    data: PathBuf,
}

impl Metrics {
    pub fn new(data: PathBuf) -> Self {
        let options =
            HistogramOpts::new("duologue_commit_seconds", "How long a group of commits takes to become durable");
        let commit_seconds =
            Histogram::with_opts(options.buckets(exponential_buckets(1e-4, 2.0, 16).expect(FIXED))).expect(FIXED);
        Self { commit_seconds, data }
    }

    pub fn observe(&self, engine: &Engine) {
        let observed = self.commit_seconds.clone();
        engine.broker().store().observe_syncs(move |time| observed.observe(time.as_secs_f64()));
    }

    /// A member that does not lead has no databases to tell of.
    pub async fn of_follower(&self, replica: &Replica) -> HttpResponse {
        let (mut page, network) = (Page(String::new()), replica.network());
        let expires = network.certificate_expiry().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        page.add_certificate(expires.map(|since| since.as_secs()), network.is_revoked());
        self.finish(page, Some(replica.status())).await
    }

    /// Adds what every process has.
    async fn finish(&self, mut page: Page, set: Option<duologue_replica::Status>) -> HttpResponse {
        set.iter().for_each(|set| page.add_set(set));
        let (Usage { budget, used }, data) = (usage(), self.data.clone());
        page.single("memory_budget_bytes", "The memory that the node may use", Some(budget as u64));
        page.single("memory_used_bytes", "The part of that which is in use", Some(used as u64));
        let (used, free) = web::block(move || disk(&data)).await.unwrap_or_default();
        page.single("disk_used_bytes", "The size of the data directory", Some(used));
        page.single("disk_free_bytes", "The space left on the data directory's disk", free);
        HttpResponse::Ok().content_type("text/plain; version=0.0.4; charset=utf-8").body(page.0)
    }
}

/// The state of the whole node
///
/// Its databases with their queues, services, routes and held messages, and its links. It needs VIEW SERVER STATE, and
/// RECEIVE on a queue to see the errors of its readers.
#[utoipa::path(get, path = "/v1/status", responses((status = 200, body = Status)))]
pub async fn status(call: Call) -> Result<web::Json<Status>> {
    Ok(web::Json(call.node.engine.status(&call.session).await?))
}

/// The members of the replica set
///
/// It is `null` on a lone node, and needs VIEW SERVER STATE.
#[utoipa::path(get, path = "/v1/replicas", responses((status = 200, body = Option<duologue_replica::Status>)))]
pub async fn replicas(call: Call) -> Result<web::Json<Option<duologue_replica::Status>>> {
    Ok(web::Json(call.node.engine.replicas(&call.session)?))
}

/// Every member of the joined cluster, and what needs attention anywhere
///
/// It needs VIEW SERVER STATE. Of other nodes it gives counts, and no name of anything in their databases.
#[utoipa::path(get, path = "/v1/cluster", responses((status = 200, body = Overview)))]
pub async fn cluster(call: Call) -> Result<web::Json<Overview>> {
    Ok(web::Json(call.node.engine.overview(&call.session).await?))
}

/// The node's traffic in the last hour, a sample every 10 seconds
///
/// It needs VIEW SERVER STATE.
#[utoipa::path(get, path = "/v1/history", responses((status = 200, body = Vec<Sample>)))]
pub async fn history(call: Call) -> Result<web::Json<Vec<Sample>>> {
    Ok(web::Json(call.node.engine.history(&call.session)?))
}

/// Metrics for Prometheus
///
/// It needs VIEW SERVER STATE.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String)))]
pub async fn scrape(call: Call) -> Result<HttpResponse> {
    let (status, metrics) = (call.node.engine.status(&call.session).await?, &call.node.metrics);
    let mut page = Page(TextEncoder::new().encode_to_string(&metrics.commit_seconds.collect()).expect(FIXED));
    page.add_queues(&status.databases);
    page.add_topics(&status.databases);
    page.add_databases(&status.databases);
    page.add_links(&status.peers);
    page.single("cluster_members", "The members of the joined cluster, or 0", Some(status.cluster_members as u64));
    page.single(
        "cluster_problem",
        "1 if the node is out of touch with the first node, or shut out",
        Some(status.cluster_problem.is_some().into()),
    );
    page.add_certificate(status.certificate_expires, status.is_certificate_revoked);
    Ok(metrics.finish(page, status.replicas).await)
}

fn disk(data: &Path) -> (u64, Option<u64>) {
    let files = walkdir::WalkDir::new(data).into_iter().flatten().filter_map(|file| file.metadata().ok());
    let free = rustix::fs::statvfs(data).ok().map(|usage| usage.f_bavail.saturating_mul(usage.f_frsize));
    (files.map(|file| file.len()).sum(), free)
}

/// Prometheus's text format. The crate's own vectors would take the labels `a`, `bc` and `ab`, `c` for one series.
struct Page(String);

fn label(name: &str, value: &str) -> String {
    format!(r#"{name}="{}""#, value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n"))
}

impl Page {
    /// A name that ends in `_total` is a counter. Samples with the same labels are added up.
    fn add<'s, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; N],
        samples: impl IntoIterator<Item = ([&'s str; N], u64)>,
    ) {
        let mut series = BTreeMap::new();
        for (values, amount) in samples {
            pause();
            *series.entry(values).or_insert(0) += amount;
        }
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.0 += &format!("# HELP duologue_{name} {help}\n# TYPE duologue_{name} {kind}\n");
        for (values, amount) in series {
            pause();
            let pairs: Vec<_> = labels.into_iter().zip(values).map(|(name, value)| label(name, value)).collect();
            let pairs = if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
            self.0 += &format!("duologue_{name}{pairs} {amount}\n");
        }
    }

    fn single(&mut self, name: &str, help: &str, value: Option<u64>) {
        self.add(name, help, [], value.map(|value| ([], value)));
    }

    fn add_certificate(&mut self, expires: Option<u64>, is_revoked: bool) {
        self.single("certificate_expiry_timestamp_seconds", "When the node's certificate expires", expires);
        self.single("certificate_revoked", "1 if it has been revoked", Some(is_revoked.into()));
    }

    fn add_set(&mut self, set: &duologue_replica::Status) {
        let roles =
            [Role::Leader, Role::Follower, Role::Learner].map(|role| ([role.name()], u64::from(role == set.role)));
        self.add("replica_role", "1 for the role that this member has", ["role"], roles);
        self.single("replica_has_leader", "1 if this member hears a leader", Some((!set.members.is_empty()).into()));
        self.single(
            "replica_leader_changes_total",
            "The elections that this member has seen",
            Some(set.leader_changes),
        );
        let help = "How many more members may fail with the set still serving";
        self.single("replica_tolerated_failures", help, Some(set.tolerated_failures.into()));
        // The leader alone reports these, so that each is there once.
        let members = if set.role == Role::Leader { &set.members[..] } else { &[] };
        let mut add = |name, help, value: fn(&MemberStatus) -> u64| {
            self.add(name, help, ["member"], members.iter().map(|member| ([&*member.name], value(member))));
        };
        add("replica_connected", "1 if the member answers the leader", |member| member.is_connected.into());
        add("replica_lag_bytes", "What the leader's log has and the member lacks", |member| member.lag_bytes);
        add("replica_clock_wrong", "1 if its clock is a second or more off the leader's", |it| {
            it.has_wrong_clock().into()
        });
    }

    fn add_queues(&mut self, databases: &[Database]) {
        let mut add = |name, help, value: fn(&Queue) -> u64| {
            let queues =
                databases.iter().flat_map(|database| database.queues.iter().map(move |queue| (database, queue)));
            let samples = queues.map(|(database, queue)| ([&*database.name, &queue.schema, &queue.name], value(queue)));
            self.add(name, help, ["database", "schema", "queue"], samples);
        };
        add("queue_messages", "The messages that wait in a queue", |queue| queue.ready_messages);
        add("queue_oldest_message_age_seconds", "How long the oldest has waited", |queue| {
            queue.oldest_message_seconds.unwrap_or(0)
        });
        add("queue_received_messages_total", "The messages received and committed", |queue| queue.messages_received);
        add("queue_disabled", "1 if the queue is switched off", |queue| (!queue.is_enabled).into());
        add("queue_parked_groups", "The conversation groups that are parked", |queue| queue.parked_groups as u64);
        add("queue_resting_groups", "The conversation groups that wait for their next attempt", |queue| {
            queue.resting_groups as u64
        });
        add("queue_waiting_readers", "The sessions in WAITFOR", |queue| queue.waiting_readers as u64);
        add("queue_active_readers", "The activated procedures that run", |queue| queue.active_readers.into());
        add("queue_activation_failures_total", "The errors that stopped activated procedures", |queue| {
            queue.activation_failures
        });
    }

    fn add_topics(&mut self, databases: &[Database]) {
        let mut add = |name, help, value: fn(&Topic) -> u64| {
            let samples = databases
                .iter()
                .flat_map(|its| its.topics.iter().map(|topic| ([&*its.name, &topic.name], value(topic))));
            self.add(name, help, ["database", "topic"], samples);
        };
        add("topic_published_messages_total", "The messages published and committed", |topic| topic.published_messages);
        add("topic_messages", "The messages that a topic keeps", |topic| topic.kept_messages);
        add("topic_bytes", "Their size", |topic| topic.kept_bytes);
        add("topic_subscriptions", "The subscriptions that it serves", |topic| topic.subscriptions as u64);
        add("topic_lag_messages", "How far the slowest is behind", |topic| topic.greatest_lag);
        add("topic_lag_seconds", "The age of the oldest message that it lacks", |topic| {
            topic.behind_seconds.unwrap_or(0)
        });
    }

    fn add_databases(&mut self, databases: &[Database]) {
        let each =
            |value: fn(&Database) -> u64| databases.iter().map(move |database| ([&*database.name], value(database)));
        self.add("sent_messages_total", "The messages sent and committed", ["database"], each(|its| its.messages_sent));
        let help = "The messages in the transmission queue, held or on their way";
        self.add("transmission_queue_messages", help, ["database"], each(|its| its.transmission_messages));
        let help = "The committed messages that will never be received, and are kept";
        self.add("dead_letters", help, ["database"], each(|its| its.dead_letters));
        self.add("dead_letter_bytes", "Their size", ["database"], each(|its| its.dead_letter_bytes));
        let help = "The dead letters that DAYS or MAX_MB has removed";
        self.add("expired_dead_letters_total", help, ["database"], each(|its| its.expired_dead_letters));
        let held =
            databases.iter().flat_map(|its| its.held.iter().map(|held| ([&*its.name, held.cause], held.messages)));
        self.add("held_messages", "The messages that cannot be delivered yet", ["database", "cause"], held);
        let services = databases.iter().flat_map(|its| its.services.iter().map(move |service| (its, service)));
        let endpoints = services.flat_map(|(its, service)| {
            service.endpoints.iter().map(move |(state, count)| ([&*its.name, &service.name, state], *count))
        });
        self.add("endpoints", "The conversation endpoints", ["database", "service", "state"], endpoints);
    }

    fn add_links(&mut self, peers: &[Peer]) {
        let mut add = |name, help, value: fn(&Peer) -> u64| {
            let samples =
                peers.iter().map(|peer| ([&*peer.name, if peer.is_accepted { "in" } else { "out" }], value(peer)));
            self.add(name, help, ["peer", "direction"], samples);
        };
        add("links", "The open connections with other nodes", |peer| peer.links as u64);
        add("link_sent_bytes_total", "What connections have sent, open or closed", |peer| peer.sent_bytes);
        add("link_received_bytes_total", "What connections have received, open or closed", |peer| peer.received_bytes);
    }
}
