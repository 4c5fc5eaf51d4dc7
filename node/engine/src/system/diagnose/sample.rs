//! Chooses the dialogs of a database that probes follow.

use std::collections::BTreeMap;

use duologue_broker::{Broker, ConversationId, Endpoint, Handle, Inspector, State};
use duologue_txn::DatabaseId;
use duologue_values::Result;

use crate::catalog::errors::Numbered;
use crate::system::views::paced;

/// Probes follow so many dialogs that are held, and so many others.
pub(super) const MOST_PROBES: usize = 32;
pub(super) const MOST_ENDPOINTS: usize = 10_000;

/// A dialog that stands for all that go the same way.
pub(super) struct Sample {
    pub endpoint: Endpoint,
    /// Those of them that are open here, and whose far ends have been heard from.
    pub answered: BTreeMap<ConversationId, Handle>,
}

impl Sample {
    pub fn of(inspector: &Inspector, endpoint: Endpoint) -> Result<Self> {
        let mut sample = Self { endpoint: endpoint.clone(), answered: BTreeMap::new() };
        sample.add(inspector, &endpoint).map(|()| sample)
    }

    fn add(&mut self, inspector: &Inspector, endpoint: &Endpoint) -> Result<()> {
        if endpoint.state() == State::Conversing && inspector.has_heard_from_far_end(endpoint).numbered()? {
            self.answered.insert(endpoint.identity.conversation, endpoint.identity.handle);
        }
        Ok(())
    }
}

pub(super) struct Samples {
    pub samples: Vec<Sample>,
    /// Some dialogs have none that stands for them.
    pub is_partial: bool,
}

pub(super) async fn of_database(broker: &Broker, database: DatabaseId) -> Result<Samples> {
    let held = broker.transmission_health(database).await.numbered()?.held;
    let (inspector, mut is_partial) = (broker.begin().inspect(database), held.len() > MOST_PROBES);
    let held = held.into_iter().take(MOST_PROBES);
    let mut samples: Vec<_> = held.map(|held| Sample { endpoint: held.oldest, answered: BTreeMap::new() }).collect();
    let (mut ways, mut endpoints) = (BTreeMap::<_, usize>::new(), paced(inspector.clone().endpoints()));
    for endpoint in endpoints.by_ref().take(MOST_ENDPOINTS) {
        let endpoint = endpoint.numbered()?;
        if endpoint.state() != State::Conversing {
            continue;
        }
        let its = &endpoint.identity;
        let way = (its.service, its.role as u8, its.contract, its.far_service.clone(), endpoint.far_broker());
        if let Some(&place) = ways.get(&way) {
            samples[place].add(&inspector, &endpoint)?;
        } else if ways.len() < MOST_PROBES {
            ways.insert(way, samples.len());
            samples.push(Sample::of(&inspector, endpoint)?);
        } else {
            is_partial = true;
        }
    }
    Ok(Samples { samples, is_partial: is_partial || endpoints.next().is_some() })
}
