//! What becomes of a statement's rows: they go to the client, or into variables. SELECT and RECEIVE share this.

use duologue_governor::check;
use duologue_tsql::ast::{self, SelectItem};
use duologue_values::{BinaryOperation, Result, SqlType, Value};
use smallvec::SmallVec;

use super::binder::Binder;
use super::binder::scope::{Field, Scope};
use super::context::Context;
use super::expr::Expr;
use super::expr::typed::Typed;
use super::select::Item;
use crate::catalog::variables::Slot;
use crate::output::{BaseColumn, Column};

/// A select list, and where its values go. Call [`Delivery::begin`], then [`Delivery::row`] for each row.
pub(crate) enum Delivery {
    Client { columns: Vec<Column>, items: Vec<Expr> },
    Variables(Vec<Assignment>),
}

/// `@variable = value`, with the value converted to the variable's type.
pub(crate) struct Assignment {
    slot: Slot,
    value: Expr,
}

impl Binder<'_> {
    /// Binds a select list over rows that have the given columns.
    pub fn delivery(&mut self, list: &[SelectItem], fields: Vec<Field>) -> Result<Delivery> {
        let items = self.in_scope(Scope::new(fields), |binder| binder.items(list))?.0;
        self.deliver_items(list, items, Vec::new())
    }

    /// Binds a select list over rows that have the given columns, for a caller that takes the values itself.
    pub fn select_list(&mut self, list: &[SelectItem], fields: Vec<Field>) -> Result<Vec<Typed>> {
        let items = self.in_scope(Scope::new(fields), |binder| binder.items(list))?.0;
        Ok(items.into_iter().map(|item| item.value).collect())
    }

    /// `items` is what `list` was bound to.
    pub(super) fn deliver_items(
        &mut self,
        list: &[SelectItem],
        items: Vec<Item>,
        bases: Vec<Option<BaseColumn>>,
    ) -> Result<Delivery> {
        let targets = list.iter().filter_map(|item| match item {
            SelectItem::Assign(assignment) => Some(&assignment.variable),
            _ => None,
        });
        if targets.clone().next().is_some() {
            let assignments = targets.zip(items).map(|(variable, item)| self.assign_to(variable, item.value));
            return assignments.collect::<Result<_>>().map(Delivery::Variables);
        }
        let mut fields: Vec<_> = items.iter().map(|item| Field::new(item.name.clone(), item.value.shape)).collect();
        fields.iter_mut().zip(bases).for_each(|(field, base)| field.base = base);
        let columns = self.result.insert(fields).iter().map(Field::column).collect();
        let items = items.into_iter().map(|item| item.value.expr).collect();
        Ok(Delivery::Client { columns, items })
    }

    pub fn assignment(&mut self, assignment: &ast::Assignment) -> Result<Assignment> {
        let value = self.assigned_value(assignment)?;
        self.assign_to(&assignment.variable, value)
    }

    /// The right side of an assignment; for `@v += x`, that is `@v + x`.
    pub(super) fn assigned_value(&mut self, assignment: &ast::Assignment) -> Result<Typed> {
        let value = self.expr(&assignment.value)?;
        match assignment.op {
            Some(op) => self.operation(self.variable(&assignment.variable)?, op, value),
            None => Ok(value),
        }
    }

    fn assign_to(&mut self, variable: &str, value: Typed) -> Result<Assignment> {
        let (slot, mut ty) = self.variables.scalar(variable)?;
        self.expect(value.shape, ty);
        if ty == SqlType::Null {
            self.relate([self.variable(variable)?.shape, value.shape]);
            ty = value.shape.ty;
        }
        Ok(Assignment { slot, value: value.implicitly(ty)? })
    }
}

impl Assignment {
    pub async fn execute(&self, cx: &mut Context<'_>, row: &[Value]) -> Result<()> {
        if let Some(steps) = self.appendages() {
            return Box::pin(self.append(steps, cx, row)).await;
        }
        let value = cx.eval(&self.value, row).await?;
        cx.set_variable(self.slot, value);
        Ok(())
    }

    /// The steps of `@v = @v + a + b`, where `@v` is a `(max)` string. A loop of those would otherwise copy it each time.
    fn appendages(&self) -> Option<&[(BinaryOperation, Expr)]> {
        let Expr::Chain(first, rest) = &self.value else { return None };
        let appends = **first == Expr::Variable(self.slot) && rest.iter().all(|(operation, _)| operation.appends());
        appends.then_some(rest)
    }

    async fn append(&self, steps: &[(BinaryOperation, Expr)], cx: &mut Context<'_>, row: &[Value]) -> Result<()> {
        let mut suffixes = SmallVec::<[Value; 4]>::new();
        for (operation, operand) in steps {
            suffixes.push(operation.suffix(cx.eval(operand, row).await?)?);
            check()?;
        }
        steps[0].0.append(&mut cx.frame.variables[self.slot.0], &suffixes)
    }
}

impl Delivery {
    pub fn exprs(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Client { items, .. } => items.iter_mut().collect(),
            Self::Variables(assignments) => assignments.iter_mut().map(|assignment| &mut assignment.value).collect(),
        }
    }

    /// Opens the result set, if there is to be one.
    pub fn begin(&self, cx: &mut Context<'_>) {
        if let Self::Client { columns, .. } = self {
            cx.session.has_news = true;
            cx.out.columns(columns);
        }
    }

    pub async fn row(&self, cx: &mut Context<'_>, row: &[Value]) -> Result<()> {
        match self {
            Self::Client { columns, items } => {
                let mut values = SmallVec::<[Value; 4]>::with_capacity(items.len());
                for (item, column) in items.iter().zip(columns) {
                    let mut value = cx.eval(item, row).await?;
                    cx.session.options.fit_text_size(&mut value, column.ty);
                    values.push(value);
                }
                cx.out.row(&values);
                cx.pause().await
            }
            Self::Variables(assignments) => {
                for assignment in assignments {
                    assignment.execute(cx, row).await?;
                }
                Ok(check()?)
            }
        }
    }
}
