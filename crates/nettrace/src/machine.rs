//! The `Universal` providers, with which version 6 records a whole machine.

use stackpipe_fields::{Cursor, decode_text};
use stackpipe_model::Class;
use stackpipe_trace::{
    Collector, Definitions, Form, NO_ID, Presence, RawDetail, SpanRecord, TaskRecord,
};

use crate::events::{EventReader, Row};
use crate::wire::Wire;

/// What the runtime's jitted code is mapped from. It is no module.
const JITTED_CODE: &str = "memfd:doublemapper";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MachineEvent {
    Process(Presence),
    Mapping,
    Symbol,
    Cpu,
    /// A thread comes back on a CPU.
    Switch,
}

impl MachineEvent {
    pub(crate) fn of(provider: &str, id: u32, name: &str) -> Option<Self> {
        match (provider, id, name) {
            ("Universal.System", 0, _) => Some(Self::Process(Presence::Present)),
            ("Universal.System", 1, _) => Some(Self::Process(Presence::Begins)),
            ("Universal.System", 2, _) => Some(Self::Process(Presence::Ends)),
            ("Universal.System", 3, _) => Some(Self::Mapping),
            ("Universal.System", 4, _) => Some(Self::Symbol),
            ("Universal.Events", _, "cpu") => Some(Self::Cpu),
            ("Universal.Events", _, "cswitch") => Some(Self::Switch),
            _ => None,
        }
    }

    pub(crate) fn read(self, reader: &mut EventReader, row: &Row) {
        // Both samples and switches give a time in ticks.
        let clock = reader.header.clock;
        let duration_ns = || Cursor(row.payload).varint().map(|ticks| clock.duration(ticks));
        match self {
            Self::Cpu => {
                let is_idle = row.ids.tid == 0 && row.ids.pid == 0;
                let class = if is_idle { Class::IdleSample } else { Class::Sample };
                let duration_ns = Some(duration_ns().unwrap_or(0));
                reader.event(
                    row,
                    class,
                    RawDetail::ThreadSample { is_external: false, duration_ns },
                );
                return;
            }
            Self::Switch => {
                if let Some(away) = duration_ns() {
                    reader.time_away(row, away);
                }
            }
            Self::Process(presence) => define_process(reader.out, row, presence),
            Self::Mapping if reader.out.wants_code() => _ = define_mapping(reader.out, row),
            Self::Symbol if reader.out.wants_code() => _ = define_symbol(reader.out, row),
            Self::Mapping | Self::Symbol => {}
        }
        reader.event(row, Class::Other, RawDetail::Other);
    }
}

fn define_process(out: &mut Collector, row: &Row, presence: Presence) {
    let mut payload = Cursor(row.payload);
    let _pid_in_namespace = payload.varint();
    let name = out.blob(Form::Utf8, payload.sized().unwrap_or_default());
    let process = TaskRecord { name, ..TaskRecord::new(row.time, row.ids.pid, NO_ID, presence) };
    out.define(|definitions| definitions.processes.push(process));
}

fn define_mapping(out: &mut Collector, row: &Row) -> Option<()> {
    let mut payload = Cursor(row.payload);
    let _id = payload.varint()?;
    // The specification has this field, and known writers do not.
    if row.metadata.fields.fields.get(1).is_some_and(|field| field.name == "ProcessId") {
        payload.varint()?;
    }
    let start = payload.varint()?;
    let size = payload.varint()?.saturating_sub(start);
    let _file_offset = payload.varint()?;
    let path = payload.sized()?;
    if decode_text(path, 1).contains(JITTED_CODE) {
        return None;
    }
    let image = span(out, row, start, size, path);
    let owner = Definitions::code_owner(start, row.ids.pid);
    out.define(|definitions| definitions.code(owner).images.push(image));
    Some(())
}

fn define_symbol(out: &mut Collector, row: &Row) -> Option<()> {
    let mut payload = Cursor(row.payload);
    let _id = payload.varint()?;
    let _mapping = payload.varint()?;
    let start = payload.varint()?;
    let last = payload.varint()?;
    let symbol =
        span(out, row, start, last.checked_sub(start)?.saturating_add(1), payload.sized()?);
    let symbol = SpanRecord { tag: SpanRecord::RUNTIME_HELPER, ..symbol };
    let owner = Definitions::code_owner(start, row.ids.pid);
    out.define(|definitions| definitions.code(owner).methods.push(symbol));
    Some(())
}

/// Code is listed at any time, also after the samples that lie in it.
fn span(out: &Collector, row: &Row, start: u64, size: u64, name: &[u8]) -> SpanRecord {
    SpanRecord {
        start,
        time: row.time,
        presence: Presence::Remains,
        size: size.try_into().unwrap_or(u32::MAX),
        name: out.blob(Form::Utf8, name),
        tag: 0,
    }
}
