//! Service Broker's statements, objects and views.

mod errors;
mod validation;

pub(crate) use errors::Numbered;
pub use validation::XmlValidator;
