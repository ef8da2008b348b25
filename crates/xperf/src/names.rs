//! Reads the names, addresses and frames in fields.

use std::borrow::Cow;

use stackpipe_trace::{BlobId, Collector, Form, RawFrame};
use stackpipe_windows::is_kernel_file;

use crate::row::{number, unquoted};

/// The reader of one block's names. It keeps its memory from row to row.
pub(crate) struct NameReader {
    /// What the header says, if it does.
    pointer_size: Option<u64>,
    /// Some name so far was no UTF-8.
    pub(crate) met_undecodable: bool,
    symbol: Vec<u8>,
    frame: Vec<u8>,
}

impl NameReader {
    pub(crate) fn new(pointer_size: Option<u64>) -> Self {
        Self { pointer_size, met_undecodable: false, symbol: Vec::new(), frame: Vec::new() }
    }

    #[inline]
    fn text<'t>(&mut self, name: &'t [u8]) -> Cow<'t, str> {
        let text = stackpipe_text::escape_invalid(name);
        self.met_undecodable |= matches!(text, Cow::Owned(_));
        text
    }

    /// The id of a name.
    pub(crate) fn blob(&mut self, name: &[u8], out: &Collector) -> BlobId {
        out.blob(Form::Utf8, self.text(name).as_bytes())
    }

    /// An address, widened like those in ETL files.
    #[inline]
    pub(crate) fn address(&self, field: &[u8]) -> Option<u64> {
        let is_narrow = match self.pointer_size {
            Some(size) => size == 4,
            None => unquoted(field).len() == "0x12345678".len(),
        };
        let address = number(field)?;
        Some(if is_narrow { address as i32 as u64 } else { address })
    }

    /// The id of a stack that has only this frame.
    pub(crate) fn one_frame(
        &mut self,
        address: Option<&[u8]>,
        symbol: &[u8],
        out: &Collector,
    ) -> Option<BlobId> {
        let mut frame = std::mem::take(&mut self.frame);
        frame.clear();
        self.append_frame(address, symbol, &mut frame)?;
        self.frame = frame;
        Some(out.blob(Form::NamedFrames, &self.frame))
    }

    /// Adds the frame for `module.ext!function` to `frames`; none if `address` is no number.
    #[inline]
    pub(crate) fn append_frame(
        &mut self,
        address: Option<&[u8]>,
        symbol: &[u8],
        frames: &mut Vec<u8>,
    ) -> Option<()> {
        let symbol = self.text(unquoted(symbol));
        let (module, function) = symbol.split_once('!').unwrap_or(("", &symbol));
        let module = match module.trim_matches(['"', ' ']) {
            "Unknown" => "",
            module => module,
        };
        let function = without_inline_list(function.trim_end_matches('"'));
        // Where xperf has no name, it gives the address in its place.
        let address_in_name =
            if function.starts_with("0x") { self.address(function.as_bytes()) } else { None };
        let address = match address {
            Some(field) => self.address(field)?,
            None => address_in_name.unwrap_or(0),
        };
        self.symbol.clear();
        self.symbol.extend_from_slice(module.as_bytes());
        self.symbol.push(b'!');
        if address_in_name.is_none() && function != "?" {
            append_with_commas(function.as_bytes(), &mut self.symbol);
        }
        let in_kernel = RawFrame::at(address).in_kernel || is_kernel_file(module);
        RawFrame { address, in_kernel, symbol: &self.symbol }.append_to(frames);
        Some(())
    }
}

/// `-add_inline` appends all that was inlined anywhere in the function, which is no call chain.
///
/// ```text
/// bake [mix; stir]     bake
/// at<int [4]> [get]    at<int [4]>
/// operator new []      operator new []
/// ```
#[inline]
fn without_inline_list(function: &str) -> &str {
    if !function.ends_with(']') {
        return function;
    }
    let mut depth = 0usize;
    for (at, character) in function.char_indices() {
        let (before, rest) = function.split_at(at);
        match character {
            '<' if !before.ends_with("operator") => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            ' ' if depth == 0 && rest.starts_with(" [") && !rest.starts_with(" []") => {
                return before;
            }
            _ => {}
        }
    }
    function
}

/// Stack rows have semicolons for the commas in a name. That of a Rust array, `[u8; 4]`, is its
/// own.
#[inline]
fn append_with_commas(function: &[u8], name: &mut Vec<u8>) {
    let start = name.len();
    name.extend_from_slice(function);
    for at in memchr::memchr_iter(b';', function) {
        let after = &function[at + 1..];
        let is_array = after.starts_with(b" ")
            && after[1..].iter().find(|byte| !byte.is_ascii_digit()) == Some(&b']');
        if !is_array {
            name[start + at] = b',';
        }
    }
}
