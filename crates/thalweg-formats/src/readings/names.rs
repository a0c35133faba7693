//! Columns of numbers whose names say that they are no readings.

use crate::{
    layout::{
        Layout,
        words::{self, Subject},
    },
    number,
    table::Row,
    time::TimeColumns,
};

/// The words of a name in lower case, without what it has in brackets. A capital after a small
/// letter starts a word.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut depth = 0_u32;
    for c in name.chars().take(200) {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        let is_kept = depth == 0 && c.is_alphanumeric();
        if !is_kept || c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        if is_kept {
            spaced.push(c);
        }
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether `name` is that of the one column of values in a long table.
pub(super) fn is_plain_value(name: &str) -> bool {
    const NAMES: &str = "value result obsvalue resultvalue resultmeasurevalue wert messwert ergebnis \
                         valeur résultat resultat valor resultado valore waarde";
    let name = words(name).concat();
    NAMES.split(' ').any(|plain| plain == name)
}

/// Whether `name` is that of the column which says what a long table's values measure.
pub(super) fn is_parameter(name: &str) -> bool {
    const WORDS: &str = "parameter param parm variable analyte characteristic determinand pollutant \
                         metric element indicator";
    words(name).iter().any(|own| WORDS.split(' ').any(|word| word == own))
}

/// Whether a column of this name would hold text, if it held anything.
pub(super) fn is_for_text(name: &str) -> bool {
    const WORDS: &str = "comment comments note notes remarks unit units method description kommentar \
                         einheit commentaire";
    words(name).last().is_some_and(|last| WORDS.split(' ').any(|word| word == last))
}

pub(super) fn is_coordinate(name: &str) -> bool {
    matches!(&*words(name).concat(), "latitude" | "lat" | "longitude" | "lon" | "long")
}

/// Whether a column of this name, with such `text`, tells how far its values have come, and not what they are of.
pub(super) fn is_for_edition(name: &str, text: &str) -> bool {
    const WORDS: &str = "run version release revision batch forecast status provisional preliminary final \
                         approved revised validated raw measured estimated interpolated vorläufig geprüft";
    words(name).iter().chain(&words(text)).any(|own| WORDS.split(' ').any(|word| word == own))
}

/// Whether `name` is one for an identifier of something, which may be the row or its site.
pub(super) fn is_id(name: &str) -> bool {
    const NAMES: [&str; 7] =
        ["objectid", "rowid", "serial", "serialno", "serialnumber", "seriennummer", "mpan"];
    let words = words(name);
    let is_id = |word: &String| ["id", "uuid", "guid", "identifier"].contains(&&**word);
    words.last().is_some_and(is_id)
        || words.first().is_some_and(is_id)
        || NAMES.contains(&&*words.concat())
}

/// Whether the numbers under `name` tell things apart, and measure nothing.
pub(super) fn is_identifier(name: &str) -> bool {
    is_id(name) || words::subject(name) == Some(Subject::Numbered)
}

/// Whether a column only says again a part of its row's time. Its name is not enough: `Day` may be
/// what was used by day, and `Min` a minimum.
pub(super) fn is_part_of_date(layout: &Layout, time: &TimeColumns, column: usize) -> bool {
    let is_within = |least: f64, most: f64| {
        let fits = |cell: &str| cell.parse().is_ok_and(|n: f64| (least..=most).contains(&n));
        mostly(layout, column, |row| fits(row.get(column)))
    };
    let is_whole = || mostly(layout, column, |row| row.get(column).parse::<u16>().is_ok());
    let is_in_time = |row: &Row| {
        let Ok(number) = row.get(column).parse::<u16>() else { return false };
        let text = time.text_of(row);
        let mut groups = text.split(|c: char| !c.is_ascii_digit());
        groups.any(|group| {
            group.parse() == Ok(number)
                || group.len() > 4 && group.contains(&format!("{number:02}"))
        })
    };
    match &*words(layout.columns.name(column)).concat() {
        "year" | "yr" | "yyyy" | "jahr" | "année" | "annee" | "año" | "ano" | "anno" | "jaar"
        | "localyear" | "wateryear" => is_whole() && is_within(1500.0, 2200.0),
        "decimaldate" | "decimalyear" | "yeardecimal" => is_within(1500.0, 2200.0),
        "month" | "monat" | "mois" | "mes" | "mese" | "maand" | "localmonth" | "quarter"
        | "quartal" | "weekday" | "dayofweek" | "dow" | "wochentag" => {
            is_whole() && is_within(0.0, 12.0)
        }
        "week" | "weekofyear" | "woche" | "semaine" | "semana" => {
            is_whole() && is_within(0.0, 53.0)
        }
        "doy" | "dayofyear" | "jday" | "julianday" | "yday" => is_within(0.0, 367.0),
        "day" | "dd" | "dy" | "tag" | "jour" | "día" | "dia" | "giorno" | "dag" | "localday"
        | "dayofmonth" | "mo" | "mon" | "yy" | "hour" | "hh" | "stunde" | "heure" | "hora"
        | "localhour" | "minute" | "second" => mostly(layout, column, is_in_time),
        _ => false,
    }
}

/// Whether nine in ten of the first rows that have something in `column` pass `test`.
fn mostly(layout: &Layout, column: usize, test: impl Fn(&Row) -> bool) -> bool {
    let rows = || layout.sample.iter().filter(|row| !number::is_missing(row.get(column)));
    let passing = rows().filter(|row| test(row)).count();
    passing > 0 && passing * 10 >= rows().count() * 9
}
