//! Any table, written in any dialect, reads back the same. Any bytes at all give an answer.

use chrono::{DateTime, TimeDelta, Utc};
use proptest::{
    collection::{btree_set, vec},
    option,
    prelude::*,
    sample::{Index, select},
};

use crate::{archives::zip, encodings::gzip, *};

const NAMES: [&str; 3] = ["stage", "Débit", "air_°C"];

/// Minutes from the first row, and hundredths in each column.
type Table = Vec<(i64, Vec<Option<i32>>)>;

#[derive(Clone, Debug)]
struct Dialect {
    delimiter: &'static str,
    /// The decimal mark and the mark between thousands.
    marks: (&'static str, &'static str),
    time: &'static str,
    missing: &'static str,
    above: &'static str,
    has_units: bool,
    footer: &'static str,
    ending: &'static str,
    encoding: &'static str,
    quotes_all: bool,
    is_trailing: bool,
    is_reversed: bool,
    time_is_last: bool,
}

fn dialect() -> impl Strategy<Value = Dialect> {
    let text = (
        select(&[",", ";", "\t", "|", " ; ", "   "][..]),
        select(&[(".", ""), (",", ""), (".", ","), (",", "."), (",", "\u{A0}")][..]),
        select(
            &[
                "%FT%TZ",
                "%F %R",
                "%d.%m.%Y %R",
                "%-m/%-d/%Y %-I:%M %p",
                "%d %b %Y %T",
                "%s",
                "%Y%m%d%H%M",
            ][..],
        ),
        select(&["", "NA", "-"][..]),
        select(
            &["", "Weir gauge\n\n", "# a, b; c\n#\n", "Station: 17\nSaved 2026-04-01, 12:00\n"][..],
        ),
        select(&["", "\n", "End of data\n"][..]),
        select(&["\n", "\r\n", "\r"][..]),
        select(&["utf-8", "bom", "utf-16", "1252", "gzip", "padded gzip", "zip"][..]),
    );
    (text, any::<[bool; 5]>()).prop_map(|(text, flags)| {
        let (delimiter, marks, time, missing, above, footer, ending, encoding) = text;
        let [has_units, quotes_all, is_trailing, is_reversed, time_is_last] = flags;
        let missing = if delimiter == "   " && missing.is_empty() { "NaN" } else { missing };
        Dialect {
            delimiter,
            marks,
            time,
            missing,
            above,
            has_units,
            footer,
            ending,
            encoding,
            quotes_all,
            is_trailing,
            is_reversed,
            time_is_last,
        }
    })
}

/// The first row is whole, and on a day that cannot be a month.
fn table() -> impl Strategy<Value = Table> {
    (1..=NAMES.len(), btree_set(1..90_000_i64, 0..6)).prop_flat_map(|(width, minutes)| {
        let value = prop_oneof![-999..999_i32, any::<i32>()];
        let rest = vec(vec(option::weighted(0.8, value.clone()), width), minutes.len());
        (vec(value.prop_map(Some), width), rest).prop_map(move |(first, rest)| {
            [(0, first)].into_iter().chain(minutes.iter().copied().zip(rest)).collect()
        })
    })
}

fn instant(minutes: i64) -> DateTime<Utc> {
    "2026-03-13T00:00:00Z".parse::<DateTime<Utc>>().unwrap() + TimeDelta::minutes(minutes)
}

impl Dialect {
    fn number(&self, hundredths: i32) -> String {
        let whole = (hundredths.unsigned_abs() / 100).to_string();
        let groups: Vec<_> =
            whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        let (sign, fraction) =
            (if hundredths < 0 { "-" } else { "" }, hundredths.unsigned_abs() % 100);
        format!("{sign}{}{}{fraction:02}", groups.join(self.marks.1), self.marks.0)
    }

    fn line(&self, time: String, values: impl Iterator<Item = String>) -> String {
        let mut cells: Vec<_> = values.collect();
        cells.insert(if self.time_is_last { cells.len() } else { 0 }, time);
        for cell in cells.iter_mut().filter(|cell| self.quotes_all || cell.contains(self.delimiter))
        {
            *cell = format!("\"{cell}\"");
        }
        cells.join(self.delimiter) + if self.is_trailing { self.delimiter } else { "" } + "\n"
    }

    fn write(&self, table: &Table) -> Vec<u8> {
        let names = &NAMES[..table[0].1.len()];
        let mut text = self.above.to_owned()
            + &self.line("time".into(), names.iter().map(|name| name.to_string()));
        if self.has_units {
            text += &self.line("UTC".into(), names.iter().map(|_| "m3/s".into()));
        }
        let row = |(minutes, values): &(i64, Vec<Option<i32>>)| {
            let values =
                values.iter().map(|value| value.map_or(self.missing.into(), |v| self.number(v)));
            self.line(instant(*minutes).format(self.time).to_string(), values)
        };
        text.extend(if self.is_reversed {
            table.iter().rev().map(row).collect::<Vec<_>>()
        } else {
            table.iter().map(row).collect()
        });
        self.encode(text)
    }

