//! Whether the side that receives takes the sender's contract, and lets it begin the dialog. The fixes make the receiver follow.

use std::sync::Arc;

use duologue_broker::catalog::{Contract, SentBy, Service, ValidationClass};
use duologue_broker::{Broker, Denial, DialogPath, HoldCause, MessageTypeId, OpenerRights, State};
use duologue_values::Result;
use serde::{Deserialize, Serialize};

use super::finding::{Finding, Level};
use super::fix::{Fix, Grantee};
use super::sample::MOST_ENDPOINTS;
use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::system::views::paced;

type Term = (Arc<str>, ValidationClass, SentBy);

/// A contract's message types. There are none if it is not to be compared.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Terms(Vec<Term>);

/// The side that a path has come to.
pub(super) struct Receiver<'a> {
    pub broker: &'a Broker,
    pub path: &'a DialogPath,
    pub database: &'a Database,
    pub service: &'a Service,
    /// It has yet to take the dialog's first message.
    pub is_opening: bool,
}

impl Terms {
    pub fn of(database: &Database, contract: &str) -> Self {
        let usages = database.contracts.named(contract).into_iter().flat_map(|contract| &contract.usages);
        let types = usages.filter_map(|(id, sent_by)| Some((database.message_types.get(*id)?, *sent_by)));
        Self(types.map(|(its, sent_by)| (its.name.clone(), its.validation.class(), sent_by)).collect())
    }
}

impl Receiver<'_> {
    /// The fixes are in the order to run them in.
    pub fn compare(&self, Terms(terms): &Terms) -> Result<Vec<Finding>> {
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        let Self { path, database, service, .. } = *self;
        let mut findings: Vec<_> =
            terms.iter().filter_map(|term| self.of_type(term).transpose()).collect::<Result<_>>()?;
        let name = &path.contract;
        let Some(contract) = database.contracts.named(name) else {
            let similar = database.contracts.similar_to(name);
            let cause = HoldCause::ContractMissing { contract: name.clone(), database: database.name.clone(), similar };
            let usages = terms.iter().map(|(name, _, sent_by)| (name.clone(), *sent_by)).collect();
            let fix = Fix::CreateContract { contract: name, usages, service: &service.name };
            findings.push(Level::Error.with_fix(database, cause, fix));
            return Ok(findings);
        };
        findings.extend(self.of_usages(terms, contract));
        if self.is_opening && !service.contracts.contains(&contract.id) {
            let cause = HoldCause::ContractNotAccepted { contract: name.clone(), service: service.name.clone() };
            let fix = service.topic.is_none().then_some(Fix::AcceptContract { contract: name, service: &service.name });
            let advice = service.topic.map_or("", |_| " Create the subscription again, on the topic's contract.");
            findings.push(Level::Error.with_fix(database, format!("{cause}{advice}"), fix));
        }
        Ok(findings)
    }

    pub fn vet(&self, opener_rights: &OpenerRights) -> Option<Finding> {
        let Self { broker, path, database, service, is_opening } = *self;
        let (from, to) = (&path.from_service, &service.name);
        Some(match broker.denial(path, opener_rights, database, service.id).filter(|_| is_opening)? {
            Denial::Denied => {
                let problem = format!(
                    "A DENY SEND on the service '{to}' fails the dialog from '{from}'. \
                     sys.database_permissions or duologue.node_permissions lists it."
                );
                Level::Error.in_database(database, problem)
            }
            Denial::NodeNotGranted(node) => {
                let problem = format!(
                    "The service '{to}' takes dialogs only from some nodes, and '{from}' is not on one of them."
                );
                Level::Error.with_fix(
                    database,
                    problem,
                    node.as_ref().map(|node| Fix::GrantSend { service: to, to: Grantee::Node(node) }),
                )
            }
            Denial::NotGranted(user) => {
                let problem =
                    format!("Whoever begins the dialog from '{from}' needs SEND on the service '{to}', and lacks it.");
                Level::Error.with_fix(
                    database,
                    problem,
                    Fix::GrantSend { service: to, to: user.as_deref().map_or(Grantee::Public, Grantee::User) },
                )
            }
        })
    }

    fn of_type(&self, (name, sent, _): &Term) -> Result<Option<Finding>> {
        let database = self.database;
        let Some(own) = database.message_types.named(name) else {
            let similar = database.message_types.similar_to(name);
            let cause = HoldCause::TypeMissing { message_type: name.clone(), database: database.name.clone(), similar };
            return Ok(Some(Level::Error.with_fix(database, cause, Fix::CreateMessageType(name, *sent))));
        };
        if own.validation.class() == *sent {
            return Ok(None);
        }
        let (here, there) = (own.validation.class().name(), sent.name());
        let problem =
            format!("The message type '{name}' has the validation {here} here, but {there} at the other side.");
        Ok(Some(if self.may_others_use(own.id)? {
            let advice = "Other dialogs may rely on it as it is here, so change it at the side that is wrong.";
            Level::Error.in_database(database, format!("{problem} {advice}"))
        } else {
            Level::Error.with_fix(database, problem, Fix::ChangeValidation(name, *sent))
        }))
    }

    /// Whether a dialog with any database but the sender's could carry the type, or there are too many to tell.
    fn may_others_use(&self, message_type: MessageTypeId) -> Result<bool> {
        for (count, endpoint) in paced(self.broker.begin().inspect(self.database.id).endpoints()).enumerate() {
            let endpoint = endpoint.numbered()?;
            let contract = self.database.contracts.get(endpoint.identity.contract);
            let could_carry = contract.is_some_and(|contract| contract.sent_by(message_type).is_some())
                && matches!(endpoint.state(), State::StartedOutbound | State::Conversing | State::DisconnectedOutbound);
            if count == MOST_ENDPOINTS || (could_carry && endpoint.far_broker() != Some(self.path.from_broker)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn of_usages(&self, terms: &[Term], contract: &Contract) -> Option<Finding> {
        let sender = self.path.sender;
        let own = |name: &str| contract.sent_by(self.database.message_types.named(name)?.id);
        let lacking = terms.iter().filter(|(name, _, sent_by)| {
            sent_by.allows(sender) && !own(name).is_some_and(|sent_by| sent_by.allows(sender))
        });
        let usages: Vec<_> = lacking.map(|(name, _, sent_by)| (name.clone(), *sent_by)).collect();
        let message_type = usages.first()?.0.clone();
        let cause = match own(&message_type) {
            Some(_) => HoldCause::WrongSender { message_type, contract: contract.name.clone(), sender },
            None => HoldCause::TypeNotInContract { message_type, contract: contract.name.clone() },
        };
        Some(Level::Error.with_fix(self.database, cause, Fix::WidenContract { contract: &contract.name, usages }))
    }
}
