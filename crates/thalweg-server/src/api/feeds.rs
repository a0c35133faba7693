//! Feeds, for workers elsewhere.

use thalweg_api::{
    Action,
    body::{
        Cancellation, Choice, ClaimAnswer, ClaimRequest, Count, DeadLetterBody, DeadQuery,
        FeedInfo, FeedQuery, List, NewsQuery, Pause, PushOnceQuery, Settled, Settlement, UnitBody,
        UnitInfoBody, UnitsQuery,
    },
};
use thalweg_feed::{Claim, Depth, Guarantees, Push, Pushed, engine};
use thalweg_wire::limits;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Incoming, NoQuery, Query, done, parse_json},
};

const PUSHING: [Action; 2] = [Action::Publish, Action::Work];

pub(super) fn routes() -> Routes {
    let counting =
        Routes::new().routes(routes!(feeds)).routes(routes!(depth)).routes(routes!(guarantees));
    let working = counting
        .routes(routes!(push))
        .routes(routes!(push_once))
        .routes(routes!(claim))
        .routes(routes!(settle))
        .routes(routes!(news));
    let steering = working.routes(routes!(units)).routes(routes!(cancel)).routes(routes!(pause));
    steering.routes(routes!(dead_letters)).routes(routes!(redrive)).routes(routes!(purge))
}

/// List feeds with their depths
///
/// Needs `publish` or `work`.
#[utoipa::path(get, path = "/v1/feeds", tag = "feeds", responses((status = OK, body = Vec<FeedInfo>)))]
async fn feeds(caller: Caller, _: NoQuery) -> Answer {
    caller.needs_some(&PUSHING)?;
    let (queue, mut feeds) = (&caller.app.queue, Vec::new());
    for name in queue.feeds().await?.into_iter().filter(|name| caller.may(&PUSHING, name)) {
        feeds.push(FeedInfo { depth: queue.depth(&name).await?, name });
    }
    caller.json(&feeds)
}

/// Which rules the engine behind the feeds keeps in full
///
/// Needs `publish` or `work`.
#[utoipa::path(get, path = "/v1/feeds/guarantees", tag = "feeds", responses((status = OK, body = Guarantees)))]
async fn guarantees(caller: Caller, _: NoQuery) -> Answer {
    caller.needs_some(&PUSHING)?;
    caller.json(&caller.app.queue.guarantees().await?)
}

/// Count a feed's units
///
/// Needs `publish` or `work` on the feed.
#[utoipa::path(get, path = "/v1/feeds/depth", tag = "feeds", params(FeedQuery), responses((status = OK, body = Depth)))]
async fn depth(caller: Caller, Query(FeedQuery { feed }): Query<FeedQuery>) -> Answer {
    caller.needs(&PUSHING, &feed)?;
    caller.json(&caller.app.queue.depth(&feed).await?)
}

/// Push units, all or none
///
/// A unit that is pushed twice is delivered twice, unless it has a unique key. Needs `publish` or `work` on the feed.
#[utoipa::path(
    post, path = "/v1/feeds/push", tag = "feeds", params(FeedQuery), request_body = Vec<UnitBody>,
    responses((status = OK, body = Vec<Pushed>))
)]
async fn push(
    caller: Caller,
    Query(FeedQuery { feed }): Query<FeedQuery>,
    body: Incoming,
) -> Answer {
    with_units(&caller, &feed, body, async |units| {
        caller.json(&caller.app.queue.push(&feed, units).await?)
    })
    .await
}

/// Push units in a way that is safe to repeat
///
/// They are stored only if the sequence is higher than any that the feed has had from this sender. The answer is
/// `false` if it is lower. JetStream stores them each time. Needs `publish` or `work` on the feed.
#[utoipa::path(
    post, path = "/v1/feeds/push-once", tag = "feeds", params(PushOnceQuery), request_body = Vec<UnitBody>,
    responses((status = OK, body = bool))
)]
async fn push_once(
    caller: Caller,
    Query(PushOnceQuery { feed, sender, sequence }): Query<PushOnceQuery>,
    body: Incoming,
) -> Answer {
    with_units(&caller, &feed, body, async |units| {
        caller.json(&caller.app.queue.push_once(&feed, &sender, sequence, units).await?)
    })
    .await
}

