//! RECEIVE and GET CONVERSATION GROUP.
//!
//! A RECEIVE has two steps, so that an expression that fails takes no message: `peek` locks a group and reads, and
//! `take` removes what was read.

use std::time::Duration;

use bytes::Bytes;
use duologue_governor::{can_afford, overdraw, pause};
use duologue_store::{Key, StoreError};
use duologue_txn::{DatabaseId, Fatal, ObjectId, TransactionId};
use smallvec::{SmallVec, smallvec};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Transaction;
use super::journal::{Receipts, Step, Stretch};
use crate::actors::group::Handles;
use crate::actors::queue::{Answer, Queue, Reader, Reply, Request, Wanted};
use crate::actors::{Address, QueueKey};
use crate::dialog::{Endpoint, Identity, Lane, MessageStatus, QueuedMessage};
use crate::error::{Error, Result};
use crate::ids::{GroupId, Handle, ServiceId};
use crate::limits::MAX_RECEIVE_BYTES;
use crate::records::{NextBundle, StoredEndpoint, keys};

/// A message is converted, put into a result or a table and packed for its client, each of which may copy it.
const COPIES: usize = 4;
/// What receiving and committing it takes besides.
const BYTES_PER_MESSAGE: usize = 512;

#[derive(Clone, Copy, Debug)]
pub enum Filter {
    Any,
    Group(GroupId),
    Conversation(Handle),
}

/// How long to wait for a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    None,
    For(Duration),
    ForEver,
}

/// Messages of one group that the transaction has locked.
pub struct Peeked {
    queue: QueueKey,
    filter: Filter,
    pub messages: Vec<QueuedMessage>,
    /// The endpoints as they will be, each with the number of its messages that were read.
    sources: SmallVec<[(Endpoint, usize); 1]>,
    /// The keys of the bundles that were read to their end.
    spent: SmallVec<[Key; 1]>,
    /// Each message's record, if the queue retains them.
    retained: Option<Vec<Bytes>>,
}

impl Transaction {
    /// Reads up to `top` messages of one group, and locks it. Running out of patience gives none.
    pub async fn peek(
        &mut self,
        database: DatabaseId,
        queue: ObjectId,
        filter: Filter,
        top: usize,
        patience: Patience,
    ) -> Result<Peeked> {
        let queue = (database, queue);
        self.check_queue(queue)?;
        let mut peeked = Peeked {
            queue,
            filter,
            messages: Vec::new(),
            sources: SmallVec::new(),
            spent: SmallVec::new(),
            retained: None,
        };
        if top > 0
            && let Some((_, conversations)) = self.find_group(queue, filter, top, patience).await?
        {
            // The queue may have been altered during the wait.
            peeked.retained = self.check_queue(queue)?.then(Vec::new);
            self.read(&mut peeked, &conversations, top)?;
        }
        Ok(peeked)
    }

    /// Nothing may have been done in the transaction since the peek.
    pub fn take(&mut self, peeked: Peeked) -> Result<()> {
        let Peeked { queue, filter, messages, sources, spent, retained } = peeked;
        self.tell_monitor(queue, messages.is_empty() && matches!(filter, Filter::Any));
        if messages.is_empty() {
            return Ok(());
        }
        let database = queue.0;
        self.check_room(2 * messages.len() + 1, retained.iter().flatten().map(Bytes::len).sum())?;
        let first = messages.iter().find(|message| !self.has_sent(database, message));
        let first = first.map(|message| (message.endpoint.handle, message.sequence));
        let (mut stretches, mut rest) = (SmallVec::new(), &messages[..]);
        let mut kept = retained.into_iter().flatten().zip(&messages);
        for key in spent {
            pause();
            self.base.writes_mut().delete(key);
        }
        for (mut endpoint, count) in sources {
            for (record, message) in kept.by_ref().take(count) {
                pause();
                endpoint.outbound.has_retained = true;
                self.base
                    .writes_mut()
                    .insert(endpoint.inbox_key(database, Lane::Received, message.queuing_order), record);
            }
            self.add(keys::ready_count(database, endpoint.identity.service), -(count as i64));
            let own = rest.split_off(..count).expect("each source has given its messages");
            let (least, most) = own.iter().fold((u64::MAX, 0), |(least, most), each| {
                (each.queuing_order.min(least), each.queuing_order.max(most))
            });
            let Identity { service, handle, .. } = *endpoint.identity;
            stretches.extend(first.map(|_| Stretch { group: endpoint.group(), service, handle, orders: least..=most }));
            self.write_outbound(database, &mut endpoint);
            self.note_change(database, endpoint.group(), endpoint.identity.handle);
        }
        self.journal.note(Step::Received(Receipts { queue, first, messages: messages.len() as u64, stretches }));
        (self.work.has_received, self.work.trace) = (true, messages[0].labels.trace());
        Ok(())
    }

