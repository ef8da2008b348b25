//! The rows of events.

use std::borrow::Cow;

use stackpipe_fields::{self as fields, Value};
use stackpipe_model::{
    Class, Context, Cost, Detail, Event, EventBatch, HeapAction, MemoryFlags, Process, ProcessId,
    Tables, ThreadId, thread_state, variant,
};

use super::cells::{OWN_THREAD, ThreadColumns, bare, push_row, quoted, tid_cell};
use super::writer::{DumpWriter, is_from_dump, row_name};
use crate::header::{PROCESS, RowKind};
use crate::words;

const READIED_THREAD: ThreadColumns =
    ThreadColumns { process: "Rdy Process Name ( PID)", tid: "Rdy TID" };
const NEW_THREAD: ThreadColumns =
    ThreadColumns { process: "New Process Name ( PID)", tid: "New TID" };
const OLD_THREAD: ThreadColumns =
    ThreadColumns { process: "Old Process Name ( PID)", tid: "Old TID" };

/// A field of the event's payload, by name.
type Fields<'a> = &'a dyn Fn(&str) -> Option<&'a Value<'a>>;

impl DumpWriter {
    /// Writes the row of `event`, and those of its stack.
    pub(super) fn event(&mut self, tables: &Tables, event: &Event, batch: &EventBatch) {
        let event_type = &tables.event_types[event.event_type];
        let mut values = Vec::with_capacity(event_type.fields.len());
        let rest = fields::decode(&event_type.fields, batch.payload(event), &mut values);
        let field =
            |name: &str| values.get(event_type.fields.iter().position(|field| field.name == name)?);
        if !self.known_row(tables, event, &field) {
            if !is_from_dump(event_type) {
                self.cells.thread(OWN_THREAD, tables, event.thread);
                self.cells.number("CPU", event.cpu.map_or(-1, i32::from));
            }
            if !rest.is_empty() {
                values.push(Value::Bytes(rest));
            }
            for value in &values {
                self.cells.field("", Some(value));
            }
            let name = self.row_names.get(event.event_type.index());
            let name = name.map_or_else(|| Cow::Owned(row_name(event_type)), Cow::from);
            push_row(&mut self.text, &name, event.time, self.cells.all());
            self.cells.clear();
        }
        self.frames.push_stack(&mut self.text, tables, event);
    }

