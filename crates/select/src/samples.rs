//! Selects samples.

use stackpipe_model::{
    Error, Ledger, NoteKind, Reason, Result, Rows, Sample, SampleSource, Samples, Selected,
    Selection, Setting, Tables, Window,
};

use crate::nothing_selected;

/// `samples` without what fails one of `selections`. A sample that straddles an edge is trimmed.
pub fn select<'a>(samples: Samples<'a>, selections: &[Selection]) -> Result<Samples<'a>> {
    let selected = Selected::new(selections);
    if selected.keeps_all() {
        return Ok(samples);
    }
    if selected.window() != Window::ALWAYS && !samples.schema.timed {
        let has_start = selected.window().start != i64::MIN;
        let setting = if has_start { Setting::Start } else { Setting::End };
        return Err(Error::Setting {
            setting,
            cause: "cannot cut this input, which has no times".into(),
        });
    }
    let column = samples.schema.default_column;
    let source =
        Select { source: samples.source, selected, column, read: Rows::default(), any_task: false };
    Ok(Samples { source: Box::new(source), ..samples })
}

/// Like [`select`], for samples that an earlier tool made without knowing of `selection`.
pub fn select_late<'a>(mut samples: Samples<'a>, selection: &Selection) -> Result<Samples<'a>> {
    if selection.between.is_some() {
        let cause = "needs events, and this is a profile already; give it to the tool that reads \
                     the trace";
        return Err(Error::Setting { setting: Setting::Between, cause: cause.into() });
    }
    samples.schema.origin.narrow(selection);
    let columns = &mut samples.schema.columns;
    let live = columns.iter().position(|column| column.name == "live");
    if let Some(live) = live.filter(|&live| live > samples.schema.default_column)
        && selection.end.is_some()
    {
        columns.remove(live);
        samples.source = Box::new(WithoutColumn { source: samples.source, column: live });
        let note = "comes too late for the value live, which is left out; give it to the tool that \
                    reads the trace";
        samples.ledger.warn(NoteKind::NotRecorded.note(note).about(Setting::End));
    }
    let selected = select(samples, std::slice::from_ref(selection))?;
    Ok(crate::sharing::withhold_command_lines(selected, selection))
}

struct WithoutColumn<'a> {
    source: Box<dyn SampleSource + 'a>,
    column: usize,
}

impl SampleSource for WithoutColumn<'_> {
    fn read(&mut self, tables: &mut Tables, ledger: &mut Ledger, rows: &mut Rows) -> Result<bool> {
        let has_more = self.source.read(tables, ledger, rows)?;
        let mut columns = (0..rows.width()).cycle();
        rows.values.retain(|_| columns.next() != Some(self.column));
        Ok(has_more)
    }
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
            if ledger.dropped.contains_key(&Reason::NotSelected) {
                ledger.explain_empty(nothing_selected(&self.selected, self.any_task));
            }
            return Ok(false);
        }
        let mut dropped = 0i64;
        for (sample, values) in self.read.iter() {
            let is_task = self.selected.task(tables, sample.process, sample.thread);
            self.any_task |= is_task;
            let mut kept = 0;
            if is_task && sample.duration > 0 {
                for part in self.selected.time().parts(sample.window()) {
                    rows.samples.push(Sample {
                        time: part.start,
                        duration: part.duration(),
                        ..*sample
                    });
                    rows.values.extend(values.iter().map(|&value| sample.share(value, part)));
                    kept += sample.share(values[self.column], part);
                }
            } else if is_task && self.selected.time().contains(sample.time) {
                rows.push(Sample { duration: 0, ..*sample }, values);
                kept = values[self.column];
            }
            dropped = dropped.saturating_add(values[self.column] - kept);
        }
        ledger.drop_weight(Reason::NotSelected, dropped);
        Ok(true)
    }
}
