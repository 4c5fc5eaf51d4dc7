//! CREATE, ALTER and DROP of the broker's objects. Names are looked up as the statement runs.

use std::sync::Arc;
use std::time::Duration;

use duologue_broker::catalog::{RouteOptions, Schema, SentBy, TopicOptions, Validation};
use duologue_broker::{ContractChange, PriorityChange};
use duologue_documents::json;
use duologue_tsql::ast::{self, BrokerDdl, Criterion, ObjectName, PriorityLevel, SecurableClass as Of};
use duologue_txn::catalog::Namespace;
use duologue_txn::catalog::Permission::*;
use duologue_txn::record::Nested;
use duologue_txn::{LockMode, ObjectId, Timestamp};
use duologue_values::{Effect, ErrorKind, Result};

use super::notifications::{create_notification, drop_notifications};
use super::operands::parse_broker_guid;
use super::queue_ddl::{alter_queue, create_queue, find_queue};
use super::schema_collection::{self, AddSchemas};
use super::topics::create_subscription;
use crate::catalog::errors::Numbered;
use crate::catalog::need::Right;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::statements::demands::Demands;
use crate::statements::effects::Effects;
use crate::statements::plan::Plan;
use crate::statements::security::grant::assign_owner;
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;

impl Statement for BrokerDdl {
    fn effects(&self) -> Effects {
        match self {
            Self::DropEventNotifications { .. } => Effects {
                on_error: |error, _| error.is(ErrorKind::NotFound).then_some(Effect::Batch),
                ..Effects::DEFINITIONS
            },
            _ => Effects::DEFINITIONS,
        }
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        match self {
            Self::CreateMessageType { owner, validation, .. } => {
                demands.need_to_create_owned(CreateMessageType, owner);
                demands.need_to_validate_by(validation);
            }
            Self::AlterMessageType { name, validation } => {
                demands.need_on(Alter, Of::MessageType, name);
                demands.need_to_validate_by(validation);
            }
            Self::CreateContract { owner, messages, .. } => {
                demands.need_to_create_owned(CreateContract, owner);
                demands.need_to_list(messages);
            }
            Self::AlterContract { name, added } => {
                demands.need_on(Alter, Of::Contract, name);
                demands.need_to_list(added);
            }
            Self::CreateService { owner, queue, contracts, .. } => {
                demands.need_to_create_owned(CreateService, owner);
                demands.need_to_refer_to(Of::Object, queue);
                contracts
                    .iter()
                    .for_each(|contract| demands.need_to_refer_to(Of::Contract, &ObjectName::bare(contract)));
            }
            Self::AlterService { name, queue, changes, .. } => {
                demands.need_on(Alter, Of::Service, name);
                queue.iter().for_each(|queue| demands.need_to_refer_to(Of::Object, queue));
                for change in changes {
                    if let ast::ContractChange::Add(contract) = change {
                        demands.need_to_refer_to(Of::Contract, &ObjectName::bare(contract));
                    }
                }
            }
            Self::CreateQueue { name, options } => {
                demands.need_to_create(CreateQueue, name);
                demands.need_to_activate(name, options);
            }
            Self::AlterQueue { name, options } => {
                demands.need_to_alter(name);
                demands.need_to_activate(name, options);
            }
            Self::CreateXmlSchemaCollection { name, .. } => demands.need_to_create(CreateXmlSchemas, name),
            Self::AlterXmlSchemaCollection { name, .. } => demands.need_on_named(Alter, Of::XmlSchemaCollection, name),
            Self::CreateRoute { owner, .. } => demands.need_to_create_owned(CreateRoute, owner),
            Self::AlterRoute { name, .. } => demands.need_on(Alter, Of::Route, name),
            Self::CreatePriority { .. } | Self::AlterPriority { .. } | Self::DropPriority(_) => {
                demands.need(demands.database, Right::AlterPriorities, "");
            }
            Self::CreateEventNotification(ast::EventNotification { scope, .. })
            | Self::DropEventNotifications { scope, .. } => match scope {
                ast::EventScope::Queue(queue) => demands.need_to_alter(queue),
                // These have errors of their own, and an owner's right, so they are judged as they run.
                ast::EventScope::Database | ast::EventScope::Server => {}
            },
            Self::DropMessageType(name) => demands.need_to_drop(Of::MessageType, name),
            Self::DropContract(name) => demands.need_to_drop(Of::Contract, name),
            Self::CreateTopic { owner, contract, .. } => {
                demands.need_to_create_owned(CreateService, owner);
                contract
                    .iter()
                    .for_each(|contract| demands.need_to_refer_to(Of::Contract, &ObjectName::bare(contract)));
            }
            // It also needs what BEGIN DIALOG does, which it asks for as it runs.
            Self::CreateSubscription(new) => demands.need_on(Alter, Of::Service, &new.service),
            Self::DropSubscription(name) => {
                let (catalog, current) = demands.catalog();
                let service = catalog
                    .database(current)
                    .ok()
                    .and_then(|its| its.services.get(its.subscriptions.named(name)?.service));
                demands.need_on(Alter, Of::Service, service.map_or("", |service| &service.name));
            }
            Self::DropService(name) | Self::DropTopic(name) => demands.need_to_drop(Of::Service, name),
            Self::DropRoute(name) => demands.need_to_drop(Of::Route, name),
            Self::DropQueue(name) => demands.need_to_drop_object(Namespace::OBJECTS, name),
            Self::DropXmlSchemaCollection(name) => demands.need_to_drop_object(Namespace::XML_SCHEMA_COLLECTIONS, name),
        }
    }

