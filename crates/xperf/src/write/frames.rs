//! Frames as a dump spells them.

use hashbrown::HashMap;
use stackpipe_model::{
    Detail, Event, Frame, FrameId, FrameKind, ProcessId, StackState, Tables, ThreadId, file_name,
    module_name,
};
use stackpipe_text::escape;

use super::cells::{push_aligned, tid_cell};
use super::{Writer, push_start};

/// By process (none for the kernel), size and name: a 32-bit process has two of `ntdll`.
type Bases = HashMap<(ProcessId, u64, String), u64>;

/// Frames hold offsets, and a dump has addresses, so the bases of the images met so far are kept.
#[derive(Default)]
pub(super) struct Frames {
    bases: Bases,
    /// They stand for as long as no image is added to the process, or to the kernel.
    spellings: HashMap<ProcessId, HashMap<FrameId, Spelling>>,
}

pub(super) struct Spelling {
    /// 0 if unknown.
    pub(super) address: u64,
    /// The function, and the last one that was inlined into it.
    pub(super) outermost: String,
    pub(super) innermost: String,
    /// How its `Stack` rows end, innermost first.
    row_ends: Vec<String>,
}

impl Frames {
    pub(super) fn add_image(&mut self, process: ProcessId, base: u64, size: u64, path: &str) {
        let process = if base >> 63 == 1 { ProcessId::NONE } else { process };
        self.bases.insert((process, size, module_name(path).to_lowercase()), base);
        self.spellings.remove(&process);
    }

    pub(super) fn spelled(
        &mut self,
        tables: &Tables,
        thread: ThreadId,
        frame: FrameId,
    ) -> &Spelling {
        let is_kernel = tables.frames[frame].kind == FrameKind::Kernel;
        let owner = if is_kernel { ProcessId::NONE } else { tables.threads[thread].process };
        let known = self.spellings.entry(owner).or_default().entry(frame);
        known.or_insert_with(|| Spelling::new(&self.bases, tables, owner, frame))
    }
}

impl Spelling {
    fn new(bases: &Bases, tables: &Tables, owner: ProcessId, frame: FrameId) -> Self {
        let place = tables.frames[frame];
        let module = &tables.modules[place.module];
        // Only a module with a size is an image; the others' frames have whole addresses or none.
        let base = if module.size == 0 {
            Some(&0)
        } else {
            bases.get(&(owner, module.size, tables.texts[module.name].into()))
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
        let [outermost, innermost] =
            [symbols.first(), symbols.last()].map(|it| it.cloned().unwrap_or_default());
        Self { address, outermost, innermost, row_ends: symbols.iter().rev().map(end).collect() }
    }
}

impl Writer {
    /// Writes the stack of `event` as one piece, so that no reader joins it to anything else.
    pub(super) fn stack(&mut self, tables: &Tables, event: &Event) {
        let code = || {
            tables
                .stacks
                .leaf_first(event.stack)
                .filter(|&frame| tables.frames[frame].kind != FrameKind::Marker)
        };
        // That is only the address in the event's own row, and no stack that was recorded.
        if event.stack_state != StackState::Whole
            && code().nth(1).is_none()
            && matches!(event.detail, Detail::Sample { .. } | Detail::Interrupt { .. })
        {
            return;
        }
        let (mut start, mut digits, mut number) =
            (String::with_capacity(64), itoa::Buffer::new(), 0);
        push_start(&mut start, "Stack", digits.format(event.time.div_euclid(1000)));
        start += ", ";
        push_aligned(&mut start, digits.format(tid_cell(tables, event.thread)), 10);
        start += ", ";
        for frame in code() {
            for end in &self.frames.spelled(tables, event.thread, frame).row_ends {
                number += 1;
                self.text.extend([start.as_str(), digits.format(number), end]);
            }
        }
    }
}
