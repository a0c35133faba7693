use std::io::Read;

use serde::Deserialize;
use serde_json::Value;
use thalweg_wire::series::{Reading, Span};

use crate::{
    Error, Options, Parsed, Zone, bytes,
    layout::{self, Opened},
    memory::Memory,
    notes::Notes,
    pages, positions,
    readings::{self, Gaps, LoneMarkers},
    reshape,
};

/// Reads the files of one source.
#[derive(Clone, Debug)]
pub struct Reader {
    source: String,
    given: Options,
    default_zone: Option<Zone>,
    is_stored: bool,
    remembered: Memory,
    known_series: Vec<String>,
    pages: Vec<u64>,
}

impl Reader {
    /// A reader that knows only these options.
    pub fn new(source: impl Into<String>, options: Options) -> Self {
        Self {
            source: source.into(),
            given: options,
            default_zone: None,
            is_stored: false,
            remembered: Memory::new(),
            known_series: Vec::new(),
            pages: Vec::new(),
        }
    }

    /// Gives the zone for a source that has none yet, where reading would otherwise stop and ask.
    /// The source then remembers it.
    #[must_use]
    pub fn default_zone(mut self, zone: Option<Zone>) -> Self {
        self.default_zone = zone;
        self
    }

    /// Takes its input for a program's reply: pages of these lengths, one after another, which are read as
    /// one table. A page that is a message in place of a table is an error.
    #[must_use]
    pub fn pages(mut self, lengths: Vec<u64>) -> Self {
        self.pages = lengths;
        self
    }

    /// Adds what is stored of the source: the spelling of its series, and the `settings` of its last
    /// file's pass. An option given now replaces the one remembered. With `forget_options`, only those
    /// given now count.
    pub fn recall(
        mut self,
        series: Vec<String>,
        settings: Option<&Value>,
        forget_options: bool,
    ) -> Result<Self, Error> {
        self.is_stored = true;
        self.known_series = series;
        // Settings that some other kind of sender left are not ours to read.
        let ours = settings.filter(|settings| settings["options"].is_object());
        self.remembered = match ours.map(Memory::deserialize) {
            None => Memory::new(),
            Some(Ok(memory)) if forget_options => memory.forgotten(),
            Some(Ok(memory)) => memory,
            Some(Err(_)) if forget_options => Memory::new(),
            Some(Err(error)) => {
                return Err(Error::Option(format!(
                    "the options that the source remembers cannot be read: {error}; give them again, \
                     with --forget-options"
                )));
            }
        };
        Ok(self)
    }

    /// The zone that is given or remembered.
    pub fn zone(&self) -> Option<Zone> {
        self.given.zone.or(self.remembered.options.zone)
    }

    /// Reads a file, with no stored readings to compare it with. This blocks, and a large file
    /// is copied to the folder for temporary files.
    pub fn read(&self, file: impl Read) -> Result<Parsed, Error> {
        Ok(self.draft(file, |_| {})?.finish(None))
    }

    /// Reads a file but for that comparison, telling `progress` now and then what share of the rows is
    /// done, from 0 to 1.
    pub fn draft(&self, file: impl Read, progress: impl Fn(f64)) -> Result<Draft, Error> {
        self.draft_of(|options, notes| self.open(file, options, notes), &progress)
    }

    /// The same for a frame.
    #[cfg(feature = "arrow")]
    pub fn draft_frame(&self, frame: crate::Frame, progress: impl Fn(f64)) -> Result<Draft, Error> {
        self.draft_of(|options, notes| layout::open_frame(frame, options, notes), &progress)
    }

    fn draft_of(
        &self,
        open: impl FnOnce(&mut Options, &mut Notes) -> Result<Opened, Error>,
        progress: &dyn Fn(f64),
    ) -> Result<Draft, Error> {
        let mut notes = Notes::default();
        let options = self.given.over(&self.remembered.options);
        self.note_options(&options, &mut notes);
        let mut parsed = Parsed { source: self.source.clone(), ..Parsed::default() };

        let (known, mut of_table) = (&self.known_series, options.clone());
        let (table, mut layout) = open(&mut of_table, &mut notes)?;
        layout::improve_names(&mut layout, &of_table, known, &mut notes)?;
        let (mut table, layout) = reshape::lengthen(table, layout, &of_table, known, &mut notes)?;
        let mut memory = self.remembered.clone();
        memory.sheet = positions::check_sheet(&options, &layout, memory.sheet.as_deref())?;
        if options.zone.is_some() && memory.keeps_utc() {
            memory.zone_names = Some(Vec::new());
        }
        if options.value != memory.options.value {
            memory.left_out = None;
        }
        memory.options = options.clone();
        if layout.sample.is_empty() {
            notes.warn("the file has no rows of data");
        } else {
            let earlier = &memory.positions;
            memory.positions =
                positions::check(&options, &self.given, &layout.columns, earlier, &mut notes)?;
            let context = readings::Context {
                source: &self.source,
                options: &options,
                known_series: &self.known_series,
                is_stored: self.is_stored,
                is_zone_given: self.given.zone.is_some(),
                default_zone: self.default_zone,
            };
            readings::read(
                &mut *table,
                &layout,
                &context,
                progress,
                &mut memory,
                &mut parsed,
                &mut notes,
            )?;
        }
        parsed.settings = memory.to_settings();
        parsed.options = memory.options;
        parsed.findings = notes.findings;
        parsed.warnings.splice(..0, notes.warnings);
        Ok(Draft(parsed))
    }