    fn variables(&self, _: Usage<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        match self {
            Self::CreateXmlSchemaCollection { name, schemas } => AddSchemas::bind(binder, name, schemas, true),
            Self::AlterXmlSchemaCollection { name, added } => AddSchemas::bind(binder, name, added, false),
            _ => Ok(Plan::new(self.clone(), define)),
        }
    }
}

async fn define(statement: &BrokerDdl, cx: &mut Context<'_>) -> Result<()> {
    apply(cx, statement).await?;
    match statement {
        BrokerDdl::CreateMessageType { name, owner, .. } => assign_owner(cx, Of::MessageType, name, owner).await,
        BrokerDdl::CreateContract { name, owner, .. } => assign_owner(cx, Of::Contract, name, owner).await,
        BrokerDdl::CreateService { name, owner, .. } | BrokerDdl::CreateTopic { name, owner, .. } => {
            assign_owner(cx, Of::Service, name, owner).await
        }
        BrokerDdl::CreateRoute { name, owner, .. } => assign_owner(cx, Of::Route, name, owner).await,
        _ => Ok(()),
    }
}

async fn apply(cx: &mut Context<'_>, statement: &BrokerDdl) -> Result<()> {
    let database = cx.session.database.id;
    match statement {
        BrokerDdl::CreateMessageType { name, validation, .. } => {
            let validation = validation_of(cx, validation).await?;
            cx.transaction().create_message_type(database, name, validation).await
        }
        BrokerDdl::AlterMessageType { name, validation } => {
            let validation = validation_of(cx, validation).await?;
            cx.transaction().alter_message_type(database, name, validation).await
        }
        BrokerDdl::DropMessageType(name) => cx.transaction().drop_message_type(database, name).await,
        BrokerDdl::CreateContract { name, messages, .. } => {
            cx.transaction().create_contract(database, name, &usages(messages)).await
        }
        BrokerDdl::AlterContract { name, added } => {
            cx.transaction().widen_contract(database, name, &usages(added)).await
        }
        BrokerDdl::DropContract(name) => cx.transaction().drop_contract(database, name).await,
        BrokerDdl::CreateQueue { name, options } => return create_queue(cx, name, options).await,
        BrokerDdl::AlterQueue { name, options } => return alter_queue(cx, name, options).await,
        BrokerDdl::DropQueue(name) => {
            let (database, queue) = find_queue(cx, name)?;
            cx.transaction().drop_object(database, queue).await
        }
        BrokerDdl::CreateService { name, queue, contracts, .. } => {
            let (queue, contracts) = (own_queue(cx, queue)?, contracts.iter().map(String::as_str).collect::<Vec<_>>());
            cx.transaction().create_service(database, name, queue, &contracts).await
        }
        BrokerDdl::AlterService { name, queue, changes, idle_timeout } => {
            if let Some(timeout) = *idle_timeout {
                let timeout = limit::<u32>("IDLE_TIMEOUT", timeout)?.map(|seconds| Duration::from_secs(seconds.into()));
                cx.transaction().set_idle_timeout(database, name, timeout).await.numbered()?;
                if queue.is_none() && changes.is_empty() {
                    return Ok(());
                }
            }
            let queue = queue.as_ref().map(|queue| own_queue(cx, queue)).transpose()?;
            let changes: Vec<_> = changes.iter().map(contract_change).collect();
            cx.transaction().alter_service(database, name, queue, &changes).await
        }
        BrokerDdl::DropService(name) => cx.transaction().drop_service(database, name).await,
        BrokerDdl::CreateTopic { name, contract, retention, keeps_last, .. } => {
            let options = TopicOptions {
                retention: Duration::from_secs(retention.unwrap_or(0).into()),
                keeps_last: keeps_last.unwrap_or(false),
            };
            cx.transaction().create_topic(database, name, contract.as_deref().unwrap_or("DEFAULT"), options).await
        }
        BrokerDdl::DropTopic(name) => cx.transaction().drop_topic(database, name).await,
        BrokerDdl::CreateSubscription(written) => return create_subscription(cx, written).await,
        BrokerDdl::DropSubscription(name) => cx.transaction().drop_subscription(database, name).await,
        BrokerDdl::CreatePriority { name, options } => {
            cx.transaction().create_priority(database, name, &priority_change(options)).await
        }
        BrokerDdl::AlterPriority { name, options } => {
            cx.transaction().alter_priority(database, name, &priority_change(options)).await
        }
        BrokerDdl::DropPriority(name) => cx.transaction().drop_priority(database, name).await,
        BrokerDdl::CreateRoute { name, options, .. } => {
            let mut route = RouteOptions::default();
            route_change(options, cx.now().into())?(&mut route);
            cx.transaction().create_route(database, name, route).await
        }
        BrokerDdl::AlterRoute { name, options } => {
            let change = route_change(options, cx.now().into())?;
            cx.transaction().alter_route(database, name, change).await
        }
        BrokerDdl::DropRoute(name) => cx.transaction().drop_route(database, name).await,
        BrokerDdl::CreateXmlSchemaCollection { .. } | BrokerDdl::AlterXmlSchemaCollection { .. } => {
            unreachable!("these have an operand, so they are bound as `AddSchemas`")
        }
        BrokerDdl::DropXmlSchemaCollection(name) => return schema_collection::drop_collection(cx, name).await,
        BrokerDdl::CreateEventNotification(notification) => return create_notification(cx, notification).await,
        BrokerDdl::DropEventNotifications { names, scope } => return drop_notifications(cx, names, scope).await,
    }
    .numbered()
}

