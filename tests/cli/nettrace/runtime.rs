//! Records `fixtures/dotnet/Ferry.cs` with the real runtime, whose folder `DOTNET_ROOT` names.
//!
//! The compiler is called directly, so no package is restored and no server is asked.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::by_request;
use crate::support::{Folded, Scratch, Tool, fixture, peer, scratch, tool};

const CROSSINGS: i64 = 40;
const CRATE_BYTES: i64 = 250_000;
/// The runtime's keywords are for collections, modules, methods, locks, exceptions and threads.
const PROVIDERS: &str = "Microsoft-DotNETCore-SampleProfiler:0:5,\
    Microsoft-Windows-DotNETRuntime:0x1C019:5,\
    System.Threading.Tasks.TplEventSource:0x1C3:5,Ferry:0xFFFFFFFF:5";

/// One run of the program.
pub struct Recorded {
    /// Its nettrace.
    pub path: PathBuf,
    /// What it printed: `gen0`, `gen1`, `gen2`, `pause_ns`, `allocated_bytes`, `contentions`,
    /// `jitted_methods`, `jit_ns`, `exceptions` and `requests`.
    pub counters: Value,
    _folder: Scratch,
}

/// Runs the program with `environment`, such as `DOTNET_gcServer=1`.
pub fn record(environment: &[(&str, &str)]) -> Recorded {
    let root = PathBuf::from(std::env::var_os("DOTNET_ROOT").expect("DOTNET_ROOT is set"));
    let folder = scratch();
    let path = folder.path("ferry.nettrace");
    let mut run = dotnet(&root)
        .arg(compile(&root, &folder))
        .arg(CROSSINGS.to_string())
        .env("DOTNET_EnableEventPipe", "1")
        .env("DOTNET_EventPipeOutputStreaming", "1")
        .env("DOTNET_EventPipeOutputPath", &path)
        .env("DOTNET_EventPipeConfig", PROVIDERS)
        .env("DOTNET_GCgen0size", "400000")
        // Methods would else be compiled again on another thread, after they were counted.
        .env("DOTNET_TieredCompilation", "0");
    for (name, value) in environment {
        run = run.env(name, value);
    }
    let counters = run.run().json_lines().pop().expect("a line of counters");
    Recorded { path, counters, _folder: folder }
}

fn dotnet(root: &Path) -> Tool {
    peer(root.join("dotnet"))
        .env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")
        .env("DOTNET_CLI_TELEMETRY_OPTOUT", "1")
}

fn compile(root: &Path, folder: &Scratch) -> PathBuf {
    let pack = only_entry(&root.join("packs/Microsoft.NETCore.App.Ref"));
    let files =
        fs::read_dir(only_entry(&pack.join("ref"))).unwrap().map(|entry| entry.unwrap().path());
    let references = files.filter(|file| file.extension().is_some_and(|ending| ending == "dll"));
    let program = folder.path("Ferry.dll");
    let outcome = dotnet(root)
        .arg(only_entry(&root.join("sdk")).join("Roslyn/bincore/csc.dll"))
        .args(["-nologo", "-noconfig", "-nostdlib", "-optimize+"])
        .args(references.map(|file| format!("-r:{}", file.display())))
        .arg(format!("-out:{}", program.display()))
        .arg(fixture("dotnet/Ferry.cs"))
        .run();
    assert_eq!(outcome.code, 0, "{}", String::from_utf8_lossy(&outcome.stdout));
    let version = pack.file_name().unwrap().to_str().unwrap();
    let framework = json!({ "name": "Microsoft.NETCore.App", "version": version });
    folder.file(
        "Ferry.runtimeconfig.json",
        json!({ "runtimeOptions": { "framework": framework } }).to_string(),
    );
    program
}

fn only_entry(folder: &Path) -> PathBuf {
    let mut entries: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(entries.len(), 1, "{} should hold one version", folder.display());
    entries.remove(0)
}

fn sum_with(stacks: &Folded, frame: &str) -> i64 {
    stacks.iter().filter(|(stack, _)| stack.contains(frame)).map(|(_, weight)| weight).sum()
}

#[test]
#[ignore = "needs the .NET SDK in DOTNET_ROOT"]
fn a_recording_of_the_real_runtime_agrees_with_its_counters() {
    for environment in [&[][..], &[("DOTNET_gcServer", "1")]] {
        let Recorded { path, counters, _folder } = record(environment);
        let counter = |name: &str| counters[name].as_i64().unwrap();
        let fold = |flags: &str| tool(&format!("stack-fold {flags}")).arg(&path).run().folded();
        let total = |flags: &str| fold(flags).values().sum::<i64>();

        assert_eq!(
            total("--view gc --value count"),
            counter("gen0") + counter("gen1") + counter("gen2")
        );
        assert_eq!(
            sum_with(&fold("--view exceptions"), "Ferry.Program.Moor"),
            counter("exceptions")
        );
        assert_eq!(total("--view contention --value count"), counter("contentions"));
        let allocated = counter("allocated_bytes");
        assert!((total("--view gc-alloc") - allocated).abs() < allocated / 20);

        let crossings = "--request Crossing/Start,Crossing/Stop --group-by";
        let mut crates = fold(&format!("--view gc-alloc {crossings} request_start"));
        crates.retain(|stack, _| stack.contains("LoadCrates"));
        let mut crates: Vec<_> =
            by_request(crates).values().map(|bytes| bytes / CRATE_BYTES).collect();
        crates.sort_unstable();
        assert_eq!(crates, [1, 3].map(|count| vec![count; CROSSINGS as usize / 2]).concat());

        // Only southbound crossings steer, in a task that logs no event of its own.
        let mut steering = fold(&format!("--view thread-time --value samples {crossings} request"));
        steering.retain(|stack, _| stack.contains("Program.Steer"));
        assert!(!steering.is_empty());
        assert!(steering.keys().all(|stack| stack.starts_with("Request Crossing/Start south;")));

        let mut dives = fold("--view thread-time");
        dives.retain(|stack, _| stack.contains("Program.Dive") && stack.contains("BROKEN"));
        assert!(dives.values().sum::<i64>() > 50_000_000, "{dives:?}");

        let events = tool("etl-decode --to jsonl").arg(&path).run().json_lines();
        let start = events.iter().find(|event| event["name"] == "Loading/Start").unwrap();
        assert_eq!(start["fields"], json!({ "crates": 3 }));
    }
}
