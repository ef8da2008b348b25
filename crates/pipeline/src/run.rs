//! Runs the stages from inputs to events, samples or a profile.

use std::io::BufReader;
use std::sync::Arc;

use rayon::prelude::*;
use stackpipe_formats::{Encoding, ReadOptions};
use stackpipe_model::{
    Error, Events, Grain, Ledger, Needs, Profile, Result, Samples, Selection, TimeGrain,
};
use stackpipe_select::{Matches, select_events, select_late, withhold_others};
use stackpipe_stacks::merge::Merger;
use stackpipe_stream::{Segment, StreamReader};
use stackpipe_symbols::{Finder, Observer};
use stackpipe_trace::Progress;
use stackpipe_views::{self as views, ViewOptions};

use crate::bytes::Bytes;
use crate::container::unpack;
use crate::purpose::not_carried;
use crate::traces::{open_dump, open_etl};
use crate::{Input, InputFormat, Namer};

const NO_EVENTS: &str =
    "this is a profile, but events are needed: an ETL file, xperf text, or what etl-decode writes";
const TOO_LATE_FOR_VIEW: &str = "this is a profile already, and --view and --request need events; \
                                 give them to the tool that reads the trace";

/// How inputs are to be read.
///
/// Each method reads several inputs. One that cannot be read is booked as unread, in the ledger
/// that is returned, and the rest go on; if none can be read, that is an error.
pub struct Pipeline {
    /// The format of every input; none to tell it from the content.
    pub from: Option<InputFormat>,
    /// The encoding of text without a byte-order mark; none for UTF-8.
    pub encoding: Option<&'static Encoding>,
    /// The unit of the weights of formats that name none.
    pub unit: Option<String>,
    /// What to keep.
    pub selection: Selection,
    /// Where to look for symbols that do not travel with a trace.
    pub symbols: Finder,
    /// Is told of the search for symbols.
    pub observer: Arc<dyn Observer + Send>,
    /// Is told of the reading.
    pub progress: Progress,
}

impl Default for Pipeline {
    fn default() -> Self {
        let (from, encoding, unit, selection, symbols, progress) = Default::default();
        Self { from, encoding, unit, selection, symbols, observer: Arc::new(()), progress }
    }
}

/// What the inputs of one call are read for.
struct Job<'a> {
    needs: Needs,
    /// The view that has those needs, if it is one.
    view: Option<&'a ViewOptions>,
    matches: Matches,
    has_one_input: bool,
}

