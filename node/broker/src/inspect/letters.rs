//! Reading dead letters.

use std::ops::Bound;

use duologue_store::Direction;
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::record::Source;

use super::Inspector;
use crate::ids::{LetterId, ServiceId};
use crate::records::DeadLetter;
use crate::records::keys::{self, LetterCount};

/// Of one database. They are stored, so reading them takes no scan.
pub struct LetterCounts {
    /// For each service that has any, whether or not it still exists.
    pub kept: Vec<(ServiceId, u64)>,
    pub bytes: u64,
    /// How many the database's limits have removed, ever.
    pub expired: u64,
}

impl Inspector {
    /// The oldest first.
    pub fn dead_letters(&self, from: LetterId) -> impl Iterator<Item = Result<DeadLetter>> + Send + use<> {
        let [start, end] = [from, LetterId(u64::MAX)].map(|id| keys::letter(self.database, id));
        let rows = self.view.range(Bound::Included(&start), Bound::Included(&end), Direction::Forward);
        rows.map(|row| DeadLetter::read(&row?.1))
    }

    pub fn letter_counts(&self) -> Result<LetterCounts> {
        let (store, database) = (&self.node.store, self.database);
        let kept = store.snapshot().prefix(&keys::letter_count(database, LetterCount::Kept)).map(|row| {
            let (key, count) = row?;
            let mut fields = Fields::of(&key);
            let service = fields.byte().and(fields.int())?;
            Ok((ServiceId(service), duologue_store::count_in(Some(&count))))
        });
        Ok(LetterCounts {
            kept: kept.collect::<Result<_>>()?,
            bytes: store.count(&keys::letter_count(database, LetterCount::Bytes))?,
            expired: store.count(&keys::letter_count(database, LetterCount::Expired))?,
        })
    }
}
