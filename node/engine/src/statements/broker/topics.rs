//! PUBLISH, and CREATE SUBSCRIPTION.

use duologue_broker::catalog::{MAX_SUBJECT_CHARS, Pattern, Start};
use duologue_broker::{Body, Error, Labels, NewSubscription};
use duologue_tsql::ast::{self, SubscriptionStart};
use duologue_values::{ErrorKind, Result, SqlType};

use super::message::{Evaluated, Message};
use super::operands::broker_guid;
use crate::catalog::errors::Numbered;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::system::dialog_rights::{authorize_dialog, authorize_publishing, authorize_subscribing, opener};

pub(super) struct Publish {
    topic: Expr,
    subject: Option<Expr>,
    message: Message,
}

impl Publish {
    pub fn bind(binder: &mut Binder<'_>, publish: &ast::Publish) -> Result<Self> {
        Ok(Self {
            topic: binder.name(&publish.topic)?,
            subject: publish
                .subject
                .as_ref()
                .map(|subject| binder.expr_as(subject, SqlType::NVARCHAR_MAX))
                .transpose()?,
            message: Message::bind(binder, &publish.message_type, &publish.body)?,
        })
    }

    /// A subject that is NULL is none.
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
        let topic = cx.eval(&self.topic, &[]).await?;
        let topic = topic.as_str().ok_or_else(|| ErrorKind::UnknownService.with("TO TOPIC is NULL."))?;
        let subject = match &self.subject {
            Some(subject) => cx.eval(subject, &[]).await?,
            None => Default::default(),
        };
        if subject.as_str().is_some_and(|subject| subject.is_empty() || subject.len() > 4 * MAX_SUBJECT_CHARS) {
            return Err(Error::BadSubject).numbered();
        }
        let Evaluated { message_type, body, encoding } = self.message.evaluate(cx).await?;
        authorize_publishing(cx, topic)?;
        let (database, body) = (
            cx.session.database.id,
            Body { bytes: &body, encoding, labels: &Labels::new(cx.session.trace(), subject.as_str()) },
        );
        cx.session.transaction().publish(database, topic, &message_type, body).await.numbered_for_use()
    }
}

pub(super) async fn create_subscription(cx: &mut Context<'_>, written: &ast::CreateSubscription) -> Result<()> {
    let bad_pattern = || {
        ErrorKind::BadSubject.with(format!(
        "A pattern has up to {MAX_SUBJECT_CHARS} characters: words with dots between them. A '*' is a word of its own, and a '>' is the last."))
    };
    let new = NewSubscription {
        name: &written.name,
        topic: &written.topic,
        broker: written.broker_instance.as_deref().map(|guid| broker_guid(cx, guid)).transpose()?,
        service: &written.service,
        contract: written.contract.as_deref().unwrap_or("DEFAULT"),
        pattern: written.subject.as_deref().map_or(Some(Pattern::default()), Pattern::parse).ok_or_else(bad_pattern)?,
        start: match written.start {
            None | Some(SubscriptionStart::New) => Start::New,
            Some(SubscriptionStart::Oldest) => Start::Oldest,
            Some(SubscriptionStart::Last) => Start::Last,
        },
        opener: opener(cx),
    };
    authorize_dialog(cx, new.service, new.contract)?;
    authorize_subscribing(cx, new.topic)?;
    let database = cx.session.database.id;
    cx.transaction().create_subscription(database, new).await.numbered()
}
