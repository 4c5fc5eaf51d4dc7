//! The views of the groups that rollbacks have set aside: for good, or for a rest.

use duologue_broker::{GroupId, ParkedGroup, RestingGroup, ServiceId};
use duologue_txn::Timestamp;
use duologue_values::Result;
use duologue_values::SqlType::{self, DateTime, Int, UniqueIdentifier};

use super::health::small;
use super::utc_datetime;
use crate::catalog::errors::Numbered;
use crate::catalog::rights::Rights;
use crate::catalog::{Database, names};
use crate::query::Row;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::system::error_texts::ErrorTexts;
use crate::system::views::{NAME, SystemView, ViewColumn as Column, ViewRequest, ViewRows, ViewSource};

const fn columns(time: &'static str) -> [Column; 6] {
    [
        Column::new("schema_name", NAME),
        Column::new("queue_name", NAME),
        Column::new("conversation_group_id", UniqueIdentifier),
        Column::new("attempts", Int),
        Column::new("last_error", SqlType::NVARCHAR_MAX).nullable(),
        Column::new(time, DateTime),
    ]
}

pub(crate) const VIEWS: &[SystemView] = &[
    SystemView {
        schema: "duologue",
        name: "parked_groups",
        columns: &columns("parked_time"),
        rows: ViewSource::Ready(parked),
    },
    SystemView {
        schema: "duologue",
        name: "resting_groups",
        columns: &columns("retry_time"),
        rows: ViewSource::Ready(resting),
    },
];

pub(crate) fn parked_fields() -> Vec<Field> {
    VIEWS[0].columns.iter().map(Column::field).collect()
}

pub(crate) fn parked_row(
    database: &Database,
    rights: &Rights,
    ParkedGroup { service, group, parking }: &ParkedGroup,
) -> Option<Row> {
    row(database, rights, (*service, *group), parking.attempts, parking.last_error.as_deref(), parking.since)
}

fn row(
    database: &Database,
    rights: &Rights,
    (service, group): (ServiceId, GroupId),
    attempts: u32,
    error: Option<&str>,
    time: Timestamp,
) -> Option<Row> {
    let queue = database.object(database.services.get(service)?.queue)?;
    let error = error.map(|error| ErrorTexts::of(queue.id, database, rights).error(error));
    let schema = names::schema_name(database, queue.name.schema);
    Some(vec![
        schema.into(),
        (*queue.name.name).into(),
        group.0.into(),
        small(attempts).into(),
        error.into(),
        utc_datetime(time),
    ])
}

fn parked(cx: &mut Context<'_>, request: &ViewRequest) -> Result<ViewRows> {
    let (database, rights) = (request.database(cx)?, cx.session.rights());
    let (is_seen, groups) = (rights.sees_conversations(&database, false), cx.inspect(database.id).parked_groups());
    let row = move |parked: ParkedGroup| parked_row(&database, &rights, &parked).filter(|_| is_seen(parked.service));
    Ok(Box::new(groups.filter_map(move |parked| parked.numbered().map(&row).transpose())))
}

fn resting(cx: &mut Context<'_>, request: &ViewRequest) -> Result<ViewRows> {
    let (database, rights) = (request.database(cx)?, cx.session.rights());
    let (is_seen, groups) = (rights.sees_conversations(&database, false), cx.inspect(database.id).resting_groups());
    let row = move |RestingGroup { service, group, rest }| {
        row(&database, &rights, (service, group), rest.attempts, rest.last_error.as_deref(), rest.until)
            .filter(|_| is_seen(service))
    };
    Ok(Box::new(groups.filter_map(move |resting| resting.numbered().map(&row).transpose())))
}
