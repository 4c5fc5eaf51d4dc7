//! The members of the joined cluster, and the rights of nodes.

use std::sync::Arc;

use duologue_broker::NodeName;
use duologue_txn::catalog::Class;
use duologue_values::Result;
use duologue_values::SqlType::{self, BigInt, Bit, Int};

use super::{DESCRIPTION, NAME, SystemView, ViewRequest, owned, view};
use crate::query::context::Context;
use crate::system::cluster::{Node, Overview};

const TEXT: SqlType = SqlType::NVARCHAR_MAX;

pub(super) const VIEWS: &[SystemView] = &[
    view! { "duologue"."nodes", for node in await nodes;
        name: NAME => &*node.name;
        is_first: Bit => node.is_first;
        is_local: Bit => node.is_local;
        is_reachable: Bit => node.health.is_some();
        problem: TEXT, nullable => node.problem.as_deref();
        address: TEXT, nullable => node.address.as_deref();
        sql_address: TEXT, nullable => node.sql_address.as_deref();
        console: TEXT, nullable => node.console.as_deref();
        services: Int => i32::try_from(node.services).unwrap_or(i32::MAX);
        version: TEXT, nullable => node.health.as_ref().map(|health| &*health.version);
        ready_messages: BigInt, nullable => node.health.as_ref().map(|health| health.ready_messages.cast_signed());
        held_messages: BigInt, nullable => node.health.as_ref().map(|health| health.held_messages.cast_signed());
    },
    view! { "duologue"."node_permissions", for (service, node, may_send) in node_permissions;
        service_name: NAME, binary => &*service;
        node_name: NAME => node.as_str();
        state_desc: DESCRIPTION => if may_send { "GRANT" } else { "DENY" };
    },
];

fn nodes(cx: &Context<'_>, _: &ViewRequest) -> Result<impl Future<Output = Result<Vec<Node>>> + use<>> {
    let node = cx.session.node.clone();
    Ok(async move {
        Ok(Some(Overview::of(&node).await).filter(|its| its.is_joined).map(|its| its.nodes).unwrap_or_default())
    })
}

fn node_permissions(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(Arc<str>, NodeName, bool)>> {
    let services = owned(Class::Service, |its| &its.services)(cx, request)?;
    let rules = services
        .iter()
        .flat_map(|(service, _)| service.nodes.iter().map(|(node, may)| (service.name.clone(), node.clone(), *may)));
    Ok(rules.collect())
}
