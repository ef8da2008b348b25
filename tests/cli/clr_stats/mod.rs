//! `clr-stats`, and the views, marks and findings that read the same events.

mod collections;
mod findings;
mod other_costs;
mod real;

use serde_json::{Value, json};
use stackpipe_testkit::etl::{Record, dotnet};
use stackpipe_testkit::{Action, Script, Width};

use crate::support::{Outcome, tool};

const W: Width = Width::Bits64;
const PID: u32 = 40;
/// The threads of the program, of its background collector and of a sampler.
const MAIN: u32 = 44;
const COLLECTOR: u32 = 48;
const SAMPLER: u32 = 52;
const INDUCED: u32 = 1;

/// A .NET process. Times are microseconds.
struct Shop(Script);

impl Shop {
    fn new() -> Self {
        let mut script = Script::default();
        script.process(PID, "shop.exe");
        for tid in [MAIN, COLLECTOR, SAMPLER] {
            script.thread(PID, tid);
        }
        Self(script)
    }

    fn log(&mut self, time: u64, tid: u32, record: Record) -> &mut Self {
        self.0.at(time).tid(tid).does(Action::Raw(record));
        self
    }

    /// A blocking collection that pauses the program from `start` for `pause`, and leaves `heap`.
    fn collect(&mut self, number: u32, generation: u32, start: u64, pause: u64, heap: u64) {
        let end = start + pause;
        self.log(start, MAIN, dotnet::suspend(W, 1));
        let begin = Action::GcStart { number, generation, reason: 0 };
        self.0.at(start + 1).tid(MAIN).stack("ntdll!start;shop!sell").does(begin);
        self.log(end - 2, MAIN, dotnet::gc_end(W, number, generation))
            .log(end - 1, MAIN, dotnet::heap_stats(W, &[0, 0, heap, 0, 0]))
            .log(end, MAIN, dotnet::restarting(W))
            .log(end + 5, MAIN, dotnet::restarted(W));
    }

    #[track_caller]
    fn run(&self, line: &str) -> Outcome {
        tool(line).stdin(self.0.to_etl()).run()
    }

    /// What `clr-stats` with these flags says of the process.
    #[track_caller]
    fn stats(&self, flags: &str) -> Value {
        self.run(&format!("clr-stats --to json {flags}")).json()["processes"][0].take()
    }
}

/// The values of `keys`, which are split at spaces.
fn pick(object: &Value, keys: &str) -> Value {
    keys.split(' ')
        .map(|key| object.get(key).unwrap_or_else(|| panic!("no {key}")).clone())
        .collect()
}

/// The values of `keys` in each row.
fn rows(rows: &Value, keys: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| pick(row, keys)).collect()
}
