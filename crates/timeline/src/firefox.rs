//! The timeline for the Firefox Profiler. States and marks both become markers.
//!
//! The format lists each thread's samples and markers together, so all is held to the end. The
//! viewer holds it all too, so the number of markers is limited.

use std::collections::BTreeMap;
use std::io::Write;

use stackpipe_formats::firefox::{
    Category, Document, FieldValue, Marker, MarkerId, ProcessIndex, ThreadIndex, ThreadSample,
};
use stackpipe_model::{
    Column, Ledger, Locations, Note, NoteKind, Origin, Recording, Result, Setting, Tables, Window,
    units,
};

use crate::model::{
    Arrow, Counter, Doing, FactValue, Group, Mark, MarkKind, SampleTrack, Slice, TimelineSink,
    Track, TrackOwner,
};

/// Of more states, the shortest are left out.
const MOST_STATES: usize = 500_000;
/// Of more marks of one kind, the last are left out.
const MOST_MARKS: usize = 200_000;

/// The kinds of markers for a thread that runs, and for a CPU that runs one.
const RUNNING: &str = "running";
const BUSY: &str = "busy";

/// A sink that writes a Firefox profile.
pub fn firefox(out: &mut dyn Write) -> Box<dyn TimelineSink + '_> {
    Box::new(Firefox {
        out,
        document: new_document(),
        origin: None,
        processes: Vec::new(),
        threads: Vec::new(),
        states: Vec::new(),
        shortest_state_ns: 0,
        mark_counts: BTreeMap::new(),
        intervals: None,
    })
}

fn new_document() -> Document {
    Document::new(Column::new("samples", Column::COUNT))
}

struct Firefox<'a> {
    out: &'a mut dyn Write,
    document: Document,
    /// Of all recordings so far.
    origin: Option<Origin>,
    /// By group of the current recording, with its name.
    processes: Vec<(ProcessIndex, String)>,
    /// By track of the current recording, with its name after that of its process.
    threads: Vec<(ThreadIndex, String)>,
    states: Vec<State>,
    shortest_state_ns: i64,
    /// By the name of their kind, those that were left out included.
    mark_counts: BTreeMap<&'static str, usize>,
    /// The least and the most CPU time that one sample stands for.
    intervals: Option<(i64, i64)>,
}

struct State {
    thread: ThreadIndex,
    window: Window,
    marker: MarkerId,
}

