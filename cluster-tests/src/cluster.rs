//! Several nodes under one CA.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tempfile::TempDir;

use crate::{Node, Process, duologue};

/// Dropping it kills the nodes and removes their data.
pub struct Cluster<const N: usize> {
    pub nodes: [Node; N],
    folder: TempDir,
}

impl<const N: usize> Cluster<N> {
    /// Returns once every node serves.
    pub async fn start(names: [&str; N]) -> Result<Self> {
        let mut cluster = Self::prepare(names).await?;
        try_join_all(cluster.nodes.iter_mut().map(Node::start)).await?;
        Ok(cluster)
    }

    /// Starts none of them.
    pub async fn prepare(names: [&str; N]) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("duologue-test-").tempdir()?;
        let certs = certs_in(folder.path());
        let issued = Process::run(duologue().arg("certs").arg("--dir").arg(&certs).args(names), "").await?;
        ensure!(issued.code == Some(0), "cannot make certificates: {}", issued.stderr);

        let nodes = names.iter().map(|name| Node::new(name, folder.path().join(name), certs.join(name)));
        let mut nodes = nodes.collect::<Result<Vec<_>>>()?;
        Ok(Self { nodes: std::array::from_fn(|_| nodes.remove(0)), folder })
    }

    /// Nodes that have no certificates, and are not started.
    pub fn strangers(names: [&str; N]) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("duologue-test-").tempdir()?;
        let nodes = names.iter().map(|name| Node::new(name, folder.path().join(name), PathBuf::new()));
        let mut nodes = nodes.collect::<Result<Vec<_>>>()?;
        nodes.iter_mut().for_each(|node| node.flags.push(format!("--name={}", node.name)));
        Ok(Self { nodes: std::array::from_fn(|_| nodes.remove(0)), folder })
    }

    /// The first invites the others. Returns once each reaches all.
    pub async fn joined(names: [&str; N]) -> Result<Self> {
        let mut cluster = Self::strangers(names)?;
        let (first, others) = cluster.nodes.split_first_mut().context("it has no node")?;
        first.start().await?;
        for node in others {
            node.join(&first.invite(&node.name).await?).await?;
        }
        for node in &cluster.nodes {
            node.connect().await?.wait_for_count("duologue.nodes WHERE is_reachable = 1", N.try_into()?).await?;
        }
        Ok(cluster)
    }

    /// The CA's folder.
    pub fn certs(&self) -> PathBuf {
        certs_in(self.folder.path())
    }
}

fn certs_in(folder: &Path) -> PathBuf {
    folder.join("certs")
}
