//! The state in which one statement is bound: the catalog, the variables and the columns in sight.
//!
//! The methods that bind each kind of syntax are beside what they make, in `expr` and `operators`. The
//! layers above add none: they call these, and answer through the [`Resolver`].

pub(crate) mod deduction;
mod needs;
pub(crate) mod scope;

use std::collections::BTreeSet;
use std::sync::Arc;

use duologue_documents::xml::Namespaces;
use duologue_governor::check;
use duologue_tsql::ast::ObjectName;
use duologue_txn::catalog::Namespace;
use duologue_txn::{DatabaseId, ObjectId, SchemaId};
use duologue_values::{ErrorKind, Result};
use scope::{Field, Level, Qualifier, Watch};

use super::expansion::Expansion;
use super::reads::TableRead;
use super::resolver::Resolver;
use crate::catalog::errors::Numbered;
use crate::catalog::module::ModuleRef;
use crate::catalog::names::Here;
use crate::catalog::need::{Link, Needs};
use crate::catalog::object::Object;
use crate::catalog::types::TypeUse;
use crate::catalog::variables::Variables;
use crate::catalog::{Catalog, missing, names};
use crate::query::binder::deduction::Deductions;
use crate::state::temporaries::{TemporaryTables, TemporaryUse};

/// The most columns that a select list may have.
pub(crate) const MAX_COLUMNS: usize = 4096;

/// The most items that a statement's FROM clauses may have together. It bounds the depth of a plan.
const MAX_SOURCES: usize = 256;

/// The most expressions that a statement may have bound when it comes to expand one more view or common table.
const MAX_STEPS: usize = 1 << 20;

type WatchedColumn = (DatabaseId, ObjectId, Arc<str>, Watch);

pub(crate) struct Binder<'a> {
    pub variables: &'a Variables,
    catalog: &'a Catalog,
    pub database: DatabaseId,
    pub resolver: &'static dyn Resolver,
    pub temporary_tables: Option<TemporaryTables<'a>>,
    /// Those that the plan uses.
    pub temporaries: Vec<TemporaryUse>,
    /// The user-defined types whose names are settled.
    pub types: Vec<TypeUse>,
    /// That of the module being bound, or else the user's default one, where a name that gives no schema is tried before `dbo`.
    pub home_schema: SchemaId,
    /// What WITH XMLNAMESPACES has declared.
    pub namespaces: Namespaces,
    /// The table of the trigger whose body is being bound.
    pub trigger_table: Option<ObjectId>,
    /// The tables that the statement reads, but for table variables.
    pub reads: Vec<Box<dyn TableRead>>,
    /// The queues that it selects from. `None` is for a view of the dialogs of any.
    pub looks_at: Vec<Option<(DatabaseId, ObjectId)>>,
    /// What whoever runs the statement must be allowed.
    pub needs: Needs,
    /// Whose text is being bound.
    pub link: Link,
    /// The table that an UPDATE or DELETE changes, and the views that it does so through.
    pub targets: Vec<(DatabaseId, Arc<Object>, Link)>,
    pub columns_named: usize,
    /// What the system views that it reads do not have.
    pub lacking: Vec<missing::Columns>,
    /// The columns that it sends to the client, if it does.
    pub result: Option<Vec<Field>>,
    /// Whether those name their tables and keys.
    pub is_browsing: bool,
    pub deductions: Deductions,
    /// For a caller that asks: each column of the objects that its own text reads or changes.
    pub columns_in_sight: Option<Vec<WatchedColumn>>,
    pub databases_named: BTreeSet<DatabaseId>,
    /// Whether a FROM names a table, a view, a queue, a table variable or a user's function.
    pub reads_object: bool,
    uses_catalog: bool,
    /// The statement or subquery at hand, and those around it, outermost first.
    level: Level,
    outer_levels: Vec<Level>,
    /// How many of the outer levels have columns that are out of sight.
    hidden_levels: usize,
    /// The outer level whose columns are the parameters of the inline function at hand.
    parameter_level: Option<usize>,
    pub expansion: Expansion,
    /// How many pieces of syntax the one at hand is inside, and how many have been bound.
    depth: usize,
    steps: usize,
    sources: usize,
    subqueries: usize,
}

