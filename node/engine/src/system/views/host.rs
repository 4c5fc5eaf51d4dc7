//! The machine that the node runs on.

use std::fs;
use std::sync::LazyLock;

use duologue_governor::{Usage, usage};
use duologue_txn::Timestamp;
use duologue_values::SqlType::{self, BigInt, Int};
use duologue_values::{Result, Value};

use super::{DESCRIPTION, SystemView, ViewRequest, view};
use crate::query::context::Context;
use crate::system::views::broker::local_datetime;

const TEXT: SqlType = SqlType::nvarchar(256);

pub(crate) const VIEWS: &[SystemView] = &[
    view! { "sys"."dm_os_host_info", for host in hosts;
        host_platform: TEXT => host.platform;
        host_distribution: TEXT => host.distribution.as_str();
        host_release: TEXT => host.release.as_str();
        host_service_pack_level: TEXT => "";
        host_sku: Int, nullable => Value::Null;
        os_language_version: Int => 0;
        host_architecture: TEXT => host.architecture;
    },
    view! { "sys"."dm_os_sys_info", for (started, memory) in process;
        cpu_count: Int, nullable => HOST.processors;
        scheduler_count: Int, nullable => HOST.processors;
        physical_memory_kb: BigInt, nullable => HOST.memory_mebibytes.map(|size| i64::from(size) << 10);
        committed_kb: BigInt => (memory.used >> 10) as i64;
        committed_target_kb: BigInt => (memory.budget >> 10) as i64;
        sqlserver_start_time: SqlType::DateTime => local_datetime(started);
    },
    view! { "sys"."dm_os_schedulers", for number in |_, _| Result::<_>::Ok(0..HOST.processors.unwrap_or(0));
        scheduler_id: Int => number;
        cpu_id: Int => number;
        parent_node_id: Int => 0;
        status: DESCRIPTION => "VISIBLE ONLINE";
        is_online: SqlType::Bit => true;
    },
];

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

fn process(cx: &Context<'_>, _: &ViewRequest) -> Result<[(Timestamp, Usage); 1]> {
    Ok([(cx.session.node.start_time, usage())])
}
