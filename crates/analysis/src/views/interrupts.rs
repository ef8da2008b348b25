//! Time in DPCs and ISRs, by driver and routine.

use std::collections::VecDeque;

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Column, Context, Detail, Event, EventBatch, FrameId, Needs, Sample, StackId, Tables,
    Window, limits,
};

use super::cpu::ContextLabels;
use super::{Output, View, ViewEntry};
use crate::by_id::entry;

/// How many of a CPU's latest interrupts are remembered as perhaps lying inside a longer one.
const REMEMBERED: usize = 1024;

pub(super) const INTERRUPTS: ViewEntry = ViewEntry {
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
    class: Class::Interrupt,
    record_with: "xperf -on PROC_THREAD+LOADER+DPC+INTERRUPT",
    needs: |_| Needs::with_stacks(Class::Interrupt),
    start: |_, _, tables| {
        let labels = ContextLabels::new(tables);
        Ok(Box::new(Interrupts { labels, stacks: HashMap::new(), ended: Vec::new() }))
    },
};

struct Interrupts {
    labels: ContextLabels,
    stacks: HashMap<(Context, FrameId), StackId>,
    /// For each CPU, the latest interrupts that lie inside no other.
    ended: Vec<VecDeque<Window>>,
}

impl View for Interrupts {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        let Detail::Interrupt { context, duration_ns } = event.detail else { return };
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
        out.rows.push(sample, &[duration, (duration - inner).max(0), 1]);
    }
}

impl Interrupts {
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
