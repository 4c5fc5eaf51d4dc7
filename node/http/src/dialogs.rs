//! Beginning a dialog, sending on it and ending it. Each is T-SQL, with all that the client gave as parameters.

use actix_web::{HttpResponse, web};
use duologue_engine::Session;
use duologue_values::SqlType;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::call::{Call, Within};
use crate::error::{Result, bad_request};
use crate::leases::Empty;
use crate::messages::{NewMessage, OneOrSeveral, Prepared, Way, send_all};
use crate::results::{guid, guid_text, number, query, text};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Conversation {
    database: String,
    handle: Uuid,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDialog {
    from_service: String,
    to_service: String,
    /// The default is `DEFAULT`.
    contract: Option<String>,
    /// The broker GUID of the target's database.
    broker_instance: Option<Uuid>,
    related_conversation_group: Option<Uuid>,
    lifetime_seconds: Option<u32>,
    /// The default is true.
    encryption: Option<bool>,
    /// Sent on it, in this order.
    #[schema(max_items = 10_000)]
    messages: Option<Vec<NewMessage>>,
    /// Ends this side after them, so that nothing is left to end. No reply can then be received.
    end: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub struct Begun {
    #[schema(value_type = Uuid)]
    conversation_handle: Option<String>,
}

/// Begin a dialog, send on it and end it
///
/// It does all that it is asked, or nothing.
#[utoipa::path(post, path = "/v1/databases/{database}/dialogs", request_body = NewDialog, responses((status = 200, body = Begun)),
    params(("database" = String, Path), Within, ("Idempotency-Key" = Option<String>, Header), ("traceparent" = Option<String>, Header)))]
pub async fn begin(call: Call, database: web::Path<String>, within: web::Query<Within>) -> Result<HttpResponse> {
    let dialog: NewDialog = call.json()?;
    let messages = Prepared::listed(&call, dialog.messages.unwrap_or_default(), Way::Dialog)?;
    let sql = format!(
        "DECLARE @handle uniqueidentifier;
        BEGIN DIALOG @handle FROM SERVICE @from TO SERVICE @to, @broker ON CONTRACT @contract WITH {}{}ENCRYPTION = {};
        SELECT @handle",
        dialog.related_conversation_group.map_or("", |_| "RELATED_CONVERSATION_GROUP = @group, "),
        dialog.lifetime_seconds.map_or("", |_| "LIFETIME = @lifetime, "),
        if dialog.encryption == Some(false) { "OFF" } else { "ON" },
    );
    let parameters = vec![
        text("from", Some(dialog.from_service)),
        text("to", Some(dialog.to_service)),
        text("broker", dialog.broker_instance.map(|broker| broker.to_string())),
        text("contract", dialog.contract.or(Some("DEFAULT".to_owned()))),
        guid("group", dialog.related_conversation_group),
        number("lifetime", dialog.lifetime_seconds),
    ];
    let begin = async |session: &mut Session| {
        let handle = query(session, &sql, parameters).await?.concat().pop().unwrap_or_default();
        send_all(session, (SqlType::UniqueIdentifier, handle.clone()), messages).await?;
        if dialog.end == Some(true) {
            query(session, "END CONVERSATION @handle", vec![guid("handle", handle.as_guid())]).await?;
        }
        Ok(json!(Begun { conversation_handle: Some(guid_text(&handle)) }))
    };
    call.run_once(&within, &database, begin).await
}

/// Send one message or several
#[utoipa::path(post, path = "/v1/databases/{database}/dialogs/{handle}/messages", request_body = OneOrSeveral,
    params(Conversation, Within, ("Idempotency-Key" = Option<String>, Header), ("traceparent" = Option<String>, Header)), responses((status = 200, body = Empty)))]
pub async fn send(call: Call, to: web::Path<Conversation>, within: web::Query<Within>) -> Result<HttpResponse> {
    let (messages, handle) = (Prepared::all_in(&call, Way::Dialog)?, (SqlType::UniqueIdentifier, to.handle.into()));
    let send = async |session: &mut Session| send_all(session, handle, messages).await.map(|()| json!({}));
    call.run_once(&within, &to.database, send).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Timer {
    /// From now.
    seconds: u32,
}

/// Set a conversation's timer
///
/// It replaces any other. When the time is up, a DialogTimer message arrives at this side.
#[utoipa::path(post, path = "/v1/databases/{database}/dialogs/{handle}/timer", request_body = Timer,
    params(Conversation, Within, ("Idempotency-Key" = Option<String>, Header)), responses((status = 200, body = Empty)))]
pub async fn set_timer(call: Call, of: web::Path<Conversation>, within: web::Query<Within>) -> Result<HttpResponse> {
    let parameters = vec![guid("handle", Some(of.handle)), number("seconds", Some(call.json::<Timer>()?.seconds))];
    let sql = "BEGIN CONVERSATION TIMER (@handle) TIMEOUT = @seconds";
    call.run_once(&within, &of.database, async |session| query(session, sql, parameters).await.map(|_| json!({}))).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    /// Sent in place of an EndDialog.
    error: Option<Fault>,
    /// Removes this end without telling the other.
    cleanup: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Fault {
    code: u32,
    description: String,
}

/// End a conversation
#[utoipa::path(post, path = "/v1/databases/{database}/dialogs/{handle}/end", request_body = Option<Ending>,
    params(Conversation, Within, ("Idempotency-Key" = Option<String>, Header)), responses((status = 200, body = Empty)))]
pub async fn end(call: Call, of: web::Path<Conversation>, within: web::Query<Within>) -> Result<HttpResponse> {
    let Ending { error, cleanup } = call.json()?;
    let sql = match (&error, cleanup.unwrap_or(false)) {
        (None, false) => "END CONVERSATION @handle",
        (None, true) => "END CONVERSATION @handle WITH CLEANUP",
        (Some(_), false) => "END CONVERSATION @handle WITH ERROR = @code DESCRIPTION = @description",
        (Some(_), true) => return Err(bad_request("it has both error and cleanup")),
    };
    let (code, description) = error.map(|fault| (fault.code, fault.description)).unzip();
    let parameters = vec![guid("handle", Some(of.handle)), number("code", code), text("description", description)];
    call.run_once(&within, &of.database, async |session| query(session, sql, parameters).await.map(|_| json!({}))).await
}
