//! The views of what DDL has defined.

use std::sync::Arc;

use duologue_broker::catalog::{Priority, QueueOptions, RunAs, SentBy, Validation};
use duologue_broker::{ContractId, MessageTypeId, Role, ServiceId};
use duologue_txn::catalog::{Class, Permission, Securable};
use duologue_values::Result;
use duologue_values::SqlType::{self, Bit, DateTime, Int, SmallInt, TinyInt};

use super::utc_datetime;
use crate::catalog::need::{Link, Need, Right};
use crate::query::context::Context;
use crate::system::objects::ListedObject;
use crate::system::queue::validation_code;
use crate::system::views::objects::parts;
use crate::system::views::{CODE, DESCRIPTION, NAME, SystemView, ViewRequest, object_view, owned, view};

const LONG_NAME: SqlType = SqlType::nvarchar(256);

pub(crate) const VIEWS: &[SystemView] = &[
    view! { "sys"."service_message_types", for (message_type, owner) in owned(Class::MessageType, |database| &database.message_types);
        name: NAME, binary, entry_name => &*message_type.name;
        message_type_id: Int, entry_id => message_type.id.0;
        principal_id: Int, nullable => owner.0;
        validation: CODE => validation_code(message_type.validation.class());
        validation_desc: DESCRIPTION, nullable => match message_type.validation {
            Validation::None => "BINARY",
            Validation::Empty => "EMPTY",
            Validation::WellFormedXml | Validation::ValidXml(_) => "XML",
            Validation::WellFormedJson | Validation::ValidJson(_) => "JSON",
        };
        xml_collection_id: Int, nullable => match message_type.validation {
            Validation::ValidXml(collection) => Some(collection.0),
            _ => None,
        };
    },
    view! { "sys"."service_contracts", for (contract, owner) in owned(Class::Contract, |database| &database.contracts);
        name: NAME, binary, entry_name => &*contract.name;
        service_contract_id: Int, entry_id => contract.id.0;
        principal_id: Int, nullable => owner.0;
    },
    view! { "sys"."service_contract_message_usages", for (contract, message_type, sent_by) in message_usages;
        service_contract_id: Int, entry_id => contract.0;
        message_type_id: Int => message_type.0;
        is_sent_by_initiator: Bit => sent_by.allows(Role::Initiator);
        is_sent_by_target: Bit => sent_by.allows(Role::Target);
    },
    view! { "sys"."services", for (service, owner) in owned(Class::Service, |database| &database.services);
        name: NAME, binary, entry_name => &*service.name;
        service_id: Int, entry_id => service.id.0;
        principal_id: Int, nullable => owner.0;
        service_queue_id: Int => service.queue.0;
    },
    view! { "sys"."service_contract_usages", for (service, contract) in contract_usages;
        service_id: Int, entry_id => service.0;
        service_contract_id: Int => contract.0;
    },
    view! { "sys"."service_queue_usages", for (service, _) in owned(Class::Service, |database| &database.services);
        service_id: Int, entry_id => service.id.0;
        service_queue_id: Int => service.queue.0;
    },
    object_view! { "service_queues", entry, for (entry, options) in parts(queue_options);
        max_readers: SmallInt, nullable => options.activation.max_readers;
        activation_procedure: SqlType::nvarchar(776), nullable => options.activation.procedure.as_deref();
        execute_as_principal_id: Int, nullable => options.activation.execute_as.map(RunAs::principal_id);
        is_activation_enabled: Bit => options.activation.is_enabled;
        is_receive_enabled: Bit => options.is_enabled;
        is_enqueue_enabled: Bit => options.is_enabled;
        is_retention_enabled: Bit => options.retains;
        is_poison_message_handling_enabled: Bit, nullable => options.handles_poison;
    },
    view! { "sys"."conversation_priorities", for rule in priorities;
        priority_id: Int => rule.id.0;
        name: NAME, entry_name => &*rule.name;
        service_contract_id: Int, nullable => rule.criteria.contract.map(i32::from);
        local_service_id: Int, nullable => rule.criteria.local_service.map(i32::from);
        remote_service_name: LONG_NAME, nullable, binary => rule.criteria.remote_service.as_deref();
        priority: TinyInt => rule.level;
    },
    view! { "sys"."routes", for (route, owner) in owned(Class::Route, |database| &database.routes);
        name: NAME, entry_name => &*route.name;
        route_id: Int, entry_id => route.id.0;
        principal_id: Int, nullable => owner.0;
        remote_service_name: LONG_NAME, nullable, binary => route.options.service.as_deref();
        broker_instance: NAME, nullable => route.options.broker.map(|guid| guid.to_string());
        lifetime: DateTime, nullable => route.options.expires.map(utc_datetime);
        address: LONG_NAME, nullable => route.options.address.as_str();
        mirror_address: LONG_NAME, nullable => route.options.mirror.as_deref();
    },
];

fn priorities(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<Arc<Priority>>> {
    let (database, rights) = (request.database(cx)?, cx.session.rights());
    let sees_all = rights
        .check(&Need { database: database.id, right: Right::AlterPriorities, name: "".into() }, Link::Nobody)
        .is_ok()
        || rights.permits(&database, Permission::ViewDefinition, Securable::DATABASE);
    Ok(request.entries_of(&database.priorities).into_iter().filter(|_| sees_all).cloned().collect())
}

fn message_usages(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(ContractId, MessageTypeId, SentBy)>> {
    let contracts = owned(Class::Contract, |database| &database.contracts)(cx, request)?;
    Ok(contracts
        .iter()
        .flat_map(|(contract, _)| contract.usages.iter().map(|(id, sent_by)| (contract.id, *id, *sent_by)))
        .collect())
}

fn contract_usages(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(ServiceId, ContractId)>> {
    let services = owned(Class::Service, |database| &database.services)(cx, request)?;
    Ok(services.iter().flat_map(|(service, _)| service.contracts.iter().map(|id| (service.id, *id))).collect())
}

fn queue_options(entry: &ListedObject) -> Option<QueueOptions> {
    entry.database.object(entry.id)?.definition.as_queue().cloned()
}
