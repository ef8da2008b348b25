//! A cut or damaged trace gives its intact part, says what was lost, and exits with 3.

use super::*;
use crate::support::{Outcome, pipe, scratch};

const SAMPLES: u64 = 400;
/// A sample and its stack take 80 bytes of a buffer of 2,048.
const SAMPLES_PER_BUFFER: i64 = 25;

fn trace(compressed: bool) -> Vec<u8> {
    let mut script = busy_oven(SAMPLES);
    script.options.log.compressed = compressed;
    script.to_etl()
}

/// Checks that the direct and the piped run agree, status included.
#[track_caller]
fn fold_damaged(etl: &[u8]) -> Outcome {
    let direct = tool("stack-fold").stdin(etl).run();
    let piped = pipe([tool("etl-decode").stdin(etl), tool("stack-intern"), tool("stack-fold")]);
    assert_eq!(piped.exits(3).stdout, direct.stdout);
    direct.exits(3)
}

#[test]
fn a_cut_trace_gives_the_samples_before_the_cut() {
    for compressed in [false, true] {
        let etl = trace(compressed);
        let buffer = buffer_offsets(&etl)[9];
        // At the start of a buffer, inside its header, and among its records.
        let totals = [0, 30, 300]
            .map(|into| total(&fold_damaged(&etl[..buffer + into]).says("cut").folded()));
        assert!(
            totals[0] > 6 * SAMPLES_PER_BUFFER && totals[0] < 8 * SAMPLES_PER_BUFFER,
            "{totals:?}"
        );
        assert!(totals[0] == totals[1] && totals[1] < totals[2], "{totals:?}");
    }
}

#[test]
fn damage_costs_only_its_own_buffer_and_is_located() {
    // The buffer's size, its used size, and its first record.
    for (field, byte) in [(0..4, 0), (0..4, 0xEE), (48..52, 0xEE), (72..200, 0xEE), (72..200, 0)] {
        for compressed in [false, true] {
            let mut etl = trace(compressed);
            let buffer = buffer_offsets(&etl)[9];
            etl[buffer..][field.clone()].fill(byte);
            let stacks = fold_damaged(&etl).says(&buffer.to_string()).folded();
            let lost = SAMPLES as i64 - total(&stacks);
            assert!((1..=SAMPLES_PER_BUFFER).contains(&lost), "{lost} lost to {field:?}");
            assert!(stacks[BAKE_FOLDED] >= total(&stacks) - 1, "{stacks:?}");
        }
    }
}

#[test]
fn a_wrong_but_possible_buffer_size_is_noticed() {
    for compressed in [false, true] {
        let mut etl = trace(compressed);
        let buffer = buffer_offsets(&etl)[9];
        etl[buffer + 1] += 0x10;
        let outcome = tool("stack-fold").stdin(&etl).run();
        let code = outcome.code;
        let lost = SAMPLES as i64 - total(&outcome.exits(code).folded());
        assert!(code == 3 || lost == 0, "{lost} samples were lost with status {code}");
    }
}

#[test]
fn a_trace_cut_inside_its_header_is_an_error() {
    tool("stack-fold").stdin(&trace(false)[..200]).run().fails("cut");
}

#[test]
fn the_intact_part_is_written_to_the_output_file() {
    let (etl, folder) = (trace(false), scratch());
    let output = folder.path("cpu.folded");
    tool("stack-fold -o").arg(&output).stdin(&etl[..etl.len() / 2]).run().exits(3);
    assert!(std::fs::read_to_string(output).unwrap().contains(BAKE_FOLDED));
}

#[test]
fn the_summary_counts_damaged_buffers() {
    let mut etl = trace(false);
    for buffer in [3, 9] {
        etl[2048 * buffer + 72..][..64].fill(0xEE);
    }
    let summary = tool("etl-decode --info --to json").stdin(etl).run().exits(3).json();
    assert_eq!(summary["damaged_buffers"], 2);
}

#[test]
fn a_buffer_of_a_megabyte_is_read_whole_or_up_to_its_cut() {
    let mut script = busy_oven(9000);
    script.options.log.buffer_size = 1 << 20;
    let etl = script.to_etl();
    assert_eq!(total(&fold(&script, "")), 9000);
    let cut = tool("stack-fold").stdin(&etl[..etl.len() - (700 << 10)]).run().exits(3).says("cut");
    assert!((5000..9000).contains(&total(&cut.folded())));
}

/// Records can look like the header of a buffer, so zeros must not set off the search for one.
#[test]
fn zeros_after_the_last_buffer_are_no_damage() {
    let mut script = stackpipe_testkit::Script::default();
    script.process(40, "oven.exe").thread(40, 44);
    script.at(1000).tid(44).stack("ntdll!start;oven!bake").sample();
    let fold = |trace: &[u8]| tool("stack-fold").stdin(trace).run().text();
    assert_eq!(fold(&[script.to_etl(), vec![0; 1 << 17]].concat()), fold(&script.to_etl()));
}
