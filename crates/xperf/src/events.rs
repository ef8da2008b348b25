//! Turns rows into events and definitions.
//!
//! Each function gives none for a row that is cut short or not valid.

use hashbrown::HashSet;
use stackpipe_model::{Class, Context, HeapAction, limits, thread_state};
use stackpipe_text::escape_invalid;
use stackpipe_trace::{
    BlobId, Collector, Definitions, DiskKind, NO_ID, Presence, RawDetail, RawEvent, SpanRecord,
    StackOwner, ThreadIds,
};

use crate::definitions::{self, ImageRow};
use crate::header::{Role, RowKind};
use crate::names::NameReader;
use crate::row::{self, DumpRow, ProcessField, number, unquoted};
use crate::words;

/// The values of a `Pmc` row, which waits for its switch.
struct WaitingCounters {
    time: i64,
    tid: u32,
    totals: Vec<u64>,
}

/// The address of a sample or routine, and its name as a stack of one frame.
struct NamedAddress {
    address: u64,
    name: BlobId,
}

/// The reader of one block's events.
pub(crate) struct EventReader<'a> {
    pub(crate) out: &'a mut Collector,
    pub(crate) names: NameReader,
    /// The time of the current row.
    time: i64,
    waiting_counters: Vec<WaitingCounters>,
    implied_threads: HashSet<ThreadIds>,
    defined_files: HashSet<BlobId>,
    /// Those of the current event, if names are wanted.
    type_key: Vec<u8>,
    payload: Vec<u8>,
}

impl<'a> EventReader<'a> {
    pub(crate) fn new(names: NameReader, out: &'a mut Collector) -> Self {
        Self {
            out,
            names,
            time: 0,
            waiting_counters: Vec::new(),
            implied_threads: HashSet::new(),
            defined_files: HashSet::new(),
            type_key: Vec::new(),
            payload: Vec::new(),
        }
    }

    /// Hands on the event of `row`, and returns its thread.
    pub(crate) fn add_row(&mut self, row: &DumpRow, time: i64) -> Option<u32> {
        self.time = time;
        let mut ids = self.thread(row, Role::Process, Role::Tid);
        let mut cpu = cpu(row);
        // Only a row with a meaning must have sound ids; any other is kept for its fields.
        if row.layout.kind == RowKind::Other {
            ids.get_or_insert(ThreadIds { tid: NO_ID, pid: NO_ID });
            cpu.get_or_insert(RawEvent::NO_CPU);
        }
        let ThreadIds { tid, pid } = ids?;
        let mut event = RawEvent::new(time, cpu?, tid, pid, RawDetail::Other);
        if row.layout.kind == RowKind::Interrupt || matches!(row.name, b"FileNameRundown" | b"Pmc")
        {
            event.owner = StackOwner::Never;
        }
        event.detail = self.detail(row, &event)?;
        if event.cpu != RawEvent::NO_CPU {
            self.out.cpu(event.cpu);
        }
        let class = class_of(&event);
        let is_wanted = match event.detail {
            RawDetail::Sample { count, .. } => self.out.announce_samples(class, time, count),
            _ => self.out.announce(class, time),
        };
        if is_wanted {
            if self.out.wants_names() {
                self.set_type_and_payload(row);
            }
            self.out.push(event, &self.type_key, &self.payload);
        }
        Some(tid)
    }

    /// A type's key is its number of fields in two bytes, and then its name.
    fn set_type_and_payload(&mut self, row: &DumpRow) {
        let field_count = u16::try_from(row.fields.len()).unwrap_or(u16::MAX);
        self.type_key.clear();
        self.type_key.extend_from_slice(&field_count.to_le_bytes());
        self.type_key.extend_from_slice(row.name);
        self.payload.clear();
        for field in row.fields {
            let text = escape_invalid(unquoted(field));
            self.payload.extend_from_slice(&(text.len() as u32).to_le_bytes());
            self.payload.extend_from_slice(text.as_bytes());
        }
    }

    /// The ids in two columns, either of which may be missing. Rows show tasks that have no row of
    /// their own, so these are noted.
    fn thread(&mut self, row: &DumpRow, process: Role, thread: Role) -> Option<ThreadIds> {
        let tid = row.number_or(thread, NO_ID.into())? as u32;
        if !row.layout.has(process) {
            return Some(ThreadIds { tid, pid: NO_ID });
        }
        let ProcessField { name, pid } = row::process(row.raw(process)?)?;
        let ids = ThreadIds { tid, pid };
        if pid != NO_ID && self.out.is_first_pass() && self.implied_threads.insert(ids) {
            let name = self.names.blob(name, self.out);
            let definitions = self.out.definitions()?;
            definitions.imply_process(self.time, pid, name);
            if tid != NO_ID {
                definitions.imply_thread(self.time, tid, pid);
            }
        }
        Some(ids)
    }

