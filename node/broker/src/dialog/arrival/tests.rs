use duologue_txn::Timestamp;

use super::*;
use crate::dialog::testing::{TARGET_BROKER, endpoint, envelope, fault, message, run};
use crate::dialog::{Ending, Farewell, Message, Run, State};

fn admitted(sequences: Range<u64>) -> Admitted {
    let message = AdmittedMessage {
        labels: Default::default(),
        message_type: MessageTypeId::DEFAULT,
        validation: ValidationClass::None,
        encoding: None,
        body: Bytes::new(),
    };
    let (first, run_end) = (sequences.start, sequences.end);
    let messages = sequences.map(|_| message.clone()).collect();
    Admitted { first, messages, refusal: None, run_end, farewell: None, failure: None, stamps: Stamps::default() }
}

fn ending_in(far: Far, sequences: Range<u64>) -> Admitted {
    let mut run = Admitted { farewell: Some(far), ..admitted(sequences) };
    let last = run.messages.last_mut().unwrap();
    last.message_type = if far == Far::Ended { MessageTypeId::END_DIALOG } else { MessageTypeId::ERROR };
    run
}

fn refused_after(sequences: Range<u64>, refusal: Refusal) -> Admitted {
    Admitted { refusal: Some(refusal), run_end: sequences.end + 1, ..admitted(sequences) }
}

fn target_having(messages: u64) -> Endpoint {
    let mut target = endpoint(Role::Target);
    target.inbound.arrived[Lane::Sequenced] = messages;
    target
}

/// What is enqueued, what is acknowledged, and the verdict.
fn arrive(endpoint: &mut Endpoint, run: Admitted) -> (Vec<u64>, u64, Verdict) {
    let Arrival { accepted, next, verdict, .. } = endpoint.arrive(&envelope(), &run);
    (accepted.collect(), next, verdict)
}

#[test]
fn a_duplicate_is_acknowledged_again_and_discarded() {
    let mut target = target_having(0);
    assert_eq!(arrive(&mut target, admitted(0..2)), (vec![0, 1], 2, Verdict::Accepted));
    assert_eq!(arrive(&mut target, admitted(0..1)), (vec![], 2, Verdict::Accepted));
    assert_eq!(arrive(&mut target, admitted(1..4)), (vec![2, 3], 4, Verdict::Accepted));
}

#[test]
fn a_gap_is_asked_for_again_unless_the_sender_has_let_go_of_it() {
    let mut target = target_having(1);
    assert_eq!(arrive(&mut target, admitted(2..3)), (vec![], 1, Verdict::Resend));
    assert_eq!(arrive(&mut target, ending_in(Far::Ended, 2..3)), (vec![], 1, Verdict::Resend));
    let arrival = target.arrive(&Envelope { acknowledged: 2, ..envelope() }, &admitted(2..3));
    assert_eq!((arrival.accepted, arrival.fault.unwrap().code, target.state()), (0..0, -8462, State::Error));
}

#[test]
fn an_end_dialog_disconnects_when_it_arrives_and_is_enqueued_once() {
    let mut target = target_having(1);
    assert_eq!(arrive(&mut target, ending_in(Far::Ended, 1..3)), (vec![1, 2], 3, Verdict::Accepted));
    assert_eq!((target.state(), target.unread(Lane::Sequenced)), (State::DisconnectedInbound, 0..3));
    assert_eq!(arrive(&mut target, ending_in(Far::Ended, 2..3)), (vec![], 3, Verdict::Accepted));
}

#[test]
fn an_error_is_accepted_despite_a_gap_and_goes_in_a_lane_of_its_own() {
    for (run, enqueued, sequenced) in [(5..6, vec![5], 0..1), (1..3, vec![1, 2], 0..2)] {
        let mut target = target_having(1);
        assert_eq!(arrive(&mut target, ending_in(Far::Failed, run.clone())), (enqueued, run.end, Verdict::Accepted));
        assert_eq!((target.unread(Lane::Error), target.unread(Lane::Sequenced)), (0..1, sequenced));
        assert_eq!(target.state(), State::Error);
    }
}

#[test]
fn an_error_after_a_gap_is_held_and_not_asked_for_again_at_once() {
    let run = Admitted { farewell: Some(Far::Failed), ..refused_after(5..5, Refusal::Hold(HoldCause::DiskFull)) };
    assert_eq!(arrive(&mut target_having(1), run), (vec![], 1, Verdict::Held(HoldCause::DiskFull)));
}

#[test]
fn a_target_that_has_only_heard_an_error_vouches_for_no_message() {
    let mut target = target_having(0).with_early_error(Timestamp(0));
    assert_eq!(arrive(&mut target, ending_in(Far::Failed, 1..2)), (vec![], 2, Verdict::Accepted));
    for run in [admitted(0..1), ending_in(Far::Failed, 0..2), ending_in(Far::Ended, 1..3)] {
        assert_eq!(arrive(&mut target, run), (vec![], 0, Verdict::Failed(Fault::far_endpoint_gone())));
    }
    assert_eq!(target.taken(), None);
}

#[test]
fn an_ended_endpoint_drops_what_arrives_silently_until_it_has_closed() {
    let mut target = target_having(1);
    target.bid_farewell(Farewell::EndDialog);
    target.outbound.ending = Some(Ending::Ended);
    assert_eq!(arrive(&mut target, admitted(1..3)), (vec![], 3, Verdict::Accepted));
    target.inbound.is_farewell_done = true;
    assert_eq!(arrive(&mut target, admitted(1..3)), (vec![], 0, Verdict::Failed(Fault::far_endpoint_gone())));
    assert_eq!(arrive(&mut target, ending_in(Far::Failed, 3..4)), (vec![], 4, Verdict::Accepted));
}

