//! `--redact` keeps names, SIDs, hosts and arguments out of every output, and changes no total.

use std::path::Path;

use stackpipe_testkit::{Action, Disk, Life, Script, Value, reason, state};

use crate::sharing::{holds, searchable};
use crate::support::{fixture, pipe, sample, scratch, tool};

/// One for each way in which text of a trace gets out.
const OUTPUTS: [&str; 16] = [
    "etl-decode",
    "etl-decode --to jsonl --stacks --module-paths",
    "etl-decode --to xperf-csv",
    "etl-decode --to trace-json",
    "etl-decode --info -v",
    "stack-intern",
    "stack-fold --to pprof --module-paths",
    "stack-fold --to svg --view disk",
    "stack-top --view image-load --to json",
    "cswitch-stats --to json",
    "vm-track --by module --to markdown",
    "trace-report --to json",
    "etl-decode --to firefox --module-paths",
    "etl-decode --to parquet --stacks --module-paths",
    "stack-fold --to firefox --module-paths",
    "stack-fold --to parquet --view disk",
];

fn private_trace() -> Script {
    let mut script = Script::default();
    for (pid, arguments) in [(40, "--key hunter2"), (80, "--other")] {
        let command_line = format!(r"C:\Users\Mark\Benchmark.exe {arguments}");
        let name = "Benchmark.exe".into();
        script.at(0).does(Action::Process {
            life: Life::DcStart,
            pid,
            parent: 4,
            name,
            command_line,
        });
        let name = "for quillon on testbed".into();
        script.at(0).tid(pid + 4).does(Action::Thread { life: Life::DcStart, pid, name });
    }
    script.at(10).tid(44).switch(0, state::RUNNING, 0);
    for (time, tid) in [(20, 44), (30, 44), (40, 84)] {
        script.at(time).tid(tid).stack("ntdll!start;oven!bake").sample();
    }
    let files = [r"D:\MARK\a", r"D:\quillon\a", r"\Device\Mup\strongbox\b"];
    for (irp, file) in (1..).zip(files) {
        let (kind, file) = (Disk::Read, file.to_owned());
        script.at(100 * irp).tid(44).does(Action::DiskStart { kind, irp });
        script.at(100 * irp + 10).tid(44).does(Action::DiskEnd {
            kind,
            irp,
            file,
            bytes: 512,
            duration: 10,
        });
    }
    // Only this, the last event with text, shows that `quillon` is a name.
    let fields = [
        ("UserName", "Quillon"),
        ("Url", "https://strongbox.example/cart?hunter2"),
        ("Key", r"\REGISTRY\S-1-5-21-777777-2-3-1001 at 10.77.77.77"),
        ("Built", "Version=4.1.2.3"),
    ];
    let mut fields = Vec::from(fields.map(|(name, text)| (name.into(), Value::Text(text.into()))));
    fields.push(("Size".into(), Value::Unsigned(42)));
    script.at(900).tid(44).does(Action::Logged {
        provider: "Shop".into(),
        name: "Login".into(),
        fields,
    });
    script.at(1000).tid(0).switch(44, state::WAITING, reason::QUEUE);
    script
}

/// Checks that each of `secrets`, in lower case, gets out without the flag, and none with it.
fn check_outputs(trace: &Path, secrets: &[&str], outputs: &[&str]) {
    let plain = tool("etl-decode").arg(trace).run().bytes();
    let rows = tool("etl-decode --to jsonl").stdin(&plain).run().bytes();
    let unredacted = searchable(&plain) + &searchable(&rows);
    for secret in secrets {
        assert!(unredacted.contains(secret), "{secret}");
    }
    for line in outputs {
        let output = searchable(&tool(line).arg("--redact").arg(trace).run().bytes());
        for secret in secrets {
            let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
            let wide_hex: String = secret.bytes().map(|byte| format!("{byte:02x}00")).collect();
            for spelling in [secret, &*hex, &*wide_hex] {
                assert!(!output.contains(spelling), "{line}: {spelling}");
            }
        }
    }
}

/// Checks that each view has the same total after redaction.
fn check_totals(trace: &Path) {
    let info = tool("etl-decode --info --to json").arg(trace).run().json();
    let views = info["views"].as_array().unwrap().iter().filter(|view| view["has_data"] == true);
    let plain = tool("etl-decode").arg(trace).run().bytes();
    let redacted = tool("etl-decode --redact").arg(trace).run().bytes();
    // The others need an argument, or a thread to follow.
    let names = views.map(|view| view["name"].as_str().unwrap());
    for view in names.filter(|name| !["event", "critical-path"].contains(name)) {
        let total = |stream: &[u8]| {
            let top = tool("stack-top --to json --top 1 --view").arg(view);
            top.stdin(stream).run().json()["total"].take()
        };
        assert_eq!(total(&redacted), total(&plain), "{view}");
    }
}

