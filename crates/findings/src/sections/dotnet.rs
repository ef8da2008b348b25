//! What the .NET runtime cost each process, and when its garbage collector was a problem.

use stackpipe_dotnet::report::overview;
use stackpipe_dotnet::{ClrProcess, ClrTracker, HeapSize};
use stackpipe_model::units::{bytes, duration, percent};
use stackpipe_model::{Event, Result, Tables, Window};

use super::{Reading, Section, SectionEntry};
use crate::bursts::{BurstRule, Usage};
use crate::evidence::{Evidence, heaviest, total};
use crate::finding::counted;
use crate::{Command, Finding, SectionTable, TraceSummary};

pub(super) const DOT_NET: SectionEntry = SectionEntry {
    needs: ClrTracker::needs,
    start: |recording, _| Ok(Box::new(DotNet(ClrTracker::new(recording)))),
};

/// A person notices a pause of a tenth of a second.
const LONG_PAUSE_NS: i64 = 100_000_000;
/// The program is paused a tenth of the time, for a tenth of a second in all.
const OFTEN_PAUSED: BurstRule = BurstRule { rate: 0.1, amount: 100_000_000 };
/// A heap keeps growing if it does so from each to the next of this many equal parts of the time.
const PARTS: usize = 4;
/// Less growth than this, or than a quarter of the heap, is no finding.
const LEAST_GROWTH_BYTES: i64 = 16 << 20;

struct DotNet(ClrTracker);

impl Section for DotNet {
    fn event(&mut self, event: &Event, reading: &mut Reading) {
        self.0.event(event, reading.tables);
    }

    fn finish(self: Box<Self>, evidence: &mut Evidence, summary: &mut TraceSummary) -> Result<()> {
        if let Some(lack) = evidence.recording.lack_of_gc_pauses() {
            evidence.ledger.warn(lack);
            return Ok(());
        }
        let processes = self.0.finish(evidence.tables);
        let mut findings = Vec::new();
        for process in &processes {
            findings.extend(long_pauses(process, evidence.tables));
            findings.extend(high_share(process, evidence.tables));
            findings.extend(growing_heap(process, evidence.tables));
        }
        evidence.keep_worst("problems with garbage collection", &mut findings, |it| it.cost_ns);
        summary.findings.extend(findings);

        let shown = processes.len().min(evidence.rows.unwrap_or(usize::MAX));
        summary.tables.push(SectionTable {
            key: "dotnet",
            heading: ".NET",
            table: overview(&processes[..shown]),
            left_out: processes.len() - shown,
        });
        Ok(())
    }
}

fn finding(
    process: &ClrProcess,
    window: Window,
    headline: String,
    command: Command,
    tables: &Tables,
) -> Finding {
    let command = command.process(tables, process.id).during(window);
    let finding = Finding::new("gc", window, headline, command).of_process(tables, process.id);
    Finding { page_view: Some(pause_view(process, window, tables)), ..finding }
}

fn pause_view(process: &ClrProcess, window: Window, tables: &Tables) -> Command {
    Command::top("gc").value("pause").process(tables, process.id).during(window)
}

fn long_pauses(process: &ClrProcess, tables: &Tables) -> Option<Finding> {
    let long: Vec<_> =
        process.gc.pauses.iter().filter(|pause| pause.window.duration() >= LONG_PAUSE_NS).collect();
    let (longest, longest_ns) =
        heaviest(long.iter().map(|pause| (pause, pause.window.duration())))?;
    let pause_ns = total(long.iter().map(|pause| Usage::throughout(pause.window)));
    let headline = match long.len() {
        1 => {
            format!("{} stood still for {} to collect garbage.", process.title, duration(pause_ns))
        }
        count => format!(
            "{} stood still for {} in {} to collect garbage; the longest took {}.",
            process.title,
            duration(pause_ns),
            counted(count, "long pause"),
            duration(longest_ns),
        ),
    };
    let window = Window { start: long.first()?.window.start, end: long.last()?.window.end };
    let command = Command::new("clr-stats").flags("--gcs --top 10");
    let mut finding = finding(process, window, headline, command, tables);
    let collection = longest.collection;
    let stats = process.gc.collections.iter().find(|stats| stats.collection == collection)?;
    let survivors = stats.promoted_bytes.map(|size| format!(", and {} survived", bytes(size)));
    finding.causes.push(format!(
        "The longest pause was for a {} collection of generation {} ({}){}.",
        collection.kind.name(),
        collection.generation,
        collection.reason.name(),
        survivors.unwrap_or_default(),
    ));
    let figures = vec![("longest_pause_ns", longest_ns)];
    Some(Finding { cost_ns: pause_ns, figures, ..finding })
}

