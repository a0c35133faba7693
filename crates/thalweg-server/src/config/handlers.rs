//! The tables named `webhook` and `worker`, each of which works off a feed.

use std::{path::Path, time::Duration};

use thalweg_connectors::{Program, Webhook};
use thalweg_feed::{FeedSection, Pipeline, Queue};
use thalweg_sources::parse_duration;
use thalweg_wire::check_name;

use super::{
    outside,
    table::{Mistake, RawTable, Table, mistake},
};

const WEBHOOK_KEYS: [&str; 9] = [
    "name",
    "url",
    "headers",
    "pattern",
    "secret",
    "template",
    "concurrency",
    "attempt_cap",
    "backoff",
];
const WORKER_KEYS: [&str; 9] = [
    "feed",
    "command",
    "pass_env",
    "concurrency",
    "attempt_cap",
    "backoff",
    "lease",
    "handler_timeout",
    "skip_dead_letters",
];

/// Less than a stopping server waits, so that what is unfinished is handed back in time.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(22);

#[derive(Clone, PartialEq)]
pub(crate) enum Handler {
    Webhook(Webhook),
    Worker { feed: String, program: Program, section: FeedSection },
}

impl Handler {
    pub(crate) fn feed(&self) -> &str {
        match self {
            Self::Webhook(webhook) => webhook.feed(),
            Self::Worker { feed, .. } => feed,
        }
    }

    pub(crate) fn pipeline(&self, queue: &dyn Queue) -> Pipeline<()> {
        match self {
            Self::Webhook(webhook) => webhook.pipeline(queue),
            Self::Worker { feed, program, section } => {
                let mut section = section.clone();
                section.backend = queue.backend().to_owned();
                program.pipeline(feed, section)
            }
        }
    }
}

pub(super) fn parse(
    webhooks: &[RawTable],
    workers: &[RawTable],
    folder: &Path,
) -> Result<Vec<Handler>, Mistake> {
    let mut handlers = Vec::<Handler>::new();
    let webhooks =
        webhooks.iter().map(|raw| (raw, webhook(raw, folder), "give this one a `name` of its own"));
    let workers = workers
        .iter()
        .map(|raw| (raw, worker(raw, folder), "each unit would go to only one of the two"));
    for (raw, handler, advice) in webhooks.chain(workers) {
        let handler = handler?;
        if handlers.iter().any(|other| other.feed() == handler.feed()) {
            return Err(mistake(
                raw,
                format_args!("another table has the feed {:?} too; {advice}", handler.feed()),
            ));
        }
        handlers.push(handler);
    }
    Ok(handlers)
}

fn webhook(raw: &RawTable, folder: &Path) -> Result<Handler, Mistake> {
    let mut table = Table::new(raw, &WEBHOOK_KEYS)?;
    let endpoint = outside::endpoint(&mut table, folder)?;
    let named = table.text("name", |name| Webhook::new(name, endpoint.clone()))?;
    let mut webhook = named
        .map_or_else(|| Webhook::new("default", endpoint), Ok)
        .map_err(|error| table.mistake(error))?;
    table.set("pattern", &mut webhook.pattern, str::parse)?;
    table.text("secret", |secret| webhook.sign_with(secret, folder))?;
    table.text("template", |json| webhook.set_template(json))?;
    fill_section(&mut table, &mut webhook.section)?;
    Ok(Handler::Webhook(webhook))
}

fn worker(raw: &RawTable, folder: &Path) -> Result<Handler, Mistake> {
    let mut table = Table::new(raw, &WORKER_KEYS)?;
    let feed =
        table.text("feed", |feed| check_name("feed name", feed).map(|()| feed.to_owned()))?;
    let feed = feed.ok_or_else(|| table.missing("feed"))?;
    let program = outside::program(&mut table, folder)?;
    let mut section = FeedSection::new("");
    section.concurrency = 1;
    fill_section(&mut table, &mut section)?;
    Ok(Handler::Worker { feed, program, section })
}

fn fill_section(table: &mut Table<'_>, section: &mut FeedSection) -> Result<(), Mistake> {
    table.set("concurrency", &mut section.concurrency, str::parse)?;
    table.set("attempt_cap", &mut section.attempt_cap, str::parse)?;
    table.set("backoff", &mut section.backoff, parse_duration)?;
    table.set("lease", &mut section.lease, parse_duration)?;
    table.set("skip_dead_letters", &mut section.skip_dead_letters, str::parse)?;
    section.handler_timeout = table.text("handler_timeout", parse_duration)?;
    section.drain_timeout = DRAIN_TIMEOUT;
    section.check().map_err(|error| table.mistake(error))
}
