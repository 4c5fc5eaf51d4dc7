//! Who a session is, and what it may do. The broker's catalog keeps principals and permissions, and says which include which.
//!
//! Binding a statement lists its [`Need`]s: `demands` has those of definitions, and queries add theirs as they name objects.
//! Before the statement runs, [`Rights::check`] judges each, and it is the only judge. `login` lets a client in, and
//! `impersonation` changes who it is. The rest are the statements, views and functions about all this.

mod binding;
mod certificate;
mod conversation;
mod demands;
mod functions;
mod grant;
mod impersonation;
mod login;
mod login_ddl;
mod master_key;
mod need;
mod principal_ddl;
mod rights;
mod securable;
mod throttle;
pub(crate) mod token;
mod views;

use duologue_tsql::ast::{SecurityDdl, StatementKind};
use duologue_txn::DatabaseId;
use duologue_values::Result;

use crate::binder::Binder;
use crate::catalog::Catalog;
use crate::program::Variables;
use crate::run::Context;

pub(crate) use conversation::Act;
pub(crate) use functions::FUNCTIONS;
pub(crate) use grant::assign_owner;
pub(crate) use impersonation::{Identity, Impersonate, Mark, run_as};
pub(crate) use login::Logins;
pub(crate) use need::{Link, Need, Right};
pub(crate) use rights::{Actor, Rights};
pub(crate) use views::VIEWS;

pub(crate) async fn define(cx: &mut Context<'_>, statement: &SecurityDdl) -> Result<()> {
    use SecurityDdl as S;
    match statement {
        S::CreateLogin { name, certificate, options } => {
            login_ddl::create(cx, name, certificate.as_deref(), options).await
        }
        S::AlterLogin { name, options } => login_ddl::alter(cx, name, options).await,
        S::DropLogin(name) => login_ddl::remove(cx, name).await,
        S::Membership(change) if change.is_server_role => login_ddl::change_membership(cx, change).await,
        S::CreateUser { name, login } => principal_ddl::create_user(cx, name, login.as_deref()).await,
        S::AlterUser { name, new_name, login } => {
            principal_ddl::alter(cx, name, false, new_name.as_deref(), login.as_deref()).await
        }
        S::CreateRole { name, owner } => principal_ddl::create_role(cx, name, owner).await,
        S::RenameRole { name, new_name } => principal_ddl::alter(cx, name, true, Some(new_name), None).await,
        S::DropPrincipal { name, is_role, if_exists } => principal_ddl::remove(cx, name, *is_role, *if_exists).await,
        S::Membership(change) => principal_ddl::change_membership(cx, change).await,
        S::Permit(permit) => grant::permit(cx, permit).await,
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

/// What a definition would need if it were bound under this catalog.
pub(crate) fn demands(statement: &StatementKind, catalog: &Catalog, database: DatabaseId) -> Vec<Need> {
    let variables = Variables::default();
    let mut binder = Binder::new(&variables, catalog, database);
    binder.demand_for(statement);
    binder.needs
}

/// For a system procedure that stands for a statement, and so has not been bound as one.
pub(crate) async fn check_and_define(cx: &mut Context<'_>, statement: &SecurityDdl) -> Result<()> {
    cx.session.check_writable()?;
    let (variables, catalog) = (Variables::default(), cx.session.catalog());
    let mut binder = Binder::new(&variables, &catalog, cx.session.database.id);
    binder.demand_for_security(statement);
    cx.authorize(&binder.needs)?;
    define(cx, statement).await
}