    /// Lets any reader have the group again, and clears its count of rollbacks.
    pub async fn resume_group(&mut self, database: DatabaseId, group: GroupId) -> Result<()> {
        self.lock_group((database, group)).await?;
        let (service, queue) = self.queue_of_group(database, group)?;
        [keys::parked, keys::resting].into_iter().try_for_each(|key| self.delete(key(database, service, group)))?;
        self.work.resumed.insert(((database, queue), group));
        Ok(())
    }

    pub fn queue_of_group(&self, database: DatabaseId, group: GroupId) -> Result<(ServiceId, ObjectId)> {
        let (service, catalog) = (self.group_service(database, group)?, self.database(database)?);
        let service = service.and_then(|service| catalog.services.get(service)).ok_or(Error::UnknownGroup(group))?;
        Ok((service.id, service.queue))
    }

    /// Locks the next group that has messages, and takes none of them.
    pub async fn get_conversation_group(
        &mut self,
        database: DatabaseId,
        queue: ObjectId,
        patience: Patience,
    ) -> Result<Option<GroupId>> {
        let found = self.find_group((database, queue), Filter::Any, 0, patience).await?;
        if found.is_none() {
            self.tell_monitor((database, queue), true);
        }
        Ok(found.map(|(group, _)| group))
    }

    fn tell_monitor(&self, (database, queue): QueueKey, found_none: bool) {
        let catalog = self.node.catalog();
        if catalog.database(database).is_ok_and(|its| its.queue(queue).is_ok_and(|(_, options)| options.is_monitored()))
        {
            self.node.queue((database, queue)).do_send(Request::Received { found_none });
        }
    }

    /// Whether the queue retains messages.
    fn check_queue(&self, (database, queue): QueueKey) -> Result<bool> {
        let catalog = self.catalog();
        match catalog.database(database)?.queue(queue)? {
            (_, options) if options.is_enabled => Ok(options.retains),
            (queue, _) => Err(Error::QueueDisabled(queue.name.name.to_string())),
        }
    }

    /// Locks a group with something to read, and gives the first of the conversations to read in it.
    async fn find_group(
        &mut self,
        queue: QueueKey,
        filter: Filter,
        conversations: usize,
        patience: Patience,
    ) -> Result<Option<(GroupId, Handles)>> {
        if !self.holdings.sent_on.is_empty() {
            self.check_queue(queue)?;
            self.deliver_own_sends(Some(queue)).await?;
            if let Some(found) = Box::pin(self.find_among_own(queue, filter, conversations)).await? {
                return Ok(Some(found));
            }
        }
        self.find_committed(queue, filter, conversations, patience).await
    }

    pub(super) async fn find_committed(
        &mut self,
        queue: QueueKey,
        filter: Filter,
        conversations: usize,
        patience: Patience,
    ) -> Result<Option<(GroupId, Handles)>> {
        let patience = if patience == Patience::For(Duration::ZERO) { Patience::None } else { patience };
        let deadline = match patience {
            Patience::For(timeout) => Instant::now().checked_add(timeout),
            _ => None,
        };
        self.file_draft();
        self.report_progress().await?;
        loop {
            let (catalog_version, moves) = (self.node.catalogs.version(), self.node.moves());
            self.check_queue(queue)?;
            let wanted = match filter {
                Filter::Any => Wanted::Any,
                Filter::Group(group) => Wanted::Group(group),
                Filter::Conversation(handle) => {
                    let endpoint = self.endpoint(queue.0, handle)?.filter(|endpoint| !endpoint.is_ended());
                    Wanted::Conversation(endpoint.ok_or(Error::UnknownHandle(handle))?.group(), handle)
                }
            };
            if let Some(group) = wanted.group() {
                match until(deadline, self.try_named(queue, group, wanted.conversation(), conversations))
                    .await
                    .transpose()?
                {
                    Some(Named::Found(conversations)) => return Ok(Some((group, conversations))),
                    Some(Named::Moved) => continue,
                    Some(Named::Empty) if patience != Patience::None => {}
                    _ => return Ok(None),
                }
            }

            let (sender, answer) = oneshot::channel();
            let mut in_line = InLine { queue: self.node.queue(queue), transaction: Some(self.id()) };
            let reply = Reply { conversations, moves, queue: in_line.queue.clone(), sender };
            let reader = Reader::new(self.id(), wanted, patience != Patience::None, reply);
            in_line.queue.do_send(Request::Take { reader, catalog_version });
            let Some(answer) = until(deadline, answer).await else { return Ok(None) };
            in_line.transaction = None;
            match answer.map_err(|_| Fatal::Stopped)? {
                Answer::Granted(grant) => {
                    let (group, listed) = (grant.id, self.keep(queue.0, grant));
                    return Ok(Some((group, wanted.conversation().map_or(listed, |handle| smallvec![handle]))));
                }
                Answer::Nothing => return Ok(None),
                Answer::Retry => {}
                Answer::Stopped => {
                    return Err(Error::QueueDisabled(self.database(queue.0)?.queue(queue.1)?.0.name.name.to_string()));
                }
            }
        }
    }

