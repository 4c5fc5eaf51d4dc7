//! Reading the outbox, whose ids commit in any order.

use tokio_postgres::{Client, Row, Statement};

use crate::error::Result;
use crate::round::{Action, MOST_BYTES, Order, OutboxRow};

/// All rows up to the id that the snapshot could see have been sent. Going on from there passes over no deleted rows, which
/// a long transaction would keep in the way.
#[derive(Default)]
pub(crate) struct Bookmark {
    id: i64,
    snapshot: Option<String>,
}

pub(crate) struct Outbox {
    read: Statement,
    pub bookmark: Bookmark,
}

impl Outbox {
    pub(super) async fn prepare(client: &Client) -> Result<Self> {
        Ok(Self {
            read: client.prepare(include_str!("../../sql/postgres/read_outbox.sql")).await?,
            bookmark: Bookmark::default(),
        })
    }

    /// Also gives the bookmark for when these rows have been sent.
    pub(super) async fn read(&self, client: &Client, most_rows: u32) -> Result<(Vec<OutboxRow>, Bookmark)> {
        let (Bookmark { id, snapshot }, limits) = (&self.bookmark, [most_rows.into(), MOST_BYTES as i64]);
        let found = client.query(&self.read, &[id, snapshot, &limits[0], &limits[1]]).await?;
        let mut rows: Vec<_> = found.iter().filter_map(row_of).collect();
        rows.sort_unstable_by_key(|row| row.id);
        let (id, snapshot) = (rows.last().map_or(*id, |row| row.id), found.iter().find_map(|row| row.get("snapshot")));
        Ok((rows, Bookmark { id, snapshot }))
    }
}

fn row_of(row: &Row) -> Option<OutboxRow> {
    let action = match row.get::<_, Option<&str>>("action")? {
        "begin" => Action::Begin,
        "end" => Action::End,
        "publish" => Action::Publish,
        _ => Action::Send,
    };
    let order = Order {
        action,
        handle: row.get("node_handle"),
        code: row.get("refusal_code"),
        reason: row.get("refusal"),
        service: row.get("service"),
        target: row.get("target"),
        contract: row.get("contract"),
        message_type: row.get("message_type"),
        subject: row.get("subject"),
        seconds: row.get::<_, Option<i64>>("seconds_left").map(|left| left.clamp(0, i32::MAX.into())),
        end_code: row.get("error_code"),
        end_reason: row.get("description"),
    };
    let body = row.get::<_, Option<_>>("body").unwrap_or_default();
    Some(OutboxRow {
        id: row.get("id"),
        written: row.get("written"),
        dialog: row.get("handle"),
        order,
        is_json: row.get("is_json"),
        body,
    })
}
