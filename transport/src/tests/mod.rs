//! Real transports on loopback, and peers that break the rules.

mod listening;
mod peers;

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::join_all;
use parking_lot::Mutex;
use quinn::{Connection, Endpoint};
use tokio::sync::{Barrier, mpsc, oneshot};

use crate::frame::{self, Frame, Header, RequestId, Versions};
use crate::trust::Trust;
use crate::{Caller, *};

struct Open;

impl Gate for Open {
    fn open(&self) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

/// Hands the test a key for each batch that waits.
struct Turnstile(mpsc::UnboundedSender<oneshot::Sender<()>>);

impl Gate for Turnstile {
    fn open(&self) -> BoxFuture<'static, ()> {
        let (key, turned) = oneshot::channel();
        self.0.send(key).unwrap();
        turned.map(Result::unwrap).boxed()
    }
}

impl<F: Fn(Bytes) -> BoxFuture<'static, Bytes> + Send + Sync> Handler for F {
    fn handle(&self, _: &Caller, payload: Bytes) -> BoxFuture<'static, Bytes> {
        self(payload)
    }
}

fn echo(payload: Bytes) -> BoxFuture<'static, Bytes> {
    Box::pin(async { payload })
}

fn cluster() -> [Identity; 2] {
    let dir = tempfile::tempdir().unwrap();
    certs::issue(&dir, ["a", "b"]).unwrap();
    ["a", "b"].map(|name| Identity::load(dir.path().join(name)).unwrap())
}

fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

fn node(identity: &Identity, handler: impl Handler + 'static) -> Transport {
    let transport = Transport::open(any_port(), Listening::Default, identity, Arc::new(Open)).unwrap();
    transport.serve(Arc::new(handler));
    transport
}

fn address_of(node: &Transport) -> SocketAddr {
    match node.listener() {
        ListenerStatus::At(address) => address,
        other => panic!("the listener is {other:?}"),
    }
}

fn ask(from: &Transport, to: &Transport, payload: impl Into<Bytes>) -> BoxFuture<'static, Result<Bytes, LinkError>> {
    from.request(Lane::default(), &address_of(to).into(), TrustLevel::Cluster, payload.into())
}

async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let met = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), met).await.expect("the condition is met");
}

fn wire(headers: &[Header]) -> Vec<u8> {
    frame::encode(headers.iter().map(|&header| Frame { header, payload: Bytes::new() })).unwrap().concat()
}

/// Dials a node and writes whatever it is given.
async fn raw_client(
    identity: &Identity,
    to: &Transport,
    bytes: &[u8],
) -> (Connection, (quinn::SendStream, quinn::RecvStream)) {
    let endpoint = Endpoint::client(any_port()).unwrap();
    let config = quic::client_config(&Trust::new(identity.clone()), crate::trust::Badge::Folder).unwrap();
    let connection = endpoint.connect_with(config, address_of(to), "duologue").unwrap().await.unwrap();
    let (mut send, receive) = connection.open_bi().await.unwrap();
    send.write_all(bytes).await.unwrap();
    (connection, (send, receive))
}

/// Answers one connection with whatever it is given.
fn raw_server(identity: &Identity, bytes: Vec<u8>) -> PeerAddress {
    let endpoint = Endpoint::server(quic::server_config(&Trust::new(identity.clone())).unwrap(), any_port()).unwrap();
    let address = endpoint.local_addr().unwrap().into();
    actix_rt::spawn(async move {
        let connection = endpoint.accept().await.unwrap().await.unwrap();
        let (mut send, _receive) = connection.accept_bi().await.unwrap();
        send.write_all(&bytes).await.unwrap();
        connection.closed().await;
    });
    address
}

#[actix_rt::test]
async fn requests_arrive_in_call_order_with_all_in_flight() {
    const COUNT: usize = 2000;
    let [a, b] = cluster();
    let (arrived, everyone) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Barrier::new(COUNT)));
    let log = arrived.clone();
    let b = node(&b, move |payload: Bytes| {
        log.lock().push(payload.clone());
        let everyone = everyone.clone();
        async move { everyone.wait().map(|_| payload).await }.boxed()
    });
    let a = node(&a, echo);
    let payloads: Vec<Bytes> = (0..COUNT).map(|n| n.to_string().into()).collect();
    let responses: Vec<_> = payloads.iter().map(|payload| ask(&a, &b, payload.clone())).collect();
    let last_first = join_all(responses.into_iter().rev()).await;
    assert!(last_first.into_iter().rev().map(Result::unwrap).eq(payloads.iter().cloned()));
    assert_eq!(*arrived.lock(), payloads);
}

