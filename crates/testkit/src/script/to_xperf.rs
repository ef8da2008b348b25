//! Writes scripted events as the text of `xperf -a dumper`.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;

use super::machine::{self, Code, Machine};
use super::xperf_names::{self as names, COLUMNS, PROVIDER_COLUMNS};
use super::{Action, Context, Disk, Event, Heap, Image, Life, Log, Options, Stacks, state};
use crate::etl::kernel;

/// Writes events, which must be in time order, in memory that does not grow with their number.
/// The header describes the [`Action::Logged`] events among `examples`.
pub fn write_xperf(
    out: impl Write,
    options: &Options,
    examples: &[Event],
    events: impl IntoIterator<Item = impl Borrow<Event>>,
) -> io::Result<()> {
    let machine = Machine::new(options.log.width);
    let (process_names, times, last_switch) = Default::default();
    let mut dumper = Dumper { out, options, machine, process_names, times, last_switch };
    dumper.write_header(examples)?;
    events.into_iter().try_for_each(|event| dumper.follow(event.borrow()))?;
    dumper.out.flush()
}

/// When a thread last left a CPU, and when it then became ready.
#[derive(Clone, Copy, Default)]
struct Times {
    left: Option<u64>,
    ready: Option<u64>,
}

struct Dumper<'a, W> {
    out: W,
    options: &'a Options,
    machine: Machine,
    /// Kept after a process ends, since switches can follow that.
    process_names: HashMap<u32, String>,
    times: HashMap<u32, Times>,
    last_switch: HashMap<u16, u64>,
}

/// A row's type, and its fields after the time.
type Row = (String, String);

