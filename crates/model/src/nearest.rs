//! Suggests what a mistyped name may have meant.

use std::collections::BTreeSet;

const SUGGESTED: usize = 5;
/// Longer names are compared by this many characters, so that the cost stays linear.
const COMPARED_CHARS: usize = 200;

/// The few of `names` that are most like `typed`, the nearest first. A name also counts by each of
/// its parts, so `ntdll!RtlFreeHeap` is near `RtlFreHeap`.
pub fn nearest(typed: &str, names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let comparable =
        |text: &str| text.chars().take(COMPARED_CHARS).collect::<String>().to_lowercase();
    let typed = comparable(typed.trim());
    let likeness = |name: &str| {
        let name = comparable(name);
        let whole = name.strip_suffix(".exe").unwrap_or(&name);
        let parts = whole.split(['/', '!', '(', ':']).chain([whole]);
        parts.map(|part| strsim::jaro_winkler(part, &typed)).fold(0.0, f64::max)
    };
    let names: BTreeSet<String> = names.into_iter().map(Into::into).collect();
    let mut ranked: Vec<_> = names.into_iter().map(|name| (likeness(&name), name)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().take(SUGGESTED).map(|(_, name)| name).collect()
}
