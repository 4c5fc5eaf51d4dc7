//! The views of data types.

use duologue_txn::FIRST_USER_ID;
use duologue_txn::catalog::Class;
use duologue_values::SqlType::{self, Bit, Int, SmallInt, TinyInt};
use duologue_values::{Collation, Result, Value};

use super::{NAME, SystemView, ViewRequest, view};
use crate::catalog::names;
use crate::query::context::Context;
use crate::system::objects::types::{ListedType, collation_of};

macro_rules! type_view {
    ($name:literal, for $ty:ident in $source:expr; $($more:tt)*) => {
        view! { "sys".$name, for $ty in $source;
            name: NAME => &*$ty.name;
            system_type_id: TinyInt => $ty.system_type_id();
            user_type_id: Int => $ty.id;
            schema_id: Int => $ty.schema.0;
            principal_id: Int, nullable => Value::Null;
            max_length: SmallInt => $ty.base.map_or(-1, SqlType::max_length);
            precision: TinyInt => $ty.base.map_or(0, SqlType::precision);
            scale: TinyInt => $ty.base.map_or(0, SqlType::scale);
            collation_name: NAME, nullable => $ty.base.and_then(|base| collation_of(base, Collation::Default));
            is_nullable: Bit, nullable => $ty.is_nullable;
            is_user_defined: Bit => $ty.schema != names::SYS;
            is_assembly_type: Bit => false;
            default_object_id: Int => 0;
            rule_object_id: Int => 0;
            is_table_type: Bit => $ty.base.is_none();
            $($more)*
        }
    };
}

pub(super) const VIEWS: &[SystemView] = &[
    type_view! { "types", for ty in types; },
    type_view! { "table_types", for ty in table_types;
        type_table_object_id: Int => ty.id;
        is_memory_optimized: Bit, nullable => false;
    },
    // There are no CLR types. SqlClient joins these two whenever it lists the types.
    view! { "sys"."assemblies", for () in |_, _| Result::<_>::Ok([]);
        name: NAME => Value::Null;
        assembly_id: Int => Value::Null;
        clr_name: SqlType::nvarchar(4000), nullable => Value::Null;
        permission_set_desc: super::DESCRIPTION, nullable => Value::Null;
        create_date: SqlType::DateTime => Value::Null;
    },
    type_view! { "assembly_types", for ty in |_, _| Result::<_>::Ok(Vec::<ListedType>::new());
        assembly_id: Int => Value::Null;
        assembly_class: NAME, nullable => Value::Null;
        is_fixed_length: Bit, nullable => Value::Null;
    },
];

pub(super) fn types(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<ListedType>> {
    let (database, rights) = (request.database(cx)?, cx.session.rights());
    let mut types = ListedType::all(&database)?;
    types.retain(|ty| ty.id < FIRST_USER_ID || rights.sees(&database, Class::Object.of(ty.id)));
    Ok(types)
}

fn table_types(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<ListedType>> {
    Ok(types(cx, request)?.into_iter().filter(|ty| ty.base.is_none()).collect())
}
