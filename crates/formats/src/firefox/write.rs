//! Spells a [`Document`] as JSON. Each table is an object with an array for each of its columns.

use std::cmp::Reverse;
use std::io::{self, Write};

use hashbrown::HashMap;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use stackpipe_model::{Column, Result, StackId, TextId, Window};
use stackpipe_text::escape;

use super::CATEGORIES;
use super::document::{Document, Process, ProcessIndex, Thread};
use crate::output;

/// The first in which threads share their stacks. The viewer upgrades a profile as it loads it.
const FORMAT_VERSION: u32 = 60;
const LIBRARY_RESOURCE: u32 = 1;
const INSTANT_PHASE: u8 = 0;
const INTERVAL_PHASE: u8 = 1;
/// How many threads the viewer shows until the user asks for more.
const VISIBLE_THREADS: usize = 15;

/// An array whose items are made as they are written.
struct Lazy<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Lazy<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// Writes the members of one object, so that no large table is held a second time.
struct Object<'a, W> {
    out: &'a mut W,
    is_empty: bool,
}

impl<W: Write> Object<'_, W> {
    fn write(out: &mut W, members: impl FnOnce(&mut Object<W>) -> Result<()>) -> Result<()> {
        out.write_all(b"{")?;
        members(&mut Object { out, is_empty: true })?;
        Ok(out.write_all(b"}")?)
    }

    fn key(&mut self, key: &str) -> Result<&mut W> {
        write!(self.out, "{}\"{key}\":", if self.is_empty { "" } else { "," })?;
        self.is_empty = false;
        Ok(self.out)
    }

    fn value(&mut self, key: &str, value: impl Serialize) -> Result<()> {
        Ok(serde_json::to_writer(escape::Json(self.key(key)?), &value).map_err(io::Error::from)?)
    }

    fn array(&mut self, key: &str, items: impl Iterator<Item: Serialize> + Clone) -> Result<()> {
        self.value(key, Lazy(items))
    }

    fn object(&mut self, key: &str, fill: impl FnOnce(&mut Object<W>) -> Result<()>) -> Result<()> {
        Self::write(self.key(key)?, fill)
    }
}

/// Gives each distinct value the next row of a table.
struct Numbering<T> {
    values: Vec<T>,
    rows: HashMap<T, usize>,
}

impl<T: Copy + Eq + std::hash::Hash> FromIterator<T> for Numbering<T> {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        let mut numbering = Self { values: Vec::new(), rows: HashMap::new() };
        for value in all {
            if numbering.rows.try_insert(value, numbering.values.len()).is_ok() {
                numbering.values.push(value);
            }
        }
        numbering
    }
}

fn milliseconds(nanoseconds: i64) -> f64 {
    nanoseconds as f64 / 1e6
}

/// A column of a table in which every row has `value`.
fn same<T: Clone>(value: T, rows: usize) -> impl Iterator<Item = T> + Clone {
    std::iter::repeat_n(value, rows)
}

/// The empty stack has no row.
fn stack_row(stack: StackId) -> Option<u32> {
    stack.0.checked_sub(1)
}

impl Document {
    /// Writes the profile.
    pub fn write(mut self, out: &mut dyn Write) -> Result<()> {
        self.add_missing_threads();
        for thread in &mut self.threads {
            thread.samples.sort_by_key(|sample| sample.time);
            thread.markers.sort_by_key(|(window, _)| window.start);
        }
        let payloads = &self.markers.payloads;
        let payloads = (1..payloads.count() as u32).map(|id| &payloads[TextId(id)]);
        let payloads =
            payloads.map(serde_json::from_str).collect::<serde_json::Result<Vec<&RawValue>>>();
        let payloads = payloads.map_err(io::Error::from)?;
        let modules: Numbering<_> = self.stacks.functions.iter().map(|it| it.module).collect();
        output::buffered(out, |out| {
            out.write_all(super::SIGNATURE)?;
            let profile = &mut Object { out, is_empty: false };
            profile.array("libs", modules.values.iter().map(|&name| self.library(name)))?;
            profile.value("meta", self.meta())?;
            profile.object("shared", |shared| self.write_shared(shared, &modules))?;
            let with_memory = self.processes.iter().filter(|process| !process.memory.is_empty());
            profile.array("counters", with_memory.map(memory_counter))?;
            let out = profile.key("threads")?;
            for (index, thread) in self.threads.iter().enumerate() {
                out.write_all(if index == 0 { b"[" } else { b"," })?;
                Object::write(out, |object| self.write_thread(object, thread, &payloads))?;
            }
            Ok(out.write_all(b"]}\n")?)
        })
    }

