//! No client, and no lack of memory, disk or files, stops a node.

mod connections;
mod disk;
#[cfg(target_os = "linux")]
mod memory;
mod process;

use duologue_cluster_tests::SqlError;

/// A service `Worker` on the queue `Jobs`, and a dialog to it in the table `Dialog`.
const SHOP: &str = "CREATE DATABASE Shop; USE Shop; CREATE QUEUE Jobs; CREATE SERVICE Worker ON QUEUE Jobs ([DEFAULT]);
    DECLARE @h uniqueidentifier; BEGIN DIALOG @h FROM SERVICE Worker TO SERVICE 'Worker'; SELECT @h AS handle INTO Dialog;";
const HANDLE: &str = "DECLARE @h uniqueidentifier = (SELECT handle FROM Dialog);";

fn number_of<T>(outcome: Result<T, SqlError>) -> Option<u32> {
    outcome.err().map(|error| error.code().unwrap_or_else(|| panic!("the connection has failed: {error}")))
}

/// A `varchar(max)`.
fn repeated(text: &str, times: impl std::fmt::Display) -> String {
    format!("REPLICATE(CAST('{text}' AS varchar(max)), {times})")
}
