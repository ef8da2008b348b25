//! A folder with every file that the manual speaks of.

use std::fs;

use stackpipe_testkit::counters::{Pcm, Simulation};
use stackpipe_testkit::{Action, Heap, Script, nettrace};

use crate::support::{Scratch, fixture, scratch, tool};

const COPIES_OF_THE_DEMO: [&str; 9] = [
    "demo.etl",
    "moved/demo.etl",
    "app.etl",
    "app.etl.zip",
    "before.etl",
    "after.etl",
    "kernel.etl",
    "old/1.etl",
    "new/1.etl",
];

pub fn readers_folder() -> Scratch {
    let (folder, demo) = (scratch(), fs::read(fixture("demo.etl")).unwrap());
    for name in COPIES_OF_THE_DEMO {
        folder.file(name, &demo);
    }
    folder.file("cut.etl", &demo[..demo.len() * 2 / 3]);
    let pdb = fs::read(fixture("symbols/bakery.pdb")).unwrap();
    for symbols in ["pdb", "symbols", "build/Release"] {
        folder.file(&format!("{symbols}/bakery.pdb"), &pdb);
    }
    for (name, format) in [("hang.log", "kc"), ("cpu.pb.gz", "pprof")] {
        let profile = tool("stack-fold --end 200ms --to").arg(format).arg(fixture("demo.etl"));
        folder.file(name, profile.run().bytes());
    }
    for (name, weight) in [("b1", 900), ("b2", 1100), ("a1", 1000), ("a2", 1300)] {
        folder.file(name, format!("main;bake {weight}\nmain;serve 500\n"));
    }
    folder.file("heap.etl", leak().to_etl());
    folder.file("app.nettrace", nettrace::Layout::default().write(&nettrace::cafe()));
    folder.file("pcm.csv", Simulation::new(1, 4, 4, 200).to_pcm(Pcm::Current, 10));
    folder.file("perf.txt", include_str!("../../../fuzz/seeds/perf-script/chains.txt"));
    folder.file("app.cpuprofile", include_str!("../../../fuzz/seeds/cpuprofile/flat.json"));
    folder.file("traces.txt", "before.etl\nafter.etl\n");
    folder
}

/// The demo has no events of a heap.
fn leak() -> Script {
    let mut script = Script::default();
    script.process(40, "shop.exe").thread(40, 44);
    let allocation = Action::Heap(1, Heap::Alloc { address: 0x1000, size: 64 });
    script.at(10).tid(44).stack("ntdll!start;shop!order").does(allocation);
    script
}
