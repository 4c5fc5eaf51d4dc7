//! Follows a dialog's way there and back. Each node looks at its own part, and passes the probe on.

use std::time::Duration;

use duologue_broker::catalog::Database;
use duologue_broker::{
    BrokerGuid, DatabaseId, Destination, HoldCause, Hop, Inquiry, Journey, LinkError, ListenerStatus, MAX_HOPS,
    PeerAddress, ServiceId,
};
use duologue_values::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::finding::{Finding, LOCAL, Level};
use super::report::{Report, Sighting};
use super::terms::Terms;
use super::{health, route_faults};
use crate::Engine;
use crate::messaging::Numbered;
use crate::metadata::SERVER_NAME;

/// Longer than it takes a link to give up, so that the node next to a dead one answers first.
const PATIENCE: Duration = Duration::from_secs(30);
/// Each node waits so much less than the one before, so that a node that hangs is blamed, and not its forwarder.
const TIME_TO_PASS_BACK: Duration = Duration::from_millis(500);
const MAX_ENCODED_BYTES: usize = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Probe {
    pub journey: Journey,
    /// The `transmission_status` of the dialog, for where the probe cannot go.
    pub status: Option<String>,
    /// The far end is to describe itself.
    pub is_verbose: bool,
    terms: Terms,
    /// The GUID of `master` on the node that was asked.
    home: BrokerGuid,
    /// The addresses of the nodes that it has left on its way there.
    way_there: Vec<String>,
    is_returning: bool,
    hops: u8,
    patience: Duration,
}

/// Answers other nodes' probes until the broker closes.
pub(crate) fn serve(engine: &Engine) {
    let Some(mut inquiries) = engine.broker().inquiries() else { return };
    let engine = engine.clone();
    actix_rt::spawn(async move {
        while let Some(Inquiry { question, answer }) = inquiries.recv().await {
            let (Some(probe), engine) = (decode::<Probe>(&question), engine.clone()) else { continue };
            actix_rt::spawn(async move {
                let is_home = probe.home == engine.broker().catalog().master().options.broker;
                let Ok(mut report) = probe.follow(&engine, None).await else { return };
                report.findings.iter_mut().filter(|_| is_home).for_each(|finding| finding.place_at(LOCAL));
                drop(answer.send(encode(&report).into()));
            });
        }
    });
}

impl Probe {
    pub fn new(engine: &Engine, database: &Database, journey: Journey) -> Self {
        let (terms, home) = (Terms::of(database, &journey.contract), engine.broker().catalog().master().options.broker);
        Self {
            journey,
            status: None,
            is_verbose: false,
            terms,
            home,
            way_there: Vec::new(),
            is_returning: false,
            hops: 0,
            patience: PATIENCE,
        }
    }

    /// `sender` is `None` for a probe that has come from another node.
    pub async fn follow(self, engine: &Engine, sender: Option<DatabaseId>) -> Result<Report> {
        let mut report = self.step(engine, sender).await?;
        report.findings.splice(..0, health::of_node_certificate(engine));
        Ok(report)
    }

    async fn step(self, engine: &Engine, sender: Option<DatabaseId>) -> Result<Report> {
        let catalog = engine.broker().catalog();
        let table = catalog.database(sender.unwrap_or(DatabaseId::MSDB)).numbered()?;
        let cause = match engine.broker().next_step(&self.journey, sender) {
            Ok(Destination::Local(database, service)) => {
                let findings = self.arrive(engine, catalog.database(database).numbered()?, service).await?;
                return Ok(Report { findings, sighting: Sighting::Found });
            }
            Ok(Destination::Peer(_)) if sender.is_none() && catalog.forwarding_bytes().is_none() => {
                HoldCause::NotForwarded { service: self.journey.to_service.clone() }
            }
            Ok(Destination::Peer(_)) if self.hops > MAX_HOPS => {
                HoldCause::OutOfHops { service: self.journey.to_service.clone() }
            }
            Ok(Destination::Peer(hop)) => return Ok(self.leave(engine, table, hop).await),
            Err(cause) => cause,
        };
        Ok(Report {
            findings: vec![route_faults::explain(engine, table, &self, &cause)],
            sighting: Sighting::of(&cause),
        })
    }

