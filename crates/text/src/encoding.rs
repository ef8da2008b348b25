//! Bytes to text.

use std::borrow::Cow;
use std::io::Read;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use stackpipe_model::{Advice, Setting};

/// `input` as UTF-8. A byte-order mark wins over `encoding`; with neither, bytes pass untouched.
pub fn decode<R: Read>(input: R, encoding: Option<&'static Encoding>) -> impl Read + use<R> {
    DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|&encoding| encoding != encoding_rs::UTF_8))
        .bom_override(true)
        .utf8_passthru(encoding.is_none())
        .strip_bom(true)
        .build(input)
}

/// `bytes` with each one that is no UTF-8 shown as `\xE9`, so that names which differ in it stay
/// apart.
#[inline]
pub fn escape_invalid(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    text.into()
}

/// The way out for text that is not UTF-8.
pub fn code_page_advice() -> Advice {
    Setting::Encoding.to("windows-1252").so("or whichever code page it has")
}
