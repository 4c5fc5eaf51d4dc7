//! TLS for the login, for everything, and from the first byte; and whom each side refuses.

use std::sync::Arc;
use std::time::Duration;

use duologue_tds::client::{Client, ClientError};
use duologue_tds::codec::{
    Encryption, Header, PacketKind, Packetizer, Prelogin, TdsVersion, Token, TokenReader, Writer,
};
use duologue_tds::{Limits, ServerTls, TlsError, TlsPolicy, Trust};
use duologue_transport::certs::{CA_CERT, NODE_CERT, NODE_KEY};
use rustls::{ClientConfig, ClientConnection, ProtocolVersion};
use tiberius::{AuthMethod, Config, EncryptionLevel};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::compat::TokioAsyncWriteCompatExt;

use crate::packets::{Wire, login};
use crate::{CREATE_TABLE, PASSWORD, Server, WAIT_FOREVER};

const HANDSHAKE_RECORD: u8 = 0x16;
const ALERT_RECORD: u8 = 0x15;

async fn demanding() -> Server {
    Server::with(Limits::default(), TlsPolicy::Required).await
}

fn authority(server: &Server, host: &str) -> Trust {
    Trust::authority(&server.certs.path().join(CA_CERT), host).unwrap()
}

async fn connect(server: &Server, trust: &Trust) -> Result<Client, ClientError> {
    Client::connect_trusting(server.address, trust, "sa", PASSWORD, None).await
}

/// Offers TLS 1.3 and the protocol name of TDS 8, as ODBC does in every form.
fn checking(server: &Server) -> Arc<ClientConfig> {
    let Trust::Authority { roots, .. } = authority(server, "localhost") else { unreachable!() };
    #[allow(deprecated, reason = "ring is the only provider that is built")]
    let mut config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"tds/8.0".to_vec()];
    Arc::new(config)
}

async fn strict(server: &Server) -> TlsStream<TcpStream> {
    let socket = TcpStream::connect(server.address).await.unwrap();
    TlsConnector::from(checking(server)).connect("localhost".try_into().unwrap(), socket).await.unwrap()
}

fn body(bytes: &[u8]) -> Writer {
    let mut body = Writer::default();
    body.raw(bytes);
    body
}

fn login_packet(version: TdsVersion) -> Vec<u8> {
    let mut packet = Vec::new();
    Packetizer::default().pack(PacketKind::Login, &mut login(version).encode(), true, &mut packet);
    packet
}

async fn offer(server: &Server, encryption: Encryption) -> (Wire, Encryption) {
    let (mut wire, mut prelogin) = (Wire::open(server).await, Writer::default());
    Prelogin { encryption, uses_mars: false }.encode(&mut prelogin);
    wire.write_message(PacketKind::Prelogin, prelogin).await;
    let answer = Prelogin::decode(&wire.response().await).unwrap().encryption;
    (wire, answer)
}

/// Takes exactly one message for each flight, and sends the login through the result.
async fn shake_hands_and_log_in(server: &Server, wire: &mut Wire) {
    let mut tls = ClientConnection::new(checking(server), "127.0.0.1".try_into().unwrap()).unwrap();
    let output = |tls: &mut ClientConnection| {
        let mut records = Vec::new();
        while tls.write_tls(&mut records).unwrap() > 0 {}
        records
    };
    for _ in 0..2 {
        wire.write_message(PacketKind::Prelogin, body(&output(&mut tls))).await;
        assert_eq!(first_byte(wire).await, PacketKind::Prelogin as u8);
        tls.read_tls(&mut &wire.response().await[..]).unwrap();
        tls.process_new_packets().unwrap();
    }
    assert!(!tls.is_handshaking());
    assert_eq!(tls.protocol_version(), Some(ProtocolVersion::TLSv1_2));
    std::io::Write::write_all(&mut tls.writer(), &login_packet(TdsVersion::V7_4)).unwrap();
    wire.0.write_all(&output(&mut tls)).await.unwrap();
}

async fn first_byte(wire: &Wire) -> u8 {
    let mut first = [0];
    wire.0.peek(&mut first).await.unwrap();
    first[0]
}

#[actix_rt::test]
async fn after_an_encrypted_login_the_rest_is_in_the_clear() {
    let server = Server::start().await;
    let (mut wire, answer) = offer(&server, Encryption::Off).await;
    assert_eq!(answer, Encryption::Off);
    shake_hands_and_log_in(&server, &mut wire).await;
    assert!(wire.tokens().await.contains(&Token::LoginAck));
    assert!(wire.batch("SELECT 7").await.contains(&Token::Row(vec![7.into()])));
}

#[actix_rt::test]
async fn everything_is_encrypted_if_either_side_demands_it() {
    const DATA_RECORD: u8 = 0x17;
    for (server, offered, expected) in [
        (Server::start().await, Encryption::On, Encryption::On),
        (demanding().await, Encryption::Off, Encryption::Required),
    ] {
        let (mut wire, answer) = offer(&server, offered).await;
        assert_eq!(answer, expected);
        shake_hands_and_log_in(&server, &mut wire).await;
        assert_eq!(first_byte(&wire).await, DATA_RECORD);
    }
}

#[actix_rt::test]
async fn large_values_and_cancels_pass_through_tls() {
    let server = demanding().await;
    let text = "0123456789".repeat(70_000);
    for trust in [Trust::Loopback, authority(&server, "localhost"), authority(&server, "127.0.0.1")] {
        let mut client = connect(&server, &trust).await.unwrap();
        client.run(WAIT_FOREVER).await.unwrap();
        let rows = client.query(&format!("SELECT N'{text}'")).await.unwrap();
        assert!(rows == [[text.as_str().into()]]);
    }
}

