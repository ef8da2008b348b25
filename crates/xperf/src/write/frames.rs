//! Frames as a dump spells them.

use hashbrown::HashMap;
use stackpipe_model::{
    Detail, Event, FrameId, FrameKind, ProcessId, Result, StackState, Tables, ThreadId, escape,
    file_name, module_name,
};

use super::{Writer, tid_cell};

/// Frames hold offsets, and a dump has addresses, so the bases of the images met so far are kept.
#[derive(Default)]
pub(super) struct Frames {
    /// By process (none for the kernel), size and name: a 32-bit process has two of `ntdll`.
    bases: HashMap<(ProcessId, u64, String), u64>,
    /// How the `Stack` rows of a frame end, innermost first, for as long as no image is added.
    row_ends: HashMap<(ProcessId, FrameId), Vec<String>>,
}

impl Frames {
    pub(super) fn add_image(&mut self, process: ProcessId, base: u64, size: u64, path: &str) {
        let process = if base >> 63 == 1 { ProcessId::NONE } else { process };
        self.bases.insert((process, size, module_name(path).to_lowercase()), base);
        self.row_ends = HashMap::new();
    }

    fn row_ends(&mut self, tables: &Tables, thread: ThreadId, frame: FrameId) -> &[String] {
        let key = (tables.threads[thread].process, frame);
        if !self.row_ends.contains_key(&key) {
            let end = |(address, symbol): (u64, String)| {
                format!(", {address:#018x}, {}\n", symbol.replace(',', ";"))
            };
            let mut ends = Vec::from_iter(self.rows(tables, thread, frame).map(end));
            ends.reverse();
            self.row_ends.insert(key, ends);
        }
        &self.row_ends[&key]
    }

    /// The address (0 if unknown) and symbol of the function in `frame`, and then of those inlined.
    pub(super) fn rows<'a>(
        &self,
        tables: &'a Tables,
        thread: ThreadId,
        frame: FrameId,
    ) -> impl Iterator<Item = (u64, String)> + use<'a> {
        let (place, process) = (tables.frames[frame], tables.threads[thread].process);
        let module = &tables.modules[place.module];
        let owner = if place.kind == FrameKind::Kernel { ProcessId::NONE } else { process };
        // Only a module with a size is an image; the others' frames have whole addresses or none.
        let base = if module.size == 0 {
            Some(&0)
        } else {
            self.bases.get(&(owner, module.size, tables.texts[module.name].into()))
        };
        let address = base.zip(place.address).map_or(0, |(base, offset)| base.wrapping_add(offset));
        let file = match file_name(&tables.texts[module.path]) {
            "" => "\"Unknown\"".into(),
            file => escape::csv_cell(file).replace('!', "_"),
        };
        tables.expand(frame).map(move |frame| {
            let symbol = match &tables.texts[frame.function] {
                "" => format!("{file}!{address:#018x}"),
                function => format!("{file}!{function}"),
            };
            (address, escape::printable(&symbol).into())
        })
    }
}

impl Writer<'_> {
    /// Writes the stack of `event` as one piece, so that no reader joins it to anything else.
    pub(super) fn stack(&mut self, tables: &Tables, event: &Event) -> Result<()> {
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
            return Ok(());
        }
        let (time, tid) = (event.time.div_euclid(1000), tid_cell(tables, event.thread));
        let start = format!("{:>23}, {time:>10}, {tid:>10}, ", "Stack");
        let (mut text, mut number) = (String::with_capacity(4096), 0);
        for frame in code() {
            for end in self.frames.row_ends(tables, event.thread, frame) {
                number += 1;
                text.extend([start.as_str(), itoa::Buffer::new().format(number), end]);
            }
        }
        Ok(self.out.write_all(text.as_bytes())?)
    }
}
