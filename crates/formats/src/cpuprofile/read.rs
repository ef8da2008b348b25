//! Turns V8's profiles into samples. As in Chrome's DevTools, a sample lasts until the next one.

use std::io::Read;

use hashbrown::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use stackpipe_model::{
    Column, Frame, FrameId, FrameKind, Ledger, Module, Profile, Result, Sample, Tables, limits,
    module_name,
};

use super::v8::{CallFrame, Node, NodeSample, ThreadProfile, nanoseconds};
use super::{invalid, nested, recording};
use crate::ReadOptions;
use crate::call_nodes::CallNodes;
use crate::collect::{self, ProfileCollector, WholeText};
use crate::json;
use crate::labels::{self, Value};
use crate::namesakes::{FunctionInFile, qualified_names};

const ROOT: &str = "(root)";

/// A `.cpuprofile` in either form, a chunk of one, or the object around a recording.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct CpuProfile<'a> {
    #[serde(borrow, deserialize_with = "json::table")]
    pub(super) nodes: Vec<Node<'a>>,
    #[serde(deserialize_with = "json::of_samples")]
    pub(super) samples: Vec<i64>,
    start_time: f64,
    #[serde(deserialize_with = "json::of_samples")]
    time_deltas: Vec<f64>,
    /// The older form has these in place of `nodes` and `timeDeltas`.
    #[serde(borrow)]
    head: Option<&'a RawValue>,
    #[serde(deserialize_with = "json::of_samples")]
    timestamps: Vec<f64>,
    #[serde(borrow)]
    trace_events: Option<&'a RawValue>,
    /// The answer to the inspector's `Profiler.stop`, if all of it was saved.
    #[serde(borrow)]
    profile: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recording<'a> {
    #[serde(borrow)]
    trace_events: &'a RawValue,
}

impl<'a> CpuProfile<'a> {
    pub(super) fn into_profile(self) -> Result<ThreadProfile<'a>> {
        let nodes = self.head.map_or(Ok(self.nodes), nested::nodes)?;
        let mut profile = ThreadProfile { nodes, ..ThreadProfile::default() };
        if profile.nodes.is_empty() {
            return Err(invalid("it has no nodes"));
        }
        if let Some(&first) = self.timestamps.first() {
            // The older form gives its start in whole seconds.
            profile.start = first;
            let later = self.timestamps.windows(2).map(|pair| pair[1] - pair[0]);
            // One more time, that of the end, can follow.
            let deltas: Vec<_> = [0.0].into_iter().chain(later).take(self.samples.len()).collect();
            profile.add_samples(&self.samples, &deltas)?;
        } else if !self.time_deltas.is_empty() {
            profile.start = self.start_time;
            profile.add_samples(&self.samples, &self.time_deltas)?;
        } else if profile.nodes.iter().all(|node| node.hit_count == 0) && !self.samples.is_empty() {
            return Err(invalid("its samples have no times"));
        }
        Ok(profile)
    }
}

pub(super) fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let whole = WholeText::read(input, options)?;
    let mut ledger = Ledger::default();
    ledger.warnings.extend(whole.warning());
    let threads = profiles(&whole.text, &mut ledger)?;
    let is_timed = threads.iter().any(|thread| !thread.samples.is_empty());
    let mut collector = ProfileCollector::of_samples(options.grain);
    let Profile { schema, tables, .. } = &mut collector.profile;
    schema.timed = is_timed;
    schema.columns.extend(is_timed.then(|| Column::new("time", Column::NANOSECONDS)));
    let trees = call_trees(tables, &threads, &mut ledger)?;
    collector.profile.ledger = ledger;
    let start = threads.iter().map(|thread| thread.start).fold(f64::INFINITY, f64::min);
    for (thread, mut tree) in threads.into_iter().zip(trees) {
        if is_timed {
            add_samples(&mut collector, thread, &mut tree, start)?;
        } else {
            add_hit_counts(&mut collector, &thread, &mut tree)?;
        }
    }
    Ok(collector.finish("the V8 profile has no samples"))
}

fn profiles<'a>(json: &'a str, ledger: &mut Ledger) -> Result<Vec<ThreadProfile<'a>>> {
    if json.trim_start().starts_with('[') {
        return recording::profiles(json, ledger);
    }
    let parsed = serde_json::from_str::<CpuProfile>(json);
    let events = match &parsed {
        Ok(file) => file.trace_events,
        // The other fields of a recording need not be those of a profile.
        Err(_) => serde_json::from_str(json).ok().map(|file: Recording| file.trace_events),
    };
    if let Some(events) = events {
        return recording::profiles(events.get(), ledger);
    }
    let mut file = parsed.map_err(invalid)?;
    if let Some(inner) = file.profile {
        file = serde_json::from_str(inner.get()).map_err(invalid)?;
    }
    Ok(vec![file.into_profile()?])
}

