//! Folded stacks: `root;caller;leaf 12`, one line per stack.

mod read;
mod write;

pub(crate) use read::is_diff;
pub use write::write_diff;

use crate::{Format, Reader, Writer};

pub(crate) const FORMAT: Format = Format {
    name: "folded",
    about: "one line per stack, as flamegraph.pl and inferno read it",
    extensions: &["folded", "collapsed"],
    reader: Some(Reader { recognises: read::recognises, read: read::read }),
    writer: Some(Writer::of_stacks(write::write)),
};

/// Whether other readers would take the end of `name` for the first weight of a diff.
fn ends_in_number(name: &[u8]) -> bool {
    let mut backwards = name.iter().rev().skip_while(|byte| matches!(byte, b'0'..=b'9' | b'.'));
    backwards.next() == Some(&b' ')
}