    /// A reader that names a group waits for its lock, but does not keep it while there is nothing to read: that would
    /// stop others from sending on the very dialog whose reply it waits for.
    async fn try_named(
        &mut self,
        (database, queue): QueueKey,
        group: GroupId,
        conversation: Option<Handle>,
        limit: usize,
    ) -> Result<Named> {
        let was_held = self.holds_group((database, group));
        // Asking for at least one tells the group that it is being read.
        let limit = if conversation.is_some() { 1 } else { limit };
        let Some(listed) = self.lock_group_for((database, group), conversation, limit).await? else {
            return Ok(Named::Moved);
        };
        let conversations = conversation.map_or(listed, |handle| smallvec![handle]);
        let first = conversations.first().map(|handle| self.endpoint(database, *handle)).transpose()?.flatten();
        let catalog = self.database(database)?;
        let is_in_queue =
            |endpoint: &Endpoint| catalog.services.get(endpoint.identity.service).is_some_and(|its| its.queue == queue);
        let named = match first {
            Some(first) if first.group() != group => Named::Moved,
            Some(first) if first.next_unread().is_some() && is_in_queue(&first) => {
                return Ok(Named::Found(conversations));
            }
            _ => Named::Empty,
        };
        if !was_held {
            self.unlock_group((database, group));
        }
        Ok(named)
    }

    /// It stops short when memory does, but gives at least one message: draining is what makes room.
    fn read(&mut self, peeked: &mut Peeked, conversations: &[Handle], top: usize) -> Result<()> {
        let (database, mut bytes, mut is_full) = (peeked.queue.0, 0, false);
        // What NEW_BROKER has yet to sweep away may be a copy of another database's messages.
        let cleaned_below = self.database(database)?.options.cleaned_below;
        let is_readable = |endpoint: &Endpoint| !endpoint.is_ended() && endpoint.identity.serial >= cleaned_below;
        for &handle in conversations {
            let Some(mut endpoint) = self.endpoint(database, handle)?.filter(is_readable) else { continue };
            let before = peeked.messages.len();
            while !is_full && endpoint.next_unread().is_some() {
                let NextBundle { lane, key, stored, header, bodies, index: mut next } =
                    endpoint.next_bundle(&self.base, database)?.ok_or(Fatal::Damaged("queue"))?;
                peeked.messages.reserve((bodies.count() - next).min(top - peeked.messages.len()));
                while !is_full && next < bodies.count() {
                    let (header, (labels, body)) = (header.nth(next), bodies.get(next)?);
                    bytes += body.len() + size_of::<QueuedMessage>();
                    let memory = COPIES * bytes + BYTES_PER_MESSAGE * peeked.messages.len();
                    if peeked.messages.is_empty() {
                        overdraw(memory).map_err(StoreError::from)?;
                    } else if !can_afford(memory) {
                        is_full = true;
                        break;
                    }
                    if let Some(retained) = &mut peeked.retained {
                        retained.push(if bodies.count() == 1 {
                            stored.clone()
                        } else {
                            header.with_body(&labels, &body)
                        });
                    }
                    peeked.messages.push(QueuedMessage::new(MessageStatus::Ready, &endpoint, header, (labels, body)));
                    next += 1;
                    endpoint.receive(lane, next == bodies.count());
                    is_full = peeked.messages.len() == top || bytes >= MAX_RECEIVE_BYTES;
                }
                peeked.spent.extend((next == bodies.count()).then_some(key));
                pause();
            }
            if peeked.messages.len() == before {
                break;
            }
            peeked.sources.push((endpoint, peeked.messages.len() - before));
        }
        Ok(())
    }
}

enum Named {
    Found(Handles),
    Empty,
    Moved,
}

async fn until<T>(deadline: Option<Instant>, wait: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline, wait).await.ok(),
        None => Some(wait.await),
    }
}

/// Takes a reader that stops waiting out of the queue's line.
struct InLine {
    queue: Address<Queue>,
    transaction: Option<TransactionId>,
}

impl Drop for InLine {
    fn drop(&mut self) {
        if let Some(transaction) = self.transaction {
            self.queue.do_send(Request::Leave(transaction));
        }
    }
}
