//! Values that must be in range before a reader may use them.

use stackpipe_model::limits;

/// The error is what is wrong with a chunk. The reader adds its offset.
pub(crate) type Checked<T> = Result<T, &'static str>;

/// A time that is near enough to 0 for sums and differences to fit.
#[inline]
pub(crate) fn checked_time(time: i64) -> Checked<i64> {
    if time.unsigned_abs() > limits::TIME_NS as u64 {
        return Err("a time is out of range");
    }
    Ok(time)
}

pub(crate) fn checked_optional_time(time: Option<i64>) -> Checked<Option<i64>> {
    time.map(checked_time).transpose()
}

/// The CPU plus 1, or 0 if it is unknown.
#[inline]
pub(crate) fn encode_cpu(cpu: Option<u16>) -> u32 {
    cpu.map_or(0, |cpu| u32::from(cpu) + 1)
}

#[inline]
pub(crate) fn decode_cpu(encoded: u32, highest: u16) -> Checked<Option<u16>> {
    match encoded.checked_sub(1) {
        None => Ok(None),
        Some(cpu) if cpu <= highest.into() => Ok(Some(cpu as u16)),
        Some(_) => Err("a CPU is out of range"),
    }
}
