//! The SQL examples of the README and of `docs/`.
//!
//! Each page has a node of its own, on which `duologue run` runs each `sql` block in turn, as a script. If a `text`
//! block follows with no prose between them, it is all that the script prints. Otherwise the script has to succeed.
//! A block with a `:connect` is run by `duologue test` instead, on nodes of its own.
//!
//! The tutorial's scripts are saved under the names in their first lines, and its `sh` blocks are run by a shell.
//! Examples for PostgreSQL are `pgsql` blocks, which `bridge::docs` runs.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use duologue_cluster_tests::{Cluster, Finished, PASSWORD_VARIABLE, Ports, Process, Sql, binary, duologue, repository};
use tempfile::TempDir;
use tokio::process::Command;

const TUTORIAL: &str = "docs/tutorial.md";

/// Where the tutorial's hub, shop and depot have their three ports each.
const TUTORIAL_PORTS: [u16; 3] = [14350, 14330, 14340];

#[derive(Debug, PartialEq)]
pub struct Example {
    pub line: usize,
    pub script: String,
    pub shown_output: Option<String>,
}

impl Example {
    fn check(&self, page: &Path, run: Finished) {
        let (printed, place) = (run.stdout + &run.stderr, format!("{}:{}", page.display(), self.line));
        match &self.shown_output {
            Some(shown) => {
                assert!(untimed(&printed) == untimed(shown), "the example at {place} prints:\n{printed}");
            }
            None => assert!(run.code == Some(0), "the example at {place} fails:\n{printed}"),
        }
    }
}

/// Without the times that `duologue test` gives.
fn untimed(output: &str) -> Vec<&str> {
    let lines = output.split('\n');
    lines
        .map(|line| line.rsplit_once(" (").filter(|_| line.starts_with("ok ")).map_or(line, |(name, _)| name))
        .collect()
}

/// The blocks in the language `wanted`.
pub fn examples(page: &str, wanted: &str) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    let mut lines = page.lines().zip(1..);
    let mut follows_script = false;
    while let Some((text, line)) = lines.next() {
        let Some(language) = text.trim().strip_prefix("```") else {
            follows_script &= text.trim().is_empty();
            continue;
        };
        let body = lines.by_ref().map(|(text, _)| text).take_while(|text| text.trim() != "```");
        let body: String = body.flat_map(|text| [text, "\n"]).collect();
        match (language, examples.last_mut()) {
            _ if language == wanted => examples.push(Example { line, script: body, shown_output: None }),
            ("text", Some(example)) if follows_script => example.shown_output = Some(body),
            _ => {}
        }
        follows_script = language == wanted;
    }
    examples
}

/// If the test passes, its output is only what the script has printed.
async fn run_as_test(script: &str) -> Result<Finished> {
    let mut run = Process::run(duologue().args(["test", "-"]), script).await?;
    if run.code == Some(0) {
        run.stdout = run.stdout.split_inclusive('\n').filter_map(|line| line.strip_prefix("     ")).collect();
    }
    Ok(run)
}

/// Gives the number of examples.
async fn check_page(page: &Path) -> Result<usize> {
    let (examples, data) = (examples(&fs::read_to_string(page)?, "sql"), tempfile::tempdir()?);
    for example in &examples {
        let run = if example.script.contains(":connect ") {
            run_as_test(&example.script).await?
        } else {
            Process::run(duologue().args(["run", "-", "--data"]).arg(data.path()), &example.script).await?
        };
        example.check(page, run);
    }
    Ok(examples.len())
}

#[tokio::test]
async fn every_example_runs_and_prints_what_is_shown() -> Result<()> {
    assert!(check_page(&repository().join("README.md")).await? > 0);
    for entry in fs::read_dir(repository().join("docs"))? {
        let page = entry?.path();
        if page.extension().is_some_and(|extension| extension == "md") && !page.ends_with(TUTORIAL) {
            check_page(&page).await?;
        }
    }
    Ok(())
}

/// Stands for the shell into which a reader types the tutorial's commands.
struct Terminal {
    /// They are killed before their folder is removed.
    nodes: Vec<Process>,
    exports: String,
    folder: TempDir,
}

impl Terminal {
    /// Gives `None` for an `export`, and for a node that is started in the background.
    async fn enter(&mut self, line: &str) -> Result<Option<Finished>> {
        if line.starts_with("export ") {
            self.exports = format!("{}{line}\n", self.exports);
            return Ok(None);
        }
        let mut shell = Command::new("bash");
        let script = format!("PATH=$0:$PATH\n{}exec {}", self.exports, line.trim_end_matches('&'));
        shell.arg("-c").arg(script).arg(binary().parent().context("the binary is in no folder")?);
        shell.current_dir(self.folder.path()).env_remove(PASSWORD_VARIABLE);
        if !line.ends_with('&') {
            return Ok(Some(Process::run(&mut shell, "").await?));
        }
        let mut node = Process::spawn(&mut shell)?;
        node.wait_for_output("Ready.").await?;
        self.nodes.push(node);
        Ok(None)
    }
}

