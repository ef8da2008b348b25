//! Feeds a recording's events to a view.

use stackpipe_model::{
    Class, Classes, Error, EventBatch, EventSource, Events, Ledger, Note, NoteKind, Recording,
    Result, Rows, SampleSource, Samples, Schema, Selected, Setting, StackCensus, Tables,
};
use stackpipe_select::select;

use crate::counter_samples::PMC;
use crate::cpu::CPU;
use crate::requests::Requests;
use crate::{Output, VIEWS, View, ViewEntry, ViewOptions, left_out};

/// The samples of the chosen view. `events` must have been opened with [`ViewOptions::needs`].
pub fn view<'a>(events: Events<'a>, options: &ViewOptions) -> Result<Samples<'a>> {
    let Events { recording, mut tables, mut ledger, source } = events;
    let entry = options.entry()?.form_for(&recording);
    options.check_idle()?;
    if !entry.has_data(&recording) {
        ledger.if_empty.insert(no_data(entry, &recording));
    }
    if entry.class == Class::Gc {
        ledger.warnings.extend(recording.lack_of_gc_pauses());
    }
    left_out::book(options, &recording, &tables, &mut ledger)?;
    let schema = Schema {
        columns: entry.columns(),
        default_column: entry.default_column,
        title: options.title()?,
        timed: true,
        start_unix_ns: recording.start_unix_ns,
        duration_ns: recording.span.duration(),
        origin: recording.origin(),
    };
    let classes = (entry.needs)(options).classes;
    let source = Box::new(Running {
        view: (entry.start)(options, &recording, &mut tables)?,
        events: Some(source),
        classes,
        pictured: if entry.class == Class::Other { classes } else { entry.pictured() },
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

impl ViewOptions {
    /// Refuses to keep the idle thread in a view where that would change nothing.
    pub fn check_idle(&self) -> Result<()> {
        let name = self.entry()?.name;
        if !self.idle || name == CPU.name || name == PMC.name {
            return Ok(());
        }
        let cause =
            format!("is for the views {} and {}; it has no effect on {name}", CPU.name, PMC.name);
        Err(Error::Setting { setting: Setting::Idle, cause })
    }
}

fn no_data(entry: &ViewEntry, recording: &Recording) -> Note {
    let lack = format!("the trace has no samples for the {} view", entry.name);
    let why = match entry.obstacle(recording) {
        Some(obstacle) => format!("{lack}: {obstacle}"),
        None => format!("{lack}, which `{}` records", entry.record_with),
    };
    let note = NoteKind::Empty.note(format!("{why}; {}", views_with_data(recording)));
    if VIEWS.iter().any(|view| view.has_data(recording)) {
        return note.advise(Setting::View.advice().so("with one of them"));
    }
    note
}

/// Says which views have data in `recording`.
pub fn views_with_data(recording: &Recording) -> String {
    let views = VIEWS.iter().filter(|view| view.has_data(recording));
    let names: Vec<_> = views.map(ViewEntry::usage).collect();
    if names.is_empty() {
        return "no view has data".into();
    }
    format!("views with data: {}", names.join(", "))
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
                Some(requests) => requests.around(event, &self.batch, out, read),
                None => read(out),
            }
            if !is_idle
                && self.pictured.contains(class)
                && self.selected.time().contains(event.time)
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
        let has_more = match &mut self.requests {
            Some(requests) => requests.label(out, |out| self.view.finish(out))?,
            None => self.view.finish(out)?,
        };
        self.finished = !has_more;
        Ok(true)
    }
}
