//! The bridge's main connection to the node.

mod queues;
mod session;

use bytes::Bytes;
use duologue_values::SqlType::{BigInt, Int, UniqueIdentifier};
use duologue_values::{ErrorKind, SqlType, Value};
use uuid::Uuid;

pub(crate) use self::queues::{Queue, Watcher};
pub use self::session::NodeLogin;
use self::session::{Parameter, Session, parameter, services_parameter};
use crate::error::{Divergence, Error, Result};
use crate::round::{MOST_BYTES, Message, Outcome, Receipt, Shipment, Taken};

const RECEIPT: &str = include_str!("../../sql/node/receipt.sql");

/// The errors that are a row's own fault. With any other, such as a full disk, the rows stay in the outbox.
const REFUSALS: &[ErrorKind] = {
    use ErrorKind::*;
    &[
        UnknownObject,
        NotFound,
        PermissionDenied,
        BuiltInObject,
        ValueTooLarge,
        BadLifetime,
        NullHandle,
        NullTargetService,
        UnknownService,
        UnknownContract,
        UnknownHandle,
        WrongStateForEnd,
        UnknownMessageType,
        WrongStateForSend,
        MessageTypeNotInContract,
        SentByTargetOnly,
        SentByInitiatorOnly,
        NotForTopic,
        BadSubject,
        InvalidPublication,
        SendFromDisabledQueue,
    ]
};

pub(crate) struct Node {
    session: Session,
    services: Vec<String>,
    pub queues: Vec<Queue>,
    bridge: Uuid,
    /// What its rounds are signed with. A later connection's keeps out a round that this one has left under way.
    token: Uuid,
    round: String,
}

impl Node {
    pub async fn open(login: &NodeLogin, services: &[String]) -> Result<Self> {
        let (session, services) = (Session::open(login).await?, services.to_vec());
        let (queues, bridge, round) = Default::default();
        Ok(Self { session, services, queues, bridge, token: Uuid::new_v4(), round })
    }

    pub async fn install(&mut self) -> Result<()> {
        self.session.run(include_str!("../../sql/node/tables.sql")).await?;
        self.session.run(include_str!("../../sql/node/carry_out.sql")).await.map(drop)
    }

    /// Looks up the queues that rounds are to read. Gives why any services are left out.
    pub async fn find_queues(&mut self) -> Result<Vec<Error>> {
        let (queues, mistakes) = queues::queues_of(&mut self.session, &self.services).await?;
        // A queue's name goes in last, since it may hold any text.
        let receive = include_str!("../../sql/node/receive.sql").replace("{most_bytes}", &MOST_BYTES.to_string());
        let receives = queues
            .iter()
            .enumerate()
            .map(|(number, queue)| receive.replace("{number}", &number.to_string()).replace("{queue}", &queue.name));
        let refusals: Vec<_> = REFUSALS.iter().map(|kind| kind.number().to_string()).collect();
        let round = include_str!("../../sql/node/round.sql")
            .replace("{refusals}", &refusals.join(", "))
            .replace("{receives}", &receives.collect::<String>());
        (self.queues, self.round) = (queues, round + RECEIPT);
        Ok(mistakes)
    }

    pub async fn check_queues(&mut self) -> Result<()> {
        let (queues, _) = queues::queues_of(&mut self.session, &self.services).await?;
        if queues == self.queues { Ok(()) } else { Err(Error::QueuesChanged) }
    }

    /// Takes the place of any earlier connection of the bridge. Gives the last round, with the rows that it has taken.
    pub async fn enter(&mut self, bridge: Uuid) -> Result<(i64, Taken)> {
        self.bridge = bridge;
        let rows = self.session.run_with(include_str!("../../sql/node/enter.sql"), self.signed([])).await?;
        match rows.concat()[..] {
            [Value::Int(round), Value::Binary(ref ids), Value::Int(digest)] => {
                Ok((round, Taken { ids: ids.as_chunks().0.iter().copied().map(i64::from_be_bytes).collect(), digest }))
            }
            [Value::Text(ref service)] => Err(Error::OutOfStep(Divergence::ServiceIsTaken(service.to_string()))),
            _ => Err(Error::UnreadableReceipt),
        }
    }

