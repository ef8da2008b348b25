//! PerfView's saved stacks: `.perfView.xml` and `.perfView.json`.

mod json;
mod read;
mod roots;
mod write;
mod xml;

use stackpipe_model::{Error, Grain, Place};

use crate::{Format, Reader, Writer};

pub(crate) const FORMAT: Format = Format {
    name: "perfview",
    about: "XML for PerfView's stack viewer",
    extensions: &["perfView.xml"],
    reader: Some(Reader {
        recognises: |head| head.has_keys(&["StackSource"]) || head.has_markup("<StackSource"),
        read: read::read,
    }),
    writer: Some(Writer {
        timeline: true,
        grain: Grain { threads: true, ..Grain::COARSE },
        // The writer makes roots of its own, in the form by which PerfView knows them.
        roots_by_default: false,
        ..Writer::of_stacks(write::write)
    }),
};

/// A time is in milliseconds, which have this many places of nanoseconds.
const MILLISECOND_PLACES: u32 = 6;

fn invalid(place: Place, cause: impl std::fmt::Display) -> Error {
    place.invalid(format!("this is no valid PerfView file: {cause}"))
}
