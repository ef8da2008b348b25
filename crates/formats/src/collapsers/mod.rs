//! The formats that inferno's library turns into folded text.
//!
//! Its collapsers trust their input, and some lose weight. So each text is first [`survey`]ed, which
//! refuses what would make one panic or fill the memory, and finds the weight that it should give.

mod ascii;
mod survey;
mod tables;

use std::io::Read;

use inferno::collapse::{Collapse, dtrace, sample, vsprof, vtune, xctrace};
use stackpipe_model::{
    Column, Error, NoteKind, Place, Profile, Result, Sample, StackId, module_name, units,
};
use stackpipe_text::{Header, escape, is_fence, lines_of};

use crate::collect::{ProfileCollector, WholeText, check_depth, frame};
use crate::memo::FrameMemo;
use crate::{Format, Head, ReadOptions, Reader};

/// A report of `sample` first describes the process.
const LINES_BEFORE_TREE: usize = 100;
const JUDGED_LINES: usize = 2000;

const fn format(name: &'static str, about: &'static str, reader: Reader) -> Format {
    Format { name, about, extensions: &[], reader: Some(reader), writer: None }
}

pub(crate) const DTRACE: Format = format(
    "dtrace",
    "the stacks that a DTrace aggregation prints",
    Reader {
        recognises: is_dtrace,
        read: |input, options| {
            let collapser = Collapser { name: "DTrace", survey: survey::dtrace, ..SAMPLED };
            collapser.read(dtrace::Folder::default(), input, options)
        },
    },
);

pub(crate) const SAMPLE: Format = format(
    "sample",
    "the report of macOS's `sample`",
    Reader {
        recognises: is_sample,
        read: |input, options| {
            let collapser = Collapser {
                name: "macOS sample",
                survey: survey::sample,
                loss: "it leaves out waiting threads, the own samples of a function that also has \
                       callees, and all but one of the lines with the same stack",
                ..SAMPLED
            };
            collapser.read(sample::Folder::default(), input, options)
        },
    },
);

pub(crate) const XCTRACE: Format = format(
    "xctrace",
    "the time profile of Instruments, as `xctrace export` gives it",
    Reader {
        recognises: |head| head.has_markup("<trace-query-result"),
        read: |input, options| {
            let loss = "it leaves out the rows without a backtrace";
            let collapser = Collapser { name: "xctrace", survey: survey::xctrace, loss, ..SAMPLED };
            collapser.read(xctrace::Folder::default(), input, options)
        },
    },
);

pub(crate) const VTUNE: Format = format(
    "vtune",
    "the top-down report of VTune, as CSV",
    Reader {
        recognises: |head| Header::is_in(head.text(), tables::is_vtune),
        read: |input, options| {
            let collapser = Collapser {
                name: "VTune",
                survey: tables::vtune,
                column: ("cpu", Column::NANOSECONDS),
                factor: 1_000_000,
                loss: "it leaves out all but one of the rows with the same stack",
            };
            collapser.read(vtune::Folder::default(), input, options)
        },
    },
);

pub(crate) const VSPROF: Format = format(
    "vsprof",
    "the call tree of Visual Studio's instrumenting profiler, as CSV",
    Reader {
        recognises: |head| Header::is_in(head.text(), tables::is_vsprof),
        read: |input, options| {
            let column = ("calls", Column::COUNT);
            let collapser =
                Collapser { name: "Visual Studio", survey: tables::vsprof, column, ..SAMPLED };
            let mut profile = collapser.read(vsprof::Folder::default(), input, options)?;
            profile.ledger.warn(NoteKind::Assumed.note(
                "the weights are calls, not time, and a caller's are less those of some callees",
            ));
            Ok(profile)
        },
    },
);

fn is_sample(head: &Head) -> bool {
    head.lines().take(LINES_BEFORE_TREE).any(|line| line.starts_with(survey::SAMPLE_START))
}

/// A stack is frames, as ``module`function+0x10`` or an address, and then its count.
fn is_dtrace(head: &Head) -> bool {
    let lines: Vec<_> = head.lines().take(JUDGED_LINES).collect();
    let is_count = |line: &str| line.parse::<u64>().is_ok();
    // Folded text that was made from DTrace's has the same names, and a weight after them.
    let is_frame = |line: &str| {
        survey::is_dtrace_frame(line) && !line.rsplit(' ').next().is_some_and(is_count)
    };
    lines.windows(2).any(|pair| is_frame(pair[0]) && is_count(pair[1]))
}

