//! The events that are shown one by one.

use stackpipe_fields::{self as fields, Value};
use stackpipe_model::{
    Class, Classes, Cost, Detail, Event, EventBatch, EventType, Needs, Recording, Result,
    RuntimeWork, Selected, Tables, variant,
};

use crate::model::{Fact, FactValue, Mark, MarkKind};
use crate::requests::Requests;
use crate::tracks::Tracks;

/// How the providers of Windows and of the .NET runtime begin.
const SYSTEM_PREFIXES: [&str; 2] = ["Microsoft-Windows-", "Microsoft.Windows."];

/// The kernel's providers, and those with which recording tools describe a trace.
const SYSTEM_PROVIDERS: &str = "ALPC Cache CritSec DiskIO Dpc EventTrace FileIO Heap Image ImageID \
    Job Lbr Memory MetaData ModBound Object PerfInfo PerfView Pool Power Process Registry SplitIo \
    StackWalk SysConfig SystemConfig TcpIp Thread ThreadPool UdpIp Ums Wnf";

pub(crate) struct Marks {
    selected: Selected,
    /// By type of event, whether a program logs it.
    is_own_event: Vec<bool>,
    /// Without pauses, the start of a collection is its mark.
    lacks_pauses: bool,
    requests: Requests,
}

impl Marks {
    /// The costs that are marks. The others are too many to look at one by one.
    fn costs() -> Classes {
        Class::Gc | Class::Exception | Class::ImageLoad | Class::Disk | Class::Fault
    }

    pub(crate) fn needs() -> Needs {
        Needs::only(Self::costs() | Class::GcPause | Class::Jit | Class::Activity | Class::Other)
            .by_name()
    }

    pub(crate) fn new(recording: &Recording, tables: &Tables) -> Self {
        let is_own_event = tables.event_types.values().iter().map(is_own_event).collect();
        let lacks_pauses = recording.lack_of_gc_pauses().is_some();
        let requests = Requests::new(recording, tables);
        Self { selected: recording.selected(), is_own_event, lacks_pauses, requests }
    }

    pub(crate) fn read(
        &mut self,
        batch: &EventBatch,
        tables: &Tables,
        tracks: &mut Tracks,
    ) -> Result<()> {
        for event in &batch.events {
            self.requests.event(event, batch, tables, tracks)?;
            let Some(kind) = self.kind_of(event, tables) else { continue };
            if !self.selected.window().contains(event.time)
                || !self.selected.thread(tables, event.thread)
            {
                continue;
            }
            let track = tracks.thread(event.thread, tables)?;
            let window = event.window().overlap(self.selected.window());
            let mut mark = Mark { track, window, kind, name: String::new(), facts: Vec::new() };
            match event.detail {
                Detail::Cost(cost) => describe_cost(&mut mark, cost, tables),
                Detail::Runtime(work) => describe_work(&mut mark, work, tables),
                _ => describe_event(
                    &mut mark,
                    &tables.event_types[event.event_type],
                    batch.payload(event),
                ),
            }
            tracks.sink.mark(&mark)?;
        }
        Ok(())
    }

    pub(crate) fn finish(self, tables: &Tables, tracks: &mut Tracks) -> Result<()> {
        self.requests.finish(tables, tracks)
    }

    fn kind_of(&self, event: &Event, tables: &Tables) -> Option<MarkKind> {
        match event.detail {
            Detail::Cost(cost) => match cost.class {
                Class::Gc if self.lacks_pauses => Some(MarkKind::Collection),
                Class::Exception => Some(MarkKind::Exception),
                Class::ImageLoad => Some(MarkKind::ImageLoad),
                Class::Disk => Some(MarkKind::Disk),
                Class::Fault if &tables.texts[cost.variant] == variant::HARD => {
                    Some(MarkKind::HardFault)
                }
                _ => None,
            },
            Detail::Runtime(RuntimeWork::GcPause { .. }) => Some(MarkKind::Collection),
            Detail::Runtime(RuntimeWork::Jit(_)) => Some(MarkKind::Jit),
            Detail::Other if self.is_own_event.get(event.event_type.index()) == Some(&true) => {
                Some(MarkKind::Event)
            }
            _ => None,
        }
    }
}

