//! Fetching a URL: its redirects, retries and pages.

use std::{
    collections::HashSet,
    io::{self, Seek, SeekFrom, Write},
    time::Duration,
};

use async_trait::async_trait;
use reqwest::{
    Client, Response, StatusCode, Url,
    header::{DATE, ETAG, HeaderMap, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, LOCATION},
};
use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;
use thalweg_sources::{Fetch, FetchError, Reply, Request};
use thalweg_wire::limits::{MAX_PAGES, MAX_REDIRECTS};
use tokio::{
    task::spawn_blocking,
    time::{sleep, timeout},
};

use super::{
    Endpoint, NextPage,
    client::{client, date_in, failed, is_this_machine, refusal},
    endpoint::Call,
    page::Page,
};
use crate::with_causes;

/// How often one page is asked for, if it fails in a way that may pass.
const TRIES: u32 = 3;
/// A longer `Retry-After` ends the poll, and is left to the schedule.
const LONGEST_WAIT: Duration = Duration::from_mins(1);
/// How long a body may stand still.
const STALL: Duration = Duration::from_mins(2);
/// Some APIs link to a next page for ever, and others have an empty page now and then.
const EMPTY_PAGES: usize = 3;

/// The [`Fetch`] of a URL. All its pages make one reply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Download {
    endpoint: Endpoint,
    /// Where each page says that the next is.
    pub next: NextPage,
}

impl Download {
    /// One that follows the usual links.
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, next: NextPage::default() }
    }
}

/// What lets the server say that nothing has changed.
#[derive(Serialize, Deserialize)]
struct Validators {
    /// A digest of the call that they answer. For any other they mean nothing.
    of: String,
    etag: Option<String>,
    last_modified: Option<String>,
}

impl Validators {
    fn of(call: &Call, headers: &HeaderMap) -> Self {
        let text =
            |name| headers.get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        // A file that is served in the second in which it was written may change again under the same date.
        let is_settled =
            date_in(headers, DATE).is_none_or(|now| date_in(headers, LAST_MODIFIED) < Some(now));
        Self {
            of: digest_of(call),
            etag: text(ETAG),
            last_modified: text(LAST_MODIFIED).filter(|_| is_settled),
        }
    }

    fn conditions(self) -> HeaderMap {
        let both = [(IF_NONE_MATCH, self.etag), (IF_MODIFIED_SINCE, self.last_modified)];
        both.into_iter().filter_map(|(name, text)| Some((name, text?.try_into().ok()?))).collect()
    }
}

fn digest_of(call: &Call) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(call.url.as_str().as_bytes());
    call.headers.values().for_each(|value| _ = hasher.update(value.as_bytes()));
    hasher.finalize().to_string()
}

#[async_trait]
impl Fetch for Download {
    async fn fetch(&self, request: &Request, reply: &mut Reply) -> Result<(), FetchError> {
        let call = self.endpoint.call(Some(request))?;
        let session = Session { client: client(&call.url)?, call: &call };
        let known = request
            .checkpoint
            .as_deref()
            .and_then(|json| serde_json::from_str::<Validators>(json).ok());
        let mut conditions = known
            .filter(|known| known.of == digest_of(&call))
            .map(Validators::conditions)
            .unwrap_or_default();

        let mut url = call.url.clone();
        let mut asked = HashSet::from([url.clone()]);
        let mut empty_pages = 0;
        let mut seen = Some(0);
        let mut last_digest = None;
        loop {
            let on_this_page = |mut error: FetchError| {
                if asked.len() > 1 {
                    error.message.insert_str(0, &format!("page {}: ", asked.len()));
                }
                error
            };
            let got = session.page(&url, &std::mem::take(&mut conditions), reply).await;
            let Some(mut page) = got.map_err(on_this_page)? else {
                reply.is_unchanged = true;
                return Ok(());
            };
            let inspected =
                spawn_blocking(move || page.inspect().map(|outline| (page, outline))).await;
            let (mut page, outline) = inspected.map_err(io::Error::from)?.map_err(on_this_page)?;
            call.secrets.copy_masked(page.rewound()?, &mut *reply)?;
            let length = page.rewound()?.seek(SeekFrom::End(0))?;
            let digest = blake3::Hasher::new().update_reader(page.rewound()?)?.finalize();
            let records = outline.as_ref().and_then(|outline| outline.records);
            if last_digest.replace(digest) == Some(digest) && records > Some(0) {
                let problem =
                    "it is the same as the one before, so the server does not heed `next`";
                return Err(on_this_page(FetchError::permanent(problem)));
            }
            seen = seen.zip(records).map(|(seen, records)| seen + records);

            empty_pages = if outline.as_ref().is_some_and(|outline| !outline.has_records) {
                empty_pages + 1
            } else {
                0
            };
            let Some(next) = self.next.after(&page, outline.as_ref(), seen)? else {
                // That the first page is unchanged says nothing of the others.
                if asked.len() == 1 {
                    reply.checkpoint =
                        serde_json::to_string(&Validators::of(&call, &page.headers)).ok();
                    reply.modified = date_in(&page.headers, LAST_MODIFIED);
                }
                return Ok(());
            };
            if length == 0 {
                return Err(on_this_page(FetchError::transient(
                    "it is blank, and is not the last",
                )));
            } else if empty_pages == EMPTY_PAGES {
                return Ok(());
            }
            url = session.with_own_keys(next);
            if !asked.insert(url.clone()) {
                return Err(FetchError::permanent("its pages link to each other in a circle"));
            } else if asked.len() > MAX_PAGES {
                return Err(FetchError::permanent(format_args!("it has over {MAX_PAGES} pages")));
            }
            reply.next_page();
        }
    }

