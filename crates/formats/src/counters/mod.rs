//! Files of hardware counters by core and interval: Intel PCM's CSV, and Harvester's.
//!
//! They hold no stacks, so they are no [`Format`](crate::Format). Rows are read as they are asked
//! for.

mod cells;
mod harvester;
mod pcm;
mod sequence;

use std::collections::VecDeque;
use std::io::Read;

use stackpipe_model::{Error, Ledger, Place, Result, Window};
use stackpipe_text::{Block, Blocks, Faults, Line, LineState, decode, is_fence};

use crate::Encoding;
use cells::with_cells;
use harvester::Harvester;
use pcm::Pcm;

/// The counters that a file can have.
pub const COUNTERS: [&str; 8] = [
    "instructions",
    "cycles",
    "l1_misses",
    "l2_misses",
    "l3_misses",
    "tlb_misses",
    "l1_invalidations",
    "l2_invalidations",
];

const DELIMITERS: [u8; 4] = [b';', b',', b'\t', b'|'];
/// PCM's banner and its description of the machine can stand before the header.
const MOST_TITLE_LINES: u64 = 2000;

/// One interval. The intervals of a file rise, and neither overlap nor are empty.
#[derive(Clone, Debug)]
pub struct CounterRow {
    /// Nanoseconds of local time since 1970 or, if the file has no dates, since its first midnight.
    pub window: Window,
    /// For each core, the [`COUNTERS`] that it has.
    pub cores: Vec<[Option<u64>; COUNTERS.len()]>,
}

/// A counter file that has at least one row.
pub struct CounterReader {
    blocks: Blocks<Box<dyn Read + Send>>,
    block: Block,
    is_finished: bool,
    /// The last line before the header that was not blank.
    title: String,
    /// The lines before the header that are mostly numbers, and so no titles.
    rows_before_header: Vec<u64>,
    layout: Option<(u8, CounterLayout)>,
    out: ReadSoFar,
}

enum CounterLayout {
    Pcm(Pcm),
    Harvester(Harvester),
}

/// What the lines so far have given.
#[derive(Default)]
struct ReadSoFar {
    rows: VecDeque<CounterRow>,
    faults: Faults,
    ledger: Ledger,
}

/// The counts of one core, before they are rounded.
#[derive(Clone, Copy, Default)]
struct CoreCounts {
    instructions: Option<f64>,
    cycles: Option<f64>,
    l2_hits: Option<f64>,
    l2_misses: Option<f64>,
    l3_misses: Option<f64>,
    tlb_misses: Option<f64>,
    l1_invalidations: Option<f64>,
    l2_invalidations: Option<f64>,
}

impl CoreCounts {
    fn counts(self) -> [Option<u64>; COUNTERS.len()] {
        let l1_misses = self.l2_hits.zip(self.l2_misses).map(|(hits, misses)| hits + misses);
        [
            self.instructions,
            self.cycles,
            l1_misses,
            self.l2_misses,
            self.l3_misses,
            self.tlb_misses,
            self.l1_invalidations,
            self.l2_invalidations,
        ]
        .map(|count| count.map(|count| (count + 0.5) as u64))
    }
}

impl CounterReader {
    /// Reads up to the first row.
    pub fn open(
        input: impl Read + Send + 'static,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self> {
        let mut reader = Self {
            blocks: Blocks::new(Box::new(decode(input, encoding))),
            block: Block::default(),
            is_finished: false,
            title: String::new(),
            rows_before_header: Vec::new(),
            layout: None,
            out: ReadSoFar::default(),
        };
        reader.fill()?;
        if !reader.out.rows.is_empty() {
            return Ok(reader);
        }
        Err(match reader.out.ledger.unread.first() {
            _ if reader.layout.is_none() => not_recognised(),
            Some(why) => Place::Whole.invalid(format!("no row can be read; {why}")),
            None => Place::Whole.invalid("it has a header, but no rows"),
        })
    }

    /// The number of each core of a row; `None` stands for the whole machine.
    pub fn cpus(&self) -> Vec<Option<u16>> {
        match &self.layout {
            Some((_, CounterLayout::Pcm(pcm))) => pcm.cpus(),
            Some((_, CounterLayout::Harvester(harvester))) => harvester.cpus(),
            None => Vec::new(),
        }
    }

