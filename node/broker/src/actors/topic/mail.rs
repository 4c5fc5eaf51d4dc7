//! How subscribers come and go: what the Topic actor makes of its endpoints, and of the requests that wait on them.

use duologue_governor::pause;
use duologue_txn::Serial;
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::record::{self, Source};

use super::{Errand, GRACE, Task, Topic};
use crate::catalog::Service;
use crate::dialog::{Action, Cause, Endpoint, Fault, Place};
use crate::records::topics::StoredLog;
use crate::records::{StoredEndpoint, keys};
use crate::topics::{Enrolment, Log, Request, Subscriber, SubscriberId};

const MAIL_PER_ROUND: usize = 256;

impl Topic {
    pub(super) fn load(&mut self) -> Result<()> {
        let log = self.log()?;
        for row in log.snapshot.prefix(&self.key.subscribers()) {
            let (key, stored) = row?;
            let id = SubscriberId(Fields(&key[self.key.subscribers().len()..]).guid()?);
            self.enter(id, record::decode(&stored)?, true, &log)?;
            pause();
        }
        for row in log.snapshot.prefix(&keys::service_inbox(self.key.database, self.key.id)) {
            let key = row?.0;
            let mut fields = Fields::of(&key);
            let endpoint = self.node.endpoints.endpoint_of_serial(
                &log.snapshot,
                self.key.database,
                Serial(fields.int().and(fields.number())?),
            )?;
            self.mail.extend(endpoint.map(|endpoint| endpoint.identity.handle));
        }
        Ok(())
    }

    pub(super) fn reload(&mut self, id: SubscriberId, may_send: bool) -> Result<()> {
        let log = self.log()?;
        self.roster.remove(id);
        log.snapshot
            .record(&self.key.subscriber(id))?
            .map_or(Ok(()), |enrolment| self.enter(id, enrolment, may_send, &log))
    }

    fn enter(&mut self, id: SubscriberId, mut enrolment: Enrolment, may_send: bool, log: &StoredLog) -> Result<()> {
        let open = self.node.endpoints.endpoint(&log.snapshot, self.key.database, enrolment.handle)?.filter(is_open);
        let is_delivered =
            open.as_ref().map(|its| its.has_undelivered(&log.snapshot, self.key.database)).transpose()? == Some(false);
        // Only what has been acknowledged is trimmed.
        if is_delivered || enrolment.unacknowledged.is_some_and(|first| first <= log.trimmed_through()) {
            enrolment.settle();
        }
        self.mail.extend((open.is_none() && enrolment.lapsed.is_none() && may_send).then_some(enrolment.handle));
        self.roster.add(id, Subscriber::new(enrolment, open.filter(|_| may_send).map(|its| its.send_sequence())));
        Ok(())
    }

    /// A round has one errand at most for each subscriber, so that one which is put off undoes no other.
    pub(super) fn read_mail(&mut self, topic: &Service, log: &StoredLog) -> Result<Vec<Errand>> {
        let (mut errands, mut later) = (Vec::new(), Vec::new());
        while errands.len() < MAIL_PER_ROUND
            && let Some(handle) = self.mail.pop_first()
        {
            // Letting go of its group has had it offered again, which must not bring the next attempt forward.
            if self.put_off.contains_key(&handle) {
                continue;
            }
            let endpoint = self.node.endpoints.endpoint(&log.snapshot, self.key.database, handle)?;
            let request = endpoint
                .as_ref()
                .filter(|its| is_open(its))
                .map(|its| self.request_on(its, log))
                .transpose()?
                .flatten();
            let known = self.roster.on_dialog(handle);
            let id = known.or(request.as_ref().and_then(|(request, _)| Some(request.as_ref()?.0)));
            if id.is_some() && errands.iter().any(|errand: &Errand| errand.subscriber.as_ref().map(|(id, _)| *id) == id)
            {
                later.push(handle);
                continue;
            }
            let without_record = |task| Some(Errand { handle, subscriber: None, task });
            errands.extend(match (endpoint, request, known) {
                // A subscriber repeats its request now and then, to find out whether its dialog still stands.
                (_, Some(_), Some(_)) => without_record(Task::Accept { supersedes: None }),
                (Some(endpoint), Some((Some((id, request)), arrival)), None) => {
                    self.admit(topic, &endpoint, (id, request), arrival, log)?
                }
                (_, Some((None, _)), None) => without_record(Task::End {
                    fault: Some((Fault::only_for_subscriptions(&topic.name), None)),
                    supersedes: None,
                }),
                (Some(endpoint), None, _) if is_open(&endpoint) => None,
                (endpoint, None, Some(id)) => self.part_with(id, endpoint.as_ref()),
                (Some(endpoint), None, None) if !endpoint.is_ended() => {
                    without_record(Task::End { fault: None, supersedes: None })
                }
                _ => None,
            });
            pause();
        }
        self.mail.extend(later);
        Ok(errands)
    }

