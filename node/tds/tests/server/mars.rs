//! MARS, frame by frame.

use std::collections::HashMap;

use duologue_tds::codec::{
    DoneStatus, Encryption, Header, PacketKind, Prelogin, Status, TdsVersion, Token, TokenReader, Writer,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::packets::{LAST, NO_HEADERS, Wire, cells, errors, login, lone_done, utf16};
use crate::{CREATE_TABLE, Server, WAIT_FOREVER};

const OPEN: u8 = 1;
const ACKNOWLEDGE: u8 = 2;
const CLOSE: u8 = 4;
const DATA: u8 = 8;

/// Far more than a window and the node's buffer hold.
const LONG_RESULT: &str = "DECLARE @n int = 0 WHILE @n < 200 BEGIN SELECT @n, REPLICATE('x', 8000) SET @n += 1 END";

#[derive(Default)]
struct Channel {
    sent: u32,
    received: u32,
    window: u32,
    packets: Vec<Vec<u8>>,
    is_closed: bool,
}

/// It widens a window only while it reads that channel's response, and checks that the node keeps to them.
struct Mars {
    wire: Wire,
    channels: HashMap<u16, Channel>,
}

impl Mars {
    async fn logged_in(server: &Server, channels: u16) -> Self {
        let (mut wire, mut offer) = (Wire::open(server).await, Writer::default());
        Prelogin { encryption: Encryption::NotSupported, uses_mars: true }.encode(&mut offer);
        wire.write_message(PacketKind::Prelogin, offer).await;
        assert!(Prelogin::decode(&wire.response().await).unwrap().uses_mars);
        wire.write_message(PacketKind::Login, login(TdsVersion::V7_4).encode()).await;
        assert!(wire.tokens().await.contains(&Token::LoginAck));
        let mut mars = Self { wire, channels: HashMap::new() };
        for id in 0..channels {
            mars.open(id).await;
        }
        mars
    }

    async fn open(&mut self, id: u16) {
        self.channels.insert(id, Channel { window: 4, ..Channel::default() });
        self.write(OPEN, id, &[]).await;
    }

    async fn write(&mut self, flag: u8, id: u16, payload: &[u8]) {
        let channel = self.channels.get_mut(&id).unwrap();
        channel.sent += u32::from(flag == DATA);
        let numbers = [16 + payload.len() as u32, channel.sent, channel.window].map(u32::to_le_bytes).concat();
        self.wire.0.write_all(&[&[0x53, flag], &id.to_le_bytes(), &numbers[..], payload].concat()).await.unwrap();
    }

    async fn send(&mut self, id: u16, kind: PacketKind, body: &[u8]) {
        let [high, low] = ((Header::LEN + body.len()) as u16).to_be_bytes();
        self.write(DATA, id, &[&[kind as u8, LAST, high, low, 0, 0, 1, 0], body].concat()).await;
    }

    async fn begin(&mut self, id: u16, sql: &str) {
        self.send(id, PacketKind::Batch, &[&NO_HEADERS[..], &utf16(sql)].concat()).await;
    }

    async fn read_frame(&mut self) {
        let socket = &mut self.wire.0;
        let (_signature, flag) = (socket.read_u8().await.unwrap(), socket.read_u8().await.unwrap());
        let channel = self.channels.get_mut(&socket.read_u16_le().await.unwrap()).unwrap();
        let mut rest = vec![0; socket.read_u32_le().await.unwrap() as usize - 8];
        socket.read_exact(&mut rest).await.unwrap();
        channel.is_closed |= flag == CLOSE;
        if flag == DATA {
            channel.received += 1;
            assert!(rest[..4] == channel.received.to_le_bytes() && channel.received <= channel.window);
            channel.packets.push(rest.split_off(8));
        }
    }

    async fn response(&mut self, id: u16) -> Vec<Token> {
        let mut reader = TokenReader::default();
        loop {
            while self.channels[&id].packets.is_empty() {
                self.read_frame().await;
            }
            let channel = self.channels.get_mut(&id).unwrap();
            let packet = channel.packets.remove(0);
            channel.window += 1;
            self.write(ACKNOWLEDGE, id, &[]).await;
            reader.push(&packet[Header::LEN..]);
            if Header::decode(packet.first_chunk().unwrap()).unwrap().status.has(Status::END_OF_MESSAGE) {
                return std::iter::from_fn(|| reader.pop().unwrap()).collect();
            }
        }
    }

    async fn batch(&mut self, id: u16, sql: &str) -> Vec<Token> {
        self.begin(id, sql).await;
        self.response(id).await
    }
}

#[actix_rt::test]
async fn requests_run_in_one_transaction_while_a_long_result_is_unread() {
    let mut mars = Mars::logged_in(&Server::start().await, 2).await;
    mars.batch(0, &format!("{CREATE_TABLE} BEGIN TRAN")).await;
    mars.begin(0, LONG_RESULT).await;
    for count in 1..=20 {
        let tokens = mars.batch(1, "INSERT t VALUES (1) SELECT COUNT(*), @@TRANCOUNT FROM t").await;
        assert_eq!(cells(&tokens), [count.into(), 1.into()]);
    }
    let numbers = cells(&mars.response(0).await).into_iter().step_by(2);
    assert!(numbers.eq((0..200).map(Into::into)));
}

#[actix_rt::test]
async fn a_lone_request_goes_no_further_than_its_client_reads() {
    let server = Server::start().await;
    let (mut mars, mut other) = (Mars::logged_in(&server, 1).await, server.client().await);
    mars.begin(0, &format!("{LONG_RESULT} {CREATE_TABLE}")).await;
    while mars.channels[&0].received < 4 {
        mars.read_frame().await;
    }
    assert!(other.query("SELECT OBJECT_ID('t')").await.unwrap()[0][0].is_null());
    assert_eq!(cells(&mars.response(0).await).len(), 400);
    assert!(!other.query("SELECT OBJECT_ID('t')").await.unwrap()[0][0].is_null());
}

#[actix_rt::test]
async fn an_attention_concerns_only_its_own_channel() {
    let mut mars = Mars::logged_in(&Server::start().await, 2).await;
    mars.begin(0, WAIT_FOREVER).await;
    mars.begin(1, CREATE_TABLE).await;
    for id in [1, 0] {
        mars.send(id, PacketKind::Attention, &[]).await;
        assert_eq!(mars.response(id).await, lone_done(DoneStatus::ERROR));
        assert_eq!(mars.response(id).await, lone_done(DoneStatus::ATTENTION));
    }
    assert_eq!(errors(&mars.batch(1, "SELECT * FROM t").await), [208]);
}

#[actix_rt::test]
async fn closing_a_channel_cancels_its_request_and_frees_its_number() {
    let mut mars = Mars::logged_in(&Server::start().await, 1).await;
    mars.begin(0, "WHILE 1 = 1 SELECT REPLICATE('x', 8000)").await;
    while mars.channels[&0].received == 0 {
        mars.read_frame().await;
    }
    mars.write(CLOSE, 0, &[]).await;
    while !mars.channels[&0].is_closed {
        mars.read_frame().await;
    }
    mars.open(0).await;
    assert_eq!(cells(&mars.batch(0, "SELECT 5").await), [5.into()]);
}

#[actix_rt::test]
async fn a_frame_out_of_order_ends_the_connection_with_an_error() {
    let mut mars = Mars::logged_in(&Server::start().await, 1).await;
    mars.batch(0, "SELECT 1").await;
    mars.channels.get_mut(&0).unwrap().sent += 1;
    mars.begin(0, "SELECT 1").await;
    while mars.channels[&0].packets.is_empty() {
        mars.read_frame().await;
    }
    let mut reader = TokenReader::default();
    reader.push(&mars.channels[&0].packets[0][Header::LEN..]);
    assert_eq!(errors(&Vec::from_iter(reader.pop().unwrap())), [4014]);
}
