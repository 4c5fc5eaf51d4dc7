//! Packet by packet, for what the drivers at hand do not send.

use std::time::Duration;

use duologue_engine::Column;
use duologue_tds::Limits;
use duologue_tds::codec::{
    DoneStatus, Ended, Header, Login, PacketKind, Packetizer, Status, TdsVersion, Token, TokenReader, Writer,
};
use duologue_values::{SqlType, Value};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{CREATE_TABLE, PASSWORD, Server, WAIT_FOREVER};

pub const LAST: u8 = 0x01;
pub const IGNORE: u8 = 0x02;
const RESET: u8 = 0x08;
const RESET_KEEPING_TRANSACTION: u8 = 0x10;
pub const NO_HEADERS: [u8; 4] = [4, 0, 0, 0];
pub const NEXT_CALL: u8 = 0xFF;
const SP_PREPARE: u8 = 11;
const SP_EXECUTE: u8 = 12;
const SP_PREPEXEC: u8 = 13;
const SP_UNPREPARE: u8 = 15;

pub struct Wire(pub TcpStream);

impl Wire {
    pub async fn open(server: &Server) -> Self {
        Self(TcpStream::connect(server.address).await.unwrap())
    }

    pub async fn logged_in(server: &Server) -> Self {
        let mut wire = Self::open(server).await;
        wire.write_message(PacketKind::Login, login(TdsVersion::V7_4).encode()).await;
        assert!(wire.tokens().await.contains(&Token::LoginAck));
        wire
    }

    pub async fn write_message(&mut self, kind: PacketKind, mut body: Writer) {
        let mut packets = Vec::new();
        Packetizer::default().pack(kind, &mut body, true, &mut packets);
        self.0.write_all(&packets).await.unwrap();
    }

    pub async fn write_packet(&mut self, kind: PacketKind, status: u8, payload: &[u8]) {
        let [high, low] = ((Header::LEN + payload.len()) as u16).to_be_bytes();
        self.0.write_all(&[&[kind as u8, status, high, low, 0, 0, 1, 0], payload].concat()).await.unwrap();
    }

    pub async fn response(&mut self) -> Vec<u8> {
        let mut body = Vec::new();
        loop {
            let mut header = [0; Header::LEN];
            self.0.read_exact(&mut header).await.unwrap();
            let header = Header::decode(&header).unwrap();
            (&mut self.0).take(header.payload_len as u64).read_to_end(&mut body).await.unwrap();
            if header.status.has(Status::END_OF_MESSAGE) {
                return body;
            }
        }
    }

    /// Also checks that the response ends in a DONE, and that only this one says that nothing follows.
    pub async fn tokens(&mut self) -> Vec<Token> {
        let mut reader = TokenReader::default();
        reader.push(&self.response().await);
        let tokens: Vec<_> = std::iter::from_fn(|| reader.pop().unwrap()).collect();
        let is_final = |token: &Token| matches!(token, Token::Done { status, .. } if !status.has(DoneStatus::MORE));
        assert_eq!(tokens.iter().position(is_final), Some(tokens.len() - 1), "{tokens:?}");
        tokens
    }

    async fn request(&mut self, kind: PacketKind, status: u8, body: &[u8]) -> Vec<Token> {
        self.write_packet(kind, status, &[&NO_HEADERS, body].concat()).await;
        self.tokens().await
    }

    pub async fn batch(&mut self, sql: &str) -> Vec<Token> {
        self.request(PacketKind::Batch, LAST, &utf16(sql)).await
    }

    pub async fn call(&mut self, body: &[u8]) -> Vec<Token> {
        self.request(PacketKind::Rpc, LAST, body).await
    }

    async fn transact(&mut self, body: &[u8]) -> Vec<u64> {
        let tokens = self.request(PacketKind::TransactionManager, LAST, body).await;
        assert_eq!(errors(&tokens), [0i32; 0]);
        tokens.iter().filter_map(|token| if let Token::Transaction(id) = token { Some(*id) } else { None }).collect()
    }

    /// The number of the error with which the server closes the connection.
    pub async fn last_error(mut self) -> i32 {
        let [number] = errors(&self.tokens().await)[..] else { panic!("expected one error") };
        assert_eq!(self.0.read(&mut [0]).await.unwrap(), 0);
        number
    }
}

pub fn login(version: TdsVersion) -> Login {
    Login {
        version,
        packet_size: 0,
        user: "sa".into(),
        password: PASSWORD.into(),
        database: String::new(),
        language: "us_english".into(),
        host: "desk".into(),
        application: "orders".into(),
        interface: "wire".into(),
        process_id: 77,
        integrated_security: false,
        changes_password: false,
    }
}

