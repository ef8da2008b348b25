//! The .NET program: two pool threads serve requests, allocate, and share a lock.

use fastrand::Rng;

use super::scheduler::{Plan, Step};
use super::{SYSTEM_CALL, THREAD_START, start_process};
use crate::etl::dotnet;
use crate::{Action, Script, Width, mem, reason};

const PID: u32 = 6400;
const REQUESTS: u32 = 40;
const GC_HEAP: u64 = 0x2A0_0000_0000;
const WORKER: &str =
    "coreclr.dll!ThreadStart;System.Private.CoreLib!System.Threading.ThreadPoolWorkQueue.Dispatch";

/// Paths below the request handler, each with its microseconds, and the type that it allocates.
#[rustfmt::skip]
const WORK: [(&str, u64, &str); 6] = [
    ("Shop.Menu.Search", 2000, "Shop.Product"),
    ("Shop.Menu.Search;System.Linq!System.Linq.Enumerable.OrderBy", 4000, "System.Int32[]"),
    ("Shop.Page.Render", 2500, "System.Char[]"),
    ("Shop.Page.Render;System.Private.CoreLib!System.String.Concat", 5500, "System.String"),
    ("Shop.Page.Render;System.Text.Json!System.Text.Json.JsonSerializer.Serialize", 4500, "System.Byte[]"),
    ("Shop.Basket.Total", 1200, "Shop.Line"),
];

pub(super) fn plans(script: &mut Script, rng: &mut Rng) -> Vec<Plan> {
    start_process(script, PID, "storefront.exe", "--port 8080");
    let mut plans = [4, 8]
        .map(|n| Plan::new(script, PID, PID + n, ".NET TP Worker", "coreclr.dll!ThreadStart"));
    let (base, size) = (GC_HEAP, 256 << 20);
    let reserve =
        format!("{THREAD_START};coreclr.dll!ThreadStart;{}", system_call("AllocateVirtualMemory"));
    plans[0].log(Action::Virtual { owner: PID, base, size, flags: mem::RESERVE }, reserve);
    plans[0].push(Step::Give("basket"), "");
    for request in 0..2 * REQUESTS {
        serve(&mut plans[request as usize % 2], rng, request);
    }
    plans.into()
}

fn system_call(name: &str) -> String {
    format!("kernelbase.dll!{name};ntdll!Nt{name};{SYSTEM_CALL};nt!Nt{name}")
}

fn handler(path: &str) -> String {
    format!("{THREAD_START};{WORKER};Storefront!Shop.Server.HandleRequest;Storefront!{path}")
}

fn serve(plan: &mut Plan, rng: &mut Rng, request: u32) {
    let idle = format!("{THREAD_START};{WORKER};{}", system_call("RemoveIoCompletion"));
    plan.push(Step::Sleep(rng.u64(2000..30_000), reason::QUEUE), idle);
    for (path, duration, type_name) in WORK {
        let stack = handler(path);
        plan.push(Step::Run(rng.u64(duration / 2..duration * 3 / 2), 1.4), &stack);
        if rng.u64(..6000) < duration {
            let (type_name, bytes) = (type_name.to_owned(), rng.u64(100_000..108_000));
            plan.log(Action::AllocationTick { type_name, bytes, large: false }, stack);
        }
    }
    check_out(plan, request);
    if request % 9 == 4 {
        let (type_name, message) = ("System.FormatException".into(), "Not a coupon code.".into());
        plan.log(Action::Exception { type_name, message }, handler("Shop.Coupon.Parse"));
    }
    if request % 8 == 7 {
        collect(plan, request / 8 + 1);
    }
}

fn check_out(plan: &mut Plan, request: u32) {
    let stack = handler("Shop.Basket.CheckOut");
    let enter = format!("{stack};coreclr.dll!MonitorEnter");
    if request.is_multiple_of(4) {
        plan.log(Action::ContentionStart, &enter);
    }
    plan.push(Step::Take("basket"), format!("{enter};{}", system_call("WaitForSingleObject")));
    if request.is_multiple_of(4) {
        plan.log(Action::ContentionStop, "");
    }
    plan.push(Step::Run(4000, 1.1), &stack);
    plan.push(
        Step::Give("basket"),
        format!("{stack};coreclr.dll!MonitorExit;{}", system_call("SetEvent")),
    );
}

fn collect(plan: &mut Plan, number: u32) {
    const GROWTH: u64 = 1 << 20;
    let stack = handler(WORK[3].0) + ";coreclr.dll!GarbageCollect";
    let generation = [2, 0, 0, 1, 0][number as usize % 5];
    let suspend = Action::Raw(dotnet::suspend(Width::Bits64, 1));
    let start = Action::GcStart { number, generation, reason: 0 };
    plan.push(Step::LogAll(vec![suspend, start]), &stack);
    plan.push(Step::Run(4000 << generation, 0.5), &stack);
    let base = GC_HEAP + u64::from(number - 1) * GROWTH;
    let commit = Action::Virtual { owner: PID, base, size: GROWTH, flags: mem::COMMIT };
    plan.log(commit, format!("{stack};{}", system_call("AllocateVirtualMemory")));
    let sizes = [0, GROWTH / 4, u64::from(number) * GROWTH / 2, GROWTH / 8, 0];
    let end = vec![
        Action::GcEnd { number, generation },
        Action::Raw(dotnet::heap_stats(Width::Bits64, &sizes)),
        Action::Raw(dotnet::restarting(Width::Bits64)),
    ];
    plan.push(Step::LogAll(end), "");
}
