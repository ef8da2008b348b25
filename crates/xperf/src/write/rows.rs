//! The rows that xperf has its own columns for.

use hashbrown::HashMap;
use stackpipe_fields::Value;
use stackpipe_model::{
    Class, Context, Cost, Detail, Event, HeapAction, MemoryFlags, Tables, ThreadId, thread_state,
    variant,
};

use super::cells::{bare, quoted, tid_cell};
use super::{TASK, Writer, is_from_dump, push_row};
use crate::events::MEMORY_FLAGS;
use crate::header::{Kind, PROCESS};

/// A field of the event's payload, by name.
type Fields<'a> = &'a dyn Fn(&str) -> Option<&'a Value<'a>>;

/// What earlier events tell about the next rows.
#[derive(Default)]
pub(super) struct State {
    period_ns: u64,
    counters: Vec<u64>,
    switched_out: HashMap<ThreadId, i64>,
    readied: HashMap<ThreadId, i64>,
    last_switches: HashMap<Option<u16>, i64>,
}

impl Writer {
    /// Writes the row for `event` if it has a known one, and says whether it has.
    pub(super) fn known_row<'v>(
        &mut self,
        tables: &Tables,
        event: &Event,
        field: Fields<'v>,
    ) -> bool {
        let cells = &mut self.cells;
        let name = match event.detail {
            Detail::Sample { count, period_ns, .. } => {
                self.sample(tables, event, (count, period_ns), field)
            }
            Detail::Counter { total, .. } => {
                self.state.counters.push(total);
                return true;
            }
            Detail::Switch { outgoing, state, reason } => {
                self.switch(tables, event, (outgoing, state, reason), field)
            }
            Detail::Ready { readied, from_dpc } => {
                self.state.readied.insert(readied, event.time);
                cells.task(["Rdy Process Name ( PID)", "Rdy TID"], tables, readied);
                cells.field("AdjustReason", field("AdjustReason"));
                cells.field("AdjustIncrement", field("AdjustIncrement"));
                cells.number("InDPC", u8::from(from_dpc));
                "ReadyThread"
            }
            Detail::Interrupt { context, duration_ns } => {
                let leaf =
                    self.frames.spelled(tables, event.thread, tables.stacks.frame(event.stack));
                cells.number("ElapsedTime", duration_ns / 1000);
                cells.address("ServiceAddr", leaf.address);
                cells.text("Image!Function", &leaf.innermost);
                cells.field("Vector", field("Vector"));
                if context == Context::Isr { "Interrupt" } else { "DPC" }
            }
            Detail::Virtual { owner, flags, base, size } => {
                let words = MEMORY_FLAGS.iter().filter(|flag| flags.has(flag.1)).map(|flag| flag.0);
                match Vec::from_iter(words).join(" ").as_str() {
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
        self.cells.task(TASK, tables, event.thread);
        self.cells.number("CPU", event.cpu.unwrap_or(0));
        self.row(name, event.time);
        true
    }

    fn sample<'v>(
        &mut self,
        tables: &Tables,
        event: &Event,
        (count, period_ns): (u32, u64),
        field: Fields<'v>,
    ) -> &'static str {
        if std::mem::replace(&mut self.state.period_ns, period_ns) != period_ns {
            self.cells.task(TASK, tables, event.thread);
            self.cells.number("New Interval", period_ns / 100);
            self.row("ProfileFreq-SetInterval", event.time);
        }
        self.add_start_routine("ThreadStartImage!Function", tables, event.thread);
        let leaf = self.frames.spelled(tables, event.thread, tables.stacks.frame(event.stack));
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
        (outgoing, state, reason): (ThreadId, u8, u8),
        field: Fields<'v>,
    ) -> &'static str {
        let (cells, past) = (&mut self.cells, &mut self.state);
        if !past.counters.is_empty() {
            cells.number("ThreadID", tid_cell(tables, event.thread));
            past.counters.drain(..).for_each(|total| cells.number("", total));
            push_row(&mut self.text, "Pmc", event.time, cells.all());
            cells.clear();
        }
        let since = |time: Option<i64>| time.map_or(0, |time| (event.time - time) / 1000);
        cells.task(["New Process Name ( PID)", "New TID"], tables, event.thread);
        cells.field("NPri", field("NewThreadPriority"));
        cells.number("TmSinceLast", since(past.switched_out.remove(&event.thread)));
        cells.number("WaitTime", since(past.readied.remove(&event.thread)));
        cells.task(["Old Process Name ( PID)", "Old TID"], tables, outgoing);
        cells.field("OPri", field("OldThreadPriority"));
        cells.text("OldState", &thread_state::name(thread_state::STATES, state));
        cells.text("Wait Reason", &thread_state::name(thread_state::REASONS, reason));
        cells.number("InSwitchTime", since(past.last_switches.insert(event.cpu, event.time)));
        cells.field("IdealProc", field("OldThreadWaitIdealProcessor"));
        if !tables.threads[outgoing].is_idle() {
            past.switched_out.insert(outgoing, event.time);
        }
        "CSwitch"
    }

    fn io<'v>(&mut self, tables: &Tables, cost: Cost, field: Fields<'v>) -> &'static str {
        let (cells, variant) = (&mut self.cells, &tables.texts[cost.variant]);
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
                Some(Kind::Process | Kind::Thread | Kind::Counters | Kind::Interval)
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
        let (Some(base), Some(size), Some(Value::Text(path))) =
            (number("ImageBase"), number("ImageSize"), field("FileName"))
        else {
            return false;
        };
        let is_owner = |process: &stackpipe_model::Process| {
            process.pid.map(u64::from) == number("ProcessID")
                && process.start.is_none_or(|start| start <= event.time)
        };
        let own = tables.threads[event.thread].process;
        let owners = || {
            tables
                .processes
                .iter()
                .filter(|it| is_owner(it.1))
                .max_by_key(|it| it.1.start)
                .map(|it| it.0)
        };
        let process = if is_owner(&tables.processes[own]) { own } else { owners().unwrap_or(own) };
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
