//! The processed profiles of the Firefox Profiler.
//!
//! A [`Document`] gathers one in memory. `profile` fills it from a profile, and the `timeline`
//! crate from a whole trace.

mod document;
mod markers;
mod profile;
mod stacks;
mod write;

use stackpipe_model::{Grain, Locations};

pub use self::document::{Document, ProcessIndex, ThreadIndex, ThreadSample};
pub use self::markers::{FieldValue, Marker, MarkerId};
use crate::{Format, Writer};

pub(crate) const FORMAT: Format = Format {
    name: "firefox",
    about: "for the Firefox Profiler: samples by thread and time, with inlines and lines",
    extensions: &["firefox.json", "firefox.json.gz"],
    reader: None,
    writer: Some(Writer {
        grain: Grain::EXACT,
        locations: Locations::Exact,
        ..Writer::of_stacks(profile::write).with_labels()
    }),
};

/// How the profiles that are written here start.
pub(crate) const SIGNATURE: &[u8] = br#"{"writer":"stackpipe""#;

/// What the viewer colours and sums frames and markers by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is what `CATEGORIES` calls it")]
pub enum Category {
    Other,
    Native,
    Kernel,
    Managed,
    Running,
    Ready,
    Blocked,
    Gc,
    Jit,
    Io,
    Program,
}

/// The name and colour of each [`Category`], in order. The viewer takes the grey one as default.
const CATEGORIES: [(&str, &str); 11] = [
    ("Other", "grey"),
    ("Native", "orange"),
    ("Kernel", "blue"),
    ("Managed", "green"),
    ("Running", "red"),
    ("Ready", "yellow"),
    ("Blocked", "purple"),
    ("GC", "magenta"),
    ("JIT", "lightred"),
    ("I/O", "brown"),
    ("Program", "lightblue"),
];
