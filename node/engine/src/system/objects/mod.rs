//! An object as the catalog views and functions show it.

mod columns;
pub(crate) mod types;

use std::sync::Arc;

use duologue_governor::check;
use duologue_txn::catalog::{Class, Namespace, Permission, Securable};
use duologue_txn::names::fold;
use duologue_txn::{DatabaseId, FIRST_USER_ID, ObjectId, PrincipalId, SchemaId, Timestamp};
use duologue_values::{Result, Text, Value};

use super::views::broker::local_datetime;
use super::views::{self, SystemView};
use crate::catalog::module::{self, Module};
use crate::catalog::object::{Object, SchemaObject, type_code};
use crate::catalog::rights::Rights;
use crate::catalog::table::Table;
use crate::catalog::types::UserType;
use crate::catalog::{Database, names};
use crate::state::State;
use crate::state::temporaries::{self, Temporary};
use crate::tables::storage::{Home, TableRef};

/// System views count down from here, well below the ids of temporary tables.
const FIRST_SYSTEM_VIEW: i32 = -(1 << 30);

/// A queue's internal table has the queue's id with this bit flipped.
const INTERNAL: i32 = 1 << 30;

/// What SQL Server keeps in tables whose rows scripts count, with the ids and names that those have.
const SYSTEM_TABLES: [(i32, &str, BrokerRows); 4] = [
    (68, "sysxmitqueue", BrokerRows::Outgoing),
    (71, "sysconvgroup", BrokerRows::Groups),
    (72, "sysdesend", BrokerRows::Endpoints),
    (73, "sysdercv", BrokerRows::Endpoints),
];

#[derive(Clone, Copy)]
pub(crate) enum BrokerRows {
    Outgoing,
    Groups,
    Endpoints,
}

#[derive(Clone)]
pub(crate) struct ListedObject {
    pub database: Arc<Database>,
    pub id: ObjectId,
    pub schema: SchemaId,
    pub name: Arc<str>,
    code: &'static str,
    times: [Timestamp; 2],
    hides_text: bool,
    pub(super) kind: Kind,
}

#[derive(Clone)]
pub(super) enum Kind {
    Queue,
    /// Stands for the messages of a queue, so that they can be counted as in SQL Server.
    InternalTable,
    SystemTable(BrokerRows),
    /// The columns of a table type. It has the id of the type.
    TypeTable(Arc<Table>),
    SystemView(&'static SystemView),
    Temporary(TableRef),
    Defined(SchemaObject),
}

impl ListedObject {
    /// `None` for what `sys.objects` does not list, such as a schema.
    pub fn of(database: &Arc<Database>, object: &Object) -> Result<Option<Self>> {
        let (schema, name, code, kind) = if object.name.namespace == Namespace::OBJECTS {
            let kind = SchemaObject::of(object)?.map_or(Kind::Queue, Kind::Defined);
            (object.name.schema, Arc::clone(&object.name.name), type_code(object)?, kind)
        } else if let Some(UserType::Table(table)) = UserType::of(object)? {
            let name = Text::from(&*object.name.name).slice(0..116);
            (names::SYS, format!("TT_{name}_{:08X}", object.id.0).into(), "TT", Kind::TypeTable(table))
        } else {
            return Ok(None);
        };
        let times = [object.created, object.modified];
        Ok(Some(Self {
            database: Arc::clone(database),
            id: object.id,
            schema,
            name,
            code,
            times,
            hides_text: false,
            kind,
        }))
    }

    pub fn of_id(database: &Arc<Database>, id: i32) -> Result<Option<Self>> {
        match (database.object(ObjectId(id)), database.object(ObjectId(id ^ INTERNAL))) {
            (Some(object), _) => Self::of(database, object),
            (_, Some(queue)) => Ok(Self::of(database, queue)?.and_then(|queue| queue.internal_table())),
            _ => Ok(Self::system_tables(database).chain(Self::system_views(database)).find(|entry| entry.id.0 == id)),
        }
    }

