//! What each tool does with a query. A job has the tool's own options, and writes its result.

mod clr;
mod counters;
mod decode;
mod diff;
mod fold;
mod info;
mod intern;
mod memory;
mod report;
mod schedule;
mod top;

use std::io::Write;

use stackpipe_model::{Error, Ledger, Profile, Result, Setting};
use stackpipe_report::{Document, Layout};
use stackpipe_stacks::diff::Decision;

pub use clr::ClrStats;
pub use counters::Counters;
pub use decode::Decode;
pub use diff::Diff;
pub use fold::Fold;
pub use info::Info;
pub use intern::Intern;
pub use memory::Memory;
pub use report::Findings;
pub use schedule::Schedule;
pub use top::{Ranked, Top};

use crate::{Format, Input, Query};

/// The work of one tool.
pub trait Job {
    /// The formats that it writes. The first is the default.
    fn formats(&self) -> Vec<Format>;

    /// What it reads besides the inputs of the query.
    fn other_inputs(&self) -> &[Input] {
        &[]
    }

    /// Whether what it writes in `format` is a trace, which may then replace an earlier one.
    fn writes_a_trace(&self, _format: Format) -> bool {
        false
    }

    /// Answers `query`, and writes the answer to `target`.
    fn run(&self, query: &Query, target: Target) -> Result<Outcome>;
}

/// Where a result goes.
pub struct Target<'a> {
    /// One of the job's formats.
    pub format: Format,
    /// Takes the bytes. It should be buffered.
    pub out: &'a mut (dyn Write + Send),
    /// The columns that text is to fit in.
    pub width: Option<usize>,
}

impl Target<'_> {
    /// The error of a `job` that does not write this format.
    fn unwritable(&self, job: &dyn Job) -> Error {
        let names: Vec<_> = job.formats().iter().map(|format| format.0).collect();
        let cause = format!("takes {} here, and not `{}`", names.join(", "), self.format);
        Error::Setting { setting: Setting::To, cause }
    }

    /// Writes a report for people, as text or as Markdown, and ends it with `ledger`.
    fn write_document(
        self,
        ledger: &Ledger,
        write: impl FnOnce(&mut Document) -> Result<()>,
    ) -> Result<()> {
        let layout = match self.format {
            Format::MARKDOWN => Layout::Markdown,
            _ => Layout::Text(self.width),
        };
        let mut document = Document::new(self.out, layout);
        write(&mut document)?;
        document.finish(ledger)
    }

    /// How many rows a table gets: those `asked` for, where 0 is all, else `for_people` in text.
    fn row_limit(&self, asked: Option<usize>, for_people: usize) -> Option<usize> {
        let is_for_people = self.format.is_document() || self.format == Format::SVG;
        asked.or(is_for_people.then_some(for_people)).filter(|&limit| limit > 0)
    }
}

/// What a run has to tell besides its output.
#[derive(Debug, Default)]
pub struct Outcome {
    /// What was lost or is in doubt.
    pub ledger: Ledger,
    /// The result has no data.
    pub is_empty: bool,
    /// What the regression gate decided, if there was one.
    pub decision: Option<Decision>,
    /// Its reasons, line by line.
    pub verdict: Vec<String>,
}

impl Outcome {
    /// The outcome of a run with this ledger, whose result may be empty.
    pub(crate) fn new(ledger: Ledger, is_empty: bool) -> Self {
        Self { ledger, is_empty, ..Self::default() }
    }

    /// The outcome of a run whose result is `profile`.
    fn of(mut profile: Profile) -> Self {
        let outcome = Self::new(std::mem::take(&mut profile.ledger), profile.rows.is_empty());
        // Freeing a large profile takes a while, for which the caller need not wait. It is not left
        // to rayon, which would never get to it if the caller were its only thread.
        std::thread::Builder::new().spawn(move || drop(profile)).ok();
        outcome
    }
}
