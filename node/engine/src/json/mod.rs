//! OPENJSON and FOR JSON: this binds them, and `duologue_documents::json` does the work.

mod for_json;
mod open_json;

pub(crate) use for_json::check_not_for_json;
