//! What the words in headers and footers usually mean.

use unicode_normalization::UnicodeNormalization;

/// A name as it is kept: in one Unicode form, with single spaces between its words.
pub(crate) fn tidied(name: &str) -> String {
    let words =
        name.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").nfc().collect()
}

/// A name as it is compared: without case, spacing or the differences between Unicode's forms.
pub(crate) fn folded(name: &str) -> String {
    if name.is_ascii() {
        return name.split_whitespace().collect::<String>().to_ascii_lowercase();
    }
    // Through upper case, so that "ß" meets "SS" and "µ" its Greek twin.
    let letters = name.nfkc().filter(|c| !c.is_whitespace());
    letters.flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfkc().collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

/// Whether `name` is one for a date or a time.
pub(crate) fn is_time_word(name: &str) -> bool {
    const STEMS: [&str; 7] = ["yyyymm", "date", "time", "datum", "zeit", "stamp", "fecha"];
    const WHOLE: [&str; 22] = [
        "ts", "dt", "epoch", "unix", "when", "period", "day", "month", "year", "yy", "yyyy", "yr",
        "hour", "tag", "monat", "jahr", "jour", "heure", "hora", "tijd", "tid", "dato",
    ];
    name.len() <= 60
        && words(name).any(|word| {
            WHOLE.contains(&&*word)
                || STEMS.iter().any(|stem| word.starts_with(stem) || word.ends_with(stem))
        })
}

/// Whether `name` is the plain one for a row's own date or time, with no word of what else it is
/// of.
pub(crate) fn is_plain_time_word(name: &str) -> bool {
    const NAMES: [&str; 7] = ["date", "time", "datetime", "timestamp", "datum", "zeit", "uhrzeit"];
    NAMES.contains(&&*folded(name))
}

/// Whether `name` is for when something happened within the row's period, as `Time of max` is.
pub(crate) fn is_time_of_something(name: &str) -> bool {
    const THINGS: [&str; 10] =
        ["max", "min", "peak", "gust", "high", "low", "sunrise", "sunset", "maximum", "minimum"];
    words(name.split(['(', '[']).next().unwrap_or(name)).any(|word| THINGS.contains(&&*word))
}

/// Whether `name` is for the start of the row's period.
pub(crate) fn is_start_word(name: &str) -> bool {
    has_bound(name, &["start", "begin", "from", "von", "beginn", "anfang", "début", "inicio"])
}

/// Whether `name` is for the end of the row's period.
pub(crate) fn is_end_word(name: &str) -> bool {
    has_bound(name, &["end", "stop", "to", "until", "bis", "ende", "fin"])
}

/// Whether `name` has one of `bounds` as a word, or joined to one for a time as in `EndDate`.
fn has_bound(name: &str, bounds: &[&str]) -> bool {
    let joins = |word: &str, bound: &str| {
        let rest = word.strip_prefix(bound).or(word.strip_suffix(bound));
        rest.is_some_and(|rest| rest.is_empty() || is_plain_time_word(rest))
    };
    words(name).any(|word| bounds.iter().any(|bound| joins(&word, bound)))
}

/// Whether numbers under `name` that could be times are. Those under `uptime` are not.
pub(crate) fn is_instant_word(name: &str) -> bool {
    const ENDS: [&str; 6] = ["date", "datum", "stamp", "epoch", "created", "updated"];
    let is_dated = words(name).any(|word| ENDS.iter().any(|end| word.ends_with(end)));
    is_dated || is_start_word(name) || is_end_word(name)
}

/// Whether `name` is one for where a row's readings were taken.
pub(crate) fn is_site_word(name: &str) -> bool {
    words(name).any(|word| {
        ["site", "station", "sensor", "location"].iter().any(|stem| word.starts_with(stem))
    })
}

/// How a name says what a row's readings are of: a site, a variable, or their unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    /// Numbers under it would be readings, as under `sensor`, but text is a name.
    Named,
    /// Numbers under it are names too, as under `station` and `sensor_id`.
    Numbered,
}

