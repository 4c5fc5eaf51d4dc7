use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use duologue_transport::NodeName;
use duologue_transport::join::message::{Refusal, Request};
use duologue_transport::join::{PrivateKey, Token};
use duologue_txn::Timestamp;

use super::listing::{Listing, Offer};
use super::register::{Register, Standing};
use crate::catalog::testing::broker;
use crate::dialog::HoldCause;

const NOW: Timestamp = Timestamp(1 << 41);
const HOUR: Duration = Duration::from_hours(1);

fn name(text: &str) -> NodeName {
    text.parse().unwrap()
}

fn hub() -> Register {
    Register::found(name("hub"), "hub".parse().unwrap(), NOW)
}

fn invite(hub: &mut Register, guest: &str) -> Token {
    hub.invite(name(guest), "hub".parse().unwrap(), NOW).unwrap()
}

fn request(token: &Token, key: &PrivateKey) -> Request {
    Request { name: token.name.clone(), secret: token.secret, key: key.public() }
}

/// It has the service `s` in one database.
fn add(hub: &mut Register, member: &str, database: i32, is_enabled: bool) -> u64 {
    let token = invite(hub, member);
    let serial = hub.admit(request(&token, &PrivateKey::generate()), NOW).unwrap().serial();
    let offer = Offer {
        brokers: [(broker(database), is_enabled)].into(),
        services: [("s".into(), broker(database))].into(),
        is_cut_short: false,
    };
    hub.take_listing(&token.name, Arc::new(Listing { version: (serial, NOW), offer, ..Listing::default() }));
    serial
}

#[test]
fn a_token_serves_one_key_under_its_own_name_for_an_hour() {
    let (mut hub, key) = (hub(), PrivateKey::generate());
    let (token, late, replaced) = (invite(&mut hub, "shop"), invite(&mut hub, "late"), invite(&mut hub, "twice"));
    invite(&mut hub, "twice");
    for forged in [
        Request { secret: [0; 16], ..request(&token, &key) },
        Request { name: name("late"), ..request(&token, &key) },
        Request { name: name("hub"), ..request(&token, &key) },
        request(&replaced, &key),
    ] {
        assert_eq!(hub.admit(forged, NOW), Err(Refusal::Unknown));
    }
    assert_eq!(hub.admit(request(&late, &key), NOW.plus(HOUR)), Err(Refusal::Expired));
    assert_eq!(hub.members().count(), 1);

    let certificate = hub.admit(request(&token, &key), NOW.plus(HOUR / 2)).unwrap();
    assert_eq!(
        (certificate.facts().node_name(), certificate.facts().public_key),
        (Some(name("shop")), key.public().to_vec())
    );
    assert_eq!(hub.admit(request(&token, &PrivateKey::generate()), NOW), Err(Refusal::Used));
    assert_eq!(hub.admit(request(&token, &key), NOW).unwrap().serial(), certificate.serial());
    assert!(hub.invite(name("SHOP"), "hub".parse().unwrap(), NOW).is_err());
    hub.remove(name("shop"), NOW).unwrap();
    assert_eq!(hub.admit(request(&token, &key), NOW), Err(Refusal::Used));
}

#[test]
fn a_certificate_is_renewed_after_a_month_and_then_retired() {
    let mut hub = hub();
    let first = add(&mut hub, "shop", 5, true);
    let renewed = hub.certify(&name("shop"), PrivateKey::generate().public(), NOW).unwrap();
    let is_due = |days: u32| renewed.is_due_for_renewal(UNIX_EPOCH + NOW.since(Timestamp(0)) + 24 * days * HOUR);
    assert_eq!([is_due(29), is_due(31)], [false, true]);
    let valid_from = |hub: &Register| hub.membership().unwrap().valid_from[&name("shop")];
    assert_eq!(valid_from(&hub), first);
    hub.see_certificate(&name("shop"), renewed.serial());
    assert!(valid_from(&hub) > first);

    let unseen = hub.certify(&name("shop"), PrivateKey::generate().public(), NOW).unwrap();
    hub.remove(name("shop"), Timestamp(0)).unwrap();
    assert!(valid_from(&hub) > unseen.serial());
}

#[test]
fn only_a_newer_standing_from_the_ca_counts() {
    let (mut hub, mut stranger) = (hub(), hub());
    add(&mut hub, "shop", 5, true);
    let (mut earlier, joined) = (hub.clone(), hub.entries[&name("shop")].standing.clone());
    add(&mut stranger, "shop", 5, true);
    for each in [&mut hub, &mut stranger] {
        each.remove(name("shop"), NOW).unwrap();
    }
    let removal = |of: &Register| of.entries[&name("shop")].standing.clone();
    earlier.take_standing(removal(&stranger));
    earlier.take_standing(Standing { name: name("hub"), ..removal(&hub) });
    assert_eq!(earlier.members().count(), 2);
    earlier.take_standing(removal(&hub));
    earlier.take_standing(joined);
    assert_eq!(earlier.members().count(), 1);
}

#[test]
fn a_service_is_found_at_the_one_member_that_has_it() {
    let (mut hub, service) = (hub(), Arc::from("s"));
    let find = |hub: &Register, database: Option<i32>, last: Option<&str>| {
        hub.find(&service, database.map(broker), last.map(name).as_ref()).map(|found| found.name.to_string())
    };
    assert!(matches!(find(&hub, None, None), Err(HoldCause::NoMemberHasIt { .. })));
    add(&mut hub, "old", 5, false);
    assert_eq!(find(&hub, None, None).unwrap(), "old");
    add(&mut hub, "a", 5, true);
    assert_eq!(find(&hub, None, None).unwrap(), "a");
    assert_eq!(find(&hub, Some(5), Some("old")).unwrap(), "a");
    assert_eq!(find(&hub, Some(9), Some("old")).unwrap(), "old");
    add(&mut hub, "b", 6, true);
    assert!(find(&hub, None, None).unwrap_err().to_string().contains("a, b"));
    assert_eq!(find(&hub, Some(6), None).unwrap(), "b");
    add(&mut hub, "copy", 6, true);
    assert!(find(&hub, Some(6), None).is_err());
    assert_eq!(find(&hub, Some(6), Some("copy")).unwrap(), "copy");
    hub.remove(name("copy"), NOW).unwrap();
    assert_eq!(find(&hub, Some(6), Some("copy")).unwrap(), "b");
}
