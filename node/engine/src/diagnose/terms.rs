//! Compares the contract of the side that asks with that of the far side. The fixes make the far side follow.

use std::sync::Arc;

use duologue_broker::catalog::{Contract, Database, SentBy, Service, ValidationClass};
use duologue_broker::{HoldCause, Journey, Role};
use serde::{Deserialize, Serialize};

use super::finding::{Finding, Level, bracketed};

/// A contract's message types. There are none if it is not to be compared.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Terms(Vec<(Arc<str>, ValidationClass, SentBy)>);

impl Terms {
    pub fn of(database: &Database, contract: &str) -> Self {
        let usages = database.contracts.named(contract).into_iter().flat_map(|contract| &contract.usages);
        let types = usages.filter_map(|(id, sent_by)| Some((database.message_types.get(*id)?, *sent_by)));
        Self(types.map(|(its, sent_by)| (its.name.clone(), its.validation.class(), sent_by)).collect())
    }

    /// The fixes are in the order to run them in.
    pub fn compare(&self, journey: &Journey, database: &Database, service: &Service, is_opening: bool) -> Vec<Finding> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let mut faults = self.of_types(database);
        let (name, contract) = (&journey.contract, database.contracts.named(&journey.contract));
        let accept = alter_service(service, "ADD", name);
        match contract {
            None => {
                let similar = database.contracts.similar_to(name);
                let cause =
                    HoldCause::ContractMissing { contract: name.clone(), database: database.name.clone(), similar };
                faults.push((cause.to_string(), format!("{}; {accept}", self.create_contract(name))));
            }
            Some(contract) => {
                faults.extend(self.of_usages(database, contract, journey.sender));
                if is_opening && journey.sender == Role::Initiator && !service.contracts.contains(&contract.id) {
                    let cause =
                        HoldCause::ContractNotAccepted { contract: name.clone(), service: service.name.clone() };
                    faults.push((cause.to_string(), accept));
                }
            }
        }
        faults.into_iter().map(|(problem, fix)| Level::Error.in_database(database, problem).mended_by(fix)).collect()
    }

    fn of_types(&self, database: &Database) -> Vec<(String, String)> {
        let fault = |(name, sent, _): &(Arc<str>, ValidationClass, SentBy)| {
            let (verb, problem) = match database.message_types.named(name).map(|own| own.validation.class()) {
                Some(expected) if expected == *sent => return None,
                Some(expected) => {
                    let (sent, expected) = (sent.name(), expected.name());
                    let problem = format!(
                        "The message type '{name}' has the validation {expected} here, but {sent} at the other side."
                    );
                    ("ALTER", problem)
                }
                None => {
                    let (similar, database) = (database.message_types.similar_to(name), database.name.clone());
                    ("CREATE", HoldCause::TypeMissing { message_type: name.clone(), database, similar }.to_string())
                }
            };
            let prefix = if matches!(sent, ValidationClass::Xml | ValidationClass::Json) { "WELL_FORMED_" } else { "" };
            Some((problem, format!("{verb} MESSAGE TYPE {} VALIDATION = {prefix}{}", bracketed(name), sent.name())))
        };
        self.0.iter().filter_map(fault).collect()
    }

    /// A contract cannot be altered, so it is made again.
    fn of_usages(&self, database: &Database, contract: &Contract, sender: Role) -> Option<(String, String)> {
        let cause = self.0.iter().filter(|(.., sent_by)| sent_by.allows(sender)).find_map(|(name, ..)| {
            let (message_type, contract_name) = (name.clone(), contract.name.clone());
            match database.message_types.named(name).and_then(|own| contract.sent_by(own.id)) {
                Some(sent_by) if sent_by.allows(sender) => None,
                Some(_) => Some(HoldCause::WrongSender { message_type, contract: contract_name, sender }),
                None => Some(HoldCause::TypeNotInContract { message_type, contract: contract_name }),
            }
        })?;
        let users = |verb| {
            let listing = database.services.iter().filter(|service| service.contracts.contains(&contract.id));
            listing.map(move |service| alter_service(service, verb, &contract.name))
        };
        let again = [format!("DROP CONTRACT {}", bracketed(&contract.name)), self.create_contract(&contract.name)];
        let fix: Vec<_> = users("DROP").chain(again).chain(users("ADD")).collect();
        Some((
            format!("{cause} Making the contract again ends the dialogs that have an endpoint on it here."),
            fix.join("; "),
        ))
    }

    fn create_contract(&self, name: &str) -> String {
        let usage = |(name, _, sent_by): &(Arc<str>, _, SentBy)| {
            let sender = match sent_by {
                SentBy::Initiator => "INITIATOR",
                SentBy::Target => "TARGET",
                SentBy::Any => "ANY",
            };
            format!("{} SENT BY {sender}", bracketed(name))
        };
        format!("CREATE CONTRACT {} ({})", bracketed(name), self.0.iter().map(usage).collect::<Vec<_>>().join(", "))
    }
}

fn alter_service(service: &Service, verb: &str, contract: &str) -> String {
    format!("ALTER SERVICE {} ({verb} CONTRACT {})", bracketed(&service.name), bracketed(contract))
}
