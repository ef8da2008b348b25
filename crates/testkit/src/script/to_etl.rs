//! Writes scripted events as ETL.

use std::borrow::Borrow;
use std::io::{self, Seek, Write};

use super::keys::Keys;
use super::machine::{Code, FUNCTION_SIZE, Machine};
use super::{Action, Event, Life, Options, Stacks};
use crate::etl::kernel::{self, CompactSwitches};
use crate::etl::{Header, Record, Writer, dotnet, tracelogging};

/// Writes events, which must be in time order, in memory that does not grow with their number.
pub fn write_etl<W: Write + Seek>(
    out: W,
    options: &Options,
    events: impl IntoIterator<Item = impl Borrow<Event>>,
) -> io::Result<W> {
    let mut log = options.log.clone();
    if options.compact_switches {
        log.build = CompactSwitches::BUILD;
    }
    let mut logger = Logger {
        writer: Writer::new(out, &log)?,
        options,
        machine: Machine::new(log.width),
        cpu: 0,
        now: log.ticks_at(log.starts_at),
        walks: Vec::new(),
        keys: Keys::new(if let Stacks::Keys(count) = options.stacks { count } else { 0 }),
        switches: vec![CompactSwitches::default(); log.cpus.into()],
        files: Vec::new(),
    };
    if !options.counters.is_empty() {
        logger.log(kernel::counter_setup(log.width, &options.counters))?;
    }
    events.into_iter().try_for_each(|event| logger.follow(event.borrow()))?;
    logger.finish()
}

struct Logger<'a, W> {
    writer: Writer<W>,
    options: &'a Options,
    machine: Machine,
    cpu: u16,
    now: u64,
    /// Stack records, by CPU, for the events at `now`. They are logged a moment later.
    walks: Vec<(u16, Record)>,
    keys: Keys,
    switches: Vec<CompactSwitches>,
    /// File names, which only the closing rundown gives.
    files: Vec<String>,
}

const FIRST_FILE_KEY: u64 = 0xFFFF_D000_A000_0000;

