//! Sends each record of a buffer to the module that knows its provider.

use std::ops::RangeInclusive;

use stackpipe_fields::Cursor;
use stackpipe_model::Class;
use stackpipe_trace::{
    Collector, Form, Piece, RawDetail, RawEvent, StackOwner, StackRecord, Width,
};

use crate::compact::StateEvidence;
use crate::damage::{Limits, Role, Summary};
use crate::file::File;
use crate::kernel::ThreadLevel;
use crate::logfile::Clock;
use crate::record::{Origin, Record, item};
use crate::{providers, types};

/// The state of reading one buffer.
pub(crate) struct Dispatch<'a> {
    pub(crate) out: &'a mut Collector,
    pub(crate) clock: Clock,
    pub(crate) cpu: u16,
    /// The time of the current record.
    pub(crate) time: i64,
    /// What four-byte addresses are on this machine.
    narrow: Width,
    type_key: Vec<u8>,
    pub(crate) file: &'a File,
    /// From the header's start to its end.
    pub(crate) logged: RangeInclusive<i64>,
    /// How far a time may be out of order.
    pub(crate) jitter: i64,
    /// The times that are possible, once the buffer is suspect.
    pub(crate) limits: Option<Limits>,
    pub(crate) thread_level: ThreadLevel,
    pub(crate) summary: Summary,
    pub(crate) evidence: StateEvidence,
    pub(crate) records_left_out: u64,
}

impl<'a> Dispatch<'a> {
    pub(crate) fn new(
        out: &'a mut Collector,
        file: &'a File,
        clock: Clock,
        summary: Summary,
    ) -> Self {
        out.cpu(summary.cpu);
        let start = clock.time(file.header.start_ticks);
        Self {
            out,
            clock,
            cpu: summary.cpu,
            time: start,
            narrow: if file.header.is_64_bit_windows { Width::Wow64 } else { Width::Narrow },
            type_key: Vec::new(),
            file,
            logged: start..=file.header.end(clock).unwrap_or(start),
            jitter: file.header.jitter_ns(),
            limits: None,
            thread_level: ThreadLevel::default(),
            summary,
            evidence: StateEvidence::default(),
            records_left_out: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn record(&mut self, record: &Record) {
        self.time = record.ticks.map_or(self.time, |ticks| self.clock.time(ticks));
        let role = Role::of(record);
        if role == Role::Untimed {
            // Some records about the log carry a time from days before it.
            self.time = self.time.max(*self.logged.start());
            self.out.count_record();
            if self.logged.contains(&self.time) {
                self.out.extend_span(self.time);
            }
        } else {
            self.summary.add(role, self.time, self.jitter);
            self.out.record(self.time);
        }
        self.decode(record);
    }

    /// Takes a record whose time must not lengthen the trace.
    pub(crate) fn unconfirmed_record(&mut self, record: &Record) {
        self.time = record.ticks.map_or(self.time, |ticks| self.clock.time(ticks));
        self.out.count_record();
        self.decode(record);
    }

    /// Whether what ends with the current record can have begun at `start`, which may be up to
    /// `lead` before the start of the log.
    #[inline]
    pub(crate) fn is_possible_start(&self, start: i64, lead: i64) -> bool {
        let log_start = self.time.min(*self.logged.start());
        start <= self.time + self.jitter && start >= log_start - lead
    }

    /// What a decoder returns for a record whose payload cannot be true.
    #[cold]
    pub(crate) fn leave_out(&mut self) -> Option<()> {
        self.records_left_out += 1;
        Some(())
    }

    /// A decoder returns none for a record that has no meaning of its own to analyses, or that is
    /// too short for its layout. That one is still an event, with its name and payload.
    #[inline(always)]
    fn decode(&mut self, record: &Record) {
        let decoded = match record.origin {
            Origin::Kernel(group) => self.kernel(group, record),
            Origin::Classic => self.merged(record),
            Origin::Modern => {
                self.header_stack(record);
                self.managed(record)
            }
            Origin::Message => None,
        };
        if decoded.is_none() {
            self.event(record, Class::Other, record.tid, |_| RawDetail::Other);
        }
    }

    /// Gives `record` as an event of thread `tid`, if its class is wanted.
    #[inline(always)]
    pub(crate) fn event(
        &mut self,
        record: &Record,
        class: Class,
        tid: u32,
        detail: impl FnOnce(&Collector) -> RawDetail,
    ) -> Option<()> {
        // A header's pid is that of the header's thread, which a payload's need not be.
        let pid = if tid == record.tid { record.pid } else { stackpipe_trace::NO_ID };
        self.event_of_process(record, class, tid, pid, detail)
    }

    /// Like [`Self::event`], where the payload names the process.
    #[inline(always)]
    pub(crate) fn event_of_process(
        &mut self,
        record: &Record,
        class: Class,
        tid: u32,
        pid: u32,
        detail: impl FnOnce(&Collector) -> RawDetail,
    ) -> Option<()> {
        if self.out.announce(class, self.time) {
            let mut event = RawEvent::new(self.time, self.cpu, tid, pid, detail(self.out));
            event.owner =
                if class == Class::Interrupt { StackOwner::Never } else { stack_owner(record) };
            if self.out.wants_names() {
                types::key(record, &mut self.type_key);
            }
            self.out.push(event, &self.type_key, record.extras_and_payload());
        }
        Some(())
    }

    /// How the record's pointers are stored.
    #[inline]
    pub(crate) fn width(&self, record: &Record) -> Width {
        if record.is_wide { Width::Wide } else { self.narrow }
    }

    /// Logs a stack record of the current record's own thread and time.
    #[inline]
    pub(crate) fn own_stack(
        &mut self,
        record: &Record,
        piece: Piece,
        key: u64,
        width: Width,
        frames: &[u8],
    ) {
        let stack = StackRecord { order: self.time, owner_time: self.time, piece, key };
        self.out.stack(record.tid, self.cpu, stack, Form::Addresses(width), frames);
    }

    #[inline]
    fn header_stack(&mut self, record: &Record) -> Option<()> {
        let (item_type, data) =
            record.items().find(|item| matches!(item.0, item::STACK_32 | item::STACK_64))?;
        self.out.wants_stacks(crate::managed::CLASSES).then_some(())?;
        let width = if item_type == item::STACK_64 { Width::Wide } else { self.narrow };
        let mut frames = Cursor(data);
        let match_id = frames.u64()?;
        let (piece, key) = match Piece::of(Form::Addresses(width), frames.0)? {
            Piece::User if match_id != 0 => (Piece::HeaderRest, match_id),
            Piece::Kernel => (Piece::Header, match_id),
            _ => (Piece::Header, 0),
        };
        self.own_stack(record, piece, key, width, frames.0);
        Some(())
    }
}

#[inline(always)]
fn stack_owner(record: &Record) -> StackOwner {
    match record.origin {
        Origin::Kernel(_) => StackOwner::Walked,
        // What merging adds carries the time and thread of the image record beside it.
        Origin::Classic if record.guid() == providers::IMAGE_ID => StackOwner::Never,
        Origin::Modern if record.guid() == providers::DOTNET => StackOwner::Own,
        _ if record.items().any(|item| matches!(item.0, item::STACK_32 | item::STACK_64)) => {
            StackOwner::Own
        }
        _ => StackOwner::Walked,
    }
}
