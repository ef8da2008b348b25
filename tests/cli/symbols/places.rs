//! PDBs in folders, stores and zips.

use std::io::{Cursor, Write};
use std::path::Path;

use stackpipe_testkit::bakery::BAKERY;

use super::{cabinet, in_store, named, script, stale_pdb, trace, unnamed};
use crate::support::{Outcome, fixture, pipe, scratch, tool};

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn with_symbols(path: impl AsRef<Path>) -> Outcome {
    tool("stack-fold --symbols").arg(path.as_ref()).stdin(trace()).run()
}

#[track_caller]
fn assert_named_direct_and_piped(trace: &Path) {
    assert_eq!(tool("stack-fold").arg(trace).run().folded(), named(), "{trace:?}");
    let piped = pipe([tool("etl-decode").arg(trace), tool("stack-intern"), tool("stack-fold")]);
    assert_eq!(piped.folded(), named());
    assert_eq!(pipe([tool("stack-intern").arg(trace), tool("stack-fold")]).folded(), named());
}

#[test]
fn a_pdb_beside_the_trace_needs_no_flag() {
    let (ngen, unzipped) =
        (format!("Shop.etl.NGENPDB/{}", in_store()), format!("symbols/{}", in_store()));
    for pdb in ["Bakery.PDB", &ngen, &unzipped] {
        let folder = scratch();
        folder.file(pdb, BAKERY.pdb);
        assert_named_direct_and_piped(&folder.file("shop.etl", trace()));
        let by_bare_name = tool("stack-fold shop.etl").in_folder(folder.path("")).run();
        assert_eq!(by_bare_name.folded(), named());
    }
}

#[test]
fn a_pdb_in_the_zip_needs_no_flag() {
    let folder = scratch();
    let member = format!(r"symbols\{}", in_store().to_lowercase().replace('/', r"\"));
    let zip =
        zip(&[("shop.etl", &trace()), ("old/bakery.pdb", &stale_pdb()), (&member, BAKERY.pdb)]);
    let path = folder.file("shop.etl.zip", &zip);
    assert_named_direct_and_piped(&path);
    assert_eq!(tool("stack-fold").stdin(&zip).run().folded(), named());
    assert_eq!(with_symbols(path).folded(), named());
}

#[test]
fn every_layout_of_folder_is_searched_in_any_letter_case() {
    for (path, bytes) in [
        ("BAKERY.pdb".into(), BAKERY.pdb),
        ("bakery.pd_".into(), &cabinet()),
        (in_store(), BAKERY.pdb),
        (in_store().to_lowercase(), BAKERY.pdb),
        (format!("BA/{}", in_store().to_uppercase()), BAKERY.pdb),
        (format!("bakery.pdb/{}/Bakery.PD_", BAKERY.build_id()), &cabinet()),
    ] {
        let folder = scratch();
        folder.file(&path, bytes);
        assert_eq!(with_symbols(folder.path("")).folded(), named(), "{path}");
    }
    assert_eq!(with_symbols(scratch().file("renamed;1.pdb", BAKERY.pdb)).folded(), named());
}

#[test]
fn the_environment_is_searched_last_and_a_store_fills_its_cache() {
    let folder = scratch();
    folder.file(&format!("store/{}", in_store()), BAKERY.pdb);
    folder.file("own/bakery.pdb", BAKERY.pdb);
    let run = |line| {
        let tool = tool(line).env("_NT_SYMBOL_PATH", "gone;SRV*cache*store").stdin(trace());
        tool.in_folder(folder.path("")).run()
    };
    assert_eq!(run("stack-fold --symbols own").folded(), named());
    assert!(!folder.path("cache").exists());
    let key = format!("bakery.pdb/{}", BAKERY.build_id());
    let outcome = run("stack-fold -v").says(&format!("{key}: gone: not there"));
    assert_eq!(outcome.says("bakery.pdb: found").folded(), named());
    assert_eq!(std::fs::read(folder.path("cache").join(in_store())).unwrap(), BAKERY.pdb);
}

#[test]
fn a_stream_is_named_later() {
    let stream = tool("stack-fold --to stream").stdin(trace()).run().bytes();
    assert_eq!(tool("stack-fold").stdin(&stream).run().folded(), unnamed());
    let later = tool("stack-fold --symbols").arg(fixture("symbols")).stdin(&stream);
    assert_eq!(later.run().folded(), named());
}

#[test]
fn names_from_an_earlier_tool_travel_down_the_pipe() {
    for first in ["stack-intern --symbols", "stack-fold --to stream --symbols"] {
        let first = tool(first).arg(fixture("symbols")).stdin(trace());
        assert_eq!(pipe([first, tool("stack-fold")]).folded(), named());
    }
}

#[test]
fn a_stale_or_damaged_pdb_gives_a_warning_and_the_search_goes_on() {
    let mut bad_cabinet = cabinet();
    bad_cabinet.truncate(200);
    for (bytes, warning) in [
        (&stale_pdb()[..], "bakery.pdb is stale"),
        (&BAKERY.pdb[..20_000], "it is cut short"),
        (b"", "it is not a Windows PDB"),
        (&bad_cabinet, "cannot read"),
    ] {
        let folder = scratch();
        folder.file("bakery.pdb", bytes);
        let trace = folder.file("shop.etl", trace());
        let piped = pipe([tool("etl-decode").arg(&trace), tool("stack-fold")]);
        assert_eq!(piped.says(warning).folded(), unnamed());
        let further = tool("stack-fold --symbols").arg(fixture("symbols")).arg(&trace);
        assert_eq!(further.run().folded(), named());
    }
}

#[test]
fn a_path_in_a_trace_is_never_followed() {
    let folder = scratch();
    let outside = folder.file("bakery.pdb", BAKERY.pdb);
    for name in [outside.to_str().unwrap(), "../bakery.pdb", r"..\bakery.pdb", ".."] {
        let trace = folder.file("inner/shop.etl", script(name).to_etl());
        let run = tool("stack-fold --symbols").arg(folder.path("inner")).arg(trace).run();
        assert_eq!(run.folded(), unnamed(), "{name}");
    }
}

#[test]
fn a_mistyped_folder_is_an_error() {
    with_symbols("no-such-folder")
        .fails("--symbols no-such-folder: there is no such file or folder");
}
