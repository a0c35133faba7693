use anyhow::{Result, ensure};
use clap::{ArgGroup, Args, Subcommand};
use thalweg::ingest::{Operation, Pattern, SeriesInfo, metadata_of, series_named, source_of};

use super::Amending;
use crate::{
    Exit, Global,
    output::{Field, Format, FormatArgs, Listing, say},
};

#[derive(Subcommand)]
pub(crate) enum Series {
    /// List series with their units, sizes and first and last times
    List {
        /// Only this source's, or those that match. A * matches any text
        #[arg(value_name = "SOURCE|PATTERN")]
        pattern: Option<String>,

        /// Only those with this tag; may be repeated
        #[arg(long)]
        tag: Vec<String>,

        #[command(flatten)]
        format: FormatArgs,
    },
    /// Show all that is known of one
    Show {
        /// The series, such as weir/stage
        series: String,

        #[command(flatten)]
        format: FormatArgs,
    },
    /// Say what a series is. An empty value clears what was said
    Set(Set),
    /// Give a series another name, with its history. Files may go on using the old one
    Rename {
        /// The series, such as weir/Lvl_Avg
        from: String,

        /// Its new name, such as weir/stage
        to: String,

        #[command(flatten)]
        how: Amending,
    },
    /// Make a new series the continuation of an old one, now and in later files
    Join {
        /// The series that a new logger's column has started
        new: String,

        /// The series that is to go on
        old: String,

        #[command(flatten)]
        how: Amending,
    },
}

#[derive(Args)]
#[command(group(ArgGroup::new("what").multiple(true).required(true)))]
pub(crate) struct Set {
    /// The series, such as weir/stage
    series: String,

    /// The unit of its values. No value is converted
    #[arg(long, group = "what")]
    unit: Option<String>,

    /// What is measured, and how
    #[arg(long, group = "what", value_name = "TEXT")]
    description: Option<String>,

    /// In degrees north
    #[arg(long, group = "what", value_name = "DEGREES", value_parser = number, allow_hyphen_values = true)]
    latitude: Option<Number>,

    /// In degrees east
    #[arg(long, group = "what", value_name = "DEGREES", value_parser = number, allow_hyphen_values = true)]
    longitude: Option<Number>,

    /// Add a tag; may be repeated
    #[arg(long, group = "what")]
    tag: Vec<String>,

    /// Remove a tag; may be repeated
    #[arg(long, group = "what", value_name = "TAG")]
    untag: Vec<String>,

    /// Readings below this get the qualifier out-of-range, the stored ones too
    #[arg(long, group = "what", value_name = "VALUE", value_parser = number, allow_hyphen_values = true)]
    min: Option<Number>,

    /// And so do those above this
    #[arg(long, group = "what", value_name = "VALUE", value_parser = number, allow_hyphen_values = true)]
    max: Option<Number>,

    #[command(flatten)]
    how: Amending,
}

/// A number, or none for an empty value.
#[derive(Clone, Copy)]
struct Number(Option<f64>);

fn number(text: &str) -> Result<Number, std::num::ParseFloatError> {
    (!text.is_empty()).then(|| text.parse()).transpose().map(Number)
}

impl Series {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::List { pattern, tag, format } => {
                list(global, pattern.as_deref(), &tag, format.get()).await?;
            }
            Self::Show { series, format } => {
                let found = series_named(&*global.open().await?.target(), &series).await?;
                ensure!(!found.withheld, "this needs the grant read:{series}");
                print(vec![found], format.get(), true)?;
            }
            Self::Set(set) => return set.run(global).await,
            Self::Rename { from, to, how } => {
                let (source, to) = in_one_source(&from, to);
                let label = format!("{from} renamed to {to}");
                return how
                    .run(global, &source, Operation::RenameSeries { from, to }, &label)
                    .await;
            }
            Self::Join { new: from, old, how } => {
                let (source, to) = in_one_source(&from, old);
                let label = format!("{from} joined to {to}");
                return how.run(global, &source, Operation::JoinSeries { from, to }, &label).await;
            }
        }
        Ok(Exit::Done)
    }
}

/// The source of a series, and the full name of another, which need not repeat that source.
fn in_one_source(series: &str, other: String) -> (String, String) {
    let source = source_of(series).to_owned();
    let other = if other.contains('/') { other } else { format!("{source}/{other}") };
    (source, other)
}

async fn list(
    global: &Global,
    wanted: Option<&str>,
    tags: &[String],
    format: Format,
) -> Result<()> {
    let pattern = match wanted {
        None => Pattern::all(),
        Some(source) if !source.contains(['/', '*']) => Pattern::prefix(&format!("{source}/"))?,
        Some(pattern) => pattern.parse()?,
    };
    let mut found = global.open().await?.target().series(&pattern).await?;
    found.retain(|series| !series.withheld);
    ensure!(
        wanted.is_none() || !found.is_empty(),
        "no series matches {pattern}; `thalweg series list` lists them all"
    );
    found.retain(|series| tags.iter().all(|tag| series.metadata.tags.contains(tag)));
    print(found, format, false)
}

/// A row for each series, or with `is_upright` in a table, a line for each thing that is known.
fn print(all: Vec<SeriesInfo>, format: Format, is_upright: bool) -> Result<()> {
    let columns = [
        "series",
        "readings",
        "first",
        "last",
        "unit",
        "description",
        "latitude",
        "longitude",
        "tags",
        "min",
        "max",
        "aliases",
    ];
    let mut listing = match is_upright && format == Format::Table {
        true => None,
        false => Some(Listing::new(format, &columns)?),
    };
    for series in all {
        let about = &series.metadata;
        let tags: Vec<_> = about.tags.iter().cloned().collect();
        let row: [Field<'_>; 12] = [
            (&series.name).into(),
            series.readings.into(),
            series.first.into(),
            series.last.into(),
            about.unit.as_ref().into(),
            about.description.as_ref().into(),
            about.latitude.into(),
            about.longitude.into(),
            tags[..].into(),
            about.min.into(),
            about.max.into(),
            series.aliases[..].into(),
        ];
        match &mut listing {
            Some(listing) => listing.row(&row)?,
            None => {
                for (name, field) in
                    columns.iter().zip(row).filter(|(_, f)| !matches!(f, Field::Absent))
                {
                    say!("{name:12} {}", crate::output::printable(&field.to_string()))?;
                }
            }
        }
    }
    Ok(listing.map_or(Ok(()), Listing::finish)?)
}

impl Set {
    async fn run(self, global: &Global) -> Result<Exit> {
        let target = global.open().await?.target();
        let mut metadata = metadata_of(&*target, &self.series).await?;
        for (field, given) in
            [(&mut metadata.unit, self.unit), (&mut metadata.description, self.description)]
        {
            *field = given.or(field.take()).filter(|text| !text.is_empty());
        }
        for (field, given) in [
            (&mut metadata.latitude, self.latitude),
            (&mut metadata.longitude, self.longitude),
            (&mut metadata.min, self.min),
            (&mut metadata.max, self.max),
        ] {
            *field = given.map_or(*field, |Number(number)| number);
        }
        metadata.tags.extend(self.tag);
        metadata.tags.retain(|tag| !self.untag.contains(tag));
        let series = self.series;
        let describe = Operation::Describe { series: series.clone(), metadata };
        let report = self.how.send(&*target, source_of(&series), describe).await?;
        match report.series.is_empty() {
            true => self.how.confirm(&report, format_args!("{series} is described"), global),
            false => self.how.print(&report, &format!("valid range of {series}"), global),
        }
    }
}
