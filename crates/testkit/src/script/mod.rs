//! Scripted events, which can be written in either trace format.

mod event;
mod keys;
mod machine;
mod to_etl;
mod to_xperf;
mod xperf_names;

use std::io::Cursor;

pub use event::{Action, Event, mem, reason, state};
pub use to_etl::write_etl;
pub use to_xperf::write_xperf;

pub use crate::etl::kernel::{Context, Disk, Fault, Heap, Image, Pdb};
pub use crate::etl::tracelogging::Value;
pub use crate::etl::{Clock, Guid, Life, Log, Width};

/// How events are recorded.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The file as a whole.
    pub log: Log,
    /// The form of stacks.
    pub stacks: Stacks,
    /// ETL holds switches in compact batches, without stacks or counters.
    pub compact_switches: bool,
    /// The names of the hardware counters that switches carry.
    pub counters: Vec<String>,
    /// xperf text names the functions of images, which ETL cannot.
    pub xperf_symbols: bool,
}

/// The form in which stacks are recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stacks {
    /// A kernel half and a user half.
    #[default]
    Halves,
    /// Both halves in one record, or in one row of xperf text.
    Joined,
    /// Halves given as keys, of which there are this many; they are reused.
    Keys(usize),
}

/// Events in any order. They are written in time order; equal times keep the order given.
#[derive(Clone, Debug, Default)]
pub struct Script {
    /// How they are recorded. The number of CPUs grows to cover the events.
    pub options: Options,
    /// The events.
    pub events: Vec<Event>,
}

impl Script {
    /// Adds a process that exists from the beginning.
    pub fn process(&mut self, pid: u32, name: &str) -> &mut Self {
        self.at(0).process(Life::DcStart, pid, name)
    }

    /// Adds a thread that exists from the beginning.
    pub fn thread(&mut self, pid: u32, tid: u32) -> &mut Self {
        self.at(0).tid(tid).thread(Life::DcStart, pid)
    }

    /// Begins an event at `time` microseconds, on CPU 0 and the idle thread.
    pub fn at(&mut self, time: u64) -> Draft<'_> {
        Draft { script: self, time, cpu: 0, tid: 0, stack: String::new(), walked: true }
    }

    /// The script as an ETL file.
    pub fn to_etl(&self) -> Vec<u8> {
        let (options, events) = self.ordered();
        write_etl(Cursor::new(Vec::new()), &options, events)
            .expect("memory is writable")
            .into_inner()
    }

    /// The script as the text of `xperf -a dumper`.
    pub fn to_xperf(&self) -> String {
        let (options, events) = self.ordered();
        let mut text = Vec::new();
        write_xperf(&mut text, &options, &self.events, events).expect("memory is writable");
        String::from_utf8(text).expect("rows are made of strings")
    }

    fn ordered(&self) -> (Options, Vec<&Event>) {
        let mut options = self.options.clone();
        options.log.cpus = self.events.iter().map(|e| e.cpu + 1).fold(options.log.cpus, u16::max);
        let mut events: Vec<_> = self.events.iter().collect();
        events.sort_by_key(|event| event.time);
        (options, events)
    }
}

/// An [`Event`] that still lacks its action. Each method that gives it one adds it to the script.
#[must_use = "an event is only added once it has an action"]
pub struct Draft<'a> {
    script: &'a mut Script,
    time: u64,
    cpu: u16,
    tid: u32,
    stack: String,
    walked: bool,
}

impl<'a> Draft<'a> {
    /// Sets [`Event::cpu`].
    pub fn cpu(self, cpu: u16) -> Self {
        Self { cpu, ..self }
    }

    /// Sets [`Event::tid`].
    pub fn tid(self, tid: u32) -> Self {
        Self { tid, ..self }
    }

    /// Sets [`Event::stack`].
    pub fn stack(self, frames: &str) -> Self {
        Self { stack: frames.to_owned(), ..self }
    }

    /// Gives the event an address but no stack.
    pub fn ip(self, frame: &str) -> Self {
        Self { walked: false, ..self.stack(frame) }
    }

    /// Adds the event with any action.
    pub fn does(self, action: Action) -> &'a mut Script {
        let Self { script, time, cpu, tid, stack, walked } = self;
        script.events.push(Event { time, cpu, tid, stack, walked, action });
        script
    }

    /// Adds [`Action::Process`], as a child of the System process.
    pub fn process(self, life: Life, pid: u32, name: &str) -> &'a mut Script {
        let (name, command_line) = (name.to_owned(), name.to_owned());
        self.does(Action::Process {
            life,
            pid,
            parent: if pid > 4 { 4 } else { 0 },
            name,
            command_line,
        })
    }

    /// Adds [`Action::Thread`], without a name.
    pub fn thread(self, life: Life, pid: u32) -> &'a mut Script {
        self.does(Action::Thread { life, pid, name: String::new() })
    }

    /// Sets the timer's interval, in units of 100 ns.
    pub fn interval(self, interval: u32) -> &'a mut Script {
        self.does(Action::Interval { source: 0, interval, name: "Timer".to_owned() })
    }

    /// Adds [`Action::Sample`] in the thread's own code.
    pub fn sample(self) -> &'a mut Script {
        self.does(Action::Sample(Context::Thread))
    }

    /// Adds [`Action::Switch`], without counters.
    pub fn switch(self, outgoing: u32, state: u8, reason: u8) -> &'a mut Script {
        self.does(Action::Switch { outgoing, state, reason, counters: Vec::new() })
    }

    /// Adds [`Action::Ready`], by the thread itself.
    pub fn ready(self, readied: u32) -> &'a mut Script {
        self.does(Action::Ready { readied, from_dpc: false })
    }
}
