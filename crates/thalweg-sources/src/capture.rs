//! The part of a watched path that names its source, as in `stations/{source}/*.csv`.

use std::path::is_separator;

use glob::{MatchOptions, Pattern};

use crate::Error;

pub(crate) const PLACEHOLDER: &str = "{source}";

/// Loggers and Windows write `.DAT` for `.dat`.
pub(crate) const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: false,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// The glob on each side of the placeholder.
#[derive(Clone, Debug)]
pub(crate) struct Capture {
    before: Pattern,
    after: Pattern,
}

impl Capture {
    /// Absent if the glob has no placeholder.
    pub(crate) fn of(glob: &str) -> Result<Option<Self>, Error> {
        let Some((before, after)) = glob.split_once(PLACEHOLDER) else { return Ok(None) };
        if after.contains(PLACEHOLDER) {
            return Err(Error::option("it may hold {source} only once"));
        }
        if before.ends_with('*') || after.starts_with('*') {
            return Err(Error::option("a * beside {source} leaves it open where the name ends"));
        }
        let pattern = |side| Pattern::new(side).map_err(Error::option);
        Ok(Some(Self { before: pattern(before)?, after: pattern(after)? }))
    }

    /// What stands for the placeholder in a `path` that the glob matches.
    pub(crate) fn in_path<'a>(&self, path: &'a str) -> Result<&'a str, String> {
        let places = || path.char_indices().map(|(at, _)| at).chain([path.len()]);
        // On its own, `**/` also matches a path that ends in the middle of a name.
        let begins_a_name = self.before.as_str().ends_with(is_separator);
        let starts = places()
            .filter(|&at| !begins_a_name || at == 0 || path[..at].ends_with(is_separator))
            .filter(|&at| self.before.matches_with(&path[..at], MATCHING));
        let ends: Vec<_> =
            places().filter(|&at| self.after.matches_with(&path[at..], MATCHING)).collect();
        let mut ways: Vec<_> = starts
            .flat_map(|start| ends.iter().map(move |&end| (start, end)))
            .filter(|&(start, end)| start < end && !path[start..end].contains(is_separator))
            .collect();
        // In `mill_race_2026_03.csv`, the name ends where the year begins. Any other guess could put two
        // stations into one source.
        let is_before_a_year = |&(_, end): &(usize, usize)| {
            let digits = path[end..].trim_start_matches(['_', '-', '.', ' ']);
            digits
                .get(..4)
                .and_then(|year| year.parse().ok())
                .is_some_and(|year| (1970..2100).contains(&year))
        };
        if ways.len() > 1 && ways.iter().filter(|way| is_before_a_year(way)).count() == 1 {
            ways.retain(is_before_a_year);
        }
        match ways[..] {
            [(start, end)] => Ok(&path[start..end]),
            [] => Err("nothing in its path stands for {source}".to_owned()),
            [first, .., last] => Err(format!(
                "{{source}} may be {:?} or {:?}; spell out more of the name in `path`, as in \
                 {{source}}_[0-9][0-9].csv",
                &path[first.0..first.1],
                &path[last.0..last.1],
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_captured_only_where_one_way_fits() {
        for (glob, path, name) in [
            ("{source}/*.csv", "weir/a.CSV", Some("weir")),
            ("{source}/**/*.csv", "mühle/2026/03/a.csv", Some("mühle")),
            ("**/{source}/*.csv", "north/weir/a.csv", Some("weir")),
            ("site-{source}.dat", "SITE-07.DAT", Some("07")),
            ("{source}_*.csv", "weir_hourly.csv", Some("weir")),
            ("{source}_*.csv", "st_01_2026_03_01.csv", Some("st_01")),
            ("{source}_*.csv", "mill_race_hourly.csv", None),
            ("{source}_*.csv", "st_2001_2026.csv", None),
            ("{source}_*.csv", "_a.csv", None),
        ] {
            assert_eq!(Capture::of(glob).unwrap().unwrap().in_path(path).ok(), name, "{path}");
        }
    }
}