    /// The viewer opens no profile without a thread, and ties each counter to one.
    fn add_missing_threads(&mut self) {
        if self.processes.is_empty() {
            self.add_process("Unknown process", None);
        }
        for index in 0..self.processes.len() {
            if self.processes[index].first_thread.is_none() {
                self.add_thread(ProcessIndex(index), "Unknown thread", None);
            }
        }
    }

    /// It has no id, so no symbol server is asked for it.
    fn library(&self, name: TextId) -> Value {
        let name = &self.strings[name];
        json!({
            "name": name, "path": name, "debugName": name, "debugPath": name,
            "arch": "", "breakpadId": "", "codeId": null,
        })
    }

    fn meta(&self) -> Value {
        let categories = CATEGORIES
            .map(|(name, color)| json!({"name": name, "color": color, "subcategories": ["Other"]}));
        let schemas = self.markers.schemas.iter().map(|it| it.to_json(&self.overview_kinds));
        let axis = self.axis();
        let busiest = self.busiest_threads();
        json!({
            "product": self.title,
            "importedFrom": "stackpipe",
            "preprocessedProfileVersion": FORMAT_VERSION,
            "version": 24,
            "processType": 0,
            "stackwalk": 1,
            "symbolicated": true,
            "usesOnlyOneStackType": true,
            "sourceCodeIsNotOnSearchfox": true,
            "interval": milliseconds(self.interval_ns),
            "startTime": milliseconds(self.start_unix_ns.unwrap_or(0)),
            "profilingStartTime": milliseconds(axis.start),
            "profilingEndTime": milliseconds(axis.end),
            "sampleUnits": {"time": "ms", "eventDelay": "ms", "threadCPUDelta": "ns"},
            "initialVisibleThreads": busiest,
            "initialSelectedThreads": busiest[..1],
            "categories": categories,
            "markerSchema": Vec::from_iter(schemas),
        })
    }

    /// The viewer counts time from the start of its axis. That is time 0, so that its times are
    /// those of the other tools, unless more than half of the axis would then be empty.
    fn axis(&self) -> Window {
        let samples = self.threads.iter().flat_map(|thread| &thread.samples).map(|it| it.time);
        let markers = self.threads.iter().flat_map(|thread| &thread.markers);
        let markers = markers.flat_map(|(window, _)| [window.start, window.end]);
        let memory = self.processes.iter().flat_map(|process| &process.memory).map(|it| it.0);
        let times = samples.chain(markers).chain(memory);
        let first = times.clone().min().unwrap_or(0);
        let end = times.max().unwrap_or(0).saturating_add(self.interval_ns);
        Window { start: if first > end / 2 { first } else { first.min(0) }, end }
    }

    /// The heaviest first. Threads without samples are among them only if no thread has any.
    fn busiest_threads(&self) -> Vec<usize> {
        let has_samples = self.threads.iter().any(|thread| !thread.samples.is_empty());
        let mut busiest: Vec<_> = (0..self.threads.len()).collect();
        busiest.retain(|&index| !has_samples || !self.threads[index].samples.is_empty());
        busiest.sort_by_cached_key(|&index| {
            let Thread { samples, markers, .. } = &self.threads[index];
            let weight: i128 = samples.iter().map(|sample| i128::from(sample.weight).abs()).sum();
            Reverse((weight, markers.len()))
        });
        busiest.truncate(VISIBLE_THREADS);
        busiest
    }

