//! Timelines in the trace-event JSON that Perfetto and `chrome://tracing` open.
//!
//! Everything is a plain slice, which every viewer knows. Slices are written as they are settled,
//! so memory does not grow with them.

use std::collections::BTreeMap;
use std::io::Write;

use hashbrown::{HashMap, HashSet};
use serde_json::{Value, json};
use stackpipe_model::{
    EventBatch, Events, NameStyle, Needs, ProcessId, Profile, Result, Selected, StackId, Tables,
    ThreadId, Window, units,
};
use stackpipe_scheduling::{NO_WAKEUPS, Scheduler, Span, State, Waker};
use stackpipe_text::escape;

const OPENING: &str = r#"{"displayTimeUnit":"ns","traceEvents":["#;
/// Where the ids begin that stand for CPUs, and for ids that are unknown, 0 or used before.
const FIRST_MADE_UP_ID: u32 = 1_000_000_000;

/// A trace-event file being written. It takes any number of recordings.
pub struct Timeline<'a> {
    out: escape::Json<&'a mut dyn Write>,
    line: String,
    is_begun: bool,
    slices: u64,
    arrows: u64,
    taken_pids: HashSet<u32>,
    taken_tids: HashSet<u32>,
    made_up_id: u32,
}

#[derive(Clone, Copy)]
struct Track {
    pid: u32,
    tid: u32,
}

/// All that the arguments of a slice depend on: its state, CPU, reason and waker.
type Facts = (State, Option<u16>, Option<u8>, Option<Waker>);

/// The tracks of one recording. Each is named when it is first used.
#[derive(Default)]
struct Tracks {
    processes: HashMap<ProcessId, u32>,
    /// With the thread's title for the CPU tracks, as JSON.
    threads: HashMap<(ProcessId, ThreadId), (Track, String)>,
    machine: Option<u32>,
    cpus: HashMap<u16, Track>,
    /// For a thread that was woken and has yet to run: by whom, and when.
    woken: HashMap<ThreadId, (ThreadId, i64)>,
    /// The arguments of the slices so far, as JSON.
    arguments: HashMap<Facts, String>,
}

impl<'a> Timeline<'a> {
    /// The events that [`Self::add_schedule`] reads.
    pub fn needs() -> Needs {
        Needs::only(Scheduler::classes()).with_unselected()
    }

