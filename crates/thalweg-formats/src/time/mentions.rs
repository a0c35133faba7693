//! Noticing that a file names a zone which is not read, such as `CST`, so that no default is taken
//! in its place.

use crate::layout::words;

/// The words of `text` that seem to be abbreviations of zones.
pub(super) fn abbreviations(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic()).filter(|word| is_abbreviation(word))
}

/// Nearly all of them end in T, for "time".
fn is_abbreviation(word: &str) -> bool {
    const OTHERS: [&str; 14] = [
        "UTC", "GMT", "CET", "EET", "MEZ", "MESZ", "MSK", "MSD", "WIB", "WITA", "HNE", "HAE", "ET",
        "PT",
    ];
    const WORDS: [&str; 24] = [
        "START", "FIRST", "LAST", "EVENT", "VISIT", "SHIFT", "SENT", "UNIT", "TEXT", "INT",
        "FLOAT", "DAT", "OUT", "SET", "TEST", "POST", "HOST", "CAST", "ZEIT", "SAT", "SEPT", "OCT",
        "OKT", "AOUT",
    ];
    if !(2..=5).contains(&word.len()) {
        return false;
    }
    let upper = word.to_ascii_uppercase();
    if OTHERS.contains(&&*upper) {
        return word.len() > 2 || word == upper;
    }
    // In lower case, as in `time_cst`, only standard and daylight time stand out from words.
    let ends_so = if word == upper {
        word.ends_with('T')
    } else {
        upper.ends_with("ST") || upper.ends_with("DT")
    };
    word.len() > 2 && ends_so && !WORDS.contains(&&*upper)
}

/// Whether `word` is a well-known abbreviation that does not tell the offset: it has several
/// meanings, or it means local time.
pub(super) fn is_unclear(word: &str) -> bool {
    const UNCLEAR: [&str; 16] = [
        "CST", "BST", "IST", "AST", "ADT", "GST", "SST", "NST", "NDT", "LST", "LDT", "ACST",
        "ACDT", "AWST", "SAST", "MEST",
    ];
    UNCLEAR.contains(&word)
}

/// Whether `name` is one for a zone or an offset from UTC, as a column's or a setting's.
pub(super) fn is_zone_name(name: &str) -> bool {
    const STEMS: &str = "gmtoffset offsetutc offsetgmt offsetfromutc offsetfromgmt offsettoutc \
                         zeitbezug fuseau zonahoraria husohorario fusoorario fusohor tijdzone \
                         tidszon tidssone aikavyöhyke";
    let letters = letters(name);
    words::is_zone_word(name) || STEMS.split(' ').any(|stem| letters.contains(stem))
}

/// The letters of a name, in lower case.
pub(super) fn letters(name: &str) -> String {
    name.chars().take(200).filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect()
}

/// Whether a header gives an offset that changes in summer, as `UTC+1/+2` does. It does not say on which days.
pub(super) fn has_changing_offset(header: &str) -> bool {
    let compact = header.to_uppercase().replace(' ', "").replace("GMT", "UTC");
    let Some((_, rest)) = compact.split_once("UTC") else { return false };
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || "+-:.".contains(c));
    let second = rest.strip_prefix('/').map(|second| second.trim_start_matches("UTC"));
    second
        .is_some_and(|second| second.starts_with(|c: char| c.is_ascii_digit() || "+-".contains(c)))
        || rest.contains("WITHDST")
}
