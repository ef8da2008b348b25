//! Input past a limit is refused, with a message that names the limit.

use stackpipe_model::limits::{CPUS, LINE_BYTES, STACK_DEPTH, TOO_DEEP};
use stackpipe_model::{Column, FrameKind, Profile, Sample, Schema, StackId};
use stackpipe_testkit::{Script, Stacks};

use crate::support::{Outcome, fixture, gzip, scratch, tool};

// As `docs/limits.md` gives them.
const CHUNK_BYTES: usize = 16 << 20;
const ETL_BUFFER_BYTES: usize = 64 << 20;
const EVENT_ROW_BYTES: usize = 1 << 20;
const WHOLE_FILE_ENTRIES: usize = 10_000_000;

const TREE: &str = "Depth\tFunction\tExcl Time\n0\tmain\t1\n";

fn fold(input: impl AsRef<[u8]>) -> Outcome {
    tool("stack-fold").stdin(input).run()
}

fn one_sample() -> Script {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44);
    script.at(1000).tid(44).stack("ntdll!start;oven!bake").sample();
    script.options.stacks = Stacks::Joined;
    script
}

#[test]
fn an_endless_line_is_refused_by_every_text_reader() {
    let (folder, endless) = (scratch(), "x".repeat(LINE_BYTES + (1 << 20)));
    // One head for each way of reading lines.
    for head in ["a;b 1\n", "Call Site\nm!f\n", "1 0 [ 0] m!f\n", TREE, &one_sample().to_xperf()] {
        let path = folder.file("long", [head, &endless].concat());
        let line = format!("line {}:", head.lines().count() + 1);
        tool("stack-fold").arg(path).run().fails("longer than 64 MiB").says(&line);
    }
    tool("hwc-frames --counters").arg(folder.path("long")).run().fails("longer than 64 MiB");
}

#[test]
fn a_huge_row_of_xperf_text_is_left_out() {
    let dump =
        format!("{}CSwitch, 2000{}\n", one_sample().to_xperf(), ", 1".repeat(EVENT_ROW_BYTES));
    assert_eq!(fold(dump).exits(3).says("longer than 1 MiB").folded().len(), 1);
}

#[test]
fn a_stack_past_the_limit_is_refused() {
    let frames = |frame: &str| frame.repeat(STACK_DEPTH);
    let inputs = [
        format!("a;b 1\n{}b 1\n", frames("a;")),
        format!("samples,stack\n1,a\n1,{}b\n", frames("a;")),
        format!("1 0 [{}] m!f\n", STACK_DEPTH + 1),
        format!("{TREE}{}\tf\t1\n", STACK_DEPTH + 1),
        format!(
            r#"{{"shared": {{"frames": [{{"name": "a"}}]}}, "profiles": [{{"type": "sampled", "samples": [[{}0]], "weights": [1]}}]}}"#,
            frames("0,")
        ),
    ];
    for input in inputs {
        fold(input).fails(TOO_DEEP);
    }
    let dump = format!("{}Stack, 1000, 44, {}a!b\n", one_sample().to_xperf(), frames("a!b, "));
    tool("stack-top").stdin(dump).run().exits(3).says(TOO_DEEP);
}

#[test]
fn a_stack_past_the_limit_is_refused_in_a_stream() {
    let schema = Schema::new(vec![Column::new("samples", Column::COUNT)]);
    let (mut profile, mut stream) = (Profile { schema, ..Profile::default() }, Vec::new());
    let frame = profile.tables.named_frame(FrameKind::Unknown, "a");
    let stack = profile.tables.stacks.extend(StackId::NONE, vec![frame; STACK_DEPTH + 1]);
    profile.rows.push(Sample { stack, ..Sample::default() }, &[1]);
    let mut writer = stackpipe_stream::StreamWriter::new(&mut stream);
    let written = writer.samples(profile.into()).unwrap();
    writer.end_segment(written).and_then(|()| writer.finish(Default::default())).unwrap();
    fold(stream).fails(TOO_DEEP);
}

#[test]
fn a_chunk_past_the_limit_is_refused() {
    let mut stream = tool("stack-intern").stdin("a 1").run().bytes();
    stream[12..16].copy_from_slice(&(CHUNK_BYTES as u32 + 1).to_le_bytes());
    fold(stream).fails("passes the limit");
}

