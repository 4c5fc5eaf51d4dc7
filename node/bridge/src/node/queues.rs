//! The queues of the bridged services, and waiting for their messages.

use std::collections::BTreeMap;
use std::time::Duration;

use duologue_tds::client::ClientError;
use duologue_txn::names::bracketed;
use duologue_values::{ErrorKind, Value};

use super::session::{NodeLogin, Session};
use crate::error::{Error, Result};

/// How often a queue that is off is tried.
const DISABLED_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Queue {
    /// As T-SQL writes it.
    pub name: String,
    pub services: Vec<String>,
}

/// Gives the queues that can be read, and why the other services have none. RECEIVE cannot choose by service, so a queue's
/// services are all bridged or none.
pub(super) async fn queues_of(session: &mut Session, bridged: &[String]) -> Result<(Vec<Queue>, Vec<Error>)> {
    if session.run("SELECT HAS_PERMS_BY_NAME(NULL, 'DATABASE', 'VIEW DEFINITION')").await? != [[Value::Int(1)]] {
        return Err(Error::HiddenServices);
    }
    let all = "SELECT SCHEMA_NAME(q.schema_id), q.name, s.name FROM sys.services AS s
        JOIN sys.service_queues AS q ON q.object_id = s.service_queue_id ORDER BY s.service_id";
    let mut queues = BTreeMap::<_, Vec<_>>::new();
    for row in session.run(all).await? {
        let [schema, queue, service] = [0, 1, 2].map(|place| row[place].as_str().unwrap_or_default());
        queues.entry(format!("{}.{}", bracketed(schema), bracketed(queue))).or_default().push(service.to_owned());
    }
    queues.retain(|_, services| services.iter().any(|service| bridged.contains(service)));
    let found: Vec<_> = queues.values().flatten().collect();
    let missing = bridged.iter().filter(|service| !found.contains(service)).cloned().map(Error::UnknownService);
    let others = found.iter().copied().filter(|service| !bridged.contains(service)).cloned().map(Error::SharedQueue);
    let mistakes = missing.chain(others).collect();
    queues.retain(|_, services| services.iter().all(|service| bridged.contains(service)));
    Ok((queues.into_iter().map(|(name, services)| Queue { name, services }).collect(), mistakes))
}

/// A session that waits on one queue, and receives nothing.
pub(crate) struct Watcher {
    session: Session,
    pub queue: Queue,
}

impl Watcher {
    pub async fn open(login: &NodeLogin, queue: Queue) -> Result<Self> {
        Ok(Self { session: Session::open(login).await?, queue })
    }

    /// Ends once the queue has a message.
    pub async fn wait(mut self) -> Result<Self> {
        let wait = format!(
            "DECLARE @group uniqueidentifier; WAITFOR (GET CONVERSATION GROUP @group FROM {}), TIMEOUT 10000; SELECT @group",
            self.queue.name
        );
        let mut has_warned = false;
        loop {
            match self.session.run(&wait).await {
                Ok(rows) if rows != [[Value::Null]] => return Ok(self),
                Ok(_) => has_warned = false,
                Err(Error::Node(ClientError::Server(error))) if error.is(ErrorKind::QueueDisabled) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!(queue = ?self.queue.name, "a bridged queue is switched off");
                    }
                    tokio::time::sleep(DISABLED_INTERVAL).await;
                }
                Err(error) => return Err(error),
            }
        }
    }
}
