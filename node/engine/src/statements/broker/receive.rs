//! RECEIVE and GET CONVERSATION GROUP, with or without WAITFOR.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use duologue_broker::{Filter, Patience, Peeked};
use duologue_tsql::ast::{self, ReceiveFilter};
use duologue_values::{ErrorKind, Result, SqlType};

use super::operands::{GuidVariable, bind_guid, bind_guid_variable, eval_group, eval_handle};
use crate::catalog::errors::Numbered;
use crate::output::DoneKind;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::delivery::Delivery;
use crate::query::expr::Expr;
use crate::state::presence::Activity;
use crate::statements::plan::Completion;
use crate::statements::usage::Usage;
use crate::system::queue::{QueueColumns, QueueRef, QueueRows, queue_to_receive_from};
use crate::tables::modify::insert::{InsertTarget, bind_insert_target};
use crate::tables::storage::table_variable;

pub(crate) struct Receive {
    queue: QueueRef,
    top: Option<Expr>,
    conversation: Option<Expr>,
    group: Option<Expr>,
    wait: Wait,
    destination: Destination,
    columns: QueueColumns,
}

enum Destination {
    Delivery(Delivery),
    Table(Box<InsertTarget>, Vec<Expr>),
}

pub(crate) struct GetGroup {
    queue: QueueRef,
    variable: GuidVariable,
    wait: Wait,
}

enum Wait {
    Fixed(Patience),
    Milliseconds(Expr),
}

pub(super) fn bind_receive(binder: &mut Binder<'_>, receive: &ast::Receive) -> Result<Receive> {
    let queue = queue_to_receive_from(binder, &receive.queue)?;
    let mut fields = QueueRef::fields();
    binder.qualify(&receive.queue)?.apply(&mut fields);
    let mut destination = match &receive.into {
        None => Destination::Delivery(binder.delivery(&receive.items, fields)?),
        Some(table) => {
            let items = binder.select_list(&receive.items, fields)?;
            let types: Vec<_> = items.iter().map(|item| item.shape.ty).collect();
            let table = table_variable(binder, table)?;
            let target = bind_insert_target(binder, table, &[], &types)?;
            Destination::Table(Box::new(target), items.into_iter().map(|item| item.expr).collect())
        }
    };
    let columns = QueueColumns::read_by(match &mut destination {
        Destination::Delivery(delivery) => delivery.exprs(),
        Destination::Table(_, items) => items.iter_mut().collect(),
    });
    let (conversation, group) = match &receive.filter {
        Some(ReceiveFilter::Conversation(handle)) => (Some(bind_guid(binder, handle)?), None),
        Some(ReceiveFilter::Group(group)) => (None, Some(bind_guid(binder, group)?)),
        None => (None, None),
    };
    let top = receive.top.as_ref().map(|top| binder.row_limit(top)).transpose()?;
    Ok(Receive { queue, top, conversation, group, wait: bind_patience(binder, &receive.wait)?, destination, columns })
}

pub(super) fn bind_get_group(binder: &mut Binder<'_>, get: &ast::GetConversationGroup) -> Result<GetGroup> {
    Ok(GetGroup {
        queue: queue_to_receive_from(binder, &get.queue)?,
        variable: bind_guid_variable(binder, &get.variable)?,
        wait: bind_patience(binder, &get.wait)?,
    })
}

fn bind_patience(binder: &mut Binder<'_>, wait: &ast::Wait) -> Result<Wait> {
    Ok(match wait {
        ast::Wait::No => Wait::Fixed(Patience::None),
        ast::Wait::Forever => Wait::Fixed(Patience::ForEver),
        ast::Wait::Timeout(milliseconds) => Wait::Milliseconds(binder.expr_as(milliseconds, SqlType::Int)?),
    })
}

impl Wait {
    async fn patience(&self, cx: &mut Context<'_>) -> Result<Patience> {
        let milliseconds = match self {
            Self::Fixed(patience) => return Ok(*patience),
            Self::Milliseconds(milliseconds) => cx.eval(milliseconds, &[]).await?.as_int(),
        };
        match milliseconds {
            Some(-1) => Ok(Patience::ForEver),
            Some(milliseconds @ 0..) => Ok(Patience::For(Duration::from_millis(milliseconds.unsigned_abs()))),
            _ => Err(ErrorKind::BadWaitTime.with("TIMEOUT needs a number of milliseconds, or -1 to wait for ever.")),
        }
    }
}

