//! Samples, interrupts, context switches and the stacks that go with them.

use stackpipe_fields::{Cursor, Malformed};
use stackpipe_model::{Class, Context};
use stackpipe_trace::{
    BlobId, Decoded, Decoding, Form, Interval, NO_ID, Piece, RawDetail, StackRecord, ThreadIds,
};

use crate::providers::{Group, PERF_INFO, STACK_WALK, THREAD};
use crate::reader::{BufferReader, Listing};
use crate::record::Record;

stackpipe_fields::events! {
    fn decode(BufferReader, Record, Group) -> Listing => BufferReader::take;

    Sample: Class::Sample => sample
        PERF_INFO [46 "Sample"]
        since 0 { InstructionPointer: pointer, ThreadID: u32, Count: u16, Flags: x8, Rank: u8 };

    CounterSample: Class::CounterSample => counter_sample
        PERF_INFO [47 "PMCSample"]
        since 0 { InstructionPointer: pointer, ThreadID: u32, ProfileSource: u16, Reserved: u16 };

    CounterConfig: Class::Other => counter_names
        PERF_INFO [48 "PMCConfig"]
        since 0 { CounterCount: u32, CounterNames: utf16[CounterCount] };

    SamplingInterval(IntervalRecord): Class::Other => interval
        PERF_INFO [72 "SetInterval" = IntervalRecord::Change,
            73 "CollectionStart" = IntervalRecord::Statement,
            74 "CollectionEnd" = IntervalRecord::Statement]
        since 3 { SampleSource: u32, NewInterval: u32, OldInterval: u32, SourceName: utf16 }
        since 0 { SampleSource: u32, NewInterval: u32, OldInterval: u32 };

    Dpc(Routine): Class::Interrupt => dpc
        PERF_INFO [66 "ThreadedDPC" = Routine::ThreadedDpc, 68 "DPC" = Routine::Dpc,
            69 "TimerDPC" = Routine::TimerDpc]
        since 0 { InitialTime: u64, Routine: pointer };

    Isr: Class::Interrupt => isr
        PERF_INFO [67 "ISR", 50 "ISRMsi"]
        since 0 {
            InitialTime: u64, Routine: pointer, ReturnValue: u8, Vector: u16, Reserved: u8,
            MessageNumber: u32,
        };

    Switch: Class::Switch => switch
        THREAD [36 "CSwitch"]
        since 0 {
            NewThreadID: u32, OldThreadID: u32, NewThreadPriority: i8, OldThreadPriority: i8,
            PreviousCState: u8, NewThreadPriorityDecrement: i8, OldThreadWaitReason: u8,
            OldThreadWaitMode: x8, OldThreadState: u8, OldThreadWaitIdealProcessor: u8,
            NewThreadWaitTime: u32, OldThreadRemainingQuantum: i32,
        };

    ReadyThread: Class::Ready => ready
        THREAD [50 "ReadyThread"]
        since 0 {
            AwakenedThreadID: u32, AdjustReason: i8, AdjustIncrement: i8, Flags: x8, Reserved: u8,
        };

    Stack: Class::Other => stack
        STACK_WALK [32 "Stack"]
        since 0 { EventTimeStamp: u64, StackProcess: u32, StackThread: u32, Frames: pointer[..] };

    KeyedStack(Piece): Class::Other => keyed_stack
        STACK_WALK [37 "StackKeyKernel" = Piece::KernelKey, 38 "StackKeyUser" = Piece::UserKey]
        since 0 { EventTimeStamp: u64, StackProcess: u32, StackThread: u32, StackKey: pointer };

    StackKey(KeyLife): Class::Other => stack_key
        STACK_WALK [34 "KeyCreate" = KeyLife::Begins, 35 "KeyDelete" = KeyLife::Ends,
            36 "KeyRundown" = KeyLife::Ends]
        since 0 { StackKey: pointer, Frames: pointer[..] };
}

