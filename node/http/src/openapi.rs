//! `GET /openapi.json`, made from the handlers and their types.

use actix_web::web;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Header, Ref, ResponseBuilder};

use crate::error::ErrorBody;
use crate::{dialogs, leases, metrics, queues, sql, tokens};

#[derive(OpenApi)]
#[openapi(
    info(title = "Duologue", description = "Dialogs, queues and T-SQL over HTTP."),
    security(("basic" = []), ("token" = [])),
    components(schemas(ErrorBody)),
    paths(
        sql::run, dialogs::begin, dialogs::send, dialogs::end, dialogs::set_timer, crate::topics::publish, leases::begin, queues::peek, queues::receive, leases::commit,
        leases::rollback, leases::extend, tokens::create, tokens::list, tokens::revoke, metrics::status, metrics::scrape,
        metrics::replicas, metrics::cluster, metrics::history,
crate::health::liveness,
crate::health::readiness,
crate::health::leadership,
    )
)]
struct Api;

pub async fn document() -> web::Json<openapi::OpenApi> {
    let mut api = Api::openapi();
    api.info.license = None;
    let components = api.components.get_or_insert_default();
    components.add_security_scheme("basic", SecurityScheme::Http(Http::new(HttpAuthScheme::Basic)));
    components.add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let error = |description| {
        let body = Content::new(Some(Ref::from_schema_name("ErrorBody")));
        ResponseBuilder::new().description(description).content("application/json", body)
    };
    let failure = error("A T-SQL error has the status 400").build();
    let refusal = error("A refusal that will pass, such as a full disk. The request has committed nothing");
    let refusal = refusal.header("Retry-After", Header::default()).build();
    for path in api.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.delete].into_iter().flatten() {
            operation.responses.responses.insert("4XX".to_owned(), failure.clone().into());
            operation.responses.responses.entry("503".to_owned()).or_insert_with(|| refusal.clone().into());
        }
    }
    web::Json(api)
}
