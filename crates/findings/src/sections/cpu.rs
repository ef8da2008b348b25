//! A thread or a process that pegged a core.

use stackpipe_model::units::duration;
use stackpipe_model::{Class, Needs, ProcessId, Result, Sampler, ThreadId, Window};
use stackpipe_report::table::capitalized;

use super::{Section, SectionEntry};
use crate::bursts::{BurstRule, Bursts};
use crate::evidence::{Evidence, SelectedProcess, heaviest};
use crate::finding::{counted, thread_in_words};
use crate::hot_code::CodeScope;
use crate::{Command, Finding, TraceSummary};

pub(super) const CPU: SectionEntry =
    SectionEntry { needs: Needs::default, start: |_, _| Ok(Box::new(Cpu)) };

/// Four fifths of a core, for half a second of CPU time.
const PEGGED: BurstRule = BurstRule { rate: 0.8, amount: 500_000_000 };
/// A thread with this share of its process's time is the one to look at.
const MAIN_SHARE: f64 = 0.75;

struct Cpu;

/// What pegged a core in one process.
struct Hog {
    process: ProcessId,
    /// Those that ran, or the one that did most of it.
    threads: Vec<ThreadId>,
    bursts: Bursts,
    cpu_ns: i64,
}

impl Section for Cpu {
    fn finish(self: Box<Self>, evidence: &mut Evidence, summary: &mut TraceSummary) -> Result<()> {
        let mut hogs: Vec<_> = evidence.programs().filter_map(|it| hog_in(it, evidence)).collect();
        evidence.keep_worst("processes that pegged a core", &mut hogs, |hog| hog.cpu_ns);
        summary.findings.extend(hogs.into_iter().map(|hog| hog.finding(evidence)));
        Ok(())
    }
}

fn hog_in(process: &SelectedProcess, evidence: &Evidence) -> Option<Hog> {
    let life = evidence.life_of_process(process.id);
    let whole = Hog::among(process.id, &process.threads, life, evidence)?;
    let (busiest, cpu_ns) = whole.busiest(evidence)?;
    if (cpu_ns as f64) < MAIN_SHARE * whole.cpu_ns as f64 {
        return Some(whole);
    }
    Hog::among(process.id, &[busiest], evidence.life_of_thread(busiest), evidence).or(Some(whole))
}

impl Hog {
    fn among(
        process: ProcessId,
        threads: &[ThreadId],
        within: Window,
        evidence: &Evidence,
    ) -> Option<Self> {
        let usage = threads.iter().flat_map(|&thread| evidence.cpu_usage(thread, within));
        let bursts = PEGGED.find(usage, within)?;
        let mut hog = Self { process, threads: Vec::new(), bursts, cpu_ns: 0 };
        for &thread in threads {
            let cpu_ns = evidence.cpu_time(thread, hog.bursts.window);
            if cpu_ns > 0 {
                hog.threads.push(thread);
                hog.cpu_ns = hog.cpu_ns.saturating_add(cpu_ns);
            }
        }
        Some(hog)
    }

    fn busiest(&self, evidence: &Evidence) -> Option<(ThreadId, i64)> {
        heaviest(self.threads.iter().map(|&it| (it, evidence.cpu_time(it, self.bursts.window))))
    }

    fn finding(self, evidence: &Evidence) -> Finding {
        let tables = &*evidence.tables;
        let window = self.bursts.window;
        let mut figures = vec![("cpu_ns", self.cpu_ns)];
        let mut used = format!("{} of CPU", duration(self.cpu_ns));
        let command = if evidence.has(Class::Sample) {
            let samples = evidence.samples.count(&self.threads, window);
            figures.push(("samples", samples));
            used += &format!(" ({})", counted(samples as usize, "sample"));
            Command::top("cpu")
        } else {
            Command::new("cswitch-stats")
        };
        used += &self.bursts.in_words();
        let command = command.process(tables, self.process).during(window);

        let finding = match self.threads[..] {
            [thread] if tables.threads[thread].tid.is_some() => {
                let who = capitalized(&thread_in_words(tables, thread));
                let headline = format!("{who} pegged a core: {used}.");
                Finding::new("cpu", window, headline, command.thread(tables, thread))
                    .of_thread(tables, thread)
            }
            _ => {
                // The runtime also samples threads that lack a core.
                let is_runtime_sampled = evidence.recording.sampler == Sampler::Runtime;
                let load = if is_runtime_sampled {
                    "threads in managed code, of"
                } else {
                    "cores busy with"
                };
                let headline = format!(
                    "{} kept {:.1} {load} {}: {used}.",
                    tables.process_title(self.process),
                    self.cpu_ns as f64 / window.duration() as f64,
                    counted(self.threads.len(), "thread"),
                );
                let causes = self.busiest(evidence).map(|(thread, cpu_ns)| {
                    let thread = thread_in_words(tables, thread);
                    format!("The busiest is {thread}, with {}.", duration(cpu_ns))
                });
                let finding = Finding::new("cpu", window, headline, command);
                Finding {
                    causes: Vec::from_iter(causes),
                    ..finding.of_process(tables, self.process)
                }
            }
        };
        let code = Some(CodeScope { threads: self.threads, window });
        Finding { cost_ns: self.cpu_ns, figures, code, ..finding }
    }
}