/// A dictionary of empty frames, as large as a chunk can be, and then no end.
#[test]
#[cfg(target_os = "linux")]
fn the_largest_chunk_of_empty_entries_fits_in_two_gigabytes() {
    let stream = tool("stack-intern").stdin("a 1").run().bytes();
    let header_end = 20 + u32::from_le_bytes(stream[12..16].try_into().unwrap()) as usize;
    let frames = [0x1A, 0].repeat((CHUNK_BYTES - 16) / 2);
    let length = [0, 7, 14, 21]
        .map(|shift| (frames.len() >> shift) as u8 & 0x7F | u8::from(shift < 21) << 7);
    let chunk = [&[0x12], &length[..], &frames].concat();
    let framing = [chunk.len() as u32, crc32fast::hash(&chunk)].map(u32::to_le_bytes).concat();
    let limited = crate::support::peer("sh").args(["-c", "ulimit -v 2000000; exec \"$0\""]);
    let limited =
        limited.arg(assert_cmd::cargo::cargo_bin("stack-fold")).env("RAYON_NUM_THREADS", "2");
    limited.stdin([&stream[..header_end], &framing, &chunk].concat()).run().fails("ends early");
}

#[test]
fn too_many_slices_are_refused() {
    let top =
        |every| tool("stack-top --view blocked --every").arg(every).arg(fixture("demo.etl")).run();
    top("1ns").fails("cuts the samples into more than");
    top("0").exits(2).says("above zero");
}

#[test]
fn the_slices_of_all_cpus_count_together() {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44);
    script.at(1000).cpu(CPUS - 1).tid(44).switch(0, 0, 0);
    script.at(1_001_000).cpu(CPUS - 1).tid(0).switch(44, 5, 0);
    tool("hwc-frames --every 1us --to csv")
        .stdin(script.to_etl())
        .run()
        .fails("on all CPUs together");
}

#[test]
fn a_cpu_past_the_limit_is_damage() {
    let mut script = one_sample();
    script.at(5000).cpu(CPUS).tid(44).stack("oven!burn").sample();
    for trace in [script.to_etl(), script.to_xperf().into()] {
        let run = fold(trace).exits(3);
        assert_eq!(run.text(), fold(one_sample().to_etl()).text());
    }
}

#[test]
fn lines_inside_a_pprof_location_count_as_entries() {
    let lines = [0x22, 0].repeat(WHOLE_FILE_ENTRIES);
    let head = [0x22, 0x80, 0xDA, 0xC4, 0x09];
    tool("stack-fold --from pprof")
        .stdin([&head[..], &lines].concat())
        .run()
        .fails("10,000,000 entries");
}

#[test]
#[ignore = "expands a gigabyte"]
fn gzip_that_expands_too_far_is_refused() {
    let zeros = gzip(&[0; 1 << 20]).repeat(1100);
    fold(gzip(&[gzip(&one_sample().to_etl()), zeros].concat()))
        .fails("expands to more than the limit");
}

#[test]
fn a_pprof_entry_past_the_limit_is_refused() {
    // A sample, whose length is one more than 1 << 26.
    let head = [0x12, 0x81, 0x80, 0x80, 0x20];
    let input = [&head[..], &vec![0; LINE_BYTES + 1]].concat();
    tool("stack-fold --from pprof").stdin(input).run().fails("longer than 64 MiB");
}

#[test]
fn buffers_that_expand_too_far_are_refused() {
    let mut buffer = [0; 80];
    buffer[0] = 80;
    buffer[48..52].copy_from_slice(&(ETL_BUFFER_BYTES as u32).to_le_bytes());
    buffer[52] = 0x40;
    fold([one_sample().to_etl(), buffer.repeat(17)].concat())
        .fails("expand to more than the limit");
}

#[test]
fn packing_too_often_is_refused() {
    let thrice = gzip(&gzip(&gzip(b"a 1\n")));
    assert_eq!(fold(&thrice).text(), "a 1\n");
    fold(gzip(&thrice)).fails("packed more than 3 times");
}