pub fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub fn call(id: u8, parameters: &[Vec<u8>]) -> Vec<u8> {
    [vec![0xFF, 0xFF, id, 0, 0, 0], parameters.concat()].concat()
}

pub fn int(number: u8) -> Vec<u8> {
    vec![0, 0, 0x26, 4, 4, number, 0, 0, 0]
}

pub fn int_output() -> Vec<u8> {
    vec![0, 1, 0x26, 4, 0]
}

pub fn ntext(text: &str) -> Vec<u8> {
    let bytes = utf16(text);
    [&[0, 0, 0x63, 0, 0, 0, 0, 0, 0, 0, 0, 0][..], &(bytes.len() as u32).to_le_bytes(), &bytes].concat()
}

pub fn errors(tokens: &[Token]) -> Vec<i32> {
    tokens.iter().filter_map(|token| if let Token::Error(error) = token { Some(error.number) } else { None }).collect()
}

pub fn cells(tokens: &[Token]) -> Vec<Value> {
    tokens.iter().flat_map(|token| if let Token::Row(row) = token { row.clone() } else { Vec::new() }).collect()
}

pub fn outputs(tokens: &[Token]) -> Vec<(u16, i64)> {
    let output = |token: &Token| match token {
        Token::ReturnValue { position, value, .. } => Some((*position, value.as_int()?)),
        _ => None,
    };
    tokens.iter().filter_map(output).collect()
}

pub fn lone_done(status: DoneStatus) -> [Token; 1] {
    [Token::Done { ended: Ended::Statement, status, rows: None }]
}

#[actix_rt::test]
async fn an_attention_is_acknowledged_in_a_message_of_its_own() {
    let mut wire = Wire::logged_in(&Server::start().await).await;
    wire.write_packet(PacketKind::Batch, LAST, &[&NO_HEADERS[..], &utf16(WAIT_FOREVER)].concat()).await;
    wire.write_packet(PacketKind::Attention, LAST, &[]).await;
    assert_eq!(wire.tokens().await, lone_done(DoneStatus::ERROR));
    assert_eq!(wire.tokens().await, lone_done(DoneStatus::ATTENTION));
    wire.write_packet(PacketKind::Attention, LAST, &[]).await;
    assert_eq!(wire.tokens().await, lone_done(DoneStatus::ATTENTION));
    assert_eq!(cells(&wire.batch("SELECT 1").await), [1.into()]);
}

#[actix_rt::test]
async fn a_request_that_the_client_abandons_is_not_run() {
    let mut wire = Wire::logged_in(&Server::start().await).await;
    wire.write_packet(PacketKind::Batch, 0, &[&NO_HEADERS[..], &utf16("SELECT 1")].concat()).await;
    wire.write_packet(PacketKind::Batch, LAST | IGNORE, &[]).await;
    assert_eq!(wire.tokens().await, lone_done(DoneStatus::ERROR));
}

#[actix_rt::test]
async fn the_transaction_manager_chains_transactions() {
    let mut wire = Wire::logged_in(&Server::start().await).await;
    wire.batch(CREATE_TABLE).await;
    let [first @ (1..)] = wire.transact(&[5, 0, 0, 0]).await[..] else { panic!("no transaction began") };
    wire.batch("INSERT t VALUES (1)").await;
    assert_eq!(wire.transact(&[9, 0, 2, b's', 0]).await, [0u64; 0]);
    wire.batch("INSERT t VALUES (2)").await;
    assert_eq!(wire.transact(&[8, 0, 2, b's', 0, 1, 0, 0]).await, [0u64; 0]);
    let [0, second @ (1..)] = wire.transact(&[7, 0, 0, 1, 0, 0]).await[..] else { panic!("no commit and begin") };
    assert_ne!(first, second);
    wire.batch("INSERT t VALUES (3)").await;
    assert_eq!(wire.transact(&[8, 0, 0, 0]).await, [0]);
    assert_eq!(cells(&wire.batch("SELECT id FROM t").await), [1.into()]);
}

#[actix_rt::test]
async fn the_reset_bit_restores_the_session_before_the_request() {
    let mut wire = Wire::logged_in(&Server::start().await).await;
    wire.batch("USE msdb BEGIN TRAN").await;
    let tokens = wire.request(PacketKind::Batch, LAST | RESET, &utf16("SELECT @@TRANCOUNT")).await;
    assert!(
        matches!(&tokens[..], [Token::Transaction(0), Token::Database(name), Token::Info(said), Token::OtherChange(18), ..] if name == "master" && said.number == 5701)
    );
    assert_eq!(cells(&tokens), [0.into()]);
}

