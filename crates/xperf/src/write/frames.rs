//! Frames and stacks as a dump has them.

use hashbrown::HashMap;
use stackpipe_model::{
    Detail, Event, Frame, FrameId, FrameKind, ProcessId, StackState, Tables, ThreadId, file_name,
    module_name,
};
use stackpipe_text::escape;
use stackpipe_trace::RawFrame;

use super::cells::{push_aligned, push_start, tid_cell};

/// What tells an image from others. The size is part of it, as a 32-bit process has two of `ntdll`.
#[derive(PartialEq, Eq, Hash)]
struct ImageKey {
    /// None for the kernel.
    process: ProcessId,
    size: u64,
    module: String,
}

type Bases = HashMap<ImageKey, u64>;

/// Frames hold offsets, and a dump has addresses, so the bases of the images met so far are kept.
#[derive(Default)]
pub(super) struct FrameTexts {
    bases: Bases,
    /// They stand for as long as no image is added to the process, or to the kernel.
    texts: HashMap<ProcessId, HashMap<FrameId, FrameText>>,
}

pub(super) struct FrameText {
    /// 0 if unknown.
    pub(super) address: u64,
    /// The function, and the last one that was inlined into it.
    pub(super) outermost: String,
    pub(super) innermost: String,
    /// How its `Stack` rows end, innermost first.
    row_ends: Vec<String>,
}

impl FrameTexts {
    pub(super) fn add_image(&mut self, process: ProcessId, base: u64, size: u64, path: &str) {
        let process = if RawFrame::at(base).in_kernel { ProcessId::NONE } else { process };
        let module = module_name(path).to_lowercase();
        self.bases.insert(ImageKey { process, size, module }, base);
        self.texts.remove(&process);
    }

    pub(super) fn get(&mut self, tables: &Tables, thread: ThreadId, frame: FrameId) -> &FrameText {
        let is_kernel = tables.frames[frame].kind == FrameKind::Kernel;
        let owner = if is_kernel { ProcessId::NONE } else { tables.threads[thread].process };
        let known = self.texts.entry(owner).or_default().entry(frame);
        known.or_insert_with(|| FrameText::new(&self.bases, tables, owner, frame))
    }

    /// Appends the stack of `event` as one piece, so that no reader joins it to anything else.
    pub(super) fn push_stack(&mut self, text: &mut String, tables: &Tables, event: &Event) {
        let is_code = |&frame: &FrameId| tables.frames[frame].kind != FrameKind::Marker;
        let code = || tables.stacks.leaf_first(event.stack).filter(is_code);
        // That is only the address in the event's own row, and no stack that was recorded.
        if event.stack_state != StackState::Whole
            && code().nth(1).is_none()
            && matches!(event.detail, Detail::Sample { .. } | Detail::Interrupt { .. })
        {
            return;
        }
        let mut digits = itoa::Buffer::new();
        let mut start = String::with_capacity(64);
        push_start(&mut start, "Stack", digits.format(event.time.div_euclid(1000)));
        start += ", ";
        push_aligned(&mut start, digits.format(tid_cell(tables, event.thread)), 10);
        start += ", ";
        let mut number = 0;
        for frame in code() {
            for end in &self.get(tables, event.thread, frame).row_ends {
                number += 1;
                text.extend([start.as_str(), digits.format(number), end]);
            }
        }
    }
}

impl FrameText {
    fn new(bases: &Bases, tables: &Tables, owner: ProcessId, frame: FrameId) -> Self {
        let place = tables.frames[frame];
        let module = &tables.modules[place.module];
        // Only a module with a size is an image; the others' frames have whole addresses or none.
        let base = if module.size == 0 {
            Some(&0)
        } else {
            let name = tables.texts[module.name].into();
            bases.get(&ImageKey { process: owner, size: module.size, module: name })
        };
        let address = base.zip(place.address).map_or(0, |(base, offset)| base.wrapping_add(offset));
        let file = match file_name(&tables.texts[module.path]) {
            "" => "\"Unknown\"".into(),
            file => escape::csv_cell(file).replace('!', "_"),
        };
        let symbol = |frame: Frame| match &tables.texts[frame.function] {
            "" => format!("{file}!{address:#018x}"),
            function => format!("{file}!{function}"),
        };
        let symbols = tables.expand(frame).map(|frame| escape::printable(&symbol(frame)).into());
        let symbols: Vec<String> = symbols.collect();
        let end = |symbol: &String| format!(", {address:#018x}, {}\n", symbol.replace(',', ";"));
        Self {
            address,
            outermost: symbols.first().cloned().unwrap_or_default(),
            innermost: symbols.last().cloned().unwrap_or_default(),
            row_ends: symbols.iter().rev().map(end).collect(),
        }
    }
}
