//! Making, renewing, revoking and listing the certificates of a cluster.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, Issuer, KeyIdMethod, KeyPair, KeyUsagePurpose, RevokedCertParams, SanType,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer};
use time::{Duration, OffsetDateTime};

use super::files::{at, is_vacant, read, read_certificates, read_if_present, sync_dir, unusable, write};
use super::{CA_CERT, CA_KEY, CertError, Facts, Identity, NODE_CERT, NODE_KEY, REVOKED};
use crate::name::NodeName;

pub const DEFAULT_VALIDITY: std::time::Duration = std::time::Duration::from_hours(24 * 3650);
const CA_VALIDITY: Duration = Duration::days(365 * 30);
/// Every node's certificate also bears these, for the SQL clients on its own machine.
const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
const ISSUED: &str = ".issued";
/// Where a folder that was made by release 0.1 has the certificates that were renewed.
const REPLACED: &str = ".replaced";

/// What was done for one name.
#[derive(Debug, PartialEq, Eq)]
pub struct Issued {
    pub dir: PathBuf,
    /// False if the node had a certificate already, which was left alone.
    pub created: bool,
}

pub struct Listed {
    pub name: String,
    pub facts: Facts,
    pub is_revoked: bool,
}

/// Makes a CA in `dir` if it has none, and a folder for each named node that has none.
pub fn issue(
    dir: impl AsRef<Path>,
    names: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<Vec<Issued>, CertError> {
    let names: Vec<_> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    Cluster(dir.as_ref()).issue(&names, SystemTime::now() + DEFAULT_VALIDITY)
}

/// The folder of a CA and its nodes.
pub struct Cluster<'a>(pub &'a Path);

