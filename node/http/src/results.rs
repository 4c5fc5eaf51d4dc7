//! Runs T-SQL in a session, and collects what it gives.

use actix_web::HttpResponse;
use duologue_engine::{Argument, Canceller, Column, Done, Output, Session, TransactionRequest, bracketed};
use duologue_governor::sized;
use duologue_values::{ErrorKind, SqlError, SqlType, Value, display};

use crate::error::{Failure, Result};

/// An answer is held in memory until its batch has ended, since only then is its status known.
const MAX_RESULT_BYTES: usize = 320 << 20;
const CELL_BYTES: usize = 96;

/// Where the result sets and messages of a batch go.
pub trait Keep: Default + Send {
    fn columns(&mut self, _: &[Column]) {}

    fn row(&mut self, values: &[Value]);

    fn message(&mut self, _: &str) {}
}

/// Of all result sets.
pub type Rows = Vec<Vec<Value>>;

impl Keep for Rows {
    fn row(&mut self, values: &[Value]) {
        self.push(values.to_vec());
    }
}

struct Results<K> {
    kept: K,
    error: Option<SqlError>,
    bytes: usize,
    canceller: Canceller,
}

impl<K: Keep> Results<K> {
    fn of(session: &Session) -> Self {
        Self { kept: K::default(), error: None, bytes: 0, canceller: session.canceller() }
    }

    fn has_room_for(&mut self, bytes: usize) -> bool {
        self.bytes += bytes;
        if self.bytes > MAX_RESULT_BYTES {
            self.canceller.cancel();
        }
        self.bytes <= MAX_RESULT_BYTES
    }

    fn finish(self, session: &Session) -> (K, Result<()>) {
        let outcome = match self.error {
            Some(error) => Err(Failure::of_statement(error, session.has_committed())),
            None if self.bytes <= MAX_RESULT_BYTES => Ok(()),
            None => {
                let message =
                    format!("The results pass {} MiB, so the batch is stopped there.", MAX_RESULT_BYTES >> 20);
                Err(ErrorKind::HttpLimit.with(message).into())
            }
        };
        (self.kept, outcome)
    }
}

impl<K: Keep> Output for Results<K> {
    fn columns(&mut self, columns: &[Column]) {
        if self.has_room_for(CELL_BYTES * (columns.len() + 1)) {
            self.kept.columns(columns);
        }
    }

    fn row(&mut self, values: &[Value]) {
        if self.has_room_for(CELL_BYTES * values.len() + Value::size_of_all(values)) {
            self.kept.row(values);
        }
    }

    fn done(&mut self, _: Done) {}

    fn message(&mut self, message: &SqlError) {
        if self.has_room_for(CELL_BYTES + message.message.len()) {
            self.kept.message(&message.message);
        }
    }

    fn error(&mut self, error: &SqlError) {
        self.error.get_or_insert_with(|| error.clone());
    }
}

/// A name without its `@`, a type, and a value of that type.
pub type Parameter<'a> = (&'a str, SqlType, Value);

pub async fn query(session: &mut Session, sql: &str, parameters: Vec<Parameter<'_>>) -> Result<Rows> {
    let (rows, outcome) = query_into(session, sql, parameters).await;
    outcome.map(|()| rows)
}

/// What the batch gave, and its first error.
pub async fn query_into<K: Keep>(session: &mut Session, sql: &str, parameters: Vec<Parameter<'_>>) -> (K, Result<()>) {
    let mut results = Results::of(session);
    if parameters.is_empty() {
        session.run_batch(sql, &mut results).await;
    } else {
        let declarations: Vec<_> = parameters.iter().map(|(name, ty, _)| format!("@{name} {ty}")).collect();
        let sql = match sized(sql.len(), sql.len(), || sql.into()) {
            Ok(sql) => sql,
            Err(interrupt) => return (results.kept, Err(interrupt.into())),
        };
        let texts = [sql, declarations.join(", ").into()];
        let texts = texts.map(|text| Argument::new(SqlType::NVARCHAR_MAX, text));
        let values = parameters.into_iter().map(|(_, ty, value)| Argument::new(ty, value));
        session.call("sp_executesql", texts.into_iter().chain(values).collect(), &mut results).await;
    }
    results.finish(session)
}

pub async fn transact(session: &mut Session, request: TransactionRequest<'_>) -> Result<()> {
    let mut results = Results::<Rows>::of(session);
    session.transact(request, &mut results).await;
    results.finish(session).1
}

pub async fn enter(session: &mut Session, database: Option<&str>) -> Result<()> {
    match database.filter(|name| *name != session.database()) {
        Some(name) => query(session, &format!("USE {}", bracketed(name)), Vec::new()).await.map(drop),
        None => Ok(()),
    }
}

/// After a KILL the session can only be dropped.
pub async fn unless_killed<T>(session: &mut Session, work: impl AsyncFnOnce(&mut Session) -> Result<T>) -> Result<T> {
    tokio::select! {
        biased;
        () = session.killed() => Err(ErrorKind::ClientGone.with("The request's session has been killed.").into()),
        outcome = work(session) => outcome,
    }
}

pub fn json_response(json: Vec<u8>) -> HttpResponse {
    HttpResponse::Ok().content_type("application/json").body(json)
}

/// In upper case, as T-SQL prints it.
pub fn guid_text(guid: &Value) -> String {
    display(guid, SqlType::UniqueIdentifier)
}

pub fn text(name: &str, text: Option<String>) -> Parameter<'_> {
    (name, SqlType::NVARCHAR_MAX, text.into())
}

pub fn guid(name: &str, guid: Option<uuid::Uuid>) -> Parameter<'_> {
    (name, SqlType::UniqueIdentifier, guid.into())
}

pub fn number(name: &str, number: Option<u32>) -> Parameter<'_> {
    (name, SqlType::BigInt, number.into())
}
