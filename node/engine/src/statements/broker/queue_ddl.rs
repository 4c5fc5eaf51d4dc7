//! CREATE and ALTER QUEUE, with their activation.

use std::time::Duration;

use duologue_broker::catalog::{Activation, Backoff, Definition, PoisonAction, QueueEvent, QueueOptions, ReaderOrder};
use duologue_tsql::ast::{self, ObjectName};
use duologue_txn::names::bracketed;
use duologue_txn::{DatabaseId, ObjectId};
use duologue_values::{ErrorKind, Result};

use super::ddl::{limit, positive};
use crate::catalog::errors::Numbered;
use crate::catalog::module::{Kind, ModuleRef};
use crate::catalog::names;
use crate::query::context::Context;
use crate::statements::security::impersonation::run_as;

pub(super) fn find_queue(cx: &Context<'_>, name: &ObjectName) -> Result<(DatabaseId, ObjectId)> {
    match names::find_object(&cx.session.catalog(), cx.session.here(), name) {
        Some((database, object)) if object.definition.as_queue().is_some() => Ok((database, object.id)),
        _ => Err(ErrorKind::NotFound.with(format!("There is no queue named '{name}'."))),
    }
}

pub(super) async fn create_queue(cx: &mut Context<'_>, name: &ObjectName, written: &ast::QueueOptions) -> Result<()> {
    if name.name.starts_with('#') {
        return Err(ErrorKind::Syntax.with(format!("A queue cannot be temporary, so it cannot be named '{name}'.")));
    }
    let (database, name) = names::place_object(&cx.session.catalog(), cx.session.here(), name)?;
    let options = changed(cx, database, QueueOptions::default(), written)?;
    cx.transaction().create_object(database, name, Definition::Queue(options)).await.map(drop).numbered()
}

pub(super) async fn alter_queue(cx: &mut Context<'_>, name: &ObjectName, written: &ast::QueueOptions) -> Result<()> {
    let (database, id) = find_queue(cx, name)?;
    let old = cx.transaction().lock_queue(database, id).await.numbered()?;
    let options = changed(cx, database, old, written)?;
    cx.transaction().alter_object(database, id, Definition::Queue(options)).await.numbered()
}

fn changed(
    cx: &Context<'_>,
    database: DatabaseId,
    old: QueueOptions,
    written: &ast::QueueOptions,
) -> Result<QueueOptions> {
    let activation = match &written.activation {
        None => old.activation.clone(),
        Some(ast::Activation::Drop) => Activation::default(),
        Some(ast::Activation::Set(options)) => changed_activation(cx, database, &old.activation, options)?,
    };
    if activation.is_enabled && old.notifies_of(QueueEvent::Activation) {
        let message = "A queue that has a QUEUE_ACTIVATION notification cannot also activate a procedure.";
        return Err(ErrorKind::ActivationExcludedByNotification.with(message));
    }
    let (is_enabled, poison) =
        (written.status.unwrap_or(old.is_enabled), written.poison_message_handling.unwrap_or_default());
    let on_poison = changed_action(old.on_poison, poison)?;
    // Five attempts in a row suit no back-off, nor do twenty suit a queue without one.
    let attempts = if on_poison.usual_attempts() == old.on_poison.usual_attempts() {
        old.max_attempts
    } else {
        on_poison.usual_attempts()
    };
    let order = |is_fifo| if is_fifo { ReaderOrder::OldestFirst } else { ReaderOrder::NewestFirst };
    Ok(QueueOptions {
        is_enabled,
        disabled_reason: old.disabled_reason.filter(|_| !is_enabled),
        retains: written.retention.unwrap_or(old.retains),
        handles_poison: poison.status.unwrap_or(old.handles_poison),
        on_poison,
        max_attempts: poison.max_attempts.map_or(Ok(attempts), |most| positive("MAX_ATTEMPTS", most))?,
        reader_order: written.is_fifo.map_or(old.reader_order, order),
        max_messages: written.max_messages.map_or(Ok(old.max_messages), |most| limit("MAX_MESSAGES", most))?,
        activation,
        notifications: old.notifications,
    })
}

