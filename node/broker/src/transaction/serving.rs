//! What the broker itself does on the dialogs of subscriptions: a topic's errands, and a subscriber's requests.

use std::time::Duration;

use duologue_governor::pause;
use duologue_store::Need;
use duologue_txn::record::{self, Source};
use duologue_txn::{DatabaseId, Error as TxnError, Kind};

use super::dialogs::ENDPOINT_BYTES;
use super::{Body, Filter, NewDialog, Patience, Related, Transaction};
use crate::actors::topic::{Errand, Parcel, Task};
use crate::catalog::{TOPICS_QUEUE, TopicSubscription};
use crate::dialog::{Action, Duty, Fault, NO_LABELS, Opener, Place};
use crate::error::{Error, Result};
use crate::ids::{Handle, MessageTypeId};
use crate::records::topics::TopicKey;
use crate::records::{SubscriptionDialog, keys};
use crate::topics::Request;

impl Transaction {
    /// The caller has the topic locked, and undoes an errand that fails.
    pub(crate) async fn run_errand(
        &mut self,
        topic: TopicKey,
        Errand { handle, subscriber, task }: &Errand,
    ) -> Result<()> {
        let (database, mut need) = (topic.database, Need::Relief);
        match task {
            Task::Feed(parcel) => {
                // The copies take room, and yet are the way to empty the log.
                need = Need::Change;
                self.feed(database, *handle, parcel).await?;
            }
            Task::Accept { supersedes } => {
                let request =
                    self.peek(database, TOPICS_QUEUE, Filter::Conversation(*handle), 1, Patience::None).await?;
                self.take(request)?;
                self.end_if_open(database, *supersedes, Some(&(Fault::superseded(), None))).await?;
            }
            Task::End { fault, supersedes } => {
                self.end_if_open(database, Some(*handle), fault.as_ref()).await?;
                self.end_if_open(database, *supersedes, Some(&(Fault::superseded(), None))).await?;
            }
        }
        match subscriber {
            Some((id, Some(enrolment))) => self.put_for(need, topic.subscriber(*id), record::encode(enrolment))?,
            Some((id, None)) => self.delete(topic.subscriber(*id))?,
            None => {}
        }
        Ok(())
    }

    async fn feed(&mut self, database: DatabaseId, handle: Handle, parcel: &Parcel) -> Result<()> {
        let mut endpoint = self.lock_endpoint(database, handle).await?;
        endpoint.allows(Action::Send)?;
        self.check_room(parcel.len(), parcel.iter().map(|(_, record)| record.len()).sum::<usize>() + ENDPOINT_BYTES)?;
        for (count, record) in parcel {
            let first = endpoint.take_sequence();
            (1..*count).for_each(|_| _ = endpoint.take_sequence());
            endpoint.outbound.sent_in_bundle = (count - 1) as u8;
            self.note_outgoing(database, &endpoint, first);
            self.base.writes_mut().insert(keys::outbox(database, endpoint.identity.serial, first), record.clone());
            pause();
        }
        self.write_outbound(database, &mut endpoint);
        Ok(())
    }

    async fn end_if_open(
        &mut self,
        database: DatabaseId,
        handle: Option<Handle>,
        fault: Option<&(Fault, Option<Place>)>,
    ) -> Result<()> {
        let Some(handle) = handle else { return Ok(()) };
        let labels = fault.and_then(|(_, place)| Some(NO_LABELS.at((*place)?))).unwrap_or_default();
        match self.end_with_labels(database, handle, fault.map(|(fault, _)| fault), &labels).await {
            Err(Error::UnknownHandle(_) | Error::WrongState { .. }) => Ok(()),
            ended => ended,
        }
    }

    /// Begins a dialog for the subscription, which goes on from its last message. `pause` is `None` for its first.
    pub(super) async fn subscribe(
        &mut self,
        database: DatabaseId,
        subscription: &TopicSubscription,
        opener: Opener,
        pause: Option<Duration>,
    ) -> Result<()> {
        let home = self.database(database)?;
        let (service, contract) = home
            .services
            .get(subscription.service)
            .zip(home.contracts.get(subscription.contract))
            .ok_or(TxnError::Dropped(Kind::Service))?;
        let dialog = NewDialog {
            from_service: &service.name,
            to_service: &subscription.topic,
            to_broker: subscription.broker,
            contract: &contract.name,
            related: Some(Related::Group(subscription.group)),
            lifetime: None,
            wants_encryption: true,
            opener: Some(opener.clone()),
        };
        let handle = self.begin_dialog_for(Some(Duty::Subscription(subscription.id)), database, dialog).await?;
        let begun_at = self.send_request(database, subscription, handle, pause.is_some()).await?;
        let dialog =
            SubscriptionDialog { handle, opener, begun: self.node.now(), begun_at, pause: pause.unwrap_or_default() };
        Ok(self.put(keys::subscription_dialog(database, subscription.id), record::encode(&dialog))?)
    }

    /// Gives the place that the request has.
    pub(crate) async fn send_request(
        &mut self,
        database: DatabaseId,
        subscription: &TopicSubscription,
        handle: Handle,
        renews: bool,
    ) -> Result<Option<Place>> {
        let mut endpoint = self.lock_endpoint(database, handle).await?;
        endpoint.allows(Action::Send)?;
        let (TopicSubscription { id, group, name, pattern, start, created, .. }, sequence) =
            (subscription.clone(), endpoint.take_sequence());
        let place = self.base.record(&keys::subscription_place(database, id))?;
        let request =
            record::encode(&Request { group, name, pattern, start, renews: renews.then_some(created), place });
        self.write_outgoing(database, &endpoint, sequence, MessageTypeId::SUBSCRIBE, Body::binary(&request));
        self.write_outbound(database, &mut endpoint);
        self.note_change(database, endpoint.group(), handle);
        Ok(place)
    }

    /// Its latest dialog, if that is over, and how long after that one the next can be begun.
    pub(crate) fn lapsed_dialog(
        &self,
        database: DatabaseId,
        subscription: &TopicSubscription,
    ) -> Result<Option<(SubscriptionDialog, Duration)>> {
        let Some(dialog) =
            self.base.record::<SubscriptionDialog>(&keys::subscription_dialog(database, subscription.id))?
        else {
            return Ok(None);
        };
        let is_open = self.endpoint(database, dialog.handle)?.is_some_and(|its| its.far_side_may_send());
        let pause =
            dialog.next_pause(self.base.record(&keys::subscription_place(database, subscription.id))?, self.node.now());
        Ok((!is_open).then_some((dialog, pause)))
    }

    /// The former dialog is left for its reader to drain and end.
    pub(crate) async fn resubscribe(&mut self, database: DatabaseId, subscription: &TopicSubscription) -> Result<()> {
        self.lock_database(database).await?;
        self.lock_group((database, subscription.group)).await?;
        let Some((former, pause)) = self.lapsed_dialog(database, subscription)? else { return Ok(()) };
        self.subscribe(database, subscription, former.opener, Some(pause)).await
    }
}
