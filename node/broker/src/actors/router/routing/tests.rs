use std::collections::BTreeSet;

use duologue_txn::FIRST_USER_ID;

use super::*;
use crate::catalog::QueueOptions;
use crate::catalog::testing::{broker, catalog, database};
use crate::dialog::testing::envelope;
use crate::ids::ConversationId;

const NOW: Timestamp = Timestamp(1000);

fn route(service: Option<&str>, database: Option<i32>, address: &str) -> RouteOptions {
    let (service, broker) = (service.map(str::to_owned), database.map(broker));
    RouteOptions { service, broker, address: address.to_owned(), ..RouteOptions::default() }
}

fn local() -> RouteOptions {
    route(None, None, "LOCAL")
}

fn routed(database: Database, routes: &[RouteOptions]) -> Database {
    routes.iter().cloned().fold(database, Database::with_route)
}

fn sender(routes: &[RouteOptions]) -> Database {
    routed(database(9, "sender"), routes)
}

fn serving(database: Database) -> Database {
    database.with_service("server", &[], QueueOptions::default())
}

fn host(id: i32) -> Database {
    serving(database(id, "host"))
}

fn disabled(mut database: Database) -> Database {
    database.options.is_broker_enabled = false;
    database
}

fn to(database: i32) -> Envelope {
    Envelope { to_broker: Some(broker(database)), ..envelope() }
}

fn routing<'a>(catalog: &'a Catalog, envelope: &'a Envelope) -> Routing<'a> {
    Routing { catalog, envelope, now: NOW, service_of_endpoint: &|_| None, awaits_route: &|_| false, register: None }
}

fn outgoing<const N: usize>(databases: [Database; N], envelope: &Envelope) -> Result<Destination, HoldCause> {
    let catalog = catalog(databases);
    routing(&catalog, envelope).outgoing(catalog.database(DatabaseId(9)).unwrap())
}

fn here(database: i32) -> Result<Destination, HoldCause> {
    Ok(Destination::Local(DatabaseId(database), ServiceId(FIRST_USER_ID)))
}

fn peer(address: &str, database: Option<i32>) -> Result<Destination, HoldCause> {
    Ok(Destination::Peer(Hop {
        address: address.parse().unwrap(),
        mirror: None,
        broker: database.map(broker),
        is_guess: false,
    }))
}

#[test]
fn the_first_step_that_yields_routes_wins() {
    let routes = [
        route(Some("server"), Some(5), "TCP://exact:1"),
        route(Some("server"), None, "quic://named:1/"),
        route(None, None, "TCP://any"),
        route(Some("SERVER"), None, "TCP://other:1"),
    ];
    let from = |first: usize, envelope| outgoing([sender(&routes[first..]), host(5)], &envelope);
    assert_eq!(from(0, to(5)), peer("exact:1", Some(5)));
    assert_eq!(from(0, to(6)), peer("named:1", Some(6)));
    assert_eq!(from(0, envelope()), peer("named:1", None));
    assert_eq!(from(2, to(5)), peer("any:4022", Some(5)));
    assert_eq!(from(3, to(5)), here(5));
    assert!(matches!(from(3, envelope()), Err(HoldCause::NoRoute { similar: Some(name), .. }) if name == "SERVER"));
}

#[test]
fn dialogs_are_spread_over_brokers_and_each_keeps_its_pick() {
    let routes =
        [route(Some("server"), Some(5), "TCP://five:1"), route(Some("server"), Some(6), "TCP://six:1"), local()];
    let picks = (0..8).map(|number| {
        let envelope = Envelope { conversation: ConversationId(uuid::Uuid::from_u128(number)), ..envelope() };
        let pick = outgoing([sender(&routes)], &envelope);
        assert_eq!(pick, outgoing([sender(&routes)], &envelope));
        [peer("five:1", Some(5)), peer("six:1", Some(6))].iter().position(|each| *each == pick)
    });
    assert_eq!(picks.collect::<BTreeSet<_>>(), [Some(0), Some(1)].into());
}

