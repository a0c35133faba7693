//! A command that runs beside others, and keeps its output until they are done.

use std::{
    io::{self, BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
};

use anyhow::{Result, ensure};

pub(crate) struct Background {
    child: Child,
    lines: Receiver<io::Result<Vec<u8>>>,
}

impl Background {
    pub(crate) fn start(mut command: Command) -> Result<Self> {
        let (output, input) = io::pipe()?;
        let child =
            command.stdin(Stdio::null()).stdout(input.try_clone()?).stderr(input).spawn()?;
        let (sender, lines) = mpsc::channel();
        // A pipe that nobody reads would fill, and stop the command.
        thread::spawn(move || BufReader::new(output).split(b'\n').try_for_each(|l| sender.send(l)));
        Ok(Self { child, lines })
    }

    /// Writes what the command has printed, then the rest as it comes. Fails if the command does.
    pub(crate) fn finish(mut self, mut to: impl Write) -> Result<()> {
        for line in self.lines {
            to.write_all(&line?)?;
            writeln!(to)?;
        }
        let status = self.child.wait()?;
        ensure!(status.success(), "it ended with {status}");
        Ok(())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_reported_with_both_outputs_in_order() {
        let mut command = Command::new("sh");
        command.args(["-c", "echo one; echo two >&2; echo three; exit 3"]);
        let mut output = Vec::new();
        let error = Background::start(command).unwrap().finish(&mut output).unwrap_err();
        assert_eq!(output, b"one\ntwo\nthree\n");
        assert_eq!(error.to_string(), "it ended with exit status: 3");
    }
}
