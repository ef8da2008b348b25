//! A counter for each process: the bytes that it committed during the recording, and still holds.

use std::collections::BTreeMap;

use stackpipe_memory::Change;
use stackpipe_memory::space::{Call, Holder, Spaces, has_exited};
use stackpipe_model::{
    Class, Column, EventBatch, Ledger, Needs, ProcessId, Recording, Result, Selected, Tables,
};

use crate::model::Counter;
use crate::tracks::Tracks;

/// The two holders of pages. Only those of the selected threads count.
const SELECTED: usize = 0;
const OTHERS: usize = 1;

pub(crate) struct CommittedMemory {
    selected: Selected,
    spaces: Spaces,
    bytes: BTreeMap<ProcessId, i64>,
    has_reached_window: bool,
    ledger: Ledger,
}

impl CommittedMemory {
    pub(crate) fn needs() -> Needs {
        Needs::only(Class::Virtual)
    }

    pub(crate) fn new(recording: &Recording) -> Self {
        Self {
            selected: recording.selected(),
            spaces: Spaces::new(&[]),
            bytes: BTreeMap::new(),
            has_reached_window: false,
            ledger: Ledger::default(),
        }
    }

    pub(crate) fn read(
        &mut self,
        batch: &EventBatch,
        tables: &Tables,
        tracks: &mut Tracks,
    ) -> Result<()> {
        let window = self.selected.window();
        for event in batch.events.iter().filter(|event| event.time < window.end) {
            if !self.has_reached_window && event.time >= window.start {
                self.open_window(tables, tracks)?;
            }
            let Some(call) = Call::of(event, &mut self.ledger) else { continue };
            if has_exited(tables, call.process, event.time) {
                continue;
            }
            let is_selected = self.selected.task(tables, call.process, event.thread);
            let caller = Holder::new(if is_selected { SELECTED } else { OTHERS });
            let mut growth = 0;
            self.spaces.apply(&call, caller, |change, holder, bytes| match (change, holder) {
                (Change::Committed, SELECTED) => growth += bytes,
                (Change::Decommitted, SELECTED) => growth -= bytes,
                _ => {}
            });
            if growth == 0 {
                continue;
            }
            let bytes = self.bytes.entry(call.process).or_default();
            *bytes = bytes.saturating_add(growth);
            if self.has_reached_window {
                self.add_value(call.process, event.time, tables, tracks)?;
            }
        }
        Ok(())
    }

    /// `end` is that of the recording, which can lie in the window although no event does.
    pub(crate) fn finish(
        mut self,
        end: i64,
        tables: &Tables,
        ledger: &mut Ledger,
        tracks: &mut Tracks,
    ) -> Result<()> {
        if !self.has_reached_window && end >= self.selected.window().start {
            self.open_window(tables, tracks)?;
        }
        ledger.merge(self.ledger);
        Ok(())
    }

    /// Starts each counter with what its process holds from before the selected time.
    fn open_window(&mut self, tables: &Tables, tracks: &mut Tracks) -> Result<()> {
        self.has_reached_window = true;
        let start = self.selected.window().start;
        for &process in self.bytes.keys() {
            if !has_exited(tables, process, start) {
                self.add_value(process, start, tables, tracks)?;
            }
        }
        Ok(())
    }

    fn add_value(
        &self,
        process: ProcessId,
        time: i64,
        tables: &Tables,
        tracks: &mut Tracks,
    ) -> Result<()> {
        let group = tracks.process(process, tables)?;
        let value = self.bytes[&process];
        tracks.sink.counter(&Counter {
            group,
            name: "Committed memory",
            unit: Column::BYTES,
            time,
            value,
        })
    }
}
