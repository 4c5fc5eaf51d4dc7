//! Breaks a working dialog in each way that `duologue.diagnose` knows, and mends it with the fix that it gives.

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{Cluster, Node, PASSWORD, PASSWORD_VARIABLE, Ports, Process, duologue, wait_for};
use futures_util::future::try_join_all;

use crate::side::{Dialog, Side};

/// [`try_fault`] has the names that begin with `$`.
#[derive(Clone, Copy)]
struct Fault {
    at_client: bool,
    /// Batches, parted by `GO`.
    breaking: &'static str,
    /// A first message gets through before the fault.
    has_begun: bool,
    /// Run at the server once the message is in its queue.
    afterwards: &'static str,
    /// Words of each finding, in order.
    findings: &'static [&'static str],
    /// What the user must do, where the fix is not all.
    mending: &'static str,
}

const AT_SERVER: Fault =
    Fault { at_client: false, breaking: "", has_begun: false, afterwards: "", findings: &[], mending: "" };
const AT_CLIENT: Fault = Fault { at_client: true, ..AT_SERVER };
const ROUTE_AGAIN: &str = "CREATE ROUTE Far WITH SERVICE_NAME = '$to', ADDRESS = '$server'";
const STUMBLE: &str = "DECLARE @n int; BEGIN TRAN; RECEIVE @n = 1 FROM Inbox; ROLLBACK";

const FAULTS: &[Fault] = &[
    Fault { breaking: "ALTER DATABASE CURRENT SET DISABLE_BROKER", findings: &["is disabled"], ..AT_CLIENT },
    Fault { breaking: "ALTER DATABASE CURRENT SET DISABLE_BROKER", findings: &["is disabled"], ..AT_SERVER },
    Fault { breaking: "DROP ROUTE Far", findings: &["a route to it is missing"], mending: ROUTE_AGAIN, ..AT_CLIENT },
    Fault {
        breaking: "DROP ROUTE Far; DROP ROUTE AutoCreatedLocal",
        findings: &["No route"],
        mending: ROUTE_AGAIN,
        ..AT_CLIENT
    },
    Fault {
        breaking: "ALTER ROUTE Far WITH LIFETIME = 1; WAITFOR DELAY '0:0:1.1'",
        findings: &["has expired"],
        ..AT_CLIENT
    },
    Fault { breaking: "ALTER ROUTE Far WITH SERVICE_NAME = '$TO'", findings: &["another case"], ..AT_CLIENT },
    Fault {
        breaking: "ALTER ROUTE Far WITH ADDRESS = 'QUIC://$silent'",
        findings: &["cannot be reached"],
        mending: "ALTER ROUTE Far WITH ADDRESS = '$server'",
        ..AT_CLIENT
    },
    Fault {
        breaking: "ALTER ROUTE Far WITH BROKER_INSTANCE = '11111111-1111-1111-1111-111111111111'",
        findings: &["has the broker GUID"],
        mending: "ALTER ROUTE Far WITH BROKER_INSTANCE = '$guid'",
        ..AT_CLIENT
    },
    Fault {
        breaking: "DROP SERVICE $to",
        findings: &["has the service"],
        mending: "CREATE SERVICE $to ON QUEUE Inbox (Chat)",
        ..AT_SERVER
    },
    Fault { breaking: "DROP ROUTE Far", findings: &["no route back"], ..AT_SERVER },
    Fault { breaking: "$drop_chat", findings: &["has no contract"], ..AT_SERVER },
    Fault { breaking: "ALTER SERVICE $to (DROP CONTRACT Chat)", findings: &["does not list"], ..AT_SERVER },
    Fault {
        breaking: "$drop_chat DROP MESSAGE TYPE Memo",
        findings: &["no message type", "has no contract"],
        ..AT_SERVER
    },
    Fault {
        breaking: "$drop_chat CREATE CONTRACT Chat ([DEFAULT] SENT BY ANY); $list_chat",
        findings: &["does not include"],
        ..AT_SERVER
    },
    Fault {
        breaking: "$drop_chat CREATE CONTRACT Chat (Memo SENT BY TARGET, [DEFAULT] SENT BY ANY); $list_chat",
        findings: &["does not let the initiator"],
        ..AT_SERVER
    },
    Fault {
        breaking: "ALTER MESSAGE TYPE Memo VALIDATION = WELL_FORMED_JSON",
        findings: &["validation JSON"],
        ..AT_SERVER
    },
    Fault {
        breaking: "ALTER QUEUE Inbox WITH STATUS = OFF",
        has_begun: true,
        findings: &["switched off"],
        ..AT_SERVER
    },
    Fault { breaking: "ALTER QUEUE Inbox WITH STATUS = OFF", findings: &["switched off"], ..AT_CLIENT },
    Fault { breaking: "ALTER QUEUE Inbox WITH MAX_MESSAGES = 1", findings: &["is full"], ..AT_SERVER },
    Fault {
        breaking: "ALTER QUEUE Inbox WITH POISON_MESSAGE_HANDLING (MAX_ATTEMPTS = 1)",
        afterwards: STUMBLE,
        findings: &["rolled back"],
        ..AT_SERVER
    },
    Fault {
        breaking: "ALTER QUEUE Inbox WITH POISON_MESSAGE_HANDLING (ACTION = PARK, MAX_ATTEMPTS = 1)",
        afterwards: STUMBLE,
        findings: &["is parked"],
        ..AT_SERVER
    },
    Fault {
        breaking: "CREATE PROCEDURE Reader AS THROW 50000, 'no prices', 1 GO $activate",
        findings: &["no prices"],
        mending: "$working_reader",
        ..AT_SERVER
    },
    Fault {
        breaking: "CREATE PROCEDURE Reader AS RETURN GO $activate",
        findings: &["has not run RECEIVE"],
        mending: "$working_reader",
        ..AT_SERVER
    },
    Fault {
        breaking: "CREATE PROCEDURE Reader AS RETURN GO $working_reader GO $activate; ALTER QUEUE Inbox WITH ACTIVATION (STATUS = OFF)",
        findings: &["activation is off"],
        ..AT_SERVER
    },
];

