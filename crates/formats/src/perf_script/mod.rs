//! The text of Linux's `perf script`. A sample is a header, then its frames from the leaf up:
//!
//! ```text
//! my mill 40/44 [001] 12.500000:     250000 cpu-clock:ppp:
//!                 1179 crush+0x20 (inlined)
//!                 1179 grind+0x20 (/usr/bin/mill)
//! ```
//!
//! `-F` can leave out any field. Without call chains, the one frame follows the header on its line.

mod frame;
mod header;
mod layout;
mod read;
mod summary;

use crate::{Format, Reader};

pub(crate) const FORMAT: Format = Format {
    name: "perf-script",
    about: "the text of Linux's `perf script`",
    extensions: &[],
    reader: Some(Reader {
        recognises: |head| layout::Layout::of(head.text()).is_some_and(|it| it.is_certain),
        read: read::read,
    }),
    writer: None,
};

/// The first word of `text`, and what follows it.
fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    text.split_at(text.bytes().position(|byte| byte.is_ascii_whitespace()).unwrap_or(text.len()))
}

/// What precedes the last word of `text`, and that word.
fn last_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_end();
    text.split_at(text.bytes().rposition(|byte| byte.is_ascii_whitespace()).map_or(0, |at| at + 1))
}

fn is_digits(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}
