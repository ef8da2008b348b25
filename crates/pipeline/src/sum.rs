//! Reads inputs in parallel, and adds their samples up.

use rayon::prelude::*;
use stackpipe_model::{Error, Grain, Profile, Result, TimeGrain};
use stackpipe_stacks::merge::Merger;
use stackpipe_views::ViewOptions;

use crate::open::Reading;
use crate::pipeline::all_failed;
use crate::{Input, Namer, Pipeline};

impl Pipeline {
    /// The selected samples of all inputs, added up at `grain` and named.
    pub fn profile(&self, inputs: &[Input], view: &ViewOptions, grain: Grain) -> Result<Profile> {
        let mut profile = self.add_up(inputs, view, grain)?;
        self.name(&mut profile);
        Ok(profile)
    }

    /// Like [`Self::profile`], for each input on its own.
    pub fn profiles(
        &self,
        inputs: &[Input],
        view: &ViewOptions,
        grain: Grain,
    ) -> Result<Vec<Result<Profile>>> {
        let adding =
            Adding { reading: Reading::of_view(self, inputs, view)?, pipeline: self, view, grain };
        let one = |input| {
            let mut profile = adding.all(input)?;
            self.name(&mut profile);
            Ok(profile)
        };
        let profiles: Vec<_> = inputs.par_chunks(1).map(one).collect();
        if profiles.iter().any(Result::is_ok) {
            adding.reading.finish()?;
        }
        Ok(profiles)
    }

    /// The selected samples of all inputs, added up at `grain`. Only the symbols that lie beside
    /// a trace or in its zip have been used.
    pub fn add_up(&self, inputs: &[Input], view: &ViewOptions, grain: Grain) -> Result<Profile> {
        let adding =
            Adding { reading: Reading::of_view(self, inputs, view)?, pipeline: self, view, grain };
        let profile = adding.all(inputs)?;
        adding.reading.finish()?;
        Ok(profile)
    }

    /// Looks up the frames of `profile` that have weight and no name.
    pub fn name(&self, profile: &mut Profile) {
        if !self.symbols.is_empty() {
            let frames = profile.used_frames();
            let mut namer = Namer::new(self);
            namer.redactor = self.redaction.as_ref().map(|redaction| redaction.of_all().clone());
            namer.name(&mut profile.tables, &frames, &mut profile.ledger);
        }
    }
}

struct Adding<'a> {
    pipeline: &'a Pipeline,
    reading: Reading<'a>,
    view: &'a ViewOptions,
    grain: Grain,
}

/// The sum of some inputs.
struct Sum {
    merger: Merger,
    /// Those that could not be read.
    failures: Vec<Error>,
}

impl Adding<'_> {
    fn all(&self, inputs: &[Input]) -> Result<Profile> {
        // One share per thread, so that few partial sums are held and merged.
        let share = inputs.len().div_ceil(rayon::current_num_threads()).max(1);
        let sum = if inputs.len() <= share {
            self.share(inputs)?
        } else {
            let sums = inputs.par_chunks(share).map(|inputs| self.share(inputs));
            sums.try_reduce(|| self.nothing(), Sum::and)?
        };
        let Some(mut profile) = sum.merger.finish() else { return Err(all_failed(sum.failures)) };
        profile
            .ledger
            .unread
            .extend(sum.failures.iter().map(|error| self.pipeline.unread_note(error)));
        Ok(profile)
    }

    fn nothing(&self) -> Sum {
        Sum { merger: Merger::new(self.grain), failures: Vec::new() }
    }

    fn share(&self, inputs: &[Input]) -> Result<Sum> {
        let mut sum = self.nothing();
        for input in inputs {
            match self.one(input) {
                Ok(one) => sum.merger.absorb(one).map_err(|error| error.of_input(input.name()))?,
                Err(error) => sum.failures.push(error.of_input(input.name())),
            }
        }
        Ok(sum)
    }

    fn one(&self, input: &Input) -> Result<Merger> {
        let mut merger = Merger::new(self.grain);
        let mut opened = self.reading.open(input, self.grain_before_selecting())?;
        while let Some(samples) = opened.next_samples(self.view)? {
            let mut profile = samples.into_profile(self.grain)?;
            opened.namer.name_from_beside(&mut profile);
            merger.add(profile)?;
        }
        Ok(merger)
    }

    fn grain_before_selecting(&self) -> Grain {
        let selection = &self.pipeline.selection;
        let keeps_time = self.grain.time != TimeGrain::Merged || selection.limits_time();
        Grain {
            threads: self.grain.threads || !selection.threads.is_empty(),
            time: if keeps_time { TimeGrain::Exact } else { TimeGrain::Merged },
            ..self.grain
        }
    }
}

impl Sum {
    fn and(mut self, other: Self) -> Result<Self> {
        self.merger.absorb(other.merger)?;
        self.failures.extend(other.failures);
        Ok(self)
    }
}
