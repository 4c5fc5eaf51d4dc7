//! What a node tells of itself: system views and functions, queues as rows, and diagnose.
//!
//! `resolver` gives all of it, and the tables below, to the binder.

pub mod cluster;
pub(crate) mod diagnose;
pub(crate) mod dialog_rights;
pub(crate) mod error_texts;
pub(crate) mod functions;
pub(crate) mod lock_resource;
pub(crate) mod objects;
pub(crate) mod properties;
pub(crate) mod queue;
pub(crate) mod resolver;
pub(crate) mod table_functions;
pub(crate) mod views;
