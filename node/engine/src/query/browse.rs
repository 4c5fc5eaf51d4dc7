//! Browse mode, in which a result names the tables and keys behind its columns so that a client can write changes back.

use std::sync::Arc;

use duologue_tsql::ast::ObjectName;
use duologue_values::Result;

use super::binder::Binder;
use super::binder::scope::{Field, Qualifier};
use super::expr::typed::Typed;
use crate::catalog::names::is_temporary;
use crate::catalog::table::Table;
use crate::output::{BaseColumn, BaseTable};

impl Binder<'_> {
    /// `fields` are the table's columns. Its key is the primary one, or else any unique index over all of its rows.
    pub fn note_bases(&mut self, name: &ObjectName, table: &Table, fields: &mut [Field]) -> Result<()> {
        let owners = self.qualify(name)?.owners.filter(|_| !is_temporary(name));
        let base = Arc::new(BaseTable { owners, name: name.name.clone() });
        let unique = || table.indexes.iter().find(|index| index.is_unique && index.filter.is_none());
        let key = table.primary_key().or_else(unique).map_or(&[][..], |index| &index.key);
        for (field, column) in fields.iter_mut().zip(&table.columns) {
            let is_key = key.iter().any(|part| part.column == column.id);
            field.base = Some(BaseColumn { table: base.clone(), name: column.name.clone(), is_key, is_hidden: false });
        }
        Ok(())
    }
}

/// The columns that tell the rows of a FROM apart. There are none unless each of its items is a table with a key, since
/// a client would merge the rows that a part of them confuses.
pub(super) fn keys_of(from: &[Field]) -> Vec<(Typed, BaseColumn)> {
    let keys = from.iter().enumerate().filter(|(_, field)| field.base.as_ref().is_some_and(|base| base.is_key));
    let fields: Vec<_> = keys.clone().map(|(_, field)| field.clone()).collect();
    if Qualifier::all_of(&fields).len() < Qualifier::all_of(from).len() {
        return Vec::new();
    }
    keys.filter_map(|(place, field)| Some((field.shape.at(place), field.base.clone()?))).collect()
}