    /// On the way back, the node before this one on the way there.
    pub fn way_back(&self, engine: &Engine) -> Option<&String> {
        let own = own_address(engine);
        let before = self.way_there.iter().take_while(|address| Some(*address) != own.as_ref());
        before.last().filter(|_| self.is_returning)
    }

    async fn arrive(mut self, engine: &Engine, database: &Database, service: ServiceId) -> Result<Vec<Finding>> {
        let endpoint = engine.broker().receiver_of(&self.journey, database.id).numbered()?;
        let Some(service) = database.services.get(service) else { return Ok(Vec::new()) };
        let is_opening = endpoint.is_none() && !self.is_returning;
        let mut findings = self.terms.compare(&self.journey, database, service, is_opening);
        findings.extend(health::of_disk(engine));
        findings.extend(health::of_queue(engine, database, service.queue).await?);
        if self.is_returning {
            return Ok(findings);
        }
        if self.is_verbose {
            let absent =
                || Level::Info.in_database(database, format!("The service '{}' has no end of it.", service.name));
            findings.push(endpoint.as_ref().map_or_else(absent, |endpoint| health::describe(database, endpoint)));
        }
        if let Some(endpoint) = &endpoint {
            findings.extend(health::of_endpoint(engine, database, endpoint).await?);
        }
        self.journey = self.journey.reversed(database.options.broker);
        // Terms that differ are to be mended at one side only.
        self.terms = Terms::default();
        (self.is_returning, self.hops, self.status) = (true, 0, None);
        findings.extend(Box::pin(self.follow(engine, Some(database.id))).await?.findings);
        Ok(findings)
    }

    async fn leave(mut self, engine: &Engine, table: &Database, Hop { address, mirror, broker }: Hop) -> Report {
        (self.journey.to_broker, self.hops) = (broker, self.hops + 1);
        self.patience = self.patience.saturating_sub(TIME_TO_PASS_BACK);
        self.way_there.extend(own_address(engine).filter(|_| !self.is_returning));
        let report = self.ask(engine, table, &address).await;
        match mirror.filter(|_| report.sighting != Sighting::Found) {
            Some(mirror) => report.or_mirror(self.ask(engine, table, &mirror).await),
            None => report,
        }
    }

    async fn ask(&self, engine: &Engine, table: &Database, peer: &PeerAddress) -> Report {
        let reason = match timeout(self.patience.min(PATIENCE), engine.broker().inquire(peer, &encode(self))).await {
            Ok(Ok(answer)) => match decode::<Report>(&answer) {
                Some(mut report) => {
                    report.findings.iter_mut().for_each(|finding| finding.place_at(peer));
                    return report;
                }
                None => return self.out_of_sight(table, peer),
            },
            Ok(Err(LinkError::OutsideCluster)) => return self.out_of_sight(table, peer),
            Ok(Err(LinkError::EndpointStopped)) => return Report::unsure(vec![route_faults::stopped_endpoint(engine)]),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it does not answer".to_owned(),
        };
        let cause = HoldCause::Unreachable { address: peer.to_string(), reason, is_far: false };
        Report::unsure(vec![Level::Error.in_database(table, cause)])
    }

    fn out_of_sight(&self, table: &Database, peer: &PeerAddress) -> Report {
        let silent =
            format!("The node at {peer} is outside the cluster, or of another version, and tells nothing of itself.");
        let held = self.status.iter().map(|status| Level::Error.in_database(table, status));
        Report::unsure(held.chain([Level::Info.in_database(table, silent)]).collect())
    }
}

/// As well as a node can know how others reach it.
fn own_address(engine: &Engine) -> Option<String> {
    match engine.broker().listener() {
        ListenerStatus::At(address) if address.ip().is_unspecified() => {
            Some(format!("{}:{}", *SERVER_NAME, address.port()))
        }
        ListenerStatus::At(address) => Some(address.to_string()),
        ListenerStatus::WaitingFor(_) | ListenerStatus::Stopped => None,
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard()).expect("plain data always encodes into memory")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let bounded = bincode::config::standard().with_limit::<MAX_ENCODED_BYTES>();
    bincode::serde::decode_from_slice(bytes, bounded).ok().map(|(value, _)| value)
}
