//! The joined cluster of one test, on loopback.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use duologue_engine::bracketed;
use duologue_tsql::script::{Batch, OnError};
use futures_util::future::{join_all, try_join_all};
use serde_json::json;
use tempfile::TempDir;
use tokio::time::{Instant, sleep, timeout};

use super::plan::{Act, Plan};
use crate::connection::{Connection, Event, Remote, literal};
use crate::print::text::lines;
use crate::print::{Printer, Style};
use crate::site::{GLANCE, Site};
use crate::{diagnose, nodes, password};

/// For the members to hear of each other, and for a diagnosis.
const PATIENCE: Duration = Duration::from_secs(30);

const LOG_LINES_SHOWN: usize = 40;

pub struct Stage {
    nodes: Vec<Node>,
    /// Each with the lower place first.
    cuts: BTreeSet<[usize; 2]>,
    style: Style,
    /// For one batch.
    limit: Duration,
    output: Vec<u8>,
    folder: TempDir,
}

struct Node {
    site: Site,
    /// It lasts while the script is at other nodes.
    session: Option<Remote>,
    /// To go back to after a kill.
    database: Option<String>,
}

/// What one run of a batch has printed.
struct Attempt {
    output: Vec<u8>,
    errors: Vec<u8>,
    is_late: bool,
}

impl Stage {
    pub fn prepare(plan: &Plan, style: Style, limit: Duration) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("duologue-test-").tempdir().context("cannot make a folder")?;
        let password = password::generate();
        let node =
            |name: &str| Ok(Node { site: Site::alone(name, folder.path(), &password)?, session: None, database: None });
        let nodes = plan.nodes.iter().map(|name| node(name.as_str())).collect::<Result<_>>()?;
        Ok(Self { nodes, cuts: BTreeSet::new(), style, limit, output: Vec::new(), folder })
    }

    pub async fn play(&mut self, plan: &Plan) -> Result<()> {
        self.assemble().await.context("the cluster has not come up")?;
        for (act, at) in &plan.acts {
            let done = match *act {
                Act::Run { node, ref batch, patience } => self.run(node, batch, patience).await,
                Act::Kill(node) => self.nodes[node].kill().await,
                Act::Start(node) => self.start(node).await,
                Act::SetCut([one, other], is_cut) => self.set_cut([one.min(other), one.max(other)], is_cut).await,
            };
            done.with_context(|| at.to_string())?;
        }
        match self.nodes.iter().find(|node| node.session.as_ref().is_some_and(Remote::in_transaction)) {
            Some(node) => bail!("the script has left a transaction open on {}", node.site.name),
            None => Ok(()),
        }
    }

    async fn assemble(&mut self) -> Result<()> {
        let count = self.nodes.len();
        let (first, others) = self.nodes.split_first_mut().context("it has no node")?;
        first.site.start().await?;
        let server = first.site.server();
        let join = async |Node { site, .. }: &mut Node| {
            let [token, _] = nodes::new_token(&server, &site.name, None).await?;
            site.token = Some(token);
            site.start().await
        };
        try_join_all(others.iter_mut().map(join)).await?;
        let know_all = self.nodes.iter().filter(|_| count > 1).map(async |node| {
            let mut session = node.site.session("master").await?;
            while session.count("duologue.nodes WHERE is_reachable = 1 AND address IS NOT NULL").await? < count as i64 {
                sleep(GLANCE).await;
            }
            anyhow::Ok(())
        });
        timeout(PATIENCE, try_join_all(know_all)).await.context("its members do not all reach each other")?.map(drop)
    }

    async fn run(&mut self, node: usize, batch: &Batch, patience: Option<Duration>) -> Result<()> {
        let node = &mut self.nodes[node];
        for _ in 0..batch.repeat {
            let deadline = patience.map(|patience| Instant::now() + patience);
            let was_in_transaction = node.session().await?.in_transaction();
            let Attempt { output, errors, is_late } = loop {
                let attempt = node.attempt(batch, self.style, self.limit).await?;
                // Without the script's transaction, a later try would not be the same test.
                let is_undone = was_in_transaction && !node.session().await?.in_transaction();
                if attempt.errors.is_empty()
                    || attempt.is_late
                    || is_undone
                    || deadline.is_none_or(|deadline| Instant::now() >= deadline)
                {
                    break attempt;
                }
                if !was_in_transaction {
                    node.session().await?.rows("IF @@TRANCOUNT > 0 ROLLBACK").await?;
                }
                sleep(GLANCE).await;
            };
            self.output.extend(output);
            ensure!(
                !is_late,
                "the batch has run on {} for {} s, which is the --timeout",
                node.site.name,
                self.limit.as_secs()
            );
            if !errors.is_empty() && batch.on_error != Some(OnError::Ignore) {
                let still = patience.map(|patience| format!(" for {} s", patience.as_secs())).unwrap_or_default();
                bail!("the batch has failed on {}{still}\n{}", node.site.name, String::from_utf8_lossy(&errors));
            }
            self.output.extend(errors);
        }
        Ok(())
    }

    async fn start(&mut self, place: usize) -> Result<()> {
        let site = &mut self.nodes[place].site;
        ensure!(!site.is_started(), "{} is running already", site.name);
        site.start().await?;
        // The other ends have kept these cut meanwhile.
        for cut in self.cuts.clone().into_iter().filter(|cut| cut.contains(&place)) {
            self.set_cut(cut, true).await?;
        }
        Ok(())
    }

    async fn set_cut(&mut self, ends @ [one, other]: [usize; 2], is_cut: bool) -> Result<()> {
        _ = if is_cut { self.cuts.insert(ends) } else { self.cuts.remove(&ends) };
        let procedure = if is_cut { "cut_link" } else { "heal_link" };
        for [near, far] in [[one, other], [other, one]].map(|ends| ends.map(|end| &self.nodes[end].site)) {
            if near.is_started() {
                near.session("master").await?.run(&format!("EXEC duologue.{procedure} {}", literal(&far.name))).await?;
            }
        }
        Ok(())
    }

    pub async fn evidence(&self) -> String {
        join_all(self.nodes.iter().map(Node::evidence)).await.concat()
    }

    pub fn take_output(&mut self) -> String {
        lines(&String::from_utf8_lossy(&std::mem::take(&mut self.output)))
    }

    /// Ends the script's sessions, and says how others can connect.
    pub fn hand_over(&mut self) -> serde_json::Value {
        let describe = |node: &mut Node| {
            let (site, server) = (&node.site, node.site.server());
            node.session = None;
            let process_id = site.is_started().then(|| site.process_id());
            let (host, port) = (site.address.ip().to_string(), site.address.port());
            let node = json!({ "sql": server.address, "host": host, "port": port, "http": site.console, "login": server.login, "password": server.password, "process_id": process_id });
            (site.name.clone(), node)
        };
        json!({ "nodes": self.nodes.iter_mut().map(describe).collect::<serde_json::Map<_, _>>() })
    }

    pub async fn clear(mut self) -> Result<()> {
        try_join_all(self.nodes.iter_mut().map(|node| node.site.stop())).await?;
        self.folder.close().context("cannot remove the test's folder")
    }
}

