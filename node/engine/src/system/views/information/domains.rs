//! The views of `INFORMATION_SCHEMA` for alias types, which the standard calls domains, and for sequences.

use std::sync::Arc;

use duologue_values::SqlType::{Int, SmallInt, TinyInt, Variant};
use duologue_values::{Collation, Result, SqlType, Value};

use super::typed_view;
use crate::catalog::table::TableColumn;
use crate::catalog::{Database, names};
use crate::query::context::Context;
use crate::system::objects::ListedObject;
use crate::system::objects::types::ListedType;
use crate::system::views::sequences::{sequences, variant};
use crate::system::views::tables::numbered_columns;
use crate::system::views::types::types;
use crate::system::views::{NAME, SystemView, ViewRequest, view};

pub(crate) const VIEWS: &[SystemView] = &[
    typed_view! { "DOMAINS", for (database, ty) in domains; [
        DOMAIN_CATALOG: NAME, nullable => &*database.name;
        DOMAIN_SCHEMA: NAME, nullable => names::schema_name(&database, ty.schema);
        DOMAIN_NAME: NAME => &*ty.name;
        DATA_TYPE: NAME, nullable => ty.base.map_or("table type", SqlType::name);
    ] ty.base, Collation::Default;
        DOMAIN_DEFAULT: SqlType::nvarchar(4000), nullable => Value::Null;
    },
    view! { "INFORMATION_SCHEMA"."COLUMN_DOMAIN_USAGE", for (entry, _, column) in columns_of_domains;
        DOMAIN_CATALOG: NAME, nullable => &*entry.database.name;
        DOMAIN_SCHEMA: NAME, nullable => entry.type_name(column.alias).map(|(schema, _)| schema);
        DOMAIN_NAME: NAME, nullable => entry.type_name(column.alias).map(|(_, name)| name);
        TABLE_CATALOG: NAME, nullable => &*entry.database.name;
        TABLE_SCHEMA: NAME, nullable => entry.schema_name();
        TABLE_NAME: NAME, entry_name => &*entry.name;
        COLUMN_NAME: NAME, nullable => &*column.name;
    },
    // It lists the rules that are bound to types, and there are none.
    view! { "INFORMATION_SCHEMA"."DOMAIN_CONSTRAINTS", for () in |_, _| Result::<_>::Ok([]);
        CONSTRAINT_CATALOG: NAME, nullable => Value::Null;
        CONSTRAINT_SCHEMA: NAME, nullable => Value::Null;
        CONSTRAINT_NAME: NAME, nullable => Value::Null;
        DOMAIN_CATALOG: NAME, nullable => Value::Null;
        DOMAIN_SCHEMA: NAME, nullable => Value::Null;
        DOMAIN_NAME: NAME, nullable => Value::Null;
        IS_DEFERRABLE: SqlType::varchar(2), nullable => Value::Null;
        INITIALLY_DEFERRED: SqlType::varchar(2), nullable => Value::Null;
    },
    view! { "INFORMATION_SCHEMA"."SEQUENCES", for (entry, sequence, _) in sequences;
        SEQUENCE_CATALOG: NAME, nullable => &*entry.database.name;
        SEQUENCE_SCHEMA: NAME, nullable => entry.schema_name();
        SEQUENCE_NAME: NAME, entry_name => &*entry.name;
        DATA_TYPE: NAME => sequence.ty.name();
        NUMERIC_PRECISION: TinyInt => sequence.ty.precision();
        NUMERIC_PRECISION_RADIX: SmallInt, nullable => 10;
        NUMERIC_SCALE: Int, nullable => 0;
        START_VALUE: Variant => variant(&sequence, sequence.start)?;
        MINIMUM_VALUE: Variant => variant(&sequence, sequence.minimum)?;
        MAXIMUM_VALUE: Variant => variant(&sequence, sequence.maximum)?;
        INCREMENT: Variant => variant(&sequence, sequence.increment)?;
        CYCLE_OPTION: SqlType::Bit, nullable => sequence.cycles;
        DECLARED_DATA_TYPE: NAME => entry.type_name(sequence.alias).map_or(sequence.ty.name(), |(_, name)| name);
        DECLARED_NUMERIC_PRECISION: TinyInt => sequence.ty.precision();
        DECLARED_NUMERIC_SCALE: TinyInt => 0;
    },
];

fn domains(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(Arc<Database>, ListedType)>> {
    let (database, own) = (request.database(cx)?, types(cx, request)?.into_iter().filter(|ty| ty.schema != names::SYS));
    Ok(own.map(|ty| (database.clone(), ty)).collect())
}

fn columns_of_domains(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(ListedObject, i32, TableColumn)>> {
    let mut columns = numbered_columns(&["U"])(cx, request)?;
    columns.retain(|(entry, _, column)| entry.type_name(column.alias).is_some());
    Ok(columns)
}
