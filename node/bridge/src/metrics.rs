//! `/metrics`, for Prometheus.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use actix_web::{App, HttpResponse, HttpServer, web};
use prometheus::{GaugeVec, IntCounter, IntGauge, Opts, Registry, TextEncoder};
use tokio::sync::Mutex;

use crate::error::Result;
use crate::postgres::PostgresLogin;

const FIXED: &str = "the metrics' names are valid and differ";

/// Each with its labels, its help, and a query that gives a service or an empty text, and a number.
const GAUGES: [(&str, &[&str], &str, &str); 6] = [
    (
        "outbox_rows",
        &[],
        "Sends, publishes, begins and ends that wait for the node",
        "SELECT '', count(*) FROM duologue.outbox",
    ),
    (
        "outbox_lag_seconds",
        &[],
        "The age of the first of them",
        "SELECT '', (SELECT extract(epoch FROM clock_timestamp() - written) FROM duologue.outbox ORDER BY id LIMIT 1)",
    ),
    (
        "inbox_messages",
        &["service"],
        "Messages that wait in PostgreSQL to be received",
        "SELECT name, (SELECT count(*) FROM duologue.inbox WHERE service_name = name) FROM duologue.services",
    ),
    (
        "inbox_lag_seconds",
        &["service"],
        "How long ago the first of them reached the node's queue",
        "SELECT name, (SELECT extract(epoch FROM clock_timestamp() - message_enqueue_time) FROM duologue.inbox
                    WHERE service_name = name ORDER BY queuing_order LIMIT 1) FROM duologue.services",
    ),
    (
        "resting_groups",
        &["service"],
        "Groups on which the function has failed",
        "SELECT name, (SELECT count(*) FROM duologue.resting_groups WHERE service_name = name) FROM duologue.services",
    ),
    ("dead_letters", &[], "Rows of duologue.dead_letters", "SELECT '', count(*) FROM duologue.dead_letters"),
];

#[derive(Clone)]
pub(crate) struct Metrics {
    registry: Registry,
    pub is_working: IntGauge,
    pub rounds: IntCounter,
    counters: [IntCounter; 3],
}

fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("duologue_bridge")
}

impl Metrics {
    pub fn new() -> Self {
        let is_working =
            IntGauge::with_opts(options("working", "1 while this bridge has the lead and reaches both sides"))
                .expect(FIXED);
        let [rounds, counters @ ..] = [
            ("rounds_total", "Exchanges with the node"),
            ("sent_total", "Rows of the outbox that the node has carried out"),
            ("refused_total", "Rows of the outbox that the node has refused"),
            ("received_total", "Messages that have been put into the inbox"),
        ]
        .map(|(name, help)| IntCounter::with_opts(options(name, help)).expect(FIXED));
        let registry = Registry::new();
        registry.register(Box::new(is_working.clone())).expect(FIXED);
        counters.iter().chain([&rounds]).for_each(|counter| registry.register(Box::new(counter.clone())).expect(FIXED));
        Self { registry, is_working, rounds, counters }
    }

    /// Sent, refused and received.
    pub fn count_round(&self, counts: [usize; 3]) {
        self.rounds.inc();
        self.counters.iter().zip(counts).for_each(|(counter, count)| counter.inc_by(count as u64));
    }

    pub fn serve(&self, listener: TcpListener, login: PostgresLogin) -> io::Result<()> {
        // One scrape at a time has a connection.
        let (metrics, login) = (self.clone(), Arc::new(Mutex::new(login)));
        let app = move || {
            let (metrics, login) = (metrics.clone(), login.clone());
            App::new().route("/metrics", web::get().to(move || metrics.clone().scrape(login.clone())))
        };
        tokio::spawn(HttpServer::new(app).workers(1).max_connections(64).disable_signals().listen(listener)?.run());
        Ok(())
    }

    /// Without PostgreSQL, its figures are absent.
    async fn scrape(self, login: Arc<Mutex<PostgresLogin>>) -> HttpResponse {
        let mut families = self.registry.gather();
        families.extend(backlog(&*login.lock().await).await.iter().flat_map(Registry::gather));
        HttpResponse::Ok()
            .content_type(prometheus::TEXT_FORMAT)
            .body(TextEncoder.encode_to_string(&families).expect(FIXED))
    }
}

async fn backlog(login: &PostgresLogin) -> Result<Registry> {
    let (connection, registry) = (login.connect().await?, Registry::new());
    for (name, labels, help, query) in GAUGES {
        let gauges = GaugeVec::new(options(name, help), labels).expect(FIXED);
        for row in connection
            .client
            .query(&format!("SELECT label::text, greatest(number, 0)::float8 FROM ({query}) AS q (label, number)"), &[])
            .await?
        {
            gauges.with_label_values(&[row.get::<_, &str>(0)][..labels.len()]).set(row.get(1));
        }
        registry.register(Box::new(gauges)).expect(FIXED);
    }
    Ok(registry)
}
