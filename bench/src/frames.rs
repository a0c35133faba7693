//! Frames in and out of Python. `frames.py` does the work, and this takes its turns.

use std::{
    cell::RefCell,
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result};

use crate::race::{Outcome, Race, Role, Setup, note_missing};

/// `cargo xtask bench` names in this a Python that has the wheel and the peers.
const PYTHON: &str = "THALWEG_BENCH_PYTHON";

pub(crate) async fn race(workload: &str, readings: usize, setup: &Setup) -> Result<Outcome> {
    let Some(python) = std::env::var_os(PYTHON) else {
        note_missing("Python", "`cargo xtask bench` prepares it");
        return Race::default().run(readings, setup).await;
    };
    let mut command = Command::new(python);
    command.args(["-c", include_str!("frames.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn()?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
    let lines = RefCell::new(BufReader::new(output).lines());
    let answer = || anyhow::Ok(lines.borrow_mut().next().context("Python has stopped")??);
    let run = |name| {
        writeln!(&input, "{name} {workload} {readings}")?;
        Ok(Duration::from_secs_f64(answer()?.parse()?))
    };

    let (present, mut race) = (answer()?, Race::default());
    for (name, role) in
        [("Thalweg", Role::Ours), ("ArcticDB", Role::Peer), ("deltalake", Role::Peer)]
    {
        match present.contains(name) {
            true => race.enter(name, role, move || async move { run(name) }),
            false => note_missing(name, "it is installed only for a full run"),
        }
    }
    let outcome = race.run(readings, setup).await;
    drop(input);
    child.wait()?;
    outcome
}
