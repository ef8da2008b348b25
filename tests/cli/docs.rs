//! The commands in the manual work as they are shown.
#![cfg(unix)]

use std::fs;
use std::path::Path;

use stackpipe_testkit::counters::{Pcm, Simulation};
use stackpipe_testkit::{Action, Script, nettrace};

use crate::support::{Scratch, fixture, peer, scratch, tool};

const TOOLS: [&str; 10] = [
    "trace-report",
    "clr-stats",
    "etl-decode",
    "stack-intern",
    "stack-fold",
    "stack-top",
    "stack-diff",
    "vm-track",
    "cswitch-stats",
    "hwc-frames",
];

/// No test may ask a real symbol server.
const NEEDS_THE_NETWORK: &str = "--microsoft-symbols";

/// A folder with every file that the manual speaks of.
fn readers_folder() -> Scratch {
    let (folder, demo) = (scratch(), fs::read(fixture("demo.etl")).unwrap());
    for name in [
        "app.etl",
        "app.etl.zip",
        "before.etl",
        "after.etl",
        "kernel.etl",
        "old/1.etl",
        "new/1.etl",
    ] {
        folder.file(name, &demo);
    }
    for symbols in ["pdb", "symbols", "build/Release"] {
        folder.file(
            &format!("{symbols}/bakery.pdb"),
            fs::read(fixture("symbols/bakery.pdb")).unwrap(),
        );
    }
    for (name, format) in [("hang.log", "kc"), ("hang.txt", "kc"), ("cpu.pb.gz", "pprof")] {
        folder
            .file(name, tool("stack-fold --end 100ms --to").arg(format).stdin(&demo).run().bytes());
    }
    let order = |name: &str| Action::Logged {
        provider: "Order".into(),
        name: name.into(),
        fields: Vec::new(),
    };
    let mut shop = Script::default();
    shop.process(40, "shop.exe").thread(40, 44).at(10).tid(44).does(order("Start"));
    shop.at(20).tid(44).does(order("Stop"));
    folder.file("shop.etl", shop.to_etl());
    folder.file("app.nettrace", nettrace::Layout::default().write(&nettrace::cafe()));
    folder.file("pcm.csv", Simulation::new(1, 4, 4, 200).to_pcm(Pcm::Current, 10));
    folder.file("perf.txt", include_str!("../../fuzz/seeds/perf-script/chains.txt"));
    folder.file("app.cpuprofile", include_str!("../../fuzz/seeds/cpuprofile/flat.json"));
    folder.file("traces.txt", "before.etl\nafter.etl\n");
    folder
}

/// The commands in `sh` blocks that use nothing but our tools. Blocks with other programs have
/// tests of their own.
fn commands(page: &str) -> Vec<String> {
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let is_ours = |command: &str| TOOLS.iter().any(|tool| command.trim_start().starts_with(tool));
    let blocks = blocks
        .map(|block| block.replace("\\\n", " ").replace("|\n", "| "))
        .filter(|block| !block.contains("parallel"));
    blocks
        .flat_map(|block| {
            Vec::from_iter(block.lines().filter(|line| is_ours(line)).map(String::from))
        })
        .collect()
}

#[test]
fn every_command_in_the_manual_runs() {
    let (root, folder) = (fixture(".."), readers_folder());
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages
        .chain([root.join("README.md")])
        .filter(|page| page.extension().is_some_and(|it| it == "md"));
    let commands: Vec<_> =
        pages.flat_map(|page| commands(&fs::read_to_string(page).unwrap())).collect();
    assert!(commands.len() > 50);
    let tools = Path::new(env!("CARGO_BIN_EXE_stack-fold")).parent().unwrap();
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let failures = commands
        .iter()
        .filter(|command| !command.contains(NEEDS_THE_NETWORK))
        .filter_map(|command| {
            let bash = peer("bash")
                .env("PATH", &path)
                .env("_NT_SYMBOL_PATH", "")
                .in_folder(folder.path(""));
            let run = bash.args(["-o", "pipefail", "-c", command]).run();
            (run.code != 0).then(|| format!("{command}\n  {}", run.stderr))
        });
    assert_eq!(failures.collect::<Vec<_>>().join("\n"), "");
}

#[test]
fn every_tool_has_examples_a_man_page_and_completions() {
    for name in TOOLS {
        let help = tool(name).arg("--help").run().text();
        let examples = help.rsplit("\n\n").next().unwrap();
        assert!(examples.starts_with("Examples:") && examples.contains(name), "{name}");
        assert!(
            tool(name).args(["--generate", "man"]).run().text().contains(&format!(".TH {name} 1"))
        );
        for shell in ["bash", "zsh", "fish", "powershell"] {
            assert!(
                tool(name).args(["--generate", shell]).run().text().contains("process"),
                "{name} {shell}"
            );
        }
    }
}