/// How long before the start of the log a DPC or ISR can have begun.
const EARLIEST_INTERRUPT_NS: i64 = 10_000_000;
/// From this build on, a sample says whether it was taken in a DPC or ISR.
const WINDOWS_7: u32 = 7600;
/// The flag of a wake-up that a DPC made.
const FROM_DPC: u8 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum IntervalRecord {
    Change,
    /// The records at the start and end of logging state the interval; they do not change it.
    Statement,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Routine {
    Dpc,
    TimerDpc,
    /// It can be preempted like any thread.
    ThreadedDpc,
    Isr,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum KeyLife {
    Begins,
    Ends,
}

#[inline(always)]
fn sample(reader: &mut BufferReader, record: &Record, fields: Sample) -> Decoding {
    let tid = fields.ThreadID()?;
    let ip = reader.address(record, fields.InstructionPointer()?);
    let flags = if record.version >= 2 { fields.Flags().unwrap_or(0) } else { 0 };
    let context = match flags & 3 {
        0 => Context::Thread,
        1 => Context::Dpc,
        _ => Context::Isr,
    };
    if context == Context::Thread && reader.header.build >= WINDOWS_7 {
        reader.last_in_thread = reader.last_in_thread.max(reader.last_thread_sample);
        reader.last_thread_sample = reader.time;
    }
    Ok(record.event_of(tid, RawDetail::Sample { ip, leaf: BlobId::NONE, count: 1, context }))
}

fn counter_sample(reader: &mut BufferReader, record: &Record, fields: CounterSample) -> Decoding {
    let detail = RawDetail::CounterSample {
        ip: reader.address(record, fields.InstructionPointer()?),
        leaf: BlobId::NONE,
        source: fields.ProfileSource()?.into(),
    };
    Ok(record.event_of(fields.ThreadID()?, detail))
}

fn counter_names(reader: &mut BufferReader, _: &Record, fields: CounterConfig) -> Decoding {
    let mut texts = Cursor(fields.CounterNames()?);
    let names = (0..fields.CounterCount()?).map_while(|_| texts.wide());
    let names = names.map(|name| reader.out.blob(Form::Utf16, name)).collect();
    reader.out.define(|definitions| definitions.counter_names.push((reader.time, names)));
    Ok(Decoded::Definition)
}

fn interval(reader: &mut BufferReader, _: &Record, fields: SamplingInterval) -> Decoding {
    let after = fields.NewInterval()?;
    let old = fields.OldInterval()?;
    let interval = Interval {
        source: fields.SampleSource()?,
        time: reader.time,
        after,
        before: if fields.kind == IntervalRecord::Change && old != 0 { old } else { after },
        name: reader.out.blob(Form::Utf16, fields.SourceName().unwrap_or_default()),
    };
    reader.out.define(|definitions| definitions.intervals.push(interval));
    Ok(Decoded::Definition)
}

#[inline(always)]
fn dpc(reader: &mut BufferReader, record: &Record, fields: Dpc) -> Decoding {
    interrupt(reader, record, fields.kind, fields.Routine()?, fields.InitialTime()?)
}

#[inline(always)]
fn isr(reader: &mut BufferReader, record: &Record, fields: Isr) -> Decoding {
    interrupt(reader, record, Routine::Isr, fields.Routine()?, fields.InitialTime()?)
}

#[inline(always)]
fn interrupt(
    reader: &mut BufferReader,
    record: &Record,
    kind: Routine,
    routine: u64,
    entry_ticks: u64,
) -> Decoding {
    let entered = reader.clock.time(entry_ticks);
    let is_interrupted =
        kind != Routine::ThreadedDpc && entered + reader.jitter < reader.last_in_thread;
    if is_interrupted || !reader.is_possible_start(entered, EARLIEST_INTERRUPT_NS) {
        return Err(Malformed::Impossible);
    }
    if kind == Routine::Dpc {
        reader.last_in_thread = reader.time;
    }
    let detail = RawDetail::Interrupt {
        routine: reader.address(record, routine),
        leaf: BlobId::NONE,
        context: if kind == Routine::Isr { Context::Isr } else { Context::Dpc },
        duration_ns: (reader.time - entered).max(0) as u64,
    };
    Ok(record.event_of(NO_ID, detail))
}

#[inline(always)]
fn switch(reader: &mut BufferReader, record: &Record, fields: Switch) -> Decoding {
    let detail = RawDetail::Switch {
        state: fields.OldThreadState()?,
        reason: fields.OldThreadWaitReason()?,
        outgoing: fields.OldThreadID()?,
    };
    let incoming = fields.NewThreadID()?;
    reader.last_in_thread = reader.time;
    for (index, total) in (0..).zip(record.counters()) {
        reader.implied(Class::Counter, record, RawDetail::Counter { index, total });
    }
    Ok(record.event_of(incoming, detail))
}

#[inline(always)]
fn ready(_: &mut BufferReader, record: &Record, fields: ReadyThread) -> Decoding {
    let from_dpc = fields.Flags()? & FROM_DPC != 0;
    Ok(record.event(RawDetail::Ready { readied: fields.AwakenedThreadID()?, from_dpc }))
}

#[inline(always)]
fn stack(reader: &mut BufferReader, record: &Record, fields: Stack) -> Decoding {
    let frames = fields.Frames()?;
    let form = Form::Addresses(reader.width(record));
    if let Some(piece) = Piece::of(form, frames) {
        let owner_time = reader.clock.time(fields.EventTimeStamp()?);
        let stack = StackRecord { order: reader.time, owner_time, piece, key: 0 };
        let ids = ThreadIds { tid: fields.StackThread()?, pid: fields.StackProcess()? };
        reader.out.walked_stack(ids, reader.cpu, stack, form, frames);
    }
    Ok(Decoded::Consumed)
}

#[inline(always)]
fn keyed_stack(reader: &mut BufferReader, record: &Record, fields: KeyedStack) -> Decoding {
    let stack = StackRecord {
        key: reader.address(record, fields.StackKey()?),
        order: reader.time,
        owner_time: reader.clock.time(fields.EventTimeStamp()?),
        piece: fields.kind,
    };
    let ids = ThreadIds { tid: fields.StackThread()?, pid: fields.StackProcess()? };
    let form = Form::Addresses(reader.width(record));
    reader.out.walked_stack(ids, reader.cpu, stack, form, &[]);
    Ok(Decoded::Consumed)
}

#[inline]
fn stack_key(reader: &mut BufferReader, record: &Record, fields: StackKey) -> Decoding {
    let key = reader.address(record, fields.StackKey()?);
    // A created key is defined again when it is deleted or run down.
    if fields.kind == KeyLife::Ends {
        let form = Form::Addresses(reader.width(record));
        reader.out.define_key(reader.time, key, form, fields.Frames()?);
    }
    Ok(Decoded::Consumed)
}