    fn write_shared(
        &self,
        shared: &mut Object<impl Write>,
        modules: &Numbering<TextId>,
    ) -> Result<()> {
        let strings = (0..self.strings.count() as u32).map(|id| &self.strings[TextId(id)]);
        shared.array("stringArray", strings)?;
        shared.object("resourceTable", |table| {
            let rows = modules.values.len();
            table.value("length", rows)?;
            table.array("lib", 0..rows)?;
            table.array("name", modules.values.iter().map(|name| name.0))?;
            table.array("host", same((), rows))?;
            table.array("type", same(LIBRARY_RESOURCE, rows))
        })?;
        self.write_functions(shared, modules)?;
        self.write_frames(shared, modules)?;
        shared.object("stackTable", |table| {
            let stacks = &self.stacks.stacks;
            let ids = (1..stacks.count() as u32).map(StackId);
            table.value("length", ids.len())?;
            table.array("frame", ids.clone().map(|stack| stacks.frame(stack).0))?;
            table.array("prefix", ids.map(|stack| stack_row(stacks.caller(stack))))
        })
    }

    fn write_functions(
        &self,
        shared: &mut Object<impl Write>,
        modules: &Numbering<TextId>,
    ) -> Result<()> {
        let functions = self.stacks.functions.iter();
        let files = functions.clone().map(|function| function.file);
        let files: Numbering<_> = files.filter(|file| !file.is_none()).collect();
        shared.object("sources", |table| {
            table.value("length", files.values.len())?;
            table.array("uuid", same((), files.values.len()))?;
            table.array("filename", files.values.iter().map(|file| file.0))
        })?;
        shared.object("funcTable", |table| {
            let rows = functions.len();
            let resource = |module: TextId| match module.is_none() {
                true => -1,
                false => modules.rows[&module] as i64,
            };
            table.value("length", rows)?;
            table.array("name", functions.clone().map(|function| function.name.0))?;
            table.array("resource", functions.clone().map(|it| resource(it.module)))?;
            table.array("source", functions.clone().map(|it| files.rows.get(&it.file)))?;
            table.array("isJS", same(false, rows))?;
            table.array("relevantForJS", same(false, rows))?;
            table.array("lineNumber", same((), rows))?;
            table.array("columnNumber", same((), rows))
        })
    }

    fn write_frames(
        &self,
        shared: &mut Object<impl Write>,
        modules: &Numbering<TextId>,
    ) -> Result<()> {
        let frames = self.stacks.frames.iter();
        let function = |index: u32| &self.stacks.functions[index as usize];
        // The viewer marks a frame as inlined only if it can name the symbol that holds it.
        let inlined = frames.clone().filter(|frame| frame.inline_depth > 0);
        let symbols: Numbering<_> = inlined.map(|frame| frame.outer_function).collect();
        shared.object("nativeSymbols", |table| {
            let functions = symbols.values.iter().map(|&index| function(index));
            let rows = functions.len();
            table.value("length", rows)?;
            table.array("name", functions.clone().map(|function| function.name.0))?;
            table.array("libIndex", functions.map(|function| modules.rows[&function.module]))?;
            table.array("address", 0..rows)?;
            table.array("functionSize", same((), rows))
        })?;
        shared.object("frameTable", |table| {
            let rows = frames.len();
            let symbol = frames.clone().map(|frame| symbols.rows.get(&frame.outer_function));
            table.value("length", rows)?;
            table.array("func", frames.clone().map(|frame| frame.function))?;
            table.array("line", frames.clone().map(|it| (it.line > 0).then_some(it.line)))?;
            table.array("inlineDepth", frames.clone().map(|frame| frame.inline_depth))?;
            table.array("nativeSymbol", symbol)?;
            table
                .array("category", frames.clone().map(|it| function(it.function).category as u8))?;
            table.array("subcategory", same(0, rows))?;
            table.array("address", same(-1, rows))?;
            table.array("innerWindowID", same(0, rows))?;
            table.array("column", same((), rows))
        })
    }

