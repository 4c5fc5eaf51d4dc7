//! How QUIC and TLS are set up between nodes.

use std::sync::Arc;
use std::time::Duration;

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{ClientConfig, EndpointConfig, ServerConfig, TransportConfig, VarInt};
use quinn_proto::HashedConnectionIdGenerator;
use ring::hmac;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{ResolvesClientCert, Resumption};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, PeerIncompatible, SignatureScheme};

use crate::join::{Token, judge_first_node};
use crate::trust::{Badge, Trust};
use crate::{Identity, TrustLevel};

const ALPN: &[u8] = b"duologue";
const KEEP_ALIVE: Duration = Duration::from_millis(500);
const IDLE_TIMEOUT_MS: u32 = 3000;
/// Sets the first retransmission of a handshake, which would otherwise come after a second.
const INITIAL_RTT: Duration = Duration::from_millis(100);
/// The most bytes in flight on a connection: 160 MB/s at a round trip of 50 ms.
const WINDOW: u32 = 8 << 20;
/// Handshakes that wait to be accepted. Anyone can start one, so what they may buffer is small.
const MAX_INCOMING: usize = 1024;
const INCOMING_BUFFER: u64 = 16 << 10;

/// How much to hand to QUIC at a time. What it has taken leaves in order, so all of that is ahead of the next request,
/// however small. The amounts therefore follow the path's speed, and a backlog stays in the link, where lanes take turns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    /// A batch closes at this many payload bytes.
    pub batch_bytes: usize,
    /// What QUIC may hold, sent or not, until it is acknowledged.
    pub send_window: u64,
}

impl Pace {
    pub const SMALLEST_BATCH: usize = 16 << 10;
    const LARGEST_BATCH: usize = 4 << 20;
    /// A batch lasts the path about this long, which also keeps it busy while the next waits for the gate.
    const BATCH_TIME: Duration = Duration::from_millis(50);

    pub fn of(congestion_window: u64, round_trip: Duration) -> Self {
        let carried = congestion_window as f64 * Self::BATCH_TIME.div_duration_f64(round_trip);
        let batch_bytes = (carried as usize).clamp(Self::SMALLEST_BATCH, Self::LARGEST_BATCH);
        // Twice, so that the congestion window has room to grow.
        let send_window = congestion_window.saturating_mul(2).saturating_add(batch_bytes as u64).min(WINDOW.into());
        Self { batch_bytes, send_window }
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn transport_config(streams_from_peer: u32) -> Arc<TransportConfig> {
    let mut config = TransportConfig::default();
    config
        .max_concurrent_bidi_streams(streams_from_peer.into())
        .max_concurrent_uni_streams(0u32.into())
        .datagram_receive_buffer_size(None)
        .stream_receive_window(WINDOW.into())
        .initial_rtt(INITIAL_RTT)
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT_MS).into()));
    Arc::new(config)
}

/// A caller says by this name which of the node's certificates it wants to be shown.
pub fn server_name(badge: Badge) -> &'static str {
    match badge {
        Badge::Folder => "duologue",
        Badge::Member => "members.duologue",
        Badge::Endpoint => "guests.duologue",
    }
}

pub fn client_config(trust: &Arc<Trust>, badge: Badge) -> Result<ClientConfig, Error> {
    // A member may be asked on the connection that it has made.
    configure_client(Verifier::new(trust, Caller::Showing(badge)), u32::from(badge == Badge::Member))
}

pub fn joining_config(trust: &Arc<Trust>, token: Token) -> Result<ClientConfig, Error> {
    configure_client(Verifier::new(trust, Caller::Joining(token)), 0)
}

fn configure_client(verifier: Arc<Verifier>, streams_from_peer: u32) -> Result<ClientConfig, Error> {
    let mut tls = rustls::ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])?
        .dangerous()
        .with_custom_certificate_verifier(verifier.clone())
        .with_client_cert_resolver(verifier);
    tls.alpn_protocols = vec![ALPN.to_vec()];
    // A resumed session would skip the check of the certificates.
    tls.resumption = Resumption::disabled();
    let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).map_err(general)?));
    config.transport_config(transport_config(streams_from_peer));
    Ok(config)
}

