//! Writes one profile per root. The roots stay on the stacks, so that nothing is lost on reading.

use std::io::Write;

use serde_json::Value;
use stackpipe_model::{Column, Error, Frame, FrameId, Profile, Result, StackId};
use stackpipe_text::escape;

use crate::order::{self, RootGroup};
use crate::path::{JoinedFrames, StackPath};
use crate::{WriteOptions, output};

const UNITS: [&str; 3] = [Column::COUNT, Column::NANOSECONDS, Column::BYTES];

pub(super) fn write(
    profile: &mut Profile,
    options: &WriteOptions,
    out: &mut dyn Write,
) -> Result<()> {
    output::refuse_negative("speedscope", profile.rows.iter().map(|(_, it)| it[options.column]))?;
    profile.rows.total(options.column)?;
    output::warn_of_losses(profile, options, "speedscope", &[options.column], &UNITS);
    let column = &profile.schema.columns[options.column];
    // Only weights that are times can be laid on the clock; others go end to end.
    let on_clock = options.timeline
        && profile.schema.timed
        && (column.unit.as_str(), column.decimals) == (Column::NANOSECONDS, 0);
    if on_clock {
        output::name_empty_stacks(profile);
    }
    let mut groups = order::groups(profile, options);
    if groups.is_empty() {
        // speedscope does not open a file with no profiles.
        groups.push(RootGroup { root: StackId::NONE, rows: Vec::new() });
    }
    let file = SpeedscopeWriter::new(profile, options, &groups);
    output::buffered(&mut escape::Json(out), |out| {
        file.write_head(out, &groups)?;
        for (index, group) in groups.iter().enumerate() {
            let name = Value::from(file.group_name(group));
            let comma = if index == 0 { "" } else { "," };
            write!(out, "{comma}\n{{\"name\":{name},\"unit\":\"{}\",", file.unit())?;
            if on_clock { file.write_events(out, group) } else { file.write_samples(out, group) }?;
        }
        Ok(out.write_all(b"\n]}\n")?)
    })
}

struct SpeedscopeWriter<'a> {
    profile: &'a Profile,
    options: &'a WriteOptions,
    /// The frames in order of first use.
    frames: Vec<FrameId>,
    /// Each frame's position in `frames` as text, by id.
    indexes: Vec<String>,
}

impl<'a> SpeedscopeWriter<'a> {
    fn new(profile: &'a Profile, options: &'a WriteOptions, groups: &[RootGroup]) -> Self {
        let tables = &profile.tables;
        let mut indexes = vec![String::new(); tables.frames.values().len()];
        let mut frames = Vec::new();
        let mut path = StackPath::default();
        for &row in groups.iter().flat_map(|group| &group.rows) {
            let shared = path.move_to(tables, profile.rows.samples[row as usize].stack, |_| {});
            for frame in path.stacks[shared..].iter().map(|&stack| tables.stacks.frame(stack)) {
                if indexes[frame.index()].is_empty() {
                    indexes[frame.index()] = frames.len().to_string();
                    frames.push(frame);
                }
            }
        }
        Self { profile, options, frames, indexes }
    }

    fn column(&self) -> &Column {
        &self.profile.schema.columns[self.options.column]
    }

    fn unit(&self) -> &str {
        let unit = self.column().unit.as_str();
        if UNITS[1..].contains(&unit) { unit } else { "none" }
    }

    fn name(&self, frame: FrameId) -> &str {
        &self.profile.tables.texts[self.profile.tables.frames[frame].function]
    }

    fn group_name(&self, group: &RootGroup) -> String {
        let mut roots = Vec::new();
        self.profile.tables.stacks.root_first(group.root, &mut roots);
        match roots.iter().map(|&root| self.name(root)).collect::<Vec<_>>().as_slice() {
            [] => output::title(self.profile, self.options),
            names => names.join(" / "),
        }
    }

    fn weight(&self, row: u32) -> i64 {
        self.profile.rows.values(row as usize)[self.options.column]
    }

