//! What a round takes to the node, and what it brings back. Nothing here does any I/O.

use std::collections::HashMap;
use std::fmt::Write;

use bytes::{BufMut, Bytes};
use chrono::{DateTime, Utc};
use duologue_broker::Fault;
use serde::Serialize;
use uuid::Uuid;

/// A round takes rows until their bodies pass this, and likewise messages from the queues.
pub(crate) const MOST_BYTES: usize = 4 << 20;
const LIFETIME_EXPIRED: i32 = 8489;
const UNKNOWN_SERVICE: i32 = 8423;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    Begin,
    #[default]
    Send,
    End,
    Publish,
}

/// What is to be done with a row of the outbox, and with those after it that are alike.
#[derive(Debug, Default, PartialEq, Serialize)]
pub(crate) struct Order {
    pub action: Action,
    /// The node's, unless the dialog begins in this round.
    pub handle: Option<Uuid>,
    /// The error with which it is refused, if that is known beforehand.
    pub code: Option<i32>,
    pub reason: Option<String>,
    pub service: Option<String>,
    pub target: Option<String>,
    pub contract: Option<String>,
    pub message_type: Option<String>,
    pub subject: Option<String>,
    pub seconds: Option<i64>,
    pub end_code: Option<i32>,
    pub end_reason: Option<String>,
}

#[derive(Default)]
pub(crate) struct OutboxRow {
    pub id: i64,
    pub written: DateTime<Utc>,
    /// PostgreSQL's handle. A row for a topic has none.
    pub dialog: Option<Uuid>,
    pub order: Order,
    pub is_json: bool,
    pub body: Vec<u8>,
}

#[derive(Serialize)]
struct Step {
    /// It is the first of its dialog in this round.
    is_first: bool,
    count: u32,
    #[serde(flatten)]
    order: Order,
}

/// The rows that a round has taken. After a restore, other rows may have their ids, but not their times.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Taken {
    pub ids: Vec<i64>,
    pub digest: i64,
}

/// As `sql/node/round.sql` reads it.
pub(crate) struct Shipment {
    pub taken: Taken,
    pub steps: String,
    pub rows: Bytes,
}

#[derive(Default)]
pub(crate) struct Receipt {
    pub outcomes: Vec<Outcome>,
    pub messages: Vec<Message>,
}

/// For a row that has begun a dialog or been refused.
pub(crate) struct Outcome {
    pub id: i64,
    pub handle: Option<Uuid>,
    pub code: Option<i32>,
    pub reason: Option<String>,
}

pub(crate) struct Message {
    pub priority: i16,
    pub group: Uuid,
    /// The node's.
    pub handle: Uuid,
    pub sequence: i64,
    pub service: String,
    pub contract: String,
    pub message_type: String,
    pub validation: String,
    pub body: Option<Bytes>,
    pub enqueued: DateTime<Utc>,
    pub encoding: Option<String>,
    pub subject: Option<String>,
    pub traceparent: Option<String>,
}

impl Taken {
    pub fn of(rows: impl Iterator<Item = (i64, DateTime<Utc>)>) -> Self {
        rows.fold(Self::default(), |mut taken, (id, written)| {
            taken.ids.push(id);
            Self { digest: taken.digest.wrapping_add(written.timestamp_micros()), ..taken }
        })
    }
}

impl Order {
    pub fn refuse(&mut self, code: i32, reason: impl Into<String>) {
        (self.code, self.reason) = (Some(code), Some(reason.into()));
    }
}

