//! What a client asks once it has logged in: a batch, remote calls, or a step of its transaction manager.

use std::borrow::Cow;

use bytes::{BufMut, Bytes};
use duologue_engine::{Argument, IsolationLevel, NotificationRequest};
use duologue_values::{ErrorKind, SqlError, SqlType, Value};

use super::reader::{Reader, utf16};
use super::table::MAX_TABLE_BYTES;
use super::types::{WireType, id};
use super::{DecodeError, Result, Unfit, Writer};

const MAX_ARGUMENTS: usize = 2100;
const PROCEDURE_BY_ID: u16 = 0xFFFF;
const NEXT_CALL: u8 = 0xFF;
const DO_NOT_EXECUTE: u8 = 0xFE;

/// The procedures that can be called by id, from 1.
const NUMBERED_PROCEDURES: [&str; 15] = [
    "sp_cursor",
    "sp_cursoropen",
    "sp_cursorprepare",
    "sp_cursorexecute",
    "sp_cursorprepexec",
    "sp_cursorunprepare",
    "sp_cursorfetch",
    "sp_cursoroption",
    "sp_cursorclose",
    "sp_executesql",
    "sp_prepare",
    "sp_execute",
    "sp_prepexec",
    "sp_prepexecrpc",
    "sp_unprepare",
];

impl<'a> Reader<'a> {
    /// A connection has one transaction, so the descriptor in ALL_HEADERS tells nothing new.
    fn skip_headers(&mut self) -> Result<()> {
        self.part().map(drop)
    }

    /// What follows a length that counts itself.
    fn part(&mut self) -> Result<&'a [u8]> {
        let len = self.u32()?.checked_sub(4).ok_or(DecodeError::Malformed("the length of the headers"))?;
        self.take(len as usize)
    }

    /// Its texts' lengths are in bytes. Drivers send the time-out in seconds, though MS-TDS says milliseconds.
    fn notification(&mut self) -> Result<NotificationRequest> {
        let mut text = || self.u16().and_then(|bytes| self.take(bytes.into())).map(utf16);
        let (message, options) = (text()?, text()?);
        let timeout = (!self.rest().is_empty()).then(|| self.u32()).transpose()?;
        Ok(NotificationRequest { message, options, timeout })
    }
}

/// The header of a batch or of remote calls that asks for query notifications, if there is one.
pub fn decode_notification(body: &[u8]) -> Result<Option<NotificationRequest>, SqlError> {
    const QUERY_NOTIFICATIONS: u16 = 1;
    let mut headers = Reader::new(Reader::new(body).part().unwrap_or_default());
    while let Ok(mut header) = headers.part().map(Reader::new) {
        if header.u16().is_ok_and(|kind| kind == QUERY_NOTIFICATIONS) {
            return header.notification().map(Some).map_err(|error| error.in_part("the request for a notification"));
        }
    }
    Ok(None)
}

pub fn decode_batch(body: &[u8]) -> Result<String, SqlError> {
    let mut reader = Reader::new(body);
    let whole = reader.skip_headers().and_then(|()| match reader.rest() {
        text if text.len().is_multiple_of(2) => Ok(utf16(text)),
        _ => Err(DecodeError::Truncated),
    });
    whole.map_err(|error| error.in_part("the batch"))
}

/// `transaction` is the descriptor of the open transaction, or 0.
pub fn encode_batch(sql: &str, transaction: u64, out: &mut Writer) {
    encode_headers(transaction, out);
    out.utf16(sql, usize::MAX);
}

/// A call whose arguments are all inputs, passed by position.
pub fn encode_call(
    procedure: &str,
    arguments: &[(SqlType, Value)],
    transaction: u64,
    out: &mut Writer,
) -> Result<(), Unfit> {
    encode_headers(transaction, out);
    out.tail.put_u16_le(procedure.encode_utf16().count() as u16);
    out.utf16(procedure, usize::MAX);
    out.tail.put_u16_le(0);
    arguments.iter().try_for_each(|(ty, value)| {
        // No name, and no flags.
        out.raw(&[0, 0]);
        out.type_info(WireType::of(*ty));
        out.value(WireType::of(*ty), value)
    })
}

fn encode_headers(transaction: u64, out: &mut Writer) {
    const TRANSACTION_HEADER: u16 = 2;
    const HEADER_LEN: u32 = 18;
    const OUTSTANDING_REQUESTS: u32 = 1;
    out.tail.put_u32_le(4 + HEADER_LEN);
    out.tail.put_u32_le(HEADER_LEN);
    out.tail.put_u16_le(TRANSACTION_HEADER);
    out.tail.put_u64_le(transaction);
    out.tail.put_u32_le(OUTSTANDING_REQUESTS);
}

/// A remote procedure call. An `xml` argument is as the client wrote it, and has not been checked.
#[derive(Debug)]
pub struct Call {
    pub procedure: Cow<'static, str>,
    pub arguments: Vec<Argument>,
}

/// The calls of one RPC message, decoded one at a time. The first error is the last item.
pub struct Calls<'a> {
    reader: Reader<'a>,
    started: bool,
}

impl<'a> Calls<'a> {
    pub fn new(body: &'a Bytes) -> Self {
        Self { reader: Reader::sharing(body), started: false }
    }

