//! Copies entries from one set of tables to another.

use rayon::prelude::*;

use crate::{
    EventTypeId, Frame, FrameId, Label, LabelValue, LabelsId, Module, ModuleId, PARALLEL_ITEMS,
    Process, ProcessId, Sample, StackId, Symbol, Tables, TextId, Thread, ThreadId, entry,
};

/// Copies what is asked for and what that refers to, each entry once, in the order of asking.
/// One importer serves one pair of tables; both may grow between calls.
#[derive(Debug, Default)]
pub struct Importer {
    texts: Copies<TextId>,
    event_types: Copies<EventTypeId>,
    modules: Copies<ModuleId>,
    frames: Copies<FrameId>,
    stacks: Copies<StackId>,
    processes: Copies<ProcessId>,
    threads: Copies<ThreadId>,
    labels: Copies<LabelsId>,
    /// The frames copied, in order.
    copied_frames: Vec<FrameId>,
    /// Scratch space for the stack that is being copied.
    uncopied_stacks: Vec<StackId>,
}

/// The new id of each entry that was copied, else 0.
#[derive(Debug, Default)]
struct Copies<I>(Vec<I>);

impl<I: Copy + Default + Into<u32>> Copies<I> {
    #[inline]
    fn get(&self, id: I) -> Option<I> {
        match id.into() {
            0 => Some(id),
            index => self.0.get(index as usize).copied().filter(|&copy| copy.into() != 0),
        }
    }

    fn set(&mut self, id: I, copy: I) -> I {
        *entry(&mut self.0, id.into() as usize) = copy;
        copy
    }
}

fn text(from: &Tables, into: &mut Tables, id: TextId) -> TextId {
    into.texts.intern(&from.texts[id])
}

impl Tables {
    /// Adds a copy of every stack of `other`, as [`Stacks::append`](crate::Stacks::append) does,
    /// and all that they refer to.
    pub fn append_stacks(&mut self, other: Self) -> u32 {
        let mut importer = Importer::default();
        let texts = (0..other.texts.count() as u32).map(|id| text(&other, self, TextId(id)));
        let texts: Vec<_> = texts.collect();
        let modules = (0..other.modules.values().len() as u32).map(ModuleId);
        let modules: Vec<_> = modules.map(|id| importer.module(&other, self, id)).collect();
        let mut frames = other.frames.into_values();
        frames.par_iter_mut().with_min_len(PARALLEL_ITEMS).for_each(|frame| {
            frame.module = modules[frame.module.index()];
            frame.function = texts[frame.function.index()];
            frame.file = texts[frame.file.index()];
        });
        let frames = self.frames.intern_all(&frames);
        self.stacks.append(&other.stacks, &frames)
    }
}

impl Importer {
    /// Copies all that `sample` refers to.
    #[inline]
    pub fn sample(&mut self, from: &Tables, into: &mut Tables, sample: &Sample) -> Sample {
        Sample { stack: self.stack(from, into, sample.stack), ..self.origin(from, into, sample) }
    }

    /// Copies the process, thread and labels of `sample`, and leaves its stack id as it is.
    #[inline]
    pub fn origin(&mut self, from: &Tables, into: &mut Tables, sample: &Sample) -> Sample {
        Sample {
            process: self.process(from, into, sample.process),
            thread: self.thread(from, into, sample.thread),
            labels: self.labels(from, into, sample.labels),
            ..*sample
        }
    }

    /// The copy of the stack of each of `samples`. They are made in order of id, which is quicker
    /// than sample by sample.
    pub fn stacks_of(
        &mut self,
        from: &Tables,
        into: &mut Tables,
        samples: &[Sample],
    ) -> Vec<StackId> {
        let reached = from.stacks.reached_from(samples.iter().map(|sample| sample.stack));
        let mut copies = vec![StackId::NONE; reached.len()];
        for stack in from.stacks.ids().filter(|stack| reached[stack.index()]) {
            let frame = self.frame(from, into, from.stacks.frame(stack));
            copies[stack.index()] =
                into.stacks.push(copies[from.stacks.caller(stack).index()], frame);
        }
        samples.iter().map(|sample| copies[sample.stack.index()]).collect()
    }

    /// Copies a text.
    #[inline]
    pub fn text(&mut self, from: &Tables, into: &mut Tables, id: TextId) -> TextId {
        self.texts.get(id).unwrap_or_else(|| self.texts.set(id, text(from, into, id)))
    }

    /// Copies a type of events.
    #[inline]
    pub fn event_type(&mut self, from: &Tables, into: &mut Tables, id: EventTypeId) -> EventTypeId {
        self.event_types.get(id).unwrap_or_else(|| {
            self.event_types.set(id, into.event_types.intern(from.event_types[id].clone()))
        })
    }

