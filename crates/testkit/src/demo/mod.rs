//! The demo trace: a native bakery and a .NET storefront share four CPUs for about two seconds.

mod bakery;
mod scheduler;
mod storefront;

use fastrand::Rng;

use self::scheduler::{Plan, Step};
use crate::{Action, Disk, Life, Log, Options, Script, Stacks, reason};

const SYSTEM: u32 = 4;
const THREAD_START: &str = "ntdll!RtlUserThreadStart;kernel32.dll!BaseThreadInitThunk";
const SYSTEM_CALL: &str = "nt!KiSystemServiceCopyEnd";

/// What `fixtures/demo.etl` holds. `fixtures/symbols/bakery.pdb` names its native frames.
pub fn script() -> Script {
    let options = Options {
        log: Log { cpus: scheduler::CPUS, compressed: true, ..Log::default() },
        stacks: Stacks::Keys(4096),
        counters: scheduler::COUNTERS.map(String::from).into(),
        ..Options::default()
    };
    let mut script = Script { options, events: Vec::new() };
    script.process(0, "Idle").thread(0, 0).process(SYSTEM, "System").at(0).interval(10_000);
    let mut rng = Rng::with_seed(1);
    let mut plans = vec![lazy_writer(&mut script)];
    plans.extend(bakery::plans(&mut script, &mut rng));
    plans.extend(storefront::plans(&mut script, &mut rng));
    scheduler::run(&mut script, plans);
    script
}

/// The processes and threads of the demo and its first few events of every sort, in small buffers.
pub fn excerpt(of_each_sort: usize) -> Script {
    let (mut script, mut seen) = (script(), std::collections::HashMap::new());
    script.events.retain(|event| {
        let count = seen.entry(std::mem::discriminant(&event.action)).or_insert(0);
        *count += 1;
        *count <= of_each_sort
            || matches!(event.action, Action::Process { .. } | Action::Thread { .. })
    });
    script.options.log.buffer_size = 4096;
    script
}

fn start_process(script: &mut Script, pid: u32, name: &str, arguments: &str) {
    let (name, command_line) = (name.to_owned(), format!(r"C:\shop\{name} {arguments}"));
    script.at(0).does(Action::Process {
        life: Life::Start,
        pid,
        parent: SYSTEM,
        name,
        command_line,
    });
}

fn lazy_writer(script: &mut Script) -> Plan {
    const WORKER: &str = "nt!KiStartSystemThread;nt!ExpWorkerThread";
    let mut plan = Plan::new(script, SYSTEM, 96, "", "nt!ExpWorkerThread");
    for _ in 0..8 {
        plan.push(Step::Sleep(220_000, reason::QUEUE), format!("{WORKER};nt!KeRemovePriQueue"));
        let flush = format!("{WORKER};nt!CcWriteBehind;ntfs.sys!NtfsFsdWrite");
        plan.push(Step::Run(4000, 0.6), format!("{flush};fltmgr.sys!FltpDispatch"));
        plan.disk(Disk::Write, r"shop\receipts.txt", 256 << 10, 1500, &flush);
    }
    plan
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_fixture_is_up_to_date() {
        let fixture = include_bytes!("../../../../fixtures/demo.etl");
        assert!(super::script().to_etl() == fixture, "run `cargo run --example demo_trace`");
    }
}
