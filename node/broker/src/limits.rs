//! What one client can ask of the broker.

pub const MAX_BODY_BYTES: usize = 256 << 20;
/// For a name in a route, a priority or TO SERVICE, which need not exist here.
pub const MAX_REMOTE_NAME_CHARS: usize = 256;
pub const MAX_ERROR_DESCRIPTION_CHARS: usize = 3000;
/// A RECEIVE stops at the message that takes it past this, and leaves the rest for the next.
pub const MAX_RECEIVE_BYTES: usize = 256 << 20;

pub(crate) fn is_remote_name(name: &str) -> bool {
    (1..=MAX_REMOTE_NAME_CHARS).contains(&name.encode_utf16().count())
}

/// For how much of a backlog stays in memory. A debug build keeps little, so that all tests put the rest to use.
pub(crate) const fn kept_in_memory(usual: usize, in_debug_build: usize) -> usize {
    if cfg!(debug_assertions) { in_debug_build } else { usual }
}
