//! What a view with no data says about recording.

use stackpipe_testkit::{Script, reason, state};

use crate::support::{pipe, tool};

const BLOCKED: &str = "sampling was on and gave nothing";

fn switches_only() -> Script {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44);
    script.at(100).tid(44).switch(0, state::READY, 0);
    script.at(900).switch(44, state::WAITING, reason::USER_REQUEST);
    script
}

#[test]
fn a_timer_that_gave_no_samples_is_told_from_one_that_was_off() {
    let mut script = switches_only();
    let off = tool("stack-top").stdin(script.to_etl()).run().says("wpr -start CPU");
    assert!(!off.stderr.contains(BLOCKED));

    script.at(0).interval(10_000);
    for outcome in [
        tool("stack-top").stdin(script.to_etl()).run(),
        tool("stack-top").stdin(script.to_xperf()).run(),
        pipe([tool("etl-decode").stdin(script.to_etl()), tool("stack-top")]),
    ] {
        let outcome = outcome.says(BLOCKED).says("; try --view thread-time");
        assert!(!outcome.stderr.contains("wpr"), "{}", outcome.stderr);
    }

    script.at(950).sample();
    let idle = tool("stack-top").stdin(script.to_etl()).run().says("--idle");
    assert!(!idle.stderr.contains(BLOCKED));
}
