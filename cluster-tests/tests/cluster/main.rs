//! Tests of the `duologue` binary, as its users meet it.

mod activation;
mod backup;
mod bench;
mod configuration;
mod damage;
mod delivery;
mod demo;
mod deploy;
mod diagnose;
mod docs;
mod endings;
mod endpoints;
mod held;
mod http;
mod kills;
mod replicas;
mod routes;
mod run;
mod scripts;
mod security;
mod serve;
mod shell;
mod side;
mod stand_in;
mod steady;
mod upgrades;
