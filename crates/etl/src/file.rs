//! The files of one recording, as a source of records.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use stackpipe_data::Data;
use stackpipe_model::{Error, EventType, Ledger, Place, Recording, Result, units};
use stackpipe_trace::{Block, Collector, Problem, Source, Width};

use crate::buffer::{BufferHeader, HEADER_BYTES, Walk};
use crate::dispatch::Dispatch;
use crate::logfile::{Clock, LogfileHeader};
use crate::record::Record;
use crate::{types, xpress};

/// Four of these where a record should start end a buffer.
const FILLER: [u8; 4] = [0xFF; 4];

/// A larger buffer is read in parts of this size, which stay in the core's cache. It is a multiple
/// of 8 and holds the largest record.
const WINDOW_BYTES: u64 = 128 << 10;

/// Whether a file that starts with `head` is an ETL file.
pub fn is_etl(head: &[u8]) -> bool {
    matches!(head.get(74..80), Some([1 | 2, 0xC0, _, _, 0, 0]))
}

/// The ETL files of one recording. Give them to [`stackpipe_trace::open`].
pub struct EtlFiles {
    files: Vec<File>,
    clock: Clock,
}

struct File {
    /// What messages about it begin with.
    prefix: String,
    data: Data,
    header: LogfileHeader,
    buffers_found: AtomicU64,
}

impl EtlFiles {
    /// Reads the header of each file. The names are for messages, where there are several files.
    pub fn new(files: Vec<(String, Data)>) -> Result<Self> {
        let several = files.len() > 1;
        let open = |(name, data)| {
            File::new(if several { format!("{name}: ") } else { String::new() }, data)
        };
        let files = files.into_iter().map(open).collect::<Result<Vec<_>>>()?;
        let first = files.iter().min_by_key(|file| file.header.start_ticks);
        let first = first.ok_or_else(|| Error::Refused("there is no ETL file".into()))?;
        let clock = Clock::new(first.header.start_ticks, first.header.ticks_per_second)
            .ok_or_else(|| {
                Place::Whole
                    .invalid("the header gives the clock no frequency, so no time can be known")
            })?;
        if let Some(other) = files.iter().find(|file| !first.shares_clock_with(file, clock)) {
            let way_out = "give them as separate inputs";
            return Err(Error::Refused(format!(
                "{}its clock is not that of the other files, so they \
                 are not one recording; {way_out}",
                other.prefix
            )));
        }
        Ok(Self { files, clock })
    }
}

impl File {
    fn new(prefix: String, data: Data) -> Result<Self> {
        let mut space = Vec::new();
        let head = data.read(0, HEADER_BYTES + usize::from(u16::MAX), &mut space)?;
        let record = head.get(HEADER_BYTES..).filter(|_| is_etl(head)).and_then(Record::parse);
        let header = record.as_ref().and_then(LogfileHeader::parse).ok_or_else(|| {
            Place::Offset(HEADER_BYTES as u64).invalid(format!(
                "{prefix}there is no whole logfile header, so this is no ETL file or is cut at \
                 its start"
            ))
        })?;
        Ok(Self { prefix, data, header, buffers_found: AtomicU64::new(0) })
    }

    /// Ticks count from the boot, so files of one boot agree on when they started, within drift.
    fn shares_clock_with(&self, other: &Self, clock: Clock) -> bool {
        const DRIFT_NS: u64 = 60_000_000_000;
        let starts = self.header.start_unix_ns.zip(other.header.start_unix_ns);
        self.header.ticks_per_second == other.header.ticks_per_second
            && starts.is_none_or(|(ours, theirs)| {
                theirs.saturating_sub(ours).abs_diff(clock.time(other.header.start_ticks))
                    < DRIFT_NS
            })
    }
}

impl Source for EtlFiles {
    fn size(&self) -> u64 {
        self.files.iter().map(|file| file.data.size()).sum()
    }

