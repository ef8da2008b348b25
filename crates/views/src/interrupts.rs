//! Time in DPCs and ISRs, by driver and routine.
//!
//! The profiler's own timer is an ISR too, and can be nearly all of them. It is the routine that
//! logs a sample each time that it runs, so the first ISRs of each routine are held until they show
//! whether it does.

use std::collections::{BTreeMap, VecDeque};

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Column, Context, Detail, Event, EventBatch, FrameId, Needs, Reason, Result, Sample,
    StackId, Tables, Window, entry, limits,
};

use crate::cpu::ContextLabels;
use crate::{Output, View, ViewEntry, ViewRanking};

/// How many of a CPU's latest interrupts are remembered as perhaps lying inside a longer one.
const REMEMBERED: usize = 1024;
/// A routine is judged by this many of its ISRs, or by at least the fewest if it has no more.
const JUDGED_ISRS: usize = 32;
const FEWEST_JUDGED_ISRS: usize = 2;
/// The timer logs its sample at once. A later one has interrupted a slow ISR.
const SAMPLE_DELAY_NS: i64 = 50_000;

pub(crate) const INTERRUPTS: ViewEntry = ViewEntry {
    name: "interrupts",
    argument: None,
    title: "Interrupts",
    about: "time in DPCs and ISRs, by driver and routine",
    columns: &[
        ("time", Column::NANOSECONDS),
        ("exclusive", Column::NANOSECONDS),
        ("count", Column::COUNT),
    ],
    default_column: 0,
    ranking: ViewRanking::by(&["context", "function"]),
    class: Class::Interrupt,
    record_with: "xperf -on PROC_THREAD+LOADER+DPC+INTERRUPT",
    needs: |_| {
        Needs::with_stacks(Class::Interrupt).and(Needs::only(Class::Sample | Class::IdleSample))
    },
    start: |_, _, tables| {
        Ok(Box::new(Interrupts {
            labels: ContextLabels::new(tables),
            stacks: HashMap::new(),
            ended: Vec::new(),
            last_samples: Vec::new(),
            isr_routines: BTreeMap::new(),
        }))
    },
};

struct Interrupts {
    labels: ContextLabels,
    stacks: HashMap<(Context, FrameId), StackId>,
    /// For each CPU, the latest interrupts that lie inside no other.
    ended: Vec<VecDeque<Window>>,
    /// For each CPU, the time of the last sample, unless an ISR has ended since.
    last_samples: Vec<Option<i64>>,
    isr_routines: BTreeMap<FrameId, IsrRoutine>,
}

/// One DPC or ISR.
struct Interrupt {
    sample: Sample,
    exclusive: i64,
    logged_a_sample: bool,
}

#[derive(Default)]
struct IsrRoutine {
    /// None until it is judged.
    is_profiler_timer: Option<bool>,
    held: Vec<Interrupt>,
}

impl View for Interrupts {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        let Detail::Interrupt { context, duration_ns } = event.detail else {
            self.note_sample(event);
            return;
        };
        let duration = duration_ns.min(limits::TIME_NS as u64) as i64;
        let window = Window { start: event.time.saturating_sub(duration), end: event.time };
        let routine = out.tables.stacks.frame(event.stack);
        let stack = self.stacks.entry((context, routine));
        // The thread that was interrupted is not charged: the work is not its own.
        let sample = Sample {
            stack: *stack.or_insert_with(|| stack_of(context, routine, out.tables)),
            cpu: event.cpu,
            labels: self.labels.of(context),
            time: window.start,
            duration,
            ..Sample::default()
        };
        let inner = event.cpu.map_or(0, |cpu| self.time_inside(cpu, window));
        let exclusive = (duration - inner).max(0);
        let mut interrupt = Interrupt { sample, exclusive, logged_a_sample: false };
        if context != Context::Isr {
            interrupt.give(out);
            return;
        }
        let last_sample =
            event.cpu.and_then(|cpu| entry(&mut self.last_samples, cpu.into()).take());
        interrupt.logged_a_sample =
            last_sample.is_some_and(|time| (0..=SAMPLE_DELAY_NS).contains(&(time - window.start)));
        let routine = self.isr_routines.entry(routine).or_default();
        routine.held.push(interrupt);
        if routine.is_profiler_timer.is_some() || routine.held.len() == JUDGED_ISRS {
            routine.release(out);
        }
    }

    fn finish(&mut self, out: &mut Output) -> Result<bool> {
        for routine in self.isr_routines.values_mut() {
            routine.release(out);
        }
        Ok(false)
    }
}

impl Interrupt {
    fn give(self, out: &mut Output) {
        out.rows.push(self.sample, &[self.sample.duration, self.exclusive, 1]);
    }
}

impl IsrRoutine {
    /// Gives the held ISRs, or books them as left out.
    fn release(&mut self, out: &mut Output) {
        let is_profiler_timer = *self.is_profiler_timer.get_or_insert_with(|| {
            let with_sample = self.held.iter().filter(|isr| isr.logged_a_sample).count();
            with_sample >= FEWEST_JUDGED_ISRS && with_sample * 10 >= self.held.len() * 9
        });
        for isr in self.held.drain(..) {
            if is_profiler_timer {
                out.ledger.drop_weight(
                    Reason::Other("the profiler's own timer".into()),
                    isr.sample.duration,
                );
            } else {
                isr.give(out);
            }
        }
    }
}

impl Interrupts {
    fn note_sample(&mut self, event: &Event) {
        // The flag of a sample says what the timer interrupted.
        if let (Detail::Sample { context, .. }, Some(cpu)) = (event.detail, event.cpu) {
            let time = (context != Context::Isr).then_some(event.time);
            *entry(&mut self.last_samples, cpu.into()) = time;
        }
    }

    /// The time of the interrupts that interrupted this one.
    fn time_inside(&mut self, cpu: u16, window: Window) -> i64 {
        let ended = entry(&mut self.ended, cpu.into());
        let outside = ended.iter().rposition(|other| other.start < window.start);
        let inside = ended.drain(outside.map_or(0, |last| last + 1)..);
        let time = inside.fold(0i64, |sum, inner| sum.saturating_add(inner.duration()));
        if ended.len() == REMEMBERED {
            ended.pop_front();
        }
        ended.push_back(window);
        time
    }
}

/// `DPC` or `ISR`, the driver, and the routine.
fn stack_of(context: Context, routine: FrameId, tables: &mut Tables) -> StackId {
    let kind = tables.push_marker(StackId::NONE, context.label().unwrap_or("?"));
    if routine.is_none() {
        return kind;
    }
    let driver = tables.modules[tables.frames[routine].module].name;
    let driver = if driver.is_none() { "?".into() } else { tables.texts[driver].to_owned() };
    let driver = tables.push_marker(kind, &driver);
    tables.stacks.push(driver, routine)
}