/// Long pauses have a finding of their own, so only the others can make this one.
fn high_share(process: &ClrProcess, tables: &Tables) -> Option<Finding> {
    let pauses = || process.gc.pauses.iter();
    let short = pauses().filter(|pause| pause.window.duration() < LONG_PAUSE_NS);
    let bursts = OFTEN_PAUSED.find(short.map(|it| Usage::throughout(it.window)), process.window)?;
    let window = bursts.window;
    let pause_ns = total(pauses().map(|pause| Usage::throughout(pause.window.overlap(window))));
    let inside: Vec<_> = pauses().filter(|it| it.window.overlap(window).duration() > 0).collect();
    let headline = format!(
        "{} was paused for garbage collection {} of the time: {} in {}{}.",
        process.title,
        percent(pause_ns as f64, window.duration() as f64),
        duration(pause_ns),
        counted(inside.len(), "pause"),
        bursts.in_words(),
    );
    let mut finding = finding(process, window, headline, Command::new("clr-stats"), tables);
    let induced = inside.iter().filter(|pause| pause.collection.reason.is_induced());
    let induced_ns = total(induced.map(|pause| Usage::throughout(pause.window.overlap(window))));
    if induced_ns > pause_ns / 2 {
        finding.causes.push("Most of that was asked for, as by GC.Collect.".into());
    } else if let Some(rate) = process.allocation_rate() {
        finding.causes.push(format!("Over the trace it allocated {} a second.", bytes(rate)));
    }
    Some(Finding { cost_ns: pause_ns, figures: vec![("pause_ns", pause_ns)], ..finding })
}

/// Only full collections tell what is alive, since garbage gathers in the old generation between
/// them. The others tell whether the growth went on, or was a start-up that ended.
fn growing_heap(process: &ClrProcess, tables: &Tables) -> Option<Finding> {
    let sizes = process.gc.heap_sizes();
    let mut full = sizes.iter().filter(|size| size.is_full);
    let first = full.next()?;
    let last = full.next_back()?;
    let growth = last.bytes - first.bytes;
    let since_first = &sizes[sizes.partition_point(|size| size.time < first.time)..];
    if growth < LEAST_GROWTH_BYTES.max(first.bytes / 4) || !keeps_growing(since_first) {
        return None;
    }
    let headline = format!(
        "The .NET heap of {} only grew: full collections left {} at first, and {} after {}.",
        process.title,
        bytes(first.bytes),
        bytes(last.bytes),
        duration(last.time - first.time),
    );
    let window = Window { start: first.time, end: last.time.saturating_add(1) };
    let command = Command::new("clr-stats").flags("--gcs");
    let mut finding = finding(process, window, headline, command, tables);
    finding.causes.push("That is a leak, or a cache that is still filling.".into());
    let figures = vec![("first_heap_bytes", first.bytes), ("last_heap_bytes", last.bytes)];
    Some(Finding { figures, ..finding })
}

/// Whether the least size in each part of the time exceeds that in the part before, by a tenth or
/// more of the whole rise.
fn keeps_growing(sizes: &[HeapSize]) -> bool {
    let (Some(first), Some(last)) = (sizes.first(), sizes.last()) else { return false };
    let part_ns = (last.time - first.time) / PARTS as i64 + 1;
    let part_of = |size: &HeapSize| (size.time - first.time) / part_ns;
    let parts = sizes.chunk_by(|a, b| part_of(a) == part_of(b));
    let floors: Vec<_> =
        parts.filter_map(|part| part.iter().map(|size| size.bytes).min()).collect();
    let Ok(floors) = <[i64; PARTS]>::try_from(floors) else { return false };
    let rise = floors[PARTS - 1] - floors[0];
    rise > 0 && floors.windows(2).all(|pair| pair[1] - pair[0] >= rise / 10)
}
