//! One ETL file, and the reading of one of its buffers.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use stackpipe_data::Data;
use stackpipe_model::{Ledger, Place, Result, units};
use stackpipe_trace::{Block, Collector, Problem};

use crate::buffer::{BufferHeader, HEADER_BYTES, records_of};
use crate::compact::{StateCodes, StateEvidence};
use crate::damage::{self, Fate, Findings, Limits, Role, Summary, Verdict};
use crate::dispatch::Dispatch;
use crate::logfile::{Clock, LogfileHeader};
use crate::record::{Record, Records};

/// A larger buffer is read in parts of this size, which stay in the core's cache. It is a multiple
/// of 8 and holds the largest record.
const WINDOW_BYTES: u64 = 128 << 10;

/// Whether a file that starts with `head` is an ETL file.
pub fn is_etl(head: &[u8]) -> bool {
    matches!(head.get(74..80), Some([1 | 2, 0xC0, _, _, 0, 0]))
}

pub(crate) struct File {
    /// What messages about it begin with.
    pub(crate) prefix: String,
    pub(crate) data: Data,
    pub(crate) header: LogfileHeader,
    pub(crate) buffers_found: AtomicU64,
    pub(crate) state_codes: StateCodes,
    notes: Mutex<Notes>,
    /// Its buffers in file order, once they were all read.
    pub(crate) summaries: Vec<Summary>,
    pub(crate) findings: Findings,
}

/// What the threads of the first pass have noted so far.
#[derive(Default)]
struct Notes {
    summaries: Vec<Summary>,
    evidence: StateEvidence,
    records_left_out: u64,
}

impl File {
    pub(crate) fn new(prefix: String, data: Data) -> Result<Self> {
        let mut space = Vec::new();
        let head = data.read(0, HEADER_BYTES + usize::from(u16::MAX), &mut space)?;
        let record = head.get(HEADER_BYTES..).filter(|_| is_etl(head)).and_then(Record::parse);
        let header = record.as_ref().and_then(LogfileHeader::parse).ok_or_else(|| {
            Place::Offset(HEADER_BYTES as u64).invalid(format!(
                "{prefix}there is no whole logfile header, so this is no ETL file or is cut at \
                 its start"
            ))
        })?;
        Ok(Self {
            prefix,
            data,
            state_codes: StateCodes::new(header.build, &StateEvidence::default()),
            header,
            buffers_found: AtomicU64::new(0),
            notes: Mutex::default(),
            summaries: Vec::new(),
            findings: Findings::default(),
        })
    }

    /// Gives the records of one buffer to `out`.
    pub(crate) fn read(
        &self,
        block: Block,
        clock: Clock,
        [stored, expanded]: &mut [Vec<u8>; 2],
        out: &mut Collector,
    ) -> io::Result<()> {
        let problem = |cause| Problem { file: block.file, offset: block.offset, cause };
        let mut bytes =
            self.data.read(block.offset, block.size.min(WINDOW_BYTES) as usize, stored)?;
        let Some(header) = BufferHeader::parse(bytes) else {
            out.problem(problem("no buffer starts here; the bytes up to the next one are lost"));
            out.records_lost(None);
            return Ok(());
        };
        let limits = match self.findings.verdicts.get(&block.offset) {
            None => None,
            Some(Verdict::Sift(limits)) => Some(limits),
            Some(Verdict::Repeated) => {
                out.problem(problem("this buffer repeats an earlier one, and was left out"));
                return Ok(());
            }
            Some(Verdict::Misplaced(cause)) => {
                out.problem(problem(cause));
                out.records_lost(None);
                return Ok(());
            }
        };
        if header.follows_loss {
            out.records_lost(Some(header.cpu));
        }
        if block.offset == 0 && self.has_wrapped()? {
            out.records_lost(None);
        }
        let mut dispatch = Dispatch::new(out, self, clock, Summary::new(block, header));
        let mut expands = true;
        let is_large = block.size > WINDOW_BYTES;
        let rest = if is_large && !header.compressed && limits.is_none() {
            self.read_in_windows(block, stored, &mut dispatch)?
        } else {
            if is_large {
                bytes = self.data.read(block.offset, block.size as usize, stored)?;
            }
            let records = records_of(bytes, expanded);
            expands = records.len() == header.used - HEADER_BYTES;
            match limits {
                Some(limits) => read_sifted(records, limits, &mut dispatch),
                None => read_records(records, &mut dispatch),
            }
        };
        let Dispatch { summary, evidence, records_left_out, .. } = dispatch;
        let loss = if block.offset + block.size > self.data.size() {
            Some("the file is cut inside this buffer; its whole records were read")
        } else if !expands {
            Some("this buffer does not decompress in full; its first records were read")
        } else if !is_filler(rest) {
            Some("this buffer has a damaged record; those after it are lost")
        } else {
            None
        };
        if let Some(cause) = loss {
            out.problem(problem(cause));
            out.records_lost(Some(header.cpu));
        } else if records_left_out > 0 {
            out.problem(problem("this buffer has a record whose time or size cannot be true"));
        }
        let size = header.true_size(&self.data, block.offset, self.header.buffer_size)?;
        if self.ends_early_at(block.offset + size as u64)? {
            out.records_lost(None);
        }
        if out.is_first_pass() {
            let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
            notes.summaries.push(summary);
            notes.evidence.merge(evidence);
            notes.records_left_out += records_left_out;
        }
        Ok(())
    }

