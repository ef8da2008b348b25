//! The job of `stack-fold`.

use stackpipe_formats::{WriteOptions, Writer};
use stackpipe_model::{Error, Grain, Ledger, NoteKind, Result, Setting};
use stackpipe_page::{Flag, Heading, Page};
use stackpipe_stacks::present::{Presentation, Root};

use super::intern::write_profile;
use crate::{Format, Job, Outcome, Presented, Query, Target, outputs};

/// Adds up stacks, and writes them in a profile format.
#[derive(Clone, Debug, Default)]
pub struct Fold {
    /// Keep the samples in order of time.
    pub timeline: bool,
    /// A title in place of the profile's own.
    pub title: Option<String>,
    /// The flags that a page repeats in the command that it shows.
    pub flags: Vec<Flag>,
}

impl Job for Fold {
    fn formats(&self) -> Vec<Format> {
        let profiles = outputs().filter(|output| output.profile.is_some());
        let mut formats: Vec<_> =
            profiles.map(|it| it.format).chain([Format::HTML, Format::STREAM]).collect();
        formats.sort_by_key(|&format| format != Format::FOLDED);
        formats
    }

    fn run(&self, query: &Query, target: Target) -> Result<Outcome> {
        match target.format.output().and_then(|output| output.profile) {
            Some(writer) => self.write(query, writer, target),
            None if target.format == Format::HTML => self.write_page(query, target),
            None if target.format == Format::STREAM => self.write_stream(query, target),
            None => Err(target.unwritable(self)),
        }
    }
}

impl Fold {
    fn write(&self, query: &Query, writer: Writer, target: Target) -> Result<Outcome> {
        if self.timeline && !writer.timeline {
            let cause = format!("{} has no order of time", target.format);
            return Err(Error::Setting { setting: Setting::To, cause });
        }
        let default_roots: &[Root] = match (writer.roots_by_default, self.timeline) {
            (false, _) => &[],
            (true, false) => &[Root::Process],
            // Each thread has its own order.
            (true, true) => &[Root::Process, Root::Thread],
        };
        let how = Presentation { locations: writer.locations, ..query.presentation(default_roots) };
        let grain = if self.timeline { Grain::EXACT } else { writer.grain };
        let Presented { mut profile, column } = query.presented(&how, grain)?;
        let options = WriteOptions {
            column,
            column_chosen: query.value.is_some(),
            timeline: self.timeline,
            root_frames: how.roots.len(),
            title: self.title.clone(),
        };
        (writer.write)(&mut profile, &options, target.out)?;
        Ok(Outcome::of(profile))
    }

    fn write_page(&self, query: &Query, target: Target) -> Result<Outcome> {
        let how = query.presentation(&[Root::Process]);
        let Presented { mut profile, column } = query.presented(&how, Grain::EXACT)?;
        profile.schema.default_column = column;
        let heading = Heading {
            title: self.title.clone(),
            ..page_heading(query, &self.flags, &profile.ledger)
        };
        Page::of_profile(&profile, &how.roots)?.write(&heading, target.out)?;
        Ok(Outcome::of(profile))
    }

    fn write_stream(&self, query: &Query, target: Target) -> Result<Outcome> {
        let grain = if self.timeline { Grain::EXACT } else { Grain::LABELLED };
        let Presented { mut profile, column } =
            query.transformed(&query.presentation(&[]), grain)?;
        profile.schema.default_column = column;
        // A later tool may yet find the names.
        profile.ledger.warnings.retain(|note| note.kind != NoteKind::Unnamed);
        if !self.timeline {
            profile.sort_rows()?;
        }
        write_profile(profile, target.out)
    }
}

/// The heading of a page that answers `query`, without findings.
pub(super) fn page_heading<'a>(query: &Query, flags: &[Flag], ledger: &'a Ledger) -> Heading<'a> {
    let shown = |flag: &Flag| {
        let is_withheld = query.read.redaction.is_some() && flag.name == "command-line";
        let value = if is_withheld { Some("TEXT") } else { flag.value.as_deref() };
        Flag { name: flag.name.clone(), value: value.map(|value| query.read.shown(value)) }
    };
    Heading {
        title: None,
        inputs: query.inputs.iter().map(|input| query.read.shown(&input.name())).collect(),
        flags: flags.iter().map(shown).collect(),
        findings: None,
        report: String::new(),
        ledger,
    }
}
