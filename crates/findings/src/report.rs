//! Writes summaries for people and as JSON.

use std::cmp::Reverse;
use std::io::Write;

use serde_json::{Map, Value, json};
use stackpipe_model::units::{duration, percent};
use stackpipe_model::{Ledger, Result};
use stackpipe_report::table::{Cell, Table, write_json};
use stackpipe_report::{Document, Layout};

use crate::finding::counted;
use crate::summary::COLUMNS;
use crate::{CommandContext, Finding, ProcessUse, TraceSummary};

/// What fits a screen.
const PROCESSES_FOR_PEOPLE: usize = 5;
const FINDINGS_FOR_PEOPLE: usize = 6;
const INDENT: &str = "   ";
const LEGEND: &str = "1 to 9 are tenths of a core, # is one core or more";

/// One recording of a report.
#[derive(Clone, Debug)]
pub struct ReportedTrace {
    /// The file name of its input; none for stdin.
    pub name: Option<String>,
    /// What was found.
    pub summary: TraceSummary,
    /// What its commands repeat.
    pub context: CommandContext,
}

/// The report of `trace-report`.
pub struct FindingsReport<'a> {
    /// The recordings.
    pub traces: &'a [ReportedTrace],
    /// The most processes and findings; none for what fits a screen, or for all in JSON.
    pub rows: Option<usize>,
}

impl FindingsReport<'_> {
    /// Writes each recording in turn.
    pub fn write(&self, document: &mut Document) -> Result<()> {
        for trace in self.traces {
            let summary = &trace.summary;
            write_title(trace, document)?;
            self.write_processes(summary, document)?;
            self.write_findings(trace, document)?;
            for section in summary.tables.iter().filter(|section| !section.table.is_empty()) {
                document.heading(section.heading)?;
                document.table(&section.table)?;
                document.left_out(section.left_out)?;
            }
        }
        Ok(())
    }

    fn write_processes(&self, summary: &TraceSummary, document: &mut Document) -> Result<()> {
        let Some(source) = summary.cpu_source else { return Ok(()) };
        let all = summary.cpu_ns();
        let capacity = summary.window.duration() as f64 * f64::from(summary.cpus);
        let share = percent(all as f64, capacity);
        if summary.is_runtime_sampled {
            document.heading(&format!("Time in managed code, by samples: {}", duration(all)))?;
        } else {
            document
                .heading(&format!("CPU by {source}: {}, {share} of the machine", duration(all)))?;
        }
        if summary.processes.is_empty() {
            return Ok(());
        }
        let start = format!("|{} ", duration(summary.window.start));
        let end = format!(" {}|", duration(summary.window.end));
        let axis = format!("{start}{end:>0$}", (COLUMNS + 2).saturating_sub(start.len()));
        let mut table = Table::new(["Process", "PID", "CPU", "Share", &axis].map(|it| ("", it)));
        let limit = self.rows.unwrap_or(PROCESSES_FOR_PEOPLE);
        for process in summary.processes.iter().take(limit) {
            // Only work that interrupted the idle thread is counted for it.
            let note = if process.pid == Some(0) { " (DPCs, ISRs)" } else { "" };
            let plot = format!("|{}|", String::from_iter(process.cores.iter().map(load_mark)));
            table.push([
                Cell::text(format!("{}{note}", process.name)),
                Cell::id(process.pid),
                Cell::Nanoseconds(process.cpu_ns),
                Cell::share(process.cpu_ns as f64, all as f64),
                // Text is cut to fit, which would falsify a plot. Markdown keeps spaces only in text.
                if document.layout() == Layout::Markdown {
                    Cell::Text(plot)
                } else {
                    Cell::Spelled(plot)
                },
            ]);
        }
        document.table(&table)?;
        match summary.processes.len().saturating_sub(limit) {
            0 => document.line(LEGEND),
            more => document.line(&format!("and {more} more; {LEGEND}")),
        }
    }

    fn write_findings(&self, trace: &ReportedTrace, document: &mut Document) -> Result<()> {
        let findings = &trace.summary.findings;
        document.heading(if findings.is_empty() {
            "No findings"
        } else {
            "Findings, worst first"
        })?;
        let limit = self.rows.unwrap_or(FINDINGS_FOR_PEOPLE);
        for (number, finding) in (1..).zip(findings.iter().take(limit)) {
            let Finding { kind, window, headline, .. } = finding;
            let when = format!("{} to {}", duration(window.start), duration(window.end));
            let command = finding.command.line(&trace.context);
            let opening = format!("{number}. {kind}, {when}: {headline}");
            match document.layout() {
                Layout::Markdown => {
                    let causes = finding.causes.join(" ");
                    document.line(&format!("{opening} {causes}"))?;
                    document.verbatim(&command)?;
                }
                Layout::Text(width) => {
                    write_wrapped(&opening, "", width, document)?;
                    for cause in &finding.causes {
                        write_wrapped(cause, INDENT, width, document)?;
                    }
                    document.line(&format!("{INDENT}{command}"))?;
                }
            }
        }
        document.left_out(findings.len().saturating_sub(limit))
    }

    /// Writes one object, in whose lists the recordings are merged.
    pub fn write_json(&self, out: &mut dyn Write, ledger: &Ledger) -> Result<()> {
        let mut processes = self.of_all(|summary| &summary.processes);
        processes.sort_by_key(|(_, process)| Reverse(process.cpu_ns));

        let limit = self.rows.unwrap_or(usize::MAX);
        let processes = processes.iter().take(limit).map(|&(at, it)| process_json(at, it));

        let mut document = Map::new();
        document.insert("recordings".into(), self.traces.iter().map(recording_json).collect());
        document.insert("processes".into(), processes.collect());
        document.insert("findings".into(), self.findings_json().into());
        for (recording, section) in self.of_all(|summary| &summary.tables) {
            let rows = document.entry(section.key).or_insert(json!([]));
            if let Value::Array(rows) = rows
                && let Value::Array(more) = json!(section.table)
            {
                rows.extend(more.into_iter().map(|mut row| {
                    row["recording"] = recording.into();
                    row
                }));
            }
        }
        write_json(out, &document, ledger)
    }

    /// The findings of all recordings as JSON objects, the worst first.
    pub fn findings_json(&self) -> Vec<Value> {
        let mut findings = self.of_all(|summary| &summary.findings);
        findings.sort_by_key(|(_, finding)| finding.rank());
        findings.truncate(self.rows.unwrap_or(usize::MAX));
        findings.into_iter().map(|(at, finding)| self.finding_json(at, finding)).collect()
    }

    /// The items of `list` in all recordings, each with the index of its recording.
    fn of_all<T>(&self, list: fn(&TraceSummary) -> &Vec<T>) -> Vec<(usize, &T)> {
        let traces = self.traces.iter().enumerate();
        traces.flat_map(|(at, trace)| list(&trace.summary).iter().map(move |it| (at, it))).collect()
    }

    fn finding_json(&self, recording: usize, finding: &Finding) -> Value {
        json!({
            "kind": finding.kind,
            "headline": finding.headline,
            "summary": finding.summary(),
            "process": finding.process,
            "pid": finding.pid,
            "tid": finding.tid,
            "start_ns": finding.window.start,
            "end_ns": finding.window.end,
            "figures": Value::from_iter(finding.figures.iter().copied()),
            "command": finding.command.line(&self.traces[recording].context),
            "link": finding.link(),
            "recording": recording,
        })
    }
}

