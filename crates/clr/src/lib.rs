//! The events of the .NET runtime: their names, fields and meaning.
//!
//! The runtime logs the same payloads to ETW and to EventPipe. A source takes a record out of its
//! own container, and gives its [`RecordHeader`] and payload to [`decode`].

mod events;
mod layouts;
mod names;
mod record;

use stackpipe_fields::Payload;
use stackpipe_fields::layout::Description;
use stackpipe_trace::{Collector, Decoded, Piece};

pub use events::wants_stacks;
pub use record::{Outcome, Provider, RecordHeader};

/// Gives the definitions and stacks in a record to `out`, and says what the record is. None if it
/// is an event with no meaning to analyses.
#[inline]
pub fn decode(out: &mut Collector, header: &RecordHeader, payload: Payload) -> Option<Outcome> {
    let outcome = decode_with_own_stack(out, header, payload);
    let is_consumed = matches!(outcome, Some(Outcome { decoded: Ok(Decoded::Consumed), .. }));
    // The runtime's own stack record belongs to the previous event of its thread, wanted or not.
    if header.provider == Provider::Runtime && !is_consumed && wants_stacks(out) {
        header.log_stack(out, Piece::ManagedEvent, &[]);
    }
    outcome
}

/// Like [`decode`], for a format that ties each stack to its event.
#[inline]
pub fn decode_with_own_stack(
    out: &mut Collector,
    header: &RecordHeader,
    payload: Payload,
) -> Option<Outcome> {
    events::decode(out, header, header.provider, header.id, payload)
}

/// The name and fields of an event whose pointers take `pointer` bytes, if it is known.
pub fn describe(provider: Provider, id: u16, version: u8, pointer: u8) -> Option<Description> {
    let mut known = events::LAYOUTS.iter().chain(layouts::LAYOUTS).chain(names::LAYOUTS);
    known.find_map(|layout| layout.describe(provider, id, version, pointer))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_event_has_two_rows() {
        let known = events::LAYOUTS.iter().chain(layouts::LAYOUTS).chain(names::LAYOUTS);
        assert_eq!(stackpipe_fields::layout::listed_twice(known), None);
    }
}
