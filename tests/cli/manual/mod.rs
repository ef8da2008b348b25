//! The commands in the manual and in the help give what is shown, in the shell of this system.

mod folder;
mod help;
mod pages;
#[cfg(unix)]
mod workflow;

use std::fs;

use self::folder::readers_folder;
use self::pages::{Example, all_pages, examples, page};
use crate::support::{Scratch, fixture, paste, sample};

/// No test may ask a real symbol server.
const NEEDS_THE_NETWORK: &str = "--microsoft-symbols";

const REAL_TRACES: [&str; 3] =
    ["etl/powerpoint-win7.etl.zip", "etl/net.4.5.2.x64.etl.zip", "dotnet/shop.nettrace"];

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

fn needs_real_trace(example: &Example) -> bool {
    REAL_TRACES.iter().any(|trace| example.command.contains(name_of(trace)))
}

/// Runs `examples` in order, and fails with all that give no result or another than is shown.
#[track_caller]
fn check(examples: impl IntoIterator<Item = Example>, folder: &Scratch) {
    let examples = examples.into_iter().filter(|it| !it.command.contains(NEEDS_THE_NETWORK));
    let faults: Vec<_> = examples
        .filter_map(|it| Some(format!("$ {}\n{}", it.command, fault(&it, folder)?)))
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn fault(example: &Example, folder: &Scratch) -> Option<String> {
    let file = example.output_file().map(|name| folder.path(name));
    if let Some(earlier) = file.as_ref().filter(|file| file.exists()) {
        fs::remove_file(earlier).unwrap();
    }
    let run = paste(&example.command, &folder.path(""));
    if run.code != example.status || run.stderr.contains(": error: ") {
        return Some(format!("exits with {}: {}", run.code, run.stderr));
    }
    let result = file.map_or(run.stdout.clone(), |file| fs::read(file).unwrap_or_default());
    // A single line is JSON, or at best the head of a table.
    let has_rows = result.trim_ascii().contains(&b'\n') || result.starts_with(b"{");
    if run.stderr.contains("empty result") || !has_rows {
        return Some(format!("gives no result: {}", run.stderr));
    }
    let printed = format!("{}{}", String::from_utf8_lossy(&run.stdout), run.stderr);
    let differs = !example.shown.is_empty() && !is_shown(&printed, &example.shown);
    differs.then(|| format!("prints:\n{printed}"))
}

/// Whether `shown` is `printed`, but for warnings that it leaves out and lines that `...` stands for.
fn is_shown(printed: &str, shown: &[String]) -> bool {
    let is_left_out =
        |line: &&str| line.contains(": warning: ") && !shown.iter().any(|it| it == line);
    let mut printed = printed.lines().filter(|line| !is_left_out(line));
    let mut may_skip = false;
    for line in shown {
        let is_next = match line.as_str() {
            "..." => true,
            line if may_skip => printed.any(|it| it == line),
            line => printed.next() == Some(line),
        };
        if !is_next {
            return false;
        }
        may_skip = line == "...";
    }
    may_skip || printed.next().is_none()
}

#[test]
fn every_command_in_the_manual_gives_its_result() {
    let examples: Vec<_> = all_pages().iter().flat_map(|page| examples(page)).collect();
    assert!(examples.len() > 80);
    check(examples.into_iter().filter(|it| !needs_real_trace(it)), &readers_folder());
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn every_command_on_a_real_trace_gives_its_result() {
    let folder = readers_folder();
    for trace in REAL_TRACES {
        fs::copy(sample(trace), folder.path(name_of(trace))).unwrap();
    }
    let examples = all_pages().into_iter().flat_map(|page| examples(&page));
    let examples: Vec<_> = examples.filter(needs_real_trace).collect();
    assert!(examples.len() >= REAL_TRACES.len());
    check(examples, &folder);
}

#[test]
fn the_pictures_of_the_guide_are_what_its_commands_draw() {
    let (guide, folder) = (examples(&page("docs/guide.md")), readers_folder());
    let files = guide.iter().filter_map(Example::output_file);
    let pictures: Vec<_> = files.filter(|name| name.ends_with(".svg")).map(String::from).collect();
    assert!(!pictures.is_empty());
    check(guide.into_iter().filter(|it| it.output_file().is_some()), &folder);
    for name in pictures {
        let shown = fs::read(fixture("../docs").join(&name)).unwrap();
        assert!(fs::read(folder.path(&name)).unwrap() == shown, "draw docs/{name} again");
    }
}

/// They have single quotes, which `cmd` never took.
#[test]
#[cfg(unix)]
fn the_commands_of_earlier_manuals_still_work() {
    let folder = readers_folder();
    let commands = fs::read_to_string(fixture("manuals/0.1.0.txt")).unwrap();
    check(commands.lines().filter(|line| !line.starts_with('#')).map(Example::new), &folder);
}
