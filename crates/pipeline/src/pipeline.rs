//! How inputs are read, and the calls that read them in turn.

use std::sync::Arc;

use stackpipe_formats::Encoding;
use stackpipe_model::{Error, Events, Grain, Ledger, Needs, Result, Samples, Selection};
use stackpipe_symbols::{Finder, Observer};
use stackpipe_trace::Progress;
use stackpipe_views::ViewOptions;

use crate::open::{Opened, Reading};
use crate::{Input, InputFormat, Namer, Redaction};

/// How inputs are to be read.
///
/// Of several inputs, one that cannot be read is booked as unread, in the ledger that is returned,
/// and the rest go on; if none can be read, that is an error.
pub struct Pipeline {
    /// The format of every input; none to tell it from the content.
    pub from: Option<InputFormat>,
    /// The encoding of text without a byte-order mark; none for UTF-8.
    pub encoding: Option<&'static Encoding>,
    /// The unit of the weights of formats that name none.
    pub unit: Option<String>,
    /// What to keep.
    pub selection: Selection,
    /// If there is one, nothing private gets past the opening of an input.
    pub redaction: Option<Redaction>,
    /// Where to look for symbols that do not lie beside a trace or in its zip.
    pub symbols: Finder,
    /// Is told of the search for symbols.
    pub observer: Arc<dyn Observer + Send>,
    /// Is told of the reading.
    pub progress: Progress,
}

impl Default for Pipeline {
    fn default() -> Self {
        Self {
            from: None,
            encoding: None,
            unit: None,
            selection: Selection::default(),
            redaction: None,
            symbols: Finder::default(),
            observer: Arc::new(()),
            progress: Progress::default(),
        }
    }
}

impl Pipeline {
    /// The selected part of each recording or profile in `input`. Recordings have what `needs`
    /// asks for.
    pub fn open(&self, input: &Input, needs: Needs) -> Result<Opened<'_>> {
        Reading::of_events(self, std::slice::from_ref(input), needs).open(input, Grain::EXACT)
    }

    /// Calls `each` with the events of every recording. The ledger that is returned holds all
    /// that it leaves in theirs.
    pub fn events(
        &self,
        inputs: &[Input],
        needs: Needs,
        mut each: impl FnMut(&mut Events, &Namer) -> Result<()>,
    ) -> Result<Ledger> {
        let reading = Reading::of_events(self, inputs, needs);
        in_turn(&reading, inputs, Grain::COARSE, Opened::next_events, |mut events, namer| {
            each(&mut events, namer)?;
            Ok(events.ledger)
        })
    }

    /// Like [`Self::events`], for the selected samples of every recording or profile.
    pub fn samples(
        &self,
        inputs: &[Input],
        view: &ViewOptions,
        mut each: impl FnMut(&mut Samples, &Namer) -> Result<()>,
    ) -> Result<Ledger> {
        let reading = Reading::of_view(self, inputs, view)?;
        let next = |opened: &mut Opened| opened.next_samples(view);
        in_turn(&reading, inputs, Grain::EXACT, next, |mut samples, namer| {
            each(&mut samples, namer)?;
            Ok(samples.ledger)
        })
    }
}

/// Gives `each` all that `next` takes from each input, and adds up the ledgers that it returns.
/// An input is passed over if it fails before any of it is used; a later failure ends the run.
fn in_turn<'a, T>(
    reading: &Reading<'a>,
    inputs: &[Input],
    grain: Grain,
    next: impl Fn(&mut Opened<'a>) -> Result<Option<T>>,
    mut each: impl FnMut(T, &Namer) -> Result<Ledger>,
) -> Result<Ledger> {
    let mut ledger = Ledger::default();
    let mut failures = Vec::new();
    for input in inputs {
        let of_input = |error: Error| error.of_input(input.name());
        let begun =
            reading.open(input, grain).and_then(|mut opened| Ok((next(&mut opened)?, opened)));
        let (mut segment, mut opened) = match begun {
            Ok(begun) => begun,
            Err(error) => {
                failures.push(of_input(error));
                continue;
            }
        };
        while let Some(current) = segment {
            ledger.merge(each(current, &opened.namer).map_err(of_input)?);
            segment = next(&mut opened).map_err(of_input)?;
        }
    }
    if failures.len() == inputs.len() {
        return Err(all_failed(failures));
    }
    reading.finish()?;
    ledger.unread.extend(failures.iter().map(|error| reading.pipeline.unread_note(error)));
    Ok(ledger)
}

pub(crate) fn all_failed(mut failures: Vec<Error>) -> Error {
    match failures.len() {
        0 => Error::Refused("there is no input".into()),
        1 => failures.remove(0),
        count => failures
            .remove(0)
            .of_input(format!("none of the {count} inputs can be read. The first")),
    }
}
