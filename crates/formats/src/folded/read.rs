//! Reads folded text.

use std::io::Read;

use stackpipe_model::{Decimal, Place, Profile, Result, Sample};
use stackpipe_text::{Blocks, Cause, Line, Locale, decode, is_fence};

use crate::collect::{ProfileCollector, frame, in_unit};
use crate::prefixes::StackTexts;
use crate::{Head, ReadOptions, parallel};

const JUDGED_LINES: usize = 200;
/// Lines that are no stacks, which even the shortest file may have.
const MOST_TITLE_LINES: usize = 3;

/// Much text has a line that ends in a number, so most of the lines must.
pub(super) fn recognises(head: &Head) -> bool {
    let mut nested = 0;
    let mut flat = 0;
    let mut others = 0;
    let mut lines = head.lines().filter(|line| !is_comment(line)).take(JUDGED_LINES).peekable();
    while let Some(line) = lines.next() {
        match split(line) {
            Ok(("", _)) => {}
            Ok((stack, _)) if !is_names(stack) => others += 1,
            Ok((stack, _)) if stack.contains(';') => nested += 1,
            Ok(_) => flat += 1,
            // The head may end inside a long line.
            Err(_) if line.len() > 64 << 10 && line.contains(';') && lines.peek().is_none() => {
                nested += 1
            }
            Err(_) => others += 1,
        }
    }
    match nested {
        0 => flat > 0 && others * 2 <= flat,
        _ => others <= (nested + flat).max(MOST_TITLE_LINES),
    }
}

/// Whether `text` can be the names of frames, and not the other columns of a table.
fn is_names(text: &str) -> bool {
    let has_columns = text.ends_with(',') || text.contains('\t') && !text.contains(';');
    !has_columns && text.contains(|c: char| !c.is_ascii_digit() && !" .,:;+-/".contains(c))
}

/// Whether every line has two weights, before and after. Where names end in numbers of their own,
/// such as a line's, those of callers do too.
pub(crate) fn is_diff(head: &Head) -> bool {
    let has_two_weights = |line| {
        split(line).is_ok_and(|(stack, _)| {
            let mut ends = stack.rsplit(';').map(|name| super::ends_in_number(name.as_bytes()));
            ends.next() == Some(true) && !ends.any(|in_number| in_number)
        })
    };
    let lines: Vec<_> = head.lines().filter(|line| !is_comment(line)).take(JUDGED_LINES).collect();
    lines.len() > 1
        && lines.iter().any(|line| line.contains(';'))
        && lines.into_iter().all(has_two_weights)
}

pub(super) fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let blocks = Blocks::new(decode(input, options.encoding));
    let empty = ProfileCollector::of_samples(options.grain);
    let all = parallel::read_lines(blocks, &empty, false, || StackTexts::new(b';'), read_line)?;
    in_unit(all.finish("the input has no folded stacks"), options.unit.as_deref())
}

fn read_line(collector: &mut ProfileCollector, texts: &mut StackTexts, line: Line) -> Result<()> {
    let text = line.text.trim();
    if text.is_empty() || is_comment(text) {
        return Ok(());
    }
    let (names, weight) = match split(text) {
        Ok(parts) => parts,
        Err(cause) => {
            collector.faults.unread(line.number, cause);
            return Ok(());
        }
    };
    let tables = &mut collector.profile.tables;
    let place = Place::Line(line.number);
    let stack = texts.stack(tables, names, place, |tables, name| frame(tables, name.trim()))?;
    collector.add(Sample { stack, ..Sample::default() }, &[weight])
}

fn is_comment(line: &str) -> bool {
    is_fence(line)
        || line
            .strip_prefix('#')
            .is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric()))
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
