//! Keeps other processes out of whatever is made of a selection of processes.
//!
//! Their threads stay, as scheduling state, but lose their names, stacks and texts. Ancestors of a
//! selected process keep their names. This runs before any view, report or writer sees an event.

use hashbrown::HashMap;
use stackpipe_fields::{self as fields, FieldType};
use stackpipe_model::{
    Class, Detail, Error, Event, EventBatch, EventType, Events, FrameKind, Ledger, Needs, Process,
    ProcessId, Result, Rows, SampleSource, Samples, Selected, Selection, Setting, StackId,
    StackState, Tables, TextId, Thread, ThreadId,
};
use stackpipe_windows::is_machine_rundown;

const NO_WAKERS: &str = "another process woke a selected thread, but this stream was cut down to \
                         the selected processes";

/// `events` with nothing of the processes that its selections leave out, except for the names and
/// stacks of wakers if `needs` asks for those.
pub fn withhold_others(mut events: Events, needs: Needs) -> Events {
    let selections = &events.recording.selections;
    if !selections.iter().any(Selection::limits_processes) {
        return events;
    }
    let requires_wakers = needs.wakers
        && needs.required.contains(Class::Ready)
        && needs.stacks.contains(Class::Ready);
    let wakers = if needs.wakers && !events.recording.cut.wakers {
        Wakers::Kept
    } else if requires_wakers {
        Wakers::Lacking
    } else {
        Wakers::Withheld
    };
    let mut sharing = Sharing::new(selections, wakers);
    sharing.withhold_names(&mut events.tables);
    events.recording.start_routines.retain(|&(thread, _)| sharing.is_own(thread));
    events.recording.cut.wakers = wakers != Wakers::Kept;
    events.edited(move |tables, batch| sharing.withhold(tables, batch))
}

/// `samples` without the command lines of the processes that `selection` leaves out. No sample
/// refers to those, but a stream also holds the ancestors of each process that it names.
pub(crate) fn withhold_command_lines<'a>(
    samples: Samples<'a>,
    selection: &Selection,
) -> Samples<'a> {
    if !selection.limits_processes() {
        return samples;
    }
    let source = WithoutCommandLines {
        source: samples.source,
        selected: Selected::new(std::slice::from_ref(selection)),
        typed: selection.command_line.iter().cloned().collect(),
        judged: 0,
    };
    Samples { source: Box::new(source), ..samples }
}

struct WithoutCommandLines<'a> {
    source: Box<dyn SampleSource + 'a>,
    selected: Selected,
    typed: Vec<String>,
    /// The number of processes seen so far.
    judged: usize,
}

impl SampleSource for WithoutCommandLines<'_> {
    fn read(&mut self, tables: &mut Tables, ledger: &mut Ledger, rows: &mut Rows) -> Result<bool> {
        let has_more = self.source.read(tables, ledger, rows)?;
        let count = tables.processes.values().len();
        for id in (self.judged..count).map(|id| ProcessId(id as u32)) {
            if !self.selected.process(tables, id) {
                let process = tables.processes[id];
                let command_line = typed_part(&process, &self.typed, tables);
                tables.processes.replace(id, Process { command_line, ..process });
            }
        }
        self.judged = count;
        Ok(has_more)
    }
}

/// The command line of `process`, cut down to those of the `typed` texts that it holds. They are
/// the user's own, and the selection must still find them.
fn typed_part(process: &Process, typed: &[String], tables: &mut Tables) -> TextId {
    let mut held = typed.to_vec();
    held.retain(|text| process.runs(text, tables));
    tables.texts.intern(&held.join(" "))
}

/// What becomes of another process's thread that wakes a selected one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wakers {
    Withheld,
    Kept,
    /// They are required, and an earlier tool withheld them.
    Lacking,
}

