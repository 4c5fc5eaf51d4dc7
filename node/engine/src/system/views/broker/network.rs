//! The views of the node's endpoint and its connections.

use std::net::Ipv6Addr;

use duologue_broker::ConnectionReport;
use duologue_broker::catalog::NodeEndpoint;
use duologue_txn::PrincipalId;
use duologue_txn::catalog::Class;
use duologue_values::SqlType::{self, BigInt, Bit, DateTime, Int, SmallInt, TinyInt, UniqueIdentifier};
use duologue_values::{Result, Value};
use uuid::Uuid;

use super::local_datetime;
use crate::query::context::Context;
use crate::system::views::{DESCRIPTION, NAME, SystemView, ViewRequest, view};

/// A view that begins with the columns of `sys.endpoints`.
macro_rules! endpoint_view {
    ($name:literal, $endpoint:ident; $($more:tt)*) => {
        view! { "sys".$name, for ($endpoint, owner) in endpoints;
            name: NAME => &*$endpoint.name;
            endpoint_id: Int => $endpoint.id.0;
            principal_id: Int, nullable => owner.0;
            protocol: TinyInt => 2;
            protocol_desc: DESCRIPTION, nullable => "TCP";
            type: TinyInt => 3;
            type_desc: DESCRIPTION, nullable => "SERVICE_BROKER";
            state: TinyInt, nullable => $endpoint.options.state as u8;
            state_desc: DESCRIPTION, nullable => $endpoint.options.state.name();
            is_admin_endpoint: Bit => false;
            $($more)*
        }
    };
}

pub(crate) const VIEWS: &[SystemView] = &[
    endpoint_view! { "endpoints", endpoint; },
    endpoint_view! { "tcp_endpoints", endpoint;
        port: Int => endpoint.options.port;
        is_dynamic_port: Bit => false;
        ip_address: SqlType::nvarchar(45), nullable =>
            endpoint.options.ip.filter(|ip| *ip != Ipv6Addr::UNSPECIFIED).map(|ip| ip.to_string());
    },
    endpoint_view! { "service_broker_endpoints", endpoint;
        is_message_forwarding_enabled: Bit => endpoint.options.forwards;
        message_forwarding_size: Int => endpoint.options.forward_megabytes;
        connection_auth: TinyInt => endpoint.options.certificate.map_or(3, |_| 4);
        connection_auth_desc: DESCRIPTION, nullable => endpoint.options.certificate.map_or("NEGOTIATE", |_| "CERTIFICATE");
        certificate_id: Int => endpoint.options.certificate.map_or(0, i32::from);
        encryption_algorithm: TinyInt => 2;
        encryption_algorithm_desc: DESCRIPTION, nullable => "AES";
    },
    view! { "sys"."dm_broker_connections", for connection in connections;
        connection_id: UniqueIdentifier, nullable => Uuid::from_bytes(connection.id);
        transport_stream_id: UniqueIdentifier, nullable => Uuid::from_bytes(connection.id);
        state: SmallInt, nullable => 4;
        state_desc: DESCRIPTION, nullable => "LOGGED_IN";
        connect_time: DateTime, nullable => local_datetime(connection.connected.into());
        login_time: DateTime, nullable => local_datetime(connection.greeted.into());
        authentication_method: NAME, nullable => "CERTIFICATE";
        principal_name: NAME, nullable => Value::Null;
        remote_user_name: NAME, nullable => connection.peer_name.as_deref();
        last_activity_time: DateTime, nullable => local_datetime(connection.traffic.last_activity.into());
        is_accept: Bit, nullable => connection.is_accepted;
        login_state: SmallInt, nullable => 12;
        login_state_desc: DESCRIPTION, nullable => "ONLINE";
        peer_certificate_id: Int, nullable => 0;
        encryption_algorithm: SmallInt, nullable => 2;
        encryption_algorithm_desc: DESCRIPTION, nullable => "AES";
        receives_posted: SmallInt, nullable => u8::from(!connection.traffic.is_reading_paused);
        is_receive_flow_controlled: Bit, nullable => connection.traffic.is_reading_paused;
        sends_posted: SmallInt, nullable => u8::from(connection.traffic.is_writing);
        is_send_flow_controlled: Bit, nullable => connection.traffic.is_writing;
        total_bytes_sent: BigInt, nullable => connection.traffic.sent.bytes.cast_signed();
        total_bytes_received: BigInt, nullable => connection.traffic.received.bytes.cast_signed();
        total_fragments_sent: BigInt, nullable => connection.traffic.sent.frames.cast_signed();
        total_fragments_received: BigInt, nullable => connection.traffic.received.frames.cast_signed();
        total_sends: BigInt, nullable => connection.traffic.sent.calls.cast_signed();
        total_receives: BigInt, nullable => connection.traffic.received.calls.cast_signed();
        peer_arbitration_id: UniqueIdentifier, nullable => Value::Null;
        peer_address: NAME, nullable => connection.peer_address.to_string();
        protocol_version: Int, nullable => connection.version;
    },
];

fn endpoints(cx: &Context<'_>, _: &ViewRequest) -> Result<Option<(NodeEndpoint, PrincipalId)>> {
    let rights = cx.session.rights();
    let seen = rights.catalog.endpoint().filter(|endpoint| rights.server_token().sees(Class::Endpoint.of(endpoint.id)));
    Ok(seen.map(|endpoint| (endpoint.clone(), rights.catalog.master().owner_of(Class::Endpoint.of(endpoint.id)))))
}

fn connections(cx: &Context<'_>, _: &ViewRequest) -> Result<Vec<ConnectionReport>> {
    Ok(cx.session.node.broker().connections())
}