impl TimelineSink for Firefox<'_> {
    fn locations(&self) -> Locations {
        Locations::Exact
    }

    fn begin(&mut self, recording: &Recording) -> Result<()> {
        self.processes.clear();
        self.threads.clear();
        // Each recording's times count from its own start.
        self.document.start_unix_ns = recording.start_unix_ns.filter(|_| self.origin.is_none());
        self.origin =
            self.origin.take().into_iter().chain([recording.origin()]).reduce(Origin::and);
        Ok(())
    }

    fn group(&mut self, group: &Group) -> Result<()> {
        let (name, pid) = match group {
            Group::Cpus => ("CPUs", None),
            Group::Process { pid, name } => (name.as_str(), *pid),
        };
        self.processes.push((self.document.add_process(name, pid), name.into()));
        Ok(())
    }

    fn track(&mut self, track: &Track) -> Result<()> {
        let (process, process_name) = &self.processes[track.group.0];
        let tid = match track.owner {
            TrackOwner::Cpu(_) => None,
            TrackOwner::Thread(tid) => tid,
        };
        let thread = self.document.add_thread(*process, &track.name, tid);
        self.threads.push((thread, format!("{process_name} {}", track.name)));
        Ok(())
    }

    fn slice(&mut self, slice: &Slice) -> Result<()> {
        if slice.window.duration() < self.shortest_state_ns {
            return Ok(());
        }
        let marker = self.describe_state(slice.doing);
        self.states.push(State {
            thread: self.threads[slice.track.0].0,
            window: slice.window,
            marker,
        });
        while self.states.len() > MOST_STATES && self.shortest_state_ns < i64::MAX {
            self.shortest_state_ns = self.shortest_state_ns.saturating_mul(2).max(1000);
            self.states.retain(|state| state.window.duration() >= self.shortest_state_ns);
        }
        Ok(())
    }

    /// The format has no arrows. A wait names its waker.
    fn arrow(&mut self, _: &Arrow) -> Result<()> {
        Ok(())
    }

    fn mark(&mut self, mark: &Mark) -> Result<()> {
        let count = self.mark_counts.entry(mark.kind.name()).or_default();
        *count += 1;
        if *count > MOST_MARKS {
            return Ok(());
        }
        let mut name = mark.name.as_str();
        let mut fields = Vec::new();
        // Each name is a row of the marker chart, and methods are too many for that.
        if let (MarkKind::Jit, Some((first_word, method))) = (mark.kind, name.split_once(' ')) {
            name = first_word;
            fields.push(("method", FieldValue::Text(method)));
        }
        fields.extend(mark.facts.iter().map(|fact| match &fact.value {
            FactValue::Number(number) => (fact.name, FieldValue::Number(*number)),
            FactValue::Text(path) if fact.name == "file" => (fact.name, FieldValue::Path(path)),
            FactValue::Text(text) => (fact.name, FieldValue::Text(text)),
        }));
        let marker = self.document.describe(&Marker {
            name,
            kind: mark.kind.name(),
            category: category_of(mark.kind),
            fields: &fields,
        });
        self.document.add_marker(self.threads[mark.track.0].0, mark.window, marker);
        Ok(())
    }

    fn counter(&mut self, counter: &Counter) -> Result<()> {
        self.document.add_memory(self.processes[counter.group.0].0, counter.time, counter.value);
        Ok(())
    }

    fn samples(&mut self, tracks: &[SampleTrack], tables: &Tables) -> Result<()> {
        for sample in tracks.iter().flat_map(|track| &track.samples) {
            let interval = sample.cpu_time / sample.count.max(1);
            let (least, most) = self.intervals.unwrap_or((interval, interval));
            self.intervals = Some((least.min(interval), most.max(interval)));
        }
        let samples = tracks.iter().flat_map(|track| {
            let thread = self.threads[track.track.0].0;
            track.samples.iter().map(move |it| {
                let cpu_ns = Some(it.cpu_time);
                (thread, ThreadSample { time: it.time, stack: it.stack, weight: it.count, cpu_ns })
            })
        });
        self.document.add_samples(tables, samples);
        Ok(())
    }

    fn finish(&mut self, ledger: &mut Ledger) -> Result<()> {
        ledger.warnings.extend(self.losses());
        let mut document = std::mem::replace(&mut self.document, new_document());
        document.title = self.origin.as_ref().and_then(Origin::describe).unwrap_or("Trace".into());
        document.overview_kinds = vec![MarkKind::Collection.name(), BUSY];
        match self.intervals {
            Some((least, most)) if least != most => document.weigh_by_cpu_time(),
            Some((interval, _)) => document.interval_ns = interval.max(1),
            // Without samples, the tracks of threads would be blank.
            None => document.overview_kinds.push(RUNNING),
        }
        for State { thread, window, marker } in std::mem::take(&mut self.states) {
            document.add_marker(thread, window, marker);
        }
        document.write(self.out)
    }
}

impl Firefox<'_> {
    fn describe_state(&mut self, doing: Doing) -> MarkerId {
        let cpu_name;
        let (name, kind, category, fields) = match doing {
            Doing::Running(cpu) => {
                cpu_name = format!("CPU {cpu}");
                let fields = vec![("cpu", FieldValue::Text(&cpu_name))];
                ("Running", RUNNING, Category::Running, fields)
            }
            Doing::Thread(track) => {
                let fields = vec![("thread", FieldValue::Text(&self.threads[track.0].1))];
                ("Busy", BUSY, Category::Running, fields)
            }
            Doing::Waiting { reason, waker } => {
                let mut fields = vec![("reason", FieldValue::Text(reason))];
                fields.extend(waker.map(|waker| ("waker", FieldValue::Text(waker))));
                ("Waiting", "waiting", Category::Blocked, fields)
            }
            Doing::Ready => ("Ready", "ready", Category::Ready, Vec::new()),
            Doing::Unknown => ("Unknown", "unknown", Category::Other, Vec::new()),
        };
        self.document.describe(&Marker { name, kind, category, fields: &fields })
    }

    fn losses(&self) -> Vec<Note> {
        let mut losses = Vec::new();
        if self.shortest_state_ns > 0 {
            let shortest = units::duration(self.shortest_state_ns);
            losses.push(format!("the runs and waits that are shorter than {shortest}"));
        }
        for (kind, &count) in self.mark_counts.iter().filter(|(_, count)| **count > MOST_MARKS) {
            let left_out = units::count((count - MOST_MARKS) as u64);
            losses.push(format!("the last {left_out} {kind} marks"));
        }
        let note = |loss| {
            NoteKind::FormatLoss
                .note(format!("so that a browser can open the profile, it lacks {loss}"))
                .advise(Setting::Process.to("NAME").so("for all of one process"))
                .advise(Setting::End.to("TIME").so("for all of a shorter time"))
        };
        losses.into_iter().map(note).collect()
    }
}

fn category_of(kind: MarkKind) -> Category {
    match kind {
        MarkKind::Collection => Category::Gc,
        MarkKind::Jit => Category::Jit,
        MarkKind::Disk | MarkKind::HardFault | MarkKind::ImageLoad => Category::Io,
        MarkKind::Exception | MarkKind::Request | MarkKind::Event => Category::Program,
    }
}
