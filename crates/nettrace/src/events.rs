//! Turns rows into events.

use stackpipe_clr::{self as clr, Outcome, RecordHeader};
use stackpipe_fields::{Cursor, Malformed, Payload, decode_text};
use stackpipe_model::{Activity, Class, file_name};
use stackpipe_trace::{
    Collector, Decoded, Form, NO_ID, Presence, RawDetail, RawEvent, SampleMark, StackOwner,
    TaskRecord, ThreadIds, Width, first_argument,
};

use crate::header::Header;
use crate::metadata::{Metadata, Role, START, STOP};
use crate::tables::Numbered;

/// The `Type` of a sample whose thread was outside managed code, and of one that was inside.
const EXTERNAL: u32 = 1;
const MANAGED: u32 = 2;

/// A row, with what its ids stand for.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) metadata: &'a Metadata,
    pub(crate) key: TypeKey,
    pub(crate) time: i64,
    pub(crate) cpu: u16,
    pub(crate) ids: ThreadIds,
    pub(crate) stack_id: u32,
    pub(crate) activity: Activity,
    pub(crate) payload: &'a [u8],
}

/// All that decides the name and fields of a row.
#[derive(Clone, Copy)]
pub(crate) struct TypeKey {
    /// Which of the file's types.
    pub(crate) index: u32,
    pub(crate) opcode: u8,
    pub(crate) version: u8,
}

impl TypeKey {
    /// Keys of eight bytes are looked up quickest.
    #[inline]
    fn to_bytes(self) -> [u8; 8] {
        let [a, b, c, d] = self.index.to_le_bytes();
        [a, b, c, d, self.opcode, self.version, 0, 0]
    }

    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut rest = Cursor(bytes);
        Some(Self { index: rest.u32()?, opcode: rest.u8()?, version: rest.u8()? })
    }
}

/// A sample that waits for the next round, which tells the time that it stands for.
struct HeldSample<'a> {
    row: Row<'a>,
    is_external: bool,
    /// Its index in [`EventReader::marks`].
    mark: usize,
}

/// Gives the rows of one segment to a collector.
pub(crate) struct EventReader<'a> {
    pub(crate) out: &'a mut Collector,
    pub(crate) header: &'a Header,
    pub(crate) stacks: Numbered<&'a [u8]>,
    held: Vec<HeldSample<'a>>,
    marks: Vec<SampleMark>,
    widened: Vec<u8>,
}

impl<'a> EventReader<'a> {
    pub(crate) fn new(out: &'a mut Collector, header: &'a Header) -> Self {
        Self {
            out,
            header,
            stacks: Numbered::default(),
            held: Vec::new(),
            marks: Vec::new(),
            widened: Vec::new(),
        }
    }

    /// None if the fields of `row` cannot be true.
    #[inline(always)]
    pub(crate) fn read(&mut self, row: &Row<'a>) -> Option<()> {
        match row.metadata.role {
            Role::Runtime(provider, id) => return self.runtime_event(row, provider, id),
            Role::Sample => self.sample(row),
            Role::Machine(event) => event.read(self, row),
            Role::ProcessInfo => {
                self.define_process(row);
                self.event(row, Class::Other, RawDetail::Other);
            }
            Role::Other => match row.key.opcode {
                START => self.event(row, Class::Activity, RawDetail::Activity { is_start: true }),
                STOP => self.event(row, Class::Activity, RawDetail::Activity { is_start: false }),
                _ => self.event(row, Class::Other, RawDetail::Other),
            },
        }
        Some(())
    }

    #[inline(always)]
    fn runtime_event(&mut self, row: &Row, provider: clr::Provider, id: u16) -> Option<()> {
        let Row { time, cpu, ids: ThreadIds { tid, pid }, .. } = *row;
        let width = self.header.width;
        let header = RecordHeader { provider, id, time, cpu, tid, pid, width };
        let payload =
            Payload { bytes: row.payload, version: row.key.version, is_wide: width == Width::Wide };
        match clr::decode_with_own_stack(self.out, &header, payload) {
            Some(Outcome { class, decoded: Ok(Decoded::Event { detail, .. }), .. }) => {
                self.event(row, class, detail);
            }
            Some(Outcome { name, decoded: Ok(Decoded::Consumed), .. }) => {
                self.out.count_consumed(name)
            }
            Some(Outcome { decoded: Ok(Decoded::Events), .. }) => {}
            Some(Outcome { decoded: Err(Malformed::Impossible), .. }) => return None,
            _ => self.event(row, Class::Other, RawDetail::Other),
        }
        Some(())
    }

