//! Checks message bodies for the broker, which knows no XML.

use duologue_broker::BodyValidator;
use duologue_broker::catalog::Object;
use duologue_values::xml::check_well_formed_document;

/// The validator to open a [`Broker`](duologue_broker::Broker) with.
pub struct XmlValidator;

impl BodyValidator for XmlValidator {
    fn check_xml(&self, body: &[u8], schemas: Option<&Object>) -> Result<(), String> {
        if schemas.is_some() {
            return Err("Duologue does not support XML schema collections.".to_owned());
        }
        check_well_formed_document(body).map_err(|error| error.message.clone())
    }
}
