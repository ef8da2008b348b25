//! Where a hardware counter overflowed.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Column, Detail, Error, Event, EventBatch, Needs, NoteKind, Reason, Result, Schema,
    Setting, TextId,
};

use crate::cpu::idle_left_out;
use crate::{Output, View, ViewEntry, ViewRanking, weight};

pub(crate) const PMC: ViewEntry = ViewEntry {
    name: "pmc",
    argument: Some("NAME"),
    title: Schema::COUNTER,
    about: "samples of the hardware counter NAME, such as \
        CacheMisses, and the events they stand for",
    columns: &[("samples", Column::COUNT), ("events", Column::COUNT)],
    default_column: 0,
    ranking: ViewRanking::FUNCTIONS,
    class: Class::CounterSample,
    record_with: "xperf -on PROC_THREAD+LOADER+PMC_PROFILE -pmcprofile CacheMisses -stackwalk \
        PmcInterrupt",
    needs: |_| Needs::with_stacks(Class::CounterSample),
    start: |options, _, _| {
        Ok(Box::new(CounterSamples {
            wanted: options.argument().into(),
            idle: options.idle,
            is_wanted: HashMap::new(),
            no_period: false,
        }))
    },
};

struct CounterSamples {
    wanted: String,
    idle: bool,
    /// For each counter seen.
    is_wanted: HashMap<TextId, bool>,
    no_period: bool,
}

/// `cache-misses` is `CacheMisses`.
fn letters(name: &str) -> String {
    name.to_lowercase().replace(['-', '_', ' '], "")
}

impl View for CounterSamples {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        let Detail::CounterSample { counter, period } = event.detail else { return };
        let is_wanted = || letters(&out.tables.texts[counter]) == letters(&self.wanted);
        if !*self.is_wanted.entry(counter).or_insert_with(is_wanted) {
            return;
        }
        if !self.idle && out.tables.threads[event.thread].is_idle() {
            out.ledger.drop_weight(Reason::Idle, 1);
            return;
        }
        self.no_period |= period == 0;
        out.rows.push(out.sample_of(event), &[1, weight(period)]);
    }

    fn relies_on_stack(&self, event: &Event) -> bool {
        matches!(event.detail, Detail::CounterSample { counter, .. }
            if self.is_wanted.get(&counter) == Some(&true))
    }

    fn finish(&mut self, out: &mut Output) -> Result<bool> {
        if self.no_period {
            let text = "the trace lacks the counter's interval, so `events` is too low";
            out.ledger.warn(NoteKind::NotRecorded.note(text));
        }
        if self.is_wanted.values().any(|&is_wanted| is_wanted) {
            out.ledger.if_empty.insert(idle_left_out());
        } else if !self.is_wanted.is_empty() {
            let names: BTreeSet<_> =
                self.is_wanted.keys().map(|&id| &out.tables.texts[id]).collect();
            let names = Vec::from_iter(names).join(", ");
            let cause = format!(
                "`pmc:{0}`: no counter `{0}` was sampled; the trace has {names}",
                self.wanted
            );
            return Err(Error::Setting { setting: Setting::View, cause });
        }
        Ok(false)
    }
}
