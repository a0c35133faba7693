//! A reply that came in pages, as one table.
//!
//! Pages are joined as text, before anything is decided. So the order of dates, a decimal mark and a
//! repeated instant are judged over all the rows, as they would be in one file.

use std::io::{self, Read};

use crate::{
    Error, Options,
    bytes::{self, Content},
    error::{Quoted, Result},
    layout::{self, Layout, Opened, words},
    notes::Notes,
    text::Text,
};

pub(crate) fn open(
    mut file: impl Read,
    lengths: &[u64],
    options: &Options,
    known_series: &[String],
    notes: &mut Notes,
) -> Result<Opened> {
    let mut pages =
        Pages { text: Text::default(), last_line: 0, options: options.clone(), known_series };
    for (index, &length) in lengths.iter().enumerate() {
        let mut page = file.by_ref().take(length);
        let added = match index {
            0 => pages.add_first(&mut page, notes),
            _ => pages.add_later(&mut page),
        };
        added.map_err(|error| match error {
            Error::Io(_) => error,
            _ => Error::File(format!("page {}: {error}", index + 1)),
        })?;
        io::copy(&mut page, &mut io::sink())?;
    }
    layout::open_text(pages.text, options, notes)
}

struct Pages<'a> {
    text: Text,
    last_line: u64,
    /// Once the first page has shown where a document's records are, its `sheet` says so.
    options: Options,
    known_series: &'a [String],
}

impl Pages<'_> {
    fn decode(&self, page: impl Read, notes: &mut Notes) -> Result<Text> {
        match bytes::open(page, &mut None, notes)? {
            Content::Text(bytes) => Text::decode(bytes, &self.options, self.known_series, notes),
            _ => Err(Error::File("only text and JSON can come in several pages".into())),
        }
    }

    fn add_first(&mut self, page: impl Read, notes: &mut Notes) -> Result<()> {
        let mut page = self.decode(page, notes)?;
        self.last_line = self.text.append(&mut page, 0)?;
        self.options.sheet = path_of(&page).map(str::to_owned);
        self.text.envelope = page.envelope;
        Ok(())
    }

    /// Joined on unseen, an error in place of the last page would pass for a footer.
    fn add_later(&mut self, page: impl Read) -> Result<()> {
        let notes = &mut Notes::default();
        let mut page = self.decode(page, notes)?;
        if let Some(path) = self.options.sheet.as_deref().filter(|path| *path != ".")
            && path_of(&page) != Some(path)
        {
            return Err(Error::File(format!("it has no records under {}", Quoted(path))));
        }
        self.last_line = self.text.append(&mut page, self.last_line)?;
        // It may lack the header, and the lines above that.
        let options = Options { header: None, ..self.options.clone() };
        let (_, layout) = layout::open_text(page, &options, notes)?;
        check_is_table(&layout, &options, self.known_series)
    }
}

fn path_of(page: &Text) -> Option<&str> {
    page.envelope.as_ref()?.path.as_deref()
}

/// Refuses a line such as `Error: bad key, try again`, which reads as a header with no rows.
pub(crate) fn check_is_table(
    layout: &Layout,
    options: &Options,
    known_series: &[String],
) -> Result<()> {
    let names = layout.columns.names();
    let is_a_column = |name: &String| {
        words::is_time_word(name)
            || options.time.iter().any(|time| time.eq_ignore_ascii_case(name))
            || known_series.iter().any(|series| series.rsplit('/').next() == Some(name))
    };
    if !layout.sample.is_empty() || names.is_empty() || names.iter().any(is_a_column) {
        return Ok(());
    }
    Err(Error::File(format!("it is no table, and says {}", Quoted(&names.join(", ")))))
}
