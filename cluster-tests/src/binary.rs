//! The `duologue` binary of the sources as they are now.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, process};

use serde_json::Value;
use tokio::process::Command;

use crate::PASSWORD_VARIABLE;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate lies in the workspace")
}

/// The first call builds it, unless `DUOLOGUE_BINARY` names another.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> =
        LazyLock::new(|| env::var_os("DUOLOGUE_BINARY").map_or_else(build, PathBuf::from));
    &BINARY
}

/// A command that runs the binary, without any password that the developer has set.
pub fn duologue() -> Command {
    let mut command = Command::new(binary());
    command.env_remove(PASSWORD_VARIABLE);
    command
}

fn build() -> PathBuf {
    let mut cargo = process::Command::new(env!("CARGO"));
    // With the workspace and a test selected, features unify as under `cargo test --workspace`, whose work is reused.
    cargo.args([
        "build",
        "--workspace",
        "--bin=duologue",
        "--test=cluster",
        "--message-format=json-render-diagnostics",
    ]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    // Cargo set these for the test. Some build scripts watch them, and would run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    let output = cargo.current_dir(repository()).output().expect("cargo runs");
    assert!(output.status.success(), "cannot build duologue:\n{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map_while(Result::ok)
        .filter(|message| message["target"]["name"] == "duologue")
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("cargo names the binary")
}
