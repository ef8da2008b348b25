//! Tells IP addresses from version numbers and C++ names.

use std::borrow::Cow;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::HOST;
use crate::patterns::compile;

/// Four or more numbers with dots, or what starts like a global or local IPv6 address.
static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"[0-9]+(?:\.[0-9]+){3,}|(?i-u:\b(?:[23][0-9a-f]|f[c-f])[0-9a-f]{2}(?::[0-9a-f]{0,4}){2,7})",
    )
});

/// `text` with a stand-in for each address.
pub(crate) fn replace(text: &str) -> Cow<'_, str> {
    CANDIDATE.replace_all(text, |found: &Captures| {
        let range = found.get(0).map_or(0..0, |whole| whole.range());
        let before = &text[..range.start];
        let after = &text[range.end..];
        let candidate = &text[range];
        let is_host = match candidate.parse() {
            Ok(address) => is_host(address, before, after),
            Err(_) => {
                candidate.parse::<Ipv6Addr>().is_ok() && !after.starts_with(char::is_alphabetic)
            }
        };
        if is_host { HOST } else { candidate }
    })
}

/// Whether four numbers that could be an address are one, given the text on both sides.
fn is_host(address: Ipv4Addr, before: &str, after: &str) -> bool {
    let [first, _, _, last] = address.octets();
    if address.is_loopback() || first == 0 {
        return false;
    }
    let has_port = after.strip_prefix(':').is_some_and(|port| port.starts_with(char::is_numeric));
    // No product is at version 172 or 192, but many are at 10.
    if has_port || (address.is_private() && first != 10) {
        return true;
    }
    let word_before = before.trim_end_matches([' ', '=', ':', '"', '\'']);
    let last_seven = word_before.get(word_before.len().saturating_sub("version".len())..);
    let follows_version = last_seven.is_some_and(|word| word.eq_ignore_ascii_case("version"));
    let is_in_a_name = |c: char| c.is_alphanumeric() || "_-\\".contains(c);
    let is_part_of_a_name = before.ends_with(|c| is_in_a_name(c) || "./".contains(c))
        || after.starts_with(is_in_a_name);
    last != 0 && !follows_version && !is_part_of_a_name
}
