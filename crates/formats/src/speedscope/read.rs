//! Reads sampled and evented profiles. Each profile's name becomes its samples' thread.

use std::io::Read;

use serde::Deserialize;
use serde_json::value::RawValue;
use stackpipe_model::{
    Column, Decimal, Error, Frame, FrameId, FrameKind, Place, Profile, Result, Sample, StackId,
    limits,
};
use stackpipe_text::nanosecond_shift;

use super::samples::SampleList;
use crate::collect::{ProfileCollector, WholeText, check_depth};
use crate::json::{self, Text};
use crate::labels::{self, Value};
use crate::namesakes::{FunctionInFile, qualified_names};
use crate::{Head, ReadOptions};

#[derive(Deserialize)]
struct SpeedscopeFile<'a> {
    #[serde(borrow)]
    shared: Shared<'a>,
    #[serde(borrow, deserialize_with = "json::table")]
    profiles: Vec<SpeedscopeProfile<'a>>,
}

#[derive(Deserialize)]
struct Shared<'a> {
    #[serde(borrow, deserialize_with = "json::table")]
    frames: Vec<SharedFrame<'a>>,
}

#[derive(Deserialize)]
struct SharedFrame<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    #[serde(borrow)]
    file: Option<Text<'a>>,
    line: Option<f64>,
}

impl SharedFrame<'_> {
    fn function(&self) -> FunctionInFile<'_> {
        FunctionInFile {
            name: if self.name.0.is_empty() { "?" } else { &self.name.0 },
            file: self.file.as_ref().map_or("", |file| &file.0),
        }
    }
}

/// One profile. Weights and times stay text, so that they are read exactly.
#[derive(Deserialize)]
struct SpeedscopeProfile<'a> {
    #[serde(rename = "type")]
    kind: ProfileKind,
    #[serde(borrow)]
    name: Option<Text<'a>>,
    unit: Option<String>,
    #[serde(default)]
    samples: SampleList,
    #[serde(borrow, default, deserialize_with = "json::of_samples")]
    weights: Vec<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "json::of_samples")]
    events: Vec<FrameEvent<'a>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum ProfileKind {
    Sampled,
    Evented,
}

#[derive(Deserialize)]
struct FrameEvent<'a> {
    #[serde(rename = "type")]
    action: FrameAction,
    frame: u32,
    #[serde(borrow)]
    at: &'a RawValue,
}

#[derive(Deserialize)]
enum FrameAction {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

pub(super) fn recognises(head: &Head) -> bool {
    let has = |text| head.text().contains(text);
    head.text().trim_start().starts_with('{')
        && (has(super::SCHEMA)
            || has("\"shared\"") && has("\"frames\"")
            || has("\"profiles\"") && (has("\"sampled\"") || has("\"evented\"")))
}

pub(super) fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let whole = WholeText::read(input, options)?;
    let file: SpeedscopeFile = serde_json::from_str(&whole.text).map_err(|error| {
        Place::Whole.invalid(format!("this is no valid speedscope file: {error}"))
    })?;
    let mut reader = ProfileReader::new(&file, options);
    reader.collector.profile.ledger.warnings.extend(whole.warning());
    for part in &file.profiles {
        let label = (labels::THREAD, Value::Text(part.name()));
        let origin = labels::sample(&mut reader.collector.profile.tables, [label]);
        match part.kind {
            ProfileKind::Sampled => reader.sampled(part, origin)?,
            ProfileKind::Evented => reader.evented(part, origin)?,
        }
    }
    let missing = if file.profiles.is_empty() { "profiles" } else { "samples" };
    Ok(reader.collector.finish(&format!("the speedscope file has no {missing}")))
}

impl SpeedscopeProfile<'_> {
    fn name(&self) -> &str {
        self.name.as_ref().map_or("", |name| &name.0)
    }

    fn shift(&self) -> Option<u32> {
        nanosecond_shift(self.unit.as_deref()?)
    }

    fn column(&self) -> Column {
        match self.unit.as_deref() {
            _ if self.shift().is_some() => Column::new("time", Column::NANOSECONDS),
            Some(Column::BYTES) => Column::new("size", Column::BYTES),
            _ => Column::new("samples", Column::COUNT),
        }
    }

    fn invalid(&self, item: &str, index: usize, cause: &str) -> Error {
        let name = self.name();
        Place::Whole.invalid(format!("profile `{name}`, {item} {index} (counted from 0): {cause}"))
    }
}

/// A weight or time; in whole nanoseconds if its unit is a larger one of time.
fn number(raw: &RawValue, shift: Option<u32>) -> std::result::Result<Decimal, &'static str> {
    match shift {
        Some(shift @ 1..) => Decimal::parse_scaled(raw.get(), shift, 0),
        _ => Decimal::parse(raw.get()),
    }
}