#[test]
fn the_messages_before_a_held_one_are_enqueued() {
    let (mut target, hold) = (target_having(0), || Refusal::Hold(HoldCause::DiskFull));
    assert_eq!(arrive(&mut target, refused_after(0..2, hold())), (vec![0, 1], 2, Verdict::Held(HoldCause::DiskFull)));
    assert_eq!(arrive(&mut target, refused_after(0..1, hold())), (vec![], 2, Verdict::Resend));
}

#[test]
fn a_later_invalid_message_fails_both_sides_and_the_sender_is_told_again_on_a_retry() {
    let mut target = target_having(1);
    let run = refused_after(1..1, Refusal::Fail { sender: fault(-8430), receiver: fault(-8499) });
    for own_fault in [Some(fault(-8499)), None] {
        let arrival = target.arrive(&Envelope { acknowledged: 1, ..envelope() }, &run);
        assert!(matches!(arrival.verdict, Verdict::Failed(Fault { code: -8462, .. })));
        assert_eq!((arrival.fault, target.state()), (own_fault, State::Error));
    }
}

#[test]
fn a_target_fails_only_once_the_initiator_has_let_go_of_its_first_message() {
    let (mut target, mismatch) = (target_having(0), || Refusal::Mismatch(fault(-8428)));
    assert_eq!(arrive(&mut target, refused_after(0..1, mismatch())), (vec![0], 1, Verdict::Resend));
    assert_eq!(target.state(), State::Conversing);
    let arrival = target.arrive(&Envelope { acknowledged: 1, ..envelope() }, &refused_after(1..1, mismatch()));
    assert_eq!((arrival.verdict, arrival.fault), (Verdict::Failed(fault(-8428)), Some(fault(-8428))));
}

#[test]
fn a_second_database_that_answers_is_failed_and_changes_nothing() {
    let mut target = target_having(0);
    let arrival = target.arrive(&Envelope { from_broker: TARGET_BROKER, ..envelope() }, &admitted(0..1));
    assert!(matches!(arrival.verdict, Verdict::Failed(Fault { code: -8495, .. })));
    assert_eq!(target.inbound, target_having(0).inbound);
}

#[test]
fn a_run_that_shows_the_first_acknowledgement_rules_out_a_replay() {
    let mut target = target_having(1);
    for (acknowledged, is_ruled_out) in [(0, false), (1, true), (0, true)] {
        target.arrive(&Envelope { acknowledged, ..envelope() }, &admitted(1..2));
        assert_eq!(target.inbound.is_replay_impossible, is_ruled_out);
    }
}

#[test]
fn only_a_first_application_message_opens_a_dialog() {
    let runs = [admitted(0..1), admitted(1..2), admitted(0..0), ending_in(Far::Ended, 0..1)];
    assert_eq!(runs.map(|run| run.opens_dialog()), [true, false, false, false]);
}

#[test]
fn with_no_endpoint_a_run_is_failed_unless_its_first_message_may_yet_come() {
    let verdict = |run: Admitted, envelope| run.receipt_without_endpoint(&envelope).verdict;
    let gone = Verdict::Failed(Fault::far_endpoint_gone());
    assert_eq!(verdict(admitted(1..2), envelope()), Verdict::Resend);
    assert_eq!(verdict(admitted(1..2), Envelope { acknowledged: 1, ..envelope() }), gone);
    assert_eq!(verdict(admitted(0..1), Envelope { sender: Role::Target, ..envelope() }), gone);
    let invalid = refused_after(0..0, Refusal::Fail { sender: fault(-8430), receiver: fault(-8499) });
    assert_eq!(verdict(invalid, envelope()), Verdict::Failed(fault(-8430)));
}

/// All its messages were sent at `time`, and so was the one before them if `shows_previous`.
fn sent_at(time: u64, sequences: Range<u64>, shows_previous: bool) -> Admitted {
    let messages = sequences.clone().map(|_| Message { stamp: Timestamp(time), ..message("order", b"") });
    let run = Run { follows: shows_previous.then_some(Timestamp(time)), ..run(sequences.start, messages.collect()) };
    Admitted { stamps: run.stamps(), ..admitted(sequences) }
}

#[test]
fn numbers_that_a_restored_sender_uses_again_fail_the_dialog_and_do_not_pass_for_duplicates() {
    for (sequences, shows_previous) in [(1..3, false), (1..5, false), (3..5, true)] {
        for (time, state) in [(10, State::Conversing), (20, State::Error)] {
            let mut target = target_having(0);
            arrive(&mut target, sent_at(10, 0..3, false));
            let (_, _, verdict) = arrive(&mut target, sent_at(time, sequences.clone(), shows_previous));
            assert_eq!((target.state(), verdict == Verdict::Accepted), (state, time == 10));
        }
    }
}

#[test]
fn a_message_that_follows_its_senders_end_dialog_is_failed() {
    let mut target = target_having(1);
    arrive(&mut target, ending_in(Far::Ended, 1..2));
    assert_eq!(arrive(&mut target, admitted(1..3)), (vec![], 0, Verdict::Failed(Fault::out_of_step())));
}
