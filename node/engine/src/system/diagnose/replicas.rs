//! What endangers a replica set. A set that answers at all has a majority, so these are warnings.

use duologue_replica::{MemberStatus, Role, Status};

use super::finding::{Finding, Level};
use crate::state::node::NodeState;

/// A few seconds of a busy node's log.
const FAR_BEHIND_BYTES: u64 = 256 << 20;

pub(super) fn of_set(node: &NodeState) -> Vec<Finding> {
    let (catalog, problems) = (node.catalog(), node.replica.iter().flat_map(|replica| problems(&replica.status())));
    problems.map(|problem| Level::Warning.in_database(catalog.master(), problem)).collect()
}

fn problems(set: &Status) -> Vec<String> {
    let unprotected = "The replica set is unprotected: it stops serving if one more of its voters fails.";
    let of_set = (set.tolerated_failures == 0).then(|| unprotected.to_owned());
    of_set.into_iter().chain(set.members.iter().filter_map(problem_of)).collect()
}

fn problem_of(member: &MemberStatus) -> Option<String> {
    let MemberStatus { name, address, lag_bytes, clock_skew_ms, .. } = member;
    Some(if !member.is_connected {
        format!(
            "The member {name} does not answer at {address}. Start it, with an empty data folder if its own is lost or \
             damaged, or take it out with `duologue replicas remove {name}`."
        )
    } else if member.is_nearly_full && member.role != Role::Leader {
        format!("The disk of the member {name} is nearly full. The set takes no new data unless a majority has room.")
    } else if member.role == Role::Learner {
        format!("The member {name} is being filled, and has no vote until it has caught up.")
    } else if *lag_bytes >= FAR_BEHIND_BYTES {
        format!("The member {name} is {} MiB behind the leader. Look at its disk and its network.", lag_bytes >> 20)
    } else if member.has_wrong_clock() {
        format!(
            "The clock of the member {name} is {clock_skew_ms:+} ms off the leader's. Timers would jump by that at a failover."
        )
    } else {
        return None;
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_trouble_of_a_member_is_named_and_a_sound_one_is_not() {
        let sound = MemberStatus {
            name: "b".into(),
            address: "b:4023".into(),
            role: Role::Follower,
            is_connected: true,
            lag_bytes: 4096,
            version: None,
            clock_skew_ms: 999,
            is_nearly_full: false,
            peer_port: None,
        };
        assert_eq!(problem_of(&sound), None);
        for (member, words) in [
            (MemberStatus { is_connected: false, ..sound.clone() }, "does not answer at b:4023"),
            (MemberStatus { is_nearly_full: true, ..sound.clone() }, "nearly full"),
            (MemberStatus { role: Role::Learner, ..sound.clone() }, "being filled"),
            (MemberStatus { lag_bytes: 1 << 30, ..sound.clone() }, "1024 MiB behind"),
            (MemberStatus { clock_skew_ms: -1500, ..sound.clone() }, "-1500 ms"),
        ] {
            assert!(problem_of(&member).unwrap().contains(words), "{words}");
        }
    }
}