fn changed_action(old: PoisonAction, written: ast::PoisonHandling) -> Result<PoisonAction> {
    let action = match written.action {
        None => old,
        Some(ast::PoisonAction::DisableQueue) => PoisonAction::DisableQueue,
        Some(ast::PoisonAction::Park) => PoisonAction::Park,
        Some(ast::PoisonAction::Retry) => PoisonAction::Retry(old.backoff().unwrap_or_default()),
    };
    match (written.backoff, action) {
        (None, _) => Ok(action),
        (Some([first, longest]), PoisonAction::Retry(_))
            if 0.001 <= first && first <= longest && longest <= i32::MAX.into() =>
        {
            let [first, longest] =
                [first, longest].map(|seconds| Duration::from_millis((seconds * 1000.0).round() as u64));
            Ok(PoisonAction::Retry(Backoff { first, longest }))
        }
        _ => Err(ErrorKind::BadBrokerLimit.with(format!(
            "BACKOFF goes with ACTION = RETRY, and is two times from 0.001 to {} seconds, the shorter first.",
            i32::MAX
        ))),
    }
}

fn changed_activation(
    cx: &Context<'_>,
    database: DatabaseId,
    old: &Activation,
    written: &ast::ActivationOptions,
) -> Result<Activation> {
    let procedure = written.procedure.as_ref().map(|name| procedure_name(cx, database, name)).transpose()?;
    let execute_as = match &written.execute_as {
        None => old.execute_as,
        Some(written) => run_as(cx, database, written)?,
    };
    let activation = Activation {
        // The first procedure switches it on. After that, ALTER changes only what it names.
        is_enabled: written.status.unwrap_or(old.is_enabled || (old.procedure.is_none() && procedure.is_some())),
        procedure: procedure.map(Into::into).or_else(|| old.procedure.clone()),
        max_readers: written.max_readers.unwrap_or(old.max_readers),
        execute_as,
    };
    match (activation.is_enabled, &activation.procedure, activation.execute_as) {
        (true, None, _) => Err(ErrorKind::ActivationNeedsProcedure.with("Activation needs a PROCEDURE_NAME.")),
        (true, _, None) => Err(ErrorKind::ActivationNeedsUser.with("Activation needs an EXECUTE AS.")),
        _ => Ok(activation),
    }
}

/// The name in full and in brackets, as `sys.service_queues` shows it.
fn procedure_name(cx: &Context<'_>, queue_database: DatabaseId, name: &ObjectName) -> Result<String> {
    if name.name.starts_with('#') {
        return Err(
            ErrorKind::ActivationIsTemporary.with(format!("A queue cannot activate the temporary procedure '{name}'."))
        );
    }
    let catalog = cx.session.catalog();
    let (database, object) = names::find_object(&catalog, cx.session.as_in(queue_database), name)
        .ok_or_else(|| ErrorKind::UnknownProcedure.with(format!("There is no procedure named '{name}'.")))?;
    let procedure = ModuleRef::of(database, &object)?.filter(|module| module.definition.kind == Kind::Procedure);
    let procedure =
        procedure.ok_or_else(|| ErrorKind::ActivationIsNotProcedure.with(format!("'{name}' is not a procedure.")))?;
    if cx.resolver.header(&procedure.definition)?.parameters.iter().any(|parameter| parameter.default.is_none()) {
        return Err(
            ErrorKind::ActivationHasParameters.with(format!("A queue passes no arguments, and '{name}' needs some."))
        );
    }
    let home = catalog.database(database).numbered()?;
    let parts = [
        (database != queue_database).then_some(&*home.name),
        names::schema_name(home, object.name.schema),
        Some(procedure.name()),
    ];
    Ok(parts.into_iter().flatten().map(bracketed).collect::<Vec<_>>().join("."))
}
