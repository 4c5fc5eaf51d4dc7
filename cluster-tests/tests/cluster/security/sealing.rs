//! A forwarder that is in the cluster, keeps all that it is given, and may change it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use bytes::Bytes;
use duologue_cluster_tests::Cluster;
use duologue_transport::Caller;
use duologue_transport::{BoxFuture, Handler, Identity, Lane, Network, PeerAddress, Transport, TrustLevel};
use parking_lot::Mutex;

use super::{bind, open_site, receive, send};
use crate::stand_in::listen_as;

struct Spy {
    transport: Transport,
    next: PeerAddress,
    seen: Mutex<Vec<u8>>,
    tampers: AtomicBool,
}

impl Spy {
    fn start(identity: &Identity, next: PeerAddress) -> Result<(Arc<Self>, String)> {
        let (transport, address) = listen_as(identity)?;
        let spy = Arc::new(Self { transport, next, seen: Mutex::default(), tampers: AtomicBool::new(false) });
        spy.transport.serve(spy.clone());
        Ok((spy, format!("QUIC://{address}")))
    }

    fn has_seen(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.seen.lock()).contains(text)
    }
}

impl Handler for Spy {
    fn handle(&self, _: &Caller, payload: Bytes) -> BoxFuture<'static, Bytes> {
        self.seen.lock().extend_from_slice(&payload);
        let mut payload = payload.to_vec();
        if self.tampers.load(Ordering::Relaxed) {
            *payload.last_mut().unwrap() ^= 1;
        }
        let response = self.transport.request(Lane::default(), &self.next, TrustLevel::Cluster, payload.into());
        Box::pin(async { response.await.unwrap_or_default() })
    }
}

#[actix_rt::test]
async fn a_forwarder_can_neither_read_nor_change_a_bound_dialog() -> Result<()> {
    let cluster = Cluster::start(["shop", "hub", "depot"]).await?;
    let [shop, hub, depot] = &cluster.nodes;
    let (mut at_shop, mut at_depot) =
        (open_site(shop, "Orders", "Stock", hub).await?, open_site(depot, "Stock", "Orders", hub).await?);
    let endpoint = format!("Hub STATE = STARTED AS TCP (LISTENER_PORT = {})", hub.ports.quic.port());
    let forward = format!("CREATE ENDPOINT {endpoint} FOR SERVICE_BROKER (MESSAGE_FORWARDING = ENABLED)");
    hub.connect()
        .await?
        .run(&format!("{forward}; USE msdb; {} {}", depot.route("Stock"), shop.route("Orders")))
        .await?;
    // All that the real forwarder gets, from either side, passes the spy first.
    let (spy, address) = Spy::start(&Identity::load(&hub.certs)?, hub.ports.quic.into())?;
    at_shop.run(&format!("ALTER ROUTE ToStock WITH ADDRESS = '{address}'")).await?;
    at_depot.run(&format!("ALTER ROUTE ToOrders WITH ADDRESS = '{address}'")).await?;
    send(&mut at_shop, "ON", "'postcard'").await?;
    assert!(receive(&mut at_depot).await? == "postcard" && spy.has_seen("postcard"));

    bind(&mut at_shop, &mut at_depot).await?;
    for anonymous in ["OFF", "ON"] {
        at_shop.run(&format!("ALTER REMOTE SERVICE BINDING Stock WITH ANONYMOUS = {anonymous}")).await?;
        send(&mut at_shop, "OFF", "REPLICATE(CAST('secret' AS varchar(max)), 200000)").await?;
        let echo = "DECLARE @h uniqueidentifier, @body varbinary(max);
            WAITFOR (RECEIVE @h = conversation_handle, @body = message_body FROM Inbox); SEND ON CONVERSATION @h (@body)";
        at_depot.run(echo).await?;
        assert!(receive(&mut at_shop).await? == "secret".repeat(200_000));
        at_depot.run("GRANT SEND ON SERVICE::Stock TO public").await?;
    }
    at_depot.wait_for_count("sys.transmission_queue", 0).await?;

    spy.tampers.store(true, Ordering::Relaxed);
    send(&mut at_shop, "OFF", "'secret'").await?;
    at_shop.wait_for_status("was changed on the way").await?;
    let findings = at_shop.texts("EXEC duologue.diagnose").await?;
    assert!(matches!(&findings[..], [only] if only[3].contains("was changed on the way")), "{findings:?}");
    assert_eq!(at_depot.count("Inbox").await?, 0);
    spy.tampers.store(false, Ordering::Relaxed);
    assert!(receive(&mut at_depot).await? == "secret" && !spy.has_seen("secret"));
    spy.transport.close();
    Ok(())
}