struct Sharing {
    selected: Selected,
    /// The texts that select processes together with their descendants.
    inherited_command_lines: Vec<String>,
    wakers: Wakers,
    /// By id, for the processes and threads seen so far.
    processes: Vec<Judged>,
    threads: Vec<Judged>,
    /// The lives of each pid.
    lives: HashMap<u32, Vec<ProcessId>>,
    /// By CPU, for wake-ups that do not name their thread.
    running: HashMap<Option<u16>, ThreadId>,
    kernel_parts: HashMap<StackId, StackId>,
}

#[derive(Clone, Copy)]
struct Judged {
    is_selected: bool,
    /// Its name before it was withheld.
    name: TextId,
}

impl Sharing {
    fn new(selections: &[Selection], wakers: Wakers) -> Self {
        let inherited = selections.iter().filter(|selection| selection.children);
        Self {
            selected: Selected::new(selections),
            inherited_command_lines: inherited.filter_map(|it| it.command_line.clone()).collect(),
            wakers,
            processes: Vec::new(),
            threads: Vec::new(),
            lives: HashMap::new(),
            running: HashMap::new(),
            kernel_parts: HashMap::new(),
        }
    }

    #[inline]
    fn is_own(&self, thread: ThreadId) -> bool {
        self.threads[thread.index()].is_selected
    }

    /// Judges the processes and threads that are new in `tables`, and takes the others' names.
    fn withhold_names(&mut self, tables: &mut Tables) {
        let new_processes = self.processes.len()..tables.processes.values().len();
        for id in new_processes.clone().map(|id| ProcessId(id as u32)) {
            let Process { pid, name, .. } = tables.processes[id];
            self.processes.push(Judged { is_selected: self.selected.process(tables, id), name });
            if let Some(pid) = pid {
                self.lives.entry(pid).or_default().push(id);
            }
        }
        // Parents have smaller ids, so going down meets each process after its descendants.
        let mut is_ancestor =
            vec![false; if new_processes.is_empty() { 0 } else { new_processes.end }];
        for id in new_processes.rev().map(|id| ProcessId(id as u32)) {
            let is_selected = self.processes[id.index()].is_selected;
            if is_selected || is_ancestor[id.index()] {
                is_ancestor[tables.processes[id].parent.index()] = true;
            }
            if !is_selected {
                self.withhold_process(tables, id, is_ancestor[id.index()]);
            }
        }
        for id in (self.threads.len()..tables.threads.values().len()).map(|id| ThreadId(id as u32))
        {
            let thread = tables.threads[id];
            let is_selected = self.processes[thread.process.index()].is_selected;
            self.threads.push(Judged { is_selected, name: thread.name });
            if !is_selected {
                tables.threads.replace(id, Thread { name: TextId::NONE, ..thread });
            }
        }
    }

    fn withhold_process(&self, tables: &mut Tables, id: ProcessId, is_ancestor: bool) {
        let mut process = Process { exit_code: None, ..tables.processes[id] };
        if is_ancestor {
            process.command_line = typed_part(&process, &self.inherited_command_lines, tables);
        } else {
            process.command_line = TextId::NONE;
            process.name = TextId::NONE;
        }
        tables.processes.replace(id, process);
    }

    fn withhold(&mut self, tables: &mut Tables, batch: &mut EventBatch) -> Result<()> {
        self.withhold_names(tables);
        for event in &mut batch.events {
            if !event.payload.is_empty() {
                let payload =
                    &batch.payloads[event.payload.start as usize..event.payload.end as usize];
                if self.tells_of_others(tables, event, payload) {
                    event.payload = 0..0;
                }
            }
            match event.detail {
                Detail::Switch { .. } if self.wakers != Wakers::Withheld => {
                    self.running.insert(event.cpu, event.thread);
                }
                Detail::Ready { readied, from_dpc } if self.is_own(readied) => {
                    self.wake_up(tables, event, from_dpc)?;
                    continue;
                }
                // Its stack is the routine of a driver.
                Detail::Interrupt { .. } => continue,
                _ => {}
            }
            if !self.is_own(event.thread) {
                withhold_stack(event);
            }
        }
        Ok(())
    }

