//! The events of principals, permissions, keys and certificates.

use duologue_tsql::ast::{
    MasterKey, Membership, ObjectName, Permit, PermitVerb, SecurableClass, SecurableName, SecurityDdl, Signing,
};
use duologue_txn::ObjectId;
use duologue_txn::catalog::Class;

use super::objects::type_of;
use super::{ALTER, CREATE, DROP, Event, Site};
use crate::catalog::{names, securable};
use crate::system::functions::environment::SERVER_NAME;

impl Site {
    pub(super) fn of_security(&self, statement: &SecurityDdl) -> Option<Event> {
        use SecurityDdl as S;
        const BINDING: &str = "REMOTE SERVICE BINDING";
        let (here, database) = (Some(self.here.database), self.catalog.database(self.here.database).ok()?);
        let of_user =
            |verb, name| Event::new(&format!("{verb}_USER"), here, &[("ObjectName", name), ("ObjectType", "SQL USER")]);
        match statement {
            S::CreateLogin { name, .. } => Self::named(None, CREATE, "LOGIN", name),
            S::AlterLogin { name, .. } => Self::named(None, ALTER, "LOGIN", name),
            S::DropLogin(name) => Self::named(None, DROP, "LOGIN", name),
            S::CreateUser { name, options, .. } => Some(
                of_user(CREATE, name)?.and(&[("DefaultSchema", options.default_schema.as_deref().unwrap_or("dbo"))]),
            ),
            S::AlterUser { name, .. } => of_user(ALTER, name),
            S::CreateRole { name, .. } => self.named_here(CREATE, "ROLE", name),
            S::RenameRole { name, .. } => self.named_here(ALTER, "ROLE", name),
            S::DropPrincipal { name, .. } if database.principals.named(name)?.is_role => {
                self.named_here(DROP, "ROLE", name)
            }
            S::DropPrincipal { name, .. } => of_user(DROP, name),
            S::Membership(Membership { role, is_server_role, member, joins }) => {
                let (scope, place, member_type) = match database.principals.named(member) {
                    _ if *is_server_role => ("SERVER_", None, "LOGIN"),
                    Some(principal) if principal.is_role => ("", here, "ROLE"),
                    _ => ("", here, "SQL USER"),
                };
                let event = format!("{}_{scope}ROLE_MEMBER", if *joins { "ADD" } else { DROP });
                Event::new(&event, place, &[("ObjectName", member), ("ObjectType", member_type), ("RoleName", role)])
            }
            S::Permit(permit) => self.of_permit(permit),
            S::PermitNodes(permit) => self.of_permit(&permit.as_permit()),
            S::AlterAuthorization { securable, owner } => Some(
                self.on_securable("ALTER_AUTHORIZATION", securable)?
                    .and(&[("OwnerName", owner.as_deref().unwrap_or_default())]),
            ),
            S::MasterKey(MasterKey::Create(_)) => self.named_here(CREATE, "MASTER KEY", ""),
            S::MasterKey(MasterKey::Regenerate(_) | MasterKey::OpenAutomatically) => {
                self.named_here(ALTER, "MASTER KEY", "")
            }
            S::MasterKey(MasterKey::Drop) => self.named_here(DROP, "MASTER KEY", ""),
            S::MasterKey(MasterKey::Open(_) | MasterKey::Close) | S::BackupCertificate { .. } => None,
            S::CreateCertificate(create) => self.named_here(CREATE, "CERTIFICATE", &create.name),
            S::AlterCertificate { name, .. } => self.named_here(ALTER, "CERTIFICATE", name),
            S::DropCertificate(name) => self.named_here(DROP, "CERTIFICATE", name),
            S::CreateBinding { name, .. } => self.named_here(CREATE, BINDING, name),
            S::AlterBinding { name, .. } => self.named_here(ALTER, BINDING, name),
            S::DropBinding(name) => self.named_here(DROP, BINDING, name),
            S::Sign(Signing { adds, is_counter, module, .. }) => {
                let (database, module) = names::find_object(&self.catalog, self.here, module)?;
                let (verb, kind) = (
                    if *adds { "ADD" } else { DROP },
                    if type_of(&module) == "TRIGGER" { "" } else { "_SCHEMA_OBJECT" },
                );
                let event = self.in_schema(
                    &format!("{verb}_SIGNATURE{kind}"),
                    (database, module.name.schema),
                    &module.name.name,
                    type_of(&module),
                )?;
                Some(event.and(&[("CounterSignature", flag(*is_counter))]))
            }
        }
    }

    fn of_permit(&self, permit: &Permit) -> Option<Event> {
        let verb = match permit.verb {
            PermitVerb::Grant => "GRANT",
            PermitVerb::Deny => "DENY",
            PermitVerb::Revoke => "REVOKE",
        };
        let event = match &permit.securable {
            Some(securable) => self.on_securable(verb, securable)?,
            None if securable::permission(permit.permissions.first()?).ok()?.applies_to(Class::Server) => {
                Event::new(&format!("{verb}_SERVER"), None, &[("ObjectName", &SERVER_NAME), ("ObjectType", "SERVER")])?
            }
            None => {
                let name = ObjectName::bare(&*self.catalog.database(self.here.database).ok()?.name);
                self.on_securable(verb, &SecurableName { class: SecurableClass::Database, name })?
            }
        };
        let event = event.and_list(
            "Permissions",
            "Permission",
            permit.permissions.iter().map(|name| name.to_ascii_lowercase()),
        );
        Some(event.and_list("Grantees", "Grantee", &permit.principals).and(&[
            ("AsGrantor", permit.grantor.as_deref().unwrap_or_default()),
            ("GrantOption", flag(permit.grant_option)),
            ("CascadeOption", flag(permit.cascade)),
        ]))
    }

    fn on_securable(&self, verb: &str, written: &SecurableName) -> Option<Event> {
        let (database, on) = securable::find(&self.catalog, self.here, written);
        let class = SecurableClass::NAMES.iter().find(|(_, class)| *class == written.class)?.0;
        let elements = [("ObjectName", written.name.name.as_str()), ("ObjectType", class)];
        if on.class.is_of_server() {
            return Event::new(&format!("{verb}_SERVER"), None, &elements);
        }
        let event = format!("{verb}_DATABASE");
        match self.catalog.database(database).ok()?.object(ObjectId(on.id)).filter(|_| on.class == Class::Object) {
            Some(object) => {
                let object_type = if written.class == SecurableClass::Object { type_of(object) } else { class };
                self.in_schema(&event, (database, object.name.schema), &object.name.name, object_type)
            }
            None => Event::new(&event, Some(database), &elements),
        }
    }
}

fn flag(is_set: bool) -> &'static str {
    if is_set { "1" } else { "0" }
}
