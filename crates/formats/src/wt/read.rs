//! Turns running totals into costs.
//!
//! A row is printed when control leaves a function, with the instructions of that invocation so
//! far. Where an excerpt lacks a caller's first row, a placeholder stands for the caller until a
//! later row, printed on return to it, tells its name.

use std::io::Read;

use hashbrown::HashMap;
use stackpipe_model::{
    Column, Error, Frame, FrameId, FrameKind, NoteKind, Place, Profile, Result, Sample, StackId,
    StackMemo, Tables, units,
};
use stackpipe_text::{LineState, each_line, trim};

use crate::collect::{ProfileCollector, check_depth, frame};
use crate::kc::{LITERAL, is_ellipsis, split_prompt};
use crate::memo::FrameMemo;
use crate::{Head, ReadOptions};

const TOTAL: &str = " instructions were executed";

pub(super) fn recognises(head: &Head) -> bool {
    // A line of folded text could hold a row, but would end in its weight.
    let is_row = |line| {
        WtRow::parse(line).is_some_and(|row| {
            !row.name.ends_with(|c: char| c.is_ascii_digit()) || !row.name.contains(';')
        })
    };
    head.lines().any(|line| is_row(line) || stated_total(line).is_some())
}

pub(super) fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let columns = vec![Column::new("instructions", Column::COUNT)];
    let mut log = WtLog {
        collector: ProfileCollector::new(columns, options.grain),
        trace: WtRun::default(),
        functions: FrameMemo::default(),
        placeholders: HashMap::new(),
    };
    let faults = each_line(input, options.encoding, |line| match line.state {
        LineState::Lost => log.lose_rows(line.number),
        _ => log.line(line.number, line.text.trim_ascii()),
    })?;
    log.collector.faults.merge(faults);
    Ok(log.finish())
}

/// `own children [depth] name`.
struct WtRow<'a> {
    own: i64,
    children: i64,
    depth: usize,
    name: &'a str,
}

impl<'a> WtRow<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (own, rest) = leading_number(line)?;
        let (children, rest) = leading_number(rest)?;
        let (depth, rest) = leading_number(rest.trim_ascii_start().strip_prefix('[')?)?;
        let name = Some(trim(rest.strip_prefix(']')?)).filter(|name| !name.is_empty())?;
        Some(Self { own, children, depth: depth.try_into().ok()?, name })
    }
}

fn leading_number(text: &str) -> Option<(i64, &str)> {
    let text = text.trim_ascii_start();
    let mut number = 0i64;
    let mut length = 0;
    for digit in text.bytes().take_while(u8::is_ascii_digit) {
        number = number.checked_mul(10)?.checked_add((digit - b'0').into())?;
        length += 1;
    }
    (length > 0).then(|| (number, &text[length..]))
}

fn stated_total(line: &str) -> Option<i64> {
    leading_number(line).filter(|(_, rest)| rest.starts_with(TOTAL)).map(|(total, _)| total)
}

/// The invocation that is running at one depth.
#[derive(Clone, Copy, Default)]
struct Invocation {
    stack: StackId,
    /// The function of its last row; none before the first, and for our own nameless root.
    function: FrameId,
    own: i64,
    /// The leaf of `stack` is a placeholder.
    is_unknown: bool,
}

/// One run of `wt`.
#[derive(Default)]
struct WtRun {
    levels: Vec<Invocation>,
    cost: i128,
    has_rows: bool,
    /// The total is past and there were no rows, so the table of functions is all there is.
    in_summary: bool,
}

struct WtLog {
    collector: ProfileCollector,
    trace: WtRun,
    functions: FrameMemo,
    /// What each placeholder turned out to be.
    placeholders: HashMap<FrameId, FrameId>,
}

impl WtLog {
    fn line(&mut self, number: u64, line: &str) -> Result<()> {
        if let Some(row) = WtRow::parse(line) {
            return self.row(number, &row);
        } else if let Some(total) = stated_total(line) {
            self.check_total(number, total);
        } else if line.starts_with("Tracing ")
            || split_prompt(line).is_some_and(|it| !it.1.is_empty())
        {
            self.trace = WtRun::default();
        } else if self.trace.in_summary {
            return self.summary_row(line);
        } else if is_ellipsis(line) && self.trace.has_rows {
            self.collector.profile.ledger.warn(
                NoteKind::LostRecords
                    .note("rows were cut out of the trace, so its counts are incomplete"),
            );
            self.lose_rows(number)?;
        } else if looks_like_row(line) {
            self.collector.faults.unread(number, "a row of wt is `own children [depth] name`");
        }
        Ok(())
    }

