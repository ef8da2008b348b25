//! Names the frames of one input from PDBs.

use stackpipe_data::Data;
use stackpipe_model::{FrameId, Ledger, Profile, Tables};
use stackpipe_redact::Redactor;
use stackpipe_symbols::Finder;

use crate::{Input, Pipeline};

/// The places with symbols for one input: first those beside it and in its zip, then the user's.
pub struct Namer<'a> {
    pipeline: &'a Pipeline,
    beside: Finder,
    input: Option<Input>,
    /// The names to keep out of what symbols add, if output is redacted.
    pub(crate) redactor: Option<Redactor>,
}

impl<'a> Namer<'a> {
    pub(crate) fn new(pipeline: &'a Pipeline) -> Self {
        Self { pipeline, beside: Finder::default(), input: None, redactor: None }
    }

    pub(crate) fn of_input(pipeline: &'a Pipeline, input: &Input) -> Self {
        Self { input: Some(input.clone()), ..Self::new(pipeline) }
    }

    /// The input whose frames it names; none for the sum of several.
    pub fn input(&self) -> Option<&Input> {
        self.input.as_ref()
    }

    /// Adds what lies beside `trace`, and in its `zip`.
    pub(crate) fn add_trace(&mut self, trace: &Input, zip: Option<Data>) {
        if let Some(zip) = zip {
            self.beside.add_zip(&trace.name(), zip);
        }
        if let Some(path) = trace.file() {
            self.beside.add_beside(path, &self.pipeline.symbols);
        }
    }

    /// Fills `tables.symbols` for those of `frames` that have no name yet.
    pub fn name(&self, tables: &mut Tables, frames: &[FrameId], ledger: &mut Ledger) {
        self.look_up(tables, frames, ledger);
        self.redact(tables, ledger);
    }

    /// Like [`Self::name`], for tables that have yet to be redacted.
    pub(crate) fn look_up(&self, tables: &mut Tables, frames: &[FrameId], ledger: &mut Ledger) {
        for finder in [&self.beside, &self.pipeline.symbols] {
            finder.name(tables, frames.iter().copied(), ledger, &*self.pipeline.observer);
        }
    }

    /// Like [`Self::name`], for every frame in `tables`.
    pub fn name_all(&self, tables: &mut Tables, ledger: &mut Ledger) {
        let frames: Vec<_> = tables.frames.iter().map(|(frame, _)| frame).collect();
        self.name(tables, &frames, ledger);
    }

    /// Uses only the input's own symbols, so that the user's are searched once for all inputs.
    pub(crate) fn name_from_beside(&self, profile: &mut Profile) {
        if !self.beside.is_empty() {
            let frames = profile.used_frames();
            let observer = &*self.pipeline.observer;
            self.beside.name(&mut profile.tables, frames, &mut profile.ledger, observer);
            self.redact(&mut profile.tables, &mut profile.ledger);
        }
    }

    /// Source paths can name users that the recording does not.
    fn redact(&self, tables: &mut Tables, ledger: &mut Ledger) {
        if let Some(mut redactor) = self.redactor.clone() {
            redactor.symbols(tables);
            redactor.ledger(ledger);
        }
    }
}
