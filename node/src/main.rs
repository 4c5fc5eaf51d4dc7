//! The `duologue` command. Its parts are crates, each of which uses only those listed below it:
//!
//! | Crate | Job |
//! |---|---|
//! | `node/bridge` | A client that joins PostgreSQL to a node |
//! | `node/tds`, `node/http` | The SQL Server wire protocol; HTTP |
//! | `node/engine` | Sessions that run T-SQL over tables and the broker |
//! | `node/tsql`, `node/values` | Text to syntax trees, and script files; types and error numbers |
//! | `node/broker` | Dialogs, routes, locks and the actors. It opens with the life of one SEND |
//! | `node/replica` | The store's log as the Raft log of a replica set |
//! | `node/store`, `transport` | The commit log and checkpoints; QUIC links between nodes |
//! | `node/governor` | Shares the arbiters and the memory between requests |
//!
//! Read [`node`] first, which joins them, and then [`serve`]. Each command has a module of its name.

mod backup;
mod bench;
mod bridge;
mod certs;
mod config;
mod connection;
mod demo;
mod diagnose;
mod logging;
mod memory;
mod node;
mod nodes;
mod password;
mod ping;
mod print;
mod process;
mod replicas;
mod run;
mod serve;
mod shell;
mod site;
mod test;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;
use logging::Logging;
use process::Exit;
use serve::settings;

#[global_allocator]
static ALLOCATOR: duologue_governor::Allocator = duologue_governor::Allocator;

/// SQL Server Service Broker without SQL Server: durable dialogs between services, through T-SQL.
#[derive(Parser)]
#[command(version, after_help = "New here? Try `duologue demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(display_order = 0)]
    Serve(Box<serve::Args>),
    Run(run::Args),
    Shell(shell::Args),
    Test(test::Args),
    Diagnose(diagnose::Args),
    Ping(ping::Args),
    Invite(nodes::InviteArgs),
    Nodes(nodes::Args),
    Replicas(replicas::Args),
    Bridge(bridge::Args),
    Backup(backup::Args),
    Restore(backup::restore::Args),
    Check(backup::check::Args),
    Bench(bench::Args),
    Certs(certs::Args),
    #[command(subcommand)]
    Config(config::Command),
    /// Print the script that completes this command's words in a shell
    Completions {
        shell: Shell,
    },
    Demo(demo::Args),
}

fn main() -> ExitCode {
    let command = read_command();
    let logging = match &command {
        Ok(Command::Serve(args)) => args.logging.limited(),
        Ok(Command::Bridge(args)) => args.logging.limited(),
        _ => Logging::default(),
    };
    process::run(logging, async move {
        match command? {
            Command::Serve(args) => serve::serve(*args).await,
            Command::Run(args) => run::run(args).await,
            Command::Shell(args) => shell::shell(args).await,
            Command::Diagnose(args) => diagnose::diagnose(args).await,
            Command::Ping(args) => ping::ping(args).await,
            Command::Test(args) => test::test(args).await,
            Command::Invite(args) => nodes::invite(args).await,
            Command::Nodes(args) => nodes::nodes(args).await,
            Command::Replicas(args) => replicas::replicas(args).await,
            Command::Bridge(args) => bridge::bridge(args).await,
            Command::Backup(args) => backup::backup(args).await,
            Command::Restore(args) => backup::restore::restore(args).await,
            Command::Check(args) => backup::check::check(args),
            Command::Bench(args) => bench::bench(args).await,
            Command::Certs(args) => certs::certs(args),
            Command::Config(command) => config::config(command),
            Command::Completions { shell } => print_completions(shell),
            Command::Demo(args) => demo::demo(args).await,
        }
    })
}

/// If the flags name a configuration file, they are read again over its values.
fn read_command() -> Result<Command> {
    let grammar = || Cli::command().mut_subcommand("serve", settings::with_variables);
    let parse = |grammar: clap::Command| Cli::from_arg_matches(&grammar.get_matches()).map(|cli| cli.command);
    match parse(grammar())? {
        Command::Serve(ref args) if let Some(path) = &args.config => {
            let file = settings::File::read(path)?;
            Ok(parse(grammar().mut_subcommand("serve", |serve| file.as_defaults_of(serve)))?)
        }
        command => Ok(command),
    }
}

fn print_completions(shell: Shell) -> Result<Exit> {
    // It would panic if it wrote to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "duologue", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::Success)
}
