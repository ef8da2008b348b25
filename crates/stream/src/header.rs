//! The first chunk of a segment.

use stackpipe_model::{
    Between, Census, Classes, Column, Cut, CutWeight, EventTypeId, MissingSwitches, Origin, Reason,
    Recording, Sampler, Schema, Selection, Stretches, SwitchGap, Window, limits,
};

use crate::checked::{Checked, checked_optional_time, checked_time};
use crate::generated as wire;

pub(crate) fn encode_recording(recording: Recording) -> wire::Recording {
    let window = |Window { start, end }| wire::Window { start, end };
    let between = |Between { start, stop, found }| wire::Between {
        start,
        stop,
        found: found.windows().iter().copied().map(window).collect(),
    };
    let selection = |selection: Selection| wire::Selection {
        processes: selection.processes,
        command_line: selection.command_line,
        children: selection.children,
        tids: selection.threads,
        start: selection.start,
        end: selection.end,
        between: selection.between.map(between),
    };
    let count = |(name, count)| wire::NamedCount { name, count: count as i64 };
    let gap =
        |gap: SwitchGap| wire::SwitchGap { cpu: gap.cpu.into(), window: Some(window(gap.window)) };
    wire::Recording {
        input: recording.input,
        machine: recording.machine,
        os_version: recording.os_version,
        cpus: recording.cpus,
        start_unix_ns: recording.start_unix_ns,
        utc_offset_minutes: recording.utc_offset_minutes,
        span: Some(window(recording.span)),
        switch_span: recording.switch_span.map(window),
        records: recording.records,
        consumed_records: recording.consumed_records.into_iter().map(count).collect(),
        lost_events: recording.lost_events,
        lost_buffers: recording.lost_buffers,
        damaged_buffers: recording.damaged_buffers,
        never_closed: recording.never_closed,
        census: Classes::all().iter().map(|class| recording.census.count(class)).collect(),
        selections: recording.selections.into_iter().map(selection).collect(),
        switch_gaps: recording.missing_switches.gaps.into_iter().map(gap).collect(),
        kept_tids: recording.missing_switches.kept_tids,
        cut: (recording.cut != Cut::default()).then(|| encode_cut(recording.cut)),
        timer_was_on: recording.timer_was_on,
        sampler: recording.sampler as u32,
    }
}

pub(crate) fn decode_recording(recording: wire::Recording) -> Checked<Recording> {
    let window = |wire::Window { start, end }| {
        Ok(Window { start: checked_time(start)?, end: checked_time(end)? })
    };
    let between = |wire::Between { start, stop, found }| {
        let found: Vec<_> = found.into_iter().map(window).collect::<Checked<_>>()?;
        Ok(Between { start, stop, found: Stretches::of(found) })
    };
    let selection = |selection: wire::Selection| {
        Ok(Selection {
            processes: selection.processes,
            command_line: selection.command_line,
            children: selection.children,
            threads: selection.tids,
            start: checked_optional_time(selection.start)?,
            end: checked_optional_time(selection.end)?,
            between: selection.between.map(between).transpose()?,
        })
    };
    let gap = |gap: wire::SwitchGap| {
        let cpu = u16::try_from(gap.cpu).map_err(|_| "a CPU number is out of range")?;
        Ok(SwitchGap { cpu, window: window(gap.window.unwrap_or_default())? })
    };
    let mut census = Census::default();
    for (class, count) in Classes::all().iter().zip(recording.census) {
        census.add(class, count);
    }
    Ok(Recording {
        input: recording.input,
        machine: recording.machine,
        os_version: recording.os_version,
        cpus: recording.cpus.min(limits::CPUS.into()),
        start_unix_ns: recording.start_unix_ns,
        utc_offset_minutes: recording.utc_offset_minutes,
        span: window(recording.span.unwrap_or_default())?,
        switch_span: recording.switch_span.map(window).transpose()?,
        records: recording.records,
        consumed_records: recording
            .consumed_records
            .into_iter()
            .map(|it| (it.name, it.count as u64))
            .collect(),
        lost_events: recording.lost_events,
        lost_buffers: recording.lost_buffers,
        damaged_buffers: recording.damaged_buffers,
        never_closed: recording.never_closed,
        census,
        start_routines: Vec::new(),
        cut: decode_cut(recording.cut.unwrap_or_default()),
        selections: recording.selections.into_iter().map(selection).collect::<Checked<_>>()?,
        missing_switches: MissingSwitches {
            gaps: recording.switch_gaps.into_iter().map(gap).collect::<Checked<_>>()?,
            kept_tids: recording.kept_tids,
        },
        timer_was_on: recording.timer_was_on,
        sampler: match recording.sampler {
            1 => Sampler::Runtime,
            2 => Sampler::Machine,
            _ => Sampler::Timer,
        },
    })
}

fn encode_cut(cut: Cut) -> wire::Cut {
    let weight = |CutWeight { view, event_type, idle, reason, weight }| wire::CutWeight {
        view,
        event_type: event_type.0,
        idle,
        reason: reason.name(),
        weight,
    };
    wire::Cut {
        classes: cut.classes.as_u64(),
        stacks: cut.stacks.as_u64(),
        wakers: cut.wakers,
        weights: cut.weights.into_iter().map(weight).collect(),
    }
}

/// The event types are still those of the stream, since its dictionary comes later.
fn decode_cut(cut: wire::Cut) -> Cut {
    let weight = |wire::CutWeight { view, event_type, idle, reason, weight }| CutWeight {
        view,
        event_type: EventTypeId(event_type),
        idle,
        reason: Reason::named(&reason),
        weight,
    };
    Cut {
        classes: Classes::from_u64_truncated(cut.classes),
        stacks: Classes::from_u64_truncated(cut.stacks),
        wakers: cut.wakers,
        weights: cut.weights.into_iter().map(weight).collect(),
    }
}

pub(crate) fn encode_schema(schema: Schema) -> wire::Schema {
    let Schema { columns, default_column, title, timed, start_unix_ns, duration_ns, origin } =
        schema;
    let columns = columns.into_iter().map(|Column { name, unit, decimals }| wire::Column {
        name,
        unit,
        decimals,
    });
    let default_column = default_column as u32;
    wire::Schema {
        columns: columns.collect(),
        default_column,
        title,
        timed,
        start_unix_ns,
        duration_ns,
        origin: Some(encode_origin(origin)),
    }
}

pub(crate) fn decode_schema(schema: wire::Schema) -> Checked<Schema> {
    let columns = schema.columns;
    let default_column = schema.default_column as usize;
    if default_column >= columns.len()
        || columns.iter().any(|column| column.decimals > limits::DECIMALS)
    {
        return Err("its columns are not valid");
    }
    let columns = columns.into_iter().map(|wire::Column { name, unit, decimals }| Column {
        name,
        unit,
        decimals,
    });
    let wire::Schema { title, timed, start_unix_ns, duration_ns, origin, .. } = schema;
    Ok(Schema {
        columns: columns.collect(),
        default_column,
        title,
        timed,
        start_unix_ns,
        duration_ns,
        origin: decode_origin(origin.unwrap_or_default())?,
    })
}

fn encode_origin(Origin { input, more_inputs, choices, start, end }: Origin) -> wire::Origin {
    wire::Origin { input, more_inputs, choices: choices.into_iter().collect(), start, end }
}

fn decode_origin(origin: wire::Origin) -> Checked<Origin> {
    Ok(Origin {
        input: origin.input,
        more_inputs: origin.more_inputs,
        choices: origin.choices.into_iter().collect(),
        start: checked_optional_time(origin.start)?,
        end: checked_optional_time(origin.end)?,
    })
}
