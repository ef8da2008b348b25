//! Names the frames of one input from PDBs.

use std::path::Path;

use stackpipe_data::Data;
use stackpipe_model::{FrameId, Ledger, Tables};
use stackpipe_symbols::Finder;

use crate::Pipeline;
use crate::input::is_stdin;

/// The places with symbols for one input: first those that travel with it, then the user's.
pub struct Namer<'a> {
    pipeline: &'a Pipeline,
    travelling: Finder,
}

impl<'a> Namer<'a> {
    pub(crate) fn new(pipeline: &'a Pipeline) -> Self {
        Self { pipeline, travelling: Finder::default() }
    }

    /// Adds what lies beside the trace at `path`, and in its zip.
    pub(crate) fn add_trace(&mut self, path: &Path, zip: Option<Data>) {
        if let Some(zip) = zip {
            self.travelling.add_zip(&crate::input::name(path), zip);
        }
        if !is_stdin(path) {
            self.travelling.add_beside(path, &self.pipeline.symbols);
        }
    }

    /// Fills `tables.symbols` for those of `frames` that have no name yet.
    pub fn name(&self, tables: &mut Tables, frames: &[FrameId], ledger: &mut Ledger) {
        self.name_from_travelling(tables, frames, ledger);
        self.pipeline.symbols.name(
            tables,
            frames.iter().copied(),
            ledger,
            &*self.pipeline.observer,
        );
    }

    /// Like [`Self::name`], for every frame in `tables`.
    pub fn name_all(&self, tables: &mut Tables, ledger: &mut Ledger) {
        let frames: Vec<_> = tables.frames.iter().map(|(frame, _)| frame).collect();
        self.name(tables, &frames, ledger);
    }

    pub(crate) fn has_travelling(&self) -> bool {
        !self.travelling.is_empty()
    }

    pub(crate) fn name_from_travelling(
        &self,
        tables: &mut Tables,
        frames: &[FrameId],
        ledger: &mut Ledger,
    ) {
        self.travelling.name(tables, frames.iter().copied(), ledger, &*self.pipeline.observer);
    }
}
