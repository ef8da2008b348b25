//! Writes the XML with numbered frames and stacks, as PerfView itself does.

use std::io::Write;

use hashbrown::HashMap;
use quick_xml::escape::partial_escape;
use stackpipe_model::{
    CallTree, Column, FrameKind, Grain, Profile, ProfileBuilder, Result, Sample, StackId,
    StackMemo, Tables,
};

use super::{MILLISECOND_PLACES, roots};
use crate::{WriteOptions, order, output};

pub(super) fn write(
    profile: &mut Profile,
    options: &WriteOptions,
    out: &mut dyn Write,
) -> Result<()> {
    let units = [Column::COUNT, Column::NANOSECONDS];
    output::warn_of_losses(profile, options, "perfview", &[options.column], &units);
    output::name_empty_stacks(profile);
    add_roots(profile, options)?;
    let tables = &profile.tables;
    let names = output::frame_names(tables, output::on_one_line);
    let stacks: Vec<_> = CallTree::new(profile).walk().map(|(stack, _)| stack).collect();
    // Both are numbered in order of first use, from 0 and without gaps.
    let mut stack_numbers = vec![-1; tables.stacks.count()];
    let mut frame_numbers = vec![-1; names.len()];
    let mut frames = Vec::new();
    for (number, &stack) in (0i64..).zip(&stacks) {
        stack_numbers[stack.index()] = number;
        let frame = tables.stacks.frame(stack);
        if frame_numbers[frame.index()] < 0 {
            frame_numbers[frame.index()] = frames.len() as i64;
            frames.push(frame);
        }
    }
    output::buffered(out, |out| {
        writeln!(out, "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<StackWindow>\n <StackSource>")?;
        writeln!(out, "  <Frames Count=\"{}\">", frames.len())?;
        for (number, frame) in frames.iter().enumerate() {
            let name = partial_escape(&*names[frame.index()]);
            writeln!(out, "   <Frame ID=\"{number}\">{name}</Frame>")?;
        }
        writeln!(out, "  </Frames>\n  <Stacks Count=\"{}\">", stacks.len())?;
        for (number, &stack) in stacks.iter().enumerate() {
            let caller = stack_numbers[tables.stacks.caller(stack).index()];
            let frame = frame_numbers[tables.stacks.frame(stack).index()];
            writeln!(
                out,
                "   <Stack ID=\"{number}\" CallerID=\"{caller}\" FrameID=\"{frame}\" />"
            )?;
        }
        writeln!(out, "  </Stacks>")?;
        write_samples(out, profile, options, &stack_numbers)?;
        Ok(writeln!(out, " </StackSource>\n</StackWindow>")?)
    })?;
    let warning = output::changed_names(tables, &names, "XML");
    profile.ledger.warnings.extend(warning);
    Ok(())
}

fn write_samples(
    out: &mut impl Write,
    profile: &Profile,
    options: &WriteOptions,
    stack_numbers: &[i64],
) -> Result<()> {
    let column = &profile.schema.columns[options.column];
    // PerfView takes a metric of time to be in milliseconds.
    let is_time = column.unit == Column::NANOSECONDS;
    let decimals = column.decimals + if is_time { MILLISECOND_PLACES } else { 0 };
    let metric_of = |row: u32| profile.rows.values(row as usize)[options.column];
    let mut rows = order::ordered_rows(profile, options);
    rows.retain(|&row| metric_of(row) != 0);
    writeln!(out, "  <Samples Count=\"{}\">", rows.len())?;
    for (number, row) in rows.into_iter().enumerate() {
        let sample = &profile.rows.samples[row as usize];
        write!(out, "   <Sample ID=\"{number}\" ")?;
        if options.timeline && profile.schema.timed {
            write!(out, "Time=\"")?;
            output::write_weight(out, sample.time, MILLISECOND_PLACES)?;
            write!(out, "\" ")?;
        }
        write!(out, "StackID=\"{}\" Metric=\"", stack_numbers[sample.stack.index()])?;
        output::write_weight(out, metric_of(row), decimals)?;
        writeln!(out, "\" />")?;
    }
    Ok(writeln!(out, "  </Samples>")?)
}

/// Moves each row's process and thread onto its stack, unless the user chose the roots.
fn add_roots(profile: &mut Profile, options: &WriteOptions) -> Result<()> {
    let Profile { tables, rows, .. } = profile;
    let has_task = |sample: &Sample| !sample.process.is_none() || !sample.thread.is_none();
    if !rows.samples.iter().any(has_task) {
        return Ok(());
    }
    if options.root_frames == 0 {
        let old_stacks = std::mem::take(&mut tables.stacks);
        let mut rows_by_task = HashMap::<_, Vec<_>>::new();
        for sample in &mut rows.samples {
            rows_by_task.entry((sample.process, sample.thread)).or_default().push(sample);
        }
        let mut memo = StackMemo::default();
        for samples in rows_by_task.into_values() {
            memo.restart(root_of(tables, samples[0]));
            for sample in samples {
                let step = |caller, frame| tables.stacks.push(caller, frame);
                sample.stack = memo.get(&old_stacks, sample.stack, step);
            }
        }
    }
    let mut merged =
        ProfileBuilder::new(if options.timeline { Grain::EXACT } else { Grain::COARSE });
    for (&Sample { stack, time, .. }, values) in rows.iter() {
        merged.add(Sample { stack, time, ..Sample::default() }, values)?;
    }
    *rows = merged.finish();
    Ok(())
}

fn root_of(tables: &mut Tables, sample: &Sample) -> StackId {
    let process = (!sample.process.is_none()).then(|| roots::process_frame(tables, sample.process));
    let thread = (!sample.thread.is_none()).then(|| roots::thread_frame(tables, sample.thread));
    let mut stack = StackId::NONE;
    for name in process.into_iter().chain(thread) {
        let frame = tables.named_frame(FrameKind::Marker, &name);
        stack = tables.stacks.push(stack, frame);
    }
    stack
}
