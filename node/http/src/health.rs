//! What load balancers and orchestrators ask. Each member of a replica set answers for itself.

use std::time::Duration;

use actix_web::{HttpResponse, web};
use duologue_replica::Role;
use futures_util::future::try_join_all;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::Api;
use crate::error::RETRY_AFTER;
use crate::reception::Reception;

/// An arbiter that takes longer than this to get to a new task counts as stuck.
const STUCK_ARBITER: Duration = Duration::from_secs(1);

/// Whether the node answers
///
/// It waits for the log as any answer does, so a node whose disk hangs does not pass for healthy.
#[utoipa::path(get, path = "/healthz", operation_id = "health", security(()), responses((status = 200, body = String)))]
pub async fn liveness() -> &'static str {
    "ok\n"
}

/// Whether the node takes new messages
///
/// A member that does not lead is ready once it has caught up and knows a leader to send clients to.
#[utoipa::path(get, path = "/readyz", security(()), responses(
    (status = 200, body = String),
    (status = 503, body = String, description = "Its disk is nearly full, an arbiter is stuck, or its set has no leader"),
))]
pub async fn readiness(node: Option<web::Data<Api>>, reception: web::Data<Reception>) -> HttpResponse {
    verdict(match node {
        Some(node) => trouble_of(&node).await,
        None if reception.host.venue_now().await.is_none() => Some("the replica set has no leader"),
        None => {
            let is_learner = reception.host.replica().is_some_and(|replica| replica.status().role == Role::Learner);
            is_learner.then_some("this member has not caught up")
        }
    })
}

/// Whether this process serves clients itself
///
/// A lone node always does. Of a replica set, only the leader does.
#[utoipa::path(get, path = "/leaderz", security(()), responses(
    (status = 200, body = String),
    (status = 503, body = String, description = "It does not lead its set"),
))]
pub async fn leadership(node: Option<web::Data<Api>>) -> HttpResponse {
    verdict(node.is_none().then_some("this member does not lead"))
}

async fn trouble_of(node: &Api) -> Option<&'static str> {
    let broker = node.engine.broker();
    let heartbeats = broker.arbiters().iter().map(|arbiter| {
        let (beat, heard) = oneshot::channel();
        arbiter.spawn_fn(|| _ = beat.send(()));
        heard
    });
    if !matches!(timeout(STUCK_ARBITER, try_join_all(heartbeats)).await, Ok(Ok(_))) {
        return Some("an arbiter is stuck");
    }
    broker.store().is_nearly_full().then_some("the disk is nearly full")
}

fn verdict(trouble: Option<&str>) -> HttpResponse {
    let Some(trouble) = trouble else { return HttpResponse::Ok().content_type("text/plain").body("ok\n") };
    HttpResponse::ServiceUnavailable()
        .insert_header(RETRY_AFTER)
        .content_type("text/plain")
        .body(format!("{trouble}\n"))
}
