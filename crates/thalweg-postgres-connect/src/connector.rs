//! Choosing among the servers of a URL.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt, mem,
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, timeout};
use tokio_postgres::{Client, config::LoadBalanceHosts};

use crate::server::{ConnectError, Server, State, Wire};

/// How long one server is waited for before the next is asked as well, where only one can be right.
const HEAD_START: Duration = Duration::from_secs(1);
const NONE_YET: usize = usize::MAX;

/// `target_session_attrs`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
    /// A lone host may be a standby, unless it has been a primary: then it was demoted, and is behind.
    PrimaryIfEver,
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "any" => Ok(Self::Any),
            "read-write" => Ok(Self::ReadWrite),
            "read-only" => Ok(Self::ReadOnly),
            "primary" => Ok(Self::Primary),
            "standby" => Ok(Self::Standby),
            "prefer-standby" => Ok(Self::PreferStandby),
            _ => Err("target_session_attrs is one of any, read-write, read-only, primary, \
                      standby and prefer-standby"),
        }
    }
}

impl Target {
    fn objection(self, State { is_standby, is_read_only }: State) -> Option<&'static str> {
        match self {
            Self::ReadWrite if is_read_only => Some("does not allow writes"),
            Self::ReadOnly if !is_read_only => Some("is not read only"),
            Self::Primary if is_standby => Some("is a standby"),
            Self::Standby if !is_standby => Some("is not a standby"),
            _ => None,
        }
    }
}

/// A way to connect to one database.
#[derive(Clone)]
pub struct Connector {
    servers: Arc<[Server]>,
    target: Target,
    /// Which of the servers was last found to be the primary.
    primary: Arc<AtomicUsize>,
}

impl Connector {
    pub(crate) fn new(servers: Vec<Server>, target: Target) -> Self {
        Self { servers: servers.into(), target, primary: Arc::new(NONE_YET.into()) }
    }

    /// The name that its connections give the server.
    pub fn application_name(&self) -> &str {
        self.servers[0].config.get_application_name().unwrap_or_default()
    }

    /// A new connection. Its client works while the other half is polled.
    pub async fn open(&self) -> Result<(Client, Wire), ConnectError> {
        match self.target {
            Target::PreferStandby => match self.find(Target::Standby).await {
                Err(_) => self.find(Target::Any).await,
                found => found,
            },
            Target::PrimaryIfEver if self.primary.load(Relaxed) != NONE_YET => {
                self.find(Target::Primary).await
            }
            target => self.find(target).await,
        }
    }

    /// A new connection to the server that was last the primary, whatever it is now. It sends no statement.
    pub async fn open_latest(&self) -> Result<(Client, Wire), ConnectError> {
        match self.servers.get(self.primary.load(Relaxed)) {
            Some(server) => server.open(false).await.map(|(client, wire, _)| (client, wire)),
            None => self.open().await,
        }
    }

    async fn find(&self, target: Target) -> Result<(Client, Wire), ConnectError> {
        let mut order = Vec::from_iter(0..self.servers.len());
        let mut head_start = Duration::MAX;
        if self.servers[0].config.get_load_balance_hosts() == LoadBalanceHosts::Random {
            fastrand::shuffle(&mut order);
        } else if matches!(target, Target::Primary | Target::ReadWrite) {
            // The latest first: one that was replaced while it hung claims to be the primary for a while.
            let latest = self.primary.load(Relaxed);
            order.sort_by_key(|&index| index != latest);
            head_start = HEAD_START;
        }
        let mut untried = VecDeque::from(order);
        let (mut trying, mut failures) = (FuturesUnordered::new(), BTreeMap::new());
        let (began, mut may_ask_again) = (Instant::now(), true);
        loop {
            let ask = |index| self.try_server(index, target).map(move |outcome| (index, outcome));
            trying.extend(untried.pop_front().map(ask));
            match timeout(head_start, trying.next()).await {
                Ok(Some((_, Ok(connection)))) => return Ok(connection),
                Ok(Some((index, Err(failure)))) => {
                    // Once one has used up its time, the rest are left to end too.
                    may_ask_again &= began.elapsed() < self.servers[index].time_limit();
                    failures.insert(index, failure);
                }
                Ok(None) => return Err(most_telling(failures.into_values().collect())),
                // While the old primary hangs, a standby may be promoted.
                Err(_) if may_ask_again && untried.is_empty() => {
                    untried.extend(mem::take(&mut failures).into_keys())
                }
                Err(_) => {}
            }
        }
    }

    async fn try_server(
        &self,
        index: usize,
        target: Target,
    ) -> Result<(Client, Wire), ConnectError> {
        let server = &self.servers[index];
        let (client, wire, state) = server.open(target != Target::Any).await?;
        if let Some(objection) = target.objection(state) {
            return Err(server.unfit(objection));
        }
        if target != Target::Any && !state.is_standby {
            self.primary.store(index, Relaxed);
        }
        Ok((client, wire))
    }
}

/// A refusal that will last, such as of a password, says more than a server that is away.
fn most_telling(failures: Vec<ConnectError>) -> ConnectError {
    let weight = |failure: &ConnectError| match failure {
        ConnectError::PasswordFile(_) => 3,
        ConnectError::Postgres(error) => match error.code() {
            Some(code) if matches!(&code.code()[..2], "28" | "3D") => 2,
            _ => 0,
        },
        ConnectError::Unfit(_) => 1,
    };
    failures.into_iter().max_by_key(weight).expect("a URL has a host")
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector").finish_non_exhaustive()
    }
}
