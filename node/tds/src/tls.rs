//! TLS without I/O: what a server presents, whom a client trusts, and the [`Tunnel`] that both pass their bytes through.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use duologue_governor::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::version::{TLS12, TLS13};
use rustls::{
    ClientConfig, ClientConnection, Connection, DigitallySignedStruct, RootCertStore, ServerConfig, ServerConnection,
    SignatureScheme, SupportedProtocolVersion,
};

/// Inside PRELOGIN packets, drivers disagree on whether the last flight of TLS 1.3 is still in a packet.
const VERSIONS_IN_PRELOGIN: &[&SupportedProtocolVersion] = &[&TLS12];
const STRICT_VERSIONS: &[&SupportedProtocolVersion] = &[&TLS13, &TLS12];
const STRICT_PROTOCOL: &[u8] = b"tds/8.0";

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("{} does not hold a usable {expected} in PEM form", path.display())]
    Content { path: PathBuf, expected: &'static str },
    #[error("the key in {} cannot serve the certificate in {}: {cause}", key.display(), certificate.display())]
    Pair { certificate: PathBuf, key: PathBuf, cause: rustls::Error },
    #[error("{0:?} is not a name that a certificate can bear")]
    Host(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsPolicy {
    /// Each client chooses: no encryption, the login only, or everything.
    Optional,
    /// Everything is encrypted, or the client is refused.
    Required,
}

/// A listener's certificate, and what it asks of its clients.
#[derive(Clone)]
pub struct ServerTls {
    pub(crate) policy: TlsPolicy,
    in_prelogin: Arc<ServerConfig>,
    strict: Arc<ServerConfig>,
    files: Arc<CertificateFiles>,
}

impl ServerTls {
    /// Reads PEM files: the certificate followed by any intermediate ones, and its key. They are read again as
    /// clients connect, so they can be replaced.
    pub fn load(certificate: &Path, key: &Path, policy: TlsPolicy) -> Result<Self, TlsError> {
        let files = Arc::new(CertificateFiles::open(certificate, key)?);
        let config = |versions, protocols| {
            let builder = ServerConfig::builder_with_provider(provider()).with_protocol_versions(versions);
            let mut config =
                builder.map_err(|cause| files.unfit(cause))?.with_no_client_auth().with_cert_resolver(files.clone());
            // Resuming would change who sends the last flight, and tickets upset most drivers.
            config.session_storage = Arc::new(NoServerSessionStorage {});
            config.send_tls13_tickets = 0;
            config.alpn_protocols = protocols;
            Ok(Arc::new(config))
        };
        Ok(Self {
            policy,
            in_prelogin: config(VERSIONS_IN_PRELOGIN, Vec::new())?,
            strict: config(STRICT_VERSIONS, vec![STRICT_PROTOCOL.to_vec()])?,
            files,
        })
    }

    /// Reads the files at once. If they cannot be used, the former certificate stays.
    pub fn reload(&self) -> Result<(), TlsError> {
        self.files.load()
    }

    /// The same certificate, for a listener of another protocol.
    pub fn plain_config(&self) -> ServerConfig {
        let mut config = ServerConfig::clone(&self.strict);
        config.alpn_protocols.clear();
        config
    }

    /// The one that clients are shown now, in DER form.
    pub fn certificate(&self) -> Option<bytes::Bytes> {
        Some(self.files.current()?.cert.first()?.to_vec().into())
    }

    pub(crate) fn accept(&self, framing: Framing) -> io::Result<Tunnel> {
        let config = match framing {
            Framing::Prelogin => &self.in_prelogin,
            Framing::Bare => &self.strict,
        };
        Ok(Tunnel::new(ServerConnection::new(config.clone()).map_err(io::Error::other)?.into()))
    }
}

/// Gives each handshake what the files hold, or what they last held that could be used.
#[derive(Debug)]
struct CertificateFiles {
    certificate: PathBuf,
    key: PathBuf,
    loaded: Mutex<Option<(Instant, Arc<CertifiedKey>)>>,
}

impl CertificateFiles {
    const FRESH_FOR: Duration = Duration::from_secs(1);

    fn open(certificate: &Path, key: &Path) -> Result<Self, TlsError> {
        let files = Self { certificate: certificate.to_owned(), key: key.to_owned(), loaded: Mutex::default() };
        files.load().map(|()| files)
    }

    fn load(&self) -> Result<(), TlsError> {
        *self.loaded.lock() = Some((Instant::now(), self.read()?));
        Ok(())
    }

    fn read(&self) -> Result<Arc<CertifiedKey>, TlsError> {
        let chain = read_certificates(&self.certificate)?;
        let secret =
            PrivateKeyDer::from_pem_file(&self.key).map_err(unreadable(&self.key, "unencrypted private key"))?;
        CertifiedKey::from_der(chain, secret, &provider()).map(Arc::new).map_err(|cause| self.unfit(cause))
    }

    fn unfit(&self, cause: rustls::Error) -> TlsError {
        TlsError::Pair { certificate: self.certificate.clone(), key: self.key.clone(), cause }
    }
}

impl ResolvesServerCert for CertificateFiles {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current()
    }
}

impl CertificateFiles {
    fn current(&self) -> Option<Arc<CertifiedKey>> {
        let mut loaded = self.loaded.lock();
        let (read_at, current) = loaded.as_mut()?;
        if read_at.elapsed() > Self::FRESH_FOR {
            *read_at = Instant::now();
            match self.read() {
                Ok(fresh) => *current = fresh,
                Err(error) => tracing::warn!("{error}; SQL clients are shown the former certificate"),
            }
        }
        Some(current.clone())
    }
}

/// How a handshake travels.
#[derive(Clone, Copy)]
pub(crate) enum Framing {
    /// TDS 7: each flight is one PRELOGIN message.
    Prelogin,
    /// TDS 8, which drivers call strict: TLS from the first byte.
    Bare,
}

/// Which servers a client gives its password to.
#[derive(Clone)]
pub enum Trust {
    /// Only one on a loopback address, whatever its certificate.
    Loopback,
    /// Any, whatever its certificate.
    Anyone,
    /// One whose certificate bears this name, under one of these CAs.
    Authority { roots: Arc<RootCertStore>, host: ServerName<'static> },
}

fn server_name(host: &str) -> Result<ServerName<'static>, TlsError> {
    ServerName::try_from(host.to_owned()).map_err(|_| TlsError::Host(host.to_owned()))
}

impl Trust {
    /// Trusts the CAs of a PEM file to vouch for `host`, a name or an IP address.
    pub fn authority(file: &Path, host: &str) -> Result<Self, TlsError> {
        let mut roots = RootCertStore::empty();
        for ca in read_certificates(file)? {
            roots.add(ca).map_err(|_| TlsError::Content { path: file.to_owned(), expected: "certificate" })?;
        }
        Ok(Self::Authority { roots: Arc::new(roots), host: server_name(host)? })
    }

    /// The same trust, in a server of another name.
    pub(crate) fn for_host(&self, host: &str) -> Result<Self, TlsError> {
        match self {
            Self::Authority { roots, .. } => Ok(Self::Authority { roots: roots.clone(), host: server_name(host)? }),
            other => Ok(other.clone()),
        }
    }

    pub(crate) fn connect(&self, peer: std::net::IpAddr) -> Result<Tunnel, rustls::Error> {
        let config = ClientConfig::builder_with_provider(provider()).with_protocol_versions(VERSIONS_IN_PRELOGIN)?;
        let (config, host) = match self {
            Self::Authority { roots, host } => (config.with_root_certificates(roots.clone()), host.clone()),
            Self::Loopback | Self::Anyone => {
                (config.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(provider()))), peer.into())
            }
        };
        Ok(Tunnel::new(ClientConnection::new(Arc::new(config.with_no_client_auth()), host)?.into()))
    }
}

