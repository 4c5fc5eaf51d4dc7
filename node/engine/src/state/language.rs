//! The languages of SET LANGUAGE. Both name months and days alike, and differ only in their calendars.

use chrono::Weekday;
use duologue_txn::names::same_name;
use duologue_values::{Calendar, DateOrder};

/// With its `@@LANGID`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    UsEnglish = 0,
    British = 23,
}

impl Language {
    pub(crate) const ALL: [Self; 2] = [Self::UsEnglish, Self::British];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|language| same_name(language.name(), name) || same_name(language.alias(), name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::UsEnglish => "us_english",
            Self::British => "British",
        }
    }

    pub(crate) fn alias(self) -> &'static str {
        match self {
            Self::UsEnglish => "English",
            Self::British => "British English",
        }
    }

    pub(crate) fn calendar(self) -> Calendar {
        match self {
            Self::UsEnglish => Calendar::default(),
            Self::British => Calendar { order: DateOrder::Dmy, first_day: Weekday::Mon },
        }
    }
}
