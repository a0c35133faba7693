//! Running contenders in turn, and saying how they did.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::LocalBoxFuture;
use serde_json::{Value, json};

pub(crate) struct Setup {
    pub(crate) runs: usize,
    pub(crate) has_peers: bool,
    /// What sizes are divided by.
    pub(crate) shrink: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Ours,
    /// The ratio is to the best of these.
    Peer,
    /// It is shown, but promises less than we do.
    Aside,
}

/// One run, which checks its own result and returns the time of the work alone.
type Run<'a> = Box<dyn Fn() -> LocalBoxFuture<'a, Result<Duration>> + 'a>;

#[derive(Default)]
pub(crate) struct Race<'a>(Vec<(String, Role, Run<'a>)>);

impl<'a> Race<'a> {
    pub(crate) fn enter<F: Future<Output = Result<Duration>> + 'a>(
        &mut self,
        name: &str,
        role: Role,
        run: impl Fn() -> F + 'a,
    ) {
        self.0.push((name.to_owned(), role, Box::new(move || Box::pin(run()))));
    }

    /// Each round begins with another contender, so that none always follows the same one.
    pub(crate) async fn run(mut self, items: usize, setup: &Setup) -> Result<Outcome> {
        self.0.retain(|(_, role, _)| setup.has_peers || *role == Role::Ours);
        let mut scores: Vec<_> = self
            .0
            .iter()
            .map(|(name, role, _)| Score { name: name.clone(), role: *role, rates: Vec::new() })
            .collect();
        for round in 0..setup.runs {
            for index in (0..scores.len()).map(|turn| (round + turn) % self.0.len()) {
                let (name, _, run) = &self.0[index];
                scores[index]
                    .rates
                    .push(items as f64 / run().await.with_context(|| name.clone())?.as_secs_f64());
            }
        }
        scores.iter_mut().for_each(|score| score.rates.sort_by(f64::total_cmp));
        Ok(Outcome { scores, items })
    }
}

struct Score {
    name: String,
    role: Role,
    /// Items a second, the slowest first.
    rates: Vec<f64>,
}

impl Score {
    fn median(&self) -> f64 {
        self.rates[self.rates.len() / 2]
    }

    fn spread(&self) -> [f64; 2] {
        [self.rates[0], self.rates[self.rates.len() - 1]]
    }

    fn show(&self) -> String {
        let [low, high] = self.spread().map(short);
        format!("{} ({low} to {high})", short(self.median()))
    }
}

pub(crate) struct Outcome {
    scores: Vec<Score>,
    items: usize,
}

impl Outcome {
    fn best(&self, role: Role) -> Option<&Score> {
        self.scores
            .iter()
            .filter(|score| score.role == role)
            .max_by(|a, b| a.median().total_cmp(&b.median()))
    }

    pub(crate) fn ours(&self) -> Option<f64> {
        self.best(Role::Ours).map(Score::median)
    }

    fn ratio(&self) -> Option<f64> {
        Some(self.ours()? / self.best(Role::Peer)?.median())
    }

    pub(crate) fn print_heading() {
        println!("Items a second: the median, and in brackets the slowest and fastest run.\n");
        println!("| Workload | Thalweg | Compared with | Its rate | Ratio | Target | Others |");
        println!("|---|---|---|---|---|---|---|");
    }

    pub(crate) fn print(&self, workload: &str, target: f64) {
        let (ours, peer) = (self.best(Role::Ours), self.best(Role::Peer));
        let others = self.scores.iter().filter(|score| {
            score.role != Role::Ours && peer.is_none_or(|peer| peer.name != score.name)
        });
        let others: Vec<_> =
            others.map(|score| format!("{} {}", score.name, short(score.median()))).collect();
        let ratio = self
            .ratio()
            .map(|ratio| format!("{ratio:.2}{}", if ratio < target { ", short" } else { "" }));
        let cells = [
            ours.map(Score::show),
            peer.map(|peer| peer.name.clone()),
            peer.map(Score::show),
            ratio,
        ];
        let cells = cells.map(|cell| cell.unwrap_or_else(|| "missing".to_owned()));
        println!("| {workload} | {} | {target} | {} |", cells.join(" | "), others.join("; "));
    }

    pub(crate) fn json(&self, workload: &str, target: f64) -> Value {
        let (ours, peer) = (self.best(Role::Ours), self.best(Role::Peer));
        json!({
            "workload": workload,
            "ours": self.ours(),
            "peer": peer.map(Score::median),
            "peer_name": peer.map(|peer| &peer.name),
            "ratio": self.ratio(),
            "target": target,
            "unit": "items/s",
            "items": self.items,
            "ours_spread": ours.map(Score::spread),
            "peer_spread": peer.map(Score::spread),
            "peak_bytes": peak_bytes(),
        })
    }
}

/// The most that this process has had resident.
fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

/// To three figures, as in `5.61k`.
pub(crate) fn short(number: f64) -> String {
    let (scale, suffix) = [(1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(scale, _)| number >= *scale)
        .unwrap_or((1.0, ""));
    let number = number / scale;
    format!("{number:.*}{suffix}", usize::from(number < 100.0) + usize::from(number < 10.0))
}

/// Says, once, that a peer cannot take part.
pub(crate) fn note_missing(peer: &'static str, advice: &str) {
    static TOLD: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());
    if let Some(mut told) = TOLD.lock().ok().filter(|told| !told.contains(&peer)) {
        told.push(peer);
        eprintln!("{peer} is missing and is left out; {advice}");
    }
}
