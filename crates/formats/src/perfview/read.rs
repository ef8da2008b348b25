//! What the XML and the JSON form share: frames, and samples with a time and a metric.

use std::io::Read;

use stackpipe_model::{
    Decimal, Frame, FrameId, FrameKind, Module, Profile, Result, Sample, StackId, Tables,
    file_name, limits,
};
use stackpipe_text::Cause;

use super::roots::RootReader;
use super::{MILLISECOND_PLACES, json, xml};
use crate::ReadOptions;
use crate::collect::{self, ProfileCollector, WholeText, in_unit};

/// A sample as the file has it. `S` stands for its stack.
pub(super) struct SavedSample<S> {
    pub(super) stack: S,
    time: Option<i64>,
    metric: Decimal,
}

impl<S> SavedSample<S> {
    /// From the texts of `Time` and `Metric`.
    pub(super) fn parse(
        stack: S,
        time: Option<&str>,
        metric: Option<&str>,
    ) -> std::result::Result<Self, Cause> {
        let time = time.map(|time| Decimal::parse_scaled(time.trim(), MILLISECOND_PLACES, 0));
        let time =
            time.transpose()?.map(|time| time.digits.clamp(-limits::TIME_NS, limits::TIME_NS));
        let metric = metric.map_or(Ok(1.into()), |metric| Decimal::parse(metric.trim()))?;
        Ok(Self { stack, time, metric })
    }

    pub(super) fn with_stack<T>(self, stack: T) -> SavedSample<T> {
        SavedSample { stack, time: self.time, metric: self.metric }
    }
}

pub(super) fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let whole = WholeText::read(input, options)?;
    let mut saved = Tables::default();
    let samples = if whole.text.trim_start().starts_with('{') {
        json::samples(&whole.text, &mut saved)?
    } else {
        xml::samples(&whole.text, &mut saved)?
    };
    let mut collector = ProfileCollector::of_samples(options.grain);
    collector.profile.ledger.warnings.extend(whole.warning());
    drop(whole);
    let last_time = samples.iter().filter_map(|sample| sample.time).max();
    collector.profile.schema.timed = last_time.is_some();
    collector.profile.schema.duration_ns = last_time.unwrap_or(0).max(0);
    let mut roots = RootReader::new(&saved);
    for SavedSample::<StackId> { stack, time, metric } in samples {
        let sample = roots.sample(&mut collector.profile.tables, stack);
        collector.add(Sample { time: time.unwrap_or(0), ..sample }, &[metric])?;
    }
    in_unit(collector.finish("the PerfView file has no samples"), options.unit.as_deref())
}

/// The frame called `name`. As in PerfView, the folder in `folder\module!function` is hidden.
pub(super) fn frame(tables: &mut Tables, name: &str) -> FrameId {
    let is_path = |path: &str| path.starts_with(['\\', '/']) || path.get(1..3) == Some(":\\");
    let Some((path, function)) = name.split_once('!').filter(|(path, _)| is_path(path)) else {
        return collect::frame(tables, name);
    };
    let name = tables.texts.intern(file_name(path));
    let path = tables.texts.intern(path);
    let module = tables.modules.intern(Module { name, path, ..Module::default() });
    let function = tables.texts.intern(function);
    tables.frames.intern(Frame { kind: FrameKind::Unknown, module, function, ..Frame::default() })
}
