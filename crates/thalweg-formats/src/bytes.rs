//! The first stage: undoing compression, and telling a workbook from text.

use std::{
    io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom, Write},
    sync::Arc,
};

use flate2::bufread::GzDecoder;
use tempfile::SpooledTempFile;
use thalweg_wire::{Mutex, limits::MAX_FILE_BYTES};

use crate::{Error, error::Result, notes::Notes, unzip};

/// How much of the start is looked at to tell what a file is.
const HEAD_BYTES: u64 = 4096;

/// A private copy of the input, in memory while it is small. The file is read more than once, and
/// must be the same each time even if it is a pipe or is still being written.
pub(crate) type Spool = SpooledTempFile;

pub(crate) fn spool() -> Spool {
    SpooledTempFile::new(32 << 20)
}

/// A spool that is written at its end. Each clone reads from a place of its own.
#[derive(Clone)]
pub(crate) struct SharedSpool {
    spool: Arc<Mutex<Spool>>,
    place: u64,
}

impl Default for SharedSpool {
    fn default() -> Self {
        Self { spool: Arc::new(Mutex::new(spool())), place: 0 }
    }
}

impl Read for SharedSpool {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut spool = self.spool.lock();
        spool.seek(SeekFrom::Start(self.place))?;
        spool.read(buffer).inspect(|&bytes| self.place += bytes as u64)
    }
}

impl Write for SharedSpool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut spool = self.spool.lock();
        spool.seek(SeekFrom::End(0))?;
        spool.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A stream whose first bytes can be looked at.
pub(crate) struct Bytes<'a>(io::Chain<Cursor<Vec<u8>>, Box<dyn Read + 'a>>);

impl<'a> Bytes<'a> {
    fn new(input: impl Read + 'a) -> Result<Self> {
        let mut input: Box<dyn Read> = Box::new(Limited { input, left: MAX_FILE_BYTES });
        let mut head = Vec::new();
        input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(Self(Cursor::new(head).chain(input)))
    }

    pub(crate) fn head(&self) -> &[u8] {
        self.0.get_ref().0.get_ref()
    }
}

impl Read for Bytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

pub(crate) enum Content<'a> {
    Text(Bytes<'a>),
    Workbook(Spool),
    #[cfg(feature = "parquet")]
    Parquet(Spool),
}

/// `sheet` is taken if it chooses the member of a zip archive.
pub(crate) fn open<'a>(
    input: impl Read + 'a,
    sheet: &mut Option<String>,
    notes: &mut Notes,
) -> Result<Content<'a>> {
    let mut content = unpacked(Bytes::new(input)?, notes)?;
    if let Content::Workbook(file) = &mut content
        && let Some(member) = unzip::member(file, sheet, notes)?
    {
        return unpacked(Bytes::new(member)?, notes);
    }
    Ok(content)
}

fn unpacked<'a>(mut bytes: Bytes<'a>, notes: &mut Notes) -> Result<Content<'a>> {
    if bytes.head().starts_with(b"\x1F\x8B") {
        notes.found("compression", "gzip", "its first bytes");
        bytes =
            Bytes::new(Gunzip(Some(GzDecoder::new(BufReader::with_capacity(32 << 10, bytes)))))?;
    }
    let spooled = |mut bytes: Bytes<'_>| {
        let mut copy = spool();
        io::copy(&mut bytes, &mut copy)?;
        copy.rewind().map(|()| copy)
    };
    if bytes.head().starts_with(b"PK\x03\x04") {
        return Ok(Content::Workbook(spooled(bytes)?));
    }
    #[cfg(feature = "parquet")]
    if bytes.head().starts_with(b"PAR1") {
        return Ok(Content::Parquet(spooled(bytes)?));
    }
    let unreadable: [(&[u8], &str); 9] = [
        (b"\xD0\xCF\x11\xE0", "an old or password-protected workbook; save it as plain xlsx"),
        (b"\xFF\xFE\0\0", "UTF-32 text; save it as UTF-8"),
        (b"\0\0\xFE\xFF", "UTF-32 text; save it as UTF-8"),
        (b"\x1F\x8B", "compressed twice; unpack it first"),
        (b"\xFD7zXZ", "compressed with xz; unpack it first"),
        (b"\x28\xB5\x2F\xFD", "compressed with Zstandard; unpack it first"),
        (b"%PDF-", "a PDF, not a table"),
        (b"PAR1", "Parquet, which needs the feature `parquet`"),
        (b"SQLite format 3", "an SQLite database, not a table"),
    ];
    match unreadable.iter().find(|(magic, _)| bytes.head().starts_with(magic)) {
        Some((_, what)) => Err(Error::File(format!("the file is {what}"))),
        None => Ok(Content::Text(bytes)),
    }
}

pub(crate) fn too_large() -> thalweg_wire::Error {
    thalweg_wire::Error::OverLimit { what: "the file", limit: MAX_FILE_BYTES, unit: "bytes" }
}

struct Limited<R> {
    input: R,
    left: u64,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer)?;
        let over = || io::Error::new(io::ErrorKind::FileTooLarge, too_large());
        self.left = self.left.checked_sub(read as u64).ok_or_else(over)?;
        Ok(read)
    }
}

/// Reads member after member. Tapes and some servers pad them with zeros, which the library's own
/// reader of several members takes for damage.
struct Gunzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Gunzip<R> {
    fn read_members(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let read = member.read(buffer)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            let has_more = skip_zeros(member.get_mut())?;
            self.0 =
                self.0.take().filter(|_| has_more).map(|done| GzDecoder::new(done.into_inner()));
        }
        Ok(0)
    }
}

/// Returns whether anything follows them.
fn skip_zeros(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let rest = input.fill_buf()?;
        match rest.iter().take_while(|byte| **byte == 0).count() {
            0 => return Ok(!rest.is_empty()),
            zeros => input.consume(zeros),
        }
    }
}

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        self.read_members(buffer).map_err(|error| match error.kind() {
            InvalidData | InvalidInput | UnexpectedEof => io::Error::new(
                error.kind(),
                format!("the gzip file is damaged or cut short: {error}"),
            ),
            _ => error,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_refused_one_byte_past_its_limit() {
        let drain = |size| {
            io::copy(&mut Limited { input: io::repeat(0).take(size), left: 9 }, &mut io::sink())
        };
        assert_eq!(drain(9).unwrap(), 9);
        assert_eq!(
            drain(10).unwrap_err().to_string(),
            "the file is over the limit of 4294967296 bytes"
        );
    }
}
