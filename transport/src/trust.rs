//! Whom a node talks to, and as whom. Both can change while it runs: every handshake asks here, and open connections are
//! judged again at intervals.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use parking_lot::RwLock;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, Error};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use crate::Identity;
use crate::address::PeerAddress;
use crate::certs::Facts;
use crate::connection::Connections;
use crate::join::{Enrolled, Membership};
use crate::name::NodeName;
use crate::quic::provider;

/// How long before a certificate expires its node begins to warn.
pub const EXPIRY_NOTICE: Duration = Duration::from_hours(30 * 24);
const WARNING_INTERVAL: Duration = Duration::from_hours(24);
const REVIEW_INTERVAL: Duration = Duration::from_secs(30);
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// On what ground a peer is trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TrustLevel {
    /// Its certificate is from the CA of the node's folder, or from that of the cluster which it has joined.
    Cluster,
    /// The endpoint admits that very certificate.
    Guests,
}

/// What `AUTHENTICATION = CERTIFICATE` adds to the cluster. All are in DER form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guests {
    pub own_certificate: Bytes,
    pub own_key: Bytes,
    pub admitted: Admitted,
}

/// Certificates, in DER form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admitted {
    Only(Vec<Bytes>),
    AllBut(Vec<Bytes>),
}

impl Admitted {
    fn includes(&self, certificate: &[u8]) -> bool {
        let (Self::Only(listed) | Self::AllBut(listed)) = self;
        listed.iter().any(|der| der == certificate) == matches!(self, Self::Only(_))
    }
}

/// Which of its certificates a node shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Badge {
    Folder,
    Member,
    Endpoint,
}

pub(crate) struct Trust {
    identity: RwLock<Identity>,
    enrolled: RwLock<Option<Enrolled>>,
    guests: RwLock<Option<(Arc<CertifiedKey>, Admitted)>>,
    /// Has the files read at once, changed or not.
    pub reload: Notify,
}

impl Trust {
    pub fn new(identity: Identity) -> Arc<Self> {
        Arc::new(Self {
            identity: RwLock::new(identity),
            enrolled: RwLock::default(),
            guests: RwLock::default(),
            reload: Notify::new(),
        })
    }

    pub fn admit(&self, guests: Option<Guests>) {
        *self.guests.write() = guests.and_then(|Guests { own_certificate, own_key, admitted }| {
            let (chain, key) = (vec![own_certificate.to_vec().into()], PrivatePkcs8KeyDer::from(own_key.to_vec()));
            let own = CertifiedKey::from_der(chain, key.into(), &provider());
            let own = own.inspect_err(|error| tracing::error!(%error, "the endpoint's certificate cannot be used"));
            Some((Arc::new(own.ok()?), admitted))
        });
    }

    /// Gives the membership that it replaces.
    pub fn enrol(&self, membership: Membership) -> Option<Membership> {
        let enrolled = Enrolled::new(membership)
            .inspect_err(|error| tracing::error!(%error, "the member's certificate cannot be used"));
        std::mem::replace(&mut *self.enrolled.write(), enrolled.ok()).map(|former| former.membership)
    }

    pub fn credentials(&self, badge: Badge) -> Option<Arc<CertifiedKey>> {
        match badge {
            Badge::Folder => Some(self.identity.read().certified.clone()),
            Badge::Member => self.enrolled.read().as_ref().map(|enrolled| enrolled.credentials.clone()),
            Badge::Endpoint => self.guests.read().as_ref().map(|(own, _)| own.clone()),
        }
    }

    pub fn takes_joins(&self) -> bool {
        self.enrolled.read().as_ref().is_some_and(|enrolled| enrolled.membership.is_first)
    }

    pub fn address_of(&self, member: &NodeName) -> Option<PeerAddress> {
        self.enrolled.read().as_ref()?.membership.addresses.get(member).cloned()
    }

