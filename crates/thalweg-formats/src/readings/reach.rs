//! What a file of several sites speaks for, if it may have been cut at the end of a line.
//!
//! A cut narrows the window of a file with one site, and so withdraws nothing. With several, the others
//! hold the window open over the rows that are lost.

use chrono::{DateTime, TimeDelta, Utc};
use thalweg_wire::series::Span;

type Instant = DateTime<Utc>;

#[derive(Default)]
pub(super) struct Reach {
    /// The earliest and latest instants of each site.
    sites: Vec<Option<[Instant; 2]>>,
    /// The site and the instant of the last line so far, and that line.
    last: Option<(usize, Instant, u64)>,
    has_risen: bool,
    has_fallen: bool,
}

impl Reach {
    #[inline]
    pub(super) fn observe(&mut self, site: usize, time: Instant, line: u64) {
        if self.sites.len() <= site {
            self.sites.resize(site + 1, None);
        }
        let [first, last] = self.sites[site].unwrap_or([time; 2]);
        self.sites[site] = Some([first.min(time), last.max(time)]);
        // Rows in an hour that comes twice are taken out of turn.
        let (_, before, last_line) = self.last.unwrap_or((site, time, line));
        if line >= last_line {
            self.has_risen |= time > before;
            self.has_fallen |= time < before;
            self.last = Some((site, time, line));
        }
    }

    /// The instants at which no cut can have taken a row of this site.
    pub(super) fn of(&self, site: usize) -> Span {
        let mut span = Span::ALL;
        let Some(((last_site, end, _), [first, last])) =
            self.last.zip(self.sites.get(site).copied().flatten())
        else {
            return span;
        };
        let just_after = end + TimeDelta::microseconds(1);
        if site == last_site {
            if end == last {
                span.to = just_after;
            }
            if end == first {
                span.from = end;
            }
        } else if !self.has_fallen && last < end {
            span.to = end;
        } else if !self.has_risen && first > end {
            span.from = just_after;
        }
        span
    }
}
