//! Disk operations and hard faults.

use stackpipe_fields::Malformed;
use stackpipe_model::Class;
use stackpipe_trace::{Decoded, Decoding, DiskKind, NO_ID, RawDetail};

use crate::providers::{DISK, Group, MEMORY};
use crate::reader::{BufferReader, Listing};
use crate::record::Record;

stackpipe_fields::events! {
    fn decode(BufferReader, Record, Group) -> Listing => BufferReader::take;

    DiskStart: Class::Disk => disk_start
        DISK [12 "ReadInit", 13 "WriteInit", 15 "FlushInit"]
        since 0 { Irp: pointer, IssuingThreadID: u32 };

    Transfer(DiskKind): Class::Disk => transfer
        DISK [10 "Read" = DiskKind::Read, 11 "Write" = DiskKind::Write]
        since 0 {
            DiskNumber: u32, IrpFlags: x32, TransferSize: u32, Reserved: u32, ByteOffset: u64,
            FileKey: pointer, Irp: pointer, HighResResponseTime: u64, IssuingThreadID: u32,
        };

    Flush: Class::Disk => flush
        DISK [14 "FlushBuffers"]
        since 0 {
            DiskNumber: u32, IrpFlags: x32, HighResResponseTime: u64, Irp: pointer,
            IssuingThreadID: u32,
        };

    HardFault: Class::Fault => hard_fault
        MEMORY [32 "HardFault"]
        since 0 {
            InitialTime: u64, ReadOffset: u64, VirtualAddress: pointer, FileKey: pointer,
            ThreadID: u32, ByteCount: u32,
        };
}

/// How long before the start of the log a disk operation can have begun. Windows gives up on one
/// after a minute.
const EARLIEST_DISK_NS: i64 = 60_000_000_000;

fn disk_start(_: &mut BufferReader, record: &Record, fields: DiskStart) -> Decoding {
    let tid = issuer(record, fields.IssuingThreadID()).unwrap_or(record.tid);
    Ok(record.event_of(tid, RawDetail::DiskStart { irp: fields.Irp()? }))
}

fn transfer(reader: &mut BufferReader, record: &Record, fields: Transfer) -> Decoding {
    let detail = RawDetail::Disk {
        kind: fields.kind,
        irp: fields.Irp()?,
        file: fields.FileKey()?,
        bytes: fields.TransferSize()?,
        duration_ns: response_time(reader, fields.HighResResponseTime()?)?,
    };
    Ok(completion(record, fields.IssuingThreadID(), detail))
}

fn flush(reader: &mut BufferReader, record: &Record, fields: Flush) -> Decoding {
    let detail = RawDetail::Disk {
        kind: DiskKind::Flush,
        irp: fields.Irp()?,
        file: 0,
        bytes: 0,
        duration_ns: response_time(reader, fields.HighResResponseTime()?)?,
    };
    Ok(completion(record, fields.IssuingThreadID(), detail))
}

/// The header's thread, if any, is only the one that the completion interrupted.
fn completion(record: &Record, tid: Result<u32, Malformed>, detail: RawDetail) -> Decoded {
    record.event_of(issuer(record, tid).unwrap_or(NO_ID), detail)
}

/// Before version 3, what lies in the place of the issuing thread is none.
fn issuer(record: &Record, tid: Result<u32, Malformed>) -> Option<u32> {
    if record.version >= 3 { tid.ok() } else { None }
}

/// The nanoseconds of an operation that ends with the current record.
fn response_time(reader: &BufferReader, ticks: u64) -> Result<u64, Malformed> {
    let duration_ns = reader.clock.duration(ticks);
    if !reader.is_possible_start(reader.time - duration_ns as i64, EARLIEST_DISK_NS) {
        return Err(Malformed::Impossible);
    }
    Ok(duration_ns)
}

fn hard_fault(reader: &mut BufferReader, record: &Record, fields: HardFault) -> Decoding {
    let start = match fields.InitialTime()? {
        // Real records have this where the start was not noted.
        0 => reader.time,
        ticks => reader.clock.time(ticks),
    };
    if !reader.is_possible_start(start, EARLIEST_DISK_NS) {
        return Err(Malformed::Impossible);
    }
    let detail = RawDetail::HardFault {
        file: fields.FileKey()?,
        bytes: fields.ByteCount()?,
        duration_ns: (reader.time - start).max(0) as u64,
    };
    reader.out.define(|definitions| definitions.has_hard_faults = true);
    Ok(record.event_of(fields.ThreadID()?, detail))
}
