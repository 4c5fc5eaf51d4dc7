//! The machine that the node runs on.

use std::fs;
use std::sync::LazyLock;

use duologue_values::SqlType::{self, Int};
use duologue_values::{Result, Value};

use super::{SystemView, ViewRequest, view};
use crate::query::context::Context;

const TEXT: SqlType = SqlType::nvarchar(256);

pub(crate) const VIEWS: &[SystemView] = &[view! { "sys"."dm_os_host_info", for host in hosts;
    host_platform: TEXT => host.platform;
    host_distribution: TEXT => host.distribution.as_str();
    host_release: TEXT => host.release.as_str();
    host_service_pack_level: TEXT => "";
    host_sku: Int, nullable => Value::Null;
    os_language_version: Int => 0;
    host_architecture: TEXT => host.architecture;
}];

pub(crate) struct Host {
    pub platform: &'static str,
    pub architecture: &'static str,
    distribution: String,
    release: String,
    pub processors: Option<i32>,
    pub memory_mebibytes: Option<i32>,
}

/// What the system does not tell is left empty.
pub(crate) static HOST: LazyLock<Host> = LazyLock::new(|| {
    let release = |key| field("/etc/os-release", key).unwrap_or_default();
    let kibibytes = field("/proc/meminfo", "MemTotal:").and_then(|size| size.strip_suffix(" kB")?.parse::<u64>().ok());
    Host {
        // Tools know only these two, and choose their path separator by it.
        platform: if cfg!(windows) { "Windows" } else { "Linux" },
        architecture: if cfg!(target_arch = "x86_64") { "X64" } else { std::env::consts::ARCH },
        distribution: release("NAME="),
        release: release("VERSION_ID="),
        processors: std::thread::available_parallelism().ok().and_then(|count| count.get().try_into().ok()),
        memory_mebibytes: kibibytes.and_then(|size| (size / 1024).try_into().ok()),
    }
});

fn field(path: &str, key: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim().trim_matches('"').chars().take(128).collect())
}

fn hosts(_: &Context<'_>, _: &ViewRequest) -> Result<[&'static Host; 1]> {
    Ok([&HOST])
}
