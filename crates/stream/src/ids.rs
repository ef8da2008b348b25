//! Takes in the entries of a segment's dictionaries, and maps their ids to those of the tables.

use stackpipe_model::{
    EventTypeId, Frame, FrameId, FrameKind, Label, LabelValue, LabelsId, Module, ModuleId, Process,
    ProcessId, StackId, Tables, TextId, Thread, ThreadId, limits,
};

use crate::checked::{Checked, checked_optional_time};
use crate::{fields, generated as wire};

/// In the order of their numbers in the stream.
const FRAME_KINDS: [FrameKind; 5] = [
    FrameKind::Unknown,
    FrameKind::Marker,
    FrameKind::Native,
    FrameKind::Kernel,
    FrameKind::Managed,
];

/// Our id for each of the stream's.
pub(crate) struct IdMap<I>(pub(crate) Vec<I>);

impl<I: Default> Default for IdMap<I> {
    fn default() -> Self {
        Self(vec![I::default()])
    }
}

impl<I: Copy> IdMap<I> {
    #[inline]
    pub(crate) fn get(&self, id: impl Into<u64>) -> Checked<I> {
        let index = usize::try_from(id.into()).ok();
        index
            .and_then(|index| self.0.get(index).copied())
            .ok_or("an id is used before it is defined")
    }
}

/// The ids of one segment.
#[derive(Default)]
pub(crate) struct Ids {
    pub(crate) texts: IdMap<TextId>,
    modules: IdMap<ModuleId>,
    pub(crate) frames: IdMap<FrameId>,
    pub(crate) stacks: IdMap<StackId>,
    /// The frames in each stack.
    depths: IdMap<u32>,
    pub(crate) processes: IdMap<ProcessId>,
    pub(crate) threads: IdMap<ThreadId>,
    pub(crate) labels: IdMap<LabelsId>,
    pub(crate) event_types: IdMap<EventTypeId>,
    pub(crate) start_routines: Vec<(ThreadId, FrameId)>,
    pub(crate) events_have_begun: bool,
}

impl Ids {
    /// The ids of events that were written with those of `tables`.
    pub(crate) fn unchanged(tables: &Tables) -> Self {
        fn all<I: From<u32>>(count: usize) -> IdMap<I> {
            IdMap((0..count as u32).map(I::from).collect())
        }
        Self {
            texts: all(tables.texts.count()),
            stacks: all(tables.stacks.count()),
            processes: all(tables.processes.values().len()),
            threads: all(tables.threads.values().len()),
            event_types: all(tables.event_types.values().len()),
            ..Self::default()
        }
    }

    pub(crate) fn add(&mut self, chunk: wire::Dictionary, tables: &mut Tables) -> Checked<()> {
        self.texts.0.extend(chunk.texts.iter().map(|text| tables.texts.intern(text)));
        for module in chunk.modules {
            self.modules.0.push(tables.modules.intern(self.module(module)?));
        }
        for frame in chunk.frames {
            self.frames.0.push(tables.frames.intern(self.frame(frame)?));
        }
        if chunk.stack_callers.len() != chunk.stack_frames.len() {
            return Err("the columns of its stacks differ in length");
        }
        for (distance, frame) in chunk.stack_callers.into_iter().zip(chunk.stack_frames) {
            let caller = (self.stacks.0.len() as u64).wrapping_sub(distance.into());
            let depth = self.depths.get(caller)? + 1;
            if depth as usize > limits::STACK_DEPTH {
                return Err(limits::TOO_DEEP);
            }
            self.depths.0.push(depth);
            self.stacks
                .0
                .push(tables.stacks.push_copy(self.stacks.get(caller)?, self.frames.get(frame)?));
        }
        for process in chunk.processes {
            self.processes.0.push(tables.processes.intern(self.process(process)?));
        }
        for thread in chunk.threads {
            self.threads.0.push(tables.threads.intern(self.thread(thread)?));
        }
        for set in chunk.label_sets {
            let labels =
                set.labels.into_iter().map(|label| self.label(label)).collect::<Checked<_>>()?;
            self.labels.0.push(tables.label_set(labels));
        }
        for event_type in chunk.event_types {
            self.event_types.0.push(tables.event_types.intern(fields::decode(event_type)?));
        }
        for routine in chunk.start_routines {
            self.start_routines
                .push((self.threads.get(routine.thread)?, self.frames.get(routine.frame)?));
        }
        Ok(())
    }

    fn module(&self, module: wire::Module) -> Checked<Module> {
        Ok(Module {
            name: self.texts.get(module.name)?,
            path: self.texts.get(module.path)?,
            size: module.size,
            timestamp: module.timestamp,
            pdb_name: self.texts.get(module.pdb_name)?,
            build_id: self.texts.get(module.build_id)?,
        })
    }

    fn frame(&self, frame: wire::Frame) -> Checked<Frame> {
        Ok(Frame {
            kind: FRAME_KINDS.get(frame.kind as usize).copied().unwrap_or_default(),
            module: self.modules.get(frame.module)?,
            address: frame.address,
            is_return: frame.is_return,
            function: self.texts.get(frame.function)?,
            verbatim: frame.verbatim,
            inlined: frame.inlined,
            file: self.texts.get(frame.file)?,
            line: frame.line,
        })
    }

    fn process(&self, process: wire::Process) -> Checked<Process> {
        Ok(Process {
            pid: process.pid,
            name: self.texts.get(process.name)?,
            command_line: self.texts.get(process.command_line)?,
            parent: self.processes.get(process.parent)?,
            start: checked_optional_time(process.start)?,
            end: checked_optional_time(process.end)?,
            exit_code: process.exit_code,
        })
    }

    fn thread(&self, thread: wire::Thread) -> Checked<Thread> {
        Ok(Thread {
            tid: thread.tid,
            process: self.processes.get(thread.process)?,
            name: self.texts.get(thread.name)?,
            start: checked_optional_time(thread.start)?,
            end: checked_optional_time(thread.end)?,
            is_undeclared: thread.is_undeclared || self.events_have_begun,
        })
    }

    fn label(&self, label: wire::Label) -> Checked<Label> {
        let text = self.texts.get(label.text)?;
        let value =
            label.number.map_or(LabelValue::Text(text), |number| LabelValue::Number(number, text));
        Ok(Label { key: self.texts.get(label.key)?, value })
    }
}
