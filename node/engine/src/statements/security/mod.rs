//! The statements that define logins, users, roles, permissions and certificates, and EXECUTE AS. The kernel's catalog keeps
//! what they define, and `catalog::need` judges by it.

mod binding;
mod certificate;
pub(super) mod grant;
pub(super) mod impersonation;
mod login_ddl;
mod master_key;
mod principal_ddl;
mod signature;

use duologue_tsql::ast::{self, SecurableClass as Of, SecurityDdl};
use duologue_txn::catalog::Class;
use duologue_txn::catalog::Permission::*;
use duologue_txn::{DatabaseId, FIRST_USER_ID};
use duologue_values::Result;

use super::demands::Demands;
use super::effects::Effects;
use super::plan::Plan;
use super::statement::Statement;
use super::usage::Usage;
use crate::catalog::need::Right;
use crate::catalog::securable::MISSING;
use crate::query::binder::Binder;
use crate::query::context::Context;

impl Statement for SecurityDdl {
    fn effects(&self) -> Effects {
        Effects::DEFINITIONS
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        let (catalog, current) = demands.catalog();
        let principal = |name| catalog.database(current).ok().and_then(|database| database.principals.named(name));
        match self {
            Self::CreateLogin { .. } => demands.need_on_server(AlterAnyLogin),
            Self::AlterLogin { name, options } => {
                let own = ast::LoginOptions { password: None, old_password: None, ..options.clone() };
                if options.old_password.is_some() && own == ast::LoginOptions::default() {
                    demands.need_to_act_as(DatabaseId::MASTER, Class::Login, Some(name));
                } else {
                    demands.need_on(Alter, Of::Login, name);
                    demands.need_to_touch_login(name);
                }
            }
            Self::DropLogin(name) => {
                demands.need_to_drop(Of::Login, name);
                demands.need_to_touch_login(name);
            }
            Self::Membership(change) if change.is_server_role => {
                demands.need(DatabaseId::MASTER, Right::Sysadmin, "change a server role")
            }
            Self::Membership(change) if principal(&change.role).is_some_and(|role| role.id.0 < FIRST_USER_ID) => {
                demands.need(current, Right::DbOwner, "change the members of a fixed role");
            }
            Self::Membership(ast::Membership { role: name, .. }) | Self::RenameRole { name, .. } => {
                demands.need_on(Alter, Of::Role, name)
            }
            Self::CreateUser { .. } => demands.need_on_database(AlterAnyUser, None),
            Self::AlterUser { name, options } => {
                let is_own_affair = options.name.is_none()
                    && options.login.is_none()
                    && options.password.is_some() == options.old_password.is_some();
                let found = principal(name).map_or(MISSING, |user| user.id.0);
                // Whoever gives it a login or a password can then sign in as it.
                let needed = if options.login.is_some() || options.password.is_some() { Control } else { Alter };
                if is_own_affair {
                    demands.need(current, Right::BeOrAlter(Class::Principal.of(found)), name.as_str());
                } else {
                    demands.need_on(needed, Of::User, name);
                }
            }
            Self::Sign(signing) => {
                demands.need_to_alter(&signing.module);
                signing
                    .signers
                    .iter()
                    .for_each(|signer| demands.need_on(Control, Of::Certificate, &signer.certificate));
            }
            Self::CreateRole { owner, .. } => demands.need_to_create_owned(CreateRole, owner),
            Self::DropPrincipal { name, is_role, .. } => {
                demands.need_to_drop(if *is_role { Of::Role } else { Of::User }, name)
            }
            Self::Permit(permit) => demands.need_to_permit(permit),
            // A grant to one node shuts out the others, and so takes what a DENY does.
            Self::PermitNodes(permit) => {
                demands.need_to_permit(&ast::Permit { verb: ast::PermitVerb::Deny, ..permit.as_permit() })
            }
            Self::AlterAuthorization { securable, owner } => demands.need_to_hand_over(securable, owner.as_deref()),
            Self::MasterKey(_) => demands.need_on_database(Control, None),
            Self::CreateCertificate(create) => {
                demands.need_to_create_owned(CreateCertificate, &create.owner);
                if create.private_key.is_some() || matches!(create.source, ast::CertificateSource::File(_)) {
                    demands.need_files();
                }
            }
            Self::BackupCertificate { .. } => demands.need_files(),
            Self::AlterCertificate { name, .. } => demands.need_on(Alter, Of::Certificate, name),
            Self::DropCertificate(name) => demands.need_to_drop(Of::Certificate, name),
            Self::CreateBinding { owner, options, .. } => {
                demands.need_to_create_owned(CreateBinding, owner);
                demands.need_to_act_as(current, Class::Principal, options.user.as_deref());
            }
            Self::AlterBinding { name, options } => {
                demands.need_on(Alter, Of::Binding, name);
                demands.need_to_act_as(current, Class::Principal, options.user.as_deref());
            }
            Self::DropBinding(name) => demands.need_to_drop(Of::Binding, name),
        }
    }

