//! Translates between the node's GUIDs and the model's names for them.

use std::collections::HashMap;

use super::statement::{FIRST_HANDLE, Handle};

pub struct Names {
    by_guid: HashMap<String, String>,
    /// By conversation id.
    initiators: HashMap<String, Handle>,
}

impl Names {
    pub fn new() -> Self {
        let chosen =
            (0..FIRST_HANDLE).map(|group| (format!("11111111-0000-0000-0000-{group:012}"), format!("g{group}")));
        Self { by_guid: chosen.collect(), initiators: HashMap::new() }
    }

    /// Takes in the row that follows a BEGIN DIALOG. False for any other.
    pub fn learn_initiator(&mut self, row: &str) -> bool {
        let ["began", number, handle, conversation, group] = row.split(" | ").collect::<Vec<_>>()[..] else {
            return false;
        };
        let number = number.parse().unwrap();
        self.initiators.insert(conversation.to_owned(), number);
        self.learn(number, handle, group);
        true
    }

    /// Takes in a row of conversation id, handle and group. A handle that is new is a target's.
    pub fn learn_target(&mut self, row: &str) {
        if let [conversation, handle, group, ..] = row.split(" | ").collect::<Vec<_>>()[..]
            && let Some(initiator) = self.initiators.get(conversation)
            && !self.by_guid.contains_key(handle)
        {
            self.learn(initiator + 1, handle, group);
        }
    }

    fn learn(&mut self, number: Handle, handle: &str, group: &str) {
        self.by_guid.insert(handle.to_owned(), format!("e{number}"));
        self.by_guid.entry(group.to_owned()).or_insert(format!("g{number}"));
    }

    pub fn with_guids(&self, sql: &str) -> String {
        let guid = |text| self.by_guid.iter().find(|(_, name)| *name == text).map_or(text, |(guid, _)| guid.as_str());
        sql.split('\'').map(guid).collect::<Vec<_>>().join("'")
    }

    pub fn with_names(&self, row: &str) -> String {
        row.split(" | ").map(|cell| self.by_guid.get(cell).map_or(cell, String::as_str)).collect::<Vec<_>>().join(" | ")
    }
}
