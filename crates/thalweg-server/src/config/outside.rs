//! The keys that name a URL or a program, which sources, webhooks and workers share.

use std::path::Path;

use thalweg_connectors::{Endpoint, Program, Withheld};
use thalweg_sources::Fetch;

use super::table::{Mistake, Table, text_of, texts_of};

/// From `url` and `headers`.
pub(super) fn endpoint(table: &mut Table<'_>, folder: &Path) -> Result<Endpoint, Mistake> {
    let mut endpoint =
        table.text("url", |url| Endpoint::new(url, folder))?.ok_or_else(|| table.missing("url"))?;
    table.value("headers", |headers| {
        for (name, value) in
            headers.as_table().ok_or("it is a table, such as { X-Api-Key = \"${KEY}\" }")?
        {
            endpoint.header(name, &text_of(value)?)?;
        }
        Ok(())
    })?;
    Ok(endpoint)
}

/// From `command` and `pass_env`.
pub(super) fn program(table: &mut Table<'_>, folder: &Path) -> Result<Program, Mistake> {
    let withheld = table.value("pass_env", |names| Ok(Withheld::all_but(texts_of(names)?)))?;
    let withheld = withheld.unwrap_or_else(Withheld::all);
    let program = table.value("command", |words| {
        if words.as_str().is_some_and(|line| line.contains(' ')) {
            return Err(
                "it is a list of words, run without a shell; for one, give [\"sh\", \"-c\", \"…\"]"
                    .into(),
            );
        }
        let program = Program::new(texts_of(words)?, withheld)?.in_folder(folder);
        program.check()?;
        Ok(program)
    })?;
    program.ok_or_else(|| table.missing("command"))
}
