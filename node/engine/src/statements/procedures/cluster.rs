//! The orders that `duologue invite`, `nodes` and `test` give. They are no part of any transaction.

use std::sync::Arc;

use duologue_broker::{Cluster, ClusterError, NodeName};
use duologue_txn::DatabaseId;
use duologue_values::{ErrorKind, Result, SqlError, SqlType, Value};

use super::work::{Work, send_result};
use crate::catalog::errors::Numbered;
use crate::catalog::names::node_name;
use crate::catalog::need::Right;
use crate::query::context::Context;

const NAME: &str = "@name nvarchar(400)";

pub(super) const INVITE: Work = Work::Native {
    parameters: "@name nvarchar(400), @address nvarchar(1000) = NULL, @host nvarchar(400) = NULL",
    body: |cx, arguments| Box::pin(invite(cx, arguments)),
};

pub(super) const REMOVE: Work = Work::Native {
    parameters: NAME,
    body: |cx, arguments| {
        Box::pin(async move { cluster(cx)?.remove(name_in(&arguments)?).await.map_or_else(refused, |()| Ok(0)) })
    },
};

pub(super) const RENEW: Work = Work::Native {
    parameters: "",
    body: |cx, _| Box::pin(async move { cluster(cx)?.renew().await.map_or_else(refused, |()| Ok(0)) }),
};

pub(super) const CUT: Work =
    Work::Native { parameters: NAME, body: |cx, arguments| Box::pin(set_cut(cx, arguments, true)) };
pub(super) const HEAL: Work =
    Work::Native { parameters: NAME, body: |cx, arguments| Box::pin(set_cut(cx, arguments, false)) };

fn cluster(cx: &mut Context<'_>) -> Result<Arc<Cluster>> {
    cx.demand(DatabaseId::MASTER, Right::Sysadmin, &"change the cluster".into())?;
    if cx.session.transaction_count() > 0 {
        return Err(ErrorKind::NotAllowedInUserTransaction.with("A cluster cannot be changed inside a transaction."));
    }
    Ok(cx.session.node.broker().cluster().clone())
}

fn name_in(arguments: &[Value]) -> Result<NodeName> {
    node_name(arguments[0].as_str().unwrap_or_default())
}

fn refusal(reason: impl std::fmt::Display) -> SqlError {
    ErrorKind::ClusterRefusal.with(format!("That is not done: {reason}."))
}

fn refused<T>(error: ClusterError) -> Result<T> {
    if let ClusterError::Fatal(fatal) = error { Err(fatal).numbered() } else { Err(refusal(error)) }
}

async fn invite(cx: &mut Context<'_>, arguments: Vec<Value>) -> Result<i32> {
    let (cluster, address) = (cluster(cx)?, arguments[1].as_str().map(str::parse).transpose().map_err(refusal)?);
    let token = cluster.invite(name_in(&arguments)?, address, arguments[2].as_str()).await.or_else(refused)?;
    let row = vec![token.to_string().into(), token.address.to_string().into()];
    send_result(cx, &[("token", SqlType::NVARCHAR_MAX), ("address", SqlType::NVARCHAR_MAX)], [row].into_iter());
    Ok(0)
}

async fn set_cut(cx: &mut Context<'_>, arguments: Vec<Value>, is_cut: bool) -> Result<i32> {
    let (cluster, name) = (cluster(cx)?, name_in(&arguments)?);
    if !cluster.members().iter().any(|member| member.name == name && !member.is_local) {
        return refused(ClusterError::NoSuchMember(name));
    }
    cluster.set_cut(name, is_cut);
    Ok(0)
}