    /// Handles an event that wakes a selected thread.
    fn wake_up(&mut self, tables: &mut Tables, event: &mut Event, from_dpc: bool) -> Result<()> {
        let waker = match event.thread {
            ThreadId::NONE => self.running.get(&event.cpu).copied().unwrap_or_default(),
            thread => thread,
        };
        if self.is_own(waker) {
            return Ok(());
        }
        if from_dpc || waker.is_none() || tables.threads[waker].is_idle() {
            event.stack = self.kernel_part(tables, event.stack);
            return Ok(());
        }
        match self.wakers {
            Wakers::Withheld => withhold_stack(event),
            Wakers::Kept => self.restore_names(tables, waker),
            Wakers::Lacking => {
                return Err(Error::Refused(NO_WAKERS.into()).advise(Setting::For.to("wakers")));
            }
        }
        Ok(())
    }

    /// The inner frames of `stack`, which are those of a DPC and belong to no process.
    fn kernel_part(&mut self, tables: &mut Tables, stack: StackId) -> StackId {
        *self.kernel_parts.entry(stack).or_insert_with(|| {
            let is_kernel = |&frame: &_| tables.frames[frame].kind == FrameKind::Kernel;
            let frames: Vec<_> = tables.stacks.leaf_first(stack).take_while(is_kernel).collect();
            tables.stacks.extend(StackId::NONE, frames.into_iter().rev())
        })
    }

    fn restore_names(&self, tables: &mut Tables, id: ThreadId) {
        let thread = Thread { name: self.threads[id.index()].name, ..tables.threads[id] };
        let name = self.processes[thread.process.index()].name;
        tables.threads.replace(id, thread);
        tables
            .processes
            .replace(thread.process, Process { name, ..tables.processes[thread.process] });
    }

    /// Whether the payload of `event` can hold a text of another process.
    fn tells_of_others(&self, tables: &Tables, event: &Event, payload: &[u8]) -> bool {
        let event_type = &tables.event_types[event.event_type];
        let second_party_is_own = match event.detail {
            Detail::Switch { outgoing: other, .. } | Detail::Ready { readied: other, .. } => {
                self.is_own(other)
            }
            Detail::Virtual { owner, .. } => self.processes[owner.index()].is_selected,
            Detail::Other | Detail::Cost(_) | Detail::Runtime(_) => {
                return !self.is_own(event.thread)
                    || self.is_about_others(tables, event_type, event.time, payload);
            }
            _ => true,
        };
        // In xperf text, each row spells out the names of its processes.
        let has_text = || event_type.fields.iter().any(|it| it.field_type == FieldType::LongText);
        !(self.is_own(event.thread) && second_party_is_own) && has_text()
    }

    /// A thread logs the start of a child process, and the recorder logs a rundown of everything.
    fn is_about_others(
        &self,
        tables: &Tables,
        event_type: &EventType,
        time: i64,
        payload: &[u8],
    ) -> bool {
        if is_machine_rundown(&event_type.provider, &event_type.name) {
            return true;
        }
        let fields = &event_type.fields;
        let Some(at) = fields.iter().position(|it| it.name.eq_ignore_ascii_case("ProcessID"))
        else {
            return false;
        };
        let mut values = Vec::new();
        fields::decode(fields, payload, &mut values);
        let pid = values.get(at).and_then(|pid| u32::try_from(pid.as_u64()?).ok());
        let Some(lives) = pid.and_then(|pid| self.lives.get(&pid)) else { return false };
        let start = |&id: &ProcessId| tables.processes[id].start.unwrap_or(i64::MIN);
        let begun = lives.iter().copied().filter(|id| start(id) <= time);
        !self.processes[begun.max_by_key(start).unwrap_or(lives[0]).index()].is_selected
    }
}

fn withhold_stack(event: &mut Event) {
    event.stack = StackId::NONE;
    event.stack_state = StackState::Absent;
}