impl<'a> Binder<'a> {
    pub fn new(
        variables: &'a Variables,
        catalog: &'a Catalog,
        database: DatabaseId,
        resolver: &'static dyn Resolver,
    ) -> Self {
        let (level, outer_levels) = Default::default();
        Self {
            variables,
            catalog,
            database,
            resolver,
            temporary_tables: None,
            types: Vec::new(),
            temporaries: Vec::new(),
            home_schema: SchemaId::DBO,
            namespaces: Namespaces::default(),
            trigger_table: None,
            reads: Vec::new(),
            looks_at: Vec::new(),
            needs: Needs::default(),
            link: Link::Caller,
            targets: Vec::new(),
            columns_named: 0,
            lacking: Vec::new(),
            result: None,
            is_browsing: false,
            deductions: Deductions::default(),
            columns_in_sight: None,
            databases_named: BTreeSet::new(),
            reads_object: false,
            uses_catalog: false,
            level,
            outer_levels,
            hidden_levels: 0,
            parameter_level: None,
            expansion: Expansion::default(),
            depth: 0,
            steps: 0,
            sources: 0,
            subqueries: 0,
        }
    }

    /// The catalog and the current database. A plan that asks for them is bound again when either changes.
    pub fn catalog(&mut self) -> (&'a Catalog, DatabaseId) {
        self.uses_catalog = true;
        (self.catalog, self.database)
    }

    /// The current database and the catalog's version, if the plan depends on them.
    pub fn basis(&self) -> Option<(DatabaseId, u64)> {
        self.uses_catalog.then(|| (self.database, self.catalog.version()))
    }

    pub fn find_object(&mut self, name: &ObjectName) -> Option<(DatabaseId, Arc<Object>)> {
        let (catalog, current) = self.catalog();
        self.databases_named.extend(name.database.as_ref().and_then(|named| Some(catalog.database_named(named)?.id)));
        self.needs.add_for_name(catalog, current, name);
        names::find_from(catalog, Here { database: current, schema: self.home_schema }, Namespace::OBJECTS, name)
    }

    /// `None` if no object has the name, or one that is not a module.
    pub fn find_module(&mut self, name: &ObjectName) -> Result<Option<ModuleRef>> {
        self.find_object(name).map_or(Ok(None), |(database, object)| ModuleRef::of(database, &object))
    }

    /// The database that the object of this name would be in.
    pub fn database_of(&mut self, name: &ObjectName) -> Result<DatabaseId> {
        let (catalog, current) = self.catalog();
        names::database_of(catalog, current, name).map(|found| found.id).ok_or_else(|| names::unknown_object(name))
    }

    /// The full name of a table, by any end of which its columns can be qualified.
    pub fn qualify(&mut self, name: &ObjectName) -> Result<Qualifier> {
        let database = self.catalog.database(self.database_of(name)?).numbered()?;
        let schema = name.schema.clone().unwrap_or_else(|| {
            let found = self.find_object(name).and_then(|(_, object)| names::schema_name(database, object.name.schema));
            found.unwrap_or("dbo").to_owned()
        });
        Ok(Qualifier { name: name.name.clone(), owners: Some((database.name.to_string(), schema)) })
    }

    pub fn note_columns(&mut self, name: &ObjectName, fields: &mut [Field]) {
        if self.columns_in_sight.is_some()
            && self.link == Link::Caller
            && let Some((database, object)) = self.find_object(name)
        {
            let watched = fields.iter_mut().map(|field| (database, object.id, field.name.clone(), field.watch()));
            self.columns_in_sight.get_or_insert_default().extend(watched);
        }
    }

    pub fn count_source(&mut self) -> Result<()> {
        self.sources += 1;
        if self.sources > MAX_SOURCES {
            return Err(ErrorKind::TooManyTables.with(format!("A statement can read at most {MAX_SOURCES} tables.")));
        }
        Ok(())
    }

    /// Binds a piece of syntax inside the one at hand.
    pub fn deeper<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        check()?;
        (self.depth, self.steps) = (self.depth + 1, self.steps + 1);
        let bound = bind(self);
        self.depth -= 1;
        bound
    }

    /// The parser bounds each text alone. Texts that name one another could still exhaust the stack, or multiply.
    pub fn check_room_to_expand(&self) -> Result<()> {
        if self.depth > duologue_tsql::MAX_DEPTH || self.steps > MAX_STEPS {
            return Err(ErrorKind::QueryTooComplex.with(
                "The statement is too deep or too large once its views and common table expressions are written out.",
            ));
        }
        Ok(())
    }

    /// Binds with another current database and home schema.
    pub fn at_home<T>(&mut self, home: (DatabaseId, SchemaId), bind: impl FnOnce(&mut Self) -> T) -> T {
        let before = (self.database, self.home_schema);
        (self.database, self.home_schema) = home;
        let bound = bind(self);
        (self.database, self.home_schema) = before;
        bound
    }

    pub fn has_subqueries(&self) -> bool {
        self.subqueries > 0
    }

    /// Numbers the statement's subqueries, and whatever else keeps a state while it runs, from 0.
    pub fn next_subquery(&mut self) -> usize {
        self.subqueries += 1;
        self.subqueries - 1
    }
}
