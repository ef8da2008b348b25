//! The JSON of the speedscope viewer.

mod read;
mod samples;
mod write;

use stackpipe_model::Locations;

use crate::{Format, Reader, Writer};

pub(crate) const FORMAT: Format = Format {
    name: "speedscope",
    about: "JSON for speedscope.app, one profile per root",
    extensions: &["speedscope.json", "speedscope", "json"],
    reader: Some(Reader { recognises: read::recognises, read: read::read }),
    writer: Some(Writer {
        timeline: true,
        locations: Locations::FirstLine,
        ..Writer::of_stacks(write::write)
    }),
};

const SCHEMA: &str = "https://www.speedscope.app/file-format-schema.json";
