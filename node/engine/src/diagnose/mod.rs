//! `duologue.diagnose`: says what is wrong with a dialog or a database, where, and what mends it.
//!
//! A [`Probe`] takes the way that a message would, from node to node and back, and asks each router where it leads.
//! `terms` compares the two sides' contracts, `health` looks at queues and endpoints, and `route_faults` words the rest.

mod finding;
mod health;
mod probe;
mod report;
mod route_faults;
mod terms;

use std::collections::BTreeSet;
use std::sync::Arc;

use duologue_broker::catalog::{Database, Permission, Securable};
use duologue_broker::{ConversationId, DatabaseId, Endpoint, Error, Handle, Journey, Role, State};
use duologue_values::{ErrorKind, Result, SqlType, Value};
use futures_util::future::try_join_all;

use finding::Finding;
use probe::Probe;
pub(crate) use probe::serve;

use crate::messaging::Numbered;
use crate::run::Context;
use crate::security::Right;
use crate::system_procedures::Work;
use crate::{Column, Done, DoneKind, Engine};

pub(crate) const PROCEDURE: Work = Work::Native {
    parameters: "@conversation_handle uniqueidentifier = NULL, @from_service sysname = NULL, \
                 @to_service nvarchar(256) = NULL, @contract sysname = NULL, @verbose bit = 0",
    body: |cx, arguments| Box::pin(run(cx, arguments)),
};

const COLUMNS: [(&str, SqlType); 5] = [
    ("level", SqlType::nvarchar(10)),
    ("node", SqlType::NVARCHAR_MAX),
    ("database_name", SqlType::NVARCHAR_MAX),
    ("problem", SqlType::NVARCHAR_MAX),
    ("fix", SqlType::NVARCHAR_MAX),
];

/// Of a whole database it follows so many dialogs that are held, and so many others.
const MOST_PROBES: usize = 32;
const ENDPOINTS_SAMPLED: usize = 256;

async fn run(cx: &mut Context<'_>, arguments: Vec<Value>) -> Result<i32> {
    cx.demand(DatabaseId::MASTER, Right::Hold(Permission::ViewServerState, Securable::SERVER), &"".into())?;
    let (engine, catalog) = (cx.session.engine.clone(), cx.session.catalog());
    let database = catalog.database(cx.session.database.id).numbered()?;
    let mut findings = match (arguments[0].as_guid(), [1, 2, 3].map(|place| arguments[place].as_str())) {
        (None, [None, None, None]) => of_database(&engine, database).await?,
        (Some(handle), [None, None, None]) => {
            let endpoint = engine.broker().begin().endpoint(database.id, Handle(handle));
            let endpoint = endpoint.and_then(|found| found.ok_or(Error::UnknownHandle(Handle(handle)))).numbered()?;
            of_conversation(&engine, database, &endpoint, arguments[4] == Value::Bit(true)).await?
        }
        (None, [Some(from), Some(to), contract]) => {
            let journey = Journey {
                conversation: ConversationId::random(),
                sender: Role::Initiator,
                from_service: database.services.find(from).numbered_for_use()?.name.clone(),
                from_broker: database.options.broker,
                to_service: to.into(),
                to_broker: None,
                contract: database.contracts.find(contract.unwrap_or("DEFAULT")).numbered_for_use()?.name.clone(),
            };
            Probe::new(&engine, database, journey).follow(&engine, Some(database.id)).await?.findings
        }
        _ => {
            let message = "Give @conversation_handle, or @from_service with @to_service, or nothing.";
            return Err(ErrorKind::BadDiagnosis.with(message));
        }
    };
    findings.extend(health::of_transmission_queue(&engine, database).await?);
    let mut seen = BTreeSet::new();
    findings.iter_mut().for_each(|finding| finding.place_at(finding::LOCAL));
    findings.retain(|finding| seen.insert(finding.clone()));
    findings.sort_by_key(|finding| finding.level);

    cx.session.has_news = true;
    cx.out.columns(&COLUMNS.map(|(name, ty)| Column { name: name.into(), ty, nullable: true }));
    findings.iter().for_each(|finding| cx.out.row(&finding.row()));
    let rows = (!cx.session.options.no_count).then_some(findings.len() as u64);
    cx.out.done(Done { kind: DoneKind::Select, rows, failed: false, in_procedure: true });
    Ok(0)
}

async fn of_conversation(
    engine: &Engine,
    database: &Arc<Database>,
    endpoint: &Endpoint,
    is_verbose: bool,
) -> Result<Vec<Finding>> {
    let mut findings = health::of_endpoint(engine, database, endpoint).await?;
    findings.extend(is_verbose.then(|| health::describe(database, endpoint)));
    if is_verbose
        || matches!(endpoint.state(), State::StartedOutbound | State::Conversing | State::DisconnectedOutbound)
    {
        let mut probe = Probe::new(engine, database, Journey::from(endpoint, database.options.broker));
        probe.is_verbose = is_verbose;
        let status = engine.broker().begin().inspect(database.id).transmission_status(endpoint.identity.handle).await;
        probe.status = status
            .numbered()?
            .filter(|cause| health::level_if_unseen_by_probe(cause).is_none())
            .map(|cause| cause.to_string());
        findings.extend(probe.follow(engine, Some(database.id)).await?.findings);
    }
    Ok(findings)
}

async fn of_database(engine: &Engine, database: &Arc<Database>) -> Result<Vec<Finding>> {
    let held = engine.broker().transmission_health(database.id).await.numbered()?.held;
    let mut samples: Vec<_> = held.into_iter().take(MOST_PROBES).map(|held| held.oldest).collect();
    let mut kinds = BTreeSet::new();
    for endpoint in engine.broker().begin().inspect(database.id).endpoints().take(ENDPOINTS_SAMPLED) {
        let endpoint = endpoint.numbered()?;
        let kind = (endpoint.identity.service, endpoint.identity.far_service.clone(), endpoint.identity.contract);
        if endpoint.state() == State::Conversing && kinds.len() < MOST_PROBES && kinds.insert(kind) {
            samples.push(endpoint);
        }
    }
    let mut findings = health::of_database(engine, database).await?;
    let followed =
        try_join_all(samples.iter().map(|endpoint| of_conversation(engine, database, endpoint, false))).await?;
    findings.extend(followed.into_iter().flatten());
    Ok(findings)
}
