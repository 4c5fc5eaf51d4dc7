use uuid::Uuid;

use super::*;

const A: TransactionId = TransactionId(1);
const B: TransactionId = TransactionId(2);
const C: TransactionId = TransactionId(3);

fn handle(number: u128) -> Handle {
    Handle(Uuid::from_u128(number))
}

fn with_one_message() -> Group<char> {
    let mut group = Group::default();
    group.set_unread(handle(1), Some(Rank::new(5, 0)));
    group
}

fn news(holder: Option<TransactionId>, has_grown: bool) -> Option<News> {
    Some(News { offer: Some(Offer { rank: Rank::new(5, 0), holder, is_shelved: false }), has_grown })
}

#[test]
fn a_lock_is_exclusive_until_its_holders_last_guard_is_back() {
    let mut group = with_one_message();
    assert_eq!([A, A, B].map(|transaction| group.try_lock(transaction)), [Ok(()), Ok(()), Err(A)]);
    assert_eq!((group.release(A), group.try_lock(B)), (false, Err(A)));
    assert_eq!((group.release(A), group.try_lock(B)), (true, Ok(())));
}

#[test]
fn a_free_lock_passes_to_the_oldest_waiter_that_is_still_there() {
    let mut group = with_one_message();
    group.try_lock(A).unwrap();
    [(TransactionId(9), 'x'), (B, 'b'), (C, 'c')].into_iter().for_each(|(id, waiter)| group.wait(id, waiter));
    group.retain_waiters(|waiter| *waiter != 'x');
    assert_eq!(group.pass_on(), None);
    for (old, waiter, new) in [(A, Some('b'), Some(B)), (B, Some('c'), Some(C)), (C, None, None)] {
        group.release(old);
        assert_eq!((group.pass_on(), group.holder()), (waiter, new));
    }
}

#[test]
fn a_claim_needs_something_to_read_and_no_other_holder() {
    let mut group = with_one_message();
    assert!(!Group::<char>::default().claim(A, None) && !group.claim(A, Some(handle(2))));
    assert_eq!(group.holder(), None);
    assert_eq!([A, A, B].map(|reader| group.claim(reader, Some(handle(1)))), [true, true, false]);
}

#[test]
fn conversations_are_read_by_priority_and_then_by_age() {
    let mut group = with_one_message();
    for (number, priority, order) in [(2, 5, 9), (3, 8, 20), (4, 5, 3)] {
        group.set_unread(handle(number), Some(Rank::new(priority, order)));
    }
    assert_eq!(group.conversations(9)[..], [3, 1, 4, 2].map(handle));
    assert_eq!(group.conversations(2)[..], [3, 1].map(handle));
}

#[test]
fn a_groups_priority_falls_as_its_conversations_are_read() {
    let mut group = with_one_message();
    group.set_unread(handle(2), Some(Rank::new(9, 1)));
    assert_eq!(group.news().unwrap().offer.unwrap().rank, Rank::new(9, 1));
    group.set_unread(handle(2), None);
    assert_eq!(group.news(), news(None, false));
    group.set_unread(handle(1), None);
    assert_eq!(group.news(), Some(News { offer: None, has_grown: false }));
}

#[test]
fn the_queue_hears_of_each_change_once() {
    let mut group = with_one_message();
    assert_eq!([group.news(), group.news()], [news(None, true), None]);
    group.try_lock(A).unwrap();
    assert_eq!([group.news(), group.news()], [news(Some(A), false), None]);
    group.set_unread(handle(2), Some(Rank::new(1, 1)));
    assert_eq!([group.news(), group.news()], [news(Some(A), true), None]);
}

#[test]
fn a_declined_claim_puts_the_group_on_offer_again() {
    let mut group = with_one_message();
    group.news();
    assert!(!group.claim(A, Some(handle(2))));
    assert_eq!(group.news(), news(None, false));
}
