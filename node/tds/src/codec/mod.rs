//! Bytes to requests and tokens, and back, with no I/O. No input makes a decoder panic, or allocate for more than it
//! was given.

mod bulk;
mod columns;
mod login;
mod packet;
mod reader;
mod request;
mod smp;
mod table;
mod temporal;
#[cfg(test)]
mod tests;
mod token_reader;
mod tokens;
mod types;
mod value;
mod writer;

pub use bulk::BulkReader;
use duologue_values::{ErrorKind, SqlError, SqlType};
pub use login::{Encryption, Login, Prelogin, TdsVersion};
pub use packet::{Assembler, Header, Message, MessageLimits, PacketError, PacketKind, Packetizer, Status};
pub use request::{
    Begin, Call, Calls, TransactionManagerRequest, decode_batch, decode_notification, encode_batch, encode_call,
};
pub use smp::Multiplexer;
pub use token_reader::{Token, TokenReader};
pub use tokens::{DATABASE_CHANGED, DoneStatus, DoneToken, Ended, EnvChange};
pub use types::WireType;
pub use value::Unfit;
pub use writer::Writer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it ends too early")]
    Truncated,
    #[error("{0} is not valid")]
    Malformed(&'static str),
    #[error("0x{0:02X} is not a known data type")]
    UnknownType(u8),
    #[error("the value is not a valid {0}")]
    BadValue(SqlType),
    #[error("it uses {0}")]
    Unsupported(&'static str),
    #[error(transparent)]
    Interrupted(#[from] duologue_governor::Interrupt),
}

impl DecodeError {
    /// The error for a client, where `part` says what was being read.
    fn in_part(self, part: impl std::fmt::Display) -> SqlError {
        let kind = match self {
            Self::Unsupported(what) => return SqlError::unsupported(format_args!("{what}, found in {part}")),
            Self::Interrupted(interrupt) => return interrupt.into(),
            Self::UnknownType(_) => ErrorKind::UnknownWireType,
            Self::BadValue(_) => ErrorKind::BadWireValue,
            Self::Truncated | Self::Malformed(_) => ErrorKind::MalformedRequest,
        };
        kind.with(format!("Cannot read {part}: {self}."))
    }
}

type Result<T, E = DecodeError> = std::result::Result<T, E>;