    /// The stages up to a table and its layout.
    fn open(
        &self,
        file: impl Read,
        options: &mut Options,
        notes: &mut Notes,
    ) -> Result<Opened, Error> {
        let (table, layout) = if self.pages.len() > 1 {
            pages::open(file, &self.pages, options, &self.known_series, notes)?
        } else {
            let content = bytes::open(file, &mut options.sheet, notes)?;
            layout::open(content, options, &self.known_series, notes)?
        };
        if !self.pages.is_empty() {
            pages::check_is_table(&layout, options, &self.known_series)?;
        }
        Ok((table, layout))
    }

    fn note_options(&self, now: &Options, notes: &mut Notes) {
        let before = self.remembered.options.flags();
        let now = now.flags();
        let given = self.given.flags();
        let except = |flags: &[(String, String)], others: &[(String, String)]| {
            let kept = flags.iter().filter(|flag| !others.contains(flag));
            kept.map(|(flag, value)| format!("{flag}={value:?}")).collect::<Vec<_>>().join(" ")
        };
        let recalled = except(&now, &given);
        let added = except(&now, &before);
        let replaced = except(&before, &now);
        if !recalled.is_empty() {
            notes.found("options", recalled, "remembered from the source's earlier files");
        }
        if !replaced.is_empty() {
            let added = if added.is_empty() { "the new options" } else { &added };
            notes.warn(format!(
                "the source's remembered options change: {replaced} is replaced by {added}"
            ));
        } else if !added.is_empty() && !self.known_series.is_empty() {
            notes.warn(format!("the source's remembered options change: {added} is added"));
        }
    }
}

/// A file that has been read, and leaves doubts that stored readings can settle: its last cell may
/// have been cut short, a series of nothing but `9999` may be one of markers, a skipped row may
/// stand for a stored reading, and the whole may be from another place.
#[derive(Debug)]
pub struct Draft(Parsed);

impl Draft {
    /// How many stored readings to look up for a doubt, if there are as many.
    #[doc(hidden)]
    pub const READINGS_PER_DOUBT: usize = 1000;

    /// For each doubt, the series and the span whose first stored readings would tell.
    pub fn doubts(&self) -> Vec<(&str, Span)> {
        let Parsed { open_cells, lone_markers, gaps, suspicion, .. } = &self.0;
        let place = suspicion.iter().flat_map(|suspicion| suspicion.doubts(&self.0));
        let cells =
            open_cells.iter().map(|cell| (&*cell.series, Span::covering(cell.time, cell.time)));
        let markers = lone_markers.iter().map(|lone| (&*lone.series, Span::ALL));
        let gaps = gaps.spans.iter().map(|(series, span)| (&**series, *span));
        place.chain(cells).chain(markers).chain(gaps).collect()
    }

    /// For a source whose values rightly jump, so that a jump is no sign of another place.
    #[doc(hidden)]
    pub fn trust_values(&mut self) {
        self.0.suspicion = None;
    }

    /// Settles each doubt by what is `stored` for it, or by the file alone if that is not to be had.
    pub fn finish(self, stored: Option<&[Vec<Reading>]>) -> Parsed {
        let Self(mut parsed) = self;
        let mut stored = stored;
        if let Some(suspicion) = parsed.suspicion.take() {
            let count = suspicion.doubts(&parsed).len();
            let own;
            (own, stored) = stored.and_then(|stored| stored.split_at_checked(count)).unzip();
            suspicion.settle(own.unwrap_or_default(), &mut parsed);
        }
        let cells = std::mem::take(&mut parsed.open_cells);
        let lone_markers = std::mem::take(&mut parsed.lone_markers);
        let for_gaps = stored.and_then(|stored| stored.get(cells.len() + lone_markers.len()..));
        match stored.and_then(|stored| stored.split_at_checked(cells.len())) {
            Some((for_cells, for_markers)) => {
                for (cell, stored) in cells.into_iter().zip(for_cells) {
                    cell.compare(stored.last(), &mut parsed);
                }
                LoneMarkers::compare(lone_markers, for_markers, &mut parsed);
            }
            None => cells.into_iter().for_each(|cell| cell.judge_alone(&mut parsed)),
        }
        Gaps::retain(&mut parsed, for_gaps);
        parsed
    }
}
