//! Which database a message reaches, when there is a choice of nodes and databases.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use duologue_cluster_tests::{Cluster, Node};

use crate::side::Side;

async fn a_dialog_stays_with_the_database_that_answered(nodes: &[Node; 2]) -> Result<()> {
    let [mut client, mut server] = Side::pair(nodes, "Pinned").await?;
    let (dialog, guid) = (client.converse(&mut server).await?, server.guid().await?);
    client.sql.wait_for_count(&format!("{} AND far_broker_instance = '{guid}'", dialog.endpoint()), 1).await?;

    let mut rival = Side::in_database(&nodes[0], "RivalDb", &server.service).await?;
    client.run("ALTER ROUTE Far WITH ADDRESS = 'LOCAL'").await?;
    client.send(&dialog, "pinned").await?;
    client.expect_held(&dialog, 1, &[&guid]).await?;
    client.converse(&mut rival).await?;
    client.run(&format!("ALTER ROUTE Far WITH ADDRESS = '{}'", server.address)).await?;
    server.expect(&dialog, &["pinned"]).await
}

async fn a_transport_route_reads_the_address_from_the_name(nodes: &[Node; 2]) -> Result<()> {
    let name = |node: &Node| format!("TCP://{}/Billing", node.ports.quic);
    let mut client = Side::in_database(&nodes[0], "TransportDb", &name(&nodes[0])).await?;
    let mut server = Side::in_database(&nodes[1], "TransportDb", &name(&nodes[1])).await?;
    for side in [&mut client, &mut server] {
        side.run("CREATE ROUTE ByName WITH ADDRESS = 'TRANSPORT'").await?;
    }
    let dialog = client.converse(&mut server).await?;
    server.deliver(&dialog, &mut client, "reply").await
}

async fn a_configuration_service_on_another_node_is_asked(nodes: &[Node; 2]) -> Result<()> {
    let mut client = Side::new(&nodes[0], "AskingClient").await?;
    let mut server = Side::new(&nodes[1], "AskingServer").await?;
    let (service, system) = ("SQL/ServiceBroker/BrokerConfiguration", "http://schemas.microsoft.com/SQL/ServiceBroker");
    let there = &server.address;
    client.run(&format!("CREATE ROUTE Advice WITH SERVICE_NAME = '{service}', ADDRESS = '{there}'")).await?;
    let advice = format!(
        "CREATE QUEUE Questions; CREATE SERVICE [{service}] ON QUEUE Questions ([{system}/BrokerConfigurationNotice]);
        CREATE ROUTE Back WITH SERVICE_NAME = '{system}/ServiceBroker', ADDRESS = '{}';",
        client.address
    );
    server.run(&advice).await?;
    let dialog = client.begin("'AskingServer'").await?;
    client.send(&dialog, "found").await?;
    client.expect_held(&dialog, 1, &["'AskingServer'", "configuration service"]).await?;

    server.sql.wait_for_count("Questions WHERE CAST(message_body AS nvarchar(max)) LIKE '%>AskingServer<%'", 1).await?;
    client.route_to(&server).await?;
    let answer = "DECLARE @h uniqueidentifier; RECEIVE @h = conversation_handle FROM Questions; END CONVERSATION @h";
    server.run(answer).await?;
    client.expect_held(&dialog, 1, &["'AskingServer'", "asked for a remote service binding"]).await?;
    server.sql.wait_for_count("Questions WHERE message_type_name LIKE '%/MissingRemoteServiceBinding'", 1).await?;
    server.run(answer).await?;
    server.expect(&dialog, &["found"]).await?;
    client.sql.wait_for_count("sys.conversation_endpoints WHERE is_system = 1", 0).await
}

#[tokio::test]
async fn routes_choose_the_node_and_msdb_the_database() -> Result<()> {
    let cluster = Cluster::start(["shop", "depot"]).await?;
    let nodes = &cluster.nodes;
    a_dialog_stays_with_the_database_that_answered(nodes).await?;
    a_transport_route_reads_the_address_from_the_name(nodes).await?;
    a_configuration_service_on_another_node_is_asked(nodes).await?;

    let [mut client, mut first] = Side::pair(nodes, "Sorted").await?;
    let mut second = Side::in_database(&nodes[1], "SecondDb", &first.service).await?;
    // Its route is to its own node, and still counts as the network.
    let mut neighbour = Side::new(&nodes[1], "Neighbour").await?;
    neighbour.route_to(&second).await?;
    second.route_to(&client).await?;
    for node in nodes {
        node.connect().await?.run("USE msdb; DROP ROUTE AutoCreatedLocal").await?;
    }
    let mut dialogs = Vec::new();
    for sender in [&mut client, &mut neighbour] {
        let dialog = sender.begin(&format!("'{}'", second.service)).await?;
        sender.send(&dialog, "sorted").await?;
        sender.expect_held(&dialog, 1, &["'SortedServer'", "'msdb'"]).await?;
        dialogs.push(dialog);
    }
    let options = format!("SERVICE_NAME = 'SortedServer', BROKER_INSTANCE = '{}'", second.guid().await?);
    nodes[1].connect().await?.run(&format!("USE msdb; CREATE ROUTE Sorted WITH {options}, ADDRESS = 'LOCAL'")).await?;
    for dialog in &dialogs {
        second.expect(dialog, &["sorted"]).await?;
    }
    ensure!(first.sql.count("sys.conversation_endpoints").await? == 0);
    // A target's message needs no route in msdb.
    second.deliver(&dialogs[0], &mut client, "reply").await
}

#[tokio::test]
async fn of_two_databases_that_got_the_first_message_the_second_to_answer_is_failed() -> Result<()> {
    let mut cluster = Cluster::start(["shop", "depot"]).await?;
    let [mut client, mut first] = Side::pair(&cluster.nodes, "Twice").await?;
    let mut second = Side::in_database(&cluster.nodes[1], "SecondDb", &first.service).await?;
    client.run("DROP ROUTE Far").await?;
    let dialog = client.begin("'TwiceServer'").await?;
    client.send(&dialog, "hello").await?;

    // Going back to a copy of the sender's folder loses the first acknowledgement for certain.
    let (shop, copy) = (&mut cluster.nodes[0], tempfile::tempdir()?);
    shop.kill().await?;
    copy_folder(&shop.data, copy.path())?;
    for target in [&mut first, &mut second] {
        shop.start().await?;
        client.reconnect(shop).await?;
        let options = format!("BROKER_INSTANCE = '{}', ADDRESS = '{}'", target.guid().await?, target.address);
        client.run(&format!("CREATE ROUTE Far WITH SERVICE_NAME = 'TwiceServer', {options}")).await?;
        target.expect(&dialog, &["hello"]).await?;
        if target.database != "SecondDb" {
            shop.kill().await?;
            fs::remove_dir_all(&shop.data)?;
            copy_folder(copy.path(), &shop.data)?;
        }
    }
    second.route_to(&client).await?;
    second.deliver(&dialog, &mut client, "mine").await?;
    first.send(&dialog, "no, mine").await?;
    first.expect(&dialog, &["-8495"]).await?;
    client.deliver(&dialog, &mut second, "yours").await
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let (entry, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if entry.is_dir() { copy_folder(&entry, &to.join(name))? } else { fs::copy(entry, to.join(name)).map(drop)? }
    }
    Ok(())
}
