//! The columns and parameters of any kind of object.

use duologue_tsql::ast::{Function, FunctionBody, ModuleKind};
use duologue_txn::ObjectId;
use duologue_values::SqlType;

use super::{Kind, ListedObject};
use crate::catalog::declarations::ResultVariable;
use crate::catalog::module::Module;
use crate::catalog::names;
use crate::catalog::table::{ColumnId, TableColumn};
use crate::query::binder::Binder;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::query::resolver::Resolver;
use crate::system::resolver::Names;
use crate::system::views::ViewColumn;

pub(crate) struct ListedParameter {
    /// From 1. A scalar function's result is 0, and has no name.
    pub id: i32,
    pub name: String,
    /// [`SqlType::Null`] for a table.
    pub ty: SqlType,
    pub user_type: Option<ObjectId>,
    pub is_output: bool,
}

impl ListedParameter {
    pub fn is_table(&self) -> bool {
        self.ty == SqlType::Null
    }

    pub fn type_name(&self) -> &'static str {
        if self.is_table() { "table type" } else { self.ty.name() }
    }
}

impl ListedObject {
    /// A view has none while its query does not bind.
    pub fn columns(&self, cx: &Context<'_>) -> Vec<TableColumn> {
        let fields = match (&self.kind, self.table(), self.module()) {
            (_, Some(table), _) => return table.columns.clone(),
            (_, _, Some(module)) => self.module_fields(cx, module).unwrap_or_default(),
            (Kind::SystemView(view), ..) => view.columns.iter().map(ViewColumn::field).collect(),
            _ => Vec::new(),
        };
        fields.into_iter().zip(1..=u16::MAX).map(|(field, id)| plain_column(ColumnId(id), field)).collect()
    }

    fn module_fields(&self, cx: &Context<'_>, module: &Module) -> Option<Vec<Field>> {
        let (header, tree) = (cx.resolver.header(module).ok()?, module.tree().ok()?);
        let variables = &header.variables;
        let (query, names) = match &tree.kind {
            ModuleKind::View(view) => (&view.query, &view.columns[..]),
            ModuleKind::Function(Function { body: FunctionBody::Inline(query), .. }) => (query, &[][..]),
            ModuleKind::Function(Function { body: FunctionBody::Table { variable, .. }, .. }) => {
                return Some(Field::all_of(variables.table(variable).ok()?.1));
            }
            _ => return None,
        };
        let catalog = cx.session.catalog();
        let mut binder = Binder::new(variables, &catalog, self.database.id, cx.resolver);
        binder.home_schema = self.schema;
        let mut fields = binder.query(query).ok()?.fields;
        fields.iter_mut().zip(names).for_each(|(field, name)| field.name = name.as_str().into());
        Some(fields)
    }

    /// The schema and the name of a user-defined type of its database.
    pub fn type_name(&self, id: Option<ObjectId>) -> Option<(&str, &str)> {
        let name = &self.database.object(id?)?.name;
        Some((names::schema_name(&self.database, name.schema)?, &name.name))
    }

    pub fn parameters(&self) -> Vec<ListedParameter> {
        let Some(header) = self.module().and_then(|module| Names.header(module).ok()) else { return Vec::new() };
        let result = self.result_type().map(|ty| ListedParameter {
            id: 0,
            name: String::new(),
            ty,
            user_type: None,
            is_output: true,
        });
        let declared = header.parameters.iter().zip(1..).map(|(parameter, id)| ListedParameter {
            id,
            name: parameter.name.clone(),
            ty: parameter.ty,
            user_type: parameter.user_type,
            is_output: parameter.output,
        });
        result.into_iter().chain(declared).collect()
    }

    /// That of a scalar function.
    pub fn result_type(&self) -> Option<SqlType> {
        let header = Names.header(self.module()?).ok()?;
        let Some(ResultVariable::Scalar(slot)) = header.result else { return None };
        Some(header.variables.type_of(slot))
    }
}

fn plain_column(id: ColumnId, Field { name, shape, .. }: Field) -> TableColumn {
    TableColumn {
        id,
        name,
        ty: shape.ty,
        alias: None,
        nullable: shape.nullable,
        collation: shape.collating.collation(),
        default: None,
        identity: None,
        computed: None,
    }
}
