//! Keeps the samples of the chosen processes, threads and time.

use stackpipe_model::{
    Error, Ledger, Result, Rows, Sample, SampleSource, Samples, Selected, Selection, Tables,
    Window, units,
};

const NOT_SELECTED: &str = "not selected";

/// `samples` without what fails one of `selections`. A sample that straddles an edge is trimmed.
pub fn select<'a>(samples: Samples<'a>, selections: &[Selection]) -> Result<Samples<'a>> {
    let selected = Selected::new(selections);
    if selected.window() == Window::ALWAYS && !selected.limits_tasks() {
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
