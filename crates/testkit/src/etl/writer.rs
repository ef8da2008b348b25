//! Packs records into buffers. It holds one buffer per CPU, however long the file grows.

use std::io::{self, Seek, SeekFrom, Write};

use super::{Header, Record, Width, xpress};

/// What a file's ticks count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The performance counter, with its ticks per second.
    Counter(u64),
    /// The system time, in units of 100 ns.
    SystemTime,
    /// CPU cycles, with the CPU's MHz.
    Cycles(u32),
}

/// How a file was logged.
#[derive(Clone, Debug)]
pub struct Log {
    /// The kernel's pointer size.
    pub width: Width,
    /// The build of Windows.
    pub build: u32,
    /// The clock.
    pub clock: Clock,
    /// The number of CPUs.
    pub cpus: u16,
    /// Bytes in a buffer.
    pub buffer_size: usize,
    /// Buffers after the first are compressed.
    pub compressed: bool,
    /// The file holds this many buffers, and later ones overwrite the oldest. Not with
    /// `compressed`.
    pub circular: Option<u64>,
    /// If not, the header has no end time and a stale buffer count, and the file a zeroed tail.
    pub closed: bool,
    /// Events that the header reports as lost.
    pub events_lost: u32,
    /// Buffers that the header reports as lost.
    pub buffers_lost: u32,
    /// Microseconds from the usual start to that of this file, for several files of a recording.
    pub starts_at: u64,
}

impl Default for Log {
    fn default() -> Self {
        Self {
            width: Width::Bits64,
            build: Self::OS_BUILD,
            clock: Clock::Counter(FILETIME_HZ),
            cpus: 1,
            buffer_size: 64 << 10,
            compressed: false,
            circular: None,
            closed: true,
            events_lost: 0,
            buffers_lost: 0,
            starts_at: 0,
        }
    }
}

const FILETIME_HZ: u64 = 10_000_000;
const UPTIME_SECONDS: u64 = 5000;
const BUFFER_HEADER: usize = 72;
const WIDE_CPU_FIELD: u16 = 0x20;
const COMPRESSED: u16 = 0x40;
const FIRST_BUFFER: u16 = 4;
/// In a compressed file, the state field of the first buffer names the algorithm.
const XPRESS_FORMAT: u8 = 3;
/// Real padding is not zeroed, so a reader must not rely on it.
const PADDING: u8 = 0xA5;

impl Log {
    /// Time 0 as a FILETIME: 2024-01-01 00:00 UTC.
    pub const START_FILETIME: u64 = 133_485_408_000_000_000;
    /// The build of Windows that files claim to come from, unless told otherwise.
    pub const OS_BUILD: u32 = 22_631;

    /// The ticks that pass in some microseconds.
    pub fn ticks_in(&self, micros: u64) -> u64 {
        (u128::from(micros) * u128::from(self.frequency()) / 1_000_000) as u64
    }

    /// The clock's reading some microseconds after time 0.
    pub fn ticks_at(&self, micros: u64) -> u64 {
        self.ticks_in(micros)
            + match self.clock {
                Clock::SystemTime => Self::START_FILETIME,
                _ => UPTIME_SECONDS * self.frequency(),
            }
    }

    fn frequency(&self) -> u64 {
        match self.clock {
            Clock::Counter(frequency) => frequency,
            Clock::SystemTime => FILETIME_HZ,
            Clock::Cycles(mhz) => u64::from(mhz) * 1_000_000,
        }
    }

    fn header(&self, end_time: u64, buffers: u32) -> Record {
        // Under the other clocks the counter's frequency is recorded too, and must be ignored.
        let (clock_type, counter_hz, mhz) = match self.clock {
            Clock::Counter(frequency) => (1, frequency, 3000),
            Clock::SystemTime => (2, 2_343_750, 3000),
            Clock::Cycles(mhz) => (3, 2_343_750, mhz),
        };
        let order = if self.circular.is_some() { 0x2 } else { 0x1 };
        let (mode, format) = if self.compressed { (0x0401_0000, [2, 0]) } else { (0, [1, 5]) };
        let record = Record::new(self.width, Header::System(0, 0), 2).u32(self.buffer_size as u32);
        let record = record.bytes(&[10, 0]).bytes(&format).u32(self.build);
        let record = record.u32(self.cpus.into()).u64(end_time).u32(156_250).u32(0);
        let record = record.u32(order | mode).u32(buffers).u32(1).u32(self.width as u32);
        let record = record.u32(self.events_lost).u32(mhz).pointers(&[0, 0]).zeros(176);
        let record = record.u64(Self::START_FILETIME - UPTIME_SECONDS * FILETIME_HZ);
        let record = record.u64(counter_hz).u64(Self::START_FILETIME + 10 * self.starts_at);
        record.u32(clock_type).u32(self.buffers_lost).wide("NT Kernel Logger").wide(r"C:\trace.etl")
    }
}

