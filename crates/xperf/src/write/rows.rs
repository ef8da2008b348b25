//! The rows that xperf has its own columns for.

use hashbrown::HashMap;
use stackpipe_model::fields::Value;
use stackpipe_model::{
    Class, Context, Cost, Detail, Event, HeapAction, MemoryFlags, Result, Tables, ThreadId,
    thread_state, variant,
};

use super::{Cell, Writer, bare, is_from_dump, process_cell, quoted, tid_cell, value_cell};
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

fn hex(number: u64) -> String {
    format!("{number:#018x}")
}

impl Writer<'_> {
    /// Writes the row for `event` if it has a known one, and says whether it has.
    pub(super) fn known_row<'v>(
        &mut self,
        tables: &Tables,
        event: &Event,
        field: Fields<'v>,
    ) -> Result<bool> {
        let copied = |name| field(name).map_or("0".into(), value_cell);
        let task = [
            (PROCESS, process_cell(tables, tables.threads[event.thread].process)),
            ("ThreadID", tid_cell(tables, event.thread).to_string()),
            ("CPU", event.cpu.unwrap_or(0).to_string()),
        ];
        let (name, own) = match event.detail {
            Detail::Sample { count, period_ns, .. } => {
                if std::mem::replace(&mut self.state.period_ns, period_ns) != period_ns {
                    let cells: [Cell; _] = [
                        (PROCESS, &task[0].1),
                        ("ThreadID", &task[1].1),
                        ("New Interval", &(period_ns / 100)),
                    ];
                    self.row("ProfileFreq-SetInterval", event.time, &cells)?;
                }
                let (address, symbol) = self.leaf(tables, event);
                let address = field("InstructionPointer")
                    .and_then(Value::as_u64)
                    .filter(|_| address == 0)
                    .unwrap_or(address);
                let start = ("ThreadStartImage!Function", self.start_routine(tables, event.thread));
                let rest =
                    [("Count", count.to_string()), ("SampledProfile type", "Unbatched".into())];
                (
                    "SampledProfile",
                    [
                        [("PrgrmCtr", hex(address)), ("Image!Function", symbol), start].as_slice(),
                        &rest,
                    ]
                    .concat(),
                )
            }
            Detail::Counter { total, .. } => {
                self.state.counters.push(total);
                return Ok(true);
            }
            Detail::Switch { outgoing, state, reason } => {
                ("CSwitch", self.switch(tables, event, (outgoing, state, reason), field)?)
            }
            Detail::Ready { readied, from_dpc } => {
                self.state.readied.insert(readied, event.time);
                let cells = vec![
                    (
                        "Rdy Process Name ( PID)",
                        process_cell(tables, tables.threads[readied].process),
                    ),
                    ("Rdy TID", tid_cell(tables, readied).to_string()),
                    ("AdjustReason", copied("AdjustReason")),
                    ("AdjustIncrement", copied("AdjustIncrement")),
                    ("InDPC", u8::from(from_dpc).to_string()),
                ];
                ("ReadyThread", cells)
            }
            Detail::Interrupt { context, duration_ns } => {
                let (address, symbol) = self.leaf(tables, event);
                let elapsed = ("ElapsedTime", (duration_ns / 1000).to_string());
                let cells = vec![
                    elapsed,
                    ("ServiceAddr", hex(address)),
                    ("Image!Function", symbol),
                    ("Vector", copied("Vector")),
                ];
                (if context == Context::Isr { "Interrupt" } else { "DPC" }, cells)
            }
            Detail::Virtual { owner, flags, base, size } => {
                let words: Vec<_> = MEMORY_FLAGS
                    .iter()
                    .filter(|flag| flags.has(flag.1))
                    .map(|flag| flag.0)
                    .collect();
                let is_free = flags.has(MemoryFlags::DECOMMIT) || flags.has(MemoryFlags::RELEASE);
                let words = if words.is_empty() { hex(flags.0.into()) } else { words.join(" ") };
                let range = [("BaseAddr", hex(base)), ("EndAddr", hex(base.saturating_add(size)))];
                let cells =
                    [&range[..], &[(PROCESS, process_cell(tables, owner)), ("Flags", words)]]
                        .concat();
                (if is_free { "VirtualFree" } else { "VirtualAlloc" }, cells)
            }
            Detail::Heap { action, heap, address, size } => {
                let name = match action {
                    HeapAction::Alloc => "HeapAlloc",
                    HeapAction::Free => "HeapFree",
                    HeapAction::Destroy => "HeapDestroy",
                };
                (
                    name,
                    vec![("HeapHandle", hex(heap)), ("Address", hex(address)), ("Size", hex(size))],
                )
            }
            Detail::Cost(cost) if matches!(cost.class, Class::Disk | Class::Fault) => {
                io_row(tables, cost, &copied)
            }
            _ => return self.image_or_task(tables, event, field),
        };
        let cells: Vec<Cell> =
            own.iter().chain(&task).map(|(column, text)| (*column, text as _)).collect();
        self.row(name, event.time, &cells).map(|()| true)
    }

    fn leaf(&self, tables: &Tables, event: &Event) -> (u64, String) {
        self.frames
            .rows(tables, event.thread, tables.stacks.frame(event.stack))
            .last()
            .unwrap_or_default()
    }

    fn switch<'v>(
        &mut self,
        tables: &Tables,
        event: &Event,
        (outgoing, state, reason): (ThreadId, u8, u8),
        field: Fields<'v>,
    ) -> Result<Vec<(&'static str, String)>> {
        let (incoming, counters) =
            (tid_cell(tables, event.thread), std::mem::take(&mut self.state.counters));
        if !counters.is_empty() {
            self.line(
                "Pmc",
                &event.time.div_euclid(1000),
                [i128::from(incoming)].into_iter().chain(counters.into_iter().map(i128::from)),
            )?;
        }
        let since =
            |time: Option<i64>| time.map_or(0, |time| (event.time - time) / 1000).to_string();
        let copied = |name| field(name).map_or("0".into(), value_cell);
        let cells = vec![
            ("New Process Name ( PID)", process_cell(tables, tables.threads[event.thread].process)),
            ("New TID", incoming.to_string()),
            ("NPri", copied("NewThreadPriority")),
            ("TmSinceLast", since(self.state.switched_out.remove(&event.thread))),
            ("WaitTime", since(self.state.readied.remove(&event.thread))),
            ("Old Process Name ( PID)", process_cell(tables, tables.threads[outgoing].process)),
            ("Old TID", tid_cell(tables, outgoing).to_string()),
            ("OPri", copied("OldThreadPriority")),
            ("OldState", thread_state::name(thread_state::STATES, state).into()),
            ("Wait Reason", thread_state::name(thread_state::REASONS, reason).into()),
            ("InSwitchTime", since(self.state.last_switches.insert(event.cpu, event.time))),
            ("IdealProc", copied("OldThreadWaitIdealProcessor")),
        ];
        if !tables.threads[outgoing].is_idle() {
            self.state.switched_out.insert(outgoing, event.time);
        }
        Ok(cells)
    }

    /// Images get their own rows. Those of processes, threads and counters are written from what is
    /// known of them, so their records are passed over.
    fn image_or_task<'v>(
        &mut self,
        tables: &Tables,
        event: &Event,
        field: Fields<'v>,
    ) -> Result<bool> {
        let event_type = &tables.event_types[event.event_type];
        if is_from_dump(event_type) {
            let kind = self.layouts.get(event_type.name.as_str()).map(|layout| layout.kind);
            return Ok(matches!(
                kind,
                Some(Kind::Process | Kind::Thread | Kind::Counters | Kind::Interval)
            ));
        }
        let row = match (event_type.provider.as_str(), event_type.name.as_str()) {
            ("Process" | "Thread", "Start" | "Stop" | "DCStart" | "DCStop") => return Ok(true),
            ("Image", "Load") => "I-Start",
            ("Image", "Unload") => "I-End",
            ("Image", "DCStart") => "I-DCStart",
            ("Image", "DCStop") => "I-DCEnd",
            _ => return Ok(false),
        };
        let number = |name| field(name).and_then(Value::as_u64);
        let (Some(base), Some(size), Some(Value::Text(path))) =
            (number("ImageBase"), number("ImageSize"), field("FileName"))
        else {
            return Ok(false);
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
        let [checksum, timestamp] = ["ImageChecksum", "TimeDateStamp"]
            .map(|name| format!("{:#010x}", number(name).unwrap_or(0)));
        let cells: [Cell; _] = [
            (PROCESS, &process_cell(tables, process)),
            ("BaseAddr", &hex(base)),
            ("EndAddr", &hex(base.saturating_add(size))),
            ("Checksum", &checksum),
            ("TimeDateStamp", &timestamp),
            ("DefaultBase", &hex(number("DefaultBase").unwrap_or(0))),
            ("FileName", &quoted(path)),
        ];
        self.row(row, event.time, &cells).map(|()| true)
    }
}

fn io_row(
    tables: &Tables,
    cost: Cost,
    copied: &dyn Fn(&'static str) -> String,
) -> (&'static str, Vec<(&'static str, String)>) {
    let variant = &tables.texts[cost.variant];
    let name = match variant {
        variant::READ => "DiskRead",
        variant::WRITE => "DiskWrite",
        variant::FLUSH => "DiskFlush",
        variant::HARD if cost.bytes > 0 => "HardFault",
        _ => "PageFault",
    };
    let cells = vec![
        ("IOSize", format!("{:#010x}", cost.bytes)),
        ("ElapsedTime", (cost.duration_ns / 1000).to_string()),
        ("FileName", quoted(&tables.texts[cost.subject])),
        ("Type", bare(variant)),
        ("IrpPtr", copied("Irp")),
        ("ByteOffset", copied(if cost.class == Class::Disk { "ByteOffset" } else { "ReadOffset" })),
        ("DiskNum", copied("DiskNumber")),
        ("IrpFlags", copied("IrpFlags")),
        ("FileObject", copied("FileKey")),
        ("VirtualAddr", copied("VirtualAddress")),
        ("PrgrmCtr", copied("ProgramCounter")),
    ];
    (name, cells)
}
