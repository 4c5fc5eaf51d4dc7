//! The cluster CA and the certificates of its nodes.
//!
//! ```text
//! DIR/ca.crt, ca.key, ca.crl                     the CA, and the list of what it has revoked, if anything
//! DIR/NAME/ca.crt, ca.crl, node.crt, node.key    all that one node needs
//! DIR/.issued/NAME/                              every certificate that a node has had, to revoke with it
//! ```

mod authority;
mod files;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub use authority::{Cluster, DEFAULT_VALIDITY, Issued, Listed, issue};
use files::{is_vacant, read, read_certificates, read_if_present, unusable};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, RootCertStore};

use crate::name::{MAX_NAME_LEN, NodeName};
use crate::quic::provider;

pub const CA_CERT: &str = "ca.crt";
const CA_KEY: &str = "ca.key";
pub const REVOKED: &str = "ca.crl";
pub const NODE_CERT: &str = "node.crt";
pub const NODE_KEY: &str = "node.key";

#[derive(Debug, thiserror::Error)]
pub enum CertError {
    #[error(
        "{0:?} cannot name a node: use up to {MAX_NAME_LEN} letters, digits, '-', '_' and '.', \
         starting with a letter or digit, other than {CA_CERT}, {CA_KEY} and {REVOKED}"
    )]
    Name(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("{} does not hold a usable {expected} in PEM form", path.display())]
    Content { path: PathBuf, expected: &'static str },
    #[error("{} is missing: certificates can be made and revoked only in the folder that holds the CA's key", .0.display())]
    NoCaKey(PathBuf),
    #[error("{} holds a cluster's CA: give the folder of one node inside it", .0.display())]
    ClusterFolder(PathBuf),
    #[error("{} has no certificate for a node named {name:?}", dir.display())]
    UnknownNode { dir: PathBuf, name: String },
    #[error("cannot make a certificate: {0}")]
    Generate(#[from] rcgen::Error),
}

/// A node's certificate and key, and the CA that it trusts.
#[derive(Clone, Debug)]
pub struct Identity {
    pub(crate) dir: PathBuf,
    pub(crate) key: Arc<PrivateKeyDer<'static>>,
    pub(crate) certified: Arc<CertifiedKey>,
    /// That of the node's certificate or of the CA's, whichever is first.
    pub(crate) expires: SystemTime,
    pub(crate) is_revoked: bool,
    authorities: Vec<CertificateDer<'static>>,
    revoked: Vec<CertificateRevocationListDer<'static>>,
    /// A node's certificate serves both ends of a connection, so one check does for both.
    verifier: Arc<dyn ClientCertVerifier>,
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        (&self.certified.cert, &self.authorities, &self.revoked)
            == (&other.certified.cert, &other.authorities, &other.revoked)
    }
}

impl Identity {
    /// Reads a node's folder, as [`issue`] made it.
    pub fn load(dir: impl AsRef<Path>) -> Result<Self, CertError> {
        let dir = dir.as_ref().to_owned();
        let [cert_path, key_path, ca_path, list_path] =
            [NODE_CERT, NODE_KEY, CA_CERT, REVOKED].map(|file| dir.join(file));
        if !cert_path.exists() && dir.join(CA_KEY).exists() {
            return Err(CertError::ClusterFolder(dir));
        }
        let (chain, authorities) = (read_certificates(&cert_path)?, read_certificates(&ca_path)?);
        let bad_key = || unusable(&key_path, "private key of the node's certificate");
        let key = PrivateKeyDer::from_pem_slice(read(&key_path)?.as_bytes()).map_err(|_| bad_key())?;
        let own_expiry = Facts::of(&chain[0]).ok_or_else(|| unusable(&cert_path, "certificate"))?.expires;
        let certified = CertifiedKey::from_der(chain, key.clone_key(), &provider()).map_err(|_| bad_key())?;

        let mut roots = RootCertStore::empty();
        authorities.iter().try_for_each(|ca| roots.add(ca.clone())).map_err(|_| unusable(&ca_path, "certificate"))?;
        let ca_expiry = authorities.iter().filter_map(|ca| Facts::of(ca)).map(|ca| ca.expires).max();
        let bad_list = || unusable(&list_path, "revocation list");
        let revoked = match read_if_present(&list_path)? {
            Some(text) => {
                let lists =
                    CertificateRevocationListDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
                lists.ok().filter(|lists| !lists.is_empty()).ok_or_else(bad_list)?
            }
            None => Vec::new(),
        };
        // While one CA replaces another, the folder has both, and perhaps a list from only one.
        let verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider())
            .with_crls(revoked.clone())
            .allow_unknown_revocation_status()
            .build()
            .map_err(|_| bad_list())?;
        let expires = own_expiry.min(ca_expiry.unwrap_or(own_expiry));
        let verdict = verifier.verify_client_cert(&certified.cert[0], &certified.cert[1..], UnixTime::now());
        let is_revoked = verdict.is_err_and(|refusal| refusal == CertificateError::Revoked.into());
        Ok(Self {
            dir,
            key: Arc::new(key),
            certified: Arc::new(certified),
            expires,
            is_revoked,
            authorities,
            revoked,
            verifier,
        })
    }

    /// For a node outside any cluster: if the folder is missing or empty, fills it under a CA whose key is not kept.
    pub fn load_or_create(dir: impl AsRef<Path>) -> Result<Self, CertError> {
        if is_vacant(dir.as_ref())? {
            authority::write_lone_node(dir.as_ref())?;
        }
        Self::load(dir)
    }

    /// The name that the node's certificate was made for.
    pub fn name(&self) -> Option<String> {
        Facts::of(&self.certified.cert[0])?.name
    }

    /// Changes when the files do.
    pub(crate) fn stamps(dir: &Path) -> [Option<(SystemTime, u64)>; 4] {
        [NODE_CERT, NODE_KEY, CA_CERT, REVOKED].map(|file| {
            let metadata = dir.join(file).metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len()))
        })
    }

    /// Any name will do, since routes reach one node by many addresses.
    pub(crate) fn verify_member(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        self.verifier.verify_client_cert(certificate, intermediates, now).map(drop)
    }
}

/// What an X.509 certificate says.
#[derive(Clone, Debug)]
pub struct Facts {
    /// The subject's common name.
    pub name: Option<String>,
    pub issuer: Option<String>,
    pub serial: Vec<u8>,
    pub starts: SystemTime,
    pub expires: SystemTime,
    pub public_key: Vec<u8>,
}

impl Facts {
    /// `None` if the subject has a name that no node can have.
    pub fn node_name(&self) -> Option<NodeName> {
        self.name.as_deref()?.parse().ok()
    }

    pub fn of(der: &[u8]) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(der).ok().filter(|(rest, _)| rest.is_empty())?;
        let common =
            |name: &x509_parser::x509::X509Name<'_>| Some(name.iter_common_name().next()?.as_str().ok()?.to_owned());
        Some(Self {
            name: common(parsed.subject()),
            issuer: common(parsed.issuer()),
            serial: parsed.raw_serial().to_vec(),
            starts: parsed.validity().not_before.to_datetime().into(),
            expires: parsed.validity().not_after.to_datetime().into(),
            public_key: parsed.public_key().subject_public_key.data.to_vec(),
        })
    }
}

#[cfg(test)]
mod tests;
