//! The seeds and lengths of random runs.

use std::env;

use anyhow::{Context, Result};

/// The number in an environment variable, if it is set.
pub fn setting(name: &str, default: u64) -> Result<u64> {
    env::var(name).map_or(Ok(default), |text| text.parse().with_context(|| format!("{name} is not a number")))
}
