//! Finds the patterns that a subject matches, in a time that does not depend on how many others there are.

use std::collections::{BTreeMap, BTreeSet};

use super::SubscriberId;
use crate::catalog::Pattern;

#[derive(Default)]
pub(super) struct Matcher {
    for_all: BTreeSet<SubscriberId>,
    root: Branch,
}

#[derive(Default)]
struct Branch {
    /// Those whose pattern ends here.
    subscribers: BTreeSet<SubscriberId>,
    by_word: BTreeMap<Box<str>, Branch>,
}

impl Matcher {
    pub fn is_empty(&self) -> bool {
        self.for_all.is_empty() && self.root.is_empty()
    }

    pub fn add(&mut self, pattern: &Pattern, id: SubscriberId) {
        match pattern.as_str() {
            Some(words) => words
                .split('.')
                .fold(&mut self.root, |branch, word| branch.by_word.entry(word.into()).or_default())
                .subscribers
                .insert(id),
            None => self.for_all.insert(id),
        };
    }

    pub fn remove(&mut self, pattern: &Pattern, id: SubscriberId) {
        match pattern.as_str() {
            Some(words) => self.root.remove(words.split('.'), id),
            None => _ = self.for_all.remove(&id),
        }
    }

    /// Replaces what `found` has.
    pub fn find(&self, subject: Option<&str>, found: &mut Vec<SubscriberId>) {
        found.clear();
        found.extend(&self.for_all);
        subject.inspect(|subject| self.root.find(subject.split('.'), found));
    }
}

impl Branch {
    fn is_empty(&self) -> bool {
        self.subscribers.is_empty() && self.by_word.is_empty()
    }

    fn remove<'w>(&mut self, mut words: impl Iterator<Item = &'w str>, id: SubscriberId) {
        let Some(word) = words.next() else {
            self.subscribers.remove(&id);
            return;
        };
        let Some(branch) = self.by_word.get_mut(word) else { return };
        branch.remove(words, id);
        if branch.is_empty() {
            self.by_word.remove(word);
        }
    }

    fn find<'w>(&self, mut words: impl Iterator<Item = &'w str> + Clone, found: &mut Vec<SubscriberId>) {
        let Some(word) = words.next() else { return found.extend(&self.subscribers) };
        found.extend(self.by_word.get(">").into_iter().flat_map(|branch| &branch.subscribers));
        [word, "*"]
            .into_iter()
            .filter_map(|word| self.by_word.get(word))
            .for_each(|branch| branch.find(words.clone(), found));
    }
}
