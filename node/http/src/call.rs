//! One request: who makes it, what it says, and the session that it runs in.

use std::time::Duration;

use actix_web::body::BoxBody;
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::header::{self, HeaderValue};
use actix_web::middleware::Next;
use actix_web::{FromRequest, HttpMessage, HttpRequest, HttpResponse, web};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use duologue_engine::{Claim, Session, TransactionRequest};
use duologue_governor::{aside, check, sized};
use duologue_values::{ErrorKind, SqlError};
use futures_util::StreamExt;
use futures_util::future::{LocalBoxFuture, OptionFuture};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};
use utoipa::IntoParams;

use crate::connections::BODY_PATIENCE;
use crate::error::{Failure, Result, bad_request};
use crate::forward::client_of;
use crate::leases::Attempt;
use crate::results::{self, transact};
use crate::{Api, verbatim};

const MAX_REQUEST_BYTES: usize = 64 << 20;
/// A request's body has [`BODY_PATIENCE`], and a second more for each so many bytes that have come.
const SLOWEST_BYTES_PER_SECOND: u64 = 16 << 10;
const MAX_IDEMPOTENCY_KEY_BYTES: usize = 255;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Within {
    /// The leased transaction to do it in. Without one, it commits at once. If it fails, the transaction's commit is refused.
    transaction: Option<String>,
}

struct Caller {
    node: web::Data<Api>,
    session: Session,
    has_password: bool,
    shut_out: Option<SqlError>,
}

impl Caller {
    async fn of(request: &HttpRequest) -> Result<Self> {
        // A path outside the API has no engine, and can still name a lease.
        let node =
            request.app_data::<web::Data<Api>>().ok_or_else(|| bad_request("its path takes no transaction"))?.clone();
        refuse_other_sites(request)?;
        let (opened, shut_out) = match log_in(&node, request, None).await {
            Err(error) if error.is(ErrorKind::CannotOpenDatabase) => {
                (log_in(&node, request, Some("master")).await, Some(error))
            }
            opened => (opened, None),
        };
        let (session, has_password) = opened.map_err(|error| {
            let mut failure = Failure::from(error);
            failure.asks_for_password =
                !request.headers().contains_key(header::REFERER) && text(request, "sec-fetch-site").is_none();
            failure
        })?;
        Ok(Self { node, session, has_password, shut_out })
    }
}

/// Tells a lease how each request that names it ends. It surrounds the routes, since a request also fails by a wrong path,
/// or by a body that is malformed or never arrives.
pub async fn watch_lease(request: ServiceRequest, next: Next<BoxBody>) -> actix_web::Result<ServiceResponse> {
    let query = web::Query::<Vec<(String, String)>>::from_query(request.query_string());
    let named = query.into_iter().flat_map(web::Query::into_inner).find(|(name, _)| name == "transaction");
    let Some((_, id)) = named.filter(|_| !request.path().starts_with("/v1/transactions/")) else {
        return next.call(request).await;
    };
    let caller = match Caller::of(request.request()).await {
        Ok(caller) => caller,
        Err(failure) => return Ok(request.error_response(failure)),
    };
    let attempt = caller.node.leases.attempt(&id, &caller.session);
    request.extensions_mut().insert(caller);
    let response = next.call(request).await?;
    attempt.into_iter().filter(|_| response.status().is_success()).for_each(Attempt::succeed);
    Ok(response)
}

/// A request whose caller has logged in. Its body is read only after that.
pub struct Call {
    pub node: web::Data<Api>,
    pub session: Session,
    pub has_password: bool,
    /// Why the session is not in its login's default database. As over TDS, a request may still name another.
    shut_out: Option<SqlError>,
    request: HttpRequest,
    body: String,
}

impl FromRequest for Call {
    type Error = Failure;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let (request, payload) = (request.clone(), payload.take());
        Box::pin(async move {
            let known = request.extensions_mut().remove();
            let Caller { node, mut session, has_password, shut_out } = match known {
                Some(caller) => caller,
                None => Caller::of(&request).await?,
            };
            session.describe_client(&client_of(&request).to_string(), text(&request, "user-agent").unwrap_or("HTTP"));
            let body = results::unless_killed(&mut session, async |_| read(payload).await).await?;
            let body =
                aside(body.len(), || String::from_utf8(body)).map_err(|_| bad_request("its body is not UTF-8"))?;
            Ok(Self { node, session, has_password, shut_out, request, body })
        })
    }
}

impl Call {
    /// No body is an empty object.
    pub fn json<T: DeserializeOwned + Send>(&self) -> Result<T> {
        let body = if self.body.is_empty() { "{}" } else { &self.body };
        // serde would also take an array, as the fields in their order.
        if !body.trim_start().starts_with('{') {
            return Err(bad_request("its body is not a JSON object"));
        }
        sized(body.len(), 2 * body.len(), || serde_json::from_str(body))?.map_err(bad_request)
    }

    /// A field as it was written, in a body that [`Self::json`] has accepted.
    pub fn verbatim(&self, field: &str) -> Option<&str> {
        let body = &self.body;
        aside(body.len(), || verbatim::member(body, field))
    }

    /// The body, which [`Self::json`] has accepted.
    pub fn written(&self) -> &str {
        &self.body
    }

    pub fn idempotency_key(&self) -> Option<&HeaderValue> {
        self.request.headers().get("idempotency-key")
    }

