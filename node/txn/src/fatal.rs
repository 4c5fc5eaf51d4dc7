//! What stops a node. The broker's actors deal in this type alone, so no refusal can be mistaken for it.

use duologue_store::StoreError;

pub type Result<T, E = Fatal> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fatal {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("A stored {0} record cannot be read.")]
    Damaged(&'static str),
    #[error("The node is stopping.")]
    Stopped,
}
