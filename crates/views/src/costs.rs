//! The views that sum a [`Cost`] by stack. They differ only in their weights and leaves.

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Column, Cost, Detail, Event, EventBatch, FrameId, FrameKind, Label, LabelValue,
    LabelsId, Needs, Result, RuntimeWork, Schema, StackState, Tables, TextId,
};

use crate::{Output, View, ViewEntry, weight};

const COUNT: (&str, &str) = ("count", Column::COUNT);
const BYTES: (&str, &str) = ("bytes", Column::BYTES);
const TIME: (&str, &str) = ("time", Column::NANOSECONDS);
const PAUSE: (&str, &str) = ("pause", Column::NANOSECONDS);
const DOT_NET: &str = "wpr -start DotNET";

pub(crate) const GC_ALLOC: ViewEntry = ViewEntry {
    name: "gc-alloc",
    argument: None,
    title: Schema::GC_ALLOC,
    about: "bytes allocated on the .NET heap, sampled about every 100 KB, by type",
    columns: &[BYTES, COUNT],
    default_column: 0,
    class: Class::GcAlloc,
    record_with: DOT_NET,
    needs: |_| Needs::with_stacks(Class::GcAlloc),
    start: |_, _, _| costs(&GC_ALLOC, |name, heap| [prefixed("Type", or(name, "?")), heap.into()]),
};

pub(crate) const GC: ViewEntry = ViewEntry {
    name: "gc",
    title: ".NET collections",
    about: ".NET garbage collections and their pauses, by generation and reason",
    columns: &[COUNT, PAUSE],
    class: Class::Gc,
    needs: |_| Needs::with_stacks(Class::Gc | Class::GcPause),
    start: |_, _, _| costs(&GC, |generation, why| [generation.into(), prefixed("Reason", why)]),
    ..GC_ALLOC
};

pub(crate) const EXCEPTIONS: ViewEntry = ViewEntry {
    name: "exceptions",
    title: ".NET exceptions",
    about: ".NET exceptions thrown, by type and message",
    columns: &[COUNT],
    class: Class::Exception,
    needs: |_| Needs::with_stacks(Class::Exception),
    start: |_, _, _| {
        costs(&EXCEPTIONS, |name, message| [prefixed("Throw", name), prefixed("Message", message)])
    },
    ..GC_ALLOC
};

pub(crate) const CONTENTION: ViewEntry = ViewEntry {
    name: "contention",
    title: ".NET lock contention",
    about: "time spent waiting for .NET locks",
    columns: &[TIME, COUNT],
    class: Class::Contention,
    needs: |_| Needs::with_stacks(Class::Contention),
    start: |_, _, _| costs(&CONTENTION, |_, _| Default::default()),
    ..GC_ALLOC
};

pub(crate) const JIT: ViewEntry = ViewEntry {
    name: "jit",
    title: ".NET compilation",
    about: "time spent compiling .NET methods, and the size of their code, by tier and method",
    columns: &[TIME, COUNT, BYTES],
    class: Class::Jit,
    needs: |_| Needs::with_stacks(Class::Jit),
    start: |_, _, _| costs(&JIT, |method, tier| [tier.into(), prefixed("JIT", or(method, "?"))]),
    ..GC_ALLOC
};

pub(crate) const DISK: ViewEntry = ViewEntry {
    name: "disk",
    title: "Disk I/O",
    about: "bytes and time of disk reads, writes and flushes, by file",
    columns: &[BYTES, TIME, COUNT],
    class: Class::Disk,
    record_with: "xperf -on PROC_THREAD+LOADER+DISK_IO+DISK_IO_INIT+FILENAME \
        -stackwalk DiskReadInit+DiskWriteInit+DiskFlushInit",
    needs: |_| Needs::with_stacks(Class::Disk),
    start: |_, _, _| costs(&DISK, |file, action| [action.into(), or(file, "Unknown file").into()]),
    ..GC_ALLOC
};

pub(crate) const NETWORK: ViewEntry = ViewEntry {
    name: "network",
    title: "Network I/O",
    about: "bytes sent and received over TCP and UDP, by operation and peer",
    columns: &[BYTES, COUNT],
    class: Class::Network,
    record_with: "xperf -on PROC_THREAD+LOADER+NETWORKTRACE",
    needs: |_| Needs::with_stacks(Class::Network),
    start: |_, _, _| {
        let leaves: Leaves = |peer, operation| [operation.into(), or(peer, "Unknown peer").into()];
        let label_keys = Some(["operation", "peer"]);
        Ok(Box::new(Costs { label_keys, ..Costs::new(&NETWORK, leaves) }))
    },
    ..GC_ALLOC
};

