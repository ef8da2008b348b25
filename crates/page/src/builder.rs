//! Makes the page of a trace in one pass, which it can share with a report.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use stackpipe_model::{
    Classes, EventBatch, Events, FrameId, Grain, Ledger, Needs, Profile, Result, Rows, Sample,
    StackId, Tables, Window,
};
use stackpipe_stacks::present::{Presentation, Root, present};
use stackpipe_timeline::MarkFeed;
use stackpipe_views::{PushedView, VIEWS, ViewEntry, ViewOptions};

use crate::Page;
use crate::collect::{Collected, Origins};
use crate::marks::Marks;
use crate::tree::AllStacks;
use crate::view::RawView;

/// The script takes the first two from `thread-time`. The last needs the stack of every wake-up,
/// which would double the time and the size.
const NOT_STORED: [&str; 3] = ["blocked", "ready", "wakers"];

/// Runs every view that a recording has data for, and takes its marks and counters.
pub struct PageBuilder {
    views: Vec<RunningView>,
    feed: MarkFeed,
    marks: Marks,
    /// The selected part of the recording.
    span: Window,
}

struct RunningView {
    name: &'static str,
    view: PushedView,
    collected: Collected,
}

fn stored_views() -> impl Iterator<Item = &'static ViewEntry> {
    VIEWS.iter().filter(|entry| entry.argument.is_none() && !NOT_STORED.contains(&entry.name))
}

fn needs_of(entry: &ViewEntry) -> Needs {
    (entry.needs)(&ViewOptions::default())
}

impl PageBuilder {
    /// The events that it reads. Each view stands by itself, so none of them is required.
    pub fn needs() -> Needs {
        let all = stored_views().map(needs_of).fold(MarkFeed::needs(), Needs::and);
        Needs { required: Classes::empty(), ..all }.with_unselected()
    }

    /// Starts on `events`, which were opened with at least [`Self::needs`].
    pub fn new(events: &mut Events) -> Result<Self> {
        let Events { recording, tables, .. } = events;
        let mut views = Vec::new();
        for entry in stored_views().filter(|entry| entry.has_data(recording)) {
            if !recording.cut.lacks(needs_of(entry), recording.census.present()) {
                let options = ViewOptions { view: Some(entry.name.into()), ..Default::default() };
                let view = PushedView::new(recording, tables, &options)?;
                views.push(RunningView { name: entry.name, view, collected: Collected::default() });
            }
        }
        let span = recording.span.overlap(recording.selected().window());
        Ok(Self { views, feed: MarkFeed::new(recording, tables), marks: Marks::new(span), span })
    }

    /// Reads the next events.
    pub fn batch(&mut self, tables: &mut Tables, batch: &EventBatch) -> Result<()> {
        for RunningView { view, collected, .. } in &mut self.views {
            view.push(tables, batch, |rows| collected.add(rows))?;
        }
        self.feed.read(batch, tables, &mut self.marks)
    }

    /// The page, after the last events. `symbolize` finds names for frames, which are then shown as
    /// `how` says, under their process.
    pub fn finish(
        mut self,
        mut tables: Tables,
        how: &Presentation,
        symbolize: impl FnOnce(&mut Tables, &[FrameId]),
    ) -> Result<Page> {
        self.feed.finish(&tables, &mut Ledger::default(), &mut self.marks)?;
        let mut views = Vec::new();
        for RunningView { name, view, mut collected } in self.views {
            let schema = view.schema().clone();
            let ledger = view.finish(&mut tables, |rows| collected.add(rows))?;
            if !collected.by_task.is_empty() {
                views.push(RawView { name: name.into(), schema, ledger, collected });
            }
        }
        let origins = Origins::new(views.iter().map(|view| &view.collected), &tables);
        let processes = origins.task_numbers.keys().map(|task| tables.process_name(task.process));
        let roots: BTreeSet<_> = processes.collect();

        // All views are presented at once, and each of their stacks only once.
        let rows = number_stacks(&mut views);
        let mut profile = Profile { tables, rows, ..Profile::default() };
        let frames = profile.used_frames();
        symbolize(&mut profile.tables, &frames);
        let how = Presentation { roots: vec![Root::Process], ..how.clone() };
        let presented = present(profile, &how, Grain::EXACT)?;
        for task in views.iter_mut().flat_map(|view| view.collected.by_task.values_mut()) {
            for sample in &mut task.samples {
                sample.stack = presented.rows.samples[sample.stack.index()].stack;
            }
        }
        Page::new(views, origins, &AllStacks::new(&presented, &roots), self.marks, self.span)
    }
}

/// Returns a row for each pair of a process and a stack, and puts the number of that row in place
/// of the stack of each sample.
fn number_stacks(views: &mut [RawView]) -> Rows {
    let mut rows = Rows::default();
    let mut numbers = HashMap::new();
    let mut tasks: Vec<_> = views.iter_mut().flat_map(|view| &mut view.collected.by_task).collect();
    // One process at a time keeps the map small enough for the cache.
    tasks.sort_by_key(|(id, _)| **id);
    for of_process in tasks.chunk_by_mut(|a, b| a.0.process == b.0.process) {
        let process = of_process[0].0.process;
        numbers.clear();
        for sample in of_process.iter_mut().flat_map(|(_, task)| &mut task.samples) {
            let stack = sample.stack;
            sample.stack = *numbers.entry(stack).or_insert_with(|| {
                rows.push(Sample { stack, process, ..Sample::default() }, &[1]);
                StackId(rows.samples.len() as u32 - 1)
            });
        }
    }
    rows
}
