//! Passing a request on to the leader of the set. A redirect would not do: clients drop `Authorization` on one.

use std::cell::RefCell;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use actix_web::body::{BodyStream, BoxBody, SizedStream};
use actix_web::dev::ServiceRequest;
use actix_web::error::PayloadError;
use actix_web::http::header::{self, HeaderMap, HeaderName};
use actix_web::http::{Method, Version};
use actix_web::web::Bytes;
use actix_web::{HttpMessage, HttpRequest, HttpResponse, ResponseError};
use awc::error::SendRequestError;
use awc::{Client, ClientRequest, ClientResponse, Connector};
use duologue_engine::Host;
use duologue_replica::Contact;
use duologue_values::ErrorKind;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use subtle::ConstantTimeEq;
use tokio::time::{sleep, timeout};

use crate::connections::{BODY_PATIENCE, Busy};
use crate::error::Failure;

/// Has the leader's pass, and the client's address.
const FORWARDED: HeaderName = HeaderName::from_static("duologue-forwarded");
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Shorter than the leader keeps an idle connection, so that no request is sent on one that is being closed.
const KEEP_ALIVE: Duration = Duration::from_secs(2);

/// They are about one connection.
const NOT_PASSED_ON: [HeaderName; 8] = [
    header::CONNECTION,
    header::CONTENT_LENGTH,
    header::EXPECT,
    header::TE,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
    HeaderName::from_static("keep-alive"),
    FORWARDED,
];

/// The leader's name, and where it is.
type Leader<'a> = (&'a str, &'a Contact);

struct ForwardedFor(IpAddr);

/// True if a member has forwarded the request. Anyone else's word on whose it is counts for nothing.
pub fn note_client(host: &Host, request: &ServiceRequest) -> bool {
    let client = || {
        let (pass, client) = request.headers().get(FORWARDED)?.to_str().ok()?.split_once(' ')?;
        let is_member: bool = pass.as_bytes().ct_eq(host.replica()?.contact()?.pass.as_bytes()).into();
        client.parse().ok().filter(|_| is_member)
    };
    client().map(|client| request.extensions_mut().insert(ForwardedFor(client))).is_some()
}

pub fn client_of(request: &HttpRequest) -> IpAddr {
    let forwarded = request.extensions().get().map(|ForwardedFor(client)| *client);
    forwarded.or(request.peer_addr().map(|address| address.ip())).unwrap_or(Ipv4Addr::UNSPECIFIED.into())
}

/// Keeps its connections for as long as the leader stays the same.
#[derive(Default)]
pub struct Forwarder(RefCell<Option<(Contact, Client)>>);

impl Forwarder {
    /// If the answer does not come, the client's connection is closed: the request may or may not have committed.
    pub async fn forward(
        &self,
        host: &Host,
        leader: Leader<'_>,
        request: &mut ServiceRequest,
        busy: Option<Busy>,
    ) -> HttpResponse {
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let outgoing = match self.prepare(leader, request, request.method(), path) {
            Ok(outgoing) => outgoing,
            Err(failure) => return failure.error_response(),
        };
        // HTTP/2 need not say that a body follows.
        let is_streamed = request.headers().contains_key(header::TRANSFER_ENCODING)
            || (request.version() == Version::HTTP_2 && request.method() == Method::POST);
        let sending = match length_in(request.headers()) {
            Some(length) => outgoing.send_body(SizedStream::new(length, upload(request))),
            None if is_streamed => outgoing.send_stream(upload(request)),
            None => outgoing.send(),
        };
        let replica = host.replica().expect("only a member forwards");
        let answer = tokio::select! {
            answer = sending => answer,
            // A leader that is paused or cut off closes nothing.
            () = replica.deposed(leader.0) => Err(SendRequestError::Timeout),
        };
        match answer {
            Ok(answer) => {
                let (replica, name) = (replica.clone(), leader.0.to_owned());
                relay(answer, async move {
                    let _busy = busy;
                    replica.deposed(&name).await;
                })
            }
            Err(SendRequestError::Connect(cause)) if !matches!(cause, awc::error::ConnectError::Disconnected) => {
                unreachable(leader, &cause)
            }
            Err(_) => Busy::hang_up(busy).await,
        }
    }

