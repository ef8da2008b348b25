//! What the name of a column says of it as a weight.

use super::UNIT_SUFFIXES;

/// Of several weights, the first of these is the default.
const DEFAULTS: [&str; 10] = [
    "allocated_bytes",
    "inuse_space_bytes",
    "waits_ns",
    "samples",
    "bytes",
    "time_ns",
    "time",
    "live_bytes",
    "cpu_ns",
    "weight",
];
/// A name with one of these words is that of an amount.
const AMOUNT_WORDS: &str = "samples sample count counts calls hits events weight value cost total \
    self size bytes kb mb ns us ms seconds time duration instructions cycles misses objects";

/// Whether the snake_case `name` has one of the space-separated `words`.
pub(super) fn has_word(name: &str, words: &str) -> bool {
    name.split('_').any(|part| words.split(' ').any(|word| part == word))
}

pub(super) fn is_amount(name: &str) -> bool {
    has_word(name, AMOUNT_WORDS)
}

/// Sorts the default weight first: a listed one, else a time, a size, any amount, and then by name.
pub(super) fn default_rank(name: &str) -> impl Ord + use<'_> {
    let listed = DEFAULTS.iter().position(|&it| it == name).unwrap_or(DEFAULTS.len());
    let unit = UNIT_SUFFIXES.iter().position(|(_, suffix)| name.ends_with(suffix));
    (listed, unit.unwrap_or(UNIT_SUFFIXES.len()), !is_amount(name), name)
}
