//! Taking the table out of a zip archive that is no workbook.

use std::io::{self, BufReader, Read, Seek};

use thalweg_wire::limits::MAX_FILE_BYTES;

use crate::{
    Error,
    bytes::{Spool, spool, too_large},
    error::{Quoted, Result, listed},
    notes::Notes,
};

/// A copy of the member that holds the table, unless the archive is a workbook. If `sheet` chooses
/// the member, it is taken, and otherwise left for whatever is inside.
pub(crate) fn member(
    file: &mut Spool,
    sheet: &mut Option<String>,
    notes: &mut Notes,
) -> Result<Option<Spool>> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    if archive.index_for_name("[Content_Types].xml").is_some() {
        return Ok(None);
    } else if archive
        .index_for_name("mimetype")
        .and(archive.index_for_name("content.xml"))
        .is_some()
    {
        return Err(Error::File("the file is an OpenDocument one; save it as xlsx or CSV".into()));
    }
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        if !member.is_dir() && !name.starts_with("__MACOSX") && !base(&name).starts_with('.') {
            members.push((index, name));
        }
    }
    let ((index, name), reason) = choose(&members, sheet)?;
    notes.found("zip member", Quoted(name).to_string(), reason);

    // The size that an archive states may be false, so it can only refuse.
    let member = archive.by_index(*index).map_err(damaged)?;
    let mut copy = spool();
    if member.size() > MAX_FILE_BYTES
        || io::copy(&mut member.take(MAX_FILE_BYTES + 1), &mut copy).map_err(damaged)?
            > MAX_FILE_BYTES
    {
        return Err(too_large().into());
    }
    copy.rewind()?;
    Ok(Some(copy))
}

type Member = (usize, String);

fn choose<'a>(
    members: &'a [Member],
    sheet: &mut Option<String>,
) -> Result<(&'a Member, &'static str)> {
    let those = |test: &dyn Fn(&str) -> bool| -> Vec<&'a Member> {
        members.iter().filter(|(_, name)| test(name)).collect()
    };
    let mut tables = those(&may_be_table);
    if tables.is_empty() {
        tables = those(&|_| true);
    }
    let names = listed(tables.iter().map(|(_, name)| name));
    if let Some(wanted) = sheet.clone() {
        // The end of a name is often the date of the download.
        let exact = those(&|name| name == wanted);
        let started = those(&|name| name.starts_with(&wanted) || base(name).starts_with(&wanted));
        if let ([only], _) | ([], [only]) = (&exact[..], &started[..]) {
            *sheet = None;
            return Ok((*only, "--sheet"));
        }
        let has_parts = |name: &str| name.ends_with(".xlsx") || name.ends_with("json");
        if !matches!(tables[..], [(_, only)] if has_parts(&only.to_lowercase())) {
            return Err(Error::Option(format!(
                "--sheet: no single member starts with {}; the zip archive has {names}",
                Quoted(&wanted)
            )));
        }
    }
    match tables[..] {
        [] => Err(Error::File("the zip archive is empty".into())),
        [only] => Ok((only, "no other may be a table")),
        [(_, first), ..] => Err(Error::File(format!(
            "the zip archive has several tables: {names}; choose one, as with --sheet {}",
            Quoted(first)
        ))),
    }
}

fn base(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn may_be_table(name: &str) -> bool {
    const ABOUT: [&str; 7] =
        ["readme", "read_me", "liesmich", "metadata", "metadaten", "license", "licence"];
    const ENDS: [&str; 9] = ["pdf", "html", "htm", "xml", "md", "png", "jpg", "doc", "docx"];
    let name = base(name).to_lowercase();
    !ABOUT.iter().any(|word| name.contains(word))
        && name.rsplit_once('.').is_none_or(|(_, end)| !ENDS.contains(&end))
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::File(format!("the workbook or zip archive is damaged or cut short: {error}"))
}