    /// Does `work` in the lease that the request names, or else in its own session.
    pub async fn run<T>(
        mut self,
        within: &Within,
        database: Option<&str>,
        work: impl AsyncFnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let work = async |session: &mut Session| {
            session.set_trace(text(&self.request, "traceparent"));
            results::enter(session, database).await?;
            work(session).await
        };
        match (&within.transaction, self.shut_out) {
            (Some(id), _) => self.node.leases.lend(id, self.session, work).await,
            (None, Some(error)) if database.is_none() => Err(error.into()),
            (None, _) => results::unless_killed(&mut self.session, work).await,
        }
    }

    /// As [`Self::run`], but all in one transaction, and a request that has been done under its `Idempotency-Key` only gets its answer again.
    pub async fn run_once(
        self,
        within: &Within,
        database: &str,
        work: impl AsyncFnOnce(&mut Session) -> Result<serde_json::Value>,
    ) -> Result<HttpResponse> {
        let key = self.idempotency_key().cloned();
        if key.as_ref().is_some_and(|key| !(1..=MAX_IDEMPOTENCY_KEY_BYTES).contains(&key.len())) {
            return Err(bad_request(format_args!("an Idempotency-Key has 1 to {MAX_IDEMPOTENCY_KEY_BYTES} bytes")));
        }
        let (path, body) = (self.request.path(), &self.body);
        let whole = || sized(body.len(), body.len(), || [path, " ", body].concat());
        let claimed = key.map(|key| whole().map(|request| (key, request))).transpose()?;
        let once = async |session: &mut Session| {
            let is_leased = session.transaction_id().is_some();
            if !is_leased {
                transact(session, TransactionRequest::Begin { name: None, isolation: None }).await?;
            }
            let claim = OptionFuture::from(
                claimed.as_ref().map(|(key, request)| session.claim(key.as_bytes(), request.as_bytes())),
            );
            let ticket = match claim.await.transpose()? {
                Some(Claim::Done(answer)) => return Ok((answer, true)),
                Some(Claim::New(ticket)) => Some(ticket),
                None => None,
            };
            // With `expect_errors` a lease can be committed after a failure, which must then have done nothing.
            let mark = is_leased.then(|| session.mark());
            let answer = work(session)
                .await
                .inspect_err(|_| mark.into_iter().for_each(|mark| session.undo_to(&mark)))?
                .to_string();
            ticket.map(|ticket| session.redeem(ticket, &answer)).transpose()?;
            if !is_leased {
                transact(session, TransactionRequest::Commit).await?;
            }
            Ok((answer, false))
        };
        let (answer, is_replay) = self.run(within, Some(database), once).await?;
        let mut response = HttpResponse::Ok();
        if is_replay {
            response.insert_header(("idempotent-replayed", "true"));
        }
        Ok(response.content_type("application/json").body(answer))
    }
}

fn text<'r>(request: &'r HttpRequest, name: &str) -> Option<&'r str> {
    request.headers().get(name)?.to_str().ok()
}

/// A browser says where a request comes from. Other clients say nothing, and have no password but their own.
fn refuse_other_sites(request: &HttpRequest) -> Result<()> {
    let host = text(request, "host").or(request.uri().authority().map(|authority| authority.as_str()));
    let is_own = match (text(request, "sec-fetch-site"), text(request, "origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, origin)| Some(origin) == host),
        (None, None) => true,
    };
    if is_own {
        Ok(())
    } else {
        Err(ErrorKind::ForeignOrigin.with("The API takes no requests from other sites' pages.").into())
    }
}

async fn log_in(node: &Api, request: &HttpRequest, database: Option<&str>) -> Result<(Session, bool), SqlError> {
    let (scheme, credentials) =
        text(request, "authorization").and_then(|value| value.split_once(' ')).unwrap_or_default();
    if scheme.eq_ignore_ascii_case("Bearer") {
        return Ok((node.engine.login_with_token(credentials.trim(), database)?, false));
    }
    let decoded = BASE64_STANDARD.decode(credentials.trim()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let pair =
        decoded.as_deref().filter(|_| scheme.eq_ignore_ascii_case("Basic")).and_then(|pair| pair.split_once(':'));
    let (user, password) =
        pair.ok_or_else(|| ErrorKind::LoginFailed.with("Give a login by Basic authentication, or a Bearer token."))?;
    let client = client_of(request);
    Ok((node.engine.login(user, password, database, client).await?, true))
}

async fn read(mut payload: Payload) -> Result<Vec<u8>> {
    let (mut body, started) = (Vec::new(), Instant::now());
    loop {
        let deadline = started + BODY_PATIENCE + Duration::from_secs(body.len() as u64 / SLOWEST_BYTES_PER_SECOND);
        let chunk = timeout_at(deadline, payload.next()).await.map_err(|_| bad_request("its body comes too slowly"))?;
        let Some(chunk) = chunk.transpose().map_err(bad_request)? else { return Ok(body) };
        if body.len() + chunk.len() > MAX_REQUEST_BYTES {
            return Err(ErrorKind::HttpLimit
                .with(format!("A request has at most {} MiB.", MAX_REQUEST_BYTES >> 20))
                .into());
        }
        body.extend_from_slice(&chunk);
        check()?;
    }
}
