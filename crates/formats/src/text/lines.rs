//! Cuts text into blocks of whole lines, which threads can take in turn.

use std::io::Read;

use memchr::{memchr, memchr_iter, memrchr};
use stackpipe_model::{Place, Result, limits};

use super::Faults;
use super::damage::{CUT_PACKING, HOLE, has_hole, is_damaged_packing, why_no_text};
use crate::ReadOptions;

/// Small enough to stay in the cache of the core that read it.
const BLOCK_BYTES: usize = 256 << 10;

/// A source of [`Block`]s.
pub(crate) struct Blocks<R> {
    input: R,
    /// The start of the line at which the last block was cut.
    rest: Vec<u8>,
    lines_read: u64,
    finished: bool,
    /// The input ended because its compressed data is damaged.
    is_cut: bool,
    /// Lines end in a lone CR. The first block with a line end decides.
    ends_in_cr: Option<bool>,
    /// Gets each line that is not ASCII, before it is decoded.
    pub(crate) mend: Option<fn(&mut [u8])>,
}

/// Some whole lines.
#[derive(Default)]
pub(crate) struct Block {
    /// Only the first `length` bytes count; the rest saves clearing them again.
    bytes: Vec<u8>,
    length: usize,
    first_line: u64,
    /// What follows its last line end is only the start of a line.
    is_cut: bool,
}

/// One line, without its end.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub(crate) number: u64,
    pub(crate) text: &'a str,
    pub(crate) state: LineState,
}

/// How much of a line is known to be there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LineState {
    Whole,
    /// The input's last, with no line end. It may be cut.
    Unended,
    /// Damage has taken any number of lines here. That is booked, and the text is empty. A reader
    /// whose lines depend on earlier ones must not carry those across it.
    Lost,
}

impl<R: Read> Blocks<R> {
    pub(crate) fn new(input: R) -> Self {
        Self {
            input,
            rest: Vec::new(),
            lines_read: 0,
            finished: false,
            is_cut: false,
            ends_in_cr: None,
            mend: None,
        }
    }

    /// Replaces `block` with the next lines; false after the last one, or after an error.
    pub(crate) fn next(&mut self, block: &mut Block) -> Result<bool> {
        if self.finished {
            return Ok(false);
        }
        block.length = self.fill(&mut block.bytes).inspect_err(|_| self.finished = true)?;
        block.is_cut = self.is_cut;
        block.first_line = self.lines_read + 1;
        self.lines_read += memchr_iter(b'\n', &block.bytes[..block.length]).count() as u64;
        let bytes = &mut block.bytes[..block.length];
        if block.first_line == 1
            && let Some(cause) = why_no_text(bytes)
        {
            self.finished = true;
            return Err(Place::Whole.invalid(cause));
        }
        if let Some(mend) = self.mend.filter(|_| !bytes.is_ascii()) {
            bytes.split_mut(|&byte| byte == b'\n').for_each(mend);
        }
        Ok(block.length > 0 || block.is_cut)
    }

    /// Calls `each` with every line. Returns those that are damaged or undecodable.
    pub(crate) fn each_line(mut self, mut each: impl FnMut(Line) -> Result<()>) -> Result<Faults> {
        let (mut block, mut faults) = (Block::default(), Faults::default());
        while self.next(&mut block)? {
            block.each_line(&mut faults, &mut each)?;
        }
        Ok(faults)
    }

    fn fill(&mut self, bytes: &mut Vec<u8>) -> Result<usize> {
        let mut filled = self.rest.len();
        bytes.resize(bytes.len().max(filled), 0);
        bytes[..filled].copy_from_slice(&self.rest);
        while filled <= limits::LINE_BYTES {
            let (start, goal) = (filled, filled + BLOCK_BYTES);
            bytes.resize(bytes.len().max(goal), 0);
            while filled < goal && !self.finished {
                let count = match self.input.read(&mut bytes[filled..goal]) {
                    Err(error) if is_damaged_packing(&error) => {
                        self.is_cut = true;
                        0
                    }
                    count => count?,
                };
                self.finished = count == 0;
                filled += count;
            }
            self.mend_line_ends(&mut bytes[start..filled]);
            if self.finished {
                return Ok(filled);
            }
            if let Some(last) = memrchr(b'\n', &bytes[start..filled]) {
                self.rest.clear();
                self.rest.extend_from_slice(&bytes[start + last + 1..filled]);
                return Ok(start + last + 1);
            }
            // A hole can be longer than any line, and is no less a hole for being shortened.
            if bytes[start..filled].iter().all(|&byte| byte == 0) {
                filled = start + 2;
            }
        }
        let limit = limits::LINE_BYTES >> 20;
        Err(Place::Line(self.lines_read + 1).invalid(format!("a line is longer than {limit} MiB")))
    }

    fn mend_line_ends(&mut self, bytes: &mut [u8]) {
        if self.ends_in_cr.is_none() {
            // A CR in the last place may be half of a CRLF.
            let inner = &bytes[..bytes.len().saturating_sub(1)];
            self.ends_in_cr =
                memchr(b'\n', bytes).map(|_| false).or(memchr(b'\r', inner).map(|_| true));
        }
        if self.ends_in_cr == Some(true) {
            bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
    }
}

impl Block {
    /// Calls `each` with every line.
    pub(crate) fn each_line(
        &self,
        faults: &mut Faults,
        mut each: impl FnMut(Line) -> Result<()>,
    ) -> Result<()> {
        let bytes = &self.bytes[..self.length];
        let whole = str::from_utf8(bytes);
        let has_holes = has_hole(bytes);
        let unended = (self.is_cut || !bytes.ends_with(b"\n")).then_some(bytes.len());
        let mut next = 0;
        for (number, end) in (self.first_line..).zip(memchr_iter(b'\n', bytes).chain(unended)) {
            let start = std::mem::replace(&mut next, end + 1);
            let state = if end < bytes.len() { LineState::Whole } else { LineState::Unended };
            let is_cut = self.is_cut && state == LineState::Unended;
            if is_cut || has_holes && has_hole(&bytes[start..end]) {
                faults.unread(number, if is_cut { CUT_PACKING } else { HOLE });
                each(Line { number, text: "", state: LineState::Lost })?;
                continue;
            }
            let text = match whole {
                Ok(text) => text[start..end].into(),
                Err(_) => faults.text(number, &bytes[start..end]),
            };
            let text = text.strip_suffix('\r').unwrap_or(&text);
            // Files that were joined each bring their byte-order mark.
            each(Line { number, text: text.strip_prefix('\u{FEFF}').unwrap_or(text), state })?;
        }
        Ok(())
    }
}

/// [`Blocks::each_line`] on `input`, once decoded.
pub(crate) fn each_line(
    input: impl Read,
    options: &ReadOptions,
    each: impl FnMut(Line) -> Result<()>,
) -> Result<Faults> {
    Blocks::new(super::decode(input, options.encoding)).each_line(each)
}
