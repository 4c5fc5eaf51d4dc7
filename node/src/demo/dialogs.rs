//! The scenes in which both nodes stay up.

use anyhow::Result;

use super::narrator::Narrator;
use crate::site::{GLANCE, Site};

const ORDERING: &str = "
    CREATE MESSAGE TYPE Request VALIDATION = NONE;
    CREATE MESSAGE TYPE Reply VALIDATION = NONE;
    CREATE CONTRACT Ordering (Request SENT BY INITIATOR, Reply SENT BY TARGET);";

const REFUNDS: &str = "CREATE CONTRACT Refunds (Request SENT BY INITIATOR);";

const NEXT_BODY: &str = "WAITFOR (RECEIVE TOP (1) CAST(message_body AS varchar(100)) FROM Inbox)";

pub async fn install(narrator: &Narrator, shop: &Site, depot: &Site) -> Result<()> {
    for (site, service, far_site, far_service) in [(shop, "Orders", depot, "Stock"), (depot, "Stock", shop, "Orders")] {
        let address = far_site.address;
        let objects = format!(
            "{ORDERING}
            CREATE QUEUE Inbox;
            CREATE SERVICE {service} ON QUEUE Inbox (Ordering);
            CREATE ROUTE To{far_service} WITH SERVICE_NAME = '{far_service}', ADDRESS = 'QUIC://{address}';"
        );
        site.create_database().await?;
        site.connect().await?.run(&objects).await?;
        narrator.event(site, &format!("has the service {service}, and a route to {far_service}")).await?;
    }
    Ok(())
}

/// The statement that begins a dialog, whose handle it leaves in `@dialog`.
pub fn begin_dialog(contract: &str) -> String {
    format!(
        "BEGIN DIALOG @dialog FROM SERVICE Orders TO SERVICE 'Stock'\n    ON CONTRACT {contract} WITH ENCRYPTION = OFF;"
    )
}

pub async fn request_and_reply(narrator: &Narrator, shop: &Site, depot: &Site) -> Result<()> {
    narrator.scene("A request and its reply", "Depot receives and answers in one transaction.").await?;
    let (mut at_shop, mut at_depot) = (shop.connect().await?, depot.connect().await?);
    request(narrator, shop, "Ordering", "Have you 40 brass hinges?").await?;

    let receive = "
        DECLARE @dialog uniqueidentifier, @body varchar(100);
        BEGIN TRANSACTION;
        WAITFOR (RECEIVE TOP (1) @dialog = conversation_handle, @body = CAST(message_body AS varchar(100)) FROM Inbox);";
    let reply = "SEND ON CONVERSATION @dialog MESSAGE TYPE Reply ('Yes, on shelf 12.');";
    let question = at_depot.text(&format!("{receive} {reply} COMMIT; SELECT @body;")).await?;
    narrator.quote(depot, "receives ", &question).await?;
    narrator.sql(depot, reply).await?;
    narrator.quote(shop, "receives ", &at_shop.text(NEXT_BODY).await?).await
}

pub async fn held_then_delivered(narrator: &Narrator, shop: &Site, depot: &Site) -> Result<()> {
    narrator.scene("A message that has to wait", "Shop uses a contract that Depot does not have yet.").await?;
    let (mut at_shop, mut at_depot) = (shop.connect().await?, depot.connect().await?);
    at_shop.run(REFUNDS).await?;
    request(narrator, shop, "Refunds", "Two hinges are bent.").await?;

    let status = "SELECT transmission_status FROM sys.transmission_queue
        WHERE service_contract_name = 'Refunds' AND transmission_status <> ''";
    narrator.quote(shop, "holds it in sys.transmission_queue:\n", &at_shop.text(status).await?).await?;

    let mend = format!("{REFUNDS}\nALTER SERVICE Stock (ADD CONTRACT Refunds);");
    narrator.sql(depot, &mend).await?;
    at_depot.run(&mend).await?;
    narrator.quote(depot, "receives ", &at_depot.text(NEXT_BODY).await?).await?;
    while at_shop.count("sys.transmission_queue").await? > 0 {
        tokio::time::sleep(GLANCE).await;
    }
    narrator.event(shop, "holds nothing any more, and nobody had to send it again").await
}

async fn request(narrator: &Narrator, shop: &Site, contract: &str, body: &str) -> Result<()> {
    let sql = format!("{}\nSEND ON CONVERSATION @dialog MESSAGE TYPE Request ('{body}');", begin_dialog(contract));
    narrator.sql(shop, &sql).await?;
    shop.connect().await?.run(&format!("DECLARE @dialog uniqueidentifier; {sql}")).await
}
