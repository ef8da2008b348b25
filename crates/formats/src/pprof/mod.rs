//! The protobuf profiles of pprof.

mod proto;
mod prune;
mod read;
mod write;

use std::io::Write;

use stackpipe_model::{Locations, Profile, Result};

use crate::{Format, Reader, WriteOptions, Writer};

pub(crate) const FORMAT: Format = Format {
    name: "pprof",
    about: "gzipped protobuf with every column, labels, inlines and mappings",
    extensions: &["pb.gz", "pprof", "pb"],
    reader: Some(Reader { recognises: read::recognises, read: read::read }),
    writer: Some(Writer {
        binary: true,
        locations: Locations::Exact,
        ..Writer::of_stacks(write::write).with_labels()
    }),
};

/// Writes every column of a presented comparison, and keeps its default.
pub fn write_diff(profile: &mut Profile, out: &mut dyn Write) -> Result<()> {
    let options = WriteOptions { column: profile.schema.default_column, ..WriteOptions::default() };
    write::write(profile, &options, out)
}

/// The unit of a number label that has none. pprof loses a zero without one.
const NO_UNIT: &str = "id";
