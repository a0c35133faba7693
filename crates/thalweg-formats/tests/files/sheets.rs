use std::io::{Cursor, Write};

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet};
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::*;

fn date(sheet: &mut Worksheet, row: u32, column: u16, text: &str) {
    let format = Format::new().set_num_format("dd/mm/yy hh:mm");
    sheet
        .write_datetime_with_format(
            row,
            column,
            ExcelDateTime::parse_from_str(text).unwrap(),
            &format,
        )
        .unwrap();
}

/// A table that starts at B3, under a title.
fn gauge(name: &str, stage: f64) -> Worksheet {
    let mut sheet = Worksheet::new();
    sheet.set_name(name).unwrap().write(0, 0, "Weir gauge").unwrap();
    sheet.write_row(2, 1, ["Date", "Time", "stage", "flow"]).unwrap();
    for (row, clock) in [(3, "06:10:00"), (4, "23:59:59")] {
        date(&mut sheet, row, 1, "2026-01-02");
        date(&mut sheet, row, 2, clock);
        sheet.write(row, 3, stage).unwrap();
    }
    sheet.write(3, 4, "0,5").unwrap();
    sheet.write_row(5, 1, ["Total", "", "9"]).unwrap();
    sheet
}

pub(crate) fn book(sheets: impl IntoIterator<Item = Worksheet>) -> Vec<u8> {
    let mut book = Workbook::new();
    sheets.into_iter().for_each(|sheet| book.push_worksheet(sheet));
    book.save_to_buffer().unwrap()
}

/// The workbook with a piece of its XML replaced, for what the library will not write.
pub(crate) fn edited(book: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let mut archive = ZipArchive::new(Cursor::new(book)).unwrap();
    let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).unwrap();
        let xml = std::io::read_to_string(&mut part).unwrap();
        let name = String::from_utf8_lossy(part.name_raw()).into_owned();
        copy.start_file(name, SimpleFileOptions::default()).unwrap();
        copy.write_all(xml.replace(old, new).as_bytes()).unwrap();
    }
    copy.finish().unwrap().into_inner()
}

const GAUGE: &str = "stage: 01-02T06:10=1.234 01-02T23:59:59=1.234; flow: 01-02T06:10=0.5";

#[test]
fn date_and_number_cells_mean_what_they_hold_whatever_the_options() {
    let file = book([gauge("Weir", 1.234)]);
    assert_eq!(read(&file), GAUGE);
    assert_eq!(
        read_with(&file, json!({"time_format": "%m/%d/%y %H:%M", "decimal": "comma"})),
        GAUGE
    );
}

#[test]
fn the_only_sheet_with_a_table_is_taken_and_several_are_asked_about() {
    let mut notes = Worksheet::new();
    notes.write_column(0, 0, ["Read me", "Stage is in metres"]).unwrap();
    assert_eq!(read(book([notes, gauge("Weir", 1.234)])), GAUGE);

    let two = book([gauge("Lock", 7.0), gauge("Weir", 1.234)]);
    assert_error(read(&two), &["--sheet", "\"Lock\", \"Weir\""]);
    assert_eq!(read_with(&two, json!({"sheet": "weir"})), GAUGE);
    assert_eq!(read_with(&two, json!({"sheet": "2"})), GAUGE);
    assert_error(read_with(&two, json!({"sheet": "Dam"})), &["no sheet is \"Dam\""]);
}

#[test]
fn a_date_cell_before_1900_is_an_error_and_not_a_header() {
    let mut sheet = Worksheet::new();
    sheet.write_row(0, 0, ["Date", "v"]).unwrap().write_column(1, 1, [1, 2]).unwrap();
    sheet.write_with_format(1, 0, -362, &Format::new().set_num_format("yyyy-mm-dd")).unwrap();
    date(&mut sheet, 2, 0, "1901-02-02");
    assert_error(read(book([sheet])), &["line 2:", "outside the years"]);
}

#[test]
fn a_workbook_that_is_cut_short_is_an_error() {
    let file = book([gauge("Weir", 1.0)]);
    assert_error(read(&file[..file.len() / 2]), &["damaged or cut short"]);
}

#[test]
fn a_count_of_days_follows_the_workbooks_date_system() {
    let mut sheet = Worksheet::new();
    sheet.write_row(0, 0, ["Date", "v"]).unwrap().write_row(1, 0, [44_632.5, 1.0]).unwrap();
    let usual = book([sheet]);
    let from_1904 = edited(usual.clone(), "<workbookPr ", "<workbookPr date1904=\"1\" ");
    assert_eq!(read_with(usual, json!({"time_format": "excel"})), "v: 2022-03-12T12:00=1");
    assert_eq!(read_with(from_1904, json!({"time_format": "excel"})), "v: 03-13T12:00=1");
}

#[test]
fn a_position_does_not_follow_a_workbook_whose_sheets_have_moved() {
    let source = Source::new();
    let first = book([gauge("Weir", 1.234), gauge("Lock", 7.0)]);
    source.ingest(first, json!({"sheet": "1", "zone": "UTC"}));
    let moved = book([gauge("Lock", 7.0), gauge("Weir", 1.234)]);
    assert_error(source.read(moved), &["--sheet", "\"Weir\""]);
    assert_eq!(source.read(book([gauge("April", 1.234)])), GAUGE);
}

#[test]
fn a_formula_with_no_stored_result_is_unreadable_and_an_empty_result_is_blank() {
    let mut sheet = Worksheet::new();
    sheet.write_column(0, 0, ["Date", "2026-03-13", "2026-03-14"]).unwrap();
    sheet.write(0, 1, "v").unwrap().write(1, 1, 1.5).unwrap().write_formula(2, 1, "B2+1").unwrap();
    let file = book([sheet]);
    let saved = "><f>B2+1</f><v>0</v>";
    for unsaved in ["><f>B2+1</f>", "><f>B2+1</f><v/>"] {
        assert_eq!(read(edited(file.clone(), saved, unsaved)), "v: 03-13T00:00=1.5 03-14T00:00=?");
    }
    assert_eq!(read(edited(file, saved, " t=\"str\"><f>B2+1</f><v></v>")), "v: 03-13T00:00=1.5");
}
