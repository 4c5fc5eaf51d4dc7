//! Binds a dialog to the database that the cluster's register has for its service.
//!
//! The register may be stale, and may change before a first message is acknowledged. So the choice is stored before any
//! message leaves, and that can then reach no second database.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use duologue_txn::fatal::Result;
use duologue_txn::random::HashMap;
use tokio::time::Instant;

use super::transmitter::Transmitter;
use crate::actors::group::{self, Event};
use crate::actors::transmission::Flight;
use crate::actors::{Node, Pending};
use crate::dialog::{Envelope, Receipt, Verdict};
use crate::ids::BrokerGuid;

/// For so long after a database has said that it has a service, the next dialogs do not ask.
const BELIEVED_FOR: Duration = Duration::from_secs(1);

/// When each service was last found where the register has it.
#[derive(Clone, Default)]
pub(super) struct Choices(Rc<RefCell<HashMap<Target, Instant>>>);

/// A database, and a service in it.
type Target = (BrokerGuid, Arc<str>);

impl Choices {
    /// A member that does not answer is not chosen, so the dialog is still free to go to another that takes its place.
    pub async fn bind(
        &self,
        node: &Arc<Node>,
        transmitter: &Transmitter,
        envelope: Envelope,
        flight: &Flight,
        broker: BrokerGuid,
    ) -> Result<Receipt> {
        let (key, is_fresh) = ((broker, envelope.to_service.clone()), |found: &Instant| found.elapsed() < BELIEVED_FOR);
        if !self.0.borrow().get(&key).is_some_and(is_fresh) {
            if let Verdict::Held(cause) = transmitter.question(envelope).await.verdict {
                return Ok(Receipt::holding(cause));
            }
            let mut found = self.0.borrow_mut();
            found.retain(|_, found| is_fresh(found));
            found.insert(key, Instant::now());
        }
        let (handle, (pending, is_stored)) = (flight.identity.handle, Pending::awaited());
        if let Some(outbound) = node.endpoints.outbound(&node.store, flight.database, handle)? {
            node.group((flight.database, outbound.group)).tell(group::Request::Update {
                handle,
                event: Event::Chosen(broker),
                pending,
            });
            is_stored.await;
        }
        Ok(Receipt::refusing(Verdict::Resend))
    }
}
