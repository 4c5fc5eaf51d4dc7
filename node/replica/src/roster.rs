//! Who is in a set: the names and addresses that an operator gives, and the ids that Raft counts.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use duologue_transport::{AddressError, PeerAddress};
use serde::{Deserialize, Serialize};

pub const DEFAULT_PORT: u16 = 4023;
pub(crate) const MOST_MEMBERS: usize = 9;
const LONGEST_NAME: usize = 64;

/// Random, and made when the set is founded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetId(pub u64);

/// Stands for a data folder, and never for a name: a member that forgets and then votes destroys data. So an emptied
/// member comes back as another, which has promised nothing and counts for nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MemberId(u64);

impl MemberId {
    const VACANT: u64 = 1 << 63;

    pub fn for_new_folder(random: u64) -> Self {
        Self(random & !Self::VACANT)
    }

    /// Keeps the seat of a member that has not come yet. No process has it.
    pub fn vacancy(random: u64) -> Self {
        Self(random | Self::VACANT)
    }

    pub fn is_vacancy(self) -> bool {
        self.0 & Self::VACANT != 0
    }
}

impl From<u64> for MemberId {
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl fmt::Display for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// `NAME` or `NAME=HOST:PORT`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    /// That of the member's certificate.
    pub name: String,
    /// Where the other members reach it.
    pub host: String,
    pub port: u16,
}

impl Seat {
    pub fn address(&self) -> PeerAddress {
        PeerAddress::new(&self.host, self.port)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RosterError {
    #[error("{0:?} is not a member's name: write NAME or NAME=HOST:PORT, with the name of its certificate")]
    Name(String),
    #[error("the address of {0} is wrong: {1}")]
    Address(String, AddressError),
    #[error("{0} is listed twice")]
    Repeated(String),
    #[error("{0} and {1} have the same address")]
    SharedAddress(String, String),
    #[error("a set has at most {MOST_MEMBERS} members")]
    TooMany,
}

impl FromStr for Seat {
    type Err = RosterError;

    fn from_str(text: &str) -> Result<Self, RosterError> {
        let (name, address) = text.split_once('=').unwrap_or((text, text));
        let name = name.trim().to_owned();
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if !is_plain || name.is_empty() || name.len() > LONGEST_NAME {
            return Err(RosterError::Name(name));
        }
        match PeerAddress::parse_one(address.trim(), DEFAULT_PORT) {
            Ok((host, port)) => Ok(Self { name, host, port }),
            Err(cause) => Err(RosterError::Address(name, cause)),
        }
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.eq_ignore_ascii_case(&self.host) && self.port == DEFAULT_PORT {
            f.write_str(&self.name)
        } else {
            write!(f, "{}={}", self.name, self.address())
        }
    }
}

/// Seats in the order of their names, so that two lists are equal however they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster(BTreeMap<String, Seat>);

impl Roster {
    pub fn seat(&self, name: &str) -> Option<&Seat> {
        self.0.get(name)
    }

    pub fn seats(&self) -> impl ExactSizeIterator<Item = &Seat> {
        self.0.values()
    }

    pub(crate) fn add(&mut self, seat: Seat) -> Result<(), RosterError> {
        if self.0.contains_key(&seat.name) {
            return Err(RosterError::Repeated(seat.name));
        }
        if let Some(other) = self.seats().find(|other| other.address() == seat.address()) {
            return Err(RosterError::SharedAddress(other.name.clone(), seat.name));
        }
        if self.0.len() == MOST_MEMBERS {
            return Err(RosterError::TooMany);
        }
        self.0.insert(seat.name.clone(), seat);
        Ok(())
    }

    pub(crate) fn includes(&self, other: &Self) -> bool {
        other.seats().all(|seat| self.seat(&seat.name) == Some(seat))
    }
}

impl FromIterator<Seat> for Roster {
    fn from_iter<I: IntoIterator<Item = Seat>>(seats: I) -> Self {
        Self(seats.into_iter().map(|seat| (seat.name.clone(), seat)).collect())
    }
}

impl FromStr for Roster {
    type Err = RosterError;

    fn from_str(text: &str) -> Result<Self, RosterError> {
        let mut roster = Self::default();
        text.split(',').try_for_each(|seat| roster.add(seat.parse()?)).map(|()| roster)
    }
}

impl fmt::Display for Roster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.seats().map(Seat::to_string).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_the_same_however_it_is_written() {
        let roster: Roster = "c=[::1]:9, a, b = B.example".parse().unwrap();
        assert_eq!(roster.to_string(), "a,b=b.example:4023,c=[::1]:9");
        assert_eq!("a=A:4023,b=b.example,c=[0::1]:9".parse(), Ok(roster));
    }

    #[test]
    fn each_fault_of_a_list_is_named() {
        for (text, words) in [
            ("a,,b", "\"\" is not a member's name"),
            ("a:4023", "\"a:4023\" is not a member's name"),
            ("a=b:0", "the address of a is wrong"),
            ("a,b,a=c", "a is listed twice"),
            ("a=h:1,b=H:1", "a and b have the same address"),
            ("a,b,c,d,e,f,g,h,i,j", "at most 9"),
        ] {
            let error = text.parse::<Roster>().unwrap_err().to_string();
            assert!(error.contains(words), "{text}: {error}");
        }
    }
}
