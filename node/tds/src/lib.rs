//! TDS 7.4, the protocol that SQL Server's drivers speak. Internal to Duologue.
//!
//! [`serve`] gives each connection an engine session; [`client`] is the other end, for Duologue's own commands. Both
//! stand on [`codec`], which does no I/O. Left out: server cursors and distributed transactions.
//!
//! Read `server::connection` first, for the life of a request, then `server::socket`, the only place where bytes
//! leave. Names in capitals, such as LOGIN7, are those of the specification, MS-TDS.

pub mod client;
pub mod codec;
mod server;
mod tls;

pub use server::{Limits, serve};
pub use tls::{ServerTls, TlsError, TlsPolicy, Trust};