/// Whether `name` is one for a subject. `Station name` is, and `station remarks` is not.
pub(crate) fn subject(name: &str) -> Option<Subject> {
    const PLACES: [&str; 8] =
        ["site", "station", "stations", "stn", "messstelle", "poste", "meetpunt", "ean"];
    const THINGS: &str = "sensor location entity device logger meter channel tag well gauge gage \
                          city country region parameter param parm variable analyte characteristic \
                          determinand pollutant metric field measurement element series indicator \
                          symbol ticker unit units uom einheit river lake borehole piezometer \
                          buoy probe estacion estación stazione standort locatie measure abbr \
                          abbreviation contador compteur zähler";
    const NUMBERS: [&str; 9] =
        ["identifier", "identificatie", "number", "nummer", "code", "id", "no", "nr", "cd"];
    const NAMES: [&str; 5] = ["name", "nm", "label", "type", "description"];

    // What is in brackets is a unit or a remark, and a capital starts a word as a space does.
    let mut spaced = String::new();
    for c in name.chars().take(100).take_while(|c| !matches!(c, '(' | '[')) {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    let mut all: Vec<_> = words(&spaced).collect();
    let last = all.pop()?;
    let is_listed = |word: &str| PLACES.contains(&word) || THINGS.split(' ').any(|one| one == word);
    let is_thing = |word: &str| is_listed(word) || word.strip_suffix('s').is_some_and(is_listed);
    let ends_in = |ends: &[&str]| {
        ends.iter().filter_map(|end| last.strip_suffix(end)).any(|rest| match rest {
            "" => all.last().is_some_and(|word| is_thing(word)),
            _ => is_thing(rest),
        })
    };
    // As in `NUM_POSTE` and `code_station`. `Num stations` would be a count.
    let starts_with_number = matches!(&all[..], [first] if ["num", "code", "id"].contains(&&**first))
        && PLACES.contains(&&*last)
        && !last.ends_with('s');
    if starts_with_number || ends_in(&NUMBERS) || all.is_empty() && PLACES.contains(&&*last) {
        return Some(Subject::Numbered);
    }
    (is_thing(&last) || ends_in(&NAMES) || all.is_empty() && last == "name")
        .then_some(Subject::Named)
}

/// Whether `name` is one for the zone of the row's time.
pub(crate) fn is_zone_word(name: &str) -> bool {
    let joined: String = words(name).collect();
    ["timezone", "utcoffset", "zeitzone"].iter().any(|word| joined.contains(word))
        || words(name).any(|word| word == "tz")
}

/// Whether `name` is one for the number of the row. `NO` is a gas, and an index may be a price.
pub(crate) fn is_row_counter(name: &str) -> bool {
    const NAMES: [&str; 16] = [
        "#",
        "record",
        "recno",
        "recordno",
        "recordno.",
        "recordnumber",
        "record_number",
        "row",
        "rowno",
        "rownum",
        "rownumber",
        "row_number",
        "no.",
        "nr",
        "nr.",
        "unnamed:0",
    ];
    NAMES.contains(&&*folded(name))
}

/// Whether `label` starts a row that sums up the others.
pub(crate) fn is_summary(label: &str) -> bool {
    const WORDS: [&str; 27] = [
        "total",
        "totals",
        "subtotal",
        "sum",
        "mean",
        "average",
        "avg",
        "median",
        "min",
        "minimum",
        "max",
        "maximum",
        "count",
        "std",
        "stdev",
        "stddev",
        "deviation",
        "rows",
        "records",
        "summe",
        "gesamt",
        "mittel",
        "mittelwert",
        "anzahl",
        "moyenne",
        "somme",
        "promedio",
    ];
    words(label).any(|word| WORDS.contains(&&*word))
}

/// Whether `cell` gives a unit or a format, as the row under a header does.
pub(super) fn is_unit(cell: &str) -> bool {
    const UNITS: [&str; 30] = [
        "m", "cm", "mm", "km", "ft", "in", "s", "c", "f", "k", "v", "volts", "pa", "hpa", "kpa",
        "mbar", "kg", "degc", "degf", "cfs", "ppm", "ntu", "utc", "ts", "rn", "unit", "units",
        "yr", "mo", "-",
    ];
    let lower = cell.to_lowercase();
    UNITS.contains(&&*lower)
        || is_width_and_type(cell)
        || cell.starts_with(['[', '(', '°', '%'])
        || cell.contains('/') && cell.len() <= 6
        || lower.starts_with(['y', 'd', 'm', 'h'])
            && ["-mm", "/mm", ".mm", "/dd", ":mm"].iter().any(|part| lower.contains(part))
            && !is_time_word(&lower.replace('y', ""))
}

/// The same, and also for rarer units, which count only where a row of names is there too.
pub(super) fn is_any_unit(cell: &str) -> bool {
    const WORDS: &str = "meter meters metre metres feet inches celsius fahrenheit kelvin percent \
                         degrees deg volt knots psu ppt cumecs counts mbars dbar";
    let is_short = cell.chars().count() <= 12;
    let lower = cell.to_lowercase();
    is_unit(cell)
        || is_short
            && (cell.contains(['/', '^', '°', 'º', '%', '²', '³', 'µ'])
                && !cell.contains([' ', '(', '[', '_']))
        || is_short && ["deg ", "deg_", "degree"].iter().any(|start| lower.starts_with(start))
        || WORDS.split(' ').any(|word| word == lower)
        || cell.starts_with(char::is_alphabetic)
            && crate::quantity::Quantity::of(&format!("1 {cell}")).is_some()
}

/// Whether `cell` describes its column as `14n` does: fourteen wide, and numeric.
pub(super) fn is_width_and_type(cell: &str) -> bool {
    cell.strip_suffix(['s', 'n', 'd']).is_some_and(|width| width.parse::<u8>().is_ok())
}