#[test]
fn nothing_private_is_in_any_output() {
    let folder = scratch();
    let trace = folder.file("quillon/quillon-1.etl", private_trace().to_etl());
    let secrets = [r"\mark", "quillon", "testbed", "hunter2", "strongbox", "777777", "10.77.77.77"];
    check_outputs(&trace, &secrets, &OUTPUTS);
    check_totals(&trace);

    let login = tool("etl-decode --redact --to jsonl --event Login").arg(&trace).run().json();
    assert_eq!(login["fields"]["Url"], "https://HOST/cart?QUERY");
    assert_eq!(login["fields"]["Built"], "Version=4.1.2.3");
    assert_eq!(login["fields"]["Size"], 42);
    let info = tool("etl-decode --redact --info").arg(&trace).run().text();
    assert!(info.contains(r"C:\Users\USER\Benchmark.exe ARGUMENTS"), "{info}");

    let lost = folder.path("quillon/quillon-2.etl");
    let stream = tool("stack-intern --redact").arg(&trace).arg(lost).run().exits(3).bytes();
    assert!(holds(&stream, "USER-2.etl") && !holds(&stream, "quillon"));
}

#[test]
fn files_that_become_one_are_one_row_in_a_pipe_too() {
    let trace = private_trace().to_etl();
    let line = "stack-fold --view disk --value bytes";
    let direct = tool(line).arg("--redact").stdin(&trace).run().text();
    assert_eq!(direct.matches(r"D:\USER\a").count(), 1, "{direct}");
    assert!(direct.contains(" 1024\n"), "{direct}");
    assert_eq!(pipe([tool("etl-decode --redact").stdin(&trace), tool(line)]).text(), direct);
    assert_eq!(pipe([tool("etl-decode").stdin(&trace), tool(line).arg("--redact")]).text(), direct);
}

#[test]
fn a_command_line_still_selects() {
    let trace = private_trace().to_etl();
    let stream = tool("etl-decode --redact --command-line hunter2").stdin(&trace).run().bytes();
    assert!(!holds(&stream, "hunter2"));
    for line in ["stack-top --to json", "stack-top --to json --redact"] {
        assert_eq!(tool(line).stdin(&stream).run().json()["total"], 2);
    }
    let direct = tool("stack-top --to json --redact --command-line hunter2").stdin(&trace);
    assert_eq!(direct.run().json()["total"], 2);
}

#[test]
fn it_goes_with_a_cut_to_one_process() {
    let trace = fixture("demo.etl");
    let cut = tool("etl-decode --redact --process bakery").arg(&trace);
    let direct = tool("stack-fold --process bakery").arg(&trace).run().folded();
    assert_eq!(pipe([cut, tool("stack-fold")]).folded(), direct);
}

#[test]
fn a_profile_is_redacted_too() {
    let profile = "main;run /home/ann/a.js 1\nmain;ann 2\nmain;run /home/bob/a.js 4\n";
    let folded = tool("stack-fold --redact").stdin(profile).run().text();
    assert_eq!(folded, "main;USER 2\nmain;run /home/USER/a.js 5\n");
}

#[test]
fn symbols_are_found_even_for_a_module_with_the_name_of_a_user() {
    let mut script = Script::default();
    let fields = vec![("UserName".into(), Value::Text("bakery".into()))];
    script.at(10).does(Action::Logged { provider: "Shop".into(), name: "Login".into(), fields });
    let folder = scratch();
    let login = folder.file("login.etl", script.to_etl());
    let run = |flags: &str| {
        let line = tool(&format!("stack-fold --lines {flags} --symbols")).arg(fixture("symbols"));
        line.arg(fixture("demo.etl")).arg("--with").arg(&login).run().text()
    };
    let redacted = run("--redact");
    assert!(
        redacted.contains("USER!USER::fill_order") && !redacted.contains("bakery"),
        "{redacted}"
    );
    assert_eq!(redacted.lines().count(), run("-q").lines().count());
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn real_traces_lose_their_names_and_keep_their_totals() {
    for (name, secrets) in [
        ("net.4.5.2.x64.etl.zip", &["brianrob"][..]),
        ("net.4.5.x86.etl.zip", &["jeffschw", "vancem", "redmond.corp"]),
        ("diaghub-four-files.zip", &["liha-test", r"\liha", "liha.redmond", "redmond.corp"]),
        ("trimmed-win11.etl", &["jeremy"]),
    ] {
        let trace = sample(&format!("etl/{name}"));
        // Every other output takes its text from what these hold, and is slow to search.
        check_outputs(
            &trace,
            secrets,
            &["etl-decode", "etl-decode --to jsonl", "etl-decode --info -v"],
        );
        check_totals(&trace);
    }
}
