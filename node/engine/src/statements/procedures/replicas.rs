//! The orders that `duologue replicas` gives the leader of a set. They are no part of any transaction.

use duologue_replica::{Order, OrderError};
use duologue_txn::DatabaseId;
use duologue_values::{ErrorKind, Result, Value};

use super::work::Work;
use crate::catalog::need::Right;
use crate::query::context::Context;

const PARAMETERS: &str = "@member nvarchar(400)";

pub(super) const ADD: Work = Work::Native {
    parameters: PARAMETERS,
    body: |cx, arguments| Box::pin(give(cx, arguments, |member| Ok(Order::Add(member.parse()?)))),
};

pub(super) const REMOVE: Work = Work::Native {
    parameters: PARAMETERS,
    body: |cx, arguments| Box::pin(give(cx, arguments, |member| Ok(Order::Remove(member.into())))),
};

pub(super) const HAND_OVER: Work = Work::Native {
    parameters: PARAMETERS,
    body: |cx, arguments| Box::pin(give(cx, arguments, |member| Ok(Order::Lead(member.into())))),
};

async fn give(
    cx: &mut Context<'_>,
    arguments: Vec<Value>,
    order: fn(&str) -> std::result::Result<Order, OrderError>,
) -> Result<i32> {
    cx.demand(DatabaseId::MASTER, Right::Sysadmin, &"change the replica set".into())?;
    let alone =
        || ErrorKind::ReplicaRefusal.with("The node is no replica set. `duologue serve --members` makes it one.");
    let replica = cx.session.node.replica.clone().ok_or_else(alone)?;
    if cx.session.transaction_count() > 0 {
        return Err(
            ErrorKind::NotAllowedInUserTransaction.with("A replica set cannot be changed inside a transaction.")
        );
    }
    let given = async { replica.order(order(arguments[0].as_str().unwrap_or_default())?).await };
    given
        .await
        .map(|()| 0)
        .map_err(|refusal| ErrorKind::ReplicaRefusal.with(format!("The order is not carried out: {refusal}.")))
}
