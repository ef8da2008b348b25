//! The words that rows have for flags and codes.

use stackpipe_model::{MemoryFlags, thread_state};
use stackpipe_trace::FaultKind;

use crate::row::number;

const MEMORY_FLAGS: [(&str, MemoryFlags); 5] = [
    ("RESERVE", MemoryFlags::RESERVE),
    ("COMMIT", MemoryFlags::COMMIT),
    ("DECOMMIT", MemoryFlags::DECOMMIT),
    ("RELEASE", MemoryFlags::RELEASE),
    ("RESET", MemoryFlags::RESET),
];

/// The flags in a field such as `RESERVE COMMIT`.
pub(crate) fn memory_flags(field: &[u8]) -> MemoryFlags {
    let mut bits = 0;
    for word in field.split(|byte| !byte.is_ascii_alphabetic()) {
        for (name, flag) in MEMORY_FLAGS {
            if name.as_bytes().eq_ignore_ascii_case(word) {
                bits |= flag.0;
            }
        }
    }
    MemoryFlags(bits)
}

/// The reverse of [`memory_flags`].
pub(crate) fn of_memory_flags(flags: MemoryFlags) -> String {
    let set = MEMORY_FLAGS.into_iter().filter(|&(_, flag)| flags.has(flag));
    set.map(|(name, _)| name).collect::<Vec<_>>().join(" ")
}

/// The kind whose name `field` begins with, whatever its spaces and letter case.
pub(crate) fn fault_kind(field: &[u8]) -> Option<FaultKind> {
    let letters = field.iter().filter(|byte| byte.is_ascii_alphabetic());
    let letters: Vec<_> = letters.map(u8::to_ascii_lowercase).collect();
    let is_named = |kind: &FaultKind| letters.starts_with(kind.variant().to_lowercase().as_bytes());
    FaultKind::ALL.into_iter().find(is_named)
}

/// The code of a thread's state or wait reason, given as one of `names` or as a number.
pub(crate) fn state_code(names: &[&str], field: &[u8]) -> u8 {
    match names.iter().position(|name| name.as_bytes().eq_ignore_ascii_case(field)) {
        Some(code) => code as u8,
        None => number(field).map_or(thread_state::UNKNOWN, |code| code as u8),
    }
}

pub(crate) fn is_true(field: &[u8]) -> bool {
    !matches!(field, b"" | b"0" | b"false" | b"False" | b"FALSE")
}
