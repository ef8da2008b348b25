//! Reads samples on several threads. Each block of text holds whole samples.

use std::io::Read;

use stackpipe_model::{
    Decimal, FingerprintMap, Fingerprinter, Frame, FrameId, Place, Profile, Result, Sample,
    StackId, Tables, limits,
};
use stackpipe_text::{Block, Blocks, Cause, Faults, Line, LineState, decode, is_damaged_packing};

use super::first_word;
use super::frame::{FrameLine, SourceLine};
use super::header::{Anchor, SampleHeader};
use super::layout::{Layout, is_comment};
use super::summary::{Origins, Summary};
use crate::collect::{ProfileCollector, check_depth};
use crate::{ReadOptions, parallel};

const HEAD_BYTES: u64 = 1 << 20;
/// In a file where no two lines are equal, this bounds the memory.
const MOST_REMEMBERED_LINES: usize = 800_000;
/// How the records begin that `--show-task-events` and the like print.
const RECORD: &str = "PERF_RECORD_";

const NO_SAMPLE: Cause = "it is neither the header of a sample nor a frame";
const BAD_FRAME: Cause = "a frame must start with its address; its sample is left out too";
const NO_HEADER: Cause = "a frame follows no header that can be read";
const CUT: Cause = "the text ends inside a frame; its sample is left out too";

pub(super) fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let mut input = decode(input, options.encoding);
    let mut head = Vec::new();
    match input.by_ref().take(HEAD_BYTES).read_to_end(&mut head) {
        // Damage is met again, and booked, when the lines are read.
        Err(error) if !is_damaged_packing(&error) => return Err(error.into()),
        _ => {}
    }
    let unknown = Layout { anchor: Anchor::Time, start_ns: 0, has_files: false, is_certain: false };
    let layout = Layout::of(&String::from_utf8_lossy(&head)).unwrap_or(unknown);
    let mut blocks = Blocks::new(head.chain(input));
    blocks.starts_record = Some(layout.starts_sample());
    let (all, summaries) = parallel::read_blocks(
        blocks,
        &Summary::collector(options.grain),
        false,
        || SampleReader::new(layout),
        |collector, reader, block| reader.read_block(collector, block),
        |reader| reader.origins.into_summary(),
    )?;
    let mut profile = all.finish("the input has no samples of perf");
    profile.schema.timed = layout.anchor == Anchor::Time;
    Summary::sum(summaries).complete(profile)
}

/// A frame of the sample that is being read.
#[derive(Clone, Copy)]
struct ChainEntry {
    frame: FrameId,
    /// The low half, which is enough to tell it from its caller's.
    address: u32,
    /// perf has called it inlined, and so has not printed its file.
    is_inlined: bool,
}

enum State {
    BetweenSamples,
    InSample {
        sample: Sample,
        period: i64,
    },
    /// In a sample that is left out, or a record that is no sample.
    Skipping,
}

/// What one worker knows.
struct SampleReader {
    layout: Layout,
    state: State,
    /// The rest of the header, which holds the frame if no call chain follows.
    header_rest: String,
    /// Leaf first.
    chain: Vec<ChainEntry>,
    /// A blank line has followed the chain.
    is_complete: bool,
    prints: Fingerprinter,
    known_lines: FingerprintMap<ChainEntry>,
    origins: Origins,
}

impl SampleReader {
    fn new(layout: Layout) -> Self {
        Self {
            layout,
            state: State::BetweenSamples,
            header_rest: String::new(),
            chain: Vec::new(),
            is_complete: false,
            prints: Fingerprinter::default(),
            known_lines: FingerprintMap::new(MOST_REMEMBERED_LINES),
            origins: Origins::default(),
        }
    }

    fn read_block(&mut self, collector: &mut ProfileCollector, block: &Block) -> Result<()> {
        let mut faults = Faults::default();
        block.each_line(&mut faults, |line| {
            // Nearly every line is a frame that was seen before.
            if line.text.starts_with('\t')
                && matches!(self.state, State::InSample { .. })
                && let Some(entry) = self.known_lines.get(self.prints.of(line.text))
            {
                self.chain.push(entry);
                return check_depth(self.chain.len(), Place::Line(line.number));
            }
            self.read_line(collector, line)
        })?;
        collector.faults.merge(faults);
        self.end_sample(collector)
    }

    fn read_line(&mut self, collector: &mut ProfileCollector, line: Line) -> Result<()> {
        let anchor = self.layout.anchor;
        let text = line.text;
        if line.state == LineState::Lost {
            if self.is_complete {
                self.end_sample(collector)?;
            }
            self.state = State::Skipping;
            return Ok(());
        }
        if text.trim_ascii().is_empty() {
            self.is_complete = !self.chain.is_empty();
            return if anchor == Anchor::Blank { self.end_sample(collector) } else { Ok(()) };
        }
        if is_comment(text) || text.starts_with(RECORD) {
            return Ok(());
        }
        let source = SourceLine::parse(text);
        let can_be_header = source.is_none() || anchor != Anchor::LineEnd;
        if can_be_header && let Some(header) = SampleHeader::parse(text, anchor) {
            self.end_sample(collector)?;
            return self.start_sample(collector, &header, line);
        }
        if anchor == Anchor::Blank && matches!(self.state, State::BetweenSamples) {
            self.start_sample(collector, &SampleHeader::default(), line)?;
        }
        match (source, FrameLine::parse(text)) {
            (Some(source), _) => self.add_source(&mut collector.profile.tables, &source),
            (None, Some(frame)) => self.read_frame(collector, &frame, line)?,
            (None, None) if text.starts_with('\t') => self.skip_sample(collector, line, BAD_FRAME),
            (None, None) => {
                self.end_sample(collector)?;
                collector.faults.unread(line.number, NO_SAMPLE);
            }
        }
        Ok(())
    }

