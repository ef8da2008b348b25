//! Notes the time of each record of a buffer, and sends it to the table of its provider.

use stackpipe_clr::{self as clr, Outcome, RecordHeader};
use stackpipe_fields::Cursor;
use stackpipe_model::Class;
use stackpipe_trace::{Form, Piece, RawDetail, StackRecord, Width};

use crate::damage::{self, BufferLimits, Fate, TimeRole, TimedRecord};
use crate::providers::{EVENT_TRACE, Provider, THREAD};
use crate::reader::{BufferReader, Listing};
use crate::record::{Item, Origin, Record, Records};
use crate::type_key::COMPACT_SWITCHES;
use crate::{jscript, kernel, kernel_file, merged};

/// Reads up to the first record that is cut or bad, and returns what is left. A record never spans
/// buffers, so after a bad one the next buffer is the place to go on.
pub(crate) fn read_records<'a>(records: &'a [u8], reader: &mut BufferReader) -> &'a [u8] {
    let mut records = Records(records);
    for record in &mut records {
        note_time(reader, &record);
        decode(reader, &record);
    }
    records.0
}

/// Like [`read_records`], but leaves out the records whose times are wrong.
#[cold]
pub(crate) fn read_sifted<'a>(
    records: &'a [u8],
    limits: &BufferLimits,
    reader: &mut BufferReader,
) -> &'a [u8] {
    let clock = reader.clock;
    let timed = |record| TimedRecord {
        role: time_role(&record),
        time: clock.time(record.ticks.unwrap_or(0)),
    };
    let fates = damage::sift(&Vec::from_iter(Records(records).map(timed)), limits);
    reader.limits = Some(limits.clone());
    let mut records = Records(records);
    for (fate, record) in fates.into_iter().zip(&mut records) {
        match fate {
            Fate::Kept => note_time(reader, &record),
            Fate::Unconfirmed => {
                reader.time = record.ticks.map_or(reader.time, |ticks| clock.time(ticks));
                reader.out.count_record();
            }
            Fate::LeftOut => {
                reader.records_left_out += 1;
                continue;
            }
        }
        decode(reader, &record);
    }
    records.0
}

/// What the time of `record` can be checked against.
#[inline(always)]
pub(crate) fn time_role(record: &Record) -> TimeRole {
    match record.origin {
        Origin::Kernel(EVENT_TRACE) => TimeRole::Untimed,
        Origin::Kernel(THREAD) if record.id == COMPACT_SWITCHES => TimeRole::Untimed,
        Origin::Kernel(group) if kernel::is_activity(group, record.id) => TimeRole::Activity,
        Origin::Classic => match record.provider() {
            Some(Provider::Machine | Provider::Schemas) => TimeRole::Untimed,
            _ => TimeRole::Other,
        },
        Origin::Message if record.ticks.is_none() => TimeRole::Untimed,
        _ => TimeRole::Other,
    }
}

#[inline(always)]
fn note_time(reader: &mut BufferReader, record: &Record) {
    reader.time = record.ticks.map_or(reader.time, |ticks| reader.clock.time(ticks));
    let role = time_role(record);
    if role == TimeRole::Untimed {
        // Some records about the log carry a time from days before it.
        reader.time = reader.time.max(*reader.logged.start());
        reader.out.count_record();
        if reader.logged.contains(&reader.time) {
            reader.out.extend_span(reader.time);
        }
    } else {
        reader.summary.add(role, reader.time, reader.jitter);
        reader.out.record(reader.time);
    }
}

#[inline(always)]
fn decode(reader: &mut BufferReader, record: &Record) {
    let listing = match record.origin {
        Origin::Kernel(group) => kernel::decode(reader, record, group),
        Origin::Classic => decode_classic(reader, record),
        Origin::Modern => decode_modern(reader, record),
        Origin::Message => None,
    };
    if listing == Some(Listing::Done) {
        return;
    }
    match record.start_or_stop() {
        Some(detail) => reader.event(record, Class::Activity, record.tid, record.pid, detail),
        None => reader.event(record, Class::Other, record.tid, record.pid, RawDetail::Other),
    }
}

#[inline(always)]
fn decode_classic(reader: &mut BufferReader, record: &Record) -> Option<Listing> {
    merged::decode(reader, record, record.provider()?, record.id, record.payload())
}

#[inline(always)]
fn decode_modern(reader: &mut BufferReader, record: &Record) -> Option<Listing> {
    if let Some(item) = record.stack_item() {
        log_header_stack(reader, record, item);
    }
    let Some(provider) = record.clr_provider() else {
        let provider = record.provider()?;
        return kernel_file::decode(reader, record, provider, record.id, record.payload())
            .or_else(|| jscript::decode(reader, record, provider, record.id, record.payload()));
    };
    let header = RecordHeader {
        provider,
        id: record.id,
        time: reader.time,
        cpu: reader.cpu,
        tid: record.tid,
        pid: record.pid,
        width: reader.width(record),
    };
    let Outcome { class, name, decoded } = clr::decode(reader.out, &header, record.payload())?;
    Some(reader.take(record, class, name, decoded))
}

/// Logs the stack that `record` carries as an extended item.
#[inline]
fn log_header_stack(reader: &mut BufferReader, record: &Record, item: Item) {
    if !reader.out.wants_stacks(Class::Other | Class::FileIo | Class::Activity)
        && !clr::wants_stacks(reader.out)
    {
        return;
    }
    let width = if item.item_type == Item::STACK_64 { Width::Wide } else { reader.narrow };
    let form = Form::Addresses(width);
    let mut frames = Cursor(item.data);
    let Some(match_id) = frames.u64() else { return };
    let (piece, key) = match Piece::of(form, frames.0) {
        None => return,
        Some(Piece::User) if match_id != 0 => (Piece::HeaderRest, match_id),
        Some(Piece::Kernel) => (Piece::Header, match_id),
        Some(_) => (Piece::Header, 0),
    };
    let stack = StackRecord { order: reader.time, owner_time: reader.time, piece, key };
    reader.out.stack(record.tid, reader.cpu, stack, form, frames.0);
}
