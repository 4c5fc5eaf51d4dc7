//! Service Broker's statements. The rules are the broker's: here T-SQL's values are turned into its requests, and its
//! answers into rows and error numbers.

mod conversation;
pub(super) mod ddl;
mod dead_letters;
mod end_where;
mod endpoint;
pub(super) mod if_needed;
mod message;
mod notifications;
pub(super) mod operands;
mod queue_ddl;
mod receive;
mod resume_where;
mod schema_collection;
mod topics;
