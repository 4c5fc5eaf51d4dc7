//! What the conversation statements need, which depends on the values that they are given.

use std::cell::RefCell;

use duologue_broker::{Error, Handle, NewDialog, Opener, ServiceId, State};
use duologue_txn::catalog::{Class, Permission};
use duologue_txn::{FIRST_USER_ID, PrincipalId};
use duologue_values::{ErrorKind, Result};
use foldhash::HashMap;

use super::{Link, Right, Rights};
use crate::catalog::Database;
use crate::messaging::Numbered;
use crate::run::Context;

/// What is done with a conversation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Act {
    /// SEND, END or MOVE.
    Converse,
    CleanUp,
    SetTimer,
}

impl Context<'_> {
    /// For a dialog that the session begins.
    pub fn opener(&self) -> Opener {
        let user = if self.session.is_dbo_here() { Some(PrincipalId::DBO) } else { self.session.user() };
        let rights = self.session.rights();
        let mut opener = Opener::new(rights.trusted_login().map(AsRef::as_ref), user.unwrap_or(PrincipalId::GUEST));
        if opener.login.is_none() {
            let logins =
                rights.login().into_iter().chain(rights.catalog.master().logins.get(self.session.identity.login));
            opener.untrusted_logins = logins.map(|login| login.sid.clone()).collect();
        }
        opener
    }

    pub fn authorize_dialog(&self, dialog: &NewDialog<'_>) -> Result<()> {
        if self.session.is_dbo_here() {
            return Ok(());
        }
        let catalog = self.session.catalog();
        let database = catalog.database(self.session.database.id).numbered()?;
        self.demand_queue_of(database, database.services.find(dialog.from_service).numbered_for_use()?.id)?;
        let contract = database.contracts.find(dialog.contract).numbered_for_use()?;
        if contract.id.0 < FIRST_USER_ID {
            return Ok(());
        }
        self.demand(
            database.id,
            Right::Use(Permission::References, Class::Contract.of(contract.id), Link::Caller),
            &contract.name,
        )
    }

    pub fn authorize_on(&mut self, handle: Handle, act: Act) -> Result<()> {
        if self.session.is_dbo_here() {
            return Ok(());
        }
        let catalog = self.session.catalog();
        let database = catalog.database(self.session.database.id).numbered()?;
        let endpoint = self.session.transaction().endpoint(database.id, handle);
        let endpoint = endpoint.and_then(|found| found.ok_or(Error::UnknownHandle(handle))).numbered()?;
        let service = endpoint.identity.service;
        if act == Act::SetTimer {
            let right = Right::Use(Permission::Send, Class::Service.of(service), Link::Caller);
            return self.demand(database.id, right, &endpoint.identity.service_name);
        }
        self.demand_queue_of(database, service)?;
        // A closed endpoint is what keeps its dialog from being replayed.
        if act == Act::CleanUp && matches!(endpoint.state(), State::Closed | State::DisconnectedOutbound) {
            let refusal =
                |_| ErrorKind::CleanupDenied.with("Only db_owner may clean up a conversation that has been ended.");
            return self.demand(database.id, Right::DbOwner, &database.name).map_err(refusal);
        }
        Ok(())
    }

    pub fn demand_queue_of(&self, database: &Database, service: ServiceId) -> Result<()> {
        match database.services.get(service).and_then(|service| database.object(service.queue)) {
            Some(queue) => self.demand(
                database.id,
                Right::Use(Permission::Receive, Class::Object.of(queue.id), Link::Caller),
                &queue.name.name,
            ),
            None => self.demand(database.id, Right::DbOwner, &"act on the conversations of a dropped service".into()),
        }
    }
}

impl Rights {
    /// Picks the services whose conversations the caller may see. With `reads_bodies`, that takes RECEIVE on their queues.
    pub fn sees_conversations(&self, database: &Database, reads_bodies: bool) -> impl Fn(ServiceId) -> bool + use<> {
        let sees_all = self.token_in(database).is_some_and(|token| token.includes(PrincipalId::DB_OWNER));
        let (rights, database, judged) = (self.clone(), database.id, RefCell::new(HashMap::default()));
        let judge = move |service| {
            let database = rights.catalog.database(database).ok()?;
            let (token, queue) = (rights.token_in(database)?, Class::Object.of(database.services.get(service)?.queue));
            Some(if reads_bodies { token.permits(Permission::Receive, queue) } else { token.sees(queue) })
        };
        move |service| sees_all || *judged.borrow_mut().entry(service).or_insert_with(|| judge(service) == Some(true))
    }
}
