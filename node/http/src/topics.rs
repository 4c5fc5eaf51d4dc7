//! Publishing.

use actix_web::{HttpResponse, web};
use duologue_engine::Session;
use duologue_values::SqlType;
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use crate::call::{Call, Within};
use crate::error::Result;
use crate::leases::Empty;
use crate::messages::{OneOrSeveral, Prepared, Way, send_all};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Topic {
    database: String,
    topic: String,
}

/// Publish one message or several
#[utoipa::path(post, path = "/v1/databases/{database}/topics/{topic}/messages", request_body = OneOrSeveral,
    params(Topic, Within, ("Idempotency-Key" = Option<String>, Header), ("traceparent" = Option<String>, Header)),
    responses((status = 200, body = Empty)))]
pub async fn publish(call: Call, to: web::Path<Topic>, within: web::Query<Within>) -> Result<HttpResponse> {
    let (messages, topic) = (Prepared::all_in(&call, Way::Topic)?, (SqlType::NVARCHAR_MAX, to.topic.as_str().into()));
    let publish = async |session: &mut Session| send_all(session, topic, messages).await.map(|()| json!({}));
    call.run_once(&within, &to.database, publish).await
}
