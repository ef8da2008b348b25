//! Writes `fixtures/demo.etl` again: `cargo run --example demo_trace`.

fn main() -> std::io::Result<()> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/demo.etl");
    std::fs::write(path, stackpipe_testkit::demo::script().to_etl())
}
