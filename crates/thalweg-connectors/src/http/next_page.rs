//! Finding a reply's next page.

use std::str::FromStr;

use reqwest::{Url, header::LINK};
use thalweg_formats::Outline;
use thalweg_sources::FetchError;

use super::{
    page::Page,
    signs::{names_the_next, sign_of_more, stated_total, text_of},
};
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
    /// This parameter, which begins at 0, rises by the records of each page.
    Offset(String),
    /// This parameter, which begins at 1, rises by one.
    Number(String),
}

impl FromStr for NextPage {
    type Err = Error;

    /// Reads `none`, `PATH`, `PARAMETER=PATH`, `PARAMETER={offset}` or `PARAMETER={page}`.
    fn from_str(text: &str) -> Result<Self, Error> {
        match text.split_once('=') {
            None if text == "none" => Ok(Self::None),
            None if !text.is_empty() => Ok(Self::Link(text.to_owned())),
            Some((name, "{offset}")) if !name.is_empty() => Ok(Self::Offset(name.to_owned())),
            Some((name, "{page}")) if !name.is_empty() => Ok(Self::Number(name.to_owned())),
            Some((name, path)) if !name.is_empty() && !path.is_empty() => {
                Ok(Self::Parameter { name: name.to_owned(), path: path.to_owned() })
            }
            _ => Err(Error::new(
                "it is none, a path such as paging.next, or one such as cursor=meta.next, skip={offset} or p={page}",
            )),
        }
    }
}

impl NextPage {
    /// Fails if there are more pages and no way to them, since part of a reply must not pass for all of it.
    /// `seen` counts the records so far, if they can be counted.
    pub(super) fn after(
        &self,
        page: &Page,
        outline: Option<&Outline>,
        seen: Option<u64>,
    ) -> Result<Option<Url>, FetchError> {
        let scalars = outline.map_or(&[][..], |outline| &outline.scalars);
        let at = |wanted: &str| {
            scalars.iter().find(|(path, _)| path == wanted).and_then(|(_, value)| text_of(value))
        };
        let total = stated_total(page, scalars);
        let link = match self {
            Self::Offset(name) | Self::Number(name) => {
                let uncountable = || {
                    FetchError::permanent(
                        "only pages that are a JSON list of records can be counted",
                    )
                };
                let records =
                    outline.and_then(|outline| outline.records).ok_or_else(uncountable)?;
                let is_last =
                    records == 0 || total.zip(seen).is_some_and(|((_, total), seen)| seen >= total);
                let (first, step) =
                    if matches!(self, Self::Offset(_)) { (0, records) } else { (1, 1) };
                let given = page.url.query_pairs().find(|(other, _)| other == name);
                let now: u64 = given.and_then(|(_, value)| value.parse().ok()).unwrap_or(first);
                let next = now.saturating_add(step).to_string();
                return Ok((!is_last).then(|| with_parameter(&page.url, name, &next)));
            }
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
        if let Self::Link(wanted) | Self::Parameter { path: wanted, .. } = self
            && scalars.iter().all(|(path, _)| path != wanted)
            && let Some((path, _)) =
                scalars.iter().find(|(path, _)| strsim::levenshtein(path, wanted) <= 2)
            && at(path).is_some()
            && !path.to_lowercase().contains("prev")
        {
            let problem = format!("the reply has no {wanted:?} for `next`; did you mean {path:?}?");
            return Err(FetchError::permanent(problem));
        }
        let short =
            total.filter(|(_, total)| seen.is_some_and(|seen| seen < *total)).map(|(name, _)| name);
        match short.or_else(|| sign_of_more(page, scalars)) {
            Some(name) => Err(FetchError::permanent(format_args!(
                "the reply's {name:?} says that it has more pages, and it has no link to them; give `next`, as \
                 cursor=PATH, offset={{offset}} or page={{page}}, ask for longer pages, or give `next = \"none\"`"
            ))),
            None => Ok(None),
        }
    }
}

fn is_link(text: &str) -> bool {
    ["http://", "https://", "/"].iter().any(|start| text.starts_with(start)) || text.contains('?')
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
