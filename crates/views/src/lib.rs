//! Views turn events into weighted stacks. A new one is one module and one row of [`VIEWS`].

mod allocations;
mod any_event;
mod costs;
mod counter_samples;
mod cpu;
mod critical_path;
mod interrupts;
pub mod inventory;
mod left_out;
mod nettrace_advice;
mod pushed;
mod ranking;
mod requests;
mod run;
mod sampled_time;
#[cfg(test)]
#[path = "../../memory/src/script_for_tests.rs"]
mod script_for_tests;
#[cfg(test)]
mod tests;
mod thread_time;
mod waits;

use stackpipe_model::{
    Class, Classes, Column, Detail, Error, Event, EventBatch, Ledger, Needs, Recording, Result,
    Rows, Sample, Sampler, Tables,
};

pub use cpu::managed_only_note;
pub use left_out::LeftOut;
pub use pushed::PushedView;
pub use ranking::ViewRanking;
pub use run::view;
pub use run::views_with_data;

use stackpipe_select::event_names::EventPair;

/// Every view. The first is the default.
pub const VIEWS: &[ViewEntry] = &[
    cpu::CPU,
    waits::BLOCKED,
    waits::READY,
    thread_time::THREAD_TIME,
    waits::WAKERS,
    critical_path::CRITICAL_PATH,
    interrupts::INTERRUPTS,
    costs::GC_ALLOC,
    costs::GC,
    costs::EXCEPTIONS,
    costs::CONTENTION,
    costs::JIT,
    allocations::VIRTUAL_ALLOC,
    allocations::HEAP,
    costs::DISK,
    costs::FILE_IO,
    costs::NETWORK,
    costs::PAGE_FAULTS,
    costs::IMAGE_LOAD,
    counter_samples::PMC,
    any_event::EVENT,
];

/// One row of [`VIEWS`].
pub struct ViewEntry {
    /// What `--view` calls it.
    pub name: &'static str,
    /// What follows a `:` in its name, if anything must: `NAME` in `event:NAME`.
    pub argument: Option<&'static str>,
    /// What it measures, for titles.
    pub title: &'static str,
    /// One line for `--help`.
    pub about: &'static str,
    /// Names and units of its weights.
    pub columns: &'static [(&'static str, &'static str)],
    /// The index of the default column.
    pub default_column: usize,
    /// The ranking that answers its own question.
    pub ranking: ViewRanking,
    /// The view has no data without events of this class.
    pub class: Class,
    /// How to record those events.
    pub record_with: &'static str,
    /// The events that it reads.
    pub needs: fn(&ViewOptions) -> Needs,
    /// Starts it on a recording.
    pub start: fn(&ViewOptions, &Recording, &mut Tables) -> Result<Box<dyn View>>,
}

impl ViewEntry {
    /// The name with its argument's placeholder: `event:NAME`.
    pub fn usage(&self) -> String {
        self.argument.map_or(self.name.into(), |argument| format!("{}:{argument}", self.name))
    }

    /// The form that it takes for `recording`, which reads no other events than it does.
    pub fn form_for(&self, recording: &Recording) -> &Self {
        let is_sampled = recording.sampler != Sampler::Timer;
        if is_sampled && self.name == thread_time::THREAD_TIME.name {
            &sampled_time::SAMPLED_TIME
        } else {
            self
        }
    }

    /// Whether a recording has the events that it reads.
    pub fn has_data(&self, recording: &Recording) -> bool {
        let classes = self.form_for(recording).pictured();
        classes.iter().any(|class| recording.census.count(class) > 0)
    }

    /// The classes whose events make up its picture.
    fn pictured(&self) -> Classes {
        match self.class {
            Class::ExternalSample => Class::Sample | Class::ExternalSample,
            Class::Other => Class::Other | Class::Activity,
            class => class.into(),
        }
    }

