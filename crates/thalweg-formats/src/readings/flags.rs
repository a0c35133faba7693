//! Finding the columns that qualify values, and whose each is.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{names, survey::Survey};
use crate::{
    Error,
    error::{Quoted, Result, listed},
    layout::{Columns, Layout},
    notes::Notes,
    number,
};

/// Words that make flags even of whole numbers.
const SURE: &str = "flag flags flg qflag qcflag qc qa qaqc qf qualifier qualifiers qual attributes \
                    qualitycode qualitätsflag qualitaetsflag kennung kennzeichen drapeau bandera vlag";
/// Words that do so with the name of a value, and otherwise only of text.
const LIKELY: &str = "quality status approval grade validity validation qualität qualitaet qualité \
                      qualite calidad qualità kvalitet kwaliteit statut estado güte";
/// Words that may be over remarks, or other things. Alone, only the shortest text is a flag.
const VAGUE: &str = "remark remarks rmk rem code cd symbol symbole sign q f bemerkung vorzeichen";
/// Words that tell nothing of which value a flag is for.
const FILLERS: &str = "data value result measure measurement obs observation level du de la";

/// Text that is longer than this is a remark.
const MAX_FLAG_BYTES: usize = 64;

/// No more columns than this qualify every value.
const MAX_OF_ROW: usize = 8;

/// What `--qualifier` says.
#[derive(Default)]
pub(super) struct Given {
    /// The column that qualifies every value.
    pub(super) of_row: Option<usize>,
    /// Columns that qualify one value each, with that value's column.
    pub(super) pairs: Vec<(usize, usize)>,
    /// Whether no other column is to be taken for one of flags.
    pub(super) is_complete: bool,
}

impl Given {
    pub(super) fn new(option: Option<&str>, columns: &Columns) -> Result<Self> {
        let mut given = Self::default();
        for item in option.iter().flat_map(|list| columns.split_list(list)) {
            let is_header = columns.named(item).is_some();
            if !is_header && item.trim() == "none" {
                given.is_complete = true;
            } else if let Some((flag, value)) = item.split_once('=').filter(|_| !is_header) {
                let flag = columns.find("--qualifier", flag)?;
                given.pairs.push((flag, columns.find("--qualifier", value)?));
            } else if given.of_row.replace(columns.find("--qualifier", item)?).is_some() {
                let problem = "only one column can qualify all values; give the others as COL=OF";
                return Err(Error::Option(format!("--qualifier: {problem}")));
            }
        }
        Ok(given)
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = usize> {
        self.of_row.into_iter().chain(self.pairs.iter().map(|(flag, _)| *flag))
    }
}

/// The columns of flags in a table.
#[derive(Default)]
pub(super) struct Flags {
    pub(super) columns: HashSet<usize>,
    by_value: BTreeMap<usize, Vec<usize>>,
    /// Those that qualify every value.
    of_row: Vec<usize>,
}

impl Flags {
    /// The columns that qualify the values of `column`, from left to right.
    pub(super) fn of(&self, column: usize) -> Vec<usize> {
        let own = self.by_value.get(&column).into_iter().flatten();
        let mut all: Vec<_> = own.chain(&self.of_row).copied().collect();
        all.sort_unstable();
        all
    }

    fn add(&mut self, flag: usize, value: usize) {
        self.columns.insert(flag);
        self.by_value.entry(value).or_default().push(flag);
    }

    pub(super) fn note(&self, columns: &Columns, values: &[usize], notes: &mut Notes) {
        const MAX_NOTED: usize = 20;
        let qualified = values.iter().map(|&value| (value, self.of(value)));
        for (value, flags) in qualified.filter(|(_, flags)| !flags.is_empty()).take(MAX_NOTED) {
            let flags = listed(flags.iter().map(|&flag| columns.name(flag)));
            let choice = format!("{flags} for {}", Quoted(columns.name(value)));
            notes.found("qualifier", choice, "--qualifier, or its name, place and cells");
        }
    }
}

/// Finds flags among the columns that are `free` to be them.
pub(super) struct Finder<'a> {
    pub(super) layout: &'a Layout,
    pub(super) columns: &'a Columns,
    pub(super) survey: &'a Survey,
    pub(super) free: &'a [usize],
    /// The columns that hold readings, or would if they had any. Some may turn out to be flags.
    pub(super) values: &'a [usize],
    /// Whether names count for nothing. A `<` changes what its number means, so it is never lost.
    pub(super) only_signs: bool,
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn is_flag_word(word: &str) -> bool {
    [SURE, LIKELY, VAGUE].iter().any(|list| is_in(list, word))
}

impl Finder<'_> {
    pub(super) fn find(&self, given: &Given) -> Result<Flags> {
        let mut flags = Flags::default();
        given.pairs.iter().for_each(|&(flag, value)| flags.add(flag, value));
        if given.is_complete {
            return Ok(flags);
        }
        let mut by_stem: HashMap<String, Vec<usize>> = HashMap::new();
        for &value in self.values {
            by_stem.entry(names::words(self.columns.name(value)).concat()).or_default().push(value);
        }

        // Columns of one name, as `Flag` and `Flag (2)` are, stand on the same side of their values.
        let mut unnamed: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for &column in self.free {
            let profile = &self.survey.columns[column];
            let words = names::words(self.columns.name(column));
            let is_signs = profile.has_bounds && !profile.is_numeric();
            if !is_signs && (self.only_signs || !self.has_cells_of_flags(column)) {
                continue;
            }
            if let Some(value) = self.named_value(column, &words, &by_stem) {
                flags.add(column, value);
            } else if is_signs || self.is_named_as_flags(column, &words) {
                unnamed.entry(words.concat()).or_default().push(column);
            }
        }
        flags.columns.extend(unnamed.values().flatten());
        let mut values = self.values.to_vec();
        values.retain(|value| !flags.columns.contains(value));
        values.sort_unstable();
        for group in unnamed.values() {
            self.place(group, &values, &mut flags)?;
        }
        Ok(flags)
    }

