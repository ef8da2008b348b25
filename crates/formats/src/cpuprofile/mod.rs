//! The profiles of V8: a `.cpuprofile` of Node or Chrome, or those in a Chrome performance recording.

mod nested;
mod read;
mod recording;
mod v8;

use stackpipe_model::{Error, Place};

use crate::{Format, Head, Reader};

pub(crate) const FORMAT: Format = Format {
    name: "cpuprofile",
    about: "a .cpuprofile of Node or Chrome, or a Chrome performance recording",
    extensions: &[],
    reader: Some(Reader { recognises, read: read::read }),
    writer: None,
};

/// A recording's profile can lie far past its start, so any trace-event JSON is taken.
fn recognises(head: &Head) -> bool {
    let signs: [&[&str]; 6] = [
        &["nodes", "callFrame"],
        &["head", "functionName"],
        &["startTime", "timeDeltas"],
        &["traceEvents"],
        &["ph", "pid"],
        &["metadata", "dataOrigin"],
    ];
    signs.iter().any(|keys| head.has_keys(keys))
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Place::Whole.invalid(format!("this is no valid V8 profile: {cause}"))
}
