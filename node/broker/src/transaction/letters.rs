//! Resending and removing dead letters.

use std::time::Duration;

use duologue_governor::pause;
use duologue_txn::LockMode::Exclusive;
use duologue_txn::record::Source;
use duologue_txn::{DatabaseId, Error as TxnError, Kind};

use super::{Body, NewDialog, Transaction};
use crate::dialog::Opener;
use crate::error::Result;
use crate::ids::{Handle, LetterId};
use crate::records::keys::{self, LetterCount, Space};
use crate::records::{DeadLetter, LetterOrigin};

const LETTERS_EXPIRED_AT_ONCE: u64 = 1024;

impl<'a> NewDialog<'a> {
    /// A dialog to take the place of a dead letter's. It has no lifetime, in case that was what ran out.
    pub fn succeeding(origin: &'a LetterOrigin, opener: Opener) -> Self {
        Self {
            from_service: &origin.service_name,
            to_service: &origin.far_service,
            to_broker: origin.far_broker,
            contract: &origin.contract,
            related: None,
            lifetime: None,
            wants_encryption: origin.wants_encryption,
            opener: Some(opener),
        }
    }
}

impl Transaction {
    /// Takes the right to remove the database's dead letters. Read them afterwards.
    pub async fn lock_letters(&mut self, database: DatabaseId) -> Result<()> {
        self.lock_database(database).await?;
        Ok(self.lock(keys::space(database, Space::Letter), Exclusive).await?)
    }

    pub fn discard_letter(&mut self, database: DatabaseId, letter: &DeadLetter) -> Result<()> {
        self.delete(keys::letter(database, letter.id))?;
        self.add(keys::letters_kept(database, letter.origin.service), -1);
        self.add(keys::letter_count(database, LetterCount::Bytes), -(letter.bytes as i64));
        Ok(())
    }

    pub async fn resend_letter(&mut self, database: DatabaseId, letter: &DeadLetter, on: Handle) -> Result<()> {
        let message_type = letter.message_type.as_deref().ok_or(TxnError::Dropped(Kind::MessageType))?;
        let body = Body { bytes: &letter.body, encoding: letter.encoding, labels: &letter.labels };
        self.send_after(Duration::ZERO, database, &[on], message_type, body).await?;
        self.discard_letter(database, letter)
    }

    /// Removes some of those that are past the database's limits, and gives their number.
    pub(crate) async fn expire_letters(&mut self, database: DatabaseId, from: LetterId) -> Result<u64> {
        self.lock_letters(database).await?;
        let limits = self.database(database)?.settings.dead_letters;
        let (mut bytes, mut count) = (self.count(&keys::letter_count(database, LetterCount::Bytes))?, 0);
        for letter in self.inspect(database).dead_letters(from) {
            let letter = letter?;
            let is_within = bytes <= limits.bytes() && letter.dropped.plus(limits.time()) > self.node.now();
            if is_within || count == LETTERS_EXPIRED_AT_ONCE {
                break;
            }
            self.discard_letter(database, &letter)?;
            (bytes, count) = (bytes.saturating_sub(letter.bytes as u64), count + 1);
            pause();
        }
        self.add(keys::letter_count(database, LetterCount::Expired), count.cast_signed());
        Ok(count)
    }
}
