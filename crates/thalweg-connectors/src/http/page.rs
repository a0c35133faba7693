//! One response of a download, and whether it is data.

use std::io::{self, Read, Seek, SeekFrom};

use flate2::read::MultiGzDecoder;
use reqwest::{
    Url,
    header::{CONTENT_ENCODING, HeaderMap},
};
use serde_json::Value;
use tempfile::SpooledTempFile;
use thalweg_formats::Outline;
use thalweg_sources::FetchError;
use thalweg_wire::limits::MAX_FILE_HELD_BYTES;

/// How much of each end is looked at for markup.
const END_BYTES: u64 = 1024;

pub(super) struct Page {
    /// Where it came from, after any redirects.
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: SpooledTempFile,
}

impl Page {
    /// Refuses an error or a login page that came with a good status. Gives the outline if it is a JSON
    /// document. This blocks.
    pub(super) fn inspect(&mut self) -> Result<Option<Outline>, FetchError> {
        let length = self.body.seek(SeekFrom::End(0))?;
        if let Some(encoding) = self.headers.get(CONTENT_ENCODING)
            && ["br", "deflate", "zstd"].iter().any(|packed| encoding == packed)
        {
            let problem = format!(
                "the server packed its reply as {encoding:?} unasked; a `command` can unpack that"
            );
            return Err(FetchError::permanent(problem));
        }
        let start = self.text(END_BYTES)?;
        let start = start.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&start).trim_ascii_start();
        if start.starts_with(b"{") || start.starts_with(b"[") {
            let document = self.text(MAX_FILE_HELD_BYTES as u64)?;
            let outline = Outline::of(&String::from_utf8_lossy(&document));
            return match outline.as_ref().and_then(error_in) {
                Some(said) => {
                    Err(FetchError::permanent(format_args!("the server sent an error: {said}")))
                }
                None => Ok(outline),
            };
        }
        // The content type is no guide, since many scripts send CSV as text/html.
        if is_markup(start) {
            return Err(FetchError::permanent(
                "the server sent a web page or XML, such as a login or an error page, and not a table",
            ));
        }
        let end = self.bytes(length.saturating_sub(END_BYTES), END_BYTES)?;
        if end.split(|&byte| byte == b'\n').skip(1).any(is_markup) && !end.contains(&0) {
            return Err(FetchError::transient(
                "the table ends in a web page, as when its script has failed",
            ));
        }
        Ok(None)
    }

    pub(super) fn rewound(&mut self) -> io::Result<&mut SpooledTempFile> {
        self.body.rewind().map(|()| &mut self.body)
    }

    /// Its first bytes, as the reader of files will see them.
    fn text(&mut self, most: u64) -> io::Result<Vec<u8>> {
        if self.bytes(0, 2)? != b"\x1F\x8B" {
            return self.bytes(0, most);
        }
        let mut text = Vec::new();
        MultiGzDecoder::new(self.rewound()?).take(most).read_to_end(&mut text)?;
        Ok(text)
    }

    fn bytes(&mut self, from: u64, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.body.seek(SeekFrom::Start(from))?;
        Read::take(&mut self.body, most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// Whether text begins as HTML or XML does. A header such as `<DATE>,<CLOSE>` does not.
pub(super) fn is_markup(text: &[u8]) -> bool {
    const SIGNS: [&str; 9] = ["<!", "<?", "</", "/>", "<html", "<head", "<body", "<form", "<br>"];
    let text = String::from_utf8_lossy(text).trim_start().to_ascii_lowercase();
    text.starts_with('<') && SIGNS.iter().any(|sign| text.contains(sign))
}

/// What a document says has gone wrong, if it does.
fn error_in(Outline { scalars, .. }: &Outline) -> Option<String> {
    let has_message =
        scalars.iter().any(|(path, _)| ["message", "detail", "title"].contains(&&**path));
    let is_error = |(path, value): &&(String, Value)| {
        let inside =
            ["status.", "meta.", "response."].iter().find_map(|start| path.strip_prefix(start));
        let key = inside.unwrap_or(path).split('.').next().unwrap_or_default();
        let key = key.to_lowercase().replace(['_', ' '], "");
        let word = value.as_str().map(str::to_lowercase);
        match (&*key, value) {
            ("error" | "errors" | "errormessage" | "exception", Value::Bool(is_set)) => *is_set,
            // A number there is a measurement's error, or a code that says none.
            ("error" | "errors" | "errormessage" | "exception", Value::String(text)) => {
                text.parse::<f64>().is_err()
                    && !matches!(word.as_deref(), Some("" | "ok" | "none" | "false" | "success"))
            }
            ("success" | "ok", Value::Bool(is_set)) => !is_set && !path.contains('.'),
            ("status", Value::String(_)) => {
                matches!(word.as_deref(), Some("error" | "fail" | "failed" | "failure"))
            }
            ("status" | "statuscode" | "code", Value::Number(code)) => {
                has_message && code.as_u64().is_some_and(|code| (400..600).contains(&code))
            }
            _ => false,
        }
    };
    let (path, value) = scalars.iter().find(is_error)?;
    let is_message = |(path, _): &&(String, Value)| {
        ["message", "reason", "detail"].iter().any(|end| path.ends_with(end))
    };
    let (path, value) =
        scalars.iter().find(is_message).map_or((path, value), |(path, value)| (path, value));
    Some(format!("{path} is {value}"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};

    use super::*;

    #[test]
    fn a_packed_page_is_judged_by_what_it_holds() {
        let mut packing = GzEncoder::new(SpooledTempFile::new(1024), Compression::fast());
        packing.write_all(br#"{"error":"bad key"}"#).unwrap();
        let url = "http://localhost".parse().unwrap();
        let mut page = Page { url, headers: HeaderMap::new(), body: packing.finish().unwrap() };
        assert!(page.inspect().unwrap_err().message.contains("bad key"));
    }
}
