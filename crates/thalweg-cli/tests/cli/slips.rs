//! A newcomer's slips, none of which may pass for success.

use crate::*;

fn stocked() -> Folder {
    let folder = Folder::new();
    folder.write("levels.csv", "time,stage\n2026-03-01,1\n");
    folder.ok("ingest levels.csv --source weir");
    folder.ok("publish orders 1");
    folder.pipe("feed push jobs", "a");
    let mut cron = folder.command("cron add nightly");
    assert!(cron.args(["0 0 * * *", "jobs"]).status().unwrap().success());
    folder
}

#[test]
fn a_slip_is_an_error_that_names_it() {
    let folder = stocked();
    for (words, code, cause) in [
        ("ingest weir levels.csv", 2, "--source weir"),
        ("ingest https://example.org/levels.csv", 1, "pipe it in"),
        ("sync r.bd", 1, "no replica at r.bd"),
        ("consumer remove mailr", 1, "no consumer named"),
        ("held list r9", 1, "no route"),
        ("held release r9 --all", 1, "no route"),
        ("rule list r9", 1, "no route"),
        ("route add r1 jobs ingest/*", 2, "NAME PATTERN FEED"),
        ("feed redrive jobs 99", 1, "redrove 0 of 1"),
        ("feed purge jobs 99", 1, "purged 0 of 1"),
        ("approve weir 2", 2, "--pass 2"),
        ("approve wier", 1, "no source named"),
        ("undo 2 weir", 1, "no source named"),
        ("correct weir 2026-03-01 --value 1 --reason x", 1, "SOURCE/NAME"),
        ("trim orders --older-than 30", 2, "such as 30s"),
        ("cron add c daily jobs", 1, "not a cron expression"),
        ("route add nightly cron/nightly jobs", 1, "already another route"),
        ("publish orders hello", 1, "needs quotes"),
        ("serve --listen 7878", 1, "HOST:PORT"),
    ] {
        folder.fails(words, code, cause);
    }
    assert_eq!(folder.ok("source list --format csv"), "source,series,readings,pass\nweir,1,1,1\n");
    assert!(!folder.has("r.bd"));
}

#[test]
fn a_name_that_may_yet_come_is_warned_of() {
    let folder = stocked();
    for (words, warning) in [
        ("read ordrs", "no stream matches ordrs"),
        ("trim ordrs --older-than 1d", "no stream matches ordrs"),
        ("work jbos --until-empty -- true", "nothing has ever been pushed"),
        ("diff levels.csv --source wier", "no source named"),
        ("inspect levels.csv --source wier", "no source named"),
        ("token create reader --grant read:weir", "give read:weir/*"),
    ] {
        let output = folder.command(words).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && said.contains(warning), "{words}: {said}");
    }
}

#[test]
fn a_configuration_that_cannot_work_is_not_in_order() {
    let folder = Folder::new();
    for (text, cause) in [
        ("listen = '7878'", "HOST:PORT"),
        ("[[source]]\npath = '*.csv'\nlisten = '127.0.0.1:1'", "belongs at the top"),
        ("[[webhook]]\nurl = 'http://127.0.0.1:1'\ntemplate = '\"{mesage}\"'", "no {mesage}"),
    ] {
        folder.write("thalweg.toml", text);
        folder.fails("serve --check", 1, cause);
    }
}
