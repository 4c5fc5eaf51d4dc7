//! The configuration file, logs, `ping` and `completions`.

use std::fs;
use std::net::TcpStream;

use anyhow::Result;
use duologue_cluster_tests::{Ports, Process, Signal, Sql, duologue, repository};
use serde_json::Value;

#[tokio::test]
async fn a_flag_counts_before_a_variable_and_that_before_the_file() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [filed, variable, flagged] = [Ports::reserve()?, Ports::reserve()?, Ports::reserve()?];
    let (file, Ports { sql, quic, http, .. }) = (folder.path().join("duologue.toml"), &filed);
    let settings = "data = 'here'\nsa-password-file = 'secret'\nlog-format = 'json'";
    fs::write(&file, format!("{settings}\nsql = '{sql}'\nquic = '{quic}'\nhttp = '{http}'"))?;
    let check = async || Process::run(duologue().args(["config", "check"]).arg(&file), "").await;
    assert!(check().await?.stderr.contains("cannot read the password file"));
    fs::write(folder.path().join("secret"), "a password in a file\r\n")?;
    check().await?.with_code(0)?;

    let mut serve = duologue();
    serve.args(["serve", "--stop-with-stdin", "--http", &flagged.http.to_string()]).env("DUOLOGUE_CONFIG", &file);
    serve.env("DUOLOGUE_SQL", variable.sql.to_string()).env("DUOLOGUE_HTTP", variable.http.to_string());
    let mut node = Process::spawn(&mut serve)?;
    node.wait_for_output("Ready.").await?;
    assert!(node.stdout().contains(&quic.to_string()) && folder.path().join("here/FORMAT").exists());
    Sql::connect(variable.sql, "a password in a file").await?;
    assert!(TcpStream::connect(flagged.http).is_ok() && TcpStream::connect(variable.http).is_err());

    let ping = async || Process::run(duologue().args(["ping", &variable.sql.to_string()]), "").await;
    ping().await?.with_code(0)?;
    let second = Process::run(&mut serve, "").await?;
    assert_eq!((second.code, &serde_json::from_str::<Value>(&second.stderr)?["level"]), (Some(2), &"ERROR".into()));
    let log = node.stop(Signal::Terminate).await?.stderr;
    let events = log.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    assert!(
        events.iter().all(|event| event["level"] == "INFO") && events.iter().any(|its| its["message"] == "stopped"),
        "{log}"
    );
    ping().await?.with_code(1).map(drop)
}

#[tokio::test]
async fn an_unknown_key_an_unusable_folder_and_newer_data_each_give_one_line() -> Result<()> {
    let (folder, ports) = (tempfile::tempdir()?, Ports::reserve()?);
    fs::write(folder.path().join("typo.toml"), "arbitres = 2")?;
    fs::write(folder.path().join("FORMAT"), "duologue data format 999\n")?;
    for (flag, name, words) in [
        ("--config", "typo.toml", "the nearest is `arbiters`"),
        ("--data", "typo.toml/data", "cannot create"),
        ("--data", "", "names data format 999"),
    ] {
        let failed =
            Process::run(duologue().args(["serve", flag]).arg(folder.path().join(name)).args(ports.flags()), "")
                .await?;
        assert!(failed.stderr.lines().count() == 1 && failed.stderr.contains(words), "{failed:?}");
        failed.with_code(2)?;
    }
    Ok(())
}

#[tokio::test]
async fn the_packaged_configuration_has_only_known_keys() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let packaged = fs::read_to_string(repository().join("deploy/systemd/duologue.toml"))?;
    let settings = packaged.lines().map(|line| line.trim_start_matches('#')).filter(|line| !line.starts_with(' '));
    fs::write(&file, settings.filter(|line| !line.contains("/etc/")).collect::<Vec<_>>().join("\n"))?;
    Process::run(duologue().args(["config", "check"]).arg(file.path()), "").await?.with_code(0).map(drop)
}

#[tokio::test]
async fn completions_know_the_flags() -> Result<()> {
    for shell in ["bash", "zsh", "fish"] {
        let script = Process::run(duologue().args(["completions", shell]), "").await?.with_code(0)?;
        assert!(script.contains("sa-password-file"), "{shell}");
    }
    Ok(())
}