    fn sample(&mut self, row: &Row<'a>) {
        let is_external = match Cursor(row.payload).u32() {
            Some(EXTERNAL) => true,
            Some(MANAGED) => false,
            _ => return self.event(row, Class::Other, RawDetail::Other),
        };
        let class = sample_class(is_external);
        if self.out.wants(class) {
            self.held.push(HeldSample { row: *row, is_external, mark: self.marks.len() });
        } else {
            self.out.announce(class, row.time);
        }
        self.marks.push(SampleMark::of(row.time, row.ids.tid));
    }

    /// Notes that samples may be missing before `time`.
    pub(crate) fn samples_lost(&mut self, time: i64) {
        self.marks.push(SampleMark::loss(time));
    }

    /// Gives the samples that were held back.
    pub(crate) fn finish(mut self) {
        if !self.out.wants(Class::Sample | Class::ExternalSample) {
            return;
        }
        let durations = self.out.measure_samples(&self.marks);
        for HeldSample { row, is_external, mark } in std::mem::take(&mut self.held) {
            let detail = RawDetail::ThreadSample { is_external, duration_ns: durations[mark] };
            self.event(&row, sample_class(is_external), detail);
        }
    }

    /// Gives the time for which the thread of `row` had been off its CPU, as far as it was traced.
    pub(crate) fn time_away(&mut self, row: &Row, duration_ns: u64) {
        let time = row.time.saturating_sub_unsigned(duration_ns).max(row.time.min(0));
        self.out.extend_span(time);
        if self.out.announce(Class::ExternalSample, time) {
            let duration_ns = Some(row.time.abs_diff(time));
            let detail = RawDetail::ThreadSample { is_external: true, duration_ns };
            let event = self.raw_event(&Row { time, ..*row }, Class::ExternalSample, detail);
            self.out.push(event, &[], &[]);
        }
    }

    /// Gives `row` as an event, if its class is wanted.
    #[inline(always)]
    pub(crate) fn event(&mut self, row: &Row, class: Class, detail: RawDetail) {
        if self.out.announce(class, row.time) {
            self.push(row, class, detail);
        }
    }

    fn push(&mut self, row: &Row, class: Class, detail: RawDetail) {
        let mut event = self.raw_event(row, class, detail);
        let mut payload = &[][..];
        if self.out.wants_names_of(class) {
            payload = row.metadata.fields.widen(row.payload, &mut self.widened);
            // A sample is written by another thread, which cannot see the activity.
            if !matches!(detail, RawDetail::ThreadSample { .. }) {
                event.activity = self.out.activity(row.activity);
            }
        }
        self.out.push(event, &row.key.to_bytes(), payload);
    }

    #[inline]
    fn raw_event(&self, row: &Row, class: Class, detail: RawDetail) -> RawEvent {
        let mut event = RawEvent::new(row.time, row.cpu, row.ids.tid, row.ids.pid, detail);
        event.owner = StackOwner::Given;
        if self.out.wants_given_stack(class)
            && let Some(frames) = self.stacks.get(row.stack_id)
        {
            event.stack = self.out.blob(Form::Addresses(self.header.width), frames);
        }
        event
    }

    /// Nothing but the command line names the process.
    fn define_process(&mut self, row: &Row) {
        let command_line = Cursor(row.payload).wide().unwrap_or_default();
        let text = decode_text(command_line, 2);
        let process = TaskRecord {
            name: self.out.blob(Form::Utf8, file_name(first_argument(&text)).as_bytes()),
            text: self.out.blob(Form::Utf16, command_line),
            ..TaskRecord::new(row.time, row.ids.pid, NO_ID, Presence::Remains)
        };
        self.out.define(|definitions| definitions.processes.push(process));
    }
}

fn sample_class(is_external: bool) -> Class {
    if is_external { Class::ExternalSample } else { Class::Sample }
}