    fn total(&self, group: &RootGroup) -> i64 {
        group.rows.iter().map(|&row| self.weight(row)).sum()
    }

    fn write_head(&self, out: &mut impl Write, groups: &[RootGroup]) -> Result<()> {
        let heaviest = (0..groups.len()).rev().max_by_key(|&index| self.total(&groups[index]));
        write!(
            out,
            "{{\"$schema\":\"{}\",\"exporter\":\"stackpipe\",\"name\":{},\
             \"activeProfileIndex\":{},\n\"shared\":{{\"frames\":[",
            super::SCHEMA,
            Value::from(output::title(self.profile, self.options)),
            heaviest.unwrap_or(0),
        )?;
        for (index, &frame) in self.frames.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(out, "{comma}\n{{\"name\":{}", Value::from(self.name(frame)))?;
            let Frame { file, line, .. } = self.profile.tables.frames[frame];
            if !file.is_none() {
                let file = Value::from(&self.profile.tables.texts[file]);
                write!(out, ",\"file\":{file},\"line\":{line}")?;
            }
            out.write_all(b"}")?;
        }
        Ok(out.write_all(b"]},\n\"profiles\":[")?)
    }

    fn write_samples(&self, out: &mut impl Write, group: &RootGroup) -> Result<()> {
        let stack = |&row: &u32| self.profile.rows.samples[row as usize].stack;
        let runs = || group.rows.chunk_by(|a, b| stack(a) == stack(b)).enumerate();
        let decimals = self.column().decimals;
        out.write_all(b"\"type\":\"sampled\",\"startValue\":0,\"endValue\":")?;
        output::write_weight(out, self.total(group), decimals)?;
        out.write_all(b",\"samples\":[")?;
        let mut joined = JoinedFrames::default();
        for (index, run) in runs() {
            out.write_all(if index == 0 { b"\n[" } else { b",\n[" })?;
            let frames = joined.of(&self.profile.tables, stack(&run[0]), &self.indexes, ',');
            out.write_all(frames.as_bytes())?;
            out.write_all(b"]")?;
        }
        out.write_all(b"],\n\"weights\":[")?;
        for (index, run) in runs() {
            out.write_all(if index == 0 { b"" } else { b"," })?;
            output::write_weight(out, run.iter().map(|&row| self.weight(row)).sum(), decimals)?;
        }
        Ok(out.write_all(b"]}")?)
    }

    /// A sample starts at its time, or when the one before it ends if that is later.
    fn write_events(&self, out: &mut impl Write, group: &RootGroup) -> Result<()> {
        let Profile { tables, rows, .. } = self.profile;
        let first = group.rows.first().map_or(0, |&row| rows.samples[row as usize].time);
        write!(out, "\"type\":\"evented\",\"startValue\":{},\"events\":[", first.min(0))?;
        let mut path = StackPath::default();
        let mut changes = Vec::new();
        let mut comma = "";
        let mut move_to = |stack, at: i64| {
            let shared = path.move_to(tables, stack, |left| changes.push(('C', left)));
            changes.extend(path.stacks[shared..].iter().map(|&entered| ('O', entered)));
            changes.drain(..).try_for_each(|(kind, stack)| {
                let frame = &self.indexes[tables.stacks.frame(stack).index()];
                let comma = std::mem::replace(&mut comma, ",");
                write!(out, "{comma}\n{{\"type\":\"{kind}\",\"frame\":{frame},\"at\":{at}}}")
            })
        };
        let mut now = first;
        for &row in &group.rows {
            let sample = &rows.samples[row as usize];
            let weight = self.weight(row);
            // A timer's jitter is no pause, and must not cut a long call into pieces.
            let jitter = if sample.duration == 0 { weight / 2 } else { 0 };
            if sample.time.saturating_sub(now) > jitter {
                move_to(StackId::NONE, now)?;
                now = sample.time;
            }
            move_to(sample.stack, now)?;
            now = now.checked_add(weight).ok_or(Error::Overflow)?;
        }
        move_to(StackId::NONE, now)?;
        Ok(write!(out, "],\"endValue\":{now}}}")?)
    }
}
