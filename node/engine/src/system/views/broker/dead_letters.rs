//! `duologue.dead_letters`, and its limits.

use duologue_broker::catalog::Retention;
use duologue_broker::{DeadLetter, Encoding, LetterCounts, LetterId};
use duologue_values::SqlType::{self, BigInt, Bit, DateTime, UniqueIdentifier};
use duologue_values::{Result, Value};

use super::{body_value, utc_datetime};
use crate::catalog::errors::Numbered;
use crate::query::Row;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::system::views::{DESCRIPTION, SystemView, ViewColumn as Column, ViewRequest, ViewRows, ViewSource, view};

const LONG_NAME: SqlType = SqlType::nvarchar(256);

pub(crate) const VIEWS: &[SystemView] = &[
    SystemView {
        schema: "duologue",
        name: "dead_letters",
        columns: &[
            Column::new("id", BigInt).sought(),
            Column::new("dropped_time", DateTime),
            Column::new("cause", DESCRIPTION),
            Column::new("description", SqlType::nvarchar(4000)),
            Column::new("direction", DESCRIPTION),
            Column::new("conversation_id", UniqueIdentifier),
            Column::new("service_name", LONG_NAME).binary(),
            Column::new("far_service", LONG_NAME).binary(),
            Column::new("service_contract_name", LONG_NAME).binary(),
            Column::new("message_type_name", LONG_NAME).nullable().binary(),
            Column::new("message_sequence_number", BigInt),
            Column::new("message_body", SqlType::VARBINARY_MAX).nullable(),
            Column::new("may_have_arrived", Bit),
            Column::new("message_encoding", SqlType::nvarchar(20)).nullable().hidden(),
        ],
        rows: ViewSource::Ready(dead_letters),
    },
    view! { "duologue"."dead_letter_totals", for (letters, counts, limits) in totals;
        letters: BigInt => letters.cast_signed();
        bytes: BigInt => counts.bytes.cast_signed();
        expired_letters: BigInt => counts.expired.cast_signed();
        days: BigInt => i64::from(limits.days);
        max_mb: BigInt => i64::from(limits.megabytes);
    },
];

pub(crate) fn letter_fields() -> Vec<Field> {
    VIEWS[0].columns.iter().map(Column::field).collect()
}

pub(crate) fn letter_row(letter: &DeadLetter) -> Row {
    let origin = &letter.origin;
    vec![
        letter.id.0.cast_signed().into(),
        utc_datetime(letter.dropped),
        letter.failure.cause.code().into(),
        (*letter.failure.description).into(),
        if letter.is_outgoing { "outgoing" } else { "incoming" }.into(),
        origin.conversation.0.into(),
        (*origin.service_name).into(),
        (*origin.far_service).into(),
        (*origin.contract).into(),
        letter.message_type.as_deref().into(),
        letter.sequence.cast_signed().into(),
        body_value(&letter.body),
        letter.may_have_arrived.into(),
        letter.encoding.map(Encoding::name).into(),
    ]
}

fn dead_letters(cx: &mut Context<'_>, request: &ViewRequest) -> Result<ViewRows> {
    let is_seen = cx.session.rights().sees_conversations(&*request.database(cx)?, true);
    let id = request.wanted("id").and_then(Value::as_int).map(|id| LetterId(id.max(0).cast_unsigned()));
    let letters = cx.inspect(request.database).dead_letters(id.unwrap_or(LetterId(0)));
    let letters = letters.take(if id.is_some() { 1 } else { usize::MAX });
    Ok(Box::new(letters.filter_map(move |letter| {
        letter.numbered().map(|letter| is_seen(letter.origin.service).then(|| letter_row(&letter))).transpose()
    })))
}

/// `letters` counts only those of the services that the caller may see.
fn totals(cx: &mut Context<'_>, request: &ViewRequest) -> Result<[(u64, LetterCounts, Retention); 1]> {
    let (database, counts) = (request.database(cx)?, cx.inspect(request.database).letter_counts().numbered()?);
    let is_seen = cx.session.rights().sees_conversations(&database, false);
    let letters = counts.kept.iter().filter(|(service, _)| is_seen(*service)).map(|(_, count)| count).sum();
    Ok([(letters, counts, database.settings.dead_letters)])
}
