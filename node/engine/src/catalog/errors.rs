//! Gives the broker's errors their numbers.

use duologue_broker::{Action, Error, Role, RouteError};
use duologue_governor::Interrupt;
use duologue_store::StoreError;
use duologue_txn::{Error as TxnError, Fatal, Kind};
use duologue_values::{ErrorKind, SqlError};

/// In place of `From`, which cannot be implemented here between two types of other crates.
pub(crate) trait Numbered<T>: Sized {
    fn numbered(self) -> Result<T, SqlError>;

    /// For statements that use an object, where DDL has another number for one that is missing.
    fn numbered_for_use(self) -> Result<T, SqlError>;
}

impl<T, E: Into<Error>> Numbered<T> for Result<T, E> {
    fn numbered(self) -> Result<T, SqlError> {
        self.map_err(|error| match error.into() {
            Error::Txn(TxnError::OutOfMemory) => Interrupt::OutOfMemory.into(),
            Error::Txn(TxnError::Fatal(Fatal::Store(StoreError::Interrupted(interrupt)))) => interrupt.into(),
            error => kind_of(&error).with(error.to_string()),
        })
    }

    fn numbered_for_use(self) -> Result<T, SqlError> {
        match self.map_err(Into::into) {
            Err(error @ Error::Txn(TxnError::NotFound { .. })) => Err(ErrorKind::UnknownObject.with(error.to_string())),
            other => other.numbered(),
        }
    }
}

fn kind_of(error: &Error) -> ErrorKind {
    match error {
        Error::Txn(error) => kind_of_txn(error),
        Error::BodyTooLarge => ErrorKind::ValueTooLarge,
        Error::ContractNotListed { .. } => ErrorKind::NotFound,
        Error::SystemMessageType(_) => ErrorKind::BuiltInObject,
        Error::ListedTwice { kind: Kind::MessageType, .. } => ErrorKind::MessageTypeListedTwice,
        Error::ListedTwice { .. } => ErrorKind::ContractListedTwice,
        Error::NothingForInitiator(_) => ErrorKind::ContractHasNothingToInitiate,
        Error::ServiceUnchanged(_) => ErrorKind::AlterChangesNothing,
        Error::NotificationWithActivation => ErrorKind::NotificationExcludedByActivation,
        Error::PriorityLevel(_) => ErrorKind::BadPriorityLevel,
        Error::PriorityRepeated(_) => ErrorKind::PriorityExists,
        Error::Route(RouteError::Empty(_)) => ErrorKind::EmptyRouteOption,
        Error::Route(RouteError::TooLong(_)) => ErrorKind::RouteOptionTooLong,
        Error::Route(RouteError::BrokerWithoutService) => ErrorKind::InstanceNeedsService,
        Error::Route(RouteError::BadAddress(_)) => ErrorKind::BadRouteAddress,
        Error::Route(RouteError::TransportWithService) => ErrorKind::TransportRouteHasService,
        Error::Route(RouteError::MirrorWithoutBroker) => ErrorKind::MirrorNeedsServiceAndInstance,
        Error::Route(RouteError::MirrorOffNetwork) => ErrorKind::MirrorNeedsNetworkAddress,
        Error::Route(RouteError::MirrorIsAddress) => ErrorKind::MirrorEqualsAddress,
        Error::SecondEndpoint(_) => ErrorKind::SecondEndpoint,
        Error::Listen(_) => ErrorKind::CannotListen,

        Error::RemoteNameLength => ErrorKind::NullTargetService,
        Error::UnknownHandle(_) | Error::HandleRepeated(_) => ErrorKind::UnknownHandle,
        Error::UnknownGroup(_) => ErrorKind::UnknownGroup,
        Error::RelatedToOtherService(_) => ErrorKind::GroupOfOtherService,
        Error::MoveToOtherService(_) => ErrorKind::MoveToOtherService,
        Error::WrongState { action: Action::Send, .. } => ErrorKind::WrongStateForSend,
        Error::WrongState { action: Action::End, .. } => ErrorKind::WrongStateForEnd,
        Error::WrongState { action: Action::Move, .. } => ErrorKind::WrongStateForMove,
        Error::WrongState { action: Action::SetTimer, .. } => ErrorKind::WrongStateForTimer,
        Error::TypeNotInContract { .. } => ErrorKind::MessageTypeNotInContract,
        Error::WrongSender { sender: Role::Initiator, .. } => ErrorKind::SentByTargetOnly,
        Error::WrongSender { sender: Role::Target, .. } => ErrorKind::SentByInitiatorOnly,
        Error::TransmissionQueueFull { .. } => ErrorKind::TransmissionQueueFull,
        Error::TimerBeyondLifetime => ErrorKind::TimerBeyondLifetime,
        Error::QueueDisabled(_) => ErrorKind::QueueDisabled,
        Error::BrokerGuidInUse(_) => ErrorKind::BrokerGuidInUse,
        Error::IsTopic(_) | Error::SendOnSubscription | Error::MoveOfSubscription => ErrorKind::NotForTopic,
        Error::BadSubject => ErrorKind::BadSubject,
        Error::InvalidBody { .. } => ErrorKind::InvalidPublication,
        Error::RetentionQueueDisabled(_) => ErrorKind::SendFromDisabledQueue,
    }
}

fn kind_of_txn(error: &TxnError) -> ErrorKind {
    match error {
        TxnError::Fatal(Fatal::Store(StoreError::Damaged { .. }) | Fatal::Damaged(_)) => ErrorKind::DamagedData,
        TxnError::Fatal(Fatal::Store(StoreError::Full { .. })) => ErrorKind::DiskFull,
        TxnError::Fatal(_) => ErrorKind::InputOutput,
        TxnError::OutOfMemory => ErrorKind::OutOfMemory,
        TxnError::TransactionTooLarge => ErrorKind::TransactionTooLarge,
        TxnError::KeyTooLong(_) => ErrorKind::ValueTooLarge,
        TxnError::DiskFull | TxnError::OutOfIds(_) => ErrorKind::DiskFull,
        TxnError::Deadlock | TxnError::Conflict => ErrorKind::Deadlock,
        TxnError::LockTimeout => ErrorKind::LockTimeout,

        TxnError::Exists { kind: Kind::Database, .. } => ErrorKind::DatabaseExists,
        TxnError::Exists { kind: Kind::Principal, .. } => ErrorKind::PrincipalExists,
        TxnError::Exists { kind: Kind::Login, .. } => ErrorKind::LoginExists,
        TxnError::Exists { kind: Kind::Certificate, .. } => ErrorKind::CertificateExists,
        TxnError::Exists { .. } => ErrorKind::ObjectExists,
        TxnError::NotFound { .. } => ErrorKind::NotFound,
        TxnError::Dropped(Kind::Database) => ErrorKind::UnknownDatabase,
        TxnError::Dropped(_) => ErrorKind::UnknownObject,
        TxnError::BuiltIn { .. } => ErrorKind::BuiltInObject,
        TxnError::InUse { .. } => ErrorKind::ObjectInUse,
    }
}