    /// Whether it is a circular log whose oldest buffer has been overwritten.
    fn has_wrapped(&self) -> io::Result<bool> {
        let size = self.header.buffer_size.max(1) as u64;
        let mut space = Vec::new();
        let oldest = BufferHeader::parse(self.data.read(size, HEADER_BYTES, &mut space)?);
        let slots = self.data.size() / size;
        Ok(self.header.is_circular && oldest.is_some_and(|buffer| buffer.sequence >= slots))
    }

    /// Whether the buffers end at `offset`, though more were or should have been written.
    fn ends_early_at(&self, offset: u64) -> io::Result<bool> {
        if self.header.is_closed {
            let found = self.buffers_found.load(Relaxed);
            return Ok(offset >= self.data.size() && self.header.buffers > Some(found));
        }
        Ok(BufferHeader::parse(self.data.read(offset, HEADER_BYTES, &mut Vec::new())?).is_none())
    }

    /// Like [`read_records`], for a buffer that is not compressed. `space` holds its first window.
    fn read_in_windows<'a>(
        &self,
        block: Block,
        space: &'a mut Vec<u8>,
        dispatch: &mut Dispatch,
    ) -> io::Result<&'a [u8]> {
        let end = self.data.size().min(block.offset + block.size);
        let (mut start, mut skipped) = (block.offset, HEADER_BYTES);
        loop {
            let size = (end - start).min(WINDOW_BYTES) as usize;
            let left = read_records(&space[skipped..size], dispatch).len();
            if start + size as u64 == end || left == size {
                return Ok(&space[size - left..size]);
            }
            start += (size - left) as u64;
            skipped = 0;
            self.data.read(start, (end - start).min(WINDOW_BYTES) as usize, space)?;
        }
    }

    /// Draws the conclusions from the first pass.
    pub(crate) fn examine(&mut self, clock: Clock) {
        let notes = self.notes.get_mut().unwrap_or_else(PoisonError::into_inner);
        self.summaries = std::mem::take(&mut notes.summaries);
        self.summaries.sort_unstable_by_key(|buffer| buffer.block.offset);
        if self.summaries.iter().any(|buffer| !buffer.compact_switches.is_empty()) {
            self.state_codes = StateCodes::new(self.header.build, &notes.evidence);
        }
        self.findings = damage::examine(&self.header, clock, &self.summaries);
    }

    /// Forgets what a pass has noted, before it is repeated.
    pub(crate) fn forget_notes(&mut self) {
        self.notes = Mutex::default();
    }

    /// Reports what is wrong with the file as a whole.
    pub(crate) fn report(&self, ledger: &mut Ledger) {
        let Self { prefix, header, findings, .. } = self;
        let found = self.buffers_found.load(Relaxed);
        if let Some(written) = header.buffers.filter(|&written| written > found) {
            let (missing, written) = (units::count(written - found), units::count(written));
            ledger.unread(format!(
                "{prefix}{missing} of the {written} buffers written are missing: the file is cut \
                 or damaged"
            ));
        }
        if !header.is_closed {
            ledger.warn(format!(
                "{prefix}the log was never closed, so its last events and the names in its \
                 closing rundown are missing"
            ));
        }
        if let Some(cpus) = findings.true_cpus {
            ledger.unread(format!(
                "{prefix}the header is damaged: it says {} CPUs, and the rest of the file {cpus}",
                header.cpus
            ));
        }
        if findings.header_times_are_wrong {
            ledger.unread(format!(
                "{prefix}the times in the header contradict the records, so all times may be \
                 wrong: the header is damaged, or the clock was set while recording"
            ));
        }
        let left_out = self.notes.lock().unwrap_or_else(PoisonError::into_inner).records_left_out;
        if left_out > 0 {
            let left_out = units::count(left_out);
            ledger.unread(format!("{prefix}damaged records left out: {left_out}"));
        }
    }
}

/// Reads up to the first record that is cut or bad, and returns what is left. A record never spans
/// buffers, so after a bad one the next buffer is the place to go on.
fn read_records<'a>(records: &'a [u8], dispatch: &mut Dispatch) -> &'a [u8] {
    let mut records = Records(records);
    for record in &mut records {
        dispatch.record(&record);
    }
    records.0
}

/// Like [`read_records`], but leaves out the records whose times are wrong.
#[cold]
fn read_sifted<'a>(records: &'a [u8], limits: &Limits, dispatch: &mut Dispatch) -> &'a [u8] {
    let clock = dispatch.clock;
    let role_and_time = |record| (Role::of(&record), clock.time(record.ticks.unwrap_or(0)));
    let fates = damage::sift(&Vec::from_iter(Records(records).map(role_and_time)), limits);
    dispatch.limits = Some(limits.clone());
    let mut records = Records(records);
    for (fate, record) in fates.into_iter().zip(&mut records) {
        match fate {
            Fate::Kept => dispatch.record(&record),
            Fate::Unconfirmed => dispatch.unconfirmed_record(&record),
            Fate::LeftOut => dispatch.records_left_out += 1,
        }
    }
    records.0
}

/// Whether what follows the last record of a buffer holds no more. Padding can be anything.
fn is_filler(rest: &[u8]) -> bool {
    rest.len() < 8
        || (rest.starts_with(&[0xFF; 4]) && rest.iter().all(|byte| matches!(byte, 0 | 0xFF)))
}
