//! The `duologue` command. Its parts are crates, each of which uses only those listed below it:
//!
//! | Crate | Job |
//! |---|---|
//! | `node/tds`, `node/http` | The SQL Server wire protocol; HTTP |
//! | `node/engine` | Sessions that run T-SQL over tables and the broker |
//! | `node/tsql`, `node/values` | Text to syntax trees, and script files; types and error numbers |
//! | `node/broker` | Dialogs, routes, locks and the actors. It opens with the life of one SEND |
//! | `node/store`, `transport` | The commit log and checkpoints; QUIC links between nodes |
//!
//! Read [`node`] first, which joins them, and then [`serve`]. Each command has a module of its name.

mod bench;
mod certs;
mod connection;
mod demo;
mod diagnose;
mod node;
mod password;
mod print;
mod process;
mod run;
mod serve;
mod shell;
mod site;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// SQL Server Service Broker without SQL Server: durable dialogs between services, through T-SQL.
#[derive(Parser)]
#[command(version, after_help = "New here? Try `duologue demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Args),
    Run(run::Args),
    Shell(shell::Args),
    Diagnose(diagnose::Args),
    Bench(bench::Args),
    Certs(certs::Args),
    Demo(demo::Args),
}

fn main() -> ExitCode {
    let Cli { command } = Cli::parse();
    process::run(async {
        match command {
            Command::Serve(args) => serve::serve(args).await,
            Command::Run(args) => run::run(args).await,
            Command::Shell(args) => shell::shell(args).await,
            Command::Diagnose(args) => diagnose::diagnose(args).await,
            Command::Bench(args) => bench::bench(args).await,
            Command::Certs(args) => certs::certs(args),
            Command::Demo(args) => demo::demo(args).await,
        }
    })
}
