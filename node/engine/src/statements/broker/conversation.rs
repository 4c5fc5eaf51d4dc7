//! BEGIN DIALOG, SEND, END CONVERSATION, MOVE CONVERSATION, BEGIN CONVERSATION TIMER and RESUME.
//!
//! Each evaluates its operands, then makes one call to the broker, which does all of it or none.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use duologue_broker::limits::MAX_ERROR_DESCRIPTION_CHARS;
use duologue_broker::{Body, Fault, Handle, Labels, NewDialog, Related};
use duologue_tsql::ast::{self};
use duologue_values::{ErrorKind, Result, SqlType, Value};
use smallvec::SmallVec;

use super::dead_letters::{DeadLetters, bind_dead_letters};
use super::end_where::{EndWhere, bind_end_where};
use super::message::{Evaluated, Message};
use super::operands::{
    GuidVariable, bind_guid, bind_guid_variable, bind_name_or_default, broker_guid, eval_group, eval_handle,
    eval_seconds,
};
use super::receive::{GetGroup, Receive, bind_get_group, bind_receive, receive_variables, wait_variables};
use super::resume_where::{bind_resume_where, resume_where};
use super::topics::Publish;
use crate::catalog::errors::Numbered;
use crate::catalog::need::Right;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::statements::demands::Demands;
use crate::statements::effects::Effects;
use crate::statements::plan::Plan;
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;
use crate::system::dialog_rights::{Act, authorize_dialog, authorize_on, demand_queue_of, opener};

impl Statement for ast::Conversation {
    fn effects(&self) -> Effects {
        Effects::DIALOGS
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        match self {
            Self::EndWhere { .. } => demands.need(demands.database, Right::DbOwner, "run END CONVERSATIONS"),
            // Binding asks for RECEIVE on the queue that they name.
            Self::Receive(_) | Self::GetGroup(_) => {}
            // What these need depends on the values that they are given, so they ask as they run.
            Self::BeginDialog(_) | Self::Send(_) | Self::End { .. } | Self::Move { .. } => {}
            Self::BeginTimer { .. } | Self::Resume { .. } | Self::DeadLetters { .. } => {}
            Self::Publish(_) | Self::ResumeWhere(_) => {}
        }
    }

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        match self {
            Self::BeginDialog(begin) => {
                usage.variable(&begin.handle_variable)?;
                usage.names([&begin.from_service].into_iter().chain(&begin.contract))?;
                let related = begin.related.iter().map(|(ast::Related::Conversation(id) | ast::Related::Group(id))| id);
                usage.exprs(related.chain([&begin.to_service]).chain(&begin.broker_instance).chain(&begin.lifetime))
            }
            Self::Send(send) => {
                usage.names(&send.message_type)?;
                usage.exprs(send.handles.iter().chain(&send.body).chain(&send.delay))
            }
            Self::Publish(publish) => {
                usage.names([&publish.topic].into_iter().chain(&publish.message_type))?;
                usage.exprs(publish.subject.iter().chain(&publish.body))
            }
            Self::Receive(receive) => receive_variables(usage, receive),
            Self::GetGroup(get) => usage.variable(&get.variable).and(wait_variables(usage, &get.wait)),
            Self::Move { handle, group: other } | Self::BeginTimer { handle, seconds: other } => {
                usage.exprs([handle, other])
            }
            Self::End { handle, how: ast::Ending::Error { code, description } } => {
                usage.exprs([handle, code, description])
            }
            Self::End { handle: id, .. } | Self::Resume { group: id } => usage.expr(id),
            Self::EndWhere { condition, .. } | Self::DeadLetters { condition, .. } | Self::ResumeWhere(condition) => {
                usage.condition(condition)
            }
        }
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        Ok(match self {
            Self::BeginDialog(begin) => Plan::new(bind_begin_dialog(binder, begin)?, BeginDialog::execute),
            Self::Send(send) => Plan::new(bind_send(binder, send)?, SendMessage::execute),
            Self::Receive(receive) => Plan::new(bind_receive(binder, receive)?, Receive::execute),
            Self::GetGroup(get) => Plan::new(bind_get_group(binder, get)?, GetGroup::execute),
            Self::End { handle, how: ast::Ending::Cleanup } => Plan::new(bind_guid(binder, handle)?, clean_up),
            Self::End { handle, how: ast::Ending::Plain } => Plan::new((bind_guid(binder, handle)?, None), end),
            Self::End { handle, how: ast::Ending::Error { code, description } } => {
                let (handle, text) =
                    (bind_guid(binder, handle)?, SqlType::nvarchar(MAX_ERROR_DESCRIPTION_CHARS as u16));
                let error = [binder.expr_as(code, SqlType::Int)?, binder.expr_as(description, text)?];
                Plan::new((handle, Some(error)), end)
            }
            Self::EndWhere { condition, cleans_up } => {
                Plan::new(bind_end_where(binder, condition, *cleans_up)?, EndWhere::execute)
            }
            Self::DeadLetters { action, condition } => {
                Plan::new(bind_dead_letters(binder, *action, condition)?, DeadLetters::execute)
            }
            Self::Publish(publish) => Plan::new(Publish::bind(binder, publish)?, Publish::execute),
            Self::ResumeWhere(condition) => Plan::new(bind_resume_where(binder, condition)?, resume_where),
            Self::Resume { group } => Plan::new(bind_guid(binder, group)?, resume),
            Self::Move { handle, group } => {
                Plan::new([bind_guid(binder, handle)?, bind_guid(binder, group)?], move_to_group)
            }
            Self::BeginTimer { handle, seconds } => {
                Plan::new([bind_guid(binder, handle)?, binder.expr_as(seconds, SqlType::Int)?], set_timer)
            }
        })
    }
}