/// Level, node, database, problem and fix.
type Finding = Vec<String>;

async fn diagnose(side: &mut Side, dialog: Option<&Dialog>, words: &[&str]) -> Result<Vec<Finding>> {
    let batch =
        dialog.map_or("EXEC duologue.diagnose".to_owned(), |its| format!("{} EXEC duologue.diagnose @h", its.handle()));
    wait_for(&format!("findings with {words:?}"), async || {
        let findings = side.sql.texts(&batch).await?;
        let fit = findings.len() == words.len()
            && findings.iter().zip(words).all(|(finding, words)| finding[3].contains(words));
        ensure!(fit, "they are {findings:#?}");
        Ok(findings)
    })
    .await
}

/// The first node is the one that was asked.
async fn apply(findings: &[Finding], nodes: &[Node]) -> Result<()> {
    for finding in findings.iter().filter(|finding| !finding[4].is_empty()) {
        let named = nodes.iter().find(|node| node.ports.quic.to_string() == finding[1]);
        let node = named.or(nodes.first().filter(|_| finding[1] == "local")).context("the node is not known")?;
        node.connect().await?.run(&finding[4]).await.with_context(|| finding[4].clone())?;
    }
    Ok(())
}

async fn try_fault(nodes: &[Node; 2], name: &str, fault: Fault) -> Result<()> {
    let ([mut client, mut server], silent) = (Side::pair(nodes, name).await?, Ports::reserve()?);
    let activate =
        "ALTER QUEUE Inbox WITH ACTIVATION (PROCEDURE_NAME = Reader, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER)";
    let names = [
        ("$drop_chat", "ALTER SERVICE $to (DROP CONTRACT Chat); DROP CONTRACT Chat;".to_owned()),
        ("$list_chat", "ALTER SERVICE $to (ADD CONTRACT Chat);".to_owned()),
        ("$activate", activate.to_owned()),
        ("$working_reader", "ALTER PROCEDURE Reader AS DECLARE @n int; RECEIVE @n = 1 FROM Inbox".to_owned()),
        ("$to", server.service.clone()),
        ("$TO", server.service.to_uppercase()),
        ("$server", server.address.clone()),
        ("$guid", server.guid().await?),
        ("$silent", silent.quic.to_string()),
    ];
    let change = async |side: &mut Side, text: &str| {
        for batch in names.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value)).split(" GO ") {
            side.run(batch).await?;
        }
        anyhow::Ok(())
    };
    let dialog = match fault.has_begun {
        true => client.converse(&mut server).await?,
        false => client.begin(&format!("'{}' ON CONTRACT Chat", server.service)).await?,
    };
    diagnose(&mut client, Some(&dialog), &[]).await?;

    change(if fault.at_client { &mut client } else { &mut server }, fault.breaking).await?;
    client.on(&dialog, "SEND ON CONVERSATION @h MESSAGE TYPE Memo ('memo')").await?;
    if !fault.afterwards.is_empty() {
        server.sql.wait_for_count("Inbox", 1).await?;
        server.run(fault.afterwards).await?;
    }
    let findings = diagnose(&mut client, Some(&dialog), fault.findings).await?;
    diagnose(&mut client, None, fault.findings).await?;
    let database = if fault.at_client { &client.database } else { &server.database };
    ensure!(findings.iter().all(|finding| finding[4].is_empty() || finding[2] == *database), "{findings:?}");

    change(if fault.at_client { &mut client } else { &mut server }, fault.mending).await?;
    apply(&findings, nodes).await?;
    if fault.breaking.contains("$activate") {
        server.sql.wait_for_count("duologue.queues WHERE messages_received = 1", 1).await?;
    } else {
        server.expect(&dialog, &["memo"]).await?;
    }
    server.deliver(&dialog, &mut client, "reply").await?;
    diagnose(&mut client, None, &[]).await.map(drop)
}

