//! Reads inputs in parallel, and adds their samples up.

use rayon::prelude::*;
use stackpipe_model::{Error, Grain, Profile, Result, Schema, TimeGrain};
use stackpipe_stacks::merge::Merger;
use stackpipe_views::{ViewOptions, ViewRanking};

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
        let adding = Adding::new(self, inputs, view, grain)?;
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
        Adding::new(self, inputs, view, grain)?.finish(inputs)
    }

    /// Like [`Self::add_up`], but it also keeps the labels by which the samples' view ranks them.
    pub fn add_up_for_ranking(
        &self,
        inputs: &[Input],
        view: &ViewOptions,
        grain: Grain,
    ) -> Result<Profile> {
        let mut adding = Adding::new(self, inputs, view, Grain { labels: true, ..grain })?;
        adding.labels_are_for_ranking = !grain.labels;
        adding.finish(inputs)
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
    /// Labels are kept only where a view ranks by more than functions.
    labels_are_for_ranking: bool,
}

/// The sum of some inputs.
struct Sum {
    merger: Merger,
    /// Those that could not be read.
    failures: Vec<Error>,
}

impl<'a> Adding<'a> {
    fn new(
        pipeline: &'a Pipeline,
        inputs: &'a [Input],
        view: &'a ViewOptions,
        grain: Grain,
    ) -> Result<Self> {
        let reading = Reading::of_view(pipeline, inputs, view)?;
        Ok(Self { pipeline, reading, view, grain, labels_are_for_ranking: false })
    }

    fn finish(self, inputs: &[Input]) -> Result<Profile> {
        let profile = self.all(inputs)?;
        self.reading.finish()?;
        Ok(profile)
    }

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
            let grain = self.grain_of(&samples.schema);
            let mut profile = samples.into_profile(grain)?;
            opened.namer.name_from_beside(&mut profile);
            merger.add(profile)?;
        }
        Ok(merger)
    }

    /// The grain, without what no ranking of samples with this `schema` would show.
    fn grain_of(&self, schema: &Schema) -> Grain {
        let ranking = ViewRanking::of(schema);
        let needs_no_labels = self.labels_are_for_ranking && ranking == ViewRanking::FUNCTIONS;
        Grain {
            labels: self.grain.labels && !needs_no_labels,
            longest: self.grain.longest && ranking.has_longest,
            ..self.grain
        }
    }

    fn grain_before_selecting(&self) -> Grain {
        let selection = &self.pipeline.selection;
        let keeps_time = self.grain.time != TimeGrain::Merged || selection.limits_time();
        Grain {
            threads: self.grain.threads || !selection.threads.is_empty(),
            labels: self.grain.labels && !self.labels_are_for_ranking,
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
