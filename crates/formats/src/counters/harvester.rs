//! Harvester's `raw-pcm.csv`: time, microseconds, kind, and a block of fields for each core.
//!
//! The hardware counts one set at a time, so CACHE and TLB rows alternate. Cycles are in both. For
//! the set that a row lacks, it gets the rate of the last row that had it.

use stackpipe_model::{Place, Result, Window};
use stackpipe_text::Cause;

use super::cells::{self, DAY, NO_NUMBER, NO_TIME, Numbers, SECOND, WRONG_WIDTH, is};
use super::sequence::{JudgedRow, Sequence, Stamp};
use super::{CoreCounts, CounterRow, ReadSoFar};

const TLB_BLOCK: usize = 4;
const CACHE_BLOCKS: [usize; 2] = [8, 11];
/// Rows that are looked at to learn the number of cores and the size of a CACHE block.
const FIRST_ROWS: usize = 16;
/// Stamps can be a sample late, so they may step back this far beyond the length of a row.
const JITTER: i64 = SECOND;

#[derive(Default)]
pub(super) struct Harvester {
    numbers: Numbers,
    /// Rows that wait for the shape to be known.
    held: Vec<HarvesterRow>,
    sequence: Sequence<HarvesterRow>,
    shape: Option<RowShape>,
    last_cache: Option<HarvesterRow>,
    last_tlb: Option<HarvesterRow>,
    last_end: Option<i64>,
}

#[derive(Clone, Copy)]
struct RowShape {
    cores: usize,
    /// The fields of one core in a CACHE row.
    cache_block: usize,
}

#[derive(Clone)]
struct HarvesterRow {
    line: u64,
    stamp: i64,
    length: i64,
    is_tlb: bool,
    fields: Vec<Option<f64>>,
}

impl HarvesterRow {
    /// The fields of one core.
    fn block(&self, cache_block: usize) -> usize {
        if self.is_tlb { TLB_BLOCK } else { cache_block }
    }

    fn fits(&self, shape: RowShape) -> bool {
        self.fields.len() == shape.cores * self.block(shape.cache_block)
    }
}

impl Harvester {
    pub(super) fn is_row(cells: &[&str]) -> bool {
        cells.get(2).is_some_and(|kind| is(kind, "CACHE") || is(kind, "TLB"))
    }

    pub(super) fn cpus(&self) -> Vec<Option<u16>> {
        (0..=u16::MAX).take(self.shape.map_or(0, |shape| shape.cores)).map(Some).collect()
    }

    pub(super) fn line(&mut self, line: u64, cells: &[&str], out: &mut ReadSoFar) -> Result<()> {
        if matches!(cells, [only] if is(only, "BEGIN")) {
            return Ok(());
        }
        match self.sample(line, cells) {
            Ok(sample) => self.held.push(sample),
            Err(cause) => out.faults.unread(line, cause),
        }
        if self.shape.is_some() || self.held.len() >= FIRST_ROWS {
            self.release(false, out)
        } else {
            Ok(())
        }
    }

    fn sample(&mut self, line: u64, cells: &[&str]) -> std::result::Result<HarvesterRow, Cause> {
        if !Self::is_row(cells) {
            return Err("it is neither a CACHE nor a TLB row");
        }
        self.numbers.learn(&cells[3..]);
        let stamp = cells::time_of_day(cells[0]).ok_or(NO_TIME)?;
        let length = self.numbers.read(cells[1])?.map(|micros| (micros * 1000.0) as i64);
        let length = length.filter(|length| (1000..DAY).contains(length)).ok_or(NO_NUMBER)?;
        let fields = cells[3..].iter().map(|cell| self.numbers.read(cell));
        let fields = fields.collect::<std::result::Result<_, _>>()?;
        Ok(HarvesterRow { line, stamp, length, is_tlb: is(cells[2], "TLB"), fields })
    }

