//! What to say of a view that has no data in a nettrace, for which Windows commands are no help.

use stackpipe_model::{Class, Recording};

use crate::ViewEntry;

const SAMPLES: &str = "dotnet-trace collect --providers Microsoft-DotNETCore-SampleProfiler";

/// None if `entry` has data.
pub(crate) fn lack(entry: &ViewEntry, recording: &Recording) -> Option<String> {
    if entry.has_data(recording) {
        return None;
    }
    let runtime = |keyword: &str| {
        format!("dotnet-trace collect --clrevents {keyword} --clreventlevel verbose")
    };
    let command = match entry.form_for(recording).class {
        Class::Sample if recording.census.count(Class::ExternalSample) > 0 => {
            return Some(
                "no thread was found in managed code; they waited, or ran native code".into(),
            );
        }
        Class::Sample | Class::ExternalSample => SAMPLES.into(),
        Class::Other => "dotnet-trace collect --providers PROVIDER".into(),
        Class::GcAlloc | Class::Gc => runtime("gc"),
        Class::Jit => runtime("jit"),
        Class::Exception => runtime("exception"),
        Class::Contention => runtime("contention"),
        _ => return Some("a nettrace holds no such events".into()),
    };
    Some(format!("`{command}` records them"))
}
