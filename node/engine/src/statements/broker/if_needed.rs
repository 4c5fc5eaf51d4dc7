//! IF NOT EXISTS and IF EXISTS, for the broker's objects.

use duologue_broker::catalog::Listener;
use duologue_tsql::ast::{
    BrokerDdl, EndpointDdl, EventScope, ObjectName, SecurableClass, SecurableName, SecurityDdl, StatementKind,
};
use duologue_txn::DatabaseId;
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result};

use crate::catalog::names;
use crate::catalog::securable::{self, MISSING};
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::state::State;
use crate::statements::demands::Demands;
use crate::statements::effects::Effects;
use crate::statements::plan::Plan;
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;

/// A CREATE or a DROP, and the statement that it stands for.
pub(crate) struct IfNeeded<'a>(pub &'a StatementKind, pub &'a dyn Statement);

impl Statement for IfNeeded<'_> {
    fn effects(&self) -> Effects {
        self.1.effects()
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        self.1.rights(demands);
    }

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        self.1.variables(usage)
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        let plans = match self.0 {
            StatementKind::BrokerDdl(drop) if let BrokerDdl::DropEventNotifications { names, scope } = &**drop => {
                let each = names
                    .iter()
                    .map(|name| BrokerDdl::DropEventNotifications { names: vec![name.clone()], scope: scope.clone() });
                each.map(|drop| Ok((drop.bind(binder)?, StatementKind::BrokerDdl(Box::new(drop)))))
                    .collect::<Result<_>>()?
            }
            syntax => vec![(self.1.bind(binder)?, syntax.clone())],
        };
        Ok(Plan::new(plans, run))
    }
}

async fn run(plans: &Vec<(Plan, StatementKind)>, cx: &mut Context<'_>) -> Result<()> {
    for (plan, syntax) in plans {
        if is_needed(syntax, cx.session)
            && let Err(error) = plan.execute(cx).await
        {
            // Another transaction may have done the same while this one waited for the name.
            let is_overtaken = [ErrorKind::ObjectExists, ErrorKind::NotFound, ErrorKind::UnknownObject]
                .into_iter()
                .any(|kind| error.is(kind));
            if !is_overtaken || is_needed(syntax, cx.session) {
                return Err(error);
            }
        }
    }
    Ok(())
}

pub(crate) fn is_needed(syntax: &StatementKind, session: &State) -> bool {
    use BrokerDdl as B;
    use SecurableClass as Of;
    let (catalog, here) = (session.catalog(), session.here());
    let Ok(database) = catalog.database(here.database) else { return true };
    let has_object = |class, name: &ObjectName| {
        securable::find(&catalog, here, &SecurableName { class, name: name.clone() }).1.id != MISSING
    };
    let has = |class, name: &str| has_object(class, &ObjectName::bare(name));
    // What stands under the name where it would be created, if it is of the kind.
    let has_queue = |name| {
        names::place_object(&catalog, here, name).is_ok_and(|(database, place)| {
            catalog.database(database).is_ok_and(|its| {
                its.objects.looked_up(&place.lookup_name()).is_some_and(|its| its.definition.as_queue().is_some())
            })
        })
    };
    let has_service =
        |name: &str, is_topic| database.services.named(name).is_some_and(|its| its.topic.is_some() == is_topic);
    let has_notification = |name: &str, scope: &EventScope| match scope {
        EventScope::Queue(queue) => names::find_object(&catalog, here, queue).is_some_and(|(_, queue)| {
            queue
                .definition
                .as_queue()
                .is_some_and(|its| its.notifications.iter().any(|its| same_name(&its.name, name)))
        }),
        EventScope::Database => database.listeners.looked_up(&Listener::lookup(false, name)).is_some(),
        EventScope::Server => catalog
            .database(DatabaseId::MSDB)
            .is_ok_and(|msdb| msdb.listeners.looked_up(&Listener::lookup(true, name)).is_some()),
    };
    match syntax {
        StatementKind::BrokerDdl(statement) => match &**statement {
            B::CreateMessageType { name, .. } => !has(Of::MessageType, name),
            B::DropMessageType(name) => has(Of::MessageType, name),
            B::CreateXmlSchemaCollection { name, .. } => !has_object(Of::XmlSchemaCollection, name),
            B::DropXmlSchemaCollection(name) => has_object(Of::XmlSchemaCollection, name),
            B::CreateContract { name, .. } => !has(Of::Contract, name),
            B::DropContract(name) => has(Of::Contract, name),
            B::CreateQueue { name, .. } => !has_queue(name),
            B::DropQueue(name) => has_object(Of::Object, name),
            B::CreateService { name, .. } => !has_service(name, false),
            B::CreateTopic { name, .. } => !has_service(name, true),
            B::DropService(name) => has(Of::Service, name),
            B::DropTopic(name) => has_service(name, true),
            B::CreateSubscription(new) => database.subscriptions.named(&new.name).is_none(),
            B::DropSubscription(name) => database.subscriptions.named(name).is_some(),
            B::CreatePriority { name, .. } => database.priorities.named(name).is_none(),
            B::DropPriority(name) => database.priorities.named(name).is_some(),
            B::CreateRoute { name, .. } => !has(Of::Route, name),
            B::DropRoute(name) => has(Of::Route, name),
            B::CreateEventNotification(new) => !has_notification(&new.name, &new.scope),
            B::DropEventNotifications { names, scope } => names.iter().any(|name| has_notification(name, scope)),
            _ => true,
        },
        StatementKind::SecurityDdl(statement) => match &**statement {
            SecurityDdl::CreateBinding { name, .. } => !has(Of::Binding, name),
            SecurityDdl::DropBinding(name) => has(Of::Binding, name),
            _ => true,
        },
        StatementKind::EndpointDdl(statement) => match &**statement {
            EndpointDdl::Create { name, .. } => !has(Of::Endpoint, name),
            EndpointDdl::Drop(name) => has(Of::Endpoint, name),
            EndpointDdl::Alter { .. } => true,
        },
        _ => true,
    }
}