struct BeginDialog {
    handle: GuidVariable,
    from_service: Expr,
    to_service: Expr,
    to_broker: Option<Expr>,
    contract: Expr,
    related_conversation: Option<Expr>,
    related_group: Option<Expr>,
    lifetime: Option<Expr>,
    wants_encryption: bool,
}

struct SendMessage {
    handles: Vec<Expr>,
    message: Message,
    delay: Option<Expr>,
}

fn bind_begin_dialog(binder: &mut Binder<'_>, begin: &ast::BeginDialog) -> Result<BeginDialog> {
    let (related_conversation, related_group) = match &begin.related {
        Some(ast::Related::Conversation(handle)) => (Some(bind_guid(binder, handle)?), None),
        Some(ast::Related::Group(group)) => (None, Some(bind_guid(binder, group)?)),
        None => (None, None),
    };
    Ok(BeginDialog {
        handle: bind_guid_variable(binder, &begin.handle_variable)?,
        from_service: binder.name(&begin.from_service)?,
        to_service: binder.expr_as(&begin.to_service, SqlType::NVARCHAR_MAX)?,
        to_broker: begin.broker_instance.as_ref().map(|guid| binder.expr_as(guid, SqlType::SYSNAME)).transpose()?,
        contract: bind_name_or_default(binder, &begin.contract)?,
        related_conversation,
        related_group,
        lifetime: begin.lifetime.as_ref().map(|seconds| binder.expr_as(seconds, SqlType::Int)).transpose()?,
        wants_encryption: begin.encryption.unwrap_or(true),
    })
}

fn bind_send(binder: &mut Binder<'_>, send: &ast::SendMessage) -> Result<SendMessage> {
    Ok(SendMessage {
        handles: send.handles.iter().map(|handle| bind_guid(binder, handle)).collect::<Result<_>>()?,
        message: Message::bind(binder, &send.message_type, &send.body)?,
        delay: send.delay.as_ref().map(|seconds| binder.expr_as(seconds, SqlType::Float)).transpose()?,
    })
}

impl BeginDialog {
    async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
        let (from_service, to_service) =
            (cx.eval(&self.from_service, &[]).await?, cx.eval(&self.to_service, &[]).await?);
        let contract = cx.eval(&self.contract, &[]).await?;
        let mut dialog = NewDialog {
            from_service: from_service
                .as_str()
                .ok_or_else(|| ErrorKind::UnknownService.with("FROM SERVICE is NULL."))?,
            to_service: to_service.as_str().ok_or_else(|| ErrorKind::NullTargetService.with("TO SERVICE is NULL."))?,
            to_broker: None,
            contract: contract.as_str().ok_or_else(|| ErrorKind::UnknownContract.with("ON CONTRACT is NULL."))?,
            related: None,
            lifetime: None,
            wants_encryption: self.wants_encryption,
            opener: Some(opener(cx)),
        };
        if let Some(to_broker) = &self.to_broker {
            let written = cx.eval(to_broker, &[]).await?;
            dialog.to_broker = written.as_str().map(|written| broker_guid(cx, written)).transpose()?;
        }
        if let Some(handle) = &self.related_conversation {
            dialog.related = Some(Related::Conversation(eval_handle(cx, handle).await?));
        }
        if let Some(group) = &self.related_group {
            dialog.related = Some(Related::Group(eval_group(cx, group).await?));
        }
        if let Some(seconds) = &self.lifetime {
            dialog.lifetime = Some(eval_seconds(cx, seconds, "LIFETIME", 1).await?);
        }
        let database = cx.session.database.id;
        authorize_dialog(cx, dialog.from_service, dialog.contract)?;
        // The variable may be too short for a GUID, and then the dialog is undone.
        let handle = cx.transaction().begin_dialog(database, dialog).await.numbered_for_use()?;
        self.handle.set(cx, Some(handle.0))
    }
}

