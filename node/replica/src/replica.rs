//! One process of a set, as the rest of it sees it.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use duologue_store::{Folder, Member};
use duologue_transport::{BoxFuture, Caller, Network};
use parking_lot::RwLock;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};

use crate::consensus::Consensus;
use crate::enlist::{self, Application};
use crate::error::{Error, OrderError};
use crate::handler::Handler;
use crate::office::{Office, Order, Petition, Reign};
use crate::settings::{Contact, HEARTBEAT, ROUND, Settings};
use crate::status::{Role, Status};
use crate::wire::{Affiliation, Message, Refusal, Request, Response, Survey};
use crate::{format, raft, upkeep};

/// Clones share it, and can be used on any thread.
#[derive(Clone)]
pub struct Replica(Arc<Shared>);

struct Shared {
    settings: Settings,
    network: Arc<dyn Network>,
    phase: RwLock<Phase>,
    office: Office,
    reigns: tokio::sync::Mutex<mpsc::UnboundedReceiver<Reign>>,
    contact: OnceLock<Box<dyn Fn() -> Contact + Send + Sync>>,
}

#[derive(Clone)]
enum Phase {
    Idle,
    Applying(Application),
    Running(Arc<Consensus>),
}

/// Who serves clients.
#[derive(Clone, Debug)]
pub enum Leader {
    Here,
    Other { name: String, contact: Contact },
}

impl Replica {
    /// The network must be the members' own: one whose frames wait for a commit would wait for itself.
    pub fn new(settings: Settings, network: Arc<dyn Network>) -> Result<Self, Error> {
        if settings.roster.seat(&settings.name).is_none() {
            return Err(Error::NotListed { name: settings.name, listed: settings.roster });
        }
        let ((granted, reigns), phase) = (mpsc::unbounded_channel(), RwLock::new(Phase::Idle));
        let (office, reigns) = (Office::new(granted), reigns.into());
        Ok(Self(Arc::new(Shared { settings, network, phase, office, reigns, contact: OnceLock::new() })))
    }

    /// Waits until a lone node's folder can found the set or join it, and makes it a member's. `None` if it is stopped
    /// first.
    pub async fn enlist(&self, folder: Folder) -> Result<Option<Member>, Error> {
        let Shared { settings, network, phase, office, .. } = &*self.0;
        raft::seed_this_thread(settings.seed);
        let store = match folder {
            Folder::Member(member) => return Ok(Some(member)),
            Folder::Lone(store) => store,
        };
        let application = Application::of(&store);
        *phase.write() = Phase::Applying(application.clone());
        office.stop.run_until_cancelled(application.enlist(store, settings, &**network)).await.transpose()
    }

    /// Takes part in the set until [`Self::stop`]. It must run in a `LocalSet`, on a thread that nothing else holds up.
    pub async fn run(&self, member: Member) -> Result<(), Error> {
        let Shared { settings, network, phase, office, .. } = &*self.0;
        *phase.write() = Phase::Idle;
        let parts = enlist::resume(member.clone(), settings, &**network).await?;
        let (log, slowest_sync) = (parts.2.clone(), settings.slowest_sync);
        let work = async {
            let consensus = Arc::new(Consensus::start(parts, settings.clone(), network.clone()).await?);
            consensus.heard_of.lock().extend(settings.roster.seats().map(|seat| seat.name.clone()));
            *phase.write() = Phase::Running(consensus.clone());
            let _running = Running(phase);
            tokio::select! {
                biased;
                error = upkeep::run(&consensus) => return Err(error),
                stopped = Box::pin(office.run(&consensus)) => stopped?,
            }
            consensus.raft.shutdown().await.map_err(|error| Error::Raft(error.to_string()))
        };
        // In a task of its own, so that a sync does not wake all of the above.
        let syncer = tokio::task::spawn_local(async move { log.run_syncer(slowest_sync).await });
        let _syncer = AbortOnDrop(syncer.abort_handle());
        tokio::select! {
            biased;
            error = member.failed() => Err(error.into()),
            outcome = Box::pin(work) => outcome,
        }
    }

    /// Has [`Self::run`] end. A leader first lets its commits finish, and hands over.
    pub fn stop(&self) {
        self.0.office.stop.cancel();
    }

    /// Waits until the member leads. The reign may have ended already.
    pub async fn next_reign(&self) -> Reign {
        self.0.reigns.lock().await.recv().await.expect("the office has the sender").take_up()
    }

