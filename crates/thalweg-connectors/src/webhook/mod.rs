//! Posting events to a URL, as the Standard Webhooks specification has it.

mod body;

use std::{path::Path, sync::Arc, time::Duration};

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use reqwest::header::CONTENT_TYPE;
use ring::hmac;
use thalweg_feed::{Delivery, Failure, FeedSection, Pipeline, Queue, Unit};
use thalweg_log::{Log, Pattern, Start};
use thalweg_routes::{Route, Routes};
use thalweg_sources::FetchError;
use thalweg_wire::check_name;
use tokio::time::sleep;

use self::body::BodyTemplate;
use crate::{
    Endpoint, Error,
    http::{client, failed, refusal},
    template::Template,
};

const TIMEOUT: Duration = Duration::from_secs(15);
/// While it waits out a `Retry-After`, the webhook sends nothing else either.
const LONGEST_WAIT: Duration = Duration::from_mins(10);
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Posts the events of some streams to a URL, at least once. It is a route into a feed, and a handler on that.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Webhook {
    /// The streams. `notice/*` by default.
    pub pattern: Pattern,
    /// The settings of its feed. By default it posts one event at a time, and tries each for over a day.
    pub section: FeedSection,
    feed: String,
    endpoint: Endpoint,
    secret: Option<Template>,
    template: Option<BodyTemplate>,
}

impl Webhook {
    /// What the name of each webhook's route and feed begins with.
    #[doc(hidden)]
    pub const PREFIX: &str = "webhook/";

    /// One that signs nothing.
    pub fn new(name: &str, endpoint: Endpoint) -> Result<Self, Error> {
        let feed = format!("{}{name}", Self::PREFIX);
        check_name("webhook name", name).and(check_name("feed name", &feed)).map_err(Error::new)?;
        let mut section = FeedSection::new("");
        section.concurrency = 1;
        // One notice that could not be posted must not silence its source for good.
        section.skip_dead_letters = true;
        section.attempt_cap = 25;
        section.backoff = Duration::from_secs(5);
        section.max_backoff = Duration::from_hours(4);
        let pattern = Pattern::prefix("notice/").map_err(Error::new)?;
        Ok(Self { pattern, section, feed, endpoint, secret: None, template: None })
    }

    /// Signs each post with a key in base64, which may begin with `whsec_`, and may be a [secret](Endpoint).
    pub fn sign_with(&mut self, secret: &str, folder: &Path) -> Result<(), Error> {
        let secret = Template::new(secret, folder)?;
        if !secret.has_secrets() {
            key_of(&secret)?;
        }
        self.secret = Some(secret);
        Ok(())
    }

    /// Posts this JSON in place of the event. In its strings, `{stream}`, `{offset}`, `{data}` and any path of
    /// the payload, such as `{message}`, are filled in. Set the pattern first: while that is for notices alone,
    /// a path that they lack is an error.
    pub fn set_template(&mut self, json: &str) -> Result<(), Error> {
        let template = BodyTemplate::parse(json)?;
        if self.pattern.stem().starts_with("notice/") {
            template.check_for_notices()?;
        }
        self.template = Some(template);
        Ok(())
    }

    /// The name of its feed, and of its route.
    pub fn feed(&self) -> &str {
        &self.feed
    }

    /// Fails if a secret cannot be read now, or does not fit where it stands.
    pub fn check(&self) -> Result<(), Error> {
        self.endpoint.check()?;
        self.secret.iter().try_for_each(|secret| key_of(secret).map(drop))
    }

    /// Adds its route, which begins with the next event, unless it is there already.
    pub async fn install(
        &self,
        log: &dyn Log,
        routes: &dyn Routes,
    ) -> Result<(), thalweg_routes::Error> {
        let place = log.head().await?;
        if let Some(known) =
            routes.routes().await?.into_iter().find(|route| route.name == self.feed)
        {
            if known.pattern == self.pattern {
                return Ok(());
            }
            // The head was read first, so an event that comes meanwhile may be posted twice, and is not missed.
            routes.catch_up(&Pattern::exact(&self.feed)?).await?;
            routes.remove(&self.feed).await?;
        }
        routes
            .add(Route::new(&self.feed, self.pattern.clone(), &self.feed), Start::After(place))
            .await
    }

    /// What posts the units of its feed in `queue`.
    pub fn pipeline(&self, queue: &dyn Queue) -> Pipeline<()> {
        let mut section = self.section.clone();
        section.backend = queue.backend().to_owned();
        let webhook = Arc::new(self.clone());
        Pipeline::new(&self.feed, section, move |delivery| webhook.clone().handle(delivery))
    }

    async fn handle(self: Arc<Self>, Delivery { unit, .. }: Delivery) -> Result<(), Failure> {
        let Err(error) = self.post(&unit).await else { return Ok(()) };
        let reason = self.endpoint.secrets().mask(&error.message);
        sleep(error.retry_after.unwrap_or_default().min(LONGEST_WAIT)).await;
        Err(Failure::new(reason))
    }

    async fn post(&self, unit: &Unit) -> Result<(), FetchError> {
        let call = self.endpoint.call(None)?;
        let body = body::of(unit, self.template.as_ref());
        // The same for every attempt, and for an event that its route has copied twice.
        let mut hasher = blake3::Hasher::new();
        hasher.update(unit.id.as_bytes()).update(&unit.body);
        let id = format!("msg_{}", &hasher.finalize().to_hex()[..32]);
        let timestamp = chrono::Utc::now().timestamp();

        let mut request = client(&call.url)?
            .post(call.url)
            .timeout(TIMEOUT)
            .header(CONTENT_TYPE, "application/json")
            .headers(call.headers)
            .header("webhook-id", &id)
            .header("webhook-timestamp", timestamp);
        if let Some(secret) = &self.secret {
            let tag = hmac::sign(&key_of(secret)?, format!("{id}.{timestamp}.{body}").as_bytes());
            request = request.header("webhook-signature", format!("v1,{}", BASE64.encode(tag)));
        }
        let response = request.body(body).send().await.map_err(failed)?;
        if response.status().is_success() {
            Ok(())
        } else {
            Err(refusal(response, &call.secrets).await)
        }
    }
}

fn key_of(secret: &Template) -> Result<hmac::Key, Error> {
    let text = secret.render(None)?;
    match BASE64.decode(text.strip_prefix("whsec_").unwrap_or(&text)) {
        Ok(key) if !key.is_empty() => Ok(hmac::Key::new(hmac::HMAC_SHA256, &key)),
        _ => Err(Error::new(
            "the key must be base64, perhaps after whsec_; `openssl rand -base64 32` makes one",
        )),
    }
}