/// One end of a TLS connection.
pub(crate) struct Tunnel {
    connection: Box<Connection>,
    peer_has_closed: bool,
}

impl Tunnel {
    fn new(mut connection: Connection) -> Self {
        // Whatever is encrypted is taken out at once.
        connection.set_buffer_limit(None);
        Self { connection: Box::new(connection), peer_has_closed: false }
    }

    pub fn is_handshaking(&self) -> bool {
        self.connection.is_handshaking()
    }

    pub fn peer_has_closed(&self) -> bool {
        self.peer_has_closed
    }

    /// Takes bytes from the peer, split anywhere, and adds the data that they complete to `plain`.
    pub fn decrypt(&mut self, mut records: &[u8], plain: &mut Vec<u8>) -> io::Result<()> {
        while !records.is_empty() && self.connection.read_tls(&mut records)? > 0 {
            let state = self.connection.process_new_packets().map_err(io::Error::other)?;
            self.peer_has_closed = state.peer_has_closed();
            let start = plain.len();
            plain.resize(start + state.plaintext_bytes_to_read(), 0);
            self.connection.reader().read_exact(&mut plain[start..])?;
        }
        Ok(())
    }

    /// Replaces `packets` by their records. No record spans two packets, for drivers that decrypt packet by packet.
    pub fn encrypt(&mut self, packets: &mut Vec<u8>, packet_size: u16) -> io::Result<()> {
        packets.chunks(packet_size.into()).try_for_each(|packet| self.connection.writer().write_all(packet))?;
        packets.clear();
        self.take_records(packets)
    }

    /// Adds what waits to be sent to `out`: a flight of the handshake, or an alert.
    pub fn take_records(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        while self.connection.wants_write() {
            self.connection.write_tls(out)?;
        }
        Ok(())
    }

    pub fn close(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        self.connection.send_close_notify();
        self.take_records(out)
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|found| if found.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(found) })
        .map_err(unreadable(path, "certificate"))
}

fn unreadable(path: &Path, expected: &'static str) -> impl FnOnce(pem::Error) -> TlsError {
    move |error| match error {
        pem::Error::Io(cause) => TlsError::File { path: path.to_owned(), cause },
        _ => TlsError::Content { path: path.to_owned(), expected },
    }
}

/// Checks only that the server holds the key of the certificate that it shows.
#[derive(Debug)]
struct AnyCertificate(Arc<CryptoProvider>);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
