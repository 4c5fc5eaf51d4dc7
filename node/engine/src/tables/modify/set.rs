//! The SET clause of UPDATE. Every value is computed from the row as it was. Variables are assigned first, from left
//! to right, so a column can take a variable's new value.

use duologue_tsql::ast::{self, ColumnName, UpdateItem};
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result, SqlType, Value, check_implicit, convert_for_column};

use super::subject::Layout;
use crate::catalog::names;
use crate::catalog::variables::{Slot, assign};
use crate::query::Row;
use crate::query::binder::Binder;
use crate::query::binder::scope::Scope;
use crate::query::context::Context;
use crate::query::delivery::Assignment;
use crate::query::expr::Expr;
use crate::query::expr::typed::Typed;
use crate::tables::target::Target;

pub(super) struct Set(Vec<Item>);

enum Item {
    Variable(Assignment),
    Column {
        place: usize,
        /// `None` for DEFAULT.
        value: Option<Typed>,
        /// The variable that takes the column's new value.
        copy: Option<(Slot, SqlType)>,
    },
}

pub(super) fn bind_set_clause(binder: &mut Binder<'_>, items: &[UpdateItem], layout: &Layout) -> Result<Set> {
    let mut set = Set(Vec::with_capacity(items.len()));
    for item in items {
        let item = binder.in_scope(Scope::new(layout.fields.clone()), |binder| bind_set_item(binder, item, layout))?.0;
        if let Item::Column { place, .. } = item
            && set.columns().any(|earlier| earlier == place)
        {
            let name = &layout.table.definition.columns[place].name;
            return Err(ErrorKind::ColumnAssignedTwice.with(format!("The column '{name}' is set twice.")));
        }
        set.0.push(item);
    }
    set.0.sort_by_key(|item| matches!(item, Item::Column { copy: None, .. }));
    Ok(set)
}

fn bind_set_item(binder: &mut Binder<'_>, item: &UpdateItem, layout: &Layout) -> Result<Item> {
    let (name, op, value, variable) = match item {
        UpdateItem::Variable(assignment) => return binder.assignment(assignment).map(Item::Variable),
        UpdateItem::Column { column, op, value, variable } => (column, op, value, variable),
    };
    let (current, place) = column_to_set(binder, name, layout)?;
    // Only the likes of += read the column that they set.
    binder.columns_named -= usize::from(op.is_none());
    let value = match (op, value) {
        (None, ast::Expr::Default) => None,
        (None, value) => Some(binder.expr(value)?),
        (Some(op), value) => Some(binder.expr(value).and_then(|value| binder.operation(current, *op, value))?),
    };
    let ty = layout.table.definition.columns[place].ty;
    value.iter().for_each(|value| binder.expect(value.shape, ty));
    value.iter().try_for_each(|value| check_implicit(value.shape.ty, ty))?;
    let copy = variable.as_ref().map(|name| binder.variables.scalar(name)).transpose()?;
    copy.iter().try_for_each(|(_, to)| check_implicit(ty, *to))?;
    Ok(Item::Column { place, value, copy })
}

/// One of the target's columns: its value in the row of FROM, and its place in the table.
fn column_to_set(binder: &mut Binder<'_>, name: &ColumnName, layout: &Layout) -> Result<(Typed, usize)> {
    let own = layout.fields[layout.own()].to_vec();
    let mut name = name.clone();
    // The table's own name will do even where FROM gives it an alias.
    let table = names::parse(&layout.table.name);
    name.table.take_if(|written| table.is_some_and(|table| same_name(&table.name, &written.name)));
    let column = binder.in_scope(Scope::new(own), |binder| binder.column(&name))?.0;
    let among_own = (0..layout.shown.len()).find(|place| column.expr == Expr::Column(*place));
    let Some((among_own, place)) = among_own.and_then(|own| Some((own, layout.shown[own]?))) else {
        return Err(ErrorKind::DerivedColumnSet.with(format!("'{name}' is not a table's column, so it cannot be set.")));
    };
    let definition = &layout.table.definition.columns[place];
    if definition.identity.is_some() {
        return Err(ErrorKind::IdentityUpdated.with(format!("The identity column '{name}' cannot be updated.")));
    }
    if definition.is_row_version() {
        return Err(ErrorKind::RowVersionUpdated.with(format!("The rowversion column '{name}' cannot be set.")));
    }
    if definition.computed.is_some() {
        return Err(ErrorKind::ComputedColumnAssigned.with(format!("The computed column '{name}' cannot be set.")));
    }
    Ok((column.shape.at(layout.own().start + among_own), place))
}

impl Set {
    /// The places of the table's columns that it sets.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter_map(|item| match item {
            Item::Column { place, .. } => Some(*place),
            Item::Variable(_) => None,
        })
    }

    /// The table's row `old` as it is to be. `joined` is its row of FROM.
    pub async fn applied(&self, cx: &mut Context<'_>, target: &Target, old: &[Value], joined: &[Value]) -> Result<Row> {
        let mut new = old.to_vec();
        for item in &self.0 {
            match item {
                Item::Variable(assignment) => assignment.execute(cx, joined).await?,
                Item::Column { place, value, copy } => {
                    let column = &target.table.definition.columns[*place];
                    new[*place] = match value {
                        Some(Typed { expr, shape }) => {
                            convert_for_column(cx.eval(expr, joined).await?, shape.ty, column.ty, &column.name)?
                        }
                        None => target.default_value(cx, *place).await?,
                    };
                    if let Some((slot, ty)) = copy {
                        cx.set_variable(*slot, assign(new[*place].clone(), column.ty, *ty)?);
                    }
                }
            }
        }
        Ok(new)
    }
}
