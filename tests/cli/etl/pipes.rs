//! Streams between tools: the same bytes as a direct run, or an error.

use super::*;
use crate::support::{Tool, fixture, folded, pipe, scratch};

fn on_demo(line: &str) -> Tool {
    tool(line).arg(fixture("demo.etl"))
}

/// The event stream and the sample stream of a small trace.
fn streams() -> [Vec<u8>; 2] {
    let etl = busy_oven(20).to_etl();
    ["etl-decode", "stack-intern"].map(|name| tool(name).stdin(&etl).run().bytes())
}

#[test]
fn piped_and_direct_runs_give_the_same_bytes() {
    for flags in [
        "--to folded --group-by pid,thread,cpu",
        "--to svg",
        "--to pprof",
        "--to speedscope",
        "--to stream",
    ] {
        let last = || tool(&format!("stack-fold {flags}"));
        let direct = last().arg(fixture("demo.etl")).run().bytes();
        assert!(
            pipe([on_demo("etl-decode"), tool("stack-intern"), last()]).bytes() == direct,
            "{flags}"
        );
        assert!(pipe([on_demo("etl-decode"), last()]).bytes() == direct, "{flags}");
        assert!(pipe([on_demo("stack-intern"), last()]).bytes() == direct, "{flags}");
    }
}

#[test]
fn a_selection_gives_the_same_at_any_stage() {
    let selection = ["--process", "storefront", "--start", "0.2s", "--end", "900ms"];
    let direct = on_demo("stack-fold").args(selection).run().folded();
    assert!(
        (1..total(&on_demo("stack-fold --process storefront").run().folded()))
            .contains(&total(&direct))
    );
    for stage in 0..3 {
        let tools = [on_demo("etl-decode"), tool("stack-intern"), tool("stack-fold")];
        let select =
            |(at, tool): (usize, Tool)| if at == stage { tool.args(selection) } else { tool };
        assert_eq!(
            pipe(tools.into_iter().enumerate().map(select)).folded(),
            direct,
            "stage {stage}"
        );
    }
}

#[test]
fn the_number_of_threads_changes_no_byte() {
    let mut script = stackpipe_testkit::demo::script();
    script.options.log.buffer_size = 2048;
    let folder = scratch();
    let trace = folder.file("demo.etl", script.to_etl());
    for line in [
        "etl-decode",
        "etl-decode --info -v",
        "stack-intern",
        "stack-fold --to pprof",
        "stack-fold --to svg",
    ] {
        let run = |threads| tool(line).arg(&trace).env("RAYON_NUM_THREADS", threads).run().bytes();
        let one = run("1");
        assert!(run("2") == one && run("7") == one, "{line}");
    }
}

#[test]
fn streams_can_be_concatenated_and_merged() {
    let [events, samples] = streams();
    let merged =
        tool("stack-fold --to stream").stdin([&samples[..], &samples].concat()).run().bytes();
    let all = [events, merged, samples].concat();
    assert_eq!(tool("stack-fold").stdin(all).run().folded(), folded([(BAKE_FOLDED, 80)]));
}

#[test]
fn a_stream_cut_anywhere_is_an_error_and_nothing_is_written() {
    let folder = scratch();
    let output = folder.file("cpu.svg", "the last good picture");
    for stream in streams() {
        for length in (1..stream.len()).rev().step_by(stream.len() / 25) {
            tool("stack-fold -o").arg(&output).stdin(&stream[..length]).run().exits(1);
        }
        let second_is_cut = [&stream, &stream[..stream.len() / 2]].concat();
        tool("stack-fold").stdin(second_is_cut).run().fails("cut");
    }
    assert_eq!(std::fs::read_to_string(output).unwrap(), "the last good picture");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[test]
fn a_stream_cut_two_tools_up_is_an_error_at_the_end_of_the_pipe() {
    let [events, _] = streams();
    pipe([tool("stack-intern").stdin(&events[..events.len() - 1]), tool("stack-fold")])
        .fails("cut");
}

#[test]
fn a_changed_byte_in_a_stream_is_an_error() {
    for stream in streams() {
        for at in (0..stream.len()).step_by(stream.len() / 25) {
            let mut changed = stream.clone();
            changed[at] ^= 0x04;
            let outcome = tool("stack-fold").stdin(changed).run();
            assert!(outcome.code == 1 && outcome.stdout.is_empty(), "byte {at}: {outcome:?}");
        }
    }
}

#[test]
fn a_failed_producer_fails_the_pipe() {
    let folder = scratch();
    let output = folder.path("cpu.svg");
    for producer in [
        tool("etl-decode").arg(folder.path("gone.etl")),
        tool("etl-decode").stdin(&busy_oven(5).to_etl()[..200]),
        tool("etl-decode --no-such-flag"),
    ] {
        pipe([producer, tool("stack-intern"), tool("stack-fold -o").arg(&output)]).exits(1);
        assert!(!output.exists());
    }
}

#[test]
fn an_unreadable_input_among_good_ones_shows_in_the_status_of_the_last_tool() {
    let folder = scratch();
    let inputs = [folder.file("good.etl", busy_oven(5).to_etl()), folder.path("gone.etl")];
    let outcome = pipe([tool("etl-decode").args(inputs), tool("stack-intern"), tool("stack-fold")]);
    assert_eq!(outcome.exits(3).says("gone.etl").folded(), folded([(BAKE_FOLDED, 5)]));
}

#[test]
fn a_stream_that_a_shell_took_for_text_is_recognised() {
    let [events, _] = streams();
    let text = String::from_utf8_lossy(&events).replace("\r\n", "\n").replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let ascii = text.replace(|c: char| !c.is_ascii(), "?").into_bytes();
    // In code page 437, the first byte of a stream is `ë`.
    let marked_utf8 = format!("\u{feff}{}", text.replacen('\u{fffd}', "ë", 1)).into_bytes();
    for mangled in [text.into_bytes(), utf16, ascii, marked_utf8] {
        tool("stack-fold").stdin(mangled).run().fails("PowerShell");
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let outcome = pipe([on_demo("etl-decode"), tool("stack-fold --version")]);
    assert_eq!(outcome.exits(0).stderr, "");
}
