//! The members of the node's replica set. A lone node has none.

use duologue_replica::MemberStatus;
use duologue_values::Result;
use duologue_values::SqlType::{self, BigInt, Bit, Int};

use super::{DESCRIPTION, NAME, SystemView, ViewRequest, view};
use crate::query::context::Context;

pub(super) const VIEWS: &[SystemView] = &[view! {
    "duologue"."replicas", for (member, tolerated_failures) in members;
    name: NAME => &*member.name;
    role: DESCRIPTION => member.role.name();
    is_connected: Bit => member.is_connected;
    lag_bytes: BigInt => member.lag_bytes.cast_signed();
    version: DESCRIPTION, nullable => member.version.as_deref();
    address: SqlType::nvarchar(300) => &*member.address;
    tolerated_failures: Int => tolerated_failures;
}];

fn members(cx: &Context<'_>, _: &ViewRequest) -> Result<Vec<(MemberStatus, u32)>> {
    let Some(set) = cx.session.node.replica.as_ref().map(|replica| replica.status()) else { return Ok(Vec::new()) };
    Ok(set.members.into_iter().map(|member| (member, set.tolerated_failures)).collect())
}