    /// All but the system views.
    pub fn all(database: &Arc<Database>) -> Result<Vec<Self>> {
        Self::of_each(database, database.objects())
    }

    /// Those of [`Self::all`] that have the name, and perhaps others.
    pub fn named(database: &Arc<Database>, name: &str) -> Result<Vec<Self>> {
        let folded = fold(name);
        if ["tt_", "queue_messages_"].iter().any(|made_up| folded.starts_with(made_up)) {
            return Self::all(database);
        }
        Self::of_each(database, database.objects_named(name))
    }

    fn of_each<'o>(database: &Arc<Database>, objects: impl Iterator<Item = &'o Arc<Object>>) -> Result<Vec<Self>> {
        let mut entries: Vec<_> = Self::system_tables(database).collect();
        for object in objects {
            check()?;
            let Some(entry) = Self::of(database, object)? else { continue };
            let internal_table = entry.internal_table();
            entries.extend([entry].into_iter().chain(internal_table));
        }
        Ok(entries)
    }

    /// Duologue's own are left out, since their schema is not one of the database's.
    pub fn system_views(database: &Arc<Database>) -> impl Iterator<Item = Self> {
        views::all().filter(|view| view.schema != "duologue").zip(0..).map(move |(view, number)| Self {
            database: Arc::clone(database),
            id: ObjectId(FIRST_SYSTEM_VIEW - number),
            schema: names::schema_id(database, view.schema).unwrap_or(names::SYS),
            name: view.name.into(),
            code: "V",
            times: [database.created; 2],
            hides_text: false,
            kind: Kind::SystemView(view),
        })
    }

    /// Those that the session can name, if this is `tempdb`.
    pub fn temporary_tables(database: &Arc<Database>, session: &State) -> Result<Vec<Self>> {
        let tables = if database.id == DatabaseId::TEMPDB { temporaries::all_tables(session)? } else { Vec::new() };
        let listed = |(name, table): (String, Temporary)| {
            Ok(Self {
                database: Arc::clone(database),
                id: table.object_id(),
                schema: SchemaId::DBO,
                kind: Kind::Temporary(TableRef::temporary(&table, &name)?),
                name: name.into(),
                code: "U",
                times: [session.id.presence().login_time; 2],
                hides_text: false,
            })
        };
        tables.into_iter().map(listed).collect()
    }

    fn system_tables(database: &Arc<Database>) -> impl Iterator<Item = Self> {
        SYSTEM_TABLES.into_iter().map(|(id, name, rows)| Self {
            database: Arc::clone(database),
            id: ObjectId(id),
            schema: names::SYS,
            name: name.into(),
            code: "S",
            times: [database.created; 2],
            hides_text: false,
            kind: Kind::SystemTable(rows),
        })
    }

    /// What it stands for, if it is a system table.
    pub fn broker_rows(&self) -> Option<BrokerRows> {
        if let Kind::SystemTable(rows) = self.kind { Some(rows) } else { None }
    }

    fn internal_table(&self) -> Option<Self> {
        matches!(self.kind, Kind::Queue).then(|| Self {
            id: ObjectId(self.id.0 ^ INTERNAL),
            schema: names::SYS,
            name: format!("queue_messages_{}", self.id.0).into(),
            code: "IT",
            kind: Kind::InternalTable,
            ..self.clone()
        })
    }

    /// `None` if the caller may not see it.
    pub fn seen_by(self, rights: &Rights) -> Option<Self> {
        let (token, securable) = (rights.token_in(&self.database)?, self.securable());
        let showing_text = [Permission::ViewDefinition, Permission::Alter, Permission::TakeOwnership];
        let hides_text =
            self.module().is_some() && !showing_text.into_iter().any(|each| token.permits(each, securable));
        let is_seen = self.is_system_view() || token.sees(securable);
        drop(token);
        is_seen.then_some(Self { hides_text, ..self })
    }

    /// A part of another object has that one's permissions.
    fn securable(&self) -> Securable {
        Class::Object.of(if self.parent().0 == 0 { self.id } else { self.parent() })
    }

