//! Large bodies, whose rate is in bytes and is bounded by the disk's.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Load;
use super::check::{Check, noise};
use super::stage::Stage;
use super::traffic::{Traffic, after};

const BODY_KIBIBYTES: [u32; 2] = [64, 1024];
const CLIENTS: u16 = 4;
const FILE_BYTES: usize = 32 << 20;

pub async fn measure(stage: &Stage<'_>, load: Load) -> Result<()> {
    stage.need_own_nodes()?;
    let clients = load.clients.unwrap_or(CLIENTS);
    for kibibytes in BODY_KIBIBYTES {
        let bytes = kibibytes << 10;
        let figures = Traffic::new(clients, 1, bytes).run(stage, &mut Check::default(), after(load.duration())).await?;
        let carried = figures.received_per_second * f64::from(bytes) / 1e6;
        let disk =
            synced_rate(&stage.sites[0].data().with_extension("disk"), bytes as usize, load.duration() / 4)? / 1e6;
        stage.report(format!(
            "{carried:>7.0} MB/s with bodies of {kibibytes} KiB; the disk syncs {disk:.0} MB/s, a body at a time"
        ))?;
    }
    Ok(())
}

/// In bytes a second. As in the log, the file has been filled before, so a sync has no metadata to write.
fn synced_rate(path: &Path, write_bytes: usize, duration: Duration) -> io::Result<f64> {
    let file = File::create(path)?;
    file.write_all_at(&vec![0; FILE_BYTES], 0)?;
    file.sync_all()?;
    let (started, mut written) = (Instant::now(), 0);
    while started.elapsed() < duration {
        file.write_all_at(noise(write_bytes), (written % FILE_BYTES) as u64)?;
        file.sync_data()?;
        written += write_bytes;
    }
    Ok(written as f64 / started.elapsed().as_secs_f64())
}
