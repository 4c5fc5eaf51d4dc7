//! A small client for Duologue's own commands: it logs in, and runs batches.
//!
//! It encrypts everything, unless the server is on loopback, no CA is given, and the server is content with the login.

use std::io;

use bytes::{Buf, BytesMut};
use duologue_engine::Column;
use duologue_values::{SqlError, SqlType, Value};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, ToSocketAddrs};

use crate::codec::{
    DATABASE_CHANGED, DecodeError, DoneStatus, Encryption, Header, Login, PacketError, PacketKind, Packetizer,
    Prelogin, Status, TdsVersion, Token, TokenReader, Unfit, Writer, encode_batch, encode_call,
};
use crate::tls::{Trust, Tunnel};

const PACKET_SIZE: u32 = 32767;

/// The name by which a node knows this client.
pub(crate) const APPLICATION: &str = "duologue";

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the server closed the connection")]
    Closed,
    #[error("the server does not speak TDS: {0}")]
    Packet(#[from] PacketError),
    #[error("cannot read the server's answer: {0}")]
    Decode(#[from] DecodeError),
    #[error("the server does not offer encryption")]
    NoEncryption,
    #[error("the server is not on loopback, and there is no CA to check its certificate against")]
    Untrusted,
    #[error("the TLS handshake failed: {0}")]
    Handshake(io::Error),
    #[error("a user name, password or database name can have at most {} characters", Login::MAX_FIELD_UNITS)]
    FieldTooLong,
    #[error("it sent the login on to {host}:{port}, the leader of its set: {cause}")]
    Routed { host: String, port: u16, cause: Box<Self> },
    #[error("that server no longer leads")]
    RoutedTwice,
    /// The login was refused, or a statement of [`Client::query`] failed.
    #[error(transparent)]
    Server(SqlError),
}

/// What a running batch reports.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Opens a result set, which lasts until the next `Done`.
    Columns(Vec<Column>),
    Row(Vec<Value>),
    /// A statement, a call or the batch has ended, with its count of rows if it has one.
    Done {
        rows: Option<u64>,
    },
    /// PRINT, or another report of severity 10 or less.
    Message(SqlError),
    Error(SqlError),
    DatabaseChanged(String),
}

/// One session. Dropping it rolls back its open transaction. It sets no time limits of its own.
pub struct Client {
    socket: TcpStream,
    tunnel: Option<Tunnel>,
    packetizer: Packetizer,
    received: BytesMut,
    tokens: TokenReader,
    /// Whether the response has packets still to come.
    responding: bool,
    database: String,
    transaction: u64,
}

impl Client {
    /// Logs in to a server on loopback.
    pub async fn connect(
        address: impl ToSocketAddrs,
        user: &str,
        password: &str,
        database: Option<&str>,
    ) -> Result<Self, ClientError> {
        Self::connect_trusting(address, &Trust::Loopback, user, password, database).await
    }

    pub async fn connect_trusting(
        address: impl ToSocketAddrs,
        trust: &Trust,
        user: &str,
        password: &str,
        database: Option<&str>,
    ) -> Result<Self, ClientError> {
        let database = database.unwrap_or_default();
        if [user, password, database].iter().any(|field| field.encode_utf16().count() > Login::MAX_FIELD_UNITS) {
            return Err(ClientError::FieldTooLong);
        }
        let login = Login {
            version: TdsVersion::V7_4,
            packet_size: PACKET_SIZE,
            user: user.to_owned(),
            password: password.to_owned(),
            database: database.to_owned(),
            language: String::new(),
            host: String::new(),
            application: APPLICATION.to_owned(),
            interface: APPLICATION.to_owned(),
            process_id: std::process::id(),
            integrated_security: false,
            changes_password: false,
        };
        let mut client = Self::dial(address).await?;
        let Some((host, port)) = client.log_in(&login, trust).await? else { return Ok(client) };
        let at_leader = async {
            let trust = trust.for_host(&host).map_err(io::Error::other)?;
            let mut client = Self::dial((host.as_str(), port)).await?;
            client.log_in(&login, &trust).await?.map_or(Ok(client), |_| Err(ClientError::RoutedTwice))
        };
        at_leader.await.map_err(|cause| match cause {
            ClientError::Server(_) => cause,
            cause => ClientError::Routed { host, port, cause: Box::new(cause) },
        })
    }

