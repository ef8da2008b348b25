//! Reads folded text.

use std::io::Read;

use stackpipe_model::{Place, Profile, Result, Sample};

use crate::collect::{Collector, frame, in_unit};
use crate::number::{Cause, Decimal, Locale};
use crate::prefixes::StackTexts;
use crate::text::{Blocks, decode};
use crate::{Head, ReadOptions};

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
    let blocks = Blocks::new(decode(input, options.encoding));
    let part = || Part { texts: StackTexts::new(b';'), lines: 0, lines_with_two_numbers: 0 };
    let (mut all, parts) =
        blocks.collect(&Collector::of_samples(options.grain), false, part, read_line)?;
    let lines: u64 = parts.iter().map(|part| part.lines).sum();
    if lines > 1 && parts.iter().all(|part| part.lines_with_two_numbers == part.lines) {
        all.profile.ledger.warn(
            "every line ends in two numbers, as in a diff; the first is read as part of the name",
        );
    }
    in_unit(all.finish("the input has no folded stacks"), options.unit.as_deref())
}

/// What one worker has read.
struct Part {
    texts: StackTexts,
    lines: u64,
    lines_with_two_numbers: u64,
}

fn read_line(collector: &mut Collector, part: &mut Part, number: u64, line: &str) -> Result<()> {
    let line = line.trim();
    if line.is_empty() || is_comment(line) {
        return Ok(());
    }
    let (text, weight) = match split(line) {
        Ok(parts) => parts,
        Err(cause) => {
            collector.faults.unread(number, cause);
            return Ok(());
        }
    };
    part.lines += 1;
    part.lines_with_two_numbers += u64::from(super::ends_in_number(text.as_bytes()));
    let (tables, place) = (&mut collector.profile.tables, Place::Line(number));
    let stack = part.texts.stack(tables, text, place, |tables, name| frame(tables, name.trim()))?;
    collector.add(Sample { stack, ..Sample::default() }, &[weight])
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
