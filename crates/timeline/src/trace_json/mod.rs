//! The trace-event JSON that Perfetto and `chrome://tracing` open.
//!
//! States and samples are plain slices, which every viewer knows. Each event is one line, and is
//! written as it comes.

mod ids;
mod lines;

use std::io::Write;

use stackpipe_model::{Ledger, Recording, Result, Tables, Window};

use crate::model::{
    Arrow, Counter, Doing, FactValue, Group, Mark, Moment, SampleTrack, Slice, TimelineSink, Track,
    TrackId, TrackOwner,
};
use ids::Ids;
use lines::{Address, Lines, quoted};

/// A sink that writes trace-event JSON. It writes nothing before its first event, so an input that
/// cannot be opened leaves no output.
pub fn trace_json(out: &mut dyn Write) -> Box<dyn TimelineSink + '_> {
    Box::new(TraceJson {
        out: Lines::new(out),
        ids: Ids::default(),
        processes: Vec::new(),
        threads: Vec::new(),
    })
}

struct TraceJson<'a> {
    out: Lines<'a>,
    ids: Ids,
    /// By group of the current recording.
    processes: Vec<JsonProcess>,
    /// By track of the current recording.
    threads: Vec<JsonThread>,
}

/// The format knows only processes and threads, so each group is a process.
struct JsonProcess {
    pid: u32,
    name: String,
}

struct JsonThread {
    address: Address,
    name: String,
    /// The name with that of its process, as JSON.
    full_name: String,
    sort_index: u32,
    has_slices: bool,
}

