//! Random traffic on real disks that are too small for it.

use anyhow::{Result, ensure};
use duologue_cluster_tests::{Cluster, Sql, setting, wait_for};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{HANDLE, SHOP, number_of};

/// The size of each disk and its reserve, in MiB.
const DISKS: [(u32, u32); 6] = [(24, 8), (40, 8), (64, 16), (100, 32), (180, 64), (400, 256)];
const DISK_FULL: u32 = 1105;
const ROUNDS: usize = 2;
const NOISE_BYTES: u32 = 1 << 20;

struct Traffic {
    sql: Sql,
    random: StdRng,
    sent: i64,
    received: i64,
}

impl Traffic {
    /// A body that does not compress: a stretch of the noise.
    fn body(&mut self) -> String {
        let length = 1 << self.random.random_range(4..=NOISE_BYTES.ilog2());
        let start = self.random.random_range(1..=NOISE_BYTES - length + 1);
        format!("DECLARE @b varbinary(max) = (SELECT SUBSTRING(bytes, {start}, {length}) FROM Noise);")
    }

    /// False if it was refused for want of room.
    async fn send(&mut self) -> Result<bool> {
        let (body, count) = (self.body(), self.random.random_range(1..=6));
        let rows = if self.random.random_ratio(1, 4) { "INSERT Copies VALUES (@b);" } else { "" };
        let sends = "SEND ON CONVERSATION @h (@b);".repeat(count);
        match number_of(self.sql.run(&format!("{HANDLE} {body} BEGIN TRAN; {sends} {rows} COMMIT")).await) {
            None => self.sent += count as i64,
            Some(DISK_FULL) => return Ok(false),
            Some(other) => anyhow::bail!("a send failed with {other}"),
        }
        Ok(true)
    }

    async fn receive(&mut self, top: u32) -> Result<()> {
        let receive = format!("WAITFOR (RECEIVE TOP ({top}) message_sequence_number FROM Jobs), TIMEOUT 100");
        for number in self.sql.column::<i64>(&receive).await? {
            assert_eq!(number, self.received);
            self.received += 1;
        }
        Ok(())
    }

    async fn fill(&mut self) -> Result<()> {
        while self.send().await? {
            match self.random.random_range(0..20) {
                0..4 => self.receive(2).await?,
                4 => self.sql.run("DELETE TOP (1) Copies").await?,
                _ => {}
            }
        }
        Ok(())
    }

    async fn drain(&mut self) -> Result<()> {
        while self.received < self.sent {
            let (before, top) = (self.received, self.random.random_range(1..50));
            wait_for("the next message", async || {
                self.receive(top).await?;
                ensure!(self.received > before, "{} of {} have come", self.received, self.sent);
                Ok(())
            })
            .await?;
        }
        Ok(self.sql.run("DELETE Copies").await?)
    }
}

#[tokio::test]
#[ignore = "it needs `unshare` and user namespaces, to mount a tmpfs"]
async fn a_full_disk_is_drained_and_takes_sends_again() -> Result<()> {
    let mut random = StdRng::seed_from_u64(setting("DUOLOGUE_SEED", 1)?);
    for (size, reserve) in DISKS {
        let (mut cluster, disk) = (Cluster::start(["a"]).await?, tempfile::tempdir()?);
        let node = &mut cluster.nodes[0];
        let mount = format!(r#"mount -t tmpfs -o size={size}m tmpfs "$0" && exec "$@""#);
        let launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", &mount, &disk.path().to_string_lossy()];
        (node.launcher, node.data) = (launcher.map(str::to_owned).into(), disk.path().join("data"));
        node.restart_with(&["--disk-reserve", &reserve.to_string()]).await?;

        let mut sql = node.connect().await?;
        let noise: String = (0..NOISE_BYTES).map(|_| format!("{:02x}", random.random::<u8>())).collect();
        sql.run(SHOP).await?;
        sql.run(&format!("SELECT 0x{noise} AS bytes INTO Noise; CREATE TABLE Copies (body varbinary(max))")).await?;
        sql.run("SET XACT_ABORT ON").await?;
        let mut traffic = Traffic { sql, random: StdRng::from_rng(&mut random), sent: 0, received: 0 };
        let mut sent = Vec::new();
        for _ in 0..ROUNDS {
            let before = traffic.sent;
            traffic.fill().await?;
            sent.push(traffic.sent - before);
            traffic.drain().await?;
            wait_for("room for a send", async || {
                ensure!(traffic.send().await?, "the disk of {size} MiB is still full");
                Ok(())
            })
            .await?;
        }
        println!("{size} MiB: full after {sent:?} messages");
        assert!(sent[0] > 0);
        node.kill().await?;
    }
    Ok(())
}
