use std::sync::Arc;

use duologue_txn::FIRST_USER_ID;
use duologue_txn::record::Source;

use super::*;
use crate::dialog::testing::{EXPIRES, TARGET_BROKER, endpoint, envelope};
use crate::dialog::{Admitted, AdmittedMessage, Ending, Stamps, State, Verdict};
use crate::ids::Role;
use crate::records::DeadLetter;
use crate::records::keys::Space;
use crate::records::testing::{DB, Fixture};

const NOW: Timestamp = Timestamp(1000);
const SERVICE: ServiceId = ServiceId(FIRST_USER_ID);

fn target() -> Endpoint {
    let mut target = endpoint(Role::Target);
    Arc::make_mut(&mut target.identity).service = SERVICE;
    target
}

fn run(first: u64, count: u64) -> Admitted {
    let (message_type, validation) = (MessageTypeId::DEFAULT, ValidationClass::None);
    let message = AdmittedMessage {
        message_type,
        validation,
        encoding: None,
        labels: Default::default(),
        body: Bytes::from_static(b"body"),
    };
    let messages = vec![message; count as usize];
    Admitted {
        first,
        messages,
        refusal: None,
        run_end: first + count,
        farewell: None,
        failure: None,
        stamps: Stamps::default(),
    }
}

fn plan<T>(fixture: &Fixture, now: Timestamp, change: impl FnOnce(&mut Edit<'_>) -> T) -> (Batch, Effects, T) {
    let state = fixture.at(now);
    let mut edit =
        Edit::of(&state, DB, target().identity.handle).unwrap().unwrap_or_else(|| Edit::opening(&state, DB, target()));
    let outcome = change(&mut edit);
    let (batch, effects) = edit.finish().unwrap();
    (batch, effects, outcome)
}

fn arrive(fixture: &Fixture, run: &Admitted) -> (Effects, Verdict) {
    let (batch, effects, (receipt, _)) =
        plan(fixture, NOW, |edit| edit.arrive(&envelope(), run, TARGET_BROKER, None).unwrap());
    fixture.commit(batch);
    (effects, receipt.verdict)
}

fn apply(fixture: &Fixture, now: Timestamp, event: &Event) -> Effects {
    let (batch, effects, ()) = plan(fixture, now, |edit| edit.apply(event).unwrap());
    fixture.commit(batch);
    effects
}

/// As a transaction's END CONVERSATION does, but with no farewell.
fn end(fixture: &Fixture) {
    let (mut outbound, mut batch) = (target().outbound, Batch::new());
    outbound.ending = Some(Ending::Ended);
    batch.put(keys::outbound(DB, target().identity.handle), record::encode(&outbound));
    fixture.commit(batch);
}

/// The messages that wait, by their count, and their bundles.
fn waiting(fixture: &Fixture) -> (u64, usize) {
    let store = fixture.kernel.store();
    (
        store.count(&keys::ready_count(DB, SERVICE)).unwrap(),
        store.snapshot().prefix(&keys::space(DB, Space::Inbox)).count(),
    )
}

#[test]
fn a_first_run_opens_the_endpoint_and_each_message_is_enqueued_and_counted_once() {
    let fixture = Fixture::default();
    let (opened, verdict) = arrive(&fixture, &run(0, 2));
    assert_eq!((verdict, opened.next_due, waiting(&fixture)), (Verdict::Accepted, Some(EXPIRES), (2, 1)));
    assert_eq!((arrive(&fixture, &run(1, 2)).1, waiting(&fixture)), (Verdict::Accepted, (3, 2)));
    assert_eq!((arrive(&fixture, &run(4, 1)).1, waiting(&fixture)), (Verdict::Resend, (3, 2)));
    assert_eq!(fixture.kernel.store().count(&keys::endpoint_count(DB, SERVICE, State::Conversing)).unwrap(), 1);
}

#[test]
fn a_batch_that_was_planned_before_a_transaction_committed_is_a_conflict() {
    let fixture = Fixture::default();
    arrive(&fixture, &run(0, 1));
    let (stale, ..) = plan(&fixture, NOW, |edit| edit.arrive(&envelope(), &run(1, 1), TARGET_BROKER, None).unwrap());
    end(&fixture);
    assert!(!fixture.kernel.commit(stale).unwrap());
}

#[test]
fn an_ended_endpoint_makes_dead_letters_of_its_unread_messages_a_step_at_a_time() {
    let fixture = Fixture::default();
    arrive(&fixture, &run(0, 300));
    end(&fixture);
    let steps = [(); 2].map(|()| apply(&fixture, NOW, &Event::Refresh)).map(|step| (step.remains, step.dropped.kept));
    assert_eq!(steps, [(Remains::Unread, 256), (Remains::Nothing, 44)]);
    assert_eq!(waiting(&fixture), (0, 0));
    let letters = fixture.kernel.store().snapshot().prefix(&keys::space(DB, Space::Letter));
    assert!(letters.map(|row| DeadLetter::read(&row.unwrap().1).unwrap().sequence).eq(0..300));
}

#[test]
fn a_lifetime_that_runs_out_enqueues_one_error_however_often_its_alarm_is_heard() {
    let fixture = Fixture::default();
    arrive(&fixture, &run(0, 1));
    for _ in 0..2 {
        apply(&fixture, EXPIRES, &Event::Due(Alarm::Lifetime, EXPIRES));
        assert_eq!(
            (plan(&fixture, EXPIRES, |edit| edit.endpoint.state()).2, waiting(&fixture)),
            (State::Error, (2, 2))
        );
    }
}
