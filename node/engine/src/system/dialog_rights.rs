//! What the conversation statements need, which depends on the values that they are given.

use duologue_broker::{Error, Handle, Opener, ServiceId, State};
use duologue_txn::catalog::{Class, Permission, Ruling};
use duologue_txn::{FIRST_USER_ID, PrincipalId};
use duologue_values::{ErrorKind, Result};

use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::catalog::need::{Link, Right};
use crate::catalog::rights::Rights;
use crate::catalog::securable::MISSING;
use crate::query::context::Context;

/// What is done with a conversation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Act {
    /// SEND, END or MOVE.
    Converse,
    CleanUp,
    SetTimer,
}

/// For a dialog that the session begins.
pub(crate) fn opener(cx: &Context<'_>) -> Opener {
    let user = if cx.session.is_dbo_here() { Some(PrincipalId::DBO) } else { cx.session.user() };
    let rights = cx.session.rights();
    let mut opener = Opener::new(rights.trusted_login().map(AsRef::as_ref), user.unwrap_or(PrincipalId::GUEST));
    if opener.login.is_none() {
        let original = Rights::of(rights.catalog.clone(), cx.session.identity.original);
        let logins = rights.login().into_iter().chain(original.login());
        opener.untrusted_logins = logins.map(|login| login.sid.clone()).collect();
    }
    opener
}

pub(crate) fn authorize_dialog(cx: &Context<'_>, from_service: &str, contract: &str) -> Result<()> {
    if cx.session.is_dbo_here() {
        return Ok(());
    }
    let catalog = cx.session.catalog();
    let database = catalog.database(cx.session.database.id).numbered()?;
    demand_queue_of(cx, database, database.services.find(from_service).numbered_for_use()?.id)?;
    let contract = database.contracts.find(contract).numbered_for_use()?;
    if contract.id.0 < FIRST_USER_ID {
        return Ok(());
    }
    cx.demand(
        database.id,
        Right::Use(Permission::References, Class::Contract.of(contract.id), Link::Caller),
        &contract.name,
    )
}

pub(crate) fn authorize_publishing(cx: &Context<'_>, topic: &str) -> Result<()> {
    if cx.session.is_dbo_here() {
        return Ok(());
    }
    let (catalog, database) = (cx.session.catalog(), cx.session.database.id);
    let id = catalog.database(database).numbered()?.services.named(topic).map_or(MISSING, |topic| topic.id.0);
    cx.demand(database, Right::Use(Permission::Send, Class::Service.of(id), Link::Caller), &topic.into())
}

/// A topic of the same database asks for no grant, as a service would not. But it gives away data, so a DENY holds.
pub(crate) fn authorize_subscribing(cx: &Context<'_>, topic: &str) -> Result<()> {
    let rights = cx.session.rights();
    let database = rights.catalog.database(cx.session.database.id).numbered()?;
    let ruling =
        || rights.token_in(database)?.ruling(Permission::Send, Class::Service.of(database.services.named(topic)?.id));
    if ruling() == Some(Ruling::Deny) { authorize_publishing(cx, topic) } else { Ok(()) }
}

pub(crate) fn authorize_on(cx: &mut Context<'_>, handle: Handle, act: Act) -> Result<()> {
    if cx.session.is_dbo_here() {
        return Ok(());
    }
    let catalog = cx.session.catalog();
    let database = catalog.database(cx.session.database.id).numbered()?;
    let endpoint = cx.session.transaction().endpoint(database.id, handle);
    let endpoint = endpoint.and_then(|found| found.ok_or(Error::UnknownHandle(handle))).numbered()?;
    let service = endpoint.identity.service;
    if act == Act::SetTimer {
        let right = Right::Use(Permission::Send, Class::Service.of(service), Link::Caller);
        return cx.demand(database.id, right, &endpoint.identity.service_name);
    }
    demand_queue_of(cx, database, service)?;
    // A closed endpoint is what keeps its dialog from being replayed.
    if act == Act::CleanUp && matches!(endpoint.state(), State::Closed | State::DisconnectedOutbound) {
        let refusal =
            |_| ErrorKind::CleanupDenied.with("Only db_owner may clean up a conversation that has been ended.");
        return cx.demand(database.id, Right::DbOwner, &database.name).map_err(refusal);
    }
    Ok(())
}

pub(crate) fn demand_queue_of(cx: &Context<'_>, database: &Database, service: ServiceId) -> Result<()> {
    match database.services.get(service).and_then(|service| database.object(service.queue)) {
        Some(queue) => cx.demand(
            database.id,
            Right::Use(Permission::Receive, Class::Object.of(queue.id), Link::Caller),
            &queue.name.name,
        ),
        None => cx.demand(database.id, Right::DbOwner, &"act on the conversations of a dropped service".into()),
    }
}
