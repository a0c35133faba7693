//! Checking a workbook's zip archive before the library that reads it takes any of it into memory.

use std::io::{self, BufReader, Read};

use quick_xml::events::Event;
use thalweg_wire::limits::{self, MAX_FILE_BYTES, MAX_FILE_HELD_BYTES, MAX_WORKBOOK_PART_BYTES};

use crate::{
    Error,
    bytes::{Spool, too_large},
    error::Result,
};

/// Refuses an archive that is no workbook, that unpacks to more than a file may be, or of which too
/// much would be held at once.
pub(super) fn check(file: &mut Spool) -> Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    if archive.index_for_name("[Content_Types].xml").is_none() {
        return Err(Error::File("the file is a zip archive in another; unpack it first".into()));
    }
    if archive.decompressed_size().is_some_and(|size| size > MAX_FILE_BYTES.into()) {
        return Err(too_large().into());
    }
    // The sizes that an archive states may be false. Unpacking also checks every checksum.
    let mut left = MAX_FILE_BYTES;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let held = held_whole(&String::from_utf8_lossy(part.name_raw()));
        let most = held.map_or(left, |(_, limit)| left.min(limit as u64));
        let size = io::copy(&mut part.take(most + 1), &mut io::sink()).map_err(damaged)?;
        left = left.checked_sub(size).ok_or_else(too_large)?;
        if let Some((what, limit)) = held {
            limits::check(what, size as usize, limit, "bytes")?;
        } else if size > MAX_FILE_HELD_BYTES as u64 {
            check_cells(archive.by_index(index).map_err(damaged)?)?;
        }
    }
    Ok(())
}

/// If the part of this name is read into memory whole, what it is and how large it may be.
fn held_whole(name: &str) -> Option<(&'static str, usize)> {
    let name = name.to_ascii_lowercase();
    if name.ends_with("sharedstrings.xml") {
        return Some(("the workbook's text", MAX_FILE_HELD_BYTES));
    }
    let ends = ["styles.xml", "workbook.xml", "theme1.xml", ".rels"];
    let is_held = ends.iter().any(|end| name.ends_with(end));
    is_held.then_some(("a part that describes the workbook", MAX_WORKBOOK_PART_BYTES))
}

/// A sheet is read one cell or one piece of markup at a time, so none of those may be huge.
fn check_cells(sheet: impl Read) -> Result<()> {
    const MAX_DEPTH: usize = 64;
    let most = MAX_WORKBOOK_PART_BYTES as u64;
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(sheet).take(most));
    let mut buffer = Vec::new();
    let mut depth = 0;
    let mut depth_of_cell = None;
    loop {
        buffer.clear();
        let event = xml.read_event_into(&mut buffer);
        if xml.get_ref().limit() == 0 {
            let what = "a cell of the workbook";
            return Err(thalweg_wire::Error::OverLimit { what, limit: most, unit: "bytes" }.into());
        }
        match event.map_err(damaged)? {
            Event::Start(tag) => {
                if depth_of_cell.is_none() && tag.local_name().as_ref() == "c" {
                    depth_of_cell = Some(depth);
                }
                depth += 1;
                limits::check("the nesting of a sheet", depth, MAX_DEPTH, "levels")?;
            }
            Event::End(_) => {
                depth -= 1;
                depth_of_cell.take_if(|of_cell| *of_cell == depth);
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
        if depth_of_cell.is_none() {
            xml.get_mut().set_limit(most);
        }
    }
}

pub(super) fn damaged(error: impl std::fmt::Display) -> Error {
    Error::File(format!("the workbook is damaged or cut short: {error}"))
}
