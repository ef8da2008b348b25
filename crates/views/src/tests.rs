//! Tests of the views on events that are written by hand.

use stackpipe_fields::{Count, Field, FieldType};
use stackpipe_model::{Context, Cost, EventType, Grain, HeapAction, StackState};
use stackpipe_stacks::present::Root;

use crate::script_for_tests::{COMMIT, DECOMMIT, RELEASE, RESERVE, Script, lines};
use crate::*;

impl Script {
    fn cost(&mut self, time: i64, class: Class, names: [&str; 2], bytes: u64, duration_ns: u64) {
        let [subject, variant] = names.map(|name| self.tables.texts.intern(name));
        self.event(time, "f", Detail::Cost(Cost { class, subject, variant, bytes, duration_ns }));
    }

    fn named(&mut self, time: i64, stack: &str, name: &str, url: &str) {
        let field = Field { name: "Url".into(), field_type: FieldType::Text(1), count: Count::One };
        let event_type =
            EventType { provider: "Shop".into(), name: name.into(), fields: vec![field] };
        let event_type = self.tables.event_types.intern(event_type);
        let start = self.batch.payloads.len() as u32;
        self.batch.payloads.extend(url.bytes());
        let event = self.event(time, stack, Detail::Other);
        (event.event_type, event.payload) = (event_type, start..start + url.len() as u32);
    }

    fn options(view: &str, request: Option<&str>) -> ViewOptions {
        let request = request.map(|names| names.parse().unwrap());
        ViewOptions { view: Some(view.into()), request, ..ViewOptions::default() }
    }

    fn view(&self, name: &str) -> Vec<String> {
        lines(view(self.events(), &Self::options(name, None)).unwrap(), Vec::new())
    }

    fn by_request(&self, name: &str, events: &str, label: &str) -> Vec<String> {
        let samples = view(self.events(), &Self::options(name, Some(events))).unwrap();
        lines(samples, vec![Root::Label(label.into())])
    }

    fn ledger(&self, name: &str) -> Ledger {
        let samples = view(self.events(), &Self::options(name, None)).unwrap();
        samples.into_profile(Grain::COARSE).unwrap().ledger
    }
}

#[test]
fn each_cost_has_its_leaves_and_weights() {
    for (name, class, names, line) in [
        ("gc-alloc", Class::GcAlloc, ["Loaf", "LargeObject"], "f;Type Loaf;LargeObject [70, 1]"),
        ("gc-alloc", Class::GcAlloc, ["Crumb", ""], "f;Type Crumb [70, 1]"),
        ("gc", Class::Gc, ["Gen 2", "Induced"], "f;Gen 2;Reason Induced [1, 9]"),
        ("exceptions", Class::Exception, ["Burnt", ""], "f;Throw Burnt [1]"),
        ("contention", Class::Contention, ["", ""], "f [9, 1]"),
        ("disk", Class::Disk, ["C:\\a", "Read"], "f;Read;C:\\a [70, 9, 1]"),
        ("page-faults", Class::Fault, ["C:\\a", "Hard"], "f;Hard;C:\\a [1, 70, 9]"),
        ("image-load", Class::ImageLoad, ["C:\\a.dll", ""], "f;C:\\a.dll [70, 1]"),
    ] {
        let mut script = Script::new();
        script.cost(50, class, names, 70, 9);
        assert_eq!(script.view(name), [line]);
    }
}

#[test]
fn virtual_memory_is_live_until_the_end_of_the_window_or_process() {
    let mut script = Script::default();
    script.process("app.exe", Some(900));
    script.call(1, "reserve", RESERVE, 0..64);
    script.call(2, "a", COMMIT, 0..4);
    script.call(3, "b", COMMIT, 2..6);
    script.call(100, "", DECOMMIT, 0..5);
    script.call(101, "c", COMMIT, 0..1);
    script.call(900, "", RELEASE, 0..64);
    let at_exit = ["a [16384, 0, 1]", "b [8192, 4096, 1]", "c [4096, 4096, 1]"];
    assert_eq!(script.view("virtual-alloc"), at_exit);
    assert!(script.ledger("virtual-alloc").warnings.is_empty());
    (script.selection.start, script.selection.end) = (Some(3), Some(100));
    assert_eq!(script.view("virtual-alloc"), ["b [8192, 8192, 1]"]);
}