#[actix_rt::test]
async fn a_reset_can_keep_the_transaction() {
    let mut wire = Wire::logged_in(&Server::start().await).await;
    wire.batch(&format!("{CREATE_TABLE} SET TRANSACTION ISOLATION LEVEL SERIALIZABLE SET DATEFIRST 3 BEGIN TRAN INSERT t VALUES (5) CREATE TABLE #own (n int)")).await;
    let ask = "SELECT @@TRANCOUNT, @@DATEFIRST, OBJECT_ID('tempdb..#own'), transaction_isolation_level FROM sys.dm_exec_sessions COMMIT SELECT id FROM t";
    let tokens = wire.request(PacketKind::Batch, LAST | RESET_KEEPING_TRANSACTION, &utf16(ask)).await;
    assert_eq!(cells(&tokens), [1.into(), 7.into(), Value::Null, 4.into(), 5.into()]);
}

#[actix_rt::test]
async fn preparing_gives_the_columns_if_asked_and_runs_nothing() {
    let mut wire = Wire::logged_in(&Server::start().await).await;
    wire.batch(CREATE_TABLE).await;
    let tokens = wire
        .call(&call(SP_PREPARE, &[int_output(), ntext(""), ntext("INSERT t OUTPUT inserted.id VALUES (1)"), int(1)]))
        .await;
    assert_eq!(tokens[0], Token::Columns(vec![Column::new("id", SqlType::Int, false)]));
    assert_eq!(cells(&wire.batch("SELECT COUNT(*) FROM t").await), [0.into()]);
}

#[actix_rt::test]
async fn a_users_procedure_may_have_a_built_in_name_and_large_outputs_come_last() {
    let mut wire = Wire::logged_in(&Server::start().await).await;
    wire.batch("CREATE SCHEMA app").await;
    wire.batch("CREATE PROCEDURE app.sp_execute @a varbinary(max) OUTPUT, @b int OUTPUT AS SELECT @a = 0x01, @b = 2")
        .await;
    let large_output = [&[0, 1, 0xA5][..], &[0xFF; 10]].concat();
    let tokens =
        wire.call(&[&[14, 0], &utf16("app.sp_execute")[..], &[0, 0], &large_output, &int_output()].concat()).await;
    let places = tokens
        .iter()
        .filter_map(|token| if let Token::ReturnValue { position, .. } = token { Some(*position) } else { None });
    assert_eq!(Vec::from_iter(places), [1, 0]);
}

#[actix_rt::test]
async fn a_database_that_cannot_be_opened_fails_the_login() {
    let mut wire = Wire::open(&Server::start().await).await;
    wire.write_message(PacketKind::Login, Login { database: "none".into(), ..login(TdsVersion::V7_4) }.encode()).await;
    assert_eq!(errors(&wire.tokens().await), [4060, 18456]);
}

#[actix_rt::test]
async fn prepared_statements_return_handles_and_outputs_in_their_places() {
    let mut wire = Wire::logged_in(&Server::start().await).await;
    let statement = [int_output(), ntext("@a int, @b int OUTPUT"), ntext("SET @b = 2 * @a")];
    let tokens = wire.call(&call(SP_PREPEXEC, &[statement.concat(), int(4), int_output()])).await;
    assert!(tokens.contains(&Token::ReturnStatus(0)));
    assert_eq!(outputs(&tokens), [(0, 1), (4, 8)]);
    assert_eq!(outputs(&wire.call(&call(SP_PREPARE, &statement)).await), [(0, 2)]);

    let execute = |handle, a| call(SP_EXECUTE, &[int(handle), int(a), int_output()]);
    let calls = [execute(1, 5), call(SP_UNPREPARE, &[int(1)]), execute(1, 6), execute(2, 7)].join(&NEXT_CALL);
    let tokens = wire.call(&calls).await;
    assert_eq!((outputs(&tokens), errors(&tokens)), (vec![(2, 10), (2, 14)], vec![8179]));
    assert_eq!(tokens.iter().filter(|token| matches!(token, Token::Done { ended: Ended::Procedure, .. })).count(), 4);
}

#[actix_rt::test]
async fn a_bad_request_in_good_packets_costs_only_itself() {
    let mut wire = Wire::logged_in(&Server::start().await).await;
    for (kind, body, number) in [
        (PacketKind::Batch, vec![b'x'], 4002),
        (PacketKind::Rpc, call(99, &[]), 4002),
        (PacketKind::Rpc, call(10, &[vec![0, 0, 0xF0]]), 40517),
        (PacketKind::Rpc, call(SP_EXECUTE, &[]), 214),
        (PacketKind::Rpc, [&[1, 0], &utf16("p")[..], &[0, 0]].concat(), 2812),
        (PacketKind::TransactionManager, vec![6, 0], 40517),
        (PacketKind::BulkLoad, vec![], 4804),
        (PacketKind::Login, vec![], 4002),
    ] {
        assert_eq!(errors(&wire.request(kind, LAST, &body).await), [number], "{kind:?} {body:?}");
    }
    assert_eq!(cells(&wire.batch("SELECT 1").await), [1.into()]);
}

