//! Drivers whose DPCs ran for long. No thread can run on that CPU meanwhile.

use std::collections::BTreeMap;

use stackpipe_model::units::duration;
use stackpipe_model::{
    Class, Context, Detail, Event, FrameId, NameStyle, Needs, Result, Window, limits,
};

use super::{Reading, Section, SectionEntry};
use crate::evidence::Evidence;
use crate::finding::counted;
use crate::{Command, Finding, TraceSummary};

pub(super) const DPCS: SectionEntry = SectionEntry {
    // The stack of an interrupt is only its routine.
    needs: || Needs::with_stacks(Class::Interrupt),
    start: |_, _| Ok(Box::new(Dpcs::default())),
};

/// Ten times what Windows asks of drivers, and enough to be heard in low-latency audio.
const LONG_NS: i64 = 1_000_000;

#[derive(Default)]
struct Dpcs {
    by_driver: BTreeMap<String, LongDpcs>,
}

struct LongDpcs {
    count: usize,
    time_ns: i64,
    longest: Dpc,
}

#[derive(Clone, Copy)]
struct Dpc {
    window: Window,
    cpu: Option<u16>,
    routine: FrameId,
}

impl Section for Dpcs {
    fn event(&mut self, event: &Event, reading: &mut Reading) {
        let Detail::Interrupt { context: Context::Dpc, duration_ns } = event.detail else { return };
        let length = duration_ns.min(limits::TIME_NS as u64) as i64;
        // A DPC belongs to no process, so it is outside any selection of them.
        if length <= LONG_NS || reading.selected.limits_tasks() {
            return;
        }
        let window = Window { start: event.time.saturating_sub(length), end: event.time };
        let window = window.overlap(reading.selected.window());
        if window.duration() <= LONG_NS {
            return;
        }
        let tables = &*reading.tables;
        let dpc = Dpc { window, cpu: event.cpu, routine: tables.stacks.frame(event.stack) };
        let driver = &tables.texts[tables.modules[tables.frames[dpc.routine].module].name];
        let none_yet = LongDpcs { count: 0, time_ns: 0, longest: dpc };
        let long = self.by_driver.entry(driver.into()).or_insert(none_yet);
        long.count += 1;
        long.time_ns = long.time_ns.saturating_add(window.duration());
        if window.duration() > long.longest.window.duration() {
            long.longest = dpc;
        }
    }

    fn finish(self: Box<Self>, evidence: &mut Evidence, summary: &mut TraceSummary) -> Result<()> {
        let mut drivers = Vec::from_iter(self.by_driver);
        evidence.keep_worst("drivers with long DPCs", &mut drivers, |(_, long)| long.time_ns);
        evidence.name(&Vec::from_iter(drivers.iter().map(|(_, long)| long.longest.routine)));
        summary.findings.extend(drivers.iter().map(|(name, long)| long.finding(name, evidence)));
        Ok(())
    }
}

impl LongDpcs {
    fn finding(&self, driver: &str, evidence: &Evidence) -> Finding {
        let Dpc { window, cpu, routine } = self.longest;
        let driver = if driver.is_empty() { "an unknown driver" } else { driver };
        let mut command = Command::top("interrupts").during(window);
        let mut place = "its CPU".to_owned();
        if let Some(cpu) = cpu {
            command = command.flags(&format!("--label cpu={cpu}"));
            place = format!("CPU {cpu}");
        }
        let length = duration(window.duration());
        let headline = format!("A DPC of {driver} kept all threads off {place} for {length}.");

        let mut causes = Vec::new();
        let routine = evidence.tables.expand(routine).next().filter(|frame| !frame.is_unnamed());
        if let Some(routine) = routine {
            let name = evidence.tables.frame_name(&routine, NameStyle::default());
            causes.push(format!("Its routine is {name}."));
        }
        if self.count > 1 {
            causes.push(format!(
                "The driver ran {} of over {}, {} in all.",
                counted(self.count, "DPC"),
                duration(LONG_NS),
                duration(self.time_ns)
            ));
        }
        let figures = vec![("time_ns", window.duration())];
        let finding = Finding::new("dpc", window, headline, command);
        Finding { cost_ns: self.time_ns, causes, figures, ..finding }
    }
}
