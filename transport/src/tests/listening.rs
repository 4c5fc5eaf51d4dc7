//! Moving, stopping and starting the listener.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::*;

fn at(ip: impl Into<IpAddr>, port: u16) -> Listening {
    Listening::At { ip: Some(ip.into()), port }
}

#[actix_rt::test]
async fn a_listener_moves_frees_its_port_and_returns() {
    let [a, b] = cluster();
    let (a, b) = (node(&a, echo), node(&b, echo));
    let home = address_of(&b);
    ask(&a, &b, "").await.unwrap();

    let other = UdpSocket::bind(any_port()).unwrap();
    let away = Listening::At { ip: None, port: other.local_addr().unwrap().port() };
    assert!(matches!(b.listen(away).await, Err(BindError::Socket { .. })));
    assert_eq!((address_of(&b), b.connections().len()), (home, 1));

    let free = other.local_addr().unwrap();
    drop(other);
    b.listen(away).await.unwrap();
    assert_eq!(address_of(&b), free);
    drop(UdpSocket::bind(home).unwrap());
    assert_eq!(ask(&a, &b, "away").await, Ok("away".into()));

    b.listen(Listening::Default).await.unwrap();
    assert_eq!(address_of(&b), home);
}

#[actix_rt::test]
async fn taking_over_the_same_address_keeps_the_connections() {
    let [a, b] = cluster();
    let (a, b) = (node(&a, echo), node(&b, echo));
    ask(&a, &b, "").await.unwrap();
    let before = b.connections()[0].id;
    b.listen(Listening::At { ip: None, port: address_of(&b).port() }).await.unwrap();
    ask(&a, &b, "").await.unwrap();
    assert_eq!(b.connections()[0].id, before);
}

#[actix_rt::test]
async fn a_listener_widens_to_both_ip_versions_on_its_own_port() {
    let [a, b] = cluster();
    let (a, b) = (node(&a, echo), node(&b, echo));
    let port = address_of(&b).port();
    b.listen(at(Ipv6Addr::UNSPECIFIED, port)).await.unwrap();
    let has_ipv6 = UdpSocket::bind((Ipv6Addr::LOCALHOST, 0)).is_ok();
    for host in ["127.0.0.1"].into_iter().chain(has_ipv6.then_some("[::1]")) {
        let peer: PeerAddress = format!("{host}:{port}").parse().unwrap();
        assert_eq!(a.request(Lane::default(), &peer, TrustLevel::Cluster, "hi".into()).await, Ok("hi".into()));
        assert!(
            b.connections()
                .iter()
                .any(|from| peer.places().all(|(host, _)| from.peer_address.ip().to_string() == host))
        );
    }
}

#[cfg(target_os = "linux")]
#[actix_rt::test]
async fn a_listener_that_cannot_widen_gets_its_address_back() {
    let [a, b] = cluster();
    let (a, b) = (node(&a, echo), node(&b, echo));
    let home = address_of(&b);
    let _other = UdpSocket::bind((Ipv4Addr::new(127, 0, 0, 2), home.port())).unwrap();
    assert!(b.listen(at(Ipv4Addr::UNSPECIFIED, home.port())).await.is_err());
    assert_eq!(address_of(&b), home);
    assert_eq!(ask(&a, &b, "hi").await, Ok("hi".into()));
}

#[actix_rt::test]
async fn nothing_enters_or_leaves_a_stopped_node() {
    let [a, b] = cluster();
    let a = node(&a, |payload: Bytes| if payload == "slow" { std::future::pending().boxed() } else { echo(payload) });
    let b = node(&b, echo);
    let (home, slow) = (address_of(&b), ask(&b, &a, "slow"));
    ask(&b, &a, "").await.unwrap();
    ask(&a, &b, "").await.unwrap();

    b.listen(Listening::Stopped).await.unwrap();
    assert_eq!(slow.await, Err(LinkError::EndpointStopped.in_flight()));
    assert_eq!(ask(&b, &a, "").now_or_never(), Some(Err(LinkError::EndpointStopped)));
    assert!(a.request(Lane::default(), &home.into(), TrustLevel::Cluster, Bytes::new()).await.is_err());
    assert!(b.connections().is_empty());

    b.listen(Listening::Default).await.unwrap();
    assert_eq!(ask(&b, &a, "out").await, Ok("out".into()));
    assert_eq!(ask(&a, &b, "in").await, Ok("in".into()));
}

#[actix_rt::test]
async fn a_stored_port_that_is_taken_is_bound_once_it_is_free() {
    let [a, b] = cluster();
    let other = UdpSocket::bind(any_port()).unwrap();
    let address = other.local_addr().unwrap();
    assert!(Transport::open(address, Listening::Default, &b, Arc::new(Open)).is_err());
    let b = Transport::open(any_port(), at(Ipv4Addr::LOCALHOST, address.port()), &b, Arc::new(Open)).unwrap();
    b.serve(Arc::new(echo));
    assert_eq!(b.listener(), ListenerStatus::WaitingFor(address));
    drop(other);
    until(async || b.listener() == ListenerStatus::At(address)).await;
    assert_eq!(ask(&node(&a, echo), &b, "hi").await, Ok("hi".into()));
}
