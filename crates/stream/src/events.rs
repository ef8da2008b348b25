//! Batches of events, as packed columns.

use prost::encoding::{decode_varint, encode_varint};
use stackpipe_model::{
    Class, Classes, Context, Cost, Detail, Event, EventBatch, HeapAction, MemoryFlags, Needs,
    StackState, Tables, limits,
};

use crate::activities::{self, ActivityColumn};
use crate::checked::{Checked, checked_time, decode_cpu, encode_cpu};
use crate::columns::{EventColumns, FixedColumn, UNEVEN, fixed, from_zigzag, zigzag};
use crate::ids::Ids;
use crate::runtime;

/// The low bits of a size count an event's details, and the rest its bytes of payload.
const DETAIL_BITS: u32 = 3;
const WRONG_STATE: &str = "a stack's state is not valid";
pub(crate) const WRONG_DETAILS: &str = "an event's details are not valid";

/// The column of classes, which is the only one that takes the tables to make.
pub(crate) fn classes(batch: &EventBatch, tables: &Tables) -> Vec<u8> {
    let class = |event: &Event| event.detail.class(tables.threads[event.thread].is_idle()) as u8;
    batch.events.iter().map(class).collect()
}

/// Takes the payloads out of `batch`.
pub(crate) fn encode(batch: &mut EventBatch, classes: Vec<u8>) -> EventColumns {
    let events = batch.events.iter();
    let mut time_deltas = Vec::with_capacity(4 * events.len());
    let mut details = Vec::with_capacity(8 * events.len());
    let mut sizes = Vec::with_capacity(events.len());
    let mut last_time = 0;
    for event in events.clone() {
        encode_varint(zigzag(event.time - last_time), &mut time_deltas);
        last_time = event.time;
        let detail_count = push_detail(&event.detail, &mut details);
        sizes.push((event.payload.len() << DETAIL_BITS | detail_count) as u32);
    }
    let mut columns = EventColumns {
        sizes: fixed(sizes.into_iter()),
        time_deltas: time_deltas.into(),
        details: details.into(),
        classes: classes.into(),
        cpus: fixed(events.clone().map(|event| encode_cpu(event.cpu))),
        threads: fixed(events.clone().map(|event| event.thread.0)),
        stacks: fixed(events.clone().map(|event| event.stack.0)),
        stack_states: Vec::from_iter(events.clone().map(|event| event.stack_state as u8)).into(),
        types: fixed(events.map(|event| event.event_type.0)),
        payloads: packed_payloads(batch).into(),
        ..EventColumns::default()
    };
    activities::encode(batch, &mut columns);
    columns
}

/// The payloads in order and with nothing between them, as they are unless events were removed.
fn packed_payloads(batch: &mut EventBatch) -> Vec<u8> {
    let follows = |end, event: &Event| (event.payload.start == end).then_some(event.payload.end);
    if batch.events.iter().try_fold(0, follows) == Some(batch.payloads.len() as u32) {
        return std::mem::take(&mut batch.payloads);
    }
    batch.events.iter().flat_map(|event| batch.payload(event)).copied().collect()
}

/// Returns how many numbers it added.
#[inline]
fn push_detail(detail: &Detail, out: &mut Vec<u8>) -> usize {
    let mut put = |numbers: &[u64]| {
        numbers.iter().for_each(|&number| encode_varint(number, out));
        numbers.len()
    };
    match *detail {
        Detail::Other => 0,
        Detail::ExternalSample { period_ns } => put(&[period_ns]),
        Detail::Activity { is_start } => put(&[is_start.into()]),
        Detail::Sample { count, period_ns, context } => {
            put(&[count.into(), period_ns, context as u64])
        }
        Detail::CounterSample { counter, period: number }
        | Detail::Counter { counter, total: number } => put(&[counter.0.into(), number]),
        Detail::Switch { outgoing, state, reason } => {
            put(&[outgoing.0.into(), state.into(), u64::from(reason)])
        }
        Detail::Ready { readied, from_dpc } => put(&[readied.0.into(), u64::from(from_dpc)]),
        Detail::Interrupt { context, duration_ns } => put(&[context as u64, duration_ns]),
        Detail::Virtual { owner, flags, base, size } => {
            put(&[owner.0.into(), flags.0.into(), base, size])
        }
        Detail::Heap { action, heap, address, size } => put(&[action as u64, heap, address, size]),
        Detail::Cost(cost) => {
            put(&[cost.subject.0.into(), cost.variant.0.into(), cost.bytes, cost.duration_ns])
        }
        Detail::Runtime(work) => runtime::encode(work, put),
    }
}