    fn detail(&mut self, row: &DumpRow, event: &RawEvent) -> Option<RawDetail> {
        match row.layout.kind {
            RowKind::Sample => self.sample(row),
            RowKind::Switch => self.switch(row, event),
            RowKind::Ready => self.ready(row),
            RowKind::Interrupt => self.interrupt(row),
            RowKind::Virtual => virtual_memory(row, event.pid),
            RowKind::Heap => self.heap(row, event),
            RowKind::Fault => {
                let kind = words::fault_kind(row.text(Role::Type)?);
                Some(kind.map_or(RawDetail::Other, |kind| RawDetail::Fault { kind }))
            }
            RowKind::HardFault => self.hard_fault(row),
            RowKind::DiskStart => Some(RawDetail::DiskStart { irp: row.number(Role::Irp)? }),
            RowKind::Disk => self.disk(row),
            RowKind::Image => self.image(row, event.pid),
            RowKind::Counters => self.counters(row, event.tid),
            RowKind::Process => {
                let process = definitions::process(row, event, &mut self.names, self.out)?;
                self.define(|definitions| definitions.processes.push(process));
                Some(RawDetail::Other)
            }
            RowKind::Thread | RowKind::ThreadName => {
                let thread = definitions::thread(row, event, &mut self.names, self.out);
                self.define(|definitions| definitions.threads.push(thread));
                Some(RawDetail::Other)
            }
            RowKind::Interval => {
                let interval = definitions::interval(row, self.time)?;
                self.define(|definitions| definitions.intervals.push(interval));
                Some(RawDetail::Other)
            }
            RowKind::Other | RowKind::Remark | RowKind::Stack => Some(RawDetail::Other),
        }
    }

    fn sample(&mut self, row: &DumpRow) -> Option<RawDetail> {
        let NamedAddress { address, name } = self.named_address(row)?;
        let count = row.number_or(Role::Count, 1)?.try_into().ok()?;
        Some(RawDetail::Sample { ip: address, leaf: name, count, context: Context::Thread })
    }

    fn interrupt(&mut self, row: &DumpRow) -> Option<RawDetail> {
        let NamedAddress { address, name } = self.named_address(row)?;
        let context = if row.name == b"Interrupt" { Context::Isr } else { Context::Dpc };
        let duration_ns = duration_ns(row)?;
        Some(RawDetail::Interrupt { routine: address, leaf: name, context, duration_ns })
    }

    fn named_address(&mut self, row: &DumpRow) -> Option<NamedAddress> {
        let address_field = row.raw(Role::Address);
        let symbol = if row.layout.has(Role::Symbol) { row.raw(Role::Symbol)? } else { &[] };
        let mut named = NamedAddress { address: 0, name: BlobId::NONE };
        if self.out.wants(Class::Sample | Class::IdleSample | Class::Interrupt) {
            named.name = self.names.one_frame(address_field, symbol, self.out)?;
        }
        if let Some(field) = address_field {
            named.address = self.names.address(field)?;
        }
        Some(named)
    }

    fn ready(&mut self, row: &DumpRow) -> Option<RawDetail> {
        let readied = self.thread(row, Role::OtherProcess, Role::OtherTid)?.tid;
        let from_dpc = row.text(Role::InDpc).is_some_and(words::is_true);
        Some(RawDetail::Ready { readied, from_dpc })
    }

    fn counters(&mut self, row: &DumpRow, tid: u32) -> Option<RawDetail> {
        // The first column is the thread, and each other a counter.
        let totals =
            row.fields.get(1..)?.iter().map(|total| number(total)).collect::<Option<_>>()?;
        self.waiting_counters.retain(|counters| counters.time == self.time);
        self.waiting_counters.push(WaitingCounters { time: self.time, tid, totals });
        if self.out.definitions().is_some_and(|definitions| definitions.counter_names.is_empty()) {
            let columns = row.layout.columns.iter().skip(1);
            let names = columns.map(|name| self.names.blob(name.as_bytes(), self.out)).collect();
            self.define(|definitions| definitions.counter_names.push((i64::MIN, names)));
        }
        Some(RawDetail::Other)
    }

    fn switch(&mut self, row: &DumpRow, event: &RawEvent) -> Option<RawDetail> {
        let outgoing = self.thread(row, Role::OtherProcess, Role::OtherTid)?.tid;
        let code = |names, role| words::state_code(names, row.text(role).unwrap_or_default());
        let state = code(thread_state::STATES, Role::State);
        let reason = code(thread_state::REASONS, Role::Reason);
        for (index, total) in (0..=u16::MAX).zip(self.take_counters(event.tid)) {
            self.imply(Class::Counter, event, RawDetail::Counter { index, total });
        }
        Some(RawDetail::Switch { outgoing, state, reason })
    }

    /// The totals of the `Pmc` row at this time that names `tid`, or else of the last one.
    fn take_counters(&mut self, tid: u32) -> Vec<u64> {
        let waiting = &mut self.waiting_counters;
        waiting.retain(|counters| counters.time == self.time);
        match waiting.iter().position(|counters| counters.tid == tid) {
            Some(own) => waiting.remove(own).totals,
            None => waiting.pop().map(|last| last.totals).unwrap_or_default(),
        }
    }

