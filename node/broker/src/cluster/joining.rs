//! What an operator asks for: an invitation, a join, a removal, a new key.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use duologue_store::Batch;
use duologue_transport::join::message::{self, Response};
use duologue_transport::join::{Certificate, PrivateKey, Token, digest};
use duologue_transport::{Flaw, LinkError, ListenerStatus, NodeName, PeerAddress};
use duologue_txn::record::{self, Source};
use tokio::time::{Instant, sleep};

use super::register::{Own, Register};
use super::wire::Request;
use super::{Cluster, ClusterError, stored};

/// Enough for a set to elect a leader.
const JOIN_PATIENCE: Duration = Duration::from_secs(10);
const JOIN_PAUSE: Duration = Duration::from_millis(250);

/// Of the machine's addresses, a token has so many.
const MOST_INTERFACES: usize = 6;

type Result<T> = std::result::Result<T, ClusterError>;

impl Cluster {
    /// The first invitation founds the cluster. `host` is the one by which the operator has reached this node.
    pub async fn invite(&self, name: NodeName, address: Option<PeerAddress>, host: Option<&str>) -> Result<Token> {
        let (site, now) = (self.site.get().ok_or(ClusterError::NotListening)?, self.kernel.now());
        if let Some(register) = self.register().filter(|register| !register.is_first()) {
            return Err(ClusterError::NotFirst(register.own.first.clone()));
        }
        let address = address.or_else(&site.advertised).map_or_else(|| self.address_by(host, site.interfaces), Ok)?;
        let token = self.replace(|register| {
            let mut changed =
                register.clone().unwrap_or_else(|| Register::found(site.name.clone(), address.clone(), now));
            changed.invite(name, address, now).inspect(|_| *register = Some(changed))
        });
        token.await?.inspect(|_| self.has_news.notify_one())
    }

    fn address_by(&self, host: Option<&str>, interfaces: fn() -> Vec<IpAddr>) -> Result<PeerAddress> {
        let ListenerStatus::At(listener) = self.network.listener() else { return Err(ClusterError::NotListening) };
        let is_far = |host: &&str| *host != "localhost" && !host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let at = |ip: IpAddr| PeerAddress::from(SocketAddr::new(ip, listener.port()));
        match host.filter(is_far) {
            Some(_) if listener.ip().is_loopback() => Err(ClusterError::OnLoopback),
            _ if !listener.ip().is_unspecified() => Ok(listener.into()),
            Some(host) => Ok(host.parse().map(at).or_else(|_| format!("{host}:{}", listener.port()).parse())?),
            None => {
                let all: Vec<_> = interfaces().into_iter().take(MOST_INTERFACES).map(at).collect();
                Ok(PeerAddress::union(&all).unwrap_or_else(|| at(Ipv4Addr::LOCALHOST.into())))
            }
        }
    }

    /// It does nothing if this node has joined with that very token, and changes nothing if it fails.
    pub async fn join(&self, token: &Token) -> Result<()> {
        let used = Some(digest(&message::encode(token)));
        match self.register() {
            Some(register) if register.own.token == used && register.key.is_some() => return Ok(()),
            Some(register) if register.is_first() && register.members().count() > 1 => {
                return Err(ClusterError::HasMembers);
            }
            Some(register)
                if register.own.authority_certificate.digest() == token.authority
                    && register.own.name != token.name =>
            {
                return Err(ClusterError::OtherName(register.own.name.clone()));
            }
            _ => {}
        }
        let key = self.next_key().await?;
        let request = message::Request { name: token.name.clone(), secret: token.secret, key: key.public() };
        let [certificate, authority_certificate] = self.ask_to_join(token, &request).await?;
        let (name, first, first_address) = (token.name.clone(), token.first.clone(), token.address.clone());
        let own = Own { name, first, first_address, authority_certificate, certificate, token: used, authority: None };
        self.replace(|register| {
            let former = register.take();
            let revision = former.as_ref().map_or(0, |former| former.revision);
            let kept = former.filter(|former| former.own.authority_certificate == own.authority_certificate);
            *register = Some(Register {
                own,
                key: Some(key),
                entries: kept.map(|kept| kept.entries).unwrap_or_default(),
                revision,
            });
        })
        .await?;
        self.kernel.store().settled().await;
        self.interruption.notify_waiters();
        Ok(())
    }

    /// It is on disk before it is used, so that a node which dies in a join can ask again with the same token.
    async fn next_key(&self) -> Result<PrivateKey> {
        let key = self.kernel.store().record(&stored::next_key())?.unwrap_or_else(PrivateKey::generate);
        let mut batch = Batch::new();
        batch.put(stored::next_key(), record::encode(&key));
        self.kernel.commit(batch)?;
        self.kernel.store().settled().await;
        Ok(key)
    }

    async fn ask_to_join(&self, token: &Token, request: &message::Request) -> Result<[Certificate; 2]> {
        let (deadline, wrong_node) =
            (Instant::now() + JOIN_PATIENCE, || ClusterError::WrongNode(token.address.clone()));
        loop {
            let answer = self.network.join(token, message::encode(request).into()).await;
            let failure = match answer.map(|answer| message::decode::<Response>(&answer)) {
                Ok(Some(response)) => {
                    let [own, authority] = response?.map(Certificate::from_der);
                    return own.zip(authority).map(Into::into).ok_or_else(wrong_node);
                }
                Err(LinkError::PeerCertificateRefused(Flaw::Untrusted) | LinkError::OwnCertificateRefused(_)) => {
                    return Err(wrong_node());
                }
                // It is stopping.
                Ok(None) => LinkError::ConnectionLost,
                Err(failure) => failure,
            };
            if Instant::now() >= deadline {
                return Err(ClusterError::Unreachable(token.address.clone(), failure));
            }
            sleep(JOIN_PAUSE).await;
        }
    }

    /// Revokes the member's certificates. The others hear of it at once, or when they next meet any member that has.
    pub async fn remove(&self, name: NodeName) -> Result<()> {
        self.change(|register| register.remove(name, self.kernel.now())).await?.ok_or(ClusterError::Alone)?
    }

    /// Gives this node a new key. Its former one is retired as soon as the first node has seen the new.
    pub async fn renew(&self) -> Result<()> {
        let register = self.register().ok_or(ClusterError::Alone)?;
        if register.is_first() {
            self.change(|register| register.renew_own(self.kernel.now())).await?;
            return Ok(());
        }
        let (key, Own { first, first_address, .. }) = (PrivateKey::generate(), &register.own);
        let answer = self.ask(first, &Request::Renew(key.public())).await;
        let certificate = answer.and_then(|der| Certificate::from_der(der).ok_or(LinkError::Protocol));
        let certificate = certificate.map_err(|failure| ClusterError::Unreachable(first_address.clone(), failure))?;
        self.change(|register| {
            if certificate.serial() > register.own.certificate.serial() {
                (register.own.certificate, register.key) = (certificate, Some(key));
            }
        })
        .await?;
        Ok(())
    }
}
