//! The second stage: any encoding and line ending into UTF-8 with `\n`.

use std::{
    borrow::Cow,
    io::{BufRead, BufReader, BufWriter, Read, Write},
};

use encoding_rs::{Decoder, UTF_8, WINDOWS_1252};
use thalweg_wire::limits::{self, MAX_FILE_HELD_BYTES, MAX_LINE_BYTES};

use crate::{
    Error, Options,
    array::Array,
    bytes::{Bytes, SharedSpool},
    encoding::{self, Legacy},
    error::Result,
    json::{self, Envelope},
    notes::Notes,
};

const BLOCK_BYTES: usize = 256 << 10;

/// A whole file as valid UTF-8, in which every line ends with `\n` and none is over the limit.
#[derive(Default)]
pub(crate) struct Text {
    spool: SharedSpool,
    /// How many lines it has.
    pub(crate) lines: u64,
    /// Whether the file stopped without ending its last line.
    pub(crate) ends_abruptly: bool,
    /// Whether the file is a JSON array, so that these lines are what [`Array`] makes of it.
    pub(crate) is_array: bool,
    /// What a JSON document says besides the records that these lines are.
    pub(crate) envelope: Option<Envelope>,
    /// The lines that were taken for Windows-1252 though nothing said that they are.
    pub(crate) legacy: Legacy,
}

impl Text {
    pub(crate) fn decode(
        mut bytes: Bytes<'_>,
        options: &Options,
        known_series: &[String],
        notes: &mut Notes,
    ) -> Result<Self> {
        let named = options.encoding.as_deref();
        let (encoding, reason) = encoding::choose(bytes.head(), named)?;
        let mut decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        let mut sink = Sink::default();
        let mut block = Vec::with_capacity(BLOCK_BYTES);
        let mut array = None;
        let mut document = None;
        for index in 0_u64.. {
            block.clear();
            // Only the whole of its first line tells JSON Lines from a document.
            let may_be_json = index == 0 && bytes.head().contains(&b'{');
            let size = if may_be_json { MAX_LINE_BYTES + BLOCK_BYTES } else { BLOCK_BYTES };
            let is_last = bytes.by_ref().take(size as u64).read_to_end(&mut block)? == 0;
            let text: Cow<'_, [u8]> = match &mut decoder {
                Some(decoder) => transcode(decoder, &block, is_last).into_bytes().into(),
                None => block[..].into(),
            };
            if index == 0 && json::is_document(&text) {
                document = Some(Vec::new());
            } else if index == 0 {
                array = Array::starting(&text);
            }
            match (&mut document, &mut array) {
                (Some(document), _) => {
                    let size = document.len() + text.len();
                    limits::check("a JSON document", size, MAX_FILE_HELD_BYTES, "bytes")?;
                    document.extend_from_slice(&text);
                }
                (_, Some(array)) => sink.push(&array.push(&text)?)?,
                _ => sink.push(&text)?,
            }
            if is_last {
                break;
            }
        }
        if let Some(document) = document {
            let document = String::from_utf8(document).unwrap_or_else(|error| {
                sink.first_legacy_line = Some(1);
                sink.text.legacy.add(error.as_bytes());
                WINDOWS_1252.decode_without_bom_handling(error.as_bytes()).0.into_owned()
            });
            let wanted = options.sheet.as_deref();
            let envelope =
                json::unwrap(&document, wanted, known_series, notes, &mut |line| sink.push(line))?;
            sink.text.envelope = Some(envelope);
            sink.text.is_array = true;
        } else if let Some(array) = array {
            array.finish()?;
            sink.text.is_array = true;
        }
        if !sink.pending.is_empty() {
            sink.text.ends_abruptly = true;
            sink.push(b"\n")?;
        }
        match sink.first_legacy_line {
            Some(_) if sink.text.is_array => {
                notes.found("encoding", "Windows-1252", "an object is not UTF-8")
            }
            Some(line) => {
                notes.found("encoding", "Windows-1252", format!("line {line} is not UTF-8"))
            }
            None => notes.found("encoding", encoding.name(), reason),
        }
        if named.is_some() {
            sink.text.legacy = Legacy::default();
        }
        Ok(sink.text)
    }

    /// Adds the lines of a later page. Its records count their lines on from `lines_before`, and the last
    /// of those numbers is returned.
    pub(crate) fn append(&mut self, page: &mut Self, lines_before: u64) -> Result<u64> {
        let (is_array, mut last) = (page.is_array, lines_before);
        let mut out = BufWriter::new(&mut self.spool);
        let mut lines = page.read()?;
        let mut line = String::new();
        while lines.append_to(&mut line)? {
            let numbered = line.split_once(' ').filter(|_| is_array);
            match numbered.and_then(|(number, rest)| Some((number.parse::<u64>().ok()?, rest))) {
                Some((number, record)) => {
                    last = lines_before + number;
                    writeln!(out, "{last} {record}")?;
                }
                None => {
                    last = lines_before + lines.number;
                    writeln!(out, "{line}")?;
                }
            }
            line.clear();
        }
        out.flush()?;
        drop((out, lines));
        self.lines += page.lines;
        self.is_array |= is_array;
        self.ends_abruptly = page.ends_abruptly;
        self.legacy.add(page.legacy.sample());
        Ok(last)
    }

    /// Reads the lines from the start.
    pub(crate) fn read(&mut self) -> Result<Lines<'_>> {
        Ok(Lines::new(BufReader::with_capacity(BLOCK_BYTES, self.spool.clone()), 0))
    }

    /// The same lines, for another thread.
    pub(crate) fn twin(&self) -> Self {
        Self {
            spool: self.spool.clone(),
            lines: self.lines,
            ends_abruptly: self.ends_abruptly,
            ..Self::default()
        }
    }
}