pub(crate) const PAGE_FAULTS: ViewEntry = ViewEntry {
    name: "page-faults",
    title: "Page faults",
    about: "page faults by kind; for hard ones also bytes, time and file",
    columns: &[COUNT, BYTES, TIME],
    class: Class::Fault,
    record_with: "xperf -on PROC_THREAD+LOADER+HARD_FAULTS+ALL_FAULTS+FILENAME -stackwalk \
        HardFault+PagefaultDemandZero",
    needs: |_| Needs::with_stacks(Class::Fault),
    start: |_, _, _| costs(&PAGE_FAULTS, |file, kind| [kind.into(), file.into()]),
    ..GC_ALLOC
};

pub(crate) const IMAGE_LOAD: ViewEntry = ViewEntry {
    name: "image-load",
    title: "Image loads",
    about: "executables and DLLs loaded, and their size",
    columns: &[BYTES, COUNT],
    class: Class::ImageLoad,
    record_with: "xperf -on PROC_THREAD+LOADER -stackwalk ImageLoad",
    needs: |_| Needs::with_stacks(Class::ImageLoad),
    start: |_, _, _| costs(&IMAGE_LOAD, |file, _| [file.into(), String::new()]),
    ..GC_ALLOC
};

/// The frames to add for a subject and a variant, outermost first. An empty one is left out.
type Leaves = fn(&str, &str) -> [String; 2];

fn or<'a>(name: &'a str, fallback: &'a str) -> &'a str {
    if name.is_empty() { fallback } else { name }
}

fn prefixed(prefix: &str, name: &str) -> String {
    if name.is_empty() { String::new() } else { format!("{prefix} {name}") }
}

fn costs(entry: &'static ViewEntry, leaves: Leaves) -> Result<Box<dyn View>> {
    Ok(Box::new(Costs::new(entry, leaves)))
}

struct Costs {
    entry: &'static ViewEntry,
    leaves: Leaves,
    /// The keys under which the leaves are labels too.
    label_keys: Option<[&'static str; 2]>,
    /// By subject and variant.
    additions: HashMap<(TextId, TextId), Addition>,
}

/// What the view adds to the sample of an event.
struct Addition {
    frames: Vec<FrameId>,
    labels: LabelsId,
}

impl Costs {
    fn new(entry: &'static ViewEntry, leaves: Leaves) -> Self {
        Self { entry, leaves, label_keys: None, additions: HashMap::new() }
    }
}

impl Addition {
    fn new(leaves: [String; 2], label_keys: Option<[&str; 2]>, tables: &mut Tables) -> Self {
        let names = leaves.iter().filter(|name| !name.is_empty());
        let frames = names.map(|name| tables.named_frame(FrameKind::Marker, name)).collect();
        let labels = label_keys.into_iter().flatten().zip(&leaves).map(|(key, name)| Label {
            key: tables.texts.intern(key),
            value: LabelValue::Text(tables.texts.intern(name)),
        });
        let labels = labels.collect();
        Self { frames, labels: tables.label_set(labels) }
    }
}

impl View for Costs {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        let Some(Cost { class, subject, variant, bytes, duration_ns }) = cost_of(event, out.tables)
        else {
            return;
        };
        let mut sample = out.sample_of(event);
        let addition = self.additions.entry((subject, variant)).or_insert_with(|| {
            let leaves = (self.leaves)(&out.tables.texts[subject], &out.tables.texts[variant]);
            Addition::new(leaves, self.label_keys, out.tables)
        });
        sample.stack = out.tables.stacks.extend(sample.stack, addition.frames.iter().copied());
        sample.labels = addition.labels;
        // A wait is spread over its time. Bytes are not: they arrive when the operation ends.
        if class.is_timed() {
            sample.time = event.window().start;
            sample.duration = event.time - sample.time;
        }
        out.rows.samples.push(sample);
        out.rows.values.extend(self.entry.columns.iter().map(|&column| match column {
            BYTES => weight(bytes),
            TIME | PAUSE => weight(duration_ns),
            // A collection counts at its start, however many pauses it has.
            _ => i64::from(class != Class::GcPause),
        }));
    }

    /// Most of these are recorded without stacks, and their leaves still tell what happened.
    fn relies_on_stack(&self, event: &Event) -> bool {
        event.stack_state != StackState::Absent
            || matches!(self.entry.class, Class::GcAlloc | Class::Exception | Class::Contention)
    }
}

#[inline]
fn cost_of(event: &Event, tables: &mut Tables) -> Option<Cost> {
    match event.detail {
        Detail::Cost(cost) => Some(cost),
        Detail::Runtime(RuntimeWork::GcPause { collection, duration_ns }) => Some(Cost {
            subject: tables.texts.intern(&collection.generation_name()),
            variant: tables.texts.intern(collection.reason.name()),
            duration_ns,
            ..Cost::of(Class::GcPause)
        }),
        Detail::Runtime(RuntimeWork::Jit(compilation)) => Some(Cost {
            class: Class::Jit,
            subject: compilation.method,
            variant: tables.texts.intern(compilation.tier.name().unwrap_or_default()),
            bytes: compilation.native_bytes.into(),
            duration_ns: compilation.duration_ns,
        }),
        _ => None,
    }
}
