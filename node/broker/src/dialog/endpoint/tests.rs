use super::*;
use crate::dialog::testing::{EXPIRES, INITIATOR_BROKER, TARGET_BROKER, endpoint};

const NOW: Timestamp = Timestamp(1000);
const EVERYTHING: u64 = u64::MAX;

fn having_sent(role: Role, messages: u64) -> Endpoint {
    let mut endpoint = endpoint(role);
    endpoint.outbound.next_send = messages;
    endpoint
}

fn with_far(far: Far, mut endpoint: Endpoint) -> Endpoint {
    endpoint.inbound.far = far;
    endpoint
}

fn ended_with(farewell: Farewell, mut endpoint: Endpoint) -> Endpoint {
    endpoint.bid_farewell(farewell);
    endpoint.outbound.ending = Some(Ending::Ended);
    endpoint
}

fn ended(endpoint: Endpoint) -> Endpoint {
    ended_with(Farewell::EndDialog, endpoint)
}

#[test]
fn an_initiator_converses_from_its_first_send_and_a_target_from_its_start() {
    let mut initiator = endpoint(Role::Initiator);
    assert_eq!(initiator.state().code(), "SO");
    assert_eq!([initiator.take_sequence(), initiator.take_sequence()], [0, 1]);
    assert_eq!([initiator.state().code(), endpoint(Role::Target).state().code()], ["CO", "CO"]);
}

#[test]
fn each_state_allows_only_its_statements() {
    use Action::{End, Move, Send, SetTimer};
    let conversing = || having_sent(Role::Initiator, 1);
    for (endpoint, code, expected) in [
        (endpoint(Role::Initiator), "SO", &[Send, End, Move, SetTimer][..]),
        (conversing(), "CO", &[Send, End, Move, SetTimer]),
        (with_far(Far::Ended, conversing()), "DI", &[End, Move]),
        (with_far(Far::Failed, conversing()), "ER", &[End, Move]),
        (with_far(Far::Abandoned, conversing()), "ER", &[End, Move]),
        (ended(conversing()), "DO", &[]),
        (ended(with_far(Far::Ended, conversing())), "CD", &[]),
    ] {
        let allowed: Vec<_> =
            [Send, End, Move, SetTimer].into_iter().filter(|it| endpoint.allows(*it).is_ok()).collect();
        assert_eq!((endpoint.state().code(), &allowed[..]), (code, expected));
        assert_eq!(matches!(endpoint.allows(End), Err(NotAllowed::Closed(_))), code == "CD");
    }
}

#[test]
fn only_a_conversing_endpoint_tells_the_far_side_of_its_end() {
    assert_eq!(ended(having_sent(Role::Initiator, 3)).end_sequence(), Some(3));
    for silent in [
        endpoint(Role::Initiator),
        with_far(Far::Ended, endpoint(Role::Target)),
        with_far(Far::Failed, endpoint(Role::Target)),
    ] {
        let silent = ended(silent);
        assert_eq!((silent.end_sequence(), silent.state()), (None, State::Closed));
    }
}

#[test]
fn an_ended_endpoint_closes_when_the_far_side_acknowledges_or_errors_or_time_is_up() {
    let [mut acknowledged, mut failed, mut expired] = [(); 3].map(|()| ended(having_sent(Role::Initiator, 1)));
    acknowledged.acknowledged(TARGET_BROKER, false);
    assert_eq!(acknowledged.state(), State::DisconnectedOutbound);
    acknowledged.acknowledged(TARGET_BROKER, true);
    assert!(
        !failed.fail(Far::Failed, Failure::far_side_ended()) && !expired.expire(),
        "an ended endpoint gets no Error message"
    );
    for mut closed in [acknowledged, failed, expired] {
        assert_eq!((closed.state(), closed.is_visible(), closed.fate(NOW)), (State::Closed, false, Fate::Removed));
    }
}

#[test]
fn cleanup_removes_an_endpoint_at_once_with_all_that_it_has_not_sent() {
    for role in [Role::Initiator, Role::Target] {
        let mut endpoint = having_sent(role, 2);
        endpoint.outbound.ending = Some(Ending::Cleaned);
        assert_eq!(endpoint.dispatch(0, false), Dispatch::DiscardBelow(EVERYTHING));
        assert_eq!((endpoint.is_visible(), endpoint.fate(NOW)), (false, Fate::Removed));
    }
}

