//! The events that definitions raise. One is sent in its statement's transaction, so a rollback takes it back.

use std::sync::Arc;

use duologue_broker::catalog::{Listener, Listeners};
use duologue_broker::xml;
use duologue_tsql::ast::{EndpointDdl, EventType, StatementKind};
use duologue_txn::DatabaseId;
use duologue_values::Result;

use super::broker::if_needed::is_needed;
use crate::catalog::Catalog;
use crate::catalog::errors::Numbered;
use crate::catalog::names::Here;
use crate::query::context::Context;
use crate::state::State;
use crate::system::functions::environment::SERVER_NAME;

mod broker;
mod objects;
mod security;

/// `database` is `None` for an event of the server.
pub(crate) fn listeners_to(catalog: &Catalog, database: Option<DatabaseId>, event: EventType) -> Listeners {
    let wants = |listener: &Listener| listener.types.iter().any(|wanted| event.is_within(*wanted));
    catalog.listeners(database).filter(|(_, its)| wants(its)).map(|(home, its)| (home, its.clone())).collect()
}

pub(crate) struct Event {
    kind: EventType,
    database: Option<DatabaseId>,
    /// Those that are particular to its kind.
    elements: String,
}

impl Event {
    /// `None` if there is no event of that name.
    pub fn new(name: &str, database: Option<DatabaseId>, elements: &[(&str, &str)]) -> Option<Self> {
        Some(Self { kind: EventType::named(name)?, database, elements: xml::elements(elements) })
    }

    /// What a statement will have done if it succeeds. Ask before it runs, while what it drops is still there.
    pub fn all_of(syntax: &StatementKind, session: &State) -> Vec<Self> {
        let site = Site::of(session);
        if site.catalog.databases().all(|database| database.listeners.is_empty()) {
            return Vec::new();
        }
        let of_database = |verb, name: &str| Self::new(&format!("{verb}_DATABASE"), None, &[("DatabaseName", name)]);
        let of_endpoint = |verb, name| Site::named(None, verb, "ENDPOINT", name);
        let event = match syntax {
            StatementKind::IfNeeded(inner) if is_needed(inner, session) => return Self::all_of(inner, session),
            StatementKind::BrokerDdl(statement) => return site.of_broker(statement),
            StatementKind::SecurityDdl(statement) => site.of_security(statement),
            StatementKind::EndpointDdl(statement) => match &**statement {
                EndpointDdl::Create { name, .. } => of_endpoint(CREATE, name),
                EndpointDdl::Alter { name, .. } => of_endpoint(ALTER, name),
                EndpointDdl::Drop(name) => of_endpoint(DROP, name),
            },
            StatementKind::CreateDatabase(create) => of_database(CREATE, &create.name),
            StatementKind::AlterDatabase(alter) => {
                of_database(ALTER, alter.name.as_deref().unwrap_or(&session.database.name))
            }
            StatementKind::DropDatabase { names, .. } => {
                return names
                    .iter()
                    .filter_map(|name| of_database(DROP, &site.catalog.database_named(name)?.name))
                    .collect();
            }
            other => return site.of_objects(other),
        };
        event.into_iter().collect()
    }

    fn and(mut self, elements: &[(&str, &str)]) -> Self {
        self.elements += &xml::elements(elements);
        self
    }

    /// One element that holds an element for each text.
    fn and_list<T: AsRef<str>>(mut self, outer: &str, inner: &str, texts: impl IntoIterator<Item = T>) -> Self {
        let inner: String = texts.into_iter().map(|text| xml::elements(&[(inner, text.as_ref())])).collect();
        self.elements += &format!("<{outer}>{inner}</{outer}>");
        self
    }
}

const CREATE: &str = "CREATE";
const ALTER: &str = "ALTER";
const DROP: &str = "DROP";

/// Where a statement runs.
struct Site {
    catalog: Arc<Catalog>,
    here: Here,
}

impl Site {
    fn of(session: &State) -> Self {
        Self { catalog: session.catalog(), here: session.here() }
    }

    /// For something that is in no schema. The event is named after the verb and the type.
    fn named(database: Option<DatabaseId>, verb: &str, object_type: &str, name: &str) -> Option<Event> {
        let event = format!("{verb}_{}", object_type.replace(' ', "_"));
        Event::new(&event, database, &[("ObjectName", name), ("ObjectType", object_type)])
    }

    fn named_here(&self, verb: &str, object_type: &str, name: &str) -> Option<Event> {
        Self::named(Some(self.here.database), verb, object_type, name)
    }
}

/// Events that are ready to be sent, each with those who listen to it.
pub(crate) struct Announcement(Vec<(Listeners, String)>);

impl Announcement {
    pub fn of(session: &State, events: impl IntoIterator<Item = Event>, command: &str) -> Self {
        let heard = events.into_iter().filter_map(|event| {
            let listeners = listeners_to(&session.catalog(), event.database, event.kind);
            (!listeners.is_empty()).then(|| (listeners, in_full(session, &event, command)))
        });
        Self(heard.collect())
    }

    pub async fn post(self, cx: &mut Context<'_>) -> Result<()> {
        for (listeners, elements) in self.0 {
            cx.transaction().raise_event(listeners, elements).await.numbered()?;
        }
        Ok(())
    }
}

fn in_full(session: &State, event: &Event, command: &str) -> String {
    let rights = session.rights();
    let login =
        rights.login().map(|login| login.name.clone()).or_else(|| Some(rights.actor.account(&rights.catalog)?.0));
    let mut text = xml::elements(&[
        ("EventType", event.kind.name),
        ("PostTime", &xml::time(session.node.broker().now())),
        ("SPID", &session.id.number().to_string()),
        ("ServerName", &SERVER_NAME),
        ("LoginName", &login.unwrap_or_default()),
    ]);
    if let Some(database) = event.database.and_then(|id| rights.catalog.database(id).ok()) {
        let user = rights.user_in(database).and_then(|user| database.principals.get(user));
        text += &xml::elements(&[("UserName", user.map_or("", |user| &user.name)), ("DatabaseName", &database.name)]);
    }
    let quoting = if session.options.quoted_identifier { "ON" } else { "OFF" };
    let options = format!(
        r#"ANSI_NULLS="ON" ANSI_NULL_DEFAULT="ON" ANSI_PADDING="ON" QUOTED_IDENTIFIER="{quoting}" ENCRYPTED="FALSE""#
    );
    let command = xml::elements(&[("CommandText", command)]);
    format!("{text}{}<TSQLCommand><SetOptions {options}/>{command}</TSQLCommand>", event.elements)
}