    fn variables(&self, _: Usage<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, _: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new(self.clone(), define))
    }
}

async fn define(statement: &SecurityDdl, cx: &mut Context<'_>) -> Result<()> {
    use SecurityDdl as S;
    match statement {
        S::CreateLogin { name, source, options } => login_ddl::create(cx, name, source, options).await,
        S::AlterLogin { name, options } => login_ddl::alter(cx, name, options).await,
        S::DropLogin(name) => login_ddl::remove(cx, name).await,
        S::Membership(change) if change.is_server_role => login_ddl::change_membership(cx, change).await,
        S::CreateUser { name, source, options } => principal_ddl::create_user(cx, name, source, options).await,
        S::AlterUser { name, options } => principal_ddl::alter(cx, name, false, options).await,
        S::Sign(signing) => signature::change(cx, signing).await,
        S::CreateRole { name, owner } => principal_ddl::create_role(cx, name, owner).await,
        S::RenameRole { name, new_name } => {
            principal_ddl::alter(
                cx,
                name,
                true,
                &ast::UserOptions { name: Some(new_name.clone()), ..Default::default() },
            )
            .await
        }
        S::DropPrincipal { name, is_role, if_exists } => principal_ddl::remove(cx, name, *is_role, *if_exists).await,
        S::Membership(change) => principal_ddl::change_membership(cx, change).await,
        S::Permit(permit) => grant::permit(cx, permit).await,
        S::PermitNodes(permit) => grant::permit_nodes(cx, permit).await,
        S::AlterAuthorization { securable, owner } => grant::alter_authorization(cx, securable, owner.as_deref()).await,
        S::MasterKey(action) => master_key::act(cx, action).await,
        S::CreateCertificate(create) => certificate::create(cx, create).await,
        S::AlterCertificate { name, change } => certificate::alter(cx, name, change).await,
        S::BackupCertificate { name, file, private_key } => {
            certificate::back_up(cx, name, file, private_key.as_ref()).await
        }
        S::DropCertificate(name) => certificate::remove(cx, name).await,
        S::CreateBinding { name, owner, service, options } => binding::create(cx, name, owner, service, options).await,
        S::AlterBinding { name, options } => binding::alter(cx, name, options).await,
        S::DropBinding(name) => binding::remove(cx, name).await,
    }
}

/// For a system procedure that stands for a statement, and so has not been bound as one.
pub(crate) async fn check_and_define(cx: &mut Context<'_>, statement: &SecurityDdl) -> Result<()> {
    cx.session.check_writable()?;
    let catalog = cx.session.catalog();
    let mut demands = Demands::new(&catalog, cx.session.here());
    statement.rights(&mut demands);
    cx.authorize(&demands.needs)?;
    define(statement, cx).await
}