    fn heap(&mut self, row: &DumpRow, event: &RawEvent) -> Option<RawDetail> {
        let heap = row.number(Role::Heap)?;
        let operation = |action, address, size| RawDetail::Heap { action, heap, address, size };
        let detail = match row.name {
            b"HeapDestroy" => operation(HeapAction::Destroy, 0, 0),
            b"HeapFree" => operation(HeapAction::Free, row.number(Role::Address)?, 0),
            _ => operation(HeapAction::Alloc, row.number(Role::Address)?, row.number(Role::Size)?),
        };
        if let Some(reallocated) = row.number(Role::OldAddress) {
            self.imply(Class::Heap, event, operation(HeapAction::Free, reallocated, 0));
        }
        Some(detail)
    }

    fn hard_fault(&mut self, row: &DumpRow) -> Option<RawDetail> {
        self.define(|definitions| definitions.has_hard_faults = true);
        let file = self.file_key(row);
        Some(RawDetail::HardFault { file, bytes: io_bytes(row)?, duration_ns: duration_ns(row)? })
    }

    fn disk(&mut self, row: &DumpRow) -> Option<RawDetail> {
        Some(RawDetail::Disk {
            kind: match row.name {
                b"DiskRead" => DiskKind::Read,
                b"DiskWrite" => DiskKind::Write,
                _ => DiskKind::Flush,
            },
            irp: row.number_or(Role::Irp, 0)?,
            file: self.file_key(row),
            bytes: io_bytes(row)?,
            duration_ns: duration_ns(row)?,
        })
    }

    /// Rows name their file, so the name's id serves as the file's key.
    fn file_key(&mut self, row: &DumpRow) -> u64 {
        let name = self.names.blob(row.text(Role::File).unwrap_or_default(), self.out);
        let key = name.into();
        if self.defined_files.insert(name) {
            let presence = Presence::Remains;
            let file = SpanRecord { start: key, time: 0, presence, size: 1, name, tag: 0 };
            self.define(|definitions| definitions.files.push(file));
        }
        key
    }

    fn image(&mut self, row: &DumpRow, pid: u32) -> Option<RawDetail> {
        let image = ImageRow::read(row, &mut self.names, self.out)?;
        if self.out.wants_code() {
            let record = image.record(self.time)?;
            let owner = Definitions::code_owner(image.base, pid);
            self.define(|definitions| definitions.code(owner).images.push(record));
        }
        Some(match image.presence {
            Presence::Begins => RawDetail::ImageLoad { path: image.path, size: image.size },
            _ => RawDetail::Other,
        })
    }

    /// Hands on a second event of the row of `beside`.
    fn imply(&mut self, class: Class, beside: &RawEvent, detail: RawDetail) {
        let event = RawEvent::new(beside.time, beside.cpu, beside.tid, beside.pid, detail);
        self.out.implied(class, event);
    }

    /// Calls `add` if definitions are still to be collected.
    fn define(&mut self, add: impl FnOnce(&mut Definitions)) {
        if let Some(definitions) = self.out.definitions() {
            add(definitions);
        }
    }
}

fn class_of(event: &RawEvent) -> Class {
    match event.detail {
        RawDetail::Sample { .. } if event.tid == 0 => Class::IdleSample,
        RawDetail::Sample { .. } => Class::Sample,
        RawDetail::Switch { .. } => Class::Switch,
        RawDetail::Ready { .. } => Class::Ready,
        RawDetail::Interrupt { .. } => Class::Interrupt,
        RawDetail::Virtual { .. } => Class::Virtual,
        RawDetail::Heap { .. } => Class::Heap,
        RawDetail::Fault { .. } | RawDetail::HardFault { .. } => Class::Fault,
        RawDetail::DiskStart { .. } | RawDetail::Disk { .. } => Class::Disk,
        RawDetail::ImageLoad { .. } => Class::ImageLoad,
        _ => Class::Other,
    }
}

fn cpu(row: &DumpRow) -> Option<u16> {
    let cpu = u16::try_from(row.number_or(Role::Cpu, RawEvent::NO_CPU.into())?).ok()?;
    (cpu < limits::CPUS || cpu == RawEvent::NO_CPU).then_some(cpu)
}

fn duration_ns(row: &DumpRow) -> Option<u64> {
    Some(row.number(Role::Elapsed)?.saturating_mul(1000).min(limits::TIME_NS as u64))
}

fn io_bytes(row: &DumpRow) -> Option<u32> {
    row.number_or(Role::Size, 0)?.try_into().ok()
}

fn virtual_memory(row: &DumpRow, owner: u32) -> Option<RawDetail> {
    let base = row.number(Role::Address)?;
    let size = row.number(Role::EndAddress)?.checked_sub(base)?;
    let flags = words::memory_flags(row.text(Role::Flags)?);
    Some(RawDetail::Virtual { owner, flags, base, size })
}
