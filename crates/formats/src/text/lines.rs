//! Cuts text into blocks of whole lines, which threads can take in turn.

use std::io::Read;

use memchr::{memchr, memchr_iter, memrchr};
use stackpipe_model::{Place, Result, limits};

use super::Faults;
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
}

impl<R: Read> Blocks<R> {
    pub(crate) fn new(input: R) -> Self {
        Self {
            input,
            rest: Vec::new(),
            lines_read: 0,
            finished: false,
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
        block.first_line = self.lines_read + 1;
        self.lines_read += memchr_iter(b'\n', &block.bytes[..block.length]).count() as u64;
        let bytes = &mut block.bytes[..block.length];
        if let Some(mend) = self.mend.filter(|_| !bytes.is_ascii()) {
            bytes.split_mut(|&byte| byte == b'\n').for_each(mend);
        }
        Ok(block.length > 0)
    }

    /// Calls `each` with the number and text of every line. Returns the undecodable lines.
    pub(crate) fn each_line(
        mut self,
        mut each: impl FnMut(u64, &str) -> Result<()>,
    ) -> Result<Faults> {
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
                let count = self.input.read(&mut bytes[filled..goal])?;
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
    /// Calls `each` with every line's number and text, without the line's end.
    pub(crate) fn each_line(
        &self,
        faults: &mut Faults,
        mut each: impl FnMut(u64, &str) -> Result<()>,
    ) -> Result<()> {
        let bytes = &self.bytes[..self.length];
        let whole = str::from_utf8(bytes);
        let unended = (!bytes.ends_with(b"\n")).then_some(bytes.len());
        let mut start = 0;
        for (number, end) in (self.first_line..).zip(memchr_iter(b'\n', bytes).chain(unended)) {
            let line = match whole {
                Ok(text) => text[start..end].into(),
                Err(_) => faults.text(number, &bytes[start..end]),
            };
            let line = line.strip_suffix('\r').unwrap_or(&line);
            // Files that were joined each bring their byte-order mark.
            each(number, line.strip_prefix('\u{FEFF}').unwrap_or(line))?;
            start = end + 1;
        }
        Ok(())
    }
}

/// [`Blocks::each_line`] on `input`, once decoded.
pub(crate) fn each_line(
    input: impl Read,
    options: &ReadOptions,
    each: impl FnMut(u64, &str) -> Result<()>,
) -> Result<Faults> {
    Blocks::new(super::decode(input, options.encoding)).each_line(each)
}
