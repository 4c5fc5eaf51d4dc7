//! Peeking at a queue, and receiving from it.

use actix_web::{HttpResponse, web};
use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use duologue_engine::{Session, TransactionRequest, bracketed};
use duologue_governor::{aside, sized};
use duologue_values::Value;
use serde::{Deserialize, Serialize, Serializer};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::body::Encoding;
use crate::call::Call;
use crate::error::{Result, bad_request};
use crate::leases;
use crate::results::{Rows, enter, guid, guid_text, json_response, number, query, text, transact, unless_killed};
use crate::verbatim::{self, Verbatim};

const MOST_MESSAGES: u32 = 1000;
const MOST_WAIT_SECONDS: u32 = 300;
const PEEKED_BYTES: usize = 64 << 10;
const MOST_SKIPPED: u32 = 100_000;
const MOST_SOUGHT_CHARS: usize = 200;

/// A body may be in any of the three encodings.
const HAS_TEXT: &str = " AND 0 < CHARINDEX(@text, CONCAT(message_type_name, ' ', service_name, ' ', subject) COLLATE DATABASE_DEFAULT) \
    + ISNULL(CHARINDEX(@text, CAST(message_body AS nvarchar(max))) + CHARINDEX(@text, CAST(message_body AS varchar(max))) \
    + CHARINDEX(CAST(TO_UTF8(@text) AS varchar(max)), CAST(message_body AS varchar(max))), 0)";
/// An answer has a body as text and in base 64, and is made from one more copy of the text.
const COPIES: usize = 4;
/// What [`Message::of`] reads, but for the body.
const COLUMNS: &str = "conversation_handle, conversation_group_id, message_sequence_number, service_name, \
    service_contract_name, message_type_name, message_enqueue_time, validation, DATALENGTH(message_body), message_encoding, \
    subject, traceparent, delivery_count";
/// The XML of the types that begin so is written by the broker, in UTF-16.
const BUILT_IN_TYPES: &str = "http://schemas.microsoft.com/SQL/";

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Queue {
    database: String,
    queue: String,
}

impl Queue {
    fn name_in(&self, schema: Option<&str>) -> String {
        format!("{}.{}", bracketed(schema.unwrap_or("dbo")), bracketed(&self.queue))
    }
}

#[derive(Serialize, ToSchema)]
pub struct Message {
    #[schema(value_type = Uuid)]
    conversation_handle: String,
    #[schema(value_type = Uuid)]
    conversation_group_id: String,
    sequence_number: i64,
    service: String,
    contract: String,
    message_type: String,
    /// If a topic has sent it.
    subject: Option<String>,
    /// W3C Trace Context.
    traceparent: Option<String>,
    /// 1 the first time, and one more after each rollback.
    delivery_count: i64,
    /// In UTC.
    enqueued_at: String,
    body_bytes: i64,
    /// The body, exactly.
    #[schema(value_type = String)]
    #[serde(serialize_with = "in_base64")]
    base64: web::Bytes,
    /// The body in the encoding that its SEND recorded, or else in the request's. Null if the bytes are not that.
    text: Option<String>,
    /// The body, if its message type has a JSON validation.
    #[schema(value_type = Option<serde_json::Value>)]
    json: Option<Verbatim>,
}

fn in_base64<S: Serializer>(body: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&Base64Display::new(body, &BASE64_STANDARD))
}

impl Message {
    fn of(row: Vec<Value>, otherwise: Option<Encoding>) -> Self {
        let name = |place: usize| row[place].as_str().unwrap_or_default().to_owned();
        let body = if let Value::Binary(body) = &row[13] { &body[..] } else { &[] };
        let body_bytes = row[8].as_int().unwrap_or_default();
        let is_whole = body_bytes == body.len() as i64;
        let is_brokers = name(7).starts_with('X') && name(5).starts_with(BUILT_IN_TYPES);
        let encoding = Encoding::recorded_as(&name(9)).or(is_brokers.then_some(Encoding::Utf16)).or(otherwise);
        // The validations take these two, and no bytes are JSON in both.
        let validated = [Encoding::Utf8, Encoding::Utf16].into_iter().filter(|_| is_whole && name(7).starts_with('J'));
        Self {
            conversation_handle: guid_text(&row[0]),
            conversation_group_id: guid_text(&row[1]),
            sequence_number: row[2].as_int().unwrap_or_default(),
            service: name(3),
            contract: name(4),
            message_type: name(5),
            subject: row[10].as_str().map(str::to_owned),
            traceparent: row[11].as_str().map(str::to_owned),
            delivery_count: row[12].as_int().unwrap_or_default(),
            enqueued_at: if let Value::DateTime(time) = row[6] {
                time.format("%FT%T%.3fZ").to_string()
            } else {
                String::new()
            },
            body_bytes,
            base64: row[13].as_binary().cloned().unwrap_or_default(),
            text: encoding.unwrap_or_default().decode(body, is_whole),
            json: validated.filter_map(|each| each.decode(body, true)).find_map(|text| Verbatim::checked(&text)),
        }
    }
}

fn size_of_rows(rows: &Rows) -> usize {
    rows.iter().map(|row| Value::size_of_all(row)).sum()
}

