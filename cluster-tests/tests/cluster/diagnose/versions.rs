//! A far node whose probes have another format.

use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use duologue_cluster_tests::Cluster;
use duologue_transport::Caller;
use duologue_transport::{BoxFuture, Handler, Identity};

use super::diagnose;
use crate::side::Side;
use crate::stand_in::listen_as;

/// Answers all with what was, in protocol version 1, a report that the service is there and nothing is wrong.
struct OldNode;

impl Handler for OldNode {
    fn handle(&self, _: &Caller, _: Bytes) -> BoxFuture<'static, Bytes> {
        Box::pin(async { Bytes::from_static(&[0, 2]) })
    }
}

#[actix_rt::test]
async fn a_node_of_another_version_is_said_to_tell_nothing() -> Result<()> {
    let cluster = Cluster::start(["shop"]).await?;
    let (transport, address) = listen_as(&Identity::load(&cluster.nodes[0].certs)?)?;
    transport.serve(Arc::new(OldNode));
    let mut client = Side::new(&cluster.nodes[0], "Orders").await?;
    client.run(&format!("CREATE ROUTE Far WITH SERVICE_NAME = 'Stock', ADDRESS = 'QUIC://{address}'")).await?;
    let dialog = client.begin("'Stock'").await?;
    let findings = diagnose(&mut client, Some(&dialog), &["of another version"]).await?;
    ensure!(findings[0][0] == "INFO", "{findings:?}");
    Ok(())
}
