//! SET DATEFORMAT and SET DATEFIRST. Any conversion may need them, so they travel with the request.

use chrono::Weekday;
use duologue_governor::{Account, locale};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DateOrder {
    #[default]
    Mdy,
    Dmy,
    Ymd,
    Ydm,
    Myd,
    Dym,
}

impl DateOrder {
    const ALL: [Self; 6] = [Self::Mdy, Self::Dmy, Self::Ymd, Self::Ydm, Self::Myd, Self::Dym];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|order| order.name().eq_ignore_ascii_case(name.trim_end()))
    }

    pub fn name(self) -> &'static str {
        ["mdy", "dmy", "ymd", "ydm", "myd", "dym"][self as usize]
    }

    pub fn has_day_first(self) -> bool {
        matches!(self, Self::Dmy | Self::Ydm | Self::Dym)
    }

    /// Among the three numbers of a date, from 0.
    pub(crate) fn place_of_year(self) -> usize {
        match self {
            Self::Ymd | Self::Ydm => 0,
            Self::Myd | Self::Dym => 1,
            Self::Mdy | Self::Dmy => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Calendar {
    pub order: DateOrder,
    pub first_day: Weekday,
}

impl Default for Calendar {
    fn default() -> Self {
        Self { order: DateOrder::Mdy, first_day: Weekday::Sun }
    }
}

impl Calendar {
    /// That of the running request.
    pub fn current() -> Self {
        let (order, days_from_sunday) = (locale() >> 3, locale() & 7);
        let first_day = Weekday::try_from(days_from_sunday).map_or(Weekday::Sun, |day| day.pred());
        Self { order: DateOrder::ALL[usize::from(order)], first_day }
    }

    pub fn apply_to(self, account: &Account) {
        account.set_locale((self.order as u8) << 3 | self.first_day.num_days_from_sunday() as u8);
    }
}