    /// Asks whether the request's login may see the node's state.
    pub async fn authorize(&self, leader: Leader<'_>, request: &ServiceRequest) -> Result<(), HttpResponse> {
        let outgoing = self.prepare(leader, request, &Method::GET, "/v1/replicas").map_err(|it| it.error_response())?;
        match outgoing.timeout(CONNECT_TIMEOUT).send().await {
            Ok(mut answer) if answer.status().is_success() => {
                // Only then can the connection be used again.
                answer.body().await.ok();
                Ok(())
            }
            Ok(refusal) => Err(relay(refusal, sleep(CONNECT_TIMEOUT))),
            Err(cause) => Err(unreachable(leader, &cause)),
        }
    }

    fn prepare(
        &self,
        (name, contact): Leader,
        request: &ServiceRequest,
        method: &Method,
        path: &str,
    ) -> Result<ClientRequest, Failure> {
        let address = contact.http.as_ref().ok_or_else(|| Host::out_of_reach(name, "--http"))?;
        let mut known = self.0.borrow_mut();
        known.take_if(|(known, _)| known != contact);
        let (_, client) = known.get_or_insert_with(|| (contact.clone(), client_for(contact)));
        let scheme = if contact.certificate.is_some() { "https" } else { "http" };
        let mut outgoing = client.request(method.clone(), format!("{scheme}://{address}{path}")).no_decompress();
        for header in passed_on(request.headers()) {
            outgoing = outgoing.append_header(header);
        }
        // The leader compares it with a browser's origin.
        if let Some(authority) = request.uri().authority() {
            outgoing = outgoing.insert_header_if_none((header::HOST, authority.as_str()));
        }
        Ok(outgoing.insert_header((FORWARDED, format!("{} {}", contact.pass, client_of(request.request())))))
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn client_for(contact: &Contact) -> Client {
    let provider = provider();
    let pinned = Pinned(contact.certificate.clone().unwrap_or_default(), provider.signature_verification_algorithms);
    let tls =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().expect("ring has them all");
    let tls = tls.dangerous().with_custom_certificate_verifier(Arc::new(pinned)).with_no_client_auth();
    let connector =
        Connector::new().rustls_0_23(Arc::new(tls)).timeout(CONNECT_TIMEOUT).conn_keep_alive(KEEP_ALIVE).limit(0);
    Client::builder().connector(connector).disable_timeout().disable_redirects().no_default_headers().finish()
}

/// Nobody has logged in for it yet, so a client must not be able to keep its place by sending nothing.
fn upload(request: &mut ServiceRequest) -> impl Stream<Item = Result<Bytes, PayloadError>> + use<> {
    stream::unfold(request.take_payload(), async |mut payload| {
        Some((
            timeout(BODY_PATIENCE, payload.next()).await.unwrap_or(Some(Err(PayloadError::Incomplete(None))))?,
            payload,
        ))
    })
}

/// The answer is broken off if it has stalled once `given_up` resolves.
fn relay(mut answer: ClientResponse, given_up: impl Future<Output = ()> + 'static) -> HttpResponse {
    let (mut response, length) = (HttpResponse::build(answer.status()), length_in(answer.headers()));
    passed_on(answer.headers()).for_each(|header| _ = response.append_header(header));
    let mut given_up = Box::pin(given_up.fuse());
    let body = stream::poll_fn(move |task| match answer.poll_next_unpin(task) {
        Poll::Pending => given_up.poll_unpin(task).map(|()| Some(Err(PayloadError::Incomplete(None)))),
        ready => ready,
    });
    response.body(match length {
        Some(length) => BoxBody::new(SizedStream::new(length, body)),
        None => BoxBody::new(BodyStream::new(body)),
    })
}

/// For a request that has not left.
fn unreachable((name, contact): Leader, cause: &dyn std::fmt::Display) -> HttpResponse {
    let address = contact.http.as_deref().unwrap_or_default();
    let message = format!("The member {name} leads the replica set, and cannot be reached at {address}: {cause}.");
    Failure::from(ErrorKind::NoLeader.with(message)).error_response()
}

fn passed_on(headers: &HeaderMap) -> impl Iterator<Item = (HeaderName, header::HeaderValue)> {
    headers.iter().filter(|(name, _)| !NOT_PASSED_ON.contains(name)).map(|(name, value)| (name.clone(), value.clone()))
}

fn length_in(headers: &HeaderMap) -> Option<u64> {
    headers.get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

/// The leader has named its certificate over the members' link. It may be of any CA, and for any name.
#[derive(Debug)]
struct Pinned(Bytes, WebPkiSupportedAlgorithms);

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.0 == shown.as_ref() {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, shown, signature, &self.1)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, shown, signature, &self.1)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.1.supported_schemes()
    }
}
