//! The logfile header, which is the first record of a file, and the clock that it describes.

use stackpipe_fields::{Cursor, Malformed};
use stackpipe_model::{Class, limits, units};
use stackpipe_trace::Clock;

use crate::providers::{EVENT_TRACE, Group};
use crate::record::Record;

stackpipe_fields::events! {
    fn decode((), Record, Group) -> Option<LogfileHeader> => if_whole;

    Header: Class::Other => header
        EVENT_TRACE [0 "Header"]
        since 0 {
            BufferSize: u32, Version: u32, ProviderVersion: u32, NumberOfProcessors: u32,
            EndTime: filetime, TimerResolution: u32, MaxFileSize: u32, LogFileMode: u32,
            BuffersWritten: u32, StartBuffers: u32, PointerSize: u32, EventsLost: u32,
            CPUSpeed: u32, LoggerNamePointer: pointer, LogFileNamePointer: pointer,
            TimeZone: x8[176], BootTime: filetime, PerfFreq: u64, StartTime: filetime,
            ReservedFlags: u32, BuffersLost: u32, SessionName: utf16, LogFileName: utf16,
        };
}

/// Circular, appended and multi-file logs count buffers that this file need not hold.
const MODES_WITHOUT_BUFFER_COUNT: u32 = 0x2 | 0x4 | 0x8;
const MODE_CIRCULAR: u32 = 0x2;
const MODE_IN_MEMORY: u32 = 0x400;
const MODE_MERGED: u32 = 0x1_0000;
/// The kinds of clock, besides the performance counter.
const CLOCK_SYSTEM_TIME: u32 = 2;
const CLOCK_CYCLES: u32 = 3;

#[derive(Clone, Debug)]
pub(crate) struct LogfileHeader {
    pub(crate) buffer_size: usize,
    pub(crate) os_version: String,
    pub(crate) build: u32,
    /// 0 if the header gives none.
    pub(crate) cpus: u32,
    pub(crate) is_closed: bool,
    pub(crate) is_circular: bool,
    /// It was rewritten, perhaps from the logs of several sessions.
    pub(crate) is_merged: bool,
    /// It was held in memory and saved later, so it can have records from before its start.
    pub(crate) is_in_memory: bool,
    /// From the start to the end, if it has an end.
    length_ns: Option<i64>,
    /// From the boot to the start, by the time of day.
    pub(crate) uptime_ns: u64,
    /// How many buffers the file must have at least, if it says so.
    pub(crate) buffers: Option<u64>,
    pub(crate) is_64_bit_windows: bool,
    pub(crate) lost_events: u32,
    pub(crate) lost_buffers: u32,
    pub(crate) utc_offset_minutes: Option<i32>,
    pub(crate) start_unix_ns: Option<i64>,
    /// The clock's reading at the start.
    pub(crate) start_ticks: u64,
    /// 0 if the header gives none.
    pub(crate) ticks_per_second: u64,
}

fn header(_: &mut (), record: &Record, fields: Header) -> Result<LogfileHeader, Malformed> {
    let [major, minor, ..] = fields.Version()?.to_le_bytes();
    let build = fields.ProviderVersion()?;
    let cpus = fields.NumberOfProcessors()?;
    let mode = fields.LogFileMode()?;
    let start_time = fields.StartTime()?;
    let end_time = fields.EndTime()?;
    let zone = fields.TimeZone()?;
    let start_unix_ns = units::filetime_to_unix_ns(start_time);
    let length = end_time.saturating_sub(start_time).min(limits::TIME_NS as u64 / 100);
    let counts_buffers = mode & MODES_WITHOUT_BUFFER_COUNT == 0;
    Ok(LogfileHeader {
        buffer_size: fields.BufferSize()? as usize,
        os_version: format!("{major}.{minor}.{build}"),
        // The buffers name their CPUs too.
        cpus: if cpus <= limits::CPUS.into() { cpus } else { 0 },
        build,
        is_closed: end_time != 0,
        is_circular: mode & MODE_CIRCULAR != 0,
        is_merged: mode & MODE_MERGED != 0,
        is_in_memory: mode & MODE_IN_MEMORY != 0,
        length_ns: if length > 0 { Some(length as i64 * 100) } else { None },
        uptime_ns: start_time.saturating_sub(fields.BootTime()?).saturating_mul(100),
        buffers: if counts_buffers { Some(fields.BuffersWritten()?.into()) } else { None },
        is_64_bit_windows: record.is_wide || fields.PointerSize()? == 8,
        lost_events: fields.EventsLost()?,
        lost_buffers: fields.BuffersLost()?,
        utc_offset_minutes: start_unix_ns.and_then(|start| utc_offset_minutes(zone, start)),
        start_unix_ns,
        start_ticks: record.ticks.ok_or(Malformed::Short)?,
        // Microsoft's name for the kind of clock.
        ticks_per_second: match fields.ReservedFlags()? {
            CLOCK_SYSTEM_TIME => 10_000_000,
            CLOCK_CYCLES => u64::from(fields.CPUSpeed()?) * 1_000_000,
            _ => fields.PerfFreq()?,
        },
    })
}

