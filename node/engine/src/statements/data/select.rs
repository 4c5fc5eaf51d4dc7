//! SELECT, with or without INTO.

use duologue_tsql::ast::{self, QueryBody, SelectItem};
use duologue_txn::catalog::Permission;
use duologue_values::Result;

use crate::output::DoneKind;
use crate::query::Relation;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::delivery::Delivery;
use crate::statements::demands::Demands;
use crate::statements::effects::{Effects, InFunction, Opens};
use crate::statements::plan::{Completion, Plan};
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;
use crate::tables::modify::select_into::{SelectInto, bind_select_into};

impl Statement for ast::Query {
    fn effects(&self) -> Effects {
        if self.new_table().is_some() {
            return Effects { renames: true, ..Effects::ROWS };
        }
        match &self.body {
            QueryBody::Select(select) if matches!(select.items.first(), Some(SelectItem::Assign(_))) => {
                Effects { opens_transaction: Opens::IfItReadsRows, ..Effects::SESSION }
            }
            _ => Effects {
                in_function: InFunction::SendsRows("SELECT"),
                opens_transaction: Opens::IfItUsesCatalog,
                ..Effects::SESSION
            },
        }
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        self.new_table().into_iter().for_each(|name| demands.need_to_create(Permission::CreateTable, name));
    }

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        usage.query(self)
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        binder.with_namespaces(&self.with.namespaces, |binder| {
            let (relation, delivery) = match (self.new_table(), &self.for_xml, &self.for_json) {
                (Some(name), ..) => return Ok(Plan::new(bind_select_into(binder, self, name)?, select_into)),
                (_, Some(clause), _) => binder.for_xml_statement(self, clause),
                (_, _, Some(clause)) => binder.for_json_statement(self, clause),
                (None, None, None) => binder.select_statement(self),
            }?;
            // Unlike in a plain assignment, a function that is called in a query counts as reading.
            binder.reads_object |= relation.is_some() && binder.basis().is_some();
            Ok(Plan::new((relation, delivery), select))
        })
    }
}

/// Without a relation it delivers one row of no columns.
async fn select(
    (relation, delivery): &(Option<Box<dyn Relation>>, Delivery),
    cx: &mut Context<'_>,
) -> Result<Completion> {
    delivery.begin(cx);
    let Some(relation) = relation else {
        return delivery.row(cx, &[]).await.map(|()| Completion::Rows(DoneKind::Select, 1));
    };
    let (mut rows, mut count) = (relation.open(cx)?, 0);
    while count < cx.session.options.most_rows()
        && let Some(row) = rows.next(cx).await?
    {
        delivery.row(cx, &row).await?;
        count += 1;
    }
    Ok(Completion::Rows(DoneKind::Select, rows.row_count().unwrap_or(count)))
}

async fn select_into(plan: &SelectInto, cx: &mut Context<'_>) -> Result<Completion> {
    plan.execute(cx).await.map(|count| Completion::Rows(DoneKind::Insert, count))
}
