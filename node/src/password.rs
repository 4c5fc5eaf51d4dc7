//! Where the password of `sa` comes from. It is never a flag, which other users could read in the process list.

use std::env::{self, VarError};

use anyhow::{Result, anyhow, bail};
use rand::distr::{Alphanumeric, SampleString};

pub const USER: &str = "sa";
pub const VARIABLE: &str = "DUOLOGUE_SA_PASSWORD";

/// About 140 bits.
const GENERATED_LENGTH: usize = 24;

pub fn from_environment() -> Result<Option<String>> {
    match env::var(VARIABLE) {
        Ok(password) => Ok(Some(password)),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => bail!("{VARIABLE} is not valid UTF-8"),
    }
}

/// Asks on the terminal, without echo, unless the environment has it.
pub fn from_environment_or_prompt() -> Result<String> {
    if let Some(password) = from_environment()? {
        return Ok(password);
    }
    rpassword::prompt_password(format!("Password of {USER}: "))
        .map_err(|error| anyhow!("set {VARIABLE}: the password cannot be read from a terminal ({error})"))
}

/// Letters and digits only, so that it needs no quotes in a shell or a connection string.
pub fn generate() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), GENERATED_LENGTH)
}