struct ProfileReader {
    collector: ProfileCollector,
    frames: Vec<FrameId>,
}

const NO_FRAME: &str = "it names a frame that is not in shared.frames";

impl ProfileReader {
    /// Profiles in different kinds of unit get different columns.
    fn new(file: &SpeedscopeFile, options: &ReadOptions) -> Self {
        let mut columns = Vec::new();
        for column in file.profiles.iter().map(SpeedscopeProfile::column) {
            if !columns.contains(&column) {
                columns.push(column);
            }
        }
        let mut collector = if columns.is_empty() {
            ProfileCollector::of_samples(options.grain)
        } else {
            ProfileCollector::new(columns, options.grain)
        };
        let Profile { schema, tables, .. } = &mut collector.profile;
        let on_clock =
            |part: &SpeedscopeProfile| part.kind == ProfileKind::Evented && part.shift().is_some();
        schema.timed = file.profiles.iter().all(on_clock);
        let qualified = qualified_names(file.shared.frames.iter().map(SharedFrame::function));
        let frames = file.shared.frames.iter().map(|frame| {
            let function = frame.function();
            let name = tables.texts.intern(qualified.get(&function).map_or(function.name, |it| it));
            tables.frames.intern(Frame {
                file: tables.texts.intern(function.file),
                line: frame.line.unwrap_or_default() as u32,
                ..Frame::named(FrameKind::Unknown, name)
            })
        });
        Self { frames: frames.collect(), collector }
    }

    /// A row of zeros, and the place of `part`'s weights in it.
    fn blank_row(&self, part: &SpeedscopeProfile) -> (Vec<Decimal>, usize) {
        let columns = &self.collector.profile.schema.columns;
        let name = part.column().name;
        let column = columns.iter().position(|column| column.name == name);
        (vec![Decimal::default(); columns.len()], column.unwrap_or(0))
    }

    fn sampled(&mut self, part: &SpeedscopeProfile, origin: Sample) -> Result<()> {
        if part.samples.count() != part.weights.len() {
            let index = part.samples.count().min(part.weights.len());
            return Err(part.invalid("sample", index, "samples and weights differ in length"));
        }
        let (mut row, column) = self.blank_row(part);
        let shift = part.shift();
        // The stack at each depth of the sample before.
        let mut path = vec![StackId::NONE];
        for (index, ((shared, frames), weight)) in
            part.samples.iter().zip(&part.weights).enumerate()
        {
            let invalid = |cause| part.invalid("sample", index, cause);
            path.truncate(shared + 1);
            let mut stack = path[shared];
            for &frame in frames {
                let &frame = self.frames.get(frame as usize).ok_or_else(|| invalid(NO_FRAME))?;
                stack = self.collector.profile.tables.stacks.push(stack, frame);
                path.push(stack);
            }
            row[column] = number(weight, shift).map_err(invalid)?;
            self.collector.add(Sample { stack, ..origin }, &row)?;
        }
        Ok(())
    }

    /// Time in which no frame is open weighs nothing.
    fn evented(&mut self, part: &SpeedscopeProfile, origin: Sample) -> Result<()> {
        let (mut row, column) = self.blank_row(part);
        let shift = part.shift();
        let mut stack = StackId::NONE;
        let mut open = Vec::new();
        let mut last = None::<Decimal>;
        for (index, event) in part.events.iter().enumerate() {
            let invalid = |cause| part.invalid("event", index, cause);
            let at = number(event.at, shift).map_err(invalid)?;
            let start = last.replace(at).unwrap_or(at);
            row[column] = at.minus(start).ok_or(Error::Overflow)?;
            if row[column].digits < 0 {
                return Err(invalid("its time is earlier than that of the event before it"));
            } else if row[column].digits > 0 && !stack.is_none() {
                let mut sample = Sample { stack, ..origin };
                if self.collector.profile.schema.timed {
                    let clamped =
                        |time: Decimal| time.whole().clamp(-limits::TIME_NS, limits::TIME_NS);
                    sample.time = clamped(start);
                    sample.duration = clamped(at) - sample.time;
                }
                self.collector.add(sample, &row)?;
            }
            let &frame = self.frames.get(event.frame as usize).ok_or_else(|| invalid(NO_FRAME))?;
            let stacks = &mut self.collector.profile.tables.stacks;
            stack = match event.action {
                FrameAction::Open => {
                    open.push(index);
                    check_depth(open.len(), Place::Whole)?;
                    stacks.push(stack, frame)
                }
                FrameAction::Close if open.pop().is_some() && stacks.frame(stack) == frame => {
                    stacks.caller(stack)
                }
                FrameAction::Close => {
                    return Err(invalid("it closes a frame that is not the innermost open one"));
                }
            };
        }
        match open.last() {
            Some(&index) => Err(part.invalid("event", index, "its frame is never closed")),
            None => Ok(()),
        }
    }
}