    pub fn owner(&self) -> PrincipalId {
        self.database.owner_of(self.securable())
    }

    /// `None` if it has its schema's.
    pub fn named_owner(&self) -> Option<PrincipalId> {
        self.database.access_to(self.securable())?.owner
    }

    pub fn code(&self) -> &'static str {
        self.code
    }

    /// As a `char(2)`.
    pub fn padded_code(&self) -> String {
        format!("{:2}", self.code)
    }

    pub fn description(&self) -> Option<&'static str> {
        Some(match self.code {
            "C" => "CHECK_CONSTRAINT",
            "D" => "DEFAULT_CONSTRAINT",
            "F" => "FOREIGN_KEY_CONSTRAINT",
            "FN" => "SQL_SCALAR_FUNCTION",
            "IF" => "SQL_INLINE_TABLE_VALUED_FUNCTION",
            "IT" => "INTERNAL_TABLE",
            "P" => "SQL_STORED_PROCEDURE",
            "PK" => "PRIMARY_KEY_CONSTRAINT",
            "S" => "SYSTEM_TABLE",
            "SO" => "SEQUENCE_OBJECT",
            "SQ" => "SERVICE_QUEUE",
            "TF" => "SQL_TABLE_VALUED_FUNCTION",
            "TR" => "SQL_TRIGGER",
            "TT" => "TYPE_TABLE",
            "U" => "USER_TABLE",
            "UQ" => "UNIQUE_CONSTRAINT",
            "V" => "VIEW",
            _ => return None,
        })
    }

    pub fn schema_name(&self) -> Option<&str> {
        names::schema_name(&self.database, self.schema)
    }

    /// The table or queue that it belongs to, or 0.
    pub fn parent(&self) -> ObjectId {
        match &self.kind {
            Kind::InternalTable => ObjectId(self.id.0 ^ INTERNAL),
            Kind::Defined(SchemaObject::Constraint(constraint)) => constraint.table,
            _ => self.trigger().map_or(ObjectId(0), |trigger| trigger.table),
        }
    }

    pub fn created(&self) -> Value {
        local_datetime(self.times[0])
    }

    pub fn modified(&self) -> Value {
        local_datetime(self.times[1])
    }

    pub fn is_system_view(&self) -> bool {
        matches!(self.kind, Kind::SystemView(_))
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self.kind, Kind::SystemView(_) | Kind::InternalTable | Kind::TypeTable(_))
            || (0..FIRST_USER_ID).contains(&self.id.0)
    }

    pub fn table(&self) -> Option<&Arc<Table>> {
        match &self.kind {
            Kind::Defined(SchemaObject::Table(table)) | Kind::TypeTable(table) => Some(table),
            Kind::Temporary(table) => Some(&table.definition),
            _ => None,
        }
    }

    pub fn user_table(&self) -> Option<&Arc<Table>> {
        self.table().filter(|_| !self.is_built_in())
    }

    pub fn table_ref(&self) -> Option<TableRef> {
        if let Kind::Temporary(table) = &self.kind {
            return Some(table.clone());
        }
        let (definition, name) = (Arc::clone(self.user_table()?), Arc::clone(&self.name));
        Some(TableRef { definition, name, home: Home::Store(self.database.id, self.id) })
    }

    /// Another table of the same database.
    pub fn table_of(&self, id: ObjectId) -> Option<Arc<Table>> {
        Self::of_id(&self.database, id.0).ok()??.table().cloned()
    }

    pub fn module(&self) -> Option<&Arc<Module>> {
        match &self.kind {
            Kind::Defined(SchemaObject::Module(module)) => Some(module),
            _ => None,
        }
    }

    pub fn trigger(&self) -> Option<module::Trigger> {
        match self.module()?.kind {
            module::Kind::Trigger(trigger) => Some(trigger),
            _ => None,
        }
    }

    /// A module's text, unless that is hidden.
    pub fn module_text(&self) -> Option<&str> {
        self.module().filter(|module| !module.encrypted && !self.hides_text).map(|module| &*module.text)
    }
}
