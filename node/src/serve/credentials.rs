//! Giving `sa` its password when a node starts.

use std::io::{self, Write};
use std::net::Ipv4Addr;

use anyhow::{Result, anyhow};
use duologue_engine::Engine;

use crate::password::{self, USER, VARIABLE};

pub async fn establish(engine: &Engine, reset: bool) -> Result<()> {
    let given = password::from_environment(VARIABLE)?;
    if engine.has_sa_password() && !reset {
        if let Some(given) = given
            && engine.login(USER, &given, None, Ipv4Addr::LOCALHOST.into()).await.is_err()
        {
            tracing::warn!("{VARIABLE} is ignored: {USER} has another password, which --reset-password replaces");
        }
        return Ok(());
    }
    let password = given.map_or_else(generate_and_show, Ok)?;
    engine.set_sa_password(&password).await.map_err(|error| anyhow!("cannot use {VARIABLE}: {}", error.message))
}

/// It is shown before it is stored, so that no crash leaves a node with a password that nobody saw.
fn generate_and_show() -> Result<String> {
    let password = password::generate();
    writeln!(io::stdout(), "Password of {USER}: {password}\nIt is shown only this once: keep it.\n")
        .map_err(|error| anyhow!("cannot show the generated password: {error}"))?;
    Ok(password)
}
