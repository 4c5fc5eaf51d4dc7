//! Findings for a probe that a router has nowhere to pass to.

use duologue_broker::catalog::{Database, RouteOptions};
use duologue_broker::{HoldCause, Journey, ListenerStatus};

use super::finding::{Finding, Level, bracketed, literal};
use super::probe::Probe;
use crate::Engine;
use crate::names::same_name;

/// `table` is the database whose routes were used.
pub(super) fn explain(engine: &Engine, table: &Database, probe: &Probe, cause: &HoldCause) -> Finding {
    let (catalog, journey) = (engine.broker().catalog(), &probe.journey);
    let service = &journey.to_service;
    match cause {
        HoldCause::SenderDisabled { database } | HoldCause::TargetDisabled { database } => {
            disabled_broker(catalog.database_named(database).map_or(table, AsRef::as_ref))
        }
        HoldCause::NotForwarded { .. } => {
            let problem =
                format!("This node routes the service '{service}' to another, but does not forward messages.");
            Level::Error.in_database(catalog.master(), problem).mended_by(enable_forwarding(engine))
        }
        HoldCause::NoRoute { .. } | HoldCause::ServiceMissing { .. } | HoldCause::BrokerMissing { .. } => {
            missing_route(engine, table, probe, cause).unwrap_or_else(|| missing_service(engine, table, journey, cause))
        }
        _ => Level::Error.in_database(table, cause),
    }
}

pub(super) fn disabled_broker(database: &Database) -> Finding {
    let problem = format!("The broker of the database '{}' is disabled.", database.name);
    Level::Error.in_database(database, problem).mended_by("ALTER DATABASE CURRENT SET ENABLE_BROKER".to_owned())
}

pub(super) fn stopped_endpoint(engine: &Engine) -> Finding {
    let catalog = engine.broker().catalog();
    let fix =
        catalog.endpoint().map(|endpoint| format!("ALTER ENDPOINT {} STATE = STARTED", bracketed(&endpoint.name)));
    Level::Error.in_database(catalog.master(), "The node's endpoint is stopped, so nothing leaves it.").mended_by(fix)
}

fn enable_forwarding(engine: &Engine) -> Option<String> {
    const FORWARDING: &str = "FOR SERVICE_BROKER (MESSAGE_FORWARDING = ENABLED)";
    match (engine.broker().catalog().endpoint(), engine.broker().listener()) {
        (Some(endpoint), _) => Some(format!("ALTER ENDPOINT {} {FORWARDING}", bracketed(&endpoint.name))),
        (None, ListenerStatus::At(address)) => Some(format!(
            "CREATE ENDPOINT Forwarder STATE = STARTED AS TCP (LISTENER_PORT = {}) {FORWARDING}",
            address.port()
        )),
        (None, _) => None,
    }
}

/// `None` unless it is known where the route must lead.
fn missing_route(engine: &Engine, table: &Database, probe: &Probe, cause: &HoldCause) -> Option<Finding> {
    let Journey { to_service: service, to_broker, .. } = &probe.journey;
    let (catalog, now) = (engine.broker().catalog(), engine.broker().now());
    let is_useless = |route: &RouteOptions| {
        route.expires.is_some_and(|expires| expires <= now) || route.service.as_deref() != Some(service)
    };
    let mut named =
        table.routes.iter().filter(|route| route.options.service.as_ref().is_some_and(|its| same_name(its, service)));
    if let Some(route) = named.find(|route| is_useless(&route.options)) {
        let flaw =
            if route.options.service.as_deref() == Some(service) { "has expired" } else { "spells it in another case" };
        let problem = format!("The route '{}' to the service '{service}' {flaw}.", route.name);
        let again = RouteOptions { service: Some(service.to_string()), ..route.options.clone() };
        let fix = format!("DROP ROUTE {}; {}", bracketed(&route.name), create_route(&route.name, &again));
        return Some(Level::Error.in_database(table, problem).mended_by(fix));
    }

    let mut candidates =
        catalog.databases().filter(|database| to_broker.is_none_or(|broker| database.options.broker == broker));
    let (problem, address) = if candidates.any(|database| database.services.named(service).is_some()) {
        (cause.to_string(), "LOCAL".to_owned())
    } else {
        let back = probe.way_back(engine)?;
        let problem = format!(
            "The database '{}' has no route back to the service '{service}', so replies will wait.",
            table.name
        );
        (problem, format!("QUIC://{back}"))
    };
    let mut names = (1..).map(|number| format!("To {service:.100} {number}"));
    let name = names.find(|name| table.routes.named(name).is_none())?;
    let route =
        RouteOptions { service: Some(service.to_string()), broker: *to_broker, address, ..RouteOptions::default() };
    Some(Level::Error.in_database(table, problem).mended_by(create_route(&name, &route)))
}

/// It can be made if the dialog has named its database, or has been routed to a node that has only one.
fn missing_service(engine: &Engine, table: &Database, journey: &Journey, cause: &HoldCause) -> Finding {
    let (catalog, service) = (engine.broker().catalog(), &journey.to_service);
    let homes: Vec<_> = match cause {
        HoldCause::ServiceMissing { broker: Some(broker), .. } => {
            catalog.databases().filter(|database| database.options.broker == *broker).collect()
        }
        HoldCause::ServiceMissing { is_far: true, similar: None, .. } => {
            catalog.databases().filter(|database| !database.id.is_system()).collect()
        }
        _ => Vec::new(),
    };
    let [home] = homes[..] else {
        let route = RouteOptions {
            service: Some(service.to_string()),
            address: "QUIC://host:port".to_owned(),
            ..RouteOptions::default()
        };
        return Level::Error
            .in_database(table, format!("{cause} A route is made so: {}", create_route("name", &route)));
    };
    let (name, queue) = (bracketed(service), bracketed(&format!("{service:.100} queue")));
    let contract = home.contracts.named(&journey.contract).map(|its| format!(" ({})", bracketed(&its.name)));
    let fix = format!(
        "IF OBJECT_ID({}) IS NULL CREATE QUEUE {queue}; CREATE SERVICE {name} ON QUEUE {queue}{}",
        literal(&queue),
        contract.unwrap_or_default()
    );
    Level::Error.in_database(home, format!("The database '{}' has no service '{service}'.", home.name)).mended_by(fix)
}

fn create_route(name: &str, route: &RouteOptions) -> String {
    let broker = route.broker.map(|broker| broker.to_string());
    let options = [
        ("SERVICE_NAME", route.service.as_ref()),
        ("BROKER_INSTANCE", broker.as_ref()),
        ("ADDRESS", Some(&route.address)),
        ("MIRROR_ADDRESS", route.mirror.as_ref()),
    ];
    let written: Vec<_> =
        options.iter().filter_map(|(option, value)| Some(format!("{option} = {}", literal((*value)?)))).collect();
    format!("CREATE ROUTE {} WITH {}", bracketed(name), written.join(", "))
}
