//! Reading which groups are parked.

use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::record::{self, Source};

use super::Inspector;
use crate::dialog::Endpoint;
use crate::ids::{GroupId, ServiceId};
use crate::records::Parking;
use crate::records::keys::{self, Space};

pub struct ParkedGroup {
    pub service: ServiceId,
    pub group: GroupId,
    pub parking: Parking,
}

impl Inspector {
    pub fn parked_group_of(&self, endpoint: &Endpoint) -> Result<Option<ParkedGroup>> {
        let (service, group) = (endpoint.identity.service, endpoint.group());
        let parking = self.view.record(&keys::parked(self.database, service, group))?;
        Ok(parking.map(|parking| ParkedGroup { service, group, parking }))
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
