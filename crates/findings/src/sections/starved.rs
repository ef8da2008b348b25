//! Threads that could have run, and long lacked a CPU.

use stackpipe_model::units::duration;
use stackpipe_model::{Needs, Result, ThreadId};
use stackpipe_report::table::capitalized;
use stackpipe_scheduling::State;

use super::{Section, SectionEntry};
use crate::bursts::{BurstRule, Bursts};
use crate::delay_cause::who_had_the_cpus;
use crate::evidence::{Evidence, SelectedProcess, heaviest, total};
use crate::finding::{counted, thread_in_words};
use crate::{Command, Finding, TraceSummary};

pub(super) const STARVED: SectionEntry =
    SectionEntry { needs: Needs::default, start: |_, _| Ok(Box::new(Starvation)) };

/// Ready for half of the time, and for a fifth of a second in all.
const STARVING: BurstRule = BurstRule { rate: 0.5, amount: 200_000_000 };

struct Starvation;

/// The most starved thread of a process.
struct Starved {
    thread: ThreadId,
    bursts: Bursts,
    ready_ns: i64,
    /// How many more of its threads starved.
    others: usize,
}

impl Section for Starvation {
    fn finish(self: Box<Self>, evidence: &mut Evidence, summary: &mut TraceSummary) -> Result<()> {
        let mut worst: Vec<_> =
            evidence.programs().filter_map(|it| worst_in(it, evidence)).collect();
        evidence.keep_worst("processes with starved threads", &mut worst, |it| it.ready_ns);
        summary.findings.extend(worst.iter().map(|starved| starved.finding(evidence)));
        Ok(())
    }
}

fn worst_in(process: &SelectedProcess, evidence: &Evidence) -> Option<Starved> {
    let threads = process.threads.iter();
    let starved: Vec<_> = threads.filter_map(|&thread| Starved::find(thread, evidence)).collect();
    let others = starved.len().checked_sub(1)?;
    let (worst, _) = heaviest(starved.into_iter().map(|it| {
        let ready_ns = it.ready_ns;
        (it, ready_ns)
    }))?;
    Some(Starved { others, ..worst })
}

impl Starved {
    fn find(thread: ThreadId, evidence: &Evidence) -> Option<Self> {
        let ready_in = |window| evidence.time_in(thread, window, State::is_ready);
        let life = evidence.life_of_thread(thread);
        // Most threads fail this test, which is quicker than the search.
        if total(ready_in(life)) < STARVING.amount {
            return None;
        }
        let bursts = STARVING.find(ready_in(life), life)?;
        Some(Self { thread, ready_ns: total(ready_in(bursts.window)), bursts, others: 0 })
    }

    fn finding(&self, evidence: &Evidence) -> Finding {
        let tables = &*evidence.tables;
        let window = self.bursts.window;
        let headline = format!(
            "{} was ready but had no CPU for {}{}.",
            capitalized(&thread_in_words(tables, self.thread)),
            duration(self.ready_ns),
            self.bursts.in_words(),
        );
        let mut causes = Vec::from_iter(who_had_the_cpus(self.thread, window, evidence));
        if self.others > 0 {
            causes
                .push(format!("Its process has {}.", counted(self.others, "more starved thread")));
        }
        let of_thread = |command: Command| command.thread(tables, self.thread).during(window);
        let finding =
            Finding::new("starved", window, headline, of_thread(Command::new("cswitch-stats")));
        Finding {
            cost_ns: self.ready_ns,
            causes,
            figures: vec![("ready_ns", self.ready_ns)],
            page_view: Some(of_thread(Command::top("ready"))),
            ..finding.of_thread(tables, self.thread)
        }
    }
}
