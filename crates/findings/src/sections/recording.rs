//! What the recording lacks.
//!
//! Losses are always findings. Events that were not recorded are listed, and are a finding only
//! where they keep another from being explained or the report from saying anything.

use stackpipe_model::units::count;
use stackpipe_model::{Class, Needs, Recording, Result, Sampler};
use stackpipe_scheduling::RECORD_WITH;
use stackpipe_views::{VIEWS, managed_only_note};

use super::{Section, SectionEntry};
use crate::evidence::Evidence;
use crate::{Command, Finding, Severity, TraceSummary};

pub(super) const RECORDING: SectionEntry =
    SectionEntry { needs: Needs::default, start: |_, _| Ok(Box::new(Lacks)) };

/// What the sections read, in words.
const LOOKED_FOR: &[(Class, &str)] = &[
    (Class::Switch, "context switches"),
    (Class::Ready, "wake-ups"),
    (Class::Interrupt, "DPCs"),
    (Class::Disk, "disk I/O"),
    (Class::Fault, "hard faults"),
    (Class::Virtual, "VirtualAlloc"),
];

struct Lacks;

impl Section for Lacks {
    fn finish(self: Box<Self>, evidence: &mut Evidence, summary: &mut TraceSummary) -> Result<()> {
        summary.findings.extend(losses(evidence.recording, summary));
        evidence.ledger.warnings.extend(managed_only_note(evidence.recording));
        // The rest is about events of the Windows kernel, which no other recorder can give.
        if evidence.recording.sampler != Sampler::Timer {
            return Ok(());
        }
        if !has_timer(evidence) {
            summary.not_recorded.push("CPU samples");
        }
        let absent = LOOKED_FOR.iter().filter(|(class, _)| !evidence.has(*class));
        summary.not_recorded.extend(absent.map(|(_, words)| words));

        summary.findings.extend(lack(evidence, summary));
        Ok(())
    }
}

fn has_timer(evidence: &Evidence) -> bool {
    evidence.has(Class::Sample) || evidence.has(Class::IdleSample)
}

fn finding(headline: String, cause: String, summary: &TraceSummary) -> Finding {
    let command = Command::new("etl-decode").flags("--info");
    let finding = Finding::new("recording", summary.window, headline, command);
    Finding { severity: Severity::Doubt, causes: vec![cause], ..finding }
}

fn losses(recording: &Recording, summary: &TraceSummary) -> Option<Finding> {
    let counts = [
        ("lost_events", "events lost", recording.lost_events),
        ("lost_buffers", "buffers lost", recording.lost_buffers),
        ("damaged_buffers", "buffers damaged", recording.damaged_buffers),
    ];
    let mut facts = Vec::new();
    let mut figures = Vec::new();
    for (key, words, number) in counts.into_iter().filter(|&(_, _, number)| number > 0) {
        facts.push(format!("{words}: {}", count(number)));
        figures.push((key, i64::try_from(number).unwrap_or(i64::MAX)));
    }
    if recording.never_closed {
        facts.push("logging was not stopped in order".into());
    }
    let is_cut = !recording.missing_switches.kept_tids.is_empty();
    if is_cut {
        facts.push("it was cut down to some threads".into());
    }
    if facts.is_empty() {
        return None;
    }
    let mut cause = "Figures can be too low, and findings can be missing.".to_owned();
    if recording.lost_events > 0 || recording.lost_buffers > 0 {
        cause += " Record fewer events, or with more buffers.";
    }
    let headline = format!("The recording is not whole ({}).", facts.join("; "));
    Some(Finding { figures, ..finding(headline, cause, summary) })
}

/// The one lack that matters most.
fn lack(evidence: &Evidence, summary: &TraceSummary) -> Option<Finding> {
    let found = |kind| summary.findings.iter().any(|finding| finding.kind == kind);
    let headline = if !has_timer(evidence) && !evidence.has(Class::Switch) {
        "The trace has no CPU samples and no context switches, so it does not show what ran."
    } else if !evidence.has(Class::Switch)
        && summary.findings.iter().any(|it| it.severity > Severity::Doubt)
    {
        "The trace has no context switches, so stalls and starved threads cannot be seen."
    } else if !has_timer(evidence) && (found("cpu") || found("stall")) {
        "The trace has no CPU samples, so it does not show which code ran."
    } else if !evidence.has(Class::Ready) && found("stall") {
        "The trace has no wake-ups (ReadyThread), so what a thread waited for is only inferred."
    } else {
        return None;
    };
    let cause = match VIEWS[0].obstacle(evidence.recording) {
        Some(_) => "Sampling was on and gave nothing, as under another profiler's driver.".into(),
        None => format!("Record with {RECORD_WITH}."),
    };
    Some(finding(headline.into(), cause, summary))
}
