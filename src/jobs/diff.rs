//! The job of `stack-diff`.

use std::io::ErrorKind::BrokenPipe;

use stackpipe_formats::{write_folded_diff, write_pprof_diff, write_svg_diff};
use stackpipe_model::{Error, Ledger, Profile, Result};
use stackpipe_stacks::diff::{Comparison, DiffOptions, Gate, Sides, Verdict, report};
use stackpipe_stacks::present::Root;
use stackpipe_stacks::transform::By;

use crate::query::unnamed_weight;
use crate::{Format, Job, Outcome, Query, Target};

const TEXT_ROWS: usize = 30;

/// Compares the runs before a change with the runs after it. Each input of the query is one run.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// How many of the inputs come before the change.
    pub runs_before: usize,
    /// Compare shares of the total.
    pub normalize: bool,
    /// The budget for growth.
    pub gate: Option<Gate>,
    /// The most rows of a table; 0 for all, and none for what suits the format.
    pub rows: Option<usize>,
    /// The title of the picture.
    pub title: Option<String>,
}

impl Diff {
    /// The runs of `query`, lined up.
    pub fn compare(&self, query: &Query) -> Result<Comparison> {
        let options = DiffOptions {
            value: query.value.clone(),
            normalize: self.normalize,
            transforms: query.transforms.clone(),
            presentation: query.presentation(&[Root::Process]),
        };
        let mut before = query.read.profiles(&query.inputs, &query.view(), options.grain())?;
        let after = before.split_off(self.runs_before.min(before.len()));
        let runs = Sides { before: readable(before, query)?, after: readable(after, query)? };
        for run in runs.before.iter().chain(&runs.after) {
            query.check_idle(&run.ledger)?;
        }
        Comparison::new(runs, &options, unnamed_weight)
    }
}

/// The runs of one side that could be read. The others are booked, unless that leaves none.
fn readable(runs: Vec<Result<Profile>>, query: &Query) -> Result<Vec<Profile>> {
    if runs.iter().all(Result::is_err) {
        return runs.into_iter().collect();
    }
    let mut profiles = Vec::new();
    let mut failures = Ledger::default();
    for run in runs {
        match run {
            Ok(profile) => profiles.push(profile),
            Err(error) => drop(failures.unread.insert(query.read.unread_note(&error))),
        }
    }
    profiles[0].ledger.merge(failures);
    Ok(profiles)
}

impl Job for Diff {
    fn formats(&self) -> Vec<Format> {
        vec![
            Format::TEXT,
            Format::MARKDOWN,
            Format::CSV,
            Format::JSON,
            Format::SVG,
            Format::FOLDED,
            Format::PPROF,
        ]
    }

    fn run(&self, query: &Query, target: Target) -> Result<Outcome> {
        let mut comparison = self.compare(query)?;
        let verdict = self.gate.map(|gate| comparison.judge(gate)).transpose()?;
        let is_table =
            target.format.is_document() || matches!(target.format, Format::CSV | Format::JSON);
        let changes = comparison.changes(is_table)?;
        let report = report::Diff {
            changes: &changes,
            verdict: verdict.as_ref(),
            by: &By::list_name(&query.transforms.by),
            limit: target.row_limit(self.rows, TEXT_ROWS),
        };
        let mut stacks = comparison.into_stacks()?;
        let written = match target.format {
            Format::TEXT | Format::MARKDOWN => {
                target.write_document(&stacks.ledger, |document| report.write(document))
            }
            Format::CSV => report.write_csv(target.out),
            Format::JSON => report.write_json(target.out, &stacks.ledger),
            Format::SVG => write_svg_diff(&mut stacks, self.title.as_deref(), target.out),
            Format::FOLDED => write_folded_diff(&mut stacks, target.out),
            Format::PPROF => write_pprof_diff(&mut stacks, target.out),
            _ => Err(target.unwritable(self)),
        };
        // A verdict stands even if the reader of the output has gone, as `head` does.
        match written {
            Err(Error::Io(error)) if error.kind() == BrokenPipe && verdict.is_some() => {}
            written => written?,
        }
        let decision = verdict.as_ref().map(Verdict::decision);
        Ok(Outcome { decision, verdict: report.verdict_lines(), ..Outcome::of(stacks) })
    }
}
