use std::path::Path;

use crate::*;

#[test]
fn the_first_command_of_the_readme_prints_what_it_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let readme = fs::read_to_string(root.join("README.md")).unwrap();
    let (_, example) = readme.split_once("$ cargo run -q -- ").unwrap();
    let (words, shown) = example.split_once("```").unwrap().0.split_once('\n').unwrap();

    let folder = Folder::new();
    let mut command = folder.command(words);
    let output =
        command.current_dir(root).env("THALWEG_DB", folder.0.path().join("db")).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(
        printed.trim_end().ends_with(shown.trim_start_matches("...\n").trim_end()),
        "{printed}"
    );
    assert!(folder.has("db"));
}
