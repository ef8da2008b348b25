//! Sizes past which an input is refused. All lie far above real use.

/// Bytes in one line of a text format.
pub const LINE_BYTES: usize = 64 << 20;
/// Frames in one stack.
pub const STACK_DEPTH: usize = 1_000_000;
/// What is said of a deeper stack.
pub const TOO_DEEP: &str = "a stack has more than 1,000,000 frames";
/// CPUs of one machine. Reports give each its share of the time, so a damaged number must not count.
pub const CPUS: u16 = 4096;
/// Time slices that `--every` may cut. Where each CPU has its own, they count together.
pub const TIME_SLICES: u64 = 100_000_000;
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
