use async_trait::async_trait;
use thalweg_api::{
    Problem,
    body::{
        Cancellation, Choice, ClaimAnswer, ClaimRequest, Count, DeadLetterBody, DeadQuery,
        FeedInfo, FeedQuery, NewsQuery, Pause, PushOnceQuery, Settled, Settlement, UnitBody,
        UnitInfoBody, UnitsQuery,
    },
};
use thalweg_feed::{
    Claim, Claimed, DeadLetter, DeadLetters, Depth, FeedError, Guarantees, Push, Pushed, Queue,
    Selection, Ticket, UnitInfo, Verdict, engine,
};
use thalweg_wire::limits;

use crate::{Client, call::WAIT_MS};

fn of(feed: &str) -> FeedQuery {
    FeedQuery { feed: feed.to_owned() }
}

fn each<T, U: TryFrom<T, Error = Problem>>(items: Vec<T>) -> Result<Vec<U>, Problem> {
    items.into_iter().map(U::try_from).collect()
}

/// A write whose answer is lost is `Retryable`, and is not sent again here: a second push would be a
/// second unit.
#[async_trait]
impl Queue for Client {
    fn backend(&self) -> &str {
        "http"
    }

    async fn guarantees(&self) -> Result<Guarantees, FeedError> {
        Ok(self.get("feeds/guarantees", &()).json().await?)
    }

    async fn push(&self, feed: &str, units: Vec<Push>) -> Result<Vec<Pushed>, FeedError> {
        engine::check_push(feed, &units)?;
        let units: Vec<_> = units.into_iter().map(UnitBody::from).collect();
        Ok(self
            .post("feeds/push", &of(feed))
            .body_within(limits::MAX_BATCH_BODY_BYTES, &units)
            .json()
            .await?)
    }

    async fn push_once(
        &self,
        feed: &str,
        sender: &str,
        sequence: i64,
        units: Vec<Push>,
    ) -> Result<bool, FeedError> {
        engine::check_push_once(feed, sender, &units)?;
        let units: Vec<_> = units.into_iter().map(UnitBody::from).collect();
        let query = PushOnceQuery { feed: feed.to_owned(), sender: sender.to_owned(), sequence };
        let call = self.post("feeds/push-once", &query);
        Ok(call.body_within(limits::MAX_BATCH_BODY_BYTES, &units).json().await?)
    }

    async fn claim(&self, feed: &str, claim: Claim) -> Result<Claimed, FeedError> {
        let call = self.post("feeds/claim", &of(feed)).body(&ClaimRequest::from(claim));
        Ok(call.json::<ClaimAnswer>().await?.try_into()?)
    }

    async fn settle(
        &self,
        feed: &str,
        verdicts: Vec<(Ticket, Verdict)>,
    ) -> Result<Vec<Ticket>, FeedError> {
        let call = self.post("feeds/settle", &of(feed)).body(&each::<_, Settlement>(verdicts)?);
        Ok(call.json::<Settled>().await?.stale)
    }

    async fn wait_for_news(&self, feed: &str, news: i64) -> Result<(), FeedError> {
        let query = NewsQuery { feed: feed.to_owned(), past: news, wait_ms: WAIT_MS };
        Ok(self.get("feeds/news", &query).done().await?)
    }

    async fn depth(&self, feed: &str) -> Result<Depth, FeedError> {
        Ok(self.get("feeds/depth", &of(feed)).json().await?)
    }

    async fn feeds(&self) -> Result<Vec<String>, FeedError> {
        let feeds: Vec<FeedInfo> = self.get("feeds", &()).json().await?;
        Ok(feeds.into_iter().map(|feed| feed.name).collect())
    }

    async fn dead_letters(
        &self,
        feed: &str,
        after: i64,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, FeedError> {
        let query = DeadQuery { feed: feed.to_owned(), after: Some(after), limit: Some(limit) };
        Ok(each::<DeadLetterBody, _>(self.get("feeds/dead", &query).json().await?)?)
    }

    async fn redrive(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        Ok(self
            .post("feeds/redrive", &of(feed))
            .body(&Choice::from(which))
            .json::<Count>()
            .await?
            .count)
    }

    async fn purge(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        Ok(self
            .post("feeds/purge", &of(feed))
            .body(&Choice::from(which))
            .json::<Count>()
            .await?
            .count)
    }

    async fn inspect(&self, feed: &str, which: Selection) -> Result<Vec<UnitInfo>, FeedError> {
        let units = self.get("feeds/units", &UnitsQuery::new(feed, which)).json().await?;
        Ok(each::<UnitInfoBody, _>(units)?)
    }

    async fn cancel(&self, feed: &str, numbers: Vec<i64>) -> Result<u64, FeedError> {
        let call = self.post("feeds/cancel", &of(feed)).body(&Cancellation { numbers });
        Ok(call.json::<Count>().await?.count)
    }

    async fn set_paused(&self, feed: &str, is_paused: bool) -> Result<(), FeedError> {
        Ok(self.post("feeds/pause", &of(feed)).body(&Pause { is_paused }).done().await?)
    }
}
