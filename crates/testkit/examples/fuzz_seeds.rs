//! Writes small traces into `etl`, `diagsession`, `nettrace`, `xpress` and `xperf-csv` in the working
//! folder, for `scripts/fuzz.sh`.

use std::{fs, io};

use stackpipe_testkit::{
    Action, Clock, Script, Stacks, Width, demo, diagsession, memory, nettrace, scheduling,
};

const BUFFER_HEADER: usize = 72;

fn main() -> io::Result<()> {
    ["etl", "diagsession", "nettrace", "xpress", "xperf-csv"]
        .iter()
        .try_for_each(fs::create_dir_all)?;
    for (number, layout) in nettrace::Layout::all(8).into_iter().enumerate() {
        fs::write(format!("nettrace/{number}"), layout.write(&nettrace::cafe()))?;
    }
    for (name, mut script) in [("demo", varied()), ("switches", switches()), ("memory", calls())] {
        script.options.log.buffer_size = 1024;
        script.options.log.compressed = true;
        for (number, body) in buffer_bodies(&script.to_etl()).enumerate().skip(1) {
            fs::write(format!("xpress/{name}-{number}"), body)?;
        }
        script.options.log.compressed = false;
        fs::write(format!("diagsession/{name}"), diagsession::write(&[&script.to_etl()])?)?;
        for (number, stacks) in [Stacks::Halves, Stacks::Keys(4)].into_iter().enumerate() {
            script.options.stacks = stacks;
            fs::write(format!("etl/{name}-{number}.etl"), script.to_etl())?;
            fs::write(format!("xperf-csv/{name}-{number}"), script.to_xperf())?;
            let options = &mut script.options;
            (options.log.width, options.log.clock) = (Width::Bits32, Clock::Cycles(2900));
            (options.compact_switches, options.xperf_symbols) = (true, true);
        }
    }
    Ok(())
}

fn varied() -> Script {
    let mut script = demo::excerpt(3);
    let name = "CacheMisses".into();
    script.at(0).does(Action::Interval { source: 10, interval: 65_536, name });
    script.at(50).tid(96).stack("nt!start;nt!work").does(Action::CounterSample(10));
    script.at(60).tid(96).does(Action::ThreadName("writer".into()));
    script
}

fn switches() -> Script {
    scheduling::Simulation::new(1, 2, 4, 8).script
}

fn calls() -> Script {
    let mut script = memory::Simulation::prologue();
    script.events.extend(memory::Simulation::new(1, 3, true).take(12));
    script.at(20).tid(memory::PROCESSES[0].0 + 4).stack("ntdll!start;oven!bake").sample();
    script
}

fn buffer_bodies(mut etl: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let size = u32::from_le_bytes(*etl.first_chunk()?) as usize;
        etl.split_off(..size)?.get(BUFFER_HEADER..)
    })
}
