//! The generated code is committed, so that building needs no protobuf compiler. This keeps it true.

use std::fs;

#[test]
fn generated_code_matches_the_proto_file() {
    let folder = tempfile::tempdir().unwrap();
    let descriptors = protox::compile(["stackpipe.proto"], ["../../proto"]).unwrap();
    prost_build::Config::new()
        .out_dir(folder.path())
        .bytes(["."])
        .extern_path(".stackpipe.Events", "crate::columns::EventColumns")
        .disable_comments(["."])
        .compile_fds(descriptors)
        .unwrap();
    let generated = fs::read_to_string(folder.path().join("stackpipe.rs")).unwrap();
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        fs::write("src/generated.rs", &generated).unwrap();
    }
    let committed = fs::read_to_string("src/generated.rs").unwrap().replace("\r\n", "\n");
    assert!(committed == generated, "run this test again with UPDATE_GENERATED=1");
}
