//! Reads folded text on several threads, each with its own tables, and merges those at the end.

use std::io::Read;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use stackpipe_model::{Place, Profile, Result, Sample, TimeGrain};

use crate::collect::{Collector, frame, in_unit};
use crate::number::{Cause, Decimal, Locale};
use crate::prefixes::StackTexts;
use crate::text::{Blocks, decode};
use crate::{Head, ReadOptions};

/// Each worker holds most of the stacks, so more would cost memory and gain little.
const MOST_WORKERS: usize = 4;

pub(super) fn recognises(head: &Head) -> bool {
    let (mut stacks, mut others) = (0, 0);
    for line in head.lines().filter(|line| !is_comment(line)).take(200) {
        match split(line) {
            _ if line.contains('\0') => return false,
            Ok((stack, _)) => stacks += if stack.contains(';') { 4 } else { 1 },
            // The head may end inside a long line.
            Err(_) if line.len() > 64 << 10 && line.contains(';') => stacks += 1,
            Err(_) => others += 1,
        }
    }
    stacks > others
}

pub(super) fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let blocks = Mutex::new(Blocks::new(decode(input, options.encoding)));
    let workers = match options.grain.time {
        TimeGrain::Exact => 1,
        _ => rayon::current_num_threads().min(MOST_WORKERS),
    };
    let work = |_| {
        let (mut part, mut texts) = (Part::new(options), StackTexts::new(b';'));
        let (mut block, mut faults) = Default::default();
        while blocks.lock().unwrap_or_else(PoisonError::into_inner).next(&mut block)? {
            block.each_line(&mut faults, |number, line| part.line(&mut texts, number, line))?;
        }
        part.collector.faults.merge(faults);
        Ok(part)
    };
    let mut parts = (0..workers).into_par_iter().map(work).collect::<Result<Vec<_>>>()?;
    parts.sort_by_key(|part| part.lines);
    let mut all = parts.pop().unwrap_or_else(|| Part::new(options));
    for part in parts {
        all.lines += part.lines;
        all.lines_with_two_numbers += part.lines_with_two_numbers;
        all.collector.merge(part.collector)?;
    }
    if all.lines > 1 && all.lines_with_two_numbers == all.lines {
        all.collector.profile.ledger.warn(
            "every line ends in two numbers, as in a diff; the first is read as part of the name",
        );
    }
    in_unit(all.collector.finish("the input has no folded stacks"), options.unit.as_deref())
}

/// What one worker has read.
struct Part {
    collector: Collector,
    lines: u64,
    lines_with_two_numbers: u64,
}

impl Part {
    fn new(options: &ReadOptions) -> Self {
        Self {
            collector: Collector::of_samples(options.grain),
            lines: 0,
            lines_with_two_numbers: 0,
        }
    }

    fn line(&mut self, texts: &mut StackTexts, number: u64, line: &str) -> Result<()> {
        let line = line.trim();
        if line.is_empty() || is_comment(line) {
            return Ok(());
        }
        let (text, weight) = match split(line) {
            Ok(parts) => parts,
            Err(cause) => {
                self.collector.faults.unread(number, cause);
                return Ok(());
            }
        };
        self.lines += 1;
        self.lines_with_two_numbers += u64::from(super::ends_in_number(text.as_bytes()));
        let tables = &mut self.collector.profile.tables;
        let stack = texts
            .stack(tables, text, Place::Line(number), |tables, name| frame(tables, name.trim()))?;
        self.collector.add(Sample { stack, ..Sample::default() }, &[weight])
    }
}

fn is_comment(line: &str) -> bool {
    line.strip_prefix('#').is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric()))
}

/// The stack and the weight of a trimmed line. A weight alone is that of the empty stack.
fn split(line: &str) -> std::result::Result<(&str, Decimal), Cause> {
    let (stack, weight) = line.rsplit_once([' ', '\t']).unwrap_or(("", line));
    if !weight.ends_with(|c: char| c.is_ascii_digit() || c == '.') {
        return Err("a folded line ends in a space and a weight, as in `main;work 12`");
    }
    let weight = Decimal::parse(weight).or_else(|_| Locale::default().number(weight))?;
    Ok((stack.trim_end(), weight))
}
