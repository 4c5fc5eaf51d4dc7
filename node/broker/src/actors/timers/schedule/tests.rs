use bytes::Bytes;
use uuid::Uuid;

use super::*;
use crate::dialog::testing::endpoint;
use crate::ids::Role;
use crate::records::StoredEndpoint;
use crate::records::testing::{DB, Fixture};

fn with_alarms(handle: Handle, times: impl Iterator<Item = u64>) -> (Fixture, Schedule) {
    let (fixture, mut schedule, mut batch) = (Fixture::default(), Schedule::new(DB), Batch::new());
    endpoint(Role::Target).write_records(DB, &Default::default(), |key, value| batch.put(key, value));
    for due in times.map(Timestamp) {
        batch.put(keys::due(DB, due, handle, Alarm::Timer), Bytes::new());
        schedule.add(due);
    }
    fixture.commit(batch);
    (fixture, schedule)
}

#[test]
fn only_an_earlier_entry_cuts_the_sleep_short_and_no_sleep_is_long() {
    let mut schedule = Schedule::new(DB);
    assert_eq!(schedule.sleep(Timestamp(0)), None);
    assert_eq!([900_000, 950_000].map(|due| schedule.add(Timestamp(due))), [true, false]);
    assert_eq!(schedule.sleep(Timestamp(0)), Some(LONGEST_SLEEP));
    assert!(schedule.add(Timestamp(30)));
    assert_eq!(schedule.sleep(Timestamp(10)), Some(Duration::from_millis(20)));
}

#[test]
fn what_is_due_rings_a_step_at_a_time() {
    let target = endpoint(Role::Target);
    let (fixture, mut schedule) = with_alarms(target.identity.handle, (1..=300).chain([1000]));
    let mut ring = || {
        let (orphans, ringing) = schedule.ring(&fixture.kernel.store().snapshot(), Timestamp(300)).unwrap();
        assert!(orphans.is_empty() && ringing.iter().all(|each| each.group == target.group()));
        (ringing.len(), schedule.sleep(Timestamp(300)))
    };
    assert_eq!(ring(), (ENTRIES_PER_STEP, Some(Duration::ZERO)));
    assert_eq!(ring(), (300 - ENTRIES_PER_STEP, Some(Duration::from_millis(700))));
}

#[test]
fn an_entry_without_an_endpoint_is_deleted() {
    let (fixture, mut schedule) = with_alarms(Handle(Uuid::from_u128(7)), [5].into_iter());
    let (orphans, ringing) = schedule.ring(&fixture.kernel.store().snapshot(), Timestamp(5)).unwrap();
    assert_eq!((ringing, schedule.sleep(Timestamp(5))), (vec![], None));
    fixture.commit(orphans);
    assert_eq!(fixture.kernel.store().snapshot().prefix(&keys::space(DB, Space::Due)).count(), 0);
}
