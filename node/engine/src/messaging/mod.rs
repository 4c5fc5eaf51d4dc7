//! Service Broker's statements, objects and views. The rules are the broker's: here T-SQL's values are turned into its
//! requests, and its answers into rows and error numbers.

mod conversation;
mod ddl;
mod dead_letters;
mod end_where;
mod endpoint;
mod error_texts;
mod errors;
mod queue;
mod queue_ddl;
mod receive;
mod schema_collection;
mod validation;
pub(crate) mod views;

pub(crate) use conversation::Conversation;
pub(crate) use ddl::{define, positive};
pub(crate) use endpoint::define_endpoint;
pub(crate) use error_texts::ErrorTexts;
pub(crate) use errors::Numbered;
pub(crate) use schema_collection::AddSchemas;
pub use validation::DocumentValidator;
