//! Events that are written by hand, for the tests of this crate.

use stackpipe_model::{
    Detail, Event, EventBatch, Events, Frame, FrameKind, Grain, Ledger, MemoryFlags, Module,
    Process, Profile, Recording, Samples, Selection, StackId, StackState, Tables, Thread, ThreadId,
    Window,
};
use stackpipe_stacks::present::{Presentation, Root, present};

pub(crate) const RESERVE: u32 = MemoryFlags::RESERVE.0;
pub(crate) const COMMIT: u32 = MemoryFlags::COMMIT.0;
pub(crate) const DECOMMIT: u32 = MemoryFlags::DECOMMIT.0;
pub(crate) const RELEASE: u32 = MemoryFlags::RELEASE.0;

/// A recording from 0 to 1000 ns in the making.
#[derive(Clone, Default)]
pub(crate) struct Script {
    pub(crate) tables: Tables,
    pub(crate) batch: EventBatch,
    pub(crate) selection: Selection,
    /// The thread of the events that follow.
    pub(crate) thread: ThreadId,
}

impl Script {
    pub(crate) fn new() -> Self {
        let mut script = Self::default();
        script.process("app.exe", None);
        script
    }

    /// Goes on in a new process, which has the same pid as all others.
    pub(crate) fn process(&mut self, name: &str, end: Option<i64>) {
        let name = self.tables.texts.intern(name);
        let process = Process { pid: Some(40), name, end, ..Process::default() };
        let process = self.tables.processes.intern(process);
        self.thread =
            self.tables.threads.intern(Thread { tid: Some(44), process, ..Thread::default() });
    }

    /// Goes on in another thread of the same process.
    pub(crate) fn thread(&mut self, tid: u32) {
        let thread = Thread { tid: Some(tid), ..self.tables.threads[self.thread] };
        self.thread = self.tables.threads.intern(thread);
    }

    /// Adds an event whose stack has a frame in each of `modules`, root first.
    pub(crate) fn event(&mut self, time: i64, modules: &str, detail: Detail) -> &mut Event {
        let tables = &mut self.tables;
        let stack = modules.split_whitespace().fold(StackId::NONE, |stack, name| {
            let kind = match name {
                Tables::BROKEN => return tables.push_marker(stack, name),
                "ntkrnlmp" | "dxgkrnl" => FrameKind::Kernel,
                _ => FrameKind::Native,
            };
            let name = tables.texts.intern(name);
            let module = tables.modules.intern(Module { name, ..Module::default() });
            let frame = tables.frames.intern(Frame { module, ..Frame::named(kind, name) });
            tables.stacks.push(stack, frame)
        });
        let stack_state = if stack.is_none() { StackState::Absent } else { StackState::Whole };
        let event =
            Event { time, thread: self.thread, stack, stack_state, detail, ..Event::default() };
        self.batch.events.push_mut(event)
    }

    pub(crate) fn call(
        &mut self,
        time: i64,
        modules: &str,
        flags: u32,
        pages: std::ops::Range<u64>,
    ) {
        let owner = self.tables.threads[self.thread].process;
        let base = pages.start << 12;
        let size = (pages.end - pages.start) << 12;
        self.event(time, modules, Detail::Virtual { owner, flags: MemoryFlags(flags), base, size });
    }

    pub(crate) fn events(&self) -> Events<'static> {
        let Self { tables, batch, selection, .. } = self.clone();
        let span = Window { start: 0, end: 1000 };
        let mut recording = Recording { span, selections: vec![selection], ..Recording::default() };
        batch.events.iter().for_each(|event| recording.census.add(event.detail.class(false), 1));
        Events { recording, tables, ledger: Ledger::default(), source: Box::new(batch) }
    }
}

/// Each stack under `roots` with its weights, in order of name.
pub(crate) fn lines(samples: Samples, roots: Vec<Root>) -> Vec<String> {
    let profile = samples.into_profile(Grain::LABELLED).unwrap();
    let how = Presentation { roots, ..Presentation::default() };
    let Profile { tables, rows, .. } = present(profile, &how, Grain::COARSE).unwrap();
    let line = |(sample, values): (&stackpipe_model::Sample, &[i64])| {
        let frames = tables.stacks.leaf_first(sample.stack);
        let mut names: Vec<_> =
            frames.map(|id| &tables.texts[tables.frames[id].function]).collect();
        names.reverse();
        format!("{} {values:?}", names.join(";"))
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines.sort();
    lines
}
