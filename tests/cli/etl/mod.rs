//! From ETL files to CPU profiles: `etl-decode`, `stack-intern` and `stack-fold`.

mod code;
mod containers;
mod damage;
mod info;
mod layouts;
mod pipes;
mod random;
mod real;
mod samples;
mod stacks;
mod tasks;

use stackpipe_testkit::Script;

use crate::support::{Folded, tool};

const PID: u32 = 40;
const TID: u32 = 44;
/// A whole stack, and what `stack-fold` makes of it in [`oven`].
const BAKE: &str = "ntdll!start;oven!bake";
const BAKE_FOLDED: &str = "oven.exe;ntdll!?;oven!bake";

/// A machine with one process that has one thread.
fn oven() -> Script {
    let mut script = Script::default();
    script.process(PID, "oven.exe").thread(PID, TID);
    script
}

/// [`oven`] with a sample each millisecond, on two CPUs in turn, in many small buffers.
fn busy_oven(samples: u64) -> Script {
    let mut script = oven();
    script.options.log.buffer_size = 2048;
    for ms in 1..=samples {
        script.at(1000 * ms).cpu(ms as u16 % 2).tid(TID).stack(BAKE).sample();
    }
    script
}

/// What `stack-fold` with these flags makes of the script as ETL.
#[track_caller]
fn fold(script: &Script, flags: &str) -> Folded {
    tool(&format!("stack-fold {flags}")).stdin(script.to_etl()).run().folded()
}

fn total(stacks: &Folded) -> i64 {
    stacks.values().sum()
}

#[track_caller]
fn info(etl: &[u8]) -> serde_json::Value {
    tool("etl-decode --info --to json").stdin(etl).run().json()
}
