//! Writes what a pipeline reads as a stream.

use std::io::Write;

use stackpipe_model::{Ledger, Needs, Profile, Result, Rows};
use stackpipe_pipeline::{Input, Namer, Pipeline};
use stackpipe_stream::{StreamWriter, Written};
use stackpipe_views::ViewOptions;

use crate::{EventFilter, Outcome};

/// Writes what `needs` asks for of each recording's events that pass `filter`.
pub fn write_events(
    pipeline: &Pipeline,
    inputs: &[Input],
    filter: &EventFilter,
    needs: Needs,
    out: &mut (dyn Write + Send),
) -> Result<Outcome> {
    let (mut stream, mut count) = (StreamWriter::new(out), 0);
    let ledger =
        pipeline.events(inputs, filter.widen(needs).with_unselected(), |events, namer| {
            let written = stream.events(stackpipe_pipeline::cut(events.take(), filter.0)?)?;
            end_named(&mut stream, written, namer, &mut count)
        })?;
    Ok(Outcome { ledger: stream.finish(ledger)?, ..Outcome::default() })
}

/// Writes each input's samples, one by one.
pub fn write_samples(
    pipeline: &Pipeline,
    inputs: &[Input],
    view: &ViewOptions,
    out: &mut (dyn Write + Send),
) -> Result<Outcome> {
    let (mut stream, mut count) = (StreamWriter::new(out), 0);
    let ledger = pipeline.samples(inputs, view, |samples, namer| {
        let written = stream.samples(samples)?;
        end_named(&mut stream, written, namer, &mut count)
    })?;
    Ok(Outcome { ledger: stream.finish(ledger)?, is_empty: count == 0, ..Outcome::default() })
}

fn end_named(
    stream: &mut StreamWriter<impl Write + Send>,
    mut written: Written,
    namer: &Namer,
    count: &mut u64,
) -> Result<()> {
    *count += written.count;
    namer.name_all(&mut written.tables, &mut written.ledger);
    stream.end_segment(written)
}

/// Writes a profile that was not presented. Unless it is to stay `in_order`, its rows are sorted,
/// so that equal profiles give equal bytes.
pub fn write_profile(
    mut profile: Profile,
    in_order: bool,
    out: &mut (dyn Write + Send),
) -> Result<Outcome> {
    if !in_order {
        let mut sorted = Rows::default();
        for row in profile.sorted_rows() {
            sorted.push(profile.rows.samples[row as usize], profile.rows.values(row as usize));
        }
        profile.rows = sorted;
    }
    let mut stream = StreamWriter::new(out);
    let written = stream.samples(profile.into())?;
    let is_empty = written.count == 0;
    stream.end_segment(written)?;
    Ok(Outcome { ledger: stream.finish(Ledger::default())?, is_empty, ..Outcome::default() })
}
