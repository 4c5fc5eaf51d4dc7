//! What each kind of definition needs. They look their names up again as they run, so a name that finds nothing here needs
//! the right over all of its class, unless the statement is sure to find nothing either.

use std::sync::Arc;

use duologue_broker::catalog::RunAs;
use duologue_tsql::ast::{self, BrokerDdl, DefineMode, EndpointDdl, ModuleKind, ObjectKind, ObjectName, PermitVerb};
use duologue_tsql::ast::{SecurableClass as Of, SecurableName, SecurityDdl, StatementKind};
use duologue_txn::catalog::Permission::{self, *};
use duologue_txn::catalog::{Class, Namespace, Securable};
use duologue_txn::{DatabaseId, FIRST_USER_ID, PrincipalId, SchemaId};

use super::Right;
use super::securable::{self, MISSING};
use crate::binder::Binder;
use crate::module::ModuleRef;
use crate::names;
use crate::objects::Object;
use crate::table::{into_clause, is_temporary};

const FILES: &str = "read or write the server's files";

impl Binder<'_> {
    /// Every kind is listed, so that a new one cannot be forgotten.
    pub fn demand_for(&mut self, statement: &StatementKind) {
        use StatementKind as S;
        match statement {
            S::Select(query) => into_clause(query).into_iter().for_each(|name| self.need_to_create(CreateTable, name)),
            S::CreateTable(create) => self.need_to_create(CreateTable, &create.name),
            S::CreateType(create) => self.need_to_create(CreateType, &create.name),
            S::AlterTable(alter) => self.need_to_alter(&alter.name),
            S::Truncate(table) => self.need_to_alter(table),
            S::CreateIndex(create) => self.need_to_alter(&create.table),
            S::DropIndex(drop) => drop.indexes.iter().for_each(|(_, table)| self.need_to_alter(table)),
            S::EnableTriggers(enable) => self.need_to_alter(&enable.table),
            S::DefineModule(module) => self.demand_for_module(module),
            S::Drop { kind, names, .. } => {
                let namespace = if *kind == ObjectKind::Type { Namespace::TYPES } else { Namespace::OBJECTS };
                names.iter().for_each(|name| self.need_to_drop_object(namespace, name));
            }
            S::CreateSchema(create) => self.need_to_create_owned(CreateSchema, &create.owner),
            S::DropSchema { name, .. } => self.need_to_drop(Of::Schema, name),
            S::CreateDatabase(create) => {
                self.need_on_server(CreateAnyDatabase);
                self.need_to_set(&create.options);
            }
            S::AlterDatabase(alter) => {
                self.need_on_database(Alter, alter.name.as_deref());
                if let ast::AlterDatabaseAction::Set { options, .. } = &alter.action {
                    self.need_to_set(options);
                }
            }
            S::DropDatabase { names, .. } => names.iter().for_each(|name| self.need_on_database(Control, Some(name))),
            S::CopyDatabase(_) => self.need(DatabaseId::MASTER, Right::Sysadmin, FILES),
            S::Kill(_) => self.need_on_server(AlterAnyConnection),
            S::SetOption(option) => {
                if let ast::SetOption::IdentityInsert { table, .. } = &**option {
                    self.need_to_alter(table);
                }
            }
            S::BrokerDdl(statement) => self.demand_for_broker(statement),
            S::EndpointDdl(statement) => self.demand_for_endpoint(statement),
            S::SecurityDdl(statement) => self.demand_for_security(statement),
            // These add their needs as they name objects, be it when they are bound or when they run.
            S::Insert(_) | S::Update(_) | S::Delete(_) | S::Conversation(_) | S::Execute(_) | S::Cursor(_) => {}
            S::Use(_) | S::Impersonation(_) => {}
            // These touch only the session.
            S::Declare(_) | S::DeclareTable { .. } | S::Assign(_) | S::Print(_) | S::Throw(_) | S::RaiseError(_) => {}
            S::Block(_) | S::If { .. } | S::While(_) | S::Break | S::Continue | S::Label(_) | S::Goto(_) => {}
            S::Return(_) | S::TryCatch { .. } | S::WaitForDelay(_) | S::WaitForTime(_) => {}
            S::BeginTransaction(_) | S::Commit | S::Rollback(_) | S::SaveTransaction(_) => {}
        }
    }

    fn demand_for_module(&mut self, module: &ast::Module) {
        let (catalog, current) = self.catalog();
        let old = self.object_named(Namespace::OBJECTS, &module.name).filter(|_| module.mode != DefineMode::Create);
        let mut owned = old.as_ref().map(|(_, old)| Class::Object.of(old.id));
        match &module.kind {
            ModuleKind::Trigger(trigger) => {
                self.need_to_alter(&trigger.table);
                owned =
                    self.object_named(Namespace::OBJECTS, &trigger.table).map(|(_, table)| Class::Object.of(table.id));
            }
            _ if old.is_some() => self.need_to_alter(&module.name),
            ModuleKind::Procedure(_) => self.need_to_create(CreateProcedure, &module.name),
            ModuleKind::Function(_) => self.need_to_create(CreateFunction, &module.name),
            ModuleKind::View(_) => self.need_to_create(CreateView, &module.name),
        }
        let schema = || Some(Class::Schema.of(names::place_object(catalog, current, &module.name).ok()?.1.schema));
        self.need_to_run_as(current, module.options.execute_as.as_ref(), owned.or_else(schema));
    }

    fn demand_for_broker(&mut self, statement: &BrokerDdl) {
        use BrokerDdl as B;
        match statement {
            B::CreateMessageType { owner, validation, .. } => {
                self.need_to_create_owned(CreateMessageType, owner);
                self.need_to_validate_by(validation);
            }
            B::AlterMessageType { name, validation } => {
                self.need_on(Alter, Of::MessageType, name);
                self.need_to_validate_by(validation);
            }
            B::CreateContract { owner, messages, .. } => {
                self.need_to_create_owned(CreateContract, owner);
                self.need_to_list(messages);
            }
            B::AlterContract { name, added } => {
                self.need_on(Alter, Of::Contract, name);
                self.need_to_list(added);
            }
            B::CreateService { owner, queue, contracts, .. } => {
                self.need_to_create_owned(CreateService, owner);
                self.need_to_refer_to(Of::Object, queue);
                contracts.iter().for_each(|contract| self.need_to_refer_to(Of::Contract, &ObjectName::bare(contract)));
            }
            B::AlterService { name, queue, changes, .. } => {
                self.need_on(Alter, Of::Service, name);
                queue.iter().for_each(|queue| self.need_to_refer_to(Of::Object, queue));
                for change in changes {
                    if let ast::ContractChange::Add(contract) = change {
                        self.need_to_refer_to(Of::Contract, &ObjectName::bare(contract));
                    }
                }
            }
            B::CreateQueue { name, options } => {
                self.need_to_create(CreateQueue, name);
                self.need_to_activate(name, options);
            }
            B::AlterQueue { name, options } => {
                self.need_to_alter(name);
                self.need_to_activate(name, options);
            }
            B::CreateXmlSchemaCollection { name, .. } => self.need_to_create(CreateXmlSchemas, name),
            B::AlterXmlSchemaCollection { name, .. } => self.need_on_named(Alter, Of::XmlSchemaCollection, name),
            B::CreateRoute { owner, .. } => self.need_to_create_owned(CreateRoute, owner),
            B::AlterRoute { name, .. } => self.need_on(Alter, Of::Route, name),
            B::CreatePriority { .. } | B::AlterPriority { .. } | B::DropPriority(_) => {
                self.need(self.database, Right::AlterPriorities, "");
            }
            B::CreateEventNotification(ast::EventNotification { queue, .. })
            | B::DropEventNotifications { queue, .. } => {
                self.need_to_alter(queue);
            }
            B::DropMessageType(name) => self.need_to_drop(Of::MessageType, name),
            B::DropContract(name) => self.need_to_drop(Of::Contract, name),
            B::DropService(name) => self.need_to_drop(Of::Service, name),
            B::DropRoute(name) => self.need_to_drop(Of::Route, name),
            B::DropQueue(name) => self.need_to_drop_object(Namespace::OBJECTS, name),
            B::DropXmlSchemaCollection(name) => self.need_to_drop_object(Namespace::XML_SCHEMA_COLLECTIONS, name),
        }
    }

    fn demand_for_endpoint(&mut self, statement: &EndpointDdl) {
        match statement {
            EndpointDdl::Create { .. } => self.need_on_server(CreateEndpoint),
            EndpointDdl::Alter { name, clauses } => {
                self.need_on(if clauses.owner.is_some() { Control } else { Alter }, Of::Endpoint, name)
            }
            EndpointDdl::Drop(name) => self.need_to_drop(Of::Endpoint, name),
        }
        if let EndpointDdl::Create { clauses, .. } | EndpointDdl::Alter { clauses, .. } = statement {
            self.need_to_act_as(DatabaseId::MASTER, Class::Login, clauses.owner.as_deref());
        }
    }

    pub(super) fn demand_for_security(&mut self, statement: &SecurityDdl) {
        use SecurityDdl as S;
        let (catalog, current) = self.catalog();
        let principal = |name| catalog.database(current).ok().and_then(|database| database.principals.named(name));
        match statement {
            S::CreateLogin { .. } => self.need_on_server(AlterAnyLogin),
            S::AlterLogin { name, options } => {
                let own = ast::LoginOptions { password: None, old_password: None, ..options.clone() };
                if options.old_password.is_some() && own == ast::LoginOptions::default() {
                    self.need_to_act_as(DatabaseId::MASTER, Class::Login, Some(name));
                } else {
                    self.need_on(Alter, Of::Login, name);
                    self.need_to_touch_login(name);
                }
            }
            S::DropLogin(name) => {
                self.need_to_drop(Of::Login, name);
                self.need_to_touch_login(name);
            }
            S::Membership(change) if change.is_server_role => {
                self.need(DatabaseId::MASTER, Right::Sysadmin, "change a server role")
            }
            S::Membership(change) if principal(&change.role).is_some_and(|role| role.id.0 < FIRST_USER_ID) => {
                self.need(current, Right::DbOwner, "change the members of a fixed role");
            }
            S::Membership(ast::Membership { role: name, .. }) | S::RenameRole { name, .. } => {
                self.need_on(Alter, Of::Role, name)
            }
            S::CreateUser { .. } => self.need_on_database(AlterAnyUser, None),
            S::AlterUser { name, login, .. } => {
                self.need_on(if login.is_some() { Control } else { Alter }, Of::User, name)
            }
            S::CreateRole { owner, .. } => self.need_to_create_owned(CreateRole, owner),
            S::DropPrincipal { name, is_role, .. } => {
                self.need_to_drop(if *is_role { Of::Role } else { Of::User }, name)
            }
            S::Permit(permit) => self.need_to_permit(permit),
            S::AlterAuthorization { securable, owner } => self.need_to_hand_over(securable, owner.as_deref()),
            S::MasterKey(_) => self.need_on_database(Control, None),
            S::CreateCertificate(create) => {
                self.need_to_create_owned(CreateCertificate, &create.owner);
                if create.private_key.is_some() || matches!(create.source, ast::CertificateSource::File(_)) {
                    self.need(DatabaseId::MASTER, Right::Sysadmin, FILES);
                }
            }
            S::BackupCertificate { .. } => self.need(DatabaseId::MASTER, Right::Sysadmin, FILES),
            S::AlterCertificate { name, .. } => self.need_on(Alter, Of::Certificate, name),
            S::DropCertificate(name) => self.need_to_drop(Of::Certificate, name),
            S::CreateBinding { owner, options, .. } => {
                self.need_to_create_owned(CreateBinding, owner);
                self.need_to_act_as(current, Class::Principal, options.user.as_deref());
            }
            S::AlterBinding { name, options } => {
                self.need_on(Alter, Of::Binding, name);
                self.need_to_act_as(current, Class::Principal, options.user.as_deref());
            }
            S::DropBinding(name) => self.need_to_drop(Of::Binding, name),
        }
    }
}

