//! Weighs the events that a filter drops, so that a later tool's ledger is that of a direct run.

use stackpipe_model::{
    Class, Classes, CutWeight, Event, EventBatch, EventTypeId, Ledger, Reason, Recording, Result,
    Rows, Tables, entry,
};
use stackpipe_select::event_names::EventTypes;

use crate::any_event::EVENT;
use crate::cpu::CPU;
use crate::{Output, VIEWS, View, ViewEntry, ViewOptions};

/// Runs the views on dropped events, and keeps only their totals.
pub struct LeftOut {
    reason: Reason,
    totals: Vec<ViewTotal>,
    /// For the view of any event, by type.
    counts: Vec<i64>,
    rows: Rows,
    /// What the views say of dropped events concerns nobody.
    ledger: Ledger,
}

struct ViewTotal {
    entry: &'static ViewEntry,
    view: Box<dyn View>,
    classes: Classes,
    weight: i64,
}

impl LeftOut {
    /// Nothing is left out yet. Views of scheduling take no part, since they need all switches.
    pub fn new(reason: Reason, recording: &Recording, tables: &mut Tables) -> Result<Self> {
        let options = ViewOptions::default();
        let mut totals = Vec::new();
        for entry in VIEWS.iter().filter(|entry| entry.argument.is_none()) {
            let entry = entry.form_for(recording);
            let classes = (entry.needs)(&options).classes;
            if entry.has_data(recording) && !classes.contains(Class::Switch) {
                let view = (entry.start)(&options, recording, tables)?;
                totals.push(ViewTotal { entry, view, classes, weight: 0 });
            }
        }
        let view = (CPU.start)(&ViewOptions { idle: true, ..options }, recording, tables)?;
        totals.push(ViewTotal { entry: &CPU, view, classes: Class::IdleSample.into(), weight: 0 });
        Ok(Self {
            reason,
            totals,
            counts: Vec::new(),
            rows: Rows::default(),
            ledger: Ledger::default(),
        })
    }

    /// Adds `event`, which is one of `batch`.
    pub fn add(&mut self, event: &Event, batch: &EventBatch, tables: &mut Tables) {
        *entry(&mut self.counts, event.event_type.index()) += 1;
        let class = event.detail.class(tables.threads[event.thread].is_idle());
        let mut out = Output { tables, ledger: &mut self.ledger, rows: &mut self.rows };
        for total in self.totals.iter_mut().filter(|total| total.classes.contains(class)) {
            total.view.event(event, batch, &mut out);
            total.take(out.rows);
        }
    }

    /// The weight that each view lacks.
    pub fn finish(mut self, tables: &mut Tables) -> Result<Vec<CutWeight>> {
        let cut = |entry: &ViewEntry, weight| CutWeight {
            view: entry.name.into(),
            event_type: EventTypeId::NONE,
            idle: false,
            reason: self.reason.clone(),
            weight,
        };
        let mut weights = Vec::new();
        let mut out = Output { tables, ledger: &mut self.ledger, rows: &mut self.rows };
        for total in &mut self.totals {
            while total.view.finish(&mut out)? {
                total.take(out.rows);
            }
            total.take(out.rows);
            let idle = total.classes == Class::IdleSample;
            weights.push(CutWeight { idle, ..cut(total.entry, total.weight) });
        }
        for (event_type, &count) in (0..).map(EventTypeId).zip(&self.counts).skip(1) {
            weights.push(CutWeight { event_type, ..cut(&EVENT, count) });
        }
        weights.retain(|cut| cut.weight != 0);
        Ok(weights)
    }
}

impl ViewTotal {
    fn take(&mut self, rows: &mut Rows) {
        for (_, values) in rows.iter() {
            self.weight = self.weight.saturating_add(values[self.entry.default_column]);
        }
        rows.clear();
    }
}

/// Books what earlier tools dropped from the view that `options` choose.
pub(crate) fn book(
    options: &ViewOptions,
    recording: &Recording,
    tables: &Tables,
    ledger: &mut Ledger,
) -> Result<()> {
    let entry = options.entry()?;
    let mut types = EventTypes::default();
    if entry.name == EVENT.name {
        types = EventTypes::pick(tables, options.argument())?;
    }
    for cut in recording.cut.weights.iter().filter(|cut| cut.view == entry.name) {
        let is_picked = cut.event_type.is_none() || types.contains(cut.event_type);
        if is_picked && (options.idle || !cut.idle) {
            ledger.drop_weight(cut.reason.clone(), cut.weight);
        }
    }
    Ok(())
}
