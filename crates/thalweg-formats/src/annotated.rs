//! What a publisher writes beside a number, or in its place: `<0.05`, `2310 p`, `Ice`.

use crate::{number, quantity, table::trim};

/// The longer ones first, since they start as the shorter do.
const BOUNDS: [&str; 12] = ["<=", ">=", "=<", "<", ">", "≤", "≥", "⩽", "⩾", "＜", "＞", "~"];

/// The letters of statistical offices, such as `p` for provisional. A cell may have several.
const STATISTICAL: &str = "bcdefinprsuvz";
/// Capitals that are no factor (`K`, `M`, `B`), point of the compass or common unit. `E` is nearly
/// always an estimate, and leaves the sign alone if it is east.
const CAPITALS: &str = "EIJPQRUX";
/// Letters that are flags even with no space before them.
const ATTACHED: &str = "eprsEJPRU";

/// Words that say that there is no value, or why, as they are without case, spaces and points.
const CODES: &str = "ice eqp ssn dis rat mnt bkw dry fld pr pmp tst zfl frozen eis trocken glace \
                     gel sec hielo seco nd bdl bld bql lod loq nn nb nm nr ns na nv ka sd t tr trace \
                     m mm x none nil missing nodata novalue notdetected nondetect non-detect \
                     notmeasured notsampled notavailable notreported fehlt lücke keinedaten \
                     manquant sindatos";
/// The limits that a laboratory may name where it does not give them, as in `<LOD`.
const LIMITS: &str = "lod loq lor dl mdl rl mrl ql pql ld lq bg ng nwg";

/// A number with what qualifies it.
pub(crate) struct Annotated<'a> {
    /// A sign such as `<`, or the `E` of an estimate.
    pub(crate) before: &'a str,
    /// The number, and its unit if it has one.
    pub(crate) bare: &'a str,
    pub(crate) after: &'a str,
}

impl<'a> Annotated<'a> {
    pub(crate) fn of(cell: &'a str) -> Option<Self> {
        let estimate = || ["E", "e"].into_iter().find(|letter| cell.starts_with(letter));
        let before = bound(cell).or_else(estimate).unwrap_or_default();
        let rest = trim(&cell[before.len()..]);
        let (bare, after) = split_flags(rest).unwrap_or((rest, ""));
        let has_unit =
            || is_bound(before) && quantity::Quantity::of(bare).is_some_and(|q| !q.unit.is_empty());
        let is_number = bare.len() < cell.len() && (number::spelling(bare).is_some() || has_unit());
        is_number.then_some(Self { before, bare, after })
    }

    /// Whether it is a reading even in a column with no plain number. `4 E` may be a classroom.
    pub(crate) fn is_sure(&self) -> bool {
        let is_spaced_flag = self.before.is_empty() && is_statistical(self.after);
        is_bound(self.before) || is_spaced_flag || self.after.starts_with('*')
    }
}

fn bound(text: &str) -> Option<&'static str> {
    BOUNDS.into_iter().find(|sign| text.starts_with(sign))
}

/// Whether `text` is a sign such as `<`, alone.
pub(crate) fn is_bound(text: &str) -> bool {
    BOUNDS.contains(&text)
}

/// Whether a qualifier says that its value is a limit.
pub(crate) fn starts_with_bound(qualifier: &str) -> bool {
    bound(qualifier).is_some()
}

fn is_statistical(flags: &str) -> bool {
    // A billion and a crore are factors.
    (1..=4).contains(&flags.len())
        && flags.chars().all(|letter| STATISTICAL.contains(letter))
        && (flags == "s" || !quantity::is_unit(flags))
        && !["bn", "cr"].contains(&flags)
}

/// The text up to its last digit and the flags after it, if flags are what follows.
fn split_flags(text: &str) -> Option<(&str, &str)> {
    let (bare, rest) = text.split_at(text.rfind(|c: char| c.is_ascii_digit())? + 1);
    let spaced = trim(rest);
    let flags = spaced.strip_prefix(['(', '[']).and_then(|inner| inner.strip_suffix([')', ']']));
    let flags = flags.unwrap_or(spaced);
    let is_one_of = |letters: &str| flags.len() == 1 && letters.contains(flags);
    let is_flag = if flags.is_empty() {
        false
    } else if flags.chars().all(|sign| "*†‡".contains(sign)) {
        true
    } else if flags.len() < rest.len() {
        is_statistical(flags) || is_one_of(CAPITALS)
    } else {
        is_one_of(ATTACHED)
    };
    is_flag.then_some((bare, flags))
}

/// Whether `cell` is a publisher's word for a value that there is not. Any other text, such as
/// `ERR` or `#REF!`, may hide one that there is.
pub(crate) fn is_code(cell: &str) -> bool {
    if cell.len() > 20 {
        return false;
    }
    let (list, word) = match bound(cell) {
        Some(sign) => (LIMITS, &cell[sign.len()..]),
        None => (CODES, cell),
    };
    let word = word.to_lowercase().replace([' ', '.', '_'], "");
    list.split(' ').any(|code| code == word)
}
