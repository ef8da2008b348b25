//! `-o` spares a file of counters, which is a recording although it is text.

use std::ffi::OsStr;
use std::fs;

use stackpipe_testkit::counters::{Pcm, Simulation};

use crate::support::{scratch, tool};

#[test]
fn a_counter_file_is_not_replaced_but_a_report_on_it_is() {
    let simulation = Simulation::new(1, 2, 3, 40);
    let trace = simulation.with_counters().to_etl();
    let folder = scratch();
    let write = |flags: &str, file: &OsStr| {
        tool(&format!("hwc-frames {flags}")).arg(file).stdin(&trace).run()
    };
    for counters in [simulation.to_pcm(Pcm::Current, 4), simulation.to_harvester(false)] {
        let file = folder.file("counters.csv", &counters);
        write("-o", file.as_os_str()).exits(2).says("would replace");
        assert_eq!(fs::read_to_string(&file).unwrap(), counters);
    }
    let report = folder.path("report.csv");
    for flags in ["-o", "--wide -o", "-o"] {
        write(flags, report.as_os_str()).exits(0);
    }
}
