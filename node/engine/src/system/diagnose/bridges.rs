//! The finding for a bridge to PostgreSQL that is away. A bridge lists its services in a table, and holds an application
//! lock while it is at work.

use duologue_txn::LockMode;
use duologue_values::{Result, Value};

use super::finding::{Finding, Level};
use crate::catalog::Database;
use crate::catalog::names::{self, Here};
use crate::query::context::Context;
use crate::system::views::paced;
use crate::tables::storage::named_table;

pub(super) fn away(cx: &mut Context<'_>, database: &Database) -> Result<Vec<Finding>> {
    let name = names::parse("duologue_bridge.services").expect("it is a name");
    let Some(table) = named_table(cx.session, Here::dbo(database.id), &name)? else { return Ok(Vec::new()) };
    let mut findings = Vec::new();
    for entry in paced(table.storage(cx)?.entries_of(cx, &table.definition.indexes[0])) {
        let [Value::Text(service), Value::Guid(bridge)] = &table.definition.decode(&entry?.1)?[..] else { continue };
        let claim = cx.session.claim(Some("public"), Some(&format!("duologue_bridge {bridge}")), Some("Session"))?;
        if database.services.named(service).is_some()
            && cx.session.could_take_application_lock(claim, LockMode::Exclusive)
        {
            let problem = format!(
                "The service '{service}' is bridged to PostgreSQL, and its bridge is away, so messages wait on both sides. Start \
                 `duologue bridge`, or read its log. If it is gone for good, delete its rows from duologue_bridge.services."
            );
            findings.push(Level::Warning.in_database(database, problem));
        }
    }
    Ok(findings)
}
