use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use clap::{ArgMatches, Args, Command, FromArgMatches};
use thalweg::{
    export::{self, Format, Options},
    ingest::Readings,
    log::locked_files::LockedFiles,
};

use crate::{
    Global, flags,
    global::Opened,
    opening,
    output::{self, Progress},
};

#[derive(Args)]
pub(crate) struct Export {
    #[command(flatten)]
    options: ExportArgs,

    /// How to write them. JSON is one object a line, and xlsx has real dates in --zone [default: as the
    /// name of --output ends, or csv]
    #[arg(long, value_name = "csv|json|parquet|xlsx")]
    format: Option<Format>,

    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// Write this file, which appears only once it is whole
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Export {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let ExportArgs(options) = self.options;
        if let Err(error) = options.check() {
            crate::usage_error(&error.to_string());
        }
        let by_name = || {
            let ending = self.output.as_ref()?.extension()?.to_string_lossy();
            let unknown =
                |_| crate::usage_error(&format!("no format ends in .{ending}; give --format"));
            Some(ending.parse().unwrap_or_else(unknown))
        };
        let format = self
            .format
            .or(self.json.then_some(Format::Json))
            .or_else(by_name)
            .unwrap_or(Format::Csv);
        if self.output.is_none() && !format.is_text() && io::stdout().is_terminal() {
            crate::usage_error("that format is not for a terminal; give --output FILE");
        }
        let (readings, target): (Arc<dyn Readings>, _) = match global
            .open_store_or_replica()
            .await?
        {
            Opened::Store(database) => {
                let target = database.target();
                (target.clone(), Some(target))
            }
            Opened::Replica(path) => {
                let snapshot = opening::existing_replica(path)?.snapshot()?;
                if snapshot.writes()?.iter().any(|local| local.rejection().is_none()) {
                    output::warn(
                        "the replica shows writes that are still pending; `thalweg writes` lists them",
                    );
                }
                (thalweg::replica_readings(snapshot)?, None)
            }
        };
        // A terminal shows the readings themselves, and a pipe may lead to one.
        let is_to_a_file = self
            .output
            .as_deref()
            .map_or(Path::new("/dev/stdout").is_file(), |path| path.is_file() || !path.exists());
        let _progress = is_to_a_file.then(|| Progress::start("exporting".into()));
        let export = export::Export::new(&*readings, target.as_deref(), options).await?;
        match &self.output {
            Some(path) => {
                to_file(export, format, path).await.with_context(|| path.display().to_string())?
            }
            None if format.is_text() => {
                _ = export.write(format, output::open_for_text(format == Format::Csv)).await?
            }
            None => _ = export.write(format, io::stdout()).await?,
        }
        Ok(())
    }
}

async fn to_file(export: export::Export<'_>, format: Format, path: &Path) -> Result<()> {
    let locked = LockedFiles::now();
    ensure!(!locked.contains(path), "it is one of the store's own files");
    locked.check_not_beside(path)?;
    // A pipe or a device is written to, and must not be replaced.
    if path.metadata().is_ok_and(|about| !about.is_file()) {
        export.write(format, std::fs::File::create(path)?).await?;
        return Ok(());
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut draft = tempfile::Builder::new();
    let create = |name: &Path| std::fs::File::create_new(name);
    let mut file =
        draft.prefix(".thalweg-export-").make_in(path.parent().unwrap_or(&path), create)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    export.write(format, &mut file).await?;
    file.as_file().sync_all()?;
    file.persist(path).map_err(|failed| failed.error)?;
    Ok(())
}

struct ExportArgs(Options);

impl Args for ExportArgs {
    fn augment_args(command: Command) -> Command {
        let check =
            |name: &str, text: &str| Some(Options::default().set(name, text).err()?.to_string());
        command.args(Options::DESCRIBED.iter().map(|option| flags::flag(option, check)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ExportArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut arguments = Self(Options::default());
        arguments.update_from_arg_matches(matches).map(|()| arguments)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        flags::apply(Options::DESCRIBED.iter(), matches, |name, text| self.0.set(name, text))
    }
}
