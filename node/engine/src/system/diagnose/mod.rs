//! `duologue.diagnose`: says what is wrong with a dialog or a database, where, and what mends it.
//!
//! A [`Probe`] takes the way that a message would, from node to node and back, and asks each router where it leads.
//! `terms` compares the two sides' contracts, `queues` and `health` look at a node's state, and `route_faults` words the
//! rest. `fix` has every statement that a finding can offer.

mod bridges;
mod finding;
mod fix;
mod health;
mod probe;
mod queues;
mod replicas;
mod report;
mod requester;
mod route_faults;
mod sample;
mod terms;
mod topics;

use std::collections::BTreeSet;

use duologue_broker::{ConversationId, DialogPath, Error, Handle, Role, State};
use duologue_txn::DatabaseId;
use duologue_txn::catalog::{Permission, Securable};
use duologue_values::{ErrorKind, Result, SqlType, Value};
use finding::{Finding, Level};
pub use fix::FixKind;
use futures_util::future::{OptionFuture, try_join_all};
use probe::Probe;
pub(crate) use probe::answer;
use report::Report;
use requester::{Caller, Requester};
use sample::{MOST_ENDPOINTS, MOST_PROBES, Sample, Samples};

use super::dialog_rights::opener;
use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::catalog::need::Right;
use crate::output::{Column, Done, DoneKind};
use crate::query::context::Context;

const COLUMNS: [(&str, SqlType); 5] = [
    ("level", SqlType::nvarchar(10)),
    ("node", SqlType::NVARCHAR_MAX),
    ("database_name", SqlType::NVARCHAR_MAX),
    ("problem", SqlType::NVARCHAR_MAX),
    ("fix", SqlType::NVARCHAR_MAX),
];

pub(crate) const PARAMETERS: &str = "@conversation_handle uniqueidentifier = NULL, @from_service sysname = NULL, \
    @to_service nvarchar(256) = NULL, @contract sysname = NULL, @verbose bit = 0";

pub(crate) async fn run(cx: &mut Context<'_>, arguments: Vec<Value>) -> Result<i32> {
    cx.demand(DatabaseId::MASTER, Right::Hold(Permission::ViewServerState, Securable::SERVER), &"".into())?;
    let caller = Caller { rights: cx.session.rights(), session: cx.session.id.number() };
    let requester = &Requester { node: cx.session.node.clone(), caller: Some(caller) };
    let (broker, catalog) = (requester.broker(), cx.session.catalog());
    let database = catalog.database(cx.session.database.id).numbered()?;
    let mut findings = match (arguments[0].as_guid(), [1, 2, 3].map(|place| arguments[place].as_str())) {
        (None, [None, None, None]) => [bridges::away(cx, database)?, of_database(requester, database).await?].concat(),
        (Some(handle), [None, None, None]) => {
            let endpoint = broker.begin().endpoint(database.id, Handle(handle));
            let endpoint = endpoint.and_then(|found| found.ok_or(Error::UnknownHandle(Handle(handle)))).numbered()?;
            let sample = Sample::of(&broker.begin().inspect(database.id), endpoint)?;
            of_sample(requester, database, &sample, arguments[4] == Value::Bit(true)).await?
        }
        (None, [Some(from), Some(to), contract]) => {
            let path = DialogPath {
                conversation: ConversationId::random(),
                sender: Role::Initiator,
                from_service: database.services.find(from).numbered_for_use()?.name.clone(),
                from_broker: database.options.broker,
                to_service: to.into(),
                to_broker: None,
                contract: database.contracts.find(contract.unwrap_or("DEFAULT")).numbered_for_use()?.name.clone(),
            };
            there_and_back(requester, database, Probe::new(broker, database, path, Some(opener(cx)))).await?.findings
        }
        _ => {
            let message = "Give @conversation_handle, or @from_service with @to_service, or nothing.";
            return Err(ErrorKind::BadDiagnosis.with(message));
        }
    };
    findings.extend(health::of_transmission_queue(broker, database).await?);
    let mut seen = BTreeSet::new();
    findings.iter_mut().for_each(|finding| finding.place_at(finding::LOCAL));
    findings.retain(|finding| seen.insert(finding.clone()));
    findings.sort_by_key(|finding| finding.level);

    cx.session.has_news = true;
    cx.out.columns(&COLUMNS.map(|(name, ty)| Column::new(name, ty, true)));
    findings.iter().for_each(|finding| cx.out.row(&finding.row()));
    let rows = (!cx.session.options.no_count).then_some(findings.len() as u64);
    cx.out.done(Done { kind: DoneKind::Select, rows, failed: false, in_procedure: true });
    Ok(0)
}

/// Follows the probe, and looks at the queue that replies come to.
async fn there_and_back(requester: &Requester, database: &Database, probe: Probe) -> Result<Report> {
    let service = database.services.named(&probe.path.from_service);
    let own =
        OptionFuture::from(service.map(|service| queues::of_queue(requester, database, service))).await.transpose()?;
    let mut report = probe.follow(requester, Some(database.id)).await?;
    report.findings.extend(own.flatten());
    Ok(report)
}

async fn of_sample(
    requester: &Requester,
    database: &Database,
    sample: &Sample,
    is_verbose: bool,
) -> Result<Vec<Finding>> {
    let (broker, Sample { endpoint, answered }) = (requester.broker(), sample);
    let mut findings = health::of_endpoint(requester, database, endpoint).await?;
    findings.extend(is_verbose.then(|| health::describe(database, endpoint)));
    let is_open = matches!(endpoint.state(), State::StartedOutbound | State::Conversing | State::DisconnectedOutbound);
    if !is_open && !is_verbose {
        return Ok(findings);
    }
    let path = DialogPath::from(endpoint, database.options.broker);
    let mut probe = Probe::new(broker, database, path, endpoint.opener().cloned());
    (probe.is_verbose, probe.answered) = (is_verbose, answered.keys().copied().collect());
    let status = broker.begin().inspect(database.id).transmission_status(endpoint.identity.handle).await.numbered()?;
    probe.status =
        status.filter(|cause| health::level_if_unseen_by_probe(cause).is_none()).map(|cause| cause.to_string());
    let report = there_and_back(requester, database, probe).await?;
    findings.extend(report.findings);
    for handle in report.forgotten.iter().filter_map(|conversation| answered.get(conversation)) {
        // It may have ended in the usual way while the probe was out.
        let open =
            broker.begin().endpoint(database.id, *handle).numbered()?.filter(|its| its.state() == State::Conversing);
        findings.extend(open.map(|endpoint| health::far_end_gone(database, &endpoint)));
    }
    Ok(findings)
}

async fn of_database(requester: &Requester, database: &Database) -> Result<Vec<Finding>> {
    let Samples { samples, is_partial } = sample::of_database(requester.broker(), database.id).await?;
    let mut findings = health::of_database(requester, database).await?;
    findings.extend(replicas::of_set(&requester.node));
    let followed = try_join_all(samples.iter().map(|sample| of_sample(requester, database, sample, false))).await?;
    findings.extend(followed.into_iter().flatten());
    let note = format!(
        "Not all dialogs have been followed: only {MOST_PROBES} causes of holding, and {MOST_PROBES} ways among the \
         oldest {MOST_ENDPOINTS} endpoints. Give @conversation_handle for any other."
    );
    findings.extend(is_partial.then(|| Level::Info.in_database(database, note)));
    Ok(findings)
}
