//! BEGIN DIALOG, SEND, END CONVERSATION, MOVE CONVERSATION, BEGIN CONVERSATION TIMER and RESUME.
//!
//! Each evaluates its operands, then makes one call to the broker, which does all of it or none.

use std::time::Duration;

use duologue_broker::catalog::ValidationClass;
use duologue_broker::limits::MAX_ERROR_DESCRIPTION_CHARS;
use duologue_broker::{Body, BrokerGuid, Encoding, Fault, GroupId, Handle, NewDialog, Related};
use duologue_documents::json;
use duologue_governor::{aside, sized};
use duologue_tsql::ast::{self, NameOrVariable};
use duologue_values::{Effect, ErrorKind, Result, SqlType, Text, Value, check_explicit, check_implicit, parse_guid};
use smallvec::SmallVec;

use super::Numbered;
use super::dead_letters::DeadLetters;
use super::end_where::EndWhere;
use super::receive::{GetGroup, Receive};
use crate::binder::Binder;
use crate::expr::{Expr, assign};
use crate::program::Slot;
use crate::run::Context;
use crate::security::Act;
use crate::statement::Completion;

pub(crate) enum Conversation {
    Begin(Box<BeginDialog>),
    Send(SendMessage),
    Receive(Box<Receive>),
    GetGroup(GetGroup),
    End { handle: Expr, error: Option<Box<[Expr; 2]>> },
    CleanUp { handle: Expr },
    EndWhere(Box<EndWhere>),
    DeadLetters(Box<DeadLetters>),
    Move { handle: Expr, group: Expr },
    Resume { group: Expr },
    SetTimer { handle: Expr, seconds: Expr },
}

pub(crate) struct BeginDialog {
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

pub(crate) struct SendMessage {
    handles: Vec<Expr>,
    message_type: Expr,
    body: Option<Expr>,
    encoding: Option<Encoding>,
    delay: Option<Expr>,
}

/// A variable that a statement puts a handle or a group's id in.
pub(super) struct GuidVariable(Slot, SqlType);

impl GuidVariable {
    pub fn set(&self, cx: &mut Context<'_>, guid: Option<uuid::Uuid>) -> Result<()> {
        cx.set_variable(self.0, assign(guid.into(), SqlType::UniqueIdentifier, self.1)?);
        Ok(())
    }
}

impl Binder<'_> {
    pub fn conversation(&mut self, statement: &ast::Conversation) -> Result<Conversation> {
        // Names are looked up as the statement runs, but it opens an implicit transaction.
        self.catalog();
        Ok(match statement {
            ast::Conversation::BeginDialog(begin) => Conversation::Begin(Box::new(self.begin_dialog(begin)?)),
            ast::Conversation::Send(send) => Conversation::Send(self.send(send)?),
            ast::Conversation::Receive(receive) => Conversation::Receive(Box::new(self.receive(receive)?)),
            ast::Conversation::GetGroup(get) => Conversation::GetGroup(self.get_group(get)?),
            ast::Conversation::End { handle, how } => {
                let handle = self.guid(handle)?;
                match how {
                    ast::Ending::Plain => Conversation::End { handle, error: None },
                    ast::Ending::Cleanup => Conversation::CleanUp { handle },
                    ast::Ending::Error { code, description } => {
                        let text = SqlType::nvarchar(MAX_ERROR_DESCRIPTION_CHARS as u16);
                        let error = [self.expr_as(code, SqlType::Int)?, self.expr_as(description, text)?];
                        Conversation::End { handle, error: Some(Box::new(error)) }
                    }
                }
            }
            ast::Conversation::EndWhere { condition, cleans_up } => {
                Conversation::EndWhere(Box::new(self.end_where(condition, *cleans_up)?))
            }
            ast::Conversation::DeadLetters { action, condition } => {
                Conversation::DeadLetters(Box::new(self.dead_letters(*action, condition)?))
            }
            ast::Conversation::Resume { group } => Conversation::Resume { group: self.guid(group)? },
            ast::Conversation::Move { handle, group } => {
                Conversation::Move { handle: self.guid(handle)?, group: self.guid(group)? }
            }
            ast::Conversation::BeginTimer { handle, seconds } => {
                Conversation::SetTimer { handle: self.guid(handle)?, seconds: self.expr_as(seconds, SqlType::Int)? }
            }
        })
    }

    pub(super) fn guid(&mut self, guid: &ast::Expr) -> Result<Expr> {
        self.expr_as(guid, SqlType::UniqueIdentifier)
    }

    pub(super) fn guid_variable(&self, name: &str) -> Result<GuidVariable> {
        let (slot, ty) = self.variables.scalar(name)?;
        check_implicit(SqlType::UniqueIdentifier, ty)?;
        Ok(GuidVariable(slot, ty))
    }

