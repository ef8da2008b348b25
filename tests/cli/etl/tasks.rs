//! Which process and thread a sample belongs to.

use stackpipe_testkit::etl::{Header, Record, kernel};
use stackpipe_testkit::{Action, Image, Life, Width};

use super::*;
use crate::support::folded;

const TILL: &str = "ntdll!start;till!add";

/// The samples under each root.
fn roots(script: &Script, flags: &str) -> Folded {
    folded(fold(script, flags).iter().map(|(stack, &n)| (stack.split(';').next().unwrap(), n)))
}

#[test]
fn a_reused_thread_id_means_the_thread_of_that_time() {
    let mut script = oven();
    script.process(80, "till.exe").thread(PID, 52).at(1000).tid(TID).stack(BAKE).sample();
    script.at(1500).tid(TID).thread(Life::End, PID);
    script.at(1800).tid(TID).thread(Life::Start, 80);
    script.at(2000).tid(TID).stack(TILL).sample();
    script.at(3000).tid(52).stack(BAKE).sample();
    assert_eq!(
        roots(&script, "--group-by pid"),
        folded([("oven.exe (40)", 2), ("till.exe (80)", 1)])
    );
}

#[test]
fn a_reused_process_id_means_the_process_of_that_time() {
    let mut script = busy_oven(2);
    script.at(2500).tid(TID).thread(Life::End, PID).at(2600).process(Life::End, PID, "oven.exe");
    script.at(2700).process(Life::Start, PID, "till.exe").at(2800).tid(48).thread(Life::Start, PID);
    script.at(3000).tid(48).stack(TILL).sample();
    assert_eq!(fold(&script, ""), folded([(BAKE_FOLDED, 2), ("till.exe;ntdll!?;till!add", 1)]));
    assert_eq!(roots(&script, "--process TILL"), folded([("till.exe", 1)]));
}

#[test]
fn a_start_record_is_about_its_payload_and_not_its_creator() {
    let mut script = oven();
    let (w, life) = (Width::Bits64, Life::Start);
    script
        .at(100)
        .tid(TID)
        .does(Action::Raw(kernel::process(w, life, 80, PID, "till.exe", "till")));
    script.at(200).tid(TID).does(Action::Raw(kernel::thread(w, life, 80, 84, 0, "")));
    script.at(1000).tid(84).ip("0x1000").sample().at(2000).tid(TID).stack(BAKE).sample();
    let both = folded([("oven.exe (40)", 1), ("till.exe (80)", 1)]);
    assert_eq!(roots(&script, "--group-by pid"), both);
    assert_eq!(roots(&script, "--group-by pid --process oven --children"), both);
    assert_eq!(roots(&script, "--process oven"), folded([("oven.exe", 1)]));
}

#[test]
fn what_only_the_closing_rundown_lists_was_there_from_the_start() {
    let mut script = Script::default();
    script.at(1000).tid(TID).ip("0x1000").sample();
    script
        .at(5000)
        .process(Life::DcEnd, PID, "oven.exe")
        .at(5000)
        .tid(TID)
        .thread(Life::DcEnd, PID);
    assert_eq!(fold(&script, ""), folded([("oven.exe;BROKEN;?!?", 1)]));
}

#[test]
fn a_sample_of_an_unknown_thread_is_kept_and_given_to_no_process() {
    let mut script = busy_oven(1);
    script.at(2000).tid(96).ip("0x1000").sample();
    assert_eq!(total(&fold(&script, "")), 2);
    assert_eq!(fold(&script, "--process oven"), folded([(BAKE_FOLDED, 1)]));
    assert_eq!(total(&fold(&script, "--thread 96")), 1);
}

#[test]
fn each_version_of_the_process_record_gives_the_name() {
    const SID: [u8; 16] = [1, 2, 0, 0, 0, 0, 0, 5, 32, 0, 0, 0, 32, 2, 0, 0];
    for (w, has_sid) in [(Width::Bits32, true), (Width::Bits64, true), (Width::Bits64, false)] {
        let (mut script, mut expected) = (Script::default(), Folded::new());
        for version in 1..=6 {
            let (pid, name) = (100 * u32::from(version), format!("v{version}.exe"));
            let mut record = Record::new(w, Header::System(3, 3), version).pointer(1).u32(pid);
            record = record.zeros(12 + if version >= 3 { w as usize } else { 0 });
            record = record.zeros(if version >= 4 { 4 } else { 0 });
            record = if has_sid { record.pointers(&[9, 0]).bytes(&SID) } else { record.u32(0) };
            script.at(0).does(Action::Raw(record.narrow(&name).wide(&name).zeros(12)));
            script
                .thread(pid, pid + 4)
                .at(1000)
                .cpu(version.into())
                .tid(pid + 4)
                .ip("0x10")
                .sample();
            expected.insert(name, 1);
        }
        assert_eq!(roots(&script, ""), expected, "{w:?}");
    }
}

#[test]
fn a_name_in_a_code_page_is_spelled_as_in_the_path_of_its_executable() {
    let cases: [(&[u8], &str); 4] = [
        (b"\xF5\xEB\xE5\xE1.exe", "хлеб.exe"),
        // The second byte of a character can be ASCII.
        (b"my\x83p\x83\x93.exe", "myパン.exe"),
        (b"?? oven.exe", "烤箱 oven.exe"),
        (b"cr\xE8me.exe", "crème.exe"),
    ];
    for (recorded, name) in cases {
        for has_image in [true, false] {
            let path = format!(r"C:\shop\{name}");
            let command = if has_image { "bake".into() } else { format!("\"{path}\" --hot") };
            let placeholder = "#".repeat(recorded.len());
            let mut process =
                kernel::process(Width::Bits64, Life::DcStart, PID, 4, &placeholder, &command);
            let at = process.payload.iter().position(|&byte| byte == b'#').unwrap();
            process.payload[at..at + recorded.len()].copy_from_slice(recorded);

            let mut script = Script::default();
            script.at(0).does(Action::Raw(process)).thread(PID, TID);
            if has_image {
                let image = Image { path, base: 0x40_0000, size: 0x1000, ..Image::default() };
                script.at(0).does(Action::Image { life: Life::DcStart, pid: PID, image });
            }
            script.at(1000).tid(TID).stack(BAKE).sample();
            let selected = tool("stack-fold --process").arg(name).stdin(script.to_etl()).run();
            assert_eq!(selected.folded(), folded([(format!("{name};ntdll!?;oven!bake"), 1)]));
            let without_stacks = tool("etl-decode --to jsonl").stdin(script.to_etl()).run();
            assert!(without_stacks.json_lines().iter().any(|event| event["process"] == name));
        }
    }
}