/// The parts.
impl Binder<'_> {
    fn need_on_server(&mut self, permission: Permission) {
        self.need(DatabaseId::MASTER, Right::Hold(permission, Securable::SERVER), "");
    }

    fn need_on_database(&mut self, permission: Permission, name: Option<&str>) {
        let (catalog, current) = self.catalog();
        if let Some(database) = name.map_or(Some(current), |name| Some(catalog.database_named(name)?.id)) {
            self.need(database, Right::Hold(permission, Securable::DATABASE), "");
        }
    }

    fn securable(&mut self, class: Of, name: &ObjectName) -> (DatabaseId, Securable) {
        let (catalog, current) = self.catalog();
        securable::find(catalog, current, &SecurableName { class, name: name.clone() })
    }

    fn need_on(&mut self, permission: Permission, class: Of, name: &str) {
        self.need_on_named(permission, class, &ObjectName::bare(name));
    }

    fn need_on_named(&mut self, permission: Permission, class: Of, name: &ObjectName) {
        let (database, securable) = self.securable(class, name);
        self.need(database, Right::Hold(permission, securable), name.to_string());
    }

    /// As a definition finds it: a module's own schema does not count.
    fn object_named(&mut self, namespace: Namespace, name: &ObjectName) -> Option<(DatabaseId, Arc<Object>)> {
        let (catalog, current) = self.catalog();
        names::find_from(catalog, current, SchemaId::DBO, namespace, name)
    }

    fn need_to_create(&mut self, permission: Permission, name: &ObjectName) {
        let (catalog, current) = self.catalog();
        let Some(database) = names::database_of(catalog, current, name).filter(|_| !is_temporary(name)) else { return };
        self.need(database.id, Right::Hold(permission, Securable::DATABASE), "");
        if let Some(schema) = names::schema_of(database, name) {
            self.need(
                database.id,
                Right::Hold(Alter, Class::Schema.of(schema)),
                name.schema.as_deref().unwrap_or("dbo"),
            );
        }
    }

    fn need_to_create_owned(&mut self, permission: Permission, owner: &Option<String>) {
        self.need_on_database(permission, None);
        self.need_to_act_as(self.database, Class::Principal, owner.as_deref());
    }

    fn need_to_alter(&mut self, name: &ObjectName) {
        if let Some((database, object)) = self.object_named(Namespace::OBJECTS, name) {
            self.need(database, Right::Hold(Alter, Class::Object.of(object.id)), name.to_string());
        }
    }

    fn need_to_drop_object(&mut self, namespace: Namespace, name: &ObjectName) {
        let Some((database, object)) = self.object_named(namespace, name) else { return };
        let module = (namespace == Namespace::OBJECTS).then(|| ModuleRef::of(database, &object).ok()?).flatten();
        let right = match module.map(|module| module.secured_as()).filter(|table| *table != object.id) {
            Some(table) => Right::Hold(Alter, Class::Object.of(table)),
            None => Right::Drop(Class::Object.of(object.id), Alter, Class::Schema.of(object.name.schema)),
        };
        self.need(database, right, name.to_string());
    }

    fn need_to_drop(&mut self, class: Of, name: &str) {
        let (database, securable) = self.securable(class, &ObjectName::bare(name));
        let any = securable.class.alter_any().unwrap_or(if class == Of::Role { AlterAnyRole } else { AlterAnyUser });
        let scope = if securable.class.is_of_server() { Securable::SERVER } else { Securable::DATABASE };
        self.need(database, Right::Drop(securable, any, scope), name);
    }

    /// Anyone may refer to what is built in.
    fn need_to_refer_to(&mut self, class: Of, name: &ObjectName) {
        let (_, Securable { id, .. }) = self.securable(class, name);
        if class == Of::Object || !(0..FIRST_USER_ID).contains(&id) {
            self.need_on_named(References, class, name);
        }
    }

    fn need_to_list(&mut self, messages: &[ast::ContractMessage]) {
        messages.iter().for_each(|each| self.need_to_refer_to(Of::MessageType, &ObjectName::bare(&each.message_type)));
    }

    fn need_to_validate_by(&mut self, validation: &ast::Validation) {
        if let ast::Validation::ValidXml(collection) = validation {
            self.need_to_refer_to(Of::XmlSchemaCollection, collection);
        }
    }

    fn need_to_set(&mut self, options: &[ast::DatabaseOption]) {
        if options.iter().any(|option| option.name == "TRUSTWORTHY") {
            self.need(DatabaseId::MASTER, Right::Sysadmin, "set TRUSTWORTHY");
        }
    }

    fn need_to_touch_login(&mut self, name: &str) {
        if self.catalog().0.master().logins.named(name).is_some_and(|login| login.is_sysadmin) {
            self.need(DatabaseId::MASTER, Right::Sysadmin, "change the login of a sysadmin");
        }
    }

    fn need_to_act_as(&mut self, database: DatabaseId, class: Class, name: Option<&str>) {
        let Some((name, home)) = name.zip(self.catalog().0.database(database).ok()) else { return };
        let id = securable::principal_for(class, home, name).map_or(MISSING, i32::from);
        self.need(database, Right::ActAs(class.of(id)), name);
    }

    fn need_to_act_as_id(&mut self, database: DatabaseId, id: PrincipalId) {
        let home = self.catalog().0.database(database).ok();
        let name = home.and_then(|home| home.principals.get(id)).map(|principal| principal.name.clone());
        self.need(database, Right::ActAs(Class::Principal.of(id)), name.unwrap_or_default());
    }

    /// `owned` is what OWNER would be the owner of.
    fn need_to_run_as(&mut self, database: DatabaseId, written: Option<&ast::ExecuteAs>, owned: Option<Securable>) {
        match (written, owned.zip(self.catalog().0.database(database).ok())) {
            (Some(ast::ExecuteAs::User(user)), _) => self.need_to_act_as(database, Class::Principal, Some(user)),
            (Some(ast::ExecuteAs::Owner), Some((owned, home))) => {
                self.need_to_act_as_id(database, home.owner_of(owned))
            }
            _ => {}
        }
    }

    /// Whoever chooses the procedure chooses what the activation's user does.
    fn need_to_activate(&mut self, queue: &ObjectName, options: &ast::QueueOptions) {
        let (catalog, current) = self.catalog();
        let Some(ast::Activation::Set(written)) = &options.activation else { return };
        let Ok((database, place)) = names::place_object(catalog, current, queue) else { return };
        let old = self.object_named(Namespace::OBJECTS, queue).map(|(_, old)| old);
        let owned = old.as_ref().map_or(Class::Schema.of(place.schema), |old| Class::Object.of(old.id));
        match (&written.execute_as, old.as_ref().and_then(|old| old.definition.as_queue()?.activation.execute_as)) {
            (None, _) if written.procedure.is_none() => {}
            (None, Some(RunAs::User(user))) => self.need_to_act_as_id(database, user),
            (None, Some(RunAs::Owner)) => self.need_to_run_as(database, Some(&ast::ExecuteAs::Owner), Some(owned)),
            (execute_as, _) => self.need_to_run_as(database, execute_as.as_ref(), Some(owned)),
        }
    }

    fn need_to_permit(&mut self, permit: &ast::Permit) {
        for permission in permit.permissions.iter().filter_map(|name| securable::permission(name).ok()) {
            let ((database, on), name) = match &permit.securable {
                Some(written) => (self.securable(written.class, &written.name), written.name.to_string()),
                None => (securable::implied(self.database, permission), "such scope".to_owned()),
            };
            let needed = if permit.verb == PermitVerb::Deny { Control } else { permission };
            self.need(database, Right::Grant(needed, on), name);
            let class = if on.class.is_of_server() { Class::Login } else { Class::Principal };
            self.need_to_act_as(database, class, permit.grantor.as_deref());
        }
    }

    fn need_to_hand_over(&mut self, written: &SecurableName, owner: Option<&str>) {
        let (database, on) = self.securable(written.class, &written.name);
        self.need(database, Right::Hold(TakeOwnership, on), written.name.to_string());
        match owner {
            None => {
                let object = self.catalog().0.database(database).ok().and_then(|home| home.object(on.id.into()));
                self.need_to_run_as(
                    database,
                    Some(&ast::ExecuteAs::Owner),
                    object.map(|its| Class::Schema.of(its.name.schema)),
                );
            }
            _ if on.class == Class::Database || on.class.is_of_server() => {
                self.need_to_act_as(DatabaseId::MASTER, Class::Login, owner)
            }
            _ => self.need_to_act_as(database, Class::Principal, owner),
        }
    }
}
