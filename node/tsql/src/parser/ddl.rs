//! CREATE, ALTER and DROP: finding out what kind of object is meant.

use super::{Parser, Result};
use crate::ast::{CreateSchema, DefineMode, EndpointDdl, ObjectKind, SecurityDdl, StatementKind};

/// The kinds of object that SQL Server has, for which some of CREATE, ALTER and DROP have no tree.
const UNSUPPORTED_OBJECTS: &[&str] = &[
    "AGGREGATE",
    "APPLICATION ROLE",
    "ASSEMBLY",
    "ASYMMETRIC KEY",
    "AVAILABILITY GROUP",
    "COLUMN ENCRYPTION KEY",
    "COLUMN MASTER KEY",
    "CREDENTIAL",
    "CRYPTOGRAPHIC PROVIDER",
    "DATABASE AUDIT SPECIFICATION",
    "DATABASE ENCRYPTION KEY",
    "DATABASE SCOPED CREDENTIAL",
    "DEFAULT",
    "EVENT SESSION",
    "EXTERNAL",
    "FULLTEXT",
    "PARTITION FUNCTION",
    "PARTITION SCHEME",
    "PRIMARY XML INDEX",
    "RESOURCE GOVERNOR",
    "RESOURCE POOL",
    "RULE",
    "SEARCH PROPERTY LIST",
    "SECURITY POLICY",
    "SELECTIVE XML INDEX",
    "SENSITIVITY CLASSIFICATION",
    "SERVER AUDIT",
    "SERVER CONFIGURATION",
    "SERVER ROLE",
    "SERVICE MASTER KEY",
    "SPATIAL INDEX",
    "STATISTICS",
    "SYMMETRIC KEY",
    "SYNONYM",
    "WORKLOAD GROUP",
    "XML INDEX",
];

const DROPPED_IN_LISTS: &[(&str, ObjectKind)] = &[
    ("TABLE", ObjectKind::Table),
    ("VIEW", ObjectKind::View),
    ("PROC", ObjectKind::Procedure),
    ("PROCEDURE", ObjectKind::Procedure),
    ("FUNCTION", ObjectKind::Function),
    ("TRIGGER", ObjectKind::Trigger),
    ("TYPE", ObjectKind::Type),
    ("SEQUENCE", ObjectKind::Sequence),
];

/// Takes no token if it gives `None`.
type SecurityRule<P> = fn(&mut P) -> Result<Option<SecurityDdl>>;

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<StatementKind> {
        let start = self.position;
        self.expect("CREATE")?;
        if self.eat("STATISTICS") {
            return self.create_statistics();
        }
        self.refuse("CREATE ", UNSUPPORTED_OBJECTS)?;
        if self.eat("OR ALTER") {
            self.module(DefineMode::CreateOrAlter, start)
        } else if self.at_module() {
            self.module(DefineMode::Create, start)
        } else if self.eat("TABLE") {
            self.create_table()
        } else if self.at_any(&["INDEX", "UNIQUE", "CLUSTERED", "NONCLUSTERED", "COLUMNSTORE"]) {
            self.create_index()
        } else if self.eat("TYPE") {
            self.create_type()
        } else if self.eat("SEQUENCE") {
            self.define_sequence(true)
        } else if self.eat("SCHEMA") {
            self.create_schema(start)
        } else if self.eat("DATABASE") {
            self.create_database()
        } else if self.eat_to_create("ENDPOINT") {
            self.create_endpoint().map(Box::new).map(StatementKind::EndpointDdl)
        } else if let Some(statement) = self.security_ddl(Self::create_principal, Self::create_key_object)? {
            Ok(statement)
        } else {
            self.create_broker_object().map(Box::new).map(StatementKind::BrokerDdl)
        }
    }

    pub(super) fn alter(&mut self) -> Result<StatementKind> {
        let start = self.position;
        self.expect("ALTER")?;
        if let Some(statement) = self.security_ddl(Self::alter_principal, Self::alter_key_object)? {
            return Ok(statement);
        }
        self.refuse("ALTER ", UNSUPPORTED_OBJECTS)?;
        self.refuse("ALTER ", &["INDEX", "SCHEMA"])?;
        if self.at_module() {
            self.module(DefineMode::Alter, start)
        } else if self.eat("TABLE") {
            self.alter_table()
        } else if self.eat("SEQUENCE") {
            self.define_sequence(false)
        } else if self.eat("DATABASE") {
            self.alter_database()
        } else if self.eat("ENDPOINT") {
            self.alter_endpoint().map(Box::new).map(StatementKind::EndpointDdl)
        } else {
            self.alter_broker_object().map(Box::new).map(StatementKind::BrokerDdl)
        }
    }

    pub(super) fn drop_object(&mut self) -> Result<StatementKind> {
        self.expect("DROP")?;
        self.refuse("DROP ", UNSUPPORTED_OBJECTS)?;
        if let Some(kind) = self.eat_one(DROPPED_IN_LISTS) {
            let (if_exists, names) = (self.eat("IF EXISTS"), self.list(Self::object_name)?);
            self.refuse_ddl_trigger()?;
            Ok(StatementKind::Drop { kind, if_exists, names })
        } else if self.eat("INDEX") {
            self.drop_index()
        } else if self.eat("SCHEMA") {
            Ok(StatementKind::DropSchema { if_exists: self.eat("IF EXISTS"), name: self.name()? })
        } else if self.eat("DATABASE") {
            Ok(StatementKind::DropDatabase { if_exists: self.eat("IF EXISTS"), names: self.list(Self::name)? })
        } else if let Some(statement) = self.security_ddl(Self::drop_principal, Self::drop_key_object)? {
            Ok(statement)
        } else if self.eat_to_drop("ENDPOINT") {
            Ok(StatementKind::EndpointDdl(Box::new(EndpointDdl::Drop(self.name()?))))
        } else {
            self.drop_broker_object().map(Box::new).map(StatementKind::BrokerDdl)
        }
    }

    fn security_ddl(&mut self, first: SecurityRule<Self>, second: SecurityRule<Self>) -> Result<Option<StatementKind>> {
        let statement = first(self)?.map_or_else(|| second(self), |statement| Ok(Some(statement)))?;
        Ok(statement.map(Box::new).map(StatementKind::SecurityDdl))
    }

    pub(super) fn truncate(&mut self) -> Result<StatementKind> {
        self.expect("TRUNCATE TABLE")?;
        let name = self.mentioned_name()?;
        if self.at("WITH (") { Err(self.unsupported("partitions")) } else { Ok(StatementKind::Truncate(name)) }
    }

    /// After the CREATE SCHEMA at `start`.
    fn create_schema(&mut self, start: usize) -> Result<StatementKind> {
        self.require_first_in_batch(start, "CREATE SCHEMA")?;
        self.refuse("CREATE SCHEMA with no name before ", &["AUTHORIZATION"])?;
        let (name, owner) = (self.name()?, self.owner()?);
        let mut elements = Vec::new();
        while self.at("CREATE TABLE") {
            elements.push(self.statement()?);
        }
        self.refuse("CREATE SCHEMA that contains ", &["CREATE VIEW"])?;
        Ok(StatementKind::CreateSchema(Box::new(CreateSchema { name, owner, elements })))
    }
}
