//! The handles, groups and other values that the conversation statements take.

use std::time::Duration;

use duologue_broker::{BrokerGuid, GroupId, Handle};
use duologue_tsql::ast;
use duologue_values::{Effect, ErrorKind, Result, SqlType, check_implicit, parse_guid};

use crate::catalog::errors::Numbered;
use crate::catalog::variables::{Slot, assign};
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::Expr;

/// A variable that a statement puts a handle or a group's id in.
pub(super) struct GuidVariable(Slot, SqlType);

impl GuidVariable {
    pub fn set(&self, cx: &mut Context<'_>, guid: Option<uuid::Uuid>) -> Result<()> {
        cx.set_variable(self.0, assign(guid.into(), SqlType::UniqueIdentifier, self.1)?);
        Ok(())
    }
}

pub(super) fn bind_guid(binder: &mut Binder<'_>, guid: &ast::Expr) -> Result<Expr> {
    binder.expr_as(guid, SqlType::UniqueIdentifier)
}

pub(super) fn bind_guid_variable(binder: &mut Binder<'_>, name: &str) -> Result<GuidVariable> {
    let (slot, ty) = binder.variables.scalar(name)?;
    if ty == SqlType::Null {
        binder.expect(binder.variable(name)?.shape, SqlType::UniqueIdentifier);
    } else {
        check_implicit(SqlType::UniqueIdentifier, ty)?;
    }
    Ok(GuidVariable(slot, ty))
}

pub(super) async fn eval_handle(cx: &mut Context<'_>, handle: &Expr) -> Result<Handle> {
    let handle = cx.eval(handle, &[]).await?.as_guid().map(Handle);
    handle.ok_or_else(|| ErrorKind::NullHandle.with("The conversation handle is NULL."))
}

pub(super) async fn eval_group(cx: &mut Context<'_>, group: &Expr) -> Result<GroupId> {
    let group = cx.eval(group, &[]).await?.as_guid().map(GroupId);
    group.ok_or_else(|| ErrorKind::NullGroup.with("The conversation group is NULL."))
}

/// A GUID, or `CURRENT DATABASE`.
pub(super) fn broker_guid(cx: &Context<'_>, written: &str) -> Result<BrokerGuid> {
    if written.eq_ignore_ascii_case("CURRENT DATABASE") {
        return Ok(cx.session.catalog().database(cx.session.database.id).numbered()?.options.broker);
    }
    parse_broker_guid(written)
}

pub(super) async fn eval_seconds(cx: &mut Context<'_>, seconds: &Expr, what: &str, least: u64) -> Result<Duration> {
    let Some(seconds) = cx.eval(seconds, &[]).await?.as_int() else {
        return Err(ErrorKind::NullLifetime.with(format!("{what} cannot be NULL.")));
    };
    let valid = u64::try_from(seconds).ok().filter(|seconds| *seconds >= least).map(Duration::from_secs);
    valid.ok_or_else(|| ErrorKind::BadLifetime.with(format!("{what} must be at least {least}, not {seconds}.")))
}

pub(crate) fn parse_broker_guid(written: &str) -> Result<BrokerGuid> {
    let invalid = || ErrorKind::GuidConversionFailed.with(format!("'{written:.128}' is not a broker GUID."));
    parse_guid(written).map(BrokerGuid).ok_or_else(|| invalid().with_effect(Effect::Statement))
}

pub(super) fn bind_name_or_default(binder: &mut Binder<'_>, name: &Option<ast::NameOrVariable>) -> Result<Expr> {
    Ok(binder.optional_name(name)?.unwrap_or_else(|| Expr::Constant("DEFAULT".into())))
}
