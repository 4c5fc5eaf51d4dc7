//! CREATE, ALTER and DROP of the broker's objects.

use super::{Parser, Result};
use crate::ast::{
    Activation, ActivationOptions, BrokerDdl, ContractChange, ContractMessage, CreateSubscription, Criterion, Limit,
    PoisonHandling, PriorityLevel, PriorityOptions, QueueOptions, RouteOptions, SentBy, StatementKind, Validation,
};
use crate::lexer::Kind;

/// Of the broker's objects.
const KINDS: [&str; 12] = [
    "MESSAGE TYPE",
    "XML SCHEMA COLLECTION",
    "CONTRACT",
    "QUEUE",
    "SERVICE",
    "BROKER PRIORITY",
    "ROUTE",
    "EVENT NOTIFICATION",
    "TOPIC",
    "SUBSCRIPTION",
    "REMOTE SERVICE BINDING",
    "ENDPOINT",
];

impl Parser<'_> {
    /// After CREATE.
    pub(super) fn create_broker_object(&mut self) -> Result<BrokerDdl> {
        if self.eat_to_create("MESSAGE TYPE") {
            let (name, owner) = (self.name()?, self.owner()?);
            let validation = self.after("VALIDATION", Self::validation)?.unwrap_or(Validation::None);
            Ok(BrokerDdl::CreateMessageType { name, owner, validation })
        } else if self.eat_to_create("XML SCHEMA COLLECTION") {
            let name = self.local_name()?;
            self.expect("AS")?;
            Ok(BrokerDdl::CreateXmlSchemaCollection { name, schemas: self.expr()? })
        } else if self.eat_to_create("CONTRACT") {
            let (name, owner) = (self.name()?, self.owner()?);
            Ok(BrokerDdl::CreateContract { name, owner, messages: self.parenthesized_list(Self::contract_message)? })
        } else if self.eat_to_create("QUEUE") {
            let name = self.object_name()?;
            let options = if self.eat_with_options() { self.queue_options(true)? } else { QueueOptions::default() };
            self.filegroup("ON")?;
            Ok(BrokerDdl::CreateQueue { name, options })
        } else if self.eat_to_create("SERVICE") {
            let (name, owner) = (self.name()?, self.owner()?);
            self.expect("ON QUEUE")?;
            Ok(BrokerDdl::CreateService { name, owner, queue: self.object_name()?, contracts: self.optional_names()? })
        } else if self.eat_to_create("BROKER PRIORITY") {
            let name = self.name()?;
            self.expect("FOR CONVERSATION")?;
            // SET without a parenthesis begins the next statement.
            let options = if self.at("SET (") { self.priority_options()? } else { PriorityOptions::default() };
            Ok(BrokerDdl::CreatePriority { name, options })
        } else if self.eat_to_create("ROUTE") {
            let (name, owner, options) = (self.name()?, self.owner()?, self.route_options()?);
            if options.address.is_none() {
                return Err(self.syntax_error("ADDRESS among the route's options"));
            }
            Ok(BrokerDdl::CreateRoute { name, owner, options })
        } else if self.eat_to_create("EVENT NOTIFICATION") {
            self.event_notification().map(BrokerDdl::CreateEventNotification)
        } else if self.eat_to_create("TOPIC") {
            self.create_topic()
        } else if self.eat_to_create("SUBSCRIPTION") {
            self.create_subscription().map(BrokerDdl::CreateSubscription)
        } else {
            Err(self.expected("a kind of object to create"))
        }
    }

    /// After ALTER.
    pub(super) fn alter_broker_object(&mut self) -> Result<BrokerDdl> {
        if self.eat("MESSAGE TYPE") {
            let name = self.name()?;
            self.expect("VALIDATION")?;
            Ok(BrokerDdl::AlterMessageType { name, validation: self.validation()? })
        } else if self.eat("XML SCHEMA COLLECTION") {
            let name = self.local_name()?;
            self.expect("ADD")?;
            Ok(BrokerDdl::AlterXmlSchemaCollection { name, added: self.expr()? })
        } else if self.eat("CONTRACT") {
            let name = self.name()?;
            self.refuse("ALTER CONTRACT with ", &["DROP"])?;
            self.expect("ADD")?;
            Ok(BrokerDdl::AlterContract { name, added: self.parenthesized_list(Self::contract_message)? })
        } else if self.eat("QUEUE") {
            Ok(BrokerDdl::AlterQueue { name: self.object_name()?, options: self.queue_changes()? })
        } else if self.eat("SERVICE") {
            let name = self.name()?;
            let queue = self.after("ON QUEUE", Self::object_name)?;
            let changes = if self.at("(") { self.parenthesized_list(Self::contract_change)? } else { Vec::new() };
            let idle_timeout = self.after("WITH IDLE_TIMEOUT", |p| p.expect("=").and_then(|()| p.limit()))?;
            Ok(BrokerDdl::AlterService { name, queue, changes, idle_timeout })
        } else if self.eat("BROKER PRIORITY") {
            let name = self.name()?;
            self.expect("FOR CONVERSATION")?;
            Ok(BrokerDdl::AlterPriority { name, options: self.priority_options()? })
        } else if self.eat("ROUTE") {
            Ok(BrokerDdl::AlterRoute { name: self.name()?, options: self.route_options()? })
        } else {
            self.refuse("ALTER ", &["TOPIC", "SUBSCRIPTION"])?;
            Err(self.expected("a kind of object that can be altered"))
        }
    }

    /// After DROP.
    pub(super) fn drop_broker_object(&mut self) -> Result<BrokerDdl> {
        if self.eat_to_drop("MESSAGE TYPE") {
            self.name().map(BrokerDdl::DropMessageType)
        } else if self.eat_to_drop("XML SCHEMA COLLECTION") {
            self.local_name().map(BrokerDdl::DropXmlSchemaCollection)
        } else if self.eat_to_drop("CONTRACT") {
            self.name().map(BrokerDdl::DropContract)
        } else if self.eat_to_drop("QUEUE") {
            self.object_name().map(BrokerDdl::DropQueue)
        } else if self.eat_to_drop("SERVICE") {
            self.name().map(BrokerDdl::DropService)
        } else if self.eat_to_drop("BROKER PRIORITY") {
            self.name().map(BrokerDdl::DropPriority)
        } else if self.eat_to_drop("ROUTE") {
            self.name().map(BrokerDdl::DropRoute)
        } else if self.eat_to_drop("EVENT NOTIFICATION") {
            Ok(BrokerDdl::DropEventNotifications { names: self.list(Self::name)?, scope: self.event_scope()? })
        } else if self.eat_to_drop("TOPIC") {
            self.name().map(BrokerDdl::DropTopic)
        } else if self.eat_to_drop("SUBSCRIPTION") {
            self.name().map(BrokerDdl::DropSubscription)
        } else {
            Err(self.expected("a kind of object to drop"))
        }
    }

    pub(super) fn eat_to_create(&mut self, kind: &str) -> bool {
        self.eat(kind).then(|| self.eat("IF NOT EXISTS")).is_some()
    }

    pub(super) fn eat_to_drop(&mut self, kind: &str) -> bool {
        self.eat(kind).then(|| self.eat("IF EXISTS")).is_some()
    }

    /// At a CREATE or a DROP. The rule passes over the condition.
    pub(super) fn if_needed(
        &mut self,
        condition: &str,
        rule: fn(&mut Self) -> Result<StatementKind>,
    ) -> Result<StatementKind> {
        let is_conditional = KINDS
            .iter()
            .any(|kind| self.next_is(kind) && self.is_at(self.position + 1 + kind.split(' ').count(), condition));
        rule(self)
            .map(|statement| if is_conditional { StatementKind::IfNeeded(Box::new(statement)) } else { statement })
    }

    fn create_topic(&mut self) -> Result<BrokerDdl> {
        let (name, owner, contract) = (self.name()?, self.owner()?, self.after("ON CONTRACT", Self::name)?);
        let (mut retention, mut keeps_last) = (None, None);
        if self.eat_with_options() {
            self.named_options(&["RETENTION", "KEEP_LAST"], |p, name| match name {
                "RETENTION" => p.option(&mut retention, Self::integer),
                _ => p.option(&mut keeps_last, Self::on_or_off),
            })?;
        }
        Ok(BrokerDdl::CreateTopic { name, owner, contract, retention, keeps_last })
    }

    fn create_subscription(&mut self) -> Result<CreateSubscription> {
        use crate::ast::SubscriptionStart::{Last, New, Oldest};
        let name = self.name()?;
        self.expect("ON TOPIC")?;
        let (topic, broker_instance) = (self.string()?, self.after(",", Self::string)?);
        self.expect("TO SERVICE")?;
        let (service, contract, mut subject, mut start) =
            (self.name()?, self.after("ON CONTRACT", Self::name)?, None, None);
        if self.eat_with_options() {
            self.named_options(&["SUBJECT", "START"], |p, name| match name {
                "SUBJECT" => p.option(&mut subject, Self::string),
                _ => p.option(&mut start, |p| p.expect_one(&[("NEW", New), ("OLDEST", Oldest), ("LAST", Last)])),
            })?;
        }
        Ok(CreateSubscription { name, topic, broker_instance, service, contract, subject, start })
    }

    fn seconds(&mut self) -> Result<f64> {
        let is_number = matches!(self.kind(), Kind::Integer | Kind::Decimal | Kind::Float);
        let seconds = self
            .text_at(self.position)
            .parse()
            .ok()
            .filter(|_| is_number)
            .ok_or_else(|| self.expected("a number of seconds"))?;
        self.advance();
        Ok(seconds)
    }

    /// After VALIDATION.
    fn validation(&mut self) -> Result<Validation> {
        self.expect("=")?;
        if self.eat("NONE") {
            Ok(Validation::None)
        } else if self.eat("EMPTY") {
            Ok(Validation::Empty)
        } else if self.eat("WELL_FORMED_XML") {
            Ok(Validation::WellFormedXml)
        } else if self.eat("VALID_XML") {
            self.expect("WITH SCHEMA COLLECTION")?;
            self.local_name().map(Validation::ValidXml)
        } else if self.eat("WELL_FORMED_JSON") {
            Ok(Validation::WellFormedJson)
        } else if self.eat("VALID_JSON") {
            self.expect("WITH SCHEMA =")?;
            self.string().map(Validation::ValidJson)
        } else {
            Err(self.expected("NONE, EMPTY, WELL_FORMED_XML, VALID_XML, WELL_FORMED_JSON or VALID_JSON"))
        }
    }

    fn limit(&mut self) -> Result<Limit> {
        if self.eat("OFF") { Ok(Limit::Off) } else { self.integer().map(Limit::At) }
    }

    fn contract_message(&mut self) -> Result<ContractMessage> {
        let message_type = self.name()?;
        self.expect("SENT BY")?;
        let sides = [("INITIATOR", SentBy::Initiator), ("TARGET", SentBy::Target), ("ANY", SentBy::Any)];
        Ok(ContractMessage { message_type, sent_by: self.expect_one(&sides)? })
    }

    fn contract_change(&mut self) -> Result<ContractChange> {
        let add = self.expect_one(&[("ADD CONTRACT", true), ("DROP CONTRACT", false)])?;
        self.name().map(if add { ContractChange::Add } else { ContractChange::Drop })
    }

    /// After the name in ALTER QUEUE.
    fn queue_changes(&mut self) -> Result<QueueOptions> {
        if self.eat_any(&["REBUILD", "REORGANIZE"]) {
            self.index_options()?;
        } else if self.at("MOVE TO") {
            self.filegroup("MOVE TO")?;
        } else {
            self.expect("WITH")?;
            return self.queue_options(false);
        }
        Ok(QueueOptions::default())
    }

    /// After WITH.
    fn queue_options(&mut self, creating: bool) -> Result<QueueOptions> {
        let mut options = QueueOptions::default();
        let names = ["STATUS", "RETENTION", "ACTIVATION", "POISON_MESSAGE_HANDLING", "READER_ORDER", "MAX_MESSAGES"];
        self.named_options(&names, |p, name| match name {
            "STATUS" => p.option(&mut options.status, Self::on_or_off),
            "RETENTION" => p.option(&mut options.retention, Self::on_or_off),
            "ACTIVATION" => p.option_without_sign(&mut options.activation, |p| p.activation(creating)),
            "READER_ORDER" => p.option(&mut options.is_fifo, |p| p.expect_one(&[("LIFO", false), ("FIFO", true)])),
            "MAX_MESSAGES" => p.option(&mut options.max_messages, Self::limit),
            _ => {
                p.option_without_sign(&mut options.poison_message_handling, |p| p.parenthesized(Self::poison_handling))
            }
        })?;
        Ok(options)
    }

    fn poison_handling(&mut self) -> Result<PoisonHandling> {
        use crate::ast::PoisonAction::{DisableQueue, Park, Retry};
        let mut handling = PoisonHandling::default();
        self.named_options(&["STATUS", "ACTION", "BACKOFF", "MAX_ATTEMPTS"], |p, name| match name {
            "STATUS" => p.option(&mut handling.status, Self::on_or_off),
            "ACTION" => p.option(&mut handling.action, |p| {
                p.expect_one(&[("DISABLE_QUEUE", DisableQueue), ("PARK", Park), ("RETRY", Retry)])
            }),
            "BACKOFF" => p.option(&mut handling.backoff, |p| {
                p.parenthesized(|p| Ok([p.seconds()?, p.expect(",").and_then(|()| p.seconds())?]))
            }),
            _ => p.option(&mut handling.max_attempts, Self::integer),
        })?;
        Ok(handling)
    }

    /// After ACTIVATION.
    fn activation(&mut self, creating: bool) -> Result<Activation> {
        if !creating && self.eat("( DROP )") {
            return Ok(Activation::Drop);
        }
        let mut options = ActivationOptions::default();
        self.expect("(")?;
        self.named_options(
            &["STATUS", "PROCEDURE_NAME", "MAX_QUEUE_READERS", "EXECUTE", "EXEC"],
            |p, name| match name {
                "STATUS" => p.option(&mut options.status, Self::on_or_off),
                "PROCEDURE_NAME" => p.option(&mut options.procedure, Self::object_name),
                "MAX_QUEUE_READERS" => p.option(&mut options.max_readers, |p| p.small_count("MAX_QUEUE_READERS")),
                _ => p.option_without_sign(&mut options.execute_as, |p| p.execute_as(false)),
            },
        )?;
        if creating && (options.procedure.is_none() || options.max_readers.is_none() || options.execute_as.is_none()) {
            return Err(self.syntax_error("all of PROCEDURE_NAME, MAX_QUEUE_READERS and EXECUTE AS"));
        }
        self.expect(")").map(|()| Activation::Set(options))
    }

    fn priority_options(&mut self) -> Result<PriorityOptions> {
        let criterion = |name: fn(&mut Self) -> Result<String>| {
            move |p: &mut Self| if p.eat("ANY") { Ok(Criterion::Any) } else { name(p).map(Criterion::Named) }
        };
        let mut options = PriorityOptions::default();
        self.expect("SET (")?;
        if !self.at(")") {
            let names = ["CONTRACT_NAME", "LOCAL_SERVICE_NAME", "REMOTE_SERVICE_NAME", "PRIORITY_LEVEL"];
            self.named_options(&names, |p, name| match name {
                "CONTRACT_NAME" => p.option(&mut options.contract, criterion(Self::name)),
                "LOCAL_SERVICE_NAME" => p.option(&mut options.local_service, criterion(Self::name)),
                "REMOTE_SERVICE_NAME" => p.option(&mut options.remote_service, criterion(Self::string)),
                _ => p.option(&mut options.level, |p| {
                    if p.eat("DEFAULT") { Ok(PriorityLevel::Default) } else { p.integer().map(PriorityLevel::Level) }
                }),
            })?;
        }
        self.expect(")").map(|()| options)
    }

    fn route_options(&mut self) -> Result<RouteOptions> {
        let mut options = RouteOptions::default();
        self.expect("WITH")?;
        let names = ["SERVICE_NAME", "BROKER_INSTANCE", "LIFETIME", "ADDRESS", "MIRROR_ADDRESS"];
        self.named_options(&names, |p, name| match name {
            "SERVICE_NAME" => p.option(&mut options.service_name, Self::string),
            "BROKER_INSTANCE" => p.option(&mut options.broker_instance, Self::string),
            "LIFETIME" => p.option(&mut options.lifetime, Self::integer),
            "ADDRESS" => p.option(&mut options.address, Self::string),
            _ => p.option(&mut options.mirror_address, Self::string),
        })?;
        Ok(options)
    }
}
