//! Follows a dialog's way there and back. Each node looks at its own part, and passes the probe on.

use std::sync::Arc;
use std::time::Duration;

use duologue_broker::{
    Broker, BrokerGuid, ConversationId, Destination, DialogPath, HoldCause, Hop, LinkError, ListenerStatus, MAX_HOPS,
    NodeName, Opener, OpenerRights, PeerAddress, Role, ServiceId,
};
use duologue_txn::{DatabaseId, record};
use duologue_values::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::finding::{LOCAL, Level};
use super::report::{Report, Sighting};
use super::requester::Requester;
use super::route_faults::Leg;
use super::terms::{Receiver, Terms};
use super::{health, queues};
use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::state::node::NodeState;
use crate::system::functions::environment::SERVER_NAME;

/// Longer than it takes a link to give up, so that the node next to a dead one answers first.
const PATIENCE: Duration = Duration::from_secs(30);
/// Each node waits so much less than the one before, so that a node that hangs is blamed, and not its forwarder.
const TIME_TO_PASS_BACK: Duration = Duration::from_millis(500);
const MOST_FORGOTTEN: usize = 100;
const MAX_ENCODED_BYTES: usize = 1 << 20;
/// The first byte of a probe and of a report. Nodes that differ in it tell each other nothing. It is never 16, with which
/// the probes of protocol version 1 begin.
const FORMAT: u8 = 2;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Probe {
    pub path: DialogPath,
    /// The `transmission_status` of the dialog, for where the probe cannot go.
    pub status: Option<String>,
    /// The far end is to describe itself.
    pub is_verbose: bool,
    /// Conversations that go this way, and must have an end at the far side.
    pub answered: Vec<ConversationId>,
    terms: Terms,
    opener_rights: OpenerRights,
    /// The GUID of `master` on the node that was asked.
    home: BrokerGuid,
    /// The addresses of the nodes that it has left on its way there.
    way_there: Vec<String>,
    is_returning: bool,
    hops: u8,
    patience: Duration,
}

/// Answers another node's probe.
pub(crate) async fn answer(node: Arc<NodeState>, from: Option<NodeName>, question: &[u8]) -> Option<bytes::Bytes> {
    let (mut probe, requester) = (decode::<Probe>(question)?, Requester { node, caller: None });
    probe.opener_rights.from_node = probe.opener_rights.from_node.or(from);
    let is_home = probe.home == requester.node.catalog().master().options.broker;
    let mut report = probe.follow(&requester, None).await.ok()?;
    report.findings.iter_mut().filter(|_| is_home).for_each(|finding| finding.place_at(LOCAL));
    Some(encode(&report))
}

impl Probe {
    pub fn new(broker: &Broker, database: &Database, path: DialogPath, opener: Option<Opener>) -> Self {
        let (terms, home) = (Terms::of(database, &path.contract), broker.catalog().master().options.broker);
        Self {
            opener_rights: broker.opener_rights(&path, database, opener),
            path,
            status: None,
            is_verbose: false,
            answered: Vec::new(),
            terms,
            home,
            way_there: Vec::new(),
            is_returning: false,
            hops: 0,
            patience: PATIENCE,
        }
    }

    /// `sender` is `None` for a probe that has come from another node.
    pub async fn follow(self, requester: &Requester, sender: Option<DatabaseId>) -> Result<Report> {
        let mut report = self.step(requester, sender).await?;
        report.findings.splice(
            ..0,
            health::of_node_certificate(&requester.node).into_iter().chain(health::of_membership(&requester.node)),
        );
        Ok(report)
    }

    async fn step(&self, requester: &Requester, sender: Option<DatabaseId>) -> Result<Report> {
        let (broker, path) = (requester.broker(), &self.path);
        let (catalog, own) = (requester.node.catalog(), own_address(broker));
        let table = catalog.database(sender.unwrap_or(DatabaseId::MSDB)).numbered()?;
        let before = self.way_there.iter().take_while(|address| Some(*address) != own.as_ref());
        let way_back = before.last().filter(|_| self.is_returning).map(String::as_str);
        let leg = Leg { broker, catalog: &catalog, table, path, way_back };
        let cause = match broker.next_step(path, sender) {
            Ok(Destination::Local(database, service)) => {
                let report = self.arrive(requester, catalog.database(database).numbered()?, service).await?;
                return Ok(Report { sighting: Sighting::Found, ..report });
            }
            Ok(Destination::Peer(_)) if sender.is_none() && catalog.forwarding_bytes().is_none() => {
                HoldCause::NotForwarded { service: path.to_service.clone() }
            }
            Ok(Destination::Peer(_)) if self.hops > MAX_HOPS => {
                HoldCause::OutOfHops { service: path.to_service.clone() }
            }
            Ok(Destination::Peer(hop)) => return Ok(self.clone().leave(leg, hop).await),
            Err(cause) => cause,
        };
        let is_off_course = self.is_returning && own.is_none_or(|own| !self.way_there.contains(&own));
        Ok(match leg.dead_end(&cause, is_off_course).filter(|_| sender.is_none()) {
            None => Report { findings: vec![leg.explain(&cause)], sighting: Sighting::of(&cause), ..Report::default() },
            dead_end => Report { sighting: Sighting::Absent, dead_end, ..Report::default() },
        })
    }

