//! Leased transactions: sessions that outlast their request, until they end or their time runs out.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use actix_web::web;
use duologue_engine::{Session, TransactionRequest};
use duologue_governor::Fiber;
use duologue_values::ErrorKind;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::call::Call;
use crate::error::{ErrorBody, Failure, Result, bad_request};
use crate::results::{enter, transact};

const DEFAULT_SECONDS: u32 = 30;
const MOST_SECONDS: u32 = 3600;
const MOST_LEASES: usize = 4096;

#[derive(Clone, Default)]
pub struct Leases(Rc<RefCell<HashMap<String, Lease>>>);

struct Lease {
    login: i64,
    /// `None` while a request has it.
    session: Option<Session>,
    expires: watch::Sender<Instant>,
    /// The requests in it that have begun, and have not succeeded.
    undone: Rc<Cell<usize>>,
}

/// A request in a lease. It counts as failed until it is known not to have.
pub struct Attempt(Rc<Cell<usize>>);

impl Attempt {
    pub fn succeed(self) {
        self.0.update(|undone| undone - 1);
    }
}

impl Lease {
    fn take_session(&mut self) -> Result<Session> {
        self.session.take().ok_or_else(|| ErrorKind::LeaseBusy.with("Another request is using the transaction.").into())
    }
}

pub fn duration(seconds: Option<u32>) -> Result<Duration> {
    match seconds.unwrap_or(DEFAULT_SECONDS) {
        seconds @ 1..=MOST_SECONDS => Ok(Duration::from_secs(seconds.into())),
        _ => Err(bad_request(format_args!("lease_seconds is from 1 to {MOST_SECONDS}"))),
    }
}

impl Leases {
    /// Asked before anything is received, so that a refusal does not count against a message.
    pub fn check_room(&self) -> Result<()> {
        let is_full = self.0.borrow().len() >= MOST_LEASES;
        if is_full {
            Err(ErrorKind::TooManyConnections.with(format!("A node has at most {MOST_LEASES} leases.")).into())
        } else {
            Ok(())
        }
    }

    /// Gives the lease's id. Dropping the session is what rolls its transaction back.
    pub fn grant(&self, session: Session, duration: Duration) -> String {
        let (id, (expires, mut changes)) =
            (Uuid::new_v4().simple().to_string(), watch::channel(Instant::now() + duration));
        let (killed, ending) = (session.killed(), Ending { leases: self.clone(), id: id.clone() });
        self.0.borrow_mut().insert(
            id.clone(),
            Lease { login: session.login_id(), session: Some(session), expires, undone: Rc::default() },
        );
        // On a fiber, since a rollback may be long.
        actix_web::rt::spawn(Fiber::new(Box::pin(async move {
            let _ending = ending;
            let expiry = async {
                loop {
                    let expires = *changes.borrow_and_update();
                    tokio::select! {
                        () = sleep_until(expires) => break,
                        changed = changes.changed() => if changed.is_err() { break },
                    }
                }
            };
            tokio::select! { () = killed => {}, () = expiry => {} }
        })));
        id
    }

    /// `None` unless the lease is the caller's.
    pub fn attempt(&self, id: &str, caller: &Session) -> Option<Attempt> {
        let undone = self.with(id, caller, |lease| Ok(lease.undone.clone())).ok()?;
        undone.update(|undone| undone + 1);
        Some(Attempt(undone))
    }

    /// The lease ends unless `work` runs to its end in time, and leaves the same transaction open.
    pub async fn lend<T>(
        &self,
        id: &str,
        caller: Session,
        work: impl AsyncFnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let (mut session, mut changes, undone) =
            self.with(id, &caller, |lease| Ok((lease.take_session()?, lease.expires.subscribe(), lease.undone.get())))?;
        // This request is one of them.
        session.bar_commit(undone > 1);
        drop(caller);
        let (ending, transaction) = (Ending { leases: self.clone(), id: id.to_owned() }, session.transaction_id());
        let outcome = tokio::select! {
            biased;
            outcome = work(&mut session) => outcome,
            _ended = changes.wait_for(|_| false) => return Err(gone()),
        };
        if session.transaction_id() == transaction {
            self.0.borrow_mut().get_mut(id).ok_or_else(gone)?.session = Some(session);
            ending.call_off();
        }
        outcome
    }

    /// Ends the lease and keeps its transaction, which can then no longer expire. Also tells whether a request has failed.
    fn redeem(&self, id: &str, caller: &Session) -> Result<(Session, bool)> {
        let redeemed = self.with(id, caller, |lease| Ok((lease.take_session()?, lease.undone.get() > 0)))?;
        self.0.borrow_mut().remove(id);
        Ok(redeemed)
    }

    fn with<T>(&self, id: &str, caller: &Session, act: impl FnOnce(&mut Lease) -> Result<T>) -> Result<T> {
        let is_callers =
            |lease: &&mut Lease| lease.login == caller.login_id() && Instant::now() < *lease.expires.borrow();
        act(self.0.borrow_mut().get_mut(id).filter(is_callers).ok_or_else(gone)?)
    }
}

