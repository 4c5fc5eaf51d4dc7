//! The Service actor: one for each service. Every run passes through it, whether it comes from this node or another.
//! [`admission`] has the rules.

mod admission;

use std::sync::Arc;

use actix::{Actor, AsyncContext, Context, Handler, WrapFuture};

use admission::Admission;

use super::{Origin, group};
use crate::catalog::ValidationClass;
use crate::dialog::security::Doorstep;
use crate::dialog::{Fault, MessageKind, Receipt, Refusal, Run, Verdict};
use crate::node::Node;
use crate::{DatabaseId, Result, Role, ServiceId};

/// More than this is validated, or unsealed, off the arbiter.
const MAX_PARSED_BYTES_INLINE: usize = 64 << 10;
const MAX_SEALED_BYTES_INLINE: usize = 1 << 20;

pub(crate) struct Admit {
    pub run: Run,
    pub origin: Origin,
}

impl actix::Message for Admit {
    type Result = ();
}

#[derive(Clone)]
pub(crate) struct Service {
    node: Arc<Node>,
    database: DatabaseId,
    id: ServiceId,
}

impl Actor for Service {
    type Context = Context<Self>;
}

impl Handler<Admit> for Service {
    type Result = ();

    fn handle(&mut self, admit: Admit, context: &mut Context<Self>) {
        let is_parsed = |kind: &MessageKind| {
            matches!(kind, MessageKind::Application { validation: ValidationClass::Xml | ValidationClass::Json, .. })
        };
        let parsed_bytes: usize =
            admit.run.messages.iter().filter(|each| is_parsed(&each.kind)).map(|each| each.body.len()).sum();
        let sealed_bytes = if admit.run.seal.is_some() { admit.run.body_bytes() } else { 0 };
        if parsed_bytes <= MAX_PARSED_BYTES_INLINE && sealed_bytes <= MAX_SEALED_BYTES_INLINE {
            return self.node.stop_on_error(self.admit(admit));
        }
        let service = self.clone();
        let validating = actix_rt::task::spawn_blocking(move || service.node.stop_on_error(service.admit(admit)));
        // The mailbox waits, so that a dialog's runs keep their order.
        context.wait(async { validating.await.unwrap_or(()) }.into_actor(self));
    }
}

impl Service {
    pub fn new(node: Arc<Node>, (database, id): (DatabaseId, ServiceId)) -> Self {
        Self { node, database, id }
    }

    fn admit(&self, Admit { mut run, origin }: Admit) -> Result<()> {
        let (node, catalog) = (&self.node, self.node.catalog());
        let Some(database) = catalog.broker_of(self.database) else {
            origin.answer(Receipt::refusing(Verdict::Resend));
            return Ok(());
        };
        let (conversation, role, broker) =
            (run.envelope.conversation, run.envelope.sender.other(), database.options.broker);
        let handle = conversation.handle(role, broker);
        let endpoint = node.identities.endpoint(&node.store, self.database, handle)?;
        if endpoint
            .as_ref()
            .is_some_and(|found| (found.identity.conversation, found.identity.role) != (conversation, role))
        {
            origin.answer(Receipt::refusing(Verdict::Failed(Fault::far_endpoint_gone())));
            return Ok(());
        }

        let service = endpoint.as_ref().map_or(self.id, |endpoint| endpoint.identity.service);
        let (is_from_peer, now) = (!matches!(origin, Origin::Here { .. }), node.now());
        let secured = match (Doorstep { database, service, is_from_peer, now }).let_in(&mut run, endpoint.as_ref()) {
            Ok(secured) => secured,
            Err(verdict) => {
                origin.answer(Receipt::refusing(verdict));
                return Ok(());
            }
        };
        let admission = Admission {
            database,
            service,
            validator: &*node.validator,
            // A message from this node is only moved, and its reader may be what frees the disk.
            has_disk_space: !is_from_peer || !node.store.is_nearly_full(),
            now,
        };
        let mut admitted = admission.admit(&run, endpoint.as_ref());
        admitted.fit_into(node.room(self.database, service)?);
        if run.envelope.is_knock {
            let verdict =
                if let Some(Refusal::Hold(cause)) = admitted.refusal { Verdict::Held(cause) } else { Verdict::Resend };
            origin.answer(Receipt::refusing(verdict));
            return Ok(());
        }
        let mut opening = None;
        if endpoint.is_none() && admitted.opens_dialog() {
            opening = admission.open(&run.envelope, node.next_serial()?);
        } else if endpoint.is_none() && role == Role::Target && admitted.is_lone_error() {
            opening = admission.open(&run.envelope, node.next_serial()?).map(|target| target.forestalled(now));
        }
        let (key, far_user) = secured.map(|secured| (secured.key, secured.far_user)).unzip();
        opening.iter_mut().for_each(|new| (new.inbound.key, new.inbound.far_user) = (key, far_user.flatten()));
        let (origin, opening) = (origin.secured_by(key), opening.map(|endpoint| (endpoint, catalog.version())));

        let group = endpoint.map_or(conversation.first_group(role, broker), |endpoint| endpoint.group());
        let delivery = group::Delivery { handle, broker, envelope: run.envelope, admitted, opening, origin };
        node.group((self.database, group)).tell(group::Request::Arrive(Box::new(delivery)));
        Ok(())
    }
}
