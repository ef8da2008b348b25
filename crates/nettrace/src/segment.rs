//! Reads the blocks of one segment.

use stackpipe_fields::Cursor;
use stackpipe_model::limits;
use stackpipe_trace::{Block, Collector, Form, NO_ID, Problem, RawEvent, ThreadIds};

use crate::blocks::BlockKind;
use crate::events::{EventReader, Row, TypeKey};
use crate::header::{Header, Version};
use crate::index::Index;
use crate::losses::Sequences;
use crate::metadata::Role;
use crate::rows::{RowHeader, RowReader};
use crate::tables::{LabelList, Numbered, read_stack};
use crate::wire::Wire;

/// The flag of a sequence point after which thread indexes mean new threads.
const FORGETS_THREADS: u32 = 1;

/// The runtime numbers its types of events from 1, and few recordings have more than this.
const KNOWN_TYPES: usize = 256;

pub(crate) struct SegmentReader<'a> {
    index: &'a Index,
    version: Version,
    events: EventReader<'a>,
    labels: Numbered<LabelList>,
    sequences: Sequences,
    /// The last of the rows that one thread wrote without a gap. `sequences` has only the first.
    run: Option<RunEnd>,
    /// The thread that writes the samples.
    sampler: Option<u64>,
    /// Where the current block lies.
    offset: u64,
    /// The thread of the last row in that block, as the row names it, and its ids.
    last_thread: Option<(u64, ThreadIds)>,
    /// The place among the index's types of each low metadata id that the block has used.
    known_types: [Option<u32>; KNOWN_TYPES],
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct RunEnd {
    writer: u64,
    sequence: u32,
}

impl<'a> SegmentReader<'a> {
    pub(crate) fn new(header: &'a Header, index: &'a Index, out: &'a mut Collector) -> Self {
        Self {
            index,
            version: header.version,
            events: EventReader::new(out, header),
            labels: Numbered::default(),
            sequences: Sequences::default(),
            run: None,
            sampler: None,
            offset: 0,
            last_thread: None,
            known_types: [None; KNOWN_TYPES],
        }
    }

    /// Reads `segment`, which has `bytes`. Its last block may end early if the file `is_cut` there.
    pub(crate) fn read(mut self, segment: Block, bytes: &'a [u8], is_cut: bool) -> Sequences {
        for block in self.index.blocks_of(segment) {
            let start = (block.offset - segment.offset) as usize;
            let end = start + block.size as usize;
            self.offset = block.offset;
            let is_whole = self.read_block(block.kind, &bytes[start..end]).is_some();
            self.end_run();
            let ends_at_cut = is_cut && end == bytes.len();
            if !is_whole && !ends_at_cut {
                let cause = "a block is damaged, and part of it was left out";
                self.events.out.problem(Problem { file: 0, offset: block.offset, cause });
            }
        }
        self.events.finish();
        self.sequences
    }

    /// None if some of it is damaged.
    fn read_block(&mut self, kind: BlockKind, body: &'a [u8]) -> Option<()> {
        match kind {
            BlockKind::Events => self.read_rows(body),
            BlockKind::Stacks => self.events.stacks.add_block(body, read_stack),
            BlockKind::Labels => self.labels.add_block(body, LabelList::read),
            BlockKind::SequencePoint => self.read_sequence_point(Cursor(body)),
            BlockKind::ThreadRemoval => self.read_removals(Cursor(body)),
            _ => Some(()),
        }
    }

    fn read_rows(&mut self, body: &'a [u8]) -> Option<()> {
        let mut rows = RowReader::new(body, self.version)?;
        let mut are_sound = true;
        self.last_thread = None;
        self.known_types.fill(None);
        while !rows.is_done() {
            let payload = rows.read()?;
            // Each time builds on the one before, so the later rows are wrong too. Only the runtime
            // itself is known to state the range.
            if self.version == Version::Four && !rows.ticks.contains(&rows.header.ticks) {
                return None;
            }
            are_sound &= self.read_row(&rows.header, payload).is_some();
        }
        are_sound.then_some(())
    }