    /// An empty timeline. Nothing is written yet, so an input that cannot be opened leaves no
    /// output.
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self {
            out: escape::Json(out),
            line: String::new(),
            is_begun: false,
            slices: 0,
            arrows: 0,
            taken_pids: HashSet::new(),
            taken_tids: HashSet::new(),
            made_up_id: FIRST_MADE_UP_ID,
        }
    }

    /// Ends the file, and tells whether it is without a slice.
    pub fn finish(mut self) -> Result<bool> {
        write!(self.out, "{}\n]}}\n", if self.is_begun { "" } else { OPENING })?;
        Ok(self.slices == 0)
    }

    /// Adds a track per CPU, the states of the selected threads, and an arrow per wake-up.
    pub fn add_schedule(&mut self, events: &mut Events) -> Result<()> {
        let mut scheduler = Scheduler::new(&events.recording, &events.tables);
        let mut selected = events.recording.selected();
        let (mut tracks, mut batch) = (Tracks::default(), EventBatch::default());
        let mut spans = Vec::new();
        let mut is_more = true;
        while is_more {
            is_more = events.read(&mut batch)?;
            for event in &batch.events {
                scheduler.event(event, &events.tables, &mut |span| spans.push(span));
            }
            if !is_more {
                scheduler.finish(&events.tables, &mut events.ledger, &mut |span| spans.push(span));
            }
            for span in spans.drain(..) {
                self.add_span(&span, &mut selected, &mut tracks, &events.tables)?;
            }
        }
        if events.recording.switch_span.is_some() && !scheduler.has_wakeups() {
            events.ledger.warn(NO_WAKEUPS);
        }
        let why = stackpipe_scheduling::why_empty(events);
        events.ledger.explain_empty(why);
        Ok(())
    }

    fn add_span(
        &mut self,
        span: &Span,
        selected: &mut Selected,
        tracks: &mut Tracks,
        tables: &Tables,
    ) -> Result<()> {
        let window = span.window.overlap(selected.window());
        if let (State::CpuUnknown, Some(cpu), 1..) = (span.state, span.cpu, window.duration()) {
            let track = self.cpu_track(cpu, tracks)?;
            return self.slice(track, r#""Unknown""#, window, "");
        }
        if span.thread.is_none() || !selected.thread(tables, span.thread) {
            return Ok(());
        }
        let woken = tracks.woken.remove(&span.thread).filter(|_| span.state == State::Running);
        if let (State::Ready, Some(waker)) = (span.state, span.waker)
            && !waker.thread.is_none()
            && selected.window().contains(span.window.start)
            && selected.thread(tables, waker.thread)
        {
            tracks.woken.insert(span.thread, (waker.thread, span.window.start));
        }
        if window.duration() == 0 {
            return Ok(());
        }
        let process_of = |thread: ThreadId| tables.threads[thread].process;
        let track = self.thread_track(process_of(span.thread), span.thread, tracks, tables)?;
        let known = tracks.arguments.entry((
            span.state,
            span.cpu,
            span.reason,
            span.waker.map(|it| Waker { stack: StackId::NONE, ..it }),
        ));
        self.slice(
            track,
            state_name(span.state),
            window,
            known.or_insert_with(|| arguments(span, tables)),
        )?;
        if let (State::Running, Some(cpu)) = (span.state, span.cpu) {
            let cpu = self.cpu_track(cpu, tracks)?;
            let (_, title) = &tracks.threads[&(process_of(span.thread), span.thread)];
            self.slice(cpu, title, window, "")?;
        }
        // After its slice, so that a viewer ties the arrow's head to that one.
        if let Some((waker, time)) = woken {
            let from = self.thread_track(process_of(waker), waker, tracks, tables)?;
            self.arrow((from, time), (track, window.start))?;
        }
        Ok(())
    }

    /// Adds each sample as a slice on its thread, named after its leaf. `profile` must keep every
    /// sample with its time, and `column` is the time that each stands for.
    pub fn add_samples(&mut self, profile: &Profile, column: usize) -> Result<()> {
        let Profile { tables, rows, .. } = profile;
        let mut by_thread = BTreeMap::<_, Vec<_>>::new();
        for (sample, values) in rows.iter() {
            let (thread, process) =
                (&tables.threads[sample.thread], &tables.processes[sample.process]);
            // The idle thread is on all CPUs at once.
            let cpu = sample.cpu.filter(|_| thread.is_idle());
            let key = (process.pid, process.start, thread.tid, thread.start, cpu);
            by_thread.entry(key).or_default().push((sample, values[column]));
        }
        let (mut tracks, mut frames) = (Tracks::default(), Vec::new());
        for ((.., cpu), mut samples) in by_thread {
            samples.sort_by_key(|(sample, _)| sample.time);
            for (index, &(sample, length)) in samples.iter().enumerate() {
                let track = match cpu {
                    Some(cpu) => self.cpu_track(cpu, &mut tracks)?,
                    None => {
                        self.thread_track(sample.process, sample.thread, &mut tracks, tables)?
                    }
                };
                // The timer is not exact, and slices on one track must not overlap.
                let next = samples.get(index + 1).map_or(i64::MAX, |(next, _)| next.time);
                let end = sample.time.saturating_add(length).min(next);
                tables.stacks.root_first(sample.stack, &mut frames);
                let name = |&frame| tables.frame_name(&tables.frames[frame], NameStyle::default());
                let stack: Vec<_> = frames.iter().map(name).collect();
                let leaf = json!(stack.last().map_or("?", String::as_str)).to_string();
                let arguments = json!({"cpu": sample.cpu, "stack": stack.join("\n")}).to_string();
                self.slice(track, &leaf, Window { start: sample.time, end }, &arguments)?;
            }
        }
        Ok(())
    }

    fn thread_track(
        &mut self,
        process: ProcessId,
        thread: ThreadId,
        tracks: &mut Tracks,
        tables: &Tables,
    ) -> Result<Track> {
        if let Some(&(track, _)) = tracks.threads.get(&(process, thread)) {
            return Ok(track);
        }
        let pid = match tracks.processes.get(&process) {
            Some(&pid) => pid,
            None => {
                self.new_process(tables.processes[process].pid, &tables.process_title(process))?
            }
        };
        tracks.processes.insert(process, pid);
        let name = tables.thread_title(thread);
        let track = self.new_thread(pid, tables.threads[thread].tid, &name)?;
        let title = json!(format!("{} {name}", tables.process_title(process))).to_string();
        tracks.threads.insert((process, thread), (track, title));
        Ok(track)
    }

    fn cpu_track(&mut self, cpu: u16, tracks: &mut Tracks) -> Result<Track> {
        if let Some(&track) = tracks.cpus.get(&cpu) {
            return Ok(track);
        }
        let pid = match tracks.machine {
            Some(pid) => pid,
            None => {
                let pid = self.new_process(None, "CPUs")?;
                self.describe(
                    Track { pid, tid: 0 },
                    "process_sort_index",
                    json!({"sort_index": -1}),
                )?;
                *tracks.machine.insert(pid)
            }
        };
        let track = self.new_thread(pid, None, &format!("CPU {cpu}"))?;
        self.describe(track, "thread_sort_index", json!({"sort_index": cpu}))?;
        tracks.cpus.insert(cpu, track);
        Ok(track)
    }

    fn new_process(&mut self, pid: Option<u32>, name: &str) -> Result<u32> {
        let pid = free_id(pid, &mut self.taken_pids, &mut self.made_up_id);
        self.describe(Track { pid, tid: 0 }, "process_name", json!({"name": name}))?;
        Ok(pid)
    }

    fn new_thread(&mut self, pid: u32, tid: Option<u32>, name: &str) -> Result<Track> {
        let track = Track { pid, tid: free_id(tid, &mut self.taken_tids, &mut self.made_up_id) };
        self.describe(track, "thread_name", json!({"name": name}))?;
        Ok(track)
    }

    fn describe(&mut self, track: Track, what: &str, arguments: Value) -> Result<()> {
        self.begin("M", track, &format!("\"{what}\""));
        self.end(&arguments.to_string())
    }

    /// `name` is JSON, and so is `arguments` unless it is empty.
    fn slice(&mut self, track: Track, name: &str, window: Window, arguments: &str) -> Result<()> {
        self.slices += 1;
        self.begin("X", track, name);
        self.microseconds("ts", window.start);
        self.microseconds("dur", window.duration());
        self.end(arguments)
    }

    fn arrow(&mut self, from: (Track, i64), to: (Track, i64)) -> Result<()> {
        self.arrows += 1;
        for (phase, (track, time), binding) in [("s", from, ""), ("f", to, r#","bp":"e""#)] {
            self.begin(phase, track, r#""wake-up""#);
            self.line
                .extend([r#","cat":"wake-up","id":"#, itoa::Buffer::new().format(self.arrows)]);
            self.microseconds("ts", time);
            self.line += binding;
            self.end("")?;
        }
        Ok(())
    }

    fn begin(&mut self, phase: &str, Track { pid, tid }: Track, name: &str) {
        let before = if std::mem::replace(&mut self.is_begun, true) { "," } else { OPENING };
        let mut digits = itoa::Buffer::new();
        self.line.clear();
        self.line.extend([before, "\n{\"ph\":\"", phase, "\",\"pid\":", digits.format(pid)]);
        self.line.extend([",\"tid\":", digits.format(tid), ",\"name\":", name]);
    }

    fn microseconds(&mut self, key: &str, nanoseconds: i64) {
        self.line.extend([",\"", key, "\":"]);
        units::push_decimal(&mut self.line, nanoseconds, 3);
    }

    fn end(&mut self, arguments: &str) -> Result<()> {
        self.line.extend([if arguments.is_empty() { "" } else { r#","args":"# }, arguments, "}"]);
        Ok(self.out.write_all(self.line.as_bytes())?)
    }
}

/// `wanted` if no track has it yet, else a made-up id.
fn free_id(wanted: Option<u32>, taken: &mut HashSet<u32>, made_up: &mut u32) -> u32 {
    let is_free = |&id: &u32| (1..FIRST_MADE_UP_ID).contains(&id) && taken.insert(id);
    wanted.filter(is_free).unwrap_or_else(|| {
        *made_up += 1;
        *made_up
    })
}

/// As JSON.
fn state_name(state: State) -> &'static str {
    match state {
        State::Running => r#""Running""#,
        State::Ready | State::Standby => r#""Ready""#,
        State::Waiting => r#""Waiting""#,
        _ => r#""Unknown""#,
    }
}

fn arguments(span: &Span, tables: &Tables) -> String {
    match (span.state, span.cpu) {
        (State::Running, Some(cpu)) => format!(r#"{{"cpu":{cpu}}}"#),
        (State::Waiting, _) => {
            let waker = span.waker.map(|waker| waker.title(tables));
            json!({"reason": Span::reason_name(span.reason), "waker": waker}).to_string()
        }
        _ => String::new(),
    }
}
