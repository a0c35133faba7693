//! The parts of the help that span commands: their grouping by job, and their examples.

use clap::Command;

/// Each job with its commands. The example of the first stands for it.
const JOBS: [(&str, &str); 9] = [
    ("Bring data in", "ingest inspect diff poll"),
    ("Read it", "export history passes status"),
    ("Keep the record", "correct correction approve reject undo revert name prune"),
    ("Organise it", "series source derive"),
    ("Follow events", "read publish streams consumer trim"),
    ("Do work", "work feed route cron rule held"),
    ("Keep a replica", "pull sync catchup writes settle forget"),
    ("Serve it", "serve token tap"),
    ("Look after it", "backup check copy completions manpages"),
];

/// Each is shown by the command that it runs.
const EXAMPLES: &[&str] = &[
    "ingest weir.csv --zone Europe/Berlin",
    "ingest archive/*.csv --source weir --at name",
    "inspect weir.csv",
    "diff weir-tuesday.csv --source weir",
    "diff weir --between 1 2",
    "poll agency --dry-run",
    "export --source weir --wide --as-of 2026-04-06",
    "export --series 'weir/*' --every 1d --stat mean --output daily.xlsx",
    "history weir/stage 2026-04-06",
    "passes weir",
    "status --quiet",
    "correct weir/stage 2026-04-06T12:00Z --value 0.9 --reason spike",
    "correct weir/stage 2026-04-07..2026-04-09 --withdraw --reason ice",
    "correction list weir --contested",
    "correction keep weir:1",
    "correction drop weir:1",
    "approve weir",
    "reject weir",
    "undo weir 2",
    "revert weir --to 1",
    "name weir 2 report-2026",
    "prune weir --before 2025-01-01 --dry-run",
    "series list weir",
    "series show weir/stage",
    "series set weir/stage --unit m --max 5",
    "series rename weir/Lvl_Avg weir/stage",
    "series join weir/Level weir/stage",
    "source list",
    "source show weir",
    "source set forecast --guard-values false",
    "source rename weir upper-weir",
    "source delete trial --dry-run",
    "derive add daily --from 'weir/*' --every 1d --stat mean",
    "derive add head --formula '{weir/upper} - {weir/lower}'",
    "derive list",
    "derive remove daily",
    "read 'ingest/*' --consumer mailer --follow",
    r#"publish orders '{"item": "rope"}' --key order-7"#,
    "streams 'ingest/*'",
    "consumer list",
    "consumer reset mailer --after 41",
    "consumer pin mailer",
    "consumer unpin mailer",
    "consumer remove mailer",
    "trim '*' --older-than 30d",
    "work jobs --concurrency 4 -- ./recompute",
    "feed push jobs < units.txt",
    "feed list",
    "feed depth jobs",
    "feed units jobs --status delayed",
    "feed cancel jobs 7",
    "feed pause jobs",
    "feed resume jobs",
    "feed dead jobs",
    "feed redrive jobs --all",
    "feed purge jobs 7",
    "route add recompute 'ingest/*' jobs",
    "route list",
    "route remove recompute",
    "cron add digest '30 6 * * 1-5' jobs --zone Europe/Berlin",
    "cron list",
    "cron remove digest",
    "rule add recompute large --min-size 100000 --divert slow-jobs",
    "rule list recompute",
    "rule remove recompute large",
    "held list recompute",
    "held release recompute 8",
    "held drop recompute --all",
    "pull laptop.db --scope 'weir/*' --last 90d",
    "sync laptop.db --db http://127.0.0.1:7878",
    "catchup laptop.db",
    "writes laptop.db --rejected",
    "settle laptop.db 3 --keep",
    "forget laptop.db readings",
    "serve --listen 127.0.0.1:7878",
    "token create weir-logger --grant ingest:weir",
    "token list",
    "token set laptop --grant 'sync:weir/*'",
    "token revoke laptop",
    "tap 'ingest/*' --db http://127.0.0.1:7878",
    "backup backup.db",
    "check --db backup.db",
    "copy thalweg.db postgres://thalweg@db.example.org/river",
    "completions bash > ~/.local/share/bash-completion/completions/thalweg",
    "manpages ~/.local/share/man/man1",
];

/// Adds both to what clap derives.
pub(crate) fn complete(thalweg: Command) -> Command {
    let heading = *thalweg.get_styles().get_header();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (job, names) in JOBS {
        let first = names.split(' ').next().and_then(|name| examples_of(name).next());
        template +=
            &format!("\n{heading}{job}{heading:#}, as in: thalweg {}\n", first.unwrap_or_default());
        for command in names.split(' ').filter_map(|name| thalweg.find_subcommand(name)) {
            let about = command.get_about().unwrap_or_default();
            template += &format!("  {:<12} {about}\n", command.get_name());
        }
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    thalweg.help_template(template).mut_subcommands(|command| with_examples(command, ""))
}

fn examples_of(words: &str) -> impl Iterator<Item = &'static str> {
    EXAMPLES.iter().copied().filter(move |example| {
        example.strip_prefix(words).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    })
}

fn with_examples(command: Command, parents: &str) -> Command {
    let words = format!("{parents}{}", command.get_name());
    let heading = *command.get_styles().get_header();
    let lines: String = examples_of(&words).map(|one| format!("\n  thalweg {one}")).collect();
    let command = command.after_help(format!("{heading}Examples:{heading:#}{lines}"));
    command.mut_subcommands(|child| with_examples(child, &format!("{words} ")))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::Cli;

    #[test]
    fn every_command_is_under_one_job() {
        let thalweg = Cli::command();
        let mut all: Vec<_> = thalweg.get_subcommands().map(Command::get_name).collect();
        let mut listed: Vec<_> = JOBS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        all.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, all);
    }

    #[test]
    fn every_command_has_an_example_and_explains_each_argument() {
        let thalweg = Cli::command();
        let mut left: Vec<_> = thalweg.get_subcommands().map(|one| (String::new(), one)).collect();
        while let Some((parents, command)) = left.pop() {
            let words = parents + command.get_name();
            assert!(examples_of(&words).next().is_some(), "{words}");
            for argument in command.get_arguments() {
                assert!(argument.get_help().is_some(), "{words}: {}", argument.get_id());
            }
            left.extend(command.get_subcommands().map(|child| (format!("{words} "), child)));
        }
    }

    #[test]
    fn every_example_is_understood() {
        for example in EXAMPLES {
            let line = format!("thalweg {}", example.split(['<', '>']).next().unwrap());
            if let Err(error) = Cli::command().try_get_matches_from(shlex::split(&line).unwrap()) {
                panic!("{line}: {error}");
            }
        }
    }
}