/// Ends a lease when it is dropped.
struct Ending {
    leases: Leases,
    id: String,
}

impl Ending {
    fn call_off(mut self) {
        self.id.clear();
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        // It is dropped after the borrow has ended, since that may pause.
        let _lease = self.leases.0.borrow_mut().remove(&self.id);
    }
}

fn gone() -> Failure {
    ErrorKind::UnknownResource
        .with("The caller has no such transaction. It has ended, or has expired and been rolled back. A commit of it that got no answer may have succeeded.")
        .into()
}

#[derive(Serialize, ToSchema)]
pub struct Empty {}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTransaction {
    /// For batches that name none. The default is the login's own.
    database: Option<String>,
    /// The default is 30.
    #[schema(minimum = 1, maximum = 3600)]
    lease_seconds: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct Leased {
    transaction: String,
}

/// Begin a leased transaction, with nothing received
#[utoipa::path(post, path = "/v1/transactions", request_body = Option<NewTransaction>, responses((status = 200, body = Leased)))]
pub async fn begin(mut call: Call) -> Result<web::Json<Leased>> {
    let NewTransaction { database, lease_seconds } = call.json()?;
    let lease = duration(lease_seconds)?;
    call.node.leases.check_room()?;
    enter(&mut call.session, database.as_deref()).await?;
    transact(&mut call.session, TransactionRequest::Begin { name: None, isolation: None }).await?;
    Ok(web::Json(Leased { transaction: call.node.leases.grant(call.session, lease) }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    /// Commit even if a request in the transaction has failed.
    expect_errors: Option<bool>,
}

/// Commit a leased transaction
#[utoipa::path(post, path = "/v1/transactions/{id}/commit", params(("id" = String, Path)), request_body = Option<Commit>, responses(
    (status = 200, body = Empty),
    (status = 409, body = ErrorBody, description = "A request in it has failed, so it is rolled back (49016); or one is running (49012)"),
))]
pub async fn commit(call: Call, id: web::Path<String>) -> Result<web::Json<Empty>> {
    let Commit { expect_errors } = call.json()?;
    // An expiry in the middle of a commit would report a rollback of what has been written.
    let (mut session, has_failed) = call.node.leases.redeem(&id, &call.session)?;
    if has_failed && expect_errors != Some(true) {
        transact(&mut session, TransactionRequest::Rollback { name: None }).await?;
        let message = "A request in the transaction has failed, so it is rolled back. \
            To commit after errors, give {\"expect_errors\": true}.";
        return Err(ErrorKind::LeaseFailed.with(message).into());
    }
    session.bar_commit(false);
    // SQL in the lease may have begun further levels.
    while session.transaction_id().is_some() {
        transact(&mut session, TransactionRequest::Commit).await?;
    }
    Ok(web::Json(Empty {}))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    /// Kept as the last error of the groups that it has received from. It is cut at 2,000 characters.
    reason: Option<String>,
    /// Those groups rest for so long, in place of the queue's back-off. The rollback then switches no queue off.
    #[schema(minimum = 0, maximum = 2_147_483_647)]
    retry_after_seconds: Option<f64>,
}

/// Roll a leased transaction back
#[utoipa::path(post, path = "/v1/transactions/{id}/rollback", params(("id" = String, Path)), request_body = Option<Rollback>,
 responses((status = 200, body = Empty)))]
pub async fn rollback(call: Call, id: web::Path<String>) -> Result<web::Json<Empty>> {
    let Rollback { reason, retry_after_seconds } = call.json()?;
    if retry_after_seconds.is_some_and(|seconds| !(0.0..=i32::MAX.into()).contains(&seconds)) {
        return Err(bad_request(format_args!("retry_after_seconds is from 0 to {}", i32::MAX)));
    }
    let roll_back = async |session: &mut Session| {
        session.explain_rollback(reason.as_deref(), retry_after_seconds.map(Duration::from_secs_f64));
        transact(session, TransactionRequest::Rollback { name: None }).await
    };
    call.node.leases.lend(&id, call.session, roll_back).await.map(|()| web::Json(Empty {}))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Extension {
    /// From now. The default is 30.
    #[schema(minimum = 1, maximum = 3600)]
    lease_seconds: Option<u32>,
}

/// Give a leased transaction more time
#[utoipa::path(post, path = "/v1/transactions/{id}/extend", params(("id" = String, Path)), request_body = Option<Extension>,
    responses((status = 200, body = Empty)))]
pub async fn extend(call: Call, id: web::Path<String>) -> Result<web::Json<Empty>> {
    let expires = Instant::now() + duration(call.json::<Extension>()?.lease_seconds)?;
    call.node.leases.with(&id, &call.session, |lease| Ok(lease.expires.send_replace(expires)))?;
    Ok(web::Json(Empty {}))
}
