//! The allocation, I/O and event views, and `--request`.

use stackpipe_testkit::etl::{Header, Record};
use stackpipe_testkit::{Action, Disk, Fault, Heap, Script, Value, Width, reason, state};

use crate::support::{Folded, folded, pipe, sample, tool};

fn oven() -> Script {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44);
    script
}

fn add(script: &mut Script, time: u64, function: &str, action: Action) {
    script.at(time).tid(44).stack(&format!("ntdll!start;oven!{function}")).does(action);
}

fn logged(name: &str, url: &str) -> Action {
    let fields = vec![("Url".into(), Value::Text(url.into()))];
    Action::Logged { provider: "Shop".into(), name: name.into(), fields }
}

/// The folded stacks, which a pipe must give too, without the start that all of them share.
fn fold(script: &Script, view: &str, flags: &str) -> Folded {
    let direct = tool(&format!("stack-fold --view {view} {flags}")).stdin(script.to_etl()).run();
    let decode = tool("etl-decode").stdin(script.to_etl());
    let intern = tool(&format!("stack-intern --view {view}"));
    assert_eq!(
        pipe([decode, intern, tool(&format!("stack-fold {flags}"))]).text(),
        direct.clone().text()
    );
    let short = |stack: String| stack.replace("oven.exe;", "").replace("ntdll!?;oven!", "");
    folded(direct.folded().into_iter().map(|(stack, weight)| (short(stack), weight)))
}

#[test]
fn each_view_reads_its_events() {
    let mut script = oven();
    let (kind, irp, file) = (Disk::Read, 7, r"C:\rye.txt".to_owned());
    let misses = Action::Interval { source: 10, interval: 4096, name: "CacheMisses".into() };
    let actions = [
        ("mix", Action::AllocationTick { type_name: "Loaf".into(), bytes: 200_000, large: true }),
        ("mix", Action::GcStart { number: 1, generation: 2, reason: 1 }),
        ("burn", Action::Exception { type_name: "Smoke".into(), message: "hot".into() }),
        ("queue", Action::ContentionStart),
        ("other", Action::ContentionStop),
        ("fetch", Action::DiskStart { kind, irp }),
        ("other", Action::DiskEnd { kind, irp, file, bytes: 512, duration: 100 }),
        ("touch", Action::Fault(Fault::DemandZero, 0x5000)),
        ("grab", Action::Heap(1, Heap::Alloc { address: 64, size: 10 })),
        (
            "grow",
            Action::Heap(1, Heap::Realloc { old_address: 64, old_size: 10, address: 96, size: 30 }),
        ),
        ("other", misses),
        ("miss", Action::CounterSample(10)),
        ("sell", logged("Sale", "")),
    ];
    for (step, (function, action)) in (1..).zip(actions) {
        add(&mut script, 100 * step, function, action);
    }
    for (view, flags, stack, weight) in [
        ("gc-alloc", "", "mix;Type Loaf;LargeObject", 200_000),
        ("gc", "", "mix;Gen 2;Reason Induced", 1),
        ("exceptions", "", "burn;Throw Smoke;Message hot", 1),
        ("contention", "", "queue", 100_000),
        ("contention", "--end 430us", "queue", 30_000),
        ("disk", "", r"fetch;Read;C:\rye.txt", 512),
        ("disk", "--value time", r"fetch;Read;C:\rye.txt", 100_000),
        ("page-faults", "", "touch;DemandZero", 1),
        ("heap", "--value live", "grow", 30),
        ("pmc:cachemisses", "--value events", "miss", 4096),
        ("event:sale", "", "sell", 1),
    ] {
        assert_eq!(fold(&script, view, flags), folded([(stack, weight)]), "{view} {flags}");
    }
    tool("stack-fold --view event:Sail").stdin(script.to_etl()).run().fails("Shop/Sale");
}