#[tokio::test]
async fn the_tutorial_gets_a_reply_across_three_nodes_with_five_commands() -> Result<()> {
    let (page, ports) = (repository().join(TUTORIAL), [Ports::reserve()?, Ports::reserve()?, Ports::reserve()?]);
    let mut text = fs::read_to_string(&page)?;
    for (first, free) in TUTORIAL_PORTS.into_iter().zip(&ports) {
        for (offset, address) in [(0, free.sql), (1, free.quic), (2, free.http)] {
            text = text.replace(&format!("127.0.0.1:{}", first + offset), &address.to_string());
        }
    }
    let mut terminal = Terminal { nodes: Vec::new(), exports: String::new(), folder: tempfile::tempdir()? };
    for Example { script, .. } in examples(&text, "sql") {
        let name = script.lines().next().and_then(|line| line.strip_prefix("-- ")).context("a script has no name")?;
        assert!(!script.contains("ROUTE"), "{name} has a route");
        fs::write(terminal.folder.path().join(name), &script)?;
    }
    let password = text.split_once("PASSWORD='").and_then(|(_, rest)| rest.split('\'').next());
    let (password, [_, shop, depot]) = (password.context("no password is set")?, &ports);
    let mut counts = Vec::new();
    for example in examples(&text, "sh") {
        assert!(example.shown_output.is_some(), "line {} shows no output", example.line);
        let commands = example.script.replace("\\\n", "");
        counts.push(commands.lines().count());
        for line in commands.lines() {
            if let Some(run) = terminal.enter(line).await? {
                example.check(&page, run);
            }
        }
    }
    assert_eq!(counts, [5, 1]);

    // Every order of a dialog is shipped whole, also if the shop does not wait for the replies.
    let orders = "USE Shop; DECLARE @h uniqueidentifier; BEGIN TRAN;
        BEGIN DIALOG @h FROM SERVICE Shop TO SERVICE 'Depot';
        SEND ON CONVERSATION @h ('nuts'); SEND ON CONVERSATION @h (REPLICATE('x', 100)); END CONVERSATION @h; COMMIT";
    Sql::connect(shop.sql, password).await?.run(orders).await?;
    let mut at_depot = Sql::connect(depot.sql, password).await?;
    at_depot.wait_for_count("Depot.sys.conversation_endpoints WHERE state = 'CD'", 2).await?;
    assert_eq!(
        at_depot.column::<i32>("SELECT CAST(LEN(goods) AS int) FROM Depot.dbo.Shipments ORDER BY id").await?,
        [9, 4, 100]
    );
    Ok(())
}

/// A node on which all recipes have run.
async fn recipes() -> Result<(Cluster<1>, Sql)> {
    let cluster = Cluster::start(["a"]).await?;
    for example in examples(&fs::read_to_string(repository().join("docs/recipes.md"))?, "sql") {
        cluster.nodes[0].client(&["run", "-"], &example.script).await?.with_code(0)?;
    }
    let sql = cluster.nodes[0].connect().await?;
    Ok((cluster, sql))
}

#[tokio::test]
async fn the_recipes_take_a_second_request_on_a_dialog_and_leave_no_dialog_open() -> Result<()> {
    let (_cluster, mut sql) = recipes().await?;
    for (database, [from, to, contract, kind], body, then, done, count) in [
        ("Prices", ["Kiosk", "Office", "Enquiry", "Question"], "stalls", "EXEC Serve; EXEC Serve", "KioskQueue", 2),
        (
            "Bookings",
            ["Website", "Desk", "Booking", "Request"],
            r#"<book title="The Tempest" seats="1"/>"#,
            "",
            "WebsiteQueue",
            2,
        ),
        (
            "Wardrobe",
            ["Audited", "Auditor", "Auditing", "Changes"],
            r#"<changes><change login="sa"/></changes>"#,
            "",
            "History",
            4,
        ),
        ("Printing", ["Counter", "Printer", "PrintJob", "Ticket"], "B-7", "", "CounterQueue", 2),
    ] {
        sql.run(&format!("USE {database}")).await?;
        sql.wait_for_count("sys.conversation_endpoints WHERE state <> 'CD'", 0).await?;
        let send = format!("SEND ON CONVERSATION @h MESSAGE TYPE {kind} ('{body}');");
        let begin = format!(
            "DECLARE @h uniqueidentifier; BEGIN DIALOG @h FROM SERVICE {from} TO SERVICE '{to}' ON CONTRACT {contract};"
        );
        sql.run(&format!("BEGIN TRAN; {begin} {send} {send} COMMIT; {then}")).await?;
        sql.wait_for_count(done, count).await?;
        assert_eq!(sql.count("sys.conversation_endpoints WHERE state = 'CO'").await?, 2, "{database}");
    }
    Ok(())
}

#[tokio::test]
async fn the_outbox_replaces_a_failed_dialog_and_forgets_only_ids_that_cannot_come_again() -> Result<()> {
    let (_cluster, mut sql) = recipes().await?;
    sql.run(
        "USE Tickets; DECLARE @h uniqueidentifier;
        RECEIVE @h = conversation_handle FROM Printing; END CONVERSATION @h WITH ERROR = 1 DESCRIPTION = 'Jammed.'",
    )
    .await?;
    sql.wait_for_count("sys.conversation_endpoints WHERE state <> 'CD'", 0).await?;
    sql.run(
        "EXEC Relay 9, 'nine'; UPDATE Relayed SET relayed = '2020-01-01'; EXEC Relay 8, 'late'; EXEC Relay 9, 'nine'",
    )
    .await?;
    assert_eq!(sql.column::<String>("RECEIVE CAST(message_body AS varchar(9)) FROM Printing").await?, ["nine", "late"]);
    assert_eq!(sql.column::<i64>("SELECT id FROM Relayed ORDER BY id").await?, [8, 9]);
    Ok(())
}

#[test]
fn output_belongs_to_the_script_just_before_it() {
    let page = "```sql\nA\n```\n\n```text\na\n```\n```sql\nB\n```\nProse.\n```text\nb\n```\n";
    let first = Example { line: 1, script: "A\n".into(), shown_output: Some("a\n".into()) };
    assert_eq!(examples(page, "sql"), [first, Example { line: 8, script: "B\n".into(), shown_output: None }]);
}