#[actix_rt::test]
async fn a_broken_stream_ends_the_connection_with_an_error() {
    let server = Server::start().await;
    for bytes in [&[0x63; 8][..], &[1, 1, 0, 7, 0, 0, 0, 0], &[1, 0, 0, 8, 0, 0, 0, 0, 3, 1, 0, 8, 0, 0, 0, 0]] {
        let mut wire = Wire::logged_in(&server).await;
        wire.0.write_all(bytes).await.unwrap();
        assert_eq!(wire.last_error().await, 4014);
    }
    let mut wire = Wire::logged_in(&server).await;
    for _ in 0..2 {
        wire.write_packet(PacketKind::Batch, LAST, &[&NO_HEADERS[..], &utf16(WAIT_FOREVER)].concat()).await;
    }
    assert_eq!(wire.last_error().await, 4014);
}

#[actix_rt::test]
async fn before_login_only_a_small_login_is_taken() {
    let server = Server::start().await;
    for (kind, len) in [(PacketKind::Batch, 4), (PacketKind::Login, 20), (PacketKind::Prelogin, 20_000)] {
        let mut wire = Wire::open(&server).await;
        wire.write_packet(kind, LAST, &vec![0; len]).await;
        assert_eq!(wire.last_error().await, 17832);
    }
}

#[actix_rt::test]
async fn a_login_may_ask_for_an_english_language_only() {
    let server = Server::start().await;
    let mut wire = Wire::open(&server).await;
    wire.write_message(PacketKind::Login, Login { language: "British".into(), ..login(TdsVersion::V7_4) }.encode())
        .await;
    wire.tokens().await;
    let tokens = wire.request(PacketKind::Batch, LAST | RESET, &utf16("SELECT MONTH('01/02/2003')")).await;
    assert_eq!(cells(&tokens), [2.into()]);
    let mut wire = Wire::open(&server).await;
    let login = Login { language: "Deutsch".into(), ..login(TdsVersion::V7_4) };
    wire.write_message(PacketKind::Login, login.encode()).await;
    assert_eq!(wire.last_error().await, 18456);
}

#[actix_rt::test]
async fn a_login_that_stalls_is_timed_out() {
    let server = Server::with_limits(Limits { login_timeout: Duration::from_millis(1), ..Limits::default() }).await;
    let mut wire = Wire::open(&server).await;
    wire.0.write_all(&[PacketKind::Prelogin as u8]).await.unwrap();
    assert_eq!(wire.last_error().await, 17830);
}

#[actix_rt::test]
async fn an_old_client_is_refused_in_its_own_layout() {
    let mut wire = Wire::open(&Server::start().await).await;
    wire.write_message(PacketKind::Login, login(TdsVersion(0x7100_0001)).encode()).await;
    let response = wire.response().await;
    let (error, done) = response.split_at(3 + usize::from(u16::from_le_bytes([response[1], response[2]])));
    assert_eq!(error[3..7], 17802i32.to_le_bytes());
    assert_eq!(done, [0xFD, 2, 0, 0, 0, 0, 0, 0, 0]);
}

#[actix_rt::test]
async fn a_request_that_stays_half_sent_ends_its_connection() {
    let server = Server::with_limits(Limits { request_pause: Duration::from_millis(1), ..Limits::default() }).await;
    let mut wire = Wire::logged_in(&server).await;
    wire.write_packet(PacketKind::Batch, 0, &[0; 8]).await;
    assert_eq!(wire.last_error().await, 4014);
}

#[actix_rt::test]
async fn a_statement_can_be_unprepared_in_a_batch() {
    let mut wire = Wire::logged_in(&Server::start().await).await;
    let prepared = wire.call(&call(11, &[int_output(), ntext(""), ntext("SELECT 7")])).await;
    let handle = u8::try_from(outputs(&prepared)[0].1).unwrap();
    assert_eq!(cells(&wire.call(&call(12, &[int(handle)])).await), [Value::Int(7)]);
    assert_eq!(errors(&wire.batch(&format!("EXEC sp_unprepare {handle};")).await), [0; 0]);
    assert_eq!(errors(&wire.call(&call(12, &[int(handle)])).await), [8179]);
}