/// A request from 2 ms to 6 ms, in which the thread waits from 3 ms to 5 ms.
fn one_request() -> Script {
    let mut script = oven();
    add(&mut script, 2000, "serve", logged("Begin", "/rye"));
    add(&mut script, 6000, "serve", logged("End", ""));
    script.at(1000).tid(44).switch(0, state::RUNNING, 0);
    for (out, back) in [(3000, 5000), (7000, 8000)] {
        script.at(out).tid(0).switch(44, state::WAITING, reason::USER_REQUEST);
        script.at(back).tid(44).stack("ntdll!start;oven!wait").switch(0, state::RUNNING, 0);
    }
    for time in [1500, 2500, 5500, 6500] {
        script.at(time).tid(44).stack("ntdll!start;oven!bake").sample();
    }
    script
}

#[test]
fn requests_are_roots_in_any_view() {
    let script = one_request();
    let by_request =
        |view: &str| fold(&script, &format!("{view} --request Begin,End"), "--group-by request");
    assert_eq!(by_request("cpu"), folded([("Request Begin /rye;bake", 2), ("bake", 2)]));
    let inside = |stacks: Folded| -> i64 {
        stacks.iter().filter(|(stack, _)| stack.starts_with("Request")).map(|(_, time)| time).sum()
    };
    assert_eq!(inside(by_request("blocked")), 2_000_000);
    assert_eq!(inside(by_request("thread-time")), 4_000_000);
    let unlabelled = fold(&script, "thread-time --request Begin,End", "");
    assert_eq!(unlabelled, fold(&script, "thread-time", ""));
}

/// The samples of threads 44 and 48 by request, given each edge's time, thread, name and text.
fn samples_by_request(edges: &[(u64, u32, &str, &str)]) -> Folded {
    let mut script = oven();
    script.thread(40, 48);
    for &(time, tid, name, text) in edges {
        script.at(time).tid(tid).does(logged(name, text));
    }
    for time in (1500..8000).step_by(1000) {
        script.at(time).tid(44).stack("ntdll!start;oven!bake").sample();
        script.at(time).tid(48).cpu(1).stack("ntdll!start;oven!cool").sample();
    }
    let mut stacks = fold(&script, "cpu --request Begin,End", "--group-by request");
    stacks.retain(|stack, _| stack.starts_with("Request"));
    stacks
}

#[test]
fn a_stop_on_another_thread_ends_the_request_with_its_text() {
    let stacks = samples_by_request(&[
        (1000, 44, "Begin", "/rye"),
        (2000, 48, "Begin", "/bun"),
        (3000, 48, "End", "/rye"),
        (6000, 44, "End", "/bun"),
    ]);
    assert_eq!(stacks, folded([("Request Begin /rye;bake", 2), ("Request Begin /bun;cool", 4)]));
}

#[test]
fn the_stop_of_a_request_from_before_the_trace_does_not_shift_later_ones() {
    let stacks = samples_by_request(&[
        (1900, 44, "Begin", "/rye"),
        (2000, 48, "End", "/rye"),
        (2100, 48, "Begin", "/rye"),
        (2200, 44, "End", "/rye"),
        (6000, 48, "End", "/rye"),
    ]);
    assert_eq!(stacks, folded([("Request Begin /rye;cool", 4)]));
}