    /// Shows diagnose that the bridge is at work, for as long as this connection lasts.
    pub async fn show_presence(&mut self) -> Result<()> {
        let lock = format!("EXEC sp_getapplock 'duologue_bridge {}', 'Shared', 'Session'", self.bridge.hyphenated());
        self.session.run(&lock).await.map(drop)
    }

    /// Of the last round.
    pub async fn receipt(&mut self) -> Result<Receipt> {
        receipt_of(self.session.run_with(RECEIPT, self.signed([])).await?)
    }

    /// `rooms` says how many messages it may take from each queue.
    pub async fn exchange(&mut self, round: i64, shipment: Shipment, rooms: &[i32]) -> Result<Receipt> {
        let ids: Bytes = shipment.taken.ids.iter().flat_map(|id| id.to_be_bytes()).collect();
        let mut parameters = self.signed([
            parameter("round", BigInt, round),
            parameter("taken", SqlType::VARBINARY_MAX, Value::Binary(ids)),
            parameter("digest", BigInt, shipment.taken.digest),
            parameter("steps", SqlType::NVARCHAR_MAX, shipment.steps),
            parameter("rows", SqlType::VARBINARY_MAX, Value::Binary(shipment.rows)),
        ]);
        parameters
            .extend(rooms.iter().enumerate().map(|(number, room)| parameter(&format!("room{number}"), Int, *room)));
        receipt_of(self.session.run_with(&self.round, parameters).await?)
    }

    /// Some errors end a batch where it cannot catch them.
    pub async fn roll_back(&mut self) -> Result<()> {
        self.session.run("IF @@TRANCOUNT > 0 ROLLBACK").await.map(drop)
    }

    /// Ends all conversations of the services with an error.
    pub async fn fail_conversations(&mut self) -> Result<()> {
        self.session
            .run_for_long(include_str!("../../sql/node/fail_conversations.sql"), self.signed([]))
            .await
            .map(drop)
    }

    /// After [`Self::fail_conversations`]. The former bridge's last receipt stays, since PostgreSQL may never have had it.
    pub async fn free_services(&mut self) -> Result<()> {
        let free =
            "DELETE duologue_bridge.services WHERE bridge = @bridge OR name IN (SELECT value FROM OPENJSON(@services))";
        self.session.run_with(free, self.signed([])).await.map(drop)
    }

    fn signed(&self, others: impl IntoIterator<Item = Parameter>) -> Vec<Parameter> {
        let own =
            [("bridge", self.bridge), ("session", self.token)].map(|(name, id)| parameter(name, UniqueIdentifier, id));
        own.into_iter().chain([services_parameter(&self.services)]).chain(others).collect()
    }
}

fn receipt_of(rows: Vec<Vec<Value>>) -> Result<Receipt> {
    let (mut receipt, mut pieces) = (Receipt::default(), Vec::new());
    for row in rows {
        match &row[..] {
            [Value::Int(id), handle, code, reason] => {
                let code = code.as_int().map(|code| code as i32);
                receipt.outcomes.push(Outcome { id: *id, handle: handle.as_guid(), code, reason: text(reason) });
            }
            [Value::Binary(piece)] => pieces.extend_from_slice(piece),
            _ => receipt.messages.push(message_of(&row).ok_or(Error::UnreadableReceipt)?),
        }
    }
    if !pieces.is_empty() {
        receipt.messages.last_mut().ok_or(Error::UnreadableReceipt)?.body = Some(pieces.into());
    }
    Ok(receipt)
}

fn message_of(row: &[Value]) -> Option<Message> {
    let [priority, group, handle, sequence, service, contract, message_type, validation, rest @ ..] = row else {
        return None;
    };
    let [body, Value::DateTime(enqueued), encoding, subject, traceparent] = rest else { return None };
    Some(Message {
        priority: priority.as_int()?.try_into().ok()?,
        group: group.as_guid()?,
        handle: handle.as_guid()?,
        sequence: sequence.as_int()?,
        service: text(service)?,
        contract: text(contract).unwrap_or_default(),
        message_type: text(message_type).unwrap_or_default(),
        validation: text(validation)?,
        body: body.as_binary().cloned(),
        enqueued: enqueued.and_utc(),
        encoding: text(encoding),
        subject: text(subject),
        traceparent: text(traceparent),
    })
}

/// PostgreSQL's text cannot hold the character 0.
fn text(value: &Value) -> Option<String> {
    value.as_str().map(|text| text.replace('\0', "\u{fffd}"))
}
