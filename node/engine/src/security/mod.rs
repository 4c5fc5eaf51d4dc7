//! Logins and keys.

mod login;
mod master_key;

pub(crate) use login::Logins;
pub(crate) use master_key::{create_master_key, drop_master_key};
