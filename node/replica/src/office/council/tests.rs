use super::*;

/// Each is a name, and letters for whether it votes, is connected, and keeps up. Ids count from 1, which leads.
fn council(members: &[(&str, &str)]) -> Council {
    let now = Instant::now();
    let mut council = Council {
        me: 1.into(),
        members: Members::default(),
        committed_voters: Vec::new(),
        known: BTreeMap::new(),
        now,
    };
    council.members.voters.push(BTreeSet::new());
    for (number, (name, state)) in (1..).zip(members) {
        let id = MemberId::from(number);
        council.members.seats.insert(id, name.parse().unwrap());
        council.members.voters[0].extend(state.contains('v').then_some(id));
        let report = Report {
            version: "1".into(),
            format: number as u32,
            clock_ms: 0,
            spare_room: 10 * number as i64,
            peer_port: 0,
        };
        let (report, keeps_up) = (state.contains('c').then_some((now, report)), state.contains('k'));
        council.known.insert(id, Knowledge { report, keeps_up, matched: Some(number), ..Knowledge::default() });
    }
    council
}

fn ids<const N: usize>(numbers: [u64; N]) -> BTreeSet<MemberId> {
    numbers.map(MemberId::from).into()
}

#[test]
fn a_refilled_member_takes_its_old_vote_in_one_change_once_it_has_caught_up() {
    let refilled = |state| council(&[("a", "vck"), ("b", "vck"), ("c", "v"), ("c", state)]);
    assert_eq!(refilled("c").next_change(), None);
    assert_eq!(refilled("ck").next_change(), Some(Change::ReplaceAllVoters(ids([1, 2, 4]))));
    let roles: Vec<_> = refilled("c").statuses().iter().map(|status| status.role).collect();
    assert_eq!((roles, refilled("c").tolerated_failures()), (vec![Role::Leader, Role::Follower, Role::Learner], 0));
}

#[test]
fn a_folder_that_asked_to_join_and_is_gone_loses_its_seat() {
    let mut council = council(&[("a", "vck"), ("b", "vck"), ("b", "")]);
    assert_eq!(council.next_change(), None);
    council.known.entry(3.into()).or_default().failure = Some(crate::wire::Refusal::OtherFolder.into());
    assert_eq!(council.next_change(), Some(Change::RemoveNodes(ids([3]))));
}

#[test]
fn a_removal_must_leave_a_leader_and_a_connected_majority() {
    let council = council(&[("a", "vck"), ("b", "vck"), ("c", "v")]);
    assert_eq!(council.remove("a"), Err(OrderError::Leads("a".into())));
    assert_eq!(council.remove("b"), Err(OrderError::NoMajority("b".into())));
    assert_eq!(council.remove("x"), Err(OrderError::Unknown("x".into())));
    assert_eq!(council.remove("c"), Ok(vec![Change::ReplaceAllVoters(ids([1, 2]))]));
}

#[test]
fn room_is_a_majoritys_and_the_format_is_everyones() {
    let all = council(&[("a", "vck"), ("b", "vck"), ("c", "vc")]);
    assert_eq!((all.spare_room_of_majority(), all.common_format(), all.tolerated_failures()), (Some(20), Some(1), 1));
    assert_eq!((all.successor(), all.named_successor("c")), (Some(3.into()), Err(OrderError::Behind("c".into()))));
    let two = council(&[("a", "vck"), ("b", "v"), ("c", "vck")]);
    assert_eq!((two.spare_room_of_majority(), two.common_format()), (Some(10), None));
}
