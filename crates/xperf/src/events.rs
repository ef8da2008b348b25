//! Turns the rows of a block into events.

use std::borrow::Cow;

use hashbrown::HashSet;
use stackpipe_model::{Class, Context, HeapAction, MemoryFlags, limits, thread_state};
use stackpipe_trace::{
    BlobId, Collector, DiskKind, FaultKind, Form, NO_ID, RawDetail, RawEvent, StackOwner,
};

use crate::cut::CUT_SHORT;
use crate::file::Dump;
use crate::header::{Kind, Role};
use crate::row::{self, Pieces, Row, number, unquoted};
use crate::stacks::OpenStack;

/// How many of the last events' threads are remembered; a stack mostly follows within a few rows.
const RECENT_OWNERS: usize = 16;

/// The state of reading one block.
pub(crate) struct BlockReader<'a> {
    pub(crate) dump: &'a Dump,
    pub(crate) out: &'a mut Collector,
    /// The offset and time of the current row.
    pub(crate) offset: u64,
    pub(crate) time: i64,
    pub(crate) stack: OpenStack,
    pub(crate) recent_owners: [(i64, u32); RECENT_OWNERS],
    events: usize,
    /// The time, thread and values of `Pmc` rows that wait for their switch.
    pub(crate) counters: Vec<(i64, u32, Vec<u64>)>,
    known_tasks: HashSet<(u32, u32)>,
    pub(crate) known_files: HashSet<BlobId>,
    scratch: [Vec<u8>; 2],
}

/// What a row means: the class and detail of its event.
pub(crate) type Meaning = Option<(Class, RawDetail)>;
pub(crate) const OTHER: Meaning = Some((Class::Other, RawDetail::Other));

impl<'a> BlockReader<'a> {
    pub(crate) fn new(dump: &'a Dump, out: &'a mut Collector) -> Self {
        let (stack, counters, known_tasks, known_files, scratch) = Default::default();
        let recent_owners = [(i64::MIN, NO_ID); _];
        Self {
            dump,
            out,
            offset: 0,
            time: 0,
            stack,
            recent_owners,
            events: 0,
            counters,
            known_tasks,
            known_files,
            scratch,
        }
    }

