//! Findings for a probe that a router has nowhere to pass to, or has passed to the wrong node.

use std::sync::Arc;

use duologue_broker::catalog::RouteOptions;
use duologue_broker::{Broker, DialogPath, HoldCause, ListenerStatus, PeerAddress};
use duologue_txn::SchemaId;
use duologue_txn::catalog::Namespace;
use duologue_txn::names::same_name;

use super::finding::{Finding, Level};
use super::fix::{Fix, create_route, tag};
use super::health::disabled_broker;
use crate::catalog::{Catalog, Database};
use crate::system::views::paced;

const LOCAL: &str = "LOCAL";
/// In UTF-16 units. The name in a TO SERVICE can be longer than a service's own.
const LONGEST_NAME: usize = 128;

/// One node's part in a path.
pub(super) struct Leg<'a> {
    pub broker: &'a Broker,
    pub catalog: &'a Catalog,
    /// The database whose routes are used.
    pub table: &'a Database,
    pub path: &'a DialogPath,
    /// On the way back, the node before this one on the way there.
    pub way_back: Option<&'a str>,
}

impl Leg<'_> {
    pub fn explain(&self, cause: &HoldCause) -> Finding {
        match cause {
            HoldCause::SenderDisabled { database } | HoldCause::TargetDisabled { database } => {
                disabled_broker(self.broker, self.catalog.database_named(database).map_or(self.table, AsRef::as_ref))
            }
            HoldCause::NotForwarded { service } => {
                let problem =
                    format!("This node routes the service '{service}' to another, but does not forward messages.");
                Level::Error.with_fix(self.catalog.master(), problem, self.enable_forwarding())
            }
            HoldCause::NoRoute { .. } | HoldCause::ServiceMissing { .. } | HoldCause::BrokerMissing { .. } => {
                self.flawed_route().or_else(|| self.missing_route(cause)).unwrap_or_else(|| self.missing_service(cause))
            }
            _ => Level::Error.in_database(self.table, cause),
        }
    }

    /// Why the probe should not have been sent to this node at all, if the fault is so with the node before.
    /// `is_off_course` is for one on its way back that did not come through here on its way there.
    pub fn dead_end(&self, cause: &HoldCause, is_off_course: bool) -> Option<String> {
        let DialogPath { to_service: service, to_broker, .. } = self.path;
        let broker = to_broker.filter(|guid| self.catalog.databases().all(|its| its.options.broker != *guid))?;
        let could_pass_on =
            self.catalog.forwarding_bytes().is_some() || matches!(cause, HoldCause::NotForwarded { .. });
        let has_namesake = self.hosts().next().is_some();
        let missing = HoldCause::BrokerMissing { service: service.clone(), broker, is_far: true };
        let namesake = if has_namesake { " The service of that name there is another database's." } else { "" };
        (!could_pass_on || (has_namesake && is_off_course)).then(|| format!("{missing}{namesake}"))
    }

    /// For the node that has sent the probe to a [`Leg::dead_end`].
    pub fn misrouted(&self, peer: &PeerAddress, dead_end: &str) -> Finding {
        let (database, service) = (&self.table.name, &self.path.to_service);
        let problem =
            format!("The database '{database}' routes the service '{service}' to the node at {peer}. {dead_end}");
        let own = self.table.routes.iter().filter(|route| {
            self.is_live_to_service(&route.options)
                && route.options.broker.is_some()
                && route.options.broker == self.path.to_broker
        });
        let fix = self.known_address().and_then(|address| match own.collect::<Vec<_>>()[..] {
            [] if self.path.to_broker.is_some() => {
                Some(self.add_route(RouteOptions { address, ..RouteOptions::default() }))
            }
            [only] if only.options.mirror.is_none() => Some(Fix::ReaddressRoute { route: &only.name, address }),
            _ => None,
        });
        Level::Error.with_fix(self.table, problem, fix)
    }

    pub fn stopped_endpoint(&self) -> Finding {
        let fix = self.catalog.endpoint().map(|endpoint| Fix::StartEndpoint(&endpoint.name));
        Level::Error.with_fix(self.catalog.master(), "The node's endpoint is stopped, so nothing leaves it.", fix)
    }

    fn enable_forwarding(&self) -> Option<Fix<'_>> {
        match (self.catalog.endpoint(), self.broker.listener()) {
            (Some(endpoint), _) => Some(Fix::EnableForwarding(&endpoint.name)),
            (None, ListenerStatus::At(address)) => Some(Fix::CreateForwarder { port: address.port() }),
            (None, _) => None,
        }
    }

    /// The route itself stays, since one in another case may be meant for another service.
    fn flawed_route(&self) -> Option<Finding> {
        let DialogPath { to_service: service, to_broker, .. } = self.path;
        let meant = paced(self.table.routes.iter()).filter(|route| {
            route.options.service.as_ref().is_some_and(|its| same_name(its, service))
                && route.options.broker.zip(*to_broker).is_none_or(|(its, wanted)| its == wanted)
        });
        let meant: Vec<_> = meant.collect();
        let route = meant.first().filter(|_| !meant.iter().any(|route| self.is_live_to_service(&route.options)))?;
        let flaw =
            if route.options.service.as_deref() == Some(service) { "has expired" } else { "spells it in another case" };
        let problem = format!("The route '{}' to the service '{service}' {flaw}.", route.name);
        Some(Level::Error.with_fix(self.table, problem, self.add_route(route.options.clone())))
    }

    /// `None` unless it is known where the route must lead.
    fn missing_route(&self, cause: &HoldCause) -> Option<Finding> {
        let (address, DialogPath { to_service: service, .. }) = (self.known_address()?, self.path);
        let database = &self.table.name;
        let problem = match &*address {
            LOCAL => cause.to_string(),
            _ => {
                format!("The database '{database}' has no route back to the service '{service}', so replies will wait.")
            }
        };
        Some(Level::Error.with_fix(
            self.table,
            problem,
            self.add_route(RouteOptions { address, ..RouteOptions::default() }),
        ))
    }

    /// It can be made if the dialog has named its database, or has been routed to a node that has only one and forwards
    /// nothing. Beside another of its name it could draw that one's new dialogs.
    fn missing_service(&self, cause: &HoldCause) -> Finding {
        let (catalog, service) = (self.catalog, &self.path.to_service);
        let homes: Vec<_> = match cause {
            HoldCause::ServiceMissing { broker: Some(broker), .. } => {
                catalog.databases().filter(|database| database.options.broker == *broker).collect()
            }
            HoldCause::ServiceMissing { is_far: true, similar: None, .. } if catalog.forwarding_bytes().is_none() => {
                catalog.databases().filter(|database| !database.id.is_system()).collect()
            }
            _ => Vec::new(),
        };
        let [home] = homes[..] else {
            let (service, address) = (Some(service.to_string()), "QUIC://host:port".to_owned());
            let route = create_route("name", &RouteOptions { service, address, ..RouteOptions::default() });
            return Level::Error.in_database(self.table, format!("{cause} A route is made so: {route}"));
        };
        let problem = format!("The database '{}' has no service '{service}'.", home.name);
        if let Some(host) = self.hosts().next() {
            return Level::Error.in_database(home, format!("{problem} The database '{}' has one.", host.name));
        }
        let is_taken = |name: &str| home.object_named(Namespace::OBJECTS, SchemaId::DBO, name).is_some();
        // A queue whose name begins with # would be temporary.
        let queue = unused_name(format!("{:.50} queue", service.trim_start_matches('#')), is_taken);
        let contract = home.contracts.named(&self.path.contract).map(|contract| &*contract.name);
        let can_be_named = service.encode_utf16().count() <= LONGEST_NAME;
        Level::Error.with_fix(home, problem, can_be_named.then_some(Fix::CreateService { service, queue, contract }))
    }

    /// A route to the path's service, as `like` has it. If the path is to one database, the route is for that alone.
    fn add_route(&self, like: RouteOptions) -> Fix<'static> {
        let DialogPath { to_service: service, to_broker, .. } = self.path;
        let mut routes = vec![RouteOptions { broker: to_broker.or(like.broker), ..like }];
        // The first route to name a service takes all dialogs that give no GUID. Those must go on as they did.
        if to_broker.is_some() && !self.table.routes_to(service).any(|route| self.is_live_to_service(route)) {
            let general = paced(self.table.routes.iter()).map(|route| &route.options).filter(|route| {
                let leads_somewhere = match &*route.address.to_uppercase() {
                    LOCAL => self.hosts().next().is_some(),
                    address => address != "TRANSPORT",
                };
                route.service.is_none() && route.is_live(self.broker.now()) && leads_somewhere
            });
            routes.splice(..0, general.cloned());
        }
        let named = routes.into_iter().map(|route| {
            let name = format!("To {service:.50} {}", tag((service, route.broker, &route.address)));
            let name = unused_name(name, |name| self.table.routes.named(name).is_some());
            (name, RouteOptions { service: Some(service.to_string()), ..route })
        });
        Fix::CreateRoutes(named.collect())
    }

    fn known_address(&self) -> Option<String> {
        let is_here = self.hosts().any(|host| self.path.to_broker.is_none_or(|guid| host.options.broker == guid));
        if is_here { Some(LOCAL.to_owned()) } else { self.way_back.map(|back| format!("QUIC://{back}")) }
    }

    /// The databases of this node that have a service of the path's name.
    fn hosts(&self) -> impl Iterator<Item = &Arc<Database>> {
        paced(self.catalog.databases()).filter(|database| database.services.named(&self.path.to_service).is_some())
    }

    fn is_live_to_service(&self, route: &RouteOptions) -> bool {
        route.service.as_deref() == Some(&self.path.to_service) && route.is_live(self.broker.now())
    }
}

fn unused_name(stem: String, is_taken: impl Fn(&str) -> bool) -> String {
    let (mut name, mut number) = (stem.clone(), 1);
    while is_taken(&name) {
        number += 1;
        name = format!("{stem} {number}");
    }
    name
}