    /// Turns the held samples into rows, as far as they can be judged before the file `has_ended`.
    pub(super) fn release(&mut self, has_ended: bool, out: &mut ReadSoFar) -> Result<()> {
        let held = std::mem::take(&mut self.held);
        let shape = match self.shape {
            Some(shape) => shape,
            None if held.is_empty() => return Ok(()),
            None => *self.shape.insert(shape(&held)?),
        };
        for sample in held {
            if sample.fits(shape) {
                let HarvesterRow { line, stamp: time, length, .. } = sample;
                let stamp = Stamp { line, time, length: Some(length), is_time_of_day: true };
                self.sequence.push(stamp, sample);
            } else {
                out.faults.unread(sample.line, WRONG_WIDTH);
            }
        }
        let mut whole = Vec::new();
        while let Some(JudgedRow { stamp, row, .. }) =
            self.sequence.next(has_ended, &mut out.faults)
        {
            whole.push(HarvesterRow { stamp: stamp.time, ..row });
        }
        // The first row has none before it, and borrows from the next.
        for sample in &whole {
            self.last_of_kind(sample).get_or_insert_with(|| sample.clone());
        }
        for sample in whole {
            let window = self.window(&sample)?;
            let length = sample.length;
            let is_tlb = sample.is_tlb;
            let last = self.last_of_kind(&sample);
            *last = Some(sample);
            let cores = (0..shape.cores)
                .map(|core| self.core(core, shape.cache_block, length, is_tlb).counts());
            out.rows.push_back(CounterRow { window, cores: cores.collect() });
        }
        Ok(())
    }

    fn last_of_kind(&mut self, sample: &HarvesterRow) -> &mut Option<HarvesterRow> {
        if sample.is_tlb { &mut self.last_tlb } else { &mut self.last_cache }
    }

    /// A row that its stamp would lay over the one before is squeezed, down to half its length.
    fn window(&mut self, sample: &HarvesterRow) -> Result<Window> {
        let earliest = self.last_end.unwrap_or(sample.stamp - sample.length);
        if sample.stamp < earliest - sample.length - JITTER {
            return Err(cells::out_of_order(sample.line));
        }
        let end = sample.stamp.max(earliest + sample.length / 2);
        self.last_end = Some(end);
        Ok(Window { start: earliest.max(end - sample.length), end })
    }

    fn core(&self, core: usize, block: usize, length: i64, is_tlb: bool) -> CoreCounts {
        let field = |sample: &Option<HarvesterRow>, block: usize, at: usize| {
            let sample = sample.as_ref().filter(|_| at < block)?;
            Some(sample.fields[core * block + at]? * (length as f64 / sample.length as f64))
        };
        let cache = |at| field(&self.last_cache, block, at);
        let tlb = |at| field(&self.last_tlb, TLB_BLOCK, at);
        let [ipc, cycles] = [0, 1].map(|at| if is_tlb { tlb(at) } else { cache(at) });
        CoreCounts {
            instructions: ipc.zip(cycles).map(|(ipc, cycles)| ipc * cycles),
            cycles,
            l3_misses: cache(2),
            l2_misses: cache(3),
            l2_hits: cache(5),
            l2_invalidations: cache(8),
            l1_invalidations: cache(9),
            tlb_misses: tlb(2),
        }
    }
}

/// Nothing declares the number of cores or the size of a CACHE block. They are those that the most
/// rows fit, unless another number of cores fits as many.
fn shape(samples: &[HarvesterRow]) -> Result<RowShape> {
    let mut shapes = Vec::new();
    for sample in samples {
        for cache_block in CACHE_BLOCKS {
            shapes.push(RowShape {
                cores: sample.fields.len() / sample.block(cache_block),
                cache_block,
            });
        }
    }
    shapes.retain(|shape| (1..=1 << u16::BITS).contains(&shape.cores));
    let votes = |&shape: &RowShape| samples.iter().filter(|sample| sample.fits(shape)).count();
    let most = shapes.iter().map(votes).max().unwrap_or(0);
    shapes.retain(|shape| most > 0 && votes(shape) == most);
    let is_clear = shapes.iter().all(|shape| shape.cores == shapes[0].cores);
    shapes.first().copied().filter(|_| is_clear).ok_or_else(|| {
        Place::Line(samples[0].line).invalid(
            "the number of cores is unclear: a core has 8 or 11 fields in a CACHE row and 4 in a \
             TLB row, and the first rows must have both kinds",
        )
    })
}
