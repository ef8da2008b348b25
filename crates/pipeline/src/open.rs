//! Opens an input, and passes each recording in it through the stages that no consumer may skip.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use stackpipe_formats::ReadOptions;
use stackpipe_model::{
    Class, Error, Events, Grain, Ledger, Needs, Result, Samples, Selection, Setting, Tables,
};
use stackpipe_redact::{FieldRoles, Redactor};
use stackpipe_select::{
    MarkPairs, Matches, select_events, select_late, withhold_others, withhold_wakers,
};
use stackpipe_stream::Segment;
use stackpipe_views::{VIEWS, ViewEntry, ViewOptions, view};

use crate::container::unpack;
use crate::purpose::not_carried;
use crate::survey::{survey, survey_needs, survey_samples};
use crate::traces::{Opening, Segments};
use crate::{Input, InputFormat, Namer, Pipeline, Redaction};

/// The formats whose weights have no unit of their own.
const WITHOUT_UNITS: [&str; 3] = ["folded", "profiler-tab", "perfview"];

/// The reading of some inputs for one purpose.
pub(crate) struct Reading<'a> {
    pub(crate) pipeline: &'a Pipeline,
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
        let is_surveyed = pipeline.redaction.is_some() || pipeline.selection.between.is_some();
        let opening = Opening {
            input,
            options: &options,
            needs: if is_surveyed { survey_needs(self.needs) } else { self.needs },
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
            redaction: pipeline.redaction.as_ref(),
            is_surveyed,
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
            let cause = "is for folded, profiler-tab and perfview input; every other format has \
                         its own units";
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
    redaction: Option<&'a Redaction>,
    /// Events are read to their end before the first is given.
    is_surveyed: bool,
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

    fn select_events(&mut self, mut events: Events<'static>) -> Result<Events<'static>> {
        let recording = &mut events.recording;
        if recording.cut.lacks(self.needs, recording.census.present()) {
            return Err(not_carried(self.needs, self.view));
        }
        if self.selection.between.is_some() && recording.cut.classes.contains(Class::Other) {
            let cause = "needs the names of events, and this stream was cut; give it to the tool \
                         that reads the trace";
            return Err(Error::Setting { setting: Setting::Between, cause: cause.into() });
        }
        recording.cut.keep_only(self.needs);
        let of_tasks_and_edges = Selection { between: None, ..self.selection.clone() };
        if of_tasks_and_edges != Selection::default() {
            recording.selections.push(of_tasks_and_edges);
        }
        let mut events = self.matches.watch_events(events);
        if self.is_whole_run {
            self.matches.check_names()?;
        }
        let mut redactor = self.redaction.map(|_| Redactor::default());
        if self.is_surveyed {
            events = self.survey(events, redactor.as_mut())?;
        }
        self.check_holes(&events)?;
        let mut events = withhold_others(events, self.needs);
        if let Some(mut redactor) = redactor {
            redactor.learn_recording(&events.recording);
            self.prepare_redaction(&mut redactor, &mut events.tables, &mut events.ledger);
            events = redactor.events(events);
        }
        Ok(if self.needs.unselected { events } else { select_events(events) })
    }

    /// Reads all of `events`, to find the time between the marks and to let `redactor` learn.
    fn survey(
        &self,
        events: Events<'static>,
        mut redactor: Option<&mut Redactor>,
    ) -> Result<Events<'static>> {
        let between = self.selection.between.as_ref();
        let mut marks = between.map(|between| MarkPairs::new(between, &events)).transpose()?;
        let mut roles = FieldRoles::default();
        let mut events = survey(events, self.needs, |batch, tables| {
            if let Some(marks) = &mut marks {
                marks.read(batch, tables);
            }
            if let Some(redactor) = &mut redactor {
                redactor.learn_payloads(batch, tables, &mut roles);
            }
        })?;
        if let Some(marks) = marks {
            let between = Some(marks.finish(&mut events)?);
            events.recording.selections.push(Selection { between, ..Selection::default() });
        }
        Ok(events)
    }

    /// Refuses selected time with holes to a consumer that would count what lies in them.
    fn check_holes(&self, events: &Events) -> Result<()> {
        let stretches = events.recording.selected().time().windows().len();
        if stretches <= 1 || !self.needs.unselected || self.needs.minds_holes {
            return Ok(());
        }
        let cause = format!("finds {stretches} stretches of time, and this output shows only one");
        let error = Error::Setting { setting: Setting::Between, cause };
        Err(error.advise(Setting::End.advice().so("and a start around one of them")))
    }

    /// Lets `redactor` learn the rest from `tables`, which are complete, and hands its names to
    /// those that add text later.
    fn prepare_redaction(
        &mut self,
        redactor: &mut Redactor,
        tables: &mut Tables,
        ledger: &mut Ledger,
    ) {
        redactor.learn_tables(tables);
        let frames = redactor.frames_to_name_first(tables);
        if !frames.is_empty() {
            self.namer.look_up(tables, &frames, ledger);
            redactor.learn_tables(tables);
        }
        self.namer.redactor = Some(redactor.clone());
        if let Some(redaction) = self.redaction {
            redaction.of_all().learn_from(redactor);
        }
    }

    fn select_samples(&mut self, samples: Samples<'static>) -> Result<Samples<'static>> {
        let mut samples = select_late(self.matches.watch_samples(samples), self.selection)?;
        let is_about_wakers = |view: &ViewEntry| {
            samples.schema.title.starts_with(view.title)
                && (view.needs)(&ViewOptions::default()).wakers
        };
        if !self.needs.wakers && !VIEWS.iter().any(is_about_wakers) {
            samples = withhold_wakers(samples, self.selection);
        }
        if self.redaction.is_none() {
            return Ok(samples);
        }
        let mut profile = survey_samples(samples)?;
        let mut redactor = Redactor::default();
        self.prepare_redaction(&mut redactor, &mut profile.tables, &mut profile.ledger);
        redactor.profile(&mut profile);
        Ok(profile.into())
    }
}
