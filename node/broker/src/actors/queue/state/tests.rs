use super::*;

const SERVICE: ServiceId = ServiceId(1);

fn group(number: u128) -> GroupId {
    GroupId(Uuid::from_u128(number))
}

fn reader(transaction: u64, wanted: Wanted, waits: bool) -> Reader<()> {
    Reader::new(TransactionId(transaction), wanted, waits, ())
}

fn news(priority: u8, order: u64, holder: Option<u64>) -> News {
    News {
        offer: Some(Offer { rank: Rank::new(priority, order), holder: holder.map(TransactionId), is_shelved: false }),
        has_grown: true,
    }
}

fn sent(decision: Option<Decision<()>>) -> Reader<()> {
    let Some(Decision::Send(reader, _)) = decision else { panic!("no reader was sent: {decision:?}") };
    reader
}

impl Line<()> {
    /// The group that a reader who does not wait gets.
    fn take(&mut self, transaction: u64, wanted: Wanted) -> Option<u128> {
        match self.arrive(reader(transaction, wanted, false)).expect("it does not wait") {
            Decision::Send(_, group) => Some(group.0.as_u128()),
            Decision::Nothing(_) => None,
        }
    }

    fn wait(&mut self, transaction: u64, wanted: Wanted) {
        assert_eq!(self.arrive(reader(transaction, wanted, true)), None);
    }

    /// The reader that is woken.
    fn offer(&mut self, number: u128, news: News) -> Option<u64> {
        self.hear(group(number), SERVICE, news).map(|decision| sent(Some(decision)).transaction.0)
    }
}

#[test]
fn the_highest_priority_goes_first_and_then_the_oldest_message() {
    let mut line = Line::default();
    for (number, priority, order) in [(1, 5, 7), (2, 5, 3), (3, 9, 8), (4, 1, 0)] {
        line.offer(number, news(priority, order, None));
    }
    assert_eq!([1, 2, 3, 4, 5].map(|id| line.take(id, Wanted::Any)), [Some(3), Some(2), Some(1), Some(4), None]);
}

#[test]
fn a_held_group_is_skipped_by_all_but_its_holder() {
    let mut line = Line::default();
    line.offer(1, news(9, 0, Some(7)));
    line.offer(2, news(5, 1, None));
    line.offer(3, news(5, 2, None));
    assert_eq!(line.take(8, Wanted::Group(group(1))), None);
    assert_eq!([8, 7, 7].map(|id| line.take(id, Wanted::Any)), [Some(2), Some(1), Some(3)]);
}

#[test]
fn the_newest_waiter_that_may_read_a_group_gets_it() {
    let mut line = Line::default();
    line.wait(1, Wanted::Any);
    line.wait(2, Wanted::Group(group(1)));
    line.wait(3, Wanted::Any);
    line.wait(4, Wanted::Group(group(2)));
    assert_eq!([(); 4].map(|()| line.offer(1, news(5, 0, None))), [Some(3), Some(2), Some(1), None]);
}

#[test]
fn a_message_for_a_held_group_wakes_only_its_holder() {
    let mut line = Line::default();
    [1, 2].into_iter().for_each(|id| line.wait(id, Wanted::Any));
    assert_eq!([Some(1), Some(1), None].map(|holder| line.offer(1, news(5, 0, holder))), [Some(1), None, Some(2)]);
}

#[test]
fn a_reader_that_is_sent_back_keeps_its_place() {
    let mut line = Line::default();
    [1, 2].into_iter().for_each(|id| line.wait(id, Wanted::Any));
    let declined = sent(line.hear(group(1), SERVICE, news(5, 0, None)));
    line.wait(3, Wanted::Any);
    assert_eq!(line.come_back(declined, false), None);
    assert_eq!([1, 2, 3].map(|number| line.offer(number, news(5, 0, None))), [Some(3), Some(2), Some(1)]);
}

