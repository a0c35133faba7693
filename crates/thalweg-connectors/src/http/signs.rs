//! The ways in which APIs say that there are more pages.

use serde_json::Value;

use super::page::Page;

/// Absent for the ways in which APIs say that there is none.
pub(super) fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) if number.as_f64() > Some(0.0) => Some(number.to_string()),
        _ => None,
    }
}

/// The last step of a path, in lower-case letters alone.
fn word_of(path: &str) -> String {
    let last = path.rsplit('.').next().unwrap_or_default();
    last.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_lowercase()
}

pub(super) fn names_the_next(path: &str) -> bool {
    const ENDS: [&str; 13] = [
        "",
        "link",
        "url",
        "uri",
        "page",
        "pagelink",
        "pageurl",
        "pageuri",
        "recordsurl",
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
pub(super) fn sign_of_more<'a>(page: &Page, scalars: &'a [(String, Value)]) -> Option<&'a str> {
    if header(page, "x-next-page").is_some() {
        return Some("x-next-page");
    }
    let number = |words: &[&str]| {
        let (_, value) = scalars.iter().find(|(path, _)| words.contains(&&*word_of(path)))?;
        text_of(value)?.parse::<u64>().ok()
    };
    let is_sign = |(path, value): &&(String, Value)| match &*word_of(path) {
        "hasmore" | "hasnext" | "hasnextpage" | "exceededtransferlimit" => *value == true,
        "last" | "done" | "islast" => *value == false,
        // One that is a number or a zone's is no cursor.
        "offset" => value
            .as_str()
            .is_some_and(|text| text.len() > 8 && text.starts_with(char::is_alphabetic)),
        "pages" | "totalpages" | "lastpage" | "pagecount" => {
            number(&["page", "currentpage"]).is_some_and(|page| Some(page) < value.as_u64())
        }
        _ => names_the_next(path) && text_of(value).is_some(),
    };
    scalars.iter().find(is_sign).map(|(path, _)| &**path)
}

fn header<'a>(page: &'a Page, name: &str) -> Option<&'a str> {
    page.headers.get(name)?.to_str().ok().map(str::trim).filter(|text| !text.is_empty())
}

/// How many records all the pages are said to have, and what says so.
pub(super) fn stated_total<'a>(
    page: &Page,
    scalars: &'a [(String, Value)],
) -> Option<(&'a str, u64)> {
    const WORDS: &str = "total count found totalcount totalrecords totalresults totalelements totalitems \
                         totalsize numbermatched odatacount iotcount";
    let in_headers = ["x-total-count", "x-total", "content-range"]
        .into_iter()
        .filter_map(|name| Some((name, header(page, name)?)))
        .filter(|(_, text)| !text.starts_with("bytes"))
        .filter_map(|(name, text)| Some((name, text.rsplit('/').next()?.parse().ok()?)));
    let named =
        scalars.iter().filter(|(path, _)| WORDS.split(' ').any(|word| word == word_of(path)));
    let in_body = named.filter_map(|(path, value)| Some((&**path, text_of(value)?.parse().ok()?)));
    // Where there are two, one counts this page alone.
    in_headers.chain(in_body).max_by_key(|(_, total)| *total)
}
