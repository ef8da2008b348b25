//! What the selected processes loaded, in order, and the time that each image cost them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Detail, Event, Needs, ProcessId, Result, RuntimeWork, Tables, TextId, file_name,
};
use stackpipe_report::table::{Cell, Table};

use super::{Reading, Section, SectionEntry};
use crate::evidence::Evidence;
use crate::{SectionTable, TraceSummary};

pub(super) const LOADS: SectionEntry = SectionEntry {
    needs: || {
        Needs::only(Class::ImageLoad | Class::Fault | Class::Disk | Class::FileIo | Class::Jit)
    },
    start: |recording, _| {
        let is_wanted = recording.selections.iter().any(|it| it.limits_processes());
        Ok(Box::new(Loads { is_wanted, processes: HashMap::new() }))
    },
};

const ROWS_FOR_PEOPLE: usize = 40;

/// One sort of time that an image can cost.
struct TimeColumn {
    class: Class,
    key: &'static str,
    heading: &'static str,
}

const TIME_COLUMNS: [TimeColumn; 4] = [
    TimeColumn { class: Class::Fault, key: "hard_fault_ns", heading: "Hard faults" },
    TimeColumn { class: Class::Disk, key: "disk_ns", heading: "Disk" },
    TimeColumn { class: Class::FileIo, key: "file_ns", heading: "File I/O" },
    TimeColumn { class: Class::Jit, key: "jit_ns", heading: "JIT" },
];

/// Nanoseconds for each of [`TIME_COLUMNS`].
#[derive(Clone, Copy, Default)]
struct Times([i64; TIME_COLUMNS.len()]);

struct Loads {
    /// Only a report on some processes has this section.
    is_wanted: bool,
    processes: HashMap<ProcessId, ProcessLoads>,
}

#[derive(Default)]
struct ProcessLoads {
    /// In order.
    images: Vec<Image>,
    /// By the path of the file or assembly. A file is opened and read before it is loaded.
    times: HashMap<TextId, Times>,
}

#[derive(Clone, Copy)]
struct Image {
    time: i64,
    path: TextId,
    bytes: u64,
}

/// A row of the table.
struct Load {
    process: ProcessId,
    /// None for the sum of all that the process did not load.
    image: Option<Image>,
    times: Times,
}

impl Section for Loads {
    fn event(&mut self, event: &Event, reading: &mut Reading) {
        if !self.is_wanted || !reading.is_selected(event) {
            return;
        }
        let loads = self.processes.entry(reading.tables.threads[event.thread].process).or_default();
        match event.detail {
            Detail::Cost(cost) if cost.class == Class::ImageLoad => {
                loads.images.push(Image {
                    time: event.time,
                    path: cost.subject,
                    bytes: cost.bytes,
                });
            }
            Detail::Cost(cost) => loads.add(cost.subject, cost.class, cost.duration_ns),
            Detail::Runtime(RuntimeWork::Jit(jit)) => {
                loads.add(jit.assembly, Class::Jit, jit.duration_ns);
            }
            _ => {}
        }
    }

    fn finish(self: Box<Self>, evidence: &mut Evidence, summary: &mut TraceSummary) -> Result<()> {
        if !self.is_wanted {
            return Ok(());
        }
        let tables = &*evidence.tables;
        let mut loads = Vec::new();
        for process in &evidence.processes {
            if let Some(own) = self.processes.get(&process.id).filter(|it| !it.images.is_empty()) {
                loads.extend(own.rows(process.id, tables));
            }
        }
        let has_several = loads.iter().any(|load| load.process != loads[0].process);

        // Where not all fit, the costliest stay, in their order.
        let rows = evidence.rows.unwrap_or(ROWS_FOR_PEOPLE);
        let left_out = loads.len().saturating_sub(rows);
        let mut shown = Vec::from_iter(0..loads.len());
        shown.sort_by_key(|&at| Reverse(loads[at].times.longest()));
        shown.truncate(rows);
        shown.sort_unstable();

        let is_recorded = TIME_COLUMNS.map(|column| evidence.has(column.class));
        let mut columns = vec![
            ("process", ""),
            ("pid", if has_several { "PID" } else { "" }),
            ("time_ns", "Loaded at"),
            ("image", "Image"),
            ("bytes", "Size"),
        ];
        // Programs get zeros, and people get blanks.
        for (column, is_recorded) in TIME_COLUMNS.iter().zip(is_recorded) {
            columns.push((column.key, ""));
            columns.push(("", if is_recorded { column.heading } else { "" }));
        }
        let mut table = Table::new(columns);
        for at in shown {
            table.push(loads[at].cells(tables, is_recorded));
        }
        let heading = "Loaded, in order";
        summary.tables.push(SectionTable { key: "loads", heading, table, left_out });
        Ok(())
    }
}

