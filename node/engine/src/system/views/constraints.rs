//! The views of indexes and constraints.

use duologue_txn::ObjectId;
use duologue_values::SqlType::{self, Bit, Int, TinyInt};
use duologue_values::{Direction, Result};

use super::objects::parts;
use super::{DESCRIPTION, NAME, SystemView, ViewRequest, object_view, view};
use crate::catalog::table::{
    Action, Check, ColumnDefault, ColumnId, Constraint, ConstraintKind, Enforcement, ForeignKey, Index, KeyColumn,
    Table,
};
use crate::query::context::Context;
use crate::system::objects::ListedObject;

const TEXT: SqlType = SqlType::NVARCHAR_MAX;

pub(super) const VIEWS: &[SystemView] = &[
    view! { "sys"."indexes", for (entry, index) in parts(indexes);
        object_id: Int, entry_id => entry.id.0;
        name: NAME, nullable => (index.id != 0).then_some(&*index.name);
        index_id: Int => index.id;
        type: TinyInt => index.id.min(2);
        type_desc: DESCRIPTION, nullable => ["HEAP", "CLUSTERED", "NONCLUSTERED"][usize::from(index.id.min(2))];
        is_unique: Bit, nullable => index.is_unique;
        data_space_id: Int, nullable => 1;
        ignore_dup_key: Bit, nullable => index.ignores_duplicates;
        is_primary_key: Bit, nullable => matches!(index.constraint, Some((ConstraintKind::PrimaryKey, _)));
        is_unique_constraint: Bit, nullable => matches!(index.constraint, Some((ConstraintKind::Unique, _)));
        fill_factor: TinyInt => 0;
        is_padded: Bit, nullable => false;
        is_disabled: Bit, nullable => false;
        is_hypothetical: Bit, nullable => false;
        allow_row_locks: Bit, nullable => true;
        allow_page_locks: Bit, nullable => true;
        has_filter: Bit, nullable => index.filter.is_some();
        filter_definition: TEXT, nullable => index.filter.as_ref().map(|text| format!("({text})"));
    },
    view! { "sys"."index_columns", for (entry, (index, position, column, key)) in parts(index_columns);
        object_id: Int, entry_id => entry.id.0;
        index_id: Int => index;
        index_column_id: Int => position;
        column_id: Int => column.0;
        key_ordinal: TinyInt => key.map_or(0, |_| position);
        partition_ordinal: TinyInt => 0;
        is_descending_key: Bit, nullable => key == Some(Direction::Descending);
        is_included_column: Bit, nullable => key.is_none();
    },
    object_view! { "key_constraints", entry, for (entry, (is_system_named, index)) in described(keys);
        unique_index_id: Int, nullable => index;
        is_system_named: Bit => is_system_named;
        is_enforced: Bit, nullable => true;
    },
    object_view! { "foreign_keys", entry, for (entry, key) in described(foreign_key);
        referenced_object_id: Int, nullable => key.parent.0;
        key_index_id: Int, nullable => key.parent_index;
        is_disabled: Bit => key.enforcement == Enforcement::Disabled;
        is_not_for_replication: Bit => false;
        is_not_trusted: Bit => key.enforcement != Enforcement::Trusted;
        delete_referential_action: TinyInt, nullable => action(key.on_delete).0;
        delete_referential_action_desc: DESCRIPTION, nullable => action(key.on_delete).1;
        update_referential_action: TinyInt, nullable => action(key.on_update).0;
        update_referential_action_desc: DESCRIPTION, nullable => action(key.on_update).1;
        is_system_named: Bit => key.constraint.is_system_named;
    },
    view! { "sys"."foreign_key_columns", for (entry, pair) in foreign_key_columns;
        constraint_object_id: Int, entry_id => entry.id.0;
        constraint_column_id: Int => pair.position;
        parent_object_id: Int => entry.parent().0;
        parent_column_id: Int => pair.own.0;
        referenced_object_id: Int => pair.table.0;
        referenced_column_id: Int => pair.referenced.0;
    },
    object_view! { "check_constraints", entry,
        for (entry, check) in described(check_of);
        is_disabled: Bit => check.enforcement == Enforcement::Disabled;
        is_not_for_replication: Bit => false;
        is_not_trusted: Bit => check.enforcement != Enforcement::Trusted;
        parent_column_id: Int => if let [only] = check.columns[..] { only.0 } else { 0 };
        definition: TEXT, nullable => format!("({})", check.text);
        uses_database_collation: Bit, nullable => true;
        is_system_named: Bit => check.constraint.is_system_named;
    },
    object_view! { "default_constraints", entry, for (entry, (column, default)) in described(default_of);
        parent_column_id: Int => column.0;
        definition: TEXT, nullable => format!("({})", default.text);
        is_system_named: Bit => default.constraint.is_system_named;
    },
];