    fn start_sample(
        &mut self,
        collector: &mut ProfileCollector,
        header: &SampleHeader,
        line: Line,
    ) -> Result<()> {
        let record = [header.event, first_word(header.rest).0];
        if let Some(record) = record.iter().find_map(|word| word.strip_prefix(RECORD)) {
            self.origins.summary.has_lost_samples |= record.starts_with("LOST");
            self.state = State::Skipping;
            return Ok(());
        }
        let time = header.time_ns.map_or(0, |time| time - self.layout.start_ns);
        let time = time.clamp(-limits::TIME_NS, limits::TIME_NS);
        let sample =
            self.origins.sample(&mut collector.profile.tables, header, time, line.number)?;
        self.state = State::InSample { sample, period: header.period.unwrap_or(1) };
        self.header_rest.clear();
        self.header_rest += header.rest;
        Ok(())
    }

    fn read_frame(
        &mut self,
        collector: &mut ProfileCollector,
        frame: &FrameLine,
        line: Line,
    ) -> Result<()> {
        let is_cut =
            line.state == LineState::Unended && self.layout.has_files && frame.file.is_empty();
        match self.state {
            State::Skipping => {}
            State::BetweenSamples => self.skip_sample(collector, line, NO_HEADER),
            State::InSample { .. } if is_cut => self.skip_sample(collector, line, CUT),
            State::InSample { .. } => self.add_frame(&mut collector.profile.tables, line.text),
        }
        check_depth(self.chain.len(), Place::Line(line.number))
    }

    fn skip_sample(&mut self, collector: &mut ProfileCollector, line: Line, cause: Cause) {
        if !matches!(self.state, State::Skipping) {
            collector.faults.unread(line.number, cause);
        }
        self.state = State::Skipping;
    }

    fn add_frame(&mut self, tables: &mut Tables, text: &str) {
        let key = self.prints.of(text);
        if let Some(entry) = self.known_lines.get(key) {
            self.chain.push(entry);
            return;
        }
        let Some(line) = FrameLine::parse(text) else { return };
        let frames = line.frames(tables);
        for &frame in &frames {
            let frame = tables.frames.intern(frame);
            let entry =
                ChainEntry { frame, address: line.address as u32, is_inlined: line.is_inlined() };
            self.chain.push(entry);
            if frames.len() == 1 {
                self.known_lines.add(key, entry);
            }
        }
    }

    /// Gives a sample without a call chain the frame that is in its header.
    fn add_frame_of_header(&mut self, tables: &mut Tables) {
        let rest = std::mem::take(&mut self.header_rest);
        if let Some(text) = FrameLine::text_in(&rest).filter(|_| self.chain.is_empty()) {
            self.add_frame(tables, text);
        }
        self.header_rest = rest;
    }

    fn add_source(&mut self, tables: &mut Tables, source: &SourceLine) {
        self.add_frame_of_header(tables);
        let Some(entry) = self.chain.last_mut() else { return };
        entry.is_inlined |= source.is_inlined;
        if source.line != 0 {
            let file = tables.texts.intern(source.file);
            let frame = Frame { file, line: source.line, ..tables.frames[entry.frame] };
            entry.frame = tables.frames.intern(frame);
        }
    }

    fn end_sample(&mut self, collector: &mut ProfileCollector) -> Result<()> {
        if let State::InSample { sample, period } = self.state {
            let tables = &mut collector.profile.tables;
            self.add_frame_of_header(tables);
            let stack = self.stack(tables);
            collector
                .add(Sample { stack, ..sample }, &[Decimal::from(1), Decimal::from(period)])?;
        }
        self.state = State::BetweenSamples;
        self.is_complete = false;
        self.chain.clear();
        Ok(())
    }

    /// An inlined frame gets the module of its caller, which has the same address. perf also calls
    /// a function inlined if its symbol has another name; that one has no such caller.
    fn stack(&self, tables: &mut Tables) -> StackId {
        let mut stack = StackId::NONE;
        let mut caller_address = None;
        for entry in self.chain.iter().rev() {
            let mut frame = entry.frame;
            if entry.is_inlined && caller_address == Some(entry.address) {
                let Frame { kind, module, .. } = tables.frames[tables.stacks.frame(stack)];
                let own = tables.frames[frame];
                let verbatim = own.verbatim && module.is_none();
                frame =
                    tables.frames.intern(Frame { kind, module, verbatim, inlined: true, ..own });
            }
            caller_address = Some(entry.address);
            stack = tables.stacks.push(stack, frame);
        }
        stack
    }
}
