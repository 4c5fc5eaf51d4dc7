//! Peers that move, fall silent, are newer, or are behind a slow link.

use std::sync::atomic::AtomicBool;

use super::*;
use crate::dns::Names;

/// Passes one caller's packets on with a pause after each, and the answers back at once, unless it is mute.
async fn relay(to: SocketAddr, pause: Duration, is_mute: Arc<AtomicBool>) -> PeerAddress {
    let front = tokio::net::UdpSocket::bind(any_port()).await.unwrap();
    let back = tokio::net::UdpSocket::bind(any_port()).await.unwrap();
    let address = front.local_addr().unwrap().into();
    actix_rt::spawn(async move {
        let caller = Mutex::new(to);
        let forth = async {
            let mut packet = [0; 2048];
            while let Ok((len, from)) = front.recv_from(&mut packet).await {
                *caller.lock() = from;
                if !is_mute.load(Ordering::Relaxed) {
                    back.send_to(&packet[..len], to).await.unwrap();
                    tokio::time::sleep(pause).await;
                }
            }
        };
        let answers = async {
            let mut packet = [0; 2048];
            while let Ok(len) = back.recv(&mut packet).await {
                let caller = *caller.lock();
                if !is_mute.load(Ordering::Relaxed) {
                    front.send_to(&packet[..len], caller).await.unwrap();
                }
            }
        };
        tokio::join!(forth, answers);
    });
    address
}

#[actix_rt::test]
async fn a_connection_that_falls_silent_is_replaced() {
    let [a, b] = cluster();
    let (a, b, is_mute) = (node(&a, echo), node(&b, echo), Arc::new(AtomicBool::new(false)));
    let peer = relay(address_of(&b), Duration::ZERO, is_mute.clone()).await;
    a.request(Lane::default(), &peer, TrustLevel::Cluster, Bytes::new()).await.unwrap();
    let first = a.connections()[0].id;

    is_mute.store(true, Ordering::Relaxed);
    assert_eq!(
        a.request(Lane::default(), &peer, TrustLevel::Cluster, Bytes::new()).await,
        Err(LinkError::NoAnswer.in_flight())
    );
    assert!(a.connections().is_empty());
    is_mute.store(false, Ordering::Relaxed);
    a.request(Lane::default(), &peer, TrustLevel::Cluster, Bytes::new()).await.unwrap();
    assert_ne!(a.connections()[0].id, first);
}

#[actix_rt::test]
async fn a_small_request_passes_a_bulk_transfer_on_a_slow_link() {
    const PIECES: usize = 100;
    let [a, b] = cluster();
    let arrived = Arc::new(AtomicUsize::new(0));
    let b = node(&b, move |_| echo(arrived.fetch_add(1, Ordering::Relaxed).to_string().into()));
    let a = node(&a, echo);
    let peer = relay(address_of(&b), Duration::from_millis(1), Arc::default()).await;
    let mut bulk: Vec<_> = (0..PIECES)
        .map(|_| a.request(Lane { id: 1, weight: 5 }, &peer, TrustLevel::Cluster, vec![0; 64 << 10].into()))
        .collect();
    assert_eq!(bulk.remove(8).await, Ok("8".into()));
    let began = std::time::Instant::now();
    let place = a.request(Lane { id: 2, weight: 5 }, &peer, TrustLevel::Cluster, "small".into()).await.unwrap();
    eprintln!("MEASURE {:?} {place:?}", began.elapsed());
    let pieces_ahead: usize = str::from_utf8(&place).unwrap().parse().unwrap();
    assert!(pieces_ahead < PIECES / 2, "{pieces_ahead}");
}

