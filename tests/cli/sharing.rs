//! Output that is cut with `--process` holds nothing of other processes, and none shows a folder.

use std::io::Read;

use stackpipe_testkit::{Action, Disk, Life, Script, Value, mem, reason, state};

use crate::support::{fixture, pipe, tool};

/// Every name, text and frame of the other processes holds this.
const SECRET: &str = "secret";

fn start(script: &mut Script, pid: u32, parent: u32, name: &str, arguments: &str) {
    let (life, command_line) = (Life::DcStart, format!("{name} {arguments}"));
    script.at(0).does(Action::Process { life, pid, parent, name: name.into(), command_line });
    let name = format!("worker of {name}");
    script.at(0).tid(pid + 4).does(Action::Thread { life: Life::DcStart, pid, name });
}

/// `oven.exe` (thread 44) is started by a shell, woken by a safe, and starts a child.
fn neighbours() -> Script {
    let mut script = Script::default();
    script.options.xperf_symbols = true;
    start(&mut script, 20, 4, "shell.exe", "--secret-login");
    start(&mut script, 40, 20, "oven.exe", "--hot");
    start(&mut script, 80, 20, "secretsafe.exe", "--secret-code");
    let (own, other) = ("ntdll!start;oven!bake", "ntdll!start;secretsafe.exe!open;secret!count");
    script.at(100).tid(44).stack(own).switch(0, state::RUNNING, 0);
    script.at(150).tid(44).stack(own).sample();
    script.at(200).tid(84).stack(other).switch(44, state::WAITING, reason::USER_REQUEST);
    script.at(250).tid(84).stack(other).sample();
    let (kind, file) = (Disk::Read, r"C:\secret.txt".to_owned());
    script.at(260).tid(84).stack(other).does(Action::DiskStart { kind, irp: 1 });
    script.at(270).tid(84).does(Action::DiskEnd { kind, irp: 1, file, bytes: 512, duration: 10 });
    let fields = vec![("SecretWord".into(), Value::Text("secret".into()))];
    let (provider, name) = ("SecretSafe".into(), "SecretOpened".into());
    script.at(280).tid(84).stack(other).does(Action::Logged { provider, name, fields });
    let flags = mem::COMMIT | mem::RESERVE;
    for (time, owner) in [(285, 40), (290, 80)] {
        let action = Action::Virtual { owner, base: 0x10_0000, size: 0x1000, flags };
        script.at(time).tid(84).stack(other).does(action);
    }
    script.at(300).tid(84).stack(other).ready(44);
    script.at(400).tid(44).stack(own).switch(84, state::WAITING, reason::QUEUE);
    let (name, command_line) = ("secretchild.exe".into(), "secretchild --secret".into());
    let child = Action::Process { life: Life::Start, pid: 120, parent: 40, name, command_line };
    script.at(450).tid(44).does(child);
    script.at(500).tid(0).switch(44, state::WAITING, reason::QUEUE);
    script
}

/// Whether `output`, unpacked, holds `word` in any letter case, as UTF-8 or UTF-16.
pub fn holds(output: &[u8], word: &str) -> bool {
    searchable(output).contains(&word.to_lowercase())
}

/// `output` unpacked and in lower case, without the zero bytes of UTF-16.
pub fn searchable(output: &[u8]) -> String {
    if output.starts_with(b"PAR1") {
        return serde_json::Value::from(crate::parquet::rows_of(output)).to_string().to_lowercase();
    }
    let mut bytes = Vec::new();
    if flate2::read::GzDecoder::new(output).read_to_end(&mut bytes).is_err() {
        bytes = output.to_vec();
    }
    String::from_utf8_lossy(&bytes).replace('\0', "").to_lowercase()
}

