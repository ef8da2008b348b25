//! What the output shows of names, on generated and real traces.

use std::collections::BTreeSet;

use stackpipe_testkit::bakery::BAKERY;

use super::{every_instruction, script, trace};
use crate::support::{Folded, fixture, folded, peer, pipe, sample, tool};

fn fold(flags: &str, trace: &[u8]) -> crate::support::Outcome {
    tool(&format!("stack-fold {flags} --symbols")).arg(fixture("symbols")).stdin(trace).run()
}

/// The stacks of [`every_instruction`], if each has the frames that `frames` gives for its index.
fn stacks(frames: impl Fn(usize) -> Vec<String>) -> Folded {
    let stack = |index| format!("bakery.exe;ntdll!?;bakery!{}", frames(index).join(";bakery!"));
    folded((0..BAKERY.instructions.len()).map(|index| (stack(index), 1)))
}

#[test]
fn inlined_frames_are_shown_unless_turned_off() {
    let frames =
        |index: usize| BAKERY.instructions[index].frames.iter().map(|frame| frame.0.into());
    let trace = every_instruction();
    assert_eq!(fold("", &trace).folded(), stacks(|index| frames(index).collect()));
    assert_eq!(
        fold("--no-inlines", &trace).folded(),
        stacks(|index| frames(index).take(1).collect())
    );
}

#[test]
#[ignore = "needs llvm-symbolizer-19"]
fn functions_inlines_and_lines_are_those_of_llvm_symbolizer() {
    let symbolizer = peer("llvm-symbolizer-19")
        .args(["--relative-address", "--functions=short", "--output-style=JSON", "--obj"])
        .arg(fixture("symbols/bakery.exe"))
        .args(BAKERY.instructions.iter().map(|code| format!("{:#x}", code.address)));
    let mut answers = symbolizer.run().json();
    // Several lines can share a function's first address, and llvm-symbolizer takes the first.
    for (index, code) in BAKERY.instructions.iter().enumerate() {
        let (function, _, line) = code.frames[0];
        if BAKERY.addresses(function)[0] == code.address {
            let frames = answers[index]["Symbol"].as_array_mut().unwrap();
            frames.last_mut().unwrap()["Line"] = line.into();
        }
    }
    let name = |frame: &serde_json::Value| {
        let text = |key| frame[key].as_str().unwrap();
        let file = text("FileName").rsplit('\\').next().unwrap();
        match frame["Line"].as_u64().unwrap() {
            0 => text("FunctionName").to_owned(),
            line => format!("{} ({file}:{line})", text("FunctionName")),
        }
    };
    let frames = |index: usize| {
        answers[index]["Symbol"].as_array().unwrap().iter().rev().map(name).collect()
    };
    assert_eq!(fold("--lines", &every_instruction()).folded(), stacks(frames));
}

#[test]
fn files_and_lines_reach_speedscope_and_pprof() {
    let leaf = BAKERY.instructions.iter().find(|code| code.frames[0].0 == "bakery::open_shop");
    let (function, file, line) = leaf.unwrap().frames[0];
    let json = fold("--to speedscope", &trace()).json();
    let frames = json["shared"]["frames"].as_array().unwrap();
    let frame = frames.iter().find(|frame| frame["name"] == format!("bakery!{function}")).unwrap();
    assert_eq!((&frame["file"], &frame["line"]), (&"bakery.cpp".into(), &line.into()));
    let with_folders = fold("--to speedscope --module-paths", &trace()).text();
    assert!(with_folders.contains(&serde_json::Value::from(file).to_string()));

    let pprof = fold("--to pprof", &trace()).bytes();
    let again = tool("stack-fold --lines").stdin(pprof).run().text();
    assert!(again.contains(&format!("{function} (bakery.cpp:{line})")), "{again}");
}

#[test]
fn one_message_gives_the_unnamed_share_and_the_way_out() {
    let mut script = script(BAKERY.pdb_name);
    for (time, leaf) in (2000..).zip(["oven.dll!heat", "oven.dll!cool", "mixer.dll!turn"]) {
        script.at(time).tid(44).stack(&format!("ntdll!start;{leaf}")).sample();
    }
    let outcome = fold("", &script.to_etl())
        .says("75.0% of the weight is in functions with no name (oven 50.0%, mixer 25.0%)")
        .says("--microsoft-symbols");
    assert_eq!(outcome.stderr.lines().count(), 1);
    assert_eq!(fold("", &trace()).stderr, "");
    assert_eq!(fold("--invert", &trace()).stderr, "");
}

#[test]
fn the_demo_has_names_with_no_flag() {
    let text = tool("stack-fold").arg(fixture("demo.etl")).run().text();
    assert!(text.contains("bakery!bakery::Dough::knead;bakery!bakery::Dough::work;"));
    assert!(!text.contains("bakery!?"));
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn ngen_pdbs_in_a_real_zip_name_precompiled_methods() {
    let zip = sample("etl/net.4.5.x86.etl.zip");
    let direct = tool("stack-fold").arg(&zip).run().text();
    let piped = pipe([tool("etl-decode").arg(&zip), tool("stack-intern"), tool("stack-fold")]);
    assert!(piped.text() == direct);
    // Names from a wrong offset would not make the calls that writing to the console does.
    let calls = [
        "System.IO.TextWriter+SyncTextWriter.Write",
        "System.IO.StreamWriter.Write",
        "System.IO.StreamWriter.Flush",
        "System.IO.__ConsoleStream.Write",
        "System.IO.__ConsoleStream.WriteFileNative",
    ];
    assert!(direct.contains(&calls.join(";mscorlib.ni!")));
    let frames: BTreeSet<_> = direct.split([';', ' ']).collect();
    assert!(!frames.contains("mscorlib.ni!?"));
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn managed_only_charges_the_runtime_to_its_callers() {
    for (file, process) in
        [("etl/net.4.5.x86.etl.zip", "test"), ("etl/net.4.5.2.x64.etl.zip", "test.x64")]
    {
        let fold = |line| tool(line).args(["--process", process]).arg(sample(file)).run().folded();
        let is_managed = |frame: &&str| {
            ["test!", "test.x64!", "mscorlib", "system"]
                .iter()
                .any(|module| frame.starts_with(module))
        };
        let all = fold("stack-fold --group-by none");
        let expected = all.iter().filter_map(|(stack, &weight)| {
            let last = stack.rsplit(';').find(is_managed)?;
            Some((last, weight))
        });
        let managed = fold("stack-fold --managed-only");
        let leaves =
            managed.iter().map(|(stack, &weight)| (stack.rsplit(';').next().unwrap(), weight));
        let leaves = folded(leaves);
        assert_eq!(leaves, folded(expected), "{file}");
        assert!(leaves.values().sum::<i64>() > 1000);
    }
}