impl Cluster<'_> {
    /// Like [`issue`].
    pub fn issue(&self, names: &[String], expires: SystemTime) -> Result<Vec<Issued>, CertError> {
        names.iter().try_for_each(|name| check_name(name))?;
        fs::create_dir_all(self.0).map_err(at(self.0))?;
        let _lock = self.lock()?;
        Authority::create_if_missing(self.0)?;
        let authority = self.authority()?;
        let issue_one = |name: &String| {
            let dir = self.0.join(name);
            let created = is_vacant(&dir)?;
            if created {
                authority.create_node(&dir, &self.certify(&authority, name, expires)?)?;
            } else {
                Identity::load(&dir)?;
            }
            Ok(Issued { dir, created })
        };
        names.iter().map(issue_one).collect()
    }

    /// Gives each node a new key and certificate, and revokes those that it had.
    pub fn renew(&self, names: &[String], expires: SystemTime) -> Result<(), CertError> {
        let (_lock, authority) = (self.lock()?, self.authority()?);
        names.iter().try_for_each(|name| self.facts_of(name).map(drop))?;
        let former = self.serials_of(names)?;
        for name in names {
            authority.fill_node(&self.0.join(name), &self.certify(&authority, name, expires)?)?;
        }
        self.add_to_list(&authority, former)
    }

    /// Revokes every certificate that these nodes have had, also if their folders are gone, and puts the new list in every
    /// node's folder.
    pub fn revoke(&self, names: &[String]) -> Result<(), CertError> {
        let (_lock, authority) = (self.lock()?, self.authority()?);
        self.add_to_list(&authority, self.serials_of(names)?)
    }

    /// Of every certificate that the nodes have had.
    fn serials_of(&self, names: &[String]) -> Result<Vec<Vec<u8>>, CertError> {
        let mut serials = Vec::new();
        for name in names {
            check_name(name)?;
            let mut had =
                [entries(&self.0.join(ISSUED).join(name))?, entries(&self.0.join(REPLACED).join(name))?].concat();
            had.retain(|path| path.extension().is_some_and(|extension| extension == "crt"));
            if had.is_empty() {
                return Err(self.unknown(name));
            }
            for path in had {
                serials.push(facts_in(&path)?.serial);
            }
        }
        Ok(serials)
    }

    fn add_to_list(&self, authority: &Authority, serials: Vec<Vec<u8>>) -> Result<(), CertError> {
        let (mut revoked, now) = (self.revoked()?, OffsetDateTime::now_utc());
        serials.into_iter().for_each(|serial| _ = revoked.entry(serial).or_insert(now));
        let entry = |(serial, revocation_time): (Vec<u8>, _)| RevokedCertParams {
            serial_number: serial.into(),
            revocation_time,
            reason_code: None,
            invalidity_date: None,
        };
        let list = CertificateRevocationListParams {
            this_update: now,
            next_update: now + CA_VALIDITY,
            crl_number: (revoked.len() as u64).into(),
            issuing_distribution_point: None,
            revoked_certs: revoked.into_iter().map(entry).collect(),
            key_identifier_method: KeyIdMethod::Sha256,
        };
        let list = list.signed_by(&authority.issuer)?.pem()?;
        write(self.0, REVOKED, &list)?;
        self.nodes()?.iter().try_for_each(|name| write(&self.0.join(name), REVOKED, &list))
    }

    /// By name.
    pub fn list(&self) -> Result<Vec<Listed>, CertError> {
        read_certificates(&self.0.join(CA_CERT))?;
        let revoked = self.revoked()?;
        let listed = |name: String| {
            let facts = self.facts_of(&name)?;
            Ok(Listed { is_revoked: revoked.contains_key(&facts.serial), name, facts })
        };
        self.nodes()?.into_iter().map(listed).collect()
    }

    /// Those that have a folder.
    fn nodes(&self) -> Result<Vec<String>, CertError> {
        let folders = entries(self.0)?.into_iter().filter(|dir| dir.join(NODE_CERT).exists());
        let names = folders.filter_map(|dir| Some(dir.file_name()?.to_str()?.to_owned()));
        Ok(names.filter(|name| check_name(name).is_ok()).collect())
    }

    /// Also records the certificates that are only in their nodes' folders, as release 0.1 left them.
    fn authority(&self) -> Result<Authority, CertError> {
        let authority = Authority::open(self.0)?;
        for name in self.nodes()? {
            self.record(&name, &read(&self.0.join(&name).join(NODE_CERT))?)?;
        }
        Ok(authority)
    }

    /// The certificate is on record before anyone can have it.
    fn certify(&self, authority: &Authority, name: &str, expires: SystemTime) -> Result<Certified, CertError> {
        let certified = authority.certify(name, expires)?;
        self.record(name, &certified.certificate).map(|()| certified)
    }

    fn record(&self, name: &str, certificate: &str) -> Result<(), CertError> {
        let (all, folder) = (self.0.join(ISSUED), self.0.join(ISSUED).join(name));
        let der = CertificateDer::from_pem_slice(certificate.as_bytes()).ok();
        let facts = der.and_then(|der| Facts::of(&der));
        let facts = facts.ok_or_else(|| unusable(&self.0.join(name).join(NODE_CERT), "certificate"))?;
        let file = format!("{}.crt", hex::encode(facts.serial));
        if folder.join(&file).exists() {
            return Ok(());
        }
        fs::create_dir_all(&folder)
            .and_then(|()| sync_dir(&all))
            .and_then(|()| sync_dir(self.0))
            .map_err(at(&folder))?;
        write(&folder, &file, certificate)
    }

    fn unknown(&self, name: &str) -> CertError {
        CertError::UnknownNode { dir: self.0.to_owned(), name: name.to_owned() }
    }

    /// Two runs at once must not each make a CA, or a list.
    fn lock(&self) -> Result<File, CertError> {
        File::open(self.0).and_then(|folder| folder.lock().map(|()| folder)).map_err(at(self.0))
    }

    fn facts_of(&self, name: &str) -> Result<Facts, CertError> {
        check_name(name)?;
        let path = self.0.join(name).join(NODE_CERT);
        if path.exists() { facts_in(&path) } else { Err(self.unknown(name)) }
    }

    /// Each serial number with the time of its revocation.
    fn revoked(&self) -> Result<BTreeMap<Vec<u8>, OffsetDateTime>, CertError> {
        let path = self.0.join(REVOKED);
        let Some(text) = read_if_present(&path)? else { return Ok(BTreeMap::new()) };
        let parse = || {
            let der = CertificateRevocationListDer::from_pem_slice(text.as_bytes()).ok()?;
            let (_, list) = x509_parser::parse_x509_crl(&der).ok()?;
            let all = list.iter_revoked_certificates();
            Some(all.map(|each| (each.raw_serial().to_vec(), each.revocation_date.to_datetime())).collect())
        };
        parse().ok_or_else(|| unusable(&path, "revocation list"))
    }
}

pub(super) fn write_lone_node(dir: &Path) -> Result<(), CertError> {
    let key = KeyPair::generate()?;
    let authority = Authority::new(self_sign(&key)?, key, None)?;
    authority.create_node(dir, &authority.certify("localhost", SystemTime::now() + DEFAULT_VALIDITY)?)
}

