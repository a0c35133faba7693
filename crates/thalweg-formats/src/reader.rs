use std::io::Read;

use thalweg_ingest::{Pattern, Target, source_pattern};

use crate::{
    Error, Options, Parsed, Zone, bytes, layout, memory::Memory, naming, notes::Notes, positions,
    readings,
};

/// Reads the files of one source.
#[derive(Clone, Debug)]
pub struct Reader {
    source: String,
    given: Options,
    default_zone: Option<Zone>,
    is_named_by_file: bool,
    is_stored: bool,
    remembered: Memory,
    known_series: Vec<String>,
}

impl Reader {
    /// A reader that knows only these options.
    pub fn new(source: impl Into<String>, options: Options) -> Self {
        Self {
            source: source.into(),
            given: options,
            default_zone: None,
            is_named_by_file: false,
            is_stored: false,
            remembered: Memory::new(),
            known_series: Vec::new(),
        }
    }

    /// Gives the zone for a source that has none yet, where reading would otherwise stop and ask.
    /// The source then remembers it.
    #[must_use]
    pub fn default_zone(mut self, zone: Option<Zone>) -> Self {
        self.default_zone = zone;
        self
    }

    /// Says whether the source's name is only the file's [stem](crate::default_source). If so,
    /// reading stops rather than start a source such as `river (1)` from a second download.
    #[must_use]
    pub fn named_by_file(mut self, is_stem: bool) -> Self {
        self.is_named_by_file = is_stem;
        self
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
        let stored = sources.into_iter().find(|source| source.name == self.source);
        self.is_stored = stored.is_some();
        // Settings that some other kind of sender left are not ours to read.
        let ours =
            stored.and_then(|source| source.settings).filter(|all| all["options"].is_object());
        self.remembered =
            ours.and_then(|json| serde_json::from_value(json).ok()).unwrap_or_else(Memory::new);
        Ok(self)
    }

    /// Lets go of the remembered options and order of dates, so that only those given now count.
    #[must_use]
    pub fn forget_options(mut self) -> Self {
        self.remembered = self.remembered.forgotten();
        self
    }

    /// Reads a file. This blocks, and a large file is copied to the folder for temporary files.
    ///
    /// It sees no stored value. So if the source was [recalled](Self::recall), a last cell that no
    /// line break follows is unreadable whenever it is shorter than any above it, since it might
    /// replace a whole one. [`read_for`](Self::read_for) looks instead.
    pub fn read(&self, file: impl Read) -> Result<Parsed, Error> {
        self.read_with_progress(file, |_| {})
    }

    /// Reads a file, telling `progress` now and then what share of the rows is done, from 0 to 1.
    pub fn read_with_progress(
        &self,
        file: impl Read,
        progress: impl Fn(f64),
    ) -> Result<Parsed, Error> {
        let mut parsed = self.parse(file, progress)?;
        for cell in std::mem::take(&mut parsed.open_cells) {
            cell.judge_alone(&mut parsed);
        }
        Ok(parsed)
    }

    /// Reads a file that is meant for `target`. A last cell that no line break follows is
    /// unreadable if it is the start of the value that is stored. This blocks too.
    pub async fn read_for(
        &self,
        target: &(impl Target + ?Sized),
        file: impl Read,
        progress: impl Fn(f64),
    ) -> Result<Parsed, Error> {
        let mut parsed = self.parse(file, progress)?;
        for cell in std::mem::take(&mut parsed.open_cells) {
            cell.compare(target, &mut parsed).await;
        }
        Ok(parsed)
    }

    fn parse(&self, file: impl Read, progress: impl Fn(f64)) -> Result<Parsed, Error> {
        if self.is_named_by_file && !self.is_stored {
            naming::check_not_a_copy(&self.source)?;
        }
        let mut notes = Notes::default();
        let options = self.given.over(&self.remembered.options);
        self.note_options(&options, &mut notes);
        let mut parsed = Parsed {
            source: self.source.clone(),
            tolerance: options.tolerance.unwrap_or(0.0),
            ..Parsed::default()
        };

        let content = bytes::open(file, &mut notes)?;
        let (mut table, layout) = layout::open(content, &options, &mut notes)?;
        let mut memory = self.remembered.clone();
        memory.sheet = positions::check_sheet(&options, &layout, memory.sheet.as_deref())?;
        if options.zone.is_some() && memory.keeps_utc() {
            memory.zone_names = Some(Vec::new());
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
                progress: &progress,
            };
            readings::read(&mut *table, &layout, &context, &mut memory, &mut parsed, &mut notes)?;
        }
        parsed.zone = memory.options.zone;
        parsed.settings = memory.to_settings();
        parsed.findings = notes.findings;
        parsed.warnings = notes.warnings;
        Ok(parsed)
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