pub fn server_config(trust: &Arc<Trust>) -> Result<ServerConfig, Error> {
    let verifier = Verifier::new(trust, Caller::Other);
    let mut tls = rustls::ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])?
        .with_client_cert_verifier(verifier.clone())
        .with_cert_resolver(verifier);
    tls.alpn_protocols = vec![ALPN.to_vec()];
    tls.send_tls13_tickets = 0;
    let mut config = ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).map_err(general)?));
    config.transport_config(transport_config(1)).max_incoming(MAX_INCOMING).incoming_buffer_size(INCOMING_BUFFER);
    Ok(config)
}

/// The listener's secrets derive from the node's key, so they outlive the process. A restarted node thus recognises a
/// packet of its former life and answers with a stateless reset, and the peer need not wait for the idle timeout.
pub struct ListenerKey(hmac::Key);

impl ListenerKey {
    pub fn of(identity: &Identity) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, identity.key.secret_der()))
    }

    pub fn config(&self, port: u16) -> EndpointConfig {
        let derive = |purpose: &str| hmac::sign(&self.0, format!("duologue {purpose} {port}").as_bytes());
        let id_key = derive("connection ids").as_ref().iter().fold(0, |key: u64, &byte| key << 8 | u64::from(byte));
        let mut config = EndpointConfig::new(Arc::new(hmac::Key::new(hmac::HMAC_SHA256, derive("resets").as_ref())));
        config.cid_generator(move || Box::new(HashedConnectionIdGenerator::from_key(id_key)));
        config
    }
}

fn general(error: impl ToString) -> Error {
    Error::General(error.to_string())
}

/// Puts rustls's questions to the node's [`Trust`].
struct Verifier {
    trust: Arc<Trust>,
    caller: Caller,
    algorithms: WebPkiSupportedAlgorithms,
}

/// Who dials.
enum Caller {
    Showing(Badge),
    Joining(Token),
    Other,
}

impl Verifier {
    fn new(trust: &Arc<Trust>, caller: Caller) -> Arc<Self> {
        Arc::new(Self { trust: trust.clone(), caller, algorithms: provider().signature_verification_algorithms })
    }
}

/// rustls asks for it, and the fields hold keys.
impl std::fmt::Debug for Verifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Verifier")
    }
}

impl ResolvesClientCert for Verifier {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        if let Caller::Showing(badge) = self.caller { self.trust.credentials(badge) } else { None }
    }

    fn has_certs(&self) -> bool {
        true
    }
}

impl ResolvesServerCert for Verifier {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let is_wanted = |badge| hello.server_name() == Some(server_name(badge));
        if is_wanted(Badge::Endpoint) {
            return self.trust.credentials(Badge::Endpoint);
        }
        // A node that has joined nothing still says who it is, so that the caller learns why it is the wrong one.
        let as_member = self.trust.credentials(Badge::Member).filter(|_| is_wanted(Badge::Member));
        as_member.or_else(|| self.trust.credentials(Badge::Folder))
    }
}

/// The methods that rustls's two kinds of verifier have in common.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(PeerIncompatible::Tls13RequiredForQuic.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature(message, certificate, signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.caller {
            Caller::Joining(token) => judge_first_node(token, certificate, intermediates),
            Caller::Showing(Badge::Member) => {
                self.trust.judge_member(certificate).unwrap_or(Err(CertificateError::UnknownIssuer.into())).map(drop)
            }
            Caller::Showing(Badge::Endpoint) => {
                self.trust.judge(certificate, intermediates, TrustLevel::Guests).map(drop)
            }
            Caller::Showing(Badge::Folder) | Caller::Other => {
                self.trust.judge(certificate, intermediates, TrustLevel::Cluster).map(drop)
            }
        }
        .map(|()| ServerCertVerified::assertion())
    }

    verify_signatures!();
}

impl ClientCertVerifier for Verifier {
    fn client_auth_mandatory(&self) -> bool {
        !self.trust.takes_joins()
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.trust.judge(certificate, intermediates, TrustLevel::Guests).map(|_| ClientCertVerified::assertion())
    }

    verify_signatures!();
}