/// Whether events of this type have a name, and come from a program rather than from the system.
pub(crate) fn is_own_event(event_type: &EventType) -> bool {
    let provider = event_type.provider.as_str();
    let is_guid =
        provider.len() == 36 && provider.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let is_system = SYSTEM_PREFIXES.iter().any(|prefix| provider.starts_with(prefix))
        || SYSTEM_PROVIDERS.split(' ').any(|system| system == provider);
    !provider.is_empty() && !is_guid && !is_system
}

fn describe_work<'a>(mark: &mut Mark<'a>, work: RuntimeWork, tables: &'a Tables) {
    let text = |name, text: &'a str| Fact { name, value: FactValue::Text(text.into()) };
    let number = |name, number: u32| Fact { name, value: FactValue::Number(number.into()) };
    match work {
        RuntimeWork::GcPause { collection, .. } | RuntimeWork::GcEnd { collection, .. } => {
            mark.name = format!("GC {}", collection.generation_name());
            mark.facts = vec![
                text("reason", collection.reason.name()),
                text("kind", collection.kind.name()),
                number("number", collection.number),
            ];
        }
        RuntimeWork::Jit(compilation) => {
            mark.name = format!("JIT {}", &tables.texts[compilation.method]);
            mark.facts = vec![
                number("il_bytes", compilation.il_bytes),
                number("native_bytes", compilation.native_bytes),
            ];
            mark.facts.extend(compilation.tier.name().map(|tier| text("tier", tier)));
        }
    }
}

fn describe_cost<'a>(mark: &mut Mark<'a>, cost: Cost, tables: &'a Tables) {
    let subject = &tables.texts[cost.subject];
    let variant = &tables.texts[cost.variant];
    let file = Fact { name: "file", value: FactValue::Text(subject.into()) };
    let bytes = Fact { name: "bytes", value: FactValue::Number(cost.bytes.into()) };
    match cost.class {
        Class::Gc => {
            mark.name = format!("GC {subject}");
            mark.facts = vec![Fact { name: "reason", value: FactValue::Text(variant.into()) }];
        }
        Class::Exception => {
            mark.name = format!("Throw {subject}");
            if !variant.is_empty() {
                mark.facts = vec![Fact { name: "message", value: FactValue::Text(variant.into()) }];
            }
        }
        Class::Disk => {
            mark.name = format!("Disk {variant}");
            mark.facts = vec![file, bytes];
        }
        Class::Fault => {
            mark.name = "Hard fault".into();
            mark.facts = vec![file, bytes];
        }
        _ => {
            mark.name = "Image load".into();
            mark.facts = vec![file, bytes];
        }
    }
}

fn describe_event<'a>(mark: &mut Mark<'a>, event_type: &'a EventType, payload: &'a [u8]) {
    mark.name = event_type.full_name();
    let mut values = Vec::new();
    fields::decode(&event_type.fields, payload, &mut values);
    for (field, value) in event_type.fields.iter().zip(values) {
        let value = match value {
            Value::Unsigned(number) | Value::FileTime(number) => FactValue::Number(number.into()),
            Value::Signed(number) => FactValue::Number(number.into()),
            Value::Hex(number) => FactValue::Text(format!("{number:#x}").into()),
            Value::Bool(truth) => FactValue::Text(truth.to_string().into()),
            Value::Float(number) => FactValue::Text(number.to_string().into()),
            Value::Text(text) => FactValue::Text(text),
            Value::Bytes(_) | Value::Array(_) => continue,
        };
        mark.facts.push(Fact { name: &field.name, value });
    }
}
