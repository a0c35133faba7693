//! Tables inside gzip and zip.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{encodings::gzip, *};

const FILE: &str = "time,stage\n2026-03-13,1.5\n2026-03-14,2.5\n";

pub(crate) fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn zeros_after_a_gzip_member_are_padding_and_other_bytes_are_damage() {
    let (first, second) = FILE.as_bytes().split_at(20);
    assert_eq!(read([gzip(first), vec![0; 3], gzip(second), vec![0; 70_000]].concat()), PLAIN);
    let damaged = [gzip(FILE.as_bytes()), vec![0; 9], vec![7; 30]].concat();
    assert_error(read(damaged), &["damaged"]);
}

#[test]
fn the_one_table_in_a_zip_is_read() {
    let file = zip(&[
        ("README.txt", b"About"),
        ("__MACOSX/._weir.csv", b"\0"),
        ("Metadata_weir.csv", b"a,b"),
        ("data/weir.csv", FILE.as_bytes()),
    ]);
    assert_eq!(read(&file), PLAIN);
    assert_error(read(&file[..file.len() - 30]), &["damaged or cut short"]);
    assert_error(read(zip(&[("inner.zip", &file)])), &["in another"]);
}

#[test]
fn several_tables_in_a_zip_are_asked_about() {
    let file = zip(&[("lock.csv", b"time,v\n"), ("weir_0313.csv", FILE.as_bytes())]);
    assert_error(read(&file), &["\"weir_0313.csv\"", "--sheet \"lock.csv\""]);
    assert_eq!(read_with(&file, json!({"sheet": "weir"})), PLAIN);
    assert_error(read_with(&file, json!({"sheet": "dam"})), &["--sheet", "\"dam\""]);
}

#[test]
fn an_opendocument_file_is_named_as_one() {
    assert_error(read(zip(&[("mimetype", b""), ("content.xml", b"")])), &["save it as xlsx"]);
}