/// Adds the events of `chunk` that are needed to `batch`. `last_time` is the time that the stream
/// has reached.
pub(crate) fn decode(
    chunk: &EventColumns,
    ids: &Ids,
    needs: Needs,
    last_time: &mut i64,
    batch: &mut EventBatch,
) -> Checked<()> {
    let count = chunk.classes.len();
    let cpus = FixedColumn::new(&chunk.cpus, count)?;
    let threads = FixedColumn::new(&chunk.threads, count)?;
    let stacks = FixedColumn::new(&chunk.stacks, count)?;
    let types = FixedColumn::new(&chunk.types, count)?;
    let sizes = FixedColumn::new(&chunk.sizes, count)?;
    // By number; none for a class that is not needed.
    let classes: Vec<_> =
        Classes::all().iter().map(|class| needs.classes.contains(class).then_some(class)).collect();
    let mut time_deltas = &chunk.time_deltas[..];
    let mut details = &chunk.details[..];
    let mut activities =
        if needs.named { ActivityColumn::new(chunk) } else { ActivityColumn::default() };
    let mut time = 0i64;
    let mut payload_end = 0u64;
    let mut numbers = [0; 1 << DETAIL_BITS];
    for at in 0..count {
        let delta = decode_varint(&mut time_deltas).map_err(|_| UNEVEN)?;
        time = checked_time(time.saturating_add(from_zigzag(delta)))?;
        if time < *last_time {
            return Err("its events are not in time order");
        }
        *last_time = time;
        let numbers = &mut numbers[..sizes.get(at) as usize % (1 << DETAIL_BITS)];
        for number in &mut *numbers {
            *number = decode_varint(&mut details).map_err(|_| WRONG_DETAILS)?;
        }
        let payload_start = payload_end;
        payload_end += u64::from(sizes.get(at) >> DETAIL_BITS);
        if payload_end > chunk.payloads.len() as u64 {
            return Err("an event's payload is cut");
        }
        let activity = activities.next()?;
        let Some(&Some(class)) = classes.get(usize::from(chunk.classes[at])) else { continue };
        let &state = chunk.stack_states.get(at).ok_or(UNEVEN)?;
        batch.events.push(Event {
            time,
            cpu: decode_cpu(cpus.get(at), limits::CPUS - 1)?,
            thread: ids.threads.get(threads.get(at))?,
            stack: ids.stacks.get(stacks.get(at))?,
            stack_state: *StackState::ALL.get(usize::from(state)).ok_or(WRONG_STATE)?,
            detail: detail(class, numbers, ids)?,
            event_type: ids.event_types.get(types.get(at))?,
            payload: if needs.named { payload_start as u32..payload_end as u32 } else { 0..0 },
            activity: batch.activities.add_from(&activities.activities, activity),
        });
    }
    if !time_deltas.is_empty() {
        return Err(UNEVEN);
    }
    if needs.named {
        batch.payloads.extend_from_slice(&chunk.payloads);
    }
    Ok(())
}

#[inline]
fn detail(class: Class, numbers: &[u64], ids: &Ids) -> Checked<Detail> {
    fn choose<T: Copy>(choices: [T; 3], number: u64) -> Checked<T> {
        choices.get(narrow::<usize>(number)?).copied().ok_or(WRONG_DETAILS)
    }
    let context = |number| choose([Context::Thread, Context::Dpc, Context::Isr], number);
    let duration = |nanoseconds: u64| nanoseconds.min(limits::TIME_NS as u64);
    Ok(match (class, numbers) {
        (Class::Other, _) => Detail::Other,
        (Class::Sample | Class::IdleSample, &[count, period, during, ..]) => Detail::Sample {
            count: narrow(count)?,
            period_ns: duration(period),
            context: context(during)?,
        },
        (Class::ExternalSample, &[period, ..]) => {
            Detail::ExternalSample { period_ns: duration(period) }
        }
        (Class::Activity, &[is_start, ..]) => Detail::Activity { is_start: is_start != 0 },
        (Class::CounterSample, &[name, period, ..]) => {
            Detail::CounterSample { counter: ids.texts.get(name)?, period }
        }
        (Class::Switch, &[outgoing, state, reason, ..]) => Detail::Switch {
            outgoing: ids.threads.get(outgoing)?,
            state: narrow(state)?,
            reason: narrow(reason)?,
        },
        (Class::Counter, &[name, total, ..]) => {
            Detail::Counter { counter: ids.texts.get(name)?, total }
        }
        (Class::Ready, &[readied, dpc, ..]) => {
            Detail::Ready { readied: ids.threads.get(readied)?, from_dpc: dpc != 0 }
        }
        (Class::Interrupt, &[during, time, ..]) => {
            Detail::Interrupt { context: context(during)?, duration_ns: duration(time) }
        }
        (Class::Virtual, &[owner, flags, base, size, ..]) => Detail::Virtual {
            owner: ids.processes.get(owner)?,
            flags: MemoryFlags(narrow(flags)?),
            base,
            size,
        },
        (Class::Heap, &[action, heap, address, size, ..]) => {
            let action =
                choose([HeapAction::Alloc, HeapAction::Free, HeapAction::Destroy], action)?;
            Detail::Heap { action, heap, address, size }
        }
        (Class::GcPause | Class::GcEnd | Class::Jit, _) => {
            Detail::Runtime(runtime::decode(class, numbers, ids)?)
        }
        (class, &[subject, variant, bytes, time, ..]) => {
            let subject = ids.texts.get(subject)?;
            let variant = ids.texts.get(variant)?;
            Detail::Cost(Cost { class, subject, variant, bytes, duration_ns: duration(time) })
        }
        _ => return Err(WRONG_DETAILS),
    })
}

#[inline]
pub(crate) fn narrow<T: TryFrom<u64>>(number: u64) -> Checked<T> {
    number.try_into().map_err(|_| WRONG_DETAILS)
}
