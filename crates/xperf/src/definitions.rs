//! The rows that explain other rows: processes, threads, images and intervals.
//!
//! Each function gives none for a row that is cut short or not valid.

use stackpipe_trace::{
    BlobId, Collector, Interval, NO_ID, Presence, RawEvent, SpanRecord, TaskRecord,
};

use crate::header::Role;
use crate::names::NameReader;
use crate::row::{self, DumpRow, number, unquoted};

/// An image, whose size may be more than its record can hold.
pub(crate) struct ImageRow {
    pub(crate) presence: Presence,
    pub(crate) path: BlobId,
    pub(crate) size: u64,
    pub(crate) base: u64,
    timestamp: u64,
}

impl ImageRow {
    pub(crate) fn read(row: &DumpRow, names: &mut NameReader, out: &Collector) -> Option<Self> {
        Some(Self {
            presence: presence(row.name),
            base: names.address(row.raw(Role::Address)?)?,
            size: row.number(Role::EndAddress)?.checked_sub(row.number(Role::Address)?)?,
            path: names.blob(row.text(Role::File)?, out),
            timestamp: row.number(Role::Timestamp).unwrap_or(0),
        })
    }

    pub(crate) fn record(&self, time: i64) -> Option<SpanRecord> {
        Some(SpanRecord {
            start: self.base,
            time,
            presence: self.presence,
            size: self.size.try_into().ok()?,
            name: self.path,
            tag: self.timestamp,
        })
    }
}

pub(crate) fn process(
    row: &DumpRow,
    event: &RawEvent,
    names: &mut NameReader,
    out: &Collector,
) -> Option<TaskRecord> {
    let name = names.blob(row::process(row.raw(Role::Process)?)?.name, out);
    let text = names.blob(row.raw(Role::CommandLine).unwrap_or_default(), out);
    let parent = row.number_or(Role::Parent, NO_ID.into())? as u32;
    let ids = TaskRecord::new(event.time, event.pid, parent, presence(row.name));
    Some(TaskRecord { name, text, ..ids })
}

pub(crate) fn thread(
    row: &DumpRow,
    event: &RawEvent,
    names: &mut NameReader,
    out: &Collector,
) -> TaskRecord {
    let mut thread = TaskRecord::new(event.time, event.tid, event.pid, presence(row.name));
    // Newer rows add a name that their header does not list.
    let unlisted = row.fields.get(row.layout.columns.len()).copied();
    if let Some(name) = row.raw(Role::ThreadName).or(unlisted).map(unquoted)
        && name != b"Unknown"
    {
        thread.name = names.blob(name, out);
    }
    if let Some(routine) = row.raw(Role::Symbol).or(row.raw(Role::StartSymbol))
        && routine.contains(&b'!')
    {
        thread.text = names.one_frame(None, routine, out).unwrap_or_default();
    }
    thread
}

pub(crate) fn interval(row: &DumpRow, time: i64) -> Option<Interval> {
    let source = match row.text(Role::Source) {
        None | Some(b"Timer") => Interval::TIMER,
        Some(source) => number(source).map_or(NO_ID, |source| source as u32),
    };
    let after = row.number(Role::NewInterval)?.try_into().ok()?;
    let before = match row.number(Role::OldInterval) {
        Some(old) if old != 0 && row.name.ends_with(b"SetInterval") => old as u32,
        _ => after,
    };
    Some(Interval { source, time, after, before, name: BlobId::NONE })
}

/// What a row with a name such as `T-DCStart` says.
fn presence(row_name: &[u8]) -> Presence {
    match row_name.get(2..) {
        Some(b"Start") => Presence::Begins,
        Some(b"End") => Presence::Ends,
        Some(b"DCStart") => Presence::Present,
        _ => Presence::Remains,
    }
}
