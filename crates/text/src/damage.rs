//! What tells damaged text, and bytes that are no text, from text as it was written.

use std::io;

use memchr::memmem;
use stackpipe_model::{Place, Result, Setting};

/// Why a line with a hole is left out.
pub const HOLE: &str = "a run of zero bytes has replaced part of the text, as after a crash or a \
                        failed copy";
/// Why the line is left out at which unpacking failed.
pub(crate) const CUT_PACKING: &str =
    "the compressed data is cut or damaged here; what came before was read";

const BINARY: &str = "this is binary data, in no format that is read here";
const ONLY_ZEROS: &str = "it holds only zero bytes, as after a crash or a failed copy";
const UNMARKED_UTF16: &str = "this looks like UTF-16 with no byte-order mark";

/// How much of an input decides whether it is text.
const JUDGED_BYTES: usize = 64 << 10;

/// Whether `text` has a run of zero bytes. One alone is no hole: PHP puts it in names.
#[inline]
pub fn has_hole(text: &[u8]) -> bool {
    memchr::memchr(0, text).is_some_and(|first| memmem::find(&text[first..], &[0, 0]).is_some())
}

/// Whether `error` says that compressed data is cut or damaged, so that what came before stands.
pub fn is_damaged_packing(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    matches!(error.kind(), InvalidData | InvalidInput | UnexpectedEof)
}

/// Refuses an input that starts with the decoded `head`, if it is no text.
///
/// A tenth of compressed bytes are control characters, and more of most other binary data.
pub fn check_is_text(head: &[u8]) -> Result<()> {
    const FEWEST_CONTROLS: usize = 8;
    const ESCAPE: u8 = 0x1B;
    if head.len() > 1 && head.iter().all(|&byte| byte == 0) {
        return Err(Place::Whole.invalid(ONLY_ZEROS));
    }
    let runs = head.chunk_by(|a, b| *a == 0 && *b == 0);
    let outside_holes = runs.filter(|run| run.len() == 1).map(|run| run[0]);
    let mut bytes = 0;
    let mut zeros = 0;
    let mut controls = 0;
    for byte in outside_holes.take(JUDGED_BYTES) {
        bytes += 1;
        zeros += usize::from(byte == 0);
        controls += usize::from(byte < b' ' && !byte.is_ascii_whitespace() && byte != ESCAPE);
    }
    if zeros >= 3 && zeros * 3 > bytes {
        let advice = Setting::Encoding.to("utf-16le").so("or utf-16be");
        Err(Place::Whole.invalid(UNMARKED_UTF16).advise(advice))
    } else if controls >= FEWEST_CONTROLS && controls * 25 > bytes {
        Err(Place::Whole.invalid(BINARY))
    } else {
        Ok(())
    }
}
