//! Hides all but ASCII from inferno, which panics where it cuts a name inside a character.

/// A hidden character is its number in decimal between these two.
const OPEN: char = '\u{1}';
const CLOSE: char = '\u{2}';

/// Appends `text` in ASCII.
pub(super) fn append(text: &str, out: &mut String) {
    if text.is_ascii() && !text.contains(OPEN) {
        out.push_str(text);
        return;
    }
    for c in text.chars() {
        if c.is_ascii() && c != OPEN {
            out.push(c);
        } else {
            out.push_str(&hidden(c.into()));
        }
    }
}

/// What stands for the character with this number.
pub(super) fn hidden(number: u32) -> String {
    format!("{OPEN}{number}{CLOSE}")
}

/// Undoes [`append`].
pub(super) fn restore(text: &str) -> String {
    let mut parts = text.split(OPEN);
    let mut restored = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let (number, rest) = part.split_once(CLOSE).unwrap_or(("", part));
        let c = number.parse().ok().and_then(char::from_u32);
        restored.push(c.unwrap_or(char::REPLACEMENT_CHARACTER));
        restored += rest;
    }
    restored
}
