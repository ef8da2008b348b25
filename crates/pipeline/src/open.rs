//! Opens an input, and passes each recording in it through the stages that no consumer may skip.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use stackpipe_formats::ReadOptions;
use stackpipe_model::{Error, Events, Grain, Needs, Result, Samples, Selection, Setting};
use stackpipe_select::{Matches, select_events, select_late, withhold_others};
use stackpipe_stream::Segment;
use stackpipe_views::{ViewOptions, view};

use crate::container::unpack;
use crate::purpose::not_carried;
use crate::traces::{Opening, Segments};
use crate::{Input, InputFormat, Namer, Pipeline};

/// The formats whose weights have no unit of their own.
const WITHOUT_UNITS: [&str; 2] = ["folded", "profiler-tab"];

/// The reading of some inputs for one purpose.
pub(crate) struct Reading<'a> {
    pipeline: &'a Pipeline,
    needs: Needs,
    /// The view that has those needs, if it is one.
    view: Option<&'a ViewOptions>,
    has_one_input: bool,
    matches: Matches,
    has_used_unit: AtomicBool,
}

impl<'a> Reading<'a> {
    pub(crate) fn of_events(pipeline: &'a Pipeline, inputs: &[Input], needs: Needs) -> Self {
        Self {
            pipeline,
            needs,
            view: None,
            has_one_input: inputs.len() == 1,
            matches: Matches::new(&pipeline.selection),
            has_used_unit: AtomicBool::new(false),
        }
    }

    pub(crate) fn of_view(
        pipeline: &'a Pipeline,
        inputs: &[Input],
        view: &'a ViewOptions,
    ) -> Result<Self> {
        Ok(Self { view: Some(view), ..Self::of_events(pipeline, inputs, view.needs()?) })
    }

    /// Opens `input`. The samples of a profile are told apart at `grain`.
    pub(crate) fn open(&self, input: &Input, grain: Grain) -> Result<Opened<'a>> {
        let pipeline = self.pipeline;
        let options =
            ReadOptions { encoding: pipeline.encoding, unit: pipeline.unit.clone(), grain };
        let mut unpacked = unpack(input.bytes()?)?;
        let format = match pipeline.from {
            Some(format) => format,
            None => InputFormat::detect(&mut unpacked.files[0].1, &options)?,
        };
        self.has_used_unit.fetch_or(WITHOUT_UNITS.contains(&format.name()), Relaxed);
        if self.has_one_input {
            self.check_unit()?;
        }
        let mut namer = Namer::of_input(pipeline, input);
        let opening = Opening {
            input,
            options: &options,
            needs: self.needs,
            progress: &pipeline.progress,
            namer: &mut namer,
        };
        let segments = match format {
            InputFormat::Trace(format) => (format.open)(unpacked, opening)?,
            InputFormat::Profile(format) => {
                let unreadable = || Error::Refused(format!("{} cannot be read", format.name));
                let reader = format.reader.ok_or_else(unreadable)?;
                let mut bytes = opening.only_file(unpacked)?.into_reader(&pipeline.progress);
                opening.only_segment(Segment::Samples((reader.read)(&mut bytes, &options)?.into()))
            }
        };
        Ok(Opened {
            // A stream may hold the selected process in any of its segments.
            is_whole_run: self.has_one_input && segments.size_hint().1 == Some(1),
            segments,
            namer,
            selection: &pipeline.selection,
            needs: self.needs,
            view: self.view,
            matches: self.matches.clone(),
        })
    }

    /// Refuses a choice that met nothing to act on in any of the inputs.
    pub(crate) fn finish(&self) -> Result<()> {
        self.check_unit()?;
        self.matches.check()
    }

    fn check_unit(&self) -> Result<()> {
        if self.pipeline.unit.is_some() && !self.has_used_unit.load(Relaxed) {
            let cause =
                "is for folded and profiler-tab input; every other format has its own units";
            return Err(Error::Setting { setting: Setting::Unit, cause: cause.into() });
        }
        Ok(())
    }
}

/// The recordings or profiles in one input, in order. Each is read as it is used, and is no longer
/// readable once the next is taken.
pub struct Opened<'a> {
    /// Names their frames.
    pub namer: Namer<'a>,
    segments: Segments,
    selection: &'a Selection,
    needs: Needs,
    view: Option<&'a ViewOptions>,
    matches: Matches,
    is_whole_run: bool,
}

impl Iterator for Opened<'_> {
    type Item = Result<Segment<'static>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.segments.next()?.and_then(|segment| match segment {
            Segment::Events(events) => self.select_events(events).map(Segment::Events),
            Segment::Samples(samples) => self.select_samples(samples).map(Segment::Samples),
        }))
    }
}

impl Opened<'_> {
    /// The next recording.
    pub(crate) fn next_events(&mut self) -> Result<Option<Events<'static>>> {
        match self.next().transpose()? {
            None => Ok(None),
            Some(Segment::Events(events)) => Ok(Some(events)),
            Some(Segment::Samples(_)) => Err(Error::Refused(
                "this is a profile, but events are needed: a trace, or what etl-decode writes"
                    .into(),
            )),
        }
    }

    /// The next profile, or the samples that `options` make of the next recording.
    pub(crate) fn next_samples(
        &mut self,
        options: &ViewOptions,
    ) -> Result<Option<Samples<'static>>> {
        let too_late = |setting| Error::Setting {
            setting,
            cause: "needs events, and this is a profile already; give it to the tool that reads \
                    the trace"
                .into(),
        };
        match self.next().transpose()? {
            None => Ok(None),
            Some(Segment::Events(events)) => view(events, options).map(Some),
            Some(Segment::Samples(_)) if options.request.is_some() => {
                Err(too_late(Setting::Request))
            }
            Some(Segment::Samples(samples)) => {
                if options.view.is_some() && samples.schema.title != options.title()? {
                    return Err(too_late(Setting::View));
                }
                Ok(Some(samples))
            }
        }
    }

    fn select_events(&self, mut events: Events<'static>) -> Result<Events<'static>> {
        let recording = &mut events.recording;
        if recording.cut.lacks(self.needs, recording.census.present()) {
            return Err(not_carried(self.needs, self.view));
        }
        recording.cut.keep_only(self.needs);
        if *self.selection != Selection::default() {
            recording.selections.push(self.selection.clone());
        }
        let events = self.matches.watch_events(events);
        if self.is_whole_run {
            self.matches.check_names()?;
        }
        let events = withhold_others(events, self.needs);
        Ok(if self.needs.unselected { events } else { select_events(events) })
    }

    fn select_samples(&self, samples: Samples<'static>) -> Result<Samples<'static>> {
        select_late(self.matches.watch_samples(samples), self.selection)
    }
}
