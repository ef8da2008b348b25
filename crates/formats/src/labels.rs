//! Process, thread and CPU as labels, for the formats that keep labels.

use stackpipe_model::{Label, LabelValue, Process, Sample, Tables, Thread};

pub(crate) const PROCESS: &str = "process";
pub(crate) const PID: &str = "pid";
pub(crate) const THREAD: &str = "thread";
pub(crate) const TID: &str = "tid";
pub(crate) const CPU: &str = "cpu";

/// A label's value, with its texts in place of their ids.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Value<'a> {
    Text(&'a str),
    /// A number and its unit, which may be empty.
    Number(i64, &'a str),
}

/// The keys and values of all that is known of `sample` besides its stack, time and weights.
pub(crate) fn of<'a>(
    tables: &'a Tables,
    sample: &Sample,
) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
    let process = &tables.processes[sample.process];
    let thread = &tables.threads[sample.thread];
    let text = |id| Some(&tables.texts[id]).filter(|text| !text.is_empty()).map(Value::Text);
    let number = |number: Option<u32>| number.map(|number| Value::Number(number.into(), ""));
    let task = [
        (PROCESS, text(process.name)),
        (PID, number(process.pid)),
        (THREAD, text(thread.name)),
        (TID, number(thread.tid)),
        (CPU, number(sample.cpu.map(u32::from))),
    ];
    let others = tables.labels[sample.labels].iter().map(|label| {
        let value = match label.value {
            LabelValue::Text(text) => Value::Text(&tables.texts[text]),
            LabelValue::Number(number, unit) => Value::Number(number, &tables.texts[unit]),
        };
        (&tables.texts[label.key], value)
    });
    task.into_iter().filter_map(|(key, value)| Some((key, value?))).chain(others)
}

/// The opposite of [`of`]: a sample with no stack that has these labels.
pub(crate) fn sample<'a>(
    tables: &mut Tables,
    labels: impl IntoIterator<Item = (&'a str, Value<'a>)>,
) -> Sample {
    let mut process = Process::default();
    let mut thread = Thread::default();
    let mut cpu = None;
    let mut others = Vec::new();
    for (key, value) in labels {
        let id = match value {
            Value::Text(text) => text.parse::<u32>().ok(),
            Value::Number(number, _) => number.try_into().ok(),
        };
        match (key, value, id) {
            (_, Value::Text(""), _) => {}
            (PROCESS, Value::Text(name), _) => process.name = tables.texts.intern(name),
            (THREAD, Value::Text(name), _) => thread.name = tables.texts.intern(name),
            (PID | PROCESS, _, Some(_)) => process.pid = id,
            (TID | THREAD, _, Some(_)) => thread.tid = id,
            (CPU, _, Some(id @ ..=0xFFFF)) => cpu = Some(id as u16),
            _ => {
                let value = match value {
                    Value::Text(text) => LabelValue::Text(tables.texts.intern(text)),
                    Value::Number(number, unit) => {
                        LabelValue::Number(number, tables.texts.intern(unit))
                    }
                };
                others.push(Label { key: tables.texts.intern(key), value });
            }
        }
    }
    let process = tables.processes.intern(process);
    if thread != Thread::default() {
        thread.process = process;
    }
    let thread = tables.threads.intern(thread);
    let labels = tables.label_set(others);
    Sample { process, thread, cpu, labels, ..Sample::default() }
}
