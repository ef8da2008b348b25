//! The JSON of the speedscope viewer.

mod write;

use crate::{Format, Writer};

pub(crate) const FORMAT: Format = Format {
    name: "speedscope",
    about: "JSON for speedscope.app, one profile per root",
    extensions: &["speedscope.json", "speedscope", "json"],
    reader: None,
    writer: Some(Writer { timeline: true, ..Writer::of_stacks(write::write) }),
};

const SCHEMA: &str = "https://www.speedscope.app/file-format-schema.json";