    /// The next message of an open endpoint, if it has one, with a serial of its arrival.
    #[expect(clippy::type_complexity, reason = "it is matched on, in one place")]
    fn request_on(
        &self,
        endpoint: &Endpoint,
        log: &StoredLog,
    ) -> Result<Option<(Option<(SubscriberId, Request)>, Serial)>> {
        let Some(next) = endpoint.next_bundle(&log.snapshot, self.key.database)? else { return Ok(None) };
        // With its database's GUID, so that no other can take its place, not even a copy.
        let named = |request: Request| {
            Some((
                SubscriberId(uuid::Uuid::from_u128(request.group.0.as_u128() ^ endpoint.far_broker()?.0.as_u128())),
                request,
            ))
        };
        Ok(Some((Request::decode(&next.bodies.get(next.index)?.1).and_then(named), Serial(next.header.order))))
    }

    fn admit(
        &mut self,
        topic: &Service,
        endpoint: &Endpoint,
        (id, request): (SubscriberId, Request),
        arrival: Serial,
        log: &StoredLog,
    ) -> Result<Option<Errand>> {
        let (former, dialog) = (
            self.roster.get(id).map(|its| &its.enrolment),
            (endpoint.identity.handle, endpoint.identity.far_service.clone()),
        );
        let (supersedes, (enrolment, has_gap)) =
            (former.map(|its| its.handle), Enrolment::of(request, dialog, former, arrival, log)?);
        let place = Place { position: enrolment.next - 1, is_past_gap: true };
        self.roster.add(id, Subscriber::new(enrolment, (!has_gap).then(|| endpoint.send_sequence())));
        if !has_gap {
            return Ok(self.errand_for(id, Task::Accept { supersedes }));
        }
        tracing::warn!(topic = ?topic.name, service = ?endpoint.identity.far_service, "a subscription goes on after a gap, since what it lacks is no longer kept");
        self.roster.lapse(id, self.node.now());
        Ok(self.errand_for(id, Task::End { fault: Some((Fault::gap(&topic.name), Some(place))), supersedes }))
    }

    /// For a subscriber whose dialog is over. One that has been dropped, or ended at this side, loses its place at once.
    fn part_with(&mut self, id: SubscriberId, endpoint: Option<&Endpoint>) -> Option<Errand> {
        let (&Enrolment { handle, lapsed, .. }, now) = (&self.roster.get(id)?.enrolment, self.node.now());
        let (task, failed) = (Task::End { fault: None, supersedes: None }, endpoint.filter(|its| !its.is_ended()));
        match lapsed {
            Some(since) if now.since(since) < GRACE => None,
            None if failed.is_some_and(|its| its.failure().cause != Cause::Dropped) => {
                self.roster.lapse(id, now);
                self.errand_for(id, task)
            }
            _ => {
                self.roster.remove(id);
                Some(Errand { handle, subscriber: Some((id, None)), task })
            }
        }
    }
}

fn is_open(endpoint: &Endpoint) -> bool {
    endpoint.allows(Action::Send).is_ok()
}