#[tokio::test]
async fn each_fault_gives_its_finding_and_its_fix_lets_the_message_through() -> Result<()> {
    let cluster = Cluster::start(["shop", "depot"]).await?;
    let trials = FAULTS.iter().enumerate().map(async |(number, fault)| {
        try_fault(&cluster.nodes, &format!("Fault{number}"), *fault).await.context(fault.breaking)
    });
    try_join_all(trials).await.map(drop)
}

#[tokio::test]
async fn a_probe_finds_its_way_through_a_forwarder_and_back() -> Result<()> {
    let cluster = Cluster::start(["shop", "hub", "depot"]).await?;
    let [shop, hub, depot] = &cluster.nodes;
    let mut client = Side::new(shop, "Orders").await?;
    depot.connect().await?.run("CREATE DATABASE Depot").await?;
    client.run(&hub.route("Stock")).await?;
    let mut at_hub = hub.connect().await?;
    at_hub.run(&format!("USE msdb; {}", shop.route("Stock"))).await?;
    shop.connect().await?.run(&format!("USE msdb; {}", hub.route("Stock"))).await?;
    let dialog = client.begin("'Stock'").await?;
    client.send(&dialog, "hello").await?;

    for _hub_then_shop in 0..2 {
        apply(&diagnose(&mut client, Some(&dialog), &["does not forward"]).await?, &cluster.nodes).await?;
    }
    diagnose(&mut client, Some(&dialog), &["form a loop"]).await?;
    at_hub.run(&format!("DROP ROUTE ToStock; {}", depot.route("Stock"))).await?;
    client.run("USE master; ALTER ENDPOINT Forwarder STATE = STOPPED; USE OrdersDb").await?;
    for words in ["endpoint is stopped", "has no service", "'Depot' has no route back", "'msdb' has no route back"] {
        apply(&diagnose(&mut client, Some(&dialog), &[words]).await?, &cluster.nodes).await?;
    }
    diagnose(&mut client, Some(&dialog), &[]).await?;
    let echo = "USE Depot; DECLARE @h uniqueidentifier; WAITFOR (RECEIVE @h = conversation_handle FROM [Stock queue]);
                SEND ON CONVERSATION @h ('echo')";
    depot.connect().await?.run(echo).await?;
    client.expect(&dialog, &["echo"]).await
}

#[tokio::test]
async fn locks_leaks_and_certificates_are_warnings_and_only_an_error_fails_the_command() -> Result<()> {
    let cluster = Cluster::start(["shop"]).await?;
    let node = &cluster.nodes[0];
    let command = async || {
        let mut command = duologue();
        command.args(["diagnose", "--server", &node.ports.sql.to_string()]).env(PASSWORD_VARIABLE, PASSWORD);
        Process::run(&mut command, "").await
    };
    let mut side = Side::new(node, "Orders").await?;
    ensure!(command().await?.stdout == "Nothing is wrong.\n");

    side.run(
        "DECLARE @h uniqueidentifier, @n int = 0;
        WHILE @n < 101
        BEGIN
            BEGIN DIALOG @h FROM SERVICE Orders TO SERVICE 'Orders';
            SEND ON CONVERSATION @h ('job');
            END CONVERSATION @h;
            SELECT @h = conversation_handle FROM Inbox WHERE message_body IS NOT NULL;
            IF @n < 100 RECEIVE TOP (1) @h = conversation_handle FROM Inbox WHERE conversation_handle = @h;
            SET @n += 1;
        END",
    )
    .await?;
    apply(&diagnose(&mut side, None, &["leaks endpoints"]).await?, &cluster.nodes).await?;
    ensure!(side.sql.count("Inbox").await? == 2, "the fix must spare the unread message");

    let mut holder = node.connect().await?;
    holder.run("USE OrdersDb; BEGIN TRAN; RECEIVE * FROM Inbox").await?;
    apply(&diagnose(&mut side, None, &["has held the conversation group"]).await?, &cluster.nodes).await?;
    ensure!(
        side.sql.column::<String>("WAITFOR (RECEIVE CAST(message_body AS varchar(9)) FROM Inbox)").await? == ["job"]
    );

    let day: String = side.sql.value("SELECT CONVERT(char(8), GETUTCDATE() + 9, 112)").await?;
    side.run(&format!("CREATE MASTER KEY; CREATE CERTIFICATE Own WITH SUBJECT = 'own', EXPIRY_DATE = '{day}'")).await?;
    let renew = ["certs", "--renew", "--days", "9", "shop", "--dir"];
    ensure!(Process::run(duologue().args(renew).arg(cluster.certs()), "").await?.code == Some(0));
    diagnose(&mut side, None, &["node's certificate expires", "'Own' expires"]).await?;
    ensure!(command().await?.code == Some(0));

    side.run("ALTER QUEUE Inbox WITH STATUS = OFF").await?;
    let failed = command().await?;
    ensure!(failed.code == Some(1) && failed.stdout.contains("Fix: USE [OrdersDb]; ALTER QUEUE"), "{}", failed.stdout);
    Ok(())
}