impl<W: Write> Dumper<'_, W> {
    fn write_header(&mut self, examples: &[Event]) -> io::Result<()> {
        let mut types = BTreeMap::new();
        for (names, columns) in COLUMNS {
            types.extend(names.split(' ').map(|name| (name.to_owned(), (*columns).to_owned())));
        }
        if !self.options.counters.is_empty() {
            types.insert("Pmc".into(), format!("ThreadID, {}", self.options.counters.join(", ")));
        }
        for event in examples {
            if let Action::Logged { provider, name, fields } = &event.action {
                let fields: String = fields.iter().map(|(name, _)| format!(", {name}")).collect();
                types.insert(logged_type(provider, name), format!("{PROVIDER_COLUMNS}{fields}"));
            }
        }
        write!(self.out, "BeginHeader\r\n")?;
        for (name, columns) in types {
            let columns = columns.replace('@', "    Process Name ( PID),   ThreadID");
            write!(self.out, "{name:>23},  TimeStamp, {columns}\r\n")?;
        }
        let Log { events_lost, buffers_lost, width, .. } = self.options.log;
        let (build, start, pointer) = (Log::OS_BUILD, Log::START_FILETIME, width as u32);
        write!(
            self.out,
            "EndHeader\r\nOS Version: 10.0.{build}, Trace Size: 1024KB, Events Lost: {events_lost}, \
             Buffers lost: {buffers_lost}, Trace Start: {start}, Trace Length: 0 sec, \
             PointerSize: {pointer}, Trace Name: trace.etl\r\n\
             FirstReliableEventTimeStamp, 0\r\nFirstReliableCSwitchEventTimeStamp, 0\r\n"
        )
    }

    fn write(&mut self, time: u64, (name, fields): Row) -> io::Result<()> {
        write!(self.out, "{name:>23}, {time:>10}, {fields}\r\n")
    }

    fn follow(&mut self, event: &Event) -> io::Result<()> {
        let frames = self.machine.follow(event);
        for (pid, code) in std::mem::take(&mut self.machine.unannounced) {
            if let Code::Image(image) = code {
                self.write(event.time, self.image(Life::DcStart, pid, &image))?;
            }
        }
        match &event.action {
            Action::Process { pid, name, .. } => {
                drop(self.process_names.insert(*pid, name.clone()))
            }
            Action::Switch { counters, .. } if !counters.is_empty() => {
                let totals: String = counters.iter().map(|total| format!(", {total}")).collect();
                self.write(event.time, ("Pmc".into(), format!("{:>10}{totals}", event.tid)))?;
            }
            Action::StackOf(time) => return self.write_stack(*time, event, &frames),
            _ => {}
        }
        let Some(row) = self.row(event, frames.first().copied().unwrap_or(0)) else {
            return Ok(());
        };
        self.write(event.time, row)?;
        if event.walked && event.action.owns_stack() && !frames.is_empty() {
            self.write_stack(event.time, event, &frames)?;
        }
        Ok(())
    }

    fn write_stack(&mut self, time: u64, event: &Event, frames: &[u64]) -> io::Result<()> {
        let (tid, options) = (event.tid, self.options);
        let symbols = event.stack.rsplit(';').zip(frames);
        let mut symbols = symbols.map(|(frame, &at)| symbol(options, frame, at).replace(',', ";"));
        if options.stacks == Stacks::Joined {
            let symbols: String = symbols.map(|symbol| symbol + ", ").collect();
            return self.write(time, ("Stack".into(), format!("{tid:>10}, {symbols}")));
        }
        for half in self.machine.halves(frames) {
            for ((number, address), symbol) in (1..).zip(half).zip(&mut symbols) {
                write!(
                    self.out,
                    "                  Stack, {time:>10}, {tid:>10}, {number:>3}, {address:#018x}, {symbol}\r\n"
                )?;
            }
        }
        Ok(())
    }

    fn process(&self, pid: u32) -> String {
        let unnamed = if pid == 0 { "Idle" } else { "Unknown" };
        let name = self.process_names.get(&pid).map_or(unnamed, String::as_str);
        format!("{name:>16} ({:>4})", pid as i32)
    }

    fn thread(&self, tid: u32) -> String {
        format!("{}, {tid:>10}", self.process(self.machine.pid(tid)))
    }

    fn image(&self, life: Life, pid: u32, image: &Image) -> Row {
        let Image { path, base, size, timestamp, .. } = image;
        let (process, end) = (self.process(pid), base + size);
        let fields = format!(
            "{process}, {base:#018x}, {end:#018x}, 0x00000000, {timestamp:#010x}, {base:#018x}, \"{path}\""
        );
        (lifetime_type('I', life), fields)
    }

    fn row(&mut self, event: &Event, ip: u64) -> Option<Row> {
        let (who, cpu) = (self.thread(event.tid), event.cpu);
        let leaf = symbol(self.options, event.stack.rsplit(';').next().unwrap_or_default(), ip);
        let (name, fields) = match &event.action {
            Action::Process { life, pid, parent, command_line, .. } => {
                let (process, status) = (self.process(*pid), life.pick(["", " 0x0,", "", " 0x0,"]));
                let fixed = format!("{process}, {parent:>10}, 1, 0x0,{status} 0x0, 0x0, S-1-5-18");
                (lifetime_type('P', *life), format!("{fixed}, {command_line}, \"\", \"\""))
            }
            Action::Thread { life, name, .. } => {
                let name = if name.is_empty() { "Unknown" } else { name };
                let fixed = "0x0, 0x0, 0x0, 0x0, 0x0, 0x0, 8, 5, 2, 0x00";
                (lifetime_type('T', *life), format!("{who}, {fixed}, {leaf}, \"{name}\""))
            }
            Action::ThreadName(name) => ("ThreadName".into(), format!("{who}, \"{name}\"")),
            Action::Image { life, pid, image } => self.image(*life, *pid, image),
            Action::Interval { source, interval, .. } => {
                ("ProfileFreq-DCStart".into(), format!("{who}, {source}, {interval}, 10000"))
            }
            Action::Sample(_) => {
                let fields =
                    format!("{who}, {ip:#018x}, {cpu:>3}, \"Unknown\"!0x0, {leaf}, 1, Unbatched");
                ("SampledProfile".into(), fields)
            }
            Action::Switch { outgoing, state, reason, .. } => {
                ("CSwitch".into(), self.switch(event, *outgoing, *state, *reason))
            }
            Action::Ready { readied, from_dpc } => {
                self.times.entry(*readied).or_default().ready = Some(event.time);
                let (readied, in_dpc) = (self.thread(*readied), u8::from(*from_dpc));
                ("ReadyThread".into(), format!("{who}, {readied}, Unwait, 1, {cpu:>3}, {in_dpc}"))
            }
            Action::Interrupt { context: Context::Isr, duration } => (
                "Interrupt".into(),
                format!("{duration}, {cpu:>3}, 129, 0, 0x1, {ip:#018x}, {leaf}"),
            ),
            Action::Interrupt { duration, .. } => {
                ("DPC".into(), format!("{duration}, {cpu:>3}, {ip:#018x}, {leaf}"))
            }
            Action::Virtual { owner, base, size, flags } => {
                let name = if kernel::frees(*flags) { "VirtualFree" } else { "VirtualAlloc" };
                let (owner, flags) = (self.process(*owner), names::memory_flags(*flags));
                let end = base.wrapping_add(*size);
                (name.into(), format!("{owner}, {base:#018x}, {end:#018x}, {flags}"))
            }
            action => {
                let (name, fields) = thread_row(action, cpu, ip)?;
                (name, format!("{who}, {fields}"))
            }
        };
        Some((name, fields))
    }

    fn switch(&mut self, event: &Event, outgoing: u32, state: u8, reason: u8) -> String {
        let (now, cpu) = (event.time, event.cpu);
        let since = |time: Option<u64>| time.map_or(0, |time| now - time);
        let times = self.times.remove(&event.tid).unwrap_or_default();
        if outgoing != 0 {
            let ready = (state != state::WAITING).then_some(now);
            self.times.insert(outgoing, Times { left: Some(now), ready });
        }
        let (off, queued) = (since(times.left), since(times.ready));
        let ran = since(self.last_switch.insert(cpu, now));
        let (new, old) = (self.thread(event.tid), self.thread(outgoing));
        let (state, reason) = (names::state(state), names::reason(reason));
        format!(
            "{new}, 8, -1, {off}, {queued}, {old}, 8, -1, {state:>15}, {reason:>16}, NonSwap, {ran}, \
             {cpu:>3}, 0, 0, 0, 0"
        )
    }
}

