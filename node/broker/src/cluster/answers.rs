//! Serves the requests of other members, and of nodes that want to become one.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use duologue_transport::join::message;
use duologue_transport::{BoxFuture, Caller, Lane, NodeName};
use duologue_txn::fatal::Result;
use duologue_txn::{random, record};
use tokio::time::timeout;

use super::Cluster;
use super::wire::{self, Cursor, News, Request};

/// How long a request for news is kept while there is none.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// News ends with the entry that takes it past this. With the largest listing it still fits a response.
const NEWS_BYTES: usize = 512 << 10;

pub(crate) enum Heard {
    Answer(BoxFuture<'static, Bytes>),
    /// A parcel or an inquiry, and who has first sent it.
    Other(Caller, Bytes),
}

impl Cluster {
    /// Sorts a request of any peer. One that is refused gets an empty response.
    pub(crate) fn hear(self: &Arc<Self>, from: &Caller, payload: Bytes) -> Heard {
        let refusal = || Heard::Answer(Box::pin(ready(Bytes::new())));
        if from.member().is_some_and(|name| !self.listens_to(name, from.serial)) {
            return refusal();
        }
        let Some((request, rest)) = Request::decode(&payload) else { return Heard::Other(from.clone(), payload) };
        let (Some(name), Some(register)) = (from.member(), self.register()) else { return refusal() };
        match request {
            Request::From(sender) if *name == register.own.first && self.listens_to(&sender, None) => {
                Heard::Other(Caller { name: Some(sender), ip: None, ..from.clone() }, rest)
            }
            Request::Relay { to, lane: (id, weight) } if register.is_first() => {
                Heard::Answer(self.pass_on(name, to, Lane { id, weight }, &rest))
            }
            Request::From(_) | Request::Relay { .. } => refusal(),
            request => {
                let (cluster, name, from) = (self.clone(), name.clone(), from.clone());
                Heard::Answer(Box::pin(async move { cluster.or_nothing(cluster.answer(&name, &from, request)).await }))
            }
        }
    }

    /// A connection may outlast its member's removal by a moment.
    fn listens_to(&self, name: &NodeName, serial: Option<u64>) -> bool {
        let register = self.register();
        let standing = register.as_ref().and_then(|register| register.entries.get(name)).map(|entry| &entry.standing);
        let is_valid = standing.is_none_or(|its| serial.map_or(!its.is_removed, |serial| serial >= its.valid_from));
        is_valid && !self.ways.lock().is_cut(name)
    }

    pub(crate) async fn hear_join(self: Arc<Self>, request: Bytes) -> Bytes {
        let Some(request) = message::decode::<message::Request>(&request) else { return Bytes::new() };
        let name = request.name.clone();
        let admit = self.change(|register| {
            let certificate = register.admit(request, self.kernel.now());
            certificate.map(|own| [&own, &register.own.authority_certificate].map(|each| each.der().to_vec()))
        });
        self.or_nothing(async {
            let response = admit.await?;
            match &response {
                Some(Ok(_)) => tracing::info!(%name, "a node has joined the cluster"),
                Some(Err(refusal)) => tracing::warn!(%name, %refusal, "a node is not let into the cluster"),
                None => {}
            }
            Ok(response.map(|response: message::Response| message::encode(&response).into()))
        })
        .await
    }

    async fn or_nothing(&self, answer: impl Future<Output = Result<Option<Bytes>>>) -> Bytes {
        tokio::select! {
            biased;
            () = self.kernel.closed() => Bytes::new(),
            answer = answer => answer.map_err(|fatal| self.kernel.stop_if(Err(fatal))).ok().flatten().unwrap_or_default(),
        }
    }

    async fn answer(&self, name: &NodeName, from: &Caller, request: Request) -> Result<Option<Bytes>> {
        let Some(register) = self.register() else { return Ok(None) };
        if let Some(serial) = from.serial.filter(|_| register.is_first()) {
            self.change(|register| register.see_certificate(name, serial)).await?;
        }
        Ok(match request {
            Request::Ping => Some(record::encode(&())),
            Request::Tell(tidings) => {
                self.take_tidings(name, tidings).await?;
                self.tidings_for(name).map(|own| record::encode(&own))
            }
            Request::Listen { after, waits } if register.is_first() => {
                let news = self.news(after, waits).await.filter(|_| self.listens_to(name, from.serial));
                news.map(|news| wire::encode(&News { seen_at: from.ip, ..news }, &[]))
            }
            Request::Renew(key) if register.listing_of(name).is_some() => {
                let certified = self.change(|register| register.certify(name, key, self.kernel.now())).await?;
                certified.and_then(|certified| certified.ok()).map(|certificate| record::encode(&certificate.der()))
            }
            _ => None,
        })
    }

    async fn news(&self, after: Cursor, waits: bool) -> Option<News> {
        let epoch = *self.epoch.get_or_init(random::guid);
        let after = if after.epoch == epoch { after.revision } else { 0 };
        let news = self.register_when(|register| register.revision > after);
        timeout(if waits { LONGEST_WAIT } else { Duration::ZERO }, news).await.ok();
        let (register, mut bytes) = (self.register()?, 0);
        let mut fresh: Vec<_> = register.entries.values().filter(|entry| entry.revision > after).collect();
        fresh.sort_by_key(|entry| entry.revision);
        let fitting = fresh.into_iter().take_while(|entry| {
            let has_room = bytes < NEWS_BYTES;
            bytes += record::encode(entry).len();
            has_room
        });
        let entries: Vec<_> = fitting.cloned().collect();
        let revision = entries.last().map_or(after, |last| last.revision);
        Some(News { entries, cursor: Cursor { epoch, revision }, seen_at: None })
    }
}
