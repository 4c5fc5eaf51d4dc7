//! The events DEADLOCK_GRAPH and BLOCKED_PROCESS_REPORT. They have the attributes of SQL Server's that are known here.

use std::sync::Arc;
use std::time::Duration;

use duologue_broker::catalog::Listeners;
use duologue_broker::xml;
use duologue_governor::pause;
use duologue_tsql::ast::EventType;
use duologue_txn::{LockWait, Timestamp, TransactionId};
use foldhash::HashMap;

use crate::catalog::Catalog;
use crate::catalog::configuration::BLOCKED_PROCESS_THRESHOLD;
use crate::state::State;
use crate::state::node::NodeState;
use crate::state::presence::{Activity, Presence};
use crate::statements::events::listeners_to;
use crate::system::functions::environment::SERVER_NAME;
use crate::system::lock_resource::{Resource, Resources, mode_name};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// For a victim that has not yet rolled back, so that the others are still waiting.
pub(super) fn report_deadlock(victim: &State) {
    let (node, holders) = (&victim.node, victim.id.presence().lock_holders());
    let Some(cycle) = holders.into_iter().find_map(|holder| node.kernel().waits().take_deadlock(holder)) else {
        return;
    };
    let Some(trace) = Trace::of(node, "DEADLOCK_GRAPH") else { return };
    let processes: String = cycle.iter().map(|wait| trace.process(wait.waiter, Some(wait))).collect();
    let resource = |wait: &LockWait| {
        let (resource, mode) = (trace.resource(wait), mode_name(wait.mode));
        let (owner, waiter) = (trace.process_id(wait.blocker), trace.process_id(wait.waiter));
        let lists = format!(
            r#"<owner-list><owner id="{owner}"/></owner-list><waiter-list><waiter id="{waiter}" mode="{mode}" requestType="wait"/></waiter-list>"#
        );
        element(
            &format!("{}lock", resource.kind.name().to_ascii_lowercase()),
            &[("dbid", resource.database.map(|id| id.0.to_string())), ("objectname", resource.name)],
            &lists,
        )
    };
    let resources: String = cycle.iter().map(resource).collect();
    let lists = format!("<process-list>{processes}</process-list><resource-list>{resources}</resource-list>");
    let deadlock = element("deadlock", &[("victim", Some(trace.process_id(holders[0])))], &lists);
    let login = victim.identity.original.account(&trace.catalog).map(|(name, _)| name).unwrap_or_default();
    let (transaction, started) = (holders[0].0.to_string(), xml::time(node.broker().now()));
    let more = [
        ("TransactionID", &*transaction),
        ("LoginName", &login),
        ("StartTime", &started),
        ("SessionLoginName", &login),
    ];
    trace.post(victim.id.number(), &element("deadlock-list", &[], &deadlock), &more);
}

/// Reports each wait for a lock whenever it has lasted for another `blocked process threshold`.
pub(super) async fn report_blocking(node: Arc<NodeState>) {
    let mut reported = HashMap::<TransactionId, u64>::default();
    loop {
        let Ok(threshold @ 1..) = u64::try_from(BLOCKED_PROCESS_THRESHOLD.setting(&node.catalog()).in_use) else {
            node.reconfigured.notified().await;
            continue;
        };
        tokio::time::sleep(LOOK_EVERY).await;
        let earlier = std::mem::take(&mut reported);
        let mut trace = None;
        for wait in node.kernel().lock_waits() {
            let intervals = wait.waited.as_secs() / threshold;
            reported.insert(wait.waiter, intervals);
            if intervals > earlier.get(&wait.waiter).copied().unwrap_or(0)
                && let Some(trace) = trace.get_or_insert_with(|| Trace::of(&node, "BLOCKED_PROCESS_REPORT"))
            {
                trace.report_wait(&wait);
                pause();
            }
        }
    }
}

/// The node as it is when an event occurs.
struct Trace<'a> {
    node: &'a NodeState,
    event: EventType,
    catalog: Arc<Catalog>,
    listeners: Listeners,
    sessions: HashMap<TransactionId, (u16, Arc<Presence>)>,
}

impl<'a> Trace<'a> {
    /// `None` if nobody listens.
    fn of(node: &'a NodeState, event: &str) -> Option<Self> {
        let (catalog, event) = (node.catalog(), EventType::named(event)?);
        let listeners = Some(listeners_to(&catalog, None, event)).filter(|listeners| !listeners.is_empty())?;
        let by_holder =
            |session: (u16, Arc<Presence>)| session.1.lock_holders().map(|holder| (holder, session.clone()));
        Some(Self {
            node,
            event,
            catalog,
            listeners,
            sessions: node.roster.all().into_iter().flat_map(by_holder).collect(),
        })
    }