    fn check(&self) -> Result<(), FetchError> {
        Ok(self.endpoint.check()?)
    }

    fn label(&self) -> String {
        self.endpoint.label()
    }

    fn definition(&self) -> String {
        format!("{}\n{:?}", self.endpoint.definition(), self.next)
    }

    fn takes_window(&self) -> bool {
        self.endpoint.takes_window()
    }

    fn mask(&self, text: &str) -> String {
        self.endpoint.secrets().mask(text)
    }
}

/// The requests of one fetch.
struct Session<'a> {
    client: Client,
    call: &'a Call,
}

impl Session<'_> {
    /// Absent if the `conditions` show that it has not changed.
    async fn page(
        &self,
        url: &Url,
        conditions: &HeaderMap,
        reply: &Reply,
    ) -> Result<Option<Page>, FetchError> {
        for tries in 1..TRIES {
            match self.try_page(url, conditions, reply).await {
                Err(error) if error.is_transient && error.retry_after <= Some(LONGEST_WAIT) => {
                    let backoff = Duration::from_millis(fastrand::u64(250..500) << tries);
                    sleep(backoff + error.retry_after.unwrap_or_default()).await;
                }
                outcome => return outcome,
            }
        }
        self.try_page(url, conditions, reply).await
    }

    async fn try_page(
        &self,
        url: &Url,
        conditions: &HeaderMap,
        reply: &Reply,
    ) -> Result<Option<Page>, FetchError> {
        let mut response = self.get(url.clone(), conditions).await?;
        match response.status() {
            StatusCode::OK | StatusCode::NON_AUTHORITATIVE_INFORMATION | StatusCode::NO_CONTENT => {
            }
            StatusCode::NOT_MODIFIED if !conditions.is_empty() => return Ok(None),
            _ => return Err(refusal(response, &self.call.secrets).await),
        }
        reply.check_room(response.content_length().unwrap_or(0))?;

        let mut body = SpooledTempFile::new(1 << 20);
        let mut length = 0;
        let cut_short = |length, cause| {
            FetchError::transient(format_args!(
                "the reply was cut short after {length} bytes: {cause}"
            ))
        };
        loop {
            let chunk = match timeout(STALL, response.chunk()).await {
                Ok(Ok(Some(chunk))) => chunk,
                Ok(Ok(None)) => break,
                Ok(Err(error)) => return Err(cut_short(length, with_causes(&error.without_url()))),
                Err(_) => return Err(cut_short(length, "no more came for two minutes".to_owned())),
            };
            length += chunk.len() as u64;
            reply.check_room(length)?;
            body.write_all(&chunk)?;
        }
        Ok(Some(Page {
            url: response.url().clone(),
            headers: std::mem::take(response.headers_mut()),
            body,
        }))
    }

    async fn get(&self, mut url: Url, conditions: &HeaderMap) -> Result<Response, FetchError> {
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.client.get(url.clone()).headers(conditions.clone());
            if self.is_own(&url) {
                request = request.headers(self.call.headers.clone());
            } else {
                self.check_other(&url)?;
            }
            let response = request.send().await.map_err(failed)?;
            let location =
                response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok(response) };
            let joined = url.join(&String::from_utf8_lossy(location.as_bytes()));
            url = joined.map_err(|error| {
                FetchError::permanent(format_args!("a redirect cannot be read: {error}"))
            })?;
        }
        Err(FetchError::permanent(format_args!("it redirects over {MAX_REDIRECTS} times")))
    }

    /// Whether `url` is on the configured server, which may have moved from HTTP to HTTPS.
    fn is_own(&self, url: &Url) -> bool {
        let own = &self.call.url;
        let is_upgrade = url.scheme() == "https"
            && url.host() == own.host()
            && url.port().or(own.port()).is_none();
        url.origin() == own.origin() || is_upgrade
    }

    /// Another server is sent none of the headers. This sees to it that the link gives nothing away either.
    fn check_other(&self, url: &Url) -> Result<(), FetchError> {
        let problem = if !["http", "https"].contains(&url.scheme()) {
            "is not HTTP"
        } else if is_this_machine(url) && !is_this_machine(&self.call.url) {
            "is this machine"
        } else if self.call.secrets.are_in(url.as_str()) {
            "would be sent a secret"
        } else {
            return Ok(());
        };
        let place = url.origin().ascii_serialization();
        Err(FetchError::permanent(format_args!("the server points to {place}, which {problem}")))
    }

    /// Many servers leave the key out of their own links.
    fn with_own_keys(&self, mut link: Url) -> Url {
        for (name, value) in self.call.url.query_pairs() {
            let is_missing = link.query_pairs().all(|(other, _)| other != name);
            if is_missing && self.is_own(&link) && self.call.secrets.are_in(&value) {
                link.query_pairs_mut().append_pair(&name, &value);
            }
        }
        link
    }
}
