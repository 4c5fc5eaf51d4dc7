//! The view of what this node is passing on for others.

use std::time::Duration;

use duologue_broker::{ForwardedMessage, Role};
use duologue_values::SqlType::{self, BigInt, Bit, Int, TinyInt, UniqueIdentifier};
use duologue_values::{Result, Value};

use crate::catalog::errors::Numbered;
use crate::query::context::Context;
use crate::system::views::{SystemView, ViewRequest, view};

const TEXT: SqlType = SqlType::nvarchar(512);

pub(crate) const VIEWS: &[SystemView] =
    &[view! { "sys"."dm_broker_forwarded_messages", for message in await forwarded;
        conversation_id: UniqueIdentifier, nullable => message.conversation.0;
        is_initiator: Bit, nullable => message.sender == Role::Initiator;
        to_service_name: TEXT, nullable, binary => &*message.to_service;
        to_broker_instance: TEXT, nullable => message.to_broker.map(|guid| guid.to_string());
        from_service_name: TEXT, nullable, binary => &*message.from_service;
        from_broker_instance: TEXT, nullable => message.from_broker.to_string();
        adjacent_broker_address: TEXT, nullable => format!("QUIC://{}", message.next_hop);
        message_sequence_number: BigInt, nullable => message.sequence.cast_signed();
        message_fragment_number: Int, nullable => message.piece.cast_signed();
        hops_remaining: TinyInt, nullable => message.hops_left;
        time_to_live: Int, nullable => seconds(ForwardedMessage::TIME_TO_LIVE.saturating_sub(message.waited));
        time_consumed: Int, nullable => seconds(message.waited);
        message_id: UniqueIdentifier, nullable => Value::Null;
    }];

fn forwarded(cx: &Context<'_>, _: &ViewRequest) -> Result<impl Future<Output = Result<Vec<ForwardedMessage>>> + use<>> {
    let broker = cx.session.node.broker().clone();
    Ok(async move { broker.forwarded_messages().await.numbered() })
}

fn seconds(span: Duration) -> i32 {
    i32::try_from(span.as_secs()).unwrap_or(i32::MAX)
}