impl Pipeline {
    fn job<'a>(&self, inputs: &[Input], needs: Needs, view: Option<&'a ViewOptions>) -> Job<'a> {
        let matches = Matches::new(&self.selection);
        Job { needs, view, matches, has_one_input: inputs.len() == 1 }
    }

    /// Calls `each` with the events of every recording. The ledger that is returned holds all
    /// that it leaves in theirs.
    pub fn events(
        &self,
        inputs: &[Input],
        needs: Needs,
        mut each: impl FnMut(&mut Events, &Namer) -> Result<()>,
    ) -> Result<Ledger> {
        let job = self.job(inputs, needs, None);
        let mut ledger = Ledger::default();
        let unread = self.in_turn(inputs, &job, |input, begun| {
            self.segments(input, &job, Grain::COARSE, |segment, namer| {
                let Segment::Events(mut events) = segment else {
                    return Err(Error::Refused(NO_EVENTS.into()));
                };
                *begun = true;
                each(&mut events, namer)?;
                ledger.merge(events.ledger);
                Ok(())
            })
        })?;
        ledger.merge(unread);
        Ok(ledger)
    }

    /// Calls `each` with the selected samples of every recording or profile, in their order. It
    /// must merge their ledger into the one that is returned.
    pub fn samples(
        &self,
        inputs: &[Input],
        view: &ViewOptions,
        mut each: impl FnMut(Samples, &Namer) -> Result<()>,
    ) -> Result<Ledger> {
        let job = self.job(inputs, view.needs()?, Some(view));
        self.in_turn(inputs, &job, |input, begun| {
            self.segments(input, &job, Grain::EXACT, |segment, namer| {
                let samples = self.to_samples(segment, view)?;
                *begun = true;
                each(samples, namer)
            })
        })
    }

    /// The selected samples of all inputs, read in parallel, added up at `grain` and named.
    pub fn profile(&self, inputs: &[Input], view: &ViewOptions, grain: Grain) -> Result<Profile> {
        let job = self.job(inputs, view.needs()?, Some(view));
        let profile = self.sum(inputs, &job, view, grain)?;
        job.matches.check()?;
        Ok(profile)
    }

    fn sum(
        &self,
        inputs: &[Input],
        job: &Job,
        view: &ViewOptions,
        grain: Grain,
    ) -> Result<Profile> {
        let empty = || (Merger::new(grain), Vec::new());
        let add = |sum: Result<(Merger, Vec<Error>)>, input: &Input| {
            let (mut merger, mut failures) = sum?;
            match self.one_profile(input, job, view, grain) {
                Ok(one) => merger.absorb(one).map_err(|error| error.of_input(input.name()))?,
                Err(error) => failures.push(error.of_input(input.name())),
            }
            Ok((merger, failures))
        };
        let (merger, failures) = if let [only] = inputs {
            add(Ok(empty()), only)?
        } else {
            // One share per thread, so that few partial sums are held and merged.
            let shares =
                inputs.par_chunks(inputs.len().div_ceil(rayon::current_num_threads()).max(1));
            shares.map(|share| share.iter().fold(Ok(empty()), add)).try_reduce(
                empty,
                |mut sum, (other, failures)| {
                    sum.0.absorb(other)?;
                    sum.1.extend(failures);
                    Ok(sum)
                },
            )?
        };
        let Some(mut profile) = merger.finish() else { return Err(all_failed(failures)) };
        profile.ledger.unread.extend(failures.iter().map(Error::to_note));
        if !self.symbols.is_empty() {
            let frames = profile.used_frames();
            Namer::new(self).name(&mut profile.tables, &frames, &mut profile.ledger);
        }
        Ok(profile)
    }

    /// Like [`Self::profile`], for each input on its own.
    pub fn profiles(
        &self,
        inputs: &[Input],
        view: &ViewOptions,
        grain: Grain,
    ) -> Vec<Result<Profile>> {
        let read = || {
            let job = self.job(inputs, view.needs()?, Some(view));
            let profiles = inputs.par_chunks(1).map(|input| self.sum(input, &job, view, grain));
            let profiles: Vec<_> = profiles.collect();
            job.matches.check().map(|()| profiles)
        };
        read().unwrap_or_else(|error| {
            inputs.iter().map(|_| Err(Error::Refused(error.to_string()))).collect()
        })
    }

    fn one_profile(
        &self,
        input: &Input,
        job: &Job,
        view: &ViewOptions,
        grain: Grain,
    ) -> Result<Merger> {
        let threads = grain.threads || !self.selection.threads.is_empty();
        let keeps_time = grain.time != TimeGrain::Merged || self.selection.limits_time();
        let read_grain = Grain {
            threads,
            time: if keeps_time { TimeGrain::Exact } else { grain.time },
            ..grain
        };
        let mut merger = Merger::new(grain);
        self.segments(input, job, read_grain, |segment, namer| {
            let mut profile = self.to_samples(segment, view)?.into_profile(grain)?;
            if namer.has_travelling() {
                let frames = profile.used_frames();
                namer.name_from_travelling(&mut profile.tables, &frames, &mut profile.ledger);
            }
            merger.add(profile)
        })?;
        Ok(merger)
    }

    fn to_samples<'a>(&self, segment: Segment<'a>, view: &ViewOptions) -> Result<Samples<'a>> {
        match segment {
            Segment::Events(events) => views::view(events, view),
            Segment::Samples(samples) => {
                let is_that_view = view.view.is_none() || samples.schema.title == view.title()?;
                if !is_that_view || view.request.is_some() {
                    return Err(Error::Refused(TOO_LATE_FOR_VIEW.into()));
                }
                select_late(samples, &self.selection)
            }
        }
    }

    /// A failure ends the run only once `read` has begun to use the input, which it says.
    fn in_turn(
        &self,
        inputs: &[Input],
        job: &Job,
        mut read: impl FnMut(&Input, &mut bool) -> Result<()>,
    ) -> Result<Ledger> {
        let mut failures = Vec::new();
        for input in inputs {
            let mut begun = false;
            match read(input, &mut begun).map_err(|error| error.of_input(input.name())) {
                Err(error) if begun => return Err(error),
                result => failures.extend(result.err()),
            }
        }
        if failures.len() == inputs.len() {
            return Err(all_failed(failures));
        }
        job.matches.check()?;
        Ok(Ledger { unread: failures.iter().map(Error::to_note).collect(), ..Ledger::default() })
    }

    /// Calls `each` with every recording or profile in `input`.
    fn segments(
        &self,
        input: &Input,
        job: &Job,
        grain: Grain,
        mut each: impl FnMut(Segment, &Namer) -> Result<()>,
    ) -> Result<()> {
        let needs = job.needs;
        let options = ReadOptions { encoding: self.encoding, unit: self.unit.clone(), grain };
        let mut unpacked = unpack(Bytes::open(&input.path)?)?;
        let format = self
            .from
            .map_or_else(|| InputFormat::detect(&mut unpacked.files[0].1, &options), Ok)?;
        if !matches!(format, InputFormat::Etl)
            && (!input.with.is_empty() || unpacked.files.len() > 1)
        {
            return Err(Error::Refused("only ETL files can be joined into one recording".into()));
        }
        let mut namer = Namer::new(self);
        let mut segment = match format {
            InputFormat::Etl => {
                Segment::Events(open_etl(input, unpacked, needs, &mut namer, &self.progress)?)
            }
            InputFormat::Xperf => {
                let bytes = unpacked.files.remove(0).1;
                Segment::Events(open_dump(bytes, &options, needs, &self.progress)?)
            }
            InputFormat::Profile(format) => {
                let reader = format
                    .reader
                    .ok_or_else(|| Error::Refused(format!("{} cannot be read", format.name)))?;
                let mut bytes = unpacked.files.remove(0).1.into_reader(&self.progress);
                Segment::Samples((reader.read)(&mut bytes, &options)?.into())
            }
            InputFormat::Stream => {
                let bytes = unpacked.files.remove(0).1.into_reader(&self.progress);
                let (mut stream, mut any) = (StreamReader::new(BufReader::new(bytes)), false);
                while let Some(segment) = stream.next_segment(needs)? {
                    any = true;
                    each(self.selected(segment, job)?, &namer)?;
                }
                return any.then_some(()).ok_or_else(|| {
                    Error::Refused("it is empty; the tool that wrote it failed".into())
                });
            }
        };
        let (Segment::Events(Events { ledger, .. }) | Segment::Samples(Samples { ledger, .. })) =
            &mut segment;
        ledger.unread =
            ledger.unread.iter().map(|what| what.clone().of_input(input.name())).collect();
        let segment = self.selected(segment, job)?;
        if job.has_one_input && matches!(segment, Segment::Events(_)) {
            job.matches.check_names()?;
        }
        each(segment, &namer)
    }

    fn selected<'a>(&self, segment: Segment<'a>, job: &'a Job) -> Result<Segment<'a>> {
        let mut events = match segment {
            Segment::Events(events) => events,
            Segment::Samples(samples) => {
                return Ok(Segment::Samples(job.matches.watch_samples(samples)));
            }
        };
        let recording = &mut events.recording;
        if recording.cut.lacks(job.needs, recording.census.present()) {
            return Err(not_carried(job.needs, job.view));
        }
        recording.cut.keep_only(job.needs);
        if self.selection != Selection::default() {
            recording.selections.push(self.selection.clone());
        }
        let events = withhold_others(job.matches.watch_events(events), job.needs);
        Ok(Segment::Events(if job.needs.unselected { events } else { select_events(events) }))
    }
}

fn all_failed(mut failures: Vec<Error>) -> Error {
    match failures.len() {
        0 => Error::Refused("there is no input".into()),
        1 => failures.remove(0),
        count => Error::Refused(format!(
            "none of the {count} inputs can be read. The first: {}",
            failures[0]
        )),
    }
}
