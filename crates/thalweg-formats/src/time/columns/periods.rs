//! A year and a number, as in `2020-03`, where the number may be no month.

use super::{Error, Quoted, Result, Role, find::names_for, mentions};

/// Stops if the first rows' times, each with its line, may be weeks, quarters or years that run over New Year.
pub(super) fn check_months(captions: &[String], texts: &[(u64, String)]) -> Result<()> {
    let pairs: Option<Vec<_>> = texts.iter().map(|(_, text)| year_and_number(text)).collect();
    let (Some(pairs), Some((line, text))) = (pairs, texts.first()) else { return Ok(()) };
    let letters = mentions::letters(&captions.concat());
    // Two letters, as `kw` has, are part of too many other words.
    let is_named = |names: &[&str]| {
        names.iter().any(|name| letters == *name || name.len() > 2 && letters.contains(name))
    };
    let pattern = |year: &str, number: &str| match text.split_once(['-', '/']) {
        Some((first, _)) if first.len() == 4 => format!("\"{year}{}{number}\"", &text[4..5]),
        _ => format!("\"{number}{}{year}\"", &text[text.len() - 5..text.len() - 4]),
    };

    let doubt = if is_named(names_for(Role::Week)) {
        format!("a week; if it is ISO's, give --time-format {}", pattern("%G", "%V"))
    } else if is_named(names_for(Role::Quarter)) && pairs.iter().all(|&(_, number)| number <= 4) {
        "a quarter; if it is, write it as in 2026-Q1".to_owned()
    } else if pairs.iter().all(|&(year, number)| number == (year + 1) % 100)
        && (pairs.iter().any(|pair| *pair != pairs[0])
            || is_named(&["fiscal", "financial", "season", "saison"]))
    {
        "a year that ends in the next; if it is, write the date on which it starts".to_owned()
    } else {
        return Ok(());
    };
    let months = pattern("%Y", "%m");
    let problem =
        format!("{} may be {doubt}. For a month, give --time-format {months}", Quoted(text));
    Err(Error::at(*line, problem))
}

fn year_and_number(text: &str) -> Option<(u16, u16)> {
    let (first, second) = text.split_once(['-', '/'])?;
    let (year, number) = if first.len() == 4 { (first, second) } else { (second, first) };
    Some((year.parse().ok()?, number.parse().ok()?))
        .filter(|_| year.len() == 4 && number.len() <= 2)
}