fn add_samples(
    collector: &mut ProfileCollector,
    mut thread: ThreadProfile,
    tree: &mut CallNodes,
    start: f64,
) -> Result<()> {
    let ids = [(labels::PID, thread.pid), (labels::TID, thread.tid)];
    let ids = ids.into_iter().filter_map(|(key, id)| Some((key, Value::Number(id?.into(), ""))));
    let names = [
        (labels::PROCESS, Value::Text(&thread.process_name)),
        (labels::THREAD, Value::Text(&thread.thread_name)),
    ];
    let origin = labels::sample(&mut collector.profile.tables, ids.chain(names));
    thread.samples.sort_by(|a, b| a.time.total_cmp(&b.time));
    let time_of = |sample: &NodeSample| nanoseconds(sample.time - start);
    let (Some(first), Some(last)) = (thread.samples.first(), thread.samples.last()) else {
        return Ok(());
    };
    // The last sample gets the mean, since a profile can end long after its thread last ran.
    let mean = (time_of(last) - time_of(first)) / (thread.samples.len() as i64 - 1).max(1);
    let end = time_of(last).saturating_add(mean).min(limits::TIME_NS);
    let ends = thread.samples[1..].iter().map(time_of).chain([end]);
    for (sample, end) in thread.samples.iter().zip(ends) {
        let stack = tree.stack(&mut collector.profile.tables.stacks, sample.node)?;
        let time = time_of(sample);
        collector.add(Sample { stack, time, ..origin }, &[1.into(), (end - time).into()])?;
    }
    let schema = &mut collector.profile.schema;
    schema.duration_ns = schema.duration_ns.max(end);
    Ok(())
}

fn add_hit_counts(
    collector: &mut ProfileCollector,
    thread: &ThreadProfile,
    tree: &mut CallNodes,
) -> Result<()> {
    for node in thread.nodes.iter().filter(|node| node.hit_count > 0) {
        let stack = tree.stack(&mut collector.profile.tables.stacks, node.id)?;
        collector.add(Sample { stack, ..Sample::default() }, &[node.hit_count.into()])?;
    }
    Ok(())
}

/// The call tree of each of `threads`.
fn call_trees(
    tables: &mut Tables,
    threads: &[ThreadProfile],
    ledger: &mut Ledger,
) -> Result<Vec<CallNodes>> {
    let nodes = threads.iter().flat_map(|thread| &thread.nodes);
    let frames: Vec<_> = nodes.map(|node| frame(tables, &node.call_frame)).collect();
    let mut frames = keep_namesakes_apart(tables, frames).into_iter();
    let mut trees = Vec::new();
    for thread in threads {
        let mut parents = HashMap::new();
        for node in &thread.nodes {
            parents.extend(node.children.iter().map(|&child| (child, node.id)));
        }
        let mut tree = CallNodes::default();
        for (node, frame) in thread.nodes.iter().zip(frames.by_ref()) {
            tree.add(node.id, frame, node.parent.or(parents.get(&node.id).copied()))?;
        }
        let callers = thread.nodes.iter().filter_map(|node| node.parent);
        for id in callers.chain(thread.samples.iter().map(|sample| sample.node)) {
            if !tree.has(id) {
                ledger
                    .unread("the profile lacks some nodes of its call tree; each is shown as `?`");
                tree.add(id, collect::frame(tables, "?"), parents.get(&id).copied())?;
            }
        }
        trees.push(tree);
    }
    Ok(trees)
}

/// `script!function`, or only the name for what has no script, such as `(garbage collector)`.
fn frame(tables: &mut Tables, call: &CallFrame) -> FrameId {
    let from_one = |number: Option<i64>| u32::try_from(number?.checked_add(1)?).ok();
    let line = from_one(call.line_number).unwrap_or(0);
    let function = match (&*call.function_name.0, from_one(call.column_number)) {
        (ROOT, _) => return FrameId::NONE,
        ("", _) if line == 0 => tables.texts.intern("(anonymous)"),
        ("", None | Some(0)) => tables.texts.intern(&format!("(anonymous:{line})")),
        ("", Some(column)) => tables.texts.intern(&format!("(anonymous:{line}:{column})")),
        (name, _) => tables.texts.intern(name),
    };
    let url = call.url.0.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
    if url.is_empty() {
        let kind = if line == 0 { FrameKind::Native } else { FrameKind::Managed };
        return tables.frames.intern(Frame { line, ..Frame::named(kind, function) });
    }
    let name = tables.texts.intern(module_name(url));
    let path = tables.texts.intern(url);
    let module = tables.modules.intern(Module { name, path, ..Module::default() });
    let kind = FrameKind::Managed;
    tables.frames.intern(Frame { kind, module, function, file: path, line, ..Frame::default() })
}

/// Many scripts are called `index.js`. Functions of one name in two of them get their folders.
fn keep_namesakes_apart(tables: &mut Tables, frames: Vec<FrameId>) -> Vec<FrameId> {
    let describe = |(id, frame): (FrameId, &Frame)| {
        (id, tables.frame_name(frame, Default::default()), tables.texts[frame.file].to_owned())
    };
    let described: Vec<_> = tables.frames.iter().map(describe).collect();
    let qualified =
        qualified_names(described.iter().map(|(_, name, file)| FunctionInFile { name, file }));
    let mut renamed = HashMap::new();
    for (id, name, file) in &described {
        let Some(whole) = qualified.get(&FunctionInFile { name, file }) else { continue };
        let frame = tables.frames[*id];
        let module_bytes = name.len() - tables.texts[frame.function].len();
        let function = tables.texts.intern(&whole[module_bytes..]);
        renamed.insert(*id, tables.frames.intern(Frame { function, ..frame }));
    }
    frames.into_iter().map(|frame| renamed.get(&frame).copied().unwrap_or(frame)).collect()
}