    /// Writes the row for `event` if xperf has columns for it, and says whether it has.
    fn known_row<'v>(&mut self, tables: &Tables, event: &Event, field: Fields<'v>) -> bool {
        let cells = &mut self.cells;
        let name = match event.detail {
            Detail::Sample { count, period_ns, .. } => {
                self.sample(tables, event, count, period_ns, field)
            }
            Detail::Counter { total, .. } => {
                self.history.counters.push(total);
                return true;
            }
            Detail::Switch { outgoing, state, reason } => {
                self.switch(tables, event, outgoing, state, reason, field)
            }
            Detail::Ready { readied, from_dpc } => {
                self.history.readied.insert(readied, event.time);
                cells.thread(READIED_THREAD, tables, readied);
                cells.field("AdjustReason", field("AdjustReason"));
                cells.field("AdjustIncrement", field("AdjustIncrement"));
                cells.number("InDPC", u8::from(from_dpc));
                "ReadyThread"
            }
            Detail::Interrupt { context, duration_ns } => {
                let leaf = self.frames.get(tables, event.thread, tables.stacks.frame(event.stack));
                cells.number("ElapsedTime", duration_ns / 1000);
                cells.address("ServiceAddr", leaf.address);
                cells.text("Image!Function", &leaf.innermost);
                cells.field("Vector", field("Vector"));
                if context == Context::Isr { "Interrupt" } else { "DPC" }
            }
            Detail::Virtual { owner, flags, base, size } => {
                match words::of_memory_flags(flags).as_str() {
                    "" => cells.address("Flags", flags.0.into()),
                    words => cells.text("Flags", words),
                }
                cells.address("BaseAddr", base);
                cells.address("EndAddr", base.saturating_add(size));
                cells.process(PROCESS, tables, owner);
                let is_free = flags.has(MemoryFlags::DECOMMIT) || flags.has(MemoryFlags::RELEASE);
                if is_free { "VirtualFree" } else { "VirtualAlloc" }
            }
            Detail::Heap { action, heap, address, size } => {
                cells.address("HeapHandle", heap);
                cells.address("Address", address);
                cells.address("Size", size);
                match action {
                    HeapAction::Alloc => "HeapAlloc",
                    HeapAction::Free => "HeapFree",
                    HeapAction::Destroy => "HeapDestroy",
                }
            }
            Detail::Cost(cost) if matches!(cost.class, Class::Disk | Class::Fault) => {
                self.io(tables, cost, field)
            }
            _ => return self.image_or_task(tables, event, field),
        };
        self.cells.thread(OWN_THREAD, tables, event.thread);
        self.cells.number("CPU", event.cpu.unwrap_or(0));
        self.row(name, event.time);
        true
    }

    fn sample<'v>(
        &mut self,
        tables: &Tables,
        event: &Event,
        count: u32,
        period_ns: u64,
        field: Fields<'v>,
    ) -> &'static str {
        if self.history.period_ns != period_ns {
            self.history.period_ns = period_ns;
            self.cells.thread(OWN_THREAD, tables, event.thread);
            self.cells.number("New Interval", period_ns / 100);
            self.row("ProfileFreq-SetInterval", event.time);
        }
        self.add_start_routine("ThreadStartImage!Function", tables, event.thread);
        let leaf = self.frames.get(tables, event.thread, tables.stacks.frame(event.stack));
        let sampled =
            field("InstructionPointer").and_then(Value::as_u64).filter(|_| leaf.address == 0);
        self.cells.address("PrgrmCtr", sampled.unwrap_or(leaf.address));
        self.cells.text("Image!Function", &leaf.innermost);
        self.cells.number("Count", count);
        self.cells.text("SampledProfile type", "Unbatched");
        "SampledProfile"
    }

    fn switch<'v>(
        &mut self,
        tables: &Tables,
        event: &Event,
        outgoing: ThreadId,
        state: u8,
        reason: u8,
        field: Fields<'v>,
    ) -> &'static str {
        let Self { cells, history, .. } = self;
        if !history.counters.is_empty() {
            cells.number("ThreadID", tid_cell(tables, event.thread));
            for total in history.counters.drain(..) {
                cells.number("", total);
            }
            push_row(&mut self.text, "Pmc", event.time, cells.all());
            cells.clear();
        }
        let since = |time: Option<i64>| time.map_or(0, |time| (event.time - time) / 1000);
        cells.thread(NEW_THREAD, tables, event.thread);
        cells.field("NPri", field("NewThreadPriority"));
        cells.number("TmSinceLast", since(history.switched_out.remove(&event.thread)));
        cells.number("WaitTime", since(history.readied.remove(&event.thread)));
        cells.thread(OLD_THREAD, tables, outgoing);
        cells.field("OPri", field("OldThreadPriority"));
        cells.text("OldState", &thread_state::name(thread_state::STATES, state));
        cells.text("Wait Reason", &thread_state::name(thread_state::REASONS, reason));
        cells.number("InSwitchTime", since(history.last_switches.insert(event.cpu, event.time)));
        cells.field("IdealProc", field("OldThreadWaitIdealProcessor"));
        if !tables.threads[outgoing].is_idle() {
            history.switched_out.insert(outgoing, event.time);
        }
        "CSwitch"
    }

    fn io<'v>(&mut self, tables: &Tables, cost: Cost, field: Fields<'v>) -> &'static str {
        let cells = &mut self.cells;
        let variant = &tables.texts[cost.variant];
        cells.formatted("IOSize", format_args!("{:#010x}", cost.bytes));
        cells.number("ElapsedTime", cost.duration_ns / 1000);
        cells.text("FileName", &quoted(&tables.texts[cost.subject]));
        cells.text("Type", &bare(variant));
        for (column, name) in [
            ("IrpPtr", "Irp"),
            ("ByteOffset", if cost.class == Class::Disk { "ByteOffset" } else { "ReadOffset" }),
            ("DiskNum", "DiskNumber"),
            ("IrpFlags", "IrpFlags"),
            ("FileObject", "FileKey"),
            ("VirtualAddr", "VirtualAddress"),
            ("PrgrmCtr", "ProgramCounter"),
        ] {
            cells.field(column, field(name));
        }
        match variant {
            variant::READ => "DiskRead",
            variant::WRITE => "DiskWrite",
            variant::FLUSH => "DiskFlush",
            variant::HARD if cost.bytes > 0 => "HardFault",
            _ => "PageFault",
        }
    }

    /// Images get their own rows. Those of processes, threads and counters are written from what is
    /// known of them, so their records are passed over.
    fn image_or_task<'v>(&mut self, tables: &Tables, event: &Event, field: Fields<'v>) -> bool {
        let event_type = &tables.event_types[event.event_type];
        if is_from_dump(event_type) {
            let kind = self.layouts.get(event_type.name.as_str()).map(|layout| layout.kind);
            return matches!(
                kind,
                Some(RowKind::Process | RowKind::Thread | RowKind::Counters | RowKind::Interval)
            );
        }
        let row = match (event_type.provider.as_str(), event_type.name.as_str()) {
            ("Process" | "Thread", "Start" | "Stop" | "DCStart" | "DCStop") => return true,
            ("Image", "Load") => "I-Start",
            ("Image", "Unload") => "I-End",
            ("Image", "DCStart") => "I-DCStart",
            ("Image", "DCStop") => "I-DCEnd",
            _ => return false,
        };
        let number = |name| field(name).and_then(Value::as_u64);
        let Some(base) = number("ImageBase") else { return false };
        let Some(size) = number("ImageSize") else { return false };
        let Some(Value::Text(path)) = field("FileName") else { return false };
        let process = image_owner(tables, event, number("ProcessID"));
        self.frames.add_image(process, base, size, path);
        let cells = &mut self.cells;
        cells.process(PROCESS, tables, process);
        cells.address("BaseAddr", base);
        cells.address("EndAddr", base.saturating_add(size));
        for (column, name) in [("Checksum", "ImageChecksum"), ("TimeDateStamp", "TimeDateStamp")] {
            cells.formatted(column, format_args!("{:#010x}", number(name).unwrap_or(0)));
        }
        cells.address("DefaultBase", number("DefaultBase").unwrap_or(0));
        cells.text("FileName", &quoted(path));
        self.row(row, event.time);
        true
    }
}

/// The process that had `pid` at the time of `event`, which is mostly the event's own.
fn image_owner(tables: &Tables, event: &Event, pid: Option<u64>) -> ProcessId {
    let is_owner = |process: &Process| {
        process.pid.map(u64::from) == pid && process.start.is_none_or(|start| start <= event.time)
    };
    let own = tables.threads[event.thread].process;
    if is_owner(&tables.processes[own]) {
        return own;
    }
    let owners = tables.processes.iter().filter(|(_, process)| is_owner(process));
    owners.max_by_key(|(_, process)| process.start).map_or(own, |(id, _)| id)
}