/// Reads the units of a push, which count against the server's bounds until `push` ends.
async fn with_units<F: Future<Output = Answer>>(
    caller: &Caller,
    feed: &str,
    body: Incoming,
    push: impl FnOnce(Vec<Push>) -> F,
) -> Answer {
    caller.needs(&PUSHING, feed)?;
    let body = body.bytes(limits::MAX_BATCH_BODY_BYTES).await?;
    let List::<UnitBody>(units) = parse_json(&body)?;
    let _items = caller.hold_items(units.len())?;
    let units: Vec<_> = units.into_iter().map(Push::try_from).collect::<Result<_, _>>()?;
    // The queue checks this too, but its error would not say which limit.
    engine::check_push(feed, &units)?;
    push(units).await
}

/// Lease units, by priority and then oldest first
///
/// Needs `work` on the feed.
#[utoipa::path(
    post, path = "/v1/feeds/claim", tag = "feeds", params(FeedQuery), request_body = ClaimRequest,
    responses((status = OK, body = ClaimAnswer))
)]
async fn claim(
    caller: Caller,
    Query(FeedQuery { feed }): Query<FeedQuery>,
    body: Incoming,
) -> Answer {
    caller.needs(&[Action::Work], &feed)?;
    let mut claim = Claim::from(body.json::<ClaimRequest>().await?);
    // A lease cannot be left out of the answer, so when room is short, fewer are asked for.
    let room = caller.page(usize::MAX).amount;
    if room < engine::MAX_ANSWER_BYTES / 4 {
        claim.max = claim.max.min((room / limits::MAX_PAYLOAD_BYTES).max(1));
    }
    caller.json(&ClaimAnswer::from(caller.app.queue.claim(&feed, claim).await?))
}

/// Say what is to become of leased units
///
/// Needs `work` on the feed.
#[utoipa::path(
    post, path = "/v1/feeds/settle", tag = "feeds", params(FeedQuery), request_body = Vec<Settlement>,
    responses((status = OK, body = Settled))
)]
async fn settle(
    caller: Caller,
    Query(FeedQuery { feed }): Query<FeedQuery>,
    body: Incoming,
) -> Answer {
    caller.needs(&[Action::Work], &feed)?;
    // Kept to the end, since the reasons in it are in memory until then.
    let body = body.bytes(limits::MAX_BODY_BYTES).await?;
    let List::<Settlement>(verdicts) = parse_json(&body)?;
    let _items = caller.hold_items(verdicts.len())?;
    let verdicts = verdicts.into_iter().map(Into::into).collect();
    caller.json(&Settled { stale: caller.app.queue.settle(&feed, verdicts).await? })
}

/// Wait until there may be more to claim
///
/// Needs `work` on the feed.
#[utoipa::path(get, path = "/v1/feeds/news", tag = "feeds", params(NewsQuery), responses((status = NO_CONTENT)))]
async fn news(
    caller: Caller,
    Query(NewsQuery { feed, past, wait_ms }): Query<NewsQuery>,
) -> Answer {
    caller.needs(&[Action::Work], &feed)?;
    caller.wait_for(caller.app.queue.wait_for_news(&feed, past), wait_ms).await?.transpose()?;
    done()
}

/// Show one unit, or the first with a status
///
/// A unit that is done, cancelled or purged is not found. Needs `work` on the feed.
#[utoipa::path(get, path = "/v1/feeds/units", tag = "feeds", params(UnitsQuery), responses((status = OK, body = Vec<UnitInfoBody>)))]
async fn units(caller: Caller, Query(query): Query<UnitsQuery>) -> Answer {
    caller.needs(&[Action::Work], &query.feed)?;
    let mut units = caller.app.queue.inspect(&query.feed, query.selection()?).await?;
    let room = caller.page(usize::MAX);
    cut_to(room.amount, &mut units, |info| info.unit.body.len());
    caller.json(&units.into_iter().map(UnitInfoBody::from).collect::<Vec<_>>())
}

