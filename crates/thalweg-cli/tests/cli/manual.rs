//! The commands that the README and the tour show, now and as released, run as shown; and the help.

use std::path::{Path, PathBuf};

use crate::{serving::Running, *};

pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Whether `text` is `shown`, in which a line `...` stands for any lines, and `…` for any text.
fn fits(shown: &str, text: &str) -> bool {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (shown, text) = (words(&shown.replace("...\n", "…")), words(text));
    let mut pieces: Vec<_> = shown.split('…').map(str::trim).collect();
    let last = pieces.pop().unwrap();
    let Some((first, middle)) = pieces.split_first() else { return text == last };
    let rest = middle
        .iter()
        .fold(text.strip_prefix(first), |rest, piece| Some(rest?.split_once(piece)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

/// Returns how many commands it ran.
fn run_page(page: &str) -> usize {
    let (folder, mut servers, mut count) = (Folder::new(), Vec::new(), 0);
    std::os::unix::fs::symlink(root().join("docs"), folder.0.path().join("docs")).unwrap();
    let mut address = String::new();

    let page = fs::read_to_string(root().join(page)).unwrap();
    let blocks = page.split("```console\n$ ").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    for example in blocks.flat_map(|block| block.split("\n$ ")) {
        let (line, shown) = example.split_once('\n').unwrap_or((example, ""));
        let line = line.replace("cargo run -q --", "thalweg").replace("127.0.0.1:7878", &address);
        if line.starts_with("cargo ") {
            // This test runs inside the first two, and `cargo xtask release` tries installing.
            let known = ["cargo test --workspace", "cargo xtask ci", "cargo install --locked "];
            assert!(known.iter().any(|start| line.starts_with(start)), "{line}");
        } else if line == "thalweg serve &" {
            let server;
            (server, address) = Running::server(&folder, "127.0.0.1:0");
            servers.push(server);
        } else {
            let mut shell = folder.shell(&format!("exec 2>&1; {line}"));
            let printed = String::from_utf8(shell.output().unwrap().stdout).unwrap();
            assert!(fits(&format!("{shown}\n"), &printed), "$ {line}\n{printed}");
            count += 1;
        }
    }
    count
}

#[test]
fn the_readme_prints_what_it_shows() {
    assert!(run_page("README.md") > 0);
}

#[test]
fn the_pages_on_files_print_what_they_show() {
    for page in ["ingesting", "files", "times", "values", "versions"] {
        assert!(run_page(&format!("docs/{page}.md")) > 0, "{page}");
    }
}

#[test]
#[ignore = "needs sqlite3 and curl"]
fn the_tour_prints_what_it_shows() {
    thalweg_test_servers::require("sqlite3");
    thalweg_test_servers::require("curl");
    assert!(run_page("docs/tour.md") > 15);
}

#[test]
#[ignore = "needs sqlite3 and curl"]
fn the_released_readme_and_tour_print_what_they_show() {
    assert!(run_page("examples/released/manual/README.md") > 0);
    assert!(run_page("examples/released/manual/tour.md") > 10);
}

#[test]
fn there_is_a_manual_page_for_each_command_with_its_examples() {
    let folder = Folder::new();
    folder.ok("manpages man/man1");
    let page =
        |name: &str| fs::read_to_string(folder.0.path().join("man/man1").join(name)).unwrap();
    assert!(page("thalweg.1").contains("thalweg\\-ingest(1)"));
    assert!(page("thalweg-feed-pause.1").contains("thalweg feed pause jobs"));
}

#[test]
fn output_that_differs_does_not_fit() {
    assert!(fits("...\na … c\n", "x\na  b c\n") && fits("\n", ""));
    assert!(!fits("a … c\n", "a b d") && !fits("a\n", "a b") && !fits("\n", "error"));
}

/// Flags may be added. None that is here may go, or change its meaning.
#[test]
fn the_help_is_as_promised() {
    let (folder, mut all) = (Folder::new(), String::new());
    let mut commands = vec!["help".to_owned()];
    while let Some(command) = commands.pop() {
        let help = folder.ok(&command);
        // Commands are the only lines that have two spaces, a word, and a gap.
        let names =
            help.lines().filter_map(|line| Some(line.strip_prefix("  ")?.split_once("  ")?.0));
        let is_command =
            |name: &&str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase());
        let names: Vec<_> = names.filter(is_command).filter(|name| *name != "help").collect();
        commands.extend(names.iter().rev().map(|name| format!("{command} {name}")));
        // The global options are the same everywhere.
        let own: Vec<_> =
            help.split("\n\n").filter(|part| !part.starts_with("Global options:")).collect();
        let own = own.join("\n\n");
        all += &format!("$ thalweg {command}\n{}\n\n", own.trim_end());
    }
    insta::assert_snapshot!("help", all);
}
