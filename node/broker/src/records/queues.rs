//! What is stored of a queue's troubles.

use std::sync::Arc;

use duologue_txn::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct ActivationError {
    pub text: Arc<str>,
    pub time: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct Parking {
    pub attempts: u32,
    pub last_error: Option<Arc<str>>,
    pub since: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct Rest {
    pub attempts: u32,
    pub last_error: Option<Arc<str>>,
    pub until: Timestamp,
}
