//! Profiles to and from lines such as `bake;knead 4`.

use std::collections::BTreeMap;

use stackpipe_model::{
    Column, Frame, FrameKind, Label, LabelValue, Module, NameStyle, Process, Profile, Result,
    Sample, Schema, StackId, Tables, Thread, module_name, units,
};
use stackpipe_stacks::diff::{Comparison, DiffOptions, Sides};
use stackpipe_stacks::pattern::Pattern;

/// A profile of `samples` from lines that `,` separates.
pub fn profile(lines: &str) -> Profile {
    profile_in(&[Column::new("samples", Column::COUNT)], lines)
}

/// Each line ends with one stored value per column.
pub fn profile_in(columns: &[Column], lines: &str) -> Profile {
    let mut profile = Profile { schema: Schema::new(columns.into()), ..Profile::default() };
    for line in lines.split(',').map(str::trim).filter(|line| !line.is_empty()) {
        let mut words: Vec<_> = line.rsplitn(columns.len() + 1, ' ').collect();
        let mut stack = StackId::NONE;
        for name in words.pop().unwrap().split(';') {
            let frame = profile.tables.named_frame(FrameKind::Unknown, name);
            stack = profile.tables.stacks.push(stack, frame);
        }
        let values: Vec<i64> = words.iter().rev().map(|word| word.parse().unwrap()).collect();
        profile.rows.push(Sample { stack, ..Sample::default() }, &values);
    }
    profile
}

/// The lines of `profile`, sorted, with equal stacks added up.
pub fn lines(profile: &Profile) -> String {
    let (tables, columns) = (&profile.tables, &profile.schema.columns);
    let mut sums = BTreeMap::new();
    let mut frames = Vec::new();
    for (sample, values) in profile.rows.iter() {
        tables.stacks.root_first(sample.stack, &mut frames);
        let frames = frames.iter().flat_map(|&frame| tables.expand(frame));
        let names: Vec<_> =
            frames.map(|frame| tables.frame_name(&frame, NameStyle::default())).collect();
        let sum = sums.entry(names.join(";")).or_insert(vec![0; values.len()]);
        sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    }
    let line = |(stack, values): (String, Vec<i64>)| {
        let weights = values.iter().zip(columns).map(|(&v, c)| units::decimal(v, c.decimals));
        format!("{stack} {}", weights.collect::<Vec<_>>().join(" "))
    };
    sums.into_iter().map(line).collect::<Vec<_>>().join(", ")
}

/// Twelve lines over few names, so that stacks recur and share callers.
pub fn random_lines(random: &mut fastrand::Rng, columns: usize) -> String {
    let line = |_| {
        let frames = (0..random.usize(1..7))
            .map(|_| format!("{}!{}", random.char('a'..='c'), random.char('x'..='z')));
        let stack = frames.collect::<Vec<_>>().join(";");
        (0..columns).fold(stack, |line, _| format!("{line} {}", random.i64(1..100)))
    };
    (0..12).map(line).collect::<Vec<_>>().join(",")
}

/// The patterns of one flag.
pub fn patterns(text: &str) -> Vec<Pattern> {
    Pattern::list(text).unwrap()
}

/// The stack of `frames`, each given as kind, module path, function and offset.
pub fn traced_stack(tables: &mut Tables, frames: &[(FrameKind, &str, &str, u64)]) -> StackId {
    frames.iter().fold(StackId::NONE, |stack, &(kind, path, function, address)| {
        let [name, path, function] =
            [module_name(path), path, function].map(|it| tables.texts.intern(it));
        let module = tables.modules.intern(Module { name, path, ..Module::default() });
        let frame = Frame { kind, module, function, address: Some(address), ..Frame::default() };
        let frame = tables.frames.intern(frame);
        tables.stacks.push(stack, frame)
    })
}

/// Gives row number `row` a process and a thread.
pub fn set_task(profile: &mut Profile, row: usize, name: &str, pid: u32, tid: u32) {
    let tables = &mut profile.tables;
    let name = tables.texts.intern(name);
    let process = tables.processes.intern(Process { name, pid: Some(pid), ..Process::default() });
    let thread = tables.threads.intern(Thread { process, tid: Some(tid), ..Thread::default() });
    profile.rows.samples[row] = Sample { process, thread, ..profile.rows.samples[row] };
}

/// Gives row number `row` one label.
pub fn set_label(profile: &mut Profile, row: usize, key: &str, value: &str) {
    let [key, value] = [key, value].map(|text| profile.tables.texts.intern(text));
    profile.rows.samples[row].labels =
        profile.tables.label_set(vec![Label { key, value: LabelValue::Text(value) }]);
}

/// The comparison of runs given as lines.
pub fn compare(before: &[&str], after: &[&str], options: &DiffOptions) -> Result<Comparison> {
    let runs = Sides { before, after }.map(|runs| runs.iter().copied().map(profile).collect());
    Comparison::new(runs, options, |_, _| None)
}
