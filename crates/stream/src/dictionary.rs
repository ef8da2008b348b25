//! Table entries. The writer sends what was added since it last looked; the reader maps their ids.

use stackpipe_model::{
    EventTypeId, Frame, FrameId, FrameKind, Label, LabelValue, LabelsId, Module, ModuleId, Process,
    ProcessId, StackId, Tables, TextId, Thread, ThreadId, limits,
};

use crate::{Checked, checked_time, fields, generated as wire};

/// A chunk is closed at about this many entries, or bytes of text.
pub(crate) const CHUNK_ENTRIES: usize = 1 << 14;
const CHUNK_TEXT_BYTES: usize = 1 << 20;

/// In the order of their numbers in the stream.
const FRAME_KINDS: [FrameKind; 5] = [
    FrameKind::Unknown,
    FrameKind::Marker,
    FrameKind::Native,
    FrameKind::Kernel,
    FrameKind::Managed,
];

/// How many entries of each table were sent, in the order of the fields of a dictionary.
#[derive(Default)]
pub(crate) struct Sent([usize; 8]);

impl Sent {
    pub(crate) fn has_frame(&self, frame: FrameId) -> bool {
        frame.index() <= self.0[2]
    }

    /// The next chunk of entries that were not sent yet, if there are any.
    pub(crate) fn next_chunk(&mut self, tables: &Tables) -> Option<wire::Dictionary> {
        let mut room = CHUNK_ENTRIES;
        let mut text_bytes = 0;
        let unsent_texts =
            (self.0[0] + 1..tables.texts.count()).map(|id| &tables.texts[TextId(id as u32)]);
        let mut texts = Vec::new();
        for text in unsent_texts {
            texts.push(String::from(text));
            text_bytes += text.len();
            if text_bytes >= CHUNK_TEXT_BYTES {
                room = 0;
                break;
            }
        }
        self.0[0] += texts.len();
        // Entries refer to earlier tables, so once one does not fit, none of a later table goes.
        let mut take = |table: usize, count: usize| {
            let range = self.0[table] + 1..count.min(self.0[table] + 1 + room);
            self.0[table] += range.len();
            room -= range.len();
            range
        };
        let modules = tables.modules.values()[take(1, tables.modules.values().len())]
            .iter()
            .map(module)
            .collect();
        let frames = tables.frames.values()[take(2, tables.frames.values().len())]
            .iter()
            .map(frame)
            .collect();
        let stacks = take(3, tables.stacks.count()).map(|id| StackId(id as u32));
        let (stack_callers, stack_frames) = stacks
            .map(|stack| (stack.0 - tables.stacks.caller(stack).0, tables.stacks.frame(stack).0))
            .unzip();
        let (processes, threads) = (tables.processes.values(), tables.threads.values());
        let (labels, types) = (tables.labels.values(), tables.event_types.values());
        let chunk = wire::Dictionary {
            texts,
            modules,
            frames,
            stack_callers,
            stack_frames,
            processes: processes[take(4, processes.len())].iter().map(process).collect(),
            threads: threads[take(5, threads.len())].iter().map(thread).collect(),
            label_sets: labels[take(6, labels.len())]
                .iter()
                .map(|labels| label_set(labels))
                .collect(),
            event_types: types[take(7, types.len())].iter().map(fields::encode).collect(),
            start_routines: Vec::new(),
        };
        (room < CHUNK_ENTRIES || !chunk.texts.is_empty()).then_some(chunk)
    }
}

fn module(&Module { name, path, size, timestamp, pdb_name, build_id }: &Module) -> wire::Module {
    wire::Module {
        name: name.0,
        path: path.0,
        size,
        timestamp,
        pdb_name: pdb_name.0,
        build_id: build_id.0,
    }
}

fn frame(frame: &Frame) -> wire::Frame {
    let &Frame { kind, module, address, is_return, function, verbatim, inlined, file, line } =
        frame;
    let (kind, module, function, file) = (kind as i32, module.0, function.0, file.0);
    wire::Frame { kind, module, address, is_return, function, verbatim, inlined, file, line }
}

fn process(&Process { pid, name, command_line, parent, start, end }: &Process) -> wire::Process {
    wire::Process { pid, name: name.0, command_line: command_line.0, parent: parent.0, start, end }
}

fn thread(&Thread { tid, process, name, start, end }: &Thread) -> wire::Thread {
    wire::Thread { tid, process: process.0, name: name.0, start, end }
}

fn label_set(labels: &[Label]) -> wire::LabelSet {
    let label = |&Label { key, value }| match value {
        LabelValue::Text(text) => wire::Label { key: key.0, text: text.0, number: None },
        LabelValue::Number(number, unit) => {
            wire::Label { key: key.0, text: unit.0, number: Some(number) }
        }
    };
    wire::LabelSet { labels: labels.iter().map(label).collect() }
}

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
            let (caller, depth) = (self.stacks.get(caller)?, self.depths.get(caller)? + 1);
            if depth as usize > limits::STACK_DEPTH {
                return Err(limits::TOO_DEEP);
            }
            self.depths.0.push(depth);
            self.stacks.0.push(tables.stacks.push(caller, self.frames.get(frame)?));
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
        let [name, path, pdb_name, build_id] =
            [module.name, module.path, module.pdb_name, module.build_id]
                .map(|id| self.texts.get(id));
        let wire::Module { size, timestamp, .. } = module;
        Ok(Module {
            name: name?,
            path: path?,
            size,
            timestamp,
            pdb_name: pdb_name?,
            build_id: build_id?,
        })
    }

    fn frame(&self, frame: wire::Frame) -> Checked<Frame> {
        let wire::Frame { address, is_return, verbatim, inlined, line, .. } = frame;
        let kind = FRAME_KINDS.get(frame.kind as usize).copied().unwrap_or_default();
        let (module, function, file) = (
            self.modules.get(frame.module)?,
            self.texts.get(frame.function)?,
            self.texts.get(frame.file)?,
        );
        Ok(Frame { kind, module, address, is_return, function, verbatim, inlined, file, line })
    }

    fn process(&self, process: wire::Process) -> Checked<Process> {
        let (name, command_line) =
            (self.texts.get(process.name)?, self.texts.get(process.command_line)?);
        let (start, end) = life(process.start, process.end)?;
        Ok(Process {
            pid: process.pid,
            name,
            command_line,
            parent: self.processes.get(process.parent)?,
            start,
            end,
        })
    }

    fn thread(&self, thread: wire::Thread) -> Checked<Thread> {
        let (process, name) = (self.processes.get(thread.process)?, self.texts.get(thread.name)?);
        let (start, end) = life(thread.start, thread.end)?;
        Ok(Thread { tid: thread.tid, process, name, start, end })
    }

    fn label(&self, label: wire::Label) -> Checked<Label> {
        let text = self.texts.get(label.text)?;
        let value =
            label.number.map_or(LabelValue::Text(text), |number| LabelValue::Number(number, text));
        Ok(Label { key: self.texts.get(label.key)?, value })
    }
}

fn life(start: Option<i64>, end: Option<i64>) -> Checked<(Option<i64>, Option<i64>)> {
    Ok((start.map(checked_time).transpose()?, end.map(checked_time).transpose()?))
}
