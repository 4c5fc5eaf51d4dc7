//! The messages in a request, for a dialog or a topic.

use duologue_engine::Session;
use duologue_governor::{aside, sized};
use duologue_values::{SqlType, Value};
use serde::Deserialize;
use serde::de::IgnoredAny;
use utoipa::ToSchema;

use crate::body::{self, Encoding};
use crate::call::Call;
use crate::error::{Result, bad_request};
use crate::results::{Parameter, query, text};
use crate::verbatim;

const MOST_MESSAGES: usize = 10_000;
/// Two bytes of UTF-8 can become six characters of UTF-16.
const ESCAPED_GROWTH: usize = 6;

/// Its body is one of `text`, `json` and `base64`, or none.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMessage {
    /// The default is `DEFAULT`.
    message_type: Option<String>,
    text: Option<String>,
    /// It is stored as it is written, but with `\u` escapes for all that is not ASCII. Null is no body.
    #[schema(value_type = Option<serde_json::Value>)]
    json: Option<IgnoredAny>,
    base64: Option<String>,
    /// Of `text` or `json`. The message records it.
    encoding: Option<Encoding>,
    /// Only on a dialog.
    delay_seconds: Option<f64>,
    /// Only in a topic.
    subject: Option<String>,
}

/// Messages that go in this order, and all or none.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Several {
    #[schema(max_items = 10_000)]
    messages: Vec<NewMessage>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `Prepared::all_in` reads")]
#[serde(untagged)]
pub enum OneOrSeveral {
    One(NewMessage),
    Several(Several),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Dialog,
    Topic,
}

pub struct Prepared {
    parameters: Vec<Parameter<'static>>,
    encoding: Option<duologue_engine::Encoding>,
    way: Way,
}

impl Prepared {
    /// For a request that is [`OneOrSeveral`].
    pub fn all_in(call: &Call, way: Way) -> Result<Vec<Self>> {
        match call.verbatim("messages") {
            Some(_) => Self::listed(call, call.json::<Several>()?.messages, way),
            None => Ok(vec![Self::of(call.json()?, call.written(), way)?]),
        }
    }

    /// For the request's field `messages`.
    pub fn listed(call: &Call, messages: Vec<NewMessage>, way: Way) -> Result<Vec<Self>> {
        if messages.len() > MOST_MESSAGES {
            return Err(bad_request(format_args!("it has more than {MOST_MESSAGES} messages")));
        }
        let written = verbatim::items(call.verbatim("messages").unwrap_or_default());
        messages.into_iter().zip(written).map(|(message, written)| Self::of(message, written, way)).collect()
    }

    fn of(message: NewMessage, written: &str, way: Way) -> Result<Self> {
        let particular = match (way, message.delay_seconds, message.subject) {
            _ if written.starts_with('[') => return Err(bad_request("a message is not a JSON object")),
            (Way::Dialog, delay, None) => ("delay", SqlType::Float, Value::Float(delay.unwrap_or(0.0))),
            (Way::Topic, None, subject) => text("subject", subject),
            _ => return Err(bad_request("a subject is only for a topic, and delay_seconds only for a dialog")),
        };
        let json = message.json.and_then(|_| aside(written.len(), || verbatim::member(written, "json")));
        let size = [message.text.as_deref(), json, message.base64.as_deref()].into_iter().flatten().map(str::len).sum();
        let growth = if json.is_some_and(|json| !json.is_ascii()) { ESCAPED_GROWTH } else { 1 };
        let (body, encoding) = sized(size, growth * size, || {
            body::bytes(message.text, json, message.base64, message.encoding.unwrap_or_default())
        })??;
        let message_type = text("type", message.message_type.or(Some("DEFAULT".to_owned())));
        Ok(Self {
            parameters: vec![message_type, ("body", SqlType::VARBINARY_MAX, body.into()), particular],
            encoding,
            way,
        })
    }
}

/// `to` is the handle or the topic's name.
pub async fn send_all(session: &mut Session, to: (SqlType, Value), messages: Vec<Prepared>) -> Result<()> {
    for Prepared { mut parameters, encoding, way } in messages {
        let sql = match way {
            Way::Dialog => "SEND ON CONVERSATION @to MESSAGE TYPE @type (@body) WITH DELAY = @delay",
            Way::Topic => "PUBLISH TO TOPIC @to SUBJECT @subject MESSAGE TYPE @type (@body)",
        };
        parameters.push(("to", to.0, to.1.clone()));
        session.set_binary_encoding(encoding);
        let sent = query(session, sql, parameters).await;
        session.set_binary_encoding(None);
        sent?;
    }
    Ok(())
}
