//! The slices of threads and CPUs, and an arrow for each wake-up.

use hashbrown::HashMap;
use stackpipe_model::{
    EventBatch, Ledger, Needs, NoteKind, Recording, Result, Selected, StackId, Tables, ThreadId,
};
use stackpipe_scheduling::{NO_WAKEUPS, Scheduler, Span, State, Waker};

use crate::model::{Arrow, Doing, Moment, Slice};
use crate::tracks::Tracks;

pub(crate) struct Schedule {
    scheduler: Scheduler,
    selected: Selected,
    /// Settled, and not yet given to the sink.
    spans: Vec<Span>,
    /// For each thread that was woken and has yet to run.
    wakeups: HashMap<ThreadId, Wakeup>,
    waker_titles: HashMap<Waker, String>,
}

struct Wakeup {
    waker: ThreadId,
    time: i64,
}

impl Schedule {
    pub(crate) fn needs() -> Needs {
        Needs::only(Scheduler::classes())
    }

    pub(crate) fn new(recording: &Recording) -> Self {
        Self {
            scheduler: Scheduler::new(recording),
            selected: recording.selected(),
            spans: Vec::new(),
            wakeups: HashMap::new(),
            waker_titles: HashMap::new(),
        }
    }

    pub(crate) fn read(
        &mut self,
        batch: &EventBatch,
        tables: &Tables,
        tracks: &mut Tracks,
    ) -> Result<()> {
        for event in &batch.events {
            self.scheduler.event(event, tables, &mut |span| self.spans.push(span));
        }
        self.add_spans(tables, tracks)
    }

    pub(crate) fn finish(
        mut self,
        tables: &Tables,
        ledger: &mut Ledger,
        tracks: &mut Tracks,
    ) -> Result<()> {
        self.scheduler.finish(tables, ledger, &mut |span| self.spans.push(span));
        if !self.scheduler.has_wakeups() {
            ledger.warn(NoteKind::NotRecorded.note(NO_WAKEUPS));
        }
        self.add_spans(tables, tracks)
    }

    fn add_spans(&mut self, tables: &Tables, tracks: &mut Tracks) -> Result<()> {
        for span in std::mem::take(&mut self.spans) {
            if span.thread.is_none() {
                self.add_cpu_span(&span, tracks)?;
            } else if self.selected.thread(tables, span.thread) {
                self.add_thread_span(&span, tables, tracks)?;
            }
        }
        Ok(())
    }

    fn add_cpu_span(&self, span: &Span, tracks: &mut Tracks) -> Result<()> {
        let window = span.window.overlap(self.selected.window());
        if let (State::CpuUnknown, Some(cpu)) = (span.state, span.cpu)
            && window.duration() > 0
        {
            let track = tracks.cpu(cpu)?;
            tracks.sink.slice(&Slice { track, window, doing: Doing::Unknown })?;
        }
        Ok(())
    }

    fn add_thread_span(&mut self, span: &Span, tables: &Tables, tracks: &mut Tracks) -> Result<()> {
        let wakeup = self.wakeups.remove(&span.thread);
        self.remember_wakeup(span, tables);
        let window = span.window.overlap(self.selected.window());
        if window.duration() == 0 {
            return Ok(());
        }
        let track = tracks.thread(span.thread, tables)?;
        match (span.state, span.cpu) {
            (State::Running, Some(cpu)) => {
                tracks.sink.slice(&Slice { track, window, doing: Doing::Running(cpu) })?;
                let cpu = tracks.cpu(cpu)?;
                tracks.sink.slice(&Slice { track: cpu, window, doing: Doing::Thread(track) })?;
                if let Some(Wakeup { waker, time }) = wakeup {
                    let from = Moment { track: tracks.thread(waker, tables)?, time };
                    tracks.sink.arrow(&Arrow { from, to: Moment { track, time: window.start } })?;
                }
                Ok(())
            }
            (State::Waiting, _) => {
                let reason = &Span::reason_name(span.reason);
                let waker = span.waker.map(|waker| self.waker_title(waker, tables));
                tracks.sink.slice(&Slice { track, window, doing: Doing::Waiting { reason, waker } })
            }
            (State::Ready | State::Standby, _) => {
                tracks.sink.slice(&Slice { track, window, doing: Doing::Ready })
            }
            _ => tracks.sink.slice(&Slice { track, window, doing: Doing::Unknown }),
        }
    }

    /// An arrow needs both of its ends on the timeline.
    fn remember_wakeup(&mut self, span: &Span, tables: &Tables) {
        if let (State::Ready, Some(waker)) = (span.state, span.waker)
            && !waker.thread.is_none()
            && self.selected.window().contains(span.window.start)
            && self.selected.thread(tables, waker.thread)
        {
            let wakeup = Wakeup { waker: waker.thread, time: span.window.start };
            self.wakeups.insert(span.thread, wakeup);
        }
    }

    fn waker_title(&mut self, waker: Waker, tables: &Tables) -> &str {
        let key = Waker { stack: StackId::NONE, ..waker };
        self.waker_titles.entry(key).or_insert_with(|| waker.title(tables))
    }
}
