//! The frames by which PerfView gives the process and thread of a stack:
//! `Process64 mill (40) Args: --fine`, and below it `Thread (44) CPU=12ms (grinder)`.

use stackpipe_model::{
    FrameId, Process, ProcessId, Sample, StackId, StackMemo, Tables, Thread, ThreadId,
};

use super::read::frame;

/// Stands for an id that is not known.
const NO_ID: &str = "?";

pub(super) fn process_frame(tables: &Tables, process: ProcessId) -> String {
    let Process { name, pid, .. } = tables.processes[process];
    format!("Process {} ({})", &tables.texts[name], spelled(pid))
}

pub(super) fn thread_frame(tables: &Tables, thread: ThreadId) -> String {
    let Thread { name, tid, .. } = tables.threads[thread];
    match &tables.texts[name] {
        "" => format!("Thread ({})", spelled(tid)),
        name => format!("Thread ({}) ({name})", spelled(tid)),
    }
}

fn spelled(id: Option<u32>) -> String {
    id.map_or(NO_ID.into(), |id| id.to_string())
}

/// The outer option says whether `text` is an id at all.
fn parse_id(text: &str) -> Option<Option<u32>> {
    if text == NO_ID { Some(None) } else { text.parse().ok().map(Some) }
}

fn parse_process(tables: &mut Tables, frame: &str) -> Option<Process> {
    let text =
        ["Process ", "Process32 ", "Process64 "].iter().find_map(|it| frame.strip_prefix(it))?;
    let (title, arguments) = text.split_once(" Args:").unwrap_or((text, ""));
    let (name, pid) = title.strip_suffix(')')?.rsplit_once(" (")?;
    Some(Process {
        pid: parse_id(pid)?,
        name: tables.texts.intern(name),
        command_line: tables.texts.intern(arguments.trim()),
        ..Process::default()
    })
}

fn parse_thread(tables: &mut Tables, frame: &str) -> Option<Thread> {
    let (tid, rest) = frame.strip_prefix("Thread (")?.split_once(')')?;
    let name = rest.split_once('(').and_then(|(_, name)| name.strip_suffix(')')).unwrap_or("");
    Some(Thread { tid: parse_id(tid)?, name: tables.texts.intern(name), ..Thread::default() })
}

/// Turns the stacks of a file, whose frames are only names, into samples.
pub(super) struct RootReader<'a> {
    saved: &'a Tables,
    samples: StackMemo<RootedStack>,
    /// By the id in `saved`; none until it is used.
    frames: Vec<FrameId>,
}

#[derive(Clone, Copy, Default)]
struct RootedStack {
    process: ProcessId,
    thread: ThreadId,
    stack: StackId,
}

impl<'a> RootReader<'a> {
    pub(super) fn new(saved: &'a Tables) -> Self {
        let frames = vec![FrameId::NONE; saved.frames.values().len()];
        Self { saved, samples: StackMemo::default(), frames }
    }

    /// The sample of the saved `stack`, with its roots as its process and thread.
    pub(super) fn sample(&mut self, tables: &mut Tables, stack: StackId) -> Sample {
        let Self { saved, samples, frames } = self;
        let RootedStack { process, thread, stack } =
            samples.get(&saved.stacks, stack, |caller, id| {
                let name = || &saved.texts[saved.frames[id].function];
                if caller.stack.is_none() && caller.thread.is_none() {
                    // The view of process trees has a frame for each ancestor, and the last one counts.
                    if let Some(process) = parse_process(tables, name()) {
                        return RootedStack { process: tables.processes.intern(process), ..caller };
                    }
                    if let Some(thread) = parse_thread(tables, name()) {
                        let thread = Thread { process: caller.process, ..thread };
                        return RootedStack { thread: tables.threads.intern(thread), ..caller };
                    }
                }
                let known = &mut frames[id.index()];
                if known.is_none() {
                    *known = frame(tables, name());
                }
                RootedStack { stack: tables.stacks.push(caller.stack, *known), ..caller }
            });
        Sample { process, thread, stack, ..Sample::default() }
    }
}
