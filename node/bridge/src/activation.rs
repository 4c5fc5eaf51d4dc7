//! `--on-message`: giving each message to a function, in the transaction that receives it.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use tokio_postgres::Statement;
use uuid::Uuid;

use crate::Options;
use crate::error::{Error, Result, describe};
use crate::postgres::Connection;

const MESSAGES_PER_COMMIT: i64 = 100;

/// The rest doubles from a second to five minutes.
const REST: &str =
    "INSERT INTO duologue.resting_groups AS r VALUES ($1, $2, 1, clock_timestamp() + interval '1 second', $3)
    ON CONFLICT (service_name, conversation_group_id) DO UPDATE SET attempts = r.attempts + 1, last_error = $3,
        next_attempt = clock_timestamp() + least(2 ^ least(r.attempts, 9), 300) * interval '1 second'
    RETURNING attempts";

/// It also forgets the groups that have been emptied in some other way.
const NEXT_ATTEMPT: &str = "WITH emptied AS (
        DELETE FROM duologue.resting_groups AS r
        WHERE NOT EXISTS (SELECT FROM duologue.inbox AS i WHERE (i.conversation_group_id, i.service_name) = (r.conversation_group_id, r.service_name))
    )
    SELECT extract(epoch FROM min(next_attempt) - now())::float8 FROM duologue.resting_groups WHERE next_attempt > now()";

struct Reader<'a> {
    connection: Connection,
    services: &'a [String],
    lock: Statement,
    call: Statement,
    forgive: Statement,
}

/// Gives the work, which never ends if there is no function.
pub(crate) async fn prepare(options: &Options) -> Result<impl Future<Output = Result<Infallible>>> {
    let reader = match &options.on_message {
        Some(function) => Some(Reader::open(options, function).await?),
        None => None,
    };
    Ok(async {
        match reader {
            Some(reader) => reader.run().await,
            None => pending().await,
        }
    })
}

impl<'a> Reader<'a> {
    async fn open(options: &'a Options, function: &str) -> Result<Self> {
        let connection = options.postgres.connect().await?;
        let (client, find) =
            (&connection.client, "SELECT to_regprocedure($1 || '(duologue.message)')::oid::regproc::text");
        let quoted: Option<String> = client.query_one(find, &[&function]).await?.get(0);
        let quoted = quoted.ok_or_else(|| Error::UnknownFunction(function.to_owned()))?;
        client.batch_execute("LISTEN duologue").await?;
        Ok(Self {
            lock: client.prepare("SELECT duologue.lock_next_group($1, true)").await?,
            // The function may end the dialog, whose other messages it must then not be given.
            call: client.prepare(&format!("SELECT {quoted}(m) IS NULL FROM duologue.take($1, $2, 1) AS m")).await?,
            forgive: client
                .prepare("DELETE FROM duologue.resting_groups WHERE (service_name, conversation_group_id) = ($1, $2)")
                .await?,
            services: &options.services,
            connection,
        })
    }

    async fn run(mut self) -> Result<Infallible> {
        loop {
            let mut has_read = false;
            for service in self.services {
                has_read |= self.read_group(service).await?;
            }
            if !has_read {
                let rest: Option<f64> = self.connection.client.query_one(NEXT_ATTEMPT, &[]).await?.get(0);
                _ = tokio::time::timeout(
                    rest.map_or(Duration::MAX, Duration::from_secs_f64),
                    self.connection.news.notified(),
                )
                .await;
            }
        }
    }

    /// False if no group is free. After a failure, the messages before the one that failed are given again, each by itself.
    async fn read_group(&mut self, service: &str) -> Result<bool> {
        match self.attempt(service, MESSAGES_PER_COMMIT).await? {
            Attempt::Idle => return Ok(false),
            Attempt::Done => {}
            Attempt::Failed { calls } => {
                for _ in 0..calls {
                    if !matches!(self.attempt(service, 1).await?, Attempt::Done) {
                        break;
                    }
                }
            }
        }
        Ok(true)
    }

    /// A group rests if the transaction fails with its first message alone.
    async fn attempt(&mut self, service: &str, most: i64) -> Result<Attempt> {
        let transaction = self.connection.client.transaction().await?;
        let Some(group) = transaction.query_one(&self.lock, &[&service]).await?.get::<_, Option<Uuid>>(0) else {
            return Ok(Attempt::Idle);
        };
        let mut calls = 0;
        let outcome = async {
            while calls < most {
                calls += 1;
                if transaction.execute(&self.call, &[&service, &group]).await? == 0 {
                    calls -= 1;
                    break;
                }
            }
            transaction.execute(&self.forgive, &[&service, &group]).await?;
            transaction.commit().await
        };
        let Err(error) = outcome.await else { return Ok(Attempt::Done) };
        if calls > 1 {
            return Ok(Attempt::Failed { calls });
        }
        let attempts: i32 =
            self.connection.client.query_one(REST, &[&service, &group, &describe(&error)]).await?.get(0);
        let state = error.code().map(|state| state.code());
        tracing::warn!(?service, %group, attempts, state, "the function has failed, and its group rests; duologue.resting_groups has the error");
        Ok(Attempt::Failed { calls: 0 })
    }
}

enum Attempt {
    Idle,
    Done,
    Failed { calls: i64 },
}
