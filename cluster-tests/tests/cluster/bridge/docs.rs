//! The examples of docs/postgresql.md, in their order and as they are printed, but for their ports.

use std::fs;

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{Cluster, PASSWORD, PASSWORD_VARIABLE, Process, binary, repository, wait_for};
use tokio::process::Command;

use super::postgres::{Postgres, Session};
use super::{AT_WORK, wait_for_log};
use crate::docs::{Example, examples};

fn shell(line: &str) -> Result<Command> {
    let mut shell = Command::new("bash");
    shell.args(["-o", "pipefail", "-c", &format!("PATH=$0:$PATH\n{line}")]).env(PASSWORD_VARIABLE, PASSWORD);
    shell.arg(binary().parent().context("the binary is in no folder")?);
    Ok(shell)
}

/// One that shows its output is repeated until it prints that, since messages take a moment.
async fn type_into_psql(url: &str, example: &Example) -> Result<()> {
    let run = async || {
        let mut psql = Command::new("psql");
        psql.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", url]).env("LC_ALL", "C");
        Process::run(&mut psql, &example.script).await?.with_code(0)
    };
    let Some(shown) = &example.shown_output else { return run().await.map(drop) };
    wait_for("the output that is shown", async || {
        let printed = run().await?;
        ensure!(printed.trim_end().lines().map(str::trim_end).eq(shown.lines()), "it prints:\n{printed}");
        Ok(())
    })
    .await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_order_goes_from_one_database_to_another_and_back() -> Result<()> {
    let (cluster, postgres) = tokio::try_join!(Cluster::start(["a"]), Postgres::create())?;
    let (node, superuser) = (&cluster.nodes[0], Session::open(&postgres.url("postgres", "postgres")).await?);
    for database in ["shop", "depot"] {
        superuser.run(&format!("CREATE DATABASE {database} OWNER app")).await?;
    }
    let page = fs::read_to_string(repository().join("docs/postgresql.md"))?
        .replace("postgres://app@127.0.0.1:5432/", &postgres.url("app", ""))
        .replace("127.0.0.1:1433", &node.ports.sql.to_string());
    let mut blocks = Vec::new();
    for language in ["sql", "pgsql", "sh"] {
        blocks.extend(examples(&page, language).into_iter().map(|example| (language, example)));
    }
    blocks.sort_by_key(|(_, example)| example.line);
    let (shop, mut bridges) = (postgres.url("app", "shop"), Vec::new());
    for (language, example) in &blocks {
        let outcome = match (*language, example.script.strip_suffix("&\n")) {
            ("sql", _) => node.client(&["run", "-"], &example.script).await?.with_code(0).map(drop),
            ("pgsql", _) => type_into_psql(&shop, example).await,
            (_, None) => Process::run(&mut shell(&example.script)?, "").await?.with_code(0).map(drop),
            (_, Some(line)) => {
                bridges.push(Process::spawn(&mut shell(&format!("exec {line}"))?)?);
                wait_for_log(&bridges[bridges.len() - 1], AT_WORK).await
            }
        };
        outcome.with_context(|| format!("the example at line {}", example.line))?;
    }
    assert_eq!(bridges.len(), 2);
    let depot = Session::open(&postgres.url("app", "depot")).await?;
    assert_eq!(depot.run("SELECT goods FROM shipments").await?, ["40 hinges"]);
    Ok(())
}
