//! Reads message bodies for the broker, which knows neither XML nor JSON.

use duologue_broker::catalog::{BodyFormat, CompiledSchema, Validator};
use duologue_documents::json;
use duologue_documents::xml::Schemas;
use duologue_values::SqlError;
use duologue_values::xml::check_well_formed;

/// The validator to open a [`Broker`](duologue_broker::Broker) with.
pub struct DocumentValidator;

impl Validator for DocumentValidator {
    fn check_well_formed(&self, format: BodyFormat, body: &[u8]) -> Result<(), String> {
        match format {
            BodyFormat::Xml => check_well_formed(body),
            BodyFormat::Json => json::check_document(body),
        }
        .map_err(problem)
    }

    fn compile(&self, format: BodyFormat, schema: &str) -> Result<CompiledSchema, String> {
        Ok(match format {
            BodyFormat::Xml => {
                let schemas = Schemas::compile(schema).map_err(problem)?;
                Box::new(move |body| schemas.validate(body).map_err(problem))
            }
            BodyFormat::Json => {
                let schema = json::Schema::compile(schema).map_err(problem)?;
                Box::new(move |body| schema.validate(body).map_err(problem))
            }
        })
    }
}

fn problem(error: SqlError) -> String {
    error.message.clone()
}
