//! Samples, interrupts, context switches and the stacks that go with them.

use stackpipe_model::{Class, Context};
use stackpipe_trace::{BlobId, Form, Interval, NO_ID, Piece, RawDetail, RawEvent, StackRecord};

use crate::dispatch::Dispatch;
use crate::record::Record;

const SET_INTERVAL: u16 = 72;
const KEY_CREATED: u16 = 34;
const THREADED_DPC: u16 = 66;
const DPC: u16 = 68;
/// How long before the start of the log a DPC or ISR can have begun.
const EARLIEST_INTERRUPT_NS: i64 = 10_000_000;
/// From this build on, a sample says whether it was taken in a DPC or ISR.
const WINDOWS_7: u32 = 7600;

/// When the buffer's CPU was last seen outside any DPC or ISR. None can have begun before that.
#[derive(Debug)]
pub(crate) struct ThreadLevel {
    last_seen: i64,
    /// The last sample of a thread. It counts only once another follows, because the profiling
    /// timer's own ISR encloses it.
    last_sample: i64,
}

impl Default for ThreadLevel {
    fn default() -> Self {
        Self { last_seen: i64::MIN, last_sample: i64::MIN }
    }
}

impl Dispatch<'_> {
    #[inline(always)]
    pub(super) fn sample(&mut self, record: &Record) -> Option<()> {
        let mut fields = record.payload();
        let (ip, tid) = (self.width(record).address(&mut fields)?, fields.u32()?);
        let context =
            match fields.0.get(2).filter(|_| record.version >= 2).map_or(0, |flags| flags & 3) {
                0 => Context::Thread,
                1 => Context::Dpc,
                _ => Context::Isr,
            };
        if context == Context::Thread && self.file.header.build >= WINDOWS_7 {
            let level = &mut self.thread_level;
            level.last_seen = level.last_seen.max(level.last_sample);
            level.last_sample = self.time;
        }
        let class =
            if tid == 0 && context == Context::Thread { Class::IdleSample } else { Class::Sample };
        self.event(record, class, tid, |_| RawDetail::Sample {
            ip,
            leaf: BlobId::NONE,
            count: 1,
            context,
        })
    }

    pub(super) fn counter_sample(&mut self, record: &Record) -> Option<()> {
        let mut fields = record.payload();
        let (ip, tid, source) =
            (self.width(record).address(&mut fields)?, fields.u32()?, fields.u16()?.into());
        self.event(record, Class::CounterSample, tid, |_| RawDetail::CounterSample {
            ip,
            leaf: BlobId::NONE,
            source,
        })
    }

    pub(super) fn counter_names(&mut self, record: &Record) -> Option<()> {
        let mut fields = record.payload();
        let names = (0..fields.u32()?)
            .map_while(|_| fields.wide())
            .map(|name| self.out.blob(Form::Utf16, name));
        let names = (self.time, names.collect());
        self.out.definitions()?.counter_names.push(names);
        None
    }

    pub(super) fn interval(&mut self, record: &Record) -> Option<()> {
        let mut fields = record.payload();
        let (source, after, old) = (fields.u32()?, fields.u32()?, fields.u32()?);
        // The records at the start and end of logging state the interval; they do not change it.
        let before = if record.id == SET_INTERVAL && old != 0 { old } else { after };
        let name = self
            .out
            .blob(Form::Utf16, fields.wide().filter(|_| record.version >= 3).unwrap_or_default());
        let interval = Interval { source, time: self.time, after, before, name };
        self.out.definitions()?.intervals.push(interval);
        None
    }

    #[inline(always)]
    pub(super) fn interrupt(&mut self, record: &Record) -> Option<()> {
        let mut fields = record.payload();
        let (entered, routine) = (fields.u64()?, self.width(record).address(&mut fields)?);
        let context = if matches!(record.id, 50 | 67) { Context::Isr } else { Context::Dpc };
        let (entered, now) = (self.clock.time(entered), self.time);
        // A threaded DPC can be preempted like any thread.
        let is_interrupted =
            record.id != THREADED_DPC && entered + self.jitter < self.thread_level.last_seen;
        if is_interrupted || !self.is_possible_start(entered, EARLIEST_INTERRUPT_NS) {
            return self.leave_out();
        }
        if record.id == DPC {
            self.thread_level.last_seen = now;
        }
        self.event(record, Class::Interrupt, NO_ID, |_| {
            let duration_ns = (now - entered).max(0) as u64;
            RawDetail::Interrupt { routine, leaf: BlobId::NONE, context, duration_ns }
        })
    }

    #[inline(always)]
    pub(super) fn switch(&mut self, record: &Record) -> Option<()> {
        let mut fields = record.payload();
        let (incoming, outgoing, [_, _, _, _, reason, _, state]) =
            (fields.u32()?, fields.u32()?, fields.array()?);
        self.thread_level.last_seen = self.time;
        for (index, total) in (0..).zip(record.counters()) {
            self.implied(Class::Counter, record, RawDetail::Counter { index, total });
        }
        self.event(record, Class::Switch, incoming, |_| RawDetail::Switch {
            outgoing,
            state,
            reason,
        })
    }

    /// Gives an event that only repeats part of the current record.
    pub(super) fn implied(&mut self, class: Class, record: &Record, detail: RawDetail) {
        self.out.implied(class, RawEvent::new(self.time, self.cpu, record.tid, record.pid, detail));
    }

    #[inline(always)]
    pub(super) fn ready(&mut self, record: &Record) -> Option<()> {
        let mut fields = record.payload();
        let (readied, [_, _, flags]) = (fields.u32()?, fields.array()?);
        self.event(record, Class::Ready, record.tid, |_| RawDetail::Ready {
            readied,
            from_dpc: flags & 1 != 0,
        })
    }

    #[inline(always)]
    pub(super) fn stack(&mut self, record: &Record) -> Option<()> {
        let (width, mut fields) = (self.width(record), record.payload());
        let (owner_time, pid, tid) = (self.clock.time(fields.u64()?), fields.u32()?, fields.u32()?);
        let form = Form::Addresses(width);
        let (name, piece, key, frames) = match record.id {
            37 => (
                "StackWalk/StackKeyKernel",
                Some(Piece::KernelKey),
                width.address(&mut fields)?,
                &[][..],
            ),
            38 => (
                "StackWalk/StackKeyUser",
                Some(Piece::UserKey),
                width.address(&mut fields)?,
                &[][..],
            ),
            _ => ("StackWalk/Stack", Piece::of(form, fields.0), 0, fields.0),
        };
        self.out.count_consumed(name);
        if let Some(piece) = piece {
            let stack = StackRecord { order: self.time, owner_time, piece, key };
            self.out.walked_stack([tid, pid], self.cpu, stack, form, frames);
        }
        Some(())
    }

    pub(super) fn stack_key(&mut self, record: &Record) -> Option<()> {
        let (width, mut fields) = (self.width(record), record.payload());
        let key = width.address(&mut fields)?;
        let names = ["StackWalk/KeyCreate", "StackWalk/KeyDelete", "StackWalk/KeyRundown"];
        self.out.count_consumed(names[usize::from(record.id - KEY_CREATED)]);
        // A created key is defined again when it is deleted or run down.
        if record.id != KEY_CREATED {
            self.out.define_key(self.time, key, Form::Addresses(width), fields.0);
        }
        Some(())
    }
}