impl<W: Write + Seek> Logger<'_, W> {
    fn log(&mut self, record: Record) -> io::Result<()> {
        self.writer.write(self.cpu, self.now, &record)
    }

    /// When the pending stacks are logged: a walk takes 100 ns, and at least one tick.
    fn after_walks(&self) -> u64 {
        self.now + if self.walks.is_empty() { 0 } else { self.options.log.ticks_in(1).div_ceil(10) }
    }

    fn advance(&mut self, ticks: u64) -> io::Result<()> {
        if ticks != self.now {
            let walked = self.after_walks();
            for (cpu, record) in self.walks.drain(..) {
                self.writer.write(cpu, walked, &record)?;
            }
            self.now = ticks;
        }
        Ok(())
    }

    fn follow(&mut self, event: &Event) -> io::Result<()> {
        self.advance(self.options.log.ticks_at(event.time))?;
        self.cpu = event.cpu;
        let frames = self.machine.follow(event);
        for (pid, code) in std::mem::take(&mut self.machine.unannounced) {
            // Listed, not loaded: a load would be an event, and a late stack would precede it.
            self.log_code(Life::DcStart, pid, &code)?;
        }
        match &event.action {
            &Action::Switch { outgoing, state, reason, .. } if self.options.compact_switches => {
                if self.switches[usize::from(self.cpu)].is_full(self.now) {
                    self.log_switches()?;
                }
                self.switches[usize::from(self.cpu)].push(self.now, outgoing, state, reason);
                return Ok(());
            }
            Action::Image { pid, image, .. } => {
                let identity = kernel::image_identity(self.options.log.width, *pid, image);
                identity.into_iter().try_for_each(|record| self.log(record))?;
            }
            _ => {}
        }
        let record = self.record(event, &frames).by(self.machine.pid(event.tid), event.tid);
        if event.walked && event.action.owns_stack() && !frames.is_empty() {
            self.log_with_stack(record, &frames)
        } else {
            self.log(record)
        }
    }

    fn log_with_stack(&mut self, record: Record, frames: &[u64]) -> io::Result<()> {
        let (w, pid, tid) = (self.options.log.width, record.pid, record.tid);
        if dotnet::is_runtime_event(&record) {
            let stack = dotnet::stack(record.width, frames).by(pid, tid);
            return self.log(record).and_then(|()| self.log(stack));
        }
        if let Header::Event(..) = record.header {
            return self.log(record.with_stack(w, 0, frames));
        }
        self.log(record)?;
        if self.options.stacks == Stacks::Joined {
            self.walks.push((self.cpu, kernel::stack(w, self.now, pid, tid, frames)));
            return Ok(());
        }
        for half in self.machine.halves(frames) {
            let walk = match self.keys.assign(half, self.now) {
                Some((key, evicted)) => {
                    if !evicted.is_empty() {
                        self.log(kernel::key_definition(w, key, &evicted, false))?;
                    }
                    kernel::stack_key(w, self.now, pid, tid, key, !w.is_kernel(half[0]))
                }
                None => kernel::stack(w, self.now, pid, tid, half),
            };
            self.walks.push((self.cpu, walk));
        }
        Ok(())
    }

    fn record(&mut self, event: &Event, frames: &[u64]) -> Record {
        let log = &self.options.log;
        let (w, tid, pid) = (log.width, event.tid, self.machine.pid(event.tid));
        let ip = frames.first().copied().unwrap_or(0);
        match event.action {
            Action::Process { life, pid, parent, ref name, ref command_line } => {
                kernel::process(w, life, pid, parent, name, command_line)
            }
            Action::Thread { life, pid, ref name } => kernel::thread(w, life, pid, tid, ip, name),
            Action::ThreadName(ref name) => kernel::thread_name(w, pid, tid, name),
            Action::Image { life, pid, ref image } => kernel::image(w, life, pid, image),
            Action::Interval { source, interval, ref name } => {
                kernel::interval(w, source.into(), interval, name)
            }
            Action::Sample(context) => kernel::sample(w, ip, tid, context),
            Action::CounterSample(source) => kernel::counter_sample(w, ip, tid, source),
            Action::Switch { outgoing, state, reason, ref counters } => Record {
                counters: counters.clone(),
                ..kernel::switch(w, tid, outgoing, state, reason)
            },
            Action::Ready { readied, from_dpc } => kernel::ready(w, readied, from_dpc),
            Action::Interrupt { context, duration } => {
                kernel::interrupt(w, context, self.now - log.ticks_in(duration), ip)
            }
            Action::Virtual { owner, base, size, flags } => {
                kernel::virtual_memory(w, owner, base, size, flags)
            }
            Action::Heap(handle, change) => kernel::heap(w, handle, change),
            Action::Fault(kind, address) => kernel::fault(w, kind, address, ip),
            Action::HardFault { ref file, bytes, duration } => {
                let start = self.now - log.ticks_in(duration);
                kernel::hard_fault(w, start, self.file_key(file), tid, bytes)
            }
            Action::DiskStart { kind, irp } => kernel::disk_start(w, kind, irp, tid),
            Action::DiskEnd { kind, irp, ref file, bytes, duration } => {
                let ticks = log.ticks_in(duration);
                kernel::disk_end(w, kind, irp, tid, self.file_key(file), bytes, ticks)
            }
            Action::AllocationTick { ref type_name, bytes, large } => {
                dotnet::allocation_tick(w, type_name, bytes, large)
            }
            Action::GcStart { number, generation, reason } => {
                dotnet::gc_start(w, number, generation, reason)
            }
            Action::GcEnd { number, generation } => dotnet::gc_end(w, number, generation),
            Action::Exception { ref type_name, ref message } => {
                dotnet::exception(w, type_name, message)
            }
            Action::ContentionStart => dotnet::contention_start(w),
            Action::ContentionStop => dotnet::contention_stop(w),
            Action::Logged { ref provider, ref name, ref fields } => {
                tracelogging::event(w, provider, name, fields)
            }
            Action::StackOf(time) => kernel::stack(w, log.ticks_at(time), pid, tid, frames),
            Action::KeyOf { time, key, user } => {
                kernel::stack_key(w, log.ticks_at(time), pid, tid, key, user)
            }
            Action::KeyDeleted(key) => kernel::key_definition(w, key, frames, false),
            Action::Raw(ref record) => record.clone(),
        }
    }

    fn file_key(&mut self, path: &str) -> u64 {
        let index = self.files.iter().position(|known| known == path).unwrap_or(self.files.len());
        if index == self.files.len() {
            self.files.push(path.to_owned());
        }
        FIRST_FILE_KEY + index as u64
    }

    fn log_switches(&mut self) -> io::Result<()> {
        let batch = self.switches[usize::from(self.cpu)].take(self.options.log.width);
        batch.map_or(Ok(()), |record| self.log(record))
    }

    fn log_code(&mut self, life: Life, pid: u32, code: &Code) -> io::Result<()> {
        let w = self.options.log.width;
        let record = match code {
            Code::Image(image) => {
                kernel::image_identity(w, pid, image).into_iter().try_for_each(|r| self.log(r))?;
                kernel::image(w, life, pid, image)
            }
            Code::Module { id, path } => dotnet::module(w, life, *id, path),
            Code::Method { module, start, name } => {
                dotnet::method(w, life, *module, *start, FUNCTION_SIZE, name)
            }
        };
        self.log(record.by(pid, 0))
    }

    /// The trace ends at its last event, or at the stack of that.
    fn finish(mut self) -> io::Result<W> {
        self.advance(self.after_walks())?;
        for cpu in (0..self.options.log.cpus).rev() {
            self.cpu = cpu;
            self.log_switches()?;
        }
        if self.options.log.closed {
            self.log_rundown()?;
        }
        self.writer.finish()
    }

    fn log_rundown(&mut self) -> io::Result<()> {
        let w = self.options.log.width;
        for (pid, process) in std::mem::take(&mut self.machine.processes) {
            if let Some(Action::Process { parent, name, command_line, .. }) = &process.action {
                self.log(kernel::process(w, Life::DcEnd, pid, *parent, name, command_line))?;
            }
            process.code.iter().try_for_each(|code| self.log_code(Life::DcEnd, pid, code))?;
        }
        for (tid, thread) in std::mem::take(&mut self.machine.threads) {
            if !thread.ended {
                self.log(kernel::thread(
                    w,
                    Life::DcEnd,
                    thread.pid,
                    tid,
                    thread.start,
                    &thread.name,
                ))?;
            }
        }
        for (key, path) in (FIRST_FILE_KEY..).zip(std::mem::take(&mut self.files)) {
            self.log(kernel::file_name(w, Life::DcEnd, key, &path))?;
        }
        for (key, frames) in self.keys.remaining() {
            self.writer.write(self.cpu, self.now, &kernel::key_definition(w, key, frames, true))?;
        }
        self.log(kernel::machine(w, "TESTBED", self.options.log.cpus))
    }
}
