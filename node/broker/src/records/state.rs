//! What the actors' rules work from.

use std::sync::Arc;

use duologue_store::Store;
use duologue_txn::{Serials, Timestamp};

use super::{EndpointCache, Histories};
use crate::catalog::Catalog;

/// The node as a rule finds it. It gives no way to commit or to reach an actor, so a rule can only return a batch and
/// effects, and is tested without a runtime.
pub(crate) struct StoredState<'a> {
    pub store: &'a Store,
    pub catalog: Arc<Catalog>,
    pub endpoints: &'a EndpointCache,
    pub histories: &'a Histories,
    pub serials: Serials<'a>,
    pub now: Timestamp,
}
