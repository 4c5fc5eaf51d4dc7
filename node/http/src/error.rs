//! An error as a status and a JSON body.

use std::fmt;

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, HttpResponseBuilder, ResponseError};
use duologue_governor::Interrupt;
use duologue_values::{ErrorKind, SqlError};
use serde::Serialize;
use utoipa::ToSchema;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub const RETRY_AFTER: (header::HeaderName, &str) = (header::RETRY_AFTER, "1");

/// The refusals of a statement that pass by themselves, as others finish or queues are drained.
const PASSING: [ErrorKind; 6] = [
    ErrorKind::NoLeader,
    ErrorKind::DiskFull,
    ErrorKind::OutOfMemory,
    ErrorKind::TransmissionQueueFull,
    ErrorKind::Deadlock,
    ErrorKind::LockTimeout,
];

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
pub struct Details {
    number: i32,
    message: String,
    /// In the batch, or 0.
    line: u32,
}

impl Failure {
    /// T-SQL can raise errors too, so most numbers mean nothing here. Many clients repeat a request that gets a 503, which
    /// is safe only if it has committed nothing.
    pub fn of_statement(error: SqlError, has_committed: bool) -> Self {
        let status =
            if will_pass(&error) && !has_committed { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::BAD_REQUEST };
        Self { status, ..error.into() }
    }

    pub fn details(&self) -> Details {
        Details { number: self.error.number, message: self.error.message.clone(), line: self.error.line }
    }

    /// The answer, but for its body.
    pub fn head(&self) -> HttpResponseBuilder {
        let mut response = HttpResponse::build(self.status);
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge =
                if self.asks_for_password { r#"Basic realm="Duologue", charset="UTF-8""# } else { "Bearer" };
            response.insert_header((header::WWW_AUTHENTICATE, challenge));
        } else if self.status == StatusCode::SERVICE_UNAVAILABLE {
            response.insert_header(RETRY_AFTER);
        }
        response
    }
}

fn will_pass(error: &SqlError) -> bool {
    PASSING.into_iter().any(|kind| error.is(kind))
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
            (ErrorKind::LeaseFailed, StatusCode::CONFLICT),
            (ErrorKind::HttpLimit, StatusCode::PAYLOAD_TOO_LARGE),
            (ErrorKind::IdempotencyKeyReused, StatusCode::UNPROCESSABLE_ENTITY),
            (ErrorKind::TooManyConnections, StatusCode::SERVICE_UNAVAILABLE),
            (ErrorKind::LeaderOutOfReach, StatusCode::BAD_GATEWAY),
        ];
        let status = statuses.into_iter().find(|(kind, _)| error.is(*kind)).map(|(_, status)| status);
        let otherwise = if will_pass(&error) { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::BAD_REQUEST };
        Self { status: status.unwrap_or(otherwise), error, asks_for_password: true }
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
        self.head().json(ErrorBody { error: self.details() })
    }
}
