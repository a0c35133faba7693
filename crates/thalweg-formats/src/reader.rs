use std::io::Read;

use serde::{Deserialize, Serialize};
use thalweg_ingest::{Pattern, Target, source_pattern};

use crate::{
    DateOrder, Error, Options, Parsed, bytes, layout,
    notes::Notes,
    positions::{self, Positions},
    readings::{self, Units},
};

/// Reads the files of one source.
#[derive(Clone, Debug)]
pub struct Reader {
    source: String,
    given: Options,
    remembered: Memory,
    known_series: Vec<String>,
}

/// What a source keeps from one file for the next, as its pass's `settings`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Memory {
    options: Options,
    date_order: Option<DateOrder>,
    #[serde(skip_serializing_if = "Positions::is_empty")]
    positions: Positions,
    #[serde(skip_serializing_if = "Units::is_empty")]
    units: Units,
}

impl Reader {
    /// A reader that knows only these options.
    pub fn new(source: impl Into<String>, options: Options) -> Self {
        Self {
            source: source.into(),
            given: options,
            remembered: Memory::default(),
            known_series: Vec::new(),
        }
    }

    /// Adds what `target` has of the source: the options and the order of dates of its earlier
    /// files, and the spelling of its series. An option given now replaces the one remembered.
    pub async fn recall(
        mut self,
        target: &(impl Target + ?Sized),
    ) -> Result<Self, thalweg_ingest::Error> {
        let series = target.series(&source_pattern(&self.source)?).await?;
        self.known_series = series.into_iter().map(|series| series.name).collect();
        let sources = target.sources(&Pattern::exact(&self.source)?).await?;
        let settings =
            sources.into_iter().find(|source| source.name == self.source).and_then(|s| s.settings);
        // Settings that some other kind of sender left are not ours to read.
        self.remembered =
            settings.and_then(|json| serde_json::from_value(json).ok()).unwrap_or_default();
        Ok(self)
    }

    /// Lets go of the remembered options and order of dates, so that only those given now count.
    #[must_use]
    pub fn forget_options(mut self) -> Self {
        self.remembered = Memory::default();
        self
    }

    /// Reads a file. This blocks, and a large file is copied to the folder for temporary files.
    pub fn read(&self, file: impl Read) -> Result<Parsed, Error> {
        self.read_with_progress(file, |_| {})
    }

    /// The same, telling `progress` now and then what share of the rows is done, from 0 to 1.
    pub fn read_with_progress(
        &self,
        file: impl Read,
        progress: impl Fn(f64),
    ) -> Result<Parsed, Error> {
        let mut notes = Notes::default();
        let options = self.given.over(&self.remembered.options);
        self.note_options(&options, &mut notes);
        let mut parsed = Parsed {
            source: self.source.clone(),
            zone: options.zone,
            tolerance: options.tolerance.unwrap_or(0.0),
            ..Parsed::default()
        };

        let content = bytes::open(file, &mut notes)?;
        let (mut table, layout) = layout::open(content, &options, &mut notes)?;
        let mut memory = self.remembered.clone();
        if layout.sample.is_empty() {
            notes.warn("the file has no rows of data");
        } else {
            memory.positions =
                positions::check(&options, &layout.columns, &memory.positions, &mut notes)?;
            let (source, known_series) = (&*self.source, &*self.known_series);
            let context = readings::Context {
                source,
                options: &options,
                known_series,
                date_order: memory.date_order,
                units: &memory.units,
                progress: &progress,
            };
            let (date_order, units) =
                readings::read(&mut *table, &layout, &context, &mut parsed, &mut notes)?;
            (memory.date_order, memory.units) = (date_order.or(memory.date_order), units);
        }
        parsed.settings = serde_json::json!(memory);
        parsed.settings["options"] = options.to_map().into();
        (parsed.findings, parsed.warnings) = (notes.findings, notes.warnings);
        Ok(parsed)
    }

    fn note_options(&self, now: &Options, notes: &mut Notes) {
        let (before, now, given) =
            (self.remembered.options.flags(), now.flags(), self.given.flags());
        let except = |flags: &[(String, String)], others: &[(String, String)]| {
            let kept = flags.iter().filter(|flag| !others.contains(flag));
            kept.map(|(flag, value)| format!("{flag}={value:?}")).collect::<Vec<_>>().join(" ")
        };
        let (recalled, added, replaced) =
            (except(&now, &given), except(&now, &before), except(&before, &now));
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
