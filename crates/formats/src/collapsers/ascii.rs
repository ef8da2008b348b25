//! Hides all but ASCII from inferno, which panics where it cuts a name inside a character.

/// A hidden character is its number in decimal between these two.
const OPEN: char = '\u{1}';
const CLOSE: char = '\u{2}';

/// `text` in ASCII.
pub(super) fn hide(text: &str) -> String {
    if text.is_ascii() && !text.contains(OPEN) {
        return text.into();
    }
    let mut ascii = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_ascii() && c != OPEN {
            ascii.push(c);
        } else {
            ascii += &hidden(c.into());
        }
    }
    ascii
}

/// What stands for the character with this number.
pub(super) fn hidden(number: u32) -> String {
    format!("{OPEN}{number}{CLOSE}")
}

/// Undoes [`hide`].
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