#[test]
fn a_reader_of_an_empty_conversation_sleeps_until_its_group_grows() {
    let (mut line, unchanged) = (Line::default(), || News { has_grown: false, ..news(5, 0, None) });
    line.wait(1, Wanted::Conversation(group(1), Handle(Uuid::nil())));
    let declined = sent(line.hear(group(1), SERVICE, news(5, 0, None)));
    line.offer(1, unchanged());
    assert_eq!(line.come_back(declined, true), None);
    assert_eq!([line.offer(1, unchanged()), line.offer(1, news(5, 0, None))], [None, Some(1)]);
}

#[test]
fn readers_that_leave_or_are_dismissed_get_nothing() {
    let mut line = Line::default();
    [1, 2].into_iter().for_each(|id| line.wait(id, Wanted::Any));
    line.wait(3, Wanted::Group(group(1)));
    line.leave(TransactionId(2));
    for (named, expected) in [(Some(group(1)), 3), (None, 1)] {
        assert_eq!(line.dismiss(named).iter().map(|reader| reader.transaction.0).collect::<Vec<_>>(), [expected]);
    }
    assert_eq!(line.offer(1, news(5, 0, None)), None);
}

#[test]
fn only_shelved_groups_are_forgotten_and_are_wanted_back_before_any_behind_them_is_served() {
    let (mut line, place) = (Line::default(), |order| Some((Rank::new(5, order), group(order.into()))));
    let shelved =
        |order| News { offer: news(5, order, None).offer.map(|it| Offer { is_shelved: true, ..it }), has_grown: false };
    for (order, holder) in [(1, None), (2, None), (3, None), (9, Some(7))] {
        line.offer(order.into(), news(5, order, holder));
    }
    assert_eq!((line.shed(2), line.shed(2), line.horizon), (Some(group(3)), None, None));
    line.offer(3, shelved(3));
    assert_eq!((line.shed(2), line.horizon, line.is_on_offer(group(3))), (None, place(3), false));
    assert_eq!((line.take(1, Wanted::Any), line.wants_shelved()), (Some(1), None));
    line.offer(4, news(5, 4, None));
    assert_eq!((line.take(1, Wanted::Any), line.wants_shelved()), (Some(2), place(3)));
    line.offer(5, news(9, 5, None));
    assert_eq!(line.wants_shelved(), None);
}

#[test]
fn a_group_leaves_with_its_service() {
    let mut line = Line::default();
    for (number, service, priority) in [(1, 1, 8), (2, 1, 5), (3, 2, 9)] {
        line.hear(group(number), ServiceId(service), news(priority, 0, None));
    }
    assert_eq!(line.withdraw_service(ServiceId(2)), [group(3)]);
    assert_eq!([1, 2, 3].map(|id| line.take(id, Wanted::Any)), [Some(1), Some(2), None]);
}

#[test]
fn a_parked_group_is_only_for_those_who_name_it() {
    let mut line = Line::default();
    line.offer(1, news(5, 0, None));
    line.park(group(1), SERVICE);
    assert_eq!((line.take(1, Wanted::Any), line.backlog(), line.oldest()), (None, Backlog::Empty, Some(group(1))));
    assert_eq!(line.take(1, Wanted::Group(group(1))), Some(1));
    line.wait(2, Wanted::Any);
    assert_eq!(line.offer(1, news(5, 1, None)), None);
    assert_eq!(sent(line.resume(group(1))).transaction.0, 2);
}

#[test]
fn the_oldest_group_is_found_whatever_its_priority_or_holder() {
    let mut line = Line::default();
    for (number, priority, order, holder) in [(1, 9, 40, None), (2, 1, 30, None), (3, 1, 50, None), (4, 5, 20, Some(7))]
    {
        line.offer(number, news(priority, order, holder));
    }
    assert_eq!(line.oldest(), Some(group(4)));
    line.take(7, Wanted::Group(group(4)));
    assert_eq!(line.oldest(), Some(group(2)));
}
