//! Writes what a query reads as a timeline.

use stackpipe_model::Result;
use stackpipe_stacks::present::Presentation;
use stackpipe_timeline::{Contents, TimelineSink, build};

use crate::{Outcome, Query};

/// Gives `sink` the timeline of each recording, and finishes it.
pub(crate) fn write_timeline(
    query: &Query,
    contents: Contents,
    sink: &mut dyn TimelineSink,
) -> Result<Outcome> {
    let how = &Presentation { locations: sink.locations(), ..query.presentation(&[]) };
    let mut is_empty = true;
    let mut ledger = query.read.events(&query.inputs, contents.needs(), |events, namer| {
        let built = build(
            events.take(),
            contents,
            how,
            |tables, frames, ledger| namer.name(tables, frames, ledger),
            sink,
        )?;
        is_empty &= built.is_empty;
        events.ledger = built.ledger;
        Ok(())
    })?;
    sink.finish(&mut ledger)?;
    Ok(Outcome::new(ledger, is_empty))
}
