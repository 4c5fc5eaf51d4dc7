//! One side of a dialog between real nodes: a database of its own with one service, so that many cases share a cluster.

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{Node, Sql, wait_for};

/// A conversation's id, which is the same at both of its ends.
pub struct Dialog(String);

impl Dialog {
    /// Declares `@h` as the handle in the current database.
    pub fn handle(&self) -> String {
        format!("DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM {});", self.endpoint())
    }

    pub fn endpoint(&self) -> String {
        format!("sys.conversation_endpoints WHERE conversation_id = '{}'", self.0)
    }

    fn unsent(&self) -> String {
        format!(
            "sys.transmission_queue WHERE conversation_handle IN (SELECT conversation_handle FROM {})",
            self.endpoint()
        )
    }
}

pub struct Side {
    pub sql: Sql,
    pub service: String,
    pub database: String,
    pub address: String,
}

impl Side {
    pub async fn new(node: &Node, service: &str) -> Result<Self> {
        Self::in_database(node, &format!("{service}Db"), service).await
    }

    /// The service reads `Inbox`, and accepts the contracts `DEFAULT` and `Chat`, which adds the type `Memo`.
    pub async fn in_database(node: &Node, database: &str, service: &str) -> Result<Self> {
        let mut sql = node.connect().await?;
        sql.run(&format!("CREATE DATABASE {database}")).await?;
        sql.run(&format!("USE {database}")).await?;
        sql.run(&format!(
            "CREATE MESSAGE TYPE Memo; CREATE CONTRACT Chat (Memo SENT BY ANY, [DEFAULT] SENT BY ANY);
            CREATE QUEUE Inbox; CREATE SERVICE [{service}] ON QUEUE Inbox (Chat, [DEFAULT]);"
        ))
        .await?;
        let address = format!("QUIC://{}", node.ports.quic);
        Ok(Self { sql, service: service.to_owned(), database: database.to_owned(), address })
    }

    /// A client on the first node and a server on the second, each with the route `Far` to the other.
    pub async fn pair(nodes: &[Node; 2], name: &str) -> Result<[Self; 2]> {
        let mut client = Self::new(&nodes[0], &format!("{name}Client")).await?;
        let mut server = Self::new(&nodes[1], &format!("{name}Server")).await?;
        client.route_to(&server).await?;
        server.route_to(&client).await?;
        Ok([client, server])
    }

    /// On the same node, after its restart.
    pub async fn reconnect(&mut self, node: &Node) -> Result<()> {
        self.sql = node.connect().await?;
        self.run(&format!("USE {}", self.database)).await
    }

    pub async fn route_to(&mut self, far: &Self) -> Result<()> {
        self.run(&format!("CREATE ROUTE Far WITH SERVICE_NAME = '{}', ADDRESS = '{}'", far.service, far.address)).await
    }

    pub async fn run(&mut self, batch: &str) -> Result<()> {
        self.sql.run(batch).await.with_context(|| format!("in {}: {batch}", self.database))
    }

    /// Runs a batch in which `@h` is this side's handle.
    pub async fn on(&mut self, dialog: &Dialog, batch: &str) -> Result<()> {
        self.run(&format!("{} {batch}", dialog.handle())).await
    }

    pub async fn guid(&mut self) -> Result<String> {
        self.sql.value("SELECT CAST(service_broker_guid AS char(36)) FROM sys.databases WHERE name = DB_NAME()").await
    }

    /// `rest` is what follows TO SERVICE.
    pub async fn begin(&mut self, rest: &str) -> Result<Dialog> {
        let batch = format!(
            "DECLARE @h uniqueidentifier; BEGIN DIALOG @h FROM SERVICE [{}] TO SERVICE {rest};
            SELECT CAST(conversation_id AS char(36)) FROM sys.conversation_endpoints WHERE conversation_handle = @h",
            self.service
        );
        self.sql.value(&batch).await.map(Dialog)
    }

    /// A dialog on `Chat` whose first message has been received and acknowledged.
    pub async fn converse(&mut self, target: &mut Self) -> Result<Dialog> {
        let dialog = self.begin(&format!("'{}' ON CONTRACT Chat", target.service)).await?;
        self.deliver(&dialog, target, "hello").await.map(|()| dialog)
    }

    pub async fn send(&mut self, dialog: &Dialog, text: &str) -> Result<()> {
        self.on(dialog, &format!("SEND ON CONVERSATION @h ('{text}')")).await
    }

    pub async fn deliver(&mut self, dialog: &Dialog, receiver: &mut Self, text: &str) -> Result<()> {
        self.send(dialog, text).await?;
        self.expect_unsent(dialog, 0).await?;
        receiver.expect(dialog, &[text]).await
    }

    pub async fn expect(&mut self, dialog: &Dialog, expected: &[&str]) -> Result<()> {
        let received = self.receive(dialog, expected.len()).await?;
        ensure!(received == expected, "{} received {received:?}, and not {expected:?}", self.database);
        Ok(())
    }

    /// Waits until the dialog has this many messages, and receives them. Each is its text, `end`, or an Error's code.
    pub async fn receive(&mut self, dialog: &Dialog, count: usize) -> Result<Vec<String>> {
        let queued =
            format!("Inbox WHERE conversation_handle IN (SELECT conversation_handle FROM {})", dialog.endpoint());
        self.sql.wait_for_count(&queued, count.try_into()?).await?;
        let receive = format!(
            "{} DECLARE @got TABLE (place int IDENTITY, type sysname, body varbinary(max));
            RECEIVE message_type_name, message_body FROM Inbox INTO @got WHERE conversation_handle = @h;
            SELECT CASE WHEN type LIKE '%/EndDialog' THEN 'end'
                WHEN type LIKE '%/Error' THEN CAST(body AS xml).value('(/*:Error/*:Code)[1]', 'varchar(20)')
                ELSE CAST(body AS varchar(20)) END
            FROM @got ORDER BY place",
            dialog.handle()
        );
        Ok(self.sql.column(&receive).await?)
    }

    /// `gone` stands for no endpoint.
    pub async fn expect_state(&mut self, dialog: &Dialog, expected: &str) -> Result<()> {
        let query = format!("SELECT ISNULL((SELECT CAST(state AS varchar(4)) FROM {}), 'gone')", dialog.endpoint());
        wait_for(&format!("the state {expected} in {}", self.database), async || {
            let state = self.sql.value::<String>(&query).await?;
            ensure!(state == expected, "it is {state}");
            Ok(())
        })
        .await
    }

    pub async fn expect_unsent(&mut self, dialog: &Dialog, rows: i32) -> Result<()> {
        self.sql.wait_for_count(&dialog.unsent(), rows).await
    }

    /// Waits until the dialog's rows and GET_TRANSMISSION_STATUS all give one status, which has these words.
    pub async fn expect_held(&mut self, dialog: &Dialog, rows: usize, words: &[impl AsRef<str>]) -> Result<()> {
        let query = format!(
            "{} SELECT transmission_status FROM {}; SELECT GET_TRANSMISSION_STATUS(@h)",
            dialog.handle(),
            dialog.unsent()
        );
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        wait_for(&format!("{rows} rows held with {words:?} in {}", self.database), async || {
            let statuses = self.sql.column::<String>(&query).await?;
            let is_one = statuses.len() == rows + 1 && statuses.iter().all(|status| *status == statuses[0]);
            ensure!(is_one && words.iter().all(|word| statuses[0].contains(word)), "the statuses are {statuses:?}");
            Ok(())
        })
        .await
    }
}