#[actix_rt::test]
async fn a_stock_driver_works_in_strict_mode() {
    let server = demanding().await;
    let stream = strict(&server).await;
    assert_eq!(stream.get_ref().1.protocol_version(), Some(ProtocolVersion::TLSv1_3));
    assert_eq!(stream.get_ref().1.alpn_protocol(), Some(&b"tds/8.0"[..]));
    let mut config = Config::new();
    config.encryption(EncryptionLevel::NotSupported);
    config.authentication(AuthMethod::sql_server("sa", PASSWORD));
    let mut driver = tiberius::Client::connect(config, stream.compat_write()).await.unwrap();
    let bytes: Vec<u8> = (0..=250).cycle().take(1 << 20).collect();
    let row = driver.query("SELECT @P1", &[&bytes]).await.unwrap().into_row().await.unwrap().unwrap();
    assert!(row.get(0) == Some(&bytes[..]));

    driver.simple_query(CREATE_TABLE).await.unwrap().into_results().await.unwrap();
    driver.simple_query("BEGIN TRAN; INSERT t VALUES (1)").await.unwrap().into_results().await.unwrap();
    driver.close().await.unwrap();
    assert!(server.client().await.query("SELECT id FROM t WITH (UPDLOCK)").await.unwrap().is_empty());
}

#[actix_rt::test]
async fn a_login_may_name_tds_8() {
    let mut stream = strict(&demanding().await).await;
    stream.write_all(&login_packet(TdsVersion::V8)).await.unwrap();
    let mut header = [0; Header::LEN];
    stream.read_exact(&mut header).await.unwrap();
    let mut payload = vec![0; Header::decode(&header).unwrap().payload_len];
    stream.read_exact(&mut payload).await.unwrap();
    let mut tokens = TokenReader::default();
    tokens.push(&payload);
    assert!(std::iter::from_fn(|| tokens.pop().unwrap()).any(|token| token == Token::LoginAck));
}

#[actix_rt::test]
async fn a_demand_for_encryption_is_never_met_in_the_clear() {
    let (lenient, demanding) = (Server::start().await, demanding().await);
    let (unable, answer) = offer(&demanding, Encryption::NotSupported).await;
    assert_eq!(answer, Encryption::Required);
    for mut wire in [unable, Wire::open(&demanding).await, offer(&lenient, Encryption::On).await.0] {
        wire.0.write_all(&login_packet(TdsVersion::V7_4)).await.unwrap();
        assert_eq!(wire.last_error().await, 17835);
    }
}

#[actix_rt::test]
async fn a_broken_handshake_gets_an_alert() {
    let mut wire = Wire::open(&Server::start().await).await;
    wire.0.write_all(&[HANDSHAKE_RECORD, 3, 1, 0, 4, 1, 0, 0, 0]).await.unwrap();
    assert_eq!(first_byte(&wire).await, ALERT_RECORD);
}

#[actix_rt::test]
async fn a_handshake_is_bounded_in_size_and_time() {
    let mut wire = Wire::open(&Server::start().await).await;
    let start_of_a_long_hello = [&[HANDSHAKE_RECORD, 3, 1, 0x40, 0, 1, 0, 0xFF, 0][..], &[0; 0x4000 - 4]].concat();
    wire.0.write_all(&start_of_a_long_hello).await.unwrap();
    assert_eq!(wire.last_error().await, 17832);

    let hasty = Server::with_limits(Limits { login_timeout: Duration::from_millis(1), ..Limits::default() }).await;
    let mut wire = Wire::open(&hasty).await;
    wire.0.write_all(&[HANDSHAKE_RECORD]).await.unwrap();
    assert_eq!(wire.last_error().await, 17830);
}

#[actix_rt::test]
async fn our_client_refuses_another_name_or_another_ca() {
    let (server, other) = (Server::start().await, Server::start().await);
    for trust in [authority(&server, "depot.example"), authority(&other, "localhost")] {
        assert!(matches!(connect(&server, &trust).await, Err(ClientError::Handshake(_))));
    }
}

#[actix_rt::test]
async fn our_client_is_not_talked_out_of_encrypting() {
    let trust = authority(&Server::start().await, "localhost");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    for encryption in [Encryption::Off, Encryption::NotSupported] {
        let decline = async {
            let (mut wire, mut answer) = (Wire(listener.accept().await.unwrap().0), Writer::default());
            wire.response().await;
            Prelogin { encryption, uses_mars: false }.encode(&mut answer);
            wire.write_message(PacketKind::Response, answer).await;
            wire
        };
        let connecting = Client::connect_trusting(listener.local_addr().unwrap(), &trust, "sa", PASSWORD, None);
        assert!(matches!(tokio::join!(connecting, decline).0, Err(ClientError::NoEncryption)));
    }
}

#[actix_rt::test]
async fn unusable_files_are_named() {
    let (server, other) = (Server::start().await, Server::start().await);
    let [certificate, key, missing] = [NODE_CERT, NODE_KEY, "missing"].map(|file| server.certs.path().join(file));
    let load = |certificate, key| ServerTls::load(certificate, key, TlsPolicy::Optional).err().unwrap();
    let other_key = other.certs.path().join(NODE_KEY);
    assert!(matches!(load(&missing, &key), TlsError::File { path, .. } if path == missing));
    assert!(matches!(load(&key, &key), TlsError::Content { path, .. } if path == key));
    assert!(matches!(load(&certificate, &other_key), TlsError::Pair { .. }));
}
