//! The cluster that nodes join with a token. It has a CA of its own, beside that of a node's folder of certificates.

mod keys;
pub mod message;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, Error, RootCertStore};

pub use self::keys::{Certificate, PrivateKey, digest};
pub use self::message::Token;
use crate::address::PeerAddress;
use crate::certs::Facts;
use crate::name::NodeName;
use crate::quic::provider;

/// What the transport needs to know of its node's cluster.
#[derive(Clone, PartialEq, Eq)]
pub struct Membership {
    pub authority: Certificate,
    pub certificate: Certificate,
    pub key: PrivateKey,
    /// It then takes callers that have no certificate yet.
    pub is_first: bool,
    /// For each name, the lowest serial that a certificate may have. A name that is not listed has joined lately.
    pub valid_from: BTreeMap<NodeName, u64>,
    /// Of those that can be dialled.
    pub addresses: BTreeMap<NodeName, PeerAddress>,
}

/// A membership, ready for handshakes.
pub(crate) struct Enrolled {
    pub membership: Membership,
    pub credentials: Arc<CertifiedKey>,
    authority: Option<String>,
    verifier: Arc<dyn ClientCertVerifier>,
}

impl Enrolled {
    pub fn new(membership: Membership) -> Result<Self, Error> {
        // The CA's goes along, for a caller that knows only its digest.
        let chain = [&membership.certificate, &membership.authority].map(|each| each.der().to_vec().into());
        let key = PrivatePkcs8KeyDer::from(membership.key.0.to_vec()).into();
        Ok(Self {
            credentials: Arc::new(CertifiedKey::from_der(chain.into(), key, &provider())?),
            authority: membership.authority.facts().name,
            verifier: verifier_under(membership.authority.der())?,
            membership,
        })
    }

    /// The serial of a member's certificate. `None` if it does not claim to be from this CA.
    pub fn judge(&self, certificate: &CertificateDer<'_>) -> Option<Result<u64, Error>> {
        let facts = Facts::of(certificate).filter(|facts| facts.issuer == self.authority)?;
        let (serial, name) = (keys::serial_of(&facts), facts.node_name());
        let is_retired =
            name.and_then(|name| self.membership.valid_from.get(&name)).is_some_and(|least| serial < *least);
        let verdict = self.verifier.verify_client_cert(certificate, &[], UnixTime::now());
        Some(verdict.and(if is_retired { Err(CertificateError::Revoked.into()) } else { Ok(serial) }))
    }
}

fn verifier_under(authority: &[u8]) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    let mut roots = RootCertStore::empty();
    roots.add(authority.into())?;
    let verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider()).build();
    verifier.map_err(|error| Error::General(error.to_string()))
}

/// Whether a peer is the first node that the token pins. Any other member could pass the secret on as its own.
pub(crate) fn judge_first_node(
    token: &Token,
    certificate: &CertificateDer<'_>,
    chain: &[CertificateDer<'_>],
) -> Result<(), Error> {
    let is_named = Facts::of(certificate).and_then(|facts| facts.node_name()).is_some_and(|name| name == token.first);
    let authority = chain.first().filter(|authority| is_named && digest(authority) == token.authority);
    verifier_under(authority.ok_or(CertificateError::UnknownIssuer)?)?
        .verify_client_cert(certificate, &[], UnixTime::now())
        .map(drop)
}
