//! The views that sum a [`Cost`] by stack. They differ only in their weights and leaves.

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Column, Cost, Detail, Event, EventBatch, FrameId, FrameKind, LabelsId, Needs, Result,
    RuntimeWork, Schema, StackId, StackState, Tables, TextId,
};

use crate::{Output, View, ViewEntry, ViewRanking, weight};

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
    ranking: ViewRanking::by(&["type"]),
    start: |_, _, _| {
        costs(&GC_ALLOC, |name, heap| {
            [Leaf::after("Type ", "type", or(name, "?")), Leaf::new("heap", heap)]
        })
    },
};

pub(crate) const GC: ViewEntry = ViewEntry {
    name: "gc",
    title: ".NET collections",
    about: ".NET garbage collections and their pauses, by generation and reason",
    columns: &[COUNT, PAUSE],
    class: Class::Gc,
    needs: |_| Needs::with_stacks(Class::Gc | Class::GcPause),
    ranking: ViewRanking::by(&["generation", "reason"]),
    start: |_, _, _| {
        costs(&GC, |generation, why| {
            [Leaf::new("generation", generation), Leaf::after("Reason ", "reason", why)]
        })
    },
    ..GC_ALLOC
};

pub(crate) const EXCEPTIONS: ViewEntry = ViewEntry {
    name: "exceptions",
    title: ".NET exceptions",
    about: ".NET exceptions thrown, by type and message",
    columns: &[COUNT],
    class: Class::Exception,
    needs: |_| Needs::with_stacks(Class::Exception),
    ranking: ViewRanking::by(&["type"]),
    start: |_, _, _| {
        costs(&EXCEPTIONS, |name, message| {
            [Leaf::after("Throw ", "type", name), Leaf::after("Message ", "message", message)]
        })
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
    ranking: ViewRanking::by(&["process", "site"]),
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
    ranking: ViewRanking::by(&["method"]),
    start: |_, _, _| {
        costs(&JIT, |method, tier| {
            [Leaf::new("tier", tier), Leaf::after("JIT ", "method", or(method, "?"))]
        })
    },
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
    ranking: ViewRanking::by(&["file"]),
    start: |_, _, _| {
        costs(&DISK, |file, operation| {
            [Leaf::new("operation", operation), Leaf::new("file", or(file, "Unknown file"))]
        })
    },
    ..GC_ALLOC
};

pub(crate) const FILE_IO: ViewEntry = ViewEntry {
    name: "file-io",
    title: "File I/O",
    about: "opens, reads, writes and other operations on files, cached or not, by file",
    columns: &[COUNT, BYTES, TIME],
    class: Class::FileIo,
    record_with: "xperf -on PROC_THREAD+LOADER+FILE_IO+FILE_IO_INIT+FILENAME \
        -stackwalk FileCreate+FileRead+FileWrite",
    needs: |_| Needs::with_stacks(Class::FileIo),
    ranking: ViewRanking::by(&["operation", "file"]),
    start: |_, _, _| {
        costs(&FILE_IO, |file, operation| {
            [Leaf::new("operation", operation), Leaf::new("file", or(file, "Unknown file"))]
        })
    },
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
    ranking: ViewRanking::by(&["operation", "peer"]),
    start: |_, _, _| {
        costs(&NETWORK, |peer, operation| {
            [Leaf::new("operation", operation), Leaf::new("peer", or(peer, "Unknown peer"))]
        })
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
    ranking: ViewRanking::by(&["type", "file"]),
    start: |_, _, _| {
        costs(&PAGE_FAULTS, |file, kind| [Leaf::new("type", kind), Leaf::new("file", file)])
    },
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
    ranking: ViewRanking::by(&["file"]),
    start: |_, _, _| costs(&IMAGE_LOAD, |file, _| [Leaf::new("file", file), Leaf::default()]),
    ..GC_ALLOC
};

/// The leaves for a subject and a variant, outermost first.
type Leaves = for<'a> fn(&'a str, &'a str) -> [Leaf<'a>; 2];

/// A frame below the stack, and the label that says the same. With an empty value it is left out.
#[derive(Default)]
struct Leaf<'a> {
    /// What the name of the frame has before the value.
    prefix: &'static str,
    key: &'static str,
    value: &'a str,
}

impl<'a> Leaf<'a> {
    fn new(key: &'static str, value: &'a str) -> Self {
        Self::after("", key, value)
    }

    fn after(prefix: &'static str, key: &'static str, value: &'a str) -> Self {
        Self { prefix, key, value }
    }
}

fn or<'a>(name: &'a str, fallback: &'a str) -> &'a str {
    if name.is_empty() { fallback } else { name }
}

fn costs(entry: &'static ViewEntry, leaves: Leaves) -> Result<Box<dyn View>> {
    Ok(Box::new(Costs { entry, leaves, additions: HashMap::new(), sites: HashMap::new() }))
}

struct Costs {
    entry: &'static ViewEntry,
    leaves: Leaves,
    /// By subject and variant.
    additions: HashMap<(TextId, TextId), Addition>,
    /// By the event's stack too, the sample's stack and labels.
    sites: HashMap<(StackId, TextId, TextId), (StackId, LabelsId)>,
}

/// What the view adds to the sample of an event.
struct Addition {
    /// None for a leaf that is empty.
    frames: [FrameId; 2],
    labels: LabelsId,
}

impl Addition {
    fn new(leaves: &[Leaf; 2], tables: &mut Tables) -> Self {
        let mut frames = [FrameId::NONE; 2];
        let mut labels = Vec::new();
        for (Leaf { prefix, key, value }, frame) in leaves.iter().zip(&mut frames) {
            if !value.is_empty() {
                *frame = tables.named_frame(FrameKind::Marker, &format!("{prefix}{value}"));
                labels.push(tables.text_label(key, value));
            }
        }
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
        let site = self.sites.entry((sample.stack, subject, variant));
        (sample.stack, sample.labels) = *site.or_insert_with(|| {
            let addition = self.additions.entry((subject, variant)).or_insert_with(|| {
                let subject = out.tables.texts[subject].to_owned();
                let variant = out.tables.texts[variant].to_owned();
                Addition::new(&(self.leaves)(&subject, &variant), out.tables)
            });
            let frames = addition.frames.iter().filter(|frame| !frame.is_none());
            let push = |caller, &frame| out.tables.stacks.push_copy(caller, frame);
            (frames.fold(sample.stack, push), addition.labels)
        });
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