#[actix_rt::test]
async fn a_name_is_followed_while_its_old_address_still_answers() {
    let [a, b] = cluster();
    let (old, new) = (node(&b, |_| echo("old".into())), node(&b, |_| echo("new".into())));
    let (record, lookups) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicUsize::new(0)));
    let (served, count) = (record.clone(), lookups.clone());
    let lookup = Arc::new(move |_, _| {
        count.fetch_add(1, Ordering::Relaxed);
        std::future::ready(served.lock().clone()).boxed()
    });
    let names = Names { lookup, recheck: Duration::from_millis(5) };
    let a = Transport::open_with(any_port(), Listening::Default, &a, Arc::new(Open), names).unwrap();
    let ask = || a.request(Lane::default(), &"depot.test".parse().unwrap(), TrustLevel::Cluster, Bytes::new());
    assert_eq!(ask().await, Err(LinkError::NameNotFound));

    *record.lock() = vec![address_of(&old)];
    assert_eq!(ask().await, Ok("old".into()));

    record.lock().clear();
    let before = lookups.load(Ordering::Relaxed);
    until(async || lookups.load(Ordering::Relaxed) > before + 1).await;
    assert_eq!(ask().await, Ok("old".into()));

    *record.lock() = vec![address_of(&new)];
    until(async || ask().await == Ok("new".into())).await;
}

#[actix_rt::test]
async fn a_newer_peer_connects_at_the_version_in_common() {
    let [a, b] = cluster();
    let header = Header::Hello(Versions { newest: Versions::SUPPORTED.newest + 3, ..Versions::SUPPORTED });
    let hello = frame::encode([Frame { header, payload: "features to come".into() }]).unwrap().concat();
    let ours = node(&a, echo);

    let _newer = raw_client(&b, &ours, &[hello.clone(), wire(&[Header::Request(RequestId(0))])].concat()).await;
    until(async || ours.connections().first().is_some_and(|accepted| accepted.traffic.sent.frames == 1)).await;
    let _unanswered = ours.request(Lane::default(), &raw_server(&b, hello), TrustLevel::Cluster, Bytes::new());
    until(async || ours.connections().get(1).is_some_and(|dialled| dialled.traffic.sent.frames == 1)).await;
    assert!(ours.connections().iter().all(|connection| connection.version == Versions::SUPPORTED.newest));
}

#[actix_rt::test]
async fn a_caller_with_no_version_in_common_is_told_ours() {
    let [a, b] = cluster();
    let (b, theirs) = (node(&b, echo), Versions { oldest: 8, newest: 9 });
    let (_connection, (_send, mut receive)) = raw_client(&a, &b, &wire(&[Header::Hello(theirs)])).await;
    let hello = wire(&[Header::Hello(Versions::SUPPORTED)]);
    let mut answer = vec![0; hello.len()];
    receive.read_exact(&mut answer).await.unwrap();
    assert_eq!(answer, hello);
    assert!(b.connections().is_empty());
    let told = LinkError::VersionMismatch { ours: Versions::SUPPORTED, theirs }.to_string();
    assert!(told.contains("version 8 to 9 and this node 1"), "{told}");
}

#[actix_rt::test]
async fn both_ends_report_the_same_connection() {
    let [a, b] = cluster();
    let (a, b) = (node(&a, echo), node(&b, |_| echo("ok".into())));
    for payload in ["one", "three"] {
        ask(&a, &b, payload).await.unwrap();
    }
    let (dialled, accepted) = (a.connections().remove(0), b.connections().remove(0));
    assert_eq!((dialled.id, dialled.peer_address), (accepted.id, address_of(&b)));
    assert_eq!((dialled.is_accepted, dialled.peer_name.as_deref()), (false, Some("b")));
    assert_eq!((accepted.is_accepted, accepted.peer_name.as_deref()), (true, Some("a")));
    let totals = |totals: Totals| (totals.frames, totals.bytes);
    assert_eq!([dialled.traffic.sent, accepted.traffic.received].map(totals), [(2, 8); 2]);
    assert_eq!([dialled.traffic.received, accepted.traffic.sent].map(totals), [(2, 4); 2]);
}
