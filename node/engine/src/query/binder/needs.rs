//! Lists what a statement needs of its caller, as it names objects.

use duologue_tsql::ast::{ObjectName, TableName};
use duologue_txn::catalog::{Class, Permission};

use super::Binder;
use crate::catalog::need::{Link, Right};

impl Binder<'_> {
    /// A temporary table, and any other name that finds no object, needs nothing.
    pub fn need_to_use(&mut self, permission: Permission, name: &ObjectName) {
        if let Some((database, object)) = self.find_object(name) {
            self.needs.add(
                database,
                Right::Use(permission, Class::Object.of(object.id), self.link),
                object.name.name.clone(),
            );
        }
    }

    pub fn need_to_write(&mut self, permission: Permission, name: &TableName) {
        if let TableName::Object(name) = name {
            self.need_to_use(permission, name);
        }
    }

    pub fn note_target(&mut self, name: &ObjectName) {
        let found = self.find_object(name);
        self.targets.extend(found.map(|(database, object)| (database, object, self.link)));
    }

    pub fn need_on_targets(&mut self, permission: Permission) {
        for (database, object, link) in self.targets.clone() {
            self.needs.add(
                database,
                Right::Use(permission, Class::Object.of(object.id), link),
                object.name.name.clone(),
            );
        }
    }

    pub fn linked_by<T>(&mut self, link: Link, bind: impl FnOnce(&mut Self) -> T) -> T {
        let outside = std::mem::replace(&mut self.link, link);
        let bound = bind(self);
        self.link = outside;
        bound
    }
}