/// Writes an ETL file. The records of each CPU must come in time order.
pub struct Writer<W> {
    out: W,
    log: Log,
    /// The records of each CPU's open buffer.
    open: Vec<Vec<u8>>,
    buffers_written: u64,
    last_ticks: u64,
}

impl<W: Write + Seek> Writer<W> {
    /// Starts a file at the beginning of `out`.
    pub fn new(out: W, log: &Log) -> io::Result<Self> {
        let (open, last_ticks) = (vec![Vec::new(); log.cpus.into()], log.ticks_at(log.starts_at));
        let mut writer = Self { out, log: log.clone(), open, buffers_written: 0, last_ticks };
        writer.write_first_buffer(&log.header(0, 1))?;
        Ok(writer)
    }

    /// Adds a record to a CPU's buffer.
    pub fn write(&mut self, cpu: u16, ticks: u64, record: &Record) -> io::Result<()> {
        self.last_ticks = self.last_ticks.max(ticks);
        let records = &mut self.open[usize::from(cpu)];
        let start = records.len();
        record.encode(ticks, records);
        records.resize(records.len().next_multiple_of(8), PADDING);
        if BUFFER_HEADER + records.len() > self.log.buffer_size {
            let overflow = records.split_off(start);
            self.flush(cpu)?;
            self.open[usize::from(cpu)].extend(overflow);
        }
        Ok(())
    }

    /// Writes the open buffers and completes the header.
    pub fn finish(mut self) -> io::Result<W> {
        (0..self.log.cpus).try_for_each(|cpu| self.flush(cpu))?;
        if self.log.closed {
            let elapsed = u128::from(self.last_ticks - self.log.ticks_at(0));
            let elapsed = elapsed * u128::from(FILETIME_HZ) / u128::from(self.log.frequency());
            let buffers = 1 + self.buffers_written.min(self.log.circular.unwrap_or(u64::MAX));
            let header = self.log.header(Log::START_FILETIME + elapsed as u64, buffers as u32);
            self.out.rewind()?;
            self.write_first_buffer(&header)?;
        } else {
            self.out.seek(SeekFrom::End(0))?;
            self.out.write_all(&vec![0; 2 * self.log.buffer_size])?;
        }
        self.out.flush()?;
        Ok(self.out)
    }

    fn write_first_buffer(&mut self, header: &Record) -> io::Result<()> {
        let mut records = Vec::new();
        header.encode(self.log.ticks_at(self.log.starts_at), &mut records);
        records.resize(records.len().next_multiple_of(8), PADDING);
        let size = if self.log.compressed { 512 } else { self.log.buffer_size };
        let mut buffer = padded_buffer(&records, size);
        fill_header(&mut buffer, records.len(), 0, 0, 0, FIRST_BUFFER);
        if self.log.compressed {
            buffer[44] = XPRESS_FORMAT;
        }
        self.out.write_all(&buffer)
    }

    fn flush(&mut self, cpu: u16) -> io::Result<()> {
        let records = &mut self.open[usize::from(cpu)];
        if records.is_empty() {
            return Ok(());
        }
        let (mut buffer, flags) = if self.log.compressed {
            let mut buffer = vec![0; BUFFER_HEADER];
            xpress::compress(records, &mut buffer);
            (buffer, COMPRESSED)
        } else {
            (padded_buffer(records, self.log.buffer_size), 0)
        };
        fill_header(&mut buffer, records.len(), self.buffers_written + 1, cpu, flags, 0);
        records.clear();
        if let Some(capacity) = self.log.circular {
            let slot = 1 + self.buffers_written % capacity;
            self.out.seek(SeekFrom::Start(slot * self.log.buffer_size as u64))?;
        }
        self.buffers_written += 1;
        self.out.write_all(&buffer)
    }
}

fn padded_buffer(records: &[u8], size: usize) -> Vec<u8> {
    assert!(BUFFER_HEADER + records.len() <= size, "a record is larger than a buffer");
    let mut buffer = [&[0; BUFFER_HEADER], records].concat();
    buffer.resize(size, 0xFF);
    buffer
}

fn fill_header(buffer: &mut [u8], records: usize, sequence: u64, cpu: u16, flags: u16, kind: u16) {
    let [size, used] = [buffer.len(), BUFFER_HEADER + records].map(|n| (n as u32).to_le_bytes());
    let mut put = |at: usize, bytes: &[u8]| buffer[at..at + bytes.len()].copy_from_slice(bytes);
    put(0, [size, used, used].as_flattened());
    put(24, &sequence.to_le_bytes());
    put(40, &cpu.to_le_bytes());
    put(48, &used);
    put(52, [flags | WIDE_CPU_FIELD, kind].map(u16::to_le_bytes).as_flattened());
}