    /// Copies a stack.
    pub fn stack(&mut self, from: &Tables, into: &mut Tables, stack: StackId) -> StackId {
        let mut ancestor = stack;
        let mut copy = loop {
            match self.stacks.get(ancestor) {
                Some(copy) => break copy,
                None => self.uncopied_stacks.push(ancestor),
            }
            ancestor = from.stacks.caller(ancestor);
        };
        while let Some(stack) = self.uncopied_stacks.pop() {
            let frame = self.frame(from, into, from.stacks.frame(stack));
            copy = self.stacks.set(stack, into.stacks.push(copy, frame));
        }
        copy
    }

    /// Brings what copying `stack` reads first into the CPU's cache, as [`Stacks::fetch`] does.
    ///
    /// [`Stacks::fetch`]: crate::Stacks::fetch
    #[inline]
    pub fn fetch(&self, from: &Tables, stack: StackId) {
        from.stacks.fetch(stack);
        std::hint::black_box(self.stacks.get(stack));
    }

    /// Copies a frame, but not yet its symbols.
    #[inline]
    pub fn frame(&mut self, from: &Tables, into: &mut Tables, id: FrameId) -> FrameId {
        self.frames.get(id).unwrap_or_else(|| {
            let frame = from.frames[id];
            let frame = Frame {
                module: self.module(from, into, frame.module),
                function: self.text(from, into, frame.function),
                file: self.text(from, into, frame.file),
                ..frame
            };
            self.copied_frames.push(id);
            self.frames.set(id, into.frames.intern(frame))
        })
    }

    /// Copies the symbols of every frame copied so far.
    pub fn symbols(&self, from: &Tables, into: &mut Tables) {
        for &frame in &self.copied_frames {
            let Some(symbols) = from.symbols.get(&frame) else { continue };
            let Some(copy) = self.frames.get(frame) else { continue };
            let symbols = symbols.iter().map(|symbol| Symbol {
                function: text(from, into, symbol.function),
                file: text(from, into, symbol.file),
                line: symbol.line,
            });
            let symbols = symbols.collect();
            into.symbols.insert(copy, symbols);
        }
    }

    /// Copies a module.
    pub fn module(&mut self, from: &Tables, into: &mut Tables, id: ModuleId) -> ModuleId {
        self.modules.get(id).unwrap_or_else(|| {
            let module = from.modules[id];
            let module = Module {
                name: text(from, into, module.name),
                path: text(from, into, module.path),
                pdb_name: text(from, into, module.pdb_name),
                build_id: text(from, into, module.build_id),
                ..module
            };
            self.modules.set(id, into.modules.intern(module))
        })
    }

    /// Copies a process and its ancestors.
    #[inline]
    pub fn process(&mut self, from: &Tables, into: &mut Tables, id: ProcessId) -> ProcessId {
        let mut uncopied = Vec::new();
        let mut ancestor = id;
        let mut parent = loop {
            match self.processes.get(ancestor) {
                Some(copy) => break copy,
                None => uncopied.push(ancestor),
            }
            ancestor = from.processes[ancestor].parent;
        };
        while let Some(id) = uncopied.pop() {
            let process = from.processes[id];
            let name = text(from, into, process.name);
            let command_line = text(from, into, process.command_line);
            let copy = into.processes.intern(Process { name, command_line, parent, ..process });
            parent = self.processes.set(id, copy);
        }
        parent
    }

    /// Copies a thread and its process.
    #[inline]
    pub fn thread(&mut self, from: &Tables, into: &mut Tables, id: ThreadId) -> ThreadId {
        self.threads.get(id).unwrap_or_else(|| {
            let thread = from.threads[id];
            let process = self.process(from, into, thread.process);
            let name = text(from, into, thread.name);
            // Samples of one thread must add up, however each of their inputs came to know it.
            let thread = Thread { process, name, is_undeclared: false, ..thread };
            self.threads.set(id, into.threads.intern(thread))
        })
    }

    /// Copies a set of labels.
    #[inline]
    pub fn labels(&mut self, from: &Tables, into: &mut Tables, id: LabelsId) -> LabelsId {
        self.labels.get(id).unwrap_or_else(|| {
            let labels = from.labels[id].iter().map(|label| Label {
                key: text(from, into, label.key),
                value: match label.value {
                    LabelValue::Text(value) => LabelValue::Text(text(from, into, value)),
                    LabelValue::Number(number, unit) => {
                        LabelValue::Number(number, text(from, into, unit))
                    }
                },
            });
            let labels = labels.collect();
            self.labels.set(id, into.labels.intern(labels))
        })
    }
}
