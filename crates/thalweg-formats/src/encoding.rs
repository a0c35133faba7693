//! Which encoding a file is in.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::{
    Error,
    error::{Quoted, Result},
    notes::Notes,
};

/// The detector is slow, and needs far less than this.
const SAMPLE_BYTES: usize = 64 << 10;

/// The encoding by the file's first bytes or the option, and why.
pub(crate) fn choose(
    head: &[u8],
    named: Option<&str>,
) -> Result<(&'static Encoding, &'static str)> {
    if let Some((encoding, _)) = Encoding::for_bom(head) {
        return Ok((encoding, "its byte order mark"));
    }
    if let Some(name) = named {
        let unknown = || Error::Option(format!("--encoding: {} is not an encoding", Quoted(name)));
        let encoding = Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(unknown)?;
        return Ok((encoding, "--encoding"));
    }
    // The detector does not know UTF-16. A table is mostly digits and delimiters, whose other byte in
    // that is zero.
    let pairs =
        |zero: usize| head.chunks_exact(2).filter(|p| p[zero] == 0 && p[1 - zero] != 0).count();
    Ok(match (pairs(1) > head.len() / 4, pairs(0) > head.len() / 4) {
        (true, _) => (UTF_16LE, "every other byte is zero"),
        (_, true) => (UTF_16BE, "every other byte is zero"),
        _ => (UTF_8, "every line is valid in it"),
    })
}

/// The first of a file's lines that are not UTF-8.
#[derive(Default)]
pub(crate) struct Legacy(Vec<u8>);

impl Legacy {
    pub(crate) fn sample(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn add(&mut self, line: &[u8]) {
        if self.0.len() < SAMPLE_BYTES {
            self.0.extend(line);
        }
    }

    /// Refuses text that is evidently not Windows-1252. It is not read as the detector's guess, since a
    /// header is so short that the guess may be wrong, or change from one file of a source to the next.
    pub(crate) fn check(&self, notes: &mut Notes) -> Result<()> {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&self.0, true);
        let ours = WINDOWS_1252.decode_without_bom_handling(&self.0).0;

        // A western domain makes it ask for more evidence. With none, it takes "µS" for Chinese.
        let evident = detector.guess(Some(b"fr"), Utf8Detection::Deny);
        let text = evident.decode_without_bom_handling(&self.0).0;
        if text != ours {
            // A few letters fit several scripts, so whoever can read them must judge the guess.
            let words = text.split(|c: char| c.is_ascii());
            let word = Quoted(words.max_by_key(|word| word.len()).unwrap_or_default());
            let name = evident.name();
            return Err(Error::File(format!(
                "the file is not UTF-8; in {name} it has the text {word}. If that is right, give \
                 --encoding {name}. If not, give another, such as shift_jis, gbk or euc-kr, or utf-8 if \
                 the file is only damaged"
            )));
        }
        // The Latin alphabets are too like each other to stop for.
        let likely = detector.guess(None, Utf8Detection::Deny);
        let theirs = likely.decode_without_bom_handling(&self.0).0;
        let is_other_letter = |(ours, theirs): (char, char)| {
            ours != theirs && ours.is_alphabetic() && !"µº".contains(ours)
        };
        if likely.is_single_byte() && ours.chars().zip(theirs.chars()).any(is_other_letter) {
            let name = likely.name();
            notes.warn(format!(
                "read as Windows-1252; if letters look wrong, try --encoding {name}"
            ));
        }
        Ok(())
    }
}
