//! CREATE SCHEMA, with the tables that it lists.

use duologue_tsql::ast::{self, SecurableClass, StatementKind};
use duologue_values::Result;

use super::Plan;
use crate::binder::Binder;
use crate::run::Context;
use crate::schemas;
use crate::security::assign_owner;

pub(crate) struct CreateSchema {
    name: String,
    owner: Option<String>,
    elements: Vec<Plan>,
}

impl Binder<'_> {
    pub(super) fn create_schema(&mut self, create: &ast::CreateSchema) -> Result<Plan> {
        let elements = create.elements.iter().map(|element| {
            let mut element = element.kind.clone();
            if let StatementKind::CreateTable(table) = &mut element {
                table.name.schema.get_or_insert_with(|| create.name.clone());
            }
            self.statement(&element)
        });
        let create = CreateSchema {
            name: create.name.clone(),
            owner: create.owner.clone(),
            elements: elements.collect::<Result<_>>()?,
        };
        Ok(self.definition(Plan::CreateSchema(create)))
    }
}

impl CreateSchema {
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
        schemas::create(cx, &self.name).await?;
        assign_owner(cx, SecurableClass::Schema, &self.name, &self.owner).await?;
        for element in &self.elements {
            Box::pin(element.execute(cx)).await?;
        }
        Ok(())
    }
}