#[test]
fn an_expired_route_is_ignored() {
    for (expires, expected) in [(NOW, here(5)), (Timestamp(NOW.0 + 1), peer("far:1", None))] {
        let route = RouteOptions { expires: Some(expires), ..route(Some("server"), None, "TCP://far:1") };
        assert_eq!(outgoing([sender(&[route, local()]), host(5)], &envelope()), expected);
    }
}

#[test]
fn local_goes_before_the_network_and_that_before_transport() {
    let routes = [route(None, None, "TRANSPORT"), route(None, None, "TCP://far:1"), local()];
    assert_eq!(outgoing([sender(&routes), host(5)], &envelope()), here(5));
    let addressed = Envelope { to_service: "TCP://inline:7/Billing".into(), ..envelope() };
    assert_eq!(outgoing([sender(&routes)], &addressed), peer("far:1", None));
    assert_eq!(outgoing([sender(&routes[..1])], &addressed), peer("inline:7", None));
}

#[test]
fn a_route_with_a_mirror_goes_before_all_others() {
    let plain = |address| route(Some("server"), Some(5), address);
    let routes = [plain("LOCAL"), RouteOptions { mirror: Some("TCP://two:2".to_owned()), ..plain("TCP://one:1") }];
    let hop = Hop {
        address: "one:1".parse().unwrap(),
        mirror: "two:2".parse().ok(),
        broker: Some(broker(5)),
        is_guess: false,
    };
    assert_eq!(outgoing([sender(&routes), host(5)], &envelope()), Ok(Destination::Peer(hop)));
}

#[test]
fn local_means_the_guids_database_or_else_the_senders_own_and_then_any_enabled() {
    let own = || serving(sender(&[local()]));
    assert_eq!(outgoing([own(), host(5)], &to(5)), here(5));
    assert_eq!(outgoing([own(), host(5)], &envelope()), here(9));
    assert_eq!(outgoing([sender(&[local()]), disabled(host(5)), host(6)], &envelope()), here(6));
}

#[test]
fn a_hold_names_its_cause() {
    let sender = || sender(&[local()]);
    for (outcome, named) in [
        (outgoing([disabled(sender()), host(5)], &envelope()), "sending database 'sender'".to_owned()),
        (outgoing([sender(), disabled(host(5))], &envelope()), "receiving database 'host'".to_owned()),
        (outgoing([sender()], &envelope()), "'server'. If it is on another node, a route".to_owned()),
        (outgoing([sender(), host(5)], &to(6)), format!("has the broker GUID {}", broker(6))),
        (outgoing([sender(), host(5), database(6, "bare")], &to(6)), "has no service 'server'".to_owned()),
    ] {
        let status = outcome.unwrap_err().to_string();
        assert!(status.contains(&named), "{status}");
    }
}

#[test]
fn msdb_classifies_what_comes_in_but_a_targets_message_goes_straight_to_its_guid() {
    let incoming = |routes: &[RouteOptions], envelope: Envelope| {
        let catalog = catalog([routed(database(4, "msdb"), routes), host(5)]);
        routing(&catalog, &envelope).incoming(catalog.database(DatabaseId::MSDB).unwrap())
    };
    let onward = [route(Some("server"), None, "TCP://far:1")];
    assert_eq!(incoming(&[local()], envelope()), here(5));
    assert!(matches!(incoming(&[], envelope()), Err(HoldCause::NoRoute { .. })));
    assert_eq!(incoming(&onward, to(5)), peer("far:1", Some(5)));
    assert_eq!(incoming(&onward, Envelope { sender: Role::Target, ..to(5) }), here(5));
}

#[test]
fn the_endpoint_of_a_dropped_service_is_still_reached() {
    let (catalog, envelope) = (catalog([database(5, "bare")]), to(5));
    let routing = Routing { service_of_endpoint: &|_| Some(ServiceId(FIRST_USER_ID)), ..routing(&catalog, &envelope) };
    assert_eq!(routing.outgoing(&sender(&[local()])), here(5));
}
