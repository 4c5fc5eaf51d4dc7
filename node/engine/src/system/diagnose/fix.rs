//! Every fix that diagnose offers: its statements, and what it loses.
//!
//! A fix runs as it is printed, whatever its names hold, and beside the other fixes of its diagnosis.

use std::fmt::Display;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use duologue_broker::catalog::{RouteOptions, SentBy, ValidationClass};
use duologue_broker::{GroupId, Handle, NodeName, ServiceId};
use duologue_txn::TransactionId;
use duologue_txn::names::bracketed;
use duologue_values::is_control;
use strum::{EnumDiscriminants, EnumIter};

use crate::catalog::object::Object;
use crate::catalog::{Database, names};

const FORWARDING: &str = "FOR SERVICE_BROKER (MESSAGE_FORWARDING = ENABLED)";
const SYSTEM_TYPES: &str = "http://schemas.microsoft.com/SQL/ServiceBroker";

pub(super) type Usage = (Arc<str>, SentBy);

/// The tests match on its kinds, and so need a trial beside healthy dialogs for each.
#[derive(EnumDiscriminants)]
#[strum_discriminants(name(FixKind), vis(pub), derive(EnumIter))]
pub(super) enum Fix<'a> {
    EnableBroker,
    LiftHeldLimit,
    StartEndpoint(&'a str),
    EnableForwarding(&'a str),
    CreateForwarder {
        port: u16,
    },
    CreateRoutes(Vec<(String, RouteOptions)>),
    ReaddressRoute {
        route: &'a str,
        address: String,
    },
    CreateService {
        service: &'a str,
        queue: String,
        contract: Option<&'a str>,
    },
    CreateMessageType(&'a str, ValidationClass),
    ChangeValidation(&'a str, ValidationClass),
    CreateContract {
        contract: &'a str,
        usages: Vec<Usage>,
        service: &'a str,
    },
    WidenContract {
        contract: &'a str,
        usages: Vec<Usage>,
    },
    AcceptContract {
        contract: &'a str,
        service: &'a str,
    },
    GrantSend {
        service: &'a str,
        to: Grantee<'a>,
    },
    /// It also makes the queue call a reader again.
    EnableQueue(&'a Object),
    /// For one that rollbacks have switched off.
    RetryQueue(&'a Object),
    EnableActivation {
        queue: &'a Object,
        adds_reader: bool,
    },
    LiftQueueLimit(&'a Object),
    ResumeGroup(GroupId),
    KillSession {
        session: u16,
        transaction: TransactionId,
    },
    EndConversation(Handle),
    EndLeaked {
        service: ServiceId,
        queue: &'a Object,
    },
}

pub(super) enum Grantee<'a> {
    Public,
    User(&'a str),
    Node(&'a NodeName),
}

impl Fix<'_> {
    /// The end of a sentence that begins "The fix loses".
    pub fn loss(&self) -> Option<&'static str> {
        match self {
            Self::LiftHeldLimit | Self::LiftQueueLimit(_) => Some("that limit"),
            Self::ReaddressRoute { .. } => Some("the route's present address"),
            Self::ChangeValidation(..) => {
                Some("the validation that is here, with any schema, and holds what others send under it from then on")
            }
            Self::GrantSend { to: Grantee::Public, .. } => {
                Some("the service's protection, since any database of the cluster may then begin dialogs with it")
            }
            Self::KillSession { .. } => Some("that session's connection, and all that its transaction has done"),
            Self::EndConversation(_) => Some(
                "this end of the conversation and any unread Error, and its unread and undelivered messages become dead letters",
            ),
            Self::EndLeaked { .. } => Some(
                "those endpoints with their unread EndDialogs and Errors, and their undelivered messages become dead letters",
            ),
            Self::EnableBroker => {
                Some("its dialogs if the database has been moved to another node, and otherwise nothing")
            }
            Self::StartEndpoint(_)
            | Self::EnableForwarding(_)
            | Self::CreateForwarder { .. }
            | Self::CreateRoutes(_)
            | Self::CreateService { .. }
            | Self::CreateMessageType(..)
            | Self::CreateContract { .. }
            | Self::WidenContract { .. }
            | Self::AcceptContract { .. }
            | Self::GrantSend { .. }
            | Self::EnableQueue(_)
            | Self::RetryQueue(_)
            | Self::EnableActivation { .. }
            | Self::ResumeGroup(_) => None,
        }
    }

    pub fn batch(&self, database: &Database) -> String {
        printable(format!("USE {}; {};", bracketed(&database.name), self.statements(database)))
    }

    fn statements(&self, database: &Database) -> String {
        let alter_queue = |queue, change| format!("ALTER QUEUE {} WITH {change}", full_name(database, queue));
        match self {
            Self::EnableBroker => "ALTER DATABASE CURRENT SET ENABLE_BROKER".to_owned(),
            Self::LiftHeldLimit => "ALTER DATABASE CURRENT SET MAX_HELD_MESSAGES OFF".to_owned(),
            Self::StartEndpoint(name) => format!("ALTER ENDPOINT {} STATE = STARTED", bracketed(name)),
            Self::EnableForwarding(name) => format!("ALTER ENDPOINT {} {FORWARDING}", bracketed(name)),
            Self::CreateForwarder { port } => {
                format!("CREATE ENDPOINT Forwarder STATE = STARTED AS TCP (LISTENER_PORT = {port}) {FORWARDING}")
            }
            Self::CreateRoutes(routes) => {
                let each = routes.iter().map(|(name, route)| unless_in("routes", name, create_route(name, route)));
                each.collect::<Vec<_>>().join("; ")
            }
            Self::ReaddressRoute { route, address } => {
                format!("ALTER ROUTE {} WITH ADDRESS = {}", bracketed(route), literal(address))
            }
            Self::CreateService { service, queue, contract } => {
                let queue = format!("[dbo].{}", bracketed(queue));
                let contract = contract.map(|name| format!(" ({})", bracketed(name))).unwrap_or_default();
                let create = format!("CREATE SERVICE {} ON QUEUE {queue}{contract}", bracketed(service));
                let create = unless_in("services", service, create);
                format!("IF OBJECT_ID({}) IS NULL CREATE QUEUE {queue}; {create}", literal(&queue))
            }
            Self::CreateMessageType(name, class) => format!("CREATE {}", message_type(name, *class)),
            Self::ChangeValidation(name, class) => format!("ALTER {}", message_type(name, *class)),
            Self::CreateContract { contract, usages, service } => {
                let create = format!("CREATE CONTRACT {} ({})", bracketed(contract), usage_list(usages));
                format!("{}; {}", unless_in("service_contracts", contract, create), accept(service, contract))
            }
            Self::WidenContract { contract, usages } => {
                format!("ALTER CONTRACT {} ADD ({})", bracketed(contract), usage_list(usages))
            }
            Self::AcceptContract { contract, service } => accept(service, contract),
            Self::GrantSend { service, to } => {
                let grantee = match to {
                    Grantee::Public => bracketed("public"),
                    Grantee::User(user) => bracketed(user),
                    Grantee::Node(node) => format!("NODE {}", bracketed(node.as_str())),
                };
                format!("GRANT SEND ON SERVICE::{} TO {grantee}", bracketed(service))
            }
            Self::EnableQueue(queue) => alter_queue(queue, "STATUS = ON"),
            Self::RetryQueue(queue) => {
                alter_queue(queue, "STATUS = ON, POISON_MESSAGE_HANDLING (STATUS = ON, ACTION = RETRY)")
            }
            Self::EnableActivation { queue, adds_reader: false } => alter_queue(queue, "ACTIVATION (STATUS = ON)"),
            Self::EnableActivation { queue, adds_reader: true } => {
                alter_queue(queue, "ACTIVATION (STATUS = ON, MAX_QUEUE_READERS = 1)")
            }
            Self::LiftQueueLimit(queue) => alter_queue(queue, "MAX_MESSAGES = OFF"),
            Self::ResumeGroup(group) => format!("RESUME CONVERSATION GROUP '{group}'"),
            // By the time that it is run, the number may be another session's, or the session at other work.
            Self::KillSession { session, transaction } => format!(
                "IF EXISTS (SELECT * FROM sys.dm_tran_session_transactions \
                 WHERE session_id = {session} AND transaction_id = {}) KILL {session}",
                transaction.0
            ),
            Self::EndConversation(handle) => format!("END CONVERSATION '{handle}'"),
            Self::EndLeaked { service, queue } => format!(
                "END CONVERSATIONS WHERE service_id = {} AND state IN ('DI', 'ER') AND conversation_handle NOT IN \
                 (SELECT conversation_handle FROM {} \
                 WHERE message_type_name NOT IN (N'{SYSTEM_TYPES}/EndDialog', N'{SYSTEM_TYPES}/Error'))",
                service.0,
                full_name(database, queue),
            ),
        }
    }
}

/// A short mark that tells apart what two fixes make, and is the same if they make the same.
pub(super) fn tag(of: impl Hash) -> String {
    format!("{:08x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(of) as u32)
}

/// A terminal shows a control character as other text, and a script replaces `$(name)`. A batch that has either is
/// put together from pieces that have neither.
fn printable(batch: String) -> String {
    if !batch.contains(is_control) && !batch.contains("$(") {
        return batch;
    }
    let spell = |each| if is_control(each) { format!("' + NCHAR({}) + N'", u32::from(each)) } else { each.into() };
    let pieces: String = literal(&batch).replace("$(", "$' + N'(").chars().map(spell).collect();
    let variable = format!("@fix_{}", tag(&batch));
    format!("DECLARE {variable} nvarchar(max) = CAST(N'' AS nvarchar(max)) + {pieces}; EXEC ({variable});")
}

/// For what the fixes of two findings may both need.
fn unless_in(view: &str, name: &str, statement: String) -> String {
    format!("IF NOT EXISTS (SELECT * FROM sys.{view} WHERE name = {}) {statement}", literal(name))
}

pub(super) fn create_route(name: &str, route: &RouteOptions) -> String {
    let broker = route.broker.map(|broker| broker.to_string());
    let options = [
        ("SERVICE_NAME", route.service.as_ref()),
        ("BROKER_INSTANCE", broker.as_ref()),
        ("ADDRESS", Some(&route.address)),
        ("MIRROR_ADDRESS", route.mirror.as_ref()),
    ];
    let written: Vec<_> =
        options.iter().filter_map(|(option, value)| Some(format!("{option} = {}", literal((*value)?)))).collect();
    format!("CREATE ROUTE {} WITH {}", bracketed(name), written.join(", "))
}

fn message_type(name: &str, class: ValidationClass) -> String {
    let prefix = if matches!(class, ValidationClass::Xml | ValidationClass::Json) { "WELL_FORMED_" } else { "" };
    format!("MESSAGE TYPE {} VALIDATION = {prefix}{}", bracketed(name), class.name())
}

fn usage_list(usages: &[Usage]) -> String {
    let usage = |(name, sent_by): &Usage| {
        let sender = match sent_by {
            SentBy::Initiator => "INITIATOR",
            SentBy::Target => "TARGET",
            SentBy::Any => "ANY",
        };
        format!("{} SENT BY {sender}", bracketed(name))
    };
    usages.iter().map(usage).collect::<Vec<_>>().join(", ")
}

fn accept(service: &str, contract: &str) -> String {
    format!("ALTER SERVICE {} (ADD CONTRACT {})", bracketed(service), bracketed(contract))
}

fn literal(text: impl Display) -> String {
    format!("N'{}'", text.to_string().replace('\'', "''"))
}

fn full_name(database: &Database, object: &Object) -> String {
    let schema = names::schema_name(database, object.name.schema).unwrap_or("dbo");
    format!("{}.{}", bracketed(schema), bracketed(&object.name.name))
}
