//! Topics, the subscriptions to them, and the subjects by which those choose.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use duologue_txn::catalog::{Namespace, ObjectName};
use duologue_txn::{ObjectId, SchemaId, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Definition, Heading, Object, QueueOptions};
use crate::ids::{BrokerGuid, ContractId, GroupId, ServiceId, SubscriptionId};

pub const MAX_SUBJECT_CHARS: usize = 256;

/// Every topic's queue, where the requests of subscribers wait for its actor. No statement or view finds it.
pub(crate) const TOPICS_QUEUE: ObjectId = ObjectId(4);

pub(super) static QUEUE_OF_TOPICS: LazyLock<Object> = LazyLock::new(|| Object {
    id: TOPICS_QUEUE,
    name: ObjectName::new(Namespace::OBJECTS, SchemaId::DBO, "Topics"),
    created: Timestamp::default(),
    modified: Timestamp::default(),
    definition: Definition::Queue(QueueOptions::default()),
});

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TopicOptions {
    /// A message is kept for so long, even if every subscriber has it.
    pub retention: Duration,
    /// After that, the newest of each subject stays.
    pub keeps_last: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TopicSubscription {
    pub id: SubscriptionId,
    pub name: Arc<str>,
    pub topic: Arc<str>,
    pub broker: Option<BrokerGuid>,
    pub service: ServiceId,
    pub contract: ContractId,
    pub pattern: Pattern,
    pub start: Start,
    /// All its dialogs are in it, which keeps their messages in order.
    pub group: GroupId,
    pub created: Timestamp,
}

impl TopicSubscription {
    pub(super) fn service_and_contract(&self) -> impl Iterator<Item = Heading<'_>> {
        [Heading::Service(self.service), Heading::Contract(self.contract)].into_iter()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Start {
    #[default]
    New,
    Oldest,
    /// With the newest kept message of each subject.
    Last,
}

/// `*` is one word, and a last `>` is one or more. The default matches every message, also one without a subject.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern(Option<Arc<str>>);

fn is_wildcard(word: &str) -> bool {
    matches!(word, "*" | ">")
}

fn has_words(text: &str) -> bool {
    text.chars().count() <= MAX_SUBJECT_CHARS && !text.split('.').any(str::is_empty)
}

pub(crate) fn is_subject(text: &str) -> bool {
    has_words(text) && !text.split('.').any(is_wildcard)
}

impl Pattern {
    /// A wildcard inside a word is refused, since it would not do what its writer expects.
    pub fn parse(text: &str) -> Option<Self> {
        let is_misplaced = |(from_last, word): (usize, &str)| {
            (word == ">" && from_last > 0) || (!is_wildcard(word) && word.contains(['*', '>']))
        };
        (has_words(text) && !text.rsplit('.').enumerate().any(is_misplaced)).then(|| Self(Some(text.into())))
    }

    pub fn as_str(&self) -> Option<&str> {
        self.0.as_deref()
    }

    pub(crate) fn matches(&self, subject: Option<&str>) -> bool {
        let Some((pattern, subject)) = self.as_str().zip(subject) else { return self.0.is_none() };
        let mut words = subject.split('.');
        let fits =
            pattern.split('.').all(|wanted| words.next().is_some_and(|word| word == wanted || is_wildcard(wanted)));
        fits && (pattern.ends_with('>') || words.next().is_none())
    }
}
