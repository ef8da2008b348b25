//! Other processes stay out of a cut by the less obvious ways too.

use stackpipe_testkit::etl::{Guid, Header, Record, Width};
use stackpipe_testkit::{Action, Life, Script};

use crate::support::{pipe, tool};

const SYSTEM_CONFIG: u8 = 11;
const SERVICES: u8 = 15;
const IMAGE_ID: Guid = Guid(0xb3e675d7_2554_4f18_830b_2762732560de);
const FILE_VERSION: u8 = 64;

/// `oven.exe` (thread 44) is started by a shell that has a secret argument.
fn oven() -> Script {
    let mut script = Script::default();
    for (pid, parent, name, arguments) in
        [(20, 4, "shell.exe", "--secret"), (40, 20, "oven.exe", "--hot")]
    {
        let life = Life::DcStart;
        let command_line = format!("{name} {arguments}");
        script.at(0).does(Action::Process { life, pid, parent, name: name.into(), command_line });
        script.at(0).tid(pid + 4).does(Action::Thread { life, pid, name: String::new() });
    }
    script.at(100).tid(44).stack("ntdll!start;oven!bake").sample();
    script
}

/// Whether `output` holds `word` as UTF-8 or UTF-16.
fn holds(output: &[u8], word: &str) -> bool {
    String::from_utf8_lossy(output).replace('\0', "").contains(word)
}

#[test]
fn the_recorders_lists_of_the_machine_are_withheld() {
    let mut script = oven();
    let service = Record::new(Width::Bits64, Header::System(SYSTEM_CONFIG, SERVICES), 3);
    script.at(200).tid(44).does(Action::Raw(service.u32(80).zeros(8).wide("vault.exe")));
    let version = Record::new(Width::Bits64, Header::Full(IMAGE_ID, FILE_VERSION), 2);
    script.at(210).tid(44).does(Action::Raw(version.zeros(8).wide("diary.exe")));

    let whole = tool("etl-decode").stdin(script.to_etl()).run().bytes();
    let cut = tool("etl-decode --process oven").stdin(script.to_etl()).run().bytes();
    for name in ["vault.exe", "diary.exe"] {
        assert!(holds(&whole, name) && !holds(&cut, name), "{name}");
    }
}

#[test]
fn samples_that_are_cut_later_lose_the_command_lines_of_ancestors() {
    let first = || tool("stack-intern").stdin(oven().to_etl());
    assert!(holds(&first().run().bytes(), "--secret"));
    for line in ["stack-intern --process oven", "stack-fold --command-line hot --to stream"] {
        let cut = pipe([first(), tool(line)]).bytes();
        assert!(holds(&cut, "shell.exe") && holds(&cut, "oven.exe --hot"), "{line}");
        assert!(!holds(&cut, "--secret"), "{line}");
    }
}
