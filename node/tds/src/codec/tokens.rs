//! The tokens of a response, as a server writes them.

use std::ops::BitOr;

use bytes::BufMut;
use duologue_engine::{DoneKind, OutputValue, TransactionChange};
use duologue_values::{SqlError, Value};

use super::columns::flag;
use super::login::SERVER_VERSION;
use super::types::{COLLATION, WireType};
use super::{Result, TdsVersion, Unfit, Writer};

pub(super) mod token {
    pub const RETURN_STATUS: u8 = 0x79;
    pub const COLUMNS: u8 = 0x81;
    pub const TABLE_NAMES: u8 = 0xA4;
    pub const COLUMN_ORIGINS: u8 = 0xA5;
    pub const ERROR: u8 = 0xAA;
    pub const INFO: u8 = 0xAB;
    pub const RETURN_VALUE: u8 = 0xAC;
    pub const LOGIN_ACK: u8 = 0xAD;
    pub const ROW: u8 = 0xD1;
    pub const ENV_CHANGE: u8 = 0xE3;
}

pub(super) mod env {
    pub const DATABASE: u8 = 1;
    pub const LANGUAGE: u8 = 2;
    pub const PACKET_SIZE: u8 = 4;
    pub const COLLATION: u8 = 7;
    pub const BEGIN: u8 = 8;
    pub const COMMIT: u8 = 9;
    pub const ROLLBACK: u8 = 10;
    pub const RESET: u8 = 18;
    pub const ROUTING: u8 = 20;
}

/// The number of the message that follows a change of database.
pub const DATABASE_CHANGED: i32 = 5701;

const SERVER_NAME: &str = "Duologue";
/// As much as PRINT can say. It also keeps a token's length within its 16 bits.
const MAX_MESSAGE_UNITS: usize = 8000;

/// What has ended, which chooses among DONE, DONEPROC and DONEINPROC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Ended {
    Statement = 0xFD,
    Procedure = 0xFE,
    StatementInProcedure = 0xFF,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DoneStatus(pub(super) u16);

impl DoneStatus {
    pub const MORE: Self = Self(0x01);
    pub const ERROR: Self = Self(0x02);
    pub(super) const COUNT: Self = Self(0x10);
    pub const ATTENTION: Self = Self(0x20);
    /// Another call of the same message follows.
    pub const MORE_CALLS: Self = Self(0x80);

    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    /// This flag, or none.
    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::default() }
    }
}

