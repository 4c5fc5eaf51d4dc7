//! Accounts for every message that an annex has committed: it has been received once, or waits, or is a dead letter.
//!
//! Each body is a token, and the clients write a row with all that they do, so the books are as durable as the messages.

use std::collections::{BTreeMap, BTreeSet};

use bytes::{Buf, BufMut};
use duologue_broker::{Broker, Cause, ConversationId, DeadLetter, LetterId, Result, Transaction};
use duologue_txn::DatabaseId;
use duologue_txn::keys::rows_prefix;
use uuid::Uuid;

use crate::trace::Event;
use crate::world::World;

const TOKEN_MARK: &[u8] = b"annex:";
/// Sets the rows apart from the annex's others.
const TABLE: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token(pub u64);

impl Token {
    pub fn body(self) -> Vec<u8> {
        [TOKEN_MARK, &self.0.to_be_bytes()].concat()
    }

    pub fn of(body: &[u8]) -> Option<Self> {
        body.strip_prefix(TOKEN_MARK)?.try_get_u64().ok().map(Self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Sent,
    /// It was received, waits, or is a dead letter that has not arrived.
    Found,
    /// A dead letter that may have arrived.
    InDoubt,
    /// The rest are of a whole dialog. Its messages may be gone, and the first may come again.
    CleanedUp,
    /// It was cleaned up with no message left, so only the latter holds.
    Forgotten,
}

impl Entry {
    const ALL: [Self; 5] = [Self::Sent, Self::Found, Self::InDoubt, Self::CleanedUp, Self::Forgotten];

    pub fn of_letter(letter: &DeadLetter) -> Self {
        if letter.may_have_arrived { Self::InDoubt } else { Self::Found }
    }

    pub fn write(
        self,
        world: &World,
        transaction: &mut Transaction,
        at: (DatabaseId, ConversationId),
        token: Token,
    ) -> Result<()> {
        let (mut key, mut row) = (rows_prefix(at.0), vec![self as u8]);
        key.push(TABLE);
        key.extend(world.next_number().to_be_bytes());
        row.put_u128(at.1.0.as_u128());
        row.put_u64(token.0);
        Ok(transaction.put(key, row.into())?)
    }
}

type Line = (Entry, ConversationId, Token);
/// By their keys.
type Rows = BTreeMap<Vec<u8>, Line>;

#[derive(Default)]
pub struct Accounts {
    rows: Rows,
    /// What is in the queues and among the dead letters.
    holdings: Vec<Line>,
    /// The rows and holdings that a node had when it went back.
    lost_rows: Rows,
    lost_holdings: Vec<Line>,
    /// A copy of a request that had them may arrive after a receipt has said that they did not.
    doubled: BTreeSet<Token>,
    /// The start of each such request, which names its dialog.
    doubled_heads: Vec<Vec<u8>>,
}

/// Enters what the database holds at the end.
pub fn enter(world: &World, broker: &Broker, database: DatabaseId) -> Result<()> {
    let (rows, holdings) = read(broker, database)?;
    for letter in broker.begin().inspect(database).dead_letters(LetterId(0)) {
        let event = match letter?.failure.cause {
            Cause::Lifetime => Event::LifetimeLetterFound,
            Cause::FarSideEnded => Event::FarSideLetterFound,
            Cause::EndedWithError => Event::ErrorLetterFound,
            Cause::EndedUnread => Event::UnreadLetterFound,
            Cause::Dropped => Event::DroppedLetterFound,
            Cause::Restore => Event::RestoreLetterFound,
            cause @ (Cause::Validation | Cause::Denied) => unreachable!("nothing here leads to {cause:?}"),
        };
        world.record(event, ());
    }
    let mut accounts = world.accounts.lock();
    accounts.rows.extend(rows);
    accounts.holdings.extend(holdings);
    Ok(())
}

/// Enters what the database holds as its node is about to go back.
pub fn enter_as_lost(world: &World, broker: &Broker, database: DatabaseId) -> Result<()> {
    let ((rows, holdings), mut accounts) = (read(broker, database)?, world.accounts.lock());
    accounts.lost_rows.extend(rows);
    accounts.lost_holdings.extend(holdings);
    Ok(())
}

pub fn was_cleaned_up(broker: &Broker, database: DatabaseId, dialog: ConversationId) -> Result<bool> {
    Ok(read(broker, database)?.0.values().any(|line| *line == (Entry::CleanedUp, dialog, WHOLE_DIALOG)))
}

fn read(broker: &Broker, database: DatabaseId) -> Result<(Rows, Vec<Line>)> {
    let (mut rows, mut holdings, mut table) = (BTreeMap::new(), Vec::new(), rows_prefix(database));
    table.push(TABLE);
    for row in broker.store().snapshot().prefix(&table) {
        let (key, mut row) = row?;
        let (entry, dialog) = (Entry::ALL[usize::from(row.get_u8())], ConversationId(Uuid::from_u128(row.get_u128())));
        rows.insert(key.to_vec(), (entry, dialog, Token(row.get_u64())));
    }
    let inspector = broker.begin().inspect(database);
    for letter in inspector.dead_letters(LetterId(0)) {
        let letter = letter?;
        holdings.extend(
            Token::of(&letter.body).map(|token| (Entry::of_letter(&letter), letter.origin.conversation, token)),
        );
    }
    let services = broker.catalog().database(database)?.services.iter().map(|service| service.id).collect();
    for message in inspector.queued(services, None)? {
        let message = message?;
        holdings.extend(Token::of(&message.body).map(|token| (Entry::Found, message.endpoint.conversation, token)));
    }
    Ok((rows, holdings))
}

impl Accounts {
    pub fn note_doubled(&mut self, payload: &[u8]) {
        // The annexes' runs are short.
        let starts = (0..payload.len()).take(4096);
        self.doubled.extend(starts.filter_map(|start| Token::of(&payload[start..])));
        self.doubled_heads.push(payload[..payload.len().min(512)].to_vec());
    }

    pub fn has_doubled(&self, dialog: ConversationId) -> bool {
        self.doubled_heads.iter().any(|head| head.windows(16).any(|bytes| bytes == dialog.0.as_bytes()))
    }

    /// A letter that is resent goes in a new dialog, so a message is a token in a dialog.
    pub fn problems(&self) -> Vec<String> {
        let mut messages: BTreeMap<(ConversationId, Token), Vec<Entry>> = BTreeMap::new();
        for &(entry, dialog, token) in self.rows.values().chain(&self.holdings) {
            messages.entry((dialog, token)).or_default().push(entry);
        }
        let lost: Vec<_> = self.lost_rows.values().chain(&self.lost_holdings).collect();
        let mut problems = Vec::new();
        for (&(dialog, token), entries) in messages.iter().filter(|((_, token), _)| *token != WHOLE_DIALOG) {
            let count = |wanted| entries.iter().filter(|entry| **entry == wanted).count();
            let was_lost = |wanted, token| lost.contains(&&(wanted, dialog, token));
            let dialog_was = |wanted| {
                was_lost(wanted, WHOLE_DIALOG)
                    || messages.get(&(dialog, WHOLE_DIALOG)).is_some_and(|its| its.contains(&wanted))
            };
            let (is_sent, found, in_doubt) = (count(Entry::Sent) > 0, count(Entry::Found), count(Entry::InDoubt));
            let problem = if !is_sent && !was_lost(Entry::Sent, token) {
                "was never committed"
            } else if is_sent
                && found + in_doubt == 0
                && !was_lost(Entry::Found, token)
                && !dialog_was(Entry::CleanedUp)
            {
                "is lost with no dead letter"
            } else if found > 1 + usize::from(self.doubled.contains(&token))
                && !dialog_was(Entry::CleanedUp)
                && !dialog_was(Entry::Forgotten)
            {
                "is there twice"
            } else {
                continue;
            };
            problems.push(format!("message {} of the dialog {dialog} {problem}: {entries:?}", token.0));
        }
        problems
    }
}

/// No message has it.
pub const WHOLE_DIALOG: Token = Token(0);
