//! A trace with enough distinct stacks that each parallel step cuts them into several shards.

use stackpipe_testkit::load::Load;
use stackpipe_testkit::{Action, Log, Options, write_etl};

use crate::support::{folded, pipe, scratch, tool};

const LOAD: Load = Load {
    seed: 5,
    samples: 24_000,
    stacks: 20_000,
    depth: 4,
    cpus: 4,
    threads: 8,
    switches: 1,
    jitted: true,
};

/// The frames that the trace itself names.
fn jitted_part(stack: &str) -> String {
    stack.split(';').filter(|frame| frame.contains("!Part")).collect::<Vec<_>>().join(";")
}

#[test]
fn shards_change_no_stack_and_no_byte() {
    let folder = scratch();
    let trace = folder.path("busy.etl");
    let options = Options { log: Log { cpus: LOAD.cpus, ..Log::default() }, ..Options::default() };
    write_etl(std::fs::File::create(&trace).unwrap(), &options, LOAD.events()).unwrap();

    let samples = LOAD.events().filter(|event| matches!(event.action, Action::Sample { .. }));
    let expected = folded(samples.map(|sample| (jitted_part(&sample.stack), 1)));
    assert!(expected.len() as u64 >= LOAD.stacks);
    let stacks = tool("stack-fold").arg(&trace).run().folded();
    assert!(folded(stacks.iter().map(|(stack, &count)| (jitted_part(stack), count))) == expected);

    for line in ["stack-fold --to stream", "stack-fold --view wakers"] {
        let on = |threads| tool(line).env("RAYON_NUM_THREADS", threads);
        let alone = on("1").arg(&trace).run().bytes();
        assert!(on("7").arg(&trace).run().bytes() == alone, "{line}");
        assert!(pipe([tool("etl-decode").arg(&trace), on("2")]).bytes() == alone, "{line}");
    }
}
