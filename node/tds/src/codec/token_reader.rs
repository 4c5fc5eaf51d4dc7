//! The tokens of a response, as a client reads them. It knows the tokens that Duologue sends.

use bytes::{Buf, BytesMut};
use duologue_engine::Column;
use duologue_values::{SqlError, Value};

use super::columns::flag;
use super::reader::Reader;
use super::tokens::{env, token};
use super::types::WireType;
use super::{DecodeError, DoneStatus, Ended, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Columns(Vec<Column>),
    Row(Vec<Value>),
    Done {
        ended: Ended,
        status: DoneStatus,
        rows: Option<u64>,
    },
    Error(SqlError),
    Info(SqlError),
    ReturnStatus(i32),
    ReturnValue {
        position: u16,
        name: String,
        value: Value,
    },
    LoginAck,
    Database(String),
    PacketSize(u32),
    /// The descriptor of the transaction that is now open, or 0.
    Transaction(u64),
    Routing {
        host: String,
        port: u16,
    },
    /// Any other ENVCHANGE, by its type.
    OtherChange(u8),
    /// TABNAME or COLINFO.
    Browse,
}

/// Takes a response in pieces of any size.
#[derive(Default)]
pub struct TokenReader {
    input: BytesMut,
    types: Vec<WireType>,
    /// The values so far of a row that is still arriving, so that large ones are decoded once.
    row: Option<Vec<Value>>,
}

impl TokenReader {
    pub fn push(&mut self, bytes: &[u8]) {
        self.input.extend_from_slice(bytes);
    }

    /// The next token, or `None` until more has been pushed.
    pub fn pop(&mut self) -> Result<Option<Token>> {
        loop {
            if let Some(row) = self.row.take_if(|row| row.len() == self.types.len()) {
                return Ok(Some(Token::Row(row)));
            }
            let mut reader = Reader::new(&self.input);
            let step = match &mut self.row {
                Some(row) => reader.value(self.types[row.len()]).map(|value| row.push(value)).map(|()| None),
                None if self.input.first() == Some(&token::ROW) => {
                    self.row = Some(Vec::with_capacity(self.types.len()));
                    reader.u8().map(|_| None)
                }
                None => reader.token(&mut self.types).map(Some),
            };
            let consumed = self.input.len() - reader.rest().len();
            let token = match step {
                Err(DecodeError::Truncated) => return Ok(None),
                step => step?,
            };
            self.input.advance(consumed);
            if token.is_some() {
                return Ok(token);
            }
        }
    }
}

impl Reader<'_> {
    fn token(&mut self, types: &mut Vec<WireType>) -> Result<Token> {
        Ok(match self.u8()? {
            token::COLUMNS => {
                let described = (0..self.u16()?).map(|_| {
                    let (wire, nullable) = self.description()?;
                    Ok((wire, Column::new(self.b_varchar()?, wire.ty, nullable)))
                });
                let columns;
                (*types, columns) = described.collect::<Result<_>>()?;
                Token::Columns(columns)
            }
            token::ERROR => Token::Error(self.with_length(Reader::report)?),
            token::INFO => Token::Info(self.with_length(Reader::report)?),
            token::ENV_CHANGE => self.with_length(Reader::env_change)?,
            token::LOGIN_ACK => self.with_length(|_| Ok(Token::LoginAck))?,
            token::RETURN_STATUS => Token::ReturnStatus(self.i32()?),
            token::TABLE_NAMES | token::COLUMN_ORIGINS => self.with_length(|_| Ok(Token::Browse))?,
            token::RETURN_VALUE => {
                let (position, name, _status) = (self.u16()?, self.b_varchar()?, self.u8()?);
                let (wire, _) = self.description()?;
                Token::ReturnValue { position, name, value: self.value(wire)? }
            }
            other => {
                let endings = [Ended::Statement, Ended::Procedure, Ended::StatementInProcedure];
                let ended = endings.into_iter().find(|&ended| ended as u8 == other);
                let ended = ended.ok_or(DecodeError::Malformed("the type of a token"))?;
                let (status, _command, count) = (DoneStatus(self.u16()?), self.u16()?, self.u64()?);
                Token::Done { ended, status, rows: status.has(DoneStatus::COUNT).then_some(count) }
            }
        })
    }

    fn description(&mut self) -> Result<(WireType, bool)> {
        let (_user_type, flags) = (self.u32()?, self.u16()?);
        Ok((self.type_info()?, flags & flag::NULLABLE != 0))
    }

    fn with_length<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let len = self.u16()?;
        // Running out inside the token is not a reason to wait for more.
        read(&mut Reader::new(self.take(len.into())?)).map_err(|_| DecodeError::Malformed("the content of a token"))
    }

    fn report(&mut self) -> Result<SqlError> {
        let (number, [state, severity]) = (self.i32()?, self.array()?);
        let mut report = SqlError::raised(number, severity, state, self.us_varchar()?);
        let _server = self.b_varchar()?;
        report.procedure = Some(self.b_varchar()?).filter(|name| !name.is_empty());
        Ok(report.at_line(self.u32()?))
    }

    fn env_change(&mut self) -> Result<Token> {
        Ok(match self.u8()? {
            env::DATABASE => Token::Database(self.b_varchar()?),
            env::PACKET_SIZE => {
                Token::PacketSize(self.b_varchar()?.parse().map_err(|_| DecodeError::Malformed("the packet size"))?)
            }
            env::BEGIN => Token::Transaction(Reader::new(self.b_varbyte()?).u64()?),
            env::COMMIT | env::ROLLBACK => Token::Transaction(0),
            env::ROUTING => {
                let (_length, _protocol, port) = (self.u16()?, self.u8()?, self.u16()?);
                Token::Routing { host: self.us_varchar()?, port }
            }
            other => Token::OtherChange(other),
        })
    }
}
