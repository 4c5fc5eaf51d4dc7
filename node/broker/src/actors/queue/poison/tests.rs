use duologue_txn::ObjectId;
use uuid::Uuid;

use super::*;
use crate::catalog::{Backoff, PoisonAction};
use crate::records::testing::{DB, Fixture};

const QUEUE: QueueKey = (DB, ObjectId(FIRST_USER_ID));
const SERVICE: ServiceId = ServiceId(FIRST_USER_ID);
const A: GroupId = GroupId(Uuid::from_u128(1));
const B: GroupId = GroupId(Uuid::from_u128(2));

fn failed(groups: &[GroupId], error: Option<&str>) -> FailedReceive {
    let groups = groups.iter().map(|group| (*group, SERVICE)).collect();
    FailedReceive {
        handle: Handle(Uuid::nil()),
        sequence: 0,
        groups,
        retry_after: None,
        last_error: error.map(Into::into),
    }
}

/// The number of the first rollback that switches the queue off.
fn first_switch_off(poison: &mut Poison, options: &QueueOptions) -> Option<u32> {
    let fixture = Fixture::default();
    let mut roll_back =
        || poison.rolled_back(&failed(&[], None), options, fixture.kernel.store(), Timestamp(0)).unwrap();
    (1..20).find(|_| matches!(roll_back(), Remedy::SwitchOff))
}

#[test]
fn the_fifth_rollback_in_a_row_switches_the_queue_off() {
    let (mut poison, options) = (Poison::new(QUEUE), QueueOptions::default());
    assert_eq!(first_switch_off(&mut poison, &options), Some(5));
    poison.committed(&[]);
    assert_eq!(first_switch_off(&mut poison, &options), Some(5));
}

#[test]
fn a_built_in_queue_and_one_without_poison_handling_stay_on() {
    assert_eq!(first_switch_off(&mut Poison::new((DB, ObjectId(2))), &QueueOptions::default()), None);
    let unhandled = QueueOptions { handles_poison: false, ..QueueOptions::default() };
    assert_eq!(first_switch_off(&mut Poison::new(QUEUE), &unhandled), None);
}

#[test]
fn each_group_is_parked_by_its_own_count_and_keeps_its_time_and_last_error() {
    let (fixture, mut poison) = (Fixture::default(), Poison::new(QUEUE));
    let options = QueueOptions { on_poison: PoisonAction::Park, max_attempts: 2, ..QueueOptions::default() };
    let roll_back = |poison: &mut Poison, failed, now| match poison
        .rolled_back(&failed, &options, fixture.kernel.store(), Timestamp(now))
        .unwrap()
    {
        Remedy::SetAside { batch, parked, .. } => {
            fixture.commit(*batch);
            parked.iter().map(|parked| (parked.group, parked.is_new)).collect()
        }
        Remedy::None => Vec::new(),
        Remedy::SwitchOff => panic!("a queue that parks stays on"),
    };
    assert_eq!(roll_back(&mut poison, failed(&[A, B], None), 1), []);
    poison.committed(&[(B, SERVICE)]);
    assert_eq!(roll_back(&mut poison, failed(&[A, B], Some("245")), 2), [(A, true)]);
    assert_eq!(roll_back(&mut poison, failed(&[A], None), 3), [(A, false)]);

    let stored: Parking = fixture.kernel.store().record(&keys::parked(DB, SERVICE, A)).unwrap().unwrap();
    assert_eq!((stored.attempts, stored.since, stored.last_error.as_deref()), (3, Timestamp(2), Some("245")));
}

#[test]
fn rests_double_up_to_the_longest_and_outlast_the_actor() {
    let (fixture, backoff) =
        (Fixture::default(), Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(3) });
    let options = QueueOptions { on_poison: PoisonAction::Retry(backoff), max_attempts: 6, ..QueueOptions::default() };
    let roll_back = |_| {
        let remedy =
            Poison::new(QUEUE).rolled_back(&failed(&[A], None), &options, fixture.kernel.store(), Timestamp(0));
        let Ok(Remedy::SetAside { batch, resting, .. }) = remedy else { panic!("the group is set aside") };
        fixture.commit(*batch);
        resting.first().map(|(.., until)| until.0)
    };
    assert_eq!([(); 6].map(roll_back), [Some(500), Some(1000), Some(2000), Some(3000), Some(3000), None]);
}