#[test]
fn heap_blocks_end_with_a_free_or_with_their_heap() {
    use HeapAction::{Alloc, Destroy, Free};
    let mut script = Script::new();
    for (stack, action, heap, address, size) in [
        ("", Free, 1, 99, 0),
        ("freed", Alloc, 1, 16, 5),
        ("moved", Alloc, 1, 32, 7),
        ("", Free, 1, 16, 0),
        ("moved", Alloc, 1, 32, 7),
        ("destroyed", Alloc, 2, 64, 11),
        ("", Destroy, 2, 0, 0),
    ] {
        script.event(1, stack, Detail::Heap { action, heap, address, size });
    }
    assert_eq!(script.view("heap"), ["destroyed [11, 0, 1]", "freed [5, 0, 1]", "moved [7, 7, 1]"]);
}

#[test]
fn events_are_picked_by_name() {
    let mut script = Script::new();
    script.named(1, "f", "Send", "");
    script.named(2, "", "Send", "");
    script.named(3, "g", "Resend", "");
    assert_eq!(script.view("event:send"), ["Event Shop/Send [1]", "f [1]"]);
    assert_eq!(script.view("event:*send")[2], "g;Event Shop/Resend [1]");
    assert!(script.ledger("event:send").warnings.is_empty());
}

#[test]
fn counter_samples_are_picked_by_counter() {
    let mut script = Script::new();
    for name in ["CacheMisses", "TotalCycles", "CacheMisses"] {
        let counter = script.tables.texts.intern(name);
        script.event(1, "f", Detail::CounterSample { counter, period: 4096 });
    }
    assert_eq!(script.view("pmc:cache-misses"), ["f [2, 8192]"]);
    let samples = view(script.events(), &Script::options("pmc:tlb", None)).unwrap();
    let why = samples.into_profile(Grain::COARSE).unwrap_err().to_string();
    assert!(why.ends_with("has CacheMisses, TotalCycles"), "{why}");
}

#[test]
fn only_selected_stacks_are_warned_of() {
    let sample = Detail::Sample { count: 1, period_ns: 1, context: Context::Thread };
    let mut script = Script::new();
    script.event(1, "f", sample);
    script.process("other.exe", None);
    script.event(2, "f", sample).stack_state = StackState::Unrooted;
    assert_eq!(script.ledger("cpu").warnings.len(), 1);
    script.selection.processes = vec!["app".into()];
    assert!(script.ledger("cpu").warnings.is_empty());
}

#[test]
fn requests_label_spans_and_late_samples_of_their_own_thread() {
    let mut script = Script::new();
    script.named(10, "", "Start", "/cart");
    script.call(15, "kept", COMMIT, 0..1);
    script.named(20, "", "Start", "/price");
    script.named(23, "", "Stop", "");
    script.thread(48);
    script.call(25, "bystander", COMMIT, 1..2);
    script.thread(44);
    script.named(30, "", "Stop", "");
    script.cost(40, Class::Contention, ["", ""], 0, 35);
    script.cost(41, Class::Disk, ["a", "Read"], 512, 20);

    let by_request = |view| script.by_request(view, "Start,Stop", "request");
    let waits = ["Request Start /cart;f [17, 0]", "Request Start /price;f [3, 0]", "f [15, 1]"];
    assert_eq!(by_request("contention"), waits);
    let commits = ["Request Start /cart;kept [4096, 4096, 1]", "bystander [4096, 4096, 1]"];
    assert_eq!(by_request("virtual-alloc"), commits);
    assert_eq!(by_request("disk"), ["Request Start /price;f;Read;a [512, 20, 1]"]);
    assert_eq!(by_request("event:Stop")[0], "Request Start /cart;Event Shop/Stop [1]");
}

#[test]
fn one_event_can_end_a_request_and_start_the_next() {
    let mut script = Script::new();
    for time in [10, 20, 45] {
        script.named(time, "", "Frame", "");
    }
    script.cost(50, Class::Contention, ["", ""], 0, 40);
    let waits =
        ["10;f [10, 0]", "20;f [25, 0]", "45;f [5, 1]"].map(|it| format!("request_start {it}"));
    assert_eq!(script.by_request("contention", "Frame,Frame", "request_start"), waits);
}
