//! What others can see of a session, and do to it. The session keeps it up to date with relaxed stores alone.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU32, AtomicU64};
use std::task::Poll;
use std::time::SystemTime;

use duologue_governor::Mutex;
use duologue_txn::{DatabaseId, ObjectId, Timestamp, TransactionId};
use futures_util::task::AtomicWaker;

use super::cancel::Canceller;
use super::client::Client;
use crate::catalog::rights::Actor;
use crate::state::options::Options;

/// Waits for locks are not here: the broker knows those.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activity {
    Idle,
    Running,
    AwaitingTime,
    AwaitingMessage,
    /// Its client has stopped reading.
    AwaitingClient,
}

#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub database: DatabaseId,
    pub queue: ObjectId,
    pub transaction: TransactionId,
}

pub(crate) struct Presence {
    pub login_time: Timestamp,
    login: Actor,
    client: Mutex<Option<Client>>,
    /// The beginning of its latest request.
    input: Mutex<Arc<str>>,
    /// The one that the client chose. A call into another does not count.
    database: AtomicI32,
    options: Mutex<Options>,
    activity: AtomicU8,
    /// When it last took up each activity. A request that has waited and goes on does not count.
    since: [AtomicU64; 5],
    transaction_count: AtomicU32,
    /// The latest of the broker's transactions that it began. No id is 0, or is used twice.
    transaction: AtomicU64,
    /// The one that holds the application locks which the session itself owns.
    lasting_holder: AtomicU64,
    /// Of its latest RECEIVE.
    reading: Mutex<Option<Reading>>,
    canceller: Canceller,
    is_killed: AtomicBool,
    waker: AtomicWaker,
}

impl Presence {
    pub(super) fn new(login: Actor, database: DatabaseId) -> Self {
        let (client, input, activity, transaction_count, transaction, lasting_holder, canceller, is_killed, waker) =
            Default::default();
        Self {
            login_time: SystemTime::now().into(),
            login,
            client,
            input,
            database: database.0.into(),
            options: Mutex::default(),
            since: Default::default(),
            reading: Mutex::default(),
            activity,
            transaction_count,
            transaction,
            lasting_holder,
            canceller,
            is_killed,
            waker,
        }
    }

    pub fn login(&self) -> Actor {
        self.login
    }

    /// `None` for a session that came through no connection.
    pub fn client(&self) -> Option<Client> {
        self.client.lock().clone()
    }

    pub fn set_client(&self, client: Client) {
        *self.client.lock() = Some(client);
    }

    /// Where there could be a password, it stops at the word for one, or at the first string before that.
    pub fn input(&self) -> String {
        let input = self.input.lock().clone();
        let lower = input.to_ascii_lowercase();
        let word = ["password", "passphrase", "secret", "pwd", "sp_addlogin"]
            .into_iter()
            .filter_map(|word| Some(lower.find(word)? + word.len()))
            .min();
        let shown = word.map(|end| input[..end].split(['\'', '"']).next().unwrap_or_default());
        shown.map_or_else(|| input.to_string(), |shown| format!("{shown} ..."))
    }

    pub fn options(&self) -> Options {
        *self.options.lock()
    }

    pub(super) fn set_options(&self, options: Options) {
        *self.options.lock() = options;
    }

    pub fn set_input(&self, input: &Arc<str>) {
        let mut last = self.input.lock();
        if !Arc::ptr_eq(&last, input) {
            *last = input.clone();
        }
    }

    pub fn database(&self) -> DatabaseId {
        DatabaseId(self.database.load(Relaxed))
    }

    pub(super) fn set_database(&self, database: DatabaseId) {
        self.database.store(database.0, Relaxed);
    }

    pub fn activity(&self) -> Activity {
        let stored = self.activity.load(Relaxed);
        let active = [Activity::Running, Activity::AwaitingTime, Activity::AwaitingMessage, Activity::AwaitingClient];
        active.into_iter().find(|activity| *activity as u8 == stored).unwrap_or(Activity::Idle)
    }

    /// A cancelled wait need not undo this, since its request ends.
    pub fn set_activity(&self, activity: Activity) {
        if activity != Activity::Running || self.activity.load(Relaxed) == Activity::Idle as u8 {
            self.since[activity as usize].store(Timestamp::from(SystemTime::now()).0, Relaxed);
        }
        self.activity.store(activity as u8, Relaxed);
    }

    /// For `Running` that is the start of the latest request, and for `Idle` the end of the last.
    pub fn since(&self, activity: Activity) -> Option<Timestamp> {
        Some(self.since[activity as usize].load(Relaxed)).filter(|time| *time != 0).map(Timestamp)
    }

    pub fn transaction_count(&self) -> u32 {
        self.transaction_count.load(Relaxed)
    }

    pub(super) fn set_transaction_count(&self, count: u32) {
        self.transaction_count.store(count, Relaxed);
    }

    /// The ids under which it may hold locks, or wait for them.
    pub fn lock_holders(&self) -> [TransactionId; 2] {
        [&self.transaction, &self.lasting_holder].map(|id| TransactionId(id.load(Relaxed)))
    }

    pub fn transaction(&self) -> TransactionId {
        TransactionId(self.transaction.load(Relaxed))
    }

    pub(super) fn set_transaction(&self, id: TransactionId) {
        self.transaction.store(id.0, Relaxed);
    }

    pub(super) fn set_lasting_holder(&self, id: TransactionId) {
        self.lasting_holder.store(id.0, Relaxed);
    }

    pub fn reading(&self) -> Option<Reading> {
        *self.reading.lock()
    }

    pub fn set_reading(&self, database: DatabaseId, queue: ObjectId) {
        *self.reading.lock() = Some(Reading { database, queue, transaction: self.transaction() });
    }

    /// It runs a request, or has a transaction open.
    pub fn is_busy(&self) -> bool {
        self.activity() != Activity::Idle || self.transaction_count() > 0
    }

    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    /// Asks the session's owner to drop it.
    pub fn kill(&self) {
        self.is_killed.store(true, Release);
        self.waker.wake();
    }

    pub(super) fn killed(self: Arc<Self>) -> impl Future<Output = ()> {
        poll_fn(move |task| {
            self.waker.register(task.waker());
            if self.is_killed.load(Acquire) { Poll::Ready(()) } else { Poll::Pending }
        })
    }
}
