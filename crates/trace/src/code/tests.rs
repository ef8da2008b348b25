use std::ops::Range;
use std::sync::Arc;

use super::*;
use crate::definitions::{Presence, TaskRecord};
use crate::frames::FrameResolver;
use crate::raw::NO_ID;
use crate::testing::{Runtime, for_each_seed, name};

const PID: u32 = 40;
const SIZE: u64 = 8;
const KERNEL_BASE: u64 = 1 << 63;
/// When the pid passes to a second process.
const REUSE: i64 = 50;

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Image,
    KernelImage,
    Method,
}

/// Some code as it really was. It is never unloaded, only replaced.
struct Loaded {
    sort: Sort,
    addresses: Range<u64>,
    time: i64,
    name: String,
}

fn random_history(random: &mut fastrand::Rng) -> Vec<Loaded> {
    let mut history = Vec::new();
    for time in (0..2 * REUSE).step_by(5) {
        let sort = [Sort::Image, Sort::KernelImage, Sort::Method][random.usize(0..3)];
        let base = if sort == Sort::KernelImage { KERNEL_BASE } else { 0 };
        let start = base + SIZE * random.u64(1..4);
        history.push(Loaded {
            sort,
            addresses: start..start + SIZE,
            time,
            name: format!("code{time}"),
        });
    }
    history
}

fn definitions(history: &[Loaded], blobs: &Arc<Blobs>) -> Definitions {
    let mut definitions = Definitions::default();
    for time in [0, REUSE] {
        definitions.processes.push(TaskRecord::new(time, PID, NO_ID, Presence::Begins));
    }
    for code in history {
        let record = SpanRecord {
            start: code.addresses.start,
            time: code.time,
            presence: Presence::Begins,
            size: SIZE as u32,
            name: name(blobs, &code.name),
            tag: 0,
        };
        let records = definitions.code(Definitions::code_owner(record.start, PID));
        match code.sort {
            Sort::Method => records.methods.push(record),
            Sort::Image | Sort::KernelImage => records.images.push(record),
        }
    }
    definitions
}

/// The lookups go through the cache, at times in any order.
#[test]
fn a_frame_is_the_code_last_loaded_there_in_the_same_process_or_in_the_kernel() {
    for_each_seed(|random| {
        let blobs = Arc::new(Blobs::new());
        let history = random_history(random);
        let mut definitions = definitions(&history, &blobs);
        let mut tables = Tables::default();
        let tasks = Tasks::new(&mut definitions, &Runtime, &blobs, &mut tables);
        let mut frames =
            FrameResolver::new(Arc::new(Code::new(definitions.code, &tasks, &Runtime)));
        let lookups = Lookups { blobs: &blobs, tasks: &tasks, volumes: &Volumes::default() };
        for _ in 0..100 {
            let base = if random.bool() { KERNEL_BASE } else { 0 };
            let address = base + SIZE * random.u64(1..5) + random.u64(0..2);
            let is_return = random.bool();
            let time = random.i64(0..2 * REUSE);
            let process = tasks.process(&mut tables, PID, time);
            let process = ScopeProcess::new(&tables, process);
            let scope = &mut Scope { lookups, tables: &mut tables, process, time };
            let found = frames.frame(scope, RawFrame::at(address), is_return).frame;
            let frame = tables.frames[found];

            let last_loaded = |sort| {
                history.iter().rfind(|code| {
                    let is_same_process = (code.time < REUSE) == (time < REUSE);
                    code.sort == sort
                        && code.time <= time
                        && code.addresses.contains(&(address - u64::from(is_return)))
                        && (is_same_process || sort == Sort::KernelImage)
                })
            };
            let image = last_loaded(Sort::Image).or(last_loaded(Sort::KernelImage));
            let method = last_loaded(Sort::Method);
            let module_name = &tables.texts[tables.modules[frame.module].name];
            assert_eq!(module_name, image.map_or("", |image| &image.name));
            assert_eq!(&tables.texts[frame.function], method.map_or("", |method| &method.name));
            let expected_address = match image {
                Some(image) => Some(address - image.addresses.start),
                None if method.is_some() => None,
                None => Some(address),
            };
            assert_eq!(frame.address, expected_address);
        }
    });
}
