use clap::Args;
use thalweg::{
    formats::{self, Decimal, Delimiter, Duplicates, Header, Options, Parsed, Window, Zone},
    ingest::{Guard, Pass},
};

#[derive(Args)]
#[command(next_help_heading = "Reading the file (a source remembers these; COL is a header, or a \
                               position from 1)")]
pub(super) struct ReadArgs {
    /// The column of the time, or several, as in 1,2
    #[arg(long, value_name = "COL[,COL]")]
    time: Option<String>,

    /// dmy, mdy, ymd, unix, unix-ms, unix-us, unix-ns, excel, or a pattern like "%d/%m/%Y %H:%M"
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,

    /// The zone of times of day that state none, such as UTC, Europe/Berlin or -04:00 [default:
    /// THALWEG_ZONE, or as in thalweg.toml; otherwise it asks]
    #[arg(long, allow_hyphen_values = true)]
    zone: Option<Zone>,

    /// A column that tells apart the rows of different sites, parameters or units; may be repeated.
    /// none says that no other column does
    #[arg(long, value_name = "COL|none")]
    site: Vec<String>,

    /// A column to take as a series; may be repeated [default: every numeric column]
    #[arg(long, value_name = "COL[=NAME]")]
    value: Vec<String>,

    /// The column that qualifies the values in its row
    #[arg(long, value_name = "COL")]
    qualifier: Option<String>,

    /// A cell that means "no reading"; may be repeated. none says that values such as -999 are real
    #[arg(long, value_name = "[COL=]MARK", allow_hyphen_values = true)]
    missing: Vec<String>,

    /// What to do with two readings at one instant: error, first, last or replicate [default:
    /// error]
    #[arg(long, value_name = "RULE")]
    duplicates: Option<Duplicates>,

    /// Take a difference below this for no change
    #[arg(long, value_name = "AMOUNT")]
    tolerance: Option<f64>,

    /// The line that names the columns
    #[arg(long, value_name = "N|none")]
    header: Option<Header>,

    /// The sheet of a workbook, by name or position
    #[arg(long)]
    sheet: Option<String>,

    /// comma, semicolon, tab, pipe or spaces
    #[arg(long)]
    delimiter: Option<Delimiter>,

    /// The decimal mark: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,

    /// The text's encoding, if not UTF-8, UTF-16 or Windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

    /// Use only the options given now, and let go of those remembered
    #[arg(long)]
    pub(super) forget_options: bool,
}

impl ReadArgs {
    pub(super) fn options(&self) -> Options {
        let mut options = Options::default();
        options.time = self.time.clone();
        options.time_format = self.time_format.clone();
        options.zone = self.zone;
        options.site = Some(self.site.join(",")).filter(|_| !self.site.is_empty());
        options.value = self.value.clone();
        options.qualifier = self.qualifier.clone();
        options.missing = self.missing.clone();
        options.duplicates = self.duplicates;
        options.tolerance = self.tolerance;
        options.header = self.header;
        options.sheet = self.sheet.clone();
        options.delimiter = self.delimiter;
        options.decimal = self.decimal;
        options.encoding = self.encoding.clone();
        options
    }
}

/// What holds for one pass only, and is never remembered.
#[derive(Args)]
pub(super) struct PassArgs {
    /// The period for which the file is all that the source has. TO is outside it; none only adds
    #[arg(long, value_name = "file|all|FROM..TO|none", default_value = "file", value_parser = window)]
    window: String,

    /// Refuse a pass in which a series loses more than this share of its readings in the window
    #[arg(long, value_name = "PERCENT", default_value_t = Guard::default().max_loss, value_parser = percent)]
    max_loss: f64,

    /// ... but only if it loses at least this many
    #[arg(long, value_name = "COUNT", default_value_t = Guard::default().min_loss)]
    min_loss: u64,
}

impl PassArgs {
    pub(super) fn pass(&self, parsed: Parsed) -> Result<Pass, formats::Error> {
        let window = Window::parse(&self.window, parsed.zone())?;
        let mut pass = parsed.into_pass(window)?;
        pass.guard = Guard::new(self.max_loss, self.min_loss);
        Ok(pass)
    }
}

/// Checks a window's spelling. Its zone may be a remembered one, which is known only later.
fn window(text: &str) -> Result<String, formats::Error> {
    Window::parse(text, Zone::UTC).map(|_| text.to_owned())
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("not a percentage from 0 to 100")
}
