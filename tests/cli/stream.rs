//! Stored streams, and readers that are not ours.

use crate::support::{fixture, peer, scratch, tool};

/// These were written by the first release of each version, and must open in every later one. They
/// are never made again; `fixtures/streams/README.md` says how they were.
#[test]
fn streams_of_every_format_version_still_open() {
    let expected = std::fs::read_to_string(fixture("streams/v1.folded")).unwrap();
    for name in ["v1-events.stk.gz", "v1-samples.stk"] {
        assert_eq!(
            tool("stack-fold").arg(fixture("streams").join(name)).run().text(),
            expected,
            "{name}"
        );
    }
    let rows = tool("etl-decode --to jsonl --stacks --end 20ms")
        .arg(fixture("streams/v1-events.stk.gz"))
        .run()
        .text();
    assert_eq!(rows, std::fs::read_to_string(fixture("streams/v1.jsonl")).unwrap());

    let cut = fixture("streams/v2-cpu.stk.gz");
    let expected = std::fs::read_to_string(fixture("streams/v2.folded")).unwrap();
    assert_eq!(tool("stack-fold").arg(&cut).run().text(), expected);
    tool("stack-fold --view blocked").arg(&cut).run().exits(1).says("--for");
}

#[test]
#[ignore = "needs python3 with protobuf and grpcio-tools"]
fn the_python_example_reads_a_stream_with_stock_protobuf() {
    let (root, generated) = (fixture(".."), scratch());
    let compile =
        ["-m", "grpc_tools.protoc", "-I", "proto", "proto/stackpipe.proto", "--python_out"];
    peer("python3").in_folder(&root).args(compile).arg(generated.path("")).run().exits(0);
    let stream = tool("stack-intern").arg(fixture("demo.etl")).run().bytes().repeat(2);
    let python = peer("python3")
        .arg(root.join("examples/read_stream.py"))
        .env("PYTHONPATH", generated.path(""));
    let theirs = python.stdin(&stream).run().text();
    // The example leaves runs of unnamed frames as they are, so both sides lose them.
    let named_only = |folded: &[u8]| {
        tool("stack-fold --group-by none --fold @!\\?$").stdin(folded).run().folded()
    };
    let ours = tool("stack-fold --group-by none").stdin(stream).run().bytes();
    assert!(named_only(&ours).len() > 20);
    assert_eq!(named_only(theirs.as_bytes()), named_only(&ours));
}
