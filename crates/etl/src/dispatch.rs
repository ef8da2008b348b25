//! Sends each record of a buffer to the module that knows its provider.

use stackpipe_model::Class;
use stackpipe_model::fields::Cursor;
use stackpipe_trace::{
    Collector, Form, Piece, RawDetail, RawEvent, StackOwner, StackRecord, Width,
};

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
}

impl<'a> Dispatch<'a> {
    pub(crate) fn new(out: &'a mut Collector, clock: Clock, cpu: u16, narrow: Width) -> Self {
        out.cpu(cpu);
        Self { out, clock, cpu, time: 0, narrow, type_key: Vec::new() }
    }

    /// A decoder returns none for a record that has no meaning of its own to analyses, or that is
    /// too short for its layout. That one is still an event, with its name and payload.
    #[inline(always)]
    pub(crate) fn record(&mut self, record: &Record) {
        self.time = record.ticks.map_or(self.time, |ticks| self.clock.time(ticks));
        self.out.record(self.time);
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
        if self.out.announce(class, self.time) {
            // A header's pid is that of the header's thread, which a payload's need not be.
            let pid = if tid == record.tid { record.pid } else { stackpipe_trace::NO_ID };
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