fn top(top: Option<u32>, default: u32) -> Result<Option<u32>> {
    match top.unwrap_or(default) {
        top @ 1..=MOST_MESSAGES => Ok(Some(top)),
        _ => Err(bad_request(format_args!("top is from 1 to {MOST_MESSAGES}"))),
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Peek {
    /// The default is `dbo`.
    schema: Option<String>,
    /// The default is 50.
    #[param(minimum = 1, maximum = 1000)]
    top: Option<u32>,
    /// For the `text` of a message that records none.
    #[param(inline)]
    encoding: Option<Encoding>,
    /// How many to pass over first.
    #[param(maximum = 100_000)]
    skip: Option<u32>,
    /// Only those whose body, type or service has this text, in any letter case.
    #[param(max_length = 200)]
    search: Option<String>,
    conversation_handle: Option<Uuid>,
    conversation_group_id: Option<Uuid>,
}

#[derive(Serialize, ToSchema)]
pub struct Peeked {
    messages: Vec<Message>,
}

/// Look at a queue's messages, and leave them there
///
/// The oldest conversations come first. Bodies are cut at 64 KiB.
#[utoipa::path(get, path = "/v1/databases/{database}/queues/{queue}/messages", params(Queue, Peek), responses((status = 200, body = Peeked)))]
pub async fn peek(mut call: Call, queue: web::Path<Queue>, peek: web::Query<Peek>) -> Result<HttpResponse> {
    let name = queue.name_in(peek.schema.as_deref());
    let (skip, search) = (peek.skip.unwrap_or(0), peek.search.as_deref().filter(|text| !text.is_empty()));
    if skip > MOST_SKIPPED || search.is_some_and(|text| text.chars().count() > MOST_SOUGHT_CHARS) {
        return Err(bad_request(format_args!(
            "skip is at most {MOST_SKIPPED}, and search at most {MOST_SOUGHT_CHARS} characters"
        )));
    }
    let filters = [
        peek.conversation_handle.map(|_| " AND conversation_handle = @handle"),
        peek.conversation_group_id.map(|_| " AND conversation_group_id = @group"),
        search.map(|_| HAS_TEXT),
    ];
    let filters: String = filters.into_iter().flatten().collect();
    let sql = format!(
        "SELECT {COLUMNS}, SUBSTRING(message_body, 1, {PEEKED_BYTES}) FROM {name} WHERE status = 1{filters} \
    ORDER BY (SELECT NULL) OFFSET @skip ROWS FETCH NEXT @top ROWS ONLY"
    );
    let parameters = vec![
        number("top", top(peek.top, 50)?),
        number("skip", Some(skip)),
        guid("handle", peek.conversation_handle),
        guid("group", peek.conversation_group_id),
        text("text", search.map(str::to_owned)),
    ];
    let look = async |session: &mut Session| {
        enter(session, Some(&queue.database)).await?;
        query(session, &sql, parameters).await
    };
    let rows = unless_killed(&mut call.session, look).await?;
    let size = size_of_rows(&rows);
    let encoding = peek.encoding;
    let answer =
        || verbatim::to_json(&Peeked { messages: rows.into_iter().map(|row| Message::of(row, encoding)).collect() });
    Ok(json_response(sized(size, COPIES * size, answer)?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Receive {
    /// The default is `dbo`.
    schema: Option<String>,
    /// The default is 1. They are all of one conversation group.
    #[schema(minimum = 1, maximum = 1000)]
    top: Option<u32>,
    /// How long to wait for a message. The default is 0.
    #[schema(maximum = 300)]
    wait_seconds: Option<u32>,
    /// The default is 30.
    #[schema(minimum = 1, maximum = 3600)]
    lease_seconds: Option<u32>,
    conversation_handle: Option<Uuid>,
    conversation_group_id: Option<Uuid>,
    /// For the `text` of a message that records none.
    encoding: Option<Encoding>,
}

#[derive(Serialize, ToSchema)]
pub struct Received {
    /// Null if there are no messages.
    transaction: Option<String>,
    messages: Vec<Message>,
}

/// Receive, in a new leased transaction
///
/// The messages come again unless the transaction is committed in time.
#[utoipa::path(post, path = "/v1/databases/{database}/queues/{queue}/receive", params(Queue), request_body = Option<Receive>,
    responses((status = 200, body = Received)))]
pub async fn receive(mut call: Call, queue: web::Path<Queue>) -> Result<HttpResponse> {
    let receive: Receive = call.json()?;
    let (lease, wait) = (leases::duration(receive.lease_seconds)?, receive.wait_seconds.unwrap_or(0));
    let (filter, id) = match (receive.conversation_handle, receive.conversation_group_id) {
        _ if wait > MOST_WAIT_SECONDS => {
            return Err(bad_request(format_args!("wait_seconds is at most {MOST_WAIT_SECONDS}")));
        }
        (None, None) => ("", None),
        (handle, None) => ("WHERE conversation_handle = @id", handle),
        (None, group) => ("WHERE conversation_group_id = @id", group),
        _ => return Err(bad_request("it names both a conversation and a group")),
    };
    let name = queue.name_in(receive.schema.as_deref());
    let sql = format!("WAITFOR (RECEIVE TOP (@top) {COLUMNS}, message_body FROM {name} {filter}), TIMEOUT @wait");
    let parameters = vec![number("top", top(receive.top, 1)?), number("wait", Some(wait * 1000)), guid("id", id)];
    call.node.leases.check_room()?;
    let take = async |session: &mut Session| {
        enter(session, Some(&queue.database)).await?;
        transact(session, TransactionRequest::Begin { name: None, isolation: None }).await?;
        query(session, &sql, parameters).await
    };
    let rows = unless_killed(&mut call.session, take).await?;
    let transaction = (!rows.is_empty()).then(|| call.node.leases.grant(call.session, lease));
    // RECEIVE has taken no more than there is memory to answer with.
    Ok(json_response(aside(size_of_rows(&rows), || {
        verbatim::to_json(&Received {
            transaction,
            messages: rows.into_iter().map(|row| Message::of(row, receive.encoding)).collect(),
        })
    })))
}
