//! What happened in a run: how often, and a digest of all of it in order.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

macro_rules! events {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Event { $($(#[$doc])* $name,)* }

        impl Event {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

events! {
    DialogBegun,
    /// Its sender was told that it had committed.
    MessageSent,
    MessageRead,
    SendRolledBack,
    ReceiveRolledBack,
    CommitInDoubt,
    QueueSwitched,
    SendDelayed,
    GroupResumed,
    /// Its initiator leaves it to the idle timeout.
    DialogAbandoned,
    /// It goes to a service that has a binding.
    DialogSealed,
    DialogMoved,
    TimerSet,
    TimerRead,
    LifetimeSet,
    HeldMessagesLimited,
    /// A SEND met MAX_HELD_MESSAGES.
    SendRefused,
    AnnexDialogBegun,
    AnnexMessageSent,
    AnnexMessageRead,
    AnnexDialogEnded,
    EndedWithError,
    LetterResent,
    /// At the end, one for each cause that the run has met.
    LifetimeLetterFound,
    FarSideLetterFound,
    ErrorLetterFound,
    UnreadLetterFound,
    DroppedLetterFound,
    RestoreLetterFound,
    /// A node was started on an older copy of its disk.
    WentBack,
    CleanedUp,
    ServiceDropped,
    NotificationRead,
    OwnSendRead,
    QuerySubscribed,
    QueryNotificationRead,
    RouteQuestionRead,
    QueuePoisoned,
    BuiltInQueuePoisoned,
    PacketDelivered,
    PacketLost,
    PacketDuplicated,
    /// It was held up for long enough that later ones pass it.
    PacketDelayed,
    /// A copy of a request arrived seconds or minutes after the first.
    PacketReplayed,
    /// It ended, having stopped at least one packet.
    Partition,
    Kill,
    PowerCut,
    /// The power went between two steps of a write, a checkpoint or a recovery.
    PowerCutInWrite,
    FailedFsync,
    /// Something else took the free space, or all but a little.
    FullDisk,
    /// A client was refused because the disk was nearly full.
    NearlyFullDisk,
    Checkpoint,
    Start,
    /// Recovery found a torn record.
    TornRecordCut,
    SetConverted,
    Reign,
    ReignOutlived,
    MemberPacket,
    MemberCut,
    MemberPaused,
    MemberStopped,
    MemberInDoubt,
    DiskLost,
    MemberAdded,
    MemberRemoved,
    Handover,
    FormatRaised,
    FreshRead,
/// The first node passed it on to a member behind NAT.
RequestRelayed, KeyRenewed,
    Published,
    Subscribed,
    ArticleRead,
    /// It was received again after a rest.
    ArticleRetried, }

#[derive(Clone, Default)]
pub struct Tally(BTreeMap<Event, u64>);

impl Tally {
    pub fn of(&self, event: Event) -> u64 {
        self.0.get(&event).copied().unwrap_or(0)
    }

    pub fn messages(&self) -> u64 {
        self.of(Event::MessageSent)
    }

    /// Only those that befell a whole node or link. What befalls single packets comes on top.
    pub fn faults(&self) -> u64 {
        use Event::*;
        [
            Partition,
            Kill,
            PowerCut,
            PowerCutInWrite,
            FailedFsync,
            FullDisk,
            MemberCut,
            MemberPaused,
            MemberStopped,
            DiskLost,
        ]
        .map(|event| self.of(event))
        .iter()
        .sum()
    }

    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(event, count)| *self.0.entry(*event).or_default() += count);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(event, count)| writeln!(f, "{count:>10} {event:?}"))
    }
}

pub struct Trace {
    pub tally: Tally,
    hasher: DefaultHasher,
    is_printed: bool,
}

impl Trace {
    pub fn new() -> Self {
        Self { tally: Tally::default(), hasher: DefaultHasher::new(), is_printed: std::env::var("SIM_TRACE").is_ok() }
    }

    pub fn record(&mut self, time: Duration, event: Event, detail: impl Debug + Hash) {
        if self.is_printed {
            println!("{:>9.3} {event:?} {detail:?}", time.as_secs_f64());
        }
        (time, event, detail).hash(&mut self.hasher);
        *self.tally.0.entry(event).or_default() += 1;
    }

    pub fn digest(&self) -> u64 {
        self.hasher.finish()
    }
}