    /// As [`Enrolled::judge`].
    pub fn judge_member(&self, certificate: &CertificateDer<'_>) -> Option<Result<u64, Error>> {
        self.enrolled.read().as_ref()?.judge(certificate)
    }

    pub fn expires(&self) -> SystemTime {
        self.identity.read().expires
    }

    pub fn is_revoked(&self) -> bool {
        self.identity.read().is_revoked
    }

    /// The trust level of a peer, which must be no wider than `widest`.
    pub fn judge(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        widest: TrustLevel,
    ) -> Result<TrustLevel, Error> {
        if let Some(verdict) = self.judge_member(certificate) {
            return verdict.map(|_| TrustLevel::Cluster);
        }
        let is_guest = self.guests.read().as_ref().is_some_and(|(_, admitted)| admitted.includes(certificate));
        match self.identity.read().verify_member(certificate, intermediates, UnixTime::now()) {
            Ok(()) => Ok(TrustLevel::Cluster),
            Err(refusal) if !is_guest || widest == TrustLevel::Cluster => Err(refusal),
            Err(Error::InvalidCertificate(CertificateError::Revoked)) => Err(CertificateError::Revoked.into()),
            Err(_) => match Facts::of(certificate) {
                Some(facts) if (facts.starts..=facts.expires).contains(&SystemTime::now()) => Ok(TrustLevel::Guests),
                _ => Err(CertificateError::Expired.into()),
            },
        }
    }

    /// Takes up new files, closes the connections that would now be refused, and warns of an expiry or a revocation.
    /// It never ends.
    pub async fn keep_current(&self, connections: &Connections) {
        let (mut next_warning, mut next_review) = (Instant::now(), Instant::now());
        let (mut loaded, mut refused) = (None, None);
        loop {
            let (dir, now) = (self.identity.read().dir.clone(), Instant::now());
            let stamps = Some(Identity::stamps(&dir));
            if stamps != loaded {
                match Identity::load(&dir) {
                    Ok(fresh) => {
                        (loaded, next_warning, next_review) = (stamps, now, now);
                        self.take_up(fresh);
                    }
                    // The files are replaced one by one, so only trouble that lasts is reported.
                    Err(error) if stamps == refused => {
                        tracing::error!("{error}; the node goes on with the certificates that it had");
                        loaded = stamps;
                    }
                    Err(_) => refused = stamps,
                }
            }
            if now >= next_review {
                connections.close_untrusted();
                next_review = now + REVIEW_INTERVAL;
                if now >= next_warning && self.warn() {
                    next_warning = now + WARNING_INTERVAL;
                }
            }
            if timeout(LOOK_INTERVAL, self.reload.notified()).await.is_ok() {
                loaded = None;
            }
        }
    }

    fn take_up(&self, fresh: Identity) {
        let mut identity = self.identity.write();
        if *identity != fresh {
            tracing::info!("the node has taken up its new certificates");
            *identity = fresh;
        }
    }

    fn warn(&self) -> bool {
        let endpoint = self.credentials(Badge::Endpoint).and_then(|own| Facts::of(&own.cert[0]));
        let all = [
            ("the node's certificate", Some(self.expires()), "renew it with `duologue certs --renew`"),
            ("the endpoint's certificate", endpoint.map(|facts| facts.expires), "give it another with ALTER ENDPOINT"),
        ];
        let mut has_warned = self.is_revoked();
        if has_warned {
            tracing::error!("the node's certificate has been revoked: replace it with `duologue certs --renew`");
        }
        for (what, expires, advice) in all {
            match expires.map(|expires| expires.duration_since(SystemTime::now())) {
                Some(Ok(left)) if left < EXPIRY_NOTICE => {
                    tracing::warn!(days = left.as_secs() / 86_400, "{what} expires soon: {advice}")
                }
                Some(Err(_)) => tracing::error!("{what} has expired: {advice}"),
                _ => continue,
            }
            has_warned = true;
        }
        has_warned
    }
}
