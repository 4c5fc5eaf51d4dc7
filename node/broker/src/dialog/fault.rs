//! The content of Error messages. The broker's own codes are SQL Server's error numbers, negated.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::xml;
use crate::limits::MAX_ERROR_DESCRIPTION_CHARS;

/// Room for a description in which every character is escaped.
const MOST_BODY_BYTES: usize = 16 * MAX_ERROR_DESCRIPTION_CHARS;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub code: i32,
    pub description: String,
}

impl Fault {
    fn of_broker(number: i32, description: impl Into<String>) -> Self {
        Self { code: -number, description: description.into() }
    }

    pub(crate) fn lifetime_expired() -> Self {
        Self::of_broker(8489, "The dialog has outlived its LIFETIME.")
    }

    pub(crate) fn far_endpoint_gone() -> Self {
        Self::of_broker(8462, "The far side no longer has this conversation.")
    }

    pub(crate) fn far_endpoint_failed() -> Self {
        Self::of_broker(8462, "The far side has failed this conversation, and takes no more of its messages.")
    }

    pub(crate) fn out_of_step() -> Self {
        let description = "The two sides disagree on which messages have been delivered. One has lost committed data.";
        Self::of_broker(8462, description)
    }

    pub(crate) fn restored() -> Self {
        Self::of_broker(8462, "One side has been restored from a backup, and may have lost or repeated messages.")
    }

    pub(crate) fn another_broker_answered() -> Self {
        Self::of_broker(8495, "Another database has already answered this conversation.")
    }

    pub(crate) fn send_denied(service: &str) -> Self {
        Self::of_broker(8494, format!("The initiator lacks the SEND permission on the service '{service}'."))
    }

    pub(crate) fn secured_too_late() -> Self {
        Self::of_broker(8462, "The far side took this conversation without security, before its binding was created.")
    }

    pub(crate) fn service_dropped(service: &str) -> Self {
        Self::of_broker(8470, format!("The far service '{service}' has been dropped."))
    }

    pub(crate) fn is_of_dropped_service(&self) -> bool {
        self.code == -8470
    }

    pub(crate) fn unsubscribed() -> Self {
        Self::of_broker(49050, "The subscription has been dropped.")
    }

    pub(crate) fn gap(topic: &str) -> Self {
        Self::of_broker(
            49051,
            format!(
                "The subscription has a gap: the topic '{topic}' no longer keeps all that came after its last message. \
        It goes on with what is kept."
            ),
        )
    }

    pub(crate) fn superseded() -> Self {
        Self::of_broker(8462, "The subscription has begun another dialog.")
    }

    pub(crate) fn only_for_subscriptions(topic: &str) -> Self {
        Self::of_broker(
            49052,
            format!("The service '{topic}' is a topic. It takes subscriptions, and messages only from PUBLISH."),
        )
    }

    pub(crate) fn service_altered(service: &str, contract: &str) -> Self {
        Self::of_broker(8469, format!("The target service '{service}' no longer lists the contract '{contract}'."))
    }

    pub(crate) fn contract_dropped(contract: &str) -> Self {
        Self::of_broker(8487, format!("The conversation's contract '{contract}' has been dropped."))
    }

    pub(crate) fn conversations_errored() -> Self {
        Self::of_broker(9719, "This database was set to ERROR_BROKER_CONVERSATIONS.")
    }

    pub(crate) fn far_conversations_errored() -> Self {
        Self::of_broker(9720, "The far database was set to ERROR_BROKER_CONVERSATIONS.")
    }

    pub(crate) fn invalid_body(message_type: &str, problem: &str) -> Self {
        let description = format!("A message of the type '{message_type}' failed its validation: {problem}");
        Self::of_broker(9615, description.chars().take(MAX_ERROR_DESCRIPTION_CHARS).collect::<String>())
    }

    /// As the sender hears of it, and as the receiver does.
    pub(crate) fn body_not_empty(message_type: &str) -> (Self, Self) {
        let description = format!("A message of the type '{message_type}' must be empty, but has a body.");
        (Self::of_broker(8430, description.clone()), Self::of_broker(8499, description))
    }

    /// Reads back what [`Self::to_body`] has written.
    pub(crate) fn from_body(body: &[u8]) -> Option<Self> {
        let body = &body[..body.len().min(MOST_BODY_BYTES)];
        let units: Vec<_> = body.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        let text = String::from_utf16_lossy(&units);
        let content = |name| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        let description = content("Description")?.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
        Some(Self { code: content("Code")?.parse().ok()?, description })
    }

    pub fn to_body(&self) -> Bytes {
        let elements = xml::elements(&[("Code", &self.code.to_string()), ("Description", &self.description)]);
        let namespace = "http://schemas.microsoft.com/SQL/ServiceBroker/Error";
        xml::body(&format!(r#"<?xml version="1.0"?><Error xmlns="{namespace}">{elements}</Error>"#))
    }
}
