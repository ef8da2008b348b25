//! Every flag acts, or is refused.

use crate::support::{fixture, pipe, tool};

#[test]
fn a_flag_that_the_format_would_ignore_is_wrong_usage() {
    for (line, flag) in [
        ("etl-decode --to xperf-csv", "--no-inlines"),
        ("etl-decode --to jsonl", "--addresses"),
        ("etl-decode", "--lines"),
        ("etl-decode --info", "--stacks"),
        ("etl-decode --to csv", "--for=cpu"),
        ("stack-fold", "--title=Bread"),
        ("stack-fold", "--timeline"),
        ("stack-fold --to stream", "--group-by=thread"),
        ("stack-fold --to stream", "--addresses"),
        ("stack-top", "--group-by=thread"),
        ("cswitch-stats --to svg", "--mask-slices=8"),
        ("vm-track --by module", "--class=Ovens=oven"),
        ("clr-stats --to svg", "--jit"),
        ("clr-stats --to json", "--top=3"),
        ("clr-stats --to csv --gcs", "--jit"),
        ("hwc-frames", "--every=1s"),
        ("hwc-frames --to csv", "--top=3"),
        ("hwc-frames --analysis states", "--cost=l1=4"),
        ("hwc-frames", "--lock-success=Taken"),
    ] {
        let name = flag.split('=').next().unwrap();
        tool(line).arg(flag).arg(fixture("demo.etl")).run().exits(2).says(name);
    }
}

#[test]
fn a_flag_that_the_input_would_ignore_is_an_error() {
    tool("stack-top --unit ms").arg(fixture("demo.etl")).run().fails("--unit is for folded");
    let mut script = stackpipe_testkit::Script::default();
    script.at(1000).stack("nt!idle").sample();
    let intern = |line| tool(line).stdin(script.to_etl());
    pipe([intern("stack-intern"), tool("stack-fold --idle")]).fails("--idle comes too late");
    assert_eq!(pipe([intern("stack-intern --idle"), tool("stack-fold --idle")]).folded().len(), 1);
}
