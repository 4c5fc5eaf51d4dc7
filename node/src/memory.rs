//! How much memory a node may use.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use nix::unistd::{SysconfVar, sysconf};

/// With less, the store's buffers would leave nothing for requests.
pub const LEAST_MIB: u32 = 64;

/// Gives the process its budget: so many MiB, or else half of what it can have.
pub fn set_budget(mib: Option<u32>) -> Result<u64> {
    let bytes = match mib {
        Some(mib) => u64::from(mib) << 20,
        None => (available().context("cannot tell how much memory there is: give --memory")? / 2)
            .max(u64::from(LEAST_MIB) << 20),
    };
    duologue_governor::set_budget(bytes.try_into().unwrap_or(usize::MAX));
    Ok(bytes)
}

fn available() -> Option<u64> {
    let [pages, page_bytes] = [SysconfVar::_PHYS_PAGES, SysconfVar::PAGE_SIZE].map(|name| sysconf(name).ok().flatten());
    let machine = u64::try_from(pages? * page_bytes?).ok()?;
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    Some(cgroup_limit(Path::new("/sys/fs/cgroup"), &groups).map_or(machine, |limit| limit.min(machine)))
}

/// The lowest limit of the process's control group and those above it, in either version of cgroups.
fn cgroup_limit(root: &Path, groups: &str) -> Option<u64> {
    let files = groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
        ("", group) => Some((root.to_owned(), group, "memory.max")),
        ("memory", group) => Some((root.join("memory"), group, "memory.limit_in_bytes")),
        _ => None,
    });
    let paths =
        files.flat_map(|(root, group, file)| Path::new(group).ancestors().map(move |it| root.join(it).join(file)));
    paths.filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_on_the_way_to_the_root_counts() {
        let root = tempfile::tempdir().unwrap();
        let limits = [("a/b/memory.max", "max"), ("a/memory.max", "500"), ("memory/memory.limit_in_bytes", "700")];
        for (file, limit) in limits {
            fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            fs::write(root.path().join(file), format!("{limit}\n")).unwrap();
        }
        assert_eq!(cgroup_limit(root.path(), "0::/a/b\n"), Some(500));
        assert_eq!(cgroup_limit(root.path(), "5:cpu:/a\n4:memory:/docker/outside\n"), Some(700));
        assert_eq!(cgroup_limit(root.path(), "0::/\n"), None);
    }
}
