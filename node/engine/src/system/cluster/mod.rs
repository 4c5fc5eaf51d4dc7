//! The whole cluster at a glance. Each member is asked for its [`Health`], and troubles are put under their causes.

mod health;

use std::cmp::Reverse;
use std::time::Duration;

use bytes::Bytes;
use duologue_broker::{Member, PeerAddress, Places};
use duologue_txn::record;
use futures_util::future::join_all;
use serde::Serialize;
use tokio::time::timeout;
use utoipa::ToSchema;

pub use self::health::{Health, Kind, Trouble};
use crate::state::node::NodeState;

/// A member that is up answers far sooner, and a page must not wait for a link to give up.
const PATIENCE: Duration = Duration::from_secs(2);

/// The whole of the inquiry, and the start of its answer. A probe begins otherwise.
pub(crate) const QUESTION: &[u8] = b"health 1";

#[derive(Serialize, ToSchema)]
pub struct Overview {
    /// False for a node that has neither invited nor joined. It is then the only one listed.
    pub is_joined: bool,
    pub nodes: Vec<Node>,
    /// Errors first, and among those the causes of most others.
    pub attention: Vec<Concern>,
}

#[derive(Serialize, ToSchema)]
pub struct Node {
    pub name: String,
    pub is_first: bool,
    /// It is the one that was asked.
    pub is_local: bool,
    /// Where other members can dial it.
    pub address: Option<String>,
    pub sql_address: Option<String>,
    pub console: Option<String>,
    pub services: usize,
    /// Null if it has not answered.
    pub health: Option<Health>,
    /// Why not.
    pub problem: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Concern {
    pub node: String,
    pub trouble: Trouble,
    /// The troubles that it explains.
    #[schema(no_recursion)]
    pub effects: Vec<Concern>,
}

pub(crate) async fn answer(node: &NodeState) -> Option<Bytes> {
    Some([QUESTION, &record::encode(&Health::of(node).await.ok()?)].concat().into())
}

impl Overview {
    pub(crate) async fn of(node: &NodeState) -> Self {
        let (cluster, mut members) = (node.broker().cluster(), node.broker().cluster().members());
        let is_joined = !members.is_empty();
        let alone = |name| Member { name, is_first: false, is_local: true, places: Places::default(), services: 0 };
        members.extend(cluster.name().filter(|_| !is_joined).map(alone));
        let nodes = join_all(members.into_iter().map(|member| Node::ask(node, member))).await;
        let troubles = nodes.iter().flat_map(|node| node.troubles().map(|trouble| (node.name.clone(), trouble)));
        Self { is_joined, attention: arrange(troubles.collect()), nodes }
    }
}

impl Node {
    async fn ask(node: &NodeState, Member { name, is_first, is_local, places, services }: Member) -> Self {
        let answer = if is_local {
            Health::of(node).await.map_err(|error| error.message.clone())
        } else {
            match timeout(PATIENCE, node.broker().inquire(&PeerAddress::of_member(name.clone()), QUESTION)).await {
                Ok(Ok(answer)) => {
                    let health = answer.strip_prefix(QUESTION).and_then(record::decode_bounded::<_, { 1 << 20 }>);
                    health
                        .map(|(health, _)| health)
                        .ok_or_else(|| "it is starting or stopping, or of another version".to_owned())
                }
                Ok(Err(failure)) => Err(failure.to_string()),
                Err(_) => Err("it does not answer".to_owned()),
            }
        };
        let Places { address, sql: sql_address, console } = places;
        let (name, address, problem) = (name.to_string(), address.map(String::from), answer.as_ref().err().cloned());
        Self { name, is_first, is_local, address, sql_address, console, services, health: answer.ok(), problem }
    }

    fn troubles(&self) -> impl Iterator<Item = Trouble> {
        let silence = |problem| Trouble {
            kind: Kind::Unreachable,
            is_error: true,
            text: format!("It cannot be reached: {problem}."),
            follows_from: None,
        };
        self.problem.iter().map(silence).chain(self.health.iter().flat_map(|health| health.troubles.clone()))
    }
}

fn arrange(troubles: Vec<(String, Trouble)>) -> Vec<Concern> {
    let concerns = troubles.into_iter().map(|(node, trouble)| Concern { node, trouble, effects: Vec::new() });
    let (mut causes, effects): (Vec<_>, Vec<_>) = concerns.partition(|concern| concern.trouble.follows_from.is_none());
    for effect in effects {
        let is_cause = |other: &&mut Concern| {
            effect
                .trouble
                .follows_from
                .as_ref()
                .is_some_and(|(node, kind)| node.eq_ignore_ascii_case(&other.node) && *kind == other.trouble.kind)
        };
        match causes.iter_mut().find(is_cause) {
            Some(cause) => cause.effects.push(effect),
            None => causes.push(effect),
        }
    }
    let is_error = |cause: &Concern| cause.effects.iter().chain([cause]).any(|each| each.trouble.is_error);
    causes.sort_by_key(|cause| (!is_error(cause), Reverse(cause.effects.len()), cause.trouble.kind));
    causes
}