fn activity(patience: Patience) -> Activity {
    if matches!(patience, Patience::None) { Activity::Running } else { Activity::AwaitingMessage }
}

impl Receive {
    /// The messages are taken last, so that none is if an expression fails.
    pub(super) async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        cx.session.node.totals.receive_statements.fetch_add(1, Relaxed);
        let peeked = self.peek(cx).await?;
        let (mut rows, count) = (QueueRows::new(cx, self.queue, self.columns)?, peeked.messages.len() as u64);
        match &self.destination {
            Destination::Delivery(delivery) => {
                delivery.begin(cx);
                for message in &peeked.messages {
                    delivery.row(cx, rows.row(message)).await?;
                }
                cx.session.transaction().take(peeked).numbered()?;
            }
            Destination::Table(target, items) => {
                let Some(mut writer) = target.open(cx).await? else { return Ok(Completion::Rebind) };
                for message in &peeked.messages {
                    let values = cx.eval_all(items, rows.row(message)).await?;
                    writer.insert(cx, values).await?;
                    cx.pause().await?;
                }
                cx.session.transaction().take(peeked).numbered()?;
                writer.finish(cx).await?;
            }
        }
        Ok(Completion::Rows(DoneKind::Select, count))
    }

    async fn peek(&self, cx: &mut Context<'_>) -> Result<Peeked> {
        let top = match &self.top {
            Some(top) => cx.row_limit(top).await?,
            None => u64::MAX,
        };
        let top = usize::try_from(top.min(cx.session.options.most_rows())).unwrap_or(usize::MAX);
        let filter = match (&self.conversation, &self.group) {
            (Some(handle), _) => Filter::Conversation(eval_handle(cx, handle).await?),
            (_, Some(group)) => Filter::Group(eval_group(cx, group).await?),
            _ => Filter::Any,
        };
        let (patience, QueueRef { database, id }) = (self.wait.patience(cx).await?, self.queue);
        // A flush waits for the disk, which a reader that has work to do should not.
        if cx.session.has_news && !matches!(patience, Patience::None) {
            // One that names a group could wait for its lock here, with no time-out.
            if matches!(filter, Filter::Any) {
                let peeked =
                    cx.session.transaction().peek(database, id, filter, top, Patience::None).await.numbered()?;
                if !peeked.messages.is_empty() {
                    cx.session.show_reading(database, id, Activity::Running);
                    return Ok(peeked);
                }
            }
            cx.flush().await?;
        }
        cx.session.show_reading(database, id, activity(patience));
        let peeked = cx.session.transaction().peek(database, id, filter, top, patience).await;
        cx.session.show(Activity::Running);
        cx.authorize_again()?;
        peeked.numbered()
    }
}

impl GetGroup {
    pub(super) async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        let (patience, QueueRef { database, id }) = (self.wait.patience(cx).await?, self.queue);
        if cx.session.has_news && !matches!(patience, Patience::None) {
            cx.flush().await?;
        }
        cx.session.show_reading(database, id, activity(patience));
        let group = cx.session.transaction().get_conversation_group(database, id, patience).await;
        cx.session.show(Activity::Running);
        cx.authorize_again()?;
        let group = group.numbered()?;
        self.variable.set(cx, group.map(|group| group.0))?;
        Ok(if group.is_some() { Completion::Assigned } else { Completion::Quiet })
    }
}

pub(super) fn receive_variables(usage: Usage<'_>, receive: &ast::Receive) -> Result<()> {
    let filter = receive.filter.iter().map(|(ReceiveFilter::Conversation(id) | ReceiveFilter::Group(id))| id);
    usage.exprs(filter.chain(&receive.top))?;
    usage.items(&receive.items)?;
    receive.into.iter().try_for_each(|name| usage.variables().table(name).map(drop))?;
    wait_variables(usage, &receive.wait)
}

pub(super) fn wait_variables(usage: Usage<'_>, wait: &ast::Wait) -> Result<()> {
    match wait {
        ast::Wait::Timeout(timeout) => usage.expr(timeout),
        ast::Wait::No | ast::Wait::Forever => Ok(()),
    }
}
