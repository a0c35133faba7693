use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};

const STEPS: u64 = 1000;
/// Work that ends sooner than this shows nothing.
const PATIENCE: Duration = Duration::from_millis(400);

/// A bar on standard error, if that is a terminal and the work is long. Dropping it clears it.
pub(crate) struct Progress(ProgressBar, Instant);

impl Progress {
    pub(crate) fn start(doing: String) -> Self {
        let doing = super::printable(&doing);
        let started = Instant::now();
        let line = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            if started.elapsed() >= PATIENCE {
                let (done, seconds) =
                    ((state.fraction() * 30.0) as usize, started.elapsed().as_secs());
                _ = match done {
                    0 => write!(out, "{doing}, {seconds} s"),
                    _ => write!(out, "{doing}, {seconds} s [{:<30}]", "=".repeat(done)),
                };
            }
        };
        let style = ProgressStyle::with_template("{line}{msg}").expect("the template is valid");
        let bar = ProgressBar::new(STEPS).with_style(style.with_key("line", line));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self(bar, started)
    }

    /// Shows how much is done, for work whose end is not known.
    pub(crate) fn note(&self, done: String) {
        if self.1.elapsed() >= PATIENCE {
            self.0.set_message(format!(", {done}"));
        }
    }

    /// Hides the bar while `print` writes.
    pub(crate) fn suspend(&self, print: impl FnOnce()) {
        self.0.suspend(print);
    }

    /// Takes the share that is done, from 0 to 1. Until it is called, only the time shows.
    pub(crate) fn set(&self, done: f64) {
        self.0.set_position((done * STEPS as f64) as u64);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
