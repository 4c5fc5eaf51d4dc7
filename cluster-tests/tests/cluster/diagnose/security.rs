//! Faults of dialog security. A node outside the cluster is in `security/certificates.rs`.

use anyhow::{Context, Result};
use duologue_cluster_tests::{Cluster, Node};
use futures_util::future::try_join_all;

use super::{diagnose, expect_mended, sole_finding};
use crate::side::Side;

/// Each side has the certificate `Own`, and the other's as `Theirs`. [`try_fault`] has the names that begin with `$`.
struct Fault {
    at_client: bool,
    breaking: &'static str,
    finding: &'static str,
    mending: &'static str,
}

const FAULTS: &[Fault] = &[
    Fault {
        at_client: true,
        breaking: "ALTER CERTIFICATE Theirs WITH ACTIVE FOR BEGIN_DIALOG = OFF",
        finding: "binding's user owns no certificate",
        mending: "ALTER CERTIFICATE Theirs WITH ACTIVE FOR BEGIN_DIALOG = ON",
    },
    Fault {
        at_client: true,
        breaking: "ALTER CERTIFICATE Own WITH ACTIVE FOR BEGIN_DIALOG = OFF",
        finding: "initiating service's owner has no",
        mending: "ALTER CERTIFICATE Own WITH ACTIVE FOR BEGIN_DIALOG = ON",
    },
    Fault {
        at_client: false,
        breaking: "DROP CERTIFICATE Own",
        finding: "lacks the bound user's certificate",
        mending: "CREATE CERTIFICATE Own FROM $server_files",
    },
    Fault {
        at_client: false,
        breaking: "DROP CERTIFICATE Theirs",
        finding: "lacks a copy",
        mending: "CREATE CERTIFICATE Theirs AUTHORIZATION Peer FROM $client_file",
    },
    Fault {
        at_client: false,
        breaking: "DROP CERTIFICATE Own; CREATE CERTIFICATE Own AUTHORIZATION Peer FROM $server_files",
        finding: "lacks CONTROL",
        mending: "GRANT CONTROL ON SERVICE::$to TO Peer",
    },
];

async fn try_fault(nodes: &[Node; 2], name: &str, fault: &Fault) -> Result<()> {
    let ([mut client, mut server], folder) = (Side::pair(nodes, name).await?, tempfile::tempdir()?);
    let [client_file, server_file, key_file] = ["client.cer", "server.cer", "server.key"]
        .map(|name| format!("FILE = '{}'", folder.path().join(name).display()));
    let server_files = |way: &str| format!("{server_file} WITH PRIVATE KEY ({key_file}, {way} BY PASSWORD = 'hush')");
    let to = server.service.clone();
    for (side, files) in [(&mut client, &client_file), (&mut server, &server_files("ENCRYPTION"))] {
        side.run(&format!(
            "CREATE MASTER KEY; CREATE CERTIFICATE Own WITH SUBJECT = 'own'; BACKUP CERTIFICATE Own TO {files}"
        ))
        .await?;
    }
    for (side, file) in [(&mut client, &server_file), (&mut server, &client_file)] {
        side.run(&format!("CREATE USER Peer WITHOUT LOGIN; CREATE CERTIFICATE Theirs AUTHORIZATION Peer FROM {file}"))
            .await?;
    }
    server.run(&format!("GRANT SEND ON SERVICE::{to} TO Peer")).await?;
    client.run(&format!("CREATE REMOTE SERVICE BINDING Far TO SERVICE '{to}' WITH USER = Peer")).await?;
    client.converse(&mut server).await?;
    diagnose(&mut client, None, &[]).await?;

    let [breaking, mending] = [fault.breaking, fault.mending].map(|text| {
        text.replace("$to", &to)
            .replace("$client_file", &client_file)
            .replace("$server_files", &server_files("DECRYPTION"))
    });
    if fault.at_client { &mut client } else { &mut server }.run(&breaking).await?;
    let dialog = client.begin(&format!("'{to}'")).await?;
    client.send(&dialog, "secret").await?;
    sole_finding(&mut client, &dialog, "ERROR", fault.finding).await?;
    if fault.at_client { &mut client } else { &mut server }.run(&mending).await?;
    expect_mended(&mut client, &dialog, &mut server, "secret").await
}

#[tokio::test]
async fn each_certificate_that_a_binding_lacks_gives_its_finding() -> Result<()> {
    let cluster = Cluster::start(["shop", "depot"]).await?;
    let trials = FAULTS.iter().enumerate().map(async |(number, fault)| {
        try_fault(&cluster.nodes, &format!("Insecure{number}"), fault).await.context(fault.breaking)
    });
    try_join_all(trials).await.map(drop)
}