    async fn arrive(&self, requester: &Requester, database: &Database, service: ServiceId) -> Result<Report> {
        let (broker, path) = (requester.broker(), &self.path);
        let endpoint = broker.receiver_of(path, database.id).numbered()?;
        let Some(service) = database.services.get(service) else { return Ok(Report::default()) };
        let is_new = endpoint.is_none() && !self.is_returning && !self.answered.contains(&path.conversation);
        let receiver =
            Receiver { broker, path, database, service, is_opening: is_new && path.sender == Role::Initiator };
        let mut findings = receiver.compare(&self.terms)?;
        let do_terms_differ = !findings.is_empty();
        findings.extend(receiver.vet(&self.opener_rights));
        findings.extend(health::of_disk(&requester.node));
        // The node that was asked looks at its own queue, since only it knows what its caller may be shown.
        if self.is_returning {
            return Ok(Report::unsure(findings));
        }
        findings.extend(queues::of_queue(requester, database, service).await?);
        if self.is_verbose {
            let absent =
                || Level::Info.in_database(database, format!("The service '{}' has no end of it.", service.name));
            findings.push(endpoint.as_ref().map_or_else(absent, |endpoint| health::describe(database, endpoint)));
        }
        let mut forgotten = broker.forgotten(path, &self.answered, database.id).numbered()?;
        forgotten.truncate(MOST_FORGOTTEN);

        let mut back = Self {
            path: path.reversed(database.options.broker),
            status: None,
            answered: Vec::new(),
            terms: Terms::default(),
            opener_rights: self.opener_rights.clone(),
            way_there: self.way_there.clone(),
            is_returning: true,
            hops: 0,
            ..*self
        };
        if let Some(endpoint) = &endpoint {
            findings.extend(health::of_endpoint(requester, database, endpoint).await?);
            let status = broker.begin().inspect(database.id).transmission_status(endpoint.identity.handle).await;
            // Terms that differ are to be mended at one side only.
            if status.numbered()?.is_some_and(|cause| health::is_of_terms(&cause)) && !do_terms_differ {
                back.terms = Terms::of(database, &path.contract);
            }
        }
        findings.extend(Box::pin(back.follow(requester, Some(database.id))).await?.findings);
        Ok(Report { findings, forgotten, ..Report::default() })
    }

    async fn leave(mut self, leg: Leg<'_>, Hop { address, mirror, broker, .. }: Hop) -> Report {
        (self.path.to_broker, self.hops) = (broker, self.hops + 1);
        self.patience = self.patience.saturating_sub(TIME_TO_PASS_BACK);
        self.way_there.extend(own_address(leg.broker).filter(|_| !self.is_returning));
        let report = self.ask(&leg, &address).await;
        match mirror.filter(|_| report.sighting != Sighting::Found) {
            Some(mirror) => report.or_mirror(self.ask(&leg, &mirror).await),
            None => report,
        }
    }

    async fn ask(&self, leg: &Leg<'_>, peer: &PeerAddress) -> Report {
        let reason = match timeout(self.patience.min(PATIENCE), leg.broker.inquire(peer, &encode(self))).await {
            Ok(Ok(answer)) => match decode::<Report>(&answer) {
                Some(mut report) => {
                    report.findings.iter_mut().for_each(|finding| finding.place_at(peer));
                    report.findings.extend(report.dead_end.take().map(|dead_end| leg.misrouted(peer, &dead_end)));
                    return report;
                }
                None => return self.out_of_sight(leg.table, peer),
            },
            Ok(Err(LinkError::OutsideCluster)) => return self.out_of_sight(leg.table, peer),
            Ok(Err(LinkError::EndpointStopped)) => return Report::unsure(vec![leg.stopped_endpoint()]),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it does not answer".to_owned(),
        };
        let cause = HoldCause::Unreachable { address: peer.to_string(), reason, is_far: false };
        Report::unsure(vec![Level::Error.in_database(leg.table, cause)])
    }

    fn out_of_sight(&self, table: &Database, peer: &PeerAddress) -> Report {
        let silent =
            format!("The node at {peer} is outside the cluster, or of another version, and tells nothing of itself.");
        let held = self.status.iter().map(|status| Level::Error.in_database(table, status));
        Report::unsure(held.chain([Level::Info.in_database(table, silent)]).collect())
    }
}

/// As well as a node can know how others reach it.
fn own_address(broker: &Broker) -> Option<String> {
    match broker.listener() {
        ListenerStatus::At(address) if address.ip().is_unspecified() => {
            Some(format!("{}:{}", *SERVER_NAME, address.port()))
        }
        ListenerStatus::At(address) => Some(address.to_string()),
        ListenerStatus::WaitingFor(_) | ListenerStatus::Stopped => None,
    }
}

fn encode(value: &impl Serialize) -> bytes::Bytes {
    record::encode(&(FORMAT, value))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    record::decode_bounded::<_, MAX_ENCODED_BYTES>(bytes.strip_prefix(&[FORMAT])?).map(|(value, _)| value)
}