/// A row that begins with the event's process and thread, without those two fields.
fn thread_row(action: &Action, cpu: u16, ip: u64) -> Option<Row> {
    Some(match action {
        Action::Heap(heap, change) => {
            let (name, fields) = heap_row(*change);
            (name.into(), format!("{heap:#018x}{fields}"))
        }
        Action::Fault(kind, at) => {
            ("PageFault".into(), format!("{at:#018x}, {ip:#018x}, {kind:?}"))
        }
        Action::HardFault { file, bytes, duration } => (
            "HardFault".into(),
            format!("0x10000, 0x0, {bytes:#010x}, {duration}, 0x0, \"{file}\", "),
        ),
        Action::DiskStart { kind, irp } => (format!("Disk{kind:?}Init"), format!("{irp:#018x}")),
        Action::DiskEnd { kind: Disk::Flush, irp, duration, .. } => {
            ("DiskFlush".into(), format!("{cpu}, {irp:#018x}, {duration}, 0, 0x0, {duration}, 3"))
        }
        Action::DiskEnd { kind, irp, file, bytes, duration } => {
            let transfer = format!("{cpu}, {irp:#018x}, 0x0, {bytes:#010x}, {duration}");
            let rest = format!("0, 0x0, {duration}, 3, Original, 0x0, \"{file}\"");
            (format!("Disk{kind:?}"), format!("{transfer}, {rest}"))
        }
        Action::Logged { provider, name, fields } => {
            let values: String = fields.iter().map(|(_, value)| format!(", {value}")).collect();
            (logged_type(provider, name), format!("{cpu}, , , , {values}"))
        }
        _ => return None,
    })
}

fn heap_row(change: Heap) -> (&'static str, String) {
    match change {
        Heap::Create => ("HeapCreate", ", 0x0".to_owned()),
        Heap::Destroy => ("HeapDestroy", String::new()),
        Heap::Alloc { address, size } => ("HeapAlloc", format!(", {address:#x}, {size:#x}, 1")),
        Heap::Free { address } => ("HeapFree", format!(", {address:#x}, 0x0, 1")),
        Heap::Realloc { old_address, old_size, address, size } => (
            "HeapRealloc",
            format!(", {address:#x}, {old_address:#x}, {size:#x}, {old_size:#x}, 1"),
        ),
    }
}

fn lifetime_type(letter: char, life: Life) -> String {
    format!("{letter}-{}", life.pick(["Start", "End", "DCStart", "DCEnd"]))
}

fn logged_type(provider: &str, name: &str) -> String {
    format!("{provider}/{name}/win:Info")
}

fn symbol(options: &Options, frame: &str, address: u64) -> String {
    let (module, function) = machine::split(frame);
    if module.is_empty() {
        format!("\"Unknown\"!{address:#018x}")
    } else if !machine::is_image(module) {
        format!("{module}.dll!{function}")
    } else if options.xperf_symbols && machine::hex(function).is_none() {
        format!("{module}!{function}")
    } else {
        format!("{module}!{address:#018x}")
    }
}
