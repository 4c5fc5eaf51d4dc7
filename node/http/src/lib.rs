//! A node's HTTP interface, which answers `GET /healthz`. It has no TLS and no login, and shows no data.
//!
//! Read [`serve`] first. This crate is internal to Duologue.

use std::io;
use std::net::TcpListener;

use actix_web::http::header::{CacheControl, CacheDirective, ContentType};
use actix_web::{App, HttpResponse, HttpServer, web};
use duologue_engine::Engine;

const MAX_CONNECTIONS: usize = 1024;

/// Answers requests on a thread of its own, for as long as the returned future is polled.
pub fn serve(listener: TcpListener, engine: Engine) -> io::Result<impl Future<Output = io::Result<()>>> {
    let engine = web::Data::new(engine);
    let app = move || App::new().app_data(engine.clone()).service(web::resource("/healthz").get(health).head(health));
    // Signals are the binary's to handle.
    Ok(HttpServer::new(app).workers(1).max_connections(MAX_CONNECTIONS).disable_signals().listen(listener)?.run())
}

/// Waits for the log as any other answer does, so a node whose disk hangs does not pass for healthy.
async fn health(engine: web::Data<Engine>) -> HttpResponse {
    engine.settled().await;
    HttpResponse::Ok()
        .content_type(ContentType::plaintext())
        .insert_header(CacheControl(vec![CacheDirective::NoStore]))
        .body("ok\n")
}
