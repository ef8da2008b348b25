//! Writes what a pipeline reads as trace-event JSON.

use std::io::Write;

use stackpipe_model::{Grain, Ledger, Needs, Result};
use stackpipe_pipeline::{Input, Pipeline};
use stackpipe_stacks::present::{Presentation, present};
use stackpipe_timeline::Timeline;
use stackpipe_views::{ViewOptions, view};

use crate::Outcome;

/// Writes each recording's switches. With `or_samples`, one that has none gives its CPU samples.
pub fn write_timeline(
    pipeline: &Pipeline,
    inputs: &[Input],
    or_samples: bool,
    out: &mut dyn Write,
) -> Result<Outcome> {
    let cpu = ViewOptions::default();
    let needs = Timeline::needs().and(if or_samples { cpu.needs()? } else { Needs::default() });
    let (mut timeline, mut ledger) = (Timeline::new(out), Ledger::default());
    let unread = pipeline.events(inputs, needs, |events, namer| {
        if !or_samples || events.recording.switch_span.is_some() {
            timeline.add_schedule(events)?;
            return Ok(());
        }
        let mut profile = view(events.take(), &cpu)?.into_profile(Grain::EXACT)?;
        let frames = profile.used_frames();
        namer.name(&mut profile.tables, &frames, &mut profile.ledger);
        let profile = present(profile, &Presentation::default(), Grain::EXACT)?;
        timeline.add_samples(&profile, profile.schema.column(Some("cpu"))?)?;
        ledger.merge(profile.ledger);
        Ok(())
    })?;
    ledger.merge(unread);
    Ok(Outcome { ledger, is_empty: timeline.finish()?, ..Outcome::default() })
}
