//! Any profile as a Firefox profile: one weight, by process, thread and time.

use std::io::Write;

use hashbrown::HashMap;
use stackpipe_model::{Column, ProcessId, Profile, Result, Sample, ThreadId, Window};

use super::{Document, ProcessIndex, ThreadIndex, ThreadSample};
use crate::{WriteOptions, order, output, period};

/// The distance between the samples of a profile that has no times.
const STEP_WITHOUT_TIMES_NS: i64 = 1_000_000;
/// Samples that last are cut into about this many more, and into none shorter than this.
const MOST_PIECES: i128 = 200_000;
const SHORTEST_PIECE_NS: i64 = 1_000_000;

pub(super) fn write(
    profile: &mut Profile,
    options: &WriteOptions,
    out: &mut dyn Write,
) -> Result<()> {
    let units = [Column::COUNT, Column::NANOSECONDS, Column::BYTES];
    output::warn_of_losses(profile, options, "firefox", &[options.column], &units);
    let Profile { schema, tables, rows, .. } = &*profile;
    let mut document = Document::new(schema.columns[options.column].clone());
    document.title = title(profile, options);
    document.start_unix_ns = schema.start_unix_ns.filter(|_| schema.timed);
    let cpu_column = period::cpu_column(schema).filter(|_| schema.timed);
    if let Some(period) = cpu_column.and_then(|column| period::mean(profile, column)) {
        document.interval_ns = period;
    }

    let order = order::ordered_rows(profile, &WriteOptions { timeline: true, ..options.clone() });
    let piece_ns = piece_length(profile);
    let mut threads = Threads::default();
    let mut samples = Vec::with_capacity(order.len());
    for row in order {
        let mut sample = rows.samples[row as usize];
        let values = rows.values(row as usize);
        let thread = threads.of(&sample, profile, &mut document);
        if !schema.timed {
            sample.time = thread.samples * STEP_WITHOUT_TIMES_NS;
            sample.duration = 0;
            thread.samples += 1;
        }
        for piece in pieces(&sample, piece_ns) {
            let weight = sample.share(values[options.column], piece);
            let cpu_ns = cpu_column.map(|column| sample.share(values[column], piece));
            if weight != 0 {
                let time = piece.start;
                samples.push((
                    thread.index,
                    ThreadSample { time, stack: sample.stack, weight, cpu_ns },
                ));
            }
        }
    }
    document.add_samples(tables, samples);
    document.write(out)
}

fn title(profile: &Profile, options: &WriteOptions) -> String {
    let origin = profile.schema.origin.describe().filter(|_| options.title.is_none());
    let axis = (!profile.schema.timed).then(|| "no times: the axis shows only order".into());
    let parts = [Some(output::title(profile, options)), origin, axis];
    Vec::from_iter(parts.into_iter().flatten()).join(" · ")
}

/// The viewer's samples are instants. A wait of a second is therefore many of them, or a range in
/// its middle would show nothing.
fn piece_length(profile: &Profile) -> i64 {
    let total: i128 = profile.rows.samples.iter().map(|it| i128::from(it.duration.max(0))).sum();
    i64::try_from(total / MOST_PIECES).unwrap_or(i64::MAX).max(SHORTEST_PIECE_NS)
}

/// Adjoining windows that cover `sample`.
fn pieces(sample: &Sample, length: i64) -> impl Iterator<Item = Window> {
    let end = sample.window().end;
    let from = move |start: i64| Window { start, end: start.saturating_add(length) };
    std::iter::successors(Some(from(sample.time)), move |last| {
        (last.end < end).then(|| from(last.end))
    })
}

/// The processes and threads of the document, by their ids in the profile.
#[derive(Default)]
struct Threads {
    processes: HashMap<ProcessId, ProcessIndex>,
    threads: HashMap<(ProcessId, ThreadId), AddedThread>,
}

struct AddedThread {
    index: ThreadIndex,
    /// How many it has so far, if they have no times.
    samples: i64,
}

impl Threads {
    fn of(&mut self, sample: &Sample, profile: &Profile, into: &mut Document) -> &mut AddedThread {
        let Sample { process, thread, .. } = *sample;
        let tables = &profile.tables;
        self.threads.entry((process, thread)).or_insert_with(|| {
            let process_index = *self.processes.entry(process).or_insert_with(|| {
                let name = match process.is_none() {
                    true => "Unknown process".into(),
                    false => tables.process_title(process),
                };
                into.add_process(&name, tables.processes[process].pid)
            });
            let name = match thread.is_none() {
                true => "Unknown thread".into(),
                false => tables.thread_title(thread),
            };
            let index = into.add_thread(process_index, &name, tables.threads[thread].tid);
            AddedThread { index, samples: 0 }
        })
    }
}
