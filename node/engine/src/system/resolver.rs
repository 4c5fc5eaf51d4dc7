//! Tells the binder what the names of tables, queues, system views and system functions mean.

use std::sync::Arc;

use duologue_tsql::ast::{self, ObjectName, TableHint};
use duologue_values::Result;

use super::queue::find_queue;
use super::{functions, table_functions, views};
use crate::catalog::declarations::Declarations;
use crate::catalog::missing;
use crate::catalog::module::Module;
use crate::catalog::names::unknown_object;
use crate::query::binder::Binder;
use crate::query::expr::session_function::SessionFunction;
use crate::query::expr::typed::Typed;
use crate::query::resolver::Resolver;
use crate::query::select::Query;
use crate::tables::define::declare::header_of;
use crate::tables::hints::Hints;
use crate::tables::scan::bind_scan;
use crate::tables::storage::{find_table, table_variable};

pub(crate) struct Names;

impl Resolver for Names {
    fn source(&self, binder: &mut Binder<'_>, name: &ObjectName, hints: &[TableHint]) -> Result<Query> {
        let (hints, database) = (Hints::new(hints)?, binder.database_of(name)?);
        if let Some(view) = views::find(name) {
            binder.needs.add(database, view.right(), view.name);
            binder.lacking.extend(missing::Columns::of(view.schema, view.name));
            binder.looks_at.extend(view.shows_dialogs().then_some(None));
            return Ok(view.scan(database));
        }
        if let Some(queue) = find_queue(binder, name) {
            binder.looks_at.push(Some((queue.database, queue.id)));
            return hints.refuse_on_queue().map(|()| queue.scan());
        }
        let table = find_table(binder, name)?.ok_or_else(|| unknown_object(name))?;
        let mut scan = bind_scan(binder, table.clone(), hints)?;
        if binder.is_browsing {
            binder.note_bases(name, &table.definition, &mut scan.fields)?;
        }
        Ok(scan)
    }

    fn table_variable(&self, binder: &mut Binder<'_>, name: &str, hints: &[TableHint]) -> Result<Query> {
        let table = table_variable(binder, name)?;
        bind_scan(binder, table, Hints::new(hints)?)
    }

    fn table_function(
        &self,
        binder: &mut Binder<'_>,
        name: &ObjectName,
        arguments: &[ast::Expr],
    ) -> Result<Option<Query>> {
        table_functions::bind(binder, name, arguments)
    }

    fn is_system_view(&self, name: &ObjectName) -> bool {
        views::find(name).is_some()
    }

    fn session_function(&self, name: &str) -> Option<&'static SessionFunction> {
        functions::find(name)
    }

    fn call(&self, binder: &mut Binder<'_>, name: &str, arguments: &[ast::Expr]) -> Result<Option<Typed>> {
        functions::bind_call(binder, name, arguments)
    }

    fn header(&self, module: &Module) -> Result<Arc<Declarations>> {
        header_of(module, &Names)
    }
}
