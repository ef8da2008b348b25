//! The job of `trace-report`.

use std::path::Path;

use stackpipe_findings::{CommandContext, Examiner, FindingsReport, ReportedTrace};
use stackpipe_model::{
    Error, EventBatch, Events, Ledger, Recording, Result, Selection, Setting, Tables,
};
use stackpipe_page::{Flag, Heading, PageBuilder};
use stackpipe_pipeline::Namer;
use stackpipe_report::{Document, Layout};

use super::fold::page_heading;
use crate::{Format, Input, Job, Outcome, Query, Target};

/// The columns of the text report inside a page.
const PAGE_TEXT_WIDTH: usize = 120;

/// Says what happened in traces: who used the CPU, and what went wrong.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The most rows of each list; 0 for all, and none for what suits the format.
    pub rows: Option<usize>,
    /// Text is read by the user who asked for it, and not handed on.
    pub is_on_screen: bool,
    /// The flags that say where symbols are, which commands on screen repeat.
    pub symbol_flags: Vec<String>,
    /// The flags that a page repeats in the command that it shows.
    pub flags: Vec<Flag>,
}

/// How a command names a file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FileNaming {
    /// The command runs where the report was made.
    AsTyped,
    /// Likewise, but a file in the working folder has no path.
    Shortest,
    /// The command runs in the folder of the trace, and tells a reader nothing of that folder.
    NameAlone,
}

impl Findings {
    /// What was found in each recording of `query`, as JSON gives it, and what was lost in reading.
    pub fn examine(&self, query: &Query) -> Result<(Vec<ReportedTrace>, Ledger)> {
        self.examine_for(query, Format::JSON)
    }

    fn examine_for(&self, query: &Query, format: Format) -> Result<(Vec<ReportedTrace>, Ledger)> {
        let mut traces = Vec::new();
        let needs = stackpipe_findings::needs();
        let ledger = query.read.events(&query.inputs, needs, |events, namer| {
            traces.push(self.examine_one(query, format, events, namer, |_, _| Ok(()))?);
            Ok(())
        })?;
        Ok((traces, ledger))
    }

    /// Reads one recording. `also` sees each batch of its events.
    fn examine_one(
        &self,
        query: &Query,
        format: Format,
        events: &mut Events,
        namer: &Namer,
        mut also: impl FnMut(&mut Tables, &EventBatch) -> Result<()>,
    ) -> Result<ReportedTrace> {
        let mut examiner = Examiner::new(events)?;
        let mut batch = EventBatch::default();
        while events.read(&mut batch)? {
            examiner.read(&batch, events);
            also(&mut events.tables, &batch)?;
        }
        let summary =
            examiner.finish(events, self.row_limit(format), &|tables, frames, ledger| {
                namer.name(tables, frames, ledger)
            })?;
        let stdin = Input::new("-");
        let input = namer.input().unwrap_or(&stdin);
        let name = input.file().map(|path| query.read.shown(&FileNaming::NameAlone.of(path)));
        Ok(ReportedTrace {
            name,
            summary,
            context: self.context(query, input, &events.recording, format),
        })
    }

    fn write_page(&self, query: &Query, target: Target) -> Result<Outcome> {
        let several = || Error::Setting {
            setting: Setting::To,
            cause: "html shows one recording, and there are several; make a page of each".into(),
        };
        if query.inputs.len() > 1 {
            return Err(several());
        }
        let mut traces = Vec::new();
        let mut pages = Vec::new();
        let needs = stackpipe_findings::needs().and(PageBuilder::needs());
        let ledger = query.read.events(&query.inputs, needs, |events, namer| {
            if !pages.is_empty() {
                return Err(several());
            }
            let mut builder = PageBuilder::new(events)?;
            let also = |tables: &mut _, batch: &_| builder.batch(tables, batch);
            traces.push(self.examine_one(query, Format::HTML, events, namer, also)?);
            let tables = std::mem::take(&mut events.tables);
            pages.push(builder.finish(tables, &query.presentation(&[]), |tables, frames| {
                namer.name(tables, frames, &mut events.ledger)
            })?);
            Ok(())
        })?;
        let page = pages.pop().ok_or(Error::Refused("the input holds no recording".into()))?;

        let report = FindingsReport { traces: &traces, rows: self.row_limit(Format::HTML) };
        let mut text = Vec::new();
        report.write(&mut Document::new(&mut text, Layout::Text(Some(PAGE_TEXT_WIDTH))))?;
        let heading = Heading {
            findings: Some(report.findings_json()),
            report: String::from_utf8_lossy(&text).into(),
            ..page_heading(query, &self.flags, &ledger)
        };
        page.write(&heading, target.out)?;
        Ok(Outcome::new(ledger, is_empty(&traces)))
    }

