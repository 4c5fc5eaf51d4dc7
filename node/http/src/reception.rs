//! Finds who answers a request: this process's engine or, in a replica set, the leader's.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{Extensions, ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::AUTHORIZATION;
use actix_web::middleware::Next;
use actix_web::{HttpRequest, HttpResponse, ResponseError, web};
use duologue_engine::{Engine, Host, Venue};
use sha2::{Digest, Sha256};

use crate::Api;
use crate::connections::Busy;
use crate::error::Failure;
use crate::forward::{self, Forwarder};
use crate::leases::Leases;
use crate::metrics::Metrics;

const MOST_KNOWN_SCRAPERS: usize = 16;

/// The engine that serves, and its [`Api`] for the handlers to find.
type Seated = (Engine, Rc<Extensions>);

pub struct Reception {
    pub host: Host,
    metrics: Metrics,
    forwarder: Forwarder,
    api: Rc<RefCell<Option<Seated>>>,
    /// Hashes of the credentials that the leader last found good for metrics.
    scrapers: RefCell<VecDeque<[u8; 32]>>,
}

pub async fn receive(
    mut request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let reception = request.app_data::<web::Data<Reception>>().expect("the app has its reception").clone();
    let (busy, path) = (Busy::with(&request), request.match_info().as_str());
    let is_probe = matches!(path, "/healthz" | "/readyz" | "/leaderz");
    let is_scrape = path == "/metrics";
    let was_forwarded = forward::note_client(&reception.host, &request);
    let venue = if path.starts_with("/v1/") && !was_forwarded {
        reception.host.venue().await
    } else if is_probe || is_scrape || was_forwarded {
        reception.host.venue_now().await.ok_or_else(Host::no_leader)
    } else {
        return Ok(next.call(request).await?.map_into_boxed_body());
    };
    let response = match venue {
        Ok(Venue::Here(engine)) => {
            request.add_data_container(reception.api_of(&engine));
            return tokio::select! {
                biased;
                // What it has committed may or may not last, and an error would say that it has not.
                () = engine.kernel().closed() => Busy::hang_up(busy).await,
                response = next.call(request) => {
                    let response = response?;
                    if is_scrape {
                        reception.may_scrape(response.request(), response.status());
                    }
                    Ok(response.map_into_boxed_body())
                }
            };
        }
        _ if is_probe => return Ok(next.call(request).await?.map_into_boxed_body()),
        venue if is_scrape => reception.scrape(&request, venue.ok()).await,
        Ok(Venue::Elsewhere(leader, contact)) if !was_forwarded => {
            reception.forwarder.forward(&reception.host, (&leader, &contact), &mut request, busy).await
        }
        Ok(Venue::Elsewhere(..)) => Failure::from(Host::no_leader()).error_response(),
        Err(error) => Failure::from(error).error_response(),
    };
    Ok(request.into_response(response))
}

impl Reception {
    pub fn new(host: Host, metrics: Metrics) -> Self {
        Self { host, metrics, forwarder: Forwarder::default(), api: Rc::default(), scrapers: RefCell::default() }
    }

    fn api_of(&self, engine: &Engine) -> Rc<Extensions> {
        if let Some((_, api)) = self.api.borrow().as_ref().filter(|(known, _)| !known.kernel().is_closed()) {
            return api.clone();
        }
        self.metrics.observe(engine);
        let mut api = Extensions::new();
        api.insert(web::Data::new(Api {
            engine: engine.clone(),
            leases: Leases::default(),
            metrics: self.metrics.clone(),
        }));
        let (api, slot, kernel) = (Rc::new(api), self.api.clone(), engine.kernel().clone());
        slot.replace(Some((engine.clone(), api.clone())));
        actix_web::rt::spawn(async move {
            kernel.closed().await;
            slot.borrow_mut().take_if(|(engine, _)| engine.kernel().is_closed());
        });
        api
    }

    async fn scrape(&self, request: &ServiceRequest, venue: Option<Venue>) -> HttpResponse {
        let verdict = match venue {
            Some(Venue::Elsewhere(leader, contact)) => self.forwarder.authorize((&leader, &contact), request).await,
            _ => Err(Failure::from(Host::no_leader()).error_response()),
        };
        let may_scrape =
            self.may_scrape(request.request(), verdict.as_ref().map_or_else(HttpResponse::status, |()| StatusCode::OK));
        match (verdict, self.host.replica()) {
            (_, Some(replica)) if may_scrape => self.metrics.of_follower(replica).await,
            (verdict, _) => verdict.err().unwrap_or_else(|| Failure::from(Host::no_leader()).error_response()),
        }
    }

    /// Only a leader knows the logins. Its last `verdict` on some credentials holds while there is none, since that is
    /// when the metrics matter most.
    fn may_scrape(&self, request: &HttpRequest, verdict: StatusCode) -> bool {
        let credentials = request.headers().get(AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
        let (hash, mut scrapers): ([u8; 32], _) = (Sha256::digest(credentials).into(), self.scrapers.borrow_mut());
        if !verdict.is_server_error() {
            scrapers.retain(|known| *known != hash);
        }
        if verdict.is_success() {
            scrapers.truncate(MOST_KNOWN_SCRAPERS - 1);
            scrapers.push_front(hash);
        }
        scrapers.contains(&hash)
    }
}
