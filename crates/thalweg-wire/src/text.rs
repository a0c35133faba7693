//! Text that may be anyone's, made safe to show.

/// `text` with every control character escaped as JSON would, line feeds too. So it is one line or one cell,
/// and cannot command a terminal.
#[doc(hidden)]
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' | '\n' | '\r' => line.extend(character.escape_default()),
            _ if character.is_control() => line += &format!("\\u{:04x}", u32::from(character)),
            _ => line.push(character),
        }
    }
    line
}