impl TimelineSink for TraceJson<'_> {
    fn begin(&mut self, _: &Recording) -> Result<()> {
        self.processes.clear();
        self.threads.clear();
        Ok(())
    }

    fn group(&mut self, group: &Group) -> Result<()> {
        let process = match group {
            Group::Cpus => JsonProcess { pid: self.ids.pid(None), name: "CPUs".into() },
            Group::Process { pid, name } => {
                JsonProcess { pid: self.ids.pid(*pid), name: name.clone() }
            }
        };
        let address = Address { pid: process.pid, tid: 0 };
        self.out.metadata(address, "process_name", "name", &quoted(&process.name))?;
        if matches!(group, Group::Cpus) {
            self.out.metadata(address, "process_sort_index", "sort_index", "-1")?;
        }
        self.processes.push(process);
        Ok(())
    }

    fn track(&mut self, track: &Track) -> Result<()> {
        let process = &self.processes[track.group.0];
        let tid = match track.owner {
            TrackOwner::Cpu(_) => self.ids.tid(None),
            TrackOwner::Thread(tid) => self.ids.tid(tid),
        };
        let address = Address { pid: process.pid, tid };
        self.out.metadata(address, "thread_name", "name", &quoted(&track.name))?;
        let mut sort_index = tid;
        if let TrackOwner::Cpu(cpu) = track.owner {
            sort_index = cpu.into();
            self.out.sort_index(address, sort_index)?;
        }
        self.threads.push(JsonThread {
            address,
            name: track.name.clone(),
            full_name: quoted(&format!("{} {}", process.name, track.name)),
            sort_index,
            has_slices: false,
        });
        Ok(())
    }

    fn slice(&mut self, slice: &Slice) -> Result<()> {
        self.threads[slice.track.0].has_slices = true;
        let name = match slice.doing {
            Doing::Running(_) => r#""Running""#,
            Doing::Ready => r#""Ready""#,
            Doing::Waiting { .. } => r#""Waiting""#,
            Doing::Unknown => r#""Unknown""#,
            Doing::Thread(thread) => &self.threads[thread.0].full_name,
        };
        self.out.begin_slice(self.threads[slice.track.0].address, name, slice.window);
        match slice.doing {
            Doing::Running(cpu) => self.out.arguments([("cpu", itoa::Buffer::new().format(cpu))]),
            Doing::Waiting { reason, waker } => {
                let waker = waker.map_or("null".into(), quoted);
                self.out.arguments([("reason", quoted(reason).as_str()), ("waker", &waker)]);
            }
            _ => {}
        }
        self.out.end()
    }

    fn arrow(&mut self, arrow: &Arrow) -> Result<()> {
        let id = self.ids.next_pair();
        self.begin_arrow_end("s", arrow.from, id);
        self.out.end()?;
        self.begin_arrow_end("f", arrow.to, id);
        // This ties the head to the slice around it.
        self.out.member("bp", r#""e""#);
        self.out.end()
    }

    fn mark(&mut self, mark: &Mark) -> Result<()> {
        if mark.window.duration() == 0 {
            self.begin_mark("i", mark, mark.window.start);
            self.out.member("s", r#""t""#);
            self.out.member("args", &facts_of(mark));
            return self.out.end();
        }
        // Only asynchronous slices may overlap. A local id keeps them with their process.
        let id = format!(r#"{{"local":"{}"}}"#, self.ids.next_pair());
        self.begin_mark("b", mark, mark.window.start);
        self.out.member("id2", &id);
        self.out.member("args", &facts_of(mark));
        self.out.end()?;
        self.begin_mark("e", mark, mark.window.end);
        self.out.member("id2", &id);
        self.out.end()
    }

    fn counter(&mut self, counter: &Counter) -> Result<()> {
        let address = Address { pid: self.processes[counter.group.0].pid, tid: 0 };
        self.out.begin("C", address, &quoted(counter.name));
        self.out.microseconds("ts", counter.time);
        self.out.arguments([(counter.unit, itoa::Buffer::new().format(counter.value))]);
        self.out.end()
    }

    fn samples(&mut self, tracks: &[SampleTrack], tables: &Tables) -> Result<()> {
        let mut frames = Vec::new();
        for SampleTrack { track, samples } in tracks {
            let address = self.address_for_samples(*track)?;
            for (index, sample) in samples.iter().enumerate() {
                // Slices on one track must not overlap.
                let next = samples.get(index + 1).map_or(i64::MAX, |next| next.time);
                let end = sample.time.saturating_add(sample.cpu_time).min(next);
                tables.stacks.root_first(sample.stack, &mut frames);
                let names: Vec<_> = frames
                    .iter()
                    .map(|&frame| &tables.texts[tables.frames[frame].function])
                    .collect();
                let leaf = quoted(names.last().unwrap_or(&"?"));
                self.out.begin_slice(address, &leaf, Window { start: sample.time, end });
                let cpu = sample.cpu.map_or("null".into(), |cpu| cpu.to_string());
                self.out.arguments([("cpu", cpu.as_str()), ("stack", &quoted(&names.join("\n")))]);
                self.out.end()?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Ledger) -> Result<()> {
        self.out.close()
    }
}

impl TraceJson<'_> {
    fn begin_arrow_end(&mut self, phase: &str, moment: Moment, id: u64) {
        self.out.begin(phase, self.threads[moment.track.0].address, r#""wake-up""#);
        self.out.member("cat", r#""wake-up""#);
        self.out.member("id", itoa::Buffer::new().format(id));
        self.out.microseconds("ts", moment.time);
    }

    fn begin_mark(&mut self, phase: &str, mark: &Mark, time: i64) {
        self.out.begin(phase, self.threads[mark.track.0].address, &quoted(&mark.name));
        self.out.member("cat", &quoted(mark.kind.name()));
        self.out.microseconds("ts", time);
    }

    /// Samples would overlap the states of a track, so there they get a track beside it.
    fn address_for_samples(&mut self, track: TrackId) -> Result<Address> {
        let thread = &self.threads[track.0];
        if !thread.has_slices {
            return Ok(thread.address);
        }
        let address = Address { tid: self.ids.tid(None), ..thread.address };
        let name = quoted(&format!("{} samples", thread.name));
        self.out.metadata(address, "thread_name", "name", &name)?;
        self.out.sort_index(thread.address, thread.sort_index)?;
        self.out.sort_index(address, thread.sort_index)?;
        Ok(address)
    }
}

/// The facts of `mark` as an object.
fn facts_of(mark: &Mark) -> String {
    let members = mark.facts.iter().map(|fact| match &fact.value {
        FactValue::Number(number) => format!("{}:{number}", quoted(fact.name)),
        FactValue::Text(text) => format!("{}:{}", quoted(fact.name), quoted(text)),
    });
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}
