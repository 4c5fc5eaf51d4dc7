//! What an INSERT, UPDATE, DELETE or MERGE does besides changing rows: its OUTPUT, and then its triggers.

use duologue_governor::Bulk;
use duologue_tsql::ast;
use duologue_values::Result;

use super::insert::Inserter;
use super::output::{Output, bind_output};
use super::subject::Layout;
use super::trigger::{Cascade, Triggers, bind_triggers};
use crate::catalog::table::Operation;
use crate::catalog::variables::TableSlot;
use crate::query::Row;
use crate::query::binder::Binder;
use crate::query::binder::scope::Field;
use crate::query::computed::Unstored;
use crate::query::context::Context;
use crate::state::firing::Transition;
use crate::state::variable_rows::VariableRows;
use crate::tables::storage::{Home, TableRef};
use crate::tables::target::as_part_of_table;

pub(crate) struct Consequences {
    output: Output,
    triggers: Triggers,
    /// The table's columns that make up `inserted` in OUTPUT.
    shown: Vec<usize>,
    unstored: Unstored,
    /// The columns that `UPDATE(column)` is true of.
    written: Vec<usize>,
    /// The table variables that it writes to.
    variables: Vec<TableSlot>,
}

/// The rows that one run of a statement has changed.
pub(crate) struct Changes<'e> {
    consequences: &'e Consequences,
    /// For OUTPUT ... INTO.
    inserter: Option<Box<Inserter<'e>>>,
    are_written: bool,
    count: u64,
    for_output: Bulk<Vec<Row>>,
    transition: Transition,
}

pub(crate) fn bind_insert_consequences(
    binder: &mut Binder<'_>,
    table: &TableRef,
    output: &[ast::Output],
) -> Result<Consequences> {
    let written = (0..table.definition.columns.len()).collect();
    bind_consequences(binder, &Layout::of_table(table.clone()), Operation::Insert, written, output)
}

pub(super) fn bind_consequences(
    binder: &mut Binder<'_>,
    layout: &Layout,
    operation: Operation,
    written: Vec<usize>,
    output: &[ast::Output],
) -> Result<Consequences> {
    let triggers = bind_triggers(binder, &layout.table, operation)?;
    with_triggers(binder, layout, operation, written, output, triggers)
}

/// The OUTPUT of a MERGE, whose rows have both `deleted` and `inserted`. Each of its `actions` fires its own triggers.
pub(super) fn bind_merge_output<'a>(
    binder: &mut Binder<'_>,
    layout: &Layout,
    output: &[ast::Output],
    mut actions: impl Iterator<Item = &'a Consequences>,
) -> Result<Consequences> {
    let merged = with_triggers(binder, layout, Operation::Update, Vec::new(), output, Triggers::none(&layout.table))?;
    actions.try_for_each(|action| merged.output.check_against(&action.triggers)).map(|()| merged)
}

fn with_triggers(
    binder: &mut Binder<'_>,
    layout: &Layout,
    operation: Operation,
    written: Vec<usize>,
    output: &[ast::Output],
    triggers: Triggers,
) -> Result<Consequences> {
    let (mut inserted, TableRef { definition, home, .. }) = (Field::all_of(&layout.table.definition), &layout.table);
    let unstored = match output {
        [] => Unstored::default(),
        _ => as_part_of_table(binder, home, |binder| binder.unstored(definition, &mut inserted))?,
    };
    let output = bind_output(binder, output, layout, operation, &inserted)?;
    output.check_against(&triggers)?;
    let into = output.destination().map(|into| &into.target.table);
    let variables = [&layout.table].into_iter().chain(into).filter_map(|table| match table.home {
        Home::Variable(slot) => Some(slot),
        _ => None,
    });
    let (variables, shown) = (variables.collect(), layout.shown.iter().flatten().copied().collect());
    Ok(Consequences { output, triggers, shown, unstored, written, variables })
}

impl Consequences {
    /// Tells whether there were any.
    pub(super) fn waive_triggers(&mut self, table: &TableRef) -> bool {
        std::mem::replace(&mut self.triggers, Triggers::none(table)).exist()
    }

    /// `None` means that the statement must be bound again.
    pub async fn begin(&self, cx: &mut Context<'_>) -> Result<Option<Changes<'_>>> {
        let inserter = match self.output.destination() {
            Some(into) => match into.open(cx).await? {
                Some(inserter) => Some(Box::new(inserter)),
                None => return Ok(None),
            },
            None => None,
        };
        Ok(Some(Changes {
            consequences: self,
            inserter,
            are_written: !self.triggers.take_over(cx),
            count: 0,
            for_output: Bulk::default(),
            transition: Transition::default(),
        }))
    }
}

impl Changes<'_> {
    /// Not where an INSTEAD OF trigger takes the statement's place.
    pub fn are_written(&self) -> bool {
        self.are_written
    }

    /// Takes a row of the table as it was and as it is. `joined` is the row of FROM, and empty for an INSERT.
    pub async fn note(
        &mut self,
        cx: &mut Context<'_>,
        joined: Row,
        old: Option<Row>,
        mut new: Option<Row>,
    ) -> Result<()> {
        self.count += 1;
        if !self.consequences.output.is_absent() {
            let mut row = joined;
            if let Some(new) = &mut new {
                self.consequences.unstored.fill(cx, new, |_| true).await?;
                row.extend(self.consequences.shown.iter().map(|place| new[*place].clone()));
            }
            self.for_output.push(row);
        }
        if self.consequences.triggers.exist() {
            self.transition.deleted.extend(old);
            self.transition.inserted.extend(new);
        }
        Ok(())
    }

    /// For one action of a MERGE, whose triggers see the count of all.
    pub fn count_as(self, count: u64) -> Self {
        Self { count, ..self }
    }

    /// Ends the statement once `complete` has finished its writes, and gives the number of rows. The triggers of the
    /// cascades that `complete` gives fire before the statement's own.
    pub async fn finish<'t>(
        self,
        cx: &mut Context<'_>,
        complete: impl AsyncFnOnce(&mut Context<'_>) -> Result<Vec<Cascade<'t>>>,
    ) -> Result<u64> {
        let Consequences { output, triggers, written, variables, .. } = self.consequences;
        let cascades = if output.is_absent() {
            complete(cx).await?
        } else {
            // No transaction covers a table variable, so one that has taken its changes is put back by hand.
            let before: Vec<VariableRows> = variables.iter().map(|slot| cx.frame.tables[slot.0].clone()).collect();
            let delivered = Box::pin(async {
                let cascades = complete(cx).await?;
                output.deliver(cx, self.inserter.map(|inserter| *inserter), &self.for_output).await.map(|()| cascades)
            });
            delivered.await.inspect_err(|_| {
                variables.iter().zip(before).for_each(|(slot, rows)| cx.frame.tables[slot.0] = rows);
            })?
        };
        for cascade in cascades {
            Box::pin(cascade.fire(cx)).await?;
        }
        if triggers.exist() {
            Box::pin(triggers.fire(cx, self.transition, written, self.count)).await?;
        }
        Ok(self.count)
    }
}
