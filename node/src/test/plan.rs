//! A test's script, checked, with its nodes by their places.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use duologue_transport::NodeName;
use duologue_tsql::script::{Batch, Location, Order, Step};

const USUAL_PATIENCE: Duration = Duration::from_secs(30);

/// For a script with no `:connect`.
const ONLY_NODE: &str = "node";

pub struct Plan {
    pub name: String,
    /// The first invites the others, and runs what comes before any `:connect`.
    pub nodes: Vec<NodeName>,
    pub acts: Vec<(Act, Location)>,
}

pub enum Act {
    /// With how long it may be repeated, if it fails.
    Run {
        node: usize,
        batch: Batch,
        patience: Option<Duration>,
    },
    Kill(usize),
    Start(usize),
    SetCut([usize; 2], bool),
}

impl Plan {
    pub fn of(file: &Path, steps: Vec<Step>) -> Result<Self> {
        let mut nodes = Vec::new();
        for step in &steps {
            if let Step::Order(Order::Connect(name), at) = step {
                let name: NodeName = name.parse().with_context(|| at.to_string())?;
                nodes.extend((!nodes.contains(&name)).then_some(name));
            }
        }
        if nodes.is_empty() {
            nodes.push(ONLY_NODE.parse()?);
        }
        let (mut acts, mut node, mut eventually) = (Vec::new(), 0, None);
        for step in steps {
            let (order, at) = match step {
                Step::Order(order, at) => (order, at),
                Step::Batch(batch) => {
                    let (at, patience) = (batch.start.clone(), eventually.take().map(|(patience, _)| patience));
                    acts.push((Act::Run { node, batch, patience }, at));
                    continue;
                }
            };
            let place = |name: &str| {
                let place = nodes.iter().position(|node| node.as_str().eq_ignore_ascii_case(name));
                place
                    .ok_or_else(|| anyhow!("{at}: the script has no node named {name}, since it never connects to one"))
            };
            let act = match order {
                Order::Connect(name) => {
                    node = place(&name)?;
                    continue;
                }
                Order::Eventually(seconds) => {
                    eventually =
                        Some((seconds.map_or(USUAL_PATIENCE, |seconds| Duration::from_secs(seconds.into())), at));
                    continue;
                }
                Order::Kill(name) => Act::Kill(place(&name)?),
                Order::Start(name) => Act::Start(place(&name)?),
                Order::Cut(one, other) => Act::SetCut([place(&one)?, place(&other)?], true),
                Order::Heal(one, other) => Act::SetCut([place(&one)?, place(&other)?], false),
            };
            acts.push((act, at));
        }
        if let Some((_, at)) = eventually {
            bail!("{at}: no batch follows :eventually");
        }
        Ok(Self { name: file.display().to_string(), nodes, acts })
    }
}