    /// Whether a server answers, as far as that can be told without logging in.
    pub async fn ping(address: impl ToSocketAddrs) -> Result<(), ClientError> {
        Self::dial(address).await?.offer(Encryption::Off).await.map(drop)
    }

    async fn dial(address: impl ToSocketAddrs) -> io::Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        Ok(Self {
            socket,
            tunnel: None,
            packetizer: Packetizer::default(),
            received: BytesMut::new(),
            tokens: TokenReader::default(),
            responding: false,
            database: String::new(),
            transaction: 0,
        })
    }

    /// The session's current database.
    pub fn database(&self) -> &str {
        &self.database
    }

    pub fn in_transaction(&self) -> bool {
        self.transaction != 0
    }

    /// Sends one batch. If the last was not read to its end, it is cancelled first.
    pub async fn run(&mut self, sql: &str) -> Result<Events<'_>, ClientError> {
        self.cancel().await?;
        let mut body = Writer::default();
        encode_batch(sql, self.transaction, &mut body);
        self.send(PacketKind::Batch, body).await?;
        Ok(Events(self))
    }

    /// Runs a batch to its end, and gives the rows of all its result sets, or its first error.
    pub async fn query(&mut self, sql: &str) -> Result<Vec<Vec<Value>>, ClientError> {
        self.run(sql).await?;
        self.rows().await
    }

    /// Calls a procedure, such as `sp_executesql`, and gives what [`Self::query`] would.
    pub async fn call(
        &mut self,
        procedure: &str,
        arguments: &[(SqlType, Value)],
    ) -> Result<Vec<Vec<Value>>, ClientError> {
        self.cancel().await?;
        let mut body = Writer::default();
        encode_call(procedure, arguments, self.transaction, &mut body)
            .map_err(|Unfit(ty)| io::Error::new(io::ErrorKind::InvalidInput, format!("an argument is no {ty}")))?;
        self.send(PacketKind::Rpc, body).await?;
        self.rows().await
    }

    async fn rows(&mut self) -> Result<Vec<Vec<Value>>, ClientError> {
        let mut events = Events(self);
        let (mut rows, mut failure) = (Vec::new(), None);
        while let Some(event) = events.next().await? {
            match event {
                Event::Row(row) => rows.push(row),
                Event::Error(error) => failure = failure.or(Some(error)),
                _ => {}
            }
        }
        failure.map_or(Ok(rows), |error| Err(ClientError::Server(error)))
    }

    /// Stops the batch that is running, if any, and discards what is left of its events.
    pub async fn cancel(&mut self) -> Result<(), ClientError> {
        let mut awaiting_ack = self.responding;
        if awaiting_ack {
            self.send(PacketKind::Attention, Writer::default()).await?;
        }
        loop {
            match self.next_token().await? {
                Some(Token::Done { status, .. }) if status.has(DoneStatus::ATTENTION) => awaiting_ack = false,
                Some(_) => {}
                // The acknowledgement is a message of its own.
                None if awaiting_ack => self.responding = true,
                None => return Ok(()),
            }
        }
    }

    /// Gives the server's word on encryption.
    async fn prelogin(&mut self, trust: &Trust) -> Result<Encryption, ClientError> {
        let peer = self.socket.peer_addr()?.ip().to_canonical();
        let offer = match trust {
            Trust::Loopback | Trust::Anyone if peer.is_loopback() => Encryption::Off,
            Trust::Loopback => return Err(ClientError::Untrusted),
            Trust::Anyone | Trust::Authority { .. } => Encryption::On,
        };
        let answer = self.offer(offer).await?;
        if offer.is_demanded() && !answer.is_demanded() {
            return Err(ClientError::NoEncryption);
        }
        if answer != Encryption::NotSupported {
            self.start_tls(trust.connect(peer).map_err(io::Error::other)?).await?;
        }
        Ok(answer)
    }

    async fn offer(&mut self, encryption: Encryption) -> Result<Encryption, ClientError> {
        let mut body = Writer::default();
        Prelogin { encryption, uses_mars: false }.encode(&mut body);
        self.send(PacketKind::Prelogin, body).await?;
        Ok(Prelogin::decode(&self.next_packet().await?)?.encryption)
    }

    async fn start_tls(&mut self, mut tunnel: Tunnel) -> Result<(), ClientError> {
        while tunnel.is_handshaking() {
            let (mut flight, mut body) = (Vec::new(), Writer::default());
            tunnel.take_records(&mut flight)?;
            if !flight.is_empty() {
                body.raw(&flight);
                self.send(PacketKind::Prelogin, body).await?;
            }
            tunnel.decrypt(&self.next_packet().await?, &mut Vec::new()).map_err(ClientError::Handshake)?;
        }
        // The server has nothing to say before the login, and what came in the clear must not pass for its answer.
        self.received.clear();
        self.tunnel = Some(tunnel);
        Ok(())
    }

    /// Gives the server that it is told to log in to instead, if any.
    async fn log_in(&mut self, login: &Login, trust: &Trust) -> Result<Option<(String, u16)>, ClientError> {
        let agreed = self.prelogin(trust).await?;
        self.send(PacketKind::Login, login.encode()).await?;
        if !agreed.is_demanded() {
            self.tunnel = None;
        }
        let mut outcome = Err(ClientError::Closed);
        while let Some(token) = self.next_token().await? {
            match token {
                Token::LoginAck => outcome = Ok(None),
                Token::Routing { host, port } => return Ok(Some((host, port))),
                Token::Error(error) => return Err(ClientError::Server(error)),
                _ => {}
            }
        }
        outcome
    }

    async fn send(&mut self, kind: PacketKind, mut body: Writer) -> io::Result<()> {
        self.responding = true;
        let mut packets = Vec::new();
        while packets.is_empty() || !body.is_empty() {
            packets.clear();
            self.packetizer.pack(kind, &mut body, true, &mut packets);
            if let Some(tunnel) = &mut self.tunnel {
                tunnel.encrypt(&mut packets, self.packetizer.size())?;
            }
            self.socket.write_all(&packets).await?;
        }
        Ok(())
    }

    /// `None` at the end of the response.
    async fn next_token(&mut self) -> Result<Option<Token>, ClientError> {
        loop {
            let token = self.tokens.pop()?;
            match &token {
                None if self.responding => {
                    let payload = self.next_packet().await?;
                    self.tokens.push(&payload);
                    continue;
                }
                Some(Token::Database(name)) => self.database.clone_from(name),
                Some(Token::Transaction(descriptor)) => self.transaction = *descriptor,
                Some(Token::PacketSize(size)) => self.packetizer = Packetizer::new(*size, 0),
                _ => {}
            }
            return Ok(token);
        }
    }

    async fn next_packet(&mut self) -> Result<BytesMut, ClientError> {
        loop {
            if let Some(header) = self.received.first_chunk().map(Header::decode).transpose()?
                && self.received.len() >= Header::LEN + header.payload_len
            {
                self.responding = !header.status.has(Status::END_OF_MESSAGE);
                self.received.advance(Header::LEN);
                return Ok(self.received.split_to(header.payload_len));
            }
            self.received.reserve(PACKET_SIZE as usize);
            let start = self.received.len();
            if self.socket.read_buf(&mut self.received).await? == 0 {
                return Err(ClientError::Closed);
            }
            if let Some(tunnel) = &mut self.tunnel {
                let mut plain = Vec::new();
                let outcome = tunnel.decrypt(&self.received[start..], &mut plain);
                self.received.truncate(start);
                outcome?;
                self.received.extend_from_slice(&plain);
            }
        }
    }
}

/// The events of a running batch.
pub struct Events<'a>(&'a mut Client);

impl Events<'_> {
    /// `None` once the batch has ended. Dropping the future loses no event.
    pub async fn next(&mut self) -> Result<Option<Event>, ClientError> {
        while let Some(token) = self.0.next_token().await? {
            return Ok(Some(match token {
                Token::Columns(columns) => Event::Columns(columns),
                Token::Row(values) => Event::Row(values),
                Token::Done { rows, .. } => Event::Done { rows },
                // `Event::DatabaseChanged` has said it.
                Token::Info(message) if message.number == DATABASE_CHANGED => continue,
                Token::Info(message) => Event::Message(message),
                Token::Error(error) => Event::Error(error),
                Token::Database(name) => Event::DatabaseChanged(name),
                _ => continue,
            }));
        }
        Ok(None)
    }
}