/// Keeps the first item, and those after it for as long as there is room.
fn cut_to<T>(room: usize, items: &mut Vec<T>, size_of: impl Fn(&T) -> usize) {
    let mut bytes = 0;
    items.retain(|item| {
        let fits = bytes < room;
        bytes += size_of(item);
        fits
    });
}

/// Delete units that are waiting
///
/// Needs `admin` on the feed.
#[utoipa::path(
    post, path = "/v1/feeds/cancel", tag = "feeds", params(FeedQuery), request_body = Cancellation,
    responses((status = OK, body = Count))
)]
async fn cancel(
    caller: Caller,
    Query(FeedQuery { feed }): Query<FeedQuery>,
    body: Incoming,
) -> Answer {
    caller.needs(&[Action::Admin], &feed)?;
    let Cancellation { numbers } = body.json().await?;
    let _items = caller.hold_items(numbers.len())?;
    caller.json(&Count { count: caller.app.queue.cancel(&feed, numbers).await? })
}

/// Pause a feed, or resume it
///
/// Needs `admin` on the feed.
#[utoipa::path(
    post, path = "/v1/feeds/pause", tag = "feeds", params(FeedQuery), request_body = Pause,
    responses((status = NO_CONTENT))
)]
async fn pause(
    caller: Caller,
    Query(FeedQuery { feed }): Query<FeedQuery>,
    body: Incoming,
) -> Answer {
    caller.needs(&[Action::Admin], &feed)?;
    let Pause { is_paused } = body.json().await?;
    caller.app.queue.set_paused(&feed, is_paused).await?;
    done()
}

/// List a feed's dead letters
///
/// Needs `work` on the feed.
#[utoipa::path(get, path = "/v1/feeds/dead", tag = "feeds", params(DeadQuery), responses((status = OK, body = Vec<DeadLetterBody>)))]
async fn dead_letters(
    caller: Caller,
    Query(DeadQuery { feed, after, limit }): Query<DeadQuery>,
) -> Answer {
    caller.needs(&[Action::Work], &feed)?;
    let mut letters =
        caller.app.queue.dead_letters(&feed, after.unwrap_or(0), limit.unwrap_or(100)).await?;
    let room = caller.page(usize::MAX);
    cut_to(room.amount, &mut letters, |letter| letter.unit.body.len() + letter.reason.len());
    caller.json(&letters.into_iter().map(DeadLetterBody::from).collect::<Vec<_>>())
}

/// Make dead letters ready again
///
/// Needs `admin` on the feed.
#[utoipa::path(
    post, path = "/v1/feeds/redrive", tag = "feeds", params(FeedQuery), request_body = Choice,
    responses((status = OK, body = Count))
)]
async fn redrive(
    caller: Caller,
    Query(FeedQuery { feed }): Query<FeedQuery>,
    body: Incoming,
) -> Answer {
    caller.needs(&[Action::Admin], &feed)?;
    let choice: Choice = body.json().await?;
    let _items = caller.hold_items(choice.numbers.len())?;
    let count = caller.app.queue.redrive(&feed, choice.try_into()?).await?;
    caller.json(&Count { count })
}

/// Delete dead letters
///
/// Needs `admin` on the feed.
#[utoipa::path(
    post, path = "/v1/feeds/purge", tag = "feeds", params(FeedQuery), request_body = Choice,
    responses((status = OK, body = Count))
)]
async fn purge(
    caller: Caller,
    Query(FeedQuery { feed }): Query<FeedQuery>,
    body: Incoming,
) -> Answer {
    caller.needs(&[Action::Admin], &feed)?;
    let choice: Choice = body.json().await?;
    let _items = caller.hold_items(choice.numbers.len())?;
    let count = caller.app.queue.purge(&feed, choice.try_into()?).await?;
    caller.json(&Count { count })
}
