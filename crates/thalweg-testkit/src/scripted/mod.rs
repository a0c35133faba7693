//! A feed that a test drives.

mod feed;
mod script;

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use thalweg_feed::{
    Delivery, DepthOf, FeedError, FeedErrorKind, FeedMetricsCtx, FeedWaker, Origin, Receipt, Retry,
    Settler, Unit,
};

pub use self::{feed::ScriptedFeed, script::FeedScript};

/// A [`Feed`](thalweg_feed::Feed) for the code under test, and the script that drives it.
///
/// It has no clock, and does nothing that the script does not say: no lease lapses, and a failed
/// unit does not come again. In all else it keeps the rules that a real feed does.
///
/// ```
/// use thalweg_feed::{Feed, FeedErrorKind, Unit};
/// use thalweg_testkit::scripted_feed;
///
/// let (feed, script) = scripted_feed();
/// let first = script.deliver(Unit::new("a", b"work".to_vec()));
/// assert_eq!(feed.receive(10)?[0].receipt, first);
///
/// // As if the lease had lapsed.
/// let second = script.redeliver(first);
/// assert_eq!(feed.acknowledge(first).unwrap_err().kind, FeedErrorKind::Gone);
/// assert_eq!(feed.receive(10)?[0].deliveries, 2);
/// feed.acknowledge(second)?;
/// assert_eq!((script.gone(), script.acknowledged()), (vec![first], vec![second]));
/// # Ok::<(), thalweg_feed::FeedError>(())
/// ```
pub fn scripted_feed() -> (ScriptedFeed, FeedScript) {
    let state = Arc::<Mutex<State>>::default();
    (ScriptedFeed(state.clone()), FeedScript(state))
}

/// A method of `Feed` that can fail, for [`FeedScript::refuse_next`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Method {
    Receive,
    Renew,
    Acknowledge,
    Fail,
    HandBack,
    Publish,
    ReadDepth,
    Close,
}

/// A call that a [`ScriptedFeed`] has had, whatever it answered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Call {
    SetWaker,
    Receive(usize),
    Renew(Receipt),
    Acknowledge(Receipt),
    Fail(Receipt, String),
    FailWith(Receipt, String, Retry),
    HandBack(Receipt),
    Publish(Unit),
    ReadDepth(DepthOf),
    StopReceiving,
    Close(Duration),
    AttachMetrics(FeedMetricsCtx),
}

#[derive(Debug, Default)]
struct State {
    waker: Option<FeedWaker>,
    /// Every delivery that was ever scripted.
    scripted: HashMap<Receipt, Delivery>,
    origins: HashMap<Receipt, Origin>,
    demand: Option<usize>,
    is_stopping: bool,
    is_closed: bool,
    ready: VecDeque<Receipt>,
    held: HashSet<Receipt>,
    refusals: HashMap<Method, VecDeque<FeedErrorKind>>,
    hands_back: bool,
    holds_publishes: bool,
    held_publishes: VecDeque<(Unit, Settler<()>)>,
    /// Of the feed, and of its dead letters.
    depths: [Option<u64>; 2],

    calls: Vec<Call>,
    acknowledged: Vec<Receipt>,
    failed: Vec<(Receipt, String)>,
    handed_back: Vec<Receipt>,
    renewed: Vec<Receipt>,
    gone: Vec<Receipt>,
    published: Vec<Unit>,
    dead_letters: Vec<Unit>,
}

impl State {
    /// Notes a call, and fails it if the script has said so.
    fn admit(&mut self, method: Method, call: Call) -> Result<(), FeedError> {
        self.calls.push(call);
        let refusal = self.refusals.get_mut(&method).and_then(VecDeque::pop_front);
        match refusal {
            Some(kind) => Err(FeedError::new(kind, format!("the script refused {method:?}"))),
            None if self.is_closed && !matches!(method, Method::Publish | Method::ReadDepth) => {
                Err(FeedError::closed())
            }
            None => Ok(()),
        }
    }
}
