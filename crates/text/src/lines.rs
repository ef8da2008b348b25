//! Cuts text into blocks of whole lines, which threads can take in turn.

use std::io::Read;

use encoding_rs::Encoding;
use memchr::{memchr, memchr_iter, memrchr};
use stackpipe_model::{Error, Place, Result, limits};

use crate::damage::{CUT_PACKING, HOLE, check_is_text, has_hole, is_damaged_packing};
use crate::encoding::decode;
use crate::faults::Faults;

/// Small enough to stay in the cache of the core that read it.
const BLOCK_BYTES: usize = 256 << 10;

/// A source of [`Block`]s.
pub struct Blocks<R> {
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
    pub mend: Option<fn(&mut [u8])>,
    /// For records of several lines: whether a line starts one. A block then holds whole records.
    pub starts_record: Option<fn(&str) -> bool>,
}

/// Some whole lines.
#[derive(Default)]
pub struct Block {
    /// Only the first `length` bytes count; the rest saves clearing them again.
    bytes: Vec<u8>,
    length: usize,
    first_line: u64,
    /// What follows its last line end is only the start of a line.
    is_cut: bool,
}

/// One line, without its end.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Counted from 1.
    pub number: u64,
    /// Not trimmed.
    pub text: &'a str,
    /// Whether all of it is there.
    pub state: LineState,
}

/// How much of a line is known to be there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineState {
    /// It has its line end.
    Whole,
    /// The input's last, with no line end. It may be cut.
    Unended,
    /// Damage has taken any number of lines here. That is booked, and the text is empty. A reader
    /// whose lines depend on earlier ones must not carry those across it.
    Lost,
}

impl<R: Read> Blocks<R> {
    /// The blocks of `input`, which is UTF-8.
    pub fn new(input: R) -> Self {
        Self {
            input,
            rest: Vec::new(),
            lines_read: 0,
            finished: false,
            is_cut: false,
            ends_in_cr: None,
            mend: None,
            starts_record: None,
        }
    }

    /// Replaces `block` with the next lines; false after the last one, or after an error.
    pub fn read(&mut self, block: &mut Block) -> Result<bool> {
        if self.finished {
            return Ok(false);
        }
        block.length = self.fill(&mut block.bytes).inspect_err(|_| self.finished = true)?;
        block.is_cut = self.is_cut;
        block.first_line = self.lines_read + 1;
        self.lines_read += memchr_iter(b'\n', &block.bytes[..block.length]).count() as u64;
        let bytes = &mut block.bytes[..block.length];
        if block.first_line == 1
            && let Err(error) = check_is_text(bytes)
        {
            self.finished = true;
            return Err(error);
        }
        if let Some(mend) = self.mend.filter(|_| !bytes.is_ascii()) {
            bytes.split_mut(|&byte| byte == b'\n').for_each(mend);
        }
        Ok(block.length > 0 || block.is_cut)
    }

    /// Calls `each` with every line. Returns those that are damaged or undecodable.
    pub fn each_line(mut self, mut each: impl FnMut(Line) -> Result<()>) -> Result<Faults> {
        let mut block = Block::default();
        let mut faults = Faults::default();
        while self.read(&mut block)? {
            block.each_line(&mut faults, &mut each)?;
        }
        Ok(faults)
    }

    fn fill(&mut self, bytes: &mut Vec<u8>) -> Result<usize> {
        let mut filled = self.rest.len();
        bytes.resize(bytes.len().max(filled), 0);
        bytes[..filled].copy_from_slice(&self.rest);
        while filled <= limits::LINE_BYTES {
            let start = filled;
            let goal = filled + BLOCK_BYTES;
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
            if let Some(last) = self.last_line_end(&bytes[start..filled]) {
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
        let place = Place::Line(self.lines_read + 1);
        let part = if self.starts_record.is_some() { "sample" } else { "line" };
        Err(Error::PastLimit(format!("{place}a {part} is longer than {limit} MiB")))
    }

    /// The last line end in `bytes` at which a block may end.
    fn last_line_end(&self, bytes: &[u8]) -> Option<usize> {
        let mut end = memrchr(b'\n', bytes)?;
        let Some(starts_record) = self.starts_record else { return Some(end) };
        loop {
            let before = memrchr(b'\n', &bytes[..end])?;
            if starts_record(&String::from_utf8_lossy(&bytes[before + 1..end])) {
                return Some(before);
            }
            end = before;
        }
    }

    fn mend_line_ends(&mut self, bytes: &mut [u8]) {
        if self.ends_in_cr.is_none() {
            // A CR in the last place may be half of a CRLF.
            let inner = &bytes[..bytes.len().saturating_sub(1)];
            if memchr(b'\n', bytes).is_some() {
                self.ends_in_cr = Some(false);
            } else if memchr(b'\r', inner).is_some() {
                self.ends_in_cr = Some(true);
            }
        }
        if self.ends_in_cr == Some(true) {
            bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
    }
}

impl Block {
    /// Calls `each` with every line.
    pub fn each_line(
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
pub fn each_line(
    input: impl Read,
    encoding: Option<&'static Encoding>,
    each: impl FnMut(Line) -> Result<()>,
) -> Result<Faults> {
    Blocks::new(decode(input, encoding)).each_line(each)
}

/// Like [`str::trim`], and quicker on ASCII and on indentation.
#[inline]
pub fn trim(mut text: &str) -> &str {
    while let Some(rest) = text.strip_prefix("        ") {
        text = rest;
    }
    let text = text.trim_ascii();
    match text.as_bytes() {
        [0x80..=0xFF, ..] | [.., 0x80..=0xFF] => text.trim(),
        _ => text,
    }
}

/// Whether `line` opens or closes a block of Markdown, from which the text was copied.
#[inline]
pub fn is_fence(line: &str) -> bool {
    line.starts_with("```")
}

/// The lines of the start of an input, as [`Blocks`] would cut them.
pub fn lines_of(head: &str) -> impl Iterator<Item = &str> {
    let line_end = if memchr(b'\n', head.as_bytes()).is_some() { b'\n' } else { b'\r' };
    let ends = memchr_iter(line_end, head.as_bytes()).chain([head.len()]);
    ends.scan(0, |start, end| Some(&head[std::mem::replace(start, end + 1)..end]))
}
