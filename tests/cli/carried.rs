//! A stream says what it carries, and a pipe gives the output and the ledger of a direct run.

use stackpipe_testkit::{Action, Context, Life, Script, Value};
use stackpipe_views::VIEWS;

use crate::support::{Outcome, Tool, fixture, pipe, scratch, tool};

fn on_demo(line: &str) -> Tool {
    tool(line).arg(fixture("demo.etl"))
}

/// The demo trace, with counter samples and a child process, so that every view has data.
fn busy_shop() -> Script {
    let mut script = stackpipe_testkit::demo::script();
    let (name, command_line) = ("mixer.exe".to_owned(), "mixer --dough".to_owned());
    let child = Action::Process { life: Life::Start, pid: 7000, parent: 5200, name, command_line };
    script.at(1000).does(child);
    script.at(1000).tid(7004).thread(Life::Start, 7000);
    script.at(0).does(Action::Interval { source: 9, interval: 100, name: "CacheMisses".into() });
    for time in (2003..1_800_000).step_by(50_000) {
        script.at(time).tid(7004).stack("ntdll!start;mixer!stir").does(Action::CounterSample(9));
        let (provider, name) = ("Bakery".into(), "OrderDone".into());
        let fields = vec![("Order".into(), Value::Text("dough".into()))];
        script.at(time + 1).tid(7004).does(Action::Logged { provider, name, fields });
    }
    script
}

/// The output, and what `-v` says was left out.
#[track_caller]
fn result(outcome: Outcome) -> (Vec<String>, String) {
    let left_out = outcome.stderr.lines().filter(|line| line.starts_with("stack-fold: left out"));
    (left_out.map(String::from).collect(), outcome.text())
}

#[test]
fn every_view_and_selection_gives_the_same_at_every_stage() {
    let folder = scratch();
    let trace = folder.file("shop.etl", busy_shop().to_etl());
    let on_trace = |line: &str| tool(line).arg(&trace);
    let threads = on_trace("cswitch-stats --process bakery --to json").run().json();
    let tid = &threads["threads"][0]["tid"];
    let mut random = fastrand::Rng::with_seed(14);
    let mut window = || {
        let start = random.u32(1..1_500_000);
        format!("--start {start}us --end {}us", start + random.u32(1..300_000))
    };
    let selections = [
        "--process bakery".to_owned(),
        "--process bakery --children".to_owned(),
        "--command-line dough".to_owned(),
        format!("--thread {tid}"),
        window(),
        format!("--process 5200 --process mixer {}", window()),
    ];
    let views = VIEWS.iter().map(|view| match view.name {
        "critical-path" => format!("critical-path:{tid}"),
        "pmc" => "pmc:CacheMisses".into(),
        "event" => "event:OrderDone".into(),
        name => name.into(),
    });
    let views: Vec<String> = views.chain(["cpu --idle".into()]).collect();
    const LAST: &str = "stack-fold -v --to jsonl";
    let all_events = on_trace("etl-decode").run().bytes();
    std::thread::scope(|scope| {
        for selection in &selections {
            let (views, on_trace, all_events) = (&views, &on_trace, &all_events);
            scope.spawn(move || {
                let cut_events = on_trace(&format!("etl-decode {selection}")).run().bytes();
                for view in views {
                    let direct = on_trace(&format!("{LAST} --view {view} {selection}")).run();
                    let direct = result(direct);
                    let intern = |flags: &str| tool(&format!("stack-intern --view {view} {flags}"));
                    let purpose = view.replace(" --", ",");
                    let first = on_trace(&format!("etl-decode --for {purpose} {selection}"));
                    let mut pipes = vec![
                        pipe([first, intern(""), tool(LAST)]),
                        pipe([intern(selection).stdin(all_events), tool(LAST)]),
                    ];
                    let late = [intern("").stdin(all_events), tool(&format!("{LAST} {selection}"))];
                    let late = pipe(late);
                    if late.code == 1 {
                        // Samples do not name a process or thread that has none of them.
                        assert!(
                            late.stderr.contains("no process") || late.stderr.contains("no thread")
                        );
                        assert!(
                            direct.1.is_empty() || selection.contains("mixer"),
                            "{view}, {selection}"
                        );
                    } else if ["virtual-alloc", "heap"].contains(&&**view)
                        && selection.contains("--end")
                    {
                        late.says("too late for the value live");
                    } else {
                        pipes.push(late);
                    }
                    let plain = pipe([intern("").stdin(&cut_events), tool(LAST)]);
                    if !plain.stderr.contains("--for wakers") {
                        pipes.push(plain);
                    }
                    for (stage, piped) in pipes.into_iter().enumerate() {
                        assert_eq!(result(piped), direct, "{view}, {selection}, pipe {stage}");
                    }
                }
            });
        }
    });
}

#[test]
fn a_stream_for_one_view_is_small_and_refuses_the_others() {
    let whole = on_demo("etl-decode").run().bytes();
    let stream = on_demo("etl-decode --for gc,vm-track").run().bytes();
    assert!(stream.len() * 10 < whole.len());
    for line in ["stack-top --view gc", "vm-track --by module"] {
        assert_eq!(tool(line).stdin(&stream).run().text(), on_demo(line).run().text());
    }
    for (line, flag) in [
        ("stack-top", "--for cpu"),
        ("stack-top --view ready", "--for ready"),
        ("stack-top --view event:GC/Start", "--for event"),
        ("cswitch-stats", "--for cswitch-stats"),
        ("etl-decode --to jsonl", "--for event"),
        ("etl-decode --for disk", "--for disk"),
    ] {
        tool(line).stdin(&stream).run().fails(flag);
    }
    // What one tool cut stays cut after the next.
    let last = tool("stack-top --view blocked");
    pipe([on_demo("etl-decode --for cswitch-stats"), tool("etl-decode"), last]).fails("--for");
    on_demo("etl-decode --for cpus").run().exits(2).says("nearest are cpu");
}

#[test]
fn picking_events_cuts_state_and_books_sums() {
    let last = tool("stack-top --view ready");
    pipe([on_demo("etl-decode --event CSwitch"), last]).fails("--for ready");
    let reads = on_demo("etl-decode --event DiskIO/Read");
    let outcome = pipe([reads, tool("stack-top --view disk --to json -v")]);
    let all = on_demo("stack-top --view disk --to json").run().json()["total"].as_i64().unwrap();
    let stderr = outcome.stderr.replace(',', "");
    let written = all - outcome.json()["total"].as_i64().unwrap();
    assert!(
        written > 0 && stderr.contains(&format!("{written} (not picked by --event)")),
        "{stderr}"
    );
}

#[test]
fn an_interrupt_that_ends_after_the_window_is_trimmed_in_a_pipe_too() {
    let mut script = Script::default();
    let dpc = Action::Interrupt { context: Context::Dpc, duration: 300 };
    script.at(3000).ip("disk.sys!done").does(dpc);
    let first = tool("etl-decode --end 2800us").stdin(script.to_xperf());
    let stacks = pipe([first, tool("stack-fold --view interrupts")]).folded();
    assert_eq!(Vec::from_iter(stacks.into_values()), [100_000]);
}