    fn write_thread(
        &self,
        object: &mut Object<impl Write>,
        thread: &Thread,
        payloads: &[&RawValue],
    ) -> Result<()> {
        let process = &self.processes[thread.process.0];
        let markers = thread.markers.iter();
        object.value("name", &thread.name)?;
        object.value("tid", &thread.tid)?;
        object.value("processName", &process.name)?;
        object.value("pid", &process.pid)?;
        object.value("processType", "default")?;
        // A main thread would take its process's place, and hide the name of that.
        object.value("isMainThread", false)?;
        let mut schemas = markers.clone().map(|(_, id)| &self.markers.schemas[id.schema as usize]);
        object
            .value("showMarkersInTimeline", schemas.any(|it| it.is_among(&self.overview_kinds)))?;
        object.value("processStartupTime", 0)?;
        object.value("processShutdownTime", ())?;
        // The viewer would take any time before the first sample for one whose samples were lost.
        object.value(
            "registerTime",
            thread.samples.first().map_or(0.0, |it| milliseconds(it.time)),
        )?;
        object.value("unregisterTime", ())?;
        object.array("pausedRanges", same((), 0))?;
        object.object("samples", |table| self.write_samples(table, thread))?;
        object.object("markers", |table| {
            let windows = markers.clone().map(|&(window, _)| window);
            let ids = markers.map(|&(_, id)| id);
            let end = |window: Window| (window.duration() > 0).then(|| milliseconds(window.end));
            let phase = |window| end(window).map_or(INSTANT_PHASE, |_| INTERVAL_PHASE);
            table.value("length", windows.len())?;
            table.array("startTime", windows.clone().map(|window| milliseconds(window.start)))?;
            table.array("endTime", windows.clone().map(end))?;
            table.array("phase", windows.map(phase))?;
            table.array("name", ids.clone().map(|id| id.name.0))?;
            table.array("category", ids.clone().map(|id| id.category as u8))?;
            table.array("data", ids.map(|id| payloads[id.payload.index() - 1]))
        })
    }

    fn write_samples(&self, table: &mut Object<impl Write>, thread: &Thread) -> Result<()> {
        let (weight_type, decimals) = match self.weight.unit.as_str() {
            Column::NANOSECONDS => ("tracing-ms", self.weight.decimals + 6),
            Column::BYTES => ("bytes", self.weight.decimals),
            _ => ("samples", self.weight.decimals),
        };
        let samples = thread.samples.iter();
        let weights = samples.clone().map(|sample| sample.weight);
        table.value("length", samples.len())?;
        table.array("time", samples.clone().map(|sample| milliseconds(sample.time)))?;
        table.array("stack", samples.clone().map(|sample| stack_row(sample.stack)))?;
        table.value("weightType", weight_type)?;
        match decimals {
            0 => table.array("weight", weights)?,
            _ => {
                table.array("weight", weights.map(|it| it as f64 / 10f64.powi(decimals as i32)))?
            }
        }
        if samples.clone().any(|sample| sample.cpu_ns.is_some()) {
            table.array("threadCPUDelta", samples.map(|sample| sample.cpu_ns))?;
        }
        Ok(())
    }
}

/// The viewer adds up changes, and draws their sum.
fn memory_counter(process: &Process) -> impl Serialize {
    let held = process.memory.iter().map(|&(_, bytes)| bytes);
    let before = [0].into_iter().chain(held.clone());
    let times: Vec<_> = process.memory.iter().map(|&(time, _)| milliseconds(time)).collect();
    let changes: Vec<_> =
        held.zip(before).map(|(now, before)| now.saturating_sub(before)).collect();
    json!({
        "name": "Committed memory",
        "category": "Memory",
        "description": "What the process committed during the recording, and still holds",
        "pid": process.pid,
        "mainThreadIndex": process.first_thread,
        "samples": {"length": times.len(), "time": times, "count": changes},
    })
}
