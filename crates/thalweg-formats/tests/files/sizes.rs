//! Small files that stand for more than a process can hold.

use rust_xlsxwriter::Worksheet;

use crate::{
    sheets::{book, edited},
    *,
};

#[test]
fn a_row_that_names_a_long_shared_string_many_times_is_refused() {
    let mut sheet = Worksheet::new();
    sheet.write_row(0, 0, ["time", "v"]).unwrap().write_row(1, 0, ["LONG"; 4000]).unwrap();
    let file = edited(book([sheet]), "LONG", &"x".repeat(1 << 20));
    assert!(file.len() < 64 << 10);
    assert_error(read(file), &["line 2:", "limit of 1048576 bytes"]);
}

#[test]
fn a_part_of_a_workbook_that_is_held_whole_has_a_limit() {
    let padding = format!("{}</styleSheet>", " ".repeat(16 << 20));
    let file = edited(book([Worksheet::new()]), "</styleSheet>", &padding);
    assert_error(read(file), &["describes the workbook", "limit of 16777216 bytes"]);
}
