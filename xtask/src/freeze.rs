//! Keeping the examples of a release's manual, which the tests then run on each later version.

use anyhow::Result;
use xshell::{Shell, cmd};

const FOLDER: &str = "examples/released/manual";

pub(crate) fn run(shell: &Shell, revision: &str) -> Result<()> {
    let files = cmd!(shell, "git ls-tree -r --name-only {revision}").read()?;
    let read = |file: &str| cmd!(shell, "git show {revision}:{file}").read();
    shell.remove_path(FOLDER)?;
    let mut front_pages = String::new();
    for file in files.lines() {
        match file.split('/').collect::<Vec<_>>()[..] {
            ["crates", name, "src", "lib.rs"] => {
                let source = read(file)?;
                let page = source.lines().filter_map(|line| line.strip_prefix("//!"));
                let examples = examples_in(page.map(|line| line.strip_prefix(' ').unwrap_or(line)));
                if !examples.is_empty() {
                    front_pages += &format!("# {name}\n\n{examples}");
                }
            }
            [page @ "README.md"] | ["docs", page] if page.ends_with(".md") => {
                let examples = examples_in(read(file)?.lines());
                if !examples.is_empty() {
                    shell.write_file(format!("{FOLDER}/{page}"), examples)?;
                }
            }
            _ => {}
        }
    }
    Ok(shell.write_file(format!("{FOLDER}/crates.md"), front_pages)?)
}

/// The fenced blocks that can be run.
fn examples_in<'a>(mut lines: impl Iterator<Item = &'a str>) -> String {
    let mut examples = String::new();
    while let Some(language) = lines.find_map(|line| line.strip_prefix("```")) {
        let body: String = lines
            .by_ref()
            .take_while(|line| *line != "```")
            .flat_map(|line| [line, "\n"])
            .collect();
        if !["text", "json", "nginx"].contains(&language) {
            examples += &format!("```{language}\n{body}```\n\n");
        }
    }
    examples
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_blocks_that_can_be_run_are_kept() {
        let page = "Words\n```text\nart\n```\nMore\n```sh\nls\n```\n```\nf();\n```\n";
        assert_eq!(super::examples_in(page.lines()), "```sh\nls\n```\n\n```\nf();\n```\n\n");
    }
}