impl BitOr for DoneStatus {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DoneToken {
    pub ended: Ended,
    pub status: DoneStatus,
    pub kind: DoneKind,
    pub rows: Option<u64>,
}

impl DoneToken {
    /// A DONE that speaks of no statement.
    pub fn bare(status: DoneStatus) -> Self {
        Self { ended: Ended::Statement, status, kind: DoneKind::Other, rows: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum EnvChange<'a> {
    Database {
        old: &'a str,
        new: &'a str,
    },
    Language(&'a str),
    PacketSize(u16),
    Collation,
    Transaction(TransactionChange),
    Reset,
    /// The client is to log in there instead.
    Routing {
        host: &'a str,
        port: u16,
    },
}

impl Writer {
    /// Always writes one value for each type.
    pub fn row(&mut self, types: &[WireType], values: &[Value]) -> Result<(), Unfit> {
        self.tail.put_u8(token::ROW);
        let mut outcome = Ok(());
        for (position, &wire) in types.iter().enumerate() {
            let value = values.get(position);
            let written = self.value(wire, value.unwrap_or(&Value::Null));
            outcome = outcome.and(written).and(value.map(drop).ok_or(Unfit(wire.ty)));
        }
        outcome
    }

    pub fn done(&mut self, DoneToken { ended, status, kind, rows }: DoneToken) {
        self.tail.put_u8(ended as u8);
        self.tail.put_u16_le((status | DoneStatus::COUNT.when(rows.is_some())).0);
        // Drivers tell a count of changed rows from one of selected rows by this number.
        self.tail.put_u16_le(match kind {
            DoneKind::Select => 0xC1,
            DoneKind::Insert => 0xC3,
            DoneKind::Delete => 0xC4,
            DoneKind::Merge => 0x117,
            DoneKind::Update => 0xC5,
            DoneKind::Call(_) => 0xE0,
            DoneKind::Other => 0,
        });
        self.tail.put_u64_le(rows.unwrap_or(0));
    }

    pub fn error(&mut self, error: &SqlError) {
        self.report(token::ERROR, error, &error.line.to_le_bytes());
    }

    pub fn info(&mut self, message: &SqlError) {
        self.report(token::INFO, message, &message.line.to_le_bytes());
    }

    /// An error and the final DONE as a client of TDS 7.0 or 7.1 reads them: the line and the count are narrower.
    pub fn refuse_old_client(&mut self, error: &SqlError) {
        self.report(token::ERROR, error, &[0; 2]);
        self.done(DoneToken::bare(DoneStatus::ERROR));
        self.tail.truncate(self.tail.len() - 4);
    }

    pub fn return_status(&mut self, status: i32) {
        self.tail.put_u8(token::RETURN_STATUS);
        self.tail.put_i32_le(status);
    }

    pub fn return_value(&mut self, output: &OutputValue) -> Result<(), Unfit> {
        const OUTPUT_PARAMETER: u8 = 1;
        const NO_USER_TYPE: u32 = 0;
        self.tail.put_u8(token::RETURN_VALUE);
        self.tail.put_u16_le(output.position as u16);
        self.b_varchar(output.name.as_deref().unwrap_or_default());
        self.tail.put_u8(OUTPUT_PARAMETER);
        let wire = WireType::of(output.ty);
        self.tail.put_u32_le(NO_USER_TYPE);
        self.tail.put_u16_le(flag::NULLABLE);
        self.type_info(wire);
        self.value(wire, &output.value)
    }

    pub fn login_ack(&mut self, version: TdsVersion) {
        const SPEAKS_TSQL: u8 = 1;
        self.with_length(token::LOGIN_ACK, |out| {
            out.tail.put_u8(SPEAKS_TSQL);
            out.tail.put_u32(version.0);
            out.b_varchar(SERVER_NAME);
            out.raw(&SERVER_VERSION);
        });
    }

    /// Each is a type, the new value and the old one.
    pub fn env_change(&mut self, change: EnvChange<'_>) {
        self.with_length(token::ENV_CHANGE, |out| match change {
            EnvChange::Database { old, new } => out.changed_text(env::DATABASE, new, old),
            EnvChange::Language(name) => out.changed_text(env::LANGUAGE, name, ""),
            EnvChange::PacketSize(size) => out.changed_text(env::PACKET_SIZE, &size.to_string(), "4096"),
            EnvChange::Collation => out.changed_bytes(env::COLLATION, &COLLATION, &[]),
            EnvChange::Transaction(change) => match change {
                TransactionChange::Began(id) => out.changed_bytes(env::BEGIN, &id.to_le_bytes(), &[]),
                TransactionChange::Committed(id) => out.changed_bytes(env::COMMIT, &[], &id.to_le_bytes()),
                TransactionChange::RolledBack(id) => out.changed_bytes(env::ROLLBACK, &[], &id.to_le_bytes()),
            },
            EnvChange::Reset => out.changed_bytes(env::RESET, &[], &[]),
            EnvChange::Routing { host, port } => {
                out.with_length(env::ROUTING, |out| {
                    const TCP: u8 = 0;
                    out.tail.put_u8(TCP);
                    out.tail.put_u16_le(port);
                    out.tail.put_u16_le(host.encode_utf16().count() as u16);
                    host.encode_utf16().for_each(|unit| out.tail.put_u16_le(unit));
                });
                // The old value is always empty.
                out.tail.put_u16_le(0);
            }
        });
    }

    fn changed_text(&mut self, what: u8, new: &str, old: &str) {
        self.tail.put_u8(what);
        self.b_varchar(new);
        self.b_varchar(old);
    }

    fn changed_bytes(&mut self, what: u8, new: &[u8], old: &[u8]) {
        self.tail.put_u8(what);
        for value in [new, old] {
            self.tail.put_u8(value.len() as u8);
            self.raw(value);
        }
    }

    fn report(&mut self, token: u8, report: &SqlError, line: &[u8]) {
        self.with_length(token, |out| {
            out.tail.put_i32_le(report.number);
            out.raw(&[report.state, report.severity]);
            out.counted(|out| out.utf16(&report.message, MAX_MESSAGE_UNITS));
            out.b_varchar(SERVER_NAME);
            out.b_varchar(report.procedure.as_deref().unwrap_or_default());
            out.raw(line);
        });
    }

    pub(super) fn with_length(&mut self, token: u8, write: impl FnOnce(&mut Self)) {
        self.tail.put_u8(token);
        self.counted(|out| {
            let start = out.len();
            write(out);
            out.len() - start
        });
    }
}