    /// Fails with the cause if the line looks like data but cannot be read.
    pub(crate) fn line<'l>(
        &mut self,
        line: &'l [u8],
        fields: &mut Vec<&'l [u8]>,
    ) -> Result<(), &'static str> {
        let mut pieces = Pieces::new(line, b',');
        let (Some(name), time) = (pieces.next().map(unquoted), pieces.next().map(unquoted)) else {
            return Ok(());
        };
        let layout = self.dump.header.layout(name, || pieces.count());
        let Some(microseconds) = time.and_then(number) else {
            return match time {
                _ if name == b"BeginHeader"
                    && self.out.is_first_pass()
                    && self.offset > self.dump.header_end =>
                {
                    Err("a second dump begins, whose times and columns \
                         are its own; give each as an input")
                }
                Some(time) if time.eq_ignore_ascii_case(b"TimeStamp") => Ok(()),
                _ if layout.is_some() => Err("its time stamp is no whole number"),
                _ => Ok(()),
            };
        };
        let layout = layout.unwrap_or(self.dump.header.unknown());
        if layout.kind == Kind::Note {
            return Ok(());
        }
        let time =
            (microseconds as i64).checked_mul(1000).filter(|time| time.abs() <= limits::TIME_NS);
        self.time = time.ok_or("its time stamp is out of range")?;
        if !self.dump.bounds.times.contains(&self.time) {
            return Err("its time stamp lies outside the Trace Length of the header");
        }
        self.out.record(self.time);
        if layout.kind == Kind::Stack {
            return self.stack_row(pieces).ok_or(match self.stack.depth > limits::STACK_DEPTH {
                true => limits::TOO_DEEP,
                false => "the stack frame is cut short, or a number in it is not valid",
            });
        }
        self.close_stack();
        if line.len() > limits::EVENT_ROW_BYTES {
            return Err("the row of an event is longer than 1 MiB");
        }
        let row = Row::split(name, layout, pieces, fields);
        self.check_bounds(&row)?;
        self.event(&row).ok_or(CUT_SHORT)
    }

    fn check_bounds(&self, row: &Row) -> Result<(), &'static str> {
        let bounds = &self.dump.bounds;
        let cpus = u64::from(bounds.cpus)..u64::from(limits::CPUS);
        if row.number(Role::Cpu).is_some_and(|cpu| cpus.contains(&cpu)) {
            return Err("it names a CPU that the header does not have");
        }
        // I/O can begin before the trace does, and so outlast it.
        if row.layout.kind == Kind::Interrupt
            && row.number(Role::Elapsed).is_some_and(|micros| micros > bounds.duration_ns() / 1000)
        {
            return Err("it lasts longer than the Trace Length of the header");
        }
        Ok(())
    }

    fn event(&mut self, row: &Row) -> Option<()> {
        let ids = self.task(row, Role::Process, Role::Tid);
        let cpu = row
            .number_or(Role::Cpu, RawEvent::NO_CPU.into())
            .and_then(|cpu| u16::try_from(cpu).ok())
            .filter(|&cpu| cpu < limits::CPUS || cpu == RawEvent::NO_CPU);
        // Only a row with a meaning must have sound ids; any other is kept for its fields.
        let ([pid, tid], cpu) = match row.layout.kind {
            Kind::Other => (ids.unwrap_or([NO_ID; 2]), cpu.unwrap_or(RawEvent::NO_CPU)),
            _ => (ids?, cpu?),
        };
        let mut event = RawEvent::new(self.time, cpu, tid, pid, RawDetail::Other);
        if row.layout.kind == Kind::Interrupt || matches!(row.name, b"FileNameRundown" | b"Pmc") {
            event.owner = StackOwner::Never;
        }
        let class;
        (class, event.detail) = self.meaning(row, &event)?;
        if cpu != RawEvent::NO_CPU {
            self.out.cpu(cpu);
        }
        self.events += 1;
        self.recent_owners[self.events % RECENT_OWNERS] = (self.time, tid);
        if self.out.announce(class, self.time) {
            let [mut key, mut payload] = std::mem::take(&mut self.scratch);
            if self.out.wants_names() {
                self.name_and_fields(row, &mut key, &mut payload);
            }
            self.out.push(event, &key, &payload);
            self.scratch = [key, payload];
        }
        Some(())
    }

    fn name_and_fields(&self, row: &Row, key: &mut Vec<u8>, payload: &mut Vec<u8>) {
        key.clear();
        key.extend_from_slice(&(row.fields.len().min(u16::MAX.into()) as u16).to_le_bytes());
        key.extend_from_slice(row.name);
        payload.clear();
        for field in row.fields {
            let text = stackpipe_formats::text::spelled(unquoted(field));
            payload.extend_from_slice(&(text.len() as u32).to_le_bytes());
            payload.extend_from_slice(text.as_bytes());
        }
    }

    /// The pid and tid in two columns, either of which may be missing. Rows show tasks that have no
    /// row of their own, so these are noted.
    fn task(&mut self, row: &Row, process: Role, thread: Role) -> Option<[u32; 2]> {
        let tid = row.number_or(thread, NO_ID.into())? as u32;
        let (name, pid) = row
            .layout
            .position(process)
            .map_or(Some((&[][..], NO_ID)), |_| row::process(row.raw(process)?))?;
        if pid != NO_ID && self.out.is_first_pass() && self.known_tasks.insert((pid, tid)) {
            let (time, name) = (self.time, self.blob(name));
            let definitions = self.out.definitions()?;
            definitions.imply_process(time, pid, name);
            if tid != NO_ID {
                definitions.imply_thread(time, tid, pid);
            }
        }
        Some([pid, tid])
    }

    fn meaning(&mut self, row: &Row, event: &RawEvent) -> Meaning {
        let duration =
            || Some(row.number(Role::Elapsed)?.saturating_mul(1000).min(limits::TIME_NS as u64));
        let bytes = || row.number_or(Role::Size, 0)?.try_into().ok();
        Some(match row.layout.kind {
            Kind::Sample => {
                let (ip, leaf) = self.leaf(row)?;
                let count = row.number_or(Role::Count, 1)?.try_into().ok()?;
                let class = if event.tid == 0 { Class::IdleSample } else { Class::Sample };
                (class, RawDetail::Sample { ip, leaf, count, context: Context::Thread })
            }
            Kind::Switch => (Class::Switch, self.switch(row, event)?),
            Kind::Ready => {
                let from_dpc = !matches!(
                    row.text(Role::InDpc).unwrap_or_default(),
                    b"" | b"0" | b"false" | b"False" | b"FALSE"
                );
                (
                    Class::Ready,
                    RawDetail::Ready {
                        readied: self.task(row, Role::OtherProcess, Role::OtherTid)?[1],
                        from_dpc,
                    },
                )
            }
            Kind::Interrupt => {
                let (routine, leaf) = self.leaf(row)?;
                let context = if row.name == b"Interrupt" { Context::Isr } else { Context::Dpc };
                (
                    Class::Interrupt,
                    RawDetail::Interrupt { routine, leaf, context, duration_ns: duration()? },
                )
            }
            Kind::Virtual => {
                let base = row.number(Role::Address)?;
                let (size, flags) = (
                    row.number(Role::EndAddress)?.checked_sub(base)?,
                    memory_flags(row.text(Role::Flags)?),
                );
                (Class::Virtual, RawDetail::Virtual { owner: event.pid, flags, base, size })
            }
            Kind::Heap => (Class::Heap, self.heap(row, event)?),
            Kind::Fault => {
                return fault_kind(row.text(Role::Type)?)
                    .map(|kind| (Class::Fault, RawDetail::Fault { kind }))
                    .or(OTHER);
            }
            Kind::HardFault => {
                self.define(|definitions| definitions.has_hard_faults = true);
                (
                    Class::Fault,
                    RawDetail::HardFault {
                        file: self.file(row),
                        bytes: bytes()?,
                        duration_ns: duration()?,
                    },
                )
            }
            Kind::DiskStart => (Class::Disk, RawDetail::DiskStart { irp: row.number(Role::Irp)? }),
            Kind::Disk => {
                let kind = match row.name {
                    b"DiskRead" => DiskKind::Read,
                    b"DiskWrite" => DiskKind::Write,
                    _ => DiskKind::Flush,
                };
                let (irp, file) = (row.number_or(Role::Irp, 0)?, self.file(row));
                (
                    Class::Disk,
                    RawDetail::Disk { kind, irp, file, bytes: bytes()?, duration_ns: duration()? },
                )
            }
            Kind::Image => return self.image(row, event.pid),
            _ => return self.definition(row, event).and(OTHER),
        })
    }

    fn switch(&mut self, row: &Row, event: &RawEvent) -> Option<RawDetail> {
        let [_, outgoing] = self.task(row, Role::OtherProcess, Role::OtherTid)?;
        let code = |names: &[&str], role| {
            let word = row.text(role).unwrap_or_default();
            let known = names
                .iter()
                .position(|name| name.as_bytes().eq_ignore_ascii_case(word))
                .map(|at| at as u64);
            known.or_else(|| number(word)).map_or(thread_state::UNKNOWN, |code| code as u8)
        };
        let (state, reason) =
            (code(thread_state::STATES, Role::State), code(thread_state::REASONS, Role::Reason));
        self.counters.retain(|counters| counters.0 == event.time);
        let ours = self.counters.iter().position(|counters| counters.1 == event.tid);
        if let Some(at) = ours.or(self.counters.len().checked_sub(1)) {
            for (index, total) in (0..=u16::MAX).zip(self.counters.remove(at).2) {
                self.implied(Class::Counter, event, RawDetail::Counter { index, total });
            }
        }
        Some(RawDetail::Switch { outgoing, state, reason })
    }

    fn heap(&mut self, row: &Row, event: &RawEvent) -> Option<RawDetail> {
        let heap = row.number(Role::Heap)?;
        let (action, address, size) = match row.name {
            b"HeapDestroy" => (HeapAction::Destroy, 0, 0),
            b"HeapFree" => (HeapAction::Free, row.number(Role::Address)?, 0),
            _ => (HeapAction::Alloc, row.number(Role::Address)?, row.number(Role::Size)?),
        };
        if let Some(address) = row.number(Role::OldAddress) {
            self.implied(
                Class::Heap,
                event,
                RawDetail::Heap { action: HeapAction::Free, heap, address, size: 0 },
            );
        }
        Some(RawDetail::Heap { action, heap, address, size })
    }

    fn implied(&mut self, class: Class, beside: &RawEvent, detail: RawDetail) {
        self.out
            .implied(class, RawEvent::new(beside.time, beside.cpu, beside.tid, beside.pid, detail));
    }

    /// The address of a sample or routine, and its name as a stack of one frame.
    fn leaf(&mut self, row: &Row) -> Option<(u64, BlobId)> {
        let address = row.raw(Role::Address);
        let symbol =
            row.layout.position(Role::Symbol).map_or(Some(&[][..]), |_| row.raw(Role::Symbol))?;
        let wanted = self.out.wants(Class::Sample | Class::IdleSample | Class::Interrupt);
        let leaf = if wanted { self.one_frame(address, symbol)? } else { BlobId::NONE };
        Some((address.map_or(Some(0), |address| self.address(address))?, leaf))
    }

    pub(crate) fn one_frame(&mut self, address: Option<&[u8]>, symbol: &[u8]) -> Option<BlobId> {
        let mut frame = std::mem::take(&mut self.scratch[1]);
        frame.clear();
        self.add_frame(address, symbol, &mut frame)?;
        let id = self.out.blob(Form::NamedFrames, &frame);
        self.scratch[1] = frame;
        Some(id)
    }

    pub(crate) fn blob(&self, name: &[u8]) -> BlobId {
        self.out.blob(Form::Utf8, self.text(name).as_bytes())
    }

    /// A name as text. One that is no UTF-8 is reported.
    #[inline]
    pub(crate) fn text<'t>(&self, name: &'t [u8]) -> Cow<'t, str> {
        let text = stackpipe_formats::text::spelled(name);
        if matches!(text, Cow::Owned(_)) {
            self.dump.note_undecodable(self.offset);
        }
        text
    }
}

/// The words for memory flags.
pub(crate) const MEMORY_FLAGS: [(&str, MemoryFlags); 5] = [
    ("RESERVE", MemoryFlags::RESERVE),
    ("COMMIT", MemoryFlags::COMMIT),
    ("DECOMMIT", MemoryFlags::DECOMMIT),
    ("RELEASE", MemoryFlags::RELEASE),
    ("RESET", MemoryFlags::RESET),
];

fn memory_flags(words: &[u8]) -> MemoryFlags {
    let flag =
        |word: &[u8]| MEMORY_FLAGS.iter().find(|flag| flag.0.as_bytes().eq_ignore_ascii_case(word));
    let flags = words.split(|byte| !byte.is_ascii_alphabetic()).filter_map(flag);
    MemoryFlags(flags.fold(0, |all, flag| all | flag.1.0))
}

fn fault_kind(name: &[u8]) -> Option<FaultKind> {
    let letters: Vec<_> =
        name.iter().filter(|byte| byte.is_ascii_alphabetic()).map(u8::to_ascii_lowercase).collect();
    FaultKind::ALL
        .into_iter()
        .find(|kind| letters.starts_with(kind.variant().to_lowercase().as_bytes()))
}
