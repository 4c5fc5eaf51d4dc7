//! Whether a service takes a run: its contract, each message's type and body, and the endpoint that it opens.

use std::sync::Arc;

use duologue_txn::{Serial, Timestamp};

use crate::catalog::{Contract, Database, MessageType, Service, Validation, ValidationClass, Validator};
use crate::dialog::{
    Admitted, AdmittedMessage, Duty, Endpoint, Envelope, Failure, Far, Fault, HoldCause, Identity, Message,
    MessageKind, Refusal, Run,
};
use crate::ids::{MessageTypeId, Role, ServiceId};

pub(super) struct Admission<'a> {
    pub database: &'a Database,
    pub service: ServiceId,
    pub validator: &'a dyn Validator,
    pub has_disk_space: bool,
    pub now: Timestamp,
}

impl Admission<'_> {
    /// Lets through as many of the run's messages as it can. Whether they are the next in order is for their group.
    pub fn admit(&self, run: &Run, endpoint: Option<&Endpoint>) -> Admitted {
        let first = run.first.max(endpoint.map_or(0, Endpoint::receive_sequence)).min(run.end());
        let farewell = run.messages.last().and_then(|last| last.kind.farewell());
        let error = run.messages.last().filter(|last| last.kind == MessageKind::Error);
        let failure = error.map(|error| Failure::of_far_error(&error.body));
        let (run_end, stamps) = (run.end(), run.stamps());
        let mut admitted = Admitted { first, messages: Vec::new(), refusal: None, run_end, farewell, failure, stamps };

        // What could never be enqueued is not worth holding: the group acknowledges or fails it.
        let is_wanted = match endpoint {
            Some(endpoint) => !endpoint.is_ended() && endpoint.inbound.far == Far::Open,
            None => run.envelope.sender == Role::Initiator && run.first == 0,
        };
        if is_wanted && first < run.end() {
            let fresh = &run.messages[(first - run.first) as usize..];
            let refusal = self.admit_each(&run.envelope, endpoint, fresh, &mut admitted.messages).err();
            admitted.refusal = refusal.map(|refusal| match &refusal {
                Refusal::Hold(cause) if run.envelope.fails_on_mismatch => {
                    let mut cause = cause.clone();
                    if run.envelope.has_left_cluster {
                        cause.hide_names();
                    }
                    cause.as_mismatch().map_or(refusal, Refusal::Mismatch)
                }
                _ => refusal,
            });
        }
        admitted
    }

    /// The target endpoint for a run that [`Admitted::opens_dialog`].
    pub fn open(&self, envelope: &Envelope, serial: Serial) -> Option<Endpoint> {
        let service = self.database.services.get(self.service)?;
        let contract = self.database.contracts.named(&envelope.contract)?;
        let (conversation, broker) = (envelope.conversation, self.database.options.broker);
        let identity = Identity {
            serial,
            handle: conversation.handle(Role::Target, broker),
            conversation,
            role: Role::Target,
            service: service.id,
            service_name: service.name.clone(),
            contract: contract.id,
            contract_name: contract.name.clone(),
            far_service: envelope.from_service.clone(),
            priority: self.database.priority_level(contract.id, service.id, &envelope.from_service),
            expires: envelope.expires,
            has_lifetime: envelope.has_lifetime,
            wants_encryption: envelope.wants_encryption,
            opening: None,
            duty: service.topic.map(|_| Duty::Topic),
        };
        let mut target =
            Endpoint::new(identity, conversation.first_group(Role::Target, broker), Some(envelope.from_broker));
        target.outbound.is_founder = true;
        Some(target)
    }

    fn admit_each(
        &self,
        envelope: &Envelope,
        endpoint: Option<&Endpoint>,
        messages: &[Message],
        admitted: &mut Vec<AdmittedMessage>,
    ) -> Result<(), Refusal> {
        if endpoint.is_none() && self.now >= envelope.expires {
            return Err(Refusal::Fail { sender: Fault::lifetime_expired(), receiver: Fault::lifetime_expired() });
        }
        let (service, contract) = self.terms(envelope, endpoint).map_err(Refusal::Hold)?;
        let room = self.room(service);
        admitted.reserve(messages.len());
        let is_subscription = endpoint.is_some_and(|its| its.identity.is_of_subscription());
        for Message { kind, encoding, labels, body, .. } in messages {
            let (message_type, validation) = match kind {
                MessageKind::EndDialog => (MessageTypeId::END_DIALOG, ValidationClass::Empty),
                MessageKind::Error => (MessageTypeId::ERROR, ValidationClass::Xml),
                MessageKind::Subscribe if service.topic.is_some() => (MessageTypeId::SUBSCRIBE, ValidationClass::None),
                MessageKind::Subscribe => {
                    return Err(Refusal::Hold(HoldCause::NotATopic { service: service.name.clone() }));
                }
                MessageKind::Application { .. } if service.topic.is_some() => {
                    let fault = Fault::only_for_subscriptions(&service.name);
                    return Err(Refusal::Fail { sender: fault.clone(), receiver: fault });
                }
                MessageKind::Application { message_type, validation } => {
                    let own = self
                        .message_type(
                            message_type,
                            *validation,
                            contract,
                            (!is_subscription).then_some(envelope.sender),
                        )
                        .map_err(Refusal::Hold)?;
                    self.validate(own, body)?;
                    (own.id, *validation)
                }
            };
            room.clone().map_err(Refusal::Hold)?;
            admitted.push(AdmittedMessage {
                message_type,
                validation,
                encoding: *encoding,
                labels: labels.clone(),
                body: body.clone(),
            });
        }
        Ok(())
    }

    /// A running dialog on a contract that the service has stopped listing is left to the sweep, which fails it.
    fn terms(&self, envelope: &Envelope, endpoint: Option<&Endpoint>) -> Result<(&Service, &Contract), HoldCause> {
        let (Database { services, contracts, options, .. }, name) = (self.database, &self.database.name);
        let service = services.get(self.service).ok_or_else(|| HoldCause::ServiceMissing {
            service: envelope.to_service.clone(),
            broker: Some(options.broker),
            is_far: false,
            similar: None,
        })?;
        let contract = match endpoint {
            Some(endpoint) => contracts.get(endpoint.identity.contract),
            None => contracts.named(&envelope.contract),
        };
        let contract = contract.ok_or_else(|| HoldCause::ContractMissing {
            contract: envelope.contract.clone(),
            database: name.clone(),
            similar: contracts.similar_to(&envelope.contract).filter(|_| endpoint.is_none()),
        })?;
        if endpoint.is_none() && !service.contracts.contains(&contract.id) {
            return Err(HoldCause::ContractNotAccepted {
                contract: contract.name.clone(),
                service: service.name.clone(),
            });
        }
        Ok((service, contract))
    }

    /// `sender` is `None` for a topic, which may send any type of its contract.
    fn message_type(
        &self,
        name: &Arc<str>,
        sent: ValidationClass,
        contract: &Contract,
        sender: Option<Role>,
    ) -> Result<&MessageType, HoldCause> {
        let types = &self.database.message_types;
        let Some(own) = types.named(name) else {
            let (database, similar) = (self.database.name.clone(), types.similar_to(name));
            return Err(HoldCause::TypeMissing { message_type: name.clone(), database, similar });
        };
        let expected = own.validation.class();
        // A contract may list the timer, but only the broker sends it.
        match contract.sent_by(own.id).filter(|_| own.id != MessageTypeId::DIALOG_TIMER) {
            None => Err(HoldCause::TypeNotInContract { message_type: name.clone(), contract: contract.name.clone() }),
            Some(sent_by) if let Some(sender) = sender.filter(|sender| !sent_by.allows(*sender)) => {
                Err(HoldCause::WrongSender { message_type: name.clone(), contract: contract.name.clone(), sender })
            }
            Some(_) if sent != expected => {
                Err(HoldCause::ValidationDiffers { message_type: name.clone(), sent, expected })
            }
            Some(_) => Ok(own),
        }
    }

    fn room(&self, service: &Service) -> Result<(), HoldCause> {
        match self.database.queue(service.queue) {
            Ok((queue, options)) if !options.is_enabled => {
                Err(HoldCause::QueueDisabled { queue: queue.name.name.clone() })
            }
            _ if !self.has_disk_space => Err(HoldCause::DiskFull),
            _ => Ok(()),
        }
    }

    fn validate(&self, message_type: &MessageType, body: &[u8]) -> Result<(), Refusal> {
        self.database.check_body(self.validator, message_type, body).map_err(|problem| {
            if let Validation::Empty = message_type.validation {
                let (sender, receiver) = Fault::body_not_empty(&message_type.name);
                return Refusal::Fail { sender, receiver };
            }
            let fault = Fault::invalid_body(&message_type.name, &problem);
            Refusal::Fail { sender: fault.clone(), receiver: fault }
        })
    }
}

#[cfg(test)]
mod tests;
