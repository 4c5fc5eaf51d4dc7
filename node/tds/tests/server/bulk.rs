//! Bulk load, packet by packet.

use duologue_engine::Column;
use duologue_tds::Limits;
use duologue_tds::codec::{DoneStatus, DoneToken, Header, PacketKind, Packetizer, Token, Writer};
use duologue_values::{SqlType, Value};

use crate::Server;
use crate::packets::{IGNORE, LAST, Wire, cells, errors, lone_done};

const TABLES: &str = "CREATE TABLE parents (id int PRIMARY KEY); CREATE TABLE log (n int);
    CREATE TABLE t (id int IDENTITY PRIMARY KEY, n int DEFAULT 9 CHECK (n > 0), parent int REFERENCES parents)";

/// The message for rows of `int`, without packets.
fn rows<const N: usize>(rows: impl IntoIterator<Item = [Option<i32>; N]>) -> Vec<u8> {
    let (mut out, mut forms, mut packets) = (Writer::default(), Vec::new(), Vec::new());
    out.columns(&vec![Column::new("c", SqlType::Int, true); N], &mut forms);
    rows.into_iter().for_each(|row| out.row(&forms, &row.map(Value::from)).unwrap());
    out.done(DoneToken::bare(DoneStatus::default()));
    Packetizer::default().pack(PacketKind::BulkLoad, &mut out, true, &mut packets);
    packets.chunks(4096).flat_map(|packet| &packet[Header::LEN..]).copied().collect()
}

impl Wire {
    async fn with_tables(server: &Server) -> Self {
        let mut wire = Self::logged_in(server).await;
        wire.batch(TABLES).await;
        wire.batch("CREATE TRIGGER noted ON t AFTER INSERT AS INSERT log SELECT COUNT(*) FROM inserted").await;
        wire
    }

    async fn begin_load(&mut self, statement: &str, message: &[u8]) {
        assert_eq!(errors(&self.batch(statement).await), [0; 0]);
        for part in message.chunks(1000) {
            self.write_packet(PacketKind::BulkLoad, 0, part).await;
        }
    }

    async fn load(&mut self, statement: &str, message: &[u8]) -> Vec<Token> {
        self.begin_load(statement, message).await;
        self.write_packet(PacketKind::BulkLoad, LAST, &[]).await;
        self.tokens().await
    }

    async fn numbers(&mut self, sql: &str) -> Vec<Option<i64>> {
        cells(&self.batch(sql).await).iter().map(Value::as_int).collect()
    }
}

#[actix_rt::test]
async fn a_load_may_be_larger_than_any_other_request() {
    let server = Server::with_limits(Limits { batch_bytes: 2000, call_bytes: 2000, ..Limits::default() }).await;
    let mut wire = Wire::with_tables(&server).await;
    let tokens = wire.load("INSERT BULK t (n int)", &rows((1..=5000).map(|n| [Some(n)]))).await;
    assert!(matches!(tokens[..], [Token::Done { rows: Some(5000), .. }]), "{tokens:?}");
    assert_eq!(wire.numbers("SELECT COUNT(*) FROM t WHERE n = id").await, [Some(5000)]);
}

#[actix_rt::test]
async fn without_options_it_fills_in_defaults_and_passes_over_constraints_and_triggers() {
    let mut wire = Wire::with_tables(&Server::start().await).await;
    wire.load(
        "INSERT BULK t (id int, n int, parent int)",
        &rows([[Some(7), None, Some(1)], [Some(8), Some(-1), None]]),
    )
    .await;
    wire.batch("DISABLE TRIGGER noted ON t; INSERT t (n) VALUES (3)").await;
    assert_eq!(wire.numbers("SELECT id, n FROM t").await, [7, 9, 8, -1, 9, 3].map(Some));
    let state = "SELECT COUNT(*) FROM log SELECT 0 + is_not_trusted FROM sys.foreign_keys SELECT 0 + is_not_trusted FROM sys.check_constraints";
    assert_eq!(wire.numbers(state).await, [0, 1, 1].map(Some));
}

#[actix_rt::test]
async fn its_options_keep_nulls_and_apply_constraints_and_triggers() {
    let mut wire = Wire::with_tables(&Server::start().await).await;
    let statement = "INSERT BULK t ([n] int, parent int) WITH (KEEP_NULLS, CHECK_CONSTRAINTS, FIRE_TRIGGERS, TABLOCK)";
    for bad in [[Some(-1), None], [None, Some(1)]] {
        assert_eq!(errors(&wire.load(statement, &rows([[Some(1), None], bad])).await), [547]);
    }
    wire.load(statement, &rows([[None; 2]; 2])).await;
    assert_eq!(wire.numbers("SELECT n FROM t SELECT n FROM log").await, [None, None, Some(2)]);
}

#[actix_rt::test]
async fn passing_over_constraints_takes_the_right_to_alter() {
    let mut wire = Wire::with_tables(&Server::start().await).await;
    wire.batch("CREATE USER clerk WITHOUT LOGIN; GRANT INSERT ON t TO clerk; EXECUTE AS USER = 'clerk'").await;
    let all = "WITH (CHECK_CONSTRAINTS, FIRE_TRIGGERS)";
    for rest in ["(n int) WITH (FIRE_TRIGGERS)", "(n int) WITH (CHECK_CONSTRAINTS)", &format!("(id int) {all}")] {
        assert_eq!(errors(&wire.batch(&format!("INSERT BULK t {rest}")).await).len(), 1, "{rest}");
    }
    assert_eq!(errors(&wire.load(&format!("INSERT BULK t (n int) {all}"), &rows([[Some(1)]])).await), [0; 0]);
}

#[actix_rt::test]
async fn a_load_that_fails_or_is_given_up_leaves_no_row_and_a_working_connection() {
    let mut wire = Wire::with_tables(&Server::start().await).await;
    let (statement, many) = ("INSERT BULK parents (id int)", rows((0..2000).map(|n| [Some(n)])));
    assert_eq!(errors(&wire.load(statement, &rows((0..2000).map(|n| [Some(n % 3)]))).await), [2627]);
    assert_eq!(errors(&wire.load(statement, &many[..many.len() - 15]).await), [4002]);
    assert_eq!(errors(&wire.load(statement, &rows([[Some(1); 2]])).await), [4816]);
    wire.begin_load(statement, &many).await;
    wire.write_packet(PacketKind::BulkLoad, LAST | IGNORE, &[]).await;
    assert_eq!(wire.tokens().await, lone_done(DoneStatus::ERROR));
    wire.begin_load(statement, &many).await;
    wire.write_packet(PacketKind::Attention, LAST, &[]).await;
    assert_eq!(wire.tokens().await, lone_done(DoneStatus::ERROR));
    assert_eq!(wire.tokens().await, lone_done(DoneStatus::ATTENTION));
    assert_eq!(wire.numbers("SELECT COUNT(*) FROM parents").await, [Some(0)]);
}