    fn row(&mut self, number: u64, row: &WtRow) -> Result<()> {
        let known = self.trace.levels.len();
        if row.depth > known {
            self.collector.profile.ledger.warn(NoteKind::BrokenStacks.note(
                "the trace starts deep or skips a depth; callers \
                that it never names are shown as ?",
            ));
            self.doubt_levels(number, known, row.depth)?;
        }
        check_depth(row.depth, Place::Line(number))?;
        let levels = &mut self.trace.levels;
        let tables = &mut self.collector.profile.tables;
        let caller = levels[..row.depth].last().map_or(StackId::NONE, |level| level.stack);
        let last = levels.get(row.depth).copied();
        let function = self.functions.get_or(row.name, || function(tables, row.name));
        let same = last.filter(|last| last.function == function);
        if let Some(last) = last.filter(|last| last.is_unknown && row.children > 0) {
            self.placeholders.insert(tables.stacks.frame(last.stack), function);
        }
        let stack = match same {
            Some(same) if !same.is_unknown => same.stack,
            _ if function.is_none() => caller,
            _ => tables.stacks.push(caller, function),
        };
        // A count that falls belongs to a new invocation.
        let cost = row.own - same.map(|same| same.own).filter(|&own| own <= row.own).unwrap_or(0);
        levels.truncate(row.depth);
        levels.push(Invocation { stack, function, own: row.own, is_unknown: false });
        self.trace.cost += i128::from(cost);
        self.trace.has_rows = true;
        self.add(stack, cost)
    }

    fn add(&mut self, stack: StackId, cost: i64) -> Result<()> {
        if cost == 0 {
            return Ok(());
        }
        self.collector.add(Sample { stack, ..Sample::default() }, &[cost.into()])
    }

    /// Rows are missing here, so every caller but the outermost may have changed.
    fn lose_rows(&mut self, number: u64) -> Result<()> {
        let depth = self.trace.levels.len();
        self.doubt_levels(number, depth.min(1), depth)
    }

    /// Puts placeholders at the depths from `start` up to `end`.
    fn doubt_levels(&mut self, number: u64, start: usize, end: usize) -> Result<()> {
        check_depth(end.saturating_add(self.placeholders.len()), Place::Line(number))?;
        let levels = &mut self.trace.levels;
        let tables = &mut self.collector.profile.tables;
        levels.resize(end, Invocation::default());
        let mut stack = levels[..start].last().map_or(StackId::NONE, |level| level.stack);
        for level in &mut levels[start..] {
            let address = Some(self.placeholders.len() as u64);
            let placeholder = tables.frames.intern(Frame {
                kind: FrameKind::Marker,
                address,
                ..Frame::default()
            });
            self.placeholders.insert(placeholder, frame(tables, "?"));
            stack = tables.stacks.push(stack, placeholder);
            *level = Invocation { stack, is_unknown: true, ..*level };
        }
        Ok(())
    }

    fn check_total(&mut self, number: u64, total: i64) {
        let WtRun { cost, has_rows, .. } = std::mem::take(&mut self.trace);
        self.trace.in_summary = !has_rows;
        if has_rows && cost != total.into() {
            let cost = units::count(cost);
            let total = units::count(total);
            self.collector.profile.ledger.warn(NoteKind::Inconsistent.note(format!(
                "line {number}: the log's total is {total} instructions, \
                 but its rows add up to {cost}"
            )));
        }
    }

    /// `name invocations min max average`.
    fn summary_row(&mut self, line: &str) -> Result<()> {
        let mut name = line;
        let mut numbers = [0i64; 4];
        for number in numbers.iter_mut().rev() {
            let Some((rest, last)) = name.rsplit_once(' ') else { return Ok(()) };
            let Ok(value) = last.parse() else { return Ok(()) };
            *number = value;
            name = rest.trim_end();
        }
        let Profile { tables, ledger, .. } = &mut self.collector.profile;
        ledger.warn(NoteKind::NotRecorded.note(
            "wt -nc prints only a summary: there are no callers, \
            and counts come from rounded averages",
        ));
        let stack = crate::collect::call(tables, StackId::NONE, name);
        let [invocations, _, _, average] = numbers;
        self.add(stack, invocations.checked_mul(average).ok_or(Error::Overflow)?)
    }

    fn finish(self) -> Profile {
        let mut profile = self.collector.finish("the log has no rows of wt that cost anything");
        if !self.placeholders.is_empty() {
            let draft = std::mem::take(&mut profile.tables.stacks);
            let mut memo = StackMemo::default();
            for sample in &mut profile.rows.samples {
                sample.stack = memo.get(&draft, sample.stack, |caller, frame| {
                    match *self.placeholders.get(&frame).unwrap_or(&frame) {
                        FrameId::NONE => caller,
                        frame => profile.tables.stacks.push(caller, frame),
                    }
                });
            }
        }
        profile
    }
}

fn function(tables: &mut Tables, name: &str) -> FrameId {
    let name = name.strip_prefix(LITERAL).unwrap_or_else(|| super::without_result(name));
    if name.is_empty() { FrameId::NONE } else { frame(tables, name) }
}

/// Whether `line` has a row's depth in brackets, or a row's two counts and no more.
fn looks_like_row(line: &str) -> bool {
    let counts = leading_number(line).and_then(|(_, rest)| leading_number(rest));
    let depth = line.split_once(" [").filter(|(counts, _)| counts.split_whitespace().count() <= 2);
    counts.is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with(" ["))
        || depth
            .and_then(|(_, rest)| leading_number(rest))
            .is_some_and(|(_, rest)| rest.starts_with("] "))
}