#[test]
fn nothing_of_another_process_reaches_any_output() {
    let script = neighbours();
    for trace in [script.to_etl(), script.to_xperf().into_bytes()] {
        for line in [
            "etl-decode",
            "etl-decode --to jsonl --stacks",
            "etl-decode --to csv --stacks",
            "etl-decode --to xperf-csv",
            "etl-decode --to trace-json",
            "etl-decode --to firefox",
            "etl-decode --to parquet --stacks",
            "stack-fold --to firefox",
            "stack-fold --view blocked --to parquet",
            "cswitch-stats --to firefox",
            "etl-decode --info -v",
            "stack-intern --view blocked",
            "stack-fold --view thread-time --to pprof",
            "stack-fold --view virtual-alloc --to stream",
            "stack-fold --view disk --to stream",
            "cswitch-stats --to json",
            "vm-track --to stream",
        ] {
            assert!(holds(&tool(line).stdin(&trace).run().bytes(), SECRET), "{line}");
            let cut = tool(line).args(["--process", "oven"]).stdin(&trace).run().bytes();
            assert!(!holds(&cut, SECRET), "{line}: {}", String::from_utf8_lossy(&cut));
        }
    }
}

#[test]
fn an_input_without_the_process_leaves_no_name_behind() {
    let run = tool("stack-fold --process oven --to stream -").arg(fixture("demo.etl"));
    let stream = run.stdin(neighbours().to_etl()).run().bytes();
    assert!(holds(&stream, "oven.exe"));
    assert!(!holds(&stream, "bakery") && !holds(&stream, "storefront"));
}

#[test]
fn an_ancestor_keeps_its_name_and_still_leads_to_its_descendants() {
    let first = tool("etl-decode --command-line secret-login --children");
    let stream = pipe([first.stdin(neighbours().to_etl()), tool("etl-decode --process oven")]);
    let stream = stream.bytes();
    assert!(holds(&stream, "shell.exe") && !holds(&stream, "secretsafe"));
    let stacks = tool("stack-fold").stdin(stream).run().text();
    assert_eq!(stacks, "oven.exe;ntdll!?;oven!bake 1\n");
}

#[test]
fn a_waker_is_named_where_it_is_the_subject() {
    let trace = neighbours().to_etl();
    let on_oven = |line: &str| tool(line).args(["--process", "oven"]).stdin(&trace);
    let direct = on_oven("stack-fold --view wakers").run().text();
    assert!(direct.contains("WOKEN BY secretsafe.exe;ntdll!?;secretsafe!?;secret!count 100000"));
    let last = || tool("stack-fold --view wakers");
    assert_eq!(pipe([on_oven("etl-decode --for wakers"), last()]).text(), direct);
    pipe([on_oven("etl-decode"), last()]).fails("--for wakers");

    let stream = on_oven("etl-decode --for wakers").run().bytes();
    assert!(!holds(&stream, "secret-code") && !holds(&stream, "secretchild"));
    for line in ["stack-top --view blocked --by waker", "cswitch-stats --delays 1us"] {
        assert!(on_oven(line).run().text().contains("secretsafe.exe (80)"), "{line}");
    }
}

#[test]
fn folders_are_shown_only_on_request() {
    let on_demo = |line: &str| {
        tool(line).arg("--symbols").arg(fixture("symbols")).arg(fixture("demo.etl")).run().bytes()
    };
    for format in ["pprof", "speedscope", "svg", "folded", "jsonl", "csv", "wt", "perfview"] {
        let line = format!("stack-fold --lines --to {format}");
        assert!(!holds(&on_demo(&line), "system32"), "{format}");
        assert!(holds(&on_demo(&format!("{line} --module-paths")), "system32"), "{format}");
    }
}

#[test]
fn samples_that_are_cut_later_lose_the_names_of_other_wakers() {
    let trace = neighbours().to_etl();
    let last = || tool("stack-fold --process oven --to jsonl");
    let late = pipe([tool("stack-intern --view blocked").stdin(&trace), last()]).text();
    assert!(late.contains("Process (80) Thread (84)"), "{late}");
    assert_eq!(late, last().args(["--view", "blocked"]).stdin(&trace).run().text());
}
