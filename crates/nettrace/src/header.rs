//! The start of a file: its version, clock and process.

use std::io;

use stackpipe_data::Data;
use stackpipe_fields::Cursor;
use stackpipe_model::{Error, Place, Result, limits};
use stackpipe_trace::{Clock, NO_ID, Width};

use crate::blocks::{self, BlockKind, Found};
use crate::wire::Wire;

const MAGIC: &[u8] = b"Nettrace";
/// What follows the magic in versions 4 and 5.
const SERIALIZER: &[u8] = b"\x14\0\0\0!FastSerialization.1";
const NEWEST_VERSION: u32 = 6;
/// In version 6, the magic and three 32-bit numbers come before the first block.
const FIRST_BLOCK: u64 = 20;
/// In versions 4 and 5, the header ends within this many bytes.
const HEAD_BYTES: u64 = 256;

/// Whether a file that starts with `head` is a nettrace.
pub fn is_nettrace(head: &[u8]) -> bool {
    // Text can begin with the word too, but has no zero after it.
    head.starts_with(MAGIC) && head.get(MAGIC.len() + 1).is_none_or(|&byte| byte == 0)
}

/// The two ways in which a file is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    /// Versions 4 and 5, which call themselves 4 alike.
    Four,
    Six,
}

pub(crate) struct Header {
    pub(crate) version: Version,
    /// Its time 0 is the start of the session.
    pub(crate) clock: Clock,
    pub(crate) start_unix_ns: Option<i64>,
    pub(crate) width: Width,
    /// [`NO_ID`] if only the threads name their processes.
    pub(crate) pid: u32,
    pub(crate) cpus: u32,
    /// The offset of what follows it.
    pub(crate) end: u64,
}

impl Header {
    pub(crate) fn read(data: &Data) -> Result<Self> {
        let head = data.head(HEAD_BYTES);
        let Some(rest) = head.strip_prefix(MAGIC) else {
            return Err(Place::Whole.invalid("it does not start as a nettrace file does"));
        };
        let header = match rest.strip_prefix(SERIALIZER) {
            Some(object) => Self::of_version_4(Cursor(object), head.len()),
            None => {
                refuse_newer(Cursor(rest))?;
                Self::of_version_6(data)?
            }
        };
        header.ok_or_else(|| Place::Whole.invalid("its header is cut or damaged"))
    }

    fn of_version_4(mut rest: Cursor, head_size: usize) -> Option<Self> {
        if blocks::object_name(&mut rest)? != b"Trace" {
            return None;
        }
        let mut header = Self::common_part(&mut rest, Version::Four)?;
        header.pid = rest.u32()?;
        header.cpus = rest.u32()?.min(limits::CPUS.into());
        let _intended_interval = rest.u32()?;
        let _end_of_object = rest.u8()?;
        header.end = (head_size - rest.0.len()) as u64;
        Some(header)
    }

    fn of_version_6(data: &Data) -> io::Result<Option<Self>> {
        let mut space = Vec::new();
        let Found::Block(block) = blocks::at(data, Version::Six, FIRST_BLOCK, &mut space)? else {
            return Ok(None);
        };
        if block.kind != BlockKind::Trace {
            return Ok(None);
        }
        let body = data.read(block.offset, block.size as usize, &mut space)?;
        Ok(Self::of_trace_block(Cursor(body)).map(|header| Self { end: block.end(), ..header }))
    }

    fn of_trace_block(mut body: Cursor) -> Option<Self> {
        let mut header = Self::common_part(&mut body, Version::Six)?;
        for _ in 0..body.u32()? {
            let key = body.utf8()?;
            match (key.as_str(), body.utf8()?.parse::<u32>()) {
                ("ProcessId", Ok(pid)) => header.pid = pid,
                ("HardwareThreadCount", Ok(cpus)) => header.cpus = cpus.min(limits::CPUS.into()),
                _ => {}
            }
        }
        Some(header)
    }

    fn common_part(body: &mut Cursor, version: Version) -> Option<Self> {
        let start_unix_ns = unix_ns(Cursor(body.bytes(16)?));
        let start_ticks = body.u64()?;
        let clock = Clock::new(start_ticks, body.u64()?)?;
        let width = match body.u32()? {
            8 => Width::Wide,
            4 => Width::Wow64,
            _ => return None,
        };
        Some(Self { version, clock, start_unix_ns, width, pid: NO_ID, cpus: 0, end: 0 })
    }
}

fn refuse_newer(mut after_magic: Cursor) -> Result<()> {
    let reserved = after_magic.u32();
    match after_magic.u32() {
        Some(version) if reserved == Some(0) && version > NEWEST_VERSION => {
            Err(Error::Refused(format!(
                "it is a nettrace of version {version}, and only 4 to {NEWEST_VERSION} are read"
            )))
        }
        _ => Ok(()),
    }
}

/// The moment of eight 16-bit numbers in UTC, from the year to the millisecond.
fn unix_ns(mut parts: Cursor) -> Option<i64> {
    let year = parts.u16()?.try_into().ok()?;
    let mut small = || i8::try_from(parts.u16()?).ok();
    let month = small()?;
    let _weekday = small()?;
    let date = jiff::civil::Date::new(year, month, small()?).ok()?;
    let time = jiff::civil::Time::new(small()?, small()?, small()?, 0).ok()?;
    let second = jiff::tz::Offset::UTC.to_timestamp(date.to_datetime(time)).ok()?;
    (second.as_nanosecond() + i128::from(parts.u16()?) * 1_000_000).try_into().ok()
}
