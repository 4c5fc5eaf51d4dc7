//! A node's HTTP interface: the JSON API, the metrics and the console. Each request is a session of the engine, so it
//! passes the same checks as one over TDS.
//!
//! Read [`serve`] first, then `reception`, which finds who answers a request, then `call`, which logs a request in and finds its transaction, then `dialogs`. The console is in
//! `../console`, and uses only the API. This crate is internal to Duologue.

mod body;
mod call;
mod connections;
mod console;
mod dialogs;
mod error;
mod exchange;
mod forward;
mod health;
mod leases;
mod messages;
mod metrics;
mod openapi;
mod queues;
mod reception;
mod results;
mod sql;
mod tokens;
mod topics;
mod verbatim;

use std::io;
use std::net::TcpListener;
use std::path::PathBuf;
use std::time::Duration;

use actix_web::middleware::{DefaultHeaders, from_fn};
use actix_web::{App, HttpResponse, HttpServer, guard, web};
pub use connections::FILES_PER_CONNECTION;
use duologue_engine::{Engine, Host};
use duologue_values::ErrorKind;
use error::{Failure, bad_request};
use exchange::Exchanges;
use leases::Leases;
use metrics::Metrics;
use reception::Reception;

pub const MAX_CONNECTIONS: usize = 4096;
/// A client that takes nothing of a response for this long is dropped.
const STALLED_READER: Duration = Duration::from_secs(60);
const SECURITY_HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Options {
    /// With it, the listener speaks only HTTPS.
    pub tls: Option<rustls::ServerConfig>,
    /// For the metrics of disk use.
    pub data: PathBuf,
    /// Any more wait to be accepted.
    pub connections: usize,
}

/// What the handlers of one engine share. There is one worker thread, since a leased session stays on the thread that opened it.
struct Api {
    engine: Engine,
    leases: Leases,
    metrics: Metrics,
}

/// Answers requests on a thread of its own, for as long as the returned future is polled.
pub fn serve(listener: TcpListener, host: Host, options: Options) -> io::Result<impl Future<Output = io::Result<()>>> {
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&listener).set_tcp_user_timeout(Some(STALLED_READER))?;
    let metrics = Metrics::new(options.data);
    let app = move || {
        let exchanges = Exchanges::default();
        App::new()
            .app_data(web::Data::new(Reception::new(host.clone(), metrics.clone())))
            .app_data(web::PathConfig::default().error_handler(|error, _| bad_request(error).into()))
            .app_data(web::QueryConfig::default().error_handler(|error, _| bad_request(error).into()))
            .configure(routes)
            .default_service(web::to(unknown))
            .wrap(from_fn(call::watch_lease))
            .wrap_fn(move |request, service| exchanges.run(request, service))
            .wrap(from_fn(reception::receive))
            .wrap(SECURITY_HEADERS.into_iter().fold(DefaultHeaders::new(), DefaultHeaders::add))
    };
    // Signals are the binary's to handle. A client that hangs up has its request dropped, which rolls it back.
    let server = HttpServer::new(app).workers(1).max_connections(options.connections).disable_signals();
    let server = server.h1_allow_half_closed(false).on_connect(connections::watch);
    Ok(match options.tls {
        Some(tls) => server.listen_rustls_0_23(listener, tls),
        None => server.listen(listener),
    }?
    .run())
}

fn routes(config: &mut web::ServiceConfig) {
    // actix leaves out the body of an answer to HEAD.
    let read = || web::route().guard(guard::Any(guard::Get()).or(guard::Head()));
    let (at, in_database) = (web::resource::<&str>, |rest| web::resource(format!("/v1/databases/{{database}}/{rest}")));
    config
        .service(at("/healthz").route(read().to(health::liveness)))
        .service(at("/readyz").route(read().to(health::readiness)))
        .service(at("/leaderz").route(read().to(health::leadership)))
        .service(at("/openapi.json").route(read().to(openapi::document)))
        .service(at("/").route(read().to(console::index)))
        .service(at("/console/{file:.*}").route(read().to(console::file)))
        .service(at("/metrics").route(read().to(metrics::scrape)))
        .service(at("/v1/status").route(read().to(metrics::status)))
        .service(at("/v1/replicas").route(read().to(metrics::replicas)))
        .service(at("/v1/cluster").route(read().to(metrics::cluster)))
        .service(at("/v1/history").route(read().to(metrics::history)))
        .service(at("/v1/sql").post(sql::run))
        .service(at("/v1/tokens").route(read().to(tokens::list)).post(tokens::create))
        .service(at("/v1/tokens/{id}").delete(tokens::revoke))
        .service(at("/v1/transactions").post(leases::begin))
        .service(at("/v1/transactions/{id}/commit").post(leases::commit))
        .service(at("/v1/transactions/{id}/rollback").post(leases::rollback))
        .service(at("/v1/transactions/{id}/extend").post(leases::extend))
        .service(in_database("dialogs").post(dialogs::begin))
        .service(in_database("dialogs/{handle}/messages").post(dialogs::send))
        .service(in_database("dialogs/{handle}/timer").post(dialogs::set_timer))
        .service(in_database("topics/{topic}/messages").post(topics::publish))
        .service(in_database("dialogs/{handle}/end").post(dialogs::end))
        .service(in_database("queues/{queue}/messages").route(read().to(queues::peek)))
        .service(in_database("queues/{queue}/receive").post(queues::receive));
}

async fn unknown() -> Result<HttpResponse, Failure> {
    Err(ErrorKind::UnknownResource.with("There is nothing at this path. /openapi.json lists what there is.").into())
}