#[test]
fn a_closed_target_stays_half_an_hour() {
    let mut target = ended(endpoint(Role::Target));
    target.acknowledged(INITIATOR_BROKER, true);
    let until = Timestamp(NOW.0 + 30 * 60 * 1000);
    assert_eq!(target.fate(NOW), Fate::ReapedAt(until));
    assert_eq!((target.fate(Timestamp(until.0 - 1)), target.is_visible()), (Fate::Stays, true));
    assert_eq!(target.fate(until), Fate::Removed);
}

#[test]
fn a_hidden_tombstone_stays_while_the_first_message_could_come_again() {
    let mut target = ended(with_far(Far::Abandoned, endpoint(Role::Target)));
    let Fate::ReapedAt(until) = target.fate(NOW) else { panic!("it is closed") };
    assert_eq!((target.fate(until), target.is_visible()), (Fate::ReapedAt(EXPIRES), false));
    assert_eq!([target.fate(until), target.clone().fate(EXPIRES)], [Fate::Stays, Fate::Removed]);
    assert_eq!(target.reaped_at(), Some(EXPIRES));
    target.inbound.is_replay_impossible = true;
    assert_eq!(target.fate(until), Fate::Removed);
}

#[test]
fn an_endpoint_fails_once_and_not_after_an_end_dialog() {
    let mut open = endpoint(Role::Target);
    assert_eq!([open.expire(), open.fail(Far::Failed, Failure::far_side_ended()), open.expire()], [true, false, false]);
    let mut disconnected = with_far(Far::Ended, endpoint(Role::Target));
    assert_eq!((disconnected.expire(), disconnected.state()), (false, State::DisconnectedInbound));
}

#[test]
fn the_first_answer_pins_the_far_broker() {
    let mut initiator = having_sent(Role::Initiator, 1);
    [TARGET_BROKER, INITIATOR_BROKER].into_iter().for_each(|by| initiator.acknowledged(by, false));
    assert_eq!(initiator.far_broker(), Some(TARGET_BROKER));
}

#[test]
fn a_timer_is_read_before_an_error_and_that_before_the_rest() {
    let mut target = endpoint(Role::Target);
    Lane::READABLE.into_iter().for_each(|lane| target.inbound.arrived[lane] = 1);
    assert_eq!(ended(target.clone()).next_unread(), None);
    for lane in [Lane::Timer, Lane::Error, Lane::Sequenced] {
        assert_eq!(target.next_unread(), Some((lane, 0)));
        target.outbound.read[lane] += 1;
    }
    assert_eq!(target.next_unread(), None);
}

#[test]
fn unsent_messages_are_dropped_by_an_end_dialog_and_frozen_by_an_error_until_the_end() {
    let sender = |far| with_far(far, having_sent(Role::Initiator, 3));
    assert_eq!(sender(Far::Open).dispatch(1, true), Dispatch::SendBelow(EVERYTHING));
    assert_eq!(sender(Far::Ended).dispatch(1, false), Dispatch::DiscardBelow(EVERYTHING));
    assert_eq!(sender(Far::Failed).dispatch(1, false), Dispatch::Freeze);
    assert_eq!(ended(sender(Far::Failed)).dispatch(1, false), Dispatch::DiscardBelow(EVERYTHING));
}

#[test]
fn an_initiators_end_dialog_waits_for_the_acknowledgement_of_its_first_message() {
    let initiator = ended(having_sent(Role::Initiator, 2));
    assert_eq!(initiator.dispatch(0, false), Dispatch::SendBelow(2));
    assert_eq!(initiator.dispatch(1, false), Dispatch::SendBelow(EVERYTHING));
    assert_eq!(ended(having_sent(Role::Target, 2)).dispatch(0, false), Dispatch::SendBelow(EVERYTHING));
}

#[test]
fn an_error_voids_undelivered_messages_but_gives_its_own_transactions_one_try() {
    let target = ended_with(Farewell::Error { spares_from: 2 }, having_sent(Role::Target, 4));
    assert_eq!(target.dispatch(1, false), Dispatch::DiscardBelow(4));
    assert_eq!(target.dispatch(2, false), Dispatch::SendBelow(EVERYTHING));
    assert_eq!(target.dispatch(2, true), Dispatch::DiscardBelow(4));
    assert_eq!(target.dispatch(4, true), Dispatch::SendBelow(EVERYTHING));
}
