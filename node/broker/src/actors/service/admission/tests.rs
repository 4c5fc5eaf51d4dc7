use super::*;
use crate::catalog::testing::database;
use crate::catalog::{BodyFormat, CompiledSchema, Criteria, QueueOptions, SentBy};
use crate::dialog::testing::{EXPIRES, INITIATOR_BROKER, end_dialog, envelope, message, run, validated};
use crate::dialog::{Ending, Lane};

struct StartsWithBracket;

impl Validator for StartsWithBracket {
    fn compile(&self, _: BodyFormat, _: &str) -> Result<CompiledSchema, String> {
        Err("no type here has a schema".to_owned())
    }

    fn check_well_formed(&self, _: BodyFormat, body: &[u8]) -> Result<(), String> {
        if body.starts_with(b"<") { Ok(()) } else { Err("it is not XML".to_owned()) }
    }
}

fn shop_with(contracts: &[&str], queue: QueueOptions) -> Database {
    let usages = [("order", SentBy::Initiator), ("bill", SentBy::Target), ("ping", SentBy::Any), ("xml", SentBy::Any)];
    let plain = ["order", "bill", "stray"].iter();
    plain
        .fold(database(5, "shop"), |shop, name| shop.with_type(name, Validation::None))
        .with_type("ping", Validation::Empty)
        .with_type("xml", Validation::WellFormedXml)
        .with_contract("trade", &usages)
        .with_service("server", contracts, queue)
}

fn shop() -> Database {
    shop_with(&["trade"], QueueOptions::default())
}

fn admission(database: &Database) -> Admission<'_> {
    let service = database.services.find("server").unwrap().id;
    Admission { database, service, validator: &StartsWithBracket, has_disk_space: true, now: Timestamp(0) }
}

fn orders(first: u64, count: usize) -> Run {
    run(first, vec![message("order", b""); count])
}

fn target() -> Endpoint {
    admission(&shop()).open(&envelope(), Serial(1)).unwrap()
}

#[test]
fn a_run_is_admitted_up_to_its_first_refused_message() {
    let (shop, order) = (shop(), || message("order", b"1"));
    let whole = admission(&shop).admit(&run(0, vec![order(), end_dialog()]), None);
    assert_eq!((whole.messages.len(), whole.refusal, whole.farewell), (2, None, Some(Far::Ended)));
    let cut = admission(&shop).admit(&run(0, vec![order(), message("bill", b""), order()]), None);
    assert_eq!((cut.messages.len(), cut.refusal.is_some(), cut.run_end), (1, true, 3));
}

#[test]
fn each_mismatch_is_held_with_a_status_that_names_it_and_has_an_error_code() {
    let one = |name| run(0, vec![message(name, b"")]);
    let on = |contract: &str| Run { envelope: Envelope { contract: contract.into(), ..envelope() }, ..orders(0, 1) };
    for (run, named, code) in [
        (on("barter"), "'barter'", -8425),
        (on("TRADE"), "'trade' is there", -8425),
        (on("DEFAULT"), "'server' does not list the contract 'DEFAULT'", -8408),
        (one("Order"), "'Order'", -8428),
        (one("stray"), "'stray'", -8498),
        (one("bill"), "'bill'", -8457),
        (run(0, vec![message("xml", b"not XML")]), "'xml'", -8430),
    ] {
        let admitted = admission(&shop()).admit(&run, None);
        let Some(Refusal::Hold(cause)) = &admitted.refusal else { panic!("{named} is not held") };
        assert!(cause.to_string().contains(named) && !admitted.opens_dialog(), "{cause}");
        assert_eq!(cause.as_mismatch().unwrap().code, code);
    }
}

#[test]
fn a_queue_that_is_off_and_a_full_disk_hold_messages() {
    let (shop, off) = (shop(), shop_with(&["trade"], QueueOptions { is_enabled: false, ..QueueOptions::default() }));
    for (admission, cause) in [
        (admission(&off), HoldCause::QueueDisabled { queue: "server".into() }),
        (Admission { has_disk_space: false, ..admission(&shop) }, HoldCause::DiskFull),
    ] {
        assert_eq!(cause.as_mismatch(), None);
        assert_eq!(admission.admit(&orders(0, 1), None).refusal, Some(Refusal::Hold(cause)));
    }
}

#[test]
fn a_body_that_fails_validation_fails_the_dialog_and_no_body_always_passes() {
    for (message, expected) in [
        (validated("ping", ValidationClass::Empty, b""), None),
        (validated("ping", ValidationClass::Empty, b"x"), Some((-8430, -8499))),
        (validated("xml", ValidationClass::Xml, b""), None),
        (validated("xml", ValidationClass::Xml, b"<a/>"), None),
        (validated("xml", ValidationClass::Xml, b"x"), Some((-9615, -9615))),
    ] {
        let codes = admission(&shop()).admit(&run(0, vec![message]), None).refusal.map(|refusal| match refusal {
            Refusal::Fail { sender, receiver } => (sender.code, receiver.code),
            other => panic!("{other:?}"),
        });
        assert_eq!(codes, expected);
    }
}

#[test]
fn a_first_message_past_its_lifetime_opens_nothing() {
    let admitted = Admission { now: EXPIRES, ..admission(&shop()) }.admit(&orders(0, 1), None);
    assert!(matches!(admitted.refusal, Some(Refusal::Fail { sender: Fault { code: -8489, .. }, .. })));
}

#[test]
fn only_a_new_dialog_is_held_for_a_contract_that_its_service_does_not_list() {
    let admitted = admission(&shop_with(&[], QueueOptions::default())).admit(&orders(1, 1), Some(&target()));
    assert_eq!((admitted.messages.len(), admitted.refusal), (1, None));
}

#[test]
fn duplicates_and_messages_for_an_ended_endpoint_are_never_held() {
    let (shop, mut target) = (shop(), target());
    let run = run(0, vec![message("stray", b""), message("order", b"")]);
    target.inbound.arrived[Lane::Sequenced] = 1;
    let admitted = admission(&shop).admit(&run, Some(&target));
    assert_eq!((admitted.first, admitted.messages.len(), admitted.refusal), (1, 1, None));
    target.inbound.arrived[Lane::Sequenced] = 0;
    target.outbound.ending = Some(Ending::Ended);
    assert_eq!(admission(&shop).admit(&run, Some(&target)).refusal, None);
}

#[test]
fn a_target_is_pinned_to_its_sender_and_shares_its_lifetime() {
    let target = target();
    assert_eq!((target.far_broker(), target.identity.expires), (Some(INITIATOR_BROKER), EXPIRES));
    assert_eq!((&*target.identity.far_service, target.identity.priority), ("client", 5));
}

#[test]
fn the_most_exact_priority_wins_whatever_its_level() {
    let (mut shop, identity) = (shop(), target().identity);
    shop = shop.with_priority(Criteria { remote_service: Some("CLIENT".to_owned()), ..Criteria::default() }, 1);
    // The bits are contract, local service and remote service, so each rule is more exact than those before.
    for named in 0..8 {
        let criteria = Criteria {
            contract: (named & 4 != 0).then_some(identity.contract),
            local_service: (named & 2 != 0).then_some(identity.service),
            remote_service: (named & 1 != 0).then(|| "client".to_owned()),
        };
        shop = shop.with_priority(criteria, 10 - named);
        assert_eq!(admission(&shop).open(&envelope(), Serial(1)).unwrap().identity.priority, 10 - named);
    }
}
