//! The cluster CA and the certificates of its nodes.
//!
//! ```text
//! DIR/ca.crt, ca.key                     the CA; its key is needed only to add nodes
//! DIR/NAME/ca.crt, node.crt, node.key    all that one node needs
//! ```

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, SanType,
};
use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use time::{Duration, OffsetDateTime};

pub const CA_CERT: &str = "ca.crt";
const CA_KEY: &str = "ca.key";
pub const NODE_CERT: &str = "node.crt";
pub const NODE_KEY: &str = "node.key";
/// Every node's certificate also bears these, for the SQL clients on its own machine.
const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
const CA_YEARS: i64 = 30;
const NODE_YEARS: i64 = 10;
const MAX_NAME_LEN: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum CertError {
    #[error(
        "{0:?} cannot name a node: use up to {MAX_NAME_LEN} letters, digits, '-', '_' and '.', \
         starting with a letter or digit, other than {CA_CERT} and {CA_KEY}"
    )]
    Name(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("{} does not hold a usable {expected} in PEM form", path.display())]
    Content { path: PathBuf, expected: &'static str },
    #[error("{} is missing: nodes can be added only in the folder that holds the CA's key", .0.display())]
    NoCaKey(PathBuf),
    #[error("{} holds a cluster's CA: give the folder of one node inside it", .0.display())]
    ClusterFolder(PathBuf),
    #[error("cannot make a certificate: {0}")]
    Generate(#[from] rcgen::Error),
}

/// A node's certificate and key, and the CA that it trusts.
pub struct Identity {
    pub(crate) roots: Arc<RootCertStore>,
    pub(crate) chain: Vec<CertificateDer<'static>>,
    pub(crate) key: PrivateKeyDer<'static>,
}

impl Identity {
    /// Reads a node's folder, as [`issue`] made it.
    pub fn load(dir: impl AsRef<Path>) -> Result<Self, CertError> {
        let [cert_path, key_path, ca_path] = [NODE_CERT, NODE_KEY, CA_CERT].map(|file| dir.as_ref().join(file));
        if !cert_path.exists() && dir.as_ref().join(CA_KEY).exists() {
            return Err(CertError::ClusterFolder(dir.as_ref().to_owned()));
        }
        let chain = read_certificates(&cert_path)?;
        let key = PrivateKeyDer::from_pem_slice(read(&key_path)?.as_bytes());
        let key = key.map_err(|_| unusable(&key_path, "private key"))?;
        let mut roots = RootCertStore::empty();
        for ca in read_certificates(&ca_path)? {
            roots.add(ca).map_err(|_| unusable(&ca_path, "certificate"))?;
        }
        Ok(Self { roots: Arc::new(roots), chain, key })
    }

    /// For a node outside any cluster: if the folder is missing or empty, fills it under a CA whose key is not kept.
    pub fn load_or_create(dir: impl AsRef<Path>) -> Result<Self, CertError> {
        let dir = dir.as_ref();
        if is_vacant(dir)? {
            let key = KeyPair::generate()?;
            Authority::new(self_sign(&key)?, key)?.write_node(dir, "localhost")?;
        }
        Self::load(dir)
    }
}

/// What [`issue`] did for one name.
#[derive(Debug, PartialEq, Eq)]
pub struct Issued {
    pub dir: PathBuf,
    /// False if the node had a certificate already, which was left alone.
    pub created: bool,
}

/// Makes a CA in `dir` if it has none, and a folder for each named node that has none.
pub fn issue(
    dir: impl AsRef<Path>,
    names: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<Vec<Issued>, CertError> {
    let dir = dir.as_ref();
    let names: Vec<_> = names.into_iter().collect();
    names.iter().try_for_each(|name| check_name(name.as_ref()))?;
    fs::create_dir_all(dir).map_err(at(dir))?;
    // Two runs at once must not each make a CA.
    let lock = File::open(dir).map_err(at(dir))?;
    lock.lock().map_err(at(dir))?;
    let authority = Authority::open(dir)?;
    let issue_one = |name: &str| {
        let dir = dir.join(name);
        let created = is_vacant(&dir)?;
        if created {
            authority.write_node(&dir, name)?;
        } else {
            Identity::load(&dir)?;
        }
        Ok(Issued { dir, created })
    };
    names.iter().map(|name| issue_one(name.as_ref())).collect()
}

fn check_name(name: &str) -> Result<(), CertError> {
    let valid = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.len() <= MAX_NAME_LEN
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && ![CA_CERT, CA_KEY].iter().any(|file| name.eq_ignore_ascii_case(file));
    if valid { Ok(()) } else { Err(CertError::Name(name.to_owned())) }
}

struct Authority {
    certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    fn new(certificate: String, key: KeyPair) -> Result<Self, rcgen::Error> {
        Ok(Self { issuer: Issuer::from_ca_cert_pem(&certificate, key)?, certificate })
    }

    /// The key is written first and the certificate follows from it, so an interrupted run is completed by the next.
    fn open(dir: &Path) -> Result<Self, CertError> {
        let (cert_path, key_path) = (dir.join(CA_CERT), dir.join(CA_KEY));
        let has_certificate = cert_path.try_exists().map_err(at(&cert_path))?;
        if !key_path.try_exists().map_err(at(&key_path))? {
            if has_certificate {
                return Err(CertError::NoCaKey(key_path));
            }
            write_new(dir, CA_KEY, &KeyPair::generate()?.serialize_pem())?;
        }
        let key = KeyPair::from_pem(&read(&key_path)?).map_err(|_| unusable(&key_path, "private key"))?;
        if !has_certificate {
            write_new(dir, CA_CERT, &self_sign(&key)?)?;
        }
        Self::new(read(&cert_path)?, key).map_err(|_| unusable(&cert_path, "certificate"))
    }

    /// The folder is filled under another name and then renamed, so it is never seen half made.
    fn write_node(&self, dir: &Path, name: &str) -> Result<(), CertError> {
        let key = KeyPair::generate()?;
        let names = std::iter::once(name).chain(LOOPBACK_NAMES.into_iter().filter(|&other| other != name));
        let mut params = named(CertificateParams::new(names.map(str::to_owned).collect::<Vec<_>>())?, name, NODE_YEARS);
        // ODBC looks for an address only among the DNS names.
        let addresses = params.subject_alt_names.iter().filter_map(|name| match name {
            SanType::IpAddress(address) if address.is_ipv4() => {
                Some(address.to_string().try_into().map(SanType::DnsName))
            }
            _ => None,
        });
        let addresses: Vec<_> = addresses.collect::<Result<_, _>>()?;
        params.subject_alt_names.extend(addresses);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        params.use_authority_key_identifier_extension = true;
        let certificate = params.signed_by(&key, &self.issuer)?;

        let parent = dir.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(parent).map_err(at(parent))?;
        let mut staging = tempfile::tempdir_in(parent).map_err(at(parent))?;
        write_new(staging.path(), CA_CERT, &self.certificate)?;
        write_new(staging.path(), NODE_CERT, &certificate.pem())?;
        write_new(staging.path(), NODE_KEY, &key.serialize_pem())?;
        fs::rename(staging.path(), dir).map_err(at(dir))?;
        staging.disable_cleanup(true);
        sync_dir(parent).map_err(at(parent))
    }
}

/// The CA's name comes from its key, which tells clusters apart.
fn self_sign(key: &KeyPair) -> Result<String, rcgen::Error> {
    let digest = ring::digest::digest(&ring::digest::SHA256, key.public_key_raw());
    let fingerprint: String = digest.as_ref().iter().take(6).map(|byte| format!("{byte:02x}")).collect();
    let mut params = named(CertificateParams::default(), &format!("Duologue cluster CA {fingerprint}"), CA_YEARS);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(params.self_signed(key)?.pem())
}

fn named(mut params: CertificateParams, name: &str, years: i64) -> CertificateParams {
    let now = OffsetDateTime::now_utc();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    // A peer's clock may be behind.
    params.not_before = now - Duration::days(1);
    params.not_after = now + Duration::days(365 * years);
    params
}

fn is_vacant(dir: &Path) -> Result<bool, CertError> {
    match fs::read_dir(dir) {
        Ok(mut entries) => Ok(entries.next().is_none()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        Err(error) => Err(at(dir)(error)),
    }
}

/// Writes a file durably, whole or not at all, and never over another. Only a certificate is readable by others.
fn write_new(dir: &Path, name: &str, pem: &str) -> Result<(), CertError> {
    let path = dir.join(name);
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let mode = if [CA_CERT, NODE_CERT].contains(&name) { 0o644 } else { 0o600 };
            file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
        }
        file.write_all(pem.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(&path)?;
        sync_dir(dir)
    };
    write().map_err(at(&path))
}

fn sync_dir(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}

fn read(path: &Path) -> Result<String, CertError> {
    fs::read_to_string(path).map_err(at(path))
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, CertError> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read(path)?.as_bytes()).collect();
    certificates.ok().filter(|found| !found.is_empty()).ok_or_else(|| unusable(path, "certificate"))
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> CertError {
    move |cause| CertError::File { path: path.to_owned(), cause }
}

fn unusable(path: &Path, expected: &'static str) -> CertError {
    CertError::Content { path: path.to_owned(), expected }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_run_adds_nodes_under_the_same_ca() {
        let dir = tempfile::tempdir().unwrap();
        let file = |name: &str| read(&dir.path().join(name)).unwrap();
        issue(&dir, ["a"]).unwrap();
        let key = file("a/node.key");
        let created: Vec<_> = issue(&dir, ["a", "b"]).unwrap().iter().map(|node| node.created).collect();
        assert_eq!(created, [false, true]);
        assert_eq!(file("a/node.key"), key);
        assert_eq!(file("a/ca.crt"), file("b/ca.crt"));
        assert!(!dir.path().join("b").join(CA_KEY).exists());
    }

    #[cfg(unix)]
    #[test]
    fn keys_are_private() {
        use std::os::unix::fs::PermissionsExt;
        let dir = tempfile::tempdir().unwrap();
        issue(&dir, ["a"]).unwrap();
        for key in ["ca.key", "a/node.key"] {
            assert_eq!(fs::metadata(dir.path().join(key)).unwrap().permissions().mode() & 0o777, 0o600);
        }
    }

    #[test]
    fn one_bad_name_stops_the_run_before_it_writes() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["", "..", "../x", "a/b", "a\\b", ".hidden", "CA.key", &"n".repeat(65)] {
            assert!(matches!(issue(&dir, ["good", name]), Err(CertError::Name(_))), "{name}");
        }
        assert!(is_vacant(dir.path()).unwrap());
    }

    #[test]
    fn a_ca_without_its_key_is_not_replaced() {
        let dir = tempfile::tempdir().unwrap();
        issue(&dir, ["a"]).unwrap();
        assert!(matches!(issue(dir.path().join("a"), ["b"]), Err(CertError::NoCaKey(_))));
    }

    #[test]
    fn a_lone_node_keeps_its_certificate_and_reports_a_missing_file() {
        let parent = tempfile::tempdir().unwrap();
        let dir = parent.path().join("data/certs");
        assert_eq!(Identity::load_or_create(&dir).unwrap().chain, Identity::load_or_create(&dir).unwrap().chain);
        fs::remove_file(dir.join(NODE_CERT)).unwrap();
        assert!(Identity::load_or_create(&dir).err().unwrap().to_string().contains(NODE_CERT));
    }
}
