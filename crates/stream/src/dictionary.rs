//! Sends the entries that the tables have gained since the writer last looked.

use std::ops::Range;

use stackpipe_model::{
    Frame, FrameId, Label, LabelValue, Module, Process, StackId, Tables, TextId, Thread,
};

use crate::{fields, generated as wire};

/// A chunk is closed at about this many entries, or bytes of text.
pub(crate) const CHUNK_ENTRIES: usize = 1 << 14;
const CHUNK_TEXT_BYTES: usize = 1 << 20;

/// The id of the last entry that was sent of each table. Entry 0 is never sent.
#[derive(Default)]
pub(crate) struct Sent {
    texts: usize,
    modules: usize,
    frames: usize,
    stacks: usize,
    processes: usize,
    threads: usize,
    label_sets: usize,
    event_types: usize,
}

/// How many more entries a chunk can take.
struct Room(usize);

impl Room {
    /// The next ids that fit, of a table of `count` entries. They are counted as `sent`.
    fn take_ids(&mut self, sent: &mut usize, count: usize) -> Range<usize> {
        let first = *sent + 1;
        let ids = first..count.min(first + self.0);
        *sent += ids.len();
        self.0 -= ids.len();
        ids
    }

    /// The entries of `table` that [`Self::take_ids`] gives, encoded.
    fn take<T, W>(&mut self, sent: &mut usize, table: &[T], encode: impl Fn(&T) -> W) -> Vec<W> {
        table[self.take_ids(sent, table.len())].iter().map(encode).collect()
    }
}

impl Sent {
    pub(crate) fn has_frame(&self, frame: FrameId) -> bool {
        frame.index() <= self.frames
    }

    /// The next chunk of entries that were not sent yet, if there are any. Entries refer to earlier
    /// tables, so once one does not fit, none of a later table goes.
    pub(crate) fn next_chunk(&mut self, tables: &Tables) -> Option<wire::Dictionary> {
        let mut chunk = wire::Dictionary::default();
        let mut text_bytes = 0;
        while self.texts + 1 < tables.texts.count() {
            self.texts += 1;
            let text = &tables.texts[TextId(self.texts as u32)];
            chunk.texts.push(text.into());
            text_bytes += text.len();
            if text_bytes >= CHUNK_TEXT_BYTES {
                return Some(chunk);
            }
        }
        let mut room = Room(CHUNK_ENTRIES);
        chunk.modules = room.take(&mut self.modules, tables.modules.values(), module);
        chunk.frames = room.take(&mut self.frames, tables.frames.values(), frame);
        for id in room.take_ids(&mut self.stacks, tables.stacks.count()) {
            let stack = StackId(id as u32);
            chunk.stack_callers.push(stack.0 - tables.stacks.caller(stack).0);
            chunk.stack_frames.push(tables.stacks.frame(stack).0);
        }
        chunk.processes = room.take(&mut self.processes, tables.processes.values(), process);
        chunk.threads = room.take(&mut self.threads, tables.threads.values(), thread);
        chunk.label_sets =
            room.take(&mut self.label_sets, tables.labels.values(), |set| label_set(set));
        chunk.event_types =
            room.take(&mut self.event_types, tables.event_types.values(), fields::encode);
        let is_empty = chunk.texts.is_empty() && room.0 == CHUNK_ENTRIES;
        if is_empty { None } else { Some(chunk) }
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
    wire::Frame {
        kind: frame.kind as i32,
        module: frame.module.0,
        address: frame.address,
        is_return: frame.is_return,
        function: frame.function.0,
        verbatim: frame.verbatim,
        inlined: frame.inlined,
        file: frame.file.0,
        line: frame.line,
    }
}

fn process(process: &Process) -> wire::Process {
    let &Process { pid, name, command_line, parent, start, end, exit_code } = process;
    wire::Process {
        pid,
        name: name.0,
        command_line: command_line.0,
        parent: parent.0,
        start,
        end,
        exit_code,
    }
}

fn thread(&Thread { tid, process, name, start, end, is_undeclared }: &Thread) -> wire::Thread {
    wire::Thread { tid, process: process.0, name: name.0, start, end, is_undeclared }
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