/// What is known of one of inferno's collapsers.
struct Collapser {
    /// What messages call the format.
    name: &'static str,
    survey: fn(&str) -> Result<survey::Survey>,
    /// The name and unit of its weights, and what turns its numbers into that unit.
    column: (&'static str, &'static str),
    factor: i64,
    /// Why it can give less weight than the file has.
    loss: &'static str,
}

const SAMPLED: Collapser = Collapser {
    name: "",
    survey: survey::dtrace,
    column: ("samples", Column::COUNT),
    factor: 1,
    loss: "",
};

impl Collapser {
    fn read(
        &self,
        mut folder: impl Collapse,
        input: impl Read,
        options: &ReadOptions,
    ) -> Result<Profile> {
        let (name, unit) = self.column;
        let mut collector = ProfileCollector::new(vec![Column::new(name, unit)], options.grain);
        let whole = WholeText::read(input, options)?;
        collector.profile.ledger.warnings.extend(whole.warning());
        let survey = (self.survey)(&plain_lines(&whole.text)?).map_err(|error| match error {
            Error::Invalid { place, cause } => self.invalid(place, &cause),
            error => error,
        })?;
        drop(whole);
        let mut folded = Vec::new();
        let collapsed = folder.collapse(survey.text.as_bytes(), &mut folded);
        collapsed.map_err(|error| self.invalid(Place::Whole, &error.to_string()))?;
        let kept = self.add_folded(&mut collector, &String::from_utf8_lossy(&folded))?;
        if let Some(total) = survey.total.filter(|&total| total > kept) {
            let unit = if self.factor == 1 { name } else { "ms" };
            collector.profile.ledger.warn(NoteKind::LostRecords.note(format!(
                "inferno's collapser keeps {} of the file's {} {unit}: {}",
                units::count(kept),
                units::count(total),
                self.loss
            )));
        }
        Ok(collector.finish(&format!("the {} file has no stacks", self.name)))
    }

    fn invalid(&self, place: Place, cause: &str) -> Error {
        let cause: String = ascii::restore(cause).chars().take(200).collect();
        place.invalid(format!("this is no valid {} file: {}", self.name, escape::printable(&cause)))
    }

    /// Returns the sum of the weights.
    fn add_folded(&self, collector: &mut ProfileCollector, folded: &str) -> Result<u64> {
        let mut frames = FrameMemo::default();
        let mut sum = 0u64;
        for (names, weight) in folded.lines().filter_map(|line| line.rsplit_once(' ')) {
            let tables = &mut collector.profile.tables;
            let mut stack = StackId::NONE;
            for (depth, name) in (1..).zip(split_frames(names)) {
                check_depth(depth, Place::Whole)?;
                let frame = frames.get_or(name, || frame(tables, &frame_name(name)));
                stack = tables.stacks.push(stack, frame);
            }
            let weight: i64 = weight.parse().map_err(|_| Error::Overflow)?;
            sum = sum.saturating_add(weight.unsigned_abs());
            let weight = weight.checked_mul(self.factor).ok_or(Error::Overflow)?;
            collector.add(Sample { stack, ..Sample::default() }, &[weight.into()])?;
        }
        Ok(sum)
    }
}

/// `text` with plain spaces, and LF after each line. A line of a Markdown fence is blank.
fn plain_lines(text: &str) -> Result<String> {
    let mut plain = String::with_capacity(text.len() + 1);
    for (number, line) in (1..).zip(lines_of(text)) {
        if stackpipe_text::has_hole(line.as_bytes()) {
            return Err(Place::Line(number).invalid(stackpipe_text::HOLE));
        }
        if !is_fence(line) {
            plain += line.trim_end_matches([' ', '\r']);
        }
        plain.push('\n');
    }
    Ok(plain.replace('\u{A0}', " "))
}

/// A semicolon before a space is part of a name, as in `[u8; 2]`.
fn split_frames(names: &str) -> impl Iterator<Item = &str> {
    let ends = names.match_indices(';').map(|(at, _)| at);
    let ends = ends.filter(|&at| !names[at + 1..].starts_with(' '));
    let ends = ends.chain((!names.is_empty()).then_some(names.len()));
    ends.scan(0, |start, end| Some(&names[std::mem::replace(start, end + 1)..end]))
}

/// ``module`function`` in our spelling.
fn frame_name(name: &str) -> String {
    let name = ascii::restore(name.trim());
    match name.split_once('`') {
        // For a thread of `sample`, which has no module, the collapser repeats the line.
        Some((_, thread)) if name.starts_with("Thread_") && thread.starts_with("Thread_") => {
            thread.into()
        }
        Some(("[Unknown]", function)) => function.into(),
        Some((module, function)) if !module.contains([' ', '(', '<', ':']) => {
            format!("{}!{function}", module_name(module))
        }
        _ => name,
    }
}
