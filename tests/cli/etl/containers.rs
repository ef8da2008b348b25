//! Where the bytes of a trace come from.

use std::io::{Cursor, Write};

use stackpipe_testkit::etl::{dotnet, kernel};
use stackpipe_testkit::{Action, Clock, Life, Width};

use super::*;
use crate::support::{folded, gzip, scratch};

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_trace_is_known_by_its_content_in_every_wrapping() {
    let (etl, folder) = (busy_oven(50).to_etl(), scratch());
    let wrappings = [
        etl.clone(),
        gzip(&etl),
        zip(&[("a.etl", &etl)]),
        zip(&[("log.txt", b"collected"), (r"run 1\Perf Data.ETL", &etl)]),
    ];
    for (number, bytes) in wrappings.iter().enumerate() {
        let path = folder.file("my tr\u{e4}ce.txt", bytes);
        for tool in [
            tool("stack-fold").arg(path),
            tool("stack-fold").stdin(bytes),
            tool("stack-fold -").stdin(bytes),
        ] {
            assert_eq!(tool.run().folded(), folded([(BAKE_FOLDED, 50)]), "wrapping {number}");
        }
    }
}

#[test]
fn a_cut_zip_gives_what_came_before_the_cut() {
    let archive = zip(&[("a.etl", &busy_oven(500).to_etl())]);
    let outcome = tool("stack-fold").stdin(&archive[..archive.len() / 2]).run();
    assert!((100..400).contains(&total(&outcome.exits(3).says("cut").folded())));
}

#[test]
fn a_zip_without_a_trace_says_so() {
    tool("etl-decode --info")
        .stdin(zip(&[("notes.txt", b"a"), ("b.png", b"b")]))
        .run()
        .fails("no ETL file");
}

/// A kernel file with samples, and a user file, begun later, with the names of their methods.
fn two_files(user_clock: Clock) -> [Vec<u8>; 2] {
    let w = Width::Bits64;
    let (mut kernel_log, mut user_log) = (oven(), Script::default());
    for time in [2000, 4000] {
        kernel_log.at(time).tid(TID).stack("ntdll!start;0x5010").sample();
    }
    (user_log.options.log.starts_at, user_log.options.log.clock) = (1000, user_clock);
    user_log.at(1000).tid(TID).thread(Life::DcEnd, PID);
    for (time, record) in [
        (1000, kernel::thread_name(w, PID, TID, "baker")),
        (1500, dotnet::module(w, Life::Start, 1, r"C:\oven.dll")),
        (1500, dotnet::method(w, Life::Start, 1, 0x5000, 0x40, "bake")),
        (3000, dotnet::method(w, Life::Start, 1, 0x5000, 0x40, "cool")),
    ] {
        user_log.at(time).tid(TID).does(Action::Raw(record));
    }
    [kernel_log.to_etl(), user_log.to_etl()]
}

#[test]
fn files_of_one_recording_are_read_together_in_any_order() {
    let ([kernel, user], folder) = (two_files(Clock::Counter(10_000_000)), scratch());
    let archive = zip(&[("user.etl", &user), ("kernel.etl", &kernel)]);
    let [kernel, user] = [folder.file("kernel.etl", kernel), folder.file("user.etl", user)];
    for tool in [
        tool("stack-fold").arg(&kernel).arg("--with").arg(&user),
        tool("stack-fold").arg(&user).arg("--with").arg(&kernel),
        tool("stack-fold").stdin(archive),
    ] {
        let expected = folded([(BAKE_FOLDED, 1), ("oven.exe;ntdll!?;oven!cool", 1)]);
        assert_eq!(tool.run().folded(), expected);
    }
}

#[test]
fn a_file_whose_records_are_in_another_counts_once() {
    let mut script = busy_oven(200);
    let kernel = script.to_etl();
    // Merging packs the same records anew, among those of other sessions.
    script.options.log.buffer_size = 4096;
    script.options.log.compressed = true;
    script.at(1500).tid(TID).does(Action::ContentionStart);
    for other in [kernel.clone(), script.to_etl()] {
        let archive = zip(&[("kernel.etl", &kernel), ("merged.etl", &other)]);
        let outcome = tool("stack-fold").stdin(archive).run().says("duplicate");
        assert_eq!(outcome.folded(), folded([(BAKE_FOLDED, 200)]));
    }
}

#[test]
fn a_trace_in_a_zip_that_has_lost_its_start_is_reported() {
    let [kernel, mut user] = two_files(Clock::Counter(10_000_000));
    user[..512].fill(0);
    let archive = zip(&[("kernel.etl", &kernel), ("user.ETL", &user)]);
    let outcome = tool("etl-decode --info --to json").stdin(archive).run();
    assert_eq!(
        outcome.exits(3).says("user.ETL in the zip is damaged").json()["damaged_buffers"],
        1
    );
    let archive = zip(&[("log.txt", b"collected"), ("user.etl", &user)]);
    tool("stack-fold").stdin(archive).run().fails("user.etl in the zip is damaged");
}

#[test]
fn files_with_different_clocks_are_not_one_recording() {
    let ([kernel, user], folder) = (two_files(Clock::Counter(2_000_000)), scratch());
    let [kernel, user] = [folder.file("kernel.etl", kernel), folder.file("user.etl", user)];
    tool("stack-fold").arg(kernel).arg("--with").arg(user).run().fails("not one recording");
}

#[test]
fn several_paths_are_independent_and_add_up() {
    let (mut till, folder) = (Script::default(), scratch());
    till.process(PID, "till.exe")
        .thread(PID, TID)
        .at(1000)
        .tid(TID)
        .stack("ntdll!start;till!add")
        .sample();
    let traces = [("a", busy_oven(3)), ("b", till), ("c", busy_oven(4))];
    let paths = traces.map(|(name, script)| folder.file(name, script.to_etl()));
    let expected = folded([(BAKE_FOLDED, 7), ("till.exe;ntdll!?;till!add", 1)]);
    assert_eq!(tool("stack-fold").args(paths).run().folded(), expected);
}

#[test]
fn a_missing_file_is_named() {
    tool("stack-fold").arg(scratch().path("gone.etl")).run().fails("gone.etl");
}
