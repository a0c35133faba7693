//! A program's output as a source's file.

use std::{
    env,
    ffi::OsString,
    io::{Seek, Write},
    path::Path,
    process::Stdio,
};

use async_trait::async_trait;
use futures::{FutureExt, channel::oneshot};
use tempfile::SpooledTempFile;
use thalweg_sources::{Fetch, FetchError, Reply, Request};
use thalweg_wire::printable;
use tokio::{io::AsyncReadExt, time::sleep};

use super::{LINGER, Program, process_group::ProcessGroup, relay::relay};
use crate::{
    secrets::{Secrets, is_secret_name},
    template::{Template, secret_variables},
};

#[async_trait]
impl Fetch for Program {
    async fn fetch(&self, request: &Request, reply: &mut Reply) -> Result<(), FetchError> {
        let mut command = self.command();
        for argument in &self.arguments {
            match argument.to_str() {
                Some(text) => command.arg(Template::of_argument(text)?.render(Some(request))?),
                None => command.arg(argument),
            };
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let started = ProcessGroup::start(command).await;
        let mut group = started.map_err(|error| {
            FetchError::permanent(format_args!("cannot start {}: {error}", self.label()))
        })?;

        let (is_running, has_ended) = oneshot::channel::<()>();
        let said = relay(
            group.command.stderr.take(),
            tokio::io::sink(),
            has_ended.then(|_| sleep(LINGER)),
        );
        let mut output_file = SpooledTempFile::new(1 << 20);
        let running = async {
            let _is_running = is_running;
            let mut buffer = vec![0; 64 << 10];
            // To its very end, since what the program has started may still be writing the file.
            while let Some(output) = &mut group.command.stdout {
                match output.read(&mut buffer).await? {
                    0 => break,
                    bytes => {
                        reply.check_room(output_file.stream_position()? + bytes as u64)?;
                        output_file.write_all(&buffer[..bytes])?;
                    }
                }
            }
            group.command.wait().await
        };
        let (status, said) = tokio::join!(running, said);
        let status = status?;
        if !status.success() {
            // Masked here as well, since the scheduler's mask comes after this has been cut.
            let said = self.mask(said.trim());
            let said = &said[said.ceil_char_boundary(said.len().saturating_sub(1000))..];
            let colon = if said.is_empty() { "" } else { ": " };
            return Err(FetchError::transient(format_args!(
                "{} failed ({status}){colon}{said}",
                self.label()
            )));
        }
        group.release().await;
        output_file.rewind()?;
        Ok(self.secrets().copy_masked(output_file, reply)?)
    }

    fn check(&self) -> Result<(), FetchError> {
        let check =
            |argument: &OsString| Template::of_argument(&argument.to_string_lossy()).map(drop);
        let words = || self.arguments.iter().chain([&self.name]).map(|word| word.to_string_lossy());
        if words().any(|word| word.contains("${")) && !words().any(|word| word.ends_with("sh")) {
            return Err(FetchError::permanent(
                r#"only a shell fills in ${…} in a command, as in ["sh", "-c", "…"]"#,
            ));
        }
        Ok(self.arguments.iter().try_for_each(check)?)
    }

    fn label(&self) -> String {
        printable(&Path::new(&self.name).file_name().unwrap_or(&self.name).to_string_lossy())
    }

    fn definition(&self) -> String {
        format!("{:?} {:?}", self.name, self.arguments)
    }

    fn takes_window(&self) -> bool {
        let mut templates = self
            .arguments
            .iter()
            .flat_map(|argument| Template::of_argument(&argument.to_string_lossy()));
        templates.any(|template| template.takes_window())
    }

    fn mask(&self, text: &str) -> String {
        self.secrets().mask(text)
    }
}

impl Program {
    /// Which secrets it has is not known, so this goes by the names of variables and options.
    fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        let named = secret_variables();
        for (name, value) in env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            // Not such as `PWD` and `SSH_AUTH_SOCK`.
            if is_secret_name(&name) && !Path::new(&*value).exists() {
                secrets.add(&value);
            } else if named.contains(&*name) {
                secrets.extend([value.to_string()]);
            }
            secrets.add_from_url(&value);
        }
        let arguments: Vec<_> =
            self.arguments.iter().map(|argument| argument.to_string_lossy()).collect();
        let words: Vec<_> =
            arguments.iter().flat_map(|argument| argument.split_whitespace()).collect();
        for (index, word) in words.iter().map(|word| word.trim_matches(['"', '\''])).enumerate() {
            secrets.add_from_url(word);
            let is_a_name = word.starts_with('-') || word.ends_with(':');
            match word.split_once('=') {
                Some((name, value)) if is_secret_name(name) => secrets.add(value),
                None if word == "Bearer" || is_a_name && is_secret_name(word) => {
                    secrets.add(words.get(index + 1).unwrap_or(&"").trim_matches(['"', '\'']));
                }
                _ => {}
            }
        }
        secrets
    }
}