    /// It is asked each time, since certificates change. Only the first call counts.
    pub fn set_contact(&self, contact: impl Fn() -> Contact + Send + Sync + 'static) {
        self.0.contact.get_or_init(|| Box::new(contact));
    }

    pub fn contact(&self) -> Option<Contact> {
        self.0.contact.get().map(|contact| contact())
    }

    /// Says that the threads which serve clients run. A leader that is not told so for ten seconds hands over.
    pub fn pulse(&self) {
        *self.0.office.pulse.lock() = Instant::now();
    }

    pub fn status(&self) -> Status {
        self.consensus().map(|consensus| consensus.status()).unwrap_or_else(|| Status {
            name: self.0.settings.name.clone(),
            role: Role::Learner,
            members: Vec::new(),
            tolerated_failures: 0,
            leader_changes: 0,
            format: 0,
        })
    }

    /// The members' own, which knows this member's certificate.
    pub fn network(&self) -> &dyn Network {
        &*self.0.network
    }

    /// Asks now, since a client is sent on only once. `None` if nobody serves, or the leader is slow to say so.
    pub async fn leader(&self) -> Option<Leader> {
        let consensus = self.consensus()?;
        let Some(link) = consensus.link_to_leader() else {
            return timeout(ROUND, self.0.office.serves(&consensus)).await.ok()?.then_some(Leader::Here);
        };
        match timeout(ROUND, link.ask(Message::Locate)).await {
            Ok(Ok(Response::Located(contact))) => Some(Leader::Other { name: link.seat.name, contact }),
            _ => None,
        }
    }

    /// Resolves once this member no longer takes that other one for the leader.
    pub async fn deposed(&self, name: &str) {
        while self.consensus().is_some_and(|it| it.fresh_leader_is(name)) {
            sleep(HEARTBEAT).await;
        }
    }

    pub async fn order(&self, order: Order) -> Result<(), OrderError> {
        let (reply, outcome) = oneshot::channel();
        self.0.office.petition(Petition::Order(order, reply));
        outcome.await.unwrap_or(Err(OrderError::Interrupted))
    }

    fn consensus(&self) -> Option<Arc<Consensus>> {
        if let Phase::Running(consensus) = &*self.0.phase.read() { Some(consensus.clone()) } else { None }
    }

    async fn answer(&self, caller: &str, payload: &[u8]) -> Result<Response, Refusal> {
        let Shared { settings, phase, office, .. } = &*self.0;
        let survey = |affiliation| Ok(Response::Survey(Survey { name: settings.name.clone(), affiliation }));
        let phase = phase.read().clone();
        match (Request::decode(payload).ok_or(Refusal::Unreadable)?, phase) {
            (_, Phase::Idle) => Err(Refusal::NotRunning),
            (Request::Survey { is_from_member }, Phase::Applying(application)) => {
                if is_from_member {
                    application.note_call_of_member(caller, settings);
                }
                survey(Affiliation::None(application.applicant(settings)))
            }
            (Request::Survey { .. }, Phase::Running(consensus)) => survey(Affiliation::Member(consensus.membership())),
            (Request::Addressed { .. }, Phase::Applying(application)) => {
                application.note_call_of_member(caller, settings);
                Err(Refusal::OtherFolder)
            }
            (Request::Addressed { set, to, message }, Phase::Running(consensus)) => {
                if !consensus.admits(caller) {
                    Err(Refusal::Stranger)
                } else if set != consensus.card.set {
                    Err(Refusal::ForeignSet)
                } else if to != consensus.card.id {
                    Err(Refusal::OtherFolder)
                } else {
                    let contact = matches!(message, Message::Locate).then(|| self.contact()).flatten();
                    Handler { consensus: &consensus, office, contact }.answer(caller, message).await
                }
            }
        }
    }
}

impl duologue_transport::Handler for Replica {
    fn handle(&self, from: &Caller, payload: Bytes) -> BoxFuture<'static, Bytes> {
        let (replica, caller) = (self.clone(), from.name.as_ref().map(ToString::to_string));
        Box::pin(async move {
            let response = match caller {
                Some(caller) => replica.answer(&caller, &payload).await,
                None => Err(Refusal::Stranger),
            };
            format::encode(&response.unwrap_or_else(Response::Refused))
        })
    }
}

struct Running<'a>(&'a RwLock<Phase>);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        *self.0.write() = Phase::Idle;
    }
}

struct AbortOnDrop(tokio::task::AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}
