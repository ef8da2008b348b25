//! One ETL file, and the reading of one of its buffers.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use stackpipe_data::Data;
use stackpipe_model::{Ledger, Note, NoteKind, Place, Result, units};
use stackpipe_trace::{Block, Clock, Collector, Problem};

use crate::buffer::{BufferHeader, HEADER_BYTES, records_of};
use crate::damage::{self, BufferSummary, FileDamage, Verdict};
use crate::dispatch::{read_records, read_sifted};
use crate::logfile::LogfileHeader;
use crate::reader::BufferReader;
use crate::record::Record;
use crate::state_codes::{StateCodes, StateEvidence};

/// A larger buffer is read in parts of this size, which stay in the core's cache. It is a multiple
/// of 8 and holds the largest record.
const WINDOW_BYTES: u64 = 128 << 10;

/// Whether a file that starts with `head` is an ETL file.
pub fn is_etl(head: &[u8]) -> bool {
    matches!(head.get(74..80), Some([1 | 2, 0xC0, _, _, 0, 0]))
}

pub(crate) struct EtlFile {
    /// What messages call it; empty if it is the only one.
    pub(crate) name: String,
    pub(crate) data: Data,
    pub(crate) header: LogfileHeader,
    pub(crate) buffers_found: AtomicU64,
    pub(crate) state_codes: StateCodes,
    observations: Mutex<Observations>,
    /// Its buffers in file order, once they were all read.
    pub(crate) summaries: Vec<BufferSummary>,
    pub(crate) findings: FileDamage,
}

/// What the threads of the first pass have noted so far.
#[derive(Default)]
struct Observations {
    summaries: Vec<BufferSummary>,
    evidence: StateEvidence,
    records_left_out: u64,
}

impl EtlFile {
    pub(crate) fn new(name: String, data: Data) -> Result<Self> {
        let mut space = Vec::new();
        let head = data.read(0, HEADER_BYTES + usize::from(u16::MAX), &mut space)?;
        let record = head.get(HEADER_BYTES..).filter(|_| is_etl(head)).and_then(Record::parse);
        let header = record.as_ref().and_then(LogfileHeader::parse).ok_or_else(|| {
            let prefix = if name.is_empty() { String::new() } else { format!("{name}: ") };
            Place::Offset(HEADER_BYTES as u64).invalid(format!(
                "{prefix}there is no whole logfile header, so this is no ETL file or is cut at \
                 its start"
            ))
        })?;
        Ok(Self {
            name,
            data,
            state_codes: StateCodes::new(header.build, &StateEvidence::default()),
            header,
            buffers_found: AtomicU64::new(0),
            observations: Mutex::default(),
            summaries: Vec::new(),
            findings: FileDamage::default(),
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
        let summary = BufferSummary::new(block, header);
        let mut reader = BufferReader::new(out, &self.header, &self.state_codes, clock, summary);
        let mut expands = true;
        let is_large = block.size > WINDOW_BYTES;
        let rest = if is_large && !header.compressed && limits.is_none() {
            self.read_in_windows(block, stored, &mut reader)?
        } else {
            if is_large {
                bytes = self.data.read(block.offset, block.size as usize, stored)?;
            }
            let records = records_of(bytes, expanded);
            expands = records.len() == header.used - HEADER_BYTES;
            match limits {
                Some(limits) => read_sifted(records, limits, &mut reader),
                None => read_records(records, &mut reader),
            }
        };
        let BufferReader { summary, evidence, records_left_out, .. } = reader;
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
            let mut observations = self.observations.lock().unwrap_or_else(PoisonError::into_inner);
            observations.summaries.push(summary);
            observations.evidence.merge(evidence);
            observations.records_left_out += records_left_out;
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
        reader: &mut BufferReader,
    ) -> io::Result<&'a [u8]> {
        let end = self.data.size().min(block.offset + block.size);
        let mut start = block.offset;
        let mut skipped = HEADER_BYTES;
        loop {
            let size = (end - start).min(WINDOW_BYTES) as usize;
            let left = read_records(&space[skipped..size], reader).len();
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
        let observations = self.observations.get_mut().unwrap_or_else(PoisonError::into_inner);
        self.summaries = std::mem::take(&mut observations.summaries);
        self.summaries.sort_unstable_by_key(|buffer| buffer.block.offset);
        if self.summaries.iter().any(|buffer| !buffer.compact_switches.is_empty()) {
            self.state_codes = StateCodes::new(self.header.build, &observations.evidence);
        }
        self.findings = damage::examine(&self.header, clock, &self.summaries);
    }

    /// Forgets what a pass has noted, before it is repeated.
    pub(crate) fn forget_observations(&mut self) {
        self.observations = Mutex::default();
    }

    /// A note about this file.
    pub(crate) fn note(&self, kind: NoteKind, text: impl Into<String>) -> Note {
        kind.note(text).of_input(&self.name)
    }

    /// Reports what is wrong with the file as a whole.
    pub(crate) fn report(&self, ledger: &mut Ledger) {
        let Self { header, findings, .. } = self;
        if !header.is_closed {
            ledger.warn(self.note(
                NoteKind::LostRecords,
                "the log was never closed, so its last events and the names in its closing \
                 rundown are missing",
            ));
        }
        let mut damage = Vec::new();
        let found = self.buffers_found.load(Relaxed);
        if let Some(written) = header.buffers.filter(|&written| written > found) {
            damage.push(format!(
                "{} of the {} buffers written are missing: the file is cut or damaged",
                units::count(written - found),
                units::count(written)
            ));
        }
        if let Some(cpus) = findings.true_cpus {
            damage.push(format!(
                "the header is damaged: it says {} CPUs, and the rest of the file {cpus}",
                header.cpus
            ));
        }
        if findings.header_times_are_wrong {
            damage.push(String::from(
                "the times in the header contradict the records, so all times may be wrong: the \
                 header is damaged, or the clock was set while recording",
            ));
        }
        let left_out =
            self.observations.lock().unwrap_or_else(PoisonError::into_inner).records_left_out;
        if left_out > 0 {
            damage.push(format!("damaged records left out: {}", units::count(left_out)));
        }
        ledger.unread.extend(damage.into_iter().map(|text| self.note(NoteKind::Damage, text)));
    }
}

/// Whether what follows the last record of a buffer holds no more. Padding can be anything.
fn is_filler(rest: &[u8]) -> bool {
    rest.len() < 8
        || (rest.starts_with(&[0xFF; 4]) && rest.iter().all(|byte| matches!(byte, 0 | 0xFF)))
}
