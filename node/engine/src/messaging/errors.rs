//! Gives the broker's errors their numbers.

use duologue_broker::{Action, Error, Fatal, Kind, Role, RouteError};
use duologue_governor::Interrupt;
use duologue_store::StoreError;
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
            Error::OutOfMemory => Interrupt::OutOfMemory.into(),
            Error::Fatal(Fatal::Store(StoreError::Interrupted(interrupt))) => interrupt.into(),
            error => kind_of(&error).with(error.to_string()),
        })
    }

    fn numbered_for_use(self) -> Result<T, SqlError> {
        match self.map_err(Into::into) {
            Err(error @ Error::NotFound { .. }) => Err(ErrorKind::UnknownObject.with(error.to_string())),
            other => other.numbered(),
        }
    }
}

fn kind_of(error: &Error) -> ErrorKind {
    match error {
        Error::Fatal(Fatal::Store(StoreError::Damaged { .. }) | Fatal::Damaged(_)) => ErrorKind::DamagedData,
        Error::Fatal(Fatal::Store(StoreError::Full { .. })) => ErrorKind::DiskFull,
        Error::Fatal(_) => ErrorKind::InputOutput,
        Error::OutOfMemory => ErrorKind::OutOfMemory,
        Error::TransactionTooLarge => ErrorKind::TransactionTooLarge,
        Error::KeyTooLong(_) | Error::BodyTooLarge => ErrorKind::ValueTooLarge,
        Error::DiskFull | Error::OutOfIds(_) => ErrorKind::DiskFull,
        Error::Deadlock => ErrorKind::Deadlock,
        Error::LockTimeout => ErrorKind::LockTimeout,

        Error::Exists { kind: Kind::Database, .. } => ErrorKind::DatabaseExists,
        Error::Exists { kind: Kind::Principal, .. } => ErrorKind::PrincipalExists,
        Error::Exists { kind: Kind::Login, .. } => ErrorKind::LoginExists,
        Error::Exists { kind: Kind::Certificate, .. } => ErrorKind::CertificateExists,
        Error::Exists { .. } => ErrorKind::ObjectExists,
        Error::NotFound { .. } | Error::ContractNotListed { .. } => ErrorKind::NotFound,
        Error::Dropped(Kind::Database) => ErrorKind::UnknownDatabase,
        Error::Dropped(_) => ErrorKind::UnknownObject,
        Error::BuiltIn { .. } | Error::SystemMessageType(_) => ErrorKind::BuiltInObject,
        Error::InUse { .. } => ErrorKind::ObjectInUse,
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
        Error::RetentionQueueDisabled(_) => ErrorKind::SendFromDisabledQueue,
    }
}