fn write_title(trace: &ReportedTrace, document: &mut Document) -> Result<()> {
    let TraceSummary { window, cpus, not_recorded, .. } = &trace.summary;
    let name = trace.name.as_deref().unwrap_or("Trace");
    let cpus = counted(*cpus as usize, "CPU");
    let when = format!("{} to {}", duration(window.start), duration(window.end));
    document.heading(&format!("{name}: {when}, {cpus}"))?;
    if not_recorded.is_empty() {
        return Ok(());
    }
    document.line(&format!("Not recorded: {}", not_recorded.join(", ")))
}

fn write_wrapped(
    text: &str,
    indent: &str,
    width: Option<usize>,
    document: &mut Document,
) -> Result<()> {
    let options = textwrap::Options::new(width.unwrap_or(usize::MAX))
        .initial_indent(indent)
        .subsequent_indent(INDENT)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).iter().try_for_each(|line| document.line(line))
}

/// A load as one character that any console shows.
fn load_mark(&cores: &f32) -> char {
    match (cores * 10.0).round() as u32 {
        0 if cores == 0.0 => ' ',
        0 => '.',
        tenths => char::from_digit(tenths, 10).unwrap_or('#'),
    }
}

fn recording_json(trace: &ReportedTrace) -> Value {
    let summary = &trace.summary;
    json!({
        "input": trace.name,
        "start_ns": summary.window.start,
        "end_ns": summary.window.end,
        "cpus": summary.cpus,
        "cpu_ns": summary.cpu_ns(),
        "cpu_source": summary.cpu_source,
        "not_recorded": summary.not_recorded,
    })
}

fn process_json(recording: usize, process: &ProcessUse) -> Value {
    json!({
        "name": process.name,
        "pid": process.pid,
        "cpu_ns": process.cpu_ns,
        "recording": recording,
    })
}
