//! Reads sampled and evented profiles. Each profile's name becomes its samples' thread.

use std::borrow::Cow;
use std::io::Read;

use serde::Deserialize;
use serde_json::value::RawValue;
use stackpipe_model::{
    Column, Decimal, Error, Frame, FrameId, FrameKind, Place, Profile, Result, Sample, StackId,
    limits,
};
use stackpipe_text::{decode, nanosecond_shift};

use super::list;
use super::names::{Function, Text, qualified_names};
use super::samples::Samples;
use crate::collect::{Collector, check_depth, read_whole};
use crate::labels::{self, Value};
use crate::{Head, ReadOptions};

#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    shared: Shared<'a>,
    #[serde(borrow, deserialize_with = "list::table")]
    profiles: Vec<Part<'a>>,
}

#[derive(Deserialize)]
struct Shared<'a> {
    #[serde(borrow, deserialize_with = "list::table")]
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
    fn function(&self) -> Function<'_> {
        Function {
            name: if self.name.0.is_empty() { "?" } else { &self.name.0 },
            file: self.file.as_ref().map_or("", |file| &file.0),
        }
    }
}

/// One profile. Weights and times stay text, so that they are read exactly.
#[derive(Deserialize)]
struct Part<'a> {
    #[serde(rename = "type")]
    kind: Kind,
    #[serde(borrow)]
    name: Option<Text<'a>>,
    unit: Option<String>,
    #[serde(default)]
    samples: Samples,
    #[serde(borrow, default, deserialize_with = "list::of_samples")]
    weights: Vec<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "list::of_samples")]
    events: Vec<Event<'a>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Sampled,
    Evented,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    action: Action,
    frame: u32,
    #[serde(borrow)]
    at: &'a RawValue,
}

#[derive(Deserialize)]
enum Action {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

pub(crate) fn recognises(head: &Head) -> bool {
    let has = |text| head.text().contains(text);
    head.text().trim_start().starts_with('{')
        && (has(super::SCHEMA)
            || has("\"shared\"") && has("\"frames\"")
            || has("\"profiles\"") && (has("\"sampled\"") || has("\"evented\"")))
}

pub(super) fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let bytes = read_whole(decode(input, options.encoding))?;
    let json = str::from_utf8(&bytes).map_or_else(|_| String::from_utf8_lossy(&bytes), Cow::from);
    let file: File = serde_json::from_str(&json).map_err(|error| {
        Place::Whole.invalid(format!("this is no valid speedscope file: {error}"))
    })?;
    let mut reader = Reader::new(&file, options);
    if matches!(json, Cow::Owned(_)) {
        reader.collector.profile.ledger.warn(
            "bytes that are not UTF-8 were replaced; name the code \
             page, as in --encoding windows-1252",
        );
    }
    for part in &file.profiles {
        let label = (labels::THREAD, Value::Text(part.name()));
        let origin = labels::sample(&mut reader.collector.profile.tables, [label]);
        match part.kind {
            Kind::Sampled => reader.sampled(part, origin)?,
            Kind::Evented => reader.evented(part, origin)?,
        }
    }
    Ok(reader.collector.finish(match file.profiles.is_empty() {
        true => "the speedscope file has no profiles",
        false => "the speedscope file has no samples",
    }))
}

impl Part<'_> {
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

struct Reader {
    collector: Collector,
    frames: Vec<FrameId>,
}

const NO_FRAME: &str = "it names a frame that is not in shared.frames";

impl Reader {
    /// Profiles in different kinds of unit get different columns.
    fn new(file: &File, options: &ReadOptions) -> Self {
        let mut columns = Vec::new();
        for column in file.profiles.iter().map(Part::column) {
            columns.extend((!columns.contains(&column)).then_some(column));
        }
        let mut collector = match columns.is_empty() {
            true => Collector::of_samples(options.grain),
            false => Collector::new(columns, options.grain),
        };
        let Profile { schema, tables, .. } = &mut collector.profile;
        let on_clock = |part: &Part| part.kind == Kind::Evented && part.shift().is_some();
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
    fn blank_row(&self, part: &Part) -> (Vec<Decimal>, usize) {
        let (columns, name) = (&self.collector.profile.schema.columns, part.column().name);
        let column = columns.iter().position(|column| column.name == name);
        (vec![Decimal::default(); columns.len()], column.unwrap_or(0))
    }

    fn sampled(&mut self, part: &Part, origin: Sample) -> Result<()> {
        if part.samples.count() != part.weights.len() {
            let index = part.samples.count().min(part.weights.len());
            return Err(part.invalid("sample", index, "samples and weights differ in length"));
        }
        let ((mut row, column), shift) = (self.blank_row(part), part.shift());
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
    fn evented(&mut self, part: &Part, origin: Sample) -> Result<()> {
        let ((mut row, column), shift) = (self.blank_row(part), part.shift());
        let (mut stack, mut open, mut last) = (StackId::NONE, Vec::new(), None::<Decimal>);
        for (index, event) in part.events.iter().enumerate() {
            let invalid = |cause| part.invalid("event", index, cause);
            let at = number(event.at, shift).map_err(invalid)?;
            let start = last.replace(at).unwrap_or(at);
            row[column] = at.minus(start).ok_or(Error::Overflow)?;
            if row[column].digits < 0 {
                return Err(invalid("its time is earlier than that of the event before it"));
            } else if row[column].digits > 0 && !stack.is_none() {
                let on_clock = i64::from(self.collector.profile.schema.timed);
                let [time, end] = [start, at]
                    .map(|it| on_clock * it.whole().clamp(-limits::TIME_NS, limits::TIME_NS));
                self.collector.add(Sample { stack, time, duration: end - time, ..origin }, &row)?;
            }
            let &frame = self.frames.get(event.frame as usize).ok_or_else(|| invalid(NO_FRAME))?;
            let stacks = &mut self.collector.profile.tables.stacks;
            stack = match event.action {
                Action::Open => {
                    open.push(index);
                    check_depth(open.len(), Place::Whole)?;
                    stacks.push(stack, frame)
                }
                Action::Close if open.pop().is_some() && stacks.frame(stack) == frame => {
                    stacks.caller(stack)
                }
                Action::Close => {
                    return Err(invalid("it closes a frame that is not the innermost open one"));
                }
            };
        }
        open.last()
            .map_or(Ok(()), |&index| Err(part.invalid("event", index, "its frame is never closed")))
    }
}
