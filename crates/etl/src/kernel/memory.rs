//! Virtual memory, heaps, page faults, disks and file names.

use stackpipe_model::{Class, HeapAction, MemoryFlags};
use stackpipe_trace::{DiskKind, FaultKind, Form, NO_ID, Presence, RawDetail, SpanRecord};

use crate::dispatch::Dispatch;
use crate::record::Record;

const VIRTUAL_ALLOC: u16 = 98;
/// In an allocation, this is what the bit of `MEM_DECOMMIT` means.
const REPLACE_PLACEHOLDER: u32 = 0x4000;
/// How long before the start of the log a disk operation can have begun. Windows gives up on one
/// after a minute.
const EARLIEST_DISK_NS: i64 = 60_000_000_000;

impl Dispatch<'_> {
    #[inline]
    pub(super) fn virtual_memory(&mut self, record: &Record) -> Option<()> {
        let (pointer, mut fields) = (self.width(record).bytes(), record.payload());
        let (base, size) = (fields.unsigned(pointer)?, fields.unsigned(pointer)?);
        let (owner, mut flags) = (fields.u32()?, MemoryFlags(fields.u32()?));
        if record.id == VIRTUAL_ALLOC {
            flags.0 &= !REPLACE_PLACEHOLDER;
        }
        self.event(record, Class::Virtual, record.tid, |_| RawDetail::Virtual {
            owner,
            flags,
            base,
            size,
        })
    }

    pub(super) fn heap(&mut self, record: &Record) -> Option<()> {
        let (width, mut fields) = (self.width(record).bytes(), record.payload());
        let mut pointer = || fields.unsigned(width);
        let heap = pointer()?;
        let (action, size, address) = match record.id {
            33 => (HeapAction::Alloc, pointer()?, pointer()?),
            35 => (HeapAction::Destroy, 0, 0),
            36 => (HeapAction::Free, 0, pointer()?),
            _ => {
                let (new, address, size) = (pointer()?, pointer()?, pointer()?);
                self.implied(
                    Class::Heap,
                    record,
                    RawDetail::Heap { action: HeapAction::Free, heap, address, size: 0 },
                );
                (HeapAction::Alloc, size, new)
            }
        };
        self.event(record, Class::Heap, record.tid, |_| RawDetail::Heap {
            action,
            heap,
            address,
            size,
        })
    }

    pub(super) fn fault(&mut self, record: &Record) -> Option<()> {
        let kind = FaultKind::ALL[usize::from(record.id - 10)];
        self.event(record, Class::Fault, record.tid, |_| RawDetail::Fault { kind })
    }

    pub(super) fn hard_fault(&mut self, record: &Record) -> Option<()> {
        let (pointer, mut fields) = (self.width(record).bytes(), record.payload());
        let start = match fields.u64()? {
            // Real records have this where the start was not noted.
            0 => self.time,
            ticks => self.clock.time(ticks),
        };
        if !self.is_possible_start(start, EARLIEST_DISK_NS) {
            return self.leave_out();
        }
        let duration_ns = (self.time - start).max(0) as u64;
        fields.bytes(8 + usize::from(pointer))?;
        let (file, tid, bytes) = (fields.unsigned(pointer)?, fields.u32()?, fields.u32()?);
        if let Some(definitions) = self.out.definitions() {
            definitions.has_hard_faults = true;
        }
        self.event(record, Class::Fault, tid, |_| RawDetail::HardFault { file, bytes, duration_ns })
    }

    pub(super) fn disk_start(&mut self, record: &Record) -> Option<()> {
        let mut fields = record.payload();
        let irp = fields.unsigned(self.width(record).bytes())?;
        let tid = fields.u32().filter(|_| record.version >= 3).unwrap_or(record.tid);
        self.event(record, Class::Disk, tid, |_| RawDetail::DiskStart { irp })
    }

    pub(super) fn disk(&mut self, record: &Record) -> Option<()> {
        let (pointer, mut fields) = (self.width(record).bytes(), record.payload());
        fields.bytes(8)?;
        let (kind, bytes, file, irp, ticks) = if record.id == 14 {
            let (ticks, irp) = (fields.u64()?, fields.unsigned(pointer)?);
            (DiskKind::Flush, 0, 0, irp, ticks)
        } else {
            let (bytes, _) = (fields.u32()?, fields.bytes(12)?);
            let kind = if record.id == 10 { DiskKind::Read } else { DiskKind::Write };
            (kind, bytes, fields.unsigned(pointer)?, fields.unsigned(pointer)?, fields.u64()?)
        };
        // The header's thread, if any, is only the one that the completion interrupted.
        let tid = fields.u32().filter(|_| record.version >= 3).unwrap_or(NO_ID);
        let duration_ns = self.clock.duration(ticks);
        if !self.is_possible_start(self.time - duration_ns as i64, EARLIEST_DISK_NS) {
            return self.leave_out();
        }
        self.event(record, Class::Disk, tid, |_| RawDetail::Disk {
            kind,
            irp,
            file,
            bytes,
            duration_ns,
        })
    }

    pub(super) fn file_name(&mut self, record: &Record) -> Option<()> {
        (self.out.is_first_pass() && self.out.wants(Class::Disk | Class::Fault)).then_some(())?;
        let mut fields = record.payload();
        let start = fields.unsigned(self.width(record).bytes())?;
        let presence = match record.id {
            35 => Presence::Ends,
            36 => Presence::Remains,
            _ => Presence::Begins,
        };
        let name = self.out.blob(Form::Utf16, fields.wide()?);
        let file = SpanRecord { start, time: self.time, presence, size: 1, name, tag: 0 };
        self.out.definitions()?.files.push(file);
        None
    }
}
