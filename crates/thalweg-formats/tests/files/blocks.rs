//! Files that hold more than one table.

use crate::*;

fn joined(first: &str, second: &str) -> String {
    format!("{first}time,stage\n2026-03-13,1.5\n{second}time,stage\n2026-03-14,2.5\n")
}

#[test]
fn blocks_under_different_titles_do_not_feed_one_series() {
    for (first, second, line) in [
        ("Weir\n", "\nLock\n", "line 5:"),
        ("Tank 1\n", "Total,1.5\nTank 2\n", "line 5:"),
        ("Station,Weir\n", "Station,Lock\n", "line 4:"),
        ("# Site 2001\n# in metres\n", "# Site 2002\n# in metres\n", "line 5:"),
        ("All gauges\nWeir, March 2026\n", "Lock, April 2026\n", "line 5:"),
        ("Mean level,Weir 1\n", "Mean level,Weir 2\n", "line 4:"),
        ("Weir\n", "Weir\ntime,stage\nLock\n", "line 6:"),
        ("Daily mean at station 1\n", "Daily mean at station 2\n", "line 4:"),
    ] {
        assert_error(read(joined(first, second)), &[line, "titled", "--header"]);
    }
}

#[test]
fn joined_files_are_one_table_though_their_titles_have_other_dates() {
    for (first, second) in [
        ("", ""),
        ("Weir\n", ""),
        ("Weir\n", "Total,1.5\n"),
        ("Weir\n", "End of data\n\nWeir\n"),
        ("Weir\nMean,1.5\n", "Weir\nMean,2.5\n"),
        ("Weir, March 2026\n", "Weir, April 2026\n"),
        ("# Saved 3/13/2026 9:05 AM (Weir)\n", "# Saved 3/14/2026 1:00 PM (Weir)\n"),
        ("TOA5,Weir,CPU:old.CR1,905\n", "TOA5,Weir,CPU:new.CR1,377\n"),
    ] {
        let file = joined(first, second);
        assert_eq!((&*read(&file), warnings(&file)), (PLAIN, vec![]), "{file}");
    }
}

#[test]
fn blocks_that_have_their_own_columns_or_sites_may_have_their_own_titles() {
    let columns = "Weir\ntime,a\n2026-03-13,1\nLock\ntime,b\n2026-03-14,2\n";
    assert_eq!(read(columns), "a: 03-13T00:00=1; b: 03-14T00:00=2");
    assert_error(read(format!("{columns}Dam\ntime,b\n2026-03-15,3\n")), &["line 7:", "\"Lock\""]);
    let sites = "Weir\ntime,at,v\n2026-03-13,w,1\nLock\ntime,at,v\n2026-03-14,l,2\n";
    assert_eq!(read_with(sites, json!({"site": "at"})), "w/v: 03-13T00:00=1; l/v: 03-14T00:00=2");
}

#[test]
fn a_title_with_none_to_compare_it_with_stops_too_unless_the_header_is_given() {
    assert_error(read(joined("", "Lock\n")), &["line 3:", "no title", "--header 1"]);
    assert_eq!(read_with(joined("", "Lock\n"), json!({"header": "1"})), PLAIN);
    assert_eq!(read_with(joined("Weir\n", "Lock\n"), json!({"header": "2"})), PLAIN);
}

#[test]
fn blocks_that_differ_under_their_headers_do_not_feed_one_series() {
    let file = |first, second| {
        format!("time,stage\n{first}\n2026-03-13,1.5\ntime,stage\n{second}\n2026-03-14,2.5\n")
    };
    assert_error(read(file("UTC,m", "UTC,ft")), &["line 5:", "\"ft\"", "\"m\""]);
    assert_error(read(file("Weir", "Lock")), &["line 5:", "\"Lock\""]);
    assert_eq!(read(file("Mean,1.5", "Mean,2.5")), PLAIN);
}

#[test]
fn tables_side_by_side_do_not_share_the_times_of_the_first() {
    for header in ["time,a,time,b", "Date1,a,Date2,b", "date,a,date.1,b"] {
        let file = format!("{header}\n2026-03-13,1,2026-03-13,2\n2026-03-14,3,2026-03-20,4\n");
        assert_error(read(&file), &["line 3:", "side by side", "--time"]);
        let second = read_with(&file, json!({"time": "3", "value": ["b"]}));
        assert_eq!(second, "b: 03-13T00:00=2 03-20T00:00=4");
    }
    let same = "time,a,time,b\n2026-03-13,1,2026-03-13,2\n";
    assert_eq!(read(same), "a: 03-13T00:00=1; b: 03-13T00:00=2");
}
