//! The shelf: the part of each queue's line that is in the store, in the order in which it is to be served.
//!
//! A group is there for the sake of one conversation, and under the rank that this had then. That may be out of date, so
//! a queue asks the group before it believes anything.

use std::ops::Bound;

use bytes::Bytes;
use duologue_store::{Batch, Direction, Snapshot, prefix_end};
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::{DatabaseId, record};
use serde::{Deserialize, Serialize};

use super::keys::{self, Space};
use crate::dialog::Rank;
use crate::ids::{GroupId, Handle, ServiceId};

/// Where a conversation has its group on the shelf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shelving {
    pub service: ServiceId,
    pub rank: Rank,
}

impl Shelving {
    /// It takes the place of the endpoint's attention record.
    pub fn put(self, database: DatabaseId, group: GroupId, handle: Handle, batch: &mut Batch) {
        batch.delete(keys::attention(database, group, handle));
        batch.put(keys::shelved(database, group, handle), record::encode(&self));
        batch.put(keys::shelf(database, self.service, self.rank, group), Bytes::new());
    }

    pub fn delete(self, database: DatabaseId, group: GroupId, handle: Handle, batch: &mut Batch) {
        batch.delete(keys::shelved(database, group, handle));
        batch.delete(keys::shelf(database, self.service, self.rank, group));
    }
}

/// A place in a queue's line.
pub(crate) type Place = (Rank, GroupId);

/// A service's groups, from that place on.
pub(crate) fn groups(
    snapshot: &Snapshot,
    database: DatabaseId,
    service: ServiceId,
    (rank, group): Place,
) -> impl Iterator<Item = Result<Place>> + use<> {
    let (start, end) =
        (keys::shelf(database, service, rank, group), prefix_end(&keys::service_shelf(database, service)));
    let end = end.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
    snapshot.range(Bound::Included(&start), end, Direction::Forward).map(|row| {
        let key = row?.0;
        let mut fields = Fields::of(&key);
        Ok((Rank(fields.int().and(fields.number())?), GroupId(fields.guid()?)))
    })
}

/// Those that have any group on the shelf.
pub(crate) fn services(snapshot: &Snapshot, database: DatabaseId) -> Result<Vec<ServiceId>> {
    let (all, mut services) = (keys::space(database, Space::Shelf), Vec::new());
    let (mut start, end) = (Some(all.clone()), prefix_end(&all));
    while let Some((from, end)) = start.as_ref().zip(end.as_ref())
        && let Some(row) = snapshot.range(Bound::Included(from), Bound::Excluded(end), Direction::Forward).next()
    {
        let service = ServiceId(Fields::of(&row?.0).int()?);
        start = prefix_end(&keys::service_shelf(database, service));
        services.push(service);
    }
    Ok(services)
}