async fn validation_of(cx: &mut Context<'_>, validation: &ast::Validation) -> Result<Validation> {
    match validation {
        ast::Validation::None => Ok(Validation::None),
        ast::Validation::Empty => Ok(Validation::Empty),
        ast::Validation::WellFormedXml => Ok(Validation::WellFormedXml),
        ast::Validation::ValidXml(name) => {
            Ok(Validation::ValidXml(schema_collection::lock(cx, name, LockMode::Shared).await?))
        }
        ast::Validation::WellFormedJson => Ok(Validation::WellFormedJson),
        ast::Validation::ValidJson(schema) => {
            json::Schema::compile(schema).map(|_| Validation::ValidJson(Nested(Arc::new(Schema::new(schema.clone())))))
        }
    }
}

pub(super) fn limit<T: TryFrom<i64>>(option: &str, written: ast::Limit) -> Result<Option<T>> {
    match written {
        ast::Limit::Off => Ok(None),
        ast::Limit::At(number) => positive(option, number).map(Some),
    }
}

pub(crate) fn positive<T: TryFrom<i64>>(option: &str, number: i64) -> Result<T> {
    let refusal =
        || ErrorKind::BadBrokerLimit.with(format!("{option} must be 1 or more and fit its type, not {number}."));
    T::try_from(number).ok().filter(|_| number > 0).ok_or_else(refusal)
}

fn usages(messages: &[ast::ContractMessage]) -> Vec<(&str, SentBy)> {
    messages.iter().map(|each| (each.message_type.as_str(), sent_by(each.sent_by))).collect()
}

fn sent_by(sent_by: ast::SentBy) -> SentBy {
    match sent_by {
        ast::SentBy::Initiator => SentBy::Initiator,
        ast::SentBy::Target => SentBy::Target,
        ast::SentBy::Any => SentBy::Any,
    }
}

fn contract_change(change: &ast::ContractChange) -> ContractChange<'_> {
    match change {
        ast::ContractChange::Add(contract) => ContractChange::Add(contract),
        ast::ContractChange::Drop(contract) => ContractChange::Drop(contract),
    }
}

fn priority_change(options: &ast::PriorityOptions) -> PriorityChange<'_> {
    fn name(criterion: &Criterion) -> Option<&str> {
        match criterion {
            Criterion::Any => None,
            Criterion::Named(name) => Some(name),
        }
    }
    PriorityChange {
        contract: options.contract.as_ref().map(name),
        local_service: options.local_service.as_ref().map(name),
        remote_service: options.remote_service.as_ref().map(name),
        level: options.level.map(|level| match level {
            PriorityLevel::Default => duologue_broker::catalog::Priority::DEFAULT_LEVEL.into(),
            PriorityLevel::Level(level) => level,
        }),
    }
}

/// Sets the options that are written, and leaves the others.
fn route_change(written: &ast::RouteOptions, now: Timestamp) -> Result<impl FnOnce(&mut RouteOptions) + '_> {
    let broker = written.broker_instance.as_deref().map(parse_broker_guid).transpose()?;
    let expires = written.lifetime.map(|seconds| match i32::try_from(seconds) {
        Ok(1..) => Ok(now.plus(Duration::from_secs(seconds.unsigned_abs()))),
        _ => {
            Err(ErrorKind::BadRouteLifetime.with(format!("A route's LIFETIME must be from 1 to {} seconds.", i32::MAX)))
        }
    });
    let expires = expires.transpose()?;
    Ok(move |route: &mut RouteOptions| {
        route.service = written.service_name.clone().or(route.service.take());
        route.broker = broker.or(route.broker);
        route.mirror = written.mirror_address.clone().or(route.mirror.take());
        route.expires = expires.or(route.expires);
        written.address.iter().for_each(|address| route.address.clone_from(address));
    })
}

fn own_queue(cx: &Context<'_>, name: &ObjectName) -> Result<ObjectId> {
    match find_queue(cx, name)? {
        (database, queue) if database == cx.session.database.id => Ok(queue),
        _ => {
            Err(ErrorKind::NotFound
                .with(format!("A service's queue must be in its own database, and '{name}' is not.")))
        }
    }
}