#[actix_rt::test]
async fn a_slow_response_holds_up_no_other() {
    let [a, b] = cluster();
    let b = node(&b, |payload: Bytes| if payload == "slow" { std::future::pending().boxed() } else { echo(payload) });
    let a = node(&a, echo);
    let slow = ask(&a, &b, "slow");
    let large = Bytes::from_iter((0..2_000_000u32).map(|n| (n % 251) as u8));
    assert!(ask(&a, &b, large.clone()).await.unwrap() == large);
    a.close();
    assert_eq!(slow.await, Err(LinkError::Closed.in_flight()));
    assert_eq!(ask(&a, &b, "late").await.unwrap_err().to_string(), LinkError::Closed.to_string());
}

#[actix_rt::test]
async fn requests_and_responses_wait_for_the_gate() {
    let [a, b] = cluster();
    let (turnstile, mut keys) = mpsc::unbounded_channel();
    let gated = Transport::open(any_port(), Listening::Default, &a, Arc::new(Turnstile(turnstile))).unwrap();
    gated.serve(Arc::new(echo));
    let handled = Arc::new(AtomicUsize::new(0));
    let count = handled.clone();
    let free = node(&b, move |payload| {
        count.fetch_add(1, Ordering::Relaxed);
        echo(payload)
    });
    let bystander = node(&b, echo);

    let requests = [ask(&gated, &free, "1"), ask(&gated, &free, "2")];
    let key = keys.recv().await.unwrap();
    let mut response = ask(&free, &gated, "3");
    let response_key = keys.recv().await.unwrap();
    // A whole handshake and round trip later, nothing has slipped out.
    ask(&free, &bystander, "").await.unwrap();
    assert_eq!(handled.load(Ordering::Relaxed), 0);
    assert_eq!((&mut response).now_or_never(), None);

    key.send(()).unwrap();
    assert_eq!(join_all(requests).await, [Ok("1".into()), Ok("2".into())]);
    response_key.send(()).unwrap();
    assert_eq!(response.await, Ok("3".into()));
}

