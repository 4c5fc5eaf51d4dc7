//! Making, listing and revoking tokens.

use std::time::Duration;

use actix_web::web;
use duologue_engine::TokenEntry;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::call::Call;
use crate::error::{Result, bad_request};
use crate::leases::Empty;

const MOST_NAME_CHARS: usize = 128;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// To tell it from others in the list.
    #[schema(max_length = 128)]
    name: Option<String>,
    /// Without one, it lasts until it is revoked.
    lifetime_seconds: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct Issued {
    id: String,
    /// It is shown only this once.
    token: String,
}

/// Make a token for the caller's login
///
/// It takes the password: a token cannot make another.
#[utoipa::path(post, path = "/v1/tokens", security(("basic" = [])), request_body = Option<NewToken>, responses((status = 200, body = Issued)))]
pub async fn create(call: Call) -> Result<web::Json<Issued>> {
    let NewToken { name, lifetime_seconds } = call.json()?;
    let (name, lifetime) =
        (name.unwrap_or_default(), lifetime_seconds.map(|seconds| Duration::from_secs(seconds.into())));
    if !call.has_password {
        return Err(bad_request("a token is made with a password, and not with another token"));
    }
    if name.chars().count() > MOST_NAME_CHARS {
        return Err(bad_request(format_args!("a token's name has at most {MOST_NAME_CHARS} characters")));
    }
    let [id, token] = call.node.engine.create_token(&call.session, &name, lifetime).await?;
    Ok(web::Json(Issued { id, token }))
}

#[derive(Serialize, ToSchema)]
pub struct Tokens {
    tokens: Vec<Token>,
}

#[derive(Serialize, ToSchema)]
struct Token {
    id: String,
    login: String,
    name: String,
    /// In seconds since 1970.
    expires: Option<u64>,
}

/// List the caller's tokens, or everyone's for a sysadmin
#[utoipa::path(get, path = "/v1/tokens", responses((status = 200, body = Tokens)))]
pub async fn list(call: Call) -> Result<web::Json<Tokens>> {
    let entries = call.node.engine.tokens(&call.session)?.into_iter();
    let tokens = entries.map(|TokenEntry { id, login, name, expires }| Token { id, login, name, expires }).collect();
    Ok(web::Json(Tokens { tokens }))
}

/// Revoke a token
#[utoipa::path(delete, path = "/v1/tokens/{id}", params(("id" = String, Path)), responses((status = 200, body = Empty)))]
pub async fn revoke(call: Call, id: web::Path<String>) -> Result<web::Json<Empty>> {
    call.node.engine.revoke_token(&call.session, &id).await?;
    Ok(web::Json(Empty {}))
}
