//! The state of reading one buffer, and what becomes of a decoder's result.

use std::ops::RangeInclusive;

use stackpipe_fields::{Cursor, Malformed};
use stackpipe_model::{Class, Context};
use stackpipe_trace::{
    Clock, Collector, Decoded, Decoding, RawDetail, RawEvent, StackOwner, Width,
};

use crate::damage::{BufferLimits, BufferSummary};
use crate::logfile::LogfileHeader;
use crate::providers::Provider;
use crate::record::{Origin, Record};
use crate::state_codes::{StateCodes, StateEvidence};
use crate::type_key;

/// The state of reading one buffer.
pub(crate) struct BufferReader<'a> {
    pub(crate) out: &'a mut Collector,
    pub(crate) header: &'a LogfileHeader,
    pub(crate) state_codes: &'a StateCodes,
    pub(crate) clock: Clock,
    pub(crate) cpu: u16,
    /// The time of the current record.
    pub(crate) time: i64,
    /// What four-byte addresses are on this machine.
    pub(crate) narrow: Width,
    type_key: Vec<u8>,
    /// From the header's start to its end.
    pub(crate) logged: RangeInclusive<i64>,
    /// How far a time may be out of order.
    pub(crate) jitter: i64,
    /// The times that are possible, once the buffer is suspect.
    pub(crate) limits: Option<BufferLimits>,
    /// When the CPU was last seen outside any DPC or ISR. None can have begun before that.
    pub(crate) last_in_thread: i64,
    /// The last sample of a thread. It counts for `last_in_thread` only once another follows,
    /// because the profiling timer's own ISR encloses it.
    pub(crate) last_thread_sample: i64,
    pub(crate) summary: BufferSummary,
    pub(crate) evidence: StateEvidence,
    pub(crate) records_left_out: u64,
}

/// Whether a record is still to be listed as an event of [`Class::Other`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Listing {
    Done,
    Pending,
}

impl<'a> BufferReader<'a> {
    pub(crate) fn new(
        out: &'a mut Collector,
        header: &'a LogfileHeader,
        state_codes: &'a StateCodes,
        clock: Clock,
        summary: BufferSummary,
    ) -> Self {
        out.cpu(summary.cpu);
        let start = clock.time(header.start_ticks);
        Self {
            out,
            header,
            state_codes,
            clock,
            cpu: summary.cpu,
            time: start,
            narrow: if header.is_64_bit_windows { Width::Wow64 } else { Width::Narrow },
            type_key: Vec::new(),
            logged: start..=header.end(clock).unwrap_or(start),
            jitter: header.jitter_ns(),
            limits: None,
            last_in_thread: i64::MIN,
            last_thread_sample: i64::MIN,
            summary,
            evidence: StateEvidence::default(),
            records_left_out: 0,
        }
    }

    /// Acts on what the decoder of `record` returned. `class` and `name` are those of its row.
    #[inline(always)]
    pub(crate) fn take(
        &mut self,
        record: &Record,
        class: Class,
        name: &'static str,
        decoded: Decoding,
    ) -> Listing {
        match decoded {
            Ok(Decoded::Event { tid, pid, detail }) => self.event(record, class, tid, pid, detail),
            Ok(Decoded::Events) => {}
            Ok(Decoded::Consumed) => self.out.count_consumed(name),
            Ok(Decoded::Definition) | Err(Malformed::Short) => return Listing::Pending,
            Err(Malformed::Impossible) => self.records_left_out += 1,
        }
        Listing::Done
    }

    /// Gives `record` as an event, if its class is wanted.
    #[inline(always)]
    pub(crate) fn event(
        &mut self,
        record: &Record,
        class: Class,
        tid: u32,
        pid: u32,
        detail: RawDetail,
    ) {
        let class = match detail {
            RawDetail::Sample { context: Context::Thread, .. } if tid == 0 => Class::IdleSample,
            _ => class,
        };
        if !self.out.announce(class, self.time) {
            return;
        }
        let mut event = RawEvent::new(self.time, self.cpu, tid, pid, detail);
        event.owner =
            if class == Class::Interrupt { StackOwner::Never } else { stack_owner(record) };
        if self.out.wants_names() {
            type_key::write(record, &mut self.type_key);
            if let Some(activity) = record.activity() {
                event.activity = self.out.activity(activity);
            }
        }
        self.out.push(event, &self.type_key, record.extras_and_payload());
    }

    /// Gives an event that only repeats part of `record`.
    pub(crate) fn implied(&mut self, class: Class, record: &Record, detail: RawDetail) {
        self.out.implied(class, RawEvent::new(self.time, self.cpu, record.tid, record.pid, detail));
    }

    /// Whether what ends with the current record can have begun at `start`, which may be up to
    /// `lead` before the start of the log.
    #[inline]
    pub(crate) fn is_possible_start(&self, start: i64, lead: i64) -> bool {
        let log_start = self.time.min(*self.logged.start());
        start <= self.time + self.jitter && start >= log_start - lead
    }

    /// How the addresses of `record` are stored.
    #[inline(always)]
    pub(crate) fn width(&self, record: &Record) -> Width {
        if record.is_wide { Width::Wide } else { self.narrow }
    }

    /// A `pointer` field of `record` as a 64-bit address.
    #[inline(always)]
    pub(crate) fn address(&self, record: &Record, pointer: u64) -> u64 {
        if record.is_wide {
            return pointer;
        }
        self.narrow.address(&mut Cursor(&pointer.to_le_bytes())).unwrap_or(pointer)
    }
}

#[inline(always)]
fn stack_owner(record: &Record) -> StackOwner {
    match record.origin {
        Origin::Kernel(_) => StackOwner::Walked,
        // What merging adds carries the time and thread of the image record beside it.
        Origin::Classic if record.provider() == Some(Provider::ImageId) => StackOwner::Never,
        Origin::Modern if record.clr_provider() == Some(stackpipe_clr::Provider::Runtime) => {
            StackOwner::Own
        }
        _ if record.stack_item().is_some() => StackOwner::Own,
        _ => StackOwner::Walked,
    }
}