    fn blocks(&self) -> Box<dyn Iterator<Item = io::Result<Block>> + Send + '_> {
        Box::new(self.files.iter().enumerate().flat_map(|(index, file)| {
            let mut walk = Walk::new(&file.data, file.header.buffer_size);
            file.buffers_found.store(0, Relaxed);
            std::iter::from_fn(move || walk.next().transpose()).map(move |buffer| {
                file.buffers_found.fetch_add(1, Relaxed);
                buffer.map(|(offset, size)| Block { file: index, offset, size })
            })
        }))
    }

    fn read(
        &self,
        block: Block,
        [stored, expanded]: &mut [Vec<u8>; 2],
        out: &mut Collector,
    ) -> io::Result<()> {
        let file = &self.files[block.file];
        let problem = |cause| Problem { file: block.file, offset: block.offset, cause };
        let window = block.size.min(WINDOW_BYTES) as usize;
        let mut bytes = file.data.read(block.offset, window, stored)?;
        let Some(header) = BufferHeader::parse(bytes) else {
            out.problem(problem("no buffer starts here; the bytes up to the next one are lost"));
            return Ok(());
        };
        let narrow = if file.header.is_64_bit_windows { Width::Wow64 } else { Width::Narrow };
        let mut dispatch = Dispatch::new(out, self.clock, header.cpu, narrow);
        let (end, mut expands) = (block.offset + block.size, true);
        let rest = if header.compressed {
            if window < block.size as usize {
                bytes = file.data.read(block.offset, block.size as usize, stored)?;
            }
            let size = header.used - HEADER_BYTES;
            let records = xpress::expand(&bytes[HEADER_BYTES..], size, expanded);
            expands = records.len() == size;
            read_records(records, &mut dispatch)
        } else {
            let (mut window_end, mut records) =
                (block.offset + bytes.len() as u64, &bytes[HEADER_BYTES..]);
            loop {
                let rest = read_records(records, &mut dispatch);
                if window_end >= end.min(file.data.size()) || rest.len() == records.len() {
                    break rest;
                }
                let start = window_end - rest.len() as u64;
                records =
                    file.data.read(start, (end - start).min(WINDOW_BYTES) as usize, stored)?;
                window_end = start + records.len() as u64;
            }
        };
        if end > file.data.size() {
            out.problem(problem("the file is cut inside this buffer; its whole records were read"));
        } else if !expands {
            out.problem(problem(
                "this buffer does not decompress in full; its first records were read",
            ));
        } else if rest.len() >= 8 && !rest.starts_with(&FILLER) {
            out.problem(problem("this buffer has a damaged record; those after it are lost"));
        }
        Ok(())
    }

    fn event_types(&self, keys: &[Vec<u8>], schemas: &[Vec<u8>]) -> Vec<EventType> {
        types::describe(keys, schemas)
    }

    fn describe(
        &self,
        recording: &mut Recording,
        first: &[Problem],
        count: u64,
        ledger: &mut Ledger,
    ) -> io::Result<()> {
        for File { prefix, header, buffers_found, .. } in &self.files {
            recording.cpus = recording.cpus.max(header.cpus);
            recording.lost_events += u64::from(header.lost_events);
            recording.lost_buffers += u64::from(header.lost_buffers);
            if self.clock.time(header.start_ticks) == 0 {
                recording.os_version.clone_from(&header.os_version);
                (recording.start_unix_ns, recording.utc_offset_minutes) =
                    (header.start_unix_ns, header.utc_offset_minutes);
            }
            let found = buffers_found.load(Relaxed);
            if let Some(written) = header.buffers.filter(|&written| written > found) {
                let (missing, written) = (units::count(written - found), units::count(written));
                ledger.unread(format!(
                    "{prefix}{missing} of the {written} buffers written \
                    are missing: the file is cut or damaged"
                ));
            }
        }
        recording.damaged_buffers = count;
        for Problem { file, offset, cause } in first {
            ledger.unread(format!("{}{}{cause}", self.files[*file].prefix, Place::Offset(*offset)));
        }
        if count > first.len() as u64 {
            ledger.unread(format!("{} buffers in all are damaged", units::count(count)));
        }
        Ok(())
    }
}

/// Reads up to the first record that is cut or bad, and returns what is left. A record never spans
/// buffers, so after a bad one the next buffer is the place to go on.
fn read_records<'a>(mut records: &'a [u8], dispatch: &mut Dispatch) -> &'a [u8] {
    while let Some(record) = Record::parse(records) {
        dispatch.record(&record);
        records = records.get(record.padded_size()..).unwrap_or_default();
    }
    records
}
