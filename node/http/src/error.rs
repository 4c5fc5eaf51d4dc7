//! An error as a status and a JSON body.

use std::fmt;

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use duologue_governor::Interrupt;
use duologue_values::{ErrorKind, SqlError};
use serde::Serialize;
use utoipa::ToSchema;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Failure {
    status: StatusCode,
    error: SqlError,
    /// A browser that is asked for Basic authentication shows a dialog, and then sends the password by itself.
    pub asks_for_password: bool,
}

#[derive(Serialize, ToSchema)]
pub struct ErrorBody {
    error: Details,
}

#[derive(Serialize, ToSchema)]
struct Details {
    number: i32,
    message: String,
    /// In the batch, or 0.
    line: u32,
}

impl Failure {
    /// Whatever its number, since T-SQL can raise errors too.
    pub fn of_statement(error: SqlError) -> Self {
        Self { status: StatusCode::BAD_REQUEST, ..error.into() }
    }
}

pub fn bad_request(problem: impl fmt::Display) -> Failure {
    ErrorKind::BadHttpRequest.with(format!("The request is not valid: {problem}.")).into()
}

impl From<SqlError> for Failure {
    fn from(error: SqlError) -> Self {
        let statuses = [
            (ErrorKind::LoginFailed, StatusCode::UNAUTHORIZED),
            (ErrorKind::ForeignOrigin, StatusCode::FORBIDDEN),
            (ErrorKind::ServerStateDenied, StatusCode::FORBIDDEN),
            (ErrorKind::UnknownResource, StatusCode::NOT_FOUND),
            (ErrorKind::LeaseBusy, StatusCode::CONFLICT),
            (ErrorKind::HttpLimit, StatusCode::PAYLOAD_TOO_LARGE),
            (ErrorKind::IdempotencyKeyReused, StatusCode::UNPROCESSABLE_ENTITY),
            (ErrorKind::TooManyConnections, StatusCode::TOO_MANY_REQUESTS),
        ];
        let status = statuses.into_iter().find(|(kind, _)| error.is(*kind)).map(|(_, status)| status);
        Self { status: status.unwrap_or(StatusCode::BAD_REQUEST), error, asks_for_password: true }
    }
}

impl From<Interrupt> for Failure {
    fn from(interrupt: Interrupt) -> Self {
        SqlError::from(interrupt).into()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.error.message)
    }
}

impl ResponseError for Failure {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status);
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge =
                if self.asks_for_password { r#"Basic realm="Duologue", charset="UTF-8""# } else { "Bearer" };
            response.insert_header((header::WWW_AUTHENTICATE, challenge));
        }
        let error = &self.error;
        response.json(ErrorBody {
            error: Details { number: error.number, message: error.message.clone(), line: error.line },
        })
    }
}