    #[inline(always)]
    fn read_row(&mut self, header: &RowHeader, payload: &'a [u8]) -> Option<()> {
        let time = self.events.header.clock.time(header.ticks);
        self.count(header, time);
        let index = self.find_type(header.metadata_id)?;
        let metadata = &self.index.types.all[index];
        if metadata.role == Role::Sample {
            self.sampler = Some(header.writer);
        }
        let labels = match header.label_list {
            0 => LabelList { activity: header.activity, ..LabelList::default() },
            list => self.labels.get(list).copied().unwrap_or_default(),
        };
        let mut cpu = RawEvent::NO_CPU;
        if header.cpu < limits::CPUS.into() {
            cpu = header.cpu as u16;
            self.events.out.cpu(cpu);
        }
        self.events.out.record(time);
        let row = Row {
            metadata,
            key: TypeKey {
                index: index as u32,
                opcode: labels.opcode.unwrap_or(metadata.opcode),
                version: labels.version.unwrap_or(metadata.version),
            },
            time,
            cpu,
            ids: self.ids_of(header.thread, time),
            stack_id: header.stack_id,
            activity: labels.activity,
            payload,
        };
        self.events.read(&row)
    }

    #[inline(always)]
    fn find_type(&mut self, metadata_id: u32) -> Option<usize> {
        let find = || self.index.types.find(metadata_id.into(), self.offset);
        let Some(known) = self.known_types.get_mut(metadata_id as usize) else { return find() };
        if known.is_none() {
            *known = find().map(|index| index as u32);
        }
        known.map(|index| index as usize)
    }

    #[inline(always)]
    fn count(&mut self, header: &RowHeader, time: i64) {
        let RowHeader { writer, sequence, .. } = *header;
        if self.run != Some(RunEnd { writer, sequence: sequence.wrapping_sub(1) }) {
            self.end_run();
            if self.sequences.row(writer, sequence) {
                self.lost_by(writer, time);
            }
        }
        self.run = Some(RunEnd { writer, sequence });
    }

    fn end_run(&mut self) {
        if let Some(RunEnd { writer, sequence }) = self.run.take() {
            self.sequences.set_last(writer, sequence);
        }
    }

    fn lost_by(&mut self, writer: u64, time: i64) {
        if self.sampler == Some(writer) {
            self.events.samples_lost(time);
        }
    }

    #[inline(always)]
    fn ids_of(&mut self, thread: u64, time: i64) -> ThreadIds {
        match self.last_thread {
            Some((last, ids)) if last == thread => ids,
            _ => {
                let ids = self.enter_thread(thread, time);
                self.last_thread = Some((thread, ids));
                ids
            }
        }
    }

    /// Finds the ids of `thread`, and notes that it exists at `time`.
    fn enter_thread(&mut self, thread: u64, time: i64) -> ThreadIds {
        let out = &mut *self.events.out;
        let mut ids = ThreadIds { tid: thread as u32, pid: self.events.header.pid };
        let mut name = "";
        if self.version == Version::Six {
            let threads = &self.index.threads;
            let Some(index) = threads.find(thread, self.offset) else {
                return ThreadIds { tid: NO_ID, ..ids };
            };
            ids = threads.all[index].ids;
            name = &threads.all[index].name;
        }
        if ids.tid != NO_ID && out.is_first_pass() {
            let name = out.blob(Form::Utf8, name.as_bytes());
            out.define(|definitions| definitions.imply_named_thread(time, ids, name));
        }
        ids
    }

    fn read_sequence_point(&mut self, mut body: Cursor) -> Option<()> {
        let time = self.events.header.clock.time(body.u64()?);
        if self.version == Version::Six {
            self.sequences.forgets_writers = body.u32()? & FORGETS_THREADS != 0;
        }
        for _ in 0..body.u32()? {
            let (writer, count) = match self.version {
                Version::Four => (body.u64()?, body.u32()?),
                Version::Six => (body.varint()?, body.varint32()?),
            };
            if self.sequences.reached(writer, count) {
                self.lost_by(writer, time);
            }
        }
        Some(())
    }

    fn read_removals(&mut self, mut body: Cursor) -> Option<()> {
        while !body.0.is_empty() {
            let writer = body.varint()?;
            self.sequences.reached(writer, body.varint32()?);
            self.sequences.set_last(writer, 0);
        }
        Some(())
    }
}