    pub fn has_more(&self) -> bool {
        !self.started || !self.reader.rest().is_empty()
    }

    fn call(&mut self) -> Result<Call, SqlError> {
        let procedure = self.procedure().map_err(|error| error.in_part("the remote call"))?;
        let mut arguments = Vec::new();
        let mut room_for_tables = MAX_TABLE_BYTES;
        loop {
            match self.reader.rest() {
                [] => break,
                [NEXT_CALL, ..] => {
                    let _separator = self.reader.u8();
                    break;
                }
                [DO_NOT_EXECUTE, ..] => return Err(SqlError::unsupported("remote calls that are marked NoExec")),
                _ if arguments.len() == MAX_ARGUMENTS => {
                    let message = format!("A remote call can have at most {MAX_ARGUMENTS} parameters.");
                    return Err(ErrorKind::TooManyWireParameters.with(message));
                }
                _ => {}
            }
            let number = arguments.len() + 1;
            let argument = self.argument(&mut room_for_tables);
            arguments.push(argument.map_err(|error| error.in_part(format_args!("parameter {number} of {procedure}")))?);
        }
        Ok(Call { procedure, arguments })
    }

    fn procedure(&mut self) -> Result<Cow<'static, str>> {
        if !std::mem::replace(&mut self.started, true) {
            self.reader.skip_headers()?;
        }
        let name = match self.reader.u16()? {
            PROCEDURE_BY_ID => {
                let known = NUMBERED_PROCEDURES.get(usize::from(self.reader.u16()?.wrapping_sub(1)));
                (*known.ok_or(DecodeError::Malformed("the id of the procedure"))?).into()
            }
            units => self.reader.chars(units)?.into(),
        };
        // Hints to recompile, or to leave out metadata.
        let _options = self.reader.u16()?;
        Ok(name)
    }

    fn argument(&mut self, room_for_tables: &mut usize) -> Result<Argument> {
        const OUTPUT: u8 = 0x01;
        const DEFAULT: u8 = 0x02;
        const ENCRYPTED: u8 = 0x08;
        let name = Some(self.reader.b_varchar()?).filter(|name| !name.is_empty());
        let flags = self.reader.u8()?;
        if flags & ENCRYPTED != 0 {
            return Err(DecodeError::Unsupported("Always Encrypted"));
        }
        let output = flags & OUTPUT != 0;
        if let [id::TABLE, ..] = self.reader.rest() {
            self.reader.u8()?;
            let table = Some(Box::new(self.reader.table(room_for_tables)?));
            return Ok(Argument { name, ty: SqlType::Null, value: None, output, table });
        }
        let wire = self.reader.type_info()?;
        let value = Some(self.reader.value(wire)?).filter(|_| flags & DEFAULT == 0);
        Ok(Argument { name, ty: wire.ty, value, output, table: None })
    }
}

impl Iterator for Calls<'_> {
    type Item = Result<Call, SqlError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.has_more().then(|| self.call().inspect_err(|_| self.reader = Reader::new(&[])))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum TransactionManagerRequest {
    Begin(Begin),
    Commit { then: Option<Begin> },
    Rollback { name: Option<String>, then: Option<Begin> },
    Save { name: String },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Begin {
    pub isolation: Option<IsolationLevel>,
    pub name: Option<String>,
}

impl TransactionManagerRequest {
    pub fn decode(body: &[u8]) -> Result<Self, SqlError> {
        Reader::new(body).transaction_request().map_err(|error| error.in_part("the transaction manager request"))
    }
}

impl Reader<'_> {
    fn transaction_request(&mut self) -> Result<TransactionManagerRequest> {
        use TransactionManagerRequest as Request;
        self.skip_headers()?;
        Ok(match self.u16()? {
            0 | 1 | 6 => return Err(DecodeError::Unsupported("distributed transactions")),
            5 => Request::Begin(self.begin()?),
            7 => {
                // COMMIT ignores its name.
                self.transaction_name()?;
                Request::Commit { then: self.next_transaction()? }
            }
            8 => Request::Rollback { name: self.transaction_name()?, then: self.next_transaction()? },
            9 => Request::Save { name: self.transaction_name()?.ok_or(DecodeError::Malformed("an empty name"))? },
            _ => return Err(DecodeError::Malformed("its type")),
        })
    }

    fn next_transaction(&mut self) -> Result<Option<Begin>> {
        if self.u8()? & 1 == 0 { Ok(None) } else { self.begin().map(Some) }
    }

    fn begin(&mut self) -> Result<Begin> {
        let isolation = match self.u8()? {
            0 => None,
            1 => Some(IsolationLevel::ReadUncommitted),
            2 => Some(IsolationLevel::ReadCommitted),
            3 => Some(IsolationLevel::RepeatableRead),
            4 => Some(IsolationLevel::Serializable),
            5 => Some(IsolationLevel::Snapshot),
            _ => return Err(DecodeError::Malformed("the isolation level")),
        };
        Ok(Begin { isolation, name: self.transaction_name()? })
    }

    fn transaction_name(&mut self) -> Result<Option<String>> {
        Ok(Some(self.b_varbyte()?).filter(|name| !name.is_empty()).map(utf16))
    }
}