    fn name_or_default(&mut self, name: &Option<NameOrVariable>) -> Result<Expr> {
        Ok(self.optional_name(name)?.unwrap_or_else(|| Expr::Constant("DEFAULT".into())))
    }

    fn begin_dialog(&mut self, begin: &ast::BeginDialog) -> Result<BeginDialog> {
        let (related_conversation, related_group) = match &begin.related {
            Some(ast::Related::Conversation(handle)) => (Some(self.guid(handle)?), None),
            Some(ast::Related::Group(group)) => (None, Some(self.guid(group)?)),
            None => (None, None),
        };
        Ok(BeginDialog {
            handle: self.guid_variable(&begin.handle_variable)?,
            from_service: self.name(&begin.from_service)?,
            to_service: self.expr_as(&begin.to_service, SqlType::NVARCHAR_MAX)?,
            to_broker: begin.broker_instance.as_ref().map(|guid| self.expr_as(guid, SqlType::SYSNAME)).transpose()?,
            contract: self.name_or_default(&begin.contract)?,
            related_conversation,
            related_group,
            lifetime: begin.lifetime.as_ref().map(|seconds| self.expr_as(seconds, SqlType::Int)).transpose()?,
            wants_encryption: begin.encryption.unwrap_or(true),
        })
    }

    fn send(&mut self, send: &ast::SendMessage) -> Result<SendMessage> {
        let body = send.body.as_ref().map(|body| self.standalone(body)).transpose()?;
        body.iter().try_for_each(|body| check_explicit(body.shape.ty, SqlType::VARBINARY_MAX))?;
        Ok(SendMessage {
            handles: send.handles.iter().map(|handle| self.guid(handle)).collect::<Result<_>>()?,
            message_type: self.name_or_default(&send.message_type)?,
            encoding: body.as_ref().and_then(|body| encoding_of(body.shape.ty)),
            body: body.map(|body| body.converted(SqlType::VARBINARY_MAX)),
            delay: send.delay.as_ref().map(|seconds| self.expr_as(seconds, SqlType::Float)).transpose()?,
        })
    }
}

impl Conversation {
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        match self {
            Self::Send(send) => send.execute(cx).await.map(|()| Completion::Quiet),
            Self::Receive(receive) => Box::pin(receive.execute(cx)).await,
            rare => Box::pin(rare.execute_rare(cx)).await,
        }
    }

    async fn execute_rare(&self, cx: &mut Context<'_>) -> Result<Completion> {
        let database = cx.session.database.id;
        match self {
            Self::Send(_) | Self::Receive(_) => unreachable!("these are run without a box of their own"),
            Self::GetGroup(get) => return get.execute(cx).await,
            Self::EndWhere(end) => return end.execute(cx).await,
            Self::DeadLetters(letters) => return letters.execute(cx).await,
            Self::Resume { group } => {
                let group = cx.group(group).await?;
                let (service, _) = cx.session.transaction().queue_of_group(database, group).numbered()?;
                cx.demand_queue_of(cx.session.catalog().database(database).numbered()?, service)?;
                cx.session.transaction().resume_group(database, group).await.numbered()?;
            }
            Self::Begin(begin) => begin.execute(cx).await?,
            Self::End { handle, error } => {
                let handle = cx.handle(handle).await?;
                let fault = match error.as_deref() {
                    Some([code, description]) => {
                        Some(fault(cx.eval(code, &[]).await?, cx.eval(description, &[]).await?)?)
                    }
                    None => None,
                };
                cx.authorize_on(handle, Act::Converse)?;
                cx.session.transaction().end_conversation(database, handle, fault.as_ref()).await.numbered()?;
            }
            Self::CleanUp { handle } => {
                let handle = cx.handle(handle).await?;
                cx.authorize_on(handle, Act::CleanUp)?;
                cx.session.transaction().clean_up_conversation(database, handle).await.numbered()?;
            }
            Self::Move { handle, group } => {
                let (handle, group) = (cx.handle(handle).await?, cx.group(group).await?);
                cx.authorize_on(handle, Act::Converse)?;
                cx.session.transaction().move_conversation(database, handle, group).await.numbered()?;
            }
            Self::SetTimer { handle, seconds } => {
                let (handle, timeout) = (cx.handle(handle).await?, cx.seconds(seconds, "A timer's TIMEOUT", 0).await?);
                cx.authorize_on(handle, Act::SetTimer)?;
                cx.session.transaction().set_timer(database, handle, timeout).await.numbered()?;
            }
        }
        Ok(Completion::Quiet)
    }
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
            opener: Some(cx.opener()),
        };
        if let Some(to_broker) = &self.to_broker {
            let written = cx.eval(to_broker, &[]).await?;
            dialog.to_broker = written.as_str().map(|written| cx.broker_guid(written)).transpose()?;
        }
        if let Some(handle) = &self.related_conversation {
            dialog.related = Some(Related::Conversation(cx.handle(handle).await?));
        }
        if let Some(group) = &self.related_group {
            dialog.related = Some(Related::Group(cx.group(group).await?));
        }
        if let Some(seconds) = &self.lifetime {
            dialog.lifetime = Some(cx.seconds(seconds, "LIFETIME", 1).await?);
        }
        let database = cx.session.database.id;
        cx.authorize_dialog(&dialog)?;
        // The variable may be too short for a GUID, and then the dialog is undone.
        let handle = cx.transaction().begin_dialog(database, dialog).await.numbered_for_use()?;
        self.handle.set(cx, Some(handle.0))
    }
}

