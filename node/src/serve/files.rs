//! Shares out the files that the process may have open, so that no number of connections leaves the store without.

use anyhow::{Context, Result, ensure};
use duologue_http::{FILES_PER_CONNECTION, MAX_CONNECTIONS};
use duologue_tds::Limits;

/// Enough for all connections that a node allows. A shell usually gives 1,024.
const WANTED: u64 = 20_480;
/// Beside the store's: listeners, certificates, backups and those of each thread's event loop.
const KEPT: usize = duologue_store::MOST_OPEN_FILES + 96;
/// For its threads, and its links to the other members.
const KEPT_BY_MEMBER: usize = 32;
const FILES_PER_ARBITER: usize = 4;
const LEAST_FOR_CONNECTIONS: usize = 32;

pub struct Connections {
    pub sql: Limits,
    pub http: usize,
}

/// Raises the limit as far as it may.
pub fn connections(arbiters: u16, is_member: bool) -> Result<Connections> {
    let limit = rlimit::increase_nofile_limit(WANTED).or_else(|_| rlimit::Resource::NOFILE.get_soft());
    let limit = limit.context("cannot read the limit on open files")?;
    let kept = KEPT + FILES_PER_ARBITER * usize::from(arbiters) + if is_member { KEPT_BY_MEMBER } else { 0 };
    let spare = usize::try_from(limit)?.saturating_sub(kept);
    ensure!(
        spare >= LEAST_FOR_CONNECTIONS,
        "the limit on open files is {limit}, and must be at least {}",
        kept + LEAST_FOR_CONNECTIONS
    );
    let shared = share(spare);
    if shared.http < MAX_CONNECTIONS {
        let (sql, http) = (shared.sql.connections, shared.http);
        tracing::warn!(limit, sql, http, "the limit on open files allows fewer connections than usual");
    }
    // A request that is forwarded takes one more.
    let http = if is_member { shared.http * FILES_PER_CONNECTION / (FILES_PER_CONNECTION + 1) } else { shared.http };
    Ok(Connections { http, ..shared })
}

fn share(files: usize) -> Connections {
    let usual = Limits::default();
    let (connections, refusals) = (usual.connections.min(files * 2 / 3), usual.refusals.min(files / 16));
    let http = MAX_CONNECTIONS.min((files - connections - refusals) / FILES_PER_CONNECTION);
    Connections { sql: Limits { connections, refusals, ..usual }, http }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connections_fit_the_files_and_get_their_usual_limits_if_there_are_enough() {
        for files in [LEAST_FOR_CONNECTIONS, 668, 16_000] {
            let Connections { sql, http } = share(files);
            assert!(http > 0 && sql.connections + sql.refusals + FILES_PER_CONNECTION * http <= files);
        }
        let Connections { sql, http } = share(WANTED as usize - KEPT - 64 * FILES_PER_ARBITER);
        assert_eq!((sql.connections, http), (10_000, 4096));
    }
}