pub(super) fn indexes(entry: &ListedObject) -> Vec<Index> {
    match entry.code() {
        "IT" => vec![Index { id: 1, name: "queue_clustered_index".into(), is_unique: true, ..Index::default() }],
        "S" => vec![Index { id: 1, name: "clst".into(), is_unique: true, ..Index::default() }],
        _ => entry.table().map(|table| table.indexes.clone()).unwrap_or_default(),
    }
}

/// The index, the position in it, the column, and its direction if it is of the key.
fn index_columns(entry: &ListedObject) -> Vec<(u16, i32, ColumnId, Option<Direction>)> {
    let of_index = |Index { id, key, included, .. }| {
        let key = key.into_iter().map(|KeyColumn { column, direction }| (column, Some(direction)));
        let columns = key.chain(included.into_iter().map(|column| (column, None)));
        (1..).zip(columns).map(move |(position, (column, direction))| (id, position, column, direction))
    };
    indexes(entry).into_iter().flat_map(of_index).collect()
}

/// Pairs each constraint with what `find` finds for it in its table's definition.
pub(super) fn described<T>(
    find: fn(&Table, ObjectId) -> Option<T>,
) -> impl Fn(&Context<'_>, &ViewRequest) -> Result<Vec<(ListedObject, T)>> {
    parts(move |entry| find(&*entry.table_of(entry.parent())?, entry.id))
}

fn is(constraint: &Constraint, id: ObjectId) -> bool {
    constraint.object == Some(id)
}

fn keys(table: &Table, id: ObjectId) -> Option<(bool, u16)> {
    table.indexes.iter().find_map(|index| {
        let (_, constraint) = index.constraint.as_ref()?;
        is(constraint, id).then_some((constraint.is_system_named, index.id))
    })
}

pub(super) fn foreign_key(table: &Table, id: ObjectId) -> Option<ForeignKey> {
    table.foreign_keys.iter().find(|key| is(&key.constraint, id)).cloned()
}

pub(super) fn check_of(table: &Table, id: ObjectId) -> Option<Check> {
    table.checks.iter().find(|check| is(&check.constraint, id)).cloned()
}

fn default_of(table: &Table, id: ObjectId) -> Option<(ColumnId, ColumnDefault)> {
    let mut defaults = table.columns.iter().filter_map(|column| Some((column.id, column.default.as_ref()?)));
    defaults.find(|(_, default)| is(&default.constraint, id)).map(|(column, default)| (column, default.clone()))
}

pub(super) fn action(action: Action) -> (u8, &'static str) {
    match action {
        Action::Refuse => (0, "NO_ACTION"),
        Action::Cascade => (1, "CASCADE"),
        Action::SetNull => (2, "SET_NULL"),
        Action::SetDefault => (3, "SET_DEFAULT"),
    }
}

struct ColumnPair {
    position: i32,
    own: ColumnId,
    table: ObjectId,
    referenced: ColumnId,
}

fn foreign_key_columns(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(ListedObject, ColumnPair)>> {
    let mut pairs = Vec::new();
    for (entry, key) in described(foreign_key)(cx, request)? {
        let parent = entry.table_of(key.parent);
        let referenced = parent.iter().filter_map(|parent| parent.index(key.parent_index)).flat_map(|index| &index.key);
        for ((position, own), part) in (1..).zip(key.columns).zip(referenced) {
            pairs.push((entry.clone(), ColumnPair { position, own, table: key.parent, referenced: part.column }));
        }
    }
    Ok(pairs)
}