impl SendMessage {
    async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.session.node.totals.send_statements.fetch_add(1, Relaxed);
        let mut handles = SmallVec::<[Handle; 1]>::new();
        for handle in &self.handles {
            handles.push(eval_handle(cx, handle).await?);
        }
        let Evaluated { message_type, body, encoding } = self.message.evaluate(cx).await?;
        let delay = match &self.delay {
            Some(seconds) => delay(cx.eval(seconds, &[]).await?)?,
            None => Duration::ZERO,
        };
        let database = cx.session.database.id;
        handles.iter().try_for_each(|handle| authorize_on(cx, *handle, Act::Converse))?;
        let body = Body { bytes: &body, encoding, labels: &Labels::new(cx.session.trace(), None) };
        cx.session.transaction().send_after(delay, database, &handles, &message_type, body).await.numbered_for_use()
    }
}

async fn end((handle, error): &(Expr, Option<[Expr; 2]>), cx: &mut Context<'_>) -> Result<()> {
    let (database, handle) = (cx.session.database.id, eval_handle(cx, handle).await?);
    let fault = match error {
        Some([code, description]) => Some(fault(cx.eval(code, &[]).await?, cx.eval(description, &[]).await?)?),
        None => None,
    };
    authorize_on(cx, handle, Act::Converse)?;
    cx.session.transaction().end_conversation(database, handle, fault.as_ref()).await.numbered()
}

async fn clean_up(handle: &Expr, cx: &mut Context<'_>) -> Result<()> {
    let (database, handle) = (cx.session.database.id, eval_handle(cx, handle).await?);
    authorize_on(cx, handle, Act::CleanUp)?;
    cx.session.transaction().clean_up_conversation(database, handle).await.numbered()
}

async fn move_to_group([handle, group]: &[Expr; 2], cx: &mut Context<'_>) -> Result<()> {
    let (database, handle, group) =
        (cx.session.database.id, eval_handle(cx, handle).await?, eval_group(cx, group).await?);
    authorize_on(cx, handle, Act::Converse)?;
    cx.session.transaction().move_conversation(database, handle, group).await.numbered()
}

async fn set_timer([handle, seconds]: &[Expr; 2], cx: &mut Context<'_>) -> Result<()> {
    let (database, handle) = (cx.session.database.id, eval_handle(cx, handle).await?);
    let timeout = eval_seconds(cx, seconds, "A timer's TIMEOUT", 0).await?;
    authorize_on(cx, handle, Act::SetTimer)?;
    cx.session.transaction().set_timer(database, handle, timeout).await.numbered()
}

async fn resume(group: &Expr, cx: &mut Context<'_>) -> Result<()> {
    let (database, group) = (cx.session.database.id, eval_group(cx, group).await?);
    let (service, _) = cx.session.transaction().queue_of_group(database, group).numbered()?;
    demand_queue_of(cx, cx.session.catalog().database(database).numbered()?, service)?;
    cx.session.transaction().resume_group(database, group).await.numbered()
}

/// It is rounded up to the clock's milliseconds, so that a message is never early.
fn delay(seconds: Value) -> Result<Duration> {
    match seconds {
        Value::Float(seconds) if (0.0..=f64::from(i32::MAX)).contains(&seconds) => {
            Ok(Duration::from_millis((seconds * 1000.0).ceil() as u64))
        }
        _ => Err(ErrorKind::BadDelay.with(format!("DELAY must be from 0 to {} seconds.", i32::MAX))),
    }
}

fn fault(code: Value, description: Value) -> Result<Fault> {
    let (Some(code), Some(description)) = (code.as_int(), description.as_str()) else {
        return Err(ErrorKind::NullErrorCodeOrDescription.with("Neither ERROR nor DESCRIPTION can be NULL."));
    };
    match i32::try_from(code) {
        Ok(code @ 1..) => Ok(Fault { code, description: description.to_owned() }),
        _ => Err(ErrorKind::BadErrorCode.with(format!("An application's error code must be above 0, not {code}."))),
    }
}
