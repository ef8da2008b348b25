//! What a stream can be made for: the values of `--for`.

use stackpipe_model::{Class, Classes, Error, Needs, Result, Setting, nearest};
use stackpipe_scheduling::stats::Stats;
use stackpipe_views::{VIEWS, ViewOptions};

/// Each purpose by name, with all that it may need.
fn purposes() -> Vec<(&'static str, Needs)> {
    let of_view = |index: usize| (VIEWS[index].needs)(&ViewOptions::default());
    let mut purposes = vec![
        ("cswitch-stats", Stats::needs()),
        ("trace-report", stackpipe_findings::stream_needs()),
        ("clr-stats", stackpipe_dotnet::needs()),
        ("vm-track", Needs::with_stacks(Class::Virtual)),
        ("idle", Needs::with_stacks(Class::Sample | Class::IdleSample)),
        ("hwc-frames", Needs::only(Classes::all() - Class::IdleSample - Class::Sample).by_name()),
    ];
    purposes.extend((0..VIEWS.len()).map(|index| (VIEWS[index].name, of_view(index))));
    // These show the default view.
    let stack_tools = ["stack-intern", "stack-fold", "stack-top", "stack-diff"];
    purposes.extend(stack_tools.map(|tool| (tool, of_view(0))));
    purposes
}

/// What the view or tool called `name` may need. A view's argument makes no difference.
pub fn needs_of(name: &str) -> Result<Needs> {
    let name = name.split_once(':').map_or(name, |(view, _)| view);
    let purposes = purposes();
    match purposes.iter().find(|purpose| purpose.0 == name) {
        Some(&(_, needs)) => Ok(needs),
        None => Err(Error::Refused(format!(
            "there is no view or tool `{name}`; the nearest are {}",
            nearest(name, purposes.iter().map(|purpose| purpose.0)).join(", ")
        ))),
    }
}

/// The error for a stream that lacks some of `needs`, which are those of `view` if there is one.
pub(crate) fn not_carried(needs: Needs, view: Option<&ViewOptions>) -> Error {
    let covers = |purpose: &Needs| {
        let carried = if purpose.named { purpose.classes } else { purpose.classes - Class::Other };
        carried.is_superset(needs.required)
            && purpose.stacks.is_superset(needs.required & needs.stacks)
    };
    let mut purposes = purposes();
    let view = view.and_then(|view| view.entry().ok());
    // The view itself is tried first, and then what is most like the needs.
    purposes.sort_by_key(|&(name, purpose)| {
        let is_the_view = view.is_some_and(|view| view.name == name);
        (!is_the_view, (purpose.classes ^ needs.classes).len())
    });
    let purpose = purposes.iter().find(|purpose| covers(&purpose.1));
    let purpose = purpose.map_or("event", |purpose| purpose.0);
    Error::Refused("this stream was cut, and lacks events that are needed here".into())
        .advise(Setting::For.to(purpose))
}