    /// Whether its times have dates.
    pub fn is_dated(&self) -> bool {
        matches!(&self.layout, Some((_, CounterLayout::Pcm(pcm))) if pcm.is_dated())
    }

    /// The next row. After the last, `ledger` is told what could not be read.
    pub fn read(&mut self, ledger: &mut Ledger) -> Result<Option<CounterRow>> {
        self.fill()?;
        if self.out.rows.is_empty() {
            ledger.merge(std::mem::take(&mut self.out.ledger));
        }
        Ok(self.out.rows.pop_front())
    }

    fn fill(&mut self) -> Result<()> {
        while self.out.rows.is_empty() && !self.is_finished {
            let mut block = std::mem::take(&mut self.block);
            if !self.blocks.read(&mut block)? {
                return self.finish();
            }
            let mut faults = Faults::default();
            block.each_line(&mut faults, |line| self.line(line))?;
            // No text of the file reaches the output, so its encoding deserves no warning.
            self.out.faults.merge(faults.only_unread());
            self.block = block;
        }
        Ok(())
    }

    fn line(&mut self, Line { number, text: line, state }: Line) -> Result<()> {
        if let (LineState::Lost, Some((_, CounterLayout::Pcm(pcm)))) = (state, &mut self.layout) {
            pcm.lose_rows();
        }
        let is_blank =
            line.bytes().all(|byte| DELIMITERS.contains(&byte) || b" \"".contains(&byte));
        if is_blank || is_fence(line) {
            return Ok(());
        }
        if self.layout.is_none() {
            self.layout =
                DELIMITERS.into_iter().find_map(|it| Some((it, self.recognise(line, it)?)));
        }
        let Some((delimiter, layout)) = &mut self.layout else {
            if is_mostly_numbers(line) {
                self.rows_before_header.push(number);
            }
            line.clone_into(&mut self.title);
            return if number < MOST_TITLE_LINES { Ok(()) } else { Err(not_recognised()) };
        };
        with_cells(line, *delimiter, |cells| match layout {
            CounterLayout::Pcm(pcm) => pcm.line(number, cells, &mut self.out),
            CounterLayout::Harvester(harvester) => harvester.line(number, cells, &mut self.out),
        })
    }

    fn recognise(&self, line: &str, delimiter: u8) -> Option<CounterLayout> {
        with_cells(line, delimiter, |cells| {
            if Harvester::is_row(cells) {
                return Some(CounterLayout::Harvester(Harvester::default()));
            }
            let header = |groups: &[&str]| Pcm::from_header(groups, cells);
            with_cells(&self.title, delimiter, header).map(CounterLayout::Pcm)
        })
    }

    fn finish(&mut self) -> Result<()> {
        self.is_finished = true;
        match &mut self.layout {
            Some((_, CounterLayout::Pcm(pcm))) => pcm.finish(&mut self.out)?,
            Some((_, CounterLayout::Harvester(harvester))) => {
                harvester.release(true, &mut self.out)?
            }
            None => {}
        }
        for &line in &self.rows_before_header {
            self.out.faults.unread(line, "it looks like a row, but is damaged or has no header");
        }
        std::mem::take(&mut self.out.faults).report(&mut self.out.ledger);
        Ok(())
    }
}

fn is_mostly_numbers(line: &str) -> bool {
    const FEWEST: usize = 4;
    let cells = || line.as_bytes().split(|byte| DELIMITERS.contains(byte));
    let is_number = |cell: &&[u8]| {
        cell.iter().any(u8::is_ascii_digit) && !cell.iter().any(u8::is_ascii_alphabetic)
    };
    let numbers = cells().filter(is_number).count();
    numbers >= FEWEST && numbers * 2 > cells().filter(|cell| !cell.is_empty()).count()
}

fn not_recognised() -> Error {
    Place::Whole.invalid(
        "this is no counter file: it has neither the two header rows of `pcm -csv` (System, then \
         Date and Time) nor Harvester's CACHE and TLB rows",
    )
}
