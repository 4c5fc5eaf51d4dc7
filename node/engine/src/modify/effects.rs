//! What an INSERT, UPDATE or DELETE does besides changing rows: its OUTPUT, and then its triggers.

use duologue_governor::Bulk;
use duologue_tsql::ast;
use duologue_values::Result;

use super::output::Output;
use super::subject::Layout;
use super::trigger::{Cascade, Transition, Triggers};
use crate::binder::Binder;
use crate::program::TableSlot;
use crate::query::Row;
use crate::run::Context;
use crate::table::{Home, Inserter, Operation, TableRef, VariableRows};

pub(crate) struct Effects {
    output: Output,
    triggers: Triggers,
    /// The table's columns that make up `inserted` in OUTPUT.
    shown: Vec<usize>,
    /// The columns that `UPDATE(column)` is true of.
    written: Vec<usize>,
    /// The table variables that it writes to.
    variables: Vec<TableSlot>,
}

/// The rows that one run of a statement has changed.
pub(crate) struct Changes<'e> {
    effects: &'e Effects,
    /// For OUTPUT ... INTO.
    inserter: Option<Box<Inserter<'e>>>,
    are_written: bool,
    count: u64,
    for_output: Bulk<Vec<Row>>,
    transition: Transition,
}

impl Binder<'_> {
    pub fn effects_of_insert(&mut self, table: &TableRef, output: &[ast::Output]) -> Result<Effects> {
        let written = (0..table.definition.columns.len()).collect();
        self.effects(&Layout::of_table(table.clone()), Operation::Insert, written, output)
    }

    pub(super) fn effects(
        &mut self,
        layout: &Layout,
        operation: Operation,
        written: Vec<usize>,
        output: &[ast::Output],
    ) -> Result<Effects> {
        let (output, triggers) = (self.output(output, layout, operation)?, self.triggers(&layout.table, operation)?);
        output.check_against(&triggers)?;
        let into = output.destination().map(|into| &into.target.table);
        let variables = [&layout.table].into_iter().chain(into).filter_map(|table| match table.home {
            Home::Variable(slot) => Some(slot),
            _ => None,
        });
        let (variables, shown) = (variables.collect(), layout.shown.iter().flatten().copied().collect());
        Ok(Effects { output, triggers, shown, written, variables })
    }
}

impl Effects {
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
            effects: self,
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
    pub fn note(&mut self, joined: Row, old: Option<Row>, new: Option<Row>) {
        self.count += 1;
        if !self.effects.output.is_absent() {
            let mut row = joined;
            if let Some(new) = &new {
                row.extend(self.effects.shown.iter().map(|place| new[*place].clone()));
            }
            self.for_output.push(row);
        }
        if self.effects.triggers.exist() {
            self.transition.deleted.extend(old);
            self.transition.inserted.extend(new);
        }
    }

    /// Ends the statement once `complete` has finished its writes, and gives the number of rows. The triggers of the
    /// cascades that `complete` gives fire before the statement's own.
    pub async fn finish<'t>(
        self,
        cx: &mut Context<'_>,
        complete: impl AsyncFnOnce(&mut Context<'_>) -> Result<Vec<Cascade<'t>>>,
    ) -> Result<u64> {
        let Effects { output, triggers, written, variables, .. } = self.effects;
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
