//! Names and bounds as PostgreSQL's text, which cannot hold a NUL or a stray byte.

use thalweg_log::Pattern;

/// Text that sorts among names as `text` does. No name holds a control character, so one is as good
/// as another.
pub(crate) fn bound(text: &str) -> String {
    text.split_once('\0').map_or_else(|| text.to_owned(), |(before, _)| above(before))
}

/// The least text above `name`.
pub(crate) fn above(name: &str) -> String {
    bound(name) + "\u{1}"
}

/// Text above every name that begins with `stem`, since its tail alone is longer than a name can be.
pub(crate) fn beyond(stem: &str) -> String {
    stem.to_owned() + &char::MAX.to_string().repeat(129)
}

/// Each matching name has `from <= name < end`. Within that, [`like`] picks them out.
pub(crate) fn range(pattern: &Pattern) -> (String, String) {
    let stem = pattern.stem();
    (stem.to_owned(), if pattern.is_exact() { above(stem) } else { beyond(stem) })
}

/// The pattern as `LIKE` reads one.
pub(crate) fn like(pattern: &Pattern) -> String {
    let escape = |piece: &str| piece.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
    pattern.pieces().map(escape).collect::<Vec<_>>().join("%")
}

pub(crate) fn signed(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}
