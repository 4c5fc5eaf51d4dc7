//! Checks message bodies for the broker, which knows no XML.

use duologue_broker::BodyValidator;
use duologue_broker::catalog::Object;
use duologue_values::xml::check_well_formed_document;

use super::schema_collection::SchemaCollection;

/// The validator to open a [`Broker`](duologue_broker::Broker) with.
pub struct XmlValidator;

impl BodyValidator for XmlValidator {
    fn check_xml(&self, body: &[u8], schemas: Option<&Object>) -> Result<(), String> {
        match schemas {
            Some(collection) => SchemaCollection::of(collection).and_then(|collection| collection.validate(body)),
            None => check_well_formed_document(body),
        }
        .map_err(|error| error.message.clone())
    }
}