impl SendMessage {
    async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
        let mut handles = SmallVec::<[Handle; 1]>::new();
        for handle in &self.handles {
            handles.push(cx.handle(handle).await?);
        }
        let message_type = cx.eval(&self.message_type, &[]).await?;
        let message_type =
            message_type.as_str().ok_or_else(|| ErrorKind::UnknownMessageType.with("MESSAGE TYPE is NULL."))?;
        let body = match &self.body {
            Some(body) => match cx.eval(body, &[]).await? {
                Value::Binary(bytes) => bytes,
                _ => return Err(ErrorKind::NullBody.with("A message body cannot be NULL. Leave it out to send none.")),
            },
            None => Default::default(),
        };
        let delay = match &self.delay {
            Some(seconds) => delay(cx.eval(seconds, &[]).await?)?,
            None => Duration::ZERO,
        };
        let database = cx.session.database.id;
        handles.iter().try_for_each(|handle| cx.authorize_on(*handle, Act::Converse))?;
        let is_json = || {
            let catalog = cx.session.catalog();
            let found = catalog.database(database).and_then(|database| database.message_types.find(message_type));
            found.is_ok_and(|found| found.validation.class() == ValidationClass::Json)
        };
        // The validation reads UTF-8, as other programs do, while T-SQL reads `varchar` as code page 1252.
        let is_escaped =
            self.encoding == Some(Encoding::Windows1252) && !aside(body.len(), || body.is_ascii()) && is_json();
        let escape = || json::to_ascii(&Text::from_cp1252(&body)).into();
        let body = if is_escaped { sized(body.len(), 8 * body.len(), escape)? } else { body };
        let body = Body { bytes: &body, encoding: self.encoding.or(cx.session.binary_encoding) };
        cx.session.transaction().send_after(delay, database, &handles, message_type, body).await.numbered_for_use()
    }
}

/// How a value of this type becomes `varbinary`, if it is text.
fn encoding_of(ty: SqlType) -> Option<Encoding> {
    match ty {
        SqlType::Char(_) | SqlType::VarChar(_) => Some(Encoding::Windows1252),
        SqlType::NChar(_) | SqlType::NVarChar(_) | SqlType::Xml => Some(Encoding::Utf16),
        _ => None,
    }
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

impl Context<'_> {
    pub(super) async fn handle(&mut self, handle: &Expr) -> Result<Handle> {
        let handle = self.eval(handle, &[]).await?.as_guid().map(Handle);
        handle.ok_or_else(|| ErrorKind::NullHandle.with("The conversation handle is NULL."))
    }

    pub(super) async fn group(&mut self, group: &Expr) -> Result<GroupId> {
        let group = self.eval(group, &[]).await?.as_guid().map(GroupId);
        group.ok_or_else(|| ErrorKind::NullGroup.with("The conversation group is NULL."))
    }

    /// A GUID, or `CURRENT DATABASE`.
    pub(super) fn broker_guid(&self, written: &str) -> Result<BrokerGuid> {
        if written.eq_ignore_ascii_case("CURRENT DATABASE") {
            return Ok(self.session.catalog().database(self.session.database.id).numbered()?.options.broker);
        }
        parse_broker_guid(written)
    }

    async fn seconds(&mut self, seconds: &Expr, what: &str, least: u64) -> Result<Duration> {
        let Some(seconds) = self.eval(seconds, &[]).await?.as_int() else {
            return Err(ErrorKind::NullLifetime.with(format!("{what} cannot be NULL.")));
        };
        let valid = u64::try_from(seconds).ok().filter(|seconds| *seconds >= least).map(Duration::from_secs);
        valid.ok_or_else(|| ErrorKind::BadLifetime.with(format!("{what} must be at least {least}, not {seconds}.")))
    }
}

pub(super) fn parse_broker_guid(written: &str) -> Result<BrokerGuid> {
    let invalid = || ErrorKind::GuidConversionFailed.with(format!("'{written:.128}' is not a broker GUID."));
    parse_guid(written).map(BrokerGuid).ok_or_else(|| invalid().with_effect(Effect::Statement))
}
