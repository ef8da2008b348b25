//! What the ids of one recording or profile stand for.

use hashbrown::HashMap;

use crate::{
    EventType, EventTypeId, Frame, FrameId, FrameKind, Interner, Label, LabelValue, LabelsId,
    Module, ModuleId, Process, ProcessId, StackId, Stacks, Symbol, Texts, Thread, ThreadId,
};

/// The tables behind every id. They only grow, so an id stays valid.
#[derive(Clone, Debug, Default)]
pub struct Tables {
    /// Strings.
    pub texts: Texts,
    /// Modules.
    pub modules: Interner<ModuleId, Module>,
    /// Frames.
    pub frames: Interner<FrameId, Frame>,
    /// Stacks of frames.
    pub stacks: Stacks,
    /// Processes.
    pub processes: Interner<ProcessId, Process>,
    /// Threads.
    pub threads: Interner<ThreadId, Thread>,
    /// Sets of labels; add to it with [`Self::label_set`].
    pub labels: Interner<LabelsId, Vec<Label>>,
    /// Types of events.
    pub event_types: Interner<EventTypeId, EventType>,
    /// Names found for unnamed frames: the real function, then each one inlined into the last.
    /// They stand beside the frames so that naming rewrites no stack.
    pub symbols: HashMap<FrameId, Vec<Symbol>>,
}

impl Tables {
    /// The root of a stack that does not reach its thread's start.
    pub const BROKEN: &str = "BROKEN";
    /// What stands for the empty stack where a name is needed.
    pub const NO_STACK: &str = "[no stack]";
    /// How the frame begins that parts the stack of a wait from that of its waker.
    pub const WOKEN_BY: &str = "WOKEN BY ";

    /// The leaves for a thread that is running, ready, waiting, or in an unknown state.
    pub const STATES: [&str; 4] = ["CPU", "READY", "BLOCKED TIME", "UNKNOWN TIME"];

    /// The frame that is only `name`.
    #[inline]
    pub fn named_frame(&mut self, kind: FrameKind, name: &str) -> FrameId {
        let name = self.texts.intern(name);
        self.frames.intern(Frame::named(kind, name))
    }

    /// `stack` with a leaf that stands for no code.
    pub fn push_marker(&mut self, stack: StackId, name: &str) -> StackId {
        let marker = self.named_frame(FrameKind::Marker, name);
        self.stacks.push(stack, marker)
    }

    /// The id of a set of labels, given in any order.
    pub fn label_set(&mut self, mut labels: Vec<Label>) -> LabelsId {
        labels.sort_by(|a, b| self.texts[a.key].cmp(&self.texts[b.key]));
        self.labels.intern(labels)
    }

    /// The label whose value is a text.
    pub fn text_label(&mut self, key: &str, value: &str) -> Label {
        Label { key: self.texts.intern(key), value: LabelValue::Text(self.texts.intern(value)) }
    }

    /// The frames that `frame` stands for once its symbols are applied, outermost first.
    pub fn expand(&self, frame: FrameId) -> impl Iterator<Item = Frame> {
        let symbols = self.symbols.get(&frame).map_or(&[][..], Vec::as_slice);
        let frame = self.frames[frame];
        frame.with_symbols(symbols).chain(symbols.is_empty().then_some(frame))
    }
}
