//! The protobuf profiles of pprof.

mod proto;
mod read;
mod write;

use crate::{Format, Reader, Writer};

pub(crate) const FORMAT: Format = Format {
    name: "pprof",
    about: "gzipped protobuf with every column, labels, inlines and mappings",
    extensions: &["pb.gz", "pprof", "pb"],
    reader: Some(Reader { recognises: read::recognises, read: read::read }),
    writer: Some(Writer {
        binary: true,
        locations: true,
        ..Writer::of_stacks(write::write).with_labels()
    }),
};

/// The unit of a number label that has none. pprof loses a zero without one.
const NO_UNIT: &str = "id";