    /// A wait of the node's own work is not reported.
    fn report_wait(&self, wait: &LockWait) {
        let Some((_, presence)) = self.sessions.get(&wait.waiter) else { return };
        let blocked = element("blocked-process", &[], &self.process(wait.waiter, Some(wait)));
        let blocking = element("blocking-process", &[], &self.process(wait.blocker, None));
        let (resource, now) = (self.resource(wait), self.node.broker().now());
        let started = Timestamp(now.0.saturating_sub(wait.waited.as_millis() as u64));
        let more = [
            ("DatabaseID", &*resource.database.unwrap_or(presence.database()).0.to_string()),
            ("TransactionID", &wait.waiter.0.to_string()),
            ("Duration", &wait.waited.as_micros().to_string()),
            ("StartTime", &xml::time(started)),
            ("EndTime", &xml::time(now)),
            ("ObjectID", &resource.object.map_or(0, |(id, _)| id.0).to_string()),
            ("IsSystem", "1"),
        ];
        self.post(0, &element("blocked-process-report", &[], &(blocked + &blocking)), &more);
    }

    fn post(&self, session: u16, text_data: &str, more: &[(&str, &str)]) {
        let (now, session) = (xml::time(self.node.broker().now()), session.to_string());
        let head = xml::elements(&[("EventType", self.event.name), ("PostTime", &now), ("SPID", &session)]);
        let rest = xml::elements(more) + &xml::elements(&[("ServerName", &SERVER_NAME)]);
        self.node
            .broker()
            .tell_listeners(self.listeners.clone(), format!("{head}<TextData>{text_data}</TextData>{rest}"));
    }

    /// The same for both of a session's holders of locks.
    fn process_id(&self, holder: TransactionId) -> String {
        format!("process{:x}", self.sessions.get(&holder).map_or(holder, |(_, presence)| presence.transaction()).0)
    }

    fn process(&self, holder: TransactionId, wait: Option<&LockWait>) -> String {
        let (number, presence) = self.sessions.get(&holder).cloned().unzip();
        let (presence, client) = (presence.as_deref(), presence.as_ref().and_then(|its| its.client()));
        let status = match presence.map(Presence::activity) {
            _ if wait.is_some() => "suspended",
            None => "background",
            Some(Activity::Idle) => "sleeping",
            Some(Activity::Running) => "running",
            Some(Activity::AwaitingTime | Activity::AwaitingMessage | Activity::AwaitingClient) => "suspended",
        };
        let database = presence.and_then(|its| self.catalog.database(its.database()).ok());
        let attributes = [
            ("id", Some(self.process_id(holder))),
            ("waitresource", wait.map(|wait| self.resource(wait).summary())),
            ("waittime", wait.map(|wait| wait.waited.as_millis().to_string())),
            ("lockMode", wait.map(|wait| mode_name(wait.mode).to_owned())),
            ("status", Some(status.to_owned())),
            ("spid", number.map(|number| number.to_string())),
            ("ecid", Some("0".to_owned())),
            ("trancount", presence.map(|its| its.transaction_count().to_string())),
            ("clientapp", client.as_ref().map(|its| its.application.to_string())),
            ("hostname", client.as_ref().map(|its| its.host.to_string())),
            (
                "loginname",
                presence.and_then(|its| its.login().account(&self.catalog)).map(|(name, _)| name.to_string()),
            ),
            ("xactid", Some(holder.0.to_string())),
            ("currentdb", database.map(|its| its.id.0.to_string())),
            ("currentdbname", database.map(|its| its.name.to_string())),
        ];
        let input = xml::elements(&[("inputbuf", &presence.map(Presence::input).unwrap_or_default())]);
        element("process", &attributes, &format!("<executionStack/>{input}"))
    }

    fn resource(&self, wait: &LockWait) -> Resource {
        Resources::new(&self.catalog).of(wait.key.as_ref())
    }
}

/// `content` is XML. An attribute without a value is left out.
fn element(name: &str, attributes: &[(&str, Option<String>)], content: &str) -> String {
    let written = |(name, value): &(&str, Option<String>)| {
        Some(format!(r#" {name}="{}""#, xml::escaped(value.as_ref()?).replace('"', "&quot;")))
    };
    format!("<{name}{}>{content}</{name}>", attributes.iter().filter_map(written).collect::<String>())
}