fn facts_in(path: &Path) -> Result<Facts, CertError> {
    Facts::of(&read_certificates(path)?[0]).ok_or_else(|| unusable(path, "certificate"))
}

/// Sorted. A folder that is missing has none.
fn entries(dir: &Path) -> Result<Vec<PathBuf>, CertError> {
    if is_vacant(dir)? {
        return Ok(Vec::new());
    }
    let paths = fs::read_dir(dir).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(at(dir))?;
    paths.sort();
    Ok(paths)
}

fn check_name(name: &str) -> Result<(), CertError> {
    let valid = name.parse::<NodeName>().is_ok()
        && ![CA_CERT, CA_KEY, REVOKED].iter().any(|file| name.eq_ignore_ascii_case(file));
    if valid { Ok(()) } else { Err(CertError::Name(name.to_owned())) }
}

/// A node's key and certificate, in PEM form.
struct Certified {
    key: String,
    certificate: String,
}

struct Authority {
    certificate: String,
    revoked: Option<String>,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    fn new(certificate: String, key: KeyPair, revoked: Option<String>) -> Result<Self, rcgen::Error> {
        Ok(Self { issuer: Issuer::from_ca_cert_pem(&certificate, key)?, certificate, revoked })
    }

    /// The key is written first and the certificate follows from it, so an interrupted run is completed by the next.
    fn create_if_missing(dir: &Path) -> Result<(), CertError> {
        if read_if_present(&dir.join(CA_CERT))?.is_some() {
            return Ok(());
        }
        if read_if_present(&dir.join(CA_KEY))?.is_none() {
            write(dir, CA_KEY, &KeyPair::generate()?.serialize_pem())?;
        }
        write(dir, CA_CERT, &self_sign(&Self::key(dir)?)?)
    }

    fn key(dir: &Path) -> Result<KeyPair, CertError> {
        let path = dir.join(CA_KEY);
        let Some(text) = read_if_present(&path)? else { return Err(CertError::NoCaKey(path)) };
        KeyPair::from_pem(&text).map_err(|_| unusable(&path, "private key"))
    }

    fn open(dir: &Path) -> Result<Self, CertError> {
        let (key, path) = (Self::key(dir)?, dir.join(CA_CERT));
        Self::new(read(&path)?, key, read_if_present(&dir.join(REVOKED))?).map_err(|_| unusable(&path, "certificate"))
    }

    /// The folder is filled under another name and then renamed, so it is never seen half made.
    fn create_node(&self, dir: &Path, certified: &Certified) -> Result<(), CertError> {
        let parent = dir.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(parent).map_err(at(parent))?;
        let mut staging = tempfile::tempdir_in(parent).map_err(at(parent))?;
        self.fill_node(staging.path(), certified)?;
        fs::rename(staging.path(), dir).map_err(at(dir))?;
        staging.disable_cleanup(true);
        sync_dir(parent).map_err(at(parent))
    }

    fn certify(&self, name: &str, expires: SystemTime) -> Result<Certified, CertError> {
        let key = KeyPair::generate()?;
        let names = std::iter::once(name).chain(LOOPBACK_NAMES.into_iter().filter(|&other| other != name));
        let mut params =
            named(CertificateParams::new(names.map(str::to_owned).collect::<Vec<_>>())?, name, expires.into());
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
        Ok(Certified { certificate: params.signed_by(&key, &self.issuer)?.pem(), key: key.serialize_pem() })
    }

    fn fill_node(&self, dir: &Path, Certified { key, certificate }: &Certified) -> Result<(), CertError> {
        write(dir, CA_CERT, &self.certificate)?;
        self.revoked.iter().try_for_each(|list| write(dir, REVOKED, list))?;
        write(dir, NODE_KEY, key)?;
        write(dir, NODE_CERT, certificate)
    }
}

/// The CA's name comes from its key, which tells clusters apart.
fn self_sign(key: &KeyPair) -> Result<String, rcgen::Error> {
    let digest = ring::digest::digest(&ring::digest::SHA256, key.public_key_raw());
    let name = format!("Duologue cluster CA {}", hex::encode(&digest.as_ref()[..6]));
    let mut params = named(CertificateParams::default(), &name, OffsetDateTime::now_utc() + CA_VALIDITY);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(params.self_signed(key)?.pem())
}

fn named(mut params: CertificateParams, name: &str, expires: OffsetDateTime) -> CertificateParams {
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    // A peer's clock may be behind.
    params.not_before = OffsetDateTime::now_utc() - Duration::days(1);
    params.not_after = expires;
    params
}