impl ProcessLoads {
    fn add(&mut self, path: TextId, class: Class, duration_ns: u64) {
        if let Some(at) = TIME_COLUMNS.iter().position(|column| column.class == class) {
            let time = &mut self.times.entry(path).or_default().0[at];
            *time = time.saturating_add_unsigned(duration_ns);
        }
    }

    /// A row for the first load of each image, and one for the time of everything else.
    fn rows(&self, process: ProcessId, tables: &Tables) -> Vec<Load> {
        let mut rows = Vec::new();
        // By `image_name`, the row of each path.
        let mut namesakes = HashMap::<String, BTreeMap<String, usize>>::new();
        for &image in &self.images {
            let path = tables.texts[image.path].to_lowercase();
            namesakes.entry(image_name(&path)).or_default().entry(path).or_insert_with(|| {
                rows.push(Load { process, image: Some(image), times: Times::default() });
                rows.len() - 1
            });
        }
        let mut others = Times::default();
        for (&path, &times) in &self.times {
            // Paths cannot be compared whole: that of a load can lack its drive, or spell a share
            // in another way. The nearest of the same name is taken.
            let path = tables.texts[path].to_lowercase();
            let candidates = namesakes.get(&image_name(&path)).into_iter().flatten();
            match candidates.max_by_key(|(loaded, _)| common_ending(loaded, &path)) {
                Some((_, &row)) => rows[row].times.add(times),
                None => others.add(times),
            }
        }
        if others.longest() > 0 {
            rows.push(Load { process, image: None, times: others });
        }
        rows
    }
}

/// `system.dll` also for `system.ni.dll`, which is loaded in its place.
fn image_name(path: &str) -> String {
    file_name(path).replace(".ni.", ".")
}

fn common_ending(left: &str, right: &str) -> usize {
    left.bytes().rev().zip(right.bytes().rev()).take_while(|(left, right)| left == right).count()
}

impl Times {
    fn add(&mut self, other: Self) {
        for (sum, time) in self.0.iter_mut().zip(other.0) {
            *sum = sum.saturating_add(time);
        }
    }

    /// They overlap, so their sum means nothing.
    fn longest(self) -> i64 {
        self.0.into_iter().max().unwrap_or(0)
    }
}

impl Load {
    fn cells(&self, tables: &Tables, is_recorded: [bool; TIME_COLUMNS.len()]) -> Vec<Cell> {
        let name = self.image.map_or("(all else)", |image| file_name(&tables.texts[image.path]));
        let size = |image: Image| Cell::Bytes(i64::try_from(image.bytes).unwrap_or(i64::MAX));
        let mut cells = vec![
            Cell::text(tables.process_name(self.process)),
            Cell::id(tables.processes[self.process].pid),
            self.image.map(|image| Cell::Nanoseconds(image.time)).into(),
            Cell::text(name),
            self.image.map(size).into(),
        ];
        for (time, is_recorded) in self.times.0.into_iter().zip(is_recorded) {
            cells.push(if is_recorded { Cell::Nanoseconds(time) } else { Cell::Empty });
            cells.push(if time > 0 { Cell::Nanoseconds(time) } else { Cell::Empty });
        }
        cells
    }
}
