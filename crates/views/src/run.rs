//! Feeds a recording's events to a view.

use stackpipe_model::{
    Class, Classes, EventBatch, EventSource, Events, Ledger, Recording, Result, Rows, SampleSource,
    Samples, Schema, Selected, StackCensus, Tables,
};

use crate::requests::Requests;
use crate::{Output, VIEWS, View, ViewEntry, ViewOptions, left_out};
use stackpipe_select::select;

/// The samples of the chosen view. `events` must have been opened with [`ViewOptions::needs`].
pub fn view<'a>(events: Events<'a>, options: &ViewOptions) -> Result<Samples<'a>> {
    let Events { recording, mut tables, mut ledger, source } = events;
    let entry = options.entry()?;
    if !entry.has_data(&recording) {
        ledger.explain_empty(no_data(entry, &recording));
    }
    left_out::book(options, &recording, &tables, &mut ledger)?;
    let schema = Schema {
        columns: entry.columns(),
        default_column: entry.default_column,
        title: options.title()?,
        timed: true,
        start_unix_ns: recording.start_unix_ns,
        duration_ns: recording.span.duration(),
    };
    let classes = (entry.needs)(options).classes;
    let source = Box::new(Running {
        view: (entry.start)(options, &recording, &mut tables)?,
        events: Some(source),
        classes,
        pictured: if entry.class == Class::Other { classes } else { entry.class.into() },
        requests: options
            .request
            .as_ref()
            .map(|names| Requests::new(names, &tables))
            .transpose()?,
        selected: recording.selected(),
        batch: EventBatch::default(),
        stacks: StackCensus::default(),
        finished: false,
    });
    select(Samples { schema, tables, ledger, source }, &recording.selections)
}

fn no_data(entry: &ViewEntry, recording: &Recording) -> String {
    let (name, command, others) = (entry.name, entry.record_with, views_with_data(recording));
    if let Some(obstacle) = entry.obstacle(recording) {
        return format!("the trace has no samples for the {name} view: {obstacle}; {others}");
    }
    format!("the trace has no samples for the {name} view, which `{command}` records; {others}")
}

/// Says which views have data in `recording`.
pub fn views_with_data(recording: &Recording) -> String {
    let views = VIEWS.iter().filter(|view| view.has_data(recording));
    match views.map(ViewEntry::usage).collect::<Vec<_>>().join(", ").as_str() {
        "" => "no view has data".into(),
        names => format!("views with data (--view): {names}"),
    }
}

struct Running<'a> {
    view: Box<dyn View>,
    /// None once all are read.
    events: Option<Box<dyn EventSource + 'a>>,
    /// The classes that the view asked for. Requests need more.
    classes: Classes,
    /// The classes whose stacks make up the picture.
    pictured: Classes,
    requests: Option<Requests>,
    selected: Selected,
    batch: EventBatch,
    stacks: StackCensus,
    finished: bool,
}

impl SampleSource for Running<'_> {
    fn read(&mut self, tables: &mut Tables, ledger: &mut Ledger, rows: &mut Rows) -> Result<bool> {
        let mut out = Output { tables, ledger, rows };
        let Some(events) = &mut self.events else { return self.finish(&mut out) };
        self.batch.clear();
        let has_more = events.read(out.tables, out.ledger, &mut self.batch)?;
        self.feed(&mut out);
        if !has_more {
            self.events = None;
            self.stacks.warn(out.ledger);
            if let Some(requests) = &self.requests {
                requests.warn(out.ledger, |thread| self.selected.thread(out.tables, thread));
            }
        }
        Ok(true)
    }
}

impl Running<'_> {
    fn feed(&mut self, out: &mut Output) {
        for event in &self.batch.events {
            let is_idle = out.tables.threads[event.thread].is_idle();
            let class = event.detail.class(is_idle);
            let mut read = |out: &mut Output| {
                if self.classes.contains(class) {
                    self.view.event(event, &self.batch, out);
                }
            };
            match &mut self.requests {
                Some(requests) => requests.around((event, &self.batch), out, read),
                None => read(out),
            }
            if !is_idle
                && self.pictured.contains(class)
                && self.selected.window().contains(event.time)
                && self.selected.thread(out.tables, event.thread)
                && self.view.relies_on_stack(event)
            {
                self.stacks.count(event.stack_state);
            }
        }
    }

    fn finish(&mut self, out: &mut Output) -> Result<bool> {
        if self.finished {
            return Ok(false);
        }
        self.finished = !match &mut self.requests {
            Some(requests) => requests.label(out, 0, |out| self.view.finish(out))?,
            None => self.view.finish(out)?,
        };
        Ok(true)
    }
}