/// Numbered lines.
pub(crate) struct Lines<'a> {
    input: Box<dyn BufRead + 'a>,
    /// The number of the last line read.
    pub(crate) number: u64,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(input: impl BufRead + 'a, lines_before: u64) -> Self {
        Self { input: Box::new(input), number: lines_before }
    }

    /// Appends the next line to `text`, without its ending. Returns `false` at the end.
    #[inline]
    pub(crate) fn append_to(&mut self, text: &mut String) -> Result<bool> {
        if self.input.read_line(text)? == 0 {
            return Ok(false);
        }
        text.pop();
        self.number += 1;
        Ok(true)
    }

    /// Passes over lines until the next is the one numbered `line`.
    pub(crate) fn skip_to(&mut self, line: u64) -> Result<()> {
        while self.number + 1 < line && self.input.skip_until(b'\n')? > 0 {
            self.number += 1;
        }
        Ok(())
    }
}

fn transcode(decoder: &mut Decoder, block: &[u8], is_last: bool) -> String {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(block.len()).unwrap_or(0));
    _ = decoder.decode_to_string(block, &mut text, is_last);
    text
}

/// Takes bytes that should be UTF-8, and keeps whole lines.
#[derive(Default)]
struct Sink {
    text: Text,
    /// The start of a line whose end has not come yet.
    pending: Vec<u8>,
    after_return: bool,
    first_legacy_line: Option<u64>,
}

impl Sink {
    fn push(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_return) {
                bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
            }
            let end = memchr::memchr(b'\r', bytes);
            self.pending.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
            let Some(end) = end else { break };
            self.pending.push(b'\n');
            self.after_return = true;
            bytes = &bytes[end + 1..];
        }

        let (first_line, mut whole) = (self.text.lines + 1, 0);
        for end in memchr::memchr_iter(b'\n', &self.pending) {
            self.text.lines += 1;
            check_length(self.text.lines, end - whole)?;
            whole = end + 1;
        }
        check_length(self.text.lines + 1, self.pending.len() - whole)?;
        let mut lines = &self.pending[..whole];
        if first_line == 1 {
            lines = lines.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(lines);
        }
        if std::str::from_utf8(lines).is_ok() {
            self.text.spool.write_all(lines)?;
        } else {
            // Lines that are UTF-8 stay so, or one damaged byte would garble the header.
            let mut mended = String::new();
            for (number, line) in (first_line..).zip(lines.split_inclusive(|&byte| byte == b'\n')) {
                if let Ok(line) = std::str::from_utf8(line) {
                    mended += line;
                } else {
                    mended += &WINDOWS_1252.decode_without_bom_handling(line).0;
                    self.first_legacy_line.get_or_insert(number);
                    self.text.legacy.add(line);
                }
            }
            self.text.spool.write_all(mended.as_bytes())?;
        }
        self.pending.drain(..whole);
        Ok(())
    }
}

pub(crate) fn check_length(line: u64, bytes: usize) -> Result<()> {
    limits::check("the line", bytes, MAX_LINE_BYTES, "bytes")
        .map_err(|error| Error::at(line, error.to_string()))
}
