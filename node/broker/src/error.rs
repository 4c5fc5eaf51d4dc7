//! Why the broker refuses a request. The engine gives each its SQL Server number.

use duologue_store::StoreError;
use duologue_transport::BindError;
use duologue_txn::{Error as TxnError, Fatal, Kind};

use crate::catalog::{MAX_SUBJECT_CHARS, RouteError};
use crate::dialog::{Action, NotAllowed, State};
use crate::ids::{GroupId, Handle, Role};
use crate::limits::{MAX_BODY_BYTES, MAX_REMOTE_NAME_CHARS};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Txn(#[from] TxnError),

    #[error("The {kind} '{name}' is listed twice.")]
    ListedTwice { kind: Kind, name: String },
    #[error("The contract '{0}' needs a message type that the initiator can send.")]
    NothingForInitiator(String),
    #[error("The system message type '{0}' belongs to the broker, which alone sends it. A contract need not list it.")]
    SystemMessageType(String),
    #[error("The statement changes nothing in the service '{0}'.")]
    ServiceUnchanged(String),
    #[error("The service '{service}' does not list the contract '{contract}'.")]
    ContractNotListed { service: String, contract: String },
    #[error("A priority level must be from 1 to 10, not {0}.")]
    PriorityLevel(i64),
    #[error("The broker priority '{0}' already has this name, or this contract, local service and remote service.")]
    PriorityRepeated(String),
    #[error("A queue that activates a procedure cannot also have a QUEUE_ACTIVATION notification.")]
    NotificationWithActivation,
    #[error(
        "The broker cannot be enabled, because the database '{0}' has the same broker GUID. NEW_BROKER gives a new one."
    )]
    BrokerGuidInUse(String),
    #[error(transparent)]
    Route(#[from] RouteError),
    #[error("A node has one endpoint, and this one has '{0}' already. Alter it, or drop it first.")]
    SecondEndpoint(String),
    #[error("The node {0}.")]
    Listen(#[from] BindError),

    #[error("A remote service name must have from 1 to {MAX_REMOTE_NAME_CHARS} characters.")]
    RemoteNameLength,
    #[error("There is no conversation with the handle {0}.")]
    UnknownHandle(Handle),
    #[error("There is no conversation group {0}.")]
    UnknownGroup(GroupId),
    #[error("The conversation handle {0} is listed twice.")]
    HandleRepeated(Handle),
    #[error("The conversation group {0} belongs to another service, so the dialog cannot begin in it.")]
    RelatedToOtherService(GroupId),
    #[error("The conversation group {0} belongs to another service, so the conversation cannot move to it.")]
    MoveToOtherService(GroupId),
    #[error("{action} is not possible on a conversation in the state {}.", state.description())]
    WrongState { action: Action, state: State },
    #[error("The message type '{message_type}' is not part of the contract '{contract}'.")]
    TypeNotInContract { message_type: String, contract: String },
    #[error("The contract '{contract}' does not let the {sender} send the message type '{message_type}'.")]
    WrongSender { message_type: String, contract: String, sender: Role },
    #[error("The message body passes the limit of {} MiB.", MAX_BODY_BYTES >> 20)]
    BodyTooLarge,
    #[error("The transmission queue of the database '{database}' is at its MAX_HELD_MESSAGES of {limit}.")]
    TransmissionQueueFull { database: String, limit: u64 },
    #[error("The timer would fire after the conversation's lifetime has ended.")]
    TimerBeyondLifetime,
    #[error("The queue '{0}' is switched off. ALTER QUEUE ... WITH STATUS = ON switches it on.")]
    QueueDisabled(String),
    #[error("The message cannot be retained, because the sender's queue '{0}' is switched off.")]
    RetentionQueueDisabled(String),
    #[error("'{0}' is a topic. It begins no dialog, and only DROP TOPIC changes it.")]
    IsTopic(String),
    #[error("Only the broker sends on a subscription's dialog.")]
    SendOnSubscription,
    #[error("A subscription's dialog stays in its group, which keeps its messages in order.")]
    MoveOfSubscription,
    #[error(
        "A subject has up to {MAX_SUBJECT_CHARS} characters: words with dots between them, of which none is empty, '*' or '>'."
    )]
    BadSubject,
    #[error("The body is no message of the type '{message_type}': {problem}")]
    InvalidBody { message_type: String, problem: String },
}

impl Error {
    /// If it is the kind that stops a node.
    pub fn as_fatal(&self) -> Option<&Fatal> {
        if let Self::Txn(TxnError::Fatal(fatal)) = self { Some(fatal) } else { None }
    }
}

impl From<NotAllowed> for Error {
    fn from(refusal: NotAllowed) -> Self {
        match refusal {
            NotAllowed::Closed(handle) => Self::UnknownHandle(handle),
            NotAllowed::WrongState { action, state } => Self::WrongState { action, state },
        }
    }
}

impl From<Fatal> for Error {
    fn from(fatal: Fatal) -> Self {
        Self::Txn(fatal.into())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Txn(error.into())
    }
}