impl Shipment {
    /// `rows` are in the order of their ids. Each dialog's are brought together, so that the node needs one handle at a time.
    pub fn pack(mut rows: Vec<OutboxRow>, services: &[String]) -> Self {
        let taken = Taken::of(rows.iter().map(|row| (row.id, row.written)));
        let mut firsts = HashMap::new();
        rows.iter().for_each(|row| _ = firsts.entry(row.dialog).or_insert(row.id));
        rows.sort_by_cached_key(|row| firsts[&row.dialog]);
        let (mut steps, mut packed, mut last_dialog) = (Vec::<Step>::new(), Vec::new(), None);
        for OutboxRow { id, dialog, mut order, is_json, body, .. } in rows {
            if order.action == Action::Begin && order.service.as_ref().is_none_or(|own| !services.contains(own)) {
                order.refuse(UNKNOWN_SERVICE, "The dialog is from a service that is not bridged.");
            } else if order.seconds.is_some_and(|left| left <= 0) {
                order.refuse(LIFETIME_EXPIRED, "The dialog has outlived its LIFETIME.");
            }
            let body = if order.code.is_some() {
                Vec::new()
            } else if is_json {
                ascii_json(body)
            } else {
                body
            };
            packed.put_i64(id);
            packed.put_u32(body.len() as u32);
            packed.put_slice(&body);
            let is_first = last_dialog.replace(dialog) != Some(dialog);
            match steps.last_mut().filter(|last| !is_first && last.order == order) {
                Some(last) => last.count += 1,
                None => steps.push(Step { is_first, count: 1, order }),
            }
        }
        Self { taken, steps: serde_json::to_string(&steps).expect("a step is JSON"), rows: packed.into() }
    }
}

/// With escapes it is the same JSON to T-SQL, which reads bytes as code page 1252.
fn ascii_json(json: Vec<u8>) -> Vec<u8> {
    if json.is_ascii() {
        return json;
    }
    let mut escaped = String::new();
    for unit in String::from_utf8_lossy(&json).encode_utf16() {
        match u8::try_from(unit).ok().filter(u8::is_ascii) {
            Some(byte) => escaped.push(byte.into()),
            None => _ = write!(escaped, "\\u{unit:04x}"),
        }
    }
    escaped.into_bytes()
}

impl Message {
    /// As the broker gives one for a dialog that it has failed.
    pub fn error(
        (handle, group): (Uuid, Uuid),
        (service, contract): (String, String),
        number: i32,
        description: String,
    ) -> Self {
        Self {
            priority: 5,
            group,
            handle,
            sequence: -1,
            service,
            contract,
            message_type: "http://schemas.microsoft.com/SQL/ServiceBroker/Error".to_owned(),
            validation: "X ".to_owned(),
            body: Some(Fault { code: -number, description }.to_body()),
            enqueued: Utc::now(),
            encoding: None,
            subject: None,
            traceparent: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_dialogs_rows_come_together_in_their_order() {
        let rows = [
            (1, Action::Begin),
            (2, Action::Send),
            (1, Action::Send),
            (2, Action::Send),
            (1, Action::Send),
            (1, Action::End),
        ];
        let rows = rows.into_iter().zip(1..).map(|((dialog, action), id)| OutboxRow {
            id,
            dialog: Some(Uuid::from_u128(dialog)),
            order: Order { action, service: Some("Shop".to_owned()), ..Order::default() },
            ..OutboxRow::default()
        });
        let shipment = Shipment::pack(rows.collect(), &["Shop".to_owned()]);
        assert_eq!(shipment.rows.chunks(12).map(|row| row[7]).collect::<Vec<_>>(), [1, 3, 5, 6, 2, 4]);
        let steps: Vec<Value> = serde_json::from_str(&shipment.steps).unwrap();
        let steps: Value =
            steps.iter().map(|step| json!([step["action"], step["count"], step["is_first"], step["code"]])).collect();
        assert_eq!(
            steps,
            json!([
                ["begin", 1, true, null],
                ["send", 2, false, null],
                ["end", 1, false, null],
                ["send", 2, true, null]
            ])
        );
    }

    #[test]
    fn json_is_escaped_by_utf16_units() {
        assert_eq!(ascii_json("\"é😀\"".into()), br#""\u00e9\ud83d\ude00""#);
    }
}
