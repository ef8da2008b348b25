//! Sizes past which an input is refused. All lie far above real use.

/// Bytes in one line of a text format.
pub const LINE_BYTES: usize = 64 << 20;
/// Bytes in the row of one event in xperf text. Windows itself allows an event 64 KiB.
pub const EVENT_ROW_BYTES: usize = 1 << 20;
/// Frames in one stack.
pub const STACK_DEPTH: usize = 1_000_000;
/// What is said of a deeper stack.
pub const TOO_DEEP: &str = "a stack has more than 1,000,000 frames";
/// Bytes in a pprof or speedscope file, which is held in memory while it is read.
pub const WHOLE_FILE_BYTES: u64 = 4 << 30;
/// Samples or events in such a file. Each takes more memory than its bytes.
pub const WHOLE_FILE_SAMPLES: usize = 50_000_000;
/// Its frames, functions, lines and other entries of tables, which take more still.
pub const WHOLE_FILE_ENTRIES: usize = 10_000_000;
/// Bytes in one chunk of a stream. A chunk of empty entries takes fifty times that once decoded.
pub const CHUNK_BYTES: usize = 16 << 20;
/// Bytes in one ETL buffer, after decompression. Windows itself allows 16 MiB.
pub const ETL_BUFFER_BYTES: usize = 64 << 20;
/// Bytes in a file from a symbol server.
pub const SYMBOL_FILE_BYTES: u64 = 32 << 30;
/// CPUs of one machine. Reports give each its share of the time, so a damaged number must not count.
pub const CPUS: u16 = 4096;
/// Time slices that `--every` may cut. Where each CPU has its own, they count together.
pub const TIME_SLICES: u64 = 100_000_000;
/// Rows that a profile may reach by cutting samples into such slices.
pub const SLICED_ROWS: u64 = 10_000_000;
/// Slices of CPU use that `cswitch-stats --every` may cut. Each is a row of its report.
pub const CPU_USE_SLICES: u64 = 1_000_000;
/// Distance of an event from the start of its trace: 73 years, so that differences never overflow.
pub const TIME_NS: i64 = 1 << 61;
/// Bytes in one allocation or free: twice the address space of a Windows process.
pub const ALLOCATION_BYTES: u64 = 1 << 48;
/// Decimal places of a weight.
pub const DECIMALS: u32 = 18;

/// How far gzip, zip or XPRESS data of `packed` bytes may expand.
pub fn expanded_bytes(packed: u64) -> u64 {
    packed.saturating_mul(200).max(1 << 30)
}
