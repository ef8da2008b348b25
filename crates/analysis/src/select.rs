//! Keeps the samples and events of the chosen processes, threads and time.

use stackpipe_model::{
    Class, Classes, Detail, Error, EventBatch, EventSource, Events, Ledger, Result, Rows, Sample,
    SampleSource, Samples, Selected, Selection, Tables, Window, units,
};

const NOT_SELECTED: &str = "not selected";

/// `samples` without what fails one of `selections`. A sample that straddles an edge is trimmed.
pub fn select<'a>(samples: Samples<'a>, selections: &[Selection]) -> Result<Samples<'a>> {
    let selected = Selected::new(selections);
    if selected.keeps_all() {
        return Ok(samples);
    }
    if selected.window() != Window::ALWAYS && !samples.schema.timed {
        return Err(Error::Refused(
            "this input has no times, so --start and --end cannot cut it".into(),
        ));
    }
    let column = samples.schema.default_column;
    let source =
        Select { source: samples.source, selected, column, read: Rows::default(), any_task: false };
    Ok(Samples { source: Box::new(source), ..samples })
}

struct Select<'a> {
    source: Box<dyn SampleSource + 'a>,
    selected: Selected,
    column: usize,
    read: Rows,
    any_task: bool,
}

impl SampleSource for Select<'_> {
    fn read(&mut self, tables: &mut Tables, ledger: &mut Ledger, rows: &mut Rows) -> Result<bool> {
        self.read.clear();
        if !self.source.read(tables, ledger, &mut self.read)? {
            if ledger.dropped.contains_key(NOT_SELECTED) {
                ledger.if_empty.insert(nothing_selected(tables, &self.selected, self.any_task));
            }
            return Ok(false);
        }
        let window = self.selected.window();
        let mut dropped = 0i64;
        for (sample, values) in self.read.iter() {
            let is_task = self.selected.task(tables, sample.process, sample.thread);
            self.any_task |= is_task;
            let inside = sample.window().overlap(window);
            let mut kept = 0;
            if is_task && (inside.duration() > 0 || window.contains(sample.time)) {
                rows.samples.push(Sample {
                    time: inside.start,
                    duration: inside.duration(),
                    ..*sample
                });
                rows.values.extend(values.iter().map(|&value| sample.share(value, window)));
                kept = sample.share(values[self.column], window);
            }
            dropped = dropped.saturating_add(values[self.column] - kept);
        }
        ledger.drop_weight(NOT_SELECTED, dropped);
        Ok(true)
    }
}

/// `events` without those that fail its selections. What builds up state, and so matters outside
/// the selection too, is kept if `keep_state`: switches, wake-ups, counter values and memory
/// events.
pub fn select_events(events: Events, keep_state: bool) -> Events {
    let selected = Selected::new(&events.recording.selections);
    if selected.keeps_all() {
        return events;
    }
    let mut state = Class::Switch | Class::Ready | Class::Counter | Class::Virtual | Class::Heap;
    // Running time is spread over samples, and the critical path shows those of other threads.
    if events.recording.switch_span.is_some() {
        state |= Class::Sample;
    }
    let always = if keep_state { state } else { Classes::empty() };
    let source =
        SelectEvents { source: events.source, selected, always, any_task: false, any_kept: false };
    Events { source: Box::new(source), ..events }
}

/// `events`, each batch of which `filter` may look at or thin out.
pub fn filter_events<'a>(
    events: Events<'a>,
    filter: impl FnMut(&mut EventBatch) + 'a,
) -> Events<'a> {
    struct Filtered<'a, F>(Box<dyn EventSource + 'a>, F);

    impl<F: FnMut(&mut EventBatch)> EventSource for Filtered<'_, F> {
        fn read(
            &mut self,
            tables: &mut Tables,
            ledger: &mut Ledger,
            batch: &mut EventBatch,
        ) -> Result<bool> {
            self.0.read(tables, ledger, batch).inspect(|_| self.1(batch))
        }
    }
    Events { source: Box::new(Filtered(events.source, filter)), ..events }
}

struct SelectEvents<'a> {
    source: Box<dyn EventSource + 'a>,
    selected: Selected,
    always: Classes,
    any_task: bool,
    any_kept: bool,
}

impl EventSource for SelectEvents<'_> {
    fn read(
        &mut self,
        tables: &mut Tables,
        ledger: &mut Ledger,
        batch: &mut EventBatch,
    ) -> Result<bool> {
        let more = self.source.read(tables, ledger, batch)?;
        if !more && !self.any_kept {
            ledger.warn(nothing_selected(tables, &self.selected, self.any_task));
        }
        batch.events.retain(|event| {
            let is_task = self.selected.thread(tables, event.thread)
                || match event.detail {
                    Detail::Switch { outgoing: other, .. }
                    | Detail::Ready { readied: other, .. } => self.selected.thread(tables, other),
                    Detail::Virtual { owner, .. } => {
                        self.selected.task(tables, owner, event.thread)
                    }
                    _ => false,
                };
            let passes = is_task && self.selected.window().contains(event.time);
            self.any_task |= is_task;
            self.any_kept |= passes;
            let class = event.detail.class(tables.threads[event.thread].is_idle());
            // A request can begin before the window, and a wait can end after it.
            let reaches_in = class == Class::Contention
                || class == Class::Other && event.time < self.selected.window().start;
            passes
                || self.always.contains(class)
                || is_task && reaches_in && !self.always.is_empty()
        });
        Ok(more)
    }
}

/// Says why a selection kept nothing; `any_task` is whether some chosen task had data at all.
pub fn nothing_selected(tables: &Tables, selected: &Selected, any_task: bool) -> String {
    const LISTED: usize = 20;
    if any_task || !selected.limits_tasks() {
        let Window { start, end } = selected.window();
        let from = (start != i64::MIN).then(|| format!(" from {}", units::duration(start)));
        let to = (end != i64::MAX).then(|| format!(" up to {}", units::duration(end)));
        return format!("there is no data{}{}", from.unwrap_or_default(), to.unwrap_or_default());
    }
    let mut names: Vec<_> =
        tables.processes.iter().map(|(id, _)| tables.process_name(id)).collect();
    names.sort_by_key(|name| name.to_lowercase());
    names.dedup();
    let more = if names.len() > LISTED { ", ... (etl-decode --info lists all)" } else { "" };
    names.truncate(LISTED);
    match names.join(", ").as_str() {
        "" => "no process or thread matches the selection, and the input names no processes".into(),
        list => format!(
            "no process or thread with data matches the selection; the processes are {list}{more}"
        ),
    }
}
