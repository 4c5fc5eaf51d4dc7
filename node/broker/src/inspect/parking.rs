//! Reading which groups are parked, or rest.

use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::record::{self, Source};

use super::Inspector;
use crate::dialog::Endpoint;
use crate::ids::{GroupId, ServiceId};
use crate::records::keys::{self, Space};
use crate::records::{Parking, Rest};

pub struct ParkedGroup {
    pub service: ServiceId,
    pub group: GroupId,
    pub parking: Parking,
}

pub struct RestingGroup {
    pub service: ServiceId,
    pub group: GroupId,
    pub rest: Rest,
}

impl Inspector {
    pub fn parked_group_of(&self, endpoint: &Endpoint) -> Result<Option<ParkedGroup>> {
        let (service, group) = (endpoint.identity.service, endpoint.group());
        let parking = self.view.record(&keys::parked(self.database, service, group))?;
        Ok(parking.map(|parking| ParkedGroup { service, group, parking }))
    }

    /// Also those whose rest is over, until a receive of theirs commits.
    pub fn resting_groups(self) -> impl Iterator<Item = Result<RestingGroup>> + Send {
        self.view.prefix(&keys::space(self.database, Space::Resting)).map(|row| {
            let (key, value) = row?;
            let mut fields = Fields::of(&key);
            Ok(RestingGroup {
                service: ServiceId(fields.int()?),
                group: GroupId(fields.guid()?),
                rest: record::decode(&value)?,
            })
        })
    }

    pub fn parked_groups(self) -> impl Iterator<Item = Result<ParkedGroup>> + Send {
        self.view.prefix(&keys::space(self.database, Space::Parked)).map(|row| {
            let (key, value) = row?;
            let mut fields = Fields::of(&key);
            let (service, group) = (ServiceId(fields.int()?), GroupId(fields.guid()?));
            Ok(ParkedGroup { service, group, parking: record::decode(&value)? })
        })
    }
}
