//! Where a peer listens, as a route names it.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::name::NodeName;

const DEFAULT_PORT: u16 = 4022;
const MAX_HOST_LEN: usize = 253;

/// A host and a UDP port, or a list of them at any of which the peer may be, as the leader of a replica set is. Or else a
/// member of the joined cluster, wherever that is.
///
/// Hosts are kept in one canonical spelling and order, and are looked up anew at each connect.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PeerAddress(Way);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Way {
    Hosts(Arc<[(String, u16)]>),
    Member(NodeName),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("the host must be a name, an IPv4 address, or an IPv6 address in brackets")]
    Host,
    #[error("the port must be a number from 1 to 65535")]
    Port,
}

impl PeerAddress {
    /// The host must be spelt as [`Self::parse_one`] gives it.
    pub fn new(host: &str, port: u16) -> Self {
        Self(Way::Hosts([(host.to_owned(), port)].into()))
    }

    pub fn of_member(name: NodeName) -> Self {
        Self(Way::Member(name))
    }

    pub fn member(&self) -> Option<&NodeName> {
        if let Way::Member(name) = &self.0 { Some(name) } else { None }
    }

    /// The hosts of them all, if they have any.
    pub fn union<'a>(all: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let places: BTreeSet<_> =
            all.into_iter().flat_map(Self::places).map(|(host, port)| (host.to_owned(), port)).collect();
        (!places.is_empty()).then(|| Self(Way::Hosts(places.into_iter().collect())))
    }

    /// Each host, in lower case and with no brackets, and its port.
    pub fn places(&self) -> impl Iterator<Item = (&str, u16)> {
        let hosts = if let Way::Hosts(hosts) = &self.0 { &hosts[..] } else { &[] };
        hosts.iter().map(|(host, port)| (host.as_str(), *port))
    }

    /// Reads `HOST` or `HOST:PORT`.
    pub fn parse_one(text: &str, default_port: u16) -> Result<(String, u16), AddressError> {
        let (host, rest) = match text.strip_prefix('[') {
            Some(bracketed) => {
                let (ip, rest) = bracketed.split_once(']').ok_or(AddressError::Host)?;
                (ip.parse::<Ipv6Addr>().map_err(|_| AddressError::Host)?.to_string(), rest)
            }
            None => {
                let (name, rest) = text.split_at(text.rfind(':').unwrap_or(text.len()));
                let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
                if !plain || name.is_empty() || name.len() > MAX_HOST_LEN {
                    return Err(AddressError::Host);
                }
                (name.to_ascii_lowercase(), rest)
            }
        };
        let port = match rest {
            "" => default_port,
            _ => rest
                .strip_prefix(':')
                .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
                .and_then(|digits| digits.parse().ok())
                .filter(|&port| port != 0)
                .ok_or(AddressError::Port)?,
        };
        Ok((host, port))
    }
}

impl From<SocketAddr> for PeerAddress {
    fn from(address: SocketAddr) -> Self {
        Self::new(&address.ip().to_string(), address.port())
    }
}

impl FromStr for PeerAddress {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let parts = text.split(',').enumerate().map(|(place, part)| if place == 0 { part } else { part.trim_start() });
        let places = parts.map(|part| Self::parse_one(part, DEFAULT_PORT)).collect::<Result<BTreeSet<_>, _>>()?;
        Ok(Self(Way::Hosts(places.into_iter().collect())))
    }
}

/// Only hosts are ever stored or sent.
impl TryFrom<String> for PeerAddress {
    type Error = AddressError;

    fn try_from(text: String) -> Result<Self, AddressError> {
        text.parse()
    }
}

impl From<PeerAddress> for String {
    fn from(address: PeerAddress) -> Self {
        address.to_string()
    }
}

impl fmt::Display for PeerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.member() {
            return write!(f, "NODE://{name}");
        }
        self.places().enumerate().try_for_each(|(place, (host, port))| {
            let comma = if place == 0 { "" } else { "," };
            if host.contains(':') { write!(f, "{comma}[{host}]:{port}") } else { write!(f, "{comma}{host}:{port}") }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_address_are_equal() {
        for (text, canonical) in [
            ("Billing.Example:5000", "billing.example:5000"),
            ("billing", "billing:4022"),
            ("10.0.0.1:1", "10.0.0.1:1"),
            ("[0:0::1]:9", "[::1]:9"),
            ("[FE80::1]", "[fe80::1]:4022"),
            ("b:7, A,b:7", "a:4022,b:7"),
        ] {
            let address: PeerAddress = text.parse().unwrap();
            assert_eq!(address.to_string(), canonical);
            assert_eq!(Ok(address), canonical.parse());
        }
    }

    #[test]
    fn errors_name_the_faulty_part() {
        for text in ["", ":1", "a b:1", "::1", "[::1", "[name]:1", "a/b", "é:1", "a,", "a,,b"] {
            assert_eq!(text.parse::<PeerAddress>(), Err(AddressError::Host), "{text}");
        }
        for text in ["a:", "a:0", "a:65536", "a:+1", "[::1]9"] {
            assert_eq!(text.parse::<PeerAddress>(), Err(AddressError::Port), "{text}");
        }
    }
}
