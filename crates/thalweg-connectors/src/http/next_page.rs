//! Finding a reply's next page.

use std::str::FromStr;

use reqwest::{Url, header::LINK};
use serde_json::Value;
use thalweg_formats::Outline;
use thalweg_sources::FetchError;

use super::page::Page;
use crate::Error;

/// Where a reply says that its next page is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NextPage {
    /// In its `Link` header, or in its JSON under one of the usual names.
    #[default]
    Usual,
    /// Nowhere: only the first page is wanted.
    None,
    /// The link is at this path of its JSON.
    Link(String),
    /// The value at a path of its JSON, such as a cursor, is to be sent as a parameter.
    Parameter {
        /// The parameter.
        name: String,
        /// The path.
        path: String,
    },
}

impl FromStr for NextPage {
    type Err = Error;

    /// Reads `none`, `PATH` or `PARAMETER=PATH`.
    fn from_str(text: &str) -> Result<Self, Error> {
        match text.split_once('=') {
            None if text == "none" => Ok(Self::None),
            None if !text.is_empty() => Ok(Self::Link(text.to_owned())),
            Some((name, path)) if !name.is_empty() && !path.is_empty() => {
                Ok(Self::Parameter { name: name.to_owned(), path: path.to_owned() })
            }
            _ => Err(Error::new(
                "it is none, a path such as paging.next, or one such as cursor=meta.next",
            )),
        }
    }
}

impl NextPage {
    /// Fails if there are more pages and no way to them, since part of a reply must not pass for all of it.
    pub(super) fn after(
        &self,
        page: &Page,
        outline: Option<&Outline>,
    ) -> Result<Option<Url>, FetchError> {
        let scalars = outline.map_or(&[][..], |outline| &outline.scalars);
        let at = |wanted: &str| {
            scalars.iter().find(|(path, _)| path == wanted).and_then(|(_, value)| text_of(value))
        };
        let link = match self {
            Self::None => return Ok(None),
            Self::Parameter { name, path } => match at(path) {
                Some(value) => return Ok(Some(with_parameter(&page.url, name, &value))),
                None => None,
            },
            Self::Link(path) => at(path),
            Self::Usual => in_header(page).or_else(|| {
                let mut named = scalars.iter().filter(|(path, _)| names_the_next(path));
                named.find_map(|(_, value)| text_of(value).filter(|text| is_link(text)))
            }),
        };
        if let Some(link) = link {
            let joined = page.url.join(&link);
            return joined.map(Some).map_err(|error| {
                FetchError::permanent(format_args!("the link to the next page: {error}"))
            });
        }
        match sign_of_more(scalars) {
            Some(path) => Err(FetchError::permanent(format_args!(
                "the reply's {path:?} says that it has more pages, and it has no link to them; give `next = \
                 \"PARAMETER=PATH\"` to send a cursor, ask for longer pages, or give `next = \"none\"`"
            ))),
            None => Ok(None),
        }
    }
}

/// Absent for the ways in which APIs say that there is none.
fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) if number.as_f64() > Some(0.0) => Some(number.to_string()),
        _ => None,
    }
}

fn is_link(text: &str) -> bool {
    ["http://", "https://", "/"].iter().any(|start| text.starts_with(start)) || text.contains('?')
}

/// The last step of a path, in lower-case letters alone.
fn word_of(path: &str) -> String {
    let last = path.rsplit('.').next().unwrap_or_default();
    last.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_lowercase()
}

fn names_the_next(path: &str) -> bool {
    const ENDS: [&str; 12] = [
        "",
        "link",
        "url",
        "uri",
        "page",
        "pagelink",
        "pageurl",
        "pageuri",
        "pagetoken",
        "cursor",
        "token",
        "offset",
    ];
    let path =
        [".href", ".url", ".link"].iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path);
    word_of(path).strip_prefix("next").is_some_and(|end| ENDS.contains(&end))
}

/// The path of whatever says that this page is not the last.
fn sign_of_more(scalars: &[(String, Value)]) -> Option<&str> {
    let number = |words: &[&str]| {
        let (_, value) = scalars.iter().find(|(path, _)| words.contains(&&*word_of(path)))?;
        text_of(value)?.parse::<u64>().ok()
    };
    let is_sign = |(path, value): &&(String, Value)| match &*word_of(path) {
        "hasmore" | "hasnext" | "hasnextpage" | "exceededtransferlimit" => *value == true,
        "pages" | "totalpages" | "lastpage" | "pagecount" => {
            number(&["page", "currentpage"]).is_some_and(|page| Some(page) < value.as_u64())
        }
        _ => names_the_next(path) && text_of(value).is_some(),
    };
    scalars.iter().find(is_sign).map(|(path, _)| &**path)
}

/// From `Link: <…>; rel="next"`. A link may hold commas and semicolons, and never an angle bracket.
fn in_header(page: &Page) -> Option<String> {
    let headers =
        page.headers.get_all(LINK).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    let is_next = |parameter: &str| {
        let Some((name, kinds)) = parameter.split_once('=') else { return false };
        let mut kinds = kinds.split([' ', '"', '\'', ',']);
        name.trim().eq_ignore_ascii_case("rel")
            && kinds.any(|kind| kind.eq_ignore_ascii_case("next"))
    };
    let all = headers.collect::<String>();
    let mut links = all.split('<').filter_map(|link| link.split_once('>'));
    links
        .find(|(_, parameters)| parameters.split(';').any(is_next))
        .map(|(link, _)| link.to_owned())
}

fn with_parameter(url: &Url, name: &str, value: &str) -> Url {
    let mut next = url.clone();
    next.query_pairs_mut()
        .clear()
        .extend_pairs(url.query_pairs().filter(|(other, _)| other != name))
        .append_pair(name, value);
    next
}
