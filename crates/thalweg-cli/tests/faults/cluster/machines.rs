//! PostgreSQL under Patroni and three NATS servers, each behind a relay that stands for the network.

use std::time::Duration;

use async_nats::jetstream::{
    self,
    stream::{ClusterInfo, Info},
};
use futures::{TryStreamExt, future::join_all};
use thalweg_test_servers::{Nats, Patroni, PatroniNode, Proxy};
use tokio::{task::block_in_place, time::timeout};

use super::{Harm, Target, until};

const REJOINING: Duration = Duration::from_secs(45);

pub(super) struct Machines {
    postgres: Patroni,
    nats: Vec<Nats>,
    to_postgres: Vec<Proxy>,
    to_nats: Vec<Proxy>,
    /// As of when the cluster was last whole.
    primary: usize,
}

fn hosts(proxies: &[Proxy]) -> String {
    Vec::from_iter(proxies.iter().map(|proxy| proxy.address.to_string())).join(",")
}

impl Machines {
    pub(super) async fn start() -> Self {
        let (postgres, nats) = (Patroni::start(), Nats::cluster(&[""; 3]));
        let to_postgres = join_all(postgres.nodes.iter().map(|node| Proxy::to(node.address))).await;
        let to_nats =
            join_all(nats.iter().map(|node| Proxy::to(([127, 0, 0, 1], node.port).into()))).await;
        let mut machines = Self { postgres, nats, to_postgres, to_nats, primary: 0 };
        machines.until_whole().await;
        machines
    }

    /// Of a store and of its feeds. Neither says more than it must, so that the defaults are what is tested.
    pub(super) fn urls(&self, seed: u64) -> (String, String) {
        (
            format!("postgres://thalweg@{}/postgres?schema=round_{seed}", hosts(&self.to_postgres)),
            format!("nats://{}?prefix=round{seed}", hosts(&self.to_nats)),
        )
    }

    async fn jetstream(node: &Nats) -> Option<jetstream::Context> {
        async_nats::connect(node.url()).await.ok().map(jetstream::new)
    }

    async fn streams(node: &Nats) -> Option<Vec<Info>> {
        Self::jetstream(node).await?.streams().try_collect().await.ok()
    }

    /// Whether `node` has every stream and consumer led, and current on both followers.
    async fn is_replicated(node: &Nats) -> Option<bool> {
        let (jetstream, mut groups) = (Self::jetstream(node).await?, Vec::new());
        for info in Self::streams(node).await? {
            let stream = jetstream.get_stream(&info.config.name).await.ok()?;
            let consumers: Vec<_> =
                stream.consumers().map_ok(|one| one.cluster).try_collect().await.ok()?;
            // The list leaves out one that has no leader.
            if consumers.len() < info.state.consumer_count {
                return Some(false);
            }
            groups.extend(consumers.into_iter().chain([info.cluster]));
        }
        let is_whole = |group: ClusterInfo| {
            group.leader.is_some()
                && group.replicas.iter().filter(|replica| replica.current).count() == 2
        };
        Some(groups.into_iter().all(|group| group.is_some_and(is_whole)))
    }

    /// A server that does not rejoin by itself is helped as an operator would help it.
    pub(super) async fn until_whole(&mut self) {
        for turn in 0.. {
            let is_whole = async || {
                join_all(self.nats.iter().map(Self::is_replicated)).await == [Some(true); 3]
            };
            if timeout(REJOINING, until(is_whole)).await.is_ok() {
                break;
            }
            eprintln!("NATS is not whole, so a server is restarted");
            self.nats[turn % 3].kill();
            self.mend();
        }
        let mut primary = None;
        while primary.is_none() {
            let is_whole = async || {
                primary = block_in_place(|| self.postgres.whole_with_primary());
                primary.is_some()
            };
            if timeout(REJOINING, until(is_whole)).await.is_err() {
                let logs = block_in_place(|| {
                    self.postgres.nodes.each_mut().map(PatroniNode::rebuild_if_standby)
                });
                eprintln!(
                    "PostgreSQL is not whole, so the standby is rebuilt:\n{}",
                    logs.join("\n")
                );
            }
        }
        self.primary = primary.unwrap();
    }

    pub(super) async fn harm(&mut self, target: Target, harm: Harm, seed: u64) {
        match target {
            Target::Primary | Target::Standby => {
                let node =
                    &mut self.postgres.nodes[self.primary ^ usize::from(target == Target::Standby)];
                if harm == Harm::Kill { node.kill() } else { node.pause() }
            }
            Target::NatsLeader => {
                let mut streams = Self::streams(&self.nats[0]).await.unwrap();
                streams.retain(|stream| stream.config.name.ends_with("units"));
                let leader =
                    streams.swap_remove(seed as usize % streams.len()).cluster.unwrap().leader;
                let node = self
                    .nats
                    .iter_mut()
                    .find(|node| Some(node.port.to_string()) == leader)
                    .unwrap();
                if harm == Harm::Kill { node.kill() } else { node.pause() }
            }
            _ => {
                let proxies = if target == Target::NatsConnections {
                    &self.to_nats
                } else {
                    &self.to_postgres
                };
                proxies.iter().for_each(if harm == Harm::Kill {
                    Proxy::close
                } else {
                    Proxy::hang
                });
            }
        }
    }

    /// Connections that hang stay so.
    pub(super) fn mend(&mut self) {
        block_in_place(|| {
            self.postgres.nodes.iter_mut().for_each(PatroniNode::revive);
            self.nats.iter_mut().for_each(Nats::revive);
        });
    }

    pub(super) async fn describe_feeds(&self) {
        let jetstream = Self::jetstream(&self.nats[0]).await.unwrap();
        for Info { config, state, .. } in Self::streams(&self.nats[0]).await.unwrap() {
            let stream = jetstream.get_stream(&config.name).await.unwrap();
            let first =
                stream.get_raw_message(state.first_sequence).await.map(|first| first.sequence);
            let consumers: Vec<_> = stream.consumers().try_collect().await.unwrap();
            eprintln!(
                "{:?}: {state:?}\nits first message: {first:?}\n{consumers:?}",
                config.description
            );
        }
    }

    pub(super) async fn remove_feeds(&self) {
        self.to_postgres.iter().chain(&self.to_nats).for_each(Proxy::close);
        let jetstream = Self::jetstream(&self.nats[0]).await.unwrap();
        for stream in Self::streams(&self.nats[0]).await.unwrap() {
            jetstream.delete_stream(stream.config.name).await.unwrap();
        }
    }
}
