//! What only the first node does: inviting, certifying and removing members.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use duologue_transport::join::message::{Digest, PublicKey, Refusal, Request};
use duologue_transport::join::{Certificate, PrivateKey, Token, digest};
use duologue_transport::{NodeName, PeerAddress};
use duologue_txn::Timestamp;
use serde::{Deserialize, Serialize};

use super::error::ClusterError;
use super::register::{Own, Register, Standing};

const TOKEN_LIFETIME: Duration = Duration::from_hours(1);

/// For so long after its end, a token's holder is told what was wrong with it.
const TOKEN_REMEMBERED: Duration = Duration::from_hours(24);

pub(super) const MOST_MEMBERS: usize = 1000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Authority {
    key: PrivateKey,
    last_serial: u64,
    invitations: BTreeMap<NodeName, Invitation>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Invitation {
    secret: Digest,
    expires: Timestamp,
    /// With the serial that it was given, so that a node whose answer was lost can ask again.
    used_by: Option<(PublicKey, u64)>,
}

fn system_time(time: Timestamp) -> SystemTime {
    UNIX_EPOCH + time.since(Timestamp(0))
}

impl Register {
    /// A cluster of one.
    pub fn found(name: NodeName, address: PeerAddress, now: Timestamp) -> Self {
        let key = PrivateKey::generate();
        let certificate = key.self_sign(system_time(now));
        let authority = Some(Authority { key, last_serial: 0, invitations: BTreeMap::new() });
        let own = Own {
            first: name.clone(),
            name,
            first_address: address,
            authority_certificate: certificate.clone(),
            certificate,
            token: None,
            authority,
        };
        let mut register = Self { own, key: None, entries: BTreeMap::new(), revision: 0 };
        register.renew_own(now);
        register
    }

    /// For the first node.
    pub fn renew_own(&mut self, now: Timestamp) {
        let (key, name) = (PrivateKey::generate(), self.own.name.clone());
        if let Ok(certificate) = self.certify(&name, key.public(), now) {
            self.declare(name, certificate.serial(), false);
            (self.own.certificate, self.key) = (certificate, Some(key));
        }
    }

    pub fn invite(&mut self, name: NodeName, address: PeerAddress, now: Timestamp) -> Result<Token, ClusterError> {
        if name == self.own.name {
            return Err(ClusterError::NameOfFirst(name));
        }
        let (members, is_member) = (self.members().count(), self.listing_of(&name).is_some());
        let invitations = &mut self.authority()?.invitations;
        invitations.retain(|_, invitation| now < invitation.expires.plus(TOKEN_REMEMBERED));
        if is_member {
            return Err(ClusterError::NameTaken(name));
        }
        if members + invitations.values().filter(|its| its.used_by.is_none() && now < its.expires).count()
            >= MOST_MEMBERS
        {
            return Err(ClusterError::Full);
        }
        let secret: [u8; 16] = rand::random();
        invitations.insert(
            name.clone(),
            Invitation { secret: digest(&secret), expires: now.plus(TOKEN_LIFETIME), used_by: None },
        );
        self.own.first_address = address.clone();
        Ok(Token {
            name,
            first: self.own.name.clone(),
            address,
            authority: self.own.authority_certificate.digest(),
            secret,
        })
    }

    pub fn admit(&mut self, Request { name, secret, key }: Request, now: Timestamp) -> Result<Certificate, Refusal> {
        let invited = self.own.authority.as_ref().and_then(|authority| authority.invitations.get_key_value(&name));
        let (name, invitation) = invited.filter(|(_, its)| its.secret == digest(&secret)).ok_or(Refusal::Unknown)?;
        let (name, mut invitation) = (name.clone(), invitation.clone());
        let serial = match invitation.used_by {
            Some((user, serial))
                if user == key && self.entries.get(&name).is_some_and(|its| its.standing.valid_from == serial) =>
            {
                serial
            }
            Some(_) => return Err(Refusal::Used),
            None if now >= invitation.expires => return Err(Refusal::Expired),
            // A restore can bring back a token whose node has joined since.
            None if self.listing_of(&name).is_some() => return Err(Refusal::Used),
            None => self.next_serial(now).map_err(|_| Refusal::Unknown)?,
        };
        invitation.used_by = Some((key, serial));
        self.declare(name.clone(), serial, false);
        let authority = self.own.authority.as_mut().ok_or(Refusal::Unknown)?;
        authority.invitations.insert(name.clone(), invitation);
        Ok(authority.key.certify(&self.own.authority_certificate, (&name, key), serial, system_time(now)))
    }

    /// The former certificate stays valid until the member has shown the new one.
    pub fn certify(&mut self, name: &NodeName, key: PublicKey, now: Timestamp) -> Result<Certificate, ClusterError> {
        let (serial, certificate) = (self.next_serial(now)?, self.own.authority_certificate.clone());
        Ok(self.authority()?.key.certify(&certificate, (name, key), serial, system_time(now)))
    }

    /// Retires the certificates that are older than one which the member has shown.
    pub fn see_certificate(&mut self, name: &NodeName, serial: u64) {
        if self.entries.get(name).is_some_and(|its| !its.standing.is_removed && its.standing.valid_from < serial) {
            self.declare(name.clone(), serial, false);
        }
    }

    /// It also withdraws a token that has not been used.
    pub fn remove(&mut self, name: NodeName, now: Timestamp) -> Result<(), ClusterError> {
        let invitations = &mut self.authority()?.invitations;
        let was_invited =
            invitations.get(&name).is_some_and(|its| its.used_by.is_none()) && invitations.remove(&name).is_some();
        match self.listing_of(&name) {
            _ if name == self.own.name => Err(ClusterError::RemovesFirst),
            Some(_) => self.next_serial(now).map(|serial| self.declare(name, serial, true)),
            None if was_invited => Ok(()),
            None => Err(ClusterError::NoSuchMember(name)),
        }
    }

    fn authority(&mut self) -> Result<&mut Authority, ClusterError> {
        self.own.authority.as_mut().ok_or_else(|| ClusterError::NotFirst(self.own.first.clone()))
    }

    /// It follows the time, so that a first node which has been restored does not give one out again.
    fn next_serial(&mut self, now: Timestamp) -> Result<u64, ClusterError> {
        let declared = self.entries.values().map(|entry| entry.standing.valid_from).max().unwrap_or(0);
        let last = &mut self.authority()?.last_serial;
        *last = now.0.max(declared.max(*last) + 1);
        Ok(*last)
    }

    fn declare(&mut self, name: NodeName, valid_from: u64, is_removed: bool) {
        let Some(authority) = &self.own.authority else { return };
        let standing = Standing { name, valid_from, is_removed, signature: Default::default() };
        self.take_standing(Standing { signature: authority.key.sign(&standing.signed_part()), ..standing });
    }
}