    /// Whether a column has short text, whole numbers, or nothing.
    fn has_cells_of_flags(&self, column: usize) -> bool {
        let profile = &self.survey.columns[column];
        let is_whole = |cell: &str| {
            number::spelling(cell).is_none()
                || cell.strip_suffix(".0").unwrap_or(cell).parse::<i32>().is_ok()
        };
        profile.longest_text <= MAX_FLAG_BYTES
            && profile.unit(self.columns.name(column)).is_none()
            && (!profile.is_numeric()
                || self.layout.sample.iter().all(|row| is_whole(row.get(column))))
    }

    /// The value whose name, with words for a flag before or after it, is that of `column`.
    fn named_value(
        &self,
        column: usize,
        words: &[String],
        by_stem: &HashMap<String, Vec<usize>>,
    ) -> Option<usize> {
        let is_numeric = self.survey.columns[column].is_numeric();
        let is_for_flags = |words: &[String]| {
            // `Temp F` beside `Temp` is in Fahrenheit, and `Rain Q` a discharge.
            let is_telling = |word: &String| {
                is_flag_word(word) && !(is_numeric && ["f", "q"].contains(&&**word))
            };
            words.iter().any(is_telling)
                && words.iter().all(|word| is_flag_word(word) || is_in(FILLERS, word))
        };
        let splits = (1..words.len()).map(|at| words.split_at(at));
        let stems = splits.flat_map(|(start, end)| {
            let is_code = start == ["q"] && self.columns.name(column).starts_with("Q_");
            let prefixed = (is_for_flags(start) || is_code).then(|| end.concat());
            is_for_flags(end).then(|| start.concat()).into_iter().chain(prefixed)
        });
        let alike = stems.filter_map(|stem| by_stem.get(&stem)).next_back()?;
        // Of `Temp (air)` and `Temp (water)`, the one that it follows.
        let before = alike.partition_point(|&value| value < column);
        Some(alike[before.saturating_sub(1)]).filter(|&value| value != column)
    }

    /// Whether a name is one for flags and nothing else.
    fn is_named_as_flags(&self, column: usize, words: &[String]) -> bool {
        let profile = &self.survey.columns[column];
        let words = match words {
            // The number that pandas gives a repeated name.
            [name @ .., count] if count.parse::<u8>().is_ok() => name,
            _ => words,
        };
        let has = |list| words.iter().any(|word| is_in(list, word));
        let is_short_remark = words.iter().any(|word| word.starts_with("r") && is_in(VAGUE, word))
            && profile.numbers == 0
            && profile.longest_text <= 2;
        words.iter().all(|word| is_flag_word(word) || is_in(FILLERS, word))
            && (has(SURE)
                || has(LIKELY) && (has(VAGUE) || !profile.is_numeric())
                || is_short_remark)
    }

    /// Gives columns whose names do not say whose they are to the `values` that they stand beside.
    fn place(&self, group: &[usize], values: &[usize], flags: &mut Flags) -> Result<()> {
        let (Some(&first), Some(&last)) = (values.first(), values.last()) else {
            // With nothing to qualify, numbers under such a name are the readings.
            group.iter().for_each(|flag| _ = flags.columns.remove(flag));
            return Ok(());
        };
        let before = |flag: usize| values[..values.partition_point(|&v| v < flag)].last().copied();
        let after = |flag: usize| values.get(values.partition_point(|&v| v < flag)).copied();
        let is_value = |column: usize| values.binary_search(&column).is_ok();
        let all_follow = group.iter().all(|&flag| flag > 0 && is_value(flag - 1));
        let all_lead = group.iter().all(|&flag| is_value(flag + 1));
        let signs = group.iter().copied().find(|&flag| self.survey.columns[flag].has_bounds);
        let is_result = |&value: &usize| names::is_plain_value(self.columns.name(value));
        let mut results = values.iter().copied().filter(is_result);

        if let (&[flag], Some(result), None) = (group, results.next(), results.next()) {
            flags.add(flag, result);
        } else if let Some(flag) = signs.filter(|_| values.len() > 1 && all_follow == all_lead) {
            return Err(self.unplaced(flag, after(flag).unwrap_or(last)));
        } else if let (&[flag], None) = (group, signs)
            && (flag < first || flag > last)
            && flags.of_row.len() < MAX_OF_ROW
        {
            flags.of_row.push(flag);
        } else {
            // By custom a flag follows its value, and a sign may stand on either side.
            let leads = group[0] < first || signs.is_some() && all_lead;
            for &flag in group {
                let value = if leads { after(flag) } else { before(flag) };
                flags.add(flag, value.unwrap_or(last));
            }
        }
        Ok(())
    }

    fn unplaced(&self, flag: usize, likely: usize) -> Error {
        let line = self.survey.columns[flag].texts.first.as_ref().map_or(1, |(line, _)| *line);
        let spelt = |column: usize| match self.columns.name(column) {
            name if name.contains([',', '=']) => (column + 1).to_string(),
            name => name.to_owned(),
        };
        Error::at(
            line,
            format!(
                "column {} has signs such as \"<\", and nothing shows which values they are for; if \
                 for {}, give --qualifier {}",
                Quoted(self.columns.name(flag)),
                Quoted(self.columns.name(likely)),
                Quoted(&format!("{}={}", spelt(flag), spelt(likely))),
            ),
        )
    }
}