#[actix_rt::test]
async fn a_restarted_peer_is_found_again() {
    let [a, b] = cluster();
    let (a, first) = (node(&a, echo), node(&b, echo));
    ask(&a, &first, "up").await.unwrap();
    let address = address_of(&first);
    first.close();
    let second = loop {
        match Transport::open(address, Listening::Default, &b, Arc::new(Open)) {
            Ok(transport) => break transport,
            Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    };
    second.serve(Arc::new(|_| echo("second".into())));
    let response = ask(&a, &second, "").await;
    let response = if response.is_ok() { response } else { ask(&a, &second, "").await };
    assert_eq!(response, Ok("second".into()));
}

#[actix_rt::test]
async fn a_peer_that_was_killed_and_restarted_resets_the_old_connection() {
    let [a, b] = cluster();
    let a = node(&a, echo);
    let socket = UdpSocket::bind(any_port()).unwrap();
    let address = socket.local_addr().unwrap();
    let config = quic::ListenerKey::of(&b).config(address.port());
    let first =
        Endpoint::new(config, quic::server_config(&Trust::new(b.clone())).ok(), socket, Arc::new(quinn::TokioRuntime))
            .unwrap();
    actix_rt::spawn(accept::run(
        first.clone(),
        Arc::new(echo),
        Arc::new(Open),
        connection::Connections::new(Trust::new(b.clone())),
    ));
    a.request(Lane::default(), &address.into(), TrustLevel::Cluster, "up".into()).await.unwrap();

    // Moving to another port silences the first life. Twice, because quinn keeps the socket before the last.
    for _ in 0..2 {
        first.rebind(UdpSocket::bind(any_port()).unwrap()).unwrap();
    }
    let second = loop {
        match Transport::open(address, Listening::Default, &b, Arc::new(Open)) {
            Ok(transport) => break transport,
            Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    };
    second.serve(Arc::new(echo));
    // An idle timeout would give `NoAnswer`. A keep-alive may have met the reset before this request does.
    if let Err(error) = ask(&a, &second, "old").await {
        assert_eq!(error.to_string(), LinkError::ConnectionLost.to_string());
    }
    assert_eq!(ask(&a, &second, "new").await, Ok("new".into()));
}

#[actix_rt::test]
async fn a_silent_port_gives_no_answer() {
    let silent = UdpSocket::bind(any_port()).unwrap();
    let a = node(&cluster()[0], echo);
    assert_eq!(
        a.request(Lane::default(), &silent.local_addr().unwrap().into(), TrustLevel::Cluster, Bytes::new()).await,
        Err(LinkError::NoAnswer)
    );
}

#[actix_rt::test]
async fn a_peer_is_trusted_under_any_name() {
    let [a, b] = cluster();
    let (a, b) = (node(&a, echo), node(&b, echo));
    let by_name = format!("LocalHost:{}", address_of(&b).port()).parse().unwrap();
    assert_eq!(a.request(Lane::default(), &by_name, TrustLevel::Cluster, "hi".into()).await, Ok("hi".into()));
}

#[actix_rt::test]
async fn a_foreign_ca_is_refused_in_both_directions() {
    let [own, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [member, foreign] = [&own, &other].map(|dir| certs::issue(dir, ["a"]).unwrap().remove(0).dir);
    // The stranger trusts the cluster, so only the member's checks stand in its way.
    std::fs::copy(member.join(certs::CA_CERT), foreign.join(certs::CA_CERT)).unwrap();
    let [member, foreign] = [member, foreign].map(|dir| Identity::load(dir).unwrap());
    let (member, stranger) = (node(&member, echo), node(&foreign, echo));
    assert_eq!(ask(&member, &stranger, "").await, Err(LinkError::PeerCertificateRefused(Flaw::Untrusted)));
    assert_eq!(ask(&stranger, &member, "").await, Err(LinkError::OwnCertificateRefused(Flaw::Untrusted)));
}

#[actix_rt::test]
async fn garbage_costs_only_its_own_connection() {
    let [a, b] = cluster();
    let (good, b) = (node(&a, echo), node(&b, echo));
    let (hello, id) = (Header::Hello(Versions::SUPPORTED), RequestId(0));
    for garbage in [
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        wire(&[Header::Request(id)]),
        wire(&[hello, Header::Response(id)]),
        [wire(&[hello]), vec![1, 0, 0, 0, 9]].concat(),
    ] {
        let (connection, _streams) = raw_client(&a, &b, &garbage).await;
        assert!(matches!(connection.closed().await, quinn::ConnectionError::ApplicationClosed(_)));
        assert_eq!(ask(&good, &b, "fine").await, Ok("fine".into()));
    }
}

#[actix_rt::test]
async fn a_peer_that_breaks_the_protocol_fails_the_request() {
    let [a, b] = cluster();
    let a = node(&a, echo);
    let (ours, theirs) = (Versions::SUPPORTED, Versions { oldest: 8, newest: 9 });
    for (answer, error) in [
        (wire(&[Header::Hello(theirs)]), LinkError::VersionMismatch { ours, theirs }),
        (wire(&[Header::Hello(ours), Header::Response(RequestId(77))]), LinkError::Protocol),
        (vec![0xFF; 8], LinkError::Protocol),
    ] {
        assert_eq!(
            a.request(Lane::default(), &raw_server(&b, answer), TrustLevel::Cluster, Bytes::new()).await,
            Err(error)
        );
    }
}

#[actix_rt::test]
async fn an_oversized_request_fails_alone() {
    let [a, b] = cluster();
    let (a, b) = (node(&a, echo), node(&b, echo));
    assert_eq!(ask(&a, &b, vec![0; MAX_PAYLOAD + 1]).await, Err(LinkError::TooLarge));
    assert_eq!(ask(&a, &b, "small").await, Ok("small".into()));
}