    fn row_limit(&self, format: Format) -> Option<usize> {
        match self.rows {
            Some(0) => Some(usize::MAX),
            None if format == Format::JSON => Some(usize::MAX),
            rows => rows,
        }
    }

    fn context(
        &self,
        query: &Query,
        input: &Input,
        recording: &Recording,
        format: Format,
    ) -> CommandContext {
        let naming = match format {
            _ if query.read.redaction.is_some() => FileNaming::NameAlone,
            Format::TEXT if self.is_on_screen => FileNaming::AsTyped,
            Format::JSON => FileNaming::Shortest,
            _ => FileNaming::NameAlone,
        };
        let mut words = Vec::from_iter(input.file().map(|path| naming.as_argument(path)));
        for path in &input.with {
            words.extend(["--with".into(), naming.as_argument(path)]);
        }
        if let Some(format) = query.read.from {
            words.extend(["--from".into(), format.name().into()]);
        }
        if let Some(encoding) = query.read.encoding {
            words.extend(["--encoding".into(), encoding.name().into()]);
        }
        if naming == FileNaming::AsTyped {
            words.extend(self.symbol_flags.iter().cloned());
        }
        if query.read.redaction.is_some() {
            words = words.iter().map(|word| query.read.shown(word)).collect();
            words.push("--redact".into());
        }
        CommandContext { input: words, selection: selection_to_repeat(query, recording) }
    }
}

/// The selection of `query`, as a command can repeat it.
fn selection_to_repeat(query: &Query, recording: &Recording) -> Selection {
    let mut selection = query.read.selection.clone();
    // A command that picks one thread would miss the marks of another.
    if selection.between.take().is_some() {
        let window = recording.selected().window();
        selection.start = Some(window.start);
        selection.end = Some(window.end);
    }
    if query.read.redaction.is_some() {
        selection.processes = selection.processes.iter().map(|it| query.read.shown(it)).collect();
        selection.command_line = selection.command_line.map(|_| "TEXT".into());
    }
    selection
}

impl FileNaming {
    fn of(self, path: &Path) -> String {
        let name = path.file_name().map_or(path, Path::new);
        let is_name_enough = match self {
            Self::AsTyped => false,
            Self::Shortest => same_file::is_same_file(name, path).unwrap_or(false),
            Self::NameAlone => true,
        };
        if is_name_enough { name } else { path }.display().to_string()
    }

    /// Like [`Self::of`], in a form that no tool takes for a flag.
    fn as_argument(self, path: &Path) -> String {
        let name = self.of(path);
        if name.starts_with('-') { format!("./{name}") } else { name }
    }
}

impl Job for Findings {
    fn formats(&self) -> Vec<Format> {
        vec![Format::TEXT, Format::JSON, Format::MARKDOWN, Format::HTML]
    }

    fn run(&self, query: &Query, target: Target) -> Result<Outcome> {
        if target.format == Format::HTML {
            return self.write_page(query, target);
        }
        let (traces, ledger) = self.examine_for(query, target.format)?;
        let report = FindingsReport { traces: &traces, rows: self.row_limit(target.format) };
        match target.format {
            format if format.is_document() => {
                target.write_document(&ledger, |document| report.write(document))
            }
            Format::JSON => report.write_json(target.out, &ledger),
            _ => Err(target.unwritable(self)),
        }?;
        Ok(Outcome::new(ledger, is_empty(&traces)))
    }
}

fn is_empty(traces: &[ReportedTrace]) -> bool {
    traces.iter().all(|trace| trace.summary.window.duration() == 0)
}
