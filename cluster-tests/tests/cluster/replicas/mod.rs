//! Replica sets of real processes.

mod clients;
mod failovers;
mod operations;
mod refusals;

use std::fs;

use anyhow::Result;
use duologue_cluster_tests::{Node, Sql};

/// A dialog within one database, whose messages wait in `Inbox`.
const SHOP: &str = "
    CREATE DATABASE Shop;
    EXEC ('USE Shop;
        CREATE QUEUE Inbox;
        CREATE SERVICE Till ON QUEUE Inbox ([DEFAULT]);
        DECLARE @dialog uniqueidentifier;
        BEGIN DIALOG @dialog FROM SERVICE Till TO SERVICE ''Till'' WITH ENCRYPTION = OFF;
        SELECT @dialog AS handle INTO Dialog;');";

async fn send(sql: &mut Sql, count: u32) -> Result<()> {
    let batch = format!(
        "USE Shop;
        DECLARE @dialog uniqueidentifier = (SELECT handle FROM Dialog), @sent int = 0;
        WHILE @sent < {count} BEGIN SEND ON CONVERSATION @dialog ('hinge'); SET @sent += 1; END"
    );
    Ok(sql.run(&batch).await?)
}

async fn lose_disk(node: &mut Node) -> Result<()> {
    node.kill().await?;
    Ok(fs::remove_dir_all(&node.data)?)
}
