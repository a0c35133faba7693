//! Noticing that the host of a virtual machine has kept its processors waiting, which spoils a ratio.

/// The share of wanted time above which a figure is not to be trusted.
const MAX_STOLEN: f64 = 0.05;

/// Linux's counts of processor time since it started.
#[derive(Clone, Copy)]
pub(crate) struct Ticks {
    busy: u64,
    stolen: u64,
}

impl Ticks {
    pub(crate) fn now() -> Option<Self> {
        Self::parse(std::fs::read_to_string("/proc/stat").ok()?.lines().next()?)
    }

    fn parse(line: &str) -> Option<Self> {
        let counts: Vec<u64> = line.split_whitespace().flat_map(str::parse).collect();
        let [user, nice, system, _idle, _iowait, irq, softirq, stolen] = *counts.first_chunk()?;
        Some(Self { busy: user + nice + system + irq + softirq, stolen })
    }

    fn share_stolen_since(self, earlier: Self) -> f64 {
        let stolen = self.stolen.saturating_sub(earlier.stolen);
        stolen as f64 / (stolen + self.busy.saturating_sub(earlier.busy)).max(1) as f64
    }
}

pub(crate) fn warn_if_disturbed(workload: &str, began: Option<Ticks>) {
    let share = Ticks::now().zip(began).map(|(now, began)| now.share_stolen_since(began));
    if let Some(share) = share.filter(|share| *share > MAX_STOLEN) {
        eprintln!("{workload}: the host withheld {:.0}% of the processor time", share * 100.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_time_does_not_hide_what_was_stolen() {
        let [before, after] = ["cpu  10 0 10 50 50 0 0 5 0 0", "cpu  30 0 20 900 90 0 0 15 0 0"]
            .map(|line| Ticks::parse(line).unwrap());
        assert_eq!(after.share_stolen_since(before), 0.25);
    }
}