fn if_whole(
    _: &mut (),
    _: &Record,
    _: Class,
    _: &str,
    header: Result<LogfileHeader, Malformed>,
) -> Option<LogfileHeader> {
    header.ok()
}

impl LogfileHeader {
    pub(crate) fn parse(record: &Record) -> Option<Self> {
        decode(&mut (), record, EVENT_TRACE, record.id, record.payload())?
    }

    /// The time at which the log was closed.
    pub(crate) fn end(&self, clock: Clock) -> Option<i64> {
        self.length_ns.map(|length| (clock.time(self.start_ticks) + length).min(limits::TIME_NS))
    }

    /// How far the records of one CPU may be out of order. Merging sorts them, but a writer can be
    /// interrupted between reading the clock and taking its place in the buffer.
    pub(crate) fn jitter_ns(&self) -> i64 {
        if self.is_merged { 10_000 } else { 1_000_000 }
    }

    /// Ticks count from the boot, so files of one boot agree on when they started, within drift.
    pub(crate) fn shares_clock_with(&self, other: &Self, clock: Clock) -> bool {
        const DRIFT_NS: u64 = 60_000_000_000;
        let starts = self.start_unix_ns.zip(other.start_unix_ns);
        self.ticks_per_second == other.ticks_per_second
            && starts.is_none_or(|(ours, theirs)| {
                theirs.saturating_sub(ours).abs_diff(clock.time(other.start_ticks)) < DRIFT_NS
            })
    }
}

/// The offset at `unix_ns` in a `TIME_ZONE_INFORMATION`, whose rules become a POSIX time zone.
fn utc_offset_minutes(zone: &[u8], unix_ns: i64) -> Option<i32> {
    const BIAS: usize = 0;
    const STANDARD_DATE: usize = 68;
    const STANDARD_BIAS: usize = 84;
    const DAYLIGHT_DATE: usize = 152;
    const DAYLIGHT_BIAS: usize = 168;
    let bias_at = |at: usize| Cursor(&zone[at..]).u32().map(|minutes| i64::from(minutes as i32));
    let offset = |extra: i64| {
        let minutes = bias_at(BIAS)? + extra;
        let sign = if minutes < 0 { "-" } else { "" };
        Some(format!("{sign}{}:{:02}", minutes.abs() / 60, minutes.abs() % 60))
    };
    let change_at = |at: usize| {
        let mut date = Cursor(&zone[at..]);
        let [_year, month, weekday, week, hour, minute] = [(); 6].map(|()| date.u16().unwrap_or(0));
        (month != 0).then(|| format!(",M{month}.{week}.{weekday}/{hour}:{minute:02}"))
    };
    let mut rules = format!("STD{}", offset(bias_at(STANDARD_BIAS)?)?);
    if let Some(to_daylight) = change_at(DAYLIGHT_DATE)
        && let Some(to_standard) = change_at(STANDARD_DATE)
    {
        rules += &format!("DST{}{to_daylight}{to_standard}", offset(bias_at(DAYLIGHT_BIAS)?)?);
    }
    let time = jiff::Timestamp::from_nanosecond(unix_ns.into()).ok()?;
    Some(jiff::tz::TimeZone::posix(&rules).ok()?.to_offset(time).seconds() / 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn daylight_saving_counts_in_summer_only() {
        let mut zone = [0; 176];
        zone[..4].copy_from_slice(&480i32.to_le_bytes());
        zone[68..78].copy_from_slice(&[0, 0, 11, 0, 0, 0, 1, 0, 2, 0]);
        zone[152..162].copy_from_slice(&[0, 0, 3, 0, 0, 0, 2, 0, 2, 0]);
        zone[168..172].copy_from_slice(&(-60i32).to_le_bytes());
        let (january, july) = (1_578_000_000_000_000_000, 1_595_000_000_000_000_000);
        assert_eq!(
            [january, july].map(|time| utc_offset_minutes(&zone, time)),
            [Some(-480), Some(-420)]
        );
    }
}
