//! INSERT BULK. It runs twice: as a client's request, which only checks and announces it, and again with the rows.

use duologue_tsql::ast;
use duologue_values::Result;

use super::modify::counted;
use crate::output::DoneKind;
use crate::query::binder::Binder;
use crate::statements::demands::Demands;
use crate::statements::effects::Effects;
use crate::statements::plan::{Completion, Plan};
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;
use crate::tables::modify::bulk::bind_load;

impl Statement for ast::InsertBulk {
    fn effects(&self) -> Effects {
        Effects::ROWS
    }

    /// Binding finds the table, and what its options pass over.
    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, _: Usage<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new((bind_load(binder, self)?, self.text.clone()), async |(load, text), cx| {
            if cx.session.bulk_rows.is_none() {
                cx.session.announced_load = Some(text.as_str().into());
                return Ok(Completion::Quiet);
            }
            Ok(counted(DoneKind::Insert, load.execute(cx).await?))
        }))
    }
}