impl Node {
    async fn session(&mut self) -> Result<&mut Remote> {
        ensure!(self.site.is_started(), "{} has been killed, and not started again", self.site.name);
        if self.session.is_none() {
            let session = self.session.insert(Remote(self.site.server().connect(None).await?));
            if let Some(database) = self.database.take() {
                // The kill may have undone its creation.
                session.rows(&format!("USE {}", bracketed(&database))).await.ok();
            }
        }
        self.session.as_mut().context("it has no session")
    }

    async fn attempt(&mut self, batch: &Batch, style: Style, limit: Duration) -> Result<Attempt> {
        let (mut output, mut errors, mut notes, mut is_late) = (Vec::new(), Vec::new(), Vec::new(), false);
        let (mut results, mut failures) = (
            Printer::new(style, &mut output, false, &mut notes),
            Printer::new(style, std::io::sink(), false, &mut errors),
        );
        let mut listener = |event| match event {
            Event::Error(_) => results.abandon_results().and(failures.print(&event, batch)),
            Event::Done { .. } => results.print(&Event::Done { rows: None }, batch),
            _ => results.print(&event, batch),
        };
        let stop = async {
            sleep(limit).await;
            is_late = true;
        };
        self.session().await?.execute_until(&batch.text, &mut listener, stop).await?;
        drop((results, failures));
        output.extend(notes);
        Ok(Attempt { output, errors, is_late })
    }

    async fn kill(&mut self) -> Result<()> {
        ensure!(self.site.is_started(), "{} has been killed already", self.site.name);
        // First, or the node would see its client leave and roll back in good order.
        self.site.stop().await?;
        self.database = self.session.take().map(|session| session.database().to_owned()).or(self.database.take());
        Ok(())
    }

    async fn evidence(&self) -> String {
        let (name, log) = (&self.site.name, self.site.read_log());
        let diagnosis = async {
            ensure!(self.site.is_started(), "it has been killed");
            diagnose::report(&mut Remote(self.site.server().connect(None).await?)).await
        };
        let findings = timeout(PATIENCE, diagnosis).await.unwrap_or_else(|_| Err(anyhow!("it does not answer")));
        let findings = findings.unwrap_or_else(|error| format!("None, since {error}.\n"));
        let lines: Vec<_> = log.split_inclusive('\n').collect();
        let tail = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].concat();
        format!("--- the findings of {name}\n{findings}--- the end of the log of {name}\n{tail}")
    }
}