    /// Why `recording` has no data for it and what to do, where `record_with` would not help.
    pub fn obstacle(&self, recording: &Recording) -> Option<String> {
        if recording.sampler != Sampler::Timer {
            return nettrace_advice::lack(self, recording);
        }
        // A timer that works gives samples even on an idle machine.
        let has_samples = recording.census.count(Class::Sample) > 0
            || recording.census.count(Class::IdleSample) > 0;
        if self.class != Class::Sample || !recording.timer_was_on || has_samples {
            return None;
        }
        let way_out = if thread_time::THREAD_TIME.has_data(recording) {
            "try --view thread-time"
        } else {
            "record context switches too, and try --view thread-time"
        };
        Some(format!(
            "sampling was on and gave nothing, which another profiler's driver, Microsoft \
             Defender or a cloud machine can cause; {way_out}"
        ))
    }

    fn columns(&self) -> Vec<Column> {
        self.columns.iter().map(|(name, unit)| Column::new(name, unit)).collect()
    }
}

/// A running view. It need not apply the user's selection, which is applied to its samples.
pub trait View {
    /// Reads the next event, which is one of `batch` and of a class that the view asked for.
    fn event(&mut self, event: &Event, batch: &EventBatch, out: &mut Output);

    /// Whether the picture suffers if the event just read, of the view's class, lacks a whole
    /// stack.
    fn relies_on_stack(&self, event: &Event) -> bool {
        !matches!(event.detail, Detail::Interrupt { .. })
    }

    /// Gives what it held back. It is called again for as long as it returns true.
    fn finish(&mut self, _out: &mut Output) -> Result<bool> {
        Ok(false)
    }
}

/// Where a view puts its results.
pub struct Output<'a> {
    /// The recording's tables.
    pub tables: &'a mut Tables,
    /// The recording's ledger.
    pub ledger: &'a mut Ledger,
    /// The samples.
    pub rows: &'a mut Rows,
}

impl Output<'_> {
    /// The instant sample that has the time, place and stack of `event`.
    #[inline]
    pub fn sample_of(&self, event: &Event) -> Sample {
        Sample {
            stack: event.stack,
            process: self.tables.threads[event.thread].process,
            thread: event.thread,
            cpu: event.cpu,
            time: event.time,
            ..Sample::default()
        }
    }
}

/// A recorded size or time as a weight. A sum of absurd ones is then refused as an overflow.
fn weight(amount: u64) -> i64 {
    i64::try_from(amount).unwrap_or(i64::MAX)
}

/// The flags that choose and shape a view.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ViewOptions {
    /// The view's name and argument, such as `event:Send`; none for the default view.
    pub view: Option<String>,
    /// Keep the idle thread.
    pub idle: bool,
    /// The events between which a thread works on a request.
    pub request: Option<EventPair>,
    /// The `waker` label is asked for, so it names processes outside the selection too.
    pub names_wakers: bool,
}

impl ViewOptions {
    /// The chosen view.
    pub fn entry(&self) -> Result<&'static ViewEntry> {
        let Some(view) = &self.view else { return Ok(&VIEWS[0]) };
        let name = view.split_once(':').map_or(view.as_str(), |(name, _)| name);
        let fits = |entry: &&ViewEntry| {
            entry.name == name && entry.argument.is_none() == self.argument().is_empty()
        };
        VIEWS.iter().find(fits).ok_or_else(|| {
            let names: Vec<_> = VIEWS.iter().map(ViewEntry::usage).collect();
            Error::Refused(format!("there is no view `{view}`; the views are {}", names.join(", ")))
        })
    }

    /// What follows the `:` in the view's name.
    pub fn argument(&self) -> &str {
        self.view
            .as_deref()
            .and_then(|view| view.split_once(':'))
            .map_or("", |(_, argument)| argument)
    }

    /// What the chosen view's samples are titled.
    pub fn title(&self) -> Result<String> {
        Ok(format!("{} {}", self.entry()?.title, self.argument()).trim_end().into())
    }

    /// The events that the chosen view reads.
    pub fn needs(&self) -> Result<Needs> {
        self.check_idle()?;
        let mut needs = (self.entry()?.needs)(self).with_unselected();
        needs.wakers |= self.names_wakers;
        if self.request.is_some() {
            needs = needs.and(requests::Requests::needs());
        }
        Ok(needs.minding_holes())
    }
}
