//! OPENJSON and FOR JSON: this binds them, and `duologue_documents::json` does the work.

pub(crate) mod for_json;
mod open_json;