#[test]
fn a_request_that_began_before_the_window_is_known_in_a_pipe() {
    let (etl, fold) = (one_request().to_etl(), "stack-fold --request Begin,End --group-by request");
    let piped = pipe([tool("etl-decode --start 2200us").stdin(&etl), tool(fold)]).text();
    assert_eq!(piped, tool(fold).args(["--start", "2200us"]).stdin(&etl).run().text());
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn the_figures_of_real_traces() {
    let sum = |trace: &str, flags: &str, frame: &str| -> i64 {
        let path = sample(&format!("etl/{trace}.etl.zip"));
        let stacks = tool(&format!("stack-fold --view {flags}")).arg(path).run().folded();
        stacks.iter().filter(|(stack, _)| stack.contains(frame)).map(|(_, weight)| weight).sum()
    };
    let (x64, x86) = ("net.4.5.2.x64", "net.4.5.x86");
    assert_eq!(sum(x64, "gc-alloc", ";Type "), 1_108_915_440);
    assert_eq!(sum(x86, "gc-alloc", ";Type "), 5_515_904_348);
    assert_eq!(sum(x64, "event:GCAllocationTick", ""), 10_382);
    assert_eq!([sum(x64, "gc", ";Gen "), sum(x86, "gc", ";Gen ")], [264, 1_050]);
    assert_eq!(sum(x64, "disk --value count", ";Read;"), 1_208);
    assert_eq!(sum(x64, "disk", ";Read;"), 19_564_544);
    assert_eq!(sum(x64, "page-faults", ";Hard"), 153);
}

/// A TCP or UDP record of the oven, logged on a thread of no process.
fn traffic(script: &mut Script, header: Header, size: u32, destination: &str, source: &str) {
    let ends = [destination, source].map(|end| end.parse::<std::net::SocketAddr>().unwrap());
    let mut record = Record::new(Width::Bits64, header, 2).u32(40).u32(size);
    for end in ends {
        record = match end.ip() {
            std::net::IpAddr::V4(address) => record.bytes(&address.octets()),
            std::net::IpAddr::V6(address) => record.bytes(&address.octets()),
        };
    }
    for end in ends {
        record = record.bytes(&end.port().to_be_bytes());
    }
    script.at(size.into()).does(Action::Raw(record.zeros(12)));
}

#[test]
fn network_bytes_go_to_the_sockets_process_and_the_remote_end() {
    let tcp = |opcode| Header::PerfInfo(6, opcode);
    let udp = |opcode| Header::PerfInfo(8, opcode);
    let [mill, own] = ["192.0.2.7:443", "192.0.2.1:50000"];
    let [mill_v6, own_v6] = ["[2001:db8::7]:53", "[2001:db8::1]:50001"];
    let mut script = oven();
    traffic(&mut script, tcp(10), 100, mill, own);
    traffic(&mut script, tcp(10), 200, mill, own);
    traffic(&mut script, tcp(11), 400, mill, own);
    // A retransmission and a copy repeat bytes that were counted.
    traffic(&mut script, tcp(14), 410, mill, own);
    traffic(&mut script, tcp(18), 420, mill, own);
    traffic(&mut script, udp(11), 500, own, mill);
    traffic(&mut script, udp(26), 600, mill_v6, own_v6);
    traffic(&mut script, udp(27), 700, own_v6, mill_v6);
    traffic(&mut script, tcp(27), 800, mill_v6, own_v6);
    let expected = folded([
        ("TCP Send;192.0.2.7:443", 300),
        ("TCP Receive;192.0.2.7:443", 400),
        ("UDP Receive;192.0.2.7:443", 500),
        ("UDP Send;[2001:db8::7]:53", 600),
        ("UDP Receive;[2001:db8::7]:53", 700),
        ("TCP Receive;[2001:db8::7]:53", 800),
    ]);
    assert_eq!(fold(&script, "network", "--process oven"), expected);
    let by_labels = fold(&script, "network", "--value count --group-by peer,operation");
    let sends = "192.0.2.7:443;TCP Send;TCP Send;192.0.2.7:443";
    assert_eq!(by_labels.get(sends), Some(&2), "{by_labels:?}");
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn network_bytes_are_the_sum_of_the_events_sizes() {
    for name in ["etl/net.4.5.2.x64.etl.zip", "etl/net.4.5.x86.etl.zip"] {
        let events =
            tool("etl-decode --to jsonl --event *Ip/Send* --event *Ip/Recv*").arg(sample(name));
        let size = |line: &str| {
            let event: serde_json::Value = serde_json::from_str(line).unwrap();
            event["fields"]["size"].as_i64().unwrap()
        };
        let sizes: i64 = events.run().text().lines().map(size).sum();
        let stacks = tool("stack-fold --view network").arg(sample(name)).run().folded();
        assert!(sizes > 0);
        assert_eq!(stacks.values().sum::<i64>(), sizes, "{name}");
    }
}