    /// A row for each name and a column for each time, with one more so that there are two.
    fn write_across(&self, table: &Table) -> Vec<u8> {
        let mut table = table.clone();
        table.push((90_000, vec![None; table[0].1.len()]));
        if self.is_reversed {
            table.reverse();
        }
        let own = Self { time_is_last: false, ..self.clone() };
        let times = table.iter().map(|(minutes, _)| instant(*minutes).format("%FT%TZ").to_string());
        let mut text = self.above.to_owned() + &own.line("name".into(), times);
        for (column, name) in NAMES[..table[0].1.len()].iter().enumerate() {
            let cell = |value: Option<i32>| value.map_or(self.missing.into(), |v| self.number(v));
            text += &own.line(name.to_string(), table.iter().map(|row| cell(row.1[column])));
        }
        self.encode(text)
    }

    fn write_json(&self, table: &Table, form: &str) -> Vec<u8> {
        let names = [&["time"], &NAMES[..table[0].1.len()]].concat();
        let row = |(minutes, values): &(i64, Vec<Option<i32>>)| -> Vec<Value> {
            let values = values.iter().map(|value| json!(value.map(|v| f64::from(v) / 100.0)));
            [json!(instant(*minutes).to_rfc3339())].into_iter().chain(values).collect()
        };
        let rows: Vec<_> = table.iter().map(row).collect();
        let named = |cells: Vec<Value>| Value::from_iter(names.iter().copied().zip(cells));
        let column = |at| rows.iter().map(|row: &Vec<Value>| row[at as usize].clone()).collect();
        let records = match form {
            "objects" => rows.iter().cloned().map(named).collect(),
            "columns" => named((0..names.len() as u32).map(column).collect()),
            _ => json!({"columns": names, "rows": rows}),
        };
        let document = json!({"count": 7, "made": "2026-06-01", "result": records});
        let text = if self.quotes_all { format!("{document:#}") } else { document.to_string() };
        Self { footer: "", ..self.clone() }.encode(text)
    }

    fn encode(&self, text: String) -> Vec<u8> {
        let text = (text + self.footer).replace('\n', self.ending);
        match self.encoding {
            "bom" => format!("\u{FEFF}{text}").into_bytes(),
            "utf-16" => {
                format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            "1252" => encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
            "gzip" => gzip(text.as_bytes()),
            "padded gzip" => [gzip(text.as_bytes()), vec![0; 512]].concat(),
            "zip" => zip(&[("table", text.as_bytes())]),
            _ => text.into_bytes(),
        }
    }
}

const SHAPES: [&str; 7] = ["long", "long", "long", "across", "objects", "columns", "rows"];

/// The file, and the options that it needs.
fn write(table: &Table, dialect: &Dialect, shape: &str) -> (Vec<u8>, Value) {
    match shape {
        "long" => (dialect.write(table), json!({})),
        "across" => (dialect.write_across(table), json!({"site": "name"})),
        form => (dialect.write_json(table, form), json!({})),
    }
}

/// Whatever is read must be fit to store.
fn assert_sound(file: &[u8]) {
    if let Ok(parsed) = parse(file, json!({"zone": "Europe/Berlin"})) {
        thalweg_ingest::stamp(&mut parsed.into_pass(thalweg_formats::Window::File).unwrap())
            .unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(ProptestConfig::default().cases * 4))]

    #[test]
    fn any_table_in_any_dialect_reads_back_the_same(table in table(), dialect in dialect(), shape in select(&SHAPES[..])) {
        let (file, options) = write(&table, &dialect, shape);
        let shown = String::from_utf8_lossy(&file);
        let mut parsed = parse(&file, options).map_err(|error| TestCaseError::fail(format!("{error}\n{shown}")))?;
        parsed.series.sort_by_key(|series| NAMES.iter().position(|name| series.name[2..].starts_with(name)));
        prop_assert_eq!(parsed.series.len(), table[0].1.len(), "{}", shown);
        for (column, series) in parsed.series.iter().enumerate() {
            let written = table.iter().filter_map(|(at, values)| Some((instant(*at), f64::from(values[column]?) / 100.0)));
            let read: Vec<_> = series.readings.iter().map(|reading| (reading.time, reading.value)).collect();
            prop_assert_eq!((series.name[2..].trim_end_matches("/value"), read), (NAMES[column], written.collect()), "{}", shown);
            prop_assert!(series.dropped_times.is_empty());
        }
    }

    #[test]
    fn arbitrary_bytes_never_panic(
        bytes in vec(any::<u8>(), 0..200),
        text in "([0-9]{1,4}|[-/.,;:#\"{} \t\n]|time|year|Mar|T|PM|é|日){0,40}",
    ) {
        assert_sound(&bytes);
        assert_sound(text.as_bytes());
        assert_sound(format!("[{{{text}}}]").as_bytes());
        assert_sound(format!("year,Jan,Feb,Mar\n2026,1,2,3\n{text}").as_bytes());
    }

    #[test]
    fn damaged_files_never_panic(table in table(), dialect in dialect(), shape in select(&SHAPES[..]), damage in vec(any::<(Index, Index)>(), 1..4)) {
        let (mut file, _) = write(&table, &dialect, shape);
        for (to, from) in damage {
            let (to, from) = (to.index(file.len()), from.index(file.len()));
            file[to] = file[from];
        }
        assert_sound(&file);
    }
}
